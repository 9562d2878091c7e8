package generate

import (
	"slices"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/defects"
	"github.com/conform/conform/internal/scenario"
)

var consumerTags = []string{"c1", "c2", "c3", "c4", "c5", "c6", "c7", "c8"}

func (w *world) setPrefetch(ch *channel, prefetch int) {
	if w.Has(feature.Prefetch) {
		w.add(ch, scenario.Step{Qos: &scenario.Qos{Prefetch: uint16(prefetch)}})
		ch.prefetch = prefetch
	}
}

func (w *world) smallPrefetch() int { return Pick(w.Builder, 0, 1, 1, 1, 2, 2, 3, 5) }

// qos changes a prefetch under the feet of a channel's consumers.
func (w *world) qos() {
	ch := w.anyChannel()
	refusesGlobal := slices.ContainsFunc(w.queues, func(q *queue) bool { return q.kind.KeepsConsumers })
	switch {
	case w.strict:
	case !refusesGlobal && w.Maybe(feature.Prefetch, 40):
		w.add(ch, scenario.Step{Qos: &scenario.Qos{Prefetch: uint16(w.smallPrefetch()), Global: true}})
		ch.sharedPrefetch = true
	default:
		w.setPrefetch(ch, w.smallPrefetch())
	}
}

func (ch *channel) uses(tag string) bool {
	return slices.ContainsFunc(ch.consumers, func(c *consumer) bool { return c.active && c.tag == tag })
}

func (ch *channel) busy() bool {
	return slices.ContainsFunc(ch.consumers, func(c *consumer) bool { return c.active || c.held > 0 })
}

// AvoidsRanking reports whether the consumers of a queue with these arguments must do without priorities.
func (o Options) AvoidsRanking(arguments wire.Table) bool {
	_, singleActive := arguments.Get("x-single-active-consumer")
	_, limited := arguments.Get("x-delivery-limit")
	return singleActive && (limited && o.Avoids(defects.OutrankedConsumer) ||
		topology.QueueTypeOf(arguments).KeepsConsumers && o.Avoids(defects.OutrankedHolder))
}

// subscribe adds a consumer with the channel's prefetch. It gives nil if that would be an error or a fork.
func (w *world) subscribe(ch *channel, q *queue, tag string, noAck bool) *consumer {
	// The specification's prefetch is for a whole channel, so there each channel serves one consumer in its life.
	competes := len(ch.consumers) > 0 || len(q.consumers) > 0
	if ch.uses(tag) || q.gone || w.strict && competes || ch.sharedPrefetch && (q.kind.KeepsConsumers || ch.busy() && w.Percent(60)) {
		return nil
	}
	consume := &scenario.Consume{Queue: q.name(), Consumer: tag, NoAck: noAck, NoWait: w.Maybe(feature.NoWait, 5), ServerNamed: w.Percent(5)}
	consume.Exclusive = len(q.consumers) == 0 && !q.singleActive && w.Percent(w.exclusive/2)
	if !w.AvoidsRanking(q.declare.Args) && w.chance(feature.ConsumerPriority, w.consumerPriorities) {
		argument(&consume.Args, "x-priority", w.Integer(Pick(w.Builder, -1, 0, 1, 1, 5, 10)))
	}
	w.add(ch, scenario.Step{Consume: consume})
	c := &consumer{channel: ch, queue: q, tag: tag, prefetch: ch.prefetch, noAck: noAck, exclusive: consume.Exclusive, active: true}
	ch.consumers, q.consumers = append(ch.consumers, c), append(q.consumers, c)
	q.dispatch()
	return c
}

// consumeFrom adds a consumer that acks, on any channel, after setting the prefetch unless that is negative.
func (w *world) consumeFrom(q *queue, prefetch int) *consumer {
	ch := w.channelFor(q)
	if w.strict && len(ch.consumers) > 0 && !ch.busy() {
		w.close(ch)
	}
	if w.strict && (len(ch.consumers) > 0 || len(q.consumers) > 0) {
		return nil
	}
	if prefetch >= 0 && prefetch != ch.prefetch {
		w.setPrefetch(ch, prefetch)
	}
	return w.subscribe(ch, q, w.freeTag(ch), false)
}

// freeTag draws a tag that no consumer on this channel has now. Other channels and earlier consumers often share it.
func (w *world) freeTag(ch *channel) string {
	first := w.Below(3)
	for _, tag := range consumerTags[first:] {
		if !ch.uses(tag) {
			return tag
		}
	}
	return consumerTags[first]
}

func (w *world) consume() {
	q := w.liveQueue()
	switch w.Weighted(1, 2, 5) {
	case 0:
		ch := w.channelFor(q)
		// A quorum queue applies the prefetch even without acks, which makes the consumer's share a matter of timing.
		if q.kind.KeepsConsumers && ch.prefetch > 0 && !w.strict {
			w.setPrefetch(ch, 0)
		}
		w.subscribe(ch, q, w.freeTag(ch), true)
	case 1:
		w.consumeFrom(q, -1)
	default:
		w.consumeFrom(q, w.smallPrefetch())
	}
}

func (w *world) cancelConsumer(c *consumer) {
	w.add(c.channel, scenario.Step{Cancel: &scenario.Cancel{Consumer: c.tag, NoWait: w.Maybe(feature.NoWait, 6)}})
	c.channel.remember(c.queue)
	c.leave()
}

func (ch *channel) remember(q *queue) {
	if !slices.Contains(ch.remembered, q) {
		ch.remembered = append(ch.remembered, q)
	}
}

func (w *world) cancel() {
	if c := w.activeConsumer(); c != nil {
		w.cancelConsumer(c)
	} else if !w.strict {
		w.add(w.anyChannel(), scenario.Step{Cancel: &scenario.Cancel{Consumer: Pick(w.Builder, consumerTags...)}})
	}
}

