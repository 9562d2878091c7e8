package planted_test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/judge/family"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/remote"
	"github.com/conform/conform/internal/testkit"
)

var strikesPerBug = flag.Int("strikes", 8, "how many visible strikes each bug that strikes once makes, each in a run of its own")

// onRealClock is the environment of a run in which a bug strikes once: before the broker at CONFORM_URL, or else
// before the reference broker, which the run takes for a real one.
func onRealClock(b rareBug, skip int) (check.Env, *strike) {
	s := &strike{skip: skip}
	planted := bug{hooks: b.hooks(s)}
	if brokerURL == "" {
		return testkit.Env(testkit.SeemsReal(simulatedWith(planted))), s
	}
	proxied, err := remote.New(startProxy(planted), profile.Default())
	Expect(err).NotTo(HaveOccurred())
	return testkit.Env(proxied), s
}

// visibleStrike is one that fails its case on the virtual clock, where the judges know exactly when all is at rest.
type visibleStrike struct {
	scenario *scenario.Scenario
	skip     int
	victim   string
	name     string
	// onTheWire means that a client can see it by itself, with no reference broker to say what a limit or a TTL removed.
	onTheWire bool
}

// withInfo is a target that describes itself otherwise.
type withInfo struct {
	target.Target
	info target.Info
}

func (w withInfo) Info() target.Info { return w.info }

// victimIfFails runs a case on the virtual clock, and returns what the bug struck if the case fails for it.
func victimIfFails(ctx context.Context, b rareBug, v visibleStrike, compared bool) string {
	s := &strike{skip: v.skip}
	on := simulatedWith(bug{hooks: b.hooks(s)})
	info := on.Info()
	// A storm's parts run into each other, as they do on a real clock.
	info.Reference, info.ExactRest = !compared, v.scenario.Mode == scenario.Lockstep
	env := testkit.Env(withInfo{on, info})
	// A failure would otherwise run again for the broker's notes, and find the strike spent.
	env.KeepHistory = true
	return when(len(family.Run(ctx, env, v.scenario).Failures) > 0, s.struck(), "")
}

func visibleStrikes(ctx context.Context, b rareBug, count int) (found []visibleStrike) {
	const mostCases = 2000
	families, env := family.All(), testkit.Env(testkit.Reference)
	for index := 0; index < mostCases && len(found) < count; index++ {
		f := families[index%len(families)]
		env.Index, env.Seed = index, runner.CaseSeed(1, f.ID, index)
		v := visibleStrike{scenario: f.Case(context.Background(), env), skip: index / len(families) % 4, name: fmt.Sprint(b.name, ", ", f.ID, " --case ", index)}
		if v.scenario.Controls() != 0 {
			continue
		}
		if v.victim = victimIfFails(ctx, b, v, true); v.victim != "" {
			v.onTheWire = v.scenario.Mode == scenario.Storm || victimIfFails(ctx, b, v, false) != ""
			found = append(found, v)
		}
	}
	return found
}

// tally counts how the runs ended in which a visible strike came.
type tally struct {
	mutex                                   sync.Mutex
	failed, warned, tooSlow, forked, silent int
}

func (t *tally) add(v visibleStrike, outcome check.Outcome) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	isOnce := func(f check.Failure) bool { return f.Once && f.History != nil && f.Reproducer != nil }
	switch at := slices.IndexFunc(outcome.Warnings, isOnce); {
	case slices.ContainsFunc(outcome.Failures, isOnce):
		t.failed++
	case at >= 0:
		t.warned++
		GinkgoWriter.Printf("only a warning: %s, victim %q: %s, marks %v\n", v.name, v.victim, outcome.Warnings[at].Check, outcome.Marks)
	case slices.Contains(outcome.Marks, attempts.MarkTooSlow):
		t.tooSlow++
		GinkgoWriter.Printf("too slow to judge: %s, victim %q\n", v.name, v.victim)
	case slices.Contains(outcome.Marks, family.MarkForked):
		// After a fork nothing tells a real clock that the broker is at rest, so some orders cannot be shown to be wrong.
		t.forked++
		GinkgoWriter.Printf("no word after a fork: %s, victim %q\n", v.name, v.victim)
	default:
		t.silent++
		GinkgoWriter.Printf("no word: %s, victim %q, marks %v\n", v.name, v.victim, outcome.Marks)
	}
}

func (t *tally) print(name string) {
	GinkgoWriter.Printf("%-36s %3d failed %3d warned %3d too slow %3d silent\n", name, t.failed, t.warned, t.tooSlow, t.silent)
}

var _ = It("fails nearly every run in which a bug strikes once where a client can see it, and passes none without a word unless it forked", func(ctx context.Context) {
	tallies := make([]tally, len(rareBugs))
	var onTheWire tally
	var runs errgroup.Group
	runs.SetLimit(when(brokerURL == "", 1, 24))
	for i, b := range rareBugs {
		for _, v := range visibleStrikes(ctx, b, *strikesPerBug) {
			env, s := onRealClock(b, v.skip)
			runs.Go(func() error {
				// In a storm the strike may fall elsewhere than on the virtual clock, where nothing says that it shows.
				if outcome := family.Run(ctx, env, v.scenario); s.struck() == v.victim {
					if tallies[i].add(v, outcome); v.onTheWire {
						onTheWire.add(v, outcome)
					}
				}
				return nil
			})
		}
	}
	Expect(runs.Wait()).To(Succeed())
	var all tally
	for i, b := range rareBugs {
		t := &tallies[i]
		t.print(b.name)
		all.failed, all.warned, all.tooSlow, all.silent = all.failed+t.failed, all.warned+t.warned, all.tooSlow+t.tooSlow, all.silent+t.silent
	}
	all.print("all")
	onTheWire.print("those that show on the wire alone")
	for i, b := range rareBugs {
		Expect(tallies[i].failed).To(BeNumerically(">", 0), b.name)
	}
	Expect(all.silent).To(BeZero())
	// The sample is small, and changes with the generators.
	Expect(100 * onTheWire.failed / (onTheWire.failed + onTheWire.warned + onTheWire.tooSlow + onTheWire.forked)).To(BeNumerically(">=", 90))
})

var _ = DescribeTable("a replay in which a bug strikes once fails, says that it did not repeat, and keeps the history through shrinking",
	func(ctx context.Context, bugName, broken string) {
		s := testkit.Parse(`steps: [declare-queue: {queue: q}, confirm, {publish: {key: q, delivery-mode: 2}, repeat: 4}, await-confirms,
  consume: {queue: q}, expect: {body: m1}, expect: {body: m2}, expect: {body: m3}, expect: {body: m4}]`)
		env, _ := onRealClock(rareBugs[slices.IndexFunc(rareBugs, func(b rareBug) bool { return b.name == bugName })], 1)
		replay := check.Check{ID: "replay", Run: func(ctx context.Context, env check.Env) check.Outcome { return family.Run(ctx, env, s) }}
		verdict := runner.Run(ctx, runner.Config{Env: env}, []check.Check{replay}).Results[0]
		Expect(verdict.Status).To(Equal(result.Failed))
		Expect(verdict.Failures).To(ContainElement(And(
			HaveField("Check", broken), HaveField("Once", true), HaveField("Message", ContainSubstring("did not repeat")),
			HaveField("Steps", HaveLen(len(s.Steps))), HaveField("Timeline", Not(BeNil())),
		)))
	},
	Entry(nil, "a confirmed message is lost", "confirmed-is-kept"),
	Entry(nil, "two deliveries are swapped", "first-in-first-out"),
	Entry(nil, "a confirm is swallowed", "each-publish-gets-a-verdict"),
)
