package attempts_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/testkit/seeded"
)

func TestAttempts(t *testing.T) { seeded.RunSpecs(t, "attempts") }

type attempt = attempts.Attempt

func finding(name string, certain bool) attempts.Finding {
	return attempts.Finding{Failure: check.Failure{Check: name, History: new(history.History)}, Certain: certain}
}

func showing(findings ...attempts.Finding) attempt { return attempt{Findings: findings} }

var (
	clean   = attempt{}
	lost    = showing(finding("lost", true))
	late    = showing(finding("late", false))
	stalled = attempt{TooSlow: "the machine stalled", Timed: true}
)

// judge plays the attempts in turn, and the last one from then on.
func judge(ctx context.Context, c attempts.Case, played ...attempt) (outcome check.Outcome, scales []int) {
	outcome = c.Judge(ctx, func(try attempts.Try) attempt {
		scales = append(scales, try.Scale)
		return played[min(len(scales), len(played))-1]
	})
	return outcome, scales
}

func summary(outcome check.Outcome) (lines []string) {
	for i, findings := range [...][]check.Failure{outcome.Failures, outcome.Warnings} {
		for _, f := range findings {
			line := [...]string{"fails ", "warns "}[i] + f.Check
			if f.Once {
				line += " once"
			}
			lines = append(lines, line)
		}
	}
	if outcome.Inconclusive != "" {
		lines = append(lines, "inconclusive")
	}
	return lines
}

var _ = It("gives steps that outran their deadlines longer times, and no more patience", func(ctx context.Context) {
	var tries []attempts.Try
	outcome := attempts.Case{}.Judge(ctx, func(try attempts.Try) attempt {
		// Its pauses grow with the patience.
		if tries = append(tries, try); try.Scale < 5*try.Patience {
			return attempt{TooSlow: attempts.Outran, Timed: true}
		}
		return late
	})
	Expect(summary(outcome)).To(ConsistOf("fails late"))
	Expect(tries[:3]).To(Equal([]attempts.Try{{Scale: 1, Patience: 1}, {Scale: 3, Patience: 1}, {Scale: 9, Patience: 1}}))
})

var _ = It("tells an attempt what those before it have shown and proved", func(ctx context.Context) {
	var last attempts.Try
	attempts.Case{}.Judge(ctx, func(try attempts.Try) attempt {
		last = try
		return showing(lost.Findings[0], late.Findings[0])
	})
	lostKey, lateKey := lost.Findings[0].Key(), late.Findings[0].Key()
	Expect([]bool{last.Proved(lostKey), last.Shown(lateKey), last.Proved(lateKey), last.Shown(check.Key{})}).To(Equal([]bool{true, true, false, false}))
})

var _ = It("takes a doubt for a failure once it has twice come with a certain finding about the same events", func(ctx context.Context) {
	echo := finding("lost", true)
	echo.EchoOf = late.Findings[0].Key()
	outcome, scales := judge(ctx, attempts.Case{}, showing(late.Findings[0], echo))
	Expect(summary(outcome)).To(ConsistOf("fails late"))
	Expect(scales).To(HaveLen(2))
	_, scales = judge(ctx, attempts.Case{}, showing(late.Findings[0], echo), late)
	Expect(scales).To(HaveLen(3))
})

var _ = DescribeTable("the verdict on a real clock", func(ctx context.Context, played []attempt, scales []int, want ...string) {
	outcome, tried := judge(ctx, attempts.Case{}, played...)
	Expect(summary(outcome)).To(ConsistOf(want))
	Expect(tried).To(Equal(scales))
},
	Entry("a pass takes one attempt", []attempt{clean}, []int{1}),
	Entry("what no delay explains fails, and says if it did not repeat", []attempt{lost, clean}, []int{1, 1}, "fails lost once"),
	Entry("or else says nothing of that", []attempt{lost}, []int{1, 1}, "fails lost"),
	Entry("it also fails from a later attempt", []attempt{late, lost, clean}, []int{1, 3, 3}, "fails lost once", "warns late once"),
	Entry("and from one that was too slow", []attempt{{Findings: lost.Findings, TooSlow: "slow"}, clean}, []int{1, 3}, "fails lost once"),
	Entry("what a delay could explain fails if it keeps coming", []attempt{late}, []int{1, 3, 10}, "fails late"),
	Entry("and is a warning if it does not", []attempt{late, clean}, []int{1, 3, 3}, "warns late once"),
	Entry("it has a second chance to come again", []attempt{late, clean, late}, []int{1, 3, 3, 10}, "fails late"),
	Entry("a long wait need only be in vain twice", []attempt{{Findings: late.Findings, Patient: true}}, []int{1, 3}, "fails late"),
	Entry("one sighting at a large scale is not enough", []attempt{stalled, stalled, late, clean}, []int{1, 3, 10, 30, 30}, "warns late once"),
	Entry("a first sighting at the largest scale is tried again", []attempt{stalled, stalled, stalled, late}, []int{1, 3, 10, 30, 30}, "fails late"),
	Entry("and left open if that stalls", []attempt{stalled, stalled, stalled, late, stalled}, []int{1, 3, 10, 30, 30}, "warns late once", "inconclusive"),
	Entry("a stalled pass is not yet a pass", []attempt{stalled, lost}, []int{1, 3}, "fails lost once"),
	Entry("and decides nothing if it always stalls", []attempt{stalled}, []int{1, 3, 10, 30}, "inconclusive"),
	Entry("a broker that is gone gets no further attempt", []attempt{{Findings: late.Findings, Last: true}}, []int{1}, "fails late"),
)

