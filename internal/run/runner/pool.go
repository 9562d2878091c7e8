package runner

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/outage"
	"github.com/conform/conform/internal/target/survey"
)

// checkPanicked is broken by a case that panics, which is a bug in conform or in a simulated broker.
const checkPanicked = "case-panicked"

// attempt is one run of a job.
type attempt struct {
	job
	outcome check.Outcome
	started time.Time
	wall    time.Duration
	// trace is nil unless the target is live.
	trace *outage.Trace
	// obstacle is the setting of the broker that kept the case from being judged.
	obstacle *survey.Obstacle
	// untidy means that the broker had no room for its clean-up.
	untidy bool
	// spared is the check that it would have broken, had it not been kept from sending a request.
	spared string
}

// pool is workers taking jobs from one queue, until it is empty or the broker is down.
type pool struct {
	*run
	queue   *queue
	workers int
	// deadline, if set, is when no more jobs are taken.
	deadline time.Time
	// busy counts the workers that have a job. The others wait for room while it is at [pool.allowed].
	busy int
	room *sync.Cond
	// turn is held while a job is taken, and then for as long as it has the lead. Leading is set meanwhile.
	turn    chan struct{}
	leading bool
	// cancel ends all cases under way, and cancelSlow those that mostly wait.
	cancel     context.CancelCauseFunc
	cancelSlow context.CancelFunc

	outage *outage.Outage
	// cut are the attempts that were cancelled, or that an outage may have spoilt. They count only if they had proven something.
	cut []*attempt
	// recent are the last ones recorded on a live target: a case can pass and still bring the broker down.
	recent []*attempt
	// unswept are others whose names may be left.
	unswept []*attempt
}

// runPool returns when the pool has ended. The deadline may be zero.
func (r *run) runPool(parent context.Context, q *queue, workers int, deadline time.Time) *pool {
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	slow, cancelSlow := context.WithCancel(ctx)
	defer cancelSlow()
	if !deadline.IsZero() {
		defer time.AfterFunc(time.Until(deadline), cancelSlow).Stop()
		defer time.AfterFunc(time.Until(deadline)+r.Overtime, func() { cancel(errTimeUp) }).Stop()
	}

	p := &pool{
		run: r, queue: q, workers: workers, deadline: deadline,
		room: sync.NewCond(&r.mu), turn: make(chan struct{}, 1), cancel: cancel, cancelSlow: cancelSlow,
	}
	var group sync.WaitGroup
	for range workers + p.spareWorkers() {
		group.Go(func() { p.work(ctx, slow) })
	}
	stopWatching := func() {}
	if r.monitor != nil && !r.disturbing && !r.alone {
		stopWatching = r.watch(ctx, cancel, p.pace)
	}
	group.Wait()
	stopWatching()
	p.outage, _ = errors.AsType[*outage.Outage](context.Cause(ctx))
	if last := len(p.recent) - 1; p.outage == nil && last >= 0 && parent.Err() == nil {
		p.outage = r.examine(parent, p.recent[last])
	}
	if p.outage == nil {
		p.keepDoubts()
	}
	if errors.Is(context.Cause(ctx), errTimeUp) {
		p.noteOverdue()
	}
	return p
}

// noteOverdue names the cases that outlasted the overtime, since a hang may be what held them up.
func (p *pool) noteOverdue() {
	var overdue []string
	for _, a := range p.cut {
		if a.task.Waits == 0 && !a.recorded {
			overdue = append(overdue, a.String())
		}
	}
	if len(overdue) > 0 {
		p.note(fmt.Sprintf("these cases were not judged, since they were still running %v after the time was up: %s", p.Overtime, strings.Join(overdue, ", ")))
	}
}

// keepDoubts records what the cases that were cut short had seen until then. Their leftovers are swept up later.
func (p *pool) keepDoubts() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, a := range p.cut {
		if a.trace == nil || a.trace.ControlError() == nil {
			p.recordWarnings(a.job, slices.DeleteFunc(a.outcome.Warnings, isAboutLeftovers))
		}
	}
}

