package family

import (
	"context"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/run/check"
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

// What it takes on a real clock to see a shrunk scenario fail again: in all the attempts of a case, or in one patient one.
const fullCheckTime, shortCheckTime = 20 * time.Second, 7 * time.Second

func (t *trial) reproducer(failure check.Failure) check.Reproducer {
	rerun, budget := t.rerun(attempts.Case{}), virtualShrinkRuns
	if !t.info.VirtualClock {
		rerun, budget = t.rerun(attempts.Case{Single: true}), realShrinkRuns
	}
	if t.scenario.Pacing() == scenario.Script {
		rerun = t.keepingThePoint(failure, rerun)
	}
	if t.info.VirtualClock {
		return shrink.Reproducer(failure, t.scenario, rerun, budget)
	}
	return &verified{shrink.Reproducer(failure, t.scenario, rerun, budget), t, failure}
}

// keepingThePoint keeps a script from shrinking to a lone expectation, which fails on any broker. If the reference
// passes the script, it must pass the smaller one too. If not, the shrinker looks for the same wrong thing, which
// tells only if that is more than nothing.
func (t *trial) keepingThePoint(original check.Failure, rerun shrink.Rerun) shrink.Rerun {
	onReference := *t
	onReference.env.Target = t.env.Reference
	gotNothing := strings.HasPrefix(original.Got, "nothing") || strings.HasPrefix(original.Got, "0 ")
	var once sync.Once
	var referencePasses bool
	return func(ctx context.Context, s *scenario.Scenario) []check.Failure {
		passes := func(s *scenario.Scenario) bool { return len(onReference.rerun(attempts.Case{})(ctx, s)) == 0 }
		once.Do(func() { referencePasses = passes(t.scenario) })
		if referencePasses && !passes(s) || !referencePasses && gotNothing {
			return nil
		}
		return rerun(ctx, s)
	}
}

func (t *trial) rerun(terms attempts.Case) shrink.Rerun {
	return func(ctx context.Context, s *scenario.Scenario) []check.Failure {
		env := t.env
		env.KeepHistory = false
		again := newTrial(env, s, "")
		again.policy.Single, again.policy.StartsDecisive = terms.Single, terms.StartsDecisive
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
	// What did not repeat cannot be shrunk, and the history that showed it is all the evidence there is.
	if !v.failure.Once {
		bounded, cancel := context.WithTimeout(ctx, min(realShrinkTime, timeLeft(ctx)-shortCheckTime))
		defer cancel()
		smaller := v.Reproducer.Shrink(bounded).Reproducer
		if again, fails := v.failsAgain(ctx, smaller); fails {
			again.Reproducer = smaller
			return again
		}
	}
	original := v.failure
	original.Reproducer = v
	return original
}

func timeLeft(ctx context.Context) time.Duration {
	if deadline, bounded := ctx.Deadline(); bounded {
		return time.Until(deadline)
	}
	return math.MaxInt64
}

func (v *verified) failsAgain(ctx context.Context, reproducer check.Reproducer) (check.Failure, bool) {
	data, err := reproducer.File()
	if err != nil {
		return check.Failure{}, false
	}
	s, err := file.Parse("shrunk scenario", data)
	if err != nil {
		return check.Failure{}, false
	}
	hurried := timeLeft(ctx) < fullCheckTime
	for _, f := range v.trial.rerun(attempts.Case{Single: hurried, StartsDecisive: hurried})(ctx, s) {
		if f.Key() == v.failure.Key() && !f.Once && ctx.Err() == nil {
			return f, true
		}
	}
	return check.Failure{}, false
}
