// Package explore searches for the faults under which someone's own test fails, and says what then went wrong.
//
// A [Subject] runs the test once against a fresh broker: as a [Command] in any language, or as Go code in a simulation.
// A [Plan] is the faults of one run. The baseline is a run with none. Its history shows the points at which a fault can
// strike, from which a [Planner] makes plans. A run that fails becomes a [Finding]: its plan is shrunk, and repeated to
// see how often it fails, and its [Account] says what became of each message and which mistakes the wire shows.
package explore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/target/fault"
)

// Plan is the faults of one run.
type Plan []fault.Spec

// The checks that a test can break, beside the rules of the wire.
const (
	Succeeds = "command-succeeds"
	Ends     = "command-ends"
)

// Failure is one way in which a run failed.
type Failure struct{ Check, Message string }

func (f Failure) onTheWire() bool { return f.Check != Succeeds && f.Check != Ends }

// Run is what came of one plan.
type Run struct {
	Plan Plan
	// Statuses say of each fault of the plan whether it acted.
	Statuses []fault.Status
	// Failures is empty if the run passed.
	Failures []Failure
	// Output is the end of what the test printed.
	Output  string
	History *history.History
	// Took is the time on the wall clock.
	Took time.Duration
}

// failure returns the run's failure of a check. A test that hangs in one run and gives up in the next fails alike.
func (r *Run) failure(like Failure) (Failure, bool) {
	for _, f := range r.Failures {
		if f.Check == like.Check || !f.onTheWire() && !like.onTheWire() {
			return f, true
		}
	}
	return Failure{}, false
}

// TestFailure is how the test itself failed, if it did.
func (r *Run) TestFailure() (Failure, bool) { return r.failure(Failure{Check: Succeeds}) }

// fired is the plan without the faults that never acted.
func (r *Run) fired() (plan Plan) {
	for i, status := range r.Statuses {
		if status.Fired > 0 {
			plan = append(plan, r.Plan[i])
		}
	}
	return plan
}

// Subject runs the test once. Its error means that the run could not be made, or that ctx ended it.
type Subject func(ctx context.Context, plan Plan) (*Run, error)

// Observer follows a search. Its methods may be called from several goroutines.
type Observer interface {
	CaseDone(failed bool)
	News(line string)
}

// Explorer runs one subject.
type Explorer struct {
	Subject  Subject
	Baseline *Run
	// Jobs is how many runs go side by side.
	Jobs int
	// Excused, if set, picks the findings that are known. Those are not shrunk, and do not end a search.
	Excused func(*Finding) bool
	// Observer is needed for a search only.
	Observer Observer

	// evidence is what its search has shown, once that is over.
	evidence evidence
}

// Outcome is the result of a search.
type Outcome struct {
	// Runs counts those of the search, Failed those that failed, and Idle those in which no fault acted.
	Runs, Failed, Idle int
	// Fired counts the runs in which each action was taken.
	Fired    map[fault.Action]int
	Frames   int
	Findings []*Finding
	// Unreliable is a run that failed although no fault acted in it.
	Unreliable *Run
	// Slow counts the runs that were still at work when their time was up, and whose faults then made no rerun fail.
	Slow int
	// Sated means that the search ended early, because many runs had failed.
	Sated bool
}

// A search ends once so many runs have failed, of which one that hangs counts as several, since it takes long.
const enoughFailures, hangWeight = 10, 4

// Runs go in rounds, and the planner learns from one only when all of it is over. So the plans follow from the seed and
// from what the test does, and not from the number of jobs or from which run ends first. The first round is short, since
// it shows which names differ from run to run.
func endOfRound(started int) int {
	const first, longest = 2, 200
	switch {
	case started == 0:
		return first
	case started < singlesFirst:
		return singlesFirst
	}
	return started + min(max(singlesFirst, started/4), longest)
}

type search struct {
	*Explorer
	planner *Planner
	mayRun  func(started int) bool

	mu                sync.Mutex
	started, failures int
	// round has a place for each of its runs. They are recorded in that order, and recorded counts those that have been.
	round    []*Run
	recorded int
	err      error
	gathered evidence
	Outcome
}

// Search runs the planner's plans for as long as mayRun allows. If ctx ends, it returns what it has.
func (e *Explorer) Search(ctx context.Context, planner *Planner, mayRun func(started int) bool) (Outcome, error) {
	s := &search{Explorer: e, planner: planner, mayRun: mayRun, gathered: evidence{}, Outcome: Outcome{Fired: map[fault.Action]int{}}}
	for _, failure := range e.Baseline.Failures {
		s.add(e.Describe(e.Baseline, failure))
	}
	for s.runRound(ctx) {
	}
	e.evidence = s.gathered
	if s.err != nil && !errors.Is(s.err, ctx.Err()) {
		return s.Outcome, s.err
	}
	return s.Outcome, nil
}

