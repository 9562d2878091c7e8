package generate

import (
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/policy"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

// world is a rough picture of the broker, from which a lockstep recipe picks steps that are likely to do something.
// It may be wrong: every step is valid in every state, and the reference broker says what comes of it.
type world struct {
	*Builder
	mix
	queues    []*queue
	exchanges []*exchange
	channels  []*channel
	policies  policy.Set
	// strict keeps to what the specification decides: no errors, and no consumers that compete.
	strict bool
	// ticksLeft is how much waiting the case may still do.
	ticksLeft    int
	hasDeadlines bool
}

// tick is the unit of waits. Each TTL ends a little before some tick, and so most of a tick after the steps before it.
const (
	tick        = 200 * time.Millisecond
	tickMillis  = int(tick / time.Millisecond)
	earlyMillis = 20
	// hourMillis is a TTL that no case outlasts.
	hourMillis = 3_600_000
)

type queue struct {
	declare scenario.DeclareQueue
	// inEffect is its arguments and policies together, in a family that has policies.
	inEffect wire.Table
	// owner is the actor that has an exclusive queue.
	owner        string
	kind         *topology.QueueType
	singleActive bool
	// limit is the most messages that it holds, or -1.
	limit, byteLimit, maxPriority int
	refuses, expires, leased      bool
	deadLettersTo                 *queue
	gone                          bool
	ready                         int
	consumers                     []*consumer
}

func (q *queue) name() string { return q.declare.Queue }

type exchange struct {
	declare  scenario.DeclareExchange
	bindings []*scenario.Binding
	gone     bool
}

type channel struct {
	Place
	confirming, transactional, sharedPrefetch bool
	prefetch                                  int
	// consumers includes cancelled ones, and one without a tag for each get.
	consumers []*consumer
	// remembered are the queues that it has sent a get to, or cancelled a consumer of.
	remembered []*queue
}

type consumer struct {
	channel                  *channel
	queue                    *queue
	tag                      string
	prefetch, held           int
	noAck, exclusive, active bool
}

func (c *consumer) hasRoom() bool { return c.noAck || c.prefetch == 0 || c.held < c.prefetch }

func (w *world) add(ch *channel, step scenario.Step) { w.Add(ch.Place, step) }

var plain = &scenario.Plain{}

// arrive pictures messages entering a queue.
func (q *queue) arrive(count int) {
	if q == nil || q.gone {
		return
	}
	q.ready += count
	q.dispatch()
	if excess := q.ready - q.limit; q.limit >= 0 && excess > 0 {
		if q.ready = q.limit; !q.refuses && q.deadLettersTo != nil && q.deadLettersTo.limit < 0 {
			q.deadLettersTo.arrive(excess)
		}
	}
}

func (q *queue) dispatch() {
	for served := true; served; {
		served = false
		for i, c := range q.consumers {
			if q.ready > 0 && c.hasRoom() && (i == 0 || !q.singleActive) {
				if q.ready, served = q.ready-1, true; !c.noAck {
					c.held++
				}
			}
		}
	}
}

// release pictures a consumer settling messages.
func (c *consumer) release(count int, requeue, deadLetter bool) {
	count = min(count, c.held)
	c.held -= count
	switch {
	case requeue:
		c.queue.arrive(count)
	case deadLetter:
		c.queue.deadLettersTo.arrive(count)
	}
	c.queue.dispatch()
}

func (c *consumer) leave() {
	q := c.queue
	q.consumers = slices.DeleteFunc(q.consumers, func(other *consumer) bool { return other == c })
	if c.active && q.declare.AutoDelete && len(q.consumers) == 0 {
		q.vanish()
	}
	c.active = false
	q.dispatch()
}

func (q *queue) vanish() {
	for _, c := range q.consumers {
		c.active = false
	}
	q.gone, q.ready, q.consumers = true, 0, nil
}

// reset pictures the end of a channel.
func (ch *channel) reset() {
	for _, c := range ch.consumers {
		c.leave()
	}
	ch.giveBack()
	*ch = channel{Place: ch.Place}
}

// refused pictures a channel that the broker closed, which gets its confirms back when it reopens.
func (ch *channel) refused() {
	confirming := ch.confirming
	ch.reset()
	ch.confirming = confirming
}

func (ch *channel) giveBack() {
	for _, c := range ch.consumers {
		c.release(c.held, true, false)
	}
}

func (ch *channel) held() (count int) {
	for _, c := range ch.consumers {
		count += c.held
	}
	return count
}

// pickWhere draws one of the items that fit, or nil if none does.
func pickWhere[T any](w *world, items []*T, fits func(*T) bool) *T {
	count := 0
	for _, item := range items {
		if fits(item) {
			count++
		}
	}
	if count == 0 {
		return nil
	}
	left := w.Below(count)
	for _, item := range items {
		if fits(item) {
			if left--; left < 0 {
				return item
			}
		}
	}
	return nil
}

// liveQueue draws a queue, and declares it again first if it is gone.
func (w *world) liveQueue() *queue {
	q := Pick(w.Builder, w.queues...)
	if q.gone {
		w.declareQueue(q)
	}
	return q
}

// channelFor draws a channel that may use the queue.
func (w *world) channelFor(q *queue) *channel {
	return pickWhere(w, w.channels, func(ch *channel) bool { return !q.declare.Exclusive || ch.Actor == q.owner })
}

func (w *world) anyChannel() *channel { return Pick(w.Builder, w.channels...) }

// pickConsumer draws among the consumers of all channels, or gives nil.
func (w *world) pickConsumer(fits func(*consumer) bool) *consumer {
	var room [16]*consumer
	all := room[:0]
	for _, ch := range w.channels {
		all = append(all, ch.consumers...)
	}
	return pickWhere(w, all, fits)
}

func (w *world) holder() *consumer {
	return w.pickConsumer(func(c *consumer) bool { return c.held > 0 })
}

func (w *world) activeConsumer() *consumer {
	return w.pickConsumer(func(c *consumer) bool { return c.active })
}

// chance is true as often as the mix asks, if the case has the features.
func (w *world) chance(features feature.Set, percent int) bool {
	return percent > 0 && w.Maybe(features, percent)
}

// shortTTL draws milliseconds that end just before one of the next ticks.
func (w *world) shortTTL() int { return Pick(w.Builder, 1, 1, 1, 2, 2, 3)*tickMillis - earlyMillis }

// ttl draws 0, a short TTL if the case can wait, or one that outlasts it.
func (w *world) ttl() int {
	switch {
	case w.Percent(12):
		return 0
	case w.ticksLeft > 0 && w.Percent(85):
		return w.shortTTL()
	}
	return Pick(w.Builder, hourMillis, hourMillis, 1<<16+100, 1<<32-1)
}

func argument(table *wire.Table, key string, value any) {
	*table = append(*table, wire.Field{Key: key, Value: value})
}
