package reports_test

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/judge/causes"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/reports"
)

func printed(runs ...*reports.Run) string {
	var out strings.Builder
	Expect(reports.Print(&out, runs...)).To(Succeed())
	return out.String()
}

type junitFile struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Cases    []struct {
		Name    string    `xml:"name,attr"`
		Failure string    `xml:"failure"`
		Skipped *struct{} `xml:"skipped"`
	} `xml:"testsuite>testcase"`
}

func junitOf(run *reports.Run) (file junitFile) {
	GinkgoHelper()
	Expect(xml.Unmarshal([]byte(read(write(run), "junit.xml")), &file)).To(Succeed())
	return file
}

// mended is the sample with its failure gone and another in its place.
func mended() *reports.Run {
	run := sample(1)
	run.Target.Version = "1.1"
	run.Results[0].Failures, run.Results[3].Failures = []result.Failure{{Check: "count", Message: "purged 2 of 3"}}, nil
	result.Settle(run)
	return run
}

var _ = Describe("one run", func() {
	It("prints each failure with what it takes to understand and repeat it", func() {
		var out strings.Builder
		dir := filepath.Join(GinkgoT().TempDir(), "my out")
		Expect(reports.Publish(&out, dir, sample(1))).To(Succeed())
		Expect(read(dir, "failures/ttl-never-delivered-late.yaml")).To(Equal("version: 1\n"))
		Expect(strings.ReplaceAll(out.String(), filepath.ToSlash(dir), "DIR")).To(Equal(`1 failure with 1 cause

  1  behaviour   a message expires too early or too late (1 failure)

FAIL scenario/ttl: never-delivered-late
  cause  1
  rule   Nothing is delivered late.
  seen   3 of 200 cases, first in case 17
  steps  1  publish: {body: m1}
         2  consume: {queue: work}
         (shrunk from 40 steps)
  want   nothing
  got    ch1 basic.deliver
  why    m1 came after its deadline
  replay conform replay 'DIR/failures/ttl-never-delivered-late.yaml' --url amqp://mq
  rerun  conform run scenario/ttl --case 17

  queue         1 inconclusive, 1 passed, 1 skipped
  scenario/ttl  failed, 200 cases
  tx            1 known

  inconclusive  queue/slow, 1 case: the machine stalled
  known         1 failure, excused as known
  skipped       queue/quorum: the run is without quorum

FAIL 1 failed, 1 inconclusive, 1 known, 1 passed, 1 skipped; 203 cases (1 inconclusive) and 0 frames in 0s; digest 0000000000000000
`))
	})

	It("does not name the check twice in the file of a failure that was replayed", func() {
		run := sample(1)
		run.Results[3].ID = "replay/ttl-never-delivered-late"
		Expect(read(write(run), "failures/replay-ttl-never-delivered-late.yaml")).To(Equal("version: 1\n"))
	})

	It("reads back from results.json as it was", func() {
		run := sample(3)
		run.Results[3].Failures[0].Scenario = ""
		causes.Assign(run)
		Expect(reports.Read(filepath.Join(write(run), "results.json"))).To(HaveExactElements(run))
	})

	It("is left as it was by Write and Print", func() {
		run := hostileRun()
		write(run)
		printed(run)
		Expect(run).To(Equal(hostileRun()))
	})

	It("is JUnit in which only real failures fail", func() {
		file := junitOf(sample(1))
		Expect([]int{file.Tests, file.Failures, file.Errors}).To(Equal([]int{5, 1, 0}))
		Expect(file.Cases).To(ContainElements(
			And(HaveField("Name", "scenario/ttl"), HaveField("Failure", ContainSubstring("rerun  conform run scenario/ttl"))),
			And(HaveField("Name", "tx/rollback"), HaveField("Skipped", Not(BeNil())))))
	})

	It("is not green in JUnit without a verdict", func() {
		Expect(junitOf(&reports.Run{Stopped: "it was interrupted"}).Errors).To(Equal(1))
	})

	It("fits a pull request comment however much failed", func() {
		run := sample(0)
		for i := range 2000 {
			run.Results = append(run.Results, result.Result{ID: fmt.Sprint("many/", i), Failures: run.Results[3].Failures})
		}
		run.Results[3].Failures[0].Scenario = ""
		result.Settle(run)
		summary := read(write(run), "summary.md")
		Expect(len(summary)).To(BeNumerically("<", 65536))
		Expect(summary).To(And(HavePrefix("## FAIL: MockMQ 1.0\n"), ContainSubstring("more did not fit here")))
	})
})

