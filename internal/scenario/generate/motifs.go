package generate

import (
	"cmp"
	"slices"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/target"
)

// A motif is a few steps that belong together. They reach states that single random steps would rarely line up for.

// laps sends messages back again and again, by varying means, at times past any delivery limit.
func (w *world) laps() {
	const pastDefaultLimit = 22
	c := w.someHolder()
	if c == nil {
		return
	}
	count, q := w.Between(2, 5), c.queue
	if q.kind.KeepsConsumers && c.active && w.Percent(8) {
		for range pastDefaultLimit {
			w.settled(c, scenario.Step{Reject: &scenario.Settle{Consumer: c.tag, Newest: true, Requeue: true}})
		}
		return
	}
	for ; count > 0 && c != nil && !q.gone; count-- {
		switch w.Weighted(7, 1, 1) {
		case 0:
			w.refuseBy(c, true)
		case 1:
			w.recoverOn(c.channel)
		default:
			w.close(c.channel)
		}
		c = w.takeFrom(q)
	}
}

// takeFrom returns a consumer that holds one of the queue's messages, after a get or consume if need be.
func (w *world) takeFrom(q *queue) *consumer {
	if c := w.pickConsumer(func(c *consumer) bool { return c.queue == q && c.held > 0 }); c != nil || q.gone {
		return c
	}
	if w.Percent(60) {
		return w.getFrom(q, false)
	}
	return w.consumeFrom(q, w.smallPrefetch())
}

// ladder rejects messages along the dead-letter graph, and waits wherever a TTL has to move them on.
func (w *world) ladder() {
	q := pickWhere(w, w.queues, func(q *queue) bool { return !q.gone && q.deadLettersTo != nil })
	if q == nil {
		w.discard()
		return
	}
	if q.ready == 0 {
		w.fill(q, w.Between(1, 2))
	}
	for rungs := w.Between(2, 6); rungs > 0 && q != nil; rungs, q = rungs-1, q.deadLettersTo {
		if q.expires && w.ticksLeft > 0 && len(q.consumers) == 0 {
			w.wait()
		} else if c := w.takeFrom(q); c != nil {
			w.refuseBy(c, false)
		}
	}
}

// deepPrefetch sends just more messages than a large prefetch lets through, and settles them in bulk.
func (w *world) deepPrefetch() {
	q := pickWhere(w, w.queues, func(q *queue) bool {
		return !q.gone && q.limit < 0 && q.byteLimit == 0 && !q.expires && len(q.consumers) == 0
	})
	if q == nil {
		return
	}
	prefetch := []int{8, 10, 16, 20, 33, 50, 64, 100, 130, 256, 300}[w.Weighted(8, 8, 8, 6, 5, 4, 3, 3, 1, 1, 1)]
	ch, count := w.publisher(q), prefetch+w.Between(1, 5)
	w.send(ch, &scenario.Publish{Key: q.name()}, count)
	q.arrive(count)
	c := w.consumeFrom(q, prefetch)
	if c == nil {
		return
	}
	for range w.Between(1, 3) {
		if w.Percent(50) {
			w.ackBy(c)
		} else {
			w.refuseBy(c, q.deadLettersTo != nil || w.Percent(70))
		}
	}
	if w.cancelConsumer(c); w.Percent(40) {
		w.close(c.channel)
	} else {
		w.settled(c, scenario.Step{Ack: &scenario.Settle{All: true}})
		c.release(c.held, false, false)
	}
}

// sharePrefetch puts a consumer under a limit for its whole channel, and has it work through a backlog.
func (w *world) sharePrefetch() {
	q := w.liveQueue()
	ch := w.channelFor(q)
	if !w.Quirks() || !w.Has(feature.Prefetch) || q.kind.KeepsConsumers || ch.busy() {
		return
	}
	w.fill(q, w.Between(3, 6))
	w.add(ch, scenario.Step{Qos: &scenario.Qos{Prefetch: uint16(w.Between(1, 2)), Global: true}})
	ch.sharedPrefetch = true
	if c := w.subscribe(ch, q, w.freeTag(ch), false); c != nil {
		w.ackBy(c)
	}
}

// idle leaves a queue with a lease alone for as long as that lasts, mostly without its consumers.
func (w *world) idle() {
	const ticks = 2
	q := pickWhere(w, w.queues, func(q *queue) bool { return !q.gone && q.leased })
	if q == nil || w.ticksLeft < ticks {
		return
	}
	for len(q.consumers) > 0 && w.Percent(80) {
		w.cancelConsumer(q.consumers[0])
	}
	for range ticks {
		w.passTick()
	}
	if len(q.consumers) == 0 {
		q.vanish()
	}
	w.declareQueue(q)
}

