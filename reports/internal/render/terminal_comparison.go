package render

import (
	"fmt"
	"io"
	"slices"

	"github.com/fatih/color"

	"github.com/conform/conform/internal/run/result"
)

// TerminalComparison prints the changes between two runs, or the rows of a larger matrix that have a failure.
func TerminalComparison(w io.Writer, c result.Comparison) error {
	p := newScreen(w)
	var totals [][]string
	for i, run := range c.Runs {
		totals = append(totals, []string{fmt.Sprint(i + 1), c.Labels[i], result.Total(run.Results).String()})
	}
	p.table(totals)
	for _, caveat := range c.Caveats {
		p.printf("%s %s\n", p.paint(color.FgYellow, "note"), caveat)
	}
	if len(c.Caveats) > 0 {
		p.printf("\n")
	}
	if len(c.Runs) == 2 {
		p.changes(c)
	} else {
		p.matrix(c)
	}
	_, err := p.WriteTo(w)
	return err
}

func (p *screen) changes(c result.Comparison) {
	p.changed(p.paint(color.FgGreen, "newly passing"), c.Runs[0], c.NewlyPassing, false)
	p.changed(p.paint(color.FgRed, "newly failing"), c.Runs[1], c.NewlyFailing, true)
	if len(c.NewlyPassing)+len(c.NewlyFailing) > 0 {
		p.printf("\n")
	}
	verdict, why := result.JudgeComparison(c)
	if why != "" {
		p.printf("%s %s\n", p.paint(color.FgYellow, "note"), why)
	}
	p.printf("%s %s\n", p.verdict(verdict), Changes(c))
}

// changed lists changes one by one if they are few, and otherwise by their causes in the run that has the failures.
func (p *screen) changed(word string, run *result.Run, changes []result.Change, explain bool) {
	const few = 20
	if len(changes) <= few {
		for _, change := range changes {
			p.printf("%s %s: %s\n", word, change.ID, change.Failure.Check)
			if explain {
				p.printf("  %s\n", Headline(change.Failure))
			}
		}
		return
	}
	for _, cause := range run.Causes {
		own := slices.DeleteFunc(slices.Clone(changes), func(change result.Change) bool { return change.Failure.Cause != cause.ID })
		if len(own) > 0 {
			p.printf("%s %d of %d: %s, such as %s: %s\n", word, len(own), len(cause.Failures), cause.Summary, own[0].ID, own[0].Failure.Check)
		}
	}
}

func (p *screen) matrix(c result.Comparison) {
	rows := [][]string{{"id"}}
	for i := range c.Runs {
		rows[0] = append(rows[0], fmt.Sprint(i+1))
	}
	for _, row := range c.Rows {
		if row.Troubled() {
			cells := []string{row.ID}
			for _, cell := range row.Cells {
				cells = append(cells, Cell(cell))
			}
			rows = append(rows, cells)
		}
	}
	if len(rows) > 1 {
		p.table(rows)
	}
	p.printf("%d of %s failed in some run\n", len(rows)-1, Count(len(c.Rows), "id"))
}
