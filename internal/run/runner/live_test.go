package runner_test

import (
	"context"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/known"
	"github.com/conform/conform/internal/run/outage"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/target"
)

// patience is how long a case or a probe waits here.
const patience = 1500 * time.Millisecond

// onQueue makes a case that declares a queue, acts, and deletes the queue if all went well.
func onQueue(id string, act func(c *client.Client, conn *client.Conn, env check.Env) error) check.Check {
	play := func(c *client.Client, env check.Env) error {
		conn, err := c.Connect("client", client.Options{}, patience)
		if err != nil {
			return err
		}
		queue := c.Session.Prefix() + "q"
		_ = conn.Send(1, &wire.ChannelOpen{})
		if _, err = client.Await[*wire.ChannelOpenOk](conn, 1, c.Now()+patience); err == nil {
			_, err = client.Call[*wire.QueueDeclareOk](conn, 1, &wire.QueueDeclare{Queue: queue, Durable: true}, c.Now()+patience)
		}
		if err == nil {
			err = act(c, conn, env)
		}
		if err == nil && conn.Err() == nil {
			_, err = client.Call[*wire.QueueDeleteOk](conn, 1, &wire.QueueDelete{Queue: queue}, c.Now()+patience)
		}
		return err
	}
	return check.Check{ID: id, Run: func(ctx context.Context, env check.Env) check.Outcome {
		session, _ := env.Target.Open(ctx, target.Setup{})
		defer session.Close()
		if err := play(client.New(session, new(history.History)), env); err != nil {
			return check.Outcome{Failures: []check.Failure{{Check: "unanswered", Message: err.Error(), Event: -1}}}
		}
		return check.Outcome{}
	}}
}

func declarePoison(c *client.Client, conn *client.Conn) error {
	declare := &wire.QueueDeclare{Queue: c.Session.Prefix() + "p", Arguments: wire.NewTable(poison, true)}
	_, err := client.Call[*wire.QueueDeclareOk](conn, 1, declare, c.Now()+patience)
	return err
}

func asFamily(c check.Check) check.Check {
	c.Family = true
	return c
}

var (
	// bystanders keep the other workers talking to the broker.
	bystanders = asFamily(onQueue("scenario/bystanders", func(c *client.Client, conn *client.Conn, _ check.Env) (err error) {
		for i := 0; i < 5 && err == nil; i++ {
			_, err = client.Call[*wire.BasicQosOk](conn, 1, &wire.BasicQos{PrefetchCount: 1}, c.Now()+patience)
		}
		return err
	}))
	// poisoner strikes in its case 12, when the bystanders are well under way.
	poisoner = asFamily(onQueue("scenario/poisoner", func(c *client.Client, conn *client.Conn, env check.Env) error {
		if env.Index != 12 {
			return nil
		}
		return declarePoison(c, conn)
	}))
)

