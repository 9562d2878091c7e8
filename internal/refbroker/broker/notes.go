package broker

import (
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/refbroker/broker/argument"
	"github.com/conform/conform/internal/refbroker/broker/message"
)

// Nothing in this file or in facts.go affects what the broker does, and none of it runs unless there is an observer.

const reasonFull = "the queue is at its length limit"

// queueWatch is what a queue remembers for the sake of notes.
type queueWatch struct {
	// changed means that the queue is in the broker's list for the end of the call, and depth is the last note of it.
	changed, hasDepth bool
	depth             [3]int
	// blocker is the last message to have left the head without being held up itself.
	blocker string
	// timerBeforeJump is when the expiry timer was due before messages of higher priority came to the head.
	timerBeforeJump time.Duration
}

func (b *Broker) observed() bool { return b.config.Observe != nil }

// note fills in the time, and the name of the message if there is one.
func (b *Broker) note(m *message.Message, n history.Note) {
	if !b.observed() {
		return
	}
	if n.At = b.now(); m != nil && !b.config.Sketches {
		n.Message, n.Label = m.Name(), m.Label()
	}
	b.config.Observe(n)
}

func (q *queue) noteEntry(kind history.NoteKind, entry *message.Entry, reason string) {
	if !q.broker.observed() {
		return
	}
	n := history.Note{Kind: kind, Queue: q.name, Reason: reason}
	if entry.Expiry != argument.Never {
		n.Due = entry.Expiry
	}
	if kind == history.Requeued {
		q.watch.blocker = ""
	}
	if reason == history.ReasonChannelEnded {
		q.broker.noteWithEnding(entry.Message, n)
	} else {
		q.broker.note(entry.Message, n)
	}
}

func (q *queue) noteHeadLeft(entry *message.Entry) {
	if q.broker.observed() && entry.Expiry >= q.broker.now() && q.ready.Len() > 0 {
		q.watch.blocker = entry.Message.Name()
	}
}

func (q *queue) noteExpiry(entry *message.Entry) {
	n := history.Note{Kind: history.Expired, Queue: q.name, Due: entry.Expiry}
	if entry.Expiry < q.broker.now() {
		if n.Other = q.watch.blocker; n.Other == "" && entry.Returns > 0 {
			n.Reason = history.ReasonWasUnacked
		}
	}
	q.broker.note(entry.Message, n)
}

func (q *queue) noteChange() {
	if q.broker.observed() && !q.watch.changed {
		q.watch.changed = true
		q.broker.changed = append(q.broker.changed, q)
	}
}

func (b *Broker) noteDepths() {
	for _, q := range b.changed {
		w, depth := &q.watch, [3]int{q.ready.Len(), q.unacked, q.kind.consumerCount()}
		if w.changed = false; !q.deleted && (!w.hasDepth || depth != w.depth) {
			w.depth, w.hasDepth = depth, true
			b.note(nil, history.Note{
				Kind: history.Depth, Queue: q.name, Ready: depth[0], Unacked: depth[1], Consumers: depth[2], Reason: q.obstacle(),
			})
		}
	}
	b.changed = emptied(b.changed)
}
