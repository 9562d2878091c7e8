package broker

import (
	"cmp"
	"github.com/conform/conform/internal/amqp/states"
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/collect"
)

type consumerState uint8

const (
	consuming consumerState = iota
	// standingBy waits to become the single active consumer.
	standingBy
	// yielding is active but gets nothing more, and stands by once it has settled what it holds.
	yielding
	cancelled
)

type consumer struct {
	channel          *channel
	queue            *queue
	tag              string
	serial           uint64
	arguments        wire.Table
	priority         int64
	timeout          time.Duration
	noAck, exclusive bool
	// inherited is for the trace.
	inherited states.Conditions
	state     consumerState
	// credit is how many more deliveries the prefetch allows. A prefetch of 0 allows any number.
	prefetch, credit int
	// held counts its deliveries, apart from the overdue ones that its queue has taken back.
	held, overdue int

	// line is the rotation that the consumer is in, if any.
	line           *rotation
	previous, next *consumer
}

func (c *consumer) hasCredit() bool { return c.noAck || c.prefetch == 0 || c.credit > 0 }

// charge counts a delivery.
func (c *consumer) charge() {
	c.queue.noteFact(history.Assigned, about{channel: c.channel, consumer: c})
	if !c.noAck {
		c.held++
		c.credit--
	}
}

// enlist puts the consumer at the back of its queue's rotation, if it can take a message and is in no line.
func (c *consumer) enlist() {
	if c.line == nil && c.state == consuming && c.overdue == 0 && c.hasCredit() {
		c.queue.turns.add(c)
	}
}

func (c *consumer) leaveLine() {
	if c.line != nil {
		c.line.remove(c)
	}
}

// leave ends the subscription, without delivering anything to others yet.
func (c *consumer) leave() {
	c.leaveLine()
	delete(c.channel.consumers, c.tag)
	c.queue.consumers.Remove(c)
	c.state = cancelled
	c.queue.kind.unsubscribe(c)
}

// rotation is a line of consumers: highest priority first, and within a priority in order of joining.
type rotation struct{ bands []band }

type band struct {
	priority    int64
	first, last *consumer
}

func (r *rotation) empty() bool { return len(r.bands) == 0 }

// pop removes the first consumer, or returns nil.
func (r *rotation) pop() *consumer {
	if r.empty() {
		return nil
	}
	// The bands rise in priority, so that the busiest is the cheapest to add and remove.
	c := r.bands[len(r.bands)-1].first
	r.remove(c)
	return c
}

func (r *rotation) find(priority int64) (int, bool) {
	return slices.BinarySearchFunc(r.bands, priority, func(b band, priority int64) int { return cmp.Compare(b.priority, priority) })
}

func (r *rotation) add(c *consumer) {
	c.line = r
	at, found := r.find(c.priority)
	if !found {
		r.bands = slices.Insert(r.bands, at, band{c.priority, c, c})
		return
	}
	b := &r.bands[at]
	c.previous, b.last.next, b.last = b.last, c, c
}

func (r *rotation) remove(c *consumer) {
	at, _ := r.find(c.priority)
	b := &r.bands[at]
	if c.previous == nil {
		b.first = c.next
	} else {
		c.previous.next = c.next
	}
	if c.next == nil {
		b.last = c.previous
	} else {
		c.next.previous = c.previous
	}
	if c.line, c.previous, c.next = nil, nil, nil; b.first == nil {
		r.bands = slices.Delete(r.bands, at, at+1)
	}
}

// resumeAll sends consumers that were held up back to their queues, which then deliver.
func (r *rotation) resumeAll() {
	var queues collect.Set[*queue]
	for c := r.pop(); c != nil; c = r.pop() {
		c.enlist()
		queues.Add(c.queue)
	}
	// The queue that comes first can use up all the room, and is then the first to wait again. So that it does not
	// starve the others, it goes last.
	for i, all := 0, queues.Items(); i < len(all); i++ {
		all[(i+1)%len(all)].dispatch()
	}
}
