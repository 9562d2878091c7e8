package harness

import (
	"context"
	"time"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/shrink"
)

// Each attempt that fails costs a new process and often a wait, so shrinking is rationed.
const (
	// shortEnough is the number of steps up to which a scenario is reported as it is.
	shortEnough = 9
	// shrinkAttempts is for each failure, and shrinkTime for all of them together.
	shrinkAttempts = 150
	shrinkTime     = 15 * time.Second
	// hurry divides the patience, since the failure is known to be real.
	hurry = 5
)

func (e *Examiner) reproducer(failure check.Failure, p profile.Profile, s *scenario.Scenario) check.Reproducer {
	budget := shrinkAttempts
	if len(s.ClientSteps) <= shortEnough || failure.Once {
		budget = 0
	}
	return shrink.Reproducer(failure, s, func(ctx context.Context, smaller *scenario.Scenario) []check.Failure {
		e.shrinking.Do(func() { e.shrinkUntil = time.Now().Add(shrinkTime) })
		if time.Now().After(e.shrinkUntil) || smaller.Gate == nil || e.Validate(smaller) != nil {
			return nil
		}
		return e.runStyle(ctx, p, smaller, attempts.Case{Single: true}).Failures
	}, budget)
}
