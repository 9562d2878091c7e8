package planted_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/judge/causes"
	"github.com/conform/conform/internal/judge/family"
	"github.com/conform/conform/internal/run/catalogue"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/known"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/scenario/file"
)

var (
	triples     = flag.Int("triples", 10, "how many random triples of bugs to plant")
	tripleSeed  = flag.Uint64("triple-seed", 4, "the seed from which the triples are drawn")
	tripleCases = flag.Int("triple-cases", 24, "the cases of each family in a run with three bugs")
	oddBugs     = flag.Bool("odd-bugs", true, "draw only every second bug, on which the grouping of causes was not tuned")
)

// mixture is several bugs in one broker, and the run that found them.
type mixture struct {
	bugs   []bug
	checks []check.Check
	config runner.Config
	run    *result.Run
}

func together(bugs ...bug) (all bug) {
	for _, b := range bugs {
		all.name, all.hooks = strings.TrimSpace(all.name+" "+b.name), append(all.hooks, b.hooks...)
	}
	return all
}

func mix(ctx context.Context, checks []check.Check, cases int, bugs ...bug) *mixture {
	m := &mixture{bugs: bugs, checks: checks, config: defaultRun(plant(ctx, together(bugs...)))}
	m.config.Cases, m.config.FailFast, m.config.NoShrink, m.config.KeepVariants = cases, false, false, true
	// A search for each seed and set of detected features would take minutes.
	m.config.Env.Candidates = 1
	m.run = runner.Run(ctx, m.config, checks)
	causes.Assign(m.run)
	return m
}

// culprits are the bugs that each alone make a failure's case fail. There are none if it takes two at once.
func (m *mixture) culprits(ctx context.Context, member result.Member) (names []string) {
	for _, b := range m.bugs {
		env := plant(ctx, b)
		var outcome check.Outcome
		if member.Result.Family {
			s, err := file.Parse(member.Name(), []byte(member.Failure.Scenario))
			Expect(err).NotTo(HaveOccurred())
			outcome = family.Run(ctx, env, s)
		} else {
			env.Seed = runner.CaseSeed(m.run.Seed, member.Result.ID, 0)
			outcome = m.checks[slices.IndexFunc(m.checks, func(c check.Check) bool { return c.ID == member.Result.ID })].Run(ctx, env)
		}
		if len(outcome.Failures) > 0 {
			names = append(names, b.name)
		}
	}
	return names
}

// grouping is how well a run's causes match its bugs.
type grouping struct {
	causes, failures int
	// buried are the bugs with failures of their own that are behind no cause, and strays counts the failures that are
	// in the cause of another bug. A cause's bug is the one that explains most of its failures.
	buried []string
	strays int
	// foreign counts the strays whose bug is of another area, such as routing, than the bug of their cause.
	foreign int
}

func areasOf(names []string) (areas []string) {
	for _, name := range names {
		areas = append(areas, path.Dir(name))
	}
	slices.Sort(areas)
	return slices.Compact(areas)
}

func (m *mixture) grouping(ctx context.Context) grouping {
	g, seen, behind := grouping{causes: len(m.run.Causes)}, map[string]bool{}, map[string]bool{}
	for _, cause := range result.OpenCauses(m.run) {
		explains, inArea, attributed, most, mostInArea := map[string]int{}, map[string]int{}, 0, 0, 0
		for _, member := range cause.Members {
			names := m.culprits(ctx, member)
			for _, name := range names {
				explains[name]++
				seen[name], most = seen[name] || len(names) == 1, max(most, explains[name])
			}
			for _, area := range areasOf(names) {
				inArea[area]++
				mostInArea = max(mostInArea, inArea[area])
			}
			attributed += min(len(names), 1)
		}
		for name, count := range explains {
			behind[name] = behind[name] || count == most
		}
		g.failures, g.strays, g.foreign = g.failures+attributed, g.strays+attributed-most, g.foreign+attributed-mostInArea
		GinkgoWriter.Printf("  %s: %s; %d failures, of %v\n", cause.ID, cause.Summary, len(cause.Members), explains)
	}
	for _, b := range m.bugs {
		if seen[b.name] && !behind[b.name] {
			g.buried = append(g.buried, b.name)
		}
	}
	return g
}

// listing gives the run's settings, with the known-failures file that is written from it.
func (m *mixture) listing() runner.Config {
	var none *known.List
	list, err := known.Parse("known.txt", none.Updated(m.run, catalogue.IDs(m.checks)))
	Expect(err).NotTo(HaveOccurred())
	config := m.config
	config.Known, config.NoShrink, config.KeepVariants = list, true, false
	return config
}