func isAboutLeftovers(warning check.Failure) bool { return warning.Check == attempts.CheckCleansUp }

// watch probes a live broker now and then, since cases on a hung one take much longer to give up.
func (r *run) watch(parent context.Context, alarm context.CancelCauseFunc, pace func(slow bool)) (stop func()) {
	ctx, cancel := context.WithCancel(parent)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		if down := r.monitor.Await(ctx, pace); down != nil {
			alarm(down)
		}
	})
	return func() { cancel(); watcher.Wait() }
}

func (p *pool) work(ctx, slow context.Context) {
	for {
		p.turn <- struct{}{}
		j, ok := p.take(ctx)
		if !ok {
			<-p.turn
			return
		}
		endLead, release := p.lead(ctx, j), p.seat(j)
		p.do(ctx, slow, j)
		endLead()
		release()
	}
}

// lead passes on the turn once the job has had its lead and the broker is still up, or at the call of what it returns.
func (p *pool) lead(ctx context.Context, j job) (end func()) {
	if j.lead == 0 {
		<-p.turn
		return func() {}
	}
	p.leading = true
	pass := sync.OnceFunc(func() {
		p.leading = ctx.Err() != nil
		<-p.turn
	})
	if p.disturbing || p.alone {
		return pass
	}
	began, probed := time.Now(), make(chan struct{})
	timer := time.AfterFunc(j.lead, func() {
		defer close(probed)
		if down := p.monitor.Check(ctx, began); down != nil {
			p.cancel(down)
		}
		pass()
	})
	return func() {
		if !timer.Stop() {
			<-probed
		}
		pass()
	}
}

func (p *pool) do(ctx, slow context.Context, j job) {
	jobCtx := ctx
	if j.task.Waits > 0 {
		jobCtx = slow
	}
	jobCtx, done := p.withinTime(jobCtx, j)
	defer done()
	a := p.attempt(jobCtx, j)
	if j.lead > 0 {
		// What a case sets off may strike just after it has ended.
		time.Sleep(suspectLead / 6)
	}
	if a.trace != nil && jobCtx.Err() == nil && a.troubled() {
		if down := p.examine(ctx, a); down != nil {
			p.cancel(down)
		}
	}
	if p.settle(a, jobCtx.Err() != nil); j.inquiry != nil && ctx.Err() == nil {
		p.acquit(j)
	}
}

func (p *pool) take(ctx context.Context) (job, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.busy >= p.allowed() {
		p.room.Wait()
	}
	if p.stopped != "" || ctx.Err() != nil || !p.deadline.IsZero() && time.Now().After(p.deadline) {
		return job{}, false
	}
	j, ok := p.takeRisky()
	if !ok {
		j, ok = p.queue.take()
	}
	if ok {
		p.busy++
	}
	return j, ok
}

func (p *pool) release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busy--
	p.room.Broadcast()
}

func (p *pool) settle(a *attempt, cancelled bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if a.trace != nil && a.trace.ControlError() != nil {
		p.stopped, cancelled = fmt.Sprintf("in %s, %v", a.job, a.trace.ControlError()), true
	}
	if cancelled {
		p.cut = append(p.cut, a)
		if proven := a.outcome.Proven(); len(proven) > 0 {
			p.record(&attempt{job: a.job, outcome: check.Outcome{Failures: proven}, wall: a.wall})
			a.recorded = true
		}
		return
	}
	if a.untidy {
		p.unswept = append(p.unswept, a)
	}
	if p.postpone(a) {
		p.recordWarnings(a.job, a.outcome.Warnings)
		return
	}
	if a.obstacle != nil && !a.recorded {
		p.obstructed[a.task] = append(p.obstructed[a.task], a.obstacle)
	}
	p.record(a)
	if p.stopped != "" {
		p.cancelSlow()
	}
	if a.trace != nil && (a.lead == 0 || a.inquiry == nil && !p.convicted) {
		p.recent = append(p.recent[max(0, len(p.recent)-p.workers):], a)
	}
}