// getFrom adds a get, and returns who then holds the message, if anyone.
func (w *world) getFrom(q *queue, noAck bool) *consumer {
	ch := w.channelFor(q)
	if q.kind.KeepsConsumers && q.singleActive || w.strict && !noAck && (ch.prefetch > 0 || ch.busy()) {
		return nil
	}
	w.add(ch, scenario.Step{Get: &scenario.Get{Queue: q.name(), NoAck: noAck}})
	ch.remember(q)
	c := &consumer{channel: ch, queue: q, held: min(q.ready, 1)}
	if q.ready -= c.held; !noAck {
		ch.consumers = append(ch.consumers, c)
	}
	if noAck || c.held == 0 {
		return nil
	}
	return c
}

func (w *world) get() {
	q := pickWhere(w, w.queues, func(q *queue) bool { return q.ready > 0 })
	if q == nil || w.Percent(25) {
		q = w.liveQueue()
	}
	w.getFrom(q, w.Percent(35))
}

// someHolder draws a consumer that holds a message, and brings one about if there is none.
func (w *world) someHolder() *consumer {
	if c := w.holder(); c != nil {
		return c
	}
	q := w.liveQueue()
	if q.ready == 0 {
		w.fill(q, w.Between(1, 3))
	}
	if c := w.holder(); c != nil {
		return c
	}
	if w.Percent(50) {
		return w.getFrom(q, false)
	}
	return w.consumeFrom(q, w.smallPrefetch())
}

// position draws which of a consumer's deliveries to settle, and gives how many that covers.
func (w *world) position(c *consumer, multiple bool) (*scenario.Settle, int) {
	settle := &scenario.Settle{Consumer: c.tag, Multiple: multiple}
	switch w.Weighted(4, 3, 2) {
	case 1:
		settle.Skip = w.Below(max(c.held, 1))
	case 2:
		settle.Newest = true
	}
	switch {
	case !multiple:
		return settle, 1
	case w.Percent(15):
		return &scenario.Settle{All: true}, c.held
	case settle.Newest:
		return settle, c.held
	}
	return settle, settle.Skip + 1
}

func (w *world) settled(c *consumer, step scenario.Step) {
	w.add(c.channel, step)
	if c.channel.transactional && w.Percent(60) {
		w.add(c.channel, scenario.Step{Commit: plain})
	}
}

func (w *world) ackBy(c *consumer) {
	settle, count := w.position(c, w.Percent(30))
	w.settled(c, scenario.Step{Ack: settle})
	c.release(count, false, false)
}

// refuseBy adds a nack or a reject.
func (w *world) refuseBy(c *consumer, requeue bool) {
	if w.strict && c.queue.ready+c.held > 1 {
		requeue = false
	}
	nack := w.Maybe(feature.Nack, 60)
	settle, count := w.position(c, nack && w.Percent(40))
	if settle.Requeue = requeue; nack {
		w.settled(c, scenario.Step{Nack: settle})
	} else {
		w.settled(c, scenario.Step{Reject: settle})
	}
	c.release(count, requeue, true)
}

func (w *world) ack() {
	if c := w.someHolder(); c != nil {
		w.ackBy(c)
	}
}

func (w *world) requeue() {
	if c := w.someHolder(); c != nil {
		w.refuseBy(c, true)
	}
}

func (w *world) discard() {
	if c := w.someHolder(); c != nil {
		w.refuseBy(c, false)
	}
}

// mayGiveBack reports whether the channel's deliveries can all return without a fork.
func (w *world) mayGiveBack(ch *channel) bool {
	return !w.strict || ch.held() == 0 ||
		ch.held() == 1 && !slices.ContainsFunc(ch.consumers, func(c *consumer) bool { return c.held > 0 && c.queue.ready > 0 })
}

// holdingChannel prefers a channel that has something to lose.
func (w *world) holdingChannel() *channel {
	if c := w.holder(); c != nil && w.Percent(80) {
		return c.channel
	}
	return w.anyChannel()
}

func (w *world) recoverOn(ch *channel) {
	if w.Has(feature.Recover) && w.mayGiveBack(ch) {
		w.add(ch, scenario.Step{Recover: plain})
		ch.giveBack()
	}
}

func (w *world) recover() { w.recoverOn(w.holdingChannel()) }

func (w *world) close(ch *channel) {
	if w.mayGiveBack(ch) {
		w.add(ch, scenario.Step{CloseChannel: plain})
		ch.reset()
	}
}

func (w *world) closeChannel() { w.close(w.holdingChannel()) }

func (w *world) disconnect() { w.disconnectThrough(w.holdingChannel()) }

// disconnectThrough ends a channel's connection. It closes the other busy channels first, since their order would be open.
func (w *world) disconnectThrough(last *channel) {
	if slices.ContainsFunc(w.channels, func(ch *channel) bool { return ch.Actor == last.Actor && !w.mayGiveBack(ch) }) {
		return
	}
	for _, ch := range w.channels {
		if ch.Actor == last.Actor && ch != last && len(ch.consumers) > 0 {
			w.close(ch)
		}
	}
	w.Add(Place{Actor: last.Actor}, scenario.Step{Disconnect: &scenario.Disconnect{Abrupt: w.Percent(50)}})
	w.lose(last.Actor)
}

// lose pictures the end of an actor's connection.
func (w *world) lose(actor string) {
	for _, ch := range w.channels {
		if ch.Actor == actor {
			ch.reset()
		}
	}
	for _, q := range w.queues {
		if q.declare.Exclusive && q.owner == actor {
			q.vanish()
		}
	}
}
