package render

import (
	"fmt"
	"io"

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
	if len(c.Runs) == 2 {
		p.changes(c)
	} else {
		p.matrix(c)
	}
	_, err := p.WriteTo(w)
	return err
}

func (p *screen) changes(c result.Comparison) {
	for _, change := range c.NewlyPassing {
		p.printf("%s %s: %s\n", p.paint(color.FgGreen, "newly passing"), change.ID, change.Failure.Check)
	}
	for _, change := range c.NewlyFailing {
		p.printf("%s %s: %s\n  %s\n", p.paint(color.FgRed, "newly failing"), change.ID, change.Failure.Check, Headline(change.Failure))
	}
	if len(c.NewlyPassing)+len(c.NewlyFailing) > 0 {
		p.printf("\n")
	}
	verdict, why := result.JudgeComparison(c)
	if why != "" {
		p.printf("%s %s\n", p.paint(color.FgYellow, "note"), why)
	}
	p.printf("%s %s\n", p.verdict(verdict), Changes(c))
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