var _ = Describe("the verdict", func() {
	It("keeps the history of the attempt that showed a finding", func(ctx context.Context) {
		outcome, _ := judge(ctx, attempts.Case{}, late, lost, clean)
		Expect(outcome.Warnings[0].History).To(BeIdenticalTo(late.Findings[0].History))
		Expect(outcome.Failures[0].History).To(BeIdenticalTo(lost.Findings[0].History))
		Expect(outcome.Failures[0].Message).To(ContainSubstring("did not repeat"))
	})

	It("leaves out an echo only if what it echoes fails too", func(ctx context.Context) {
		echo := finding("lost", true)
		echo.EchoOf = late.Findings[0].Key()
		both := showing(late.Findings[0], echo)
		outcome, _ := judge(ctx, attempts.Case{}, both)
		Expect(summary(outcome)).To(ConsistOf("fails late"))
		outcome, _ = judge(ctx, attempts.Case{}, both, showing(finding("other", false)))
		Expect(summary(outcome)).To(ConsistOf("fails lost once", "fails other", "warns late once"))
	})

	It("takes one attempt on a virtual clock", func(ctx context.Context) {
		outcome, scales := judge(ctx, attempts.Case{VirtualClock: true}, late)
		Expect(summary(outcome)).To(ConsistOf("fails late"))
		Expect(scales).To(HaveLen(1))
	})
})

var _ = Describe("the cases of one run", func() {
	var run context.Context
	BeforeEach(func() { run = attempts.Remember(context.Background()) })

	warnings := func(indexes ...int) (verdicts []string) {
		for _, index := range indexes {
			outcome, _ := judge(run, attempts.Case{Kind: "family", Index: index}, late, clean)
			verdicts = append(verdicts, summary(outcome)...)
		}
		return verdicts
	}

	It("fail once several have given the same warning", func() {
		Expect(warnings(0, 40, 90)).To(Equal([]string{"warns late once", "warns late once", "fails late once"}))
	})

	It("do not add up warnings that lie far apart", func() {
		Expect(warnings(0, 300, 600, 900)).To(HaveEach("warns late once"))
	})

	It("count a hiccup that hit several at the same time as one", func() {
		var verdicts []string
		var during func(index int)
		during = func(index int) {
			first := true
			outcome := attempts.Case{Kind: "family", Index: index}.Judge(run, func(attempts.Try) attempt {
				if !first {
					return clean
				}
				if first = false; index < 5 {
					during(index + 1)
				}
				return late
			})
			verdicts = append(verdicts, summary(outcome)...)
		}
		during(0)
		Expect(verdicts).To(HaveEach("warns late once"))
	})

	It("spare a later case the attempts for what has failed already", func() {
		judge(run, attempts.Case{Kind: "family", Index: 1}, late)
		outcome, scales := judge(run, attempts.Case{Kind: "family", Index: 2}, late)
		Expect(summary(outcome)).To(ConsistOf("fails late"))
		Expect(scales).To(HaveLen(1))
	})

	It("do not take an excused failure as proof of one that would fail the run", func() {
		excusing := attempts.WithExcuses(run, func(check.Failure) bool { return true })
		judge(excusing, attempts.Case{Kind: "family", Index: 1}, late)
		_, scales := judge(excusing, attempts.Case{Kind: "family", Index: 2}, late)
		Expect(scales).To(HaveLen(1))
		outcome, _ := judge(run, attempts.Case{Kind: "family", Index: 3}, late, clean)
		Expect(summary(outcome)).To(ConsistOf("warns late once"))
	})

	It("do not repeat a failure that is excused anyway", func() {
		outcome, scales := judge(attempts.WithExcuses(run, func(check.Failure) bool { return true }), attempts.Case{}, lost)
		Expect(summary(outcome)).To(ConsistOf("fails lost"))
		Expect(scales).To(HaveLen(1))
	})

	It("give a failure several chances to turn out a race, where that would excuse it", func() {
		racy := attempts.WithExcuses(run, func(f check.Failure) bool { return f.Once })
		outcome, _ := judge(racy, attempts.Case{}, lost, lost, lost, clean)
		Expect(summary(outcome)).To(ConsistOf("fails lost once"))
		outcome, scales := judge(racy, attempts.Case{}, lost)
		Expect(summary(outcome)).To(ConsistOf("fails lost"))
		Expect(scales).To(HaveLen(6))
	})

	It("start with longer times while they are too slow, and go back to short ones", func() {
		c := attempts.Case{Kind: "family"}
		judge(run, c, stalled, clean)
		_, scales := judge(run, c, attempt{Timed: true})
		Expect(scales).To(Equal([]int{2}))
		for range 30 {
			_, scales = judge(run, c, attempt{Timed: true})
		}
		Expect(scales).To(Equal([]int{1}))
	})
})

var _ = DescribeTable("an internal error", func(ctx context.Context, after time.Duration, want string) {
	declare := &wire.QueueDeclare{Queue: "q"}
	h := &history.History{Events: []history.Event{
		{Kind: history.Sent, Conn: 1, Command: wire.Command{Channel: 1, Method: declare}},
		{Kind: history.Received, Conn: 1, At: after, Command: wire.Command{Method: &wire.ConnectionClose{ReplyCode: wire.InternalError, ClassID: 50, MethodID: 10}}},
	}}
	refused := showing(finding("refused", true))
	refused.Findings[0].Event = 1
	refused.AllowForOverload(h, false, attempts.Leftovers{})
	outcome, _ := judge(ctx, attempts.Case{}, refused, clean)
	Expect(summary(outcome)).To(ConsistOf(want))
},
	Entry("is a failure if it comes at once", 50*time.Millisecond, "fails refused once"),
	Entry("is a warning if the broker laboured until it timed out", 7*time.Second, "warns refused once"),
)
