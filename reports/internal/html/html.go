// Package html renders results as one page that works offline.
//
// The results are embedded as JSON, and a script draws them, setting text and never markup. The page's content
// security policy allows that one script and one style sheet, and no network access.
package html

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io/fs"

	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/reports/internal/render"
)

//go:embed page.html *.css *.js
var assets embed.FS

var page = template.Must(template.ParseFS(assets, "page.html"))

// report is what the script is given. It has the wording that other formats share, so that none is repeated there.
type report struct {
	Runs       []runView       `json:"runs"`
	Comparison *comparisonView `json:"comparison,omitempty"`
}

type runView struct {
	*result.Run
	// Seed hides the number, which a script would round.
	Seed    string     `json:"seed"`
	Label   string     `json:"label"`
	Verdict string     `json:"verdict"`
	Totals  string     `json:"totals"`
	Effort  string     `json:"effort"`
	Remarks []string   `json:"remarks,omitempty"`
	Areas   []areaView `json:"areas"`
}

type areaView struct {
	Name string   `json:"name"`
	IDs  []string `json:"ids"`
}

type comparisonView struct {
	// Verdict is empty for a matrix, which only describes.
	Verdict      string       `json:"verdict,omitempty"`
	Summary      string       `json:"summary"`
	Remark       string       `json:"remark,omitempty"`
	Areas        []areaView   `json:"areas"`
	NewlyFailing []changeView `json:"newly_failing,omitempty"`
	NewlyPassing []changeView `json:"newly_passing,omitempty"`
}

type changeView struct {
	ID       string `json:"id"`
	Check    string `json:"check"`
	Headline string `json:"headline"`
}

// Run renders one run.
func Run(run *result.Run) ([]byte, error) {
	view := viewOf(run, run.Target.Name())
	return pageOf(fmt.Sprintf("%s: %s", view.Verdict, view.Label), view.Totals, report{Runs: []runView{view}})
}

// Comparison renders several runs.
func Comparison(c result.Comparison) ([]byte, error) {
	view := &comparisonView{
		Summary: render.Count(len(c.Runs), "run") + " compared", Areas: []areaView{},
		NewlyFailing: changesOf(c.NewlyFailing), NewlyPassing: changesOf(c.NewlyPassing),
	}
	if len(c.Runs) == 2 {
		verdict, why := result.JudgeComparison(c)
		view.Verdict, view.Remark, view.Summary = render.Verdict(verdict), why, render.Changes(c)
	}
	for _, area := range c.Areas() {
		ids := make([]string, len(area.Rows))
		for i, row := range area.Rows {
			ids[i] = row.ID
		}
		view.Areas = append(view.Areas, areaView{area.Name, ids})
	}
	data := report{Comparison: view}
	for i, run := range c.Runs {
		data.Runs = append(data.Runs, viewOf(run, c.Labels[i]))
	}
	return pageOf(view.Summary, view.Verdict, data)
}

func viewOf(run *result.Run, label string) runView {
	verdict, _ := result.Judge(run)
	return runView{
		Run: run, Seed: fmt.Sprint(run.Seed), Label: label, Verdict: render.Verdict(verdict), Totals: result.Total(run.Results).String(),
		Effort: render.Effort(run), Remarks: render.Remarks(run), Areas: areasOf(run.Results),
	}
}

func areasOf(results []result.Result) []areaView {
	views := []areaView{}
	for _, area := range result.Areas(results) {
		view := areaView{Name: area.Name}
		for _, r := range area.Results {
			view.IDs = append(view.IDs, r.ID)
		}
		views = append(views, view)
	}
	return views
}

func changesOf(changes []result.Change) []changeView {
	var views []changeView
	for _, change := range changes {
		views = append(views, changeView{change.ID, change.Failure.Check, render.Headline(change.Failure)})
	}
	return views
}

func pageOf(title, summary string, data report) ([]byte, error) {
	style, script := bundle("*.css"), append(bundle("*.js"), "\nmain();\n"...)
	var out bytes.Buffer
	err := page.Execute(&out, map[string]any{
		"Title": title, "Summary": summary, "Data": data, "Style": template.CSS(style), "Script": template.JS(script),
		"Policy": fmt.Sprintf("default-src 'none'; img-src data:; style-src '%s'; script-src '%s'", hash(style), hash(script)),
	})
	return out.Bytes(), err
}

// bundle joins embedded files, which cannot fail to be read. Browsers hash them with plain line feeds, whatever
// a checkout on Windows has made of those.
func bundle(pattern string) []byte {
	var all []byte
	names, _ := fs.Glob(assets, pattern)
	for _, name := range names {
		content, _ := assets.ReadFile(name)
		all = append(all, bytes.ReplaceAll(content, []byte("\r"), nil)...)
	}
	return all
}

func hash(content []byte) string {
	sum := sha256.Sum256(content)
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}
