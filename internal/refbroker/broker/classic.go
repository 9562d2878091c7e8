package broker

import (
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
	"github.com/conform/conform/internal/refbroker/broker/message"
)

// classicQueue offers each message to consumers before it enqueues it, and restores returned ones to their places.
type classicQueue struct {
	queue
	// sole is the exclusive consumer or the single active one.
	sole    *consumer
	standby rotation
	// headJumped means that the head arrived ahead of other messages.
	headJumped bool
}

func (q *classicQueue) accept(m *message.Message, publisher *channel) bool {
	if q.settings.Overflow != argument.DropHead && q.exceedsLimit(1, int64(len(m.Body))) {
		q.broker.note(m, history.Note{Kind: history.Refused, Queue: q.name, Reason: reasonFull})
		q.noteOffer(states.Refused, m, publisher)
		if q.settings.Overflow == argument.RejectPublishDLX {
			q.broker.hold(m)
			q.bury(message.Entry{Message: m, Failures: m.Failures()}, message.MaxLength)
		}
		return false
	}
	entry := q.newEntry(m)
	if q.ready.Len() == 0 {
		if c := q.nextConsumer(); c != nil {
			c.channel.deliver(c, entry)
			return true
		}
	}
	if q.settings.MessageTTL == 0 && !q.settings.DeadLetters.HasExchange && q.ready.Len() > 0 {
		// It does not even wait behind those that were there before a policy set this TTL.
		q.expire(entry)
		return true
	}
	if entry.Failures > 0 && q.broker.profile.ClassicCountsFailures {
		// From here on it counts as delivered before.
		entry.Returns++
	}
	q.ready.Add(entry, q.priorityOf(m))
	q.notePlace(m, q.priorityOf(m))
	switch {
	case q.dropHead() || q.ready.Len() == 1:
		q.headJumped = false
	case q.ready.Front().Serial == entry.Serial:
		if !q.headJumped {
			q.watch.timerBeforeJump = q.expiry.Due()
		}
		q.headJumped = true
	default:
		return true
	}
	q.timeUp()
	return true
}

func (q *classicQueue) priorityOf(m *message.Message) int {
	return min(int(m.Priority), q.settings.MaxPriority)
}

// exceedsLimit reports whether the queue is too long with so many more messages and bytes.
func (q *queue) exceedsLimit(messages int, bytes int64) bool {
	return int64(q.ready.Len()+messages) > q.settings.MaxLength || q.ready.Bytes()+bytes > q.settings.MaxBytes
}

func (q *classicQueue) dropHead() (dropped bool) {
	for q.settings.Overflow == argument.DropHead && q.exceedsLimit(0, 0) {
		q.bury(q.pop(), message.MaxLength)
		dropped = true
	}
	return dropped
}

func (q *classicQueue) expireHead() {
	for q.headExpiry() <= q.broker.now() {
		if q.headJumped {
			q.noteFact(history.ExpiredAfterJump, about{})
			q.noteLateExpiry(q.ready.Front())
		}
		q.expire(q.pop())
	}
}

func (q *classicQueue) timeUp() {
	q.expireHead()
	q.setExpiry(q.headExpiry())
}

func (q *classicQueue) take(bool) message.Entry {
	entry := q.pop()
	q.headJumped = false
	q.expireHead()
	return entry
}

func (q *classicQueue) properties(entry message.Entry) []byte { return entry.Message.Properties }

func (q *classicQueue) dispatch() {
	q.dropHead()
	q.expireHead()
	for q.ready.Len() > 0 {
		c := q.nextConsumer()
		if c == nil {
			break
		}
		c.channel.deliver(c, q.take(c.noAck))
	}
	q.setExpiry(q.headExpiry())
}

// nextConsumer charges the consumer whose turn it is. As in RabbitMQ, one that has no room keeps its place in the
// rotation until its turn comes.
func (q *classicQueue) nextConsumer() *consumer {
	for c := q.turns.pop(); c != nil; c = q.turns.pop() {
		switch ch := c.channel; {
		case !c.hasCredit():
		case ch.shared.full():
			q.noteFact(history.HeldBySharedPrefetch, about{channel: ch})
			ch.shared.waiting.add(c)
		case ch.conn.congested():
			q.stall(c)
		default:
			if c.charge(); !c.noAck {
				ch.shared.used++
			}
			q.turns.add(c)
			return c
		}
	}
	return nil
}

func (q *queue) stall(c *consumer) {
	q.noteFact(history.HeldBySocket, about{channel: c.channel})
	c.channel.conn.stalled.add(c)
}

func (q *classicQueue) settle(deliveries []delivery, o outcome) {
	if o != acked && !o.requeues() && q.settings.MaxPriority > 0 {
		// RabbitMQ dead-letters a batch level by level.
		sortStably(deliveries, func(a, b delivery) int { return q.priorityOf(b.entry.Message) - q.priorityOf(a.entry.Message) })
	}
	for i := range deliveries {
		d := &deliveries[i]
		q.unacked--
		if o.failed() && q.broker.profile.ClassicCountsFailures {
			d.entry.Failures++
		}
		switch {
		case o == acked:
			q.broker.letGo(d.entry.Message)
		case o.requeues():
			d.entry.Returns++
			q.noteEntry(history.Requeued, &d.entry, returnReasons[o])
			q.ready.Restore(d.entry, q.priorityOf(d.entry.Message))
			q.headJumped = false
		default:
			q.bury(d.entry, message.Rejected)
		}
		if d.consumer != nil {
			q.refund(d.consumer)
		}
	}
	if o == abandoned {
		q.renewLease()
	}
}

// refund gives credit back by tag, as RabbitMQ does, so a new consumer gains from an old one's deliveries.
func (q *classicQueue) refund(c *consumer) {
	if c.held--; c.state == cancelled {
		if c = c.channel.consumers[c.tag]; c == nil || c.queue != &q.queue || c.noAck || c.prefetch == 0 {
			return
		}
		q.noteFact(history.CreditedByTag, about{})
	}
	c.credit++
	c.enlist()
}

func (q *classicQueue) admit(_ *channel, exclusive bool) *refusal {
	inUse := exclusive && q.consumers.Len() > 0 || q.sole != nil
	if q.settings.SingleActive {
		inUse = exclusive
	}
	if inUse {
		return refuse(wire.AccessRefused, "%s in exclusive use", q.resource())
	}
	return nil
}

func (q *classicQueue) subscribe(c *consumer) *consumer {
	switch {
	case q.sole != nil:
		c.state = standingBy
		q.standby.add(c)
	case c.exclusive || q.settings.SingleActive:
		q.sole = c
	}
	c.enlist()
	return c
}

func (q *classicQueue) unsubscribe(c *consumer) {
	q.renewLease()
	if q.sole != c {
		return
	}
	if q.sole = q.standby.pop(); q.sole != nil {
		if q.ready.Len() > 0 {
			q.noteTrigger(history.StrandedBacklog, nil, "")
		}
		q.sole.state = consuming
		q.sole.noteRule(states.TookOver)
		q.sole.enlist()
	}
}

func (q *classicQueue) consumerCount() int { return q.consumers.Len() }

func (q *classicQueue) dropHidden(string) int { return 0 }

func (q *classicQueue) reconfigured(before *argument.Settings) {
	if before.Overflow == argument.DropHead && q.settings.Overflow != argument.DropHead && q.exceedsLimit(0, 0) {
		q.noteTrigger(history.LimitBeforeOverflow, nil, "")
	}
}

func (q *classicQueue) reopened() {}
