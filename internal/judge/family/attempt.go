package family

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/judge/lockstep"
	"github.com/conform/conform/internal/judge/property"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/execute"
	"github.com/conform/conform/internal/target"
)

// attempt is one run of a scenario, and what the judges made of it.
type attempt struct {
	attempts.Attempt
	run execute.Result
	// The run's own failure speaks of all events from differsFrom on, and blemish of the blemished ones.
	differsFrom int
	blemished   []int
	blemish     check.Key
	rests       property.Rests
}

func (a *attempt) add(f execute.Failure) {
	a.Findings = append(a.Findings, attempts.Finding{Failure: f.Failure, Certain: !f.Timing})
}

// echoOf gives the more precise finding that has spoken of an event, if any.
func (a *attempt) echoOf(event int) check.Key {
	switch {
	case slices.Contains(a.blemished, event):
		return a.blemish
	case event >= a.differsFrom:
		return a.run.Failure.Key()
	}
	return check.Key{}
}

func (t *trial) attempt(ctx context.Context, try attempts.Try) *attempt {
	options := execute.Options{Scale: t.timeScale(try), Patience: try.Patience, Notes: t.env.KeepHistory}
	if !t.info.VirtualClock {
		return t.attemptOnRealClock(ctx, try, options)
	}
	a := t.execute(ctx, try, options)
	// Notes are costly, so only a failure gets them. The simulation repeats itself exactly.
	if !options.Notes && len(a.Findings) > 0 {
		options.Notes = true
		a = t.execute(ctx, try, options)
	}
	return a
}

func (t *trial) attemptOnRealClock(ctx context.Context, try attempts.Try, options execute.Options) *attempt {
	if !t.policy.Single {
		options.Prover = prover{ctx, t, try}
	}
	timer := shortestTimer(t.scenario)
	if timer == 0 {
		return t.execute(ctx, try, options)
	}
	stalls := attempts.WatchStalls(ctx)
	a := t.execute(ctx, try, options)
	steps, end := duringSteps(a.run.History)
	machine := stalls.Stop(end)
	if a.Timed = true; a.TooSlow == "" && a.run.Err == nil {
		a.TooSlow = attempts.Stalled(machine, steps, timer, try)
	}
	return a
}

func (t *trial) execute(ctx context.Context, try attempts.Try, options execute.Options) *attempt {
	options.History = histories.Get().(*history.History)
	a := &attempt{differsFrom: math.MaxInt}
	if t.policy.Kind != "" && t.scenario.Mode == scenario.Lockstep {
		const eventsPerStep = 4
		a.Trace = &states.Trace{Events: make([]states.Event, 0, eventsPerStep*len(t.scenario.Steps))}
		options.Trace = a.Trace
	}
	if t.scenario.Mode == scenario.Lockstep && !t.info.Reference {
		t.compare(ctx, options, a)
	} else if a.run = execute.Run(ctx, t.env.Target, t.scenario, options); a.run.Failure != nil {
		if a.add(*a.run.Failure); t.scenario.Pacing() == scenario.Script {
			a.differsFrom = math.MinInt
		}
	}
	// A script is judged by its expectations. The properties only serve to prove that a delay is no excuse.
	if a.run.Err == nil && (t.scenario.Pacing() != scenario.Script || a.run.Failure != nil && options.Prover != nil) {
		t.applyProperties(a, try)
	}
	if !t.info.VirtualClock {
		a.AllowForOverload(a.run.History, a.run.Failure != nil && strings.HasPrefix(a.run.Failure.Check, "answers/"), a.run.Leftovers)
	}
	t.describe(a)
	return a
}

func (t *trial) compare(ctx context.Context, options execute.Options, a *attempt) {
	brokers := lockstep.Brokers{Target: t.env.Target, Reference: t.env.Reference, Features: t.env.Features}
	compared := lockstep.Compare(ctx, brokers, t.scenario, options)
	a.run, a.Marks, a.blemished = compared.Result, []string{MarkCompared}, compared.BlemishedEvents
	if compared.Fork != "" && !compared.InDrain {
		a.Marks = append(a.Marks, MarkForked)
	}
	for _, blemish := range compared.Blemishes {
		a.add(blemish)
		a.blemish = blemish.Key()
	}
	if a.run.Failure != nil || len(compared.Blemishes) > 0 {
		a.rests = compared.Rests
	}
	if a.run.Failure == nil {
		return
	}
	if compared.Fork == "" {
		a.differsFrom = compared.BeatStart
	}
	if compared.Strayed && a.run.Failure.Timing {
		// The reference never was where this run went, so the difference is no finding. The properties still judge it.
		a.TooSlow = attempts.Outran
	} else {
		a.add(*a.run.Failure)
	}
}

func (t *trial) describe(a *attempt) {
	run := &a.run
	a.Elapsed, a.Figures, a.Warnings = run.Elapsed, run.Figures, run.Leftovers.Warnings()
	if run.History != nil {
		a.Hash, a.Frames = run.History.Hash(), run.History.Frames
	}
	if t.env.KeepHistory {
		a.History = run.History
	}
	// A broker that takes no more connections is dead or hung, and this case is the one to name.
	a.Last = run.Err != nil || run.Leftovers.Unreachable
	switch {
	case errors.Is(run.Err, execute.ErrNeedsDriver), errors.Is(run.Err, execute.ErrNeedsControl),
		errors.Is(run.Err, execute.ErrNeedsManagement), errors.Is(run.Err, target.ErrNotPermitted):
		a.Skipped = run.Err.Error()
	case run.Err != nil:
		a.Inconclusive = run.Err.Error()
		a.Findings = slices.DeleteFunc(a.Findings, func(f attempts.Finding) bool { return !f.Certain })
	}
}

// histories lends out the memory of runs that passed.
var histories = sync.Pool{New: func() any { return new(history.History) }}

func recycle(h *history.History) {
	const mostKept = 1 << 14
	if h != nil && cap(h.Events) <= mostKept {
		h.Reset()
		histories.Put(h)
	}
}
