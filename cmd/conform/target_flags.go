package main

import (
	"errors"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/remote"
)

// targetFlags choose the broker under test.
type targetFlags struct {
	url      string
	commands remote.Commands
}

func (f *targetFlags) add(cmd *cobra.Command) {
	addURLFlag(cmd, &f.url)
	flags := cmd.Flags()
	flags.StringVar(&f.commands.Crash, "crash-cmd", "", "shell `CMD` that kills the broker without warning")
	flags.StringVar(&f.commands.Restart, "restart-cmd", "", "shell `CMD` that stops the broker if it runs, and starts it")
	flags.StringVar(&f.commands.Alarm, "alarm-cmd", "", "shell `CMD` that raises a memory or disk alarm")
	flags.StringVar(&f.commands.ClearAlarm, "clear-alarm-cmd", "", "shell `CMD` that clears that alarm")
}

// plan reaches the broker, and returns a plan that has all but its checks and their number.
func (f *targetFlags) plan(cmd *cobra.Command, chosen profileFlag) (plan, error) {
	url, err := resolveURL(cmd, f.url)
	switch {
	case err != nil:
		return plan{}, err
	case (f.commands.Alarm == "") != (f.commands.ClearAlarm == ""):
		return plan{}, errors.New("--alarm-cmd and --clear-alarm-cmd go together")
	case url == "" && f.commands != remote.Commands{}:
		return plan{}, errors.New("commands to crash, restart or alarm a broker need --url; the simulated broker has its own")
	}
	env, err := runner.Connect(cmd.Context(), url, remote.Options{Profile: chosen.profile, Commands: f.commands})
	if err != nil {
		return plan{}, err
	}
	info := env.Target.Info()
	p := plan{env: env, target: result.Target{Product: info.Product, Version: info.Version, Simulated: info.Traits == target.Simulation}}
	if broker, ok := env.Target.(*remote.Target); ok {
		endpoint := broker.Endpoint()
		p.target.Address, p.target.Flags = endpoint.String(), "--url "+shellescape.Quote(endpoint.String())
		if endpoint.NeedsPassword() && !cmd.Flags().Changed("url") {
			p.target.Flags = `--url "$` + urlVariable + `"`
		}
		if len(endpoint.Ignored) > 0 {
			p.notes = append(p.notes, "these parameters of the URL have no effect here: "+strings.Join(endpoint.Ignored, ", "))
		}
	}
	return p, nil
}
