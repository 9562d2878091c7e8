package runner_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/known"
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
