package cases

import (
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

// Whatever a deleted queue leaves behind (deliveries, timers) must not act on others, or on a new queue of its name.
var queueLeftovers = group{Path: "queue/delete", On: both, Cases: []testCase{{
	Name: "old-ack-spares-successor", Source: page("confirms#automatic-requeueing"),
	Rule: "An ack of a deleted queue's delivery does not settle a delivery from the new queue of that name.",
	Run: func(t *story) {
		ch, q, old := holding(t, "m1")
		ch.Call(&wire.QueueDelete{Queue: q})
		ch.Fill(ch.Queue("q"), "m2")
		ch.Get(q, "m2")
		old[0].Ack()
		leaves(ch, q, "m2*")
	},
}, {
	Name: "no-late-dead-letters", Source: page("dlx"), Needs: feature.DeadLetter | feature.TTL,
	Rule: "Once a queue is deleted, neither its timers nor a reject of its delivery dead-letter anything.",
	Run: func(t *story) {
		ch, ttl := t.Channel(), t.Scaled(2*brief)
		q, dead := deadLettering(ch)
		ch.Put(q, "m1")
		held, watch := ch.Get(q, "m1"), t.Watch()
		ch.Put(q, "m2", expiration(ttl))
		watch.Within(ttl, func() {
			ch.Count(q, 1)
			ch.Call(&wire.QueueDelete{Queue: q})
		})
		held.Discard()
		watch.SleepUntil(ttl + 50)
		ch.StaysEmpty(dead)
	},
}, {
	Name: "old-lease-spares-successor", Source: page("ttl#queue-ttl"), Needs: feature.QueueExpiry, On: classic,
	Rule: "The x-expires of a deleted queue does not delete a new queue of that name.",
	Run: func(t *story) {
		ch := t.Channel()
		ch.Call(&wire.QueueDelete{Queue: ch.Queue("q", "x-expires", brief)})
		q := ch.Queue("q")
		t.Sleep(2 * brief)
		ch.Holds(q)
	},
}}}
