package result_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/run/result"
)

func runOf(results ...result.Result) *result.Run {
	run := &result.Run{Seed: 1, Target: result.Target{Product: "Mock", Version: "1.0"}, Results: results}
	result.Settle(run)
	return run
}

func fixed(id string, checks ...string) result.Result {
	r := result.Result{ID: id, Cases: 1}
	for _, check := range checks {
		r.Failures = append(r.Failures, result.Failure{Check: check, Count: 1})
	}
	return r
}

func family(id string, checks ...string) result.Result {
	r := fixed(id, checks...)
	r.Family, r.Cases = true, 100
	return r
}

func excused(r result.Result) result.Result {
	r.Failures[0].Known = true
	return r
}

func shard(index, count int) *result.Run {
	run := runOf(family("scenario/ttl"))
	run.Shard = result.Shard{Index: index, Count: count}
	return run
}

var _ = DescribeTable("the verdict", func(run *result.Run, stopped string, want result.Verdict, why string) {
	run.Stopped = stopped
	verdict, reason := result.Judge(run)
	Expect(verdict).To(Equal(want))
	Expect(reason).To(ContainSubstring(why))
},
	Entry("holds with known failures", runOf(excused(fixed("a", "x")), fixed("b")), "", result.Held, ""),
	Entry("breaks on a new failure beside a known one", runOf(excused(family("a", "x", "y"))), "", result.Broken, ""),
	Entry("breaks on a failure even if the run stopped", runOf(fixed("a", "x")), "interrupted", result.Broken, ""),
	Entry("is open if the run stopped", runOf(fixed("a")), "interrupted", result.Undecided, "interrupted"),
	Entry("is open if all was skipped", runOf(result.Result{ID: "a"}), "", result.Undecided, "no case"),
	Entry("holds at 1% inconclusive", runOf(result.Result{ID: "a", Cases: 200, Inconclusive: 2}), "", result.Held, ""),
	Entry("is open over 1% inconclusive", runOf(result.Result{ID: "a", Cases: 199, Inconclusive: 2}), "", result.Undecided, "2 of 199"),
)

var _ = DescribeTable("areas", func(ids, want string) {
	var results []result.Result
	for id := range strings.FieldsSeq(ids) {
		results = append(results, fixed(id))
	}
	var names []string
	for _, area := range result.Areas(results) {
		names = append(names, area.Name)
	}
	Expect(names).To(Equal(strings.Fields(want)))
},
	Entry("are the first folders", "queue/a/b queue/c basic/d", "basic queue"),
	Entry("go deeper when all share a folder", "client/close/a client/confirm/b", "client/close client/confirm"),
	Entry("stop above the ids", "scenario/ttl scenario/mixed", "scenario"),
)

var _ = Describe("merging", func() {
	It("joins each run's shards in any order, and leaves whole runs apart", func() {
		runs, err := result.Merge([]*result.Run{shard(2, 2), runOf(fixed("a")), shard(1, 2), runOf(fixed("a"))})
		Expect(err).NotTo(HaveOccurred())
		Expect(runs).To(HaveLen(3))
		Expect(runs[0].Results[0].Cases).To(Equal(200))
	})

	It("carries a shard's early stop into the verdict", func() {
		stopped := shard(2, 2)
		stopped.Stopped = "it was interrupted"
		runs, _ := result.Merge([]*result.Run{shard(1, 2), stopped})
		_, why := result.Judge(runs[0])
		Expect(why).To(ContainSubstring("shard 2/2: it was interrupted"))
	})

	otherSeed := shard(2, 2)
	otherSeed.Seed = 7
	DescribeTable("refuses", func(message string, runs ...*result.Run) {
		Expect(result.Merge(runs)).Error().To(MatchError(ContainSubstring(message)))
	},
		Entry("a missing shard", "shard 2/3 of the run on Mock 1.0 is missing", shard(1, 3), shard(3, 3)),
		Entry("a doubled shard", "shard 1/2 of the run on Mock 1.0 is given twice", shard(1, 2), shard(2, 2), shard(1, 2)),
		Entry("a shard of another run", "has the seed 7, not the seed 1", shard(1, 2), otherSeed),
	)
})

var _ = DescribeTable("from one run to the next", func(before, after result.Result, failing, passing int, want result.Verdict) {
	c := result.Compare([]*result.Run{runOf(before, fixed("z")), runOf(after, fixed("z"))})
	Expect(c.NewlyFailing).To(HaveLen(failing))
	Expect(c.NewlyPassing).To(HaveLen(passing))
	verdict, _ := result.JudgeComparison(c)
	Expect(verdict).To(Equal(want))
	Expect(c.Labels).To(Equal([]string{"Mock 1.0, run 1", "Mock 1.0, run 2"}))
},
	Entry("a new failure is a regression", fixed("a"), fixed("a", "x"), 1, 0, result.Broken),
	Entry("so is one in a new case", fixed("b"), fixed("a", "x"), 1, 0, result.Broken),
	Entry("and a family's new check, though it failed before", family("a", "x"), family("a", "y"), 1, 1, result.Broken),
	Entry("an old failure is none", fixed("a", "x"), fixed("a", "x"), 0, 0, result.Held),
	Entry("a newly listed one is none", fixed("a"), excused(fixed("a", "x")), 0, 0, result.Held),
	Entry("a mended case newly passes", fixed("a", "x"), fixed("a"), 0, 1, result.Held),
	Entry("one that is now skipped does not", fixed("a", "x"), result.Result{ID: "a"}, 0, 0, result.Held),
)

var _ = Describe("parsing", func() {
	It("takes a file with the required fields alone, and keeps its statuses", func() {
		run, err := result.Parse([]byte(`{"version": 1, "later": [], "results": [
			{"id": "a", "status": "failed"}, {"id": "b", "status": "inconclusive"},
			{"id": "c", "status": "known", "failures": [{"check": "x"}]}, {"id": "d", "status": "passed"}]}`))
		Expect(err).NotTo(HaveOccurred())
		result.Settle(run)
		Expect(result.Total(run.Results).String()).To(Equal("1 failed, 1 inconclusive, 1 known, 1 passed"))
	})

	DescribeTable("refuses", func(content, message string) {
		Expect(result.Parse([]byte(content))).Error().To(MatchError(ContainSubstring(message)))
	},
		Entry("an empty file", "", "not a results file"),
		Entry("a file that was cut short", "{\n\"version\": 1,\n\"resul", "line 3"),
		Entry("other JSON", `{"name": "x"}`, `it needs "version": 1`),
		Entry("a later version", `{"version": 2, "results": 5}`, "upgrade conform"),
		Entry("a field of the wrong type", `{"version": 1, "results": [{"cases": "many"}]}`, `"results.cases" cannot be a JSON string`),
		Entry("an unknown status", `{"version": 1, "results": [{"id": "a", "status": "fine"}]}`, `unknown status "fine"`),
		Entry("a doubled id", `{"version": 1, "results": [{"id": "a", "status": "passed"}, {"id": "a"}]}`, "a has two results"),
		Entry("an impossible shard", `{"version": 1, "shard": {"index": 1, "count": 999999999}, "results": []}`, "is not a shard"),
	)
})
