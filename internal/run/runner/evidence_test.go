package runner_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/survey"
)

// twice is a case that finds "lost" after its first act and "spoilt" after its second, and passes from then on.
func twice(first, second func(context.Context, check.Env)) check.Check {
	made := 0
	return check.Check{ID: "queue/twice", Run: func(ctx context.Context, env check.Env) check.Outcome {
		return attempts.Case{}.Judge(ctx, func(attempts.Try) attempts.Attempt {
			if made++; made > 2 {
				return attempts.Attempt{}
			}
			[...]func(context.Context, check.Env){first, second}[made-1](ctx, env)
			failure := check.Failure{Check: [...]string{"lost", "spoilt"}[made-1], Event: -1}
			return attempts.Attempt{Findings: []attempts.Finding{{Failure: failure, Certain: true}}}
		})
	}}
}

// crowded refuses each connection as a broker does at its limit.
type crowded struct{ target.Target }

type crowdedSession struct{ target.Session }

func (c crowded) Open(ctx context.Context, setup target.Setup) (target.Session, error) {
	session, err := c.Target.Open(ctx, setup)
	return crowdedSession{session}, err
}

func (s crowdedSession) Dial(receiver target.Receiver) (target.Link, error) {
	link, err := s.Session.Dial(receiver)
	refusal := &wire.ConnectionClose{ReplyCode: wire.NotAllowed, ReplyText: "NOT_ALLOWED - connection limit (2) is reached"}
	frame, _ := wire.AppendMethod(nil, 0, refusal)
	receiver.Receive(s.Now(), frame)
	return link, err
}

// meetLimit is an act on a crowded broker.
func meetLimit(ctx context.Context, env check.Env) {
	session, _ := env.Target.Open(ctx, target.Setup{})
	defer session.Close()
	_, _ = client.New(session, new(history.History)).Connect("client", client.Options{}, patience)
}

var _ = Describe("a doubtful finding", func() {
	// doubting finds that something is missing. The end of its second attempt makes that look certain.
	doubting := func(end func(context.Context, check.Env)) check.Check {
		return check.Check{ID: "queue/doubting", Run: func(ctx context.Context, env check.Env) check.Outcome {
			return attempts.Case{}.Judge(ctx, func(try attempts.Try) attempts.Attempt {
				if try.Patience > 1 {
					end(ctx, env)
				}
				return attempts.Attempt{Findings: []attempts.Finding{{Failure: check.Failure{Check: "missing", Event: -1}, Certain: try.Patience > 1}}}
			})
		}}
	}
	onlyWarns := And(HaveField("Failures", BeEmpty()), HaveField("Warnings", HaveExactElements(
		And(HaveField("Check", "missing"), HaveField("Once", false), HaveField("Message", ContainSubstring("cut short"))))))

	It("is a warning if the repeat is cancelled", func(parent context.Context) {
		ctx, cancel := context.WithCancel(parent)
		defer cancel()
		c := doubting(func(context.Context, check.Env) { cancel() })
		run := runner.Run(ctx, runner.Config{Env: check.Env{Target: newFragile(healthy, 0)}}, []check.Check{c})
		Expect(run.Results).To(HaveExactElements(onlyWarns))
	})

	It("is a warning if the repeat meets a limit", func(ctx context.Context) {
		broker := &runner.Broker{Survey: survey.None(crowded{newFragile(healthy, 0)})}
		Expect(runner.RunOne(ctx, check.Env{Target: broker}, doubting(meetLimit).Run)).To(onlyWarns)
	})
})

var _ = It("reports what a case finds when it runs again as the suspect of an outage", func(ctx context.Context) {
	broker, runs := newFragile(healthy, 0), 0
	suspect := check.Check{ID: "queue/suspect", Run: func(context.Context, check.Env) check.Outcome {
		if runs++; runs == 1 {
			broker.become(rebooted)
			return check.Outcome{}
		}
		return check.Outcome{Failures: []check.Failure{{Check: "lost", Event: -1}}}
	}}
	run := runner.Run(ctx, runner.Config{Env: check.Env{Target: broker}}, []check.Check{suspect})
	Expect(run.Results).To(HaveExactElements(And(HaveField("Cases", 1), HaveField("Failures", ContainElement(HaveField("Check", "lost"))))))
})

var _ = Describe("a certain finding", func() {
	var broker *fragile
	BeforeEach(func() { broker = newFragile(healthy, 0) })
	nothing := func(context.Context, check.Env) {}
	onlyLost := HaveExactElements(And(HaveField("Check", "lost"), HaveField("Once", false)))

	It("outlives a repeat that is cancelled", func(parent context.Context) {
		ctx, cancel := context.WithCancel(parent)
		defer cancel()
		c := twice(nothing, func(context.Context, check.Env) { cancel() })
		run := runner.Run(ctx, runner.Config{Env: check.Env{Target: broker}}, []check.Check{c})
		Expect(run.Results[0].Failures).To(onlyLost)
	})

	DescribeTable("is kept only if it came before an outage", func(ctx context.Context, before bool) {
		first, second := func(context.Context, check.Env) { broker.become(rebooted) }, nothing
		if before {
			first, second = second, first
		}
		run := runner.Run(ctx, runner.Config{Env: check.Env{Target: broker}}, []check.Check{twice(first, second)})
		var names []string
		for _, f := range run.Results[0].Failures {
			names = append(names, f.Check)
		}
		if before {
			Expect(names).To(ConsistOf("lost", "broker-died"))
		} else {
			Expect(names).To(ConsistOf("broker-died"))
		}
	}, Entry(nil, true), Entry(nil, false))

	It("outlives a repeat that meets a limit", func(ctx context.Context) {
		c := twice(nothing, meetLimit)
		outcome := runner.RunOne(ctx, check.Env{Target: &runner.Broker{Survey: survey.None(crowded{broker})}}, c.Run)
		Expect(outcome.Failures).To(onlyLost)
	})
})
