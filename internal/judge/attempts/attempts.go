// Package attempts decides how often a case runs on a real clock and what its attempts add up to, and cleans up after each.
//
// A finding is certain if no delay could explain it, and doubtful otherwise. None is ever dropped:
//
//   - A certain finding is a failure, whatever later attempts show. If they do not show it, it says so.
//   - A doubtful one is a failure if the case goes on failing with ten times the patience.
//   - If not, it is a warning that keeps its attempt's history. The same warning in several cases is a failure.
//   - If the case is cancelled before that is decided, it is a warning too.
//   - An attempt that was too slow for the case's timers decides nothing, not even a pass.
//
// On a virtual clock nothing is late by accident, so one attempt decides.
package attempts

import (
	"context"
	"slices"
	"time"

	"github.com/conform/conform/internal/run/check"
)

// The marks that count how cases went.
const (
	// MarkRetried is a case that ran more than once, and MarkTooSlow one with an attempt too slow for its timers.
	MarkRetried = "retried"
	MarkTooSlow = "too-slow"
)

// ladder is the patience of each attempt. The last is only for a case that was too slow to judge before.
var ladder = [...]int{1, 3, 10, 30}

// Outran is the [Attempt.TooSlow] of steps that did not fit between the case's deadlines. Only longer times cure that,
// since more patience adds pauses to the steps.
const Outran = "the steps took too long to stay clear of the scenario's deadlines"

// mostOutrun is how many attempts may end so.
const mostOutrun = 5

// decisive is the first rung of the ladder at which a doubtful finding is a failure.
const decisive = 2

// Where a race would be excused, a finding must show so often in a row, or for so long, before it is not taken for one.
const mostRepeats, longestRepeating = 6, 40 * time.Second

// Finding is a broken rule as one attempt saw it.
type Finding struct {
	check.Failure
	// Certain means that no delay could explain it.
	Certain bool
	// EchoOf is a more precise finding of the same attempt about the same events. If that is reported, this is not.
	EchoOf check.Key

	// cut is that of its attempt.
	cut bool
}

// Attempt is one run of a case.
type Attempt struct {
	// Outcome is without the failures, which are in Findings.
	check.Outcome
	Findings []Finding
	// TooSlow says how the machine or the broker fell too far behind for the case's timers, if it did.
	TooSlow string
	// Timed means that the case is about timers.
	Timed bool
	// Patient means that it waited so long that its doubtful findings need no more than one sighting before it.
	Patient bool
	// Last means that another attempt is pointless, as on a broker that is gone.
	Last bool

	rung         int
	began, ended time.Time
	// cut means that it was cancelled, which may have caused its findings.
	cut bool
}

// Try is the terms of one attempt.
type Try struct {
	// Scale multiplies the case's own times, and Patience those for which it waits for the broker.
	Scale, Patience int
	// Earlier has the findings of the attempts before it that were not too slow.
	Earlier []Finding
}

// Shown reports whether an earlier attempt has had such a finding.
func (t Try) Shown(key check.Key) bool {
	return slices.ContainsFunc(t.Earlier, func(f Finding) bool { return f.Key() == key })
}

// Proved reports whether no delay could explain it then. This attempt need only show that it repeats.
func (t Try) Proved(key check.Key) bool {
	return slices.ContainsFunc(t.Earlier, func(f Finding) bool { return f.Key() == key && f.Certain })
}

// Case is what the policy needs to know of a case.
type Case struct {
	// Kind is shared by the cases that learn from each other, such as those of one family. It may be empty.
	Kind string
	// Index orders the cases of a kind.
	Index int
	// VirtualClock makes every finding count, and Single one attempt decide.
	VirtualClock, Single bool
	// StartsDecisive gives the first attempt the patience at which a doubtful finding is a failure.
	StartsDecisive bool
	// LeastScale is where the case's times start, if that is above 1.
	LeastScale int
}

// Judge makes as many attempts as it takes, and returns what they add up to.
func (c Case) Judge(ctx context.Context, attempt func(Try) Attempt) check.Outcome {
	s := series{Case: c, excused: excusesOf(ctx)}
	if !c.Single {
		s.memory = memoryOf(ctx)
	}
	first := max(c.LeastScale, s.memory.scale(c.Kind))
	scale := first
	var earlier []Finding
	firstRung := 0
	if c.StartsDecisive {
		firstRung = decisive
	}
	for rung, more := firstRung, true; more; rung, more = s.next(ctx) {
		began := time.Now()
		scale = max(scale, ladder[rung])
		a := attempt(Try{Scale: scale, Patience: ladder[rung], Earlier: earlier})
		if a.TooSlow != "" {
			scale *= 3
		} else {
			earlier = append(earlier, a.Findings...)
		}
		a.rung, a.began, a.ended, a.cut = rung, began, time.Now(), ctx.Err() != nil
		s.prove(ctx, &a)
		s.made = append(s.made, a)
	}
	if s.cut = ctx.Err() != nil; !s.cut && s.made[0].Timed {
		s.memory.pace(c.Kind, first, s.made[0].TooSlow != "")
	}
	return s.outcome()
}

type witnessKey struct{}

