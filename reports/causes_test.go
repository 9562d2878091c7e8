package reports_test

import (
	"fmt"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/reports"
)

// troubled has 300 failures of one flag, 40 wrong codes, and last in the alphabet the loss of a confirmed message.
// As in a file of the first release, no failure has an observation.
func troubled() *reports.Run {
	run := &reports.Run{Command: "run"}
	add := func(id string, f result.Failure) {
		f.Count, f.Rerun = 1, "conform run "+id
		run.Results = append(run.Results, result.Result{ID: id, Cases: 1, Failures: []result.Failure{f}})
	}
	for i := range 300 {
		add(fmt.Sprint("basic/", i), result.Failure{Check: "redelivered", Want: "m1 with redelivered=true", Got: "ch1 basic.deliver"})
	}
	for i := range 40 {
		add(fmt.Sprint("channel/", i), result.Failure{Check: "refusal", Want: "ch1 channel.close 404", Got: fmt.Sprint("ch1 channel.close ", 410+i)})
	}
	add("scenario/confirms", result.Failure{Check: "confirmed-is-kept/quorum", Message: "m1 was acked and is gone"})
	result.Settle(run)
	return run
}

var _ = Describe("a run with hundreds of failures", func() {
	It("leads with the worst cause, fits two screens and says how to see the rest", func() {
		text := printed(troubled())
		Expect(text).To(HavePrefix(`341 failures with 42 causes, worst first

  1  loss        messages are lost (1 failure)
                 conform run scenario/confirms
  2  behaviour   a redelivery does not have redelivered set (300 failures)
`))
		Expect(text).To(And(ContainSubstring("and 22 more: 22 detail"), ContainSubstring("conform report DIR --cause N")))
		Expect(strings.Count(text, "\n")).To(BeNumerically("<=", 70))
	})

	It("prints one cause whole, by number or id, or all of them", func() {
		count := func(causes ...string) int {
			var out strings.Builder
			Expect(reports.PrintFailures(&out, troubled(), causes...)).To(Succeed())
			return strings.Count(out.String(), "\n  rerun ")
		}
		Expect([]int{count("2"), count("not-flagged", "1"), count()}).To(Equal([]int{300, 301, 341}))
		Expect(reports.PrintFailures(GinkgoWriter, troubled(), "43")).To(MatchError(ContainSubstring("the run has 42 causes")))
	})

	It("leads with the causes in Markdown and JUnit too", func() {
		dir := write(troubled())
		Expect(read(dir, "summary.md")).To(MatchRegexp(`(?s)\| 1 \| loss \| messages are lost \| 1 \|.*\| Area \|.*### Cause 3: .*### Cause 2: `))
		Expect(read(dir, "junit.xml")).To(ContainSubstring("cause  1 (loss): messages are lost"))
		Expect(junitOf(troubled()).Failures).To(Equal(341))
	})

	It("has each failure in exactly one cause, and the same causes when it is merged from shards", func() {
		var paths []string
		for index := range 2 {
			shard := troubled()
			shard.Shard, shard.Results = result.Shard{Index: index + 1, Count: 2}, [][]result.Result{shard.Results[:150], shard.Results[150:]}[index]
			paths = append(paths, filepath.Join(write(shard), "results.json"))
		}
		runs, err := reports.Read(append(paths, filepath.Join(write(troubled()), "results.json"))...)
		Expect(err).NotTo(HaveOccurred())
		Expect(runs[0].Causes).To(Equal(runs[1].Causes))
		listed := map[string]int{}
		for _, cause := range runs[0].Causes {
			for _, name := range cause.Failures {
				listed[name]++
			}
		}
		Expect(listed).To(And(HaveLen(341), HaveEach(1), HaveKey("scenario/confirms:confirmed-is-kept/quorum")))
	})
})

var _ = Describe("a listed case that passes", func() {
	fixed := func() *reports.Run {
		run := &reports.Run{Results: []result.Result{
			{ID: "tx/rollback", Cases: 1, Failures: []result.Failure{{Check: result.ListedButPassed, Message: "known.txt:3 lists it"}}},
		}}
		result.Settle(run)
		return run
	}

	It("is shown as fixed", func() {
		Expect(printed(fixed())).To(And(HavePrefix("fixed tx/rollback: known.txt:3 lists it\n"), ContainSubstring("\nFIXED 1 fixed;"), Not(ContainSubstring("FAIL"))))
	})

	It("is newly passing", func() {
		before := sample(1)
		before.Results = before.Results[4:]
		Expect(printed(before, fixed())).To(HaveSuffix("newly passing tx/rollback: requeues\n\nPASS 0 newly failing, 1 newly passing\n"))
	})
})

var _ = DescribeTable("a comparison says that a run", func(spoil func(*reports.Run), words string) {
	for _, others := range [][]*reports.Run{{sample(1)}, {sample(1), sample(1)}} {
		run := sample(1)
		spoil(run)
		runs := append([]*reports.Run{run}, others...)
		Expect([]string{printed(runs...), read(write(runs...), "summary.md")}).To(HaveEach(ContainSubstring(words)))
	}
},
	Entry("was cut short", func(run *reports.Run) { run.Stopped = "it was interrupted" }, "was cut short: it was interrupted"),
	Entry("has lost an id", func(run *reports.Run) { run.Results = run.Results[1:] }, "did not judge 1 of the ids that another run did"),
	Entry("has lost cases of a family", func(run *reports.Run) { run.Results[3].Cases = 20 }, "scenario/ttl (20 of 200)"),
)
