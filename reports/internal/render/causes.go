package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/conform/conform/internal/run/result"
)

// CausesTitle heads a list of causes, such as "12 failures with 3 causes, worst first".
func CausesTitle(open []result.OpenCause) string {
	title := Count(failuresIn(open), "failure") + " with " + Count(len(open), "cause")
	if len(open) > 1 {
		title += ", worst first"
	}
	return title
}

func failuresIn(open []result.OpenCause) (n int) {
	for _, c := range open {
		n += len(c.Members)
	}
	return n
}

// CauseSummary is a cause's line, with the label of a known defect.
func CauseSummary(c result.OpenCause) string {
	return cmp.Or(DefectLabel(*c.Members[0].Failure), c.Summary)
}

// DefectLabel names the known defect behind a failure, or is empty.
func DefectLabel(f result.Failure) string {
	if f.Defect.ID == "" {
		return ""
	}
	return "known defect of " + f.Defect.Release + ": " + f.Defect.Summary
}

// Reproduce is the shortest way to see a failure again.
func Reproduce(m result.Member) string { return cmp.Or(m.Failure.Replay, m.Failure.Rerun) }

// severities counts causes that are in order of harm, such as "2 behaviour, 5 detail".
func severities(open []result.OpenCause) string {
	var parts []string
	for start, i := 0, 1; i <= len(open); i++ {
		if i == len(open) || open[i].Severity != open[start].Severity {
			parts, start = append(parts, fmt.Sprintf("%d %s", i-start, open[start].Severity)), i
		}
	}
	return strings.Join(parts, ", ")
}

// turn is a failure with the number of its cause.
type turn struct {
	result.Member
	number int
}

// turns lists the failures with one of each cause before a second of any.
func turns(open []result.OpenCause) []turn {
	var all []turn
	for round, total := 0, failuresIn(open); len(all) < total; round++ {
		for i, c := range open {
			if round < len(c.Members) {
				all = append(all, turn{c.Members[round], i + 1})
			}
		}
	}
	return all
}

// Warnings are those that no line of the known-failures file silences.
func Warnings(run *result.Run) []result.Member {
	var warnings []result.Member
	for i := range run.Results {
		r := &run.Results[i]
		for j, f := range r.Warnings {
			if !f.Known && f.Check != result.ListedButPassed {
				warnings = append(warnings, result.Member{Result: r, Failure: &r.Warnings[j]})
			}
		}
	}
	return warnings
}

// fixedIn gives the listed cases that passed.
func fixedIn(run *result.Run) []result.Member {
	var fixed []result.Member
	for i := range run.Results {
		if f := run.Results[i].Fixed(); f != nil {
			fixed = append(fixed, result.Member{Result: &run.Results[i], Failure: f})
		}
	}
	return fixed
}

// RunVerdict is the word for a run's verdict. A run that fails only because listed cases have begun to pass is FIXED.
func RunVerdict(run *result.Run) string {
	verdict, _ := result.Judge(run)
	if verdict == result.Broken && result.Total(run.Results).Statuses[result.Failed] == 0 && len(run.Problems) == 0 {
		return "FIXED"
	}
	return Verdict(verdict)
}

// hints name the flags that would excuse what fails a run.
func hints(run *result.Run) []string {
	var hints []string
	labelled := 0
	for _, m := range result.Members(run) {
		if !m.Failure.Known && m.Failure.Defect.ID != "" {
			labelled++
		}
	}
	if labelled > 0 {
		hints = append(hints, fmt.Sprintf("known defects of this release explain %s, which --known-defects would excuse", Count(labelled, "failure")))
	}
	if result.Total(run.Results).Stale > 0 {
		hints = append(hints, "a listed case that passes makes the exit code 1; --write-known removes its line, and --allow-fixed lets the run pass")
	}
	return hints
}
