package explore

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/conform/conform/internal/target/fault"
)

// Finding is one way in which the test fails.
type Finding struct {
	Failure
	// Run shows it, and Account explains that run.
	Run     *Run
	Account Account
	// Count is how many runs of the search failed in this way, and ShrunkFrom how many faults the plan had at first.
	Count, ShrunkFrom int
	// Repeats says how often the plan failed when it was run again.
	Repeats Rate

	// others are further plans that failed in this way.
	others  []Plan
	excused bool
}

// Rate is how many of some runs failed.
type Rate struct{ Failed, Of int }

func (r Rate) isPerfect() bool { return r.Of > 0 && r.Failed == r.Of }

// Describe returns the finding of one failure of a run, as it stands.
func (e *Explorer) Describe(run *Run, failure Failure) *Finding {
	f := &Finding{Count: 1, ShrunkFrom: len(run.Plan)}
	e.show(f, run, failure)
	return f
}

func (e *Explorer) show(f *Finding, run *Run, failure Failure) {
	f.Run, f.Failure, f.Account = run, failure, e.accountOf(run)
	e.evidence.rank(f)
}

func (e *Explorer) accountOf(run *Run) Account {
	if e.Baseline == nil {
		return AccountOf(run.History, nil)
	}
	return AccountOf(run.History, e.Baseline.History)
}

// The names of findings that no mistake explains.
const onTheWire, unexplained = "wire", "unexplained"

// Mistake is the name of the mistake that most probably explains the finding.
func (f *Finding) Mistake() string {
	switch {
	case f.onTheWire():
		return onTheWire
	case len(f.Account.Mistakes) == 0:
		return unexplained
	}
	return f.Account.Mistakes[0].Name
}

// wasOnlySlow tells a busy machine from a hang, which repeats or at least goes quiet.
func (f *Finding) wasOnlySlow() bool {
	if f.Check != Ends || f.Repeats.Of == 0 || f.Repeats.Failed > 0 {
		return false
	}
	// Only a message's first publish or delivery is progress: a retry that never ends is a hang.
	return slices.ContainsFunc(read(f.Run.History).messages, func(m *message) bool {
		lately := f.Run.Took * 9 / 10
		return m.wasPublished() && m.publishes[0].at > lately || m.wasDelivered() && m.deliveries[0].at > lately
	})
}

func (f *Finding) isLike(other *Finding) bool {
	return f.Check == other.Check && f.Mistake() == other.Mistake()
}

// absorb counts another finding of the same kind, and shows whichever repeats better, or else is clearer.
func (f *Finding) absorb(other *Finding) {
	count, others := f.Count+other.Count, f.others
	if cmp.Or(other.Repeats.Failed-f.Repeats.Failed, compareClarity(f, other)) > 0 {
		*f, *other = *other, *f
	}
	f.Count, f.others = count, append(others, other.Run.fired())
}

// compareClarity puts first the finding that has fewer faults, or else is no guess.
func compareClarity(a, b *Finding) int {
	doubt := func(f *Finding) int {
		if f.isGuess() {
			return 1
		}
		return 0
	}
	return cmp.Or(len(a.Run.fired())-len(b.Run.fired()), doubt(a)-doubt(b))
}

// Shrink leaves the finding with the fewest faults that still make the test fail, each at a named event where it can be.
func (e *Explorer) Shrink(ctx context.Context, f *Finding) {
	fired := f.Run.fired()
	f.Run.Plan, f.Run.Statuses = fired, slices.DeleteFunc(slices.Clone(f.Run.Statuses), func(s fault.Status) bool { return s.Fired == 0 })
	for e.adoptAny(ctx, f, withoutOne(f.Run.Plan)) {
	}
	for i := range f.Run.Plan {
		e.adoptAny(ctx, f, anchored(f.Run, i))
	}
}

// Measure finds how often the finding's plan fails. If that is not always, it looks for a plan nearby that does better.
func (e *Explorer) Measure(ctx context.Context, f *Finding) {
	f.Repeats = e.Repeat(ctx, f)
	if len(f.Run.Plan) > 0 && !f.Repeats.isPerfect() {
		e.steady(ctx, f)
	}
}

func repeatsFor(run *Run) int {
	if run.Took > 15*time.Second {
		return 4
	}
	return 10
}

// Repeat runs the finding's plan again, as it is.
func (e *Explorer) Repeat(ctx context.Context, f *Finding) Rate {
	rate, _ := e.repeat(ctx, f.Run.Plan, f.Failure, repeatsFor(f.Run))
	return rate
}

