package family_test

import (
	"context"
	"flag"
	"fmt"
	"os"

	"github.com/cespare/xxhash/v2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/judge/family"
	"github.com/conform/conform/internal/judge/lockstep"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/scenario/execute"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/simulated"
	"github.com/conform/conform/internal/testkit"
)

var update = flag.Int("update-states", 0, "rewrite the table of reachable states from so many searched cases of each family")

func searchingEnv(p profile.Profile, seed uint64, candidates int) check.Env {
	env := testkit.Env(simulated.New(simulated.Options{Profile: p}))
	env.Profile, env.Reference, env.RunSeed, env.Candidates = p, env.Target, seed, candidates
	return env
}

// reachedBy runs the first cases of every family, which must pass.
func reachedBy(env check.Env, cases int) *states.Set {
	reached := new(states.Set)
	for _, c := range family.Checks() {
		for env.Index = 0; env.Index < cases; env.Index++ {
			env.Seed = uint64(env.Index)
			outcome := c.Run(context.Background(), env)
			Expect(outcome.Failures).To(BeEmpty(), "%s, case %d", c.ID, env.Index)
			if outcome.Trace != nil {
				reached.Take(outcome.Trace)
			}
		}
	}
	return reached
}

// casesOf returns the files of some cases of a family, which it asks for in the order given.
func casesOf(f family.Family, env check.Env, indexes ...int) map[int]string {
	files := map[int]string{}
	for _, env.Index = range indexes {
		env.Seed = runner.CaseSeed(env.RunSeed, f.ID, env.Index)
		data, err := file.Marshal(f.Case(context.Background(), env))
		Expect(err).NotTo(HaveOccurred())
		files[env.Index] = string(data)
	}
	return files
}

var _ = Describe("the search", func() {
	const few = 3
	usual := profile.Default()

	It("gives the same cases in whatever order they are asked for, and others for another seed", func() {
		f := family.All()[3]
		inOrder := casesOf(f, searchingEnv(usual, 1, few), 0, 1, 2, 3, 4, 9)
		// Two further searches make the family forget the first.
		Expect(casesOf(f, searchingEnv(usual, 2, few), 0)[0]).NotTo(Equal(inOrder[0]))
		Expect(casesOf(f, searchingEnv(usual, 3, few), 0)[0]).NotTo(Equal(inOrder[0]))
		Expect(casesOf(f, searchingEnv(usual, 1, few), 9, 3, 4, 0, 2, 1)).To(Equal(inOrder))
	})

	It("gets to a very late case without all those before it", func() {
		late := 1 << 30
		Expect(casesOf(family.All()[4], searchingEnv(usual, 1, 2), late*3/2)).To(HaveEach(ContainSubstring("mode: lockstep")))
	})

	It("stops when the run is cancelled", func() {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		Expect(family.Checks()[0].Run(ctx, searchingEnv(usual, 4, few)).Inconclusive).To(ContainSubstring("canceled"))
	})

	// A change to a recipe, a rule or the search changes these. A new release of Go or of a library must not.
	DescribeTable("gives what it always has for a seed", func(candidates int, want string) {
		digest := xxhash.New()
		for _, f := range family.All() {
			files := casesOf(f, searchingEnv(usual, 1, candidates), 0, 1, 2)
			_, _ = digest.WriteString(files[0] + files[1] + files[2])
		}
		Expect(fmt.Sprintf("%016x", digest.Sum64())).To(Equal(want))
	},
		Entry("when it draws blindly", 1, "731ca04d43ea2389"),
		Entry("when it tries a few candidates", few, "8ad5b1a2de694a8b"),
	)

	It("reaches more states than blind draws, nearly all of which the table knows", func() {
		const cases = 5
		searched, blind := reachedBy(searchingEnv(usual, 1, few), cases), reachedBy(searchingEnv(usual, 1, 1), cases)
		Expect(searched.Count()).To(BeNumerically(">", blind.Count()*5/4))
		unknown := searched.Without(states.Reachable(usual.Name))
		Expect(unknown.Count()).To(BeNumerically("<", searched.Count()/100), "rewrite the table; it lacks %v", unknown.Names())
	})

	It("keeps clear of forks", func() {
		env, forked := searchingEnv(usual, 1, few), 0
		env.Target = untouched
		for _, c := range family.Checks() {
			forked += marksOf(c, env, 5)[family.MarkForked]
		}
		Expect(forked).To(BeNumerically("<=", 2))
	})

	It("learns from a rehearsal nearly all the states that a comparison reaches, and few that it does not", func(ctx context.Context) {
		env := searchingEnv(usual, 1, 1)
		var all, wrong int
		for _, f := range family.All() {
			for env.Seed = range uint64(20) {
				var compared, rehearsed states.Trace
				var inComparison, inRehearsal states.Set
				s := f.Case(ctx, env)
				lockstep.Compare(ctx, lockstep.Brokers{Target: env.Target, Reference: env.Target, Features: env.Features}, s, execute.Options{Trace: &compared})
				lockstep.Rehearser{Model: env.Reference.(target.Model)}.Rehearse(s, &rehearsed, true)
				inComparison.Take(&compared)
				inRehearsal.Take(&rehearsed)
				all, wrong = all+inComparison.Count(), wrong+inComparison.Without(&inRehearsal).Count()+inRehearsal.Without(&inComparison).Count()
			}
		}
		Expect(wrong).To(BeNumerically("<", all/50))
	})
})

var _ = It("rewrites the table of reachable states", func() {
	if *update == 0 {
		Skip("it needs -update-states")
	}
	table := "# Written by go test ./internal/judge/family -ginkgo.focus rewrites -update-states 150\n"
	for _, p := range profile.All() {
		table += reachedBy(searchingEnv(p, 0, family.Candidates), *update).Table(p.Name)
	}
	Expect(os.WriteFile("../../amqp/states/reachable.txt", []byte(table), 0o600)).To(Succeed())
})
