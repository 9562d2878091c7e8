package render

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/conform/conform/internal/run/result"
)

const (
	// room is what details may fill. GitHub refuses a comment of over 65,536 characters.
	room          = 50_000
	longestText   = 4_000
	markdownSteps = 20
)

type document struct {
	bytes.Buffer
	omitted int
}

func (p *document) printf(format string, args ...any) { fmt.Fprintf(p, format, args...) }

// detail adds text if there is room for it.
func (p *document) detail(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); p.Len()+len(text) <= room {
		p.WriteString(text)
	} else {
		p.omitted++
	}
}

func (p *document) finish() []byte {
	if p.omitted > 0 {
		p.printf("\n%d more did not fit here; see `index.html`.\n", p.omitted)
	}
	return p.Bytes()
}

func (p *document) heading(cells ...string) {
	p.printf("\n%s|%s\n", row(cells...), strings.Repeat("---|", len(cells)))
}

func row(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

// Markdown renders one run as a summary that fits in a comment on a pull request.
func Markdown(run *result.Run) []byte {
	p := new(document)
	p.printf("## %s: %s\n\n", RunVerdict(run), inline(run.Target.Name()))
	p.printf("**%v.** %s. Profile %s, seed %d, digest `%v`.\n", Totals(run), Effort(run), inline(run.Target.Profile), run.Seed, run.Digest)
	for _, line := range append(Remarks(run), run.Problems...) {
		p.detail("\n> %s\n", inline(line))
	}
	open := result.OpenCauses(run)
	p.causes(open)
	p.scorecard(run)
	p.heading("Area", "Failed", "Inconclusive", "Known", "Passed", "Skipped")
	for _, area := range result.Areas(run.Results) {
		cells, totals := []string{code(area.Name)}, result.Total(area.Results)
		for _, status := range result.Statuses() {
			cells = append(cells, count(totals.Statuses[status]))
		}
		p.detail("%s", row(cells...))
	}
	if len(fixedIn(run)) > 0 {
		p.heading("Fixed", "Listed at")
	}
	for _, m := range fixedIn(run) {
		p.detail("%s", row(code(m.Result.ID), inline(Headline(*m.Failure))))
	}
	for _, turn := range turns(open) {
		p.failure(fmt.Sprint("Cause ", turn.number), turn.Member)
	}
	for _, m := range Warnings(run) {
		p.failure("Warning", m)
	}
	return p.finish()
}

func (p *document) causes(open []result.OpenCause) {
	if len(open) > 0 {
		p.printf("\n### %s\n", CausesTitle(open))
		p.heading("Cause", "Harm", "What happens", "Failures", "Smallest reproducer")
	}
	for i, c := range open {
		lead := c.Members[0]
		reproducer := code(cmp.Or(Reproduce(lead), lead.Name()))
		p.detail("%s", row(fmt.Sprint(i+1), inline(string(c.Severity)), inline(CauseSummary(c)), count(len(c.Members)), reproducer))
	}
}

func (p *document) failure(kind string, m result.Member) {
	p.detail("\n### %s: %s: %s\n\n%s", kind, code(m.Result.ID), code(m.Failure.Check), fence(Block(Details(*m.Result, *m.Failure, markdownSteps), "")))
}

func count(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprint(n)
}

// MarkdownComparison renders several runs.
func MarkdownComparison(c result.Comparison) []byte {
	p := new(document)
	if len(c.Runs) == 2 {
		verdict, why := result.JudgeComparison(c)
		p.printf("## %s: %s\n\nFrom %s to %s.\n", Verdict(verdict), Changes(c), inline(c.Labels[0]), inline(c.Labels[1]))
		if why != "" {
			p.printf("\n> %s\n", inline(why))
		}
	} else {
		p.printf("## %s compared\n", Count(len(c.Runs), "run"))
	}
	for _, caveat := range c.Caveats {
		p.printf("\n> %s\n", inline(caveat))
	}
	p.changes("Newly failing", c.NewlyFailing)
	p.changes("Newly passing", c.NewlyPassing)
	p.heading("Target", "Failed", "Inconclusive", "Known", "Passed", "Skipped")
	var labels []string
	for i, run := range c.Runs {
		cells, totals := []string{inline(c.Labels[i])}, result.Total(run.Results)
		for _, status := range result.Statuses() {
			cells = append(cells, count(totals.Statuses[status]))
		}
		p.detail("%s", row(cells...))
		labels = append(labels, cells[0])
	}
	p.areas(labels, c)
	p.matrix(append([]string{"Failed in some run"}, labels...), c.Rows)
	return p.finish()
}

func (p *document) changes(title string, changes []result.Change) {
	if len(changes) > 0 {
		p.heading(title, "Check", "What happened")
	}
	for _, change := range changes {
		p.detail("%s", row(code(change.ID), code(change.Failure.Check), inline(Headline(change.Failure))))
	}
}

// areas gives how many of each area's ids passed in each run, of those that it judged.
func (p *document) areas(labels []string, c result.Comparison) {
	p.heading(append([]string{"Passed, of those judged"}, labels...)...)
	for _, area := range c.Areas() {
		cells := []string{code(area.Name)}
		for column := range c.Runs {
			var results []result.Result
			for _, r := range area.Rows {
				if cell := r.Cells[column]; cell != nil && cell.Status != result.Skipped {
					results = append(results, *cell)
				}
			}
			cell := "-"
			if len(results) > 0 {
				cell = fmt.Sprintf("%d/%d", result.Total(results).Statuses[result.Passed], len(results))
			}
			cells = append(cells, cell)
		}
		p.detail("%s", row(cells...))
	}
}

func (p *document) matrix(heading []string, rows []result.Row) {
	for _, r := range rows {
		if !r.Troubled() {
			continue
		}
		if heading != nil {
			p.heading(heading...)
			heading = nil
		}
		cells := []string{code(r.ID)}
		for _, cell := range r.Cells {
			cells = append(cells, strings.Replace(Cell(cell), "failed", "**failed**", 1))
		}
		p.detail("%s", row(cells...))
	}
}

var (
	// plain is text in which Markdown, HTML, links, mentions and references cannot occur.
	plain     = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9 ,;'()/=+-]|: |[0-9](\.[0-9])+|\.$)*$`)
	backticks = regexp.MustCompile("`+")
)

// inline leaves harmless text as it is. The rest goes in a code span: a backslash would not stop a bare URL from
// becoming a link, or a name from notifying someone.
func inline(text string) string {
	if len(text) <= longestText && plain.MatchString(text) {
		return text
	}
	return code(text)
}

// inSpan escapes, as texts are escaped elsewhere, what would end a span or a table cell, or start a tag in a renderer
// that looks for HTML first.
var inSpan = strings.NewReplacer("`", `\x60`, "|", `\x7c`, "<", `\x3c`)

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + inSpan.Replace(cut(text)) + "`"
}

func fence(text string) string {
	text, bar := cut(text), "```"
	for _, run := range backticks.FindAllString(text, -1) {
		if len(run) >= len(bar) {
			bar = run + "`"
		}
	}
	return bar + "text\n" + strings.TrimRight(text, "\n") + "\n" + bar + "\n"
}

func cut(text string) string {
	if len(text) <= longestText {
		return text
	}
	return strings.ToValidUTF8(text[:longestText], "") + "..."
}
