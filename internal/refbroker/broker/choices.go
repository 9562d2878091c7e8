package broker

import (
	"strings"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/refbroker/broker/message"
)

// In RabbitMQ every channel and queue is a process of its own, so what two of them do in one round can reach a third
// in either order. This file finds those races, and the other points at which it could differ from this broker.

// unsentMax is how many deliveries a classic queue sends to a channel before it waits for the socket.
const unsentMax = 200

// races is what has reached a queue in one round.
type races struct {
	round uint64
	// source is the channel or queue that last sent it a message, and timeUp means that its own timer fired.
	source any
	timeUp bool
	// releaser is the last channel that gave the queue up, and the flags say whether there were several,
	// and whether any held messages.
	releaser                *channel
	severalReleasers, holds bool
	arrivals                int
	// lastChoice keeps one round from repeating itself.
	lastChoice string
}

type channelWatch struct {
	round     uint64
	lastQueue *queue
}

type consumerWatch struct {
	call       uint64
	deliveries int
}

// racesNow returns nil if nobody observes.
func (q *queue) racesNow() *races {
	if !q.broker.observed() {
		return nil
	}
	if q.watch.round != q.broker.round {
		q.watch.races = races{round: q.broker.round}
	}
	return &q.watch.races
}

func (q *queue) noteChoice(reason string) {
	if r := q.racesNow(); r != nil && r.lastChoice != reason {
		r.lastChoice = reason
		q.broker.note(nil, history.Note{Kind: history.Choice, Queue: q.name, Reason: reason})
	}
}

// mindsArrivalTime reports whether it matters if a message arrives just before or after the head leaves.
func (q *queue) mindsArrivalTime() bool {
	return q.settings.Limited() || q.settings.MaxPriority > 0 || q.ready.Weighted && q.watch.sawHighPriority
}

const arrivalRacesExpiry = "a message arrives at the instant at which the head expires"

func (q *queue) noteSource(source any) {
	r := q.racesNow()
	switch {
	case r == nil:
		return
	case r.source != nil && r.source != source:
		q.noteChoice("messages from two sources arrive at one instant")
	case (r.timeUp || q.expiry.Due() <= q.broker.now()) && q.mindsArrivalTime():
		q.noteChoice(arrivalRacesExpiry)
	}
	r.source = source
}

// noteReturnFrom leaves the channels of one closing connection to noteReleasedBy.
func (q *queue) noteReturnFrom(ch *channel) {
	if r := q.racesNow(); r != nil && r.releaser == nil {
		q.noteSource(ch)
	}
}

func (q *queue) noteTimeUp() {
	q.noteChange()
	if r := q.racesNow(); r != nil {
		if r.timeUp = true; r.source != nil && q.mindsArrivalTime() {
			q.noteChoice(arrivalRacesExpiry)
		}
	}
}

// noteReleasedBy is called for a channel that ends, first for its consumers and then for the messages that it holds.
func (q *queue) noteReleasedBy(ch *channel, holds bool) {
	r := q.racesNow()
	if r == nil || q.deleted {
		return
	}
	r.severalReleasers = r.severalReleasers || r.releaser != nil && r.releaser != ch
	r.releaser, r.holds = ch, r.holds || holds
	if holds {
		r.source = ch
	}
	// Only a classic queue that never had a consumer, and loses nothing on a return, ends up the same in any order.
	mayLose := q.settings.Limited() || q.settings.DeadLetters.HasExchange
	if r.severalReleasers && (r.holds && (q.isQuorum() || q.hadConsumers || mayLose) || q.settings.SingleActive) {
		q.noteChoice("the channels of a connection end in any order")
	}
}

// noteUnknownOrder looks at sorted deliveries for consumers of one queue whose order rests on a generated tag.
func (b *Broker) noteUnknownOrder(deliveries []delivery, o outcome) {
	if !b.observed() || o == abandoned && b.profile.Quorum.RanksConsumers {
		return
	}
	for i := 1; i < len(deliveries); i++ {
		q, first, second := deliveries[i].queue, deliveries[i-1].consumer, deliveries[i].consumer
		if q == deliveries[i-1].queue && first != second && first.hasGeneratedTag() && second.hasGeneratedTag() &&
			(o != abandoned || q.isQuorum()) {
			q.noteChoice("deliveries are settled in the order of generated consumer tags")
		}
	}
}

func (c *consumer) hasGeneratedTag() bool {
	return c != nil && strings.HasPrefix(c.tag, generatedTagPrefix)
}

func (q *queue) noteLeaseEnd() {
	r := q.racesNow()
	switch {
	case q.queueType.ExpiresOnTick:
		q.noteChoice("an unused quorum queue is deleted on a periodic tick")
	case r != nil && (r.timeUp || q.expiry.Due() <= q.broker.now()):
		q.noteChoice("a queue expires at the same instant as a message in it")
	}
}

// noteArrival is for a quorum queue, which gives a message with a TTL of 0 a millisecond to live.
func (q *quorumQueue) noteArrival(entry *message.Entry) {
	r := q.racesNow()
	if r == nil {
		return
	}
	q.watch.sawHighPriority = q.watch.sawHighPriority || entry.Message.Priority > normalPriority
	if r.arrivals > 0 && q.mindsArrivalTime() {
		q.noteChoice("a burst may arrive before a message with a TTL of 0 has expired")
	}
	if entry.Expiry <= q.broker.now() {
		r.arrivals++
	}
}

