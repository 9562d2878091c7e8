package broker

import (
	"fmt"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/refbroker/broker/message"
)

// Queues that dead-letter into each other multiply a message: nine on one fanout make a million copies, and twelve over
// a billion. RabbitMQ makes them all. This broker gives up on such a message, so that its work stays bounded.
//
// A dead letter may always be copied once to each queue. A further copy is a surplus, since it brings the message to
// some queue a second time, and no client has had a part in that.

// freeCopies spares the usual dead letter the cost of noting where its copies went.
const freeCopies = 32

// surplusPerSecond is for all messages together. It is enough for seven queues on one fanout.
const surplusPerSecond = 10_000

type surplus struct {
	// made counts the copies of one second of the message clock.
	made   int
	second time.Duration
	warned bool
}

// countCopy is for a letter that has been sent to another queue already.
func (q *queue) countCopy(m *message.Message, to *queue) {
	b, copies := q.broker, m.Copies()
	if copies.Count++; copies.GivenUp || copies.Count <= len(q.vhost.queues) && (copies.Count <= freeCopies || copies.Reach(to.name)) {
		return
	}
	s := &b.surplus
	if second := b.now().Truncate(time.Second); second != s.second {
		s.made, s.second = 0, second
	}
	if s.made++; s.made <= surplusPerSecond && !b.alarms.overLimit {
		return
	}
	copies.GivenUp = true
	q.noteFact(history.GaveUpOnCopies, about{})
	if !s.warned && b.config.Warn != nil {
		s.warned = true
		b.config.Warn(fmt.Sprintf("%s: queue %q dead-letters to exchange %q, and the copies die and are copied again. "+
			"RabbitMQ would make them all; this broker drops them", history.ReasonRunaway, q.name, m.Exchange))
	}
}

// dropsRunaway reports whether a message that has died in the queue goes no further, because the broker has given up on it.
func (q *queue) dropsRunaway(m *message.Message, reason string) bool {
	if copies := m.Copies(); copies == nil || !copies.GivenUp || reason == message.Rejected {
		return false
	}
	if q.broker.observed() {
		q.broker.note(m, history.Note{
			Kind: history.Dropped, Queue: q.name, Death: reason, Reason: history.ReasonRunaway,
			Detail: fmt.Sprintf("exchange %q copies it to queues in which it dies again; RabbitMQ would go on, and this broker gives up", m.Exchange),
		})
	}
	return true
}
