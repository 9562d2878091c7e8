package known_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	"github.com/conform/conform/internal/run/known"
	"github.com/conform/conform/internal/run/result"
)

var catalogue = []string{"queue/declare/ok", "queue/declare/passive", "queue/purge/ok", "scenario/ttl"}

const sample = `# Expiry is lazy.
# It waits for a consumer.
scenario/ttl:late/*

queue/declare/*  # no passive declares
queue/purge/ok:wrong-count
`

func parse(content string) *known.List {
	GinkgoHelper()
	list, err := known.Parse("known.txt", []byte(content))
	Expect(err).NotTo(HaveOccurred())
	return list
}

func reason(list *known.List, id, check string) string {
	if why, listed := list.Reason(id, result.Failure{Check: check}); listed {
		return why
	}
	return "unlisted"
}

func settled(results ...result.Result) *result.Run {
	run := &result.Run{Target: result.Target{Product: "Mock"}, Results: results}
	result.Settle(run)
	return run
}

func passing(id string) result.Result {
	return result.Result{ID: id, Cases: 1, Family: strings.HasPrefix(id, "scenario/")}
}

func failing(id, check string) result.Result {
	r := passing(id)
	r.Failures = []result.Failure{{Check: check, Message: "it broke\nin two lines"}}
	return r
}

var _ = It("keeps a line whose failure has become a warning", func() {
	warned := passing("queue/purge/ok")
	warned.Warnings = []result.Failure{{Check: "wrong-count"}}
	run := settled(warned)
	parse(sample).Apply(run, catalogue)
	Expect(run.Results[0].Status).To(Equal(result.Passed))
})

var _ = Describe("reading", func() {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)

	DescribeTable("excuses the same failures however the file was saved", func(content string) {
		path := filepath.Join(GinkgoT().TempDir(), "known.txt")
		Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
		list, err := known.Read(path)
		Expect(err).NotTo(HaveOccurred())

		Expect(reason(list, "scenario/ttl", "late/classic/head")).To(Equal("Expiry is lazy. It waits for a consumer."))
		Expect(reason(list, "scenario/ttl", "early")).To(Equal("unlisted"))
		Expect(reason(list, "queue/declare/passive/quorum", "any")).To(Equal("no passive declares"))
		Expect(reason(list, "queue/purge/ok", "wrong-count")).To(BeEmpty())
		Expect(reason(list, "queue/purge/ok", "wrong-count-2")).To(Equal("unlisted"))
	},
		Entry("clean", sample),
		Entry("with CRLF and a byte order mark", "\ufeff"+strings.ReplaceAll(sample, "\n", "\r\n")),
		Entry("with CR alone", strings.ReplaceAll(sample, "\n", "\r")),
		Entry("as UTF-16", utf16),
		Entry("indented, with no last line feed", strings.TrimSpace(strings.ReplaceAll(sample, "\n", " \n\t"))),
		Entry("in capitals, with spaces at the colon", strings.NewReplacer("queue/", "QUEUE/", ":", " : ").Replace(sample)),
	)

	DescribeTable("names the line of a mistake", func(content, message string) {
		_, err := known.Parse("known.txt", []byte(content))
		Expect(err).To(MatchError(ContainSubstring(message)))
	},
		Entry("a reason without #", "\nqueue/purge/ok it is slow", `known.txt:2: "queue/purge/ok it is slow" is not an id`),
		Entry("an empty check", "queue/purge/ok:", "known.txt:1:"),
		Entry("a broken glob", "queue/[purge", "is not a valid glob"),
		Entry("binary data", "q\x00u\x00", "not UTF-8"),
		Entry("a huge entry", strings.Repeat("*a", known.MaxEntryLength), "longer than the limit"),
		Entry("too many entries", strings.Repeat("a\n", known.MaxEntries+1), "more than the limit"),
	)
})

