package explain

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/history"
)

// explainer follows a history as it happens. Its memory grows with what the broker holds, and not with time.
type explainer struct {
	// slack is how much longer than its way takes a message may need before that is a finding.
	slack    time.Duration
	defects  Defects
	report   func(Finding)
	now      time.Duration
	sawNotes bool

	queues map[string]*queue
	conns  map[int]*conn
	// serial numbers publishes and stays, and stays counts those in all queues.
	serial, stays int
	// underWay are the publishes that the broker has not yet handled, by message, and arriving is the last that it has.
	underWay map[string][]*publish
	arriving arrival
	// entered has the publish by which a message came into a queue, unless it has died there since.
	entered recent[place, *publish]
	// deleted tells of queues that have gone.
	deleted recent[string, string]

	// longestTrip is the longest round trip of any connection.
	longestTrip time.Duration
	// alarmUntil is the end of the latest alarm.
	alarmUntil time.Duration
	// lastFault is the latest that hit no connection in particular.
	lastFault history.Event
}

type place struct{ queue, message string }

func newExplainer(slack time.Duration, defects Defects, report func(Finding)) *explainer {
	return &explainer{
		slack: slack, defects: defects, report: report, queues: map[string]*queue{}, conns: map[int]*conn{}, underWay: map[string][]*publish{},
	}
}

func (e *explainer) take(event history.Event) {
	e.now = event.At
	c := e.conns[event.Conn]
	switch event.Kind {
	case history.Inside:
		e.sawNotes = true
		e.note(event.Note)
	case history.Dialed:
		e.conns[event.Conn] = newConn(event)
	case history.AlarmRaised:
		e.alarmUntil = math.MaxInt64
	case history.AlarmCleared:
		e.alarmUntil = event.At
	case history.Fault:
		if c == nil {
			e.lastFault = event
		} else {
			c.lastFault = event
		}
	}
	if c == nil {
		return
	}
	switch event.Kind {
	case history.Sent, history.SentRaw:
		e.sent(c, event)
	case history.Received:
		e.received(c, event)
	case history.Closed, history.Lost:
		e.socketEnded(c)
	}
}

// tell reports what happened to a message now. Without a cause of its own, findings are alike if their words are.
func (e *explainer) tell(effect Effect, message, queue, cause, what string) {
	e.report(Finding{At: e.now, Effect: effect, Message: cmp.Or(message, "a message"), Queue: queue, Cause: cmp.Or(cause, what), What: what})
}

// ongoing explains what is still held at a time.
func (e *explainer) ongoing(at time.Duration) (findings []Finding) {
	add := func(f Finding) {
		f.At, f.Effect = at, Late
		findings = append(findings, f)
	}
	for _, number := range slices.Sorted(maps.Keys(e.conns)) {
		e.stillUnderWay(e.conns[number], at, add)
	}
	for _, name := range slices.Sorted(maps.Keys(e.queues)) {
		e.stillHeld(e.queues[name], at, add)
	}
	return findings
}

// recent is a map that keeps at least its latest mostRecent entries, and at most twice as many.
type recent[K comparable, V any] struct{ newer, older map[K]V }

const mostRecent = 10_000

func (r *recent[K, V]) put(key K, value V) {
	if r.newer == nil || len(r.newer) == mostRecent {
		r.newer, r.older = map[K]V{}, r.newer
	}
	r.newer[key] = value
}

func (r *recent[K, V]) get(key K) V {
	if value, found := r.newer[key]; found {
		return value
	}
	return r.older[key]
}

func (r *recent[K, V]) forget(key K) {
	delete(r.newer, key)
	delete(r.older, key)
}

// shift takes the first value off a key's list.
func shift[V any](lists map[string][]V, key string) (first V) {
	switch list := lists[key]; len(list) {
	case 0:
	case 1:
		first = list[0]
		delete(lists, key)
	default:
		first, lists[key] = list[0], list[1:]
		clear(list[:1])
	}
	return first
}
