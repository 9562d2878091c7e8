package render

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/fatih/color"
	"golang.org/x/term"

	"github.com/conform/conform/internal/run/result"
)

const (
	terminalSteps = 30
	mostWarnings  = 5
	mostFixed     = 10
	fewReasons    = 2
	mostReasons   = 8
)

// screen gathers text, so that there is one write to fail.
type screen struct {
	bytes.Buffer
	coloured bool
}

func newScreen(w io.Writer) *screen {
	file, ok := w.(*os.File)
	return &screen{coloured: ok && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

func (p *screen) printf(format string, args ...any) { fmt.Fprintf(p, format, args...) }

func (p *screen) paint(colour color.Attribute, word string) string {
	if !p.coloured {
		return word
	}
	brush := color.New(colour, color.Bold)
	brush.EnableColor()
	return brush.Sprint(word)
}

func (p *screen) verdict(v result.Verdict) string {
	colours := [...]color.Attribute{result.Held: color.FgGreen, result.Broken: color.FgRed, result.Undecided: color.FgYellow}
	return p.paint(colours[v], Verdict(v))
}

// table aligns rows of cells, and ends with a blank line.
func (p *screen) table(rows [][]string) {
	if len(rows) == 0 {
		return
	}
	columns := tabwriter.NewWriter(p, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		_, _ = fmt.Fprintln(columns, "  "+strings.Join(row, "\t"))
	}
	_ = columns.Flush()
	p.printf("\n")
}

// Terminal prints one run: its causes, and at the end its verdict. It is quiet about what passed. The folder is where
// the reports are, if that is known.
func Terminal(w io.Writer, run *result.Run, dir string) error {
	p := newScreen(w)
	whole := p.causes(run, dir)
	if whole {
		p.warnings(run, mostWarnings)
	} else {
		p.warnings(run, 0)
	}
	p.fixed(run, mostFixed)
	for _, problem := range run.Problems {
		p.printf("%s %s\n\n", p.paint(color.FgRed, "FAIL"), problem)
	}
	for _, r := range run.Results {
		p.figures(r)
	}
	if len(run.Results) > 1 && whole {
		p.table(overview(run.Results))
	}
	p.scorecard(run)
	p.table(asides(run.Results, whole))
	for _, remark := range Remarks(run) {
		p.printf("%s %s\n", p.paint(color.FgYellow, "note"), remark)
	}
	p.lastLine(run)
	_, err := p.WriteTo(w)
	return err
}

func (p *screen) lastLine(run *result.Run) {
	verdict, _ := result.Judge(run)
	word := p.verdict(verdict)
	if fixed := RunVerdict(run); fixed != Verdict(verdict) {
		word = p.paint(color.FgYellow, fixed)
	}
	p.printf("%s %s; %s; digest %v\n", word, Totals(run), Effort(run), run.Digest)
}

func (p *screen) warnings(run *result.Run, most int) {
	warnings := Warnings(run)
	for _, m := range warnings[:min(len(warnings), most)] {
		details := slices.DeleteFunc(Details(*m.Result, *m.Failure, 0), func(d Detail) bool { return d.Label == "rule" || d.Label == "steps" })
		p.printf("%s %s: %s\n%s\n", p.paint(color.FgYellow, "WARN"), m.Result.ID, m.Failure.Check, Block(details, "  "))
	}
	if len(warnings) > most {
		next := warnings[most]
		p.printf("%s %d not shown, such as %s: %s\n\n", p.paint(color.FgYellow, "WARN"), len(warnings)-most, next.Result.ID, next.Failure.Check)
	}
}

func (p *screen) fixed(run *result.Run, most int) {
	fixed := fixedIn(run)
	for _, m := range fixed[:min(len(fixed), most)] {
		p.printf("%s %s: %s\n", p.paint(color.FgGreen, "fixed"), m.Result.ID, Headline(*m.Failure))
	}
	if len(fixed) > most {
		p.printf("%s and %d more\n", p.paint(color.FgGreen, "fixed"), len(fixed)-most)
	}
	if len(fixed) > 0 {
		p.printf("\n")
	}
}

func (p *screen) figures(r result.Result) {
	var rows [][]string
	for _, figure := range r.Figures {
		rows = append(rows, []string{figure.Name, figure.Value})
	}
	p.table(rows)
	if len(r.Explanations) > 0 {
		p.printf("why\n  %s\n\n", strings.Join(r.Explanations, "\n  "))
	}
}

// overview has a row for the fixed cases of each area, and one for each family.
func overview(results []result.Result) [][]string {
	var rows [][]string
	for _, area := range result.Areas(results) {
		if fixed := slices.DeleteFunc(slices.Clone(area.Results), func(r result.Result) bool { return r.Family }); len(fixed) > 0 {
			rows = append(rows, []string{area.Name, result.Total(fixed).String()})
		}
		for _, r := range area.Results {
			if r.Family && r.Cases > 0 {
				rows = append(rows, []string{r.ID, fmt.Sprintf("%s, %s", r.Status, Count(r.Cases, "case"))})
			}
		}
	}
	return rows
}

// asides lists what was not plainly judged: known failures, inconclusive cases, and skips by reason.
func asides(results []result.Result, roomy bool) [][]string {
	most := mostReasons
	if !roomy {
		most = fewReasons
	}
	var rows [][]string
	skipped, excused, unsure := map[string][]string{}, 0, 0
	for _, r := range results {
		for _, f := range r.Failures {
			if f.Known {
				excused++
			}
		}
		switch {
		case r.Inconclusive > 0 && unsure == most:
			rows, unsure = append(rows, []string{"inconclusive", "others, which the report lists"}), unsure+1
		case r.Inconclusive > 0 && unsure < most:
			unsure++
			rows = append(rows, []string{"inconclusive", fmt.Sprintf("%s, %s: %s", r.ID, Count(r.Inconclusive, "case"), r.Reason)})
		case r.Status == result.Skipped:
			skipped[r.Reason] = append(skipped[r.Reason], r.ID)
		}
	}
	if excused > 0 {
		rows = append(rows, []string{"known", Count(excused, "failure") + ", excused as known"})
	}
	reasons := slices.Sorted(maps.Keys(skipped))
	slices.SortStableFunc(reasons, func(a, b string) int { return len(skipped[b]) - len(skipped[a]) })
	for _, reason := range reasons[:min(len(reasons), most)] {
		which := skipped[reason][0]
		if more := len(skipped[reason]) - 1; more > 0 {
			which += fmt.Sprintf(" and %d more", more)
		}
		rows = append(rows, []string{"skipped", which + ": " + reason})
	}
	if len(reasons) > most {
		rows = append(rows, []string{"skipped", "others, for reasons that the report gives"})
	}
	return rows
}
