package reports_test

import (
	"encoding/xml"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/reports"
)

var _ = Describe("the scorecard", func() {
	scored := func(known bool) *reports.Run {
		run := &result.Run{Target: result.Target{Product: "MockMQ"}, Results: []result.Result{
			{ID: "feature/tx", Feature: "tx", Lacks: "tx"},
			{ID: "tx/commit-acks", Feature: "tx", Lacks: "tx"},
			{ID: "feature/ttl", Feature: "ttl", Cases: 1},
			{ID: "ttl/queue", Feature: "ttl", Cases: 1},
			{ID: "ttl/message", Feature: "ttl", Cases: 1, Failures: []result.Failure{{Check: "too-early", Known: known}}},
			{ID: "feature/nack", Feature: "nack", Cases: 1},
			{ID: "basic/nack/single", Feature: "nack", Cases: 1, Failures: []result.Failure{{Check: "message", Known: true, Defect: result.Defect{ID: "old"}}}},
		}}
		result.Settle(run)
		return run
	}
	type badge struct {
		Texts []string `xml:"g>text"`
	}
	badgeOf := func(run *reports.Run) (b badge) {
		Expect(xml.Unmarshal([]byte(read(write(run), "badge.svg")), &b)).To(Succeed())
		return b
	}

	It("is in the terminal, Markdown and results.json", func() {
		run := scored(false)
		Expect(printed(run)).To(MatchRegexp(`features: 1 supported, 1 partly, 1 missing\n +missing +tx\n +partly +ttl\n +supported +nack\n`))
		dir := write(run)
		Expect(read(dir, "summary.md")).To(ContainSubstring("| `ttl` | partly | 1 | 1 |  | `ttl/message` |"))
		runs, err := reports.Read(filepath.Join(dir, "results.json"))
		Expect(err).NotTo(HaveOccurred())
		Expect(runs[0].Features).To(ContainElement(result.Feature{Name: "tx", Support: result.Missing, Skipped: 1, Evidence: "feature/tx"}))
	})

	It("has a badge that says when the run failed", func() {
		Expect(badgeOf(scored(true)).Texts).To(Equal([]string{"AMQP 0-9-1", "1/3 features"}))
		Expect(badgeOf(scored(false)).Texts).To(ContainElement("1/3 features, failing"))
	})

	It("is absent from a run without probes", func() {
		Expect(filepath.Join(write(sample(1)), "badge.svg")).NotTo(BeAnExistingFile())
	})
})
