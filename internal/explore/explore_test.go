package explore_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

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
	g, explorer := NewWithT(t), explore.Explorer{Subject: simulated(t, newShop), Observer: unobserved{}}
	explorer.Baseline, _ = explorer.Subject(t.Context(), nil)
	g.Expect(explorer.Baseline.Failures).To(BeEmpty())
	planner := explore.NewPlanner(explorer.Baseline.History, fault.Survivable(), 200*time.Millisecond, 1)
	outcome, err := explorer.Search(t.Context(), planner, func(started int) bool { return started < runs })
	g.Expect(err).NotTo(HaveOccurred())
	explorer.Investigate(t.Context(), &outcome)
	return outcome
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
				g.Expect(found.Mistake()).To(Equal(c.mistake), "%v\n%s", found.Run.Plan, found.Explanation())
				g.Expect(found.Run.Plan).To(HaveLen(c.faults))
				g.Expect(found.Repeats).To(Equal(explore.Rate{Failed: 10, Of: 10}))
				g.Expect(found.Explanation()).To(MatchRegexp(c.says))
				g.Expect(explore.IDs()).To(ContainElement(found.ID()))
			}
		})
	}
}

func TestACorrectServiceSurvivesEveryKindOfFault(t *testing.T) {
	g, outcome := NewWithT(t), search(t, 300, func() *shop { return new(shop) })
	g.Expect(outcome.Findings).To(BeEmpty())
	g.Expect(outcome.Fired).To(HaveLen(len(fault.Survivable())))
	g.Expect(outcome.Idle).To(BeZero())
}

func TestQueuesWithNewNamesInEachRunAreStruckToo(t *testing.T) {
	runs := 0
	outcome := search(t, 20, func() *shop {
		runs++
		return &shop{bug: "acked-before-confirm", suffix: fmt.Sprint(".", runs)}
	})
	g := NewWithT(t)
	g.Expect(outcome.Idle).To(Equal(1))
	for _, found := range outcome.Findings {
		g.Expect(found.Mistake()).To(Equal("acked-before-confirm"), "%v\n%s", found.Run.Plan, found.Explanation())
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
