package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/judge/family"
	"github.com/conform/conform/internal/run/catalogue"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/known"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/target/simulated"
	"github.com/conform/conform/internal/text"
	"github.com/conform/conform/reports"
)

// plan is what a subcommand wants run.
type plan struct {
	checks []check.Check
	// env's Seed comes from the flags, if the subcommand has --seed.
	env    check.Env
	target result.Target
	// jobs, cases and exclusiveCases apply where the flags are silent.
	jobs, cases, exclusiveCases int
	// catalogue is every id that a known-failures file may name, and patterns are what selected the checks.
	catalogue, patterns []string
	// probing, if set, holds the probes that find out what the broker lacks.
	probing []check.Check
	// flags name the target in commands to paste, unless target.Flags does.
	flags []string
	// rerun, if set, is the command that repeats any failure. Where replayed is set instead, that is a replay of this file.
	rerun, replayed string
	// notes go into the report.
	notes []string
}

// execute runs a plan, reports on it, and returns what decides the exit code.
func (f *runFlags) execute(cmd *cobra.Command, p plan) error {
	listed, previous, err := f.prepare()
	if err != nil {
		return err
	}
	if p.checks, err = catalogue.Skip(p.checks, p.catalogue, f.skip); err != nil {
		return fmt.Errorf("--skip: %w", err)
	}
	p.probing, _ = catalogue.Skip(p.probing, p.catalogue, f.skip)
	p.target.Profile, p.target.Flags = p.env.Profile.Name, cmp.Or(p.target.Flags, shellescape.QuoteCommand(p.flags))
	if f.profile.given {
		p.target.Flags = strings.TrimSpace(p.target.Flags + " --profile " + p.target.Profile)
	}
	if p.replayed != "" {
		p.rerun = strings.TrimSpace("conform replay " + shellescape.Quote(p.replayed) + " " + p.target.Flags)
	}
	display := newProgressDisplay(cmd.ErrOrStderr(), f.duration)
	config := f.config(cmd, p)
	config.Known, config.Updated, config.KnownDefects, config.Observer = listed, previous, f.knownDefects, display

	_, _ = fmt.Fprintf(cmd.OutOrStdout(), "%s\n\n", text.Line(header(p, config)))
	run := runner.Run(cmd.Context(), config, p.checks)
	display.Stop()

	run.Command, run.Target, run.Options = cmd.Name(), p.target, options(p, config)
	run.Options.Skip = slices.Sorted(slices.Values(f.skip))
	run.Notes = append(p.notes, run.Notes...)
	if caveat := p.env.Profile.Caveat(p.target.Product, p.target.Version); caveat != "" {
		run.Notes = append(run.Notes, caveat)
	}
	var writeErr error
	if f.writeKnown != "" {
		writeErr = text.WriteFile(f.writeKnown, previous.Updated(run, p.catalogue))
	}
	if listed.Apply(run, p.catalogue); f.allowFixed {
		known.AllowFixed(run)
	}
	f.addReruns(run, p)
	if err := finish(cmd, f.out, run); writeErr == nil {
		return err
	}
	return writeErr
}

// prepare reads the known-failures files and tries the output folder, so that a mistake there does not cost a run.
func (f *runFlags) prepare() (listed, previous *known.List, err error) {
	if listed, err = known.Read(f.known); err != nil {
		return nil, nil, fmt.Errorf("--known: %w", err)
	}
	if previous, err = known.Read(f.writeKnown); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fmt.Errorf("--write-known: %w", err)
	}
	if f.writeKnown != "" {
		if err := tryFolder("--write-known", filepath.Dir(f.writeKnown)); err != nil {
			return nil, nil, err
		}
	}
	return listed, previous, tryFolder("--out", f.out)
}