var _ = Describe("a live broker", func() {
	BeforeEach(func() {
		DeferCleanup(func(usual time.Duration) { outage.Patience = usual }, outage.Patience)
		outage.Patience = patience
	})
	on := func(broker *fragile) runner.Config {
		return runner.Config{Env: check.Env{Target: broker}, Cases: 30, Jobs: 4}
	}

	DescribeTable("that comes back loses only the guilty case, and keeps no queue", func(ctx context.Context, a ailment, controls target.Controls, name string) {
		broker := newFragile(a, controls)
		run := runner.Run(ctx, on(broker), []check.Check{bystanders, poisoner})
		Expect(run.Stopped).To(BeEmpty())
		Expect(resultOf(run, bystanders.ID)).To(And(HaveField("Status", result.Passed), HaveField("Cases", 30)))
		Expect(resultOf(run, poisoner.ID)).To(And(HaveField("Cases", 30), HaveField("Failures", HaveExactElements(And(
			HaveField("Check", name), HaveField("Case", 12), HaveField("Sent", ContainSubstring(poison)),
			HaveField("Message", ContainSubstring("did it again when it ran alone")))))))
		Eventually(broker.broker.Queues).WithTimeout(5 * time.Second).Should(BeEmpty())
	},
		Entry("after it died, by the command", dead, target.CanRestart, "broker-died"),
		Entry("after it hung, by the command", hung, target.CanRestart, "broker-hung"),
		Entry("at once, by a supervisor", rebooted, target.Controls(0), "broker-died"),
	)

	It("is restarted if it dies just after a probe, so that the next case is not blamed", func(ctx context.Context) {
		broker, began := newFragile(healthy, target.CanRestart), time.Now()
		monitor := outage.NewMonitor(ctx, broker)
		defer monitor.Close()
		broker.become(rebooted)
		Expect(monitor.Check(ctx, began)).To(MatchError("the broker went down"))
		broker.become(dead)
		Expect(monitor.Revive(ctx)).To(Succeed())
		Expect(broker.restarts).To(Equal(1))
	})

	It("is explored again after the exclusive checks, until the time is up", func(ctx context.Context) {
		var disturbed, resumed atomic.Bool
		exclusive := check.Check{ID: "a/exclusive", Exclusive: true, Run: func(context.Context, check.Env) check.Outcome {
			disturbed.Store(true)
			return check.Outcome{}
		}}
		explorer := check.Check{ID: "scenario/explorer", Family: true, Run: func(ctx context.Context, _ check.Env) check.Outcome {
			resumed.Store(disturbed.Load())
			<-ctx.Done()
			return check.Outcome{}
		}}
		config := on(newFragile(dead, 0))
		config.Duration = 4 * time.Second
		runner.Run(ctx, config, []check.Check{exclusive, explorer})
		Expect(resumed.Load()).To(BeTrue())
	})

	It("that stays dead stops the run, which blames the case whose request was new", func(ctx context.Context) {
		run := runner.Run(ctx, on(newFragile(dead, 0)), []check.Check{bystanders, poisoner})
		Expect(run.Stopped).To(Equal("the broker went down, and no --start-cmd or --restart-cmd was given"))
		Expect(resultOf(run, bystanders.ID)).To(And(HaveField("Status", result.Passed), HaveField("Cases", BeNumerically("<", 30))))
		Expect(resultOf(run, poisoner.ID).Failures).To(HaveExactElements(And(HaveField("Check", "broker-died"), HaveField("Case", 12))))
	})

	It("is not let die by a case that passes", func(ctx context.Context) {
		wantsHangUp := onQueue("frame/refused", func(c *client.Client, conn *client.Conn, _ check.Env) error {
			_ = declarePoison(c, conn)
			return nil
		})
		run := runner.Run(ctx, on(newFragile(dead, target.CanRestart)), []check.Check{wantsHangUp})
		Expect(run.Results).To(HaveExactElements(And(HaveField("Cases", 1), HaveField("Failures", HaveExactElements(HaveField("Check", "broker-died"))))))
	})

	It("that has hung is asked to delete no queue that had a consumer until the run ends", func(ctx context.Context) {
		broker := newFragile(hung, target.CanRestart)
		tidy := onQueue("queue/tidy", func(c *client.Client, conn *client.Conn, _ check.Env) error {
			Expect(conn.Send(1, &wire.BasicConsume{Queue: c.Session.Prefix() + "q"})).To(Succeed())
			attempts.CleanUp(c, false)
			Expect(broker.broker.Queues()).To(ContainElement(HaveField("Name", c.Session.Prefix()+"q")))
			return nil
		})
		config := on(broker)
		config.Jobs = 1
		Expect(statuses(runner.Run(ctx, config, []check.Check{killer("queue/killer"), tidy}))).To(Equal("1 failed, 1 passed"))
		Eventually(broker.broker.Queues).WithTimeout(5 * time.Second).Should(BeEmpty())
	})

	It("that has races must pass a listed case several times before that counts as fixed", func(ctx context.Context) {
		for file, want := range map[string]result.Status{"queue/racy": result.Passed, "queue/racy\n*:cause/intermittent": result.Known} {
			runs, config := 0, on(newFragile(healthy, 0))
			racy := check.Check{ID: "queue/racy", Run: func(context.Context, check.Env) (outcome check.Outcome) {
				if runs++; runs == 3 {
					outcome.Failures = []check.Failure{{Check: "lost", Event: -1}}
				}
				return outcome
			}}
			config.Known, _ = known.Parse("known", []byte(file))
			Expect(runner.Run(ctx, config, []check.Check{racy}).Results[0].Status).To(Equal(want))
		}
	})

	It("is spared a family that keeps killing it", func(ctx context.Context) {
		always := asFamily(onQueue("scenario/always", func(c *client.Client, conn *client.Conn, _ check.Env) error { return declarePoison(c, conn) }))
		run := runner.Run(ctx, on(newFragile(dead, target.CanRestart)), []check.Check{always, bystanders})
		Expect(resultOf(run, always.ID).Failures[0].Count).To(Equal(3))
		Expect(resultOf(run, bystanders.ID).Cases).To(Equal(30))
		Expect(run.Notes).To(ContainElement(ContainSubstring("scenario/always was given up")))
	})

	It("is spared a case that is known to kill it, unless it can be restarted", func(ctx context.Context) {
		for controls, want := range map[target.Controls]result.Status{0: result.Skipped, target.CanRestart: result.Known} {
			config := on(newFragile(dead, controls))
			config.Known, _ = known.Parse("known", []byte("queue/killer:broker-died"))
			Expect(runner.Run(ctx, config, []check.Check{killer("queue/killer")}).Results[0].Status).To(Equal(want))
		}
	})

	Describe("under an exclusive check", func() {
		var running atomic.Int32
		counted := func(c check.Check) check.Check {
			run := c.Run
			c.Run = func(ctx context.Context, env check.Env) check.Outcome {
				running.Add(1)
				defer running.Add(-1)
				return run(ctx, env)
			}
			return c
		}
		restarter := counted(check.Check{ID: "scenario/restart", Family: true, Exclusive: true, Run: func(ctx context.Context, env check.Env) check.Outcome {
			session, _ := env.Target.Open(ctx, target.Setup{})
			defer session.Close()
			if session.Restart() != nil || running.Load() > 1 {
				return check.Outcome{Failures: []check.Failure{{Check: "disturbed"}}}
			}
			return check.Outcome{}
		}})

		It("runs nothing else, and a restart is no outage", func(ctx context.Context) {
			broker := newFragile(healthy, target.CanRestart)
			config := on(broker)
			config.ExclusiveCases = 3
			Expect(statuses(runner.Run(ctx, config, []check.Check{restarter, counted(bystanders)}))).To(Equal("2 passed"))
			Expect(broker.restarts).To(Equal(3))
		})

		It("is not blamed for a command that fails", func(ctx context.Context) {
			broker := newFragile(healthy, target.CanRestart)
			broker.brokenCommand = true
			run := runner.Run(ctx, on(broker), []check.Check{restarter})
			Expect(statuses(run)).To(Equal("1 skipped"))
			Expect(run.Stopped).To(Equal("in scenario/restart (case 0), --restart-cmd failed"))
		})
	})

	It("keeps nothing of the cases that an interruption cut short", func(parent context.Context) {
		ctx, interrupt := context.WithCancel(parent)
		careless := onQueue("queue/careless", func(c *client.Client, _ *client.Conn, _ check.Env) error {
			interrupt()
			return c.Sleep(time.Minute)
		})
		broker := newFragile(healthy, 0)
		Expect(runner.Run(ctx, on(broker), []check.Check{careless}).Stopped).To(Equal("it was interrupted"))
		Expect(broker.broker.Queues()).To(BeEmpty())
	})
})

