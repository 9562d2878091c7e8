package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/judge/defects"
	"github.com/conform/conform/internal/judge/family"
	"github.com/conform/conform/internal/refbroker/explain"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/emit"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/target/simulated"
	"github.com/conform/conform/internal/text"
)

func init() { subcommands = append(subcommands, newReplayCommand) }

// replayFlags are the options of conform replay.
type replayFlags struct {
	broker targetFlags
	client driverFlags
	test   testFlags
	run    runFlags
	shrink bool
	emit   string
}

func newReplayCommand() *cobra.Command {
	var flags replayFlags
	cmd := &cobra.Command{
		Use:   "replay FILE [-- COMMAND...]",
		Short: "Run one scenario file",
		Long: `Run one scenario file: a saved failure, a capture, or one written by hand.

Without --url it runs on the simulated reference broker. On any other, its names get a prefix of their own, and
what it made is deleted afterwards. A file from conform gate needs a driver instead. A simulated replay also says
why messages were late or vanished.

A plan of faults from conform explore needs the test command, after --.

The reference experiments are built in, as experiment/NAME. Replay experiment/ to list them.`,
		Example: `  conform replay conform-out/failures/ttl-1.yaml
  conform replay bug.yaml --url amqp://guest:guest@localhost:5672/ --shrink
  conform replay conform-out/failures/confirms-1.yaml --driver amqplib
  conform replay conform-out/failures/NAME.yaml -- node test.js
  conform replay bug.yaml --emit go > main.go
  conform replay experiment/ttl-behind-the-head
  conform replay experiment/poison-message --emit yaml > mine.yaml`,
		ValidArgsFunction: completeScenarios,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() == 1 && len(args) > 1 {
				return flags.replayPlan(cmd, args[0], args[1:])
			}
			if name := firstChanged(cmd, "timeout", "env", "listen", "definitions", "plugins"); name != "" {
				return fmt.Errorf("--%s goes with a command after --", name)
			}
			if len(args) != 1 {
				return errors.New("name one scenario file, or experiment/ to list those that are built in")
			}
			return flags.start(cmd, args[0])
		},
	}
	cmd.Flags().SortFlags = false
	flags.broker.add(cmd)
	flags.client.add(cmd)
	flags.test.add(cmd)
	addProfileFlag(cmd, &flags.run.profile)
	addKnownDefectsFlag(cmd, &flags.run.knownDefects)
	cmd.Flags().BoolVar(&flags.shrink, "shrink", false, "if it fails, save the smallest scenario that fails the same check")
	cmd.Flags().StringVar(&flags.emit, "emit", "", "run nothing, and print the scenario in a `format`: go (a program on amqp091-go) or yaml")
	// The flag exists, which is all that can fail here.
	_ = cmd.RegisterFlagCompletionFunc("emit", cobra.FixedCompletions(emitFormats, cobra.ShellCompDirectiveNoFileComp))
	addOutFlag(cmd, &flags.run.out)
	return cmd
}

func (f *replayFlags) start(cmd *cobra.Command, path string) error {
	if name, isExperiment := experimentName(path); isExperiment && name == "" {
		return listExperiments(cmd.OutOrStdout())
	}
	content, err := readScenario(path)
	if err != nil {
		return err
	}
	s, err := file.Parse(path, content)
	if err != nil {
		return err
	}
	if err := f.test.addToScenario(cmd, s); err != nil {
		return err
	}
	if cmd.Flags().Changed("emit") {
		return f.print(cmd, content, s)
	}
	return f.replay(cmd, path, s)
}

var emitFormats = []string{"go", "yaml"}

