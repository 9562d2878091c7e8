package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/gate/wirecheck"
	"github.com/conform/conform/internal/refbroker/management"
	"github.com/conform/conform/internal/refbroker/server"
	"github.com/conform/conform/internal/run/catalogue"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/result"
)

// interruptGrace is how long a test command gets to end after Ctrl-C.
const interruptGrace = 5 * time.Second

const (
	anyPort            = "127.0.0.1:0"
	managementVariable = "AMQP_MANAGEMENT_URL"
)

// commandFlags are those of a gate around a test command.
type commandFlags struct {
	nodeFlags
	variable, listen string
	// management is a flag, not its value, since replay has one of that name already.
	management *pflag.Flag
}

func (f *commandFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.variable, "env", "AMQP_URL", "give the command the broker's URL in the variable `NAME`")
	cmd.Flags().StringVar(&f.listen, "listen", anyPort, "serve the command at `ADDR`, for tests that dial a fixed port")
	if f.management = cmd.Flags().Lookup("management"); f.management != nil {
		f.management.Usage += "; with a command after --, the address at which to serve that API"
	} else {
		cmd.Flags().String("management", anyPort, "serve RabbitMQ's management API at `ADDR`; the command finds it in $"+managementVariable)
		f.management = cmd.Flags().Lookup("management")
	}
	f.nodeFlags.add(cmd)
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

func (f *commandFlags) managementAddress() string {
	if f.management.Changed {
		return f.management.Value.String()
	}
	return anyPort
}

// open opens the command's two ports, and serves the management API until the AMQP listener that it returns is closed.
// The settings are for the command's environment.
func (f *commandFlags) open(broker *server.Server, config server.Config) (_ net.Listener, settings []string, err error) {
	amqp, err := listen("--listen", f.listen)
	if err != nil {
		return nil, nil, err
	}
	port, err := listen("--management", f.managementAddress())
	if err != nil {
		return nil, nil, errors.Join(err, amqp.Close())
	}
	api := newHTTPServer(&management.API{Broker: broker, AMQP: amqp.Addr(), Hosts: []string{hostOf(f.managementAddress())}})
	go func() { _ = api.Serve(port) }() // if it fails, so does a command that needs it
	login := firstLogin(config)
	return closingListener{amqp, []io.Closer{api, port}}, []string{
		f.variable + "=" + brokerURL("amqp", login, amqp, config.Logins.Vhost),
		managementVariable + "=" + brokerURL("http", login, port, "/"),
	}, nil
}

// closingListener closes other things along with itself.
type closingListener struct {
	net.Listener
	others []io.Closer
}

func (l closingListener) Close() error {
	for _, other := range l.others {
		_ = other.Close()
	}
	return l.Listener.Close()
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
	config, err := f.read(cmd, p)
	if err != nil {
		return nil, err
	}
	config.OnError = func(err error) { cmd.PrintErrln("warning:", err) }
	broker, err := server.New(config)
	if err != nil {
		return nil, err
	}
	defer broker.Close()
	inner, settings, err := f.open(broker, config)
	if err != nil {
		return nil, err
	}
	defer inner.Close()
	listener := wirecheck.NewListener(inner)
	go func() { _ = broker.Serve(listener) }() // if it fails, so does the command

	tests := exec.CommandContext(cmd.Context(), words[0], words[1:]...)
	tests.Env = append(os.Environ(), settings...)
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
	for _, name := range []string{"env", "listen", "management", "definitions", "config", "profile"} {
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
