// Package runner runs checks on parallel workers and gathers their results.
//
// A job is one case of one check. Its seed depends on the run's seed, the check's id and the case's index alone, so
// neither workers nor shards change what it does. A live target is a real broker: there the runner also keeps
// exclusive checks apart, and finds the case that brought the broker down.
package runner

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/known"
	"github.com/conform/conform/internal/run/outage"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/target/survey"
)

// Config says how to run. The zero value runs one case of each check, one at a time.
type Config struct {
	// Env is given to every case. Its Seed is the run's.
	Env check.Env
	// Cases is how many each family has, and ExclusiveCases, if set, how many an exclusive one has on a live target.
	Cases, ExclusiveCases int
	// Duration, if set, runs families until it has passed, in place of Cases.
	Duration time.Duration
	// Overtime is how long the cases under way may go on after that. Failing ones take longest, so cutting them hides bugs.
	Overtime time.Duration
	// Index, if set, is the only case of each family to run.
	Index    *int
	Jobs     int
	Shard    result.Shard
	FailFast bool
	NoShrink bool
	Known    *known.List
	// Updated is the known-failures file that is to be written again from the results, if any. It excuses nothing.
	Updated *known.List
	// KnownDefects excuses each failure that a known defect of the broker's release explains.
	KnownDefects bool
	// HurryAfter, if set, is how long failing cases may take on a live target before the run saves time.
	HurryAfter time.Duration
	// Allowance, if set, lets it do that by running fewer cases too.
	Allowance *Allowance
	// SpareJobs is how many fixed cases may wait beside the Jobs, in a run that saves time.
	SpareJobs int
	// Catalogue, if set, has the probes that find out beforehand what the broker lacks, and their witnesses.
	Catalogue []check.Check
	// KeepVariants asks for [result.Failure.Variants], from which a known-failures file is written.
	KeepVariants bool
	// Observer may be nil.
	Observer Observer
}

// Observer follows a run. Its methods are called one at a time, and must be quick.
type Observer interface {
	// Start gives the number of cases, which is 0 if a duration decides it.
	Start(cases int)
	CaseDone(failed bool)
	// News is a line worth showing at once. It may hold a peer's words.
	News(line string)
}

type silent struct{}

func (silent) Start(int)     {}
func (silent) CaseDone(bool) {}
func (silent) News(string)   {}

type run struct {
	Config
	tasks   []*task
	started time.Time
	hurry   hurry
	// probed holds the probes that ran before the other checks, by id.
	probed map[string]*task
	// monitor is nil unless the target is live.
	monitor *outage.Monitor
	// broker is nil unless the target was surveyed, and obstructed holds an obstacle for each case that met one.
	broker     *Broker
	obstructed map[*task][]*survey.Obstacle
	// postponed are the cases that the broker had no room for, and alone means that those are running.
	postponed []job
	alone     bool
	pacing
	// loginTried means that conform's own requests have been seen not to bring the broker down.
	loginTried bool
	// inquiry is the one under way, if any, and unsolved counts the outages that no case caused again.
	inquiry  *inquiry
	unsolved atomic.Int32
	// convicted means that a case has brought the broker down alone.
	convicted bool
	// disturbing means that the exclusive checks are running, which take the broker down on purpose.
	disturbing bool
	// down means that the broker could not be brought back.
	down bool

	// mu guards the tasks, the queues, the observer and the rest of this struct.
	mu      sync.Mutex
	stopped string
	notes   []string
	// reached is nil until a case has said which states it reached.
	reached *states.Set
}

var errTimeUp = errors.New("the time was up")

// Run runs the checks and returns settled results, in which the caller has yet to describe the target.
// If ctx is cancelled, it returns the results so far once the cases under way have cleaned up.
func Run(ctx context.Context, config Config, checks []check.Check) *result.Run {
	started := time.Now()
	r := &run{Config: config, started: started, obstructed: map[*task][]*survey.Obstacle{}}
	r.Jobs, r.Cases = max(r.Jobs, 1), max(r.Cases, 1)
	if r.Observer == nil {
		r.Observer = silent{}
	}
	if t := r.Env.Target; t != nil && !t.Info().PrivateBroker {
		r.broker, _ = t.(*Broker)
		r.monitor = outage.NewMonitor(ctx, t)
		defer r.monitor.Close()
		r.prepare(ctx, checks)
	}
	if !r.simulated() {
		ctx = attempts.Remember(ctx)
	}
	defer context.AfterFunc(ctx, func() { r.news("cleaning up; press Ctrl-C again to quit at once") })()
	r.detect(ctx, checks)
	shared, exclusive := r.schedule(checks)
	finishHurry := r.beginHurry(shared, exclusive)
	r.Observer.Start(shared.size() + exclusive.size())

	var sharedEnd, end time.Time
	if r.Duration > 0 {
		sharedEnd, end = started.Add(r.Duration), started.Add(r.Duration)
		if len(exclusive.tasks) > 0 {
			sharedEnd = end.Add(-r.Duration / 4)
		}
	}
	stopPreparing := r.prepareFamilies(ctx, shared)
	r.phase(ctx, shared, r.Jobs, sharedEnd)
	stopPreparing()
	r.disturbing = true
	r.phase(ctx, exclusive, 1, end)
	r.disturbing = false
	// What the exclusive checks left of their share goes back to the others.
	if time.Now().Before(end) && len(shared.families) > 0 {
		r.phase(ctx, shared, r.Jobs, end)
	}
	if ctx.Err() != nil {
		r.stop("it was interrupted")
	}
	finishHurry()
	if r.shrink(ctx); r.monitor != nil && !r.down {
		r.sweepLast(ctx)
	}
	return r.results()
}

