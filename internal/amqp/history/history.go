// Package history records what happened in one case, in order.
//
// An [Event] is something that a client did or saw, or a [Note] from inside the reference broker. Properties
// judge the first kind alone. Notes serve explanations, timelines and the lockstep comparison.
package history

import (
	"fmt"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/text"
)

// Kind says what an event is.
type Kind uint8

// The kinds of event.
const (
	// Dialed is a new socket.
	Dialed Kind = iota + 1
	// Sent is a command from client to broker.
	Sent
	// Received is a command from broker to client.
	Received
	// SentRaw is bytes from the client that need not be a command. Text describes them.
	SentRaw
	// Garbage is bytes from the broker that are not AMQP. Text says what is wrong.
	Garbage
	// Closed is the client ending its socket. Text says how.
	Closed
	// Lost is the socket ending under the client. Text says how.
	Lost
	// Step is the start of a scenario step, or of a phase that Text names.
	Step
	// Quiet says that the broker has handled all that was sent, and that all its answers have arrived.
	Quiet
	// Fault is an injected fault, recorded before its effect. Text describes it, and Conn is the socket it hit, if one.
	Fault
	// Crashing and Stopping come just before a crash or a clean stop, and Started once the broker is back.
	Crashing
	Stopping
	Started
	// AlarmRaised comes just before a resource alarm, and AlarmCleared just after.
	AlarmRaised
	AlarmCleared
	// Application is a call into a client library under test, or what came of it. Text describes it.
	Application
	// Inside is a note from the reference broker.
	Inside
)

// Proven is the Text of a [Quiet] moment on a real clock that was waited for so long that no delay can have faked it.
const Proven = "for seconds, while every channel and queue answered"

var kindNames = [...]string{
	Dialed: "dialed", Sent: "sent", Received: "received", SentRaw: "sent-raw", Garbage: "garbage", Closed: "closed",
	Lost: "lost", Step: "step", Quiet: "quiet", Fault: "fault", Crashing: "crashing", Stopping: "stopping",
	Started: "started", AlarmRaised: "alarm-raised", AlarmCleared: "alarm-cleared", Application: "application",
	Inside: "inside",
}

func (k Kind) String() string { return kindNames[k] }

// Event is one entry of a history. What it points to must not be changed.
type Event struct {
	// At counts from the start of the case. On a real clock it is before the write, or after the read.
	At   time.Duration
	Kind Kind
	// Conn is the socket's number, from 1 in the order dialed, or 0 for none.
	Conn int
	// Step is the number of the scenario step in progress, from 1, or 0 for none.
	Step int
	// Command is set for Sent and Received.
	wire.Command
	Text string
	// Note is set for Inside.
	Note *Note
	// Policy is set for a Step that comes just before a policy changes.
	Policy *PolicyChange
}

// PolicyChange is a policy being set or cleared, under the names on the wire.
type PolicyChange struct {
	topology.Policy
	Cleared bool
}

// String gives one line that is safe in a terminal, without the time and the connection.
func (e Event) String() string {
	switch e.Kind {
	case Sent, Received:
		return e.Kind.String() + " " + e.Command.String()
	case Inside:
		return e.Note.String()
	}
	if e.Text == "" {
		return e.Kind.String()
	}
	return e.Kind.String() + " " + text.Line(e.Text)
}

// History is the events of one case. The zero value is empty and ready to use, by one goroutine.
type History struct {
	Events []Event
	// Frames counts the frames in both directions.
	Frames int

	conns []string
	step  int
	hash  uint64
}

// Reset empties the history and keeps its memory.
func (h *History) Reset() {
	clear(h.Events)
	*h = History{Events: h.Events[:0], conns: h.conns[:0]}
}

// Add appends an event, stamped with the step in progress unless it names one, and returns its index.
func (h *History) Add(event Event) int {
	if event.Step == 0 {
		event.Step = h.step
	}
	h.Events = append(h.Events, event)
	return len(h.Events) - 1
}

// AddNote appends a note from inside the broker.
func (h *History) AddNote(note Note) { h.Add(Event{At: note.At, Kind: Inside, Note: &note}) }

// BeginStep marks the start of a step, counted from 1, or with 0 of a phase outside the steps.
func (h *History) BeginStep(at time.Duration, step int, description string) {
	h.step = step
	h.Add(Event{At: at, Kind: Step, Text: description})
}

// AddConn records a new socket and returns its number. An actor that reconnects keeps its name.
func (h *History) AddConn(at time.Duration, name string) int {
	h.conns = append(h.conns, name)
	h.Add(Event{At: at, Kind: Dialed, Conn: len(h.conns)})
	return len(h.conns)
}

// Conns returns the name of each socket: that of number n is at n-1.
func (h *History) Conns() []string { return h.conns }

// Mix adds bytes that crossed a socket to the hash.
func (h *History) Mix(at time.Duration, conn int, kind Kind, data []byte) {
	const spread = 0x9E3779B97F4A7C15
	for _, part := range [...]uint64{uint64(at), uint64(conn)<<8 | uint64(kind), xxhash.Sum64(data)} {
		h.hash = (h.hash ^ h.hash>>29 ^ part) * spread
	}
}

// Hash stands for all bytes mixed in, with their order and times.
func (h *History) Hash() uint64 { return h.hash }

// Describe gives event i as one line, with its time and connection.
func (h *History) Describe(i int) string {
	event := h.Events[i]
	if event.Conn == 0 {
		return fmt.Sprintf("%v %v", event.At, event)
	}
	return fmt.Sprintf("%v %s %v", event.At, text.Line(h.conns[event.Conn-1]), event)
}
