package runner_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/known"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/target"
)

// steps is a scenario that shrinks to its first step.
type steps struct {
	check string
	lines []string
}

func (s steps) Steps() []string       { return s.lines }
func (s steps) File() ([]byte, error) { return fmt.Append(nil, s.lines), nil }

func (s steps) Shrink(context.Context) check.Failure {
	return check.Failure{Check: s.check, Message: "shrunk", Reproducer: steps{s.check, s.lines[:1]}}
}

// watched notes when it is shrunk.
type watched struct {
	steps
	order *[]string
}

func (w watched) Shrink(ctx context.Context) check.Failure {
	*w.order = append(*w.order, w.check)
	return w.steps.Shrink(ctx)
}

// divisible is a family whose cases fail when their index is a multiple of 7 or 11. Early cases take longest,
// so that with several workers they finish last.
var divisible = check.Check{ID: "scenario/divisible", Family: true, Run: func(_ context.Context, env check.Env) check.Outcome {
	outcome := check.Outcome{Hash: env.Seed, Frames: 2, Marks: []string{fmt.Sprint("remainder ", env.Index%2)}}
	for _, n := range []int{7, 11} {
		if name := fmt.Sprint("not-by-", n); env.Index > 0 && env.Index%n == 0 {
			outcome.Failures = append(outcome.Failures, check.Failure{Check: name, Reproducer: steps{name, []string{fmt.Sprint(env.Index), "filler"}}})
		}
	}
	if env.Index == 7 {
		time.Sleep(5 * time.Millisecond)
	}
	return outcome
}}

func fixed(id string, outcome check.Outcome) check.Check {
	return check.Check{ID: id, Run: func(_ context.Context, env check.Env) check.Outcome {
		outcome := outcome
		outcome.Hash = env.Seed
		return outcome
	}}
}

var mixture = []check.Check{
	fixed("a/passes", check.Outcome{}),
	fixed("b/fails", check.Outcome{Failures: []check.Failure{{Check: "code"}}}),
	fixed("c/skips", check.Outcome{Skipped: "not here"}),
	fixed("d/slow", check.Outcome{Inconclusive: "too slow"}),
	fixed("e/warns", check.Outcome{Warnings: []check.Failure{{Check: "lenient"}}}),
	divisible,
}

// timeless is a run's results without what the wall clock decides.
func timeless(run *result.Run) []result.Result {
	results := slices.Clone(run.Results)
	for i := range results {
		if results[i].WallSeconds = 0; len(results[i].Marks) == 0 {
			results[i].Marks = nil
		}
	}
	return results
}

func resultOf(run *result.Run, id string) result.Result {
	GinkgoHelper()
	var found result.Result
	Expect(run.Results).To(ContainElement(HaveField("ID", id), &found))
	return found
}

func statuses(run *result.Run) string { return result.Total(run.Results).String() }

