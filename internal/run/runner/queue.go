package runner

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/conform/conform/internal/run/check"
)

// endless is the end of a family that a duration cuts off.
const endless = math.MaxInt / 2

// job is one case of one check.
type job struct {
	task  *task
	index int
	// recorded means that the case has been counted, and is run again only to see what it does to the broker.
	recorded bool
	// refusals counts the times that the broker had no room for it.
	refusals int
	// lead is how long it runs before another case may start, and inquiry the one in which it is a suspect, if any.
	lead    time.Duration
	inquiry *inquiry
	// tried means that it was running at an outage.
	tried bool
}

func (j job) unsuspected() job {
	if j.lead, j.inquiry = 0, nil; j.task.Exclusive {
		j.lead = riskyLead
	}
	return j
}

// queue hands out jobs: each task's in order of index, so that the lowest failing index is always reached first.
type queue struct {
	tasks []*task
	// fixed are the jobs of fixed cases, and those that an outage sent back.
	fixed    []job
	families []*task
	// interleave alternates between the two kinds, where otherwise families wait for the fixed cases.
	interleave bool
	fixedTurn  bool
	turn       int
}

// schedule makes a task for each check that has a case in this shard, and queues those that apply.
func (r *run) schedule(checks []check.Check) (shared, exclusive *queue) {
	shared, exclusive = &queue{interleave: r.Duration > 0}, &queue{interleave: r.Duration > 0}
	for position, c := range checks {
		t := r.newTask(c, position)
		if t.next >= t.end {
			continue
		}
		r.tasks = append(r.tasks, cmp.Or(r.probed[c.ID], t))
		switch {
		case r.probed[c.ID] != nil, !r.admits(t):
		case r.isExclusive(c):
			exclusive.add(t)
		default:
			shared.add(t)
		}
	}
	r.tasks = append(r.tasks, r.unselectedLacks(checks)...)
	slices.SortStableFunc(shared.fixed, func(a, b job) int { return cmp.Compare(b.task.Waits, a.task.Waits) })
	return shared, exclusive
}

// prepareFamilies searches for the first cases while the fixed ones run. Otherwise a live broker would stand idle for that.
func (r *run) prepareFamilies(ctx context.Context, q *queue) (stop func()) {
	const firstCases = 12
	var jobs []job
	for n := range firstCases {
		for _, t := range q.families {
			if index := t.next + n*t.stride; index < t.end && t.Prepare != nil && r.monitor != nil {
				jobs = append(jobs, job{task: t, index: index})
			}
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	var preparing sync.WaitGroup
	preparing.Go(func() {
		for _, j := range jobs {
			j.task.Prepare(ctx, r.envOf(j))
		}
	})
	return func() { cancel(); preparing.Wait() }
}

func (r *run) isExclusive(c check.Check) bool { return c.Exclusive && r.monitor != nil }

func (r *run) newTask(c check.Check, position int) *task {
	t := newTask(c)
	switch {
	case !c.Family:
		t.end = 1
	case r.Index != nil:
		t.next, t.end = *r.Index, *r.Index+1
	case r.Duration > 0:
		t.end = endless
	case r.isExclusive(c):
		t.end = cmp.Or(r.ExclusiveCases, r.Cases)
	default:
		t.end = r.Cases
	}
	if n := r.Shard.Count; n > 0 {
		// Cases are dealt like cards: that of index i in the check at position p goes to shard (p+i) mod n.
		t.next += (r.Shard.Index - 1 - (position+t.next)%n + n) % n
		t.stride = n
	}
	return t
}

func (q *queue) add(t *task) {
	q.tasks = append(q.tasks, t)
	if t.Family {
		q.families = append(q.families, t)
	} else {
		q.fixed = append(q.fixed, job{task: t})
	}
}

// size is the number of jobs, or 0 if a duration decides it.
func (q *queue) size() int {
	if q.interleave {
		return 0
	}
	size := len(q.fixed)
	for _, t := range q.families {
		size += (t.end - t.next + t.stride - 1) / t.stride
	}
	return size
}

func (q *queue) take() (job, bool) {
	q.families = slices.DeleteFunc(q.families, func(t *task) bool { return t.next >= t.end || t.givenUp() })
	for len(q.fixed) > 0 && q.fixed[0].task.givenUp() && q.fixed[0].inquiry == nil {
		q.fixed = q.fixed[1:]
	}
	q.fixedTurn = !q.fixedTurn || !q.interleave
	if len(q.fixed) > 0 && (q.fixedTurn || q.suspectIsNext() || len(q.families) == 0) {
		next := q.fixed[0]
		q.fixed = q.fixed[1:]
		return next, true
	}
	if len(q.families) == 0 {
		return job{}, false
	}
	t := q.families[q.turn%len(q.families)]
	q.turn++
	t.next += t.stride
	return job{task: t, index: t.next - t.stride}, true
}

func (q *queue) suspectIsNext() bool { return len(q.fixed) > 0 && q.fixed[0].inquiry != nil }

// putBack makes the jobs that have yet to be counted the next to be taken, unless their family has been cut short.
func (q *queue) putBack(jobs []job) {
	q.fixed = slices.Concat(slices.DeleteFunc(jobs, func(j job) bool { return j.recorded || j.task.cutShort && j.index >= leastCases }), q.fixed)
}

// clearSuspects makes ordinary jobs of the suspects that have not been tried again.
func (q *queue) clearSuspects() {
	jobs := q.fixed
	for i, j := range jobs {
		jobs[i] = j.unsuspected()
	}
	q.fixed = nil
	q.putBack(jobs)
}
