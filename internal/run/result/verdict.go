package result

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Verdict is the judgement of a whole run.
type Verdict int

// The verdicts.
const (
	// Held means that everything judged held, known failures aside.
	Held Verdict = iota
	// Broken means that something failed.
	Broken
	// Undecided means that nothing failed, but too little was judged to say that all held.
	Undecided
)

// Totals are the counts of some results.
type Totals struct {
	Statuses            map[Status]int
	Cases, Inconclusive int
	Frames, Warnings    int
	// Fixed counts the listed cases that passed. They are not among the Statuses, and Stale of them fail the run.
	Fixed, Stale int
}

// Total counts results.
func Total(results []Result) Totals {
	totals := Totals{Statuses: map[Status]int{}}
	for _, r := range results {
		switch {
		case r.Fixed() == nil:
			totals.Statuses[r.Status]++
			for _, warning := range r.Warnings {
				if !warning.Known {
					totals.Warnings++
				}
			}
		case r.Status == Failed:
			totals.Stale++
			fallthrough
		default:
			totals.Fixed++
		}
		totals.Cases += r.Cases
		totals.Inconclusive += r.Inconclusive
		totals.Frames += r.Frames
	}
	return totals
}

// String gives the counts that are not zero, such as "2 failed, 40 passed".
func (t Totals) String() string {
	var parts []string
	for _, status := range Statuses() {
		if n := t.Statuses[status]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, status))
		}
	}
	if t.Fixed > 0 {
		parts = append(parts, fmt.Sprintf("%d fixed", t.Fixed))
	}
	return cmp.Or(strings.Join(parts, ", "), "no results")
}

// Judge gives a run's verdict, and for [Undecided] the reason.
func Judge(run *Run) (Verdict, string) {
	totals := Total(run.Results)
	switch {
	case totals.Statuses[Failed]+totals.Stale > 0 || len(run.Problems) > 0:
		return Broken, ""
	case run.Stopped != "":
		return Undecided, "the run stopped early: " + run.Stopped
	case run.Withheld != "":
		return Undecided, run.Withheld
	case totals.Cases == totals.Inconclusive:
		return Undecided, "no case was judged"
	case overOnePercent(totals.Inconclusive, totals.Cases):
		return Undecided, fmt.Sprintf("%d of %d cases were inconclusive, which is over 1%%; try fewer --jobs or a quieter machine",
			totals.Inconclusive, totals.Cases)
	}
	return Held, ""
}

func overOnePercent(part, whole int) bool { return part > whole/100 }

// Settle derives what follows from a run's counts and failures: the statuses, the digest and the order.
func Settle(run *Run) {
	run.Version, run.Digest = Version, 0
	if run.Results == nil {
		run.Results = []Result{}
	}
	slices.SortFunc(run.Results, func(a, b Result) int { return strings.Compare(a.ID, b.ID) })
	for i := range run.Results {
		r := &run.Results[i]
		if r.Failures == nil {
			r.Failures = []Failure{}
		}
		slices.SortFunc(r.Failures, byCheck)
		slices.SortFunc(r.Warnings, byCheck)
		r.Status = statusOf(r)
		if r.Status != Skipped && r.Inconclusive == 0 {
			r.Reason = ""
		}
		run.Digest += r.Digest
	}
	run.Features = scorecard(run.Results)
}

func byCheck(a, b Failure) int { return strings.Compare(a.Check, b.Check) }

func statusOf(r *Result) Status {
	switch {
	case slices.ContainsFunc(r.Failures, func(f Failure) bool { return !f.Known }):
		return Failed
	case len(r.Failures) > 0:
		return Known
	case r.Cases == 0:
		return Skipped
	case overOnePercent(r.Inconclusive, r.Cases):
		return Inconclusive
	}
	return Passed
}

// Area is the results whose ids start alike.
type Area struct {
	Name    string
	Results []Result
}

// Areas groups results by the first part of their ids that not all of them share, in order of name.
func Areas(results []Result) []Area {
	depth := 1
	for sharesFolder(results, depth) {
		depth++
	}
	var areas []Area
	at := map[string]int{}
	for _, r := range results {
		name := folder(r.ID, depth)
		if _, seen := at[name]; !seen {
			at[name] = len(areas)
			areas = append(areas, Area{Name: name})
		}
		areas[at[name]].Results = append(areas[at[name]].Results, r)
	}
	slices.SortFunc(areas, func(a, b Area) int { return strings.Compare(a.Name, b.Name) })
	return areas
}

// sharesFolder reports whether all ids have the same first parts, and a further folder below them.
func sharesFolder(results []Result, depth int) bool {
	const deepest = 4
	return len(results) > 0 && depth < deepest && !slices.ContainsFunc(results, func(r Result) bool {
		return strings.Count(r.ID, "/") <= depth || folder(r.ID, depth) != folder(results[0].ID, depth)
	})
}

func folder(id string, depth int) string {
	parts := strings.SplitN(id, "/", depth+1)
	return strings.Join(parts[:min(depth, len(parts))], "/")
}
