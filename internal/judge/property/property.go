// Package property judges a recorded history by what was on the wire alone.
//
// A property is a named rule that holds on every history of a correct broker, whatever the scenario. It speaks
// only when the history proves that the rule was broken: where a client cannot know, it says nothing. The
// subpackages do the reasoning, each on top of the last: requests pairs requests with answers, routing follows
// the topology, and accounts follows each message. None of them shares logic with the reference broker.
//
// On a virtual clock every verdict is exact. On a real clock, what rests on a timer having fired, or on a quiet moment
// that is not [history.Proven], may come from a slow machine, and is marked as [Violation.Timing].
package property

import (
	"slices"
	"sync"
	"time"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/judge/defects"
	"github.com/conform/conform/internal/judge/property/accounts"
	"github.com/conform/conform/internal/judge/property/requests"
	"github.com/conform/conform/internal/judge/property/routing"
)

// Run is a finished or abandoned run of a scenario.
type Run struct {
	// Events may include the broker's notes, which are not looked at.
	Events  []history.Event
	Profile profile.Profile
	Level   feature.Level
	// Broker decides which known defects may explain a violation.
	Broker defects.Broker
	// Uncounted means that the broker is known not to count messages, which is reported elsewhere.
	Uncounted bool
	// Existing is what the broker had before the first event, under the names used on the wire. Its queues were empty.
	Existing *topology.Topology
	// Virtual means a simulated clock, and a broker that nobody else uses.
	Virtual bool
	// Slack is how late a timer may fire on a real clock.
	Slack time.Duration
	// Epoch is the broker's calendar time at the start. If it is set, the times in x-death are checked on a virtual clock.
	Epoch time.Time
	// Rests let a run on a real clock prove more of what became of its messages.
	Rests Rests
}

// Rests are moments at which every message was seen to have arrived where it was going, by frames and counts.
type Rests struct {
	// Before lists, in order, the events that each came just before.
	Before []int
	// Except names the queues, as on the wire, whose counts did not show all that they had to do.
	Except []string
}

// Verdict is what the properties make of a run.
type Verdict struct {
	// Violations has at most one for each check and label.
	Violations []Violation
	// Reached names the hard states that the run is known to have been in.
	Reached []string
}

// Violation is one broken property.
type Violation struct {
	// Check is the property's name. The method at fault may follow it, and then "/quorum" if it was broken on a quorum queue.
	Check              string
	Message, Want, Got string
	defects.Label
	// Event is the index of the offending event.
	Event int
	// Timing means that a slow machine could explain it, so that it counts only if it recurs with more time.
	Timing bool
}

// Timers may miss by this much on any clock, since a broker keeps its deadlines in whole milliseconds.
const tick = time.Millisecond

var judges = sync.Pool{New: func() any { return new(judge) }}

// Judge checks every property of the run's level. It is safe for concurrent use.
func Judge(run Run) Verdict {
	j := judges.Get().(*judge)
	verdict := j.judge(run, prompt)
	if !run.Virtual && (len(verdict.Violations) > 0 || len(run.Rests.Before) > 0) {
		proven := j.judge(run, wary).Violations
		if len(run.Rests.Before) > 0 {
			proven = appendOthers(proven, j.judge(run, rested).Violations, false)
		}
		verdict.Violations = appendOthers(proven, verdict.Violations, true)
	}
	// A huge run is rare, and its memory would be held for as long as small ones keep coming.
	const huge = 100_000
	if len(run.Events) < huge {
		judges.Put(j)
	}
	return verdict
}

// appendOthers adds the violations of the checks that the list does not have yet.
func appendOthers(list, more []Violation, timing bool) []Violation {
	for _, violation := range more {
		if !slices.ContainsFunc(list, func(v Violation) bool { return v.Check == violation.Check && v.Label == violation.Label }) {
			violation.Timing = timing
			list = append(list, violation)
		}
	}
	return list
}

// reading is what a judge takes for granted.
type reading int

const (
	// prompt assumes that quiet moments are quiet, and that timers fire within the slack.
	prompt reading = iota
	// wary assumes only what no delay could fake.
	wary
	// rested is wary, but takes the run's rests for quiet moments. That serves for the fate of messages alone.
	rested
)

// judge is one reading of a run.
type judge struct {
	Run
	// prompt and rested say which reading it is.
	prompt, rested bool
	talk           requests.Log
	layout         routing.Layout
	book           accounts.Book
	tally          tally
	// overtakings are shared by the properties of order.
	overtakings []overtaking
	// rule is the property being checked.
	rule       *Property
	violations []Violation
	triggers   defects.History
}

func (j *judge) judge(run Run, assuming reading) Verdict {
	j.prompt, j.rested = assuming == prompt, assuming == rested
	j.Run, j.violations = run, nil
	whole := j.read()
	j.book.Read(&j.talk, &j.layout)
	j.triggers = defects.History{Broker: j.Broker, Log: &j.talk, Book: &j.book, Invalid: j.mayBeInvalid}
	rules := properties
	if j.rested {
		rules = fates
	}
	for i := range rules {
		if j.rule = &rules[i]; j.Level.Includes(j.rule.Level) {
			j.rule.check(j)
		}
	}
	return Verdict{j.violations, j.reached(whole)}
}

// exact reports whether only RabbitMQ's own way passes, where others would keep every promise too.
func (j *judge) exact() bool { return j.Level.Includes(rabbit) }

// read follows the history as far as it can, and reports whether that is to the end.
func (j *judge) read() (whole bool) {
	rules := routing.Rules{Profile: j.Profile, SpecOnly: j.Level == feature.LevelSpec, Exact: j.exact(), Shared: !j.Virtual, Late: tick}
	if !j.Virtual {
		rules.Early, rules.Late = 2*tick, j.Slack+tick
	}
	if !j.prompt {
		rules.Late = routing.Unbounded
	}
	options := requests.Options{TrustQuiet: j.prompt, SpecOnly: rules.SpecOnly, GlobalPrefetch: j.Profile.GlobalPrefetch}
	if j.rested {
		options.Rests = j.Rests.Before
	}
	// Cutting a history leaves requests unanswered, which can make its new end unclear in turn.
	const mostCuts = 8
	events := j.Events
	for cuts := 0; ; cuts++ {
		j.talk.Read(events, options)
		j.layout.Read(&j.talk, j.Existing, rules)
		switch {
		case j.layout.Unclear >= len(events):
			return cuts == 0
		case cuts < mostCuts:
			events = events[:j.layout.Unclear]
		default:
			events = events[:min(j.layout.Unclear, len(events)/2)]
		}
	}
}
