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

// Terminal prints one run. It is quiet about what passed, and ends with the verdict.
func Terminal(w io.Writer, run *result.Run) error {
	p := newScreen(w)
	for _, r := range run.Results {
		p.failures(r)
	}
	for _, problem := range run.Problems {
		p.printf("%s %s\n\n", p.paint(color.FgRed, "FAIL"), problem)
	}
	for _, r := range run.Results {
		p.figures(r)
	}
	if len(run.Results) > 1 {
		p.table(overview(run.Results))
	}
	p.scorecard(run)
	p.table(asides(run.Results))
	for _, remark := range Remarks(run) {
		p.printf("%s %s\n", p.paint(color.FgYellow, "note"), remark)
	}
	verdict, _ := result.Judge(run)
	p.printf("%s %v; %s; digest %v\n", p.verdict(verdict), result.Total(run.Results), Effort(run), run.Digest)
	_, err := p.WriteTo(w)
	return err
}

func (p *screen) failures(r result.Result) {
	for _, f := range r.Failures {
		if !f.Known {
			p.printf("%s %s: %s\n%s\n", p.paint(color.FgRed, "FAIL"), r.ID, f.Check, Block(Details(r, f, terminalSteps), "  "))
		}
	}
	for _, f := range r.Warnings {
		p.printf("%s %s: %s\n  %s\n\n", p.paint(color.FgYellow, "WARN"), r.ID, f.Check, Headline(f))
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
func asides(results []result.Result) [][]string {
	var rows [][]string
	skipped, excused := map[string][]string{}, 0
	for _, r := range results {
		for _, f := range r.Failures {
			if f.Known {
				excused++
			}
		}
		switch {
		case r.Inconclusive > 0:
			rows = append(rows, []string{"inconclusive", fmt.Sprintf("%s, %s: %s", r.ID, Count(r.Inconclusive, "case"), r.Reason)})
		case r.Status == result.Skipped:
			skipped[r.Reason] = append(skipped[r.Reason], r.ID)
		}
	}
	if excused > 0 {
		rows = append(rows, []string{"known", Count(excused, "failure") + " that the known-failures file lists"})
	}
	reasons := slices.Sorted(maps.Keys(skipped))
	slices.SortStableFunc(reasons, func(a, b string) int { return len(skipped[b]) - len(skipped[a]) })
	for _, reason := range reasons[:min(len(reasons), mostReasons)] {
		which := skipped[reason][0]
		if more := len(skipped[reason]) - 1; more > 0 {
			which += fmt.Sprintf(" and %d more", more)
		}
		rows = append(rows, []string{"skipped", which + ": " + reason})
	}
	if len(reasons) > mostReasons {
		rows = append(rows, []string{"skipped", "others, for reasons that the report gives"})
	}
	return rows
}
