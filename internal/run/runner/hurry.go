package runner

import (
	"cmp"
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
	// A run in a hurry ends its families and its shrinking at these times after its start, but gives each the least time.
	familiesEnd, leastFamilyTime = 90 * time.Second, 40 * time.Second
	shrinkEnd, leastShrinkTime   = 150 * time.Second, 15 * time.Second
	// leastCases of each family run to their end however long they take.
	leastCases = 3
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
	// familiesBegan is when the first case of a family did. The timer cancels familyTime, and with it those under way.
	familiesBegan time.Time
	timer         *time.Timer
	familyTime    context.Context
	endFamilies   context.CancelFunc
}

// beginHurry gets ready to save time on the queues. What it returns tells of the families that were ended early.
func (r *run) beginHurry(shared, exclusive *queue) (finish func()) {
	r.hurry = hurry{shared: shared, exclusive: exclusive, turn: make(chan struct{}, 1)}
	r.hurry.familyTime, r.hurry.endFamilies = context.WithCancel(context.Background())
	return func() {
		if r.hurry.timer != nil {
			r.hurry.timer.Stop()
		}
		r.hurry.endFamilies()
		r.noteCutShort()
	}
}

// withinFamilyTime gives the context for a job. That of a family's case ends when the run has no more time for it.
func (p *pool) withinFamilyTime(ctx context.Context, j job) (context.Context, func()) {
	if p.HurryAfter == 0 || !j.task.Family || p.queue != p.hurry.shared {
		return ctx, func() {}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hurry.familiesBegan.IsZero() {
		p.hurry.familiesBegan = time.Now()
		p.limitFamilies()
	}
	if j.index < leastCases {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(p.hurry.familyTime, cancel)
	return ctx, func() { stop(); cancel() }
}

// limitFamilies starts the timer, once the run is in a hurry and the families have begun. The caller holds the lock.
func (r *run) limitFamilies() {
	h := &r.hurry
	if h.timer != nil || !r.inHurry() || h.familiesBegan.IsZero() {
		return
	}
	h.timer = time.AfterFunc(max(familiesEnd-time.Since(r.started), leastFamilyTime-time.Since(h.familiesBegan)), func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, t := range h.shared.tasks {
			if t.Family {
				t.cut()
			}
		}
		h.endFamilies()
	})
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
		t.cut()
	}
	r.limitFamilies()
}

func (t *task) cut() { t.end, t.cutShort = min(t.end, max(t.next, leastCases)), true }

func (r *run) noteCutShort() {
	var families []string
	r.mu.Lock()
	for _, t := range r.tasks {
		if t.cutShort && t.result.Cases < r.Cases/t.stride {
			families = append(families, fmt.Sprintf("%s (%d)", t.ID, t.result.Cases))
			t.result.Reason = cmp.Or(t.result.Reason, "not run, since the cases that fail are slow")
		}
	}
	r.mu.Unlock()
	if len(families) > 0 {
		r.note(fmt.Sprintf("these families ran fewer cases, since those that fail are slow; --cases %d runs them all: %s", r.Cases, strings.Join(families, ", ")))
	}
}

// workOnRisky lets a worker that has run out of shared jobs start on the risky ones, which otherwise run last and
// alone. That needs a broker which can be brought back, so that a case can be tried again for the blame.
func (p *pool) workOnRisky(ctx, slow context.Context) {
	if p.queue != p.hurry.shared || controlsOf(p.Env)&(target.CanCrash|target.CanRestart|target.CanRevive) == 0 {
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
	return min(liveShrinkTime, max(leastShrinkTime, shrinkEnd-time.Since(r.started)))
}
