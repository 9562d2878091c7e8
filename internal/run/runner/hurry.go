package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/target"
)

// A failing case waits out its deadlines, often several times, so a young broker would take many times as long as a
// sound one. With [Config.HurryAfter], a run that has lost much time in that way saves what it can. Only failures that fail
// the run count, so no verdict changes, and a run whose failures are all known is never cut short.
const (
	// A run in a hurry shrinks until hurriedRun has passed since its start, but for at least leastShrinkTime.
	hurriedRun      = 160 * time.Second
	leastShrinkTime = 15 * time.Second
	// riskyLead is how long a risky case runs before the next may start. Most that bring a broker down do so at once.
	riskyLead = time.Second
)

// hurry is what a run keeps in order to save time. The run's lock guards all but the turn.
type hurry struct {
	// lost is the time taken by cases that failed the run.
	lost time.Duration
	// shared and exclusive are the run's queues.
	shared, exclusive *queue
	// turn is held by the risky case that started last.
	turn chan struct{}
}

// inHurry reports whether the run has lost enough time to cut corners. The caller holds the lock.
func (r *run) inHurry() bool { return r.HurryAfter > 0 && r.hurry.lost >= r.HurryAfter }

// charge counts the time of an attempt that failed the run, and ends its family if that has cost too much.
// The caller holds the lock.
func (r *run) charge(a *attempt) {
	if r.HurryAfter == 0 || r.monitor == nil || !slices.ContainsFunc(a.outcome.Failures, func(f check.Failure) bool { return f.Defect.ID == "" }) {
		return
	}
	t := a.task
	r.hurry.lost, t.lost = r.hurry.lost+a.wall, t.lost+a.wall
	if t.Family && t.lost >= r.HurryAfter && t.next < t.end {
		t.end, t.cutShort = t.next, true
	}
}

// noteCutShort tells of the families that were ended early.
func (r *run) noteCutShort() {
	var families []string
	for _, t := range r.tasks {
		if t.cutShort {
			families = append(families, fmt.Sprintf("%s (%d)", t.ID, t.result.Cases))
		}
	}
	if len(families) > 0 {
		r.note(fmt.Sprintf("these families ran fewer cases, since those that fail are slow; --cases %d runs them all: %s", r.Cases, strings.Join(families, ", ")))
	}
}

// workOnRisky lets a worker that has run out of shared jobs start on the risky ones, which otherwise run last and
// alone. That needs a broker which can be brought back, so that a case can be tried again for the blame.
func (p *pool) workOnRisky(ctx, slow context.Context) {
	if p.queue != p.hurry.shared || controlsOf(p.Env)&(target.CanCrash|target.CanRestart) == 0 {
		return
	}
	for {
		select {
		case p.hurry.turn <- struct{}{}:
		case <-ctx.Done():
			return
		}
		passTurn := sync.OnceFunc(func() { <-p.hurry.turn })
		j, ok := p.takeRisky(ctx)
		if ok {
			lead := time.AfterFunc(riskyLead, passTurn)
			p.do(ctx, slow, j)
			lead.Stop()
		}
		if passTurn(); !ok {
			return
		}
	}
}

func (p *pool) takeRisky(ctx context.Context) (job, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	waiting := &p.hurry.exclusive.fixed
	at := slices.IndexFunc(*waiting, func(j job) bool { return j.task.Controls == 0 })
	if at < 0 || !p.inHurry() || p.stopped != "" || p.thinned != "" || ctx.Err() != nil {
		return job{}, false
	}
	j := (*waiting)[at]
	*waiting = slices.Delete(*waiting, at, at+1)
	return j, true
}

// shrinkTime bounds all shrinking on a live target.
func (r *run) shrinkTime() time.Duration {
	if !r.inHurry() {
		return liveShrinkTime
	}
	return min(liveShrinkTime, max(leastShrinkTime, hurriedRun-time.Since(r.started)))
}
