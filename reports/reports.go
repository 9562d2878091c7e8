// Package reports reads conform's results files, and renders them as terminal text, JSON, JUnit XML, Markdown and HTML.
//
// A run is one invocation of conform. A shard is one part of a run, made with --shard. Several runs make a
// comparison: a matrix of id against run, and for exactly two runs what newly fails and newly passes.
// Whatever text a run holds stays inert in every format.
package reports

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/conform/conform/internal/judge/causes"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/text"
	"github.com/conform/conform/reports/internal/html"
	"github.com/conform/conform/reports/internal/render"
)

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
	runs, err := result.Merge(runs)
	for _, run := range runs {
		causes.Assign(run)
	}
	return runs, err
}

// Write writes index.html, summary.md and the failures' scenario files into a folder, and for a single run also
// results.json, junit.xml and, if it has a scorecard, badge.svg. It replaces each file in one step, and removes none. In what is written, each failure
// has the path of its file and the command that replays it.
func Write(dir string, runs ...*Run) error { return Publish(io.Discard, dir, runs...) }

// Publish is [Write] and then [Print], whose text then has the commands that replay the files. It prints even if the
// files cannot be written, so that a full disk does not hide the failures.
func Publish(w io.Writer, dir string, runs ...*Run) error {
	if len(runs) == 0 {
		return errNoRun
	}
	runs = inert(runs)
	scenarios := placeScenarios(dir, runs)
	return errors.Join(write(dir, scenarios, runs), show(w, dir, runs))
}

// inert returns copies with their causes, which are safe to show and to change.
func inert(runs []*Run) []*Run {
	copies := make([]*Run, len(runs))
	for i, run := range runs {
		copies[i] = result.Inert(run)
		causes.Assign(copies[i])
	}
	return copies
}

func write(dir string, scenarios map[string]string, runs []*Run) error {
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
			{"summary.md", func() ([]byte, error) { return render.MarkdownComparison(comparison), nil }},
			{"index.html", func() ([]byte, error) { return html.Comparison(comparison) }},
		}
	}
	run := runs[0]
	files := []format{
		{"results.json", func() ([]byte, error) { return encode(run) }},
		{"junit.xml", func() ([]byte, error) { return render.JUnit(run) }},
		{"summary.md", func() ([]byte, error) { return render.Markdown(run), nil }},
		{"index.html", func() ([]byte, error) { return html.Run(run) }},
	}
	if len(run.Features) > 0 {
		files = append(files, format{"badge.svg", func() ([]byte, error) { return render.Badge(run), nil }})
	}
	return files
}

func encode(run *Run) ([]byte, error) {
	content, err := json.MarshalIndent(run, "", "  ")
	return append(content, '\n'), err
}

// Print writes the causes, as many failures as fit a screen or two, and the verdict of one run, or the comparison of several, as text. It uses colour if w is
// a terminal and NO_COLOR is not set.
func Print(w io.Writer, runs ...*Run) error { return show(w, "", inert(runs)) }

// PrintFailures writes every failure of some causes, each given by its id or by its number in what [Print] writes.
// With no cause it writes all failures and warnings.
func PrintFailures(w io.Writer, run *Run, causes ...string) error {
	run = inert([]*Run{run})[0]
	open := result.OpenCauses(run)
	numbers := make([]int, len(causes))
	for i, name := range causes {
		number, err := strconv.Atoi(strings.TrimSpace(name))
		if err != nil {
			number = 1 + slices.IndexFunc(open, func(c result.OpenCause) bool { return strings.EqualFold(c.ID, name) })
		}
		if numbers[i] = number; number < 1 || number > len(open) {
			return fmt.Errorf("there is no cause %q: the run has %s", name, render.Count(len(open), "cause"))
		}
	}
	return render.TerminalCauses(w, run, numbers)
}

func show(w io.Writer, dir string, runs []*Run) error {
	switch len(runs) {
	case 0:
		return errNoRun
	case 1:
		return render.Terminal(w, runs[0], text.Line(dir))
	}
	return render.TerminalComparison(w, result.Compare(runs))
}