// unlistedWithSeed returns what that file lets through with another seed. A fixed case is the same for every seed.
func (m *mixture) unlistedWithSeed(ctx context.Context, seed uint64) []string {
	config := m.listing()
	config.Env.Seed = seed
	return failuresOf(ctx, config, slices.DeleteFunc(slices.Clone(m.checks), func(c check.Check) bool { return !c.Family }))
}

// unlistedWithBug returns what it lets through with one more bug.
func (m *mixture) unlistedWithBug(ctx context.Context, fourth bug) []string {
	config := m.listing()
	config.Env.Target, config.FailFast, config.Cases = plant(ctx, together(append(slices.Clone(m.bugs), fourth)...)).Target, true, 100
	return slices.DeleteFunc(failuresOf(ctx, config, m.checks), func(name string) bool { return strings.HasSuffix(name, result.ListedButPassed) })
}

var _ = Describe("three bugs at once", func() {
	It("are three causes, worst first, whose known-failures file holds for another seed and not for a fourth bug", func(ctx context.Context) {
		checks, err := catalogue.Select(catalogue.All(), []string{"scenario/routing", "routing/topic", "queue/bind", "queue/unbind", "content/property"})
		Expect(err).NotTo(HaveOccurred())
		m := mix(ctx, checks, 15, named("protocol/missing-bind-target-is-406"), named("content/app-id-is-dropped"), named("routing/hash-needs-a-word"))
		Expect(m.run.Causes).To(HaveExactElements(
			And(HaveField("Severity", result.Loss), HaveField("Summary", ContainSubstring("# in a topic binding"))),
			And(HaveField("Severity", result.Corruption), HaveField("Summary", ContainSubstring("app-id"))),
			And(HaveField("Severity", result.Detail), HaveField("Summary", ContainSubstring("406 where 404")))))
		Expect(m.grouping(ctx).strays).To(BeZero())
		Expect(m.unlistedWithSeed(ctx, 2)).To(BeEmpty())
		Expect(m.unlistedWithBug(ctx, named("routing/unbind-with-arguments-misses"))).NotTo(BeEmpty())
	})

	It("are at most six causes in most random triples, and their known-failures files mostly hold", Label("long"), func(ctx context.Context) {
		bugs, random := allBugs(), rand.New(rand.NewPCG(*tripleSeed, 0))
		if *oddBugs {
			bugs = slices.DeleteFunc(bugs, func(b bug) bool {
				return slices.IndexFunc(allBugs(), func(a bug) bool { return a.name == b.name })%2 == 0
			})
		}
		var clear, unmixed, apart, catches, strays, failures int
		count := func(n *int, met bool) { *n += when(met, 1, 0) }
		var holding []*mixture
		for range *triples {
			drawn := random.Perm(len(bugs))
			m := mix(ctx, catalogue.All(), *tripleCases, bugs[drawn[0]], bugs[drawn[1]], bugs[drawn[2]])
			GinkgoWriter.Println(together(m.bugs...).name)
			g := m.grouping(ctx)
			withFourth := m.unlistedWithBug(ctx, bugs[drawn[3]])
			GinkgoWriter.Printf("  %+v; with %s: %v\n", g, bugs[drawn[3]].name, withFourth)
			count(&clear, g.causes <= 6 && len(g.buried) == 0)
			count(&unmixed, g.strays == 0)
			count(&apart, g.foreign == 0)
			count(&catches, len(withFourth) > 0)
			strays, failures, holding = strays+g.strays, failures+g.failures, append(holding, m)
		}
		// One seed at a time, so that the triples share the search for its cases.
		for seed := uint64(2); seed <= 6; seed++ {
			holding = slices.DeleteFunc(holding, func(m *mixture) bool {
				unlisted := m.unlistedWithSeed(ctx, seed)
				GinkgoWriter.Printf("seed %d, %s: %v\n", seed, together(m.bugs...).name, unlisted)
				return len(unlisted) > 0
			})
		}
		holds := len(holding)
		AddReportEntry(fmt.Sprintf("of %d triples, %d have at most six causes and one for each bug, and %d no failure in another bug's cause "+
			"(%d of %d failures are), %d none in that of a bug of another area; the file holds for five other seeds in %d, and a fourth bug fails in %d",
			*triples, clear, unmixed, strays, failures, apart, holds, catches))
		// The aim is nine in ten for each, and any ten triples may fall a little short. docs/measurements.md has the figures.
		Expect(min(catches, apart)).To(BeNumerically(">=", *triples*9/10))
		Expect(min(clear, unmixed, holds)).To(BeNumerically(">=", *triples*8/10))
		Expect(strays).To(BeNumerically("<=", failures/40))
	})
})
