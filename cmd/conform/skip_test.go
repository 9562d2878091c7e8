package main

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/run/result"
)

var _ = Describe("--skip", func() {
	It("reports what it leaves out", func(ctx context.Context) {
		run := invokeLine(ctx, "run queue/purge --skip '*/quorum' --skip queue/purge/empties,tx/").expectExit(0).results()
		var judged []string
		for _, r := range run.Results {
			if r.Status != result.Skipped {
				judged = append(judged, r.ID)
			}
		}
		Expect(judged).To(ConsistOf("queue/purge/missing", "queue/purge/no-wait", "queue/purge/spares-unacked", "queue/purge/takes-requeued"))
		Expect(run.Results).To(ContainElement(And(HaveField("ID", "queue/purge/empties"), HaveField("Reason", "--skip leaves it out"))))
		Expect(invokeLine(ctx, "list queue/purge --skip '*/quorum'").expectExit(0).stdout).NotTo(ContainSubstring("quorum"))
	})

	DescribeTable("gives no pass for", func(ctx context.Context, pattern, message string) {
		Expect(invokeLine(ctx, "run queue/purge --skip %s", pattern).expectExit(2).stderr).To(ContainSubstring(message))
	},
		Entry("a pattern that matches nothing", "qeue/purge", `--skip: no id matches "qeue/purge"`),
		Entry("a blank pattern", "'tx, '", "an empty pattern"),
		Entry("a run with nothing left", "queue/", "no case was judged"),
	)
})
