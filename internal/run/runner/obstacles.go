package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/target/survey"
)

// A case that the broker has no room for is tried again beside fewer others, then alone, and alone once more after
// a pause, since a broker takes a moment to notice what has been closed.
const (
	refusalsBeforeAlone = 2
	mostRefusals        = 4
	roomPause           = 500 * time.Millisecond
)

// guarded runs one case on the broker, or on a wrapper in front of it. A case that meets an obstacle is skipped,
// unless the broker stated the obstacle and the case had failed before. up reports whether there has been no outage.
func (b *Broker) guarded(ctx context.Context, env check.Env, up func() bool, run func(context.Context, check.Env) check.Outcome) (check.Outcome, *survey.Guard, *survey.Obstacle) {
	guard, caseCtx := b.Guard(ctx, env.Target)
	env.Target = guard
	// A look that was cut short would rule out nothing.
	sound := func() bool { return up() && !guard.Obstructed(context.WithoutCancel(ctx)) }
	outcome := run(attempts.WithWitness(caseCtx, sound), env)
	met := guard.End(ctx, ctx.Err() == nil && (len(outcome.Failures) > 0 || outcome.Inconclusive != ""))
	if met == nil {
		return outcome, guard, nil
	}
	var kept check.Outcome
	if met.Kind != survey.Inferred {
		kept = check.Outcome{Failures: outcome.Proven(), Warnings: outcome.Warnings}
	}
	if len(kept.Failures) > 0 {
		return kept, guard, nil
	}
	kept.Skipped = met.Wording(b.Obstacles())
	return kept, guard, met
}

// RunOne runs one case outside a run. If a setting of the broker keeps it from being judged, it is skipped.
func RunOne(ctx context.Context, env check.Env, run func(context.Context, check.Env) check.Outcome) check.Outcome {
	broker, ok := env.Target.(*Broker)
	if !ok {
		return run(ctx, env)
	}
	outcome, _, met := broker.guarded(ctx, env, func() bool { return true }, run)
	if met != nil {
		outcome.Skipped += "; " + met.Advice
	}
	return outcome
}

// lookForPolicies spares a run of many cases the failures that would otherwise set off the search.
func (r *run) lookForPolicies(ctx context.Context) {
	err := r.broker.LookForPolicies(ctx)
	if alarm, ok := errors.AsType[survey.Alarm](err); ok {
		r.stop(alarm.Error())
	} else if lost, ok := errors.AsType[*survey.Lost](err); ok && r.monitor.CheckAfresh(ctx) != nil {
		r.broker.diedAfter = cmp.Or(lost.Request, "the login")
		r.revive(ctx)
	}
}

// postpone reports whether an attempt was short of room or time, and is to be made again. The caller holds the lock.
func (p *pool) postpone(a *attempt) bool {
	if a.obstacle == nil || a.obstacle.Kind != survey.Shared {
		if a.outcome.Inconclusive == "" || len(a.outcome.Failures) > 0 || !a.started.Before(p.slowedAt) || a.recorded {
			return false
		}
		p.queue.putBack([]job{a.unsuspected()})
		return true
	}
	again, running := a.unsuspected(), min(p.allowed(), p.busy)
	switch again.refusals++; {
	case again.refusals >= mostRefusals:
		return false
	case again.refusals < refusalsBeforeAlone && running > 1:
		p.Jobs, p.thinned = min(p.Jobs, running-1), a.obstacle.Effect
		p.queue.putBack([]job{again})
	default:
		again.refusals = max(again.refusals, refusalsBeforeAlone)
		p.postponed = append(p.postponed, again)
	}
	return true
}

// runPostponed gives each case that the broker had no room for all the room that there is.
func (r *run) runPostponed(ctx context.Context, deadline time.Time) {
	for len(r.postponed) > 0 && r.stopped == "" && ctx.Err() == nil {
		q := &queue{tasks: []*task{r.postponed[0].task}, fixed: r.postponed}
		r.postponed, r.alone = nil, true
		r.broker.MakeRoom()
		r.monitor.MakeRoom()
		time.Sleep(roomPause)
		r.runQueue(ctx, q, 1, deadline)
		r.alone = false
	}
}

// describeSurveyDeath fails a run whose broker went down in the survey. If a case brought it down too, that failure
// speaks for both, since only a case can be listed as known.
func (r *run) describeSurveyDeath(out *result.Run) {
	switch line := "the broker went down in the survey before the first case, after " + r.broker.diedAfter; {
	case r.broker.diedAfter == "":
	case slices.ContainsFunc(r.tasks, func(t *task) bool { return t.outages > 0 }):
		out.Notes = append(out.Notes, line)
	default:
		out.Problems = append(out.Problems, line)
	}
}

// describeObstacles says once what each setting of the broker did to the run.
func (r *run) describeObstacles(out *result.Run) {
	if r.broker == nil {
		return
	}
	out.Notes, out.Problems = append(r.broker.notes(), out.Notes...), r.broker.Problems()
	r.describeSurveyDeath(out)
	policies := r.broker.Obstacles()
	counts, obstacles := map[string]int{}, map[string]*survey.Obstacle{}
	for _, t := range r.tasks {
		for _, o := range r.obstructed[t] {
			effect := o.Wording(policies)
			counts[effect]++
			obstacles[effect] = o
		}
	}
	judged := result.Total(out.Results).Cases
	var withheld, advice []string
	for _, effect := range slices.Sorted(maps.Keys(counts)) {
		o, cases := obstacles[effect], fmt.Sprintf("%d cases were", counts[effect])
		if counts[effect] == 1 {
			cases = "1 case was"
		}
		if o.Kind != survey.Inferred && judged > 0 && (o.Kind != survey.Shared || counts[effect] <= judged/4) {
			out.Notes = append(out.Notes, fmt.Sprintf("%s skipped, since %s", cases, effect))
			continue
		}
		if withheld = append(withheld, fmt.Sprintf("%s not judged, since %s", cases, effect)); !slices.Contains(advice, o.Advice) {
			advice = append(advice, o.Advice)
		}
	}
	out.Withheld = strings.Join(append(withheld, advice...), "; ")
	if _, why := result.Judge(out); out.Withheld != "" && why != out.Withheld {
		out.Notes = append(out.Notes, out.Withheld)
	}
	for _, o := range policies {
		if note := o.Wording(policies) + "; no case depended on that"; out.Withheld == "" && !slices.Contains(out.Notes, note) {
			out.Notes = append(out.Notes, note)
		}
	}
}
