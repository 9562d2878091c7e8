package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/explore"
	"github.com/conform/conform/internal/refbroker/server"
	"github.com/conform/conform/internal/run/known"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/text"
)

// firstTimeout is how long a test command may take while nothing is known of it.
const firstTimeout = 2 * time.Minute

// testFlags say how to run someone's test command under faults. Explore and replay share them.
type testFlags struct {
	commandFlags
	timeout time.Duration
}

func (f *testFlags) add(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&f.timeout, "timeout", 0, "count the command as hung after `D` (default: 20s plus three times its undisturbed run)")
	f.commandFlags.add(cmd)
}

func (f *testFlags) hasFixedPort() bool {
	return slices.ContainsFunc([]string{f.listen, f.managementAddress()}, func(address string) bool {
		address = strings.TrimSpace(address)
		return address != "0" && !strings.HasSuffix(address, ":0")
	})
}

// test is a test command that is ready to run.
type test struct {
	explore.Command
	flags   *testFlags
	started time.Time
}

func (f *testFlags) prepare(cmd *cobra.Command, chosen profileFlag, words []string) (*test, error) {
	if cmd.Flags().Changed("timeout") && f.timeout <= 0 {
		return nil, errors.New("--timeout must be more than 0, such as 30s")
	}
	if err := f.validateVariable(); err != nil {
		return nil, err
	}
	config, err := f.read(cmd, chosen.or(profile.Default()))
	if err != nil {
		return nil, err
	}
	config.DiskSync, config.OnError = explore.DiskSync, func(err error) { cmd.PrintErrln("warning:", err) }
	t := &test{flags: f, started: time.Now(), Command: explore.Command{
		Args: words, Timeout: cmp.Or(f.timeout, firstTimeout), Broker: config,
		Listen: func(broker *server.Server) (net.Listener, []string, error) { return f.open(broker, config) },
	}}
	_, _ = fmt.Fprintf(cmd.OutOrStdout(), "%s, profile %s\n", text.Line(t.line()), t.Broker.Profile.Name)
	return t, nil
}

var mayBeSecret = regexp.MustCompile(`(?i)pass|pwd|secret|token|key|auth|credential|:.*@`)

// line is the command as reports show it. They are passed around, so it ends before any argument that may hold a secret.
func (t *test) line() string {
	if at := slices.IndexFunc(t.Args[1:], mayBeSecret.MatchString); at >= 0 {
		return shellescape.QuoteCommand(t.Args[:at+1]) + " ..."
	}
	return shellescape.QuoteCommand(t.Args)
}

// runUndisturbed returns the baseline, or why there can be no verdict.
func (t *test) runUndisturbed(cmd *cobra.Command) (*explore.Run, error) {
	run, err := t.runOnce(cmd, nil)
	if err != nil {
		return nil, err
	}
	if failure, failed := run.TestFailure(); failed {
		hint := ""
		switch {
		case len(run.History.Conns()) == 0:
			hint = "; it never connected, so " + t.dialHint()
		case failure.Check == explore.Ends:
			hint = "; it must be a test that ends by itself, and --timeout gives it longer"
		}
		return nil, fmt.Errorf("no verdict: the command fails undisturbed, before any fault (%s)%s\n%s", failure.Message, hint, run.Tail())
	}
	return run, t.mustHaveConnected(run)
}

func (t *test) runOnce(cmd *cobra.Command, plan explore.Plan) (*explore.Run, error) {
	run, err := t.Run(cmd.Context(), plan)
	if cmd.Context().Err() != nil {
		return nil, errors.New("no verdict: it was interrupted")
	}
	return run, err
}

func (t *test) dialHint() string {
	return fmt.Sprintf("have it dial $%s, or see --env and --listen", t.flags.variable)
}

func (t *test) mustHaveConnected(run *explore.Run) error {
	if len(run.History.Conns()) == 0 {
		return errors.New("no verdict: the command never connected; " + t.dialHint())
	}
	return nil
}

// results returns a run with the findings, each with the file of its plan.
func (t *test) results(cmd *cobra.Command, findings []*explore.Finding, listed *known.List) (*result.Run, error) {
	run := &result.Run{
		Command: cmd.Name(), Started: t.started.UTC().Truncate(time.Second), WallSeconds: result.Seconds(time.Since(t.started).Seconds()),
		Target: result.Target{Product: filepath.Base(t.Args[0]), Client: true, Profile: t.Broker.Profile.Name, Flags: "-- " + t.line()},
	}
	for _, found := range findings {
		plan := scenario.Plan{
			Version: scenario.Version, About: found.Summary(), Profile: t.Broker.Profile.Name, Env: t.flags.variable,
			Definitions: t.flags.definitions, Config: t.flags.config, Plugins: t.flags.plugins, Timeout: t.Timeout, Faults: found.Run.Plan,
		}
		if t.flags.listen != anyPort {
			plan.Listen = t.flags.listen
		}
		if address := t.flags.managementAddress(); address != anyPort {
			plan.Management = address
		}
		content, err := file.MarshalPlan(&plan)
		if err != nil {
			return nil, err
		}
		failure := found.AsFailure()
		failure.Scenario = string(content)
		failure.Excuse, failure.Known = listed.Reason(found.ID(), failure)
		found.AddTo(run, failure)
	}
	return run, nil
}
