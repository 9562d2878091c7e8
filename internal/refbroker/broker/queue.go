package broker

import (
	"cmp"
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/policy"
	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
	"github.com/conform/conform/internal/refbroker/broker/collect"
	"github.com/conform/conform/internal/refbroker/broker/message"
)

// queue is what both types of queue have in common.
type queue struct {
	destination
	broker              *Broker
	vhost               *vhost
	kind                queueKind
	name                string
	queueType           *topology.QueueType
	serial              uint64
	durable, autoDelete bool
	// owner is nil unless the queue is exclusive.
	owner     *Conn
	arguments wire.Table
	policies  policy.Applied
	settings  argument.Settings

	ready   message.Store
	unacked int
	// turns holds the consumers that may be able to take a message.
	turns                 rotation
	consumers             collect.Set[*consumer]
	hadConsumers, deleted bool
	// expiry waits for the head's TTL, and lease for the queue to have been unused too long.
	expiry, lease timer

	watch   queueWatch
	tracing queueTracing
}

// queueKind is where classic and quorum queues differ.
type queueKind interface {
	// accept takes a message or refuses it, and delivers what it can. A letter has no publisher.
	accept(m *message.Message, publisher *channel) bool
	// take removes the next ready message, which must exist, for basic.get.
	take(noAck bool) message.Entry
	// properties returns a message's properties as this delivery of it has them.
	properties(message.Entry) []byte
	// settle ends deliveries of one channel. A dispatch must follow.
	settle(deliveries []delivery, o outcome)
	// dispatch expires, delivers and drops until nothing more is due.
	dispatch()

	admit(ch *channel, exclusive bool) *refusal
	// subscribe returns the consumer, or an earlier one that it continues.
	subscribe(*consumer) *consumer
	unsubscribe(*consumer)
	// consumerCount is what queue.declare-ok reports.
	consumerCount() int

	// dropHidden drops the messages that are neither ready nor unacked, and returns how many a purge reports.
	dropHidden(reason string) int
	// reconfigured follows a change of the settings, and reopened a restart. A dispatch must follow.
	reconfigured(before *argument.Settings)
	reopened()
	// timeUp is called when the expiry timer fires.
	timeUp()
}

func (q *queue) resource() argument.Resource { return q.vhost.queueResource(q.name) }

func (q *queue) isQuorum() bool { return q.queueType == topology.Quorum }

func (q *queue) writesToDisk(m *message.Message) bool {
	return q.queueType.AlwaysDurable || q.durable && m.Persistent
}

func (q *queue) redelivers(entry *message.Entry) bool {
	return entry.Returns > 0 || q.queueType.CountsDeliveries && entry.Failures > 0
}

func (q *queue) offer(m *message.Message, publisher *channel) bool {
	if publisher != nil {
		q.noteFact(history.Offered, about{channel: publisher})
	}
	q.noteChange()
	q.noteOffer(states.Offered, m, publisher)
	defer q.noteBacklog()
	return q.kind.accept(m, publisher)
}

func (q *queue) newEntry(m *message.Message) message.Entry {
	b := q.broker
	b.hold(m)
	entry := message.Entry{Message: m, Serial: b.nextSerial(), Expiry: argument.Never, Failures: m.Failures()}
	if ttl := min(m.TTL, q.settings.MessageTTL); ttl != argument.Never {
		entry.Expiry = b.messageClock.After(ttl)
	}
	q.noteEntry(history.Enqueued, &entry, "")
	return entry
}

// pop removes the head.
func (q *queue) pop() message.Entry {
	entry := q.ready.Pop()
	q.noteHeadLeft(&entry)
	return entry
}

