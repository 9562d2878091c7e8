package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/conform/conform/internal/explore"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/text"
)

// replayPlan runs a test command once, under the faults of a file.
func (f *replayFlags) replayPlan(cmd *cobra.Command, path string, words []string) error {
	if name := firstChanged(cmd, "url", "driver", "driver-cmd", "shrink", "emit"); name != "" {
		return fmt.Errorf("--%s does not go with a command after --", name)
	}
	content, err := text.ReadFile(path, file.MaxSize)
	if err != nil {
		return err
	}
	plan, err := file.ParsePlan(path, content)
	if err != nil {
		return err
	}
	if err := cmp.Or(f.follow(cmd, plan), tryFolder("--out", f.run.out)); err != nil {
		return err
	}
	t, err := f.test.prepare(cmd, f.run.profile, words)
	if err != nil {
		return err
	}
	_, _ = fmt.Fprintf(cmd.OutOrStdout(), "under %v\n\n", explore.Plan(plan.Faults))
	replayed, err := t.runOnce(cmd, plan.Faults)
	if err != nil {
		return err
	}
	if err := t.mustHaveConnected(replayed); err != nil {
		return fmt.Errorf("%w\n%s", err, replayed.Tail())
	}
	run, err := t.judgeReplay(cmd, replayed)
	if err != nil {
		return err
	}
	return finish(cmd, f.run.out, run)
}

// follow takes from the plan each setting that no flag gives.
func (f *replayFlags) follow(cmd *cobra.Command, plan *scenario.Plan) error {
	f.test.timeout = cmp.Or(f.test.timeout, plan.Timeout)
	for _, setting := range [][2]string{
		{"profile", plan.Profile}, {"env", plan.Env}, {"listen", plan.Listen}, {"management", plan.Management},
		{"definitions", plan.Definitions}, {"config", plan.Config}, {"plugins", strings.Join(plan.Plugins, ",")},
	} {
		if name, value := setting[0], setting[1]; value != "" && !cmd.Flags().Changed(name) {
			if err := cmd.Flags().Set(name, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *test) judgeReplay(cmd *cobra.Command, replayed *explore.Run) (*result.Run, error) {
	var explorer explore.Explorer
	var notes []string
	if _, failed := replayed.TestFailure(); failed && len(replayed.Plan) > 0 {
		// What became of the messages is told against a run without faults.
		var err error
		if explorer.Baseline, err = t.runUndisturbed(cmd); err != nil && cmd.Context().Err() == nil {
			notes = append(notes, "the command fails without the faults too")
		}
	}
	var findings []*explore.Finding
	for _, failure := range replayed.Failures {
		findings = append(findings, explorer.Describe(replayed, failure))
	}
	run, err := t.results(cmd, findings, nil)
	if err != nil {
		return nil, err
	}
	if run.Notes = notes; len(findings) == 0 {
		run.Results = []result.Result{{ID: explore.RunsID, Rule: explore.Rule, Cases: 1, Timeline: replayed.Timeline()}}
	}
	run.Results[0].Frames = replayed.History.Frames
	for _, status := range replayed.Statuses {
		if status.Fired == 0 {
			run.Stopped = status.String()
		}
	}
	return run, nil
}
