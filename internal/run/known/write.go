package known

import (
	"cmp"
	"slices"
	"strings"

	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/text"
)

const longestReason = 160

// Updated returns the file with its stale entries removed and the run's other failures added. Comments stay, and
// so do entries on which the run says nothing, so that a partial run loses none. Call it before [List.Apply].
func (l *List) Updated(run *result.Run, catalogue []string) []byte {
	kept, stale := &List{}, map[int]bool{}
	for _, e := range l.all() {
		refuted := slices.ContainsFunc(run.Results, func(r result.Result) bool { return e.refutedBy(&r) })
		if stale[e.line] = refuted || !slices.ContainsFunc(catalogue, e.id.Match); !stale[e.line] {
			kept.entries = append(kept.entries, e)
		}
	}
	var out strings.Builder
	if l == nil {
		out.WriteString("# Known failures of " + text.Line(run.Target.Name()) + ": one id or id:check on a line, then # and the reason.\n\n")
	}
	for i, line := range cmp.Or(l, kept).lines {
		if !stale[i+1] {
			out.WriteString(line + "\n")
		}
	}
	for _, r := range run.Results {
		// A lack that the level tolerates is listed too, so that any other can be told from it.
		if r.FoundLack() && len(r.Failures) == 0 {
			r.Failures = []result.Failure{{Check: result.MissingFeature, Message: r.Reason}}
		}
		for _, failure := range r.Failures {
			if _, listed := kept.Reason(r.ID, failure); !listed {
				out.WriteString(entryFor(r, failure) + "\n")
			}
		}
	}
	return []byte(out.String())
}

func entryFor(r result.Result, failure result.Failure) string {
	firstLine, _, _ := strings.Cut(failure.Message, "\n")
	if runes := []rune(firstLine); len(runes) > longestReason {
		firstLine = string(runes[:longestReason]) + "..."
	}
	name := failure.Check
	// In a family the check's name would also excuse what else breaks that rule.
	if r.Family && failure.Defect.ID != "" {
		name, firstLine = DefectPrefix+failure.Defect.ID, failure.Defect.Summary
	}
	written := strings.ReplaceAll(check.QuoteGlob(r.ID)+":"+check.QuoteGlob(name), "#", "?")
	return strings.TrimSpace(written + "  # " + text.Line(cmp.Or(failure.Excuse, firstLine)))
}
