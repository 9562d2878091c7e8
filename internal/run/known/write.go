package known

import (
	"cmp"
	"slices"
	"strings"

	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/text"
)

// Updated returns the file with its stale entries removed and the run's other failures added. Comments stay, and
// so do entries on which the run says nothing, so that a partial run loses none. Call it before [List.Apply].
func (l *List) Updated(run *result.Run, catalogue []string) []byte {
	kept, stale := &List{}, map[int]bool{}
	for _, e := range l.all() {
		refuted := slices.ContainsFunc(run.Results, func(r result.Result) bool { return e.refutedBy(&r) && !l.flaky(r.ID) })
		if stale[e.line] = refuted || !slices.ContainsFunc(catalogue, e.id.Match); !stale[e.line] {
			kept.entries = append(kept.entries, e)
		}
	}
	var out strings.Builder
	if l == nil {
		out.WriteString("# Known failures of " + text.Line(run.Target.Name()) + ", by cause. See docs/reports.md of conform for the format.\n")
	}
	for i, line := range cmp.Or(l, kept).lines {
		if !stale[i+1] {
			out.WriteString(line + "\n")
		}
	}
	// Finding the causes writes into the failures, so it gets a copy.
	run = result.Inert(run)
	for i, r := range run.Results {
		// A lack that the level tolerates is listed too, so that any other can be told from it.
		if r.FoundLack() && len(r.Failures) == 0 {
			run.Results[i].Failures = []result.Failure{{Check: result.MissingFeature, Message: r.Reason}}
		}
	}
	for _, line := range kept.additions(run) {
		out.WriteString(line + "\n")
	}
	return []byte(out.String())
}
