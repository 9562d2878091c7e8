package fault

import (
	"fmt"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

// Event is a fault firing or, with Ended, the end of a stall, hold, alarm or downtime.
type Event struct {
	At   time.Duration
	Spec Spec
	// Link is the connection's number, from 1 in the order accepted, or 0 for the broker as a whole.
	Link  int
	Ended bool
}

func (e Event) String() string {
	if e.Ended {
		return "end of " + e.Spec.String()
	}
	return e.Spec.String()
}

// History gives the event as a history has it, whose sockets must be numbered as the links are.
func (e Event) History() history.Event {
	kind := history.Fault
	switch do := e.Spec.Do; {
	case e.Ended && (do == Crash || do == Restart):
		kind = history.Started
	case do == Crash:
		kind = history.Crashing
	case do == Restart:
		kind = history.Stopping
	case e.Ended && do == Alarm:
		kind = history.AlarmCleared
	case do == Alarm:
		kind = history.AlarmRaised
	}
	return history.Event{At: e.At, Kind: kind, Conn: e.Link, Text: e.String()}
}

// Status says how far a fault has come.
type Status struct {
	Spec Spec
	// Seen counts the events that matched its trigger, and Fired the times that it acted.
	Seen, Fired int
	// Method and From say what the frame that last triggered it was part of, and who sent it.
	Method wire.MethodID
	From   string
	// Missed is why it did nothing when it was triggered.
	Missed string
}

// String says whether the fault fired, and why if it did not.
func (s Status) String() string {
	_, event := s.Spec.trigger()
	switch {
	case s.Fired > 0:
		return fmt.Sprintf("%v fired", s.Spec)
	case s.Missed != "":
		return fmt.Sprintf("%v never fired: %s", s.Spec, s.Missed)
	case event != "" && s.Seen < max(s.Spec.Nth, 1):
		return fmt.Sprintf("%v never fired: it needs %d of %s and saw %d", s.Spec, max(s.Spec.Nth, 1), event, s.Seen)
	}
	return fmt.Sprintf("%v never fired: the run ended first", s.Spec)
}
