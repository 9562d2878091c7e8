package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/target"
)

// A failing case waits out its deadlines, often several times, so a young broker would take many times as long as a
// sound one. With [Config.HurryAfter], a run that has lost much time in that way lets its waits overlap. With an
// [Allowance] it also leaves cases out, but only for failures that fail the run. So no verdict changes, and a run whose
// failures are all known is never cut short.

// Allowance is the time that a run in a hurry has.
type Allowance struct {
	// After is how long cases that fail the run may take before the rest of this applies.
	After time.Duration
	// The families end at FamiliesEnd after the start of the run, but get LeastFamilyTime if FixedEnd leaves room for it.
	// The first cases of each get Grace more.
	FamiliesEnd, LeastFamilyTime, Grace time.Duration
	// FamilyFailures, if set, is how long the failing cases of one family may take in all.
	FamilyFailures time.Duration
	// FixedTime, if set, is what a fixed case gets once the families have ended. One that only waits is ended at
	// FixedEnd after the start of the run, since each outage has it begin again.
	FixedTime, FixedEnd time.Duration
	// Shrinking ends at ShrinkEnd after the start, but gets LeastShrinkTime.
	ShrinkEnd, LeastShrinkTime time.Duration
}

var (
	// Quick is for a first report within three minutes. A fixed case can wait out two deadlines in it.
	Quick = &Allowance{
		After: 2 * time.Minute, FamiliesEnd: 90 * time.Second, LeastFamilyTime: 35 * time.Second, Grace: 15 * time.Second, FamilyFailures: 2 * time.Minute,
		FixedTime: 50 * time.Second, FixedEnd: 135 * time.Second, ShrinkEnd: 160 * time.Second, LeastShrinkTime: 20 * time.Second,
	}
	// Thorough is for a known-failures file, which needs every fixed case and enough generated ones to foresee others.
	Thorough = &Allowance{
		After: 2 * time.Minute, FamiliesEnd: 6 * time.Minute, LeastFamilyTime: 5 * time.Minute, Grace: 30 * time.Second, LeastShrinkTime: liveShrinkTime,
	}
)

// familiesEnd is when the families end, if they began so far into the run.
func (a *Allowance) familiesEnd(began time.Duration) time.Duration {
	end := began + a.LeastFamilyTime
	if a.FixedEnd > 0 {
		end = min(end, max(a.FixedEnd-a.Grace, began))
	}
	return max(end, a.FamiliesEnd)
}

// forFixed is how long a fixed case may take that is meant to wait so long, and began so far into the run.
func (a *Allowance) forFixed(waits, began time.Duration) time.Duration {
	return min(max(a.FixedTime, waits+a.Grace), max(a.FixedEnd-began, idleAfter))
}

const (
	// leastCases of a family are its first ones, which a hurry spares.
	leastCases = 3
	// riskyLead is how long a risky case runs before the next may start. Most that bring a broker down do so at once.
	riskyLead = 500 * time.Millisecond
	// longestHurriedLead keeps a suspect that only waits from holding up all other cases.
	longestHurriedLead = 4 * time.Second
	// idleAfter is far longer than a fixed case takes unless it waits.
	idleAfter = 2 * time.Second
)

// hurry is what a run keeps in order to save time. The run's lock guards it.
type hurry struct {
	// lost is the time taken by failing cases, and unexcused the part of it by those that failed the run.
	lost, unexcused time.Duration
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
	if p.Allowance == nil || p.queue != p.hurry.shared {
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
		case j.task.Family && j.index < leastCases:
			time.AfterFunc(time.Until(p.hurry.familiesEnded.Add(p.Allowance.Grace)), cancel)
		case j.task.Family:
			cancel()
		case p.Allowance.FixedTime > 0:
			time.AfterFunc(p.Allowance.forFixed(j.task.Waits, began.Sub(p.started))-time.Since(began), cancel)
		}
	})
	return ctx, func() { stop(); cancel() }
}

// limitFamilies starts the timer, once the run is in a hurry and the families have begun. The caller holds the lock.
func (r *run) limitFamilies() {
	h := &r.hurry
	if h.timer != nil || !r.cutsCorners() || h.familiesBegan.IsZero() {
		return
	}
	h.timer = time.AfterFunc(time.Until(r.started.Add(r.Allowance.familiesEnd(h.familiesBegan.Sub(r.started)))), func() {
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

// inHurry reports whether the run saves time, as it does once a case has brought the broker down, and cutsCorners whether it may leave cases out for
// that. The caller holds the lock.
func (r *run) inHurry() bool {
	return r.HurryAfter > 0 && (r.convicted || r.hurry.lost >= r.HurryAfter)
}

func (r *run) cutsCorners() bool {
	return r.Allowance != nil && r.hurry.unexcused > r.Allowance.After
}

func (h *hurry) count(lost time.Duration, failsRun bool) {
	if h.lost += lost; failsRun {
		h.unexcused += lost
	}
}

// charge counts the time of an attempt that failed, and ends its family if that has cost too much. The caller holds the lock.
func (r *run) charge(a *attempt, failsRun bool) {
	if r.monitor == nil || !slices.ContainsFunc(a.outcome.Failures, func(f check.Failure) bool { return f.Defect.ID == "" }) {
		return
	}
	if r.hurry.count(a.wall, failsRun); !failsRun || r.Allowance == nil {
		return
	}
	t, most := a.task, r.Allowance.FamilyFailures
	if t.lost += a.wall; t.Family && most > 0 && t.lost >= most && t.next < t.end {
		t.cut()
	}
	r.limitFamilies()
}

func (t *task) cut() { t.end, t.cutShort = min(t.end, max(t.next, leastCases)), true }

func (r *run) noteCutShort() {
	var families, fixed []string
	r.mu.Lock()
	for _, t := range r.tasks {
		if !t.Family && r.cutsCorners() && r.stopped == "" && t.result.Cases == 0 && t.result.Reason == "" {
			t.result.Reason, fixed = "not judged, since it took too long for a run with so many failures", append(fixed, t.ID)
		}
		if t.cutShort && t.result.Cases < r.Cases/t.stride {
			families = append(families, fmt.Sprintf("%s (%d)", t.ID, t.result.Cases))
			t.result.Reason = cmp.Or(t.result.Reason, "not run, since the cases that fail are slow")
		}
	}
	r.mu.Unlock()
	if len(fixed) > 0 {
		r.note(fmt.Sprintf("there was no time to judge %s, such as %s; --cases %d runs them all", english.Plural(len(fixed), "slow fixed case", ""), fixed[0], r.Cases))
	}
	if len(families) > 0 {
		r.note(fmt.Sprintf("these families ran fewer cases, since those that fail are slow; --cases %d runs them all: %s", r.Cases, strings.Join(families, ", ")))
	}
}

// takeRisky puts the risky cases, which otherwise run last and alone, before all others but the suspects of an outage.
// Each one that brings the broker down cuts short the cases under way, so the fewer those are, the better. That needs
// a broker which can be brought back, so that a case can be tried again for the blame. The caller holds the lock.
func (p *pool) takeRisky() (job, bool) {
	if p.queue != p.hurry.shared || !p.inHurry() || p.thinned != "" || p.queue.suspectIsNext() || controlsOf(p.Env)&(target.CanCrash|target.CanRestart|target.CanRevive) == 0 {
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
	if !r.cutsCorners() {
		return liveShrinkTime
	}
	return min(liveShrinkTime, max(r.Allowance.LeastShrinkTime, r.Allowance.ShrinkEnd-time.Since(r.started)))
}
