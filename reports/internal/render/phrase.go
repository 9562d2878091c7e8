// Package render writes results as terminal text, Markdown and JUnit XML. It also holds the wording that every format
// shares, so that they all say a thing alike.
package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/conform/conform/internal/run/result"
)

// Verdict is the word for a verdict.
func Verdict(v result.Verdict) string {
	return [...]string{result.Held: "PASS", result.Broken: "FAIL", result.Undecided: "NO VERDICT"}[v]
}

// Count is a number with its noun, such as "1,200 cases".
func Count(n int, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, "")
}

// Seconds is a time to about three digits.
func Seconds(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	switch {
	case d >= time.Minute:
		return d.Round(time.Second).String()
	case d >= time.Second:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Millisecond).String()
}

// Totals counts a run's results, and its warnings.
func Totals(run *result.Run) string {
	totals := result.Total(run.Results)
	if totals.Warnings > 0 {
		return totals.String() + ", " + Count(totals.Warnings, "warning")
	}
	return totals.String()
}

// Effort says how much a run did.
func Effort(run *result.Run) string {
	totals := result.Total(run.Results)
	cases := Count(totals.Cases, "case")
	if totals.Inconclusive > 0 {
		cases += fmt.Sprintf(" (%d inconclusive)", totals.Inconclusive)
	}
	return fmt.Sprintf("%s and %s in %s", cases, Count(totals.Frames, "frame"), Seconds(run.WallSeconds))
}

// Remarks are the lines on a run as a whole: its notes, and why it stopped or has no verdict.
func Remarks(run *result.Run) []string {
	remarks := slices.Concat(statesReached(run), run.Notes, hints(run))
	if _, why := result.Judge(run); why != "" {
		return append(remarks, why)
	}
	if run.Stopped != "" {
		remarks = append(remarks, "the run stopped early: "+run.Stopped)
	}
	return remarks
}

// Extent says which cases of a family broke a check. It is empty for a fixed case.
func Extent(r result.Result, f result.Failure) string {
	if !r.Family {
		return ""
	}
	return fmt.Sprintf("%s of %s, first in case %d", humanize.Comma(int64(f.Count)), Count(r.Cases, "case"), f.Case)
}

// Detail is one labelled part of a failure. Its text may have several lines.
type Detail struct{ Label, Text string }

// Details are the parts of a failure that are not empty, in the order to read them, with at most so many steps.
func Details(r result.Result, f result.Failure, mostSteps int) []Detail {
	rule := r.Rule
	if r.Source != "" {
		rule = strings.TrimSpace(rule + " (" + r.Source + ")")
	}
	if f.Message == "wanted "+f.Want+", got "+f.Got {
		f.Message = ""
	}
	details := []Detail{
		{"rule", rule}, {"label", DefectLabel(f)}, {"seen", Extent(r, f)}, {"steps", steps(f, mostSteps)},
		{"sent", f.Sent}, {"want", f.Want}, {"got", f.Got}, {"why", f.Message}, {"replay", f.Replay}, {"rerun", f.Rerun},
	}
	return slices.DeleteFunc(details, func(d Detail) bool { return d.Text == "" })
}

func steps(f result.Failure, most int) string {
	var lines []string
	width := len(fmt.Sprint(min(len(f.Steps), most)))
	for i, step := range f.Steps[:min(len(f.Steps), most)] {
		lines = append(lines, fmt.Sprintf("%*d  %s", width, i+1, step))
	}
	if len(f.Steps) > most {
		lines = append(lines, fmt.Sprintf("and %d more in %s", len(f.Steps)-most, cmp.Or(f.File, "the scenario file")))
	}
	if f.ShrunkFrom > 0 {
		lines = append(lines, fmt.Sprintf("(shrunk from %d steps)", f.ShrunkFrom))
	}
	return strings.Join(lines, "\n")
}

// Block lays details out as two columns of plain text.
func Block(details []Detail, indent string) string {
	const labelWidth = 7
	var out strings.Builder
	for _, d := range details {
		label := d.Label
		for line := range strings.SplitSeq(strings.TrimRight(d.Text, "\n"), "\n") {
			out.WriteString(strings.TrimRight(fmt.Sprintf("%s%-*s%s", indent, labelWidth, label, line), " ") + "\n")
			label = ""
		}
	}
	return out.String()
}

// Headline is the first line of a failure's message, or else its check.
func Headline(f result.Failure) string {
	line, _, _ := strings.Cut(f.Message, "\n")
	return cmp.Or(line, f.Check)
}

// Changes sums up the comparison of two runs.
func Changes(c result.Comparison) string {
	summary := fmt.Sprintf("%d newly failing, %d newly passing", len(c.NewlyFailing), len(c.NewlyPassing))
	if len(c.Unjudged) > 0 {
		summary += fmt.Sprintf(", %d no longer judged", len(c.Unjudged))
	}
	return summary
}

// Cell is what a matrix shows for one result, which may be nil.
func Cell(r *result.Result) string {
	if r == nil {
		return "-"
	}
	if r.Fixed() != nil {
		return "fixed"
	}
	return string(r.Status)
}
