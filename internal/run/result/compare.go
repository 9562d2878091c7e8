package result

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Comparison sets several whole runs side by side.
type Comparison struct {
	Runs []*Run
	// Labels tell the runs apart.
	Labels []string
	Rows   []Row
	// NewlyFailing and NewlyPassing go from the first run to the second. They are set for exactly two runs.
	NewlyFailing, NewlyPassing []Change
	// Unjudged are the ids that the first of two runs judged and the second did not.
	Unjudged []string
	// Caveats name each run that was cut short or has fewer cases than another, since it may then look better than it is.
	Caveats []string
}

// Row is one id across the runs. A cell is nil where a run lacks the id.
type Row struct {
	ID    string
	Cells []*Result
}

// Troubled reports whether some run has a failure for the id, known or not.
func (r Row) Troubled() bool {
	return slices.ContainsFunc(r.Cells, func(cell *Result) bool { return len(cell.Broken()) > 0 })
}

// RowArea is the rows of one area.
type RowArea struct {
	Name string
	Rows []Row
}

// Areas groups the rows as [Areas] does results.
func (c Comparison) Areas() []RowArea {
	ids, byID := make([]Result, len(c.Rows)), map[string]Row{}
	for i, row := range c.Rows {
		ids[i].ID, byID[row.ID] = row.ID, row
	}
	var areas []RowArea
	for _, area := range Areas(ids) {
		rows := make([]Row, len(area.Results))
		for i, r := range area.Results {
			rows[i] = byID[r.ID]
		}
		areas = append(areas, RowArea{area.Name, rows})
	}
	return areas
}

// Change is a failure that only one of two runs has.
type Change struct {
	ID      string
	Failure Failure
}

// Compare lines up runs by id.
func Compare(runs []*Run) Comparison {
	cells := map[string][]*Result{}
	for column, run := range runs {
		for i, r := range run.Results {
			if cells[r.ID] == nil {
				cells[r.ID] = make([]*Result, len(runs))
			}
			cells[r.ID][column] = &run.Results[i]
		}
	}
	c := Comparison{Runs: runs, Labels: labels(runs)}
	for _, id := range slices.Sorted(maps.Keys(cells)) {
		c.Rows = append(c.Rows, Row{ID: id, Cells: cells[id]})
		if len(runs) == 2 {
			c.addChanges(id, cells[id][0], cells[id][1])
		}
	}
	if len(runs) == 2 {
		c.addLostFeatures()
	}
	for column, run := range runs {
		if run.Stopped != "" {
			c.Caveats = append(c.Caveats, fmt.Sprintf("%s was cut short: %s", c.Labels[column], run.Stopped))
		}
		if lost := c.lostCases(column); lost != "" {
			c.Caveats = append(c.Caveats, c.Labels[column]+" "+lost)
		}
	}
	return c
}

// lostCases says what one run left unjudged that another judged.
func (c Comparison) lostCases(column int) string {
	var ids, families []string
	for _, row := range c.Rows {
		most := 0
		for _, cell := range row.Cells {
			most = max(most, judgedCases(cell))
		}
		switch own := judgedCases(row.Cells[column]); {
		case own == 0 && most > 0:
			ids = append(ids, row.ID)
		// A few inconclusive cases, or the luck of a timed run, lose nothing worth a word.
		case own < most-most/10:
			families = append(families, fmt.Sprintf("%s (%d of %d)", row.ID, own, most))
		}
	}
	var parts []string
	if len(ids) > 0 {
		parts = append(parts, fmt.Sprintf("did not judge %d of the ids that another run did, such as %s", len(ids), ids[0]))
	}
	if len(families) > 0 {
		parts = append(parts, fmt.Sprintf("judged fewer cases than another run in %d of the families, such as %s", len(families), families[0]))
	}
	return strings.Join(parts, ", and ")
}

func judgedCases(r *Result) int {
	if r == nil {
		return 0
	}
	return r.Cases - r.Inconclusive
}

func (c *Comparison) addChanges(id string, before, after *Result) {
	if !judged(after) {
		if judged(before) {
			c.Unjudged = append(c.Unjudged, id)
		}
		return
	}
	for _, failure := range onlyIn(after, before) {
		if !failure.Known {
			c.NewlyFailing = append(c.NewlyFailing, Change{id, failure})
		}
	}
	// A fixed case stops at its first failure, so one that now fails another check has not begun to pass.
	if after.Family || len(after.Broken()) == 0 {
		for _, failure := range onlyIn(before, after) {
			c.NewlyPassing = append(c.NewlyPassing, Change{id, failure})
		}
	}
}

func judged(r *Result) bool { return r != nil && r.Status != Skipped && r.Status != Inconclusive }

// onlyIn gives the failures of a whose checks b did not break.
func onlyIn(a, b *Result) []Failure {
	broken := map[string]bool{}
	for _, failure := range b.Broken() {
		broken[failure.Check], broken[failure.FormerCheck] = true, true
	}
	return slices.DeleteFunc(slices.Clone(a.Broken()), func(f Failure) bool {
		return broken[f.Check] || f.FormerCheck != "" && broken[f.FormerCheck]
	})
}

// JudgeComparison is [Broken] for a regression between two runs, and [Undecided], with the reason, if the second
// of them judged too little to rule one out. A matrix of more runs only describes, and is [Held].
func JudgeComparison(c Comparison) (Verdict, string) {
	switch {
	case len(c.Runs) != 2:
		return Held, ""
	case len(c.NewlyFailing) > 0:
		return Broken, ""
	case c.Runs[1].Stopped != "":
		return Undecided, "the second run stopped early: " + c.Runs[1].Stopped
	}
	if verdict, why := Judge(c.Runs[1]); verdict == Undecided {
		return Undecided, "in the second run, " + why
	}
	return Held, ""
}

// labels names each run by its target, and by as much more as it takes to tell it from the others.
func labels(runs []*Run) []string {
	names := make([]string, len(runs))
	for i, run := range runs {
		twins := slices.DeleteFunc(slices.Clone(runs), func(other *Run) bool { return other.Target.Name() != run.Target.Name() })
		parts := []string{run.Target.Name()}
		for _, trait := range []func(*Run) string{
			func(r *Run) string { return r.Target.Profile },
			func(r *Run) string { return fmt.Sprint("seed ", r.Seed) },
		} {
			if slices.ContainsFunc(twins, func(twin *Run) bool { return trait(twin) != trait(run) }) {
				parts = append(parts, trait(run))
			}
		}
		names[i] = strings.Join(parts, ", ")
	}
	numbered := slices.Clone(names)
	for i, name := range names {
		if slices.Contains(names[:i], name) || slices.Contains(names[i+1:], name) {
			numbered[i] = fmt.Sprintf("%s, run %d", name, i+1)
		}
	}
	return numbered
}
