package runner_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/known"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/testkit"
)

var _ = Describe("a rule that a known defect breaks", func() {
	explained := check.Failure{Check: "in-order", FormerCheck: "old-name", Defect: check.Defect{ID: "swap", Summary: "It swaps."}}
	// Every case shows the defect, and the fourth also breaks the rule for another cause.
	family := check.Check{ID: "scenario/order", Family: true, Run: func(_ context.Context, env check.Env) check.Outcome {
		if env.Index == 3 {
			return check.Outcome{Failures: []check.Failure{explained, {Check: "in-order", Message: "something else"}}}
		}
		return check.Outcome{Failures: []check.Failure{explained}}
	}}

	DescribeTable("is excused only where the defect broke it", func(ctx context.Context, line string, flag bool) {
		list, err := known.Parse("known", []byte(line))
		Expect(err).NotTo(HaveOccurred())
		config := runner.Config{Cases: 3, Known: list, KnownDefects: flag}
		Expect(runner.Run(ctx, config, []check.Check{family}).Results[0]).To(And(
			HaveField("Status", result.Known), HaveField("Failures", HaveExactElements(HaveField("Defect.ID", "swap")))))

		config.Cases = 6
		var shards []*result.Run
		for index := 1; index <= 2; index++ {
			config.Shard = result.Shard{Index: index, Count: 2}
			shards = append(shards, runner.Run(ctx, config, []check.Check{family}))
		}
		merged, err := result.Merge(shards)
		Expect(err).NotTo(HaveOccurred())
		Expect(merged[0].Results[0]).To(And(HaveField("Status", result.Failed), HaveField("Failures", HaveExactElements(
			And(HaveField("Message", "something else"), HaveField("Case", 3), HaveField("Count", 6), HaveField("Defect", BeZero()))))))
	},
		Entry("by the flag", "", true),
		Entry("by a line that names the defect", "scenario/*:defect/swap", false),
		Entry("by a line with the check's former name", "scenario/order:old-name", false),
	)

	It("fails unless it is excused", func(ctx context.Context) {
		Expect(runner.Run(ctx, runner.Config{Cases: 2}, []check.Check{family}).Results[0].Status).To(Equal(result.Failed))
	})
})

var _ = DescribeTable("a wrong count that a known defect explains", func(ctx context.Context, loses bool, want result.Severity) {
	failure := check.Failure{Check: "count-matches-contents", Defect: check.Defect{ID: "short", Loses: loses}}
	short := check.Check{ID: "tx/count", Run: func(context.Context, check.Env) check.Outcome {
		return check.Outcome{Failures: []check.Failure{failure}}
	}}
	run := runner.Run(ctx, runner.Config{Cases: 1, Env: testkit.Env(testkit.Reference)}, []check.Check{short})
	Expect(run.Results[0].Failures).To(HaveExactElements(HaveField("Observed.Severity", want)))
},
	Entry("is a loss if the defect loses messages", true, result.Loss),
	Entry("is a detail otherwise", false, result.Detail),
)
