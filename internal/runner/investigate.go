package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/conform/conform/internal/check"
	"github.com/conform/conform/internal/runner/outage"
)

// The checks that a case breaks by bringing the broker down.
const (
	checkDied = "broker-died"
	checkHung = "broker-hung"
)

// Each outage costs a restart, so a family is given up after so many, and the run after so many unexplained ones.
const (
	mostFamilyOutages = 3
	mostUnexplained   = 5
)

// examine returns the outage that struck during an attempt or right after it, if any.
func (r *run) examine(ctx context.Context, a *attempt) *outage.Outage {
	if a.trace.UsedControls() {
		return r.monitor.CheckAfresh(ctx)
	}
	return r.monitor.Check(ctx, a.started)
}

// investigate finds the case behind a pool's outage. With the broker back, it runs each suspect alone, likeliest
// first, until one brings it down again. The bystanders' spoilt outcomes are dropped, and they run again.
func (r *run) investigate(ctx context.Context, p *pool, q *queue) {
	suspects := slices.Concat(p.cut, p.recent)
	outage.Rank(suspects, func(a *attempt) *outage.Trace { return a.trace })
	r.news("%v; looking for the case that did it", p.outage)
	overloaded := r.monitor.CheckAfresh(ctx) == nil && p.outage.Hung
	if !r.revive(ctx) {
		r.blame(suspects[0], p.outage, guess(suspects, "The broker did not come back, so the case could not be tried alone."))
		return
	}
	r.sweep(ctx, p.cut...)
	for i, suspect := range suspects {
		if guilty := r.tryAlone(ctx, suspect); guilty || ctx.Err() != nil {
			for _, bystander := range slices.Backward(suspects[i+1:]) {
				if !bystander.recorded {
					q.putBack(bystander.job)
				}
			}
			return
		}
	}
	if overloaded {
		r.note("the broker fell behind for a while, and the cases of that time were run again; fewer --jobs may suit it")
	} else {
		r.blame(suspects[0], p.outage, guess(suspects, "It did not happen again when each case ran alone."))
	}
	if r.unexplained++; r.unexplained == mostUnexplained {
		r.stop(fmt.Sprintf("the broker went down %d times with no single case to blame", mostUnexplained))
	}
}

// tryAlone runs a suspect again, and reports whether that brought the broker down.
func (r *run) tryAlone(ctx context.Context, suspect *attempt) bool {
	again := r.attempt(ctx, suspect.job, true)
	again.recorded = suspect.recorded
	down := r.examine(ctx, again)
	switch {
	case ctx.Err() != nil:
		r.sweep(ctx, again)
		return false
	case down != nil:
		r.blame(again, down, "The case did it again when it ran alone.")
		if r.revive(ctx) {
			r.sweep(ctx, again)
		}
		return true
	case !suspect.recorded:
		r.mu.Lock()
		defer r.mu.Unlock()
		r.record(again)
		suspect.recorded = true
	}
	return false
}

// guess says how sure the blame on the first of the suspects is.
func guess(suspects []*attempt, unproven string) string {
	const mostNamed = 5
	var others []string
	for _, other := range suspects[1:min(len(suspects), 1+mostNamed)] {
		others = append(others, other.String())
	}
	if len(others) == 0 {
		return unproven
	}
	return fmt.Sprintf("%s\nIt is the likeliest of %d cases that ran at the time. Next are %s.", unproven, len(suspects), strings.Join(others, ", "))
}

// blame makes the outage the attempt's only failure, since any other that it saw followed from that.
func (r *run) blame(a *attempt, down *outage.Outage, evidence string) {
	failure := check.Failure{Check: checkDied, History: a.outcome.History, Event: -1}
	if len(a.outcome.Failures) > 0 {
		seen := a.outcome.Failures[0]
		failure.History, failure.Event, failure.Reproducer = seen.History, seen.Event, seen.Reproducer
	}
	if down.Hung {
		failure.Check = checkHung
	}
	failure.Message = down.Error() + "\n" + evidence
	failure.Sent, failure.Want, failure.Got = a.trace.Unanswered(), "a broker that goes on serving its other clients", down.Cause.Error()

	r.mu.Lock()
	defer r.mu.Unlock()
	if a.recorded {
		r.recordFailure(a.job, failure)
	} else {
		a.outcome.Failures = []check.Failure{failure}
		r.record(a)
	}
	if a.task.outages++; a.task.Family && a.task.outages == mostFamilyOutages {
		a.task.end = 0
		r.notes = append(r.notes, fmt.Sprintf("%s was given up after it brought the broker down %d times", a.task.ID, mostFamilyOutages))
	}
}

// revive brings the broker back, or else stops the run.
func (r *run) revive(ctx context.Context) bool {
	err := r.monitor.Revive(ctx)
	if err != nil {
		r.down = true
		r.stop(err.Error())
	}
	return err == nil
}

// sweep deletes what attempts that were cut short may have left on a live target.
func (r *run) sweep(ctx context.Context, attempts ...*attempt) {
	if r.monitor == nil || len(attempts) == 0 {
		return
	}
	traces := make([]*outage.Trace, len(attempts))
	for i, a := range attempts {
		traces[i] = a.trace
	}
	if err := r.monitor.Sweep(ctx, traces); err != nil {
		r.note("some queues or exchanges may be left on the broker: " + err.Error())
	}
}
