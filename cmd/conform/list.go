package main

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/run/catalogue"
	"github.com/conform/conform/internal/run/check"
)

func init() { subcommands = append(subcommands, newListCommand) }

func newListCommand() *cobra.Command {
	var scope scopeFlags
	var skip []string
	cmd := &cobra.Command{
		Use:   "list [PATTERN...]",
		Short: "List the cases and scenario families",
		Long: `List what conform run would run, one on a line: the id, the level and the rule.

A pattern is a prefix of ids, or a glob in which * also matches a slash. The cases of conform gate are listed
for a pattern that starts with "gate".`,
		Example: `  conform list
  conform list queue/declare scenario/
  conform list '*quorum*'
  conform list --level spec
  conform list gate`,
		ValidArgsFunction: completeIDs(func() []check.Check { return listable([]string{"gate"}) }),
		RunE: func(cmd *cobra.Command, patterns []string) error {
			checks, err := catalogue.Select(listable(patterns), patterns)
			if err != nil {
				return err
			}
			if checks, err = catalogue.Skip(checks, catalogue.IDs(listable(patterns)), skip); err != nil {
				return fmt.Errorf("--skip: %w", err)
			}
			level, without, err := scope.parse()
			if err != nil {
				return err
			}
			columns := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			for _, c := range checks {
				if c.Skip == "" && level.Includes(c.Level) && feature.Available(level, without).Has(c.Needs) {
					_, _ = fmt.Fprintf(columns, "%s\t%s\t%s\n", c.ID, c.Level, c.Rule)
				}
			}
			return columns.Flush()
		},
	}
	scope.add(cmd)
	addSkipFlag(cmd, &skip)
	return cmd
}

// listable keeps the checks of clients out of sight until a pattern asks for them.
func listable(patterns []string) []check.Check {
	if slices.ContainsFunc(patterns, func(pattern string) bool { return strings.HasPrefix(strings.ToLower(pattern), "gate") }) {
		return slices.Concat(catalogue.All(), gateChecks())
	}
	return catalogue.All()
}

// completeIDs completes a pattern one folder at a time, as a shell does with paths.
func completeIDs(checks func() []check.Check) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		var completions []cobra.Completion
		directive := cobra.ShellCompDirectiveNoFileComp
		for _, id := range catalogue.IDs(checks()) {
			rest, ok := strings.CutPrefix(id, typed)
			if part, _, isFolder := strings.Cut(rest, "/"); ok && isFolder {
				completions, directive = append(completions, typed+part+"/"), directive|cobra.ShellCompDirectiveNoSpace
			} else if ok {
				completions = append(completions, id)
			}
		}
		slices.Sort(completions)
		return slices.Compact(completions), directive
	}
}