var _ = Describe("a run", func() {
	var config runner.Config
	BeforeEach(func() { config = runner.Config{Env: check.Env{Seed: 1}, Cases: 100, Jobs: 8} })

	It("gives each id its status, and each check its shrunk failure of lowest index", func(ctx context.Context) {
		run := runner.Run(ctx, config, mixture)
		Expect(statuses(run)).To(Equal("2 failed, 1 inconclusive, 2 passed, 1 skipped"))
		Expect(resultOf(run, divisible.ID).Marks).To(Equal(map[string]int{"remainder 0": 50, "remainder 1": 50}))
		named := func(name string) result.Observation {
			return result.Observation{Symptom: "check/" + name, Severity: result.Behaviour}
		}
		Expect(resultOf(run, divisible.ID).Failures).To(Equal([]result.Failure{
			{Check: "not-by-11", Observed: named("not-by-11"), Message: "shrunk", Case: 11, Count: 9, Steps: []string{"11"}, ShrunkFrom: 2, Scenario: "# failed not-by-11\n# why    shrunk\n[11]"},
			{Check: "not-by-7", Observed: named("not-by-7"), Message: "shrunk", Case: 7, Count: 14, Steps: []string{"7"}, ShrunkFrom: 2, Scenario: "# failed not-by-7\n# why    shrunk\n[7]"},
		}))
	})

	It("shrinks one failure of each cause, worst first, before a second of any", func(ctx context.Context) {
		var order []string
		failing := check.Check{ID: "scenario/x", Family: true, Run: func(context.Context, check.Env) (outcome check.Outcome) {
			for _, name := range []string{"frame-size", "event-as-sent/confirm/A/acked", "event-as-sent/confirm/B/acked", "error-as-sent"} {
				outcome.Failures = append(outcome.Failures, check.Failure{Check: name, Reproducer: watched{steps{name, []string{"step"}}, &order}})
			}
			return outcome
		}}
		runner.Run(ctx, runner.Config{}, []check.Check{failing})
		Expect(order).To(HaveExactElements("event-as-sent/confirm/A/acked", "frame-size", "error-as-sent", "event-as-sent/confirm/B/acked"))
	})

	It("depends on the seed, and not on the workers", func(ctx context.Context) {
		many := runner.Run(ctx, config, mixture)
		config.Jobs = 1
		Expect(timeless(runner.Run(ctx, config, mixture))).To(Equal(timeless(many)))
		config.Env.Seed = 2
		Expect(runner.Run(ctx, config, mixture).Digest).NotTo(Equal(many.Digest))
	})

	DescribeTable("merges from shards to what it is unsharded", func(ctx context.Context, count int) {
		whole := runner.Run(ctx, config, mixture)
		var shards []*result.Run
		for index := range count {
			config.Shard = result.Shard{Index: index + 1, Count: count}
			shards = append(shards, runner.Run(ctx, config, mixture))
		}
		merged, err := result.Merge(shards)
		Expect(err).NotTo(HaveOccurred())
		Expect(timeless(merged[0])).To(Equal(timeless(whole)))
		Expect(merged[0].Digest).To(Equal(whole.Digest))
	}, Entry(nil, 1), Entry(nil, 4), Entry(nil, 7), Entry("more shards than cases", 110))

	It("runs one case of a family by its index, with the seed that it has among the rest", func(ctx context.Context) {
		config.Index, config.NoShrink = new(14), true
		r := runner.Run(ctx, config, []check.Check{divisible}).Results[0]
		Expect(r.Digest).To(BeEquivalentTo(runner.CaseSeed(1, divisible.ID, 14)))
		Expect(r.Failures).To(HaveExactElements(HaveField("Steps", []string{"14", "filler"})))
	})

	It("ends at the first failure that is not known, if asked to", func(ctx context.Context) {
		config.FailFast, config.Jobs = true, 1
		config.Known, _ = known.Parse("known", []byte("b/fails\n*:not-by-7 # lucky"))
		run := runner.Run(ctx, config, mixture)
		Expect(resultOf(run, "b/fails").Status).To(Equal(result.Known))
		Expect(resultOf(run, divisible.ID)).To(And(HaveField("Cases", 12), HaveField("Failures", ContainElement(HaveField("Excuse", "lucky")))))
		Expect(run.Stopped).To(ContainSubstring("first failure"))
	})

	It("explores past the number of cases until the time is up, and discards the case that was cut", func(ctx context.Context) {
		config.Duration, config.Cases, config.Jobs = time.Second, 2, 1
		stuck := check.Check{ID: "scenario/stuck", Family: true, Run: func(ctx context.Context, env check.Env) check.Outcome {
			if env.Index < 5 {
				return check.Outcome{}
			}
			<-ctx.Done()
			return check.Outcome{Failures: []check.Failure{{Check: "cancelled"}}}
		}}
		run := runner.Run(ctx, config, []check.Check{stuck})
		Expect(run.Results).To(HaveExactElements(And(HaveField("Status", result.Passed), HaveField("Cases", 5))))
		Expect(run.Stopped).To(BeEmpty())
		Expect(run.Notes).To(ContainElement(And(ContainSubstring("not judged"), HaveSuffix("scenario/stuck (case 5)"))))
	})

	It("lets a case that is under way when the time is up come to its verdict, and starts no other", func(ctx context.Context) {
		config.Duration, config.Overtime, config.Jobs = time.Second, time.Hour, 1
		slow := check.Check{ID: "scenario/slow", Family: true, Run: func(context.Context, check.Env) check.Outcome {
			time.Sleep(config.Duration + 50*time.Millisecond)
			return check.Outcome{Failures: []check.Failure{{Check: "never-confirmed"}}}
		}}
		run := runner.Run(ctx, config, []check.Check{slow})
		Expect(run.Results).To(HaveExactElements(And(HaveField("Status", result.Failed), HaveField("Cases", 1))))
	})

	It("keeps the results so far when interrupted, once the cases under way have cleaned up", func(parent context.Context) {
		ctx, interrupt := context.WithCancel(parent)
		var cleaned atomic.Bool
		interrupting := check.Check{ID: "b/interrupts", Run: func(context.Context, check.Env) check.Outcome {
			interrupt()
			time.Sleep(5 * time.Millisecond)
			cleaned.Store(true)
			return check.Outcome{Failures: []check.Failure{{Check: "cancelled"}}}
		}}
		config.Jobs = 1
		run := runner.Run(ctx, config, []check.Check{mixture[0], interrupting, divisible})
		Expect(cleaned.Load()).To(BeTrue())
		Expect(statuses(run)).To(Equal("1 passed, 2 skipped"))
		Expect(run.Stopped).To(Equal("it was interrupted"))
	})

	It("reports a case that panics, and goes on", func(ctx context.Context) {
		panics := check.Check{ID: "a/panics", Run: func(context.Context, check.Env) check.Outcome { panic("index out of range") }}
		run := runner.Run(ctx, config, []check.Check{panics, mixture[0]})
		Expect(statuses(run)).To(Equal("1 failed, 1 passed"))
		Expect(run.Results[0].Failures[0].Message).To(HavePrefix("index out of range"))
	})

	DescribeTable("skips with the reason", func(ctx context.Context, c check.Check, reason string) {
		config.Env.Level, config.Env.Features = feature.LevelSpec, feature.Available(feature.LevelSpec, feature.Tx)
		c.ID = "a"
		Expect(runner.Run(ctx, config, []check.Check{c}).Results).To(HaveExactElements(
			And(HaveField("Status", result.Skipped), HaveField("Reason", ContainSubstring(reason)))))
	},
		Entry("a check above the level", check.Check{Level: feature.LevelRabbitMQ}, "the level is spec"),
		Entry("one that needs a missing feature", check.Check{Needs: feature.Tx | feature.Prefetch, Family: true}, "without tx"),
		Entry("one that needs a command", check.Check{Controls: target.CanCrash}, "needs --crash-cmd"),
	)
})
