package explore_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/explore"
	"github.com/conform/conform/internal/refbroker/broker"
	"github.com/conform/conform/internal/refbroker/bubble"
	"github.com/conform/conform/internal/target/fault"
	"github.com/conform/conform/simnet"
)

// These are plain Go tests, since their service runs in a synctest bubble.

type unobserved struct{}

func (unobserved) CaseDone(bool) {}
func (unobserved) News(string)   {}

// simulated runs the shop that newShop gives for each run.
func simulated(t *testing.T, newShop func() *shop) explore.Subject {
	return func(_ context.Context, plan explore.Plan) (*explore.Run, error) {
		var recording explore.Recording
		result := bubble.Run(t, bubble.Config{
			Broker: broker.Config{DiskSync: explore.DiskSync}, Shape: simnet.Shape{Latency: time.Millisecond},
			Faults: plan, TimeLimit: time.Minute, Watchdog: time.Minute, Observe: recording.Add,
		}, func(w *bubble.World) {
			s := newShop()
			s.world = w
			s.test()
		})
		run := &explore.Run{Plan: plan, Statuses: result.Faults, History: recording.Stop()}
		if len(result.Failures) > 0 {
			run.Failures = []explore.Failure{{Check: explore.Succeeds, Message: strings.Join(result.Failures, "; ")}}
		}
		return run, nil
	}
}

func search(t *testing.T, runs int, newShop func() *shop) explore.Outcome {
	return searchWith(t, explore.Explorer{Subject: simulated(t, newShop)}, runs, 1)
}

func searchWith(t *testing.T, explorer explore.Explorer, runs int, seed uint64) explore.Outcome {
	g := NewWithT(t)
	explorer.Observer = unobserved{}
	explorer.Baseline, _ = explorer.Subject(t.Context(), nil)
	g.Expect(explorer.Baseline.Failures).To(BeEmpty())
	planner := explore.NewPlanner(explorer.Baseline.History, fault.Survivable(), 200*time.Millisecond, seed)
	outcome, err := explorer.Search(t.Context(), planner, func(started int) bool { return started < runs })
	g.Expect(err).NotTo(HaveOccurred())
	explorer.Investigate(t.Context(), &outcome)
	for _, found := range outcome.Findings {
		t.Logf("%v\n%s", found.Run.Plan, found.Explanation())
	}
	return outcome
}

func names(outcome explore.Outcome) (names []string) {
	for _, found := range outcome.Findings {
		names = append(names, found.Mistake())
	}
	return names
}

func TestEachUsualMistakeIsFoundShrunkAndNamed(t *testing.T) {
	for _, c := range []struct {
		mistake string
		faults  int
		says    string
	}{
		{"published-without-confirms", 1, `order-\d \(orders\) was published at \d+ ms without confirms, and never reached the broker; it is lost`},
		{"confirms-not-restored", 2, `messages for orders had confirms at first`},
		{"nack-ignored", 1, `was published at \d+ ms, and nacked; it is lost`},
		{"not-persistent", 1, `dropped at \d+ ms \(not persistent when the broker stopped\)`},
		{"consumed-without-acks", 1, `no ack`},
		{"acked-before-confirm", 1, `order-\d \(orders\) was acked at \d+ ms, and its follow-up for invoices never reached the broker`},
		{"consumer-never-came-back", 1, `it never reached a consumer`},
		{"never-reconnected", 1, `never reconnected: `},
		{"unconfirmed-not-retried", 1, `never confirmed, and never published again`},
		{"prefetch-not-restored", 1, `had a prefetch of 2, and came back`},
		{"delivered-twice", 1, `delivered again at \d+ ms`},
		{"gives-up-at-start", 1, `gave up at the start`},
	} {
		t.Run(c.mistake, func(t *testing.T) {
			g, outcome := NewWithT(t), search(t, 100, func() *shop { return &shop{bug: c.mistake} })
			g.Expect(outcome.Findings).NotTo(BeEmpty())
			for _, found := range outcome.Findings {
				g.Expect(found.Mistake()).To(Equal(c.mistake))
				g.Expect(found.Run.Plan).To(HaveLen(c.faults))
				g.Expect(found.Repeats).To(Equal(explore.Rate{Failed: 10, Of: 10}))
				g.Expect(found.Explanation()).To(MatchRegexp(c.says))
				g.Expect(explore.IDs()).To(ContainElement(found.ID()))
			}
		})
	}
}

