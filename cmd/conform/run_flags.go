package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/conform/conform/internal/run/result"
)

const (
	defaultSeed   = 1
	maxJobs       = 1024
	maxCandidates = 1000
	maxCases      = 1_000_000_000_000
)

// runFlags are the options of every subcommand that runs a catalogue. The zero value runs each check once.
type runFlags struct {
	profile      profileFlag
	skip         []string
	seed         seedFlag
	cases        int
	candidates   int
	duration     time.Duration
	index        int
	jobs         int
	shard        shardFlag
	failFast     bool
	noShrink     bool
	known        string
	knownDefects bool
	allowFixed   bool
	writeKnown   string
	out          string
}

func (f *runFlags) add(cmd *cobra.Command) {
	f.seed = defaultSeed
	flags := cmd.Flags()
	flags.SortFlags = false
	addSkipFlag(cmd, &f.skip)
	addProfileFlag(cmd, &f.profile)
	flags.Var(&f.seed, "seed", "draw all cases from the seed `N`, or from a new one with \"random\"")
	flags.IntVar(&f.cases, "cases", 0, "run `N` cases of each scenario family (the default depends on the target)")
	flags.DurationVar(&f.duration, "duration", 0, "explore the families until `D` has passed, such as 10m")
	flags.IntVar(&f.index, "case", 0, "run only the case of index `I` in each family")
	flags.IntVar(&f.jobs, "jobs", 0, "run `N` cases at a time (the default depends on the target)")
	flags.Var(&f.shard, "shard", "run only part `I/N` of the cases; conform report merges the parts")
	flags.BoolVar(&f.failFast, "fail-fast", false, "end at the first failure that is not known")
	flags.BoolVar(&f.noShrink, "no-shrink", false, "report failing scenarios as they were generated")
	addKnownFlag(cmd, &f.known)
	flags.BoolVar(&f.allowFixed, "allow-fixed", false, "pass even if a case that --known lists has begun to pass")
	flags.StringVar(&f.writeKnown, "write-known", "", "create or update `FILE` to list this run's failures")
	addOutFlag(cmd, &f.out)
	for _, name := range []string{"seed", "cases", "duration", "case", "jobs", "shard"} {
		_ = cmd.RegisterFlagCompletionFunc(name, cobra.NoFileCompletions)
	}
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return f.validate(cmd) }
}

func (f *runFlags) validate(cmd *cobra.Command) error {
	given := cmd.Flags().Changed
	switch {
	case given("cases") && given("duration"):
		return errors.New("give --cases or --duration, not both")
	case given("case") && (given("cases") || given("duration") || given("shard")):
		return errors.New("--case runs one case, so it goes with none of --cases, --duration and --shard")
	case given("cases") && (f.cases < 1 || f.cases > maxCases):
		return fmt.Errorf("--cases must be from 1 to %d", maxCases)
	case f.index < 0 || f.index > maxCases:
		return fmt.Errorf("--case must be from 0 to %d", maxCases)
	case given("duration") && f.duration <= 0:
		return errors.New("--duration must be more than 0, such as 30s or 10m")
	case given("candidates") && (f.candidates < 1 || f.candidates > maxCandidates):
		return fmt.Errorf("--candidates must be from 1 to %d", maxCandidates)
	case given("jobs") && (f.jobs < 1 || f.jobs > maxJobs):
		return fmt.Errorf("--jobs must be from 1 to %d", maxJobs)
	}
	return nil
}

type seedFlag uint64

func (s *seedFlag) Set(value string) error {
	if strings.EqualFold(value, "random") {
		// Short enough to type, and exact in any JSON reader.
		*s = seedFlag(rand.Uint32())
		return nil
	}
	seed, err := strconv.ParseUint(strings.TrimSpace(value), 10, 64)
	if err != nil {
		return errors.New(`a seed is a whole number from 0, or "random"`)
	}
	*s = seedFlag(seed)
	return nil
}

func (s *seedFlag) String() string { return strconv.FormatUint(uint64(*s), 10) }
func (s *seedFlag) Type() string   { return "seed" }

type shardFlag result.Shard

func (s *shardFlag) Set(value string) error {
	first, second, _ := strings.Cut(value, "/")
	index, _ := strconv.Atoi(strings.TrimSpace(first))
	count, _ := strconv.Atoi(strings.TrimSpace(second))
	if index < 1 || index > count || count > result.MaxShards {
		return fmt.Errorf("a shard is I/N, such as 1/4, with I from 1 to N and N up to %d", result.MaxShards)
	}
	*s = shardFlag{Index: index, Count: count}
	return nil
}

func (s *shardFlag) String() string {
	if s.Count == 0 {
		return ""
	}
	return result.Shard(*s).String()
}

func (s *shardFlag) Type() string { return "shard" }
