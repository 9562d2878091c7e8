package render

import (
	"fmt"
	"html"
	"strings"

	"github.com/conform/conform/internal/run/result"
)

func featuresWith(run *result.Run, support result.Support) (names []string) {
	for _, f := range run.Features {
		if f.Support == support {
			names = append(names, f.Name)
		}
	}
	return names
}

// Score sums up the scorecard, such as "20 supported, 3 partly, 6 missing".
func Score(run *result.Run) string {
	var parts []string
	for _, support := range []result.Support{result.Supported, result.Partly, result.Missing} {
		if count := len(featuresWith(run, support)); count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, support))
		}
	}
	return strings.Join(parts, ", ")
}

// scorecard prints the names by their support, or one line if all are supported.
func (p *screen) scorecard(run *result.Run) {
	const width = 96
	if len(run.Features) == 0 {
		return
	}
	p.printf("features: %s\n", Score(run))
	if len(featuresWith(run, result.Supported)) == len(run.Features) {
		p.printf("\n")
		return
	}
	var rows [][]string
	for _, support := range []result.Support{result.Missing, result.Partly, result.Supported} {
		for i, name := range featuresWith(run, support) {
			switch last := len(rows) - 1; {
			case i == 0:
				rows = append(rows, []string{string(support), name})
			case len(rows[last][1])+len(name) > width:
				rows[last][1] += ","
				rows = append(rows, []string{"", name})
			default:
				rows[last][1] += ", " + name
			}
		}
	}
	p.table(rows)
}

func (p *document) scorecard(run *result.Run) {
	if len(run.Features) == 0 {
		return
	}
	p.printf("\n### Features: %s\n", Score(run))
	p.heading("Feature", "Support", "Passed", "Failed", "Skipped", "See")
	for _, f := range run.Features {
		evidence := ""
		if f.Evidence != "" {
			evidence = code(f.Evidence)
		}
		p.printf("%s", row(code(f.Name), string(f.Support), count(f.Passed), count(f.Failed), count(f.Skipped), evidence))
	}
}

// Badge draws the scorecard's sum for a README. Only a run that held is green or yellow, so that a badge never shows
// more than the exit code would.
func Badge(run *result.Run) []byte {
	const (
		label              = "AMQP 0-9-1"
		green, yellow, red = "#2e7d32", "#8a6d00", "#c62828"
		grey               = "#555"
	)
	supported := len(featuresWith(run, result.Supported))
	value, colour := fmt.Sprintf("%d/%d features", supported, len(run.Features)), green
	switch verdict, _ := result.Judge(run); {
	case verdict == result.Broken:
		value, colour = value+", failing", red
	case verdict == result.Undecided:
		value, colour = value+", no verdict", grey
	case supported < len(run.Features):
		colour = yellow
	}
	left, right := badgeWidth(label), badgeWidth(value)
	part := func(x, width int, fill, text string) string {
		return fmt.Sprintf(`<rect x="%d" width="%d" height="20" fill="%s"/><text x="%d" y="14" textLength="%d">%s</text>`,
			x, width, fill, x+badgeMargin, width-2*badgeMargin, text)
	}
	title := html.EscapeString(fmt.Sprintf("%s: %s (%s)", label, value, Score(run)))
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="20" role="img" aria-label="%s">`+
		`<title>%[2]s</title><g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">%s%s</g></svg>`+"\n",
		left+right, title, part(0, left, grey, label), part(left, right, colour, value))
}

const badgeMargin = 6

// badgeWidth is an estimate, to which the viewer then fits the text.
func badgeWidth(text string) int { return len(text)*13/2 + 2*badgeMargin }
