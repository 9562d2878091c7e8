package runner

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/result"
)

// detect runs the probes of all that the checks may use, and takes what the broker lacks out of the run.
// A probe waits for those of the features that it needs.
func (r *run) detect(ctx context.Context, checks []check.Check) {
	if r.Env.Target == nil || r.Env.Target.Info().Reference {
		return
	}
	waiting := r.probesFor(checks)
	observer, failFast := r.Observer, r.FailFast
	r.Observer, r.FailFast, r.probed = outagesOnly{to: observer}, false, map[string]*task{}
	for len(waiting) > 0 && r.stopped == "" && ctx.Err() == nil {
		var undecided feature.Set
		for _, probe := range waiting {
			undecided |= probe.Probes
		}
		waits := func(probe check.Check) bool { return probe.Needs&^probe.Probes&undecided != 0 }
		r.weigh(ctx, r.runAside(ctx, slices.DeleteFunc(slices.Clone(waiting), waits)))
		waiting = slices.DeleteFunc(waiting, func(probe check.Check) bool { return !waits(probe) })
	}
	r.Observer, r.FailFast = observer, failFast
	if r.Env.Lacks != 0 {
		r.news("the run goes on without what the broker lacks: %s", strings.Join(r.Env.Lacks.Names(), ", "))
	}
	for _, t := range r.probed {
		if len(t.failures) > 0 && r.monitor != nil {
			r.hurry.count(time.Duration(t.result.WallSeconds*float64(time.Second)), t.fails())
		}
		if failFast && t.fails() {
			r.stop(stoppedAtFailure)
		}
	}
}

// probesFor picks the probes that matter to the checks. A family may use any feature, and a fixed case any prerequisite
// but no-wait, which it only sends to test it.
func (r *run) probesFor(checks []check.Check) []check.Check {
	var used feature.Set
	for _, c := range checks {
		switch {
		case r.skipReason(c) != "":
		case c.Family:
			used |= r.Env.Features
		default:
			used |= c.Needs | feature.Prerequisites&^feature.NoWait
		}
	}
	return slices.DeleteFunc(slices.Clone(r.Catalogue), func(c check.Check) bool { return c.Probes&used == 0 })
}

// runAside runs fixed cases whatever the shard, and returns their tasks, which are no part of the results.
func (r *run) runAside(ctx context.Context, checks []check.Check) (tasks []*task) {
	q := new(queue)
	for _, c := range checks {
		t := newTask(c)
		if tasks = append(tasks, t); r.admits(t) {
			q.add(t)
		}
	}
	// Most of a probe's time is waiting, and a lacking feature takes the whole patience.
	r.phase(ctx, q, max(r.Jobs, min(len(checks), r.Jobs*4)), time.Time{})
	return tasks
}

// weigh draws the consequences of probes that have run.
func (r *run) weigh(ctx context.Context, probes []*task) {
	var lacking []*task
	for _, t := range probes {
		r.probed[t.ID] = t
		// What brings the broker down is best left out too, though that stays a failure.
		if t.failures[check.Missing] != nil || t.kills {
			lacking = append(lacking, t)
		}
	}
	r.excuseByWitnesses(ctx, lacking)
	for _, t := range lacking {
		r.Env.Features, r.Env.Lacks, t.result.Lacks = r.Env.Features&^t.Probes, r.Env.Lacks|t.Probes, t.Probes.String()
		// A known-failures file says what was missing when it was written, so whatever else is missing has been lost.
		if lack := t.failures[check.Missing]; lack != nil && r.Env.Level.Tolerates(t.Probes) && r.Known == nil {
			delete(t.failures, check.Missing)
			t.result.Cases, t.result.Reason = 0, lack.Message
		}
	}
}

// excuseByWitnesses keeps working a known-failures file that lists the cases about a missing feature, and not its
// probe. The lack is known if each witness still fails, in a way that the file lists.
func (r *run) excuseByWitnesses(ctx context.Context, probes []*task) {
	probes = slices.DeleteFunc(slices.Clone(probes), func(t *task) bool {
		return t.failures[check.Missing] == nil || !t.fails() || slices.ContainsFunc(t.Witnesses, func(id string) bool { return !r.Known.Mentions(id) })
	})
	witnesses := r.runAside(ctx, slices.DeleteFunc(slices.Clone(r.Catalogue), func(c check.Check) bool {
		return !slices.ContainsFunc(probes, func(t *task) bool { return slices.Contains(t.Witnesses, c.ID) })
	}))
	for _, t := range probes {
		if !slices.ContainsFunc(witnesses, func(w *task) bool { return slices.Contains(t.Witnesses, w.ID) && (len(w.failures) == 0 || w.fails()) }) {
			lack := t.failures[check.Missing]
			lack.Known, lack.Excuse = true, "the known-failures file lists "+strings.Join(t.Witnesses, " and ")
		}
	}
}

// unselectedLacks gives the probes that found a lack though no pattern selected them. They explain what was skipped.
// So it does those whose lack is listed: the line must go once the feature is there, or it would excuse losing it again.
func (r *run) unselectedLacks(checks []check.Check) (tasks []*task) {
	for id, t := range r.probed {
		if (t.Probes&r.Env.Lacks != 0 || r.Known.Names(id, check.Missing) || r.Updated.Names(id, check.Missing)) && r.Shard.Index <= 1 && !slices.ContainsFunc(checks, func(c check.Check) bool { return c.ID == id }) {
			tasks = append(tasks, t)
		}
	}
	return tasks
}

// admits reports whether a task's check applies, and otherwise notes why not.
func (r *run) admits(t *task) bool {
	if t.result.Reason = r.skipReason(t.Check); t.result.Reason == r.Env.Without(t.Needs&^r.Env.Features) {
		r.noteLack(&t.result, t.Needs)
	}
	return t.result.Reason == ""
}

// noteLack marks a result that was skipped for want of features, if the broker was found to lack one of them.
func (r *run) noteLack(skipped *result.Result, needs feature.Set) {
	skipped.Lacks = (needs & r.Env.Lacks).First().String()
}

// fails reports whether the task has a failure that is not known.
func (t *task) fails() bool {
	for _, f := range t.failures {
		if !f.Known {
			return true
		}
	}
	return false
}

// outagesOnly passes on the news of outages. Whether a probe's failure is one of the run is not settled yet.
type outagesOnly struct {
	silent
	to Observer
}

func (o outagesOnly) News(line string) {
	if !strings.HasPrefix(line, NewsOfFailure) {
		o.to.News(line)
	}
}
