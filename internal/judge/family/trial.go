package family

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/execute"
	"github.com/conform/conform/internal/target"
)

// The marks that count how runs went.
const (
	// MarkCompared is a lockstep case that was compared with the reference, and MarkForked one in which that ended early.
	MarkCompared = "compared"
	MarkForked   = "forked"
	// MarkRetried is a case that ran more than once.
	MarkRetried = "retried"
)

// scales are those of a trial's attempts. The last is only for a run that strayed at the one before.
var scales = []int{1, 3, 10, 30}

// trial is all the attempts that it takes to judge one scenario.
type trial struct {
	env      check.Env
	info     target.Info
	scenario *scenario.Scenario
	// confirmed is nil outside a family.
	confirmed *confirmations
	scales    []int
}

func newTrial(env check.Env, s *scenario.Scenario, confirmed *confirmations) *trial {
	// A saved scenario carries the terms on which it was judged. Validation has checked the names.
	without, _ := feature.Parse(s.Without)
	if s.Level == feature.LevelSpec {
		env.Level = feature.LevelSpec
	}
	env.Features &= feature.Available(env.Level, without)
	return &trial{env: env, info: env.Target.Info(), scenario: s, confirmed: confirmed, scales: scales}
}

func (t *trial) run(ctx context.Context) check.Outcome {
	outcome := t.judge(ctx)
	for i := range outcome.Failures {
		outcome.Failures[i].Reproducer = t.reproducer(outcome.Failures[i])
	}
	return outcome
}

func (t *trial) judge(ctx context.Context) (outcome check.Outcome) {
	var last *attempt
	var certain []finding
	for i, scale := range t.scales {
		last = t.attempt(ctx, scale)
		if i == 1 {
			outcome.Marks = append(outcome.Marks, MarkRetried)
		}
		outcome.Warnings = append(outcome.Warnings, last.Leftovers.Warnings()...)
		certain = append(certain, last.certain...)
		if t.isFinal(last, i) {
			break
		}
	}
	t.describe(&outcome, last)
	switch {
	case errors.Is(last.Err, execute.ErrNeedsDriver), errors.Is(last.Err, execute.ErrNeedsControl):
		outcome.Skipped = last.Err.Error()
	case last.Err != nil:
		outcome.Inconclusive, last.doubtful = last.Err.Error(), nil
	case last.strayed:
		outcome.Inconclusive, last.doubtful = "the steps took too long to stay clear of the scenario's deadlines, at every time scale", nil
	}
	if outcome.Failures = verdict(append(certain, last.doubtful...)); len(outcome.Failures) > 0 {
		outcome.Inconclusive = ""
		t.confirmed.add(t.env, outcome.Failures)
	} else if !t.env.KeepHistory {
		recycle(last.History)
	}
	return outcome
}

// isFinal reports whether another attempt could not change the verdict.
func (t *trial) isFinal(a *attempt, index int) bool {
	switch {
	case a.Err != nil || len(a.doubtful) == 0:
		return true
	case a.strayed:
		return false
	}
	// A broker that takes no more connections is dead or hung, and this case is the one to name.
	return t.info.VirtualClock || a.Leftovers.Unreachable || index >= len(t.scales)-2 || t.confirmed.cover(t.env, a.doubtful)
}

func (t *trial) describe(outcome *check.Outcome, a *attempt) {
	outcome.Marks = append(outcome.Marks, a.marks...)
	outcome.Elapsed, outcome.Figures = a.Elapsed, a.Figures
	if a.History != nil {
		outcome.Hash, outcome.Frames = a.History.Hash(), a.History.Frames
	}
	if t.env.KeepHistory {
		outcome.History = a.History
	}
}

// verdict keeps the first finding of each check. Where the comparison found a difference, it leaves out what the
// properties say of the same event, which is the same defect under a vaguer name.
func verdict(findings []finding) (failures []check.Failure) {
	differs := slices.ContainsFunc(findings, func(f finding) bool { return f.difference })
	for _, f := range findings {
		known := slices.ContainsFunc(failures, func(failure check.Failure) bool { return failure.Check == f.Check })
		if !known && (!differs || !f.echo) {
			failures = append(failures, f.Failure)
		}
	}
	return failures
}

// timeScale keeps a scenario that takes long by itself from taking ten times as long.
func timeScale(s *scenario.Scenario, scale int) int {
	const longest = 2 * time.Minute
	var length time.Duration
	for i := range s.Steps {
		step := &s.Steps[i]
		each := step.Every
		if step.Wait != nil {
			each += *step.Wait
		}
		length = min(max(length, step.At)+min(each, longest)*time.Duration(step.Times()), longest)
	}
	return max(min(scale, int(longest/max(length, time.Second))), 1)
}

// confirmations remembers the checks of a family that have failed at every scale. A later case that breaks only
// those adds nothing to the report, so it is spared its slow attempts.
type confirmations struct {
	mutex sync.Mutex
	// lowest is the index of the first case that failed each.
	lowest map[confirmation]int
}

type confirmation struct {
	// run is the reference broker, which is one for a whole run. The target may be wrapped anew for each case.
	run   target.Target
	check string
}

func (c *confirmations) add(env check.Env, failures []check.Failure) {
	if c == nil || env.Target.Info().VirtualClock {
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.lowest == nil {
		c.lowest = map[confirmation]int{}
	}
	for _, failure := range failures {
		key := confirmation{env.Reference, failure.Check}
		if index, known := c.lowest[key]; !known || env.Index < index {
			c.lowest[key] = env.Index
		}
	}
}

func (c *confirmations) cover(env check.Env, findings []finding) bool {
	if c == nil {
		return false
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return !slices.ContainsFunc(findings, func(f finding) bool {
		index, known := c.lowest[confirmation{env.Reference, f.Check}]
		return !f.echo && (!known || index >= env.Index)
	})
}
