package reports

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/text"
)

// placeScenarios gives each failure that has a scenario its file and its replay command, and returns the files'
// contents by path. A path that a results file supplied is never written to.
func placeScenarios(dir string, runs []*Run) map[string]string {
	files := scenarioFiles{contents: map[string]string{}, uses: map[string]int{}}
	for i, run := range runs {
		folder := "failures/"
		if len(runs) > 1 {
			folder += fmt.Sprintf("run-%d/", i+1)
		}
		for _, r := range run.Results {
			for _, failures := range [][]result.Failure{r.Failures, r.Warnings} {
				for j := range failures {
					if f := &failures[j]; f.Scenario != "" {
						f.File = files.add(folder+fileName(r.ID, f.Check), f.Scenario)
						f.Replay = text.Line(strings.TrimSpace("conform replay " + shellescape.Quote(argument(dir, f.File)) + " " + run.Target.Flags))
					}
				}
			}
		}
	}
	return files.contents
}

type scenarioFiles struct {
	contents map[string]string
	uses     map[string]int
}

// add numbers a name that is taken. No name has a dot of its own, so the numbered one is free.
func (s scenarioFiles) add(name, content string) string {
	if s.uses[name]++; s.uses[name] > 1 {
		name += fmt.Sprintf(".%d", s.uses[name])
	}
	s.contents[name+".yaml"] = content
	return name + ".yaml"
}

var unsafeInNames = regexp.MustCompile(`[^a-z0-9]+`)

// fileName depends on the failure alone, so that a later run into the same folder replaces only its like.
func fileName(id, check string) string {
	const longest = 120
	slug := func(s string) string { return unsafeInNames.ReplaceAllString(strings.ToLower(s), "-") }
	// The id of a replay is its file's name, which for a saved failure ends in the check already.
	name := slug(strings.TrimSuffix(slug(strings.TrimPrefix(id, "scenario/")), slug("-"+check)) + "-" + check)
	return name[:min(len(name), longest)]
}

// argument keeps a path from being read as a flag.
func argument(dir, file string) string {
	path := filepath.ToSlash(filepath.Join(dir, file))
	if strings.HasPrefix(path, "-") {
		return "./" + path
	}
	return path
}