func (f *replayFlags) print(cmd *cobra.Command, content []byte, s *scenario.Scenario) (err error) {
	switch format := strings.ToLower(f.emit); {
	case cmd.Flags().Changed("url") || f.client.given(cmd) || f.shrink || f.test.config != "":
		return errors.New("--emit runs nothing, so it takes no --url, driver, --config or --shrink")
	case !slices.Contains(emitFormats, format):
		return fmt.Errorf("--emit: unknown format %q%s", f.emit, text.Suggest(f.emit, emitFormats))
	case format == "go":
		s.About = cmp.Or(s.About, leadingComment(content))
		if len(s.Config) > 0 {
			s.About += "\nThe broker needs these settings in its rabbitmq.conf: " + s.Config.String()
		}
		if content, err = emit.Go(s); err != nil {
			return err
		}
	}
	_, err = cmd.OutOrStdout().Write(content)
	return err
}

// leadingComment is where a saved failure says what went wrong.
func leadingComment(content []byte) string {
	var lines []string
	for line := range bytes.Lines(content) {
		comment, ok := bytes.CutPrefix(line, []byte("#"))
		if !ok {
			break
		}
		lines = append(lines, string(bytes.TrimSpace(comment)))
	}
	return strings.Join(lines, "\n")
}

func (f *replayFlags) replay(cmd *cobra.Command, path string, s *scenario.Scenario) error {
	written := profile.Default()
	if named, err := profile.Named(s.Profile); err == nil {
		written = named
	}
	execute := func(p plan, run func(context.Context, check.Env) check.Outcome) error {
		name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
		p.checks = []check.Check{{ID: "replay/" + name, Rule: s.About, Exclusive: disturbs(s, p.env), Run: run}}
		p.replayed, f.run.noShrink = path, !f.shrink
		p.notes = append(p.notes, file.Doubts(s)...)
		return f.run.execute(cmd, p)
	}
	switch {
	case f.client.given(cmd) && cmd.Flags().Changed("url"):
		return errors.New("give --url or a driver, not both")
	case f.client.given(cmd):
		return f.client.replay(cmd, s, func(p plan, run func(context.Context, check.Env) check.Outcome) error {
			var err error
			if p.env.Profile, err = s.Configure(f.run.profile.or(written)); err != nil {
				return err
			}
			return execute(p, run)
		})
	case s.NeedsDriver():
		return fmt.Errorf("%s calls a client library; name it with --driver or --driver-cmd", path)
	}
	p, err := f.planBroker(cmd, s, written)
	if err != nil {
		return err
	}
	defer disconnect(cmd, p)
	if len(s.Existing.Policies) > 0 && !s.ChangesPolicies() && !p.env.Target.Info().SetsPolicies {
		p.notes = append(p.notes, "the policies were passed as arguments; with --management the broker applies them itself")
	}
	if err := runner.Configure(&p.env, s); err != nil {
		return err
	}
	if len(s.Config) > 0 && !p.target.Simulated {
		p.notes = append(p.notes, "conform cannot change a broker's settings, and takes it to have these: "+s.Config.String())
	}
	if s.Level != "" {
		p.env.Level = s.Level
		p.env.Features = feature.Available(p.env.Level, 0)
	}
	return execute(p, func(ctx context.Context, env check.Env) check.Outcome {
		outcome := family.Run(ctx, env, s)
		outcome.Explanations = explain.History(outcome.History, simulated.Prefix, defects.Words(env.Profile.Release))
		return outcome
	})
}

// disturbs reports whether the scenario's steps or faults may take the broker down, which is then no outage.
func disturbs(s *scenario.Scenario, env check.Env) bool {
	return s.Controls() != 0 || len(s.Faults) > 0 && env.Target != nil && env.Target.Info().Controls != 0
}

// planBroker follows the file's profile, unless --profile or the broker's own version names another.
func (f *replayFlags) planBroker(cmd *cobra.Command, s *scenario.Scenario, written profile.Profile) (plan, error) {
	p, err := f.broker.plan(cmd, f.run.profile)
	if err != nil || f.run.profile.given || s.Profile == "" || p.env.Profile.Name == written.Name {
		return p, err
	}
	if strings.EqualFold(p.target.Product, "RabbitMQ") {
		p.notes = append(p.notes, "the file was written for "+written.Name+"; it is judged by the broker's own version")
		return p, nil
	}
	disconnect(cmd, p)
	return f.broker.plan(cmd, profileFlag{profile: written, given: true})
}