var _ = Describe("stale entries", func() {
	DescribeTable("a passing result", func(entry, id string, status result.Status) {
		run := settled(passing(id))
		parse(entry).Apply(run, catalogue)
		Expect(run.Results[0].Status).To(Equal(status))
		Expect(run.Problems).To(BeEmpty())
	},
		Entry("fails if it is a listed fixed case", "queue/purge/ok", "queue/purge/ok", result.Failed),
		Entry("fails if it is listed with a check", "queue/purge/ok:count", "queue/purge/ok", result.Failed),
		Entry("fails if a glob lists it", "queue/*", "queue/purge/ok", result.Failed),
		Entry("stands if a glob only excuses one check", "queue/*:count", "queue/purge/ok", result.Passed),
		Entry("stands if it is a family, which need not meet its defect in every run", "scenario/ttl:late", "scenario/ttl", result.Passed),
		Entry("stands if the entry is for a case that was not selected", "queue/declare/ok", "queue/purge/ok", result.Passed),
	)

	It("fails the run for an entry that matches nothing, and suggests what was meant", func() {
		run := settled(passing("scenario/ttl"))
		parse("queue/purge/okk\nqueue/declare\n").Apply(run, catalogue)
		Expect(run.Problems).To(HaveExactElements(
			`known.txt:1: "queue/purge/okk" matches no id; did you mean "queue/purge/ok"?`,
			`known.txt:2: "queue/declare" matches no id; did you mean "queue/declare/*"?`,
		))
		verdict, _ := result.Judge(run)
		Expect(verdict).To(Equal(result.Broken))
	})
})