func (r *run) attempt(ctx context.Context, j job) *attempt {
	a := &attempt{job: j, started: time.Now()}
	env := r.envOf(j)
	if r.monitor != nil {
		var stop context.CancelFunc
		ctx, stop = context.WithCancel(ctx)
		defer stop()
		a.trace = r.monitor.Watch(stop)
		env.Target = a.trace
	}
	switch {
	case r.monitor == nil:
	case r.KeepVariants && !j.task.Family:
		// A known-failures file has to say which fixed cases may also pass.
		ctx = attempts.WithExcuses(ctx, func(f check.Failure) bool { return f.Once })
	case r.Known != nil:
		ctx = attempts.WithExcuses(ctx, func(f check.Failure) bool { return r.judged(j, f).Known })
	}
	play := func(ctx context.Context, env check.Env) check.Outcome { return r.play(ctx, j.task.Check, env) }
	up := func() bool { return a.trace.ControlError() == nil && r.examine(context.WithoutCancel(ctx), a) == nil }
	switch {
	case r.monitor == nil:
		a.outcome = play(ctx, env)
	case r.broker == nil:
		a.outcome = play(attempts.WithWitness(ctx, up), env)
	default:
		var guard *survey.Guard
		a.outcome, guard, a.obstacle = r.broker.guarded(ctx, env, up, play)
		if a.untidy = guard.CleanUpRefused(); a.untidy {
			a.outcome.Warnings = slices.DeleteFunc(a.outcome.Warnings, isAboutLeftovers)
		}
	}
	if a.trace != nil && a.trace.Forbidden().ID != "" {
		ban := a.trace.Forbidden()
		a.outcome = check.Outcome{Failures: a.outcome.Proven(), Skipped: "it would send what brought the broker down in " + ban.ID}
		a.spared = outageCheck(ban.Hung)
	}
	a.wall = time.Since(a.started)
	return a
}

func (r *run) envOf(j job) check.Env {
	env := r.Env
	env.RunSeed, env.Seed, env.Index = r.Env.Seed, CaseSeed(r.Env.Seed, j.task.ID, j.index), j.index
	return env
}

// play runs a case, and again while it passes if that could be luck.
func (r *run) play(ctx context.Context, c check.Check, env check.Env) check.Outcome {
	outcome := runCase(ctx, c, env)
	for range r.passesNeeded(c) - 1 {
		if len(outcome.Failures) > 0 || outcome.Skipped != "" || ctx.Err() != nil {
			break
		}
		outcome = runCase(ctx, c, env)
		for i := range outcome.Failures {
			outcome.Failures[i].Once = true
		}
	}
	return outcome
}

// passesNeeded is more than one on a broker that may have races: before a listed case counts as fixed, and before a
// known-failures file is written without it.
func (r *run) passesNeeded(c check.Check) int {
	const toBeFixed, toBeUnlisted = 6, 3
	if r.monitor == nil || c.Family || c.Exclusive && c.Controls != 0 {
		return 1
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.Known.DoubtsPass(c.ID):
		return toBeFixed
	case r.KeepVariants && r.inHurry() && c.Waits == 0:
		return toBeUnlisted
	}
	return 1
}

func runCase(ctx context.Context, c check.Check, env check.Env) (outcome check.Outcome) {
	defer func() {
		if value := recover(); value != nil {
			message := fmt.Sprintf("%v\n\n%s", value, debug.Stack())
			outcome = check.Outcome{Failures: []check.Failure{{Check: checkPanicked, Message: message, Event: -1}}}
		}
	}()
	return c.Run(ctx, env)
}

// troubled reports whether the broker's health is in doubt after this attempt.
func (a *attempt) troubled() bool {
	return len(a.outcome.Failures) > 0 || a.outcome.Inconclusive != "" || a.task.Exclusive || a.inquiry != nil || a.trace.SawSocketEnd()
}

func (j job) String() string {
	if j.task.Family {
		return fmt.Sprintf("%s (case %d)", j.task.ID, j.index)
	}
	return j.task.ID
}
