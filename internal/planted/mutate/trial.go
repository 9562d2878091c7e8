package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/judge/family"
	"github.com/conform/conform/internal/planted/mutate/mutant"
	"github.com/conform/conform/internal/run/catalogue"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/target/simulated"
)

const (
	runSeed = 1
	// familyCases is the default on a real broker. The other profiles differ in little, and get only the first cases.
	familyCases, otherProfileCases = 100, 20
)

// job is one case of a run.
type job struct {
	check     string
	generated bool
	env       check.Env
	run       func(context.Context, check.Env) check.Outcome
	// hash and work are what it gives and takes on the sound broker.
	hash uint64
	work int
}

func (j *job) String() string {
	return fmt.Sprintf("case %d of %s under %s", j.env.Index, j.check, j.env.Profile.Name)
}

// play runs the job on the mutant, and marks the mutants that it touches. A broker that panics or hangs has failed.
func (j *job) play(id int, touched []bool) (hash uint64, failed bool) {
	const timesAsMuch, anyCase = 20, 200_000
	if mutant.Worked, mutant.MostWork = 0, math.MaxInt; id != mutant.None {
		mutant.MostWork = timesAsMuch*j.work + anyCase
	}
	defer func() {
		failed = recover() != nil || failed
		mutant.MostWork = 0
	}()
	env := j.env
	env.Target = mutated{env.Target, id, touched}
	outcome := j.run(context.Background(), env)
	return outcome.Hash, len(outcome.Failures) > 0
}

// jobsOf gives the cases of a run on a broker with that profile.
func jobsOf(p profile.Profile, cases int) (jobs []*job) {
	broker, families := simulated.New(simulated.Options{Profile: p}), family.All()
	env := check.Env{
		Target: broker, Reference: broker, Profile: p, Level: feature.LevelRabbitMQ, Features: feature.Available(feature.LevelRabbitMQ, 0),
		RunSeed: runSeed, Candidates: family.Candidates,
	}
	var searches sync.WaitGroup
	defer searches.Wait()
	for _, c := range catalogue.All() {
		first := len(jobs)
		at := slices.IndexFunc(families, func(f family.Family) bool { return f.ID == c.ID })
		for env.Index = 0; runner.SkipReason(c, env) == "" && (at < 0 && env.Index == 0 || at >= 0 && env.Index < cases); env.Index++ {
			env.Seed = runner.CaseSeed(runSeed, c.ID, env.Index)
			jobs = append(jobs, &job{check: c.ID, generated: at >= 0, env: env, run: c.Run})
		}
		if own := jobs[first:]; at >= 0 {
			searches.Go(func() { choose(families[at], own) })
		}
	}
	return jobs
}

// choose gives each job its scenario, so that no search runs on a mutant.
func choose(f family.Family, jobs []*job) {
	for _, j := range jobs {
		s := f.Case(context.Background(), j.env)
		j.run = func(ctx context.Context, env check.Env) check.Outcome { return family.Run(ctx, env, s) }
	}
}

// survey runs the cases of the default, the newest and the oldest profile on the sound broker.
// It returns those that touch each mutant, the earliest first.
func survey(mutants, mostCases int) ([][]*job, error) {
	all, few := profile.All(), min(otherProfileCases, mostCases)
	jobs := slices.Concat(jobsOf(profile.Default(), min(familyCases, mostCases)), jobsOf(all[0], few), jobsOf(all[len(all)-1], few))
	slices.SortStableFunc(jobs, func(a, b *job) int { return cmp.Compare(a.env.Index, b.env.Index) })
	reaching, touched := make([][]*job, mutants), make([]bool, mutants)
	type course struct{ check, touched string }
	taken := map[course]bool{}
	for _, j := range jobs {
		clear(touched)
		hash, failed := j.play(mutant.None, touched)
		if failed {
			return nil, fmt.Errorf("%s fails with no mutant", j)
		}
		j.hash, j.work = hash, mutant.Worked
		// Most fixed cases take the same course under each profile, and once is enough.
		if !j.generated {
			c := course{j.check, flags(touched)}
			if taken[c] {
				continue
			}
			taken[c] = true
		}
		for id := range touched {
			if touched[id] {
				reaching[id] = append(reaching[id], j)
			}
		}
	}
	return reaching, nil
}

// effort is the most cases that one mutant is tried on.
type effort struct{ scenarios, fixedCases int }

// try runs the generated scenarios on a mutant, and then the fixed cases. It repeats no earlier kill.
func try(id int, jobs []*job, most effort, earlier verdict) (verdict, error) {
	result := unreached
	for _, generated := range []bool{true, false} {
		if earlier == killedByScenario || earlier == killedByFixedCase && !generated {
			return earlier, nil
		}
		tried := 0
		for _, j := range jobs {
			if j.generated != generated || generated && tried == most.scenarios || !generated && tried == most.fixedCases {
				continue
			}
			tried++
			switch hash, failed := j.play(id, nil); {
			case failed && generated:
				return killedByScenario, j.recheck()
			case failed:
				return killedByFixedCase, j.recheck()
			case hash != j.hash:
				result = differed
			case result == unreached:
				result = survived
			}
		}
	}
	return result, nil
}

// recheck makes sure that the mutant has left nothing behind in pooled memory that would fail the next one.
func (j *job) recheck() error {
	for range 2 {
		if hash, failed := j.play(mutant.None, nil); hash == j.hash && !failed {
			return nil
		}
		// Two collections empty every pool.
		runtime.GC()
		runtime.GC()
	}
	return fmt.Errorf("%s has changed on the sound broker", j)
}

func flags(set []bool) string {
	text := make([]byte, len(set))
	for i := range set {
		if set[i] {
			text[i] = 1
		}
	}
	return string(text)
}