// noteReturnOrder is for deliveries that are settled together. One consumer's stay in order when their channel ends,
// but each get counts as a consumer.
func (q *quorumQueue) noteReturnOrder(count int, o outcome) {
	if o == abandoned {
		count = min(count, q.consumerCount())
	}
	if most := q.rules.OrderedReturnsMax; most > 0 && count > most && o.requeues() {
		q.noteChoice("many messages that return together do so in any order")
	}
}

// noteCancelled remembers a consumer that RabbitMQ may leave in its rotation, where a new one with its tag finds it.
func (q *quorumQueue) noteCancelled(c *consumer) {
	if !q.broker.observed() || c.held == 0 && q.rules.RanksConsumers {
		return
	}
	q.watch.cancelled.Add(consumerKey{c.channel, c.tag})
}

func (q *quorumQueue) noteSubscribed(c *consumer) {
	if q.watch.cancelled.Has(consumerKey{c.channel, c.tag}) && q.consumers.Len() > 0 && !q.settings.SingleActive {
		q.noteChoice("a consumer may take over the turn of a cancelled one with its tag")
	}
}

// noteContinued is for a consumer that takes over the deliveries of a cancelled one with its tag.
func (q *quorumQueue) noteContinued(c *consumer) {
	if c.held > c.prefetch || c.noAck && c.held == c.prefetch {
		q.noteChoice("a consumer takes over more deliveries than its prefetch allows")
	}
	if q.active != nil {
		q.noteChoice("a consumer stands by under a tag that still has deliveries")
	}
}

// noteOvertaking is called before a commit. A quorum queue handles every kind of settling ahead of the publishes that
// wait for it, and a classic queue handles acks ahead of both publishes and requeues.
func (tx *transaction) noteOvertaking(b *Broker) {
	if !b.observed() || len(tx.settlements) == 0 {
		return
	}
	sensitiveIn := map[*queue]bool{}
	for _, p := range tx.publishes {
		for _, q := range p.to.queues {
			sensitiveIn[q] = sensitiveIn[q] || min(p.message.TTL, q.settings.MessageTTL) == 0 || p.message.Priority > 0
		}
	}
	for _, s := range tx.settlements {
		for _, d := range s.deliveries {
			q := d.queue
			if s.outcome.requeues() && !q.isQuorum() {
				sensitiveIn[q] = true
			}
			if sensitive, awaited := sensitiveIn[q]; awaited && (q.isQuorum() || s.outcome == acked) &&
				(sensitive || s.outcome.requeues() || q.mindsArrivalTime() || q.consumers.Len() > 1) {
				q.noteChoice("what a commit settles may overtake what it did earlier")
			}
		}
	}
}

// noteCharge watches for a burst in which RabbitMQ would pause a consumer and serve others meanwhile. A classic queue
// waits for the socket, and a quorum queue for the channel to settle on behalf of a consumer that does not ack.
func (c *consumer) noteCharge() {
	q, call := c.queue, c.queue.broker.callRound
	if !q.broker.observed() {
		return
	}
	if q.watch.pausedIn == call && (q.consumers.Len() > 1 || q.mindsArrivalTime()) {
		q.noteChoice("how much of a burst a consumer gets depends on timing")
	}
	if c.watch.call != call {
		c.watch = consumerWatch{call: call}
	}
	if c.watch.deliveries++; q.isQuorum() && c.noAck && c.watch.deliveries >= c.prefetch || !q.isQuorum() && c.watch.deliveries >= unsentMax {
		q.watch.pausedIn = call
	}
}

// noteStaleSettling is for a deleted queue. RabbitMQ sends the settlement to whichever queue has the name now, where it
// can hit another message.
func (q *queue) noteStaleSettling(o outcome) {
	if successor := q.vhost.queues[q.name]; successor != nil && successor.unacked > 0 && o != abandoned {
		successor.noteChoice("a delivery from a deleted queue is settled while a new queue of its name has deliveries")
	}
}

func (ch *channel) noteDelivery(q *queue) {
	if !ch.broker.observed() {
		return
	}
	if other := ch.rivalOf(q); other != nil {
		ch.broker.note(nil, history.Note{Kind: history.Unordered, Queue: q.name, Other: other.name})
	}
	ch.watch = channelWatch{ch.broker.round, q}
}

func (ch *channel) noteFailedCommit() {
	if ch.watch.round == ch.broker.round {
		ch.watch.lastQueue.noteChoice("a commit that fails may close the channel before or after its deliveries")
	}
}

func (ch *channel) noteSharedLimit(q *queue) {
	if ch.rivalOf(q) != nil {
		q.noteChoice("two queues compete for a channel's shared prefetch")
	}
}

// noteSharedRoom is called when a queue has had its share of a settlement, which is about to make room under the shared
// prefetch. A process of its own counts that, so the queue could as well have had the room first.
func (ch *channel) noteSharedRoom(q *queue, count int, o outcome, usedBefore int) {
	competes := !ch.shared.waiting.empty() && (q.consumers.Len() > 1 || ch.tx != nil || o.requeues() && q.ready.Len() > count)
	// A count of 0 ignores settlements, so it matters whether a new delivery raised it first.
	countsOnlyIfLate := ch.shared.limit > 0 && usedBefore == 0 && ch.shared.used != 0
	if competes || countsOnlyIfLate {
		q.noteChoice("a settlement reaches its queue and the channel's shared prefetch in either order")
	}
}

// rivalOf returns another queue that has delivered to the channel in this round, or nil.
func (ch *channel) rivalOf(q *queue) *queue {
	if ch.watch.round == ch.broker.round && ch.watch.lastQueue != q {
		return ch.watch.lastQueue
	}
	return nil
}
