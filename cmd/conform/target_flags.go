package main

import (
	"errors"
	"path/filepath"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/remote"
)

// brokerLog is the file in the output folder that holds what --start-cmd printed.
const brokerLog = "broker.log"

// targetFlags choose the broker under test.
type targetFlags struct {
	url        string
	management string
	prefix     string
	wait       time.Duration
	commands   remote.Commands
}

func (f *targetFlags) add(cmd *cobra.Command) {
	addURLFlag(cmd, &f.url)
	flags := cmd.Flags()
	flags.StringVar(&f.management, "management", "", "set policies through the broker's HTTP API at `URL` (default $"+remote.ManagementVariable+")")
	flags.StringVar(&f.prefix, "prefix", "", "start the name of every queue and exchange with `P` (default $"+remote.PrefixVariable+")")
	flags.DurationVar(&f.wait, "wait", 0, "wait up to `D`, such as 30s, for a broker that is starting")
	flags.StringVar(&f.commands.Start, "start-cmd", "", "shell `CMD` that runs the broker; conform starts it, again after each crash, and ends it")
	flags.StringVar(&f.commands.Crash, "crash-cmd", "", "shell `CMD` that kills the broker without warning")
	flags.StringVar(&f.commands.Restart, "restart-cmd", "", "shell `CMD` that stops the broker if it runs, and starts it")
	flags.StringVar(&f.commands.Alarm, "alarm-cmd", "", "shell `CMD` that raises a memory or disk alarm")
	flags.StringVar(&f.commands.ClearAlarm, "clear-alarm-cmd", "", "shell `CMD` that clears that alarm")
}

// plan reaches the broker, and returns a plan that has all but its checks and their number. The caller must
// disconnect its environment.
func (f *targetFlags) plan(cmd *cobra.Command, chosen profileFlag) (plan, error) {
	url, err := resolveURL(cmd, f.url)
	switch {
	case err != nil:
		return plan{}, err
	case (f.commands.Alarm == "") != (f.commands.ClearAlarm == ""):
		return plan{}, errors.New("--alarm-cmd and --clear-alarm-cmd go together")
	case url == "" && f.commands != remote.Commands{}:
		return plan{}, errors.New("commands to start, crash, restart or alarm a broker need --url; the simulated broker has its own")
	case url == "" && (f.prefix != "" || f.wait != 0):
		return plan{}, errors.New("--prefix and --wait are for a real broker, so they need --url")
	case url == "" && f.management != "":
		return plan{}, errors.New("--management is for a real broker, so it needs --url; the simulated broker has its own policies")
	case cmd.Flags().Changed("management") && strings.TrimSpace(f.management) == "":
		return plan{}, errors.New("--management is empty; give a URL, or leave the flag out")
	case f.wait < 0:
		return plan{}, errors.New("--wait must not be negative")
	}
	options := remote.Options{Profile: chosen.profile, Commands: f.commands, Prefix: f.prefix, Management: f.management, Wait: f.wait}
	if f.commands.Start != "" {
		out := cmd.Flag("out").Value.String()
		if err := tryFolder("--out", out); err != nil {
			return plan{}, err
		}
		options.Log = filepath.Join(out, brokerLog)
	}
	env, err := runner.Connect(cmd.Context(), url, options)
	if err != nil {
		return plan{}, err
	}
	info := env.Target.Info()
	p := plan{env: env, target: result.Target{Product: info.Product, Version: info.Version, Simulated: info.Traits == target.Simulation}}
	if broker, ok := env.Target.(*runner.Broker); ok {
		endpoint := broker.Remote.Endpoint()
		p.target.Address, p.target.Flags = endpoint.String(), "--url "+shellescape.Quote(endpoint.String())
		if endpoint.NeedsPassword() && !cmd.Flags().Changed("url") {
			p.target.Flags = `--url "$` + urlVariable + `"`
		}
		if address, ownLogin := broker.Remote.ManagementURL(); ownLogin {
			p.target.Flags += ` --management "$` + remote.ManagementVariable + `"`
		} else if address != "" {
			p.target.Flags += " --management " + shellescape.Quote(address)
		}
		if prefix := broker.Remote.Prefix(); prefix != "" {
			p.target.Flags += " --prefix " + shellescape.Quote(prefix)
		}
		if f.commands.Start != "" {
			// The command may hold a password, and the broker will have ended.
			p.notes = append(p.notes, "the broker's output is in "+options.Log+"; to rerun a failure, start the broker or add --start-cmd")
		}
		if len(endpoint.Ignored) > 0 {
			p.notes = append(p.notes, "these parameters of the URL have no effect here: "+strings.Join(endpoint.Ignored, ", "))
		}
	}
	return p, nil
}
