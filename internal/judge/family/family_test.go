package family_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/judge/family"
	"github.com/conform/conform/internal/judge/property"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/simulated"
	"github.com/conform/conform/internal/testkit"
)

func named(id string) check.Check {
	checks := family.Checks()
	return checks[slices.IndexFunc(checks, func(c check.Check) bool { return c.ID == "scenario/"+id })]
}

func runCase(c check.Check, env check.Env, index int) check.Outcome {
	env.Index, env.Seed = index, runner.CaseSeed(1, c.ID, index)
	return c.Run(context.Background(), env)
}

// marksOf runs cases that must all pass, and counts their marks.
func marksOf(c check.Check, env check.Env, cases int) map[string]int {
	GinkgoHelper()
	marks := map[string]int{}
	for index := range cases {
		outcome := runCase(c, env, index)
		for _, failure := range outcome.Failures {
			Fail(fmt.Sprintf("%s, case %d: %s: %s", c.ID, index, failure.Check, failure.Message))
		}
		Expect(outcome.Inconclusive + outcome.Skipped).To(BeEmpty())
		for _, mark := range outcome.Marks {
			marks[mark]++
		}
	}
	return marks
}

// untouched is the reference broker, though not known to be, so that it gets compared with itself.
var untouched = testkit.Tampered(func() testkit.Edit {
	return func(command wire.Command) []wire.Command { return []wire.Command{command} }
})

var _ = Describe("every family", func() {
	for _, c := range family.Checks() {
		It(c.ID+" passes on the reference broker under each profile", func() {
			for _, p := range profile.All() {
				env := testkit.Env(simulated.New(simulated.Options{Profile: p}))
				env.Profile, env.Reference = p, env.Target
				marksOf(c, env, 30)
			}
		})

		It(c.ID+" finds no difference between two reference brokers, and seldom forks", func() {
			marks := marksOf(c, testkit.Env(untouched), 45)
			Expect(marks[family.MarkCompared]).To(BeElementOf(30, 45), "all but the storms are compared")
			Expect(marks[family.MarkForked]).To(BeNumerically("<=", marks[family.MarkCompared]*3/10))
		})

		It(c.ID+" does the same things at the same times when a case runs twice", func() {
			env := testkit.Env(testkit.Reference)
			for index := range 6 {
				hash := runCase(c, env, index).Hash
				kept := env
				kept.KeepHistory = true
				first, second := runCase(c, kept, index), runCase(c, kept, index)
				Expect(firstDifference(first.History, second.History)).To(BeEmpty())
				Expect(first.Hash).To(Equal(hash), "keeping the broker's notes changed case %d", index)
			}
		})

		if c.Level == feature.LevelSpec {
			It(c.ID+" passes at the level of the specification", func() {
				env := testkit.Env(untouched)
				env.Level, env.Features = feature.LevelSpec, feature.Available(feature.LevelSpec, 0)
				marksOf(c, env, 15)
			})
		}
	}
})

func firstDifference(a, b *history.History) string {
	for i := range min(len(a.Events), len(b.Events)) {
		if a.Describe(i) != b.Describe(i) {
			return fmt.Sprintf("event %d is %s, and then %s", i, a.Describe(i), b.Describe(i))
		}
	}
	if len(a.Events) != len(b.Events) {
		return fmt.Sprintf("%d events, and then %d", len(a.Events), len(b.Events))
	}
	return ""
}

var _ = DescribeTable("generated cases reach the hard states",
	func(id string, states ...string) {
		marks := marksOf(named(id), testkit.Env(testkit.Reference), 100)
		for _, state := range states {
			Expect(marks[state]).To(BeNumerically(">=", 3), state)
		}
	},
	Entry(nil, "dead-letter", property.DroppedLoop, property.RetryLadder, property.DeliveryLimit, property.Overflow),
	Entry(nil, "ttl", property.BlockedHead),
	Entry(nil, "requeue", property.ThirdRedelivery),
	Entry(nil, "confirms", property.Return, property.BatchedNack),
	Entry(nil, "crash", property.Survivor),
)

var _ = It("shrinks a failure to a scenario that fails by itself", func() {
	forgets := testkit.Changing(func(m *wire.BasicDeliver, c *wire.Content) {
		count, _ := c.Headers.Int("x-delivery-count")
		m.Redelivered = m.Redelivered && count < 2
	})
	c, env := named("requeue"), testkit.Env(forgets)
	var failures []check.Failure
	for index := 0; index < 50 && failures == nil; index++ {
		failures = runCase(c, env, index).Failures
	}
	Expect(failures).NotTo(BeEmpty())
	shrunk := failures[0].Reproducer.Shrink(context.Background())
	Expect(len(shrunk.Reproducer.Steps())).To(BeNumerically("<=", 8))
	data, err := shrunk.Reproducer.File()
	Expect(err).NotTo(HaveOccurred())
	s := testkit.Parse(strings.Replace(string(data), "version: 1\n", "", 1))
	Expect(family.Run(context.Background(), env, s).Failures).To(ContainElement(HaveField("Check", failures[0].Check)))
})