func TestABindingThatIsMadeOnlyOnceIsNamed(t *testing.T) {
	g, outcome := NewWithT(t), search(t, 100, func() *shop { return &shop{bug: "topology-not-restored"} })
	g.Expect(names(outcome)).To(ConsistOf("topology-not-restored"))
	g.Expect(outcome.Findings[0].Run.Plan).To(HaveLen(1))
	g.Expect(outcome.Findings[0].Explanation()).To(MatchRegexp(`price-\d \(prices\) found no queue at`))
}

func TestOneBugGetsOneNameWhereTheWireAllowsSeveral(t *testing.T) {
	for bug, name := range map[string]string{
		"delivered-twice harmless-prefetch-lapse": "delivered-twice",
		"books-without-acks":                      "consumed-without-acks",
	} {
		NewWithT(t).Expect(names(search(t, 40, func() *shop { return &shop{bug: bug} }))).To(ConsistOf(name), bug)
	}
}

func TestAGuessIsExcusedByTheNameThatASearchGaveIt(t *testing.T) {
	outcome := searchWith(t, explore.Explorer{
		Subject: simulated(t, func() *shop { return &shop{bug: "delivered-twice harmless-prefetch-lapse"} }),
		Excused: func(f *explore.Finding) bool { return f.Mistake() == "delivered-twice" },
	}, 20, 1)
	g := NewWithT(t)
	g.Expect(outcome.Findings).To(HaveLen(1))
	g.Expect(outcome.Failed).To(BeZero())
}

func TestARecoveryWithoutConfirmsIsStruckAtOnce(t *testing.T) {
	for seed := range uint64(3) {
		explorer := explore.Explorer{Subject: simulated(t, func() *shop { return &shop{bug: "confirms-not-restored"} })}
		NewWithT(t).Expect(names(searchWith(t, explorer, 21, seed))).To(ConsistOf("confirms-not-restored"), "seed %d", seed)
	}
}

func TestATimeoutThatNeverRepeatsCountsOnlyIfTheTestHadGoneQuiet(t *testing.T) {
	simulate := simulated(t, func() *shop { return new(shop) })
	timingOutOnce := func(took time.Duration) explore.Outcome {
		runs := 0
		return searchWith(t, explore.Explorer{Subject: func(ctx context.Context, plan explore.Plan) (*explore.Run, error) {
			run, err := simulate(ctx, plan)
			if runs++; runs == 2 {
				run.Took, run.Failures = took, []explore.Failure{{Check: explore.Ends}}
			}
			return run, err
		}}, 1, 1)
	}
	g, slow, stuck := NewWithT(t), timingOutOnce(100*time.Millisecond), timingOutOnce(time.Minute)
	g.Expect(names(slow)).To(BeEmpty())
	g.Expect(slow.Slow).To(Equal(1))
	g.Expect(names(stuck)).To(HaveLen(1))
	g.Expect(stuck.Findings[0].AsFailure().Message).To(ContainSubstring("0 of 4 reruns\nso it is a rare race"))
}