// tryFolder makes the folder that a flag names, and makes sure that it takes files.
func tryFolder(flag, dir string) error {
	if dir == "" {
		return errors.New(flag + " is empty; give a folder")
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	trial, err := os.CreateTemp(dir, ".draft-")
	if err != nil {
		return fmt.Errorf("%s: cannot write into %s: %w", flag, dir, errors.Unwrap(err))
	}
	return errors.Join(trial.Close(), os.Remove(trial.Name()))
}

func (f *runFlags) config(cmd *cobra.Command, p plan) runner.Config {
	config := runner.Config{
		Env: p.env, Cases: cmp.Or(f.cases, p.cases), ExclusiveCases: cmp.Or(f.cases, p.exclusiveCases), Duration: f.duration,
		Jobs: cmp.Or(f.jobs, p.jobs), Shard: result.Shard(f.shard), FailFast: f.failFast, NoShrink: f.noShrink, Catalogue: p.probing,
	}
	if cmd.Flags().Lookup("candidates") != nil {
		config.Env.Candidates = cmp.Or(f.candidates, defaultCandidates(p, f.duration))
	}
	config.KeepVariants = f.writeKnown != ""
	if cmd.Flags().Lookup("seed") != nil {
		config.Env.Seed = uint64(f.seed)
	}
	if cmd.Flags().Changed("case") {
		config.Index, config.Cases = &f.index, 0
	}
	if p.probing != nil && f.duration == 0 {
		if config.HurryAfter = hurryAfter; f.jobs == 0 {
			config.SpareJobs = 3 * config.Jobs
		}
		// Whoever says how many cases to run gets them all.
		switch {
		case f.cases > 0:
		case f.writeKnown != "":
			config.Allowance = runner.Thorough
		default:
			config.Allowance = runner.Quick
		}
	}
	if f.duration > 0 {
		config.Cases, config.Overtime = 0, overtime
	}
	// Whoever asks for one case wants to see what happened in it.
	if len(p.checks) == 1 && (!p.checks[0].Family || config.Index != nil) {
		config.Env.KeepHistory = true
	}
	return config
}

// defaultCandidates searches wherever that pays. In simulation, running a case costs little more than choosing it.
func defaultCandidates(p plan, duration time.Duration) int {
	if p.target.Simulated && duration == 0 {
		return 1
	}
	return family.Candidates
}

func header(p plan, config runner.Config) string {
	parts := []string{p.target.Name()}
	if p.target.Address != "" {
		parts[0] += " at " + p.target.Address
	}
	if p.target.Profile != "" {
		parts = append(parts, "profile "+p.target.Profile)
	}
	if !p.env.Level.Includes(feature.LevelRabbitMQ) {
		parts = append(parts, "level "+string(p.env.Level))
	}
	if p.rerun == "" {
		parts = append(parts, fmt.Sprint("seed ", config.Env.Seed))
	}
	if config.Shard.Count > 0 {
		parts = append(parts, "shard "+config.Shard.String())
	}
	return strings.Join(parts, ", ")
}

func options(p plan, config runner.Config) result.Options {
	o := result.Options{Patterns: slices.Sorted(slices.Values(p.patterns)), Level: string(p.env.Level), Cases: config.Cases}
	if !p.target.Client {
		o.Without = (feature.Available(p.env.Level, 0) &^ p.env.Features).Names()
	}
	if config.Env.Candidates > 1 {
		o.Candidates = config.Env.Candidates
	}
	if config.Duration > 0 {
		o.Duration = config.Duration.String()
	}
	return o
}

// addReruns gives each failure the command that runs its one case again.
func (f *runFlags) addReruns(run *result.Run, p plan) {
	var scope []string
	if run.Target.Flags != "" {
		scope = append(scope, run.Target.Flags)
	}
	if !p.env.Level.Includes(feature.LevelRabbitMQ) {
		scope = append(scope, "--level", run.Options.Level)
	}
	if len(run.Options.Without) > 0 {
		scope = append(scope, "--without", strings.Join(run.Options.Without, ","))
	}
	for _, r := range run.Results {
		for _, failures := range [][]result.Failure{r.Failures, r.Warnings} {
			for i, failure := range failures {
				words := []string{"conform", run.Command, shellescape.Quote(r.ID)}
				if r.Family || run.Seed != defaultSeed {
					words = append(words, "--seed", fmt.Sprint(run.Seed))
				}
				if r.Family {
					words = append(words, "--case", fmt.Sprint(failure.Case))
				}
				// With the number spelt out, the command gives the same case when its URL is left out.
				if candidates := max(run.Options.Candidates, 1); r.Family && run.Command == "run" && (candidates > 1 || !p.target.Simulated) {
					words = append(words, "--candidates", fmt.Sprint(candidates))
				}
				if failure.Check == result.ListedButPassed {
					words = append(words, "--known", shellescape.Quote(f.known))
				}
				failures[i].Rerun = cmp.Or(p.rerun, strings.Join(append(words, scope...), " "))
			}
		}
	}
}

// finish writes a run's reports, prints its failures and verdict, and returns what decides the exit code.
func finish(cmd *cobra.Command, dir string, run *result.Run) error {
	run.Conform = simulated.BuildVersion()
	result.Settle(run)
	verdict, why := result.Judge(run)
	return publish(cmd, dir, verdict, why, run)
}

func publish(cmd *cobra.Command, dir string, verdict result.Verdict, why string, runs ...*result.Run) error {
	if err := reports.Publish(cmd.OutOrStdout(), dir, runs...); err != nil {
		return err
	}
	_, _ = fmt.Fprintln(cmd.OutOrStdout(), "report", text.Line(filepath.Join(dir, "index.html")))
	return exitFor(verdict, why)
}

// exitFor returns what decides the exit code.
func exitFor(verdict result.Verdict, why string) error {
	switch verdict {
	case result.Broken:
		return errFailed
	case result.Undecided:
		return errors.New("no verdict: " + why)
	}
	return nil
}