var _ = DescribeTable("a script keeps its point when it shrinks",
	func(on target.Target, expected string, steps int) {
		s := testkit.Parse("steps: [confirm, declare-queue: {queue: q}, consume: {queue: q}, publish: {key: q}, expect: " + expected + "]")
		failures := family.Run(context.Background(), testkit.Env(on), s).Failures
		Expect(failures).To(HaveLen(1))
		Expect(failures[0].Reproducer.Shrink(context.Background()).Reproducer.Steps()).To(HaveLen(steps))
	},
	Entry("on a broker that is wrong", testkit.Replacing[*wire.BasicDeliver](func(wire.Command) []wire.Command { return nil }), "{body: m1}", 4),
	Entry("if it expects the wrong thing", testkit.Reference, "{body: m2}", 4),
	Entry("if it expects what never comes", testkit.Reference, "{delivery: {consumer: other}}", 5),
)

var _ = Describe("on a real clock", func() {
	const text = `mode: lockstep
steps: [declare-queue: {queue: q, args: {x-message-ttl: 180}}, publish: {key: q}, get: {queue: q}, consume: {queue: q}, nack: {requeue: true}]`

	// runWith runs on a broker whose first few sessions edit their deliveries.
	runWith := func(badSessions int32, edit testkit.Edit) (check.Outcome, int32) {
		var sessions atomic.Int32
		on := testkit.Tampered(func() testkit.Edit {
			bad := sessions.Add(1) <= badSessions
			return func(command wire.Command) []wire.Command {
				if _, ok := command.Method.(*wire.BasicDeliver); ok && bad {
					return edit(command)
				}
				return []wire.Command{command}
			}
		})
		return family.Run(context.Background(), testkit.Env(testkit.SeemsReal(on)), testkit.Parse(text)), sessions.Load()
	}
	late := func(wire.Command) []wire.Command { return nil }

	It("warns of a case whose missing effect comes with more time", func() {
		outcome, sessions := runWith(2, late)
		Expect(outcome.Failures).To(BeEmpty())
		Expect(outcome.Warnings).To(ConsistOf(HaveField("Check", "nack/classic/missing-deliver")))
		Expect(outcome.Marks).To(ContainElement(attempts.MarkRetried))
		Expect(sessions).To(BeEquivalentTo(4))
	})

	It("fails one whose effect is still missing at the largest scale", func() {
		outcome, sessions := runWith(99, late)
		Expect(outcome.Failures).To(ConsistOf(HaveField("Check", "nack/classic/missing-deliver")))
		Expect(sessions).To(BeEquivalentTo(3))
	})

	It("checks what it has shrunk in one attempt if the time is nearly up", func(ctx context.Context) {
		sessions := 0
		on := testkit.Tampered(func() testkit.Edit {
			sessions++
			return func(command wire.Command) []wire.Command {
				return slices.DeleteFunc([]wire.Command{command}, func(c wire.Command) bool { return c.Method.ID() == wire.IDBasicDeliver })
			}
		})
		failure := family.Run(ctx, testkit.Env(testkit.SeemsReal(on)), testkit.Parse(strings.Replace(text, "steps: [", "steps: [confirm, ", 1))).Failures[0]
		sessionsWithin := func(limit time.Duration) int {
			bounded, cancel := context.WithTimeout(ctx, limit)
			defer cancel()
			before := sessions
			Expect(failure.Reproducer.Shrink(bounded).Reproducer.Steps()).NotTo(ContainElement(HavePrefix("confirm")))
			return sessions - before
		}
		Expect(sessionsWithin(19 * time.Second)).To(BeNumerically("<", sessionsWithin(time.Hour)))
	})

	It("fails a violation of safety that is seen only once", func() {
		outcome, _ := runWith(1, func(command wire.Command) []wire.Command {
			command.Content.Type = "forged"
			return []wire.Command{command}
		})
		Expect(outcome.Failures).NotTo(BeEmpty())
	})

	It("is inconclusive if the steps are too slow at every scale", func() {
		s := testkit.Parse(text)
		s.Network.Latency = time.Second
		outcome := family.Run(context.Background(), testkit.Env(testkit.SeemsReal(untouched)), s)
		Expect(outcome.Failures).To(BeEmpty())
		Expect(outcome.Inconclusive).To(ContainSubstring("too long"))
	})
})
