package broker

import (
	"cmp"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/refbroker/broker/argument"
	"github.com/conform/conform/internal/refbroker/broker/collect"
	"github.com/conform/conform/internal/refbroker/broker/message"
)

const (
	// quorumPrefetch stands in for a prefetch of 0.
	quorumPrefetch = 2000
	// normalPriority is that of a message without one, and the highest that two levels do not favour.
	normalPriority  = 4
	highestPriority = 31
)

// quorumQueue enqueues every message before it delivers it, counts returns, and puts returned messages in a line of
// their own.
type quorumQueue struct {
	queue
	rules *profile.Quorum
	holders
	bound
	// delayed are the returned messages that wait for a retry, by due time.
	delayed      collect.Heap[message.Entry]
	delayedBytes int64
	outbox       outbox
}

// checkout is a message that has left a quorum queue for a consumer, and is not yet sent.
type checkout struct {
	consumer *consumer
	entry    message.Entry
}

func (q *quorumQueue) accept(m *message.Message, publisher *channel) bool {
	if publisher != nil && q.refuses(&publisher.asPublisher) {
		q.broker.note(m, history.Note{Kind: history.Refused, Queue: q.name, Reason: reasonFull})
		q.noteOffer(states.Refused, m, publisher)
		if publisher.tx != nil {
			q.noteTrigger(history.RefusedCommit, m, "")
		}
		return false
	}
	entry := q.newEntry(m)
	q.ready.Add(entry, q.priorityOf(m))
	q.notePlace(m, q.priorityOf(m))
	q.noteFact(history.Stored, about{message: m})
	q.run(entry.Serial)
	return true
}

func (q *quorumQueue) priorityOf(m *message.Message) int {
	switch {
	case q.rules.Priority == profile.PriorityTwoLevels && m.Priority > normalPriority:
		return 1
	case q.rules.Priority != profile.PriorityStrict:
		return 0
	case m.HasPriority:
		return min(int(m.Priority), highestPriority)
	}
	return normalPriority
}

func (q *quorumQueue) dispatch() { q.run(0) }

// run is dispatch, except that the message with the serial spared can be delivered even if its TTL is 0.
func (q *quorumQueue) run(spared uint64) {
	q.activate()
	q.expireHeads(spared)
	q.deliver(spared)
	dropped := 0
	for ; q.settings.Overflow == argument.DropHead && q.ready.Len() > 0 && q.overLimit(); dropped++ {
		q.bury(q.pop(), message.MaxLength)
	}
	q.noteDropped(dropped)
	q.reviewBound()
	q.expireHeads(0)
	q.reviewBound()
	if q.outbox.waiting.Len() > 0 {
		q.sendKept()
		q.reviewBound()
	}
	q.setExpiry(q.nextDeadline())
}

func (q *quorumQueue) nextDeadline() time.Duration {
	due := q.headExpiry()
	if q.rules.ExpiresEveryLevel {
		due = q.ready.EarliestExpiry()
	}
	if entry, rank := q.delayed.Front(); entry != nil {
		due = min(due, time.Duration(rank.Major))
	}
	if len(q.outbox.tried) > 0 {
		due = min(due, q.outbox.retryAt)
	}
	return due
}

func (q *quorumQueue) timeUp() {
	now := q.broker.now()
	for entry, due := q.delayed.Front(); entry != nil && time.Duration(due.Major) <= now; entry, due = q.delayed.Front() {
		q.delayedBytes -= q.ready.SizeOf(entry.Message)
		q.ready.Return(q.delayed.Pop())
	}
	if len(q.outbox.tried) > 0 && q.outbox.retryAt <= now {
		q.outbox.retryAt = q.broker.messageClock.After(outboxRetryInterval)
		q.retryOutbox()
	}
	q.dispatch()
}

func (q *quorumQueue) expireHeads(spared uint64) {
	now := q.broker.now()
	expired := func(entry *message.Entry) bool { return entry.Expiry <= now && entry.Serial != spared }
	if !q.rules.ExpiresEveryLevel {
		for head := q.ready.Front(); head != nil && expired(head); head = q.ready.Front() {
			q.expire(q.pop())
		}
		return
	}
	var youngest uint64
	for entry, ok := q.ready.PopAnyHead(expired); ok; entry, ok = q.ready.PopAnyHead(expired) {
		if youngest = max(youngest, entry.Serial); entry.Serial < youngest && entry.Expiry == now {
			q.noteFact(history.ExpiredAfterYounger, about{})
		}
		q.noteHeadLeft(&entry)
		q.expire(entry)
	}
}

