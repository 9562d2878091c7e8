package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/gate/wirecheck"
	"github.com/conform/conform/internal/refbroker/server"
	"github.com/conform/conform/internal/run/catalogue"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/result"
)

// interruptGrace is how long a test command gets to end after Ctrl-C.
const interruptGrace = 5 * time.Second

const anyPort = "127.0.0.1:0"

// commandFlags are those of a gate around a test command.
type commandFlags struct {
	variable, listen, definitions string
	plugins                       []string
}

func (f *commandFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.variable, "env", "AMQP_URL", "give the command the broker's URL in the variable `NAME`")
	cmd.Flags().StringVar(&f.listen, "listen", anyPort, "serve the command at `ADDR`, for tests that dial a fixed port")
	addDefinitionsFlag(cmd, &f.definitions, "start the command's broker with a RabbitMQ definitions export")
	addPluginsFlag(cmd, &f.plugins)
}

// topology is what the command's broker starts with.
func (f *commandFlags) topology(cmd *cobra.Command) (topology.Topology, error) {
	defined, err := readDefinitions(cmd, f.definitions)
	if err == nil {
		err = defined.Enable(f.plugins...)
	}
	return defined, err
}

func (f *commandFlags) validate(cmd *cobra.Command, words []string) error {
	name := firstChanged(cmd, "driver", "driver-cmd", "seed", "cases", "duration", "case", "jobs", "shard", "fail-fast", "no-shrink")
	switch {
	case name != "":
		return fmt.Errorf("--%s does not go with a command after --", name)
	case cmd.ArgsLenAtDash() > 0:
		return errors.New("patterns go with a driver; put the whole test command after --")
	case len(words) == 0:
		return errors.New("give the test command after --")
	}
	return f.validateVariable()
}

func (f *commandFlags) validateVariable() error {
	if f.variable == "" || strings.ContainsAny(f.variable, "= $") {
		return errors.New("--env takes the name of a variable, such as AMQP_URL")
	}
	return nil
}

// setting gives the command's environment the broker's URL.
func (f *commandFlags) setting(defined topology.Topology, listener net.Listener) string {
	return fmt.Sprintf("%s=amqp://%s%s", f.variable, guestLogin(defined), dialAddress(listener))
}

func (f *commandFlags) gate(cmd *cobra.Command, flags *runFlags, words []string) error {
	if err := f.validate(cmd, words); err != nil {
		return err
	}
	// A mistake in these should not cost a run of the tests.
	if _, _, err := flags.prepare(); err != nil {
		return err
	}
	p := plan{
		env:    check.Env{Profile: flags.profile.or(profile.Default())},
		target: result.Target{Product: filepath.Base(words[0]), Client: true},
		rerun:  f.rerun(cmd, words),
	}
	var err error
	if p.checks, err = f.run(cmd, p.env.Profile, words); err != nil {
		return err
	}
	p.catalogue = catalogue.IDs(p.checks)
	return flags.execute(cmd, p)
}

// run serves the command until it ends, and returns checks that report what happened.
func (f *commandFlags) run(cmd *cobra.Command, p profile.Profile, words []string) ([]check.Check, error) {
	defined, err := f.topology(cmd)
	if err != nil {
		return nil, err
	}
	broker, err := server.New(server.Config{Profile: p, Topology: defined, OnError: func(err error) { cmd.PrintErrln("warning:", err) }})
	if err != nil {
		return nil, err
	}
	defer broker.Close()
	inner, err := listen("--listen", f.listen)
	if err != nil {
		return nil, err
	}
	listener := wirecheck.NewListener(inner)
	go func() { _ = broker.Serve(listener) }() // if it fails, so does the command

	tests := exec.CommandContext(cmd.Context(), words[0], words[1:]...)
	tests.Env = append(os.Environ(), f.setting(defined, inner))
	tests.Stdin, tests.Stdout, tests.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	tests.Cancel, tests.WaitDelay = func() error { return tests.Process.Signal(os.Interrupt) }, interruptGrace
	began := time.Now()
	if err := tests.Run(); tests.ProcessState == nil {
		return nil, fmt.Errorf("cannot run the test command: %w", err)
	}
	if listener.Stop() == 0 && tests.ProcessState.Success() {
		return nil, fmt.Errorf("no verdict: the command never connected; have it dial $%s, or see --env and --listen", f.variable)
	}
	return append(listener.Checks(), commandCheck(tests.ProcessState, listener.Frames(), time.Since(began))), nil
}

func commandCheck(ended *os.ProcessState, frames int, took time.Duration) check.Check {
	outcome := check.Outcome{Frames: frames, Elapsed: took}
	if !ended.Success() {
		outcome.Failures = []check.Failure{{Check: "command-succeeds", Message: "the test command failed: " + ended.String(), Event: -1}}
	}
	return check.Check{
		ID: "gate/command", Rule: "The test command succeeds against the reference broker.", Level: feature.LevelSpec,
		Run: func(context.Context, check.Env) check.Outcome { return outcome },
	}
}

// rerun names only the program of the test command, since its arguments may hold a password.
func (f *commandFlags) rerun(cmd *cobra.Command, words []string) string {
	parts := []string{"conform", "gate"}
	for _, name := range []string{"env", "listen", "definitions", "profile"} {
		if flag := cmd.Flags().Lookup(name); flag.Changed {
			parts = append(parts, "--"+name, flag.Value.String())
		}
	}
	if len(f.plugins) > 0 {
		parts = append(parts, "--plugins", strings.Join(f.plugins, ","))
	}
	line := shellescape.QuoteCommand(append(parts, "--", words[0]))
	if len(words) > 1 {
		line += " ..."
	}
	return line
}
