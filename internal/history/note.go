package history

import (
	"fmt"
	"strings"
	"time"

	"github.com/conform/conform/internal/text"
)

// NoteKind says what happened inside the broker.
type NoteKind string

// The kinds of note.
const (
	// Enqueued is a message entering Queue. Due is its deadline, if it has one.
	Enqueued NoteKind = "enqueued"
	// Requeued is a delivered message returning to Queue.
	Requeued NoteKind = "requeued"
	// Expired is a message leaving Queue by its TTL. Other is the message that held it past Due, if any.
	Expired NoteKind = "expired"
	// DeadLettered is a copy of a message that died in Queue for Reason reaching the queue Other.
	DeadLettered NoteKind = "dead-lettered"
	// Dropped is a message lost for Reason.
	Dropped NoteKind = "dropped"
	// Refused is a publish that Queue did not take.
	Refused NoteKind = "refused"
	// Depth is a change in how many messages Queue holds.
	Depth NoteKind = "depth"
	// QueueDeleted is the end of Queue, for Reason.
	QueueDeleted NoteKind = "queue-deleted"
	// Choice is a point at which RabbitMQ could legally reach another state. Reason says why.
	Choice NoteKind = "choice"
)

// Note is something that happened inside the reference broker, which no frame shows.
type Note struct {
	At    time.Duration
	Kind  NoteKind
	Queue string
	// Message names the message by the start of its body, or else by its message-id.
	Message string
	Other   string
	Reason  string
	// Due is when the message's TTL ends, or 0.
	Due time.Duration
	// Ready and Unacked are the queue's counts afterwards.
	Ready, Unacked int
}

// String gives one line that is safe in a terminal.
func (n Note) String() string {
	if n.Kind == Depth {
		return text.Line(fmt.Sprintf("%s holds %d ready, %d unacked", n.Queue, n.Ready, n.Unacked))
	}
	line := strings.TrimSpace(n.Message + " " + string(n.Kind))
	if n.Queue != "" {
		line += " in " + n.Queue
	}
	if n.Due != 0 {
		line += fmt.Sprintf(", due at %v", n.Due)
	}
	if n.Other != "" && n.Kind == Expired {
		line += ", held behind " + n.Other
	} else if n.Other != "" {
		line += ", to " + n.Other
	}
	if n.Reason != "" {
		line += ": " + n.Reason
	}
	return text.Line(line)
}