// runRound reports whether the search goes on.
func (s *search) runRound(ctx context.Context) bool {
	end := endOfRound(s.started)
	s.round, s.recorded = nil, 0
	var workers sync.WaitGroup
	for range max(s.Jobs, 1) {
		workers.Go(func() {
			for plan, place := s.take(end); plan != nil && ctx.Err() == nil; plan, place = s.take(end) {
				run, err := s.Subject(ctx, plan)
				s.finish(place, run, err)
			}
		})
	}
	workers.Wait()
	for i, run := range s.round {
		if run == nil {
			continue
		}
		// An interruption leaves gaps, behind which nothing has been recorded.
		if s.planner.Learn(run); i >= s.recorded {
			s.record(run)
		}
	}
	return s.started == end && ctx.Err() == nil
}

// take returns the next plan and its place in the round, or nil when the round or the search is over.
func (s *search) take(end int) (Plan, int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.started == end || !s.mayRun(s.started) || s.err != nil || s.Unreliable != nil {
		return nil, 0
	}
	if s.Sated = s.failures >= enoughFailures; s.Sated {
		return nil, 0
	}
	s.started, s.round = s.started+1, append(s.round, nil)
	return s.planner.Next(), len(s.round) - 1
}

func (s *search) finish(place int, run *Run, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.round[place], s.err = run, cmp.Or(s.err, err)
	for ; s.recorded < len(s.round) && s.round[s.recorded] != nil; s.recorded++ {
		s.record(s.round[s.recorded])
	}
}

func (s *search) record(run *Run) {
	s.Runs++
	s.Frames += run.History.Frames
	fired := run.fired()
	for _, spec := range fired {
		s.Fired[spec.Do]++
	}
	if len(fired) == 0 {
		s.Idle++
	}
	_, testFailed := run.TestFailure()
	s.gathered.add(s.accountOf(run).Mistakes, testFailed)
	failed := false
	for _, failure := range run.Failures {
		if _, always := s.Baseline.failure(failure); always {
			continue
		}
		if len(fired) == 0 && !failure.onTheWire() {
			s.Unreliable = run
			continue
		}
		f := s.Describe(run, failure)
		failed = s.add(f) || failed
		switch {
		case f.excused || failure.onTheWire() || f.Mistake() == givesUpAtStart.Name:
		case failure.Check == Ends:
			s.failures += hangWeight
		default:
			s.failures++
		}
	}
	if failed {
		s.Failed++
	}
	s.Observer.CaseDone(failed)
}

// add joins a finding with its like, and reports whether it counts against the test.
func (s *search) add(f *Finding) bool {
	f.excused = s.Excused != nil && (s.Excused(f) || f.takeGuess(s.Excused))
	if at := slices.IndexFunc(s.Findings, f.isLike); at >= 0 {
		s.Findings[at].absorb(f)
		return !f.excused
	}
	if s.Findings = append(s.Findings, f); !f.excused {
		s.Observer.News(fmt.Sprintf("run %d failed, %s: %v", s.Runs, f.Mistake(), f.Run.fired()))
	}
	return !f.excused
}

// Investigate shrinks and repeats the findings of a search, and joins those that then turn out to be one.
func (e *Explorer) Investigate(ctx context.Context, o *Outcome) {
	// The simplest come first, as the others often shrink to one of them.
	slices.SortStableFunc(o.Findings, compareClarity)
	var done []*Finding
	for _, f := range o.Findings {
		e.evidence.rank(f)
		settled := slices.ContainsFunc(done, func(other *Finding) bool { return f.isLike(other) && other.Repeats.isPerfect() })
		worthIt := !settled && !f.excused && f.Run != e.Baseline && ctx.Err() == nil
		if worthIt {
			e.Observer.News(fmt.Sprintf("shrinking and repeating %v; Ctrl-C reports it as it is", f.Run.fired()))
			e.Shrink(ctx, f)
		}
		if len(f.Run.Plan) == 0 && !f.onTheWire() {
			o.Unreliable = f.Run
			continue
		}
		at := slices.IndexFunc(done, f.isLike)
		if worthIt && (at < 0 || !done[at].Repeats.isPerfect()) {
			e.Measure(ctx, f)
			at = slices.IndexFunc(done, f.isLike)
		}
		switch {
		case f.wasOnlySlow():
			o.Slow += f.Count
		case at >= 0:
			done[at].absorb(f)
		default:
			done = append(done, f)
		}
	}
	o.Findings = done
}

func (p Plan) String() string {
	line := "no fault"
	for i, spec := range p {
		if i == 0 {
			line = spec.String()
		} else {
			line += ", " + spec.String()
		}
	}
	return line
}
