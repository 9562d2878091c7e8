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
	// Requeued is a delivered message returning to Queue, for Reason.
	Requeued NoteKind = "requeued"
	// Delayed is a returned message that Queue keeps back until Due.
	Delayed NoteKind = "delayed"
	// HeldByExchange is a message that the delayed-message exchange Other routes only at Due.
	HeldByExchange NoteKind = "held"
	// Expired is a message leaving Queue by its TTL. If that is after Due, either Other is the message that held
	// it up, or Reason is [ReasonWasUnacked].
	Expired NoteKind = "expired"
	// DeadLettered is a copy of a message that died in Queue for Reason reaching the queue Other.
	DeadLettered NoteKind = "dead-lettered"
	// Dropped is a message lost for Reason. If it died in Queue first, Death says how. For a loop, Other is the
	// queue that it would have entered again; for the default exchange, the queue that is missing.
	Dropped NoteKind = "dropped"
	// Returned is a mandatory publish that no queue was bound for, on its way back to its publisher.
	Returned NoteKind = "returned"
	// Kept is a message that died in Queue, and that Queue holds on to because it must dead-letter it at least once and
	// cannot, for Reason. Other is the queue that is full, or that it would enter again.
	Kept NoteKind = "kept"
	// Disconnected is the broker giving up the connection Conn, in any way but at the client's request. It reads no
	// more publishes or acks from it.
	Disconnected NoteKind = "disconnected"
	// Triggered is a path through Queue that meets the trigger of a known defect of RabbitMQ. Reason is one of [Triggers].
	Triggered NoteKind = "triggered"
	// Refused is a publish or dead letter that Queue did not take.
	Refused NoteKind = "refused"
	// Depth is a change in the counts of Queue, noted once the broker has dealt with its input. Reason may say
	// what keeps ready messages from the consumers.
	Depth NoteKind = "depth"
	// QueueDeleted is the end of Queue, for Reason.
	QueueDeleted NoteKind = "queue-deleted"
)

// The reasons for which a message is [Dropped].
const (
	ReasonUnroutable           = "no queue is bound for it"
	ReasonNoDeadLetterExchange = "the queue has no dead-letter exchange"
	ReasonMissingExchange      = "dead-letter exchange does not exist"
	ReasonLoop                 = "dead-letter loop"
	ReasonRunaway              = "dead letters multiply"
	ReasonPurged               = "the queue was purged"
	ReasonQueueDeleted         = "the queue was deleted"
	ReasonNotPersistent        = "not persistent when the broker stopped"
	ReasonNotSynced            = "not yet on disk when the broker crashed"
	ReasonStrategyChanged      = "a policy ended at-least-once dead-lettering"
	ReasonUncommitted          = "its transaction was not committed"
	ReasonRequesterGone        = "the channel that awaited this direct reply has gone, or is not being read"
)

// ReasonBehindKeptLetters is why a letter is [Kept] that has not been tried.
const ReasonBehindKeptLetters = "32 earlier letters of the queue are stuck, and no later one is tried before them"

// The reasons for which there is a [QueueDeleted].
const (
	ReasonDeletedByClient = "a client deleted it"
	ReasonVhostDeleted    = "its vhost was deleted"
	ReasonUnused          = "unused for longer than x-expires"
	ReasonAutoDelete      = "it is auto-delete, and its last consumer left"
	ReasonExclusive       = "it is exclusive, and its connection ended"
	ReasonNotDurable      = "not durable when the broker stopped"
)

// The defects whose triggers the reference broker notes, by their ids in the table of known defects.
const (
	LateExpiry              = "late-expiry"
	RefusedCommit           = "refused-commit"
	CommitIntoDeleted       = "commit-into-deleted-queue"
	StaleAck                = "stale-ack"
	AcksBeforeClose         = "acks-before-close"
	ReversedDeadLetters     = "reversed-dead-letters"
	StrandedBacklog         = "stranded-backlog"
	DelayedOverflow         = "delayed-overflow"
	LimitBeforeOverflow     = "limit-before-overflow"
	RefusalOutlivesOverflow = "refusal-outlives-overflow"
	RefusalOutlivesLimit    = "refusal-outlives-limit"
)

// Triggers lists them.
var Triggers = []string{
	LateExpiry, RefusedCommit, CommitIntoDeleted, StaleAck, AcksBeforeClose, ReversedDeadLetters, StrandedBacklog, DelayedOverflow,
	LimitBeforeOverflow, RefusalOutlivesOverflow, RefusalOutlivesLimit,
}

// ReasonChannelEnded is why a message is [Requeued] that was never settled.
const ReasonChannelEnded = "its channel ended"

// These are the details of some ends of a channel.
const (
	ClientClosedChannel    = "the client closed the channel"
	ClientClosedConnection = "the client closed the connection"
	SocketEnded            = "the socket ended without a close"
)

// ReasonInjected is why a publish is [Refused] that a fault picked.
const ReasonInjected = "an injected fault nacked it"

// ReasonWasUnacked explains a message that [Expired] late because a consumer had it.
const ReasonWasUnacked = "unacked until now"

// Note is something that happened inside the reference broker, which no frame shows.
type Note struct {
	At    time.Duration
	Kind  NoteKind
	Queue string
	// Message is the [MessageName].
	Message string
	// Label is what a generated scenario knows the message by: the first word of its body, or else its message-id.
	Label  string
	Other  string
	Reason string
	// Detail says more than Reason, such as which binding is missing, or how the channel of the connection Conn ended.
	Detail string
	Conn   int
	// Death is a reason as x-death spells it.
	Death string
	// Due is when the message's TTL or delay ends, or 0.
	Due time.Duration
	// Ready, Unacked and Consumers are the queue's counts afterwards. Ready and Consumers are as in declare-ok.
	Ready, Unacked, Consumers int
}

// String gives one line that is safe in a terminal.
func (n Note) String() string {
	if n.Kind == Depth {
		return text.Line(fmt.Sprintf("%s holds %d ready, %d unacked", n.Queue, n.Ready, n.Unacked))
	}
	if n.Kind == Triggered {
		return text.Line(fmt.Sprintf("%s meets the trigger of %s, a defect of some releases of RabbitMQ", n.Queue, n.Reason))
	}
	line := strings.TrimSpace(n.Message + " " + string(n.Kind))
	if n.Queue != "" {
		line += " in " + n.Queue
	}
	if n.Death != "" {
		line += " (" + n.Death + ")"
	}
	if n.Due != 0 {
		line += fmt.Sprintf(", due at %v", n.Due)
	}
	switch {
	case n.Other == "", n.Reason == ReasonUnroutable:
	case n.Kind == HeldByExchange:
		line += ", by the exchange " + n.Other
	case n.Kind == Expired:
		line += ", held behind " + n.Other
	default:
		line += ", to " + n.Other
	}
	if n.Reason != "" {
		line += ": " + n.Reason
	}
	if n.Detail != "" {
		line += " (" + n.Detail + ")"
	}
	return text.Line(line)
}