// deliver shares out all that it can, and then sends each consumer's share in one piece.
func (q *quorumQueue) deliver(spared uint64) {
	batch := q.broker.scratch.checkouts
	for q.ready.Len() > 0 && !q.turns.empty() {
		c := q.turns.pop()
		if c.channel.conn.congested() {
			q.stall(c)
			continue
		}
		entry := q.pop()
		c.charge()
		c.enlist()
		c.channel.conn.promised += int(entry.Message.Size())
		batch = append(batch, checkout{c, entry})
		q.expireHeads(spared)
	}
	sortStably(batch, func(a, b checkout) int {
		if q.rules.RanksConsumers {
			return cmp.Compare(a.consumer.serial, b.consumer.serial)
		}
		return cmp.Compare(a.consumer.tag, b.consumer.tag)
	})
	for _, each := range batch {
		each.consumer.channel.conn.promised = 0
		each.consumer.channel.deliver(each.consumer, each.entry)
	}
	q.broker.scratch.checkouts = emptied(batch)
}

func (q *quorumQueue) take(noAck bool) message.Entry {
	entry := q.pop()
	if noAck {
		q.expireHeads(0)
	} else {
		// The count in get-ok still includes what has expired behind this message.
		q.gets++
	}
	return entry
}

func (q *quorumQueue) properties(entry message.Entry) []byte {
	acquired := cmp.Or(entry.Returns, entry.Failures)
	switch {
	case acquired == 0:
		return entry.Message.Properties
	case q.rules.CountsFailuresOnly:
		return q.broker.builder.WithCounts(entry.Message, acquired, entry.Failures)
	}
	return q.broker.builder.WithCounts(entry.Message, 0, acquired)
}

func (q *quorumQueue) settle(deliveries []delivery, o outcome) {
	toBack := o.requeues() && o != abandoned && q.rules.UnlimitedRequeuesToBack && q.settings.DeliveryLimit == argument.NoLimit
	for i := range deliveries {
		d := &deliveries[i]
		if d.overdue() {
			q.forgive(d.consumer)
			continue
		}
		q.unacked--
		q.refund(d.consumer, o)
		if q.isFailure(o) {
			d.entry.Failures++
		}
		switch {
		case o == acked:
			q.broker.letGo(d.entry.Message)
		case !o.requeues():
			q.bury(d.entry, message.Rejected)
		case toBack:
			q.requeueAtBack(d.entry, o)
		default:
			q.requeue(d.entry, o)
		}
	}
}

func (q *quorumQueue) isFailure(o outcome) bool {
	switch {
	case !q.rules.CarriesDeliveryCount:
		return false
	case q.rules.CountsFailuresOnly:
		return o.failed()
	}
	return o == nackedForGood || o == rejectedForGood || o == abandoned
}

// requeueAtBack makes the message a new arrival of normal priority, which keeps only its deadline and counts.
func (q *quorumQueue) requeueAtBack(entry message.Entry, o outcome) {
	entry.Returns++
	entry.Serial = q.broker.nextSerial()
	q.noteEntry(history.Requeued, &entry, returnReasons[o])
	q.ready.Add(entry, 0)
	q.dispatch()
}

func (q *quorumQueue) requeue(entry message.Entry, o outcome) {
	entry.Returns++
	counted := entry.Returns
	if q.rules.CountsFailuresOnly {
		counted = entry.Failures
	}
	if int64(counted) > q.settings.DeliveryLimit {
		q.bury(entry, message.DeliveryLimit)
		return
	}
	q.noteEntry(history.Requeued, &entry, returnReasons[o])
	delay := q.settings.Retry.Delay(q.isFailure(o), entry.Failures)
	if delay == 0 {
		q.ready.Return(entry)
		return
	}
	due := min(q.broker.messageClock.After(delay), argument.Never-1)
	q.broker.note(entry.Message, history.Note{Kind: history.Delayed, Queue: q.name, Due: due})
	q.noteMessage(states.Delayed, &entry)
	q.delayed.Push(collect.Rank{Major: int64(due), Minor: int64(entry.Serial)}, entry)
	if int64(q.delayed.Len()) > q.settings.MaxLength {
		q.noteTrigger(history.DelayedOverflow, entry.Message, "")
	}
	q.delayedBytes += q.ready.SizeOf(entry.Message)
}

func (q *quorumQueue) dropHidden(reason string) (count int) {
	if q.deleted {
		q.forgetPublishers()
	}
	for q.delayed.Len() > 0 {
		q.drop(q.delayed.Pop().Message, reason)
		count++
	}
	q.delayedBytes = 0
	if q.deleted {
		q.closeOutbox(reason)
	} else if q.rules.DelayedRetry {
		count += q.purgeOutbox(reason)
	}
	return count
}

func (q *quorumQueue) reconfigured(*argument.Settings) {
	if q.settings.DeadLetters.AtLeastOnce {
		q.retryOutbox()
	} else {
		q.closeOutbox(history.ReasonStrategyChanged)
	}
	if q.full && !q.settings.Limited() {
		q.noteTrigger(history.RefusalOutlivesLimit, nil, "")
	} else if q.full && q.settings.Overflow != argument.RejectPublish {
		q.noteTrigger(history.RefusalOutlivesOverflow, nil, "")
	}
}

func (q *quorumQueue) reopened() { q.reopenOutbox() }

func (q *quorumQueue) weighsPriorities() bool { return q.rules.Priority == profile.PriorityTwoLevels }
