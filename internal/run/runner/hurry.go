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
	// leastCases of each family get leastCasesGrace more.
	leastCases, leastCasesGrace = 3, 15 * time.Second
	// leastFixedTime is what a fixed case gets once the families have ended. It is enough to wait out two deadlines.
	leastFixedTime = 50 * time.Second
	// riskyLead is how long a risky case runs before the next may start. Most that bring a broker down do so at once.
	riskyLead = 500 * time.Millisecond
	// idleAfter is far longer than a fixed case takes unless it waits.
	idleAfter = 2 * time.Second
)

// hurry is what a run keeps in order to save time. The run's lock guards it.
type hurry struct {
	// lost is the time taken by cases that failed the run.
	lost time.Duration
	// shared and exclusive are the run's queues.
	shared, exclusive *queue
	// familiesBegan is when the first case of a family did. The timer cancels familyTime, and with it those under way.
	familiesBegan, familiesEnded time.Time
	timer                        *time.Timer
	familyTime                   context.Context
	endFamilies                  context.CancelFunc
}

// beginHurry gets ready to save time on the queues. What it returns tells of the families that were ended early.
func (r *run) beginHurry(shared, exclusive *queue) (finish func()) {
	r.hurry.shared, r.hurry.exclusive = shared, exclusive
	r.hurry.familyTime, r.hurry.endFamilies = context.WithCancel(context.Background())
	return func() {
		if r.hurry.timer != nil {
			r.hurry.timer.Stop()
		}
		r.hurry.endFamilies()
		r.noteCutShort()
	}
}

// withinTime gives the context for a job. It ends when the run has no more time for the case.
func (p *pool) withinTime(ctx context.Context, j job) (context.Context, func()) {
	if p.HurryAfter == 0 || p.queue != p.hurry.shared {
		return ctx, func() {}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	began := time.Now()
	if j.task.Family && p.hurry.familiesBegan.IsZero() {
		p.hurry.familiesBegan = began
		p.limitFamilies()
	}
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(p.hurry.familyTime, func() {
		switch {
		case !j.task.Family:
			time.AfterFunc(leastFixedTime+j.task.Waits-time.Since(began), cancel)
		case j.index < leastCases:
			time.AfterFunc(time.Until(p.hurry.familiesEnded.Add(leastCasesGrace)), cancel)
		default:
			cancel()
		}
	})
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
		h.familiesEnded = time.Now()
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
		if !t.Family && r.inHurry() && r.stopped == "" && t.result.Cases == 0 {
			t.result.Reason = cmp.Or(t.result.Reason, "not judged, since it took too long for a run with so many failures")
		}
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

// takeRisky lets a worker that has run out of shared jobs start on the risky ones, which otherwise run last and alone.
// That needs a broker which can be brought back, so that a case can be tried again for the blame. The caller holds the lock.
func (p *pool) takeRisky() (job, bool) {
	if p.queue != p.hurry.shared || !p.inHurry() || p.thinned != "" || controlsOf(p.Env)&(target.CanCrash|target.CanRestart|target.CanRevive) == 0 {
		return job{}, false
	}
	waiting := &p.hurry.exclusive.fixed
	at := slices.IndexFunc(*waiting, func(j job) bool { return j.task.Controls == 0 })
	if at < 0 {
		return job{}, false
	}
	j := (*waiting)[at]
	*waiting, j.lead = slices.Delete(*waiting, at, at+1), riskyLead
	return j, true
}

// riskyFirst follows a risky case that brought the broker down with those that have not been tried. More of them will
// do so, and each time that would cut short all the other cases again.
func (p *pool) riskyFirst(guilty *task) {
	if !guilty.Exclusive {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var first []job
	p.queue.fixed = slices.DeleteFunc(p.queue.fixed, func(j job) bool {
		untried := j.task.Exclusive && !j.tried
		if untried {
			first = append(first, j)
		}
		return untried
	})
	for j, ok := p.takeRisky(); ok; j, ok = p.takeRisky() {
		first = append(first, j)
	}
	p.queue.fixed = append(first, p.queue.fixed...)
}

func (p *pool) spareWorkers() int {
	if p.HurryAfter == 0 || p.queue != p.hurry.shared {
		return 0
	}
	return p.SpareJobs
}

// seat gives what frees a job's place among those that may run at a time. In a hurry a fixed case that has taken long
// frees it early, since it is only waiting for what will not come.
func (p *pool) seat(j job) (release func()) {
	free := sync.OnceFunc(p.release)
	if j.task.Family || p.spareWorkers() == 0 {
		return free
	}
	timer := time.AfterFunc(idleAfter, func() {
		p.mu.Lock()
		spare := p.inHurry() && p.thinned == "" && p.eased == 0
		if p.mu.Unlock(); spare {
			free()
		}
	})
	return func() { timer.Stop(); free() }
}

// shrinkTime bounds all shrinking on a live target.
func (r *run) shrinkTime() time.Duration {
	if !r.inHurry() {
		return liveShrinkTime
	}
	return min(liveShrinkTime, max(leastShrinkTime, shrinkEnd-time.Since(r.started)))
}