// WithWitness returns a context for one case. After an attempt with a new certain finding, sound is asked whether
// nothing else, such as an outage, could have caused that. If so, the finding is [check.Failure.Proven].
func WithWitness(ctx context.Context, sound func() bool) context.Context {
	return context.WithValue(ctx, witnessKey{}, sound)
}

func (s *series) prove(ctx context.Context, a *Attempt) {
	sound, _ := ctx.Value(witnessKey{}).(func() bool)
	isNew := func(f Finding) bool { return f.Certain && !has(s.proven, f.Key()) && !s.excusedIfRace(f) }
	if sound == nil || a.cut || a.Last || !slices.ContainsFunc(a.Findings, isNew) || !sound() {
		return
	}
	a.Findings = slices.Clone(a.Findings)
	for i, f := range a.Findings {
		if isNew(f) {
			a.Findings[i].Proven, s.proven = true, append(s.proven, f.Failure)
		}
	}
}

// Settled reports whether the failure is excused, or an earlier case of the kind has failed in this way every time. It
// then adds nothing to the report, and is not worth the time that proof takes.
func (c Case) Settled(ctx context.Context, failure check.Failure) bool {
	return memoryOf(ctx).isSettled(c, failure.Key(), true) || excusesOf(ctx)(failure)
}

// series is the attempts at one case.
type series struct {
	Case
	memory  *memory
	excused func(check.Failure) bool
	made    []Attempt
	proven  []check.Failure
	// upheld means that the doubtful findings of the last attempt are failures.
	upheld bool
	// cut means that the case was cancelled, so that only its warnings and proven failures will be reported.
	cut bool
}

func (a *Attempt) doubts() bool {
	return slices.ContainsFunc(a.Findings, func(f Finding) bool { return !f.Certain })
}

// convincing reports whether the attempt has doubtful findings, and was fast enough for them to count.
func (a Attempt) convincing() bool { return a.TooSlow == "" && a.doubts() }

// next gives the rung of the next attempt, or false if no other could change the verdict.
func (s *series) next(ctx context.Context) (rung int, more bool) {
	last, earlier := &s.made[len(s.made)-1], s.made[:len(s.made)-1]
	doubted := slices.ContainsFunc(earlier, Attempt.convincing)
	switch {
	case ctx.Err() != nil:
		return 0, false
	case !last.Last && !s.Single && !s.VirtualClock && s.mayBeRace(last):
		return last.rung, true
	case last.Last || s.Single || last.TooSlow == "" && (s.VirtualClock || len(last.Findings) > 0 && s.allSettled(last)):
		s.upheld = last.TooSlow == ""
		return 0, false
	case last.TooSlow == Outran:
		return last.rung, s.outrun() < mostOutrun
	case last.TooSlow != "":
		return last.rung + 1, last.rung+1 < len(ladder)
	case last.doubts():
		s.upheld = doubted && (last.rung >= decisive || last.Patient || s.doubtsAreBorneOut())
		// A first sighting on the highest rung is tried there again.
		return min(last.rung+1, len(ladder)-1), !s.upheld
	case len(earlier) == 0:
		// A second attempt tells whether a certain finding repeats.
		return last.rung, len(last.Findings) > 0
	}
	// What strikes now and then gets a second chance to come again.
	return last.rung, earlier[len(earlier)-1].convincing()
}

// doubtsAreBorneOut reports whether each doubt of the last attempt has come before, and both times with a certain echo.
func (s *series) doubtsAreBorneOut() bool {
	borneOut := func(doubt Finding) (times int) {
		for _, a := range s.made {
			if a.TooSlow == "" && slices.ContainsFunc(a.Findings, func(f Finding) bool { return f.Certain && f.EchoOf == doubt.Key() }) {
				times++
			}
		}
		return times
	}
	return !slices.ContainsFunc(s.made[len(s.made)-1].Findings, func(f Finding) bool { return !f.Certain && borneOut(f) < 2 })
}

func (s *series) outrun() (attempts int) {
	for i := range s.made {
		if s.made[i].TooSlow == Outran {
			attempts++
		}
	}
	return attempts
}

// excusedIfRace reports whether a finding fails the run only if every attempt shows it.
func (s *series) excusedIfRace(f Finding) bool {
	once := f.Failure
	once.Once = true
	return !s.excused(f.Failure) && s.excused(once)
}

// mayBeRace reports whether the attempt has such a finding, and a further one might yet be without it.
func (s *series) mayBeRace(a *Attempt) bool {
	return len(s.made) < mostRepeats && a.ended.Sub(s.made[0].began) < longestRepeating && slices.ContainsFunc(a.Findings, func(f Finding) bool {
		return f.Certain && s.sightings(f.Key()) == len(s.made) && s.excusedIfRace(f) && !s.memory.isSettled(s.Case, f.Key(), false)
	})
}

// allSettled reports whether nothing hangs on the attempt's findings: each is excused anyway, or an earlier case has proven its like.
func (s *series) allSettled(a *Attempt) bool {
	return !slices.ContainsFunc(a.Findings, func(f Finding) bool {
		return !s.excused(f.Failure) && !s.memory.isSettled(s.Case, f.Key(), false) && !s.memory.isSettled(s.Case, f.EchoOf, true)
	})
}
