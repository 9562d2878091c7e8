package broker

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/collect"
)

// outcome is how a delivery ends.
type outcome uint8

const (
	acked outcome = iota
	nackedForGood
	rejectedForGood
	// The rest return the message to its queue.
	nacked
	rejected
	recovered
	timedOut
	abandoned
)

var returnReasons = [...]string{
	nacked: "nacked", rejected: "rejected", recovered: "recovered", timedOut: "consumer timeout", abandoned: history.ReasonChannelEnded,
}

func (o outcome) requeues() bool { return o >= nacked }

// failed reports whether the delivery failed, for a release that tells a reject from a nack.
func (o outcome) failed() bool { return o == rejected || o == rejectedForGood || o == abandoned }

func outcomeOf(requeue bool, ifRequeued, otherwise outcome) outcome {
	if requeue {
		return ifRequeued
	}
	return otherwise
}

func (ch *channel) settle(tag uint64, multiple bool, o outcome) *refusal {
	scratch := &ch.broker.scratch
	ch.noteSettling(tag, multiple)
	deliveries, known := ch.unacked.take(scratch.settling, tag, multiple)
	switch {
	case !known:
		return refuse(wire.PreconditionFailed, "unknown delivery tag %d", tag)
	case ch.tx != nil:
		ch.tx.settle(deliveries, ch.broker.batchedAs(o))
	default:
		ch.apply(deliveries, o)
	}
	scratch.settling = emptied(deliveries)
	return nil
}

// batchedAs makes a reject a nack where the two mean the same, since a commit sorts each run of like settlements.
func (b *Broker) batchedAs(o outcome) outcome {
	if o == acked || b.profile.Quorum.CountsFailuresOnly {
		return o
	}
	return outcomeOf(o.requeues(), nacked, nackedForGood)
}

func (ch *channel) recover(requeue, noWait bool) *refusal {
	if !requeue {
		return refuse(wire.NotImplemented, "requeue=false")
	}
	ch.answer(noWait, &wire.BasicRecoverOk{})
	ch.apply(ch.unacked.takeAll(nil), recovered)
	return nil
}

// apply settles deliveries that are in order of tag. As in RabbitMQ, the share of each consumer and each get reaches
// its queue separately, and the queue delivers again in between.
func (ch *channel) apply(deliveries []delivery, o outcome) {
	sortStably(deliveries, func(a, b delivery) int {
		return cmp.Or(compareQueues(a.queue, b.queue), compareForSettling(&a, &b))
	})
	ch.broker.noteOrder(deliveries, o)
	ch.broker.noteBatch(deliveries)
	fromConsumers, usedBefore := 0, ch.shared.used
	for rest := deliveries; len(rest) > 0; {
		share := leading(rest, func(first, d *delivery) bool { return d.queue == first.queue && compareForSettling(first, d) == 0 })
		q := share[0].queue
		q.settle(ch, share, o)
		q.dispatch()
		if rest = rest[len(share):]; share[0].consumer != nil {
			fromConsumers += len(share)
			q.noteFact(history.FreesSharedPrefetch, about{channel: ch, count: len(share), outcome: o, sharedBefore: usedBefore})
		}
	}
	ch.shared.settled(fromConsumers)
}

func sortStably[T any](items []T, compare func(a, b T) int) {
	if len(items) > 1 && !slices.IsSortedFunc(items, compare) {
		slices.SortStableFunc(items, compare)
	}
}

// leading returns the first delivery and those that follow it and belong with it.
func leading(deliveries []delivery, belongs func(first, d *delivery) bool) []delivery {
	size := 1
	for size < len(deliveries) && belongs(&deliveries[0], &deliveries[size]) {
		size++
	}
	return deliveries[:size]
}

func compareQueues(a, b *queue) int {
	if a == b {
		return 0
	}
	return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.serial, b.serial))
}

// compareForSettling puts gets first, and then consumers by tag.
func compareForSettling(a, b *delivery) int {
	switch {
	case a.consumer == nil && b.consumer == nil:
		return cmp.Compare(a.tag, b.tag)
	case a.consumer == nil:
		return -1
	case b.consumer == nil:
		return +1
	}
	return cmp.Compare(a.consumer.tag, b.consumer.tag)
}

// compareForAbandoning gives the order in which a quorum queue takes back what a channel held. It knows a get by its
// delivery tag written as text.
func (b *Broker) compareForAbandoning(x, y delivery) int {
	if x.queue != y.queue || !x.queue.queueType.KeepsConsumers {
		return compareQueues(x.queue, y.queue)
	}
	holder := func(d *delivery) (age uint64, name string) {
		switch {
		case d.consumer == nil:
			return b.serial + 1, strconv.FormatUint(d.tag, 10)
		case b.profile.Quorum.RanksConsumers:
			return d.consumer.serial, ""
		}
		return b.serial + 1, d.consumer.tag
	}
	xAge, xName := holder(&x)
	yAge, yName := holder(&y)
	return cmp.Or(cmp.Compare(xAge, yAge), cmp.Compare(xName, yName))
}

// releaseChannels gives up all that the channels hold. Nothing is delivered until all their consumers are gone.
func (b *Broker) releaseChannels(channels ...*channel) {
	var affected collect.Set[*queue]
	for _, ch := range channels {
		ch.stop()
		for _, c := range ch.consumersByAge() {
			c.queue.noteFact(history.Forsaken, about{channel: ch})
			c.noteRule(states.Forsaken)
			c.leave()
			affected.Add(c.queue)
		}
	}
	if !b.down {
		for _, q := range affected.Items() {
			q.deleteIfForsaken()
		}
	}
	for _, ch := range channels {
		deliveries := ch.unacked.takeAll(nil)
		sortStably(deliveries, b.compareForAbandoning)
		b.noteOrder(deliveries, abandoned)
		b.noteBatch(deliveries)
		for len(deliveries) > 0 {
			share := leading(deliveries, func(first, d *delivery) bool { return d.queue == first.queue })
			q := share[0].queue
			q.settle(ch, share, abandoned)
			affected.Add(q)
			deliveries = deliveries[len(share):]
		}
	}
	for _, q := range affected.Items() {
		q.dispatch()
	}
}

// stop ends all that a channel does apart from consuming from queues.
func (ch *channel) stop() {
	b := ch.broker
	ch.state = channelClosing
	ch.cancelReplies()
	if ch.tx != nil {
		ch.undoTransaction()
	}
	ch.confirms.due, ch.confirms.unsynced = nil, nil
	b.disk.waiting.Remove(ch)
	ch.releaseVerdicts()
	b.messageClock.Stop(&ch.timeout)
	ch.asPublisher.leave()
}
