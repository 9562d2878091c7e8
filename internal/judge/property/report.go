package property

import (
	"fmt"
	"slices"
	"sort"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/defects"
	"github.com/conform/conform/internal/judge/property/accounts"
	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/requests"
	"github.com/conform/conform/internal/judge/property/routing"
	"github.com/conform/conform/internal/scenario"
)

// finding is a violation of the property being checked. Got is the offending event unless it is given.
type finding struct {
	event     int
	queue     *routing.Queue
	want, got string
}

// reportOn is report for a property that covers all methods. The check's name then has the request's method.
func (j *judge) reportOn(request *requests.Request, f finding, format string, arguments ...any) {
	j.keep(j.rule.Name+"/"+request.Method.ID().String(), f, format, arguments)
}

func (j *judge) report(f finding, format string, arguments ...any) {
	j.keep(j.rule.Name, f, format, arguments)
}

// keep takes the first finding of each check, and apart from that the first that each known defect explains.
func (j *judge) keep(name string, f finding, format string, arguments []any) {
	if j.rested && f.queue != nil && slices.Contains(j.Rests.Except, f.queue.Name) {
		return
	}
	if f.queue != nil && f.queue.Type != topology.Classic {
		name += "/" + f.queue.Type.Name
	}
	label := j.triggers.Label(defects.Violation{Rule: j.rule.Name, Check: name, Event: f.event, Queue: f.queue})
	if slices.ContainsFunc(j.violations, func(v Violation) bool { return v.Check == name && v.Label == label }) {
		return
	}
	if f.got == "" {
		f.got = j.describe(f.event)
	}
	j.violations = append(j.violations, Violation{
		Check: name, Label: label, Message: fmt.Sprintf(format, arguments...), Want: f.want, Got: f.got, Event: f.event,
	})
}

func (j *judge) describe(event int) string {
	if e := &j.Events[event]; e.Method != nil {
		return e.Command.String()
	}
	return j.Events[event].String()
}

// eventAt returns the event of a moment, or for that of a timer the first one after it.
func (j *judge) eventAt(m bound.Moment) int {
	events := j.talk.Events
	if m.Event >= 0 && m.Event < len(events) {
		return m.Event
	}
	return sort.Search(len(events)-1, func(i int) bool { return events[i].At > m.At })
}

// label names a message in a sentence.
type label struct{ *wire.Content }

func (l label) String() string { return wire.FormatBody([]byte(scenario.Identity(l.Content))) }

func labelOf(cp *accounts.Copy) label { return label{cp.Publish.Content} }

// eachDelivered calls visit for every stay that a delivery ended.
func (j *judge) eachDelivered(visit func(*accounts.Stay)) {
	for _, cp := range j.book.Copies {
		for stay := cp.First; stay != nil && stay.Until != nil; stay = stay.Next {
			visit(stay)
		}
	}
}

// delivered is a finding about the delivery that ended a stay.
func delivered(stay *accounts.Stay, want, got string) finding {
	return finding{stay.Until.At.Event, stay.Copy.Queue.Queue, want, got}
}

func (j *judge) momentOf(event int) bound.Moment {
	return bound.Moment{At: j.Events[event].At, Event: event}
}
