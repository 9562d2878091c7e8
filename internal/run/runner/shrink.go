package runner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/conform/conform/internal/judge/causes"
	"github.com/conform/conform/internal/run/result"
)

// liveShrinkTime bounds all shrinking on a live target, where each failing attempt may wait out its deadlines.
const liveShrinkTime = time.Minute

// shrink replaces each failure by a smaller one. It waits until all cases are done, because only then is the lowest
// index known.
func (r *run) shrink(ctx context.Context) {
	if r.NoShrink || r.down || ctx.Err() != nil {
		return
	}
	turns := r.shrinkTurns()
	if len(turns) == 0 {
		return
	}
	r.news("shrinking %d of the failures; Ctrl-C keeps them as they are", len(turns))
	// Those that take the broker down must run alone, so a cause that has only such waits for no second of another.
	batches := make([][]*finding, 4)
	for _, turn := range turns {
		at := 2 * min(turn.round, 1)
		if turn.exclusive {
			at++
		}
		batches[at] = append(batches[at], turn.finding)
	}
	if len(batches[1]) == 0 {
		batches[0], batches[2] = append(batches[0], batches[2]...), nil
	}
	deadline := time.Now().Add(r.shrinkTime())
	workers := r.Jobs
	for i, batch := range batches {
		for len(batch) > 0 {
			down := r.shrinkAll(ctx, batch, [...]int{workers, 1}[i%2], i%2 == 1, deadline)
			if down == nil {
				break
			}
			if !r.revive(ctx) || workers == 1 {
				r.note(fmt.Sprintf("shrinking ended early, since %v", down))
				return
			}
			// The fewer run at a time, the fewer a second outage spoils.
			workers, batch = workers/2, slices.DeleteFunc(batch, func(f *finding) bool { return f.shrunk })
		}
	}
}

// shrinkTurn is a failure to shrink. Its round is how many of its cause come before it.
type shrinkTurn struct {
	*finding
	round     int
	exclusive bool
}

// shrinkTurns has one failure of each cause, worst first, before a second of any.
func (r *run) shrinkTurns() []shrinkTurn {
	var soFar result.Run
	shrinkable := map[string]shrinkTurn{}
	for _, t := range r.tasks {
		tally := result.Result{ID: t.ID, Family: t.Family}
		for _, name := range slices.Sorted(maps.Keys(t.failures)) {
			f := t.failures[name]
			failure := f.Failure
			if f.reproducer != nil {
				failure.Steps = f.reproducer.Steps()
			}
			tally.Failures = append(tally.Failures, failure)
			// What brings the broker down is not tried again, and what is known is not worth real time.
			if f.reproducer != nil && name != checkDied && name != checkHung && (!f.Known || r.simulated()) {
				shrinkable[t.ID+":"+name] = shrinkTurn{finding: f, exclusive: r.isExclusive(t.Check)}
			}
		}
		soFar.Results = append(soFar.Results, tally)
	}
	causes.Assign(&soFar)
	var turns []shrinkTurn
	for _, cause := range soFar.Causes {
		first := len(turns)
		for _, name := range cause.Failures {
			if turn, found := shrinkable[name]; found {
				turn.round = len(turns) - first
				turns = append(turns, turn)
			}
		}
	}
	slices.SortStableFunc(turns, func(a, b shrinkTurn) int { return a.round - b.round })
	return turns
}

// shrinkAll returns the outage that cut it short, if there was one.
func (r *run) shrinkAll(ctx context.Context, findings []*finding, workers int, exclusive bool, deadline time.Time) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// An exclusive case may take the broker down on purpose.
	if r.monitor != nil && !exclusive {
		defer r.watch(ctx, cancel, func(bool) {})()
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	budget := ctx
	if r.monitor != nil {
		var release context.CancelFunc
		budget, release = context.WithDeadline(ctx, deadline)
		defer release()
	}
	for _, f := range findings {
		group.Go(func() error { return r.shrinkOne(ctx, budget, f) })
	}
	return group.Wait()
}

func (r *run) shrinkOne(ctx, budget context.Context, f *finding) error {
	// A smaller scenario may trip a bug that the case did not. The failure as found is still worth reporting.
	defer func() {
		if value := recover(); value != nil {
			r.note(fmt.Sprintf("shrinking the failure of %s panicked: %v", f.Check, value))
		}
	}()
	if budget.Err() != nil {
		return nil
	}
	before := len(f.reproducer.Steps())
	smaller := f.reproducer.Shrink(budget)
	// On a dead broker everything fails, so what was shrunk meanwhile proves nothing. All share one probe that fails,
	// since each would wait in turn for a broker that hangs.
	if r.monitor != nil {
		if down := r.monitor.Check(context.WithoutCancel(ctx), time.Now()); down != nil {
			return down
		}
	}
	if f.shrunk = true; smaller.Check == f.Check && smaller.Reproducer != nil {
		f.describe(smaller, r.timelineLimit())
		f.Observed = r.observe(smaller)
		if len(f.reproducer.Steps()) < before {
			f.ShrunkFrom = before
		}
	}
	return nil
}
