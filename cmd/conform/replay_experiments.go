package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/text"
	"github.com/conform/conform/scenarios"
)

// experimentFolder starts the names of the scenario files that are built in.
const experimentFolder = "experiment/"

// experimentName reports whether a path names a built-in experiment, or with an empty name all of them.
// A file that exists wins.
func experimentName(path string) (string, bool) {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return "", false
	}
	folder, name, _ := strings.Cut(strings.ToLower(path), "/")
	return strings.TrimSuffix(name, ".yaml"), strings.TrimSuffix(folder, "s")+"/" == experimentFolder
}

func readScenario(path string) ([]byte, error) {
	if name, isExperiment := experimentName(path); isExperiment {
		return scenarios.Experiment(name)
	}
	return text.ReadFile(path, file.MaxSize)
}

func listExperiments(out io.Writer) error {
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, name := range scenarios.Experiments() {
		content, err := scenarios.Experiment(name)
		if err != nil {
			return err
		}
		s, err := file.Parse(name, content)
		if err != nil {
			return err
		}
		_, _ = fmt.Fprintf(columns, "%s%s\t%s\n", experimentFolder, name, s.About)
	}
	return columns.Flush()
}

func completeScenarios(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if !strings.HasPrefix(typed, experimentFolder) {
		return []cobra.Completion{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt
	}
	var completions []cobra.Completion
	for _, name := range scenarios.Experiments() {
		if strings.HasPrefix(experimentFolder+name, typed) {
			completions = append(completions, experimentFolder+name)
		}
	}
	return completions, cobra.ShellCompDirectiveNoFileComp
}
