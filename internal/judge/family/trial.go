package family

import (
	"context"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/target"
)

// The marks that count how runs went.
const (
	// MarkCompared is a lockstep case that was compared with the reference, and MarkForked one in which that ended early.
	MarkCompared = "compared"
	MarkForked   = "forked"
)

// trial is all the attempts that it takes to judge one scenario.
type trial struct {
	env      check.Env
	info     target.Info
	scenario *scenario.Scenario
	policy   attempts.Case
}

// newTrial takes the id of the family, if the scenario is one of its cases.
func newTrial(env check.Env, s *scenario.Scenario, family string) *trial {
	// A saved scenario carries the terms on which it was judged. Validation has checked the names.
	without, _ := feature.Parse(s.Without)
	if s.Level != "" && env.Level.Includes(s.Level) {
		env.Level = s.Level
	}
	env.Features &= feature.Available(env.Level, without)
	info := env.Target.Info()
	policy := attempts.Case{Kind: family, Index: env.Index, VirtualClock: info.VirtualClock, LeastScale: leastScale(s, info.RoundTrip)}
	return &trial{env: env, info: info, scenario: s, policy: policy}
}

func (t *trial) run(ctx context.Context) check.Outcome {
	outcome := t.judge(ctx)
	for _, findings := range [...][]check.Failure{outcome.Failures, outcome.Warnings} {
		for i := range findings {
			if findings[i].History != nil {
				findings[i].Reproducer = t.reproducer(findings[i])
			}
		}
	}
	return outcome
}

func (t *trial) judge(ctx context.Context) check.Outcome {
	var last *attempt
	outcome := t.policy.Judge(ctx, func(try attempts.Try) attempts.Attempt {
		last = t.attempt(ctx, try)
		return last.Attempt
	})
	if len(last.Findings) == 0 && !t.env.KeepHistory {
		recycle(last.run.History)
	}
	return outcome
}
