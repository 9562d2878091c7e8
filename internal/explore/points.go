package explore

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target/fault"
)

// kind is what a fault's trigger can name: an event, its sender where both sides have it, and its routing key.
type kind struct{ event, from, key string }

// point is one event of a history, at which a fault could strike.
type point struct {
	kind
	// nth counts the events of its kind, and nthOfAnyKey those with any key.
	nth, nthOfAnyKey int
	// index is its place in the history.
	index, conn int
	at          time.Duration
	// silence is the time until the next event on its connection, and work, for a delivery, that until its answer.
	silence, work time.Duration
}

var (
	publishEvent = wire.IDBasicPublish.String()
	deliverEvent = wire.IDBasicDeliver.String()
	getEvent     = wire.IDBasicGetOk.String()
	ackEvent     = wire.IDBasicAck.String()
	nackEvent    = wire.IDBasicNack.String()
	rejectEvent  = wire.IDBasicReject.String()
)

func (k kind) isDelivery() bool { return k.event == deliverEvent || k.event == getEvent }
func (k kind) isAnswer() bool {
	return k.event == ackEvent || k.event == nackEvent || k.event == rejectEvent
}

func (k kind) isAboutMessage() bool {
	return k.event == publishEvent || k.event == fault.Confirm || k.isDelivery() || k.isAnswer() || strings.HasPrefix(k.event, "tx.commit")
}

func kindOf(method wire.MethodID, from string) kind {
	k := kind{event: method.String()}
	switch {
	case from == fault.Broker && k.isAnswer():
		k.event = fault.Confirm
	case k.event == ackEvent || k.event == nackEvent || strings.Contains(k.event, ".close") || strings.Contains(k.event, ".cancel"):
		k.from = from
	}
	return k
}

// pointsOf lists the events from an index on, counted from there, until the test ends its faults.
func pointsOf(h *history.History, start int) (points []point) {
	keys, counts, latest := map[int]*fault.Keys{}, map[kind]int{}, map[int]int{}
	unanswered := map[[3]uint64]int{}
	for i, event := range h.Events {
		if event.Kind == history.Step {
			break
		}
		if event.Method == nil {
			continue
		}
		if keys[event.Conn] == nil {
			keys[event.Conn] = new(fault.Keys)
		}
		from := fault.Client
		if event.Kind == history.Received {
			from = fault.Broker
		}
		p := point{kind: kindOf(event.Method.ID(), from), index: i, conn: event.Conn, at: event.At}
		if p.key = keys[event.Conn].Of(from, event.Channel, event.Method); i < start {
			continue
		}
		anyKey := kind{event: p.event, from: p.from}
		if counts[anyKey]++; p.key != "" {
			counts[p.kind]++
		}
		p.nth, p.nthOfAnyKey = counts[p.kind], counts[anyKey]
		if before, ok := latest[p.conn]; ok {
			points[before].silence = p.at - points[before].at
		}
		latest[p.conn] = len(points)
		tag := [3]uint64{uint64(p.conn), uint64(event.Channel), tagOf(event.Method)}
		if delivery, ok := unanswered[tag]; p.isDelivery() {
			unanswered[tag] = len(points)
		} else if ok && p.isAnswer() {
			points[delivery].work = p.at - points[delivery].at
		}
		points = append(points, p)
	}
	return points
}

func tagOf(method wire.Method) uint64 {
	for _, argument := range wire.Arguments(method) {
		if argument.Name == "delivery-tag" {
			return argument.Value.Uint()
		}
	}
	return 0
}

// withoutTeardown drops what follows the last message. A test that cannot close its connections has still done its work.
func withoutTeardown(points []point) []point {
	for i, p := range slices.Backward(points) {
		if p.isAboutMessage() {
			points = points[:i+1]
			break
		}
	}
	return slices.DeleteFunc(points, func(p point) bool { return strings.HasPrefix(p.event, "connection.close") })
}

// moment is when a fault strikes, in relation to its event.
type moment uint8

const (
	before moment = iota
	inside
	after
	soonAfter
)

// strike returns the fault that takes an action at this point.
func (p point) strike(action fault.Action, when moment) fault.Spec {
	spec := fault.Spec{Do: action, From: p.from, Key: p.key}
	if p.nth > 1 {
		spec.Nth = p.nth
	}
	*[]*string{&spec.Before, &spec.Inside, &spec.After, &spec.After}[when] = p.event
	if when == soonAfter {
		spec.Delay = max(cmp.Or(p.work, p.silence)/2, time.Millisecond).Truncate(time.Millisecond)
	}
	return spec
}

func (p point) withoutKey() point {
	p.key, p.nth = "", p.nthOfAnyKey
	return p
}

// SilentCuts returns a plan for each stretch in which a connection is silent for longer than a round trip, as while a
// handler works. Each resets the connection within the stretch: once early, and in a long one also halfway.
func SilentCuts(baseline *history.History, roundTrip time.Duration) (plans []Plan) {
	const longStretch = 8
	roundTrip = max(roundTrip, time.Millisecond)
	for _, p := range pointsOf(baseline, 0) {
		cut := p.strike(fault.Reset, after)
		if cut.Delay = roundTrip; p.silence > roundTrip {
			plans = append(plans, Plan{cut})
		}
		if cut.Delay = p.silence / 2; p.silence > longStretch*roundTrip {
			plans = append(plans, Plan{cut})
		}
	}
	return plans
}

// anchored lists the plans in which one fault of a run, which a frame's number triggered, names that frame's event instead.
// Such a plan can be read, and still means the same after a change to the code under test.
func anchored(run *Run, which int) (plans []Plan) {
	spec, status := run.Plan[which], run.Statuses[which]
	struck := slices.IndexFunc(run.History.Events, func(e history.Event) bool { return isFault(e) && e.Text == spec.String() })
	if spec.Before+spec.Inside+spec.After != fault.AnyFrame || struck < 0 || status.Method == 0 {
		return nil
	}
	last := point{kind: kindOf(status.Method, status.From)}
	for _, p := range pointsOf(run.History, 0) {
		if p.index < struck && p.event == last.event && p.from == last.from {
			last = p.withoutKey()
		}
	}
	// The history may lack the event itself, if the fault kept it from the client, or have later ones that came with it.
	for _, nth := range []int{last.nth, last.nth + 1, last.nth - 1} {
		for _, when := range []moment{before, after} {
			if at := (point{kind: last.kind, nth: nth}); nth > 0 {
				moved := at.strike(spec.Do, when)
				moved.For = spec.For
				plans = append(plans, slices.Replace(slices.Clone(run.Plan), which, which+1, moved))
			}
		}
	}
	return plans
}

func isFault(event history.Event) bool {
	switch event.Kind {
	case history.Fault, history.Crashing, history.Stopping, history.AlarmRaised:
		return !strings.HasPrefix(event.Text, "end of ")
	}
	return false
}
