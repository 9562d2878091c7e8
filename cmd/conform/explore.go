package main

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/conform/conform/internal/explore"
	"github.com/conform/conform/internal/run/known"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/target/fault"
	"github.com/conform/conform/internal/text"
)

const (
	defaultRuns = 100
	// Without --timeout, a run under faults gets this long beyond three times the undisturbed one. Libraries commonly
	// wait 5 s before each reconnect, and two faults can take three of those.
	recoveryAllowance = 20 * time.Second
	// A fault lasts at most half as long as the undisturbed run, within these bounds.
	leastLongestFault, mostLongestFault = 200 * time.Millisecond, time.Second
)

func init() { subcommands = append(subcommands, newExploreCommand) }

// exploreFlags are the options of conform explore.
type exploreFlags struct {
	test   testFlags
	run    runFlags
	runs   int
	faults []string
}

func newExploreCommand() *cobra.Command {
	f := exploreFlags{run: runFlags{seed: defaultSeed}}
	cmd := &cobra.Command{
		Use:   "explore [flags] -- COMMAND...",
		Short: "Find the timing bug in your own service, in any language",
		Long: `Run your own test against a fresh reference broker: once undisturbed, and then again and again under faults.

The command dials $AMQP_URL, and exits with 0 if all went well. A run in which it fails, hangs or breaks a rule of the
protocol is a finding. conform shrinks its faults to the fewest, says how often they repeat it and what happened to each
message, and saves them for conform replay.`,
		Example: `  conform explore -- python -m pytest tests/test_orders.py
  conform explore --runs 300 --faults reset,restart -- node test.js
  conform replay conform-out/failures/NAME.yaml -- node test.js`,
		PreRunE: func(cmd *cobra.Command, _ []string) error { return f.validate(cmd) },
		RunE:    f.explore,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.IntVar(&f.runs, "runs", defaultRuns, "run the command `N` times under faults")
	flags.DurationVar(&f.run.duration, "duration", 0, "start runs until `D` has passed, such as 10m")
	flags.Var(&f.run.seed, "seed", "vary the search by the seed `N`, or by a new one with \"random\"")
	flags.StringSliceVar(&f.faults, "faults", nil, "inject only each `KIND,...` (default "+strings.Join(actionNames(fault.Survivable()), ",")+")")
	_ = cmd.RegisterFlagCompletionFunc("faults", cobra.FixedCompletions(actionNames(fault.Actions()), cobra.ShellCompDirectiveNoFileComp))
	flags.IntVar(&f.run.jobs, "jobs", 0, "make `N` runs at a time (default: one for each core and at least 2, or 1 on a fixed port)")
	f.test.add(cmd)
	addProfileFlag(cmd, &f.run.profile)
	addKnownFlag(cmd, &f.run.known)
	addOutFlag(cmd, &f.run.out)
	return cmd
}

func actionNames(actions []fault.Action) (names []string) {
	for _, action := range actions {
		names = append(names, string(action))
	}
	return names
}

func (f *exploreFlags) validate(cmd *cobra.Command) error {
	switch {
	case cmd.Flags().Changed("runs") && cmd.Flags().Changed("duration"):
		return errors.New("give --runs or --duration, not both")
	case f.runs < 1:
		return errors.New("--runs must be at least 1")
	case cmd.ArgsLenAtDash() != 0 || cmd.Flags().NArg() == 0:
		return errors.New("give the whole test command after --, as in: conform explore -- npm test")
	case f.run.jobs > 1 && f.test.hasFixedPort():
		return errors.New("runs cannot go side by side on the one port of --listen; leave out --jobs")
	}
	return f.run.validate(cmd)
}

func (f *exploreFlags) actions(cmd *cobra.Command) (actions []fault.Action, err error) {
	if !cmd.Flags().Changed("faults") {
		return fault.Survivable(), nil
	}
	for _, name := range f.faults {
		switch action := fault.Action(strings.ToLower(strings.TrimSpace(name))); {
		case action == "" || slices.Contains(actions, action):
		case slices.Contains(fault.Actions(), action):
			actions = append(actions, action)
		default:
			return nil, fmt.Errorf("--faults: unknown kind %q%s", name, text.Suggest(string(action), actionNames(fault.Actions())))
		}
	}
	if len(actions) == 0 {
		return nil, errors.New("--faults is empty; name a kind, such as reset")
	}
	return actions, nil
}

func (f *exploreFlags) explore(cmd *cobra.Command, words []string) error {
	actions, err := f.actions(cmd)
	if err != nil {
		return err
	}
	listed, _, err := f.run.prepare()
	if err != nil {
		return err
	}
	t, err := f.test.prepare(cmd, f.run.profile, words)
	if err != nil {
		return err
	}
	baseline, err := t.runUndisturbed(cmd)
	if err != nil {
		return err
	}
	t.Timeout = cmp.Or(f.test.timeout, (recoveryAllowance + 3*baseline.Took).Round(time.Second))
	longest := min(max(baseline.Took/2, leastLongestFault), mostLongestFault).Round(leastLongestFault)
	planner := explore.NewPlanner(baseline.History, actions, longest, uint64(f.run.seed))
	if !planner.HasPlans() {
		return errors.New("no verdict: the command does nothing that those faults could strike")
	}
	display := newProgressDisplay(cmd.ErrOrStderr(), f.run.duration)
	explorer := explore.Explorer{Subject: t.Run, Baseline: baseline, Jobs: f.jobs(), Observer: display, Excused: func(found *explore.Finding) bool {
		_, excused := listed.Reason(found.ID(), result.Failure{Check: found.Check})
		return excused
	}}
	_, _ = fmt.Fprintf(cmd.OutOrStdout(), "it passes undisturbed, in %v; now under faults, %d at a time\n\n", baseline.Took.Round(time.Millisecond), explorer.Jobs)
	display.Start(f.runs)
	deadline := time.Now().Add(f.run.duration)
	outcome, err := explorer.Search(cmd.Context(), planner, func(started int) bool {
		return f.run.duration == 0 && started < f.runs || time.Now().Before(deadline)
	})
	display.Stop()
	if err != nil {
		return err
	}
	explorer.Investigate(cmd.Context(), &outcome)
	return f.report(cmd, t, outcome, listed)
}

func (f *exploreFlags) jobs() int {
	if f.test.hasFixedPort() {
		return 1
	}
	return cmp.Or(f.run.jobs, max(runtime.GOMAXPROCS(0), 2))
}

func (f *exploreFlags) report(cmd *cobra.Command, t *test, outcome explore.Outcome, listed *known.List) error {
	run, err := t.results(cmd, outcome.Findings, listed)
	if err != nil {
		return err
	}
	runs := result.Result{ID: explore.RunsID, Rule: explore.Rule, Family: true, Cases: outcome.Runs, Frames: outcome.Frames, Marks: map[string]int{}}
	for _, r := range run.Results {
		runs.Cases = max(runs.Cases-r.Cases, 0)
	}
	for action, times := range outcome.Fired {
		runs.Marks[string(action)] = times
	}
	if runs.Cases > 0 {
		run.Results = append(run.Results, runs)
	}
	run.Seed = uint64(f.run.seed)
	if run.Options.Cases = f.runs; f.run.duration > 0 {
		run.Options = result.Options{Duration: f.run.duration.String()}
	}
	if outcome.Sated {
		run.Notes = append(run.Notes, fmt.Sprintf("the search ended after %d runs, since %d had failed; mend those, or list them in --known, to search further", outcome.Runs, outcome.Failed))
	}
	if outcome.Slow > 0 {
		run.Notes = append(run.Notes, fmt.Sprintf("%d of the runs timed out while still at work, and not again under the same faults; the machine may be busy, so raise --timeout or lower --jobs", outcome.Slow))
	}
	if outcome.Idle > outcome.Runs/4 {
		run.Notes = append(run.Notes, fmt.Sprintf("in %d of %d runs no fault fired, since the command does not do the same each time", outcome.Idle, outcome.Runs))
	}
	switch {
	case cmd.Context().Err() != nil:
		run.Stopped = "it was interrupted"
	case outcome.Unreliable != nil:
		run.Stopped = "the command also fails undisturbed, though not always; if its runs share a file, a port or a database, try --jobs 1"
		failure, _ := outcome.Unreliable.TestFailure()
		_, _ = fmt.Fprintf(cmd.OutOrStdout(), "a run without faults failed (%s), and printed:\n%s\n\n", failure.Message, outcome.Unreliable.Tail())
	case outcome.Idle == outcome.Runs:
		run.Stopped = "no fault ever fired"
	}
	listed.Apply(run, explore.IDs())
	return finish(cmd, f.run.out, run)
}
