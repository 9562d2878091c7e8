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
)

//go:embed page.html *.css *.js
var assets embed.FS

var page = template.Must(template.ParseFS(assets, "page.html"))

// Run renders one run.
func Run(run *result.Run) ([]byte, error) {
	view := viewOf(run, run.Target.Name())
	return pageOf(fmt.Sprintf("%s: %s", view.Verdict, view.Label), view.Totals, report{Runs: []runView{view}})
}

// Comparison renders several runs.
func Comparison(c result.Comparison) ([]byte, error) {
	data := report{Comparison: comparisonViewOf(c)}
	for i, run := range c.Runs {
		data.Runs = append(data.Runs, viewOf(run, c.Labels[i]))
	}
	return pageOf(data.Comparison.Summary, data.Comparison.Verdict, data)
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
