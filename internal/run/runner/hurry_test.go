package runner_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/known"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/target"
)

var _ = Describe("a run in a hurry", func() {
	failing := check.Check{ID: "scenario/failing", Family: true, Run: func(context.Context, check.Env) check.Outcome {
		time.Sleep(time.Millisecond)
		return check.Outcome{Failures: []check.Failure{{Check: "slow", Event: -1}}}
	}}
	var config runner.Config
	BeforeEach(func() {
		config = runner.Config{Env: check.Env{Target: newFragile(dead, target.CanRestart)}, Cases: 20, Jobs: 4, HurryAfter: time.Millisecond}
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

	It("skips a case that would send what has brought the broker down, unless that is a known failure", func(ctx context.Context) {
		killer := func(id string) check.Check {
			return onQueue(id, func(c *client.Client, conn *client.Conn, _ check.Env) error { return declarePoison(c, conn) })
		}
		checks := []check.Check{killer("queue/first"), killer("queue/second"), bystanders}
		config.Jobs, config.Cases = 1, 2
		run := runner.Run(ctx, config, checks)
		Expect(statuses(run)).To(Equal("1 failed, 1 passed, 1 skipped"))
		Expect(resultOf(run, "queue/second").Reason).To(Equal("it would send what brought the broker down in queue/first"))

		config.Known, _ = known.Parse("known.txt", []byte("queue/first:broker-died"))
		Expect(resultOf(runner.Run(ctx, config, checks), "queue/second").Status).To(Equal(result.Failed))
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
		killer := onQueue("frame/kills", func(c *client.Client, conn *client.Conn, _ check.Env) error {
			select {
			case struck <- struct{}{}:
			default:
			}
			return declarePoison(c, conn)
		})
		killer.Exclusive = true
		config.Jobs, config.Cases = 2, 40
		run := runner.Run(ctx, config, []check.Check{failing, bystanders, waiter, killer})
		Expect(resultOf(run, waiter.ID).Failures).To(BeEmpty())
		Expect(resultOf(run, killer.ID).Failures).To(HaveExactElements(HaveField("Check", "broker-died")))
	}, SpecTimeout(time.Minute))
})
