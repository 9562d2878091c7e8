package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/conform/conform/internal/lint"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/text"
)

func init() { subcommands = append(subcommands, newCheckCommand) }

func newCheckCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Find what will go wrong in your queues, exchanges and policies",
		Long: `Check a definitions export of RabbitMQ, or a capture from conform tap.

It fails if the topology can lose, strand or multiply a message that was meant to be kept, or has a setting that
RabbitMQ ignores or refuses. Matters of taste are warnings. A finding comes with a scenario that shows it on the
reference broker, and with conform replay --url on yours.`,
		Example: `  rabbitmqctl export_definitions definitions.json
  conform check definitions.json
  conform check definitions.json --profile rabbitmq-4.3   # before an upgrade
  conform check conform-out/capture.yaml --out checked`,
		ValidArgsFunction: cobra.FixedCompletions([]string{"json", "yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(paths) != 1 {
				return errors.New("name one file: a definitions export, or a capture from conform tap")
			}
			return checkFile(cmd, &f, paths[0])
		},
	}
	cmd.Flags().SortFlags = false
	addProfileFlag(cmd, &f.profile)
	addKnownFlag(cmd, &f.known)
	addOutFlag(cmd, &f.out)
	return cmd
}

func checkFile(cmd *cobra.Command, f *runFlags, path string) error {
	started := time.Now()
	in, err := lint.Read(path)
	if err != nil {
		return err
	}
	listed, _, err := f.prepare()
	if err != nil {
		return err
	}
	target := result.Target{Product: filepath.Base(path), Profile: f.profile.or(in.Profile).Name}
	_, _ = fmt.Fprintf(cmd.OutOrStdout(), "%s, profile %s\n\n", text.Line(path), target.Profile)
	run, err := lint.Check(cmd.Context(), in, lint.Options{Profile: f.profile.or(in.Profile), Excuse: listed.Reason})
	if cmd.Context().Err() != nil {
		return errors.New("no verdict: it was interrupted")
	} else if err != nil {
		return err
	}
	run.Command, run.Target = cmd.Name(), target
	run.Started, run.WallSeconds = started.UTC().Truncate(time.Second), result.Seconds(time.Since(started).Seconds())
	result.Settle(run)
	listed.Apply(run, lint.IDs())
	return finish(cmd, f.out, run)
}