func (q *queue) settle(ch *channel, deliveries []delivery, o outcome) {
	q.noteSettled(ch, deliveries, o)
	if q.deleted {
		if successor := q.vhost.queues[q.name]; successor != nil {
			successor.noteFact(history.SettledForPredecessor, about{channel: ch, count: len(deliveries), outcome: o})
			if !q.isQuorum() && !successor.isQuorum() && successor.unacked > 0 && o != abandoned {
				successor.noteTrigger(history.StaleAck, nil, "")
			}
		}
		for _, d := range deliveries {
			if !d.overdue() && o.requeues() {
				q.drop(d.entry.Message, history.ReasonQueueDeleted)
			} else if !d.overdue() {
				q.broker.letGo(d.entry.Message)
			}
		}
		return
	}
	q.noteFact(history.Settled, about{channel: ch, count: len(deliveries), outcome: o})
	if o != abandoned {
		ch.noteSettlement(q)
	}
	q.kind.settle(deliveries, o)
}

func (q *queue) dispatch() {
	if !q.deleted && !q.broker.down {
		q.noteChange()
		q.kind.dispatch()
		q.noteBacklog()
	}
}

func (q *queue) expire(entry message.Entry) {
	if entry.Expiry == q.broker.timersAt {
		// It may have come to the head only now, so that the queue's timer was not set for it.
		q.noteFact(history.TimerFired, about{})
	}
	q.noteExpiry(&entry)
	q.bury(entry, message.Expired)
}

func (q *queue) setExpiry(due time.Duration) {
	if q.expiry.Fire == nil && due != argument.Never {
		q.expiry.Fire = func() {
			q.noteChange()
			q.noteFact(history.TimerFired, about{})
			q.kind.timeUp()
		}
	}
	q.broker.messageClock.Set(&q.expiry, due)
}

func (q *queue) headExpiry() time.Duration {
	if head := q.ready.Front(); head != nil {
		return head.Expiry
	}
	return argument.Never
}

// drop loses a message that the queue holds.
func (q *queue) drop(m *message.Message, reason string) {
	q.broker.note(m, history.Note{Kind: history.Dropped, Queue: q.name, Reason: reason})
	q.broker.letGo(m)
}

func (q *queue) purge(reason string) int {
	count := q.ready.Len()
	q.ready.Drain(func(entry *message.Entry) { q.drop(entry.Message, reason) })
	return count + q.kind.dropHidden(reason)
}

// renewLease starts the time of x-expires afresh.
func (q *queue) renewLease() {
	if q.settings.Expires == argument.Never || q.deleted || q.broker.down {
		q.broker.messageClock.Stop(&q.lease)
		return
	}
	if q.lease.Fire == nil {
		q.lease.Fire = q.endLease
	}
	q.broker.messageClock.Set(&q.lease, q.broker.messageClock.After(q.settings.Expires))
}

func (q *queue) endLease() {
	if q.kind.consumerCount() > 0 {
		return
	}
	q.noteFact(history.LeaseEnded, about{})
	q.noteRequest(states.LeaseEnded, nil)
	q.delete(history.ReasonUnused)
}

func (q *queue) deleteIfForsaken() {
	if q.autoDelete && q.hadConsumers && q.consumers.Len() == 0 {
		q.noteRequest(states.AutoDeleted, nil)
		q.delete(history.ReasonAutoDelete)
	}
}

func (q *queue) delete(reason string) {
	if q.deleted {
		return
	}
	q.deleted = true
	q.broker.noteDeleted(q.name)
	delete(q.vhost.queues, q.name)
	if q.owner != nil {
		q.owner.exclusive.Remove(q)
	}
	q.unbindAll()
	consumers := q.consumers.Snapshot()
	slices.SortStableFunc(consumers, func(a, b *consumer) int { return cmp.Compare(a.tag, b.tag) })
	for _, c := range consumers {
		c.noteRule(states.Evicted)
		c.channel.announceCancel(c.tag)
		c.leave()
	}
	q.purge(history.ReasonQueueDeleted)
	q.stopTimers()
	q.broker.noteWithEnding(nil, history.Note{Kind: history.QueueDeleted, Queue: q.name, Reason: reason})
}

func (q *queue) stopTimers() {
	q.broker.messageClock.Stop(&q.expiry)
	q.broker.messageClock.Stop(&q.lease)
}