var _ = Describe("writing", func() {
	It("excuses exactly the run's failures, whatever their checks are called", func() {
		var none *known.List
		list := parse(string(none.Updated(settled(failing("scenario/ttl", `a*[#\`), passing("queue/purge/ok")), catalogue)))
		Expect(reason(list, "scenario/ttl", `a*[#\`)).To(Equal("it broke"))
		Expect(reason(list, "scenario/ttl", `ab[#\`)).To(Equal("unlisted"))
	})

	It("keeps comments and unjudged entries, drops stale ones, and narrows a glob that is partly stale", func() {
		run := settled(passing("queue/declare/ok"), failing("queue/declare/passive", "code"))
		updated := string(parse(sample+"gone/case\n").Updated(run, catalogue))
		Expect(updated).To(Equal(strings.Replace(sample, "queue/declare/*  # no passive declares\n", "", 1) + "\n# it broke\nqueue/declare/passive:code\n"))
		Expect(string(parse(updated).Updated(run, catalogue))).To(Equal(updated))
	})
})

var _ = Describe("listing by cause", func() {
	seen := func(symptom string, uses ...string) result.Observation {
		return result.Observation{Symptom: symptom, Severity: result.Behaviour, Uses: uses}
	}
	excuses := func(list *known.List, id string, o result.Observation) bool {
		_, listed := list.Reason(id, result.Failure{Check: "a-name-never-seen", Observed: o})
		return listed
	}

	It("holds for the same defect in another family and step, and for no other", func() {
		family, fixed := failing("scenario/ttl", "purge/classic/too-few-ready"), failing("queue/purge/ok", "message")
		family.Family, fixed.Failures[0].Observed = true, seen("missing", "basic.get", "queue.purge")
		family.Failures[0].Observed = seen("missing", "queue.purge")
		family.Failures[0].Variants = []result.Observation{seen("missing", "prefetch", "queue.purge", "ttl")}
		var none *known.List
		written := string(none.Updated(settled(family, fixed), catalogue))
		Expect(written).To(HaveSuffix(", with queue.purge\nscenario/*:cause/queue.purge\nqueue/purge/ok:message\n"))

		list := parse(written)
		Expect(excuses(list, "scenario/mixed", seen("order", "queue.purge", "reject"))).To(BeTrue())
		Expect(excuses(list, "scenario/ttl", seen("missing", "prefetch", "ttl"))).To(BeFalse(), "it has no purge")
		Expect(excuses(list, "scenario/ttl", seen("body", "queue.purge"))).To(BeFalse(), "no purge changes a body")
		Expect(excuses(list, "queue/declare/ok", seen("missing", "queue.purge"))).To(BeFalse(), "fixed cases are named")
		Expect(string(list.Updated(settled(family, fixed), catalogue))).To(Equal(written))
	})

	It("excuses whatever does not repeat, once a broker has shown several races", func() {
		var races []result.Result
		for _, symptom := range []string{"missing", "confirms", "died/several_clients_at_once"} {
			var none *known.List
			Expect(string(none.Updated(settled(races...), catalogue))).NotTo(ContainSubstring("intermittent"))
			race := failing("queue/"+symptom, "message")
			race.Failures[0].Once, race.Failures[0].Observed = true, seen(symptom, "intermittent")
			races = append(races, race)
		}
		var none *known.List
		list := parse(string(none.Updated(settled(append(races, failing("queue/purge/ok", "broker-hung"))...), catalogue)))
		Expect(excuses(list, "queue/purge/ok", seen("missing"))).To(BeTrue(), "the hang hid what else it finds")
		Expect(excuses(list, "queue/declare/ok", seen("body", "intermittent"))).To(BeTrue())
		Expect(excuses(list, "queue/declare/ok", seen("missing"))).To(BeFalse())
	})

	It("reads a trigger in any letter case, and points out a misspelt one", func() {
		list := parse("scenario/* : CAUSE/Not-Flagged + Requeue\nscenario/*:cause/requeu\n")
		Expect(excuses(list, "scenario/ttl", seen("not-flagged", "requeue"))).To(BeTrue())
		run := settled(passing("scenario/ttl"))
		list.Apply(run, catalogue)
		Expect(run.Notes).To(HaveExactElements(`known.txt:2: "requeu" is no part of any cause; did you mean "requeue"?`))
	})
})

var _ = Describe("a listed case that passes", func() {
	It("is fine if it is marked as flaky, and keeps its line", func() {
		const content = "queue/purge/*\nFlaky  queue/purge/ok:count  # a race\n"
		list, run := parse(content), settled(passing("queue/purge/ok"))
		Expect(reason(parse("flaky queue/purge/ok:count  # a race"), "queue/purge/ok", "count")).To(Equal("a race"))
		Expect(string(list.Updated(run, catalogue))).To(Equal(content))
		list.Apply(run, catalogue)
		Expect(result.Judge(run)).To(Equal(result.Held))
	})

	It("counts as fixed, and fails the run unless that is allowed", func() {
		run := settled(passing("queue/purge/ok"))
		parse("queue/purge/ok").Apply(run, catalogue)
		Expect(result.Total(run.Results).String()).To(Equal("1 fixed"))
		Expect(result.Judge(run)).To(Equal(result.Broken))
		known.AllowFixed(run)
		Expect(result.Total(run.Results).String()).To(Equal("1 fixed"))
		Expect(result.Judge(run)).To(Equal(result.Held))
	})
})

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte("*?*?*?*?*?*?*?*?*?*?*?*?x:[a-z]\r#\r\n\\"))
	f.Fuzz(func(t *testing.T, data []byte) {
		list, err := known.Parse("fuzz", data)
		if err != nil {
			return
		}
		run := settled(passing("queue/declare/ok"), failing("scenario/ttl", "late"))
		updated, err := known.Parse("updated", list.Updated(run, catalogue))
		if err != nil {
			t.Fatalf("the updated file does not parse: %v", err)
		}
		updated.Apply(run, catalogue)
		if _, listed := updated.Reason("scenario/ttl", result.Failure{Check: "late"}); !listed || len(run.Problems) > 0 || run.Results[0].Status != result.Passed {
			t.Fatalf("the updated file is stale or incomplete: %+v", run)
		}
		list.Apply(run, catalogue)
	})
}