// prepare takes a first look at a live broker.
func (r *run) prepare(ctx context.Context, checks []check.Check) {
	switch err := r.monitor.Unusable(); {
	case ctx.Err() != nil:
	case err != nil && r.monitor.CheckAfresh(ctx) != nil:
		r.down = true
		r.stop(diesOfLogin + ": " + err.Error())
	case err != nil:
		// Nearly every case would wait out its deadlines, or be flooded, to report the same thing.
		r.FailFast, r.Jobs = true, min(r.Jobs, 2)
		r.note("the run ends at its first failure, since the broker cannot open a channel: " + err.Error())
	case r.broker != nil:
		if r.fitJobs(); len(checks) > 1 {
			r.lookForPolicies(ctx)
		}
	}
}

// phase runs a queue's jobs until none is left, the run stops, or a duration's deadline comes.
func (r *run) phase(ctx context.Context, q *queue, workers int, deadline time.Time) {
	r.runQueue(ctx, q, workers, deadline)
	r.runPostponed(ctx, deadline)
}

func (r *run) runQueue(ctx context.Context, q *queue, workers int, deadline time.Time) {
	var unswept []*attempt
	for len(q.tasks) > 0 && r.stopped == "" && ctx.Err() == nil {
		p := r.runPool(ctx, q, workers, deadline)
		if unswept = slices.Concat(unswept, p.cut, p.unswept); p.outage == nil {
			break
		}
		r.investigate(ctx, p, q)
	}
	if r.closeInquiry("The run ended before all of the cases had been tried again."); !r.down {
		r.sweep(ctx, unswept)
	}
}

func (r *run) simulated() bool { return r.Env.Target != nil && r.monitor == nil }

// stop ends the run for the first reason given.
func (r *run) stop(reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped == "" {
		r.stopped = reason
	}
}

func (r *run) news(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Observer.News(fmt.Sprintf(format, args...))
}

func (r *run) note(line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.notes, line) {
		r.notes = append(r.notes, line)
	}
}

func (r *run) results() *result.Run {
	out := &result.Run{
		Seed: r.Env.Seed, Shard: r.Shard, Stopped: r.stopped, Notes: r.notes,
		Started: r.started.UTC().Truncate(time.Second), WallSeconds: result.Seconds(time.Since(r.started).Seconds()),
	}
	unrun := "not run, since " + errTimeUp.Error()
	if r.stopped != "" {
		unrun = "not run, since the run stopped early"
	}
	for _, t := range r.tasks {
		out.Results = append(out.Results, t.finish(unrun))
	}
	if known := states.Reachable(r.Env.Profile.Name); r.reached != nil {
		out.States = &result.States{Reachable: known.Count(), Unreached: append([]string{}, known.Without(r.reached).Names()...)}
	}
	result.Settle(out)
	out.Notes = append(out.Notes, r.paceNotes()...)
	r.describeObstacles(out)
	noteSlowness(out)
	return out
}

// CaseSeed is the seed of one case.
func CaseSeed(runSeed uint64, id string, index int) uint64 {
	var buffer [128]byte
	key := binary.BigEndian.AppendUint64(buffer[:0], runSeed)
	key = binary.BigEndian.AppendUint64(key, uint64(index))
	return xxhash.Sum64(append(key, id...))
}

// noteSlowness owns up to the attempts that could not be judged by the clock, in which a bug may have gone unseen.
func noteSlowness(run *result.Run) {
	cases := 0
	for _, r := range run.Results {
		cases += r.Marks[attempts.MarkTooSlow]
	}
	if cases > 0 {
		run.Notes = append(run.Notes, fmt.Sprintf("in %d of %d cases an attempt was too slow for the case's timers, and was made again with longer times",
			cases, result.Total(run.Results).Cases))
	}
}
