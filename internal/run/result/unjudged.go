package result

import (
	"cmp"
	"slices"
	"strings"
)

// StillJudged is the check that [FailUnjudged] fails.
const StillJudged = "still-judged"

// FailUnjudged gives the second run a failure for each id that only the first judged. A release that loses a feature
// has its cases skipped, and so would otherwise break none.
func FailUnjudged(before, after *Run) {
	for _, id := range Compare([]*Run{before, after}).Unjudged {
		at := slices.IndexFunc(after.Results, func(r Result) bool { return r.ID == id })
		if at < 0 {
			at, after.Results = len(after.Results), append(after.Results, Result{ID: id})
		}
		r := &after.Results[at]
		r.Status, r.Failures = Failed, []Failure{{Check: StillJudged, Count: 1, Message: "it is no longer judged: " + cmp.Or(r.Reason, "the second run lacks it")}}
	}
	slices.SortFunc(after.Results, func(a, b Result) int { return strings.Compare(a.ID, b.ID) })
}
