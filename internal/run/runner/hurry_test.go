package runner_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/known"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/target"
)

func killer(id string) check.Check {
	return onQueue(id, func(c *client.Client, conn *client.Conn, _ check.Env) error { return declarePoison(c, conn) })
}

var _ = Describe("a run in a hurry", func() {
	failing := check.Check{ID: "scenario/failing", Family: true, Run: func(context.Context, check.Env) check.Outcome {
		time.Sleep(time.Millisecond)
		return check.Outcome{Failures: []check.Failure{{Check: "slow", Event: -1}}}
	}}
	var config runner.Config
	BeforeEach(func() {
		config = runner.Config{Env: check.Env{Target: newFragile(dead, target.CanRestart)}, Cases: 20, Jobs: 4, HurryAfter: time.Millisecond}
		config.Allowance = &runner.Allowance{FamiliesEnd: time.Hour, FamilyFailures: time.Millisecond}
	})

	It("ends a family whose failures have cost too much, says so, and runs all of the others", func(ctx context.Context) {
		run := runner.Run(ctx, config, []check.Check{bystanders, failing})
		Expect(resultOf(run, failing.ID).Cases).To(BeNumerically("<=", config.Jobs))
		Expect(resultOf(run, bystanders.ID).Cases).To(Equal(config.Cases))
		Expect(run.Notes).To(ConsistOf(ContainSubstring("--cases 20 runs them all: scenario/failing")))
	})

	It("ends none for failures that are known", func(ctx context.Context) {
		config.Known, _ = known.Parse("known.txt", []byte(failing.ID))
		Expect(resultOf(runner.Run(ctx, config, []check.Check{failing}), failing.ID).Cases).To(Equal(config.Cases))
	})

	It("ends none without an allowance", func(ctx context.Context) {
		config.Allowance = nil
		Expect(resultOf(runner.Run(ctx, config, []check.Check{failing}), failing.ID).Cases).To(Equal(config.Cases))
	})

	DescribeTable("does not wait for ever for a fixed case, and says that it was not judged", func(ctx context.Context, allowance runner.Allowance) {
		endless := check.Check{ID: "queue/endless", Run: func(ctx context.Context, _ check.Env) check.Outcome {
			<-ctx.Done()
			return check.Outcome{}
		}}
		config.Allowance = &allowance
		run := runner.Run(ctx, config, []check.Check{endless, failing})
		Expect(run.Stopped).To(BeEmpty())
		Expect(resultOf(run, endless.ID)).To(And(HaveField("Status", result.Skipped), HaveField("Reason", HavePrefix("not judged"))))
		Expect(run.Notes).To(ContainElement(ContainSubstring("no time to judge 1 slow fixed case, such as queue/endless")))
	},
		Entry("by its own time", runner.Allowance{FixedTime: 50 * time.Millisecond, FixedEnd: time.Hour}, SpecTimeout(time.Minute)),
		Entry("by that of the run", runner.Allowance{FixedTime: time.Hour}, SpecTimeout(time.Minute)),
	)

	It("runs the risky cases first once the broker has gone down, and blames one that ran alone without a second try", func(ctx context.Context) {
		var started []string
		noted := func(c check.Check, risky bool) check.Check {
			run := c.Run
			c.Exclusive, c.Run = risky, func(ctx context.Context, env check.Env) check.Outcome {
				started = append(started, c.ID)
				return run(ctx, env)
			}
			return c
		}
		harmless := onQueue("queue/harmless", func(*client.Client, *client.Conn, check.Env) error { return nil })
		another := onQueue("frame/kills", func(c *client.Client, conn *client.Conn, _ check.Env) error {
			_, err := client.Call[*wire.QueuePurgeOk](conn, 1, &wire.QueuePurge{Queue: poison}, c.Now()+patience)
			return err
		})
		config.Jobs, config.HurryAfter = 1, time.Hour
		run := runner.Run(ctx, config, []check.Check{noted(killer("queue/kills"), false), noted(harmless, false), noted(another, true)})
		Expect(started).To(HaveExactElements("queue/kills", "queue/kills", "frame/kills", "queue/harmless"))
		Expect(resultOf(run, another.ID).Failures).To(HaveExactElements(HaveField("Message", ContainSubstring("No other case was running"))))
	})

	It("skips a case that would send what has brought the broker down, and writes a file that holds in either order", func(ctx context.Context) {
		checks := []check.Check{killer("queue/first"), killer("queue/second"), bystanders}
		config.Jobs, config.Cases = 1, 2
		run := runner.Run(ctx, config, checks)
		Expect(statuses(run)).To(Equal("1 failed, 1 passed, 1 skipped"))
		Expect(resultOf(run, "queue/second").Reason).To(Equal("it would send what brought the broker down in queue/first"))

		config.Known, _ = known.Parse("known.txt", config.Known.Updated(run, nil))
		Expect(statuses(runner.Run(ctx, config, []check.Check{checks[1], checks[0]}))).To(Equal("1 known, 1 skipped"))
	})

	It("tries a passing case again for a known-failures file, and lists a race as one", func(ctx context.Context) {
		runs := 0
		racy := check.Check{ID: "queue/racy", Run: func(context.Context, check.Env) (outcome check.Outcome) {
			if runs++; runs == 2 {
				outcome.Failures = []check.Failure{{Check: "lost", Event: -1}}
			}
			return outcome
		}}
		first := failing
		first.Family, config.Jobs, config.KeepVariants = false, 1, true
		Expect(string(config.Known.Updated(runner.Run(ctx, config, []check.Check{first, racy}), nil))).To(ContainSubstring("flaky queue/racy:lost"))
	})

	It("lets other cases start while a fixed one only waits", func(ctx context.Context) {
		started := make(chan struct{})
		waiter := check.Check{ID: "queue/waits", Run: func(ctx context.Context, _ check.Env) check.Outcome {
			select {
			case <-started:
			case <-ctx.Done():
			}
			return check.Outcome{}
		}}
		next := check.Check{ID: "queue/next", Run: func(context.Context, check.Env) check.Outcome {
			close(started)
			return check.Outcome{}
		}}
		first := failing
		first.Family, config.Jobs, config.SpareJobs = false, 1, 1
		Expect(statuses(runner.Run(ctx, config, []check.Check{first, waiter, next}))).To(Equal("1 failed, 2 passed"))
	}, SpecTimeout(time.Minute))

	It("starts a risky case while an earlier one waits, and still blames the right one", func(ctx context.Context) {
		struck := make(chan struct{}, 1)
		waiter := check.Check{ID: "frame/waits", Exclusive: true, Run: func(ctx context.Context, _ check.Env) check.Outcome {
			select {
			case <-struck:
				struck <- struct{}{}
			case <-ctx.Done():
			}
			return check.Outcome{}
		}}
		striker := onQueue("frame/kills", func(c *client.Client, conn *client.Conn, _ check.Env) error {
			select {
			case struck <- struct{}{}:
			default:
			}
			return declarePoison(c, conn)
		})
		striker.Exclusive = true
		config.Jobs, config.Cases = 2, 40
		run := runner.Run(ctx, config, []check.Check{failing, bystanders, waiter, striker})
		Expect(resultOf(run, waiter.ID).Failures).To(BeEmpty())
		Expect(resultOf(run, striker.ID).Failures).To(HaveExactElements(HaveField("Check", "broker-died")))
	}, SpecTimeout(time.Minute))
})
