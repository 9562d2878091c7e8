package html

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/reports/internal/render"
)

// report is what the script is given. It has the wording that other formats share, so that none is repeated there.
type report struct {
	Runs       []runView       `json:"runs"`
	Comparison *comparisonView `json:"comparison,omitempty"`
}

type runView struct {
	*result.Run
	// Seed hides the number, which a script would round.
	Seed string `json:"seed"`
	// Causes hides the run's own, which include the excused.
	Causes []causeView `json:"causes"`
	// States hides the long list, for which Gaps and Unreached stand.
	States    *struct{}    `json:"states,omitempty"`
	Gaps      []render.Gap `json:"gaps,omitempty"`
	Unreached int          `json:"unreached,omitempty"`
	Label     string       `json:"label"`
	Verdict   string       `json:"verdict"`
	Totals    string       `json:"totals"`
	Effort    string       `json:"effort"`
	Remarks   []string     `json:"remarks,omitempty"`
	Areas     []areaView   `json:"areas"`
	Warnings  []mention    `json:"warnings,omitempty"`
	Fixed     []mention    `json:"fixed,omitempty"`
}

type areaView struct {
	Name string   `json:"name"`
	IDs  []string `json:"ids"`
}

type causeView struct {
	ID       string          `json:"id"`
	Severity result.Severity `json:"severity"`
	Summary  string          `json:"summary"`
	Members  []mention       `json:"members"`
}

// mention is a line that links to a result, or to one of its failures or warnings.
type mention struct {
	ID       string `json:"id"`
	Check    string `json:"check,omitempty"`
	Warning  bool   `json:"warning,omitempty"`
	Headline string `json:"headline"`
}

type comparisonView struct {
	// Verdict is empty for a matrix, which only describes.
	Verdict      string      `json:"verdict,omitempty"`
	Summary      string      `json:"summary"`
	Remarks      []string    `json:"remarks,omitempty"`
	Areas        []areaView  `json:"areas"`
	NewlyFailing []causeView `json:"newly_failing,omitempty"`
	NewlyPassing []causeView `json:"newly_passing,omitempty"`
	Unjudged     []mention   `json:"unjudged,omitempty"`
}

func viewOf(run *result.Run, label string) runView {
	view := runView{
		Run: run, Seed: fmt.Sprint(run.Seed), Label: label, Verdict: render.RunVerdict(run), Totals: render.Totals(run),
		Effort: render.Effort(run), Remarks: render.Remarks(run), Areas: []areaView{}, Causes: []causeView{},
	}
	if run.States != nil {
		view.Gaps, view.Unreached = render.Gaps(run), len(run.States.Unreached)
	}
	for _, area := range result.Areas(run.Results) {
		ids := make([]string, len(area.Results))
		for i, r := range area.Results {
			ids[i] = r.ID
		}
		view.Areas = append(view.Areas, areaView{area.Name, ids})
	}
	for _, cause := range result.OpenCauses(run) {
		members := make([]mention, len(cause.Members))
		for i, m := range cause.Members {
			members[i] = mentionOf(m.Result.ID, *m.Failure)
		}
		summary := cmp.Or(cause.Members[0].Failure.Defect.Summary, cause.Summary)
		view.Causes = append(view.Causes, causeView{cause.ID, cause.Severity, summary, members})
	}
	for _, r := range run.Results {
		if fixed := r.Fixed(); fixed != nil {
			view.Fixed = append(view.Fixed, mention{ID: r.ID, Headline: fixed.Message})
		}
	}
	for _, w := range render.Warnings(run) {
		view.Warnings = append(view.Warnings, mention{w.Result.ID, w.Failure.Check, true, render.Headline(*w.Failure)})
	}
	return view
}

func mentionOf(id string, f result.Failure) mention {
	return mention{ID: id, Check: f.Check, Headline: render.Headline(f)}
}

func comparisonViewOf(c result.Comparison) *comparisonView {
	view := &comparisonView{Summary: render.Count(len(c.Runs), "run") + " compared", Areas: []areaView{}, Remarks: c.Caveats}
	for _, area := range c.Areas() {
		ids := make([]string, len(area.Rows))
		for i, row := range area.Rows {
			ids[i] = row.ID
		}
		view.Areas = append(view.Areas, areaView{area.Name, ids})
	}
	if len(c.Runs) != 2 {
		return view
	}
	verdict, why := result.JudgeComparison(c)
	view.Verdict, view.Summary = render.Verdict(verdict), render.Changes(c)
	// A caveat already says that a run was cut short.
	if why != "" && c.Runs[1].Stopped == "" {
		view.Remarks = append([]string{why}, view.Remarks...)
	}
	view.NewlyFailing, view.NewlyPassing = byCause(c.Runs[1], c.NewlyFailing), byCause(c.Runs[0], c.NewlyPassing)
	for _, row := range c.Rows {
		if _, lost := slices.BinarySearch(c.Unjudged, row.ID); lost {
			reason := "it is not in the second run"
			if row.Cells[1] != nil {
				reason = row.Cells[1].Reason
			}
			view.Unjudged = append(view.Unjudged, mention{ID: row.ID, Headline: reason})
		}
	}
	return view
}

// byCause groups changes by their causes in the run that has them. One that is no failure of that run, such as a lost
// feature, stands alone.
func byCause(run *result.Run, changes []result.Change) (views []causeView) {
	ungrouped := map[string]result.Change{}
	for _, change := range changes {
		ungrouped[change.ID+":"+change.Failure.Check] = change
	}
	for _, cause := range run.Causes {
		view := causeView{ID: cause.ID, Severity: cause.Severity, Summary: cause.Summary}
		for _, name := range cause.Failures {
			if change, found := ungrouped[name]; found {
				view.Members = append(view.Members, mentionOf(change.ID, change.Failure))
				delete(ungrouped, name)
			}
		}
		if len(view.Members) > 0 {
			views = append(views, view)
		}
	}
	for _, change := range changes {
		if _, alone := ungrouped[change.ID+":"+change.Failure.Check]; alone {
			m := mentionOf(change.ID, change.Failure)
			views = append(views, causeView{m.ID + "/" + m.Check, result.Behaviour, m.Headline, []mention{m}})
		}
	}
	return views
}
