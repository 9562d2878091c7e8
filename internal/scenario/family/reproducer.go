package family

import (
	"context"
	"slices"
	"time"

	"github.com/conform/conform/internal/check"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/scenario/shrink"
)

// How much shrinking may cost: in runs on a virtual clock, which keeps it deterministic, and also in time on a real one.
const (
	virtualShrinkRuns = 4000
	realShrinkRuns    = 400
	realShrinkTime    = 40 * time.Second
)

func (t *trial) reproducer(failure check.Failure) check.Reproducer {
	if t.info.Simulated {
		return shrink.Reproducer(failure, t.scenario, t.rerun(scales), virtualShrinkRuns)
	}
	return &verified{shrink.Reproducer(failure, t.scenario, t.rerun(scales[:1]), realShrinkRuns), t, failure}
}

func (t *trial) rerun(scales []int) shrink.Rerun {
	return func(ctx context.Context, s *scenario.Scenario) []check.Failure {
		env := t.env
		env.KeepHistory = false
		again := newTrial(env, s, nil)
		again.scales = scales
		return again.judge(ctx).Failures
	}
}

// verified shrinks with quick single attempts, and then makes sure that the result is no false alarm.
type verified struct {
	check.Reproducer
	trial   *trial
	failure check.Failure
}

func (v *verified) Shrink(ctx context.Context) check.Failure {
	bounded, cancel := context.WithTimeout(ctx, realShrinkTime)
	defer cancel()
	shrunk := v.Reproducer.Shrink(bounded)
	if v.failsAgain(ctx, shrunk.Reproducer) {
		return shrunk
	}
	original := v.failure
	original.Reproducer = v
	return original
}

func (v *verified) failsAgain(ctx context.Context, reproducer check.Reproducer) bool {
	data, err := reproducer.File()
	if err != nil {
		return false
	}
	s, err := file.Parse("shrunk scenario", data)
	return err == nil && slices.ContainsFunc(v.trial.rerun(scales)(ctx, s), func(f check.Failure) bool { return f.Check == v.failure.Check })
}
