package planted_test

import (
	"context"
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/conform/conform/internal/judge/family"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/testkit"
)

var (
	releaseScenarios = flag.String("release-scenarios", "", "the folder that .ci/release-scenarios filled")
	catchingCases    = flag.Int("catching-cases", 100, "how many cases of each family BenchmarkCatching tries")
	catchingSeeds    = flag.Int("catching-seeds", 5, "how many seeds it tries")
)

// numbered is a case, with its index in its family.
type numbered struct {
	*scenario.Scenario
	index int
}

// inOrderOfRun lists cases as a real broker gets them: the families take turns, and those that restart it come last.
func inOrderOfRun(families []family.Family, draw func(f family.Family, index int) *scenario.Scenario) (cases []numbered) {
	for _, reboots := range []bool{false, true} {
		for index := range *catchingCases {
			for _, f := range families {
				if f.Reboots == reboots && !f.SetsPolicies {
					cases = append(cases, numbered{draw(f, index), index})
				}
			}
		}
	}
	return cases
}

func searchedCases(seed uint64) []numbered {
	env := testkit.Env(simulatedWith(bug{}))
	env.RunSeed, env.Candidates = seed, family.Candidates
	return inOrderOfRun(family.All(), func(f family.Family, index int) *scenario.Scenario {
		env.Index, env.Seed = index, runner.CaseSeed(seed, f.ID, index)
		return f.Case(context.Background(), env)
	})
}

func releasedCases(seed uint64) []numbered {
	var families []family.Family
	for _, name := range []string{"routing", "dead-letter", "ttl", "priority", "requeue", "confirms", "mixed", "crash"} {
		families = append(families, family.Family{ID: "scenario/" + name, Reboots: name == "crash"})
	}
	return inOrderOfRun(families, func(f family.Family, index int) *scenario.Scenario {
		s, err := file.Read(filepath.Join(*releaseScenarios, fmt.Sprint(seed), f.ID, strconv.Itoa(index)+".yaml"))
		if err != nil {
			panic(err)
		}
		return s
	})
}

// catch is what it took to catch one bug with one seed. If none did, cases is all that there were.
type catch struct {
	cases, steps      int
	caught, withinTen bool
}

func catchIn(env check.Env, cases []numbered) (c catch) {
	const ten = 10
	for _, s := range cases {
		switch {
		case !c.caught:
			c.cases, c.steps = c.cases+1, c.steps+len(s.Steps)
		case s.index >= ten:
			continue
		}
		if len(family.Run(context.Background(), env, s.Scenario).Failures) == 0 {
			continue
		}
		if c.caught, c.withinTen = true, s.index < ten; c.withinTen {
			return c
		}
	}
	return c
}

func median(catches []catch, figure func(catch) int) float64 {
	var all []int
	for _, c := range catches {
		all = append(all, figure(c))
	}
	slices.Sort(all)
	return float64(all[(len(all)-1)/2]+all[len(all)/2]) / 2
}

// BenchmarkCatching counts the generated cases that it takes to catch each planted bug, beside those of a release.
// It leaves out the older bugs that neither catches with any seed, and lists them. A fresh bug has a witness, so it counts.
func BenchmarkCatching(b *testing.B) {
	sources := []func(uint64) []numbered{searchedCases}
	if *releaseScenarios != "" {
		sources = append(sources, releasedCases)
	}
	bugs := slices.Concat(allBugs(), freshBugs)
	catches := make([][2][]catch, len(bugs))
	for seed := range uint64(*catchingSeeds) {
		for side, source := range sources {
			cases := source(seed + 1)
			for i, planted := range bugs {
				catches[i][side] = append(catches[i][side], catchIn(testkit.Env(simulatedWith(planted)), cases))
			}
		}
	}
	for side, name := range []string{"today", "the release"}[:len(sources)] {
		var all, fresh []catch
		for i, planted := range bugs {
			switch reached := slices.ContainsFunc(slices.Concat(catches[i][:]...), func(c catch) bool { return c.caught }); {
			case i >= len(allBugs()):
				all, fresh = append(all, catches[i][side]...), append(fresh, catches[i][side]...)
			case reached:
				all = append(all, catches[i][side]...)
			case side == 0:
				fmt.Println("no scenario catches", planted.name)
			}
			if *report {
				fmt.Println(name+":", planted.name, catches[i][side])
			}
		}
		fmt.Printf("%s, all bugs: %s\n%s, fresh bugs: %s\n", name, summary(all), name, summary(fresh))
	}
	b.ReportMetric(0, "ns/op")
}

func (c catch) String() string { return strconv.Itoa(c.cases) + when(c.caught, "", "+") }

func summary(catches []catch) string {
	withinTen := len(slices.DeleteFunc(slices.Clone(catches), func(c catch) bool { return !c.withinTen }))
	return fmt.Sprintf("%d; a median of %.1f cases and %.0f steps; ten cases of each family catch %.1f%%", len(catches) / *catchingSeeds,
		median(catches, func(c catch) int { return c.cases }), median(catches, func(c catch) int { return c.steps }), 100*float64(withinTen)/float64(len(catches)))
}
