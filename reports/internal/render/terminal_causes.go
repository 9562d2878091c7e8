package render

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/fatih/color"

	"github.com/conform/conform/internal/run/result"
)

// What a run's summary has room for, so that it fits a screen or two.
const (
	// causesWithCommand get a second line, with the command that shows them.
	causesWithCommand, mostCauses = 10, 20
	// failureLines is for the list of causes and the failures below it, and is exceeded only for the first of those.
	failureLines = 60
	// longestLine cuts what a peer made long. The reports have it whole.
	longestLine = 200
	// fewSteps are shown of a scenario that is one failure among many.
	fewSteps = 12
)

// causes prints the list of causes, and then as many failures as fit: one of each cause before a second of any.
// It reports whether that was all of them.
func (p *screen) causes(run *result.Run, dir string) (whole bool) {
	open := result.OpenCauses(run)
	if len(open) == 0 {
		return true
	}
	p.printf("%s\n\n", CausesTitle(open))
	for i, c := range open[:min(len(open), mostCauses)] {
		p.causeLine(i+1, c)
		if command := Reproduce(c.Members[0]); i < causesWithCommand && command != "" && len(open) > 1 {
			p.printf("%17s%s\n", "", command)
		}
	}
	if rest := open[min(len(open), mostCauses):]; len(rest) > 0 {
		p.printf("     and %d more: %s\n", len(rest), severities(rest))
	}
	p.printf("\n")
	shown, all, steps := 0, failuresIn(open), terminalSteps
	if len(open) > causesWithCommand {
		steps = fewSteps
	}
	for _, turn := range turns(open) {
		block := p.failure(turn.number, turn.Member, steps, longestLine)
		if shown > 0 && strings.Count(p.String()+block, "\n") > failureLines {
			break
		}
		p.WriteString(block)
		shown++
	}
	if shown < all {
		report := "conform report " + shellescape.Quote(cmp.Or(dir, "DIR"))
		p.printf("%d more not shown. `%s --cause N` prints the failures of one cause, and --all those of all.\n\n", all-shown, report)
	}
	return shown == all
}

func (p *screen) causeLine(number int, c result.OpenCause) {
	colour := color.FgYellow
	if c.Severity.Rank() <= result.Crash.Rank() {
		colour = color.FgRed
	}
	p.printf("%3d  %s  %s (%s)\n", number, p.paint(colour, fmt.Sprintf("%-10s", c.Severity)), CauseSummary(c), Count(len(c.Members), "failure"))
}

func (p *screen) failure(cause int, m result.Member, steps, longest int) string {
	details := Details(*m.Result, *m.Failure, steps)
	for i, d := range details {
		if runes := []rune(d.Text); longest > 0 && len(runes) > longest && (d.Label == "sent" || d.Label == "want" || d.Label == "got") {
			details[i].Text = string(runes[:longest]) + "..."
		}
	}
	details = append([]Detail{{"cause", fmt.Sprint(cause)}}, details...)
	return fmt.Sprintf("%s %s: %s\n%s\n", p.paint(color.FgRed, "FAIL"), m.Result.ID, m.Failure.Check, Block(details, "  "))
}

// TerminalCauses prints every failure of the causes whose numbers, counted from 1, are given, or with none of all.
func TerminalCauses(w io.Writer, run *result.Run, numbers []int) error {
	p, open := newScreen(w), result.OpenCauses(run)
	all := len(numbers) == 0
	for i := 0; all && i < len(open); i++ {
		numbers = append(numbers, i+1)
	}
	for _, number := range numbers {
		p.causeLine(number, open[number-1])
		p.printf("\n")
		for _, m := range open[number-1].Members {
			p.WriteString(p.failure(number, m, terminalSteps, 0))
		}
	}
	if all {
		p.warnings(run, len(Warnings(run)))
		p.fixed(run, len(run.Results))
		p.lastLine(run)
	}
	_, err := p.WriteTo(w)
	return err
}