var _ = Describe("several runs", func() {
	It("show what changed between two", func() {
		Expect(printed(sample(1), mended())).To(HaveSuffix(`newly passing scenario/ttl: never-delivered-late
newly failing queue/purge: count
  purged 2 of 3

FAIL 1 newly failing, 1 newly passing
`))
	})

	It("make a matrix, and keep each run's scenario files apart", func() {
		third := sample(1)
		third.Target.Product, third.Results = "OtherMQ", third.Results[1:]
		dir := write(sample(1), mended(), third)
		Expect(read(dir, "summary.md")).To(ContainSubstring("| Failed in some run | MockMQ 1.0 | MockMQ 1.1 | OtherMQ 1.0 |\n|---|---|---|---|\n" +
			"| `queue/purge` | passed | **failed** | - |\n"))
		Expect(read(dir, "summary.md")).To(ContainSubstring("| `queue` | 1/2 | 0/2 | 0/1 |\n"))
		Expect(filepath.Glob(filepath.Join(dir, "failures", "run-[13]", "*.yaml"))).To(HaveLen(2))
	})
})

var _ = DescribeTable("hostile text stays inert", func(runs ...*reports.Run) {
	dir := write(runs...)
	page, summary := read(dir, "index.html"), read(dir, "summary.md")
	outputs := []string{printed(runs...), summary, page}
	if len(runs) == 1 {
		outputs = append(outputs, read(dir, "results.json"), read(dir, "junit.xml"))
		Expect(junitOf(runs[0]).Cases).To(ContainElement(HaveField("Failure", ContainSubstring(`<img src=x onerror="window.attacked=1">`))))
	}
	for _, output := range outputs {
		Expect(utf8.ValidString(output)).To(BeTrue())
		Expect(strings.IndexFunc(output, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) })).To(Equal(-1))
		Expect(output).NotTo(ContainSubstring("\n# h"))
	}
	Expect(page).NotTo(ContainSubstring("<img"))
	Expect(strings.Count(page, "</script>")).To(Equal(2))

	code := regexp.MustCompile("(?s)\n````text\n.*?\n````\n|`[^`\n]+`")
	Expect(code.ReplaceAllString(summary, "")).NotTo(MatchRegexp("[<&@`\\[]|http"))
	Expect(filepath.Glob(filepath.Join(dir, "..", "*"))).To(HaveExactElements(dir))
},
	Entry("in one run", hostileRun()),
	Entry("between two", sample(1), hostileRun()),
	Entry("in a matrix", hostileRun(), sample(1), hostileRun()),
)

func FuzzResults(f *testing.F) {
	for _, run := range []*reports.Run{sample(1), hostileRun()} {
		run.Shard = result.Shard{Index: 1, Count: 1}
		seed, _ := json.Marshal(run)
		f.Add(seed)
	}
	f.Add([]byte(`{"version": 1, "results": [{"id": "a", "status": "failed"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		run, err := result.Parse(data)
		if err != nil {
			return
		}
		runs, err := result.Merge([]*result.Run{run})
		if err != nil {
			return
		}
		for _, runs := range [][]*reports.Run{runs, {sample(1), runs[0]}, {runs[0], runs[0], sample(1)}} {
			if err := reports.Print(io.Discard, runs...); err != nil {
				t.Fatal(err)
			}
			if err := reports.Render(runs); err != nil {
				t.Fatal(err)
			}
		}
	})
}
