package broker

import (
	"cmp"
	"slices"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/amqp/wire"
)

// holders is whoever a quorum queue delivers to or waits for. RabbitMQ counts each of them as a consumer, except those
// that merely stand by.
type holders struct {
	// gets counts the unacked messages from basic.get.
	gets int
	// lingering are the cancelled consumers that still hold messages.
	lingering map[consumerKey]*consumer
	// active and standby are used only with a single active consumer.
	active  *consumer
	standby []*consumer
}

type consumerKey struct {
	channel *channel
	tag     string
}

func (q *quorumQueue) admit(ch *channel, _ bool) *refusal {
	if ch.shared.limit > 0 {
		return refuse(wire.NotImplemented, "%s does not support global qos", q.resource())
	}
	return nil
}

func (q *quorumQueue) subscribe(c *consumer) *consumer {
	c.prefetch = cmp.Or(c.prefetch, quorumPrefetch)
	q.noteFact(history.Subscribed, about{channel: c.channel, consumer: c})
	key := consumerKey{c.channel, c.tag}
	if earlier := q.lingering[key]; earlier != nil {
		delete(q.lingering, key)
		c.serial, c.held, c.overdue = earlier.serial, earlier.held, earlier.overdue
		*earlier = *c
		c = earlier
		q.noteFact(history.Continued, about{channel: c.channel, consumer: c})
	}
	c.credit = max(0, c.prefetch-c.held)
	if q.settings.SingleActive {
		q.standBy(c)
	}
	c.enlist()
	return c
}

func (q *quorumQueue) unsubscribe(c *consumer) {
	q.noteFact(history.Unsubscribed, about{channel: c.channel, consumer: c})
	if q.active == c {
		q.active = nil
	} else if at := slices.Index(q.standby, c); at >= 0 {
		q.standby = slices.Delete(q.standby, at, at+1)
	}
	if c.held == 0 {
		q.renewLease()
		return
	}
	if q.lingering == nil {
		q.lingering = map[consumerKey]*consumer{}
	}
	q.lingering[consumerKey{c.channel, c.tag}] = c
}

func (q *quorumQueue) consumerCount() int {
	count := q.consumers.Len() + len(q.lingering) + q.gets
	for _, c := range q.standby {
		if c.held == 0 {
			count--
		}
	}
	return count
}

// refund accounts for a delivery that has ended. A get has no consumer.
func (q *quorumQueue) refund(c *consumer, o outcome) {
	if c == nil {
		q.gets--
		q.renewLease()
		return
	}
	c.held--
	c.credit = min(c.credit+1, c.prefetch)
	if o == timedOut {
		c.overdue++
		c.leaveLine()
	}
	if c.state == cancelled && c.held == 0 {
		delete(q.lingering, consumerKey{c.channel, c.tag})
		q.renewLease()
	}
	c.enlist()
}

// forgive accounts for the settling of an overdue delivery.
func (q *quorumQueue) forgive(c *consumer) {
	if c != nil {
		c.overdue--
		c.enlist()
	}
}

// activate keeps the right consumer active. One that is outranked or overdue first finishes what it holds.
func (q *quorumQueue) activate() {
	if !q.settings.SingleActive {
		return
	}
	if c := q.active; c != nil {
		if next := q.nextStandby(); next != nil && q.rules.RanksConsumers && next.priority > c.priority {
			c.state = yielding
			c.leaveLine()
		}
		if c.held > 0 || c.state != yielding && c.overdue == 0 {
			return
		}
		q.standBy(c)
	}
	if q.active = q.nextStandby(); q.active != nil {
		q.standby = slices.DeleteFunc(q.standby, func(c *consumer) bool { return c == q.active })
		q.active.state = consuming
		q.active.noteRule(states.TookOver)
		q.active.enlist()
	}
}

// standBy keeps the consumers in the order in which they would become active.
func (q *quorumQueue) standBy(c *consumer) {
	at := len(q.standby)
	if q.rules.RanksConsumers {
		at, _ = slices.BinarySearchFunc(q.standby, c, func(a, b *consumer) int {
			return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(b.prefetch, a.prefetch), byAge(a, b))
		})
	}
	c.state, q.standby = standingBy, slices.Insert(q.standby, at, c)
}

func (q *quorumQueue) nextStandby() *consumer {
	for _, c := range q.standby {
		if c.overdue == 0 {
			return c
		}
	}
	return nil
}
