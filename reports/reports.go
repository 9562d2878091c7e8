// Package reports reads conform's results files, and renders them as terminal text, JSON, JUnit XML, Markdown and HTML.
//
// A run is one invocation of conform. A shard is one part of a run, made with --shard. Several runs make a
// comparison: a matrix of id against run, and for exactly two runs what newly fails and newly passes.
// Whatever text a run holds stays inert in every format.
package reports

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/text"
	"github.com/conform/conform/reports/internal/html"
	"github.com/conform/conform/reports/internal/junit"
	"github.com/conform/conform/reports/internal/markdown"
	"github.com/conform/conform/reports/internal/terminal"
)

// Run is the content of a results file. Its fields are those of the file.
type Run = result.Run

var errNoRun = errors.New("there is no run to report")

// Read reads results files and merges the shards among them. It returns whole runs, in the order given.
// A missing or doubled shard is an error.
func Read(paths ...string) ([]*Run, error) {
	runs := make([]*Run, len(paths))
	for i, path := range paths {
		var err error
		if runs[i], err = result.Read(path); err != nil {
			return nil, err
		}
	}
	return result.Merge(runs)
}

// Write writes index.html, summary.md and the failures' scenario files into a folder, and for a single run also
// results.json and junit.xml. It replaces each file in one step, and removes none.
//
// It changes the runs: each failure is given the path of its file and the command that replays it.
func Write(dir string, runs ...*Run) error {
	if len(runs) == 0 {
		return errNoRun
	}
	scenarios := placeScenarios(dir, runs)
	for _, run := range runs {
		result.MakeInert(run)
	}
	for _, path := range slices.Sorted(maps.Keys(scenarios)) {
		if err := text.WriteFile(filepath.Join(dir, path), []byte(scenarios[path])); err != nil {
			return err
		}
	}
	for _, f := range formats(runs) {
		content, err := f.render()
		if err == nil {
			err = text.WriteFile(filepath.Join(dir, f.name), content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type format struct {
	name   string
	render func() ([]byte, error)
}

// formats puts results.json first, since the others can be made again from it.
func formats(runs []*Run) []format {
	if len(runs) > 1 {
		comparison := result.Compare(runs)
		return []format{
			{"summary.md", func() ([]byte, error) { return markdown.Comparison(comparison), nil }},
			{"index.html", func() ([]byte, error) { return html.Comparison(comparison) }},
		}
	}
	run := runs[0]
	return []format{
		{"results.json", func() ([]byte, error) { return encode(run) }},
		{"junit.xml", func() ([]byte, error) { return junit.Run(run) }},
		{"summary.md", func() ([]byte, error) { return markdown.Run(run), nil }},
		{"index.html", func() ([]byte, error) { return html.Run(run) }},
	}
}

func encode(run *Run) ([]byte, error) {
	content, err := json.MarshalIndent(run, "", "  ")
	return append(content, '\n'), err
}

// Print writes the failures and the verdict of one run, or the comparison of several, as text. It uses colour if w is
// a terminal and NO_COLOR is not set.
func Print(w io.Writer, runs ...*Run) error {
	for _, run := range runs {
		result.MakeInert(run)
	}
	switch len(runs) {
	case 0:
		return errNoRun
	case 1:
		return terminal.Run(w, runs[0])
	}
	return terminal.Comparison(w, result.Compare(runs))
}