// runAll returns the runs that could be made, in order.
func (e *Explorer) runAll(ctx context.Context, plans []Plan) []*Run {
	runs := make([]*Run, len(plans))
	var group errgroup.Group
	group.SetLimit(max(e.Jobs, 1))
	for i, plan := range plans {
		group.Go(func() (err error) {
			if ctx.Err() == nil {
				runs[i], err = e.Subject(ctx, plan)
			}
			return err
		})
	}
	_ = group.Wait() // a run that could not be made counts for nothing
	return slices.DeleteFunc(runs, func(run *Run) bool { return run == nil })
}

// repeat also returns one of the runs that failed.
func (e *Explorer) repeat(ctx context.Context, plan Plan, like Failure, times int) (rate Rate, failing *Run) {
	for _, run := range e.runAll(ctx, slices.Repeat([]Plan{plan}, times)) {
		rate.Of++
		if _, failed := run.failure(like); failed {
			rate.Failed, failing = rate.Failed+1, run
		}
	}
	return rate, failing
}

// Adopt runs the finding's plan on this explorer's subject. If it fails there too, the finding shows that run.
func (e *Explorer) Adopt(ctx context.Context, f *Finding) bool {
	return e.adoptAny(ctx, f, []Plan{f.Run.Plan})
}

// adoptAny gives the finding the first of the plans that fails too, and reports whether there was one.
func (e *Explorer) adoptAny(ctx context.Context, f *Finding, plans []Plan) bool {
	// One try could miss a failure that depends on a race.
	const tries = 2
	for _, plan := range plans {
		if _, run := e.repeat(ctx, plan, f.Failure, tries); run != nil && len(run.fired()) == len(plan) {
			failure, _ := run.failure(f.Failure)
			e.show(f, run, failure)
			return true
		}
	}
	return false
}

// withoutOne lists the plans that lack one of the faults.
func withoutOne(plan Plan) (plans []Plan) {
	for i := range slices.Backward(plan) {
		smaller := slices.Delete(slices.Clone(plan), i, i+1)
		if len(smaller) > 0 {
			smaller[0].Then = false
		}
		plans = append(plans, smaller)
	}
	return plans
}

// steady tries the other plans that failed alike, and then neighbours, and keeps the one that repeats best. The
// neighbours of each improvement come next.
func (e *Explorer) steady(ctx context.Context, f *Finding) {
	const screening = 2
	times := repeatsFor(f.Run)
	budget, tried := 6*times, []Plan{f.Run.Plan}
	for waiting := slices.Concat(f.others, neighbours(f.Run.Plan)); len(waiting) > 0; {
		plan := waiting[0]
		waiting = waiting[1:]
		if len(plan) > len(f.Run.Plan) || slices.ContainsFunc(tried, func(other Plan) bool { return slices.Equal(plan, other) }) {
			continue
		}
		if tried = append(tried, plan); budget <= 0 || f.Repeats.isPerfect() {
			return
		}
		budget -= screening
		if rate, _ := e.repeat(ctx, plan, f.Failure, screening); !rate.isPerfect() {
			continue
		}
		// The runs that picked the plan do not count towards its rate.
		budget -= times
		if rate, run := e.repeat(ctx, plan, f.Failure, times); rate.Failed > f.Repeats.Failed {
			failure, _ := run.failure(f.Failure)
			if better := e.Describe(run, failure); better.isLike(f) || f.Mistake() == unexplained {
				f.Run, f.Failure, f.Account, f.Repeats = run, failure, better.Account, rate
				waiting, budget = append(neighbours(plan), waiting...), max(budget, 2*times)
			}
		}
	}
}

// neighbours lists the plans in which one fault strikes at a slightly different moment.
func neighbours(plan Plan) (plans []Plan) {
	for i, spec := range slices.Backward(plan) {
		event := spec.Before + spec.Inside + spec.After
		if event == "" {
			continue
		}
		vary := func(change func(*fault.Spec)) {
			varied := slices.Clone(plan)
			change(&varied[i])
			plans = append(plans, varied)
		}
		vary(func(s *fault.Spec) { s.Delay /= 4 })
		if spec.Do.Cue() == "" {
			vary(func(s *fault.Spec) { s.Before, s.Inside, s.After, s.Delay = "", "", event, 0 })
			vary(func(s *fault.Spec) { s.Before, s.Inside, s.After, s.Delay = event, "", "", 0 })
		}
		vary(func(s *fault.Spec) { s.Nth = 0 })
		vary(func(s *fault.Spec) { s.Nth = max(s.Nth, 1) + 1 })
		vary(func(s *fault.Spec) { s.Nth = max(s.Nth-1, 0) })
	}
	return plans
}
