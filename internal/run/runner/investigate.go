package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/outage"
)

// The checks that a case breaks by bringing the broker down.
const (
	checkDied = "broker-died"
	checkHung = "broker-hung"
)

// Each outage costs a restart, so a family is given up after so many, and the run after so many unexplained ones.
const (
	mostFamilyOutages = 3
	mostUnexplained   = 20
)

const diesOfLogin = "the broker goes down with no case running, on conform's own login or the queue that it then declares"

func (t *task) givenUp() bool { return t.outages >= mostFamilyOutages }

// examine returns the outage that struck during an attempt or right after it, if any.
func (r *run) examine(ctx context.Context, a *attempt) *outage.Outage {
	if a.trace.UsedControls() {
		return r.monitor.CheckAfresh(ctx)
	}
	return r.monitor.Check(ctx, a.started)
}

// investigate finds the case behind a pool's outage. The bystanders' spoilt outcomes are dropped, and they run again.
func (r *run) investigate(ctx context.Context, p *pool, q *queue) {
	suspects := p.suspects()
	if len(suspects) == 0 {
		r.revive(ctx)
		return
	}
	r.news("%v; looking for the one of %d cases that did it", p.outage, len(suspects))
	// A broker that is merely overloaded answers once the cases have stopped. One that hung twice gets no such chance.
	overloaded := !r.monitor.Distrusted() && r.monitor.CheckAfresh(ctx) == nil && p.outage.Hung
	output := r.brokerOutput()
	if !r.revive(ctx) {
		r.blame(suspects[0], p.outage, guess(suspects, "The broker did not come back, so the case could not be tried alone.")+output)
		return
	}
	if !p.outage.Hung && !r.survivesLogin(ctx) {
		return
	}
	r.sweep(ctx, slices.Concat(p.cut, p.unswept)...)
	if overloaded {
		p.pace(true)
	}
	if r.isolate(ctx, suspects, p.workers, q) || ctx.Err() != nil || r.stopped != "" {
		return
	}
	if overloaded {
		r.note("the broker stopped answering for a while, and the cases of that time were run again")
	} else {
		suspects[0].recorded = true
		r.blame(suspects[0], p.outage, guess(suspects, "It did not happen again when the cases ran apart.")+output)
	}
	if r.unexplained++; r.unexplained == mostUnexplained {
		r.stop(fmt.Sprintf("the broker went down %d times with no single case to blame", mostUnexplained))
	}
}

// survivesLogin makes sure once that the broker stays up while only conform's probe is connected. If not, every case
// would seem to bring it down, so the run stops.
func (r *run) survivesLogin(ctx context.Context) bool {
	if r.loginTried {
		return true
	}
	r.loginTried = true
	since := time.Now()
	for range 2 {
		down := r.monitor.Check(ctx, since)
		if down != nil {
			r.down = true
			r.stop(diesOfLogin + r.brokerOutput())
			return false
		}
		time.Sleep(outage.Patience / 20)
	}
	return true
}

// brokerOutput is a further paragraph with the last words of a broker that the run started.
func (r *run) brokerOutput() string {
	if r.broker == nil {
		return ""
	}
	return strings.TrimRight("\n"+r.broker.Remote.Output(), "\n")
}

// isolate runs the suspects again in growing groups, likeliest first, and reports whether a group brought the broker
// down. One by one would be simpler, but on a faulty broker many cases take their time to fail.
func (r *run) isolate(ctx context.Context, suspects []*attempt, workers int, q *queue) bool {
	for size := 1; len(suspects) > 0 && ctx.Err() == nil && r.stopped == ""; size *= 4 {
		size = min(size, len(suspects))
		p := r.runPool(ctx, &queue{fixed: jobsOf(suspects[:size])}, workers, time.Time{})
		if suspects = suspects[size:]; p.outage == nil {
			r.sweep(ctx, slices.Concat(p.cut, p.unswept)...)
			continue
		}
		q.putBack(slices.Concat(p.queue.fixed, jobsOf(suspects)))
		if size > 1 || len(p.suspects()) == 0 {
			r.investigate(ctx, p, q)
			return true
		}
		if p.outage.Hung {
			r.monitor.Distrust()
		}
		guilty := p.suspects()[0]
		guilty.task.kills = true
		r.blame(guilty, p.outage, "The case did it again when it ran alone."+r.brokerOutput())
		if r.revive(ctx) {
			r.sweep(ctx, guilty)
		}
		return true
	}
	return false
}

// suspects are the attempts that may have caused the pool's outage, likeliest first.
func (p *pool) suspects() []*attempt {
	suspects := slices.Concat(p.cut, p.recent)
	p.outage.Rank(tracesOf(suspects))
	slices.SortStableFunc(suspects, func(a, b *attempt) int { return outage.Compare(a.trace, b.trace) })
	return suspects
}

func tracesOf(attempts []*attempt) []*outage.Trace {
	traces := make([]*outage.Trace, len(attempts))
	for i, a := range attempts {
		traces[i] = a.trace
	}
	return traces
}

func jobsOf(attempts []*attempt) []job {
	jobs := make([]job, len(attempts))
	for i, a := range attempts {
		jobs[i] = a.job
	}
	return jobs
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
	if a.task.outages++; a.task.outages == mostFamilyOutages {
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
	if err := r.monitor.Sweep(ctx, tracesOf(attempts)); err != nil {
		r.note("some queues or exchanges may be left on the broker: " + err.Error())
	}
}
