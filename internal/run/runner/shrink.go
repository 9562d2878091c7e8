package runner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// liveShrinkTime bounds all shrinking on a live target, where each failing attempt may wait out its deadlines.
const liveShrinkTime = 2 * time.Minute

// shrink replaces each failure by a smaller one. It waits until all cases are done, because only then is the lowest
// index known.
func (r *run) shrink(ctx context.Context) {
	var shared, exclusive []*finding
	for _, t := range r.tasks {
		if r.isExclusive(t.Check) {
			exclusive = append(exclusive, r.shrinkable(t)...)
		} else {
			shared = append(shared, r.shrinkable(t)...)
		}
	}
	if r.NoShrink || r.down || ctx.Err() != nil || len(shared)+len(exclusive) == 0 {
		return
	}
	r.news("shrinking %d of the failures; Ctrl-C keeps them as they are", len(shared)+len(exclusive))
	deadline := time.Now().Add(liveShrinkTime)
	down := r.shrinkAll(ctx, shared, r.Jobs, deadline)
	if down == nil {
		down = r.shrinkAll(ctx, exclusive, 1, deadline)
	}
	if down != nil {
		r.note(fmt.Sprintf("shrinking ended early, since %v", down))
		r.revive(ctx)
	}
}

// shrinkable leaves out failures that bring the broker down, and known ones where shrinking takes real time.
func (r *run) shrinkable(t *task) []*finding {
	var findings []*finding
	for _, name := range slices.Sorted(maps.Keys(t.failures)) {
		f := t.failures[name]
		if f.reproducer != nil && name != checkDied && name != checkHung && (!f.Known || r.simulated()) {
			findings = append(findings, f)
		}
	}
	return findings
}

// shrinkAll returns the outage that cut it short, if there was one.
func (r *run) shrinkAll(ctx context.Context, findings []*finding, workers int, deadline time.Time) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	budget := ctx
	if r.monitor != nil {
		var cancel context.CancelFunc
		budget, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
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
	before := len(f.reproducer.Steps())
	smaller := f.reproducer.Shrink(budget)
	// On a dead broker everything fails, so what was shrunk meanwhile proves nothing.
	if r.monitor != nil {
		if down := r.monitor.CheckAfresh(context.WithoutCancel(ctx)); down != nil {
			return down
		}
	}
	if smaller.Check == f.Check && smaller.Reproducer != nil {
		f.describe(smaller, r.timelineLimit())
		if len(f.reproducer.Steps()) < before {
			f.ShrunkFrom = before
		}
	}
	return nil
}
