package runner_test

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/outage"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/target/survey"
)

var _ = Describe("the number of jobs", func() {
	It("goes below the number of cases that met a limit, however many were allowed", func(ctx context.Context) {
		const cases = 3
		var together sync.WaitGroup
		together.Add(cases)
		var began atomic.Int32
		refused := check.Check{ID: "scenario/refused", Family: true, Run: func(ctx context.Context, env check.Env) check.Outcome {
			if began.Add(1) <= cases {
				together.Done()
				together.Wait()
				meetLimit(ctx, env)
			}
			return check.Outcome{}
		}}
		fragile := newFragile(healthy, 0)
		broker := &runner.Broker{Survey: survey.None(crowded{fragile}), Remote: fragile.Target}
		run := runner.Run(ctx, runner.Config{Env: check.Env{Target: broker}, Cases: cases, Jobs: 32}, []check.Check{refused})
		Expect(run.Notes).To(ContainElement(MatchRegexp(`connection limit of 2, so the run went on with --jobs [12]$`)))
	})

	It("climbs back once an overloaded broker keeps up", func(parent context.Context) {
		DeferCleanup(func(usual time.Duration) { outage.Patience = usual }, outage.Patience)
		outage.Patience = patience
		const jobs = 2
		ctx, done := context.WithCancel(parent)
		defer done()
		broker := newFragile(healthy, 0)
		var began, atWork atomic.Int32
		work := check.Check{ID: "scenario/work", Family: true, Run: func(ctx context.Context, _ check.Env) check.Outcome {
			if began.Add(1) <= jobs {
				broker.become(hung)
				<-ctx.Done()
				broker.catchUp()
				return check.Outcome{}
			}
			if atWork.Add(1) == jobs {
				done()
			}
			time.Sleep(20 * time.Millisecond)
			atWork.Add(-1)
			return check.Outcome{}
		}}
		run := runner.Run(ctx, runner.Config{Env: check.Env{Target: broker}, Duration: time.Minute, Jobs: jobs}, []check.Check{work})
		Expect(run.Notes).To(ContainElement(HaveSuffix("went down to --jobs 1")))
		Expect(run.Stopped).To(Equal("it was interrupted"), "two cases ran at a time again")
	})
})