// useCurrentQueue declares a queue, and then leaves its name out of a request on the same channel.
func (w *world) useCurrentQueue() {
	q := w.liveQueue()
	if !w.Quirks() || q.kind.KeepsConsumers || q.declare.ServerNamed {
		return
	}
	ch, declare := w.channelFor(q), q.declare
	w.add(ch, scenario.Step{DeclareQueue: &declare})
	x := pickWhere(w, w.exchanges, func(x *exchange) bool { return !x.gone && !x.declare.Internal })
	switch {
	case x != nil && w.Percent(60):
		binding := &scenario.Binding{Exchange: x.declare.Exchange, Key: Pick(w.Builder, "", "a")}
		w.add(ch, scenario.Step{Bind: binding})
		w.send(w.publisher(nil), &scenario.Publish{Exchange: binding.Exchange, Key: cmp.Or(binding.Key, q.name())}, 1)
	case w.Percent(50):
		w.add(ch, scenario.Step{Get: &scenario.Get{NoAck: true}})
		q.ready = max(q.ready-1, 0)
	default:
		w.add(ch, scenario.Step{Purge: &scenario.Purge{}})
		q.ready = 0
	}
}

// pseudoQueue is that of direct reply-to.
const pseudoQueue = "amq.rabbitmq.reply-to"

// call sends a request by direct reply-to and answers it, at times when the caller has gone.
func (w *world) call() {
	const requests = "requests"
	if !w.Quirks() || !w.Has(feature.DirectReplyTo) {
		return
	}
	caller, worker := Place{Actor: "caller"}, w.anyChannel()
	listen := scenario.Step{Consume: &scenario.Consume{Queue: pseudoQueue, Consumer: "replies", NoAck: true}}
	request := &scenario.Publish{Key: requests, Properties: wire.Properties{ReplyTo: pseudoQueue}}
	w.Add(caller, scenario.Step{DeclareQueue: &scenario.DeclareQueue{Queue: requests}}, listen, scenario.Step{Publish: request})
	w.add(worker, scenario.Step{Get: &scenario.Get{Queue: requests, NoAck: true}})
	for range w.Between(1, 3) {
		if w.Percent(40) {
			// No second consumer: a reply could still reach the channel that RabbitMQ closes for that.
			w.Add(caller, Pick(w.Builder, scenario.Step{Publish: request},
				scenario.Step{Cancel: &scenario.Cancel{Consumer: "replies"}}, scenario.Step{Cancel: &scenario.Cancel{Consumer: "c1"}}))
		}
		w.send(worker, &scenario.Publish{Key: scenario.LatestReplyAddress, Mandatory: w.Maybe(feature.Mandatory, 50)}, 1)
	}
	w.Add(caller, scenario.Step{DeleteQueue: &scenario.DeleteQueue{Queue: requests}}, scenario.Step{CloseChannel: plain})
}

// reboot restarts the broker, or crashes it if that is all that can be done. It first leaves work in every state.
func (w *world) reboot() {
	for _, q := range w.queues {
		if !q.gone && w.Percent(70) {
			w.fill(q, w.Between(1, 4))
		}
	}
	for range w.Between(1, 3) {
		Pick(w.Builder, (*world).consume, (*world).get, (*world).ack, (*world).requeue)(w)
	}
	w.goDown()
}

// goDown restarts the broker, or crashes it if that is all that can be done.
func (w *world) goDown() {
	// A broker that stops ends its channels in any order, so each queue keeps only one.
	for _, q := range w.queues {
		users := slices.DeleteFunc(slices.Clone(w.channels), func(ch *channel) bool {
			return !slices.ContainsFunc(ch.consumers, func(c *consumer) bool { return c.queue == q })
		})
		for _, ch := range users[min(1, len(users)):] {
			w.close(ch)
		}
	}
	if w.Controls&target.CanRestart != 0 {
		w.Add(Place{}, scenario.Step{Restart: plain})
	} else {
		w.Add(Place{}, scenario.Step{Crash: plain})
	}
	for _, ch := range w.channels {
		ch.refused()
	}
	for _, q := range w.queues {
		if q.declare.Transient || q.declare.Exclusive {
			q.vanish()
		}
	}
	for _, x := range w.exchanges {
		x.gone = x.gone || !x.declare.Durable && (w.strict || !w.Profile.TransientExchangesSurvive)
	}
}