var _ = It("gives a live broker that is slow under many jobs fewer of them, and does not call it hung", func(ctx context.Context) {
	DeferCleanup(func(usual time.Duration) { outage.Patience = usual }, outage.Patience)
	outage.Patience = patience
	broker := newFragile(healthy, 0)
	var atWork atomic.Int32
	heavy := check.Check{ID: "scenario/heavy", Family: true, Run: func(ctx context.Context, _ check.Env) check.Outcome {
		defer func() {
			if atWork.Add(-1) == 0 {
				broker.catchUp()
			}
		}()
		if atWork.Add(1) > 6 {
			broker.become(hung)
		}
		for began := time.Now(); ctx.Err() == nil && (broker.now() == hung || time.Since(began) < 200*time.Millisecond); {
			time.Sleep(10 * time.Millisecond)
		}
		return check.Outcome{}
	}}
	run := runner.Run(ctx, runner.Config{Env: check.Env{Target: broker}, Cases: 16, Jobs: 8}, []check.Check{heavy})
	Expect(run.Results).To(HaveExactElements(And(HaveField("Status", result.Passed), HaveField("Cases", 16))))
	Expect(run.Notes).To(ContainElement(ContainSubstring("the broker fell behind")))
})

// hangsOnShrinking is a scenario whose smaller forms hang the broker, and wait for it for as long as they may.
type hangsOnShrinking struct {
	steps
	broker *fragile
	ended  *error
}

func (h hangsOnShrinking) Shrink(ctx context.Context) check.Failure {
	h.broker.become(hung)
	<-ctx.Done()
	*h.ended = context.Cause(ctx)
	return check.Failure{}
}

var _ = It("ends shrinking when the broker hangs, and keeps the failure", func(ctx context.Context) {
	var ended error
	broker := newFragile(hung, target.CanRestart)
	failing := check.Check{ID: "scenario/failing", Family: true, Run: func(context.Context, check.Env) check.Outcome {
		reproducer := hangsOnShrinking{steps{"wrong", []string{"a", "b"}}, broker, &ended}
		return check.Outcome{Failures: []check.Failure{{Check: "wrong", Event: -1, Reproducer: reproducer}}}
	}}
	run := runner.Run(ctx, runner.Config{Env: check.Env{Target: broker}}, []check.Check{failing})
	Expect(ended).To(BeAssignableToTypeOf(new(outage.Outage)))
	Expect(run.Results[0].Failures).To(ConsistOf(HaveField("Steps", HaveLen(2))))
})