func TestAPlanIsRefinedStepByStepUntilItAlwaysFails(t *testing.T) {
	// The later the reset, the more often it misses the handler.
	missesEvery, runs := map[time.Duration]int{80 * time.Millisecond: 2, 20 * time.Millisecond: 5, 5 * time.Millisecond: 1000}, map[string]int{}
	subject := func(_ context.Context, plan explore.Plan) (*explore.Run, error) {
		run := &explore.Run{Plan: plan, Statuses: []fault.Status{{Fired: 1}}, History: new(history.History)}
		runs[plan.String()]++
		if every := missesEvery[plan[0].Delay]; every > 0 && runs[plan.String()]%every != 0 {
			run.Failures = []explore.Failure{{Check: explore.Succeeds}}
		}
		return run, nil
	}
	explorer := explore.Explorer{Subject: subject}
	first, _ := subject(t.Context(), explore.Plan{{Do: fault.Reset, After: "basic.deliver", Delay: 80 * time.Millisecond}})
	found := explorer.Describe(first, first.Failures[0])
	explorer.Measure(t.Context(), found)
	g := NewWithT(t)
	g.Expect(found.Repeats).To(Equal(explore.Rate{Failed: 10, Of: 10}))
	g.Expect(found.Run.Plan[0].Delay).To(Equal(5 * time.Millisecond))
}

func TestRepeatedOutputTakesOneLine(t *testing.T) {
	run := explore.Run{Output: "lost\n" + strings.Repeat("refused\r\n", 40) + "done\n"}
	NewWithT(t).Expect(run.Tail()).To(Equal("  lost\n  refused (40 times)\n  done"))
}

func TestACorrectServiceSurvivesEveryKindOfFault(t *testing.T) {
	g, outcome := NewWithT(t), search(t, 300, func() *shop { return new(shop) })
	g.Expect(outcome.Findings).To(BeEmpty())
	g.Expect(outcome.Fired).To(HaveLen(len(fault.Survivable())))
	g.Expect(outcome.Idle).To(BeZero())
}

func TestASeedPlansTheSameRunsWhicheverEndsFirst(t *testing.T) {
	simulate, runs := simulated(t, func() *shop { return new(shop) }), map[string]*explore.Run{}
	plansOf := func(jobs int, seed uint64) (plans []string) {
		var oneAtATime sync.Mutex
		searchWith(t, explore.Explorer{Jobs: jobs, Subject: func(ctx context.Context, plan explore.Plan) (run *explore.Run, err error) {
			oneAtATime.Lock()
			name := plan.String()
			if plans = append(plans, name); runs[name] == nil {
				runs[name], err = simulate(ctx, plan)
			}
			run = runs[name]
			oneAtATime.Unlock()
			time.Sleep(time.Duration(len(name)%4) * time.Millisecond)
			return run, err
		}}, 50, seed)
		return slices.Sorted(slices.Values(plans))
	}
	g, alone := NewWithT(t), plansOf(1, 1)
	g.Expect(plansOf(7, 1)).To(Equal(alone))
	g.Expect(plansOf(7, 2)).NotTo(Equal(alone))
}

func TestABugInTheSetupOfAReconnectIsFoundWithAnySeed(t *testing.T) {
	for seed := range uint64(3) {
		explorer := explore.Explorer{Subject: simulated(t, func() *shop { return &shop{bug: "gives-up-in-a-reconnect"} })}
		NewWithT(t).Expect(searchWith(t, explorer, 100, seed).Findings).To(ConsistOf(And(
			HaveField("Mistake()", "consumer-never-came-back"), HaveField("Run.Plan", HaveLen(2)))), "seed %d", seed)
	}
}

func TestQueuesWithNewNamesInEachRunAreStruckToo(t *testing.T) {
	runs := 0
	outcome := search(t, 20, func() *shop {
		runs++
		return &shop{bug: "acked-before-confirm", suffix: fmt.Sprint(".", runs)}
	})
	g := NewWithT(t)
	g.Expect(outcome.Idle).To(Equal(2))
	for _, found := range outcome.Findings {
		g.Expect(found.Mistake()).To(Equal("acked-before-confirm"))
	}
	g.Expect(outcome.Findings[0].Run.Plan).To(ConsistOf(HaveField("Key", "")))
}

func TestATestThatFailsByItselfIsNoFinding(t *testing.T) {
	runs := 0
	outcome := search(t, 20, func() *shop {
		if runs++; runs > 3 {
			return &shop{bug: "fails-by-itself"}
		}
		return new(shop)
	})
	g := NewWithT(t)
	g.Expect(outcome.Findings).To(BeEmpty())
	g.Expect(outcome.Unreliable).NotTo(BeNil())
}
