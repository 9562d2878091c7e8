package generate

import (
	"slices"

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
