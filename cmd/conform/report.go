package main

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/reports"
)

func init() { subcommands = append(subcommands, newReportCommand) }

func newReportCommand() *cobra.Command {
	var (
		out    string
		causes []string
		all    bool
		strict bool
	)
	cmd := &cobra.Command{
		Use:   "report RESULTS.json...",
		Short: "Merge shards, and compare runs",
		Long: `Make one report from results files, or from the folders that hold them.

The shards of a run are merged first; a missing or doubled one is an error. What follows depends on how many
runs there then are:

  one    its reports, and its exit code
  two    what newly fails and newly passes in the second; exit 1 if anything newly fails
  more   a matrix of id against run; exit 0`,
		Example: `  conform report shard-*/results.json --out merged
  conform report conform-out --cause 2
  conform report before/results.json after/results.json
  conform report rabbitmq-4.2 rabbitmq-3.13 my-broker --out matrix`,
		ValidArgsFunction: cobra.FixedCompletions([]string{"json"}, cobra.ShellCompDirectiveFilterFileExt),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return errors.New("name at least one results file, such as conform-out/results.json")
			}
			for i, path := range paths {
				if info, err := os.Stat(path); err == nil && info.IsDir() {
					paths[i] = filepath.Join(path, "results.json")
				}
			}
			runs, err := reports.Read(paths...)
			if err != nil {
				return err
			}
			if strict && len(runs) != 2 {
				return errors.New("--fail-unjudged takes two runs")
			} else if strict {
				result.FailUnjudged(runs[0], runs[1])
			}
			if all || len(causes) > 0 {
				return printFailures(cmd, runs, causes)
			}
			if err := tryFolder("--out", out); err != nil {
				return err
			}
			verdict, why := result.Judge(runs[0])
			if len(runs) > 1 {
				verdict, why = result.JudgeComparison(result.Compare(runs))
			}
			return publish(cmd, out, verdict, why, runs...)
		},
	}
	addOutFlag(cmd, &out)
	cmd.Flags().StringArrayVar(&causes, "cause", nil, "only print the failures of the cause of number or id `N`")
	cmd.Flags().BoolVar(&all, "all", false, "only print every failure and warning")
	cmd.Flags().BoolVar(&strict, "fail-unjudged", false, "of two runs, also fail each id that the first judged and the second did not")
	cmd.MarkFlagsMutuallyExclusive("cause", "all", "out")
	return cmd
}

func printFailures(cmd *cobra.Command, runs []*result.Run, causes []string) error {
	if len(runs) > 1 {
		return errors.New("--cause and --all take one run, or its shards")
	}
	if err := reports.PrintFailures(cmd.OutOrStdout(), runs[0], causes...); err != nil {
		return err
	}
	return exitFor(result.Judge(runs[0]))
}
