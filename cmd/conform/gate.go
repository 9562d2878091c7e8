package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/gate/cases"
	"github.com/conform/conform/internal/gate/drivers"
	"github.com/conform/conform/internal/gate/harness"
	"github.com/conform/conform/internal/run/catalogue"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/scenario"
)

// The defaults of a gate. Its cases mostly wait, and each job keeps a driver process.
const (
	gateCases = 30
	gateJobs  = 16
)

func init() { subcommands = append(subcommands, newGateCommand) }

func gateChecks() []check.Check { return cases.Checks(nil) }

func newGateCommand() *cobra.Command {
	var (
		client  driverFlags
		command commandFlags
		flags   runFlags
		self    bool
	)
	cmd := &cobra.Command{
		Use:   "gate [PATTERN...] (--driver NAME | --driver-cmd CMD)\n  conform gate [--env NAME] -- COMMAND...",
		Short: "Test a client library against the reference broker",
		Long: `Test a client library, with the reference broker as its examiner.

With a driver, conform calls the library itself, while the server holds, reorders and cuts its frames, and compares
what the application saw with the wire. A built-in driver tests the version that the current directory resolves.
A pattern is a prefix of ids, or a glob; see conform list gate/.

With a command, conform runs any test suite against a fresh broker, and judges the client by its bytes alone.`,
		Example: `  conform gate --driver amqplib
  conform gate gate/confirm --driver amqp091-go
  conform gate --driver pika --write-known known.txt
  conform gate --driver-cmd 'ruby driver.rb' --known known.txt
  conform gate --driver-cmd 'ruby driver.rb' --self-check
  conform gate -- go test -tags integration ./...
  conform gate --env URL -- npm test`,
		ValidArgsFunction: completeIDs(gateChecks),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() >= 0 {
				if name := firstChanged(cmd, "self-check", "trace"); name != "" {
					return fmt.Errorf("--%s goes with a driver, not with a command after --", name)
				}
				return command.gate(cmd, &flags, args)
			}
			if name := firstChanged(cmd, "env", "listen", "management", "definitions", "config", "plugins"); name != "" {
				return fmt.Errorf("--%s goes with a command after --, not with a driver", name)
			}
			if self && len(args) > 0 {
				return errors.New("give --self-check or patterns, not both; its cases are " + cases.SelfCheck)
			} else if self {
				args = []string{cases.SelfCheck}
			}
			return gateDriver(cmd, &client, &flags, args)
		},
	}
	client.add(cmd)
	cmd.Flags().BoolVar(&self, "self-check", false, "look for mistakes in the driver, with cases that every working library passes")
	command.add(cmd)
	flags.add(cmd)
	return cmd
}

func firstChanged(cmd *cobra.Command, names ...string) string {
	for _, name := range names {
		if cmd.Flags().Changed(name) {
			return name
		}
	}
	return ""
}

func gateDriver(cmd *cobra.Command, client *driverFlags, flags *runFlags, patterns []string) error {
	if !client.given(cmd) {
		return fmt.Errorf("give --driver (%s), --driver-cmd, or a test command after --", strings.Join(drivers.Names(), ", "))
	}
	examiner := new(harness.Examiner)
	all := cases.Checks(examiner)
	checks, err := catalogue.Select(all, patterns)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(patterns, func(pattern string) bool { return strings.Contains(strings.ToLower(pattern), "driver") }) {
		checks = slices.DeleteFunc(slices.Clone(checks), func(c check.Check) bool { return strings.HasPrefix(c.ID, cases.SelfCheck) })
	}
	return client.with(cmd, examiner, max(flags.jobs, gateJobs), func(p plan) error {
		p.checks, p.patterns, p.catalogue = checks, patterns, catalogue.IDs(all)
		p.env.Profile, p.jobs, p.cases = flags.profile.or(profile.Default()), gateJobs, gateCases
		return flags.execute(cmd, p)
	})
}

// driverFlags choose the client library under test.
type driverFlags struct {
	name, command string
	trace         bool
}

func (f *driverFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.name, "driver", "", "test the library `NAME`: "+strings.Join(drivers.Names(), ", "))
	cmd.Flags().StringVar(&f.command, "driver-cmd", "", "test the library behind the driver that `CMD` starts")
	cmd.Flags().BoolVar(&f.trace, "trace", false, "print the lines to and from the driver, one scenario at a time")
	_ = cmd.RegisterFlagCompletionFunc("driver", cobra.FixedCompletions(drivers.Names(), cobra.ShellCompDirectiveNoFileComp))
}

func (f *driverFlags) given(cmd *cobra.Command) bool {
	return firstChanged(cmd, "driver", "driver-cmd") != ""
}

// with gives the examiner its drivers for as long as run takes. The plan describes the library.
func (f *driverFlags) with(cmd *cobra.Command, examiner *harness.Examiner, processes int, run func(plan) error) error {
	scratch, err := os.MkdirTemp("", "conform-driver-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	command, named, err := f.resolve(cmd, scratch)
	if err != nil {
		return err
	}
	if f.trace {
		command.Trace, processes = &drivers.Trace{To: cmd.ErrOrStderr()}, 1
	}
	if examiner.Drivers, err = drivers.NewPool(cmd.Context(), command, processes); err != nil {
		return err
	}
	defer examiner.Drivers.Close()
	hello := examiner.Drivers.Hello
	return run(plan{target: result.Target{Product: hello.Library, Version: hello.Version, Client: true}, flags: named})
}

// resolve also returns the flags that name the driver in a command to paste.
func (f *driverFlags) resolve(cmd *cobra.Command, scratch string) (drivers.Command, []string, error) {
	if !cmd.Flags().Changed("driver-cmd") {
		command, err := drivers.Prepare(cmd.Context(), strings.TrimSpace(f.name), "", scratch)
		return command, []string{"--driver", f.name}, err
	}
	words, err := shellquote.Split(f.command)
	switch {
	case cmd.Flags().Changed("driver"):
		err = errors.New("give --driver or --driver-cmd, not both")
	case err != nil:
		err = fmt.Errorf("--driver-cmd: %w", err)
	case len(words) == 0:
		err = errors.New("--driver-cmd is empty; give the command that starts the driver")
	}
	return drivers.Command{Args: words}, []string{"--driver-cmd", f.command}, err
}

// replay hands finish a plan for the library, and the function that runs the scenario on it.
func (f *driverFlags) replay(cmd *cobra.Command, s *scenario.Scenario, finish func(plan, func(context.Context, check.Env) check.Outcome) error) error {
	examiner := new(harness.Examiner)
	return f.with(cmd, examiner, gateJobs, func(p plan) error {
		if err := examiner.Validate(s); err != nil {
			return err
		}
		return finish(p, func(ctx context.Context, env check.Env) check.Outcome { return examiner.Run(ctx, env, s) })
	})
}
