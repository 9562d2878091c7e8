package cases

import (
	"math"
	"strconv"
	"time"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

// brief is a time to live, in milliseconds, that a case waits out.
const brief = 200

// tenYears is the longest time to live, in milliseconds.
const tenYears int64 = 3650 * 24 * forever

// expiresOnTime publishes one message, and expects it to leave the queue after brief: not before, nor long after.
func expiresOnTime(t *story, queueTTL int, options ...option) {
	ch := t.Channel()
	var arguments []any
	if queueTTL != 0 {
		arguments = []any{"x-message-ttl", queueTTL}
	}
	q := ch.Queue("q", arguments...)
	watch, ttl := t.Watch(), t.Scaled(brief)
	ch.Put(q, "m1", options...)
	watch.Within(ttl, func() { ch.Count(q, 1) })
	watch.Within(ttl+t.Scaled(150), func() { ch.Count(q, 0) })
	watch.NotBefore(ttl)
	ch.Empty(q)
}

var timeToLive = group{Path: "ttl", Source: page("ttl"), Needs: feature.TTL, On: both, Cases: []testCase{{
	Name: "queue",
	Rule: "A message leaves its queue once x-message-ttl has passed, though nobody asks for it.",
	Run:  func(t *story) { expiresOnTime(t, t.Scaled(brief)) },
}, {
	Name: "message",
	Rule: "A message leaves its queue once its expiration has passed, persistent or not.",
	Run:  func(t *story) { expiresOnTime(t, 0, expiration(t.Scaled(brief)), persistent) },
}, {
	Name: "message-is-shorter",
	Rule: "An expiration below the queue's TTL wins.",
	Run:  func(t *story) { expiresOnTime(t, forever, expiration(t.Scaled(brief))) },
}, {
	Name: "queue-is-shorter",
	Rule: "An expiration above the queue's TTL does not lengthen it.",
	Run:  func(t *story) { expiresOnTime(t, t.Scaled(brief), expiration(forever)) },
}, {
	Name: "over-a-second", Needs: feature.DeadLetter, Waits: 2 * time.Second,
	Rule: "A TTL of over a second is neither cut short nor overrun by much.",
	Run: func(t *story) {
		ch, ttl := t.Channel(), t.Scaled(1250)
		q, dead := deadLettering(ch)
		consumer, watch := ch.Consume(dead, "c1"), t.Watch()
		ch.Put(q, "m1", expiration(ttl))
		watch.Within(ttl+t.Scaled(200), func() { consumer.Next("m1") })
		watch.NotBefore(ttl)
	},
}, {
	Name: "each-has-own-clock",
	Rule: "Each message's time starts when it arrives: a later one neither dies with an earlier one nor saves it.",
	Run: func(t *story) {
		ch, ttl := t.Channel(), t.Scaled(2*brief)
		q := ch.Queue("q", "x-message-ttl", ttl)
		first := t.Watch()
		ch.Put(q, "m1")
		first.SleepUntil(ttl * 3 / 4)
		second := t.Watch()
		ch.Put(q, "m2")
		first.SleepUntil(ttl * 11 / 8)
		t.ByNow(func() { second.Within(ttl, func() { ch.Take(q, "m2") }) })
	},
}, {
	Name: "ignores-timestamp", On: classic,
	Rule: "The time to live counts from arrival, not from the timestamp property.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Put(q, "m1", properties(wire.Properties{Timestamp: 1}), expiration(forever))
		ch.Holds(q, "m1")
	},
}, {
	Name: "only-the-expiring",
	Rule: "All the expired messages at the head go, and one without an expiration behind them stays.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		for _, label := range series(1, 50) {
			ch.Put(q, label, expiration(50))
		}
		ch.Put(q, "m51")
		t.Sleep(t.Scaled(brief))
		t.ByNow(func() { ch.Holds(q, "m51") })
	},
}, {
	Name: "waits-behind-head", Source: page("ttl#message-ttl-applied-retroactively"),
	Rule: "An expired message behind a live one stays counted, but is never got.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Put(q, "m1", expiration(forever))
		ch.Put(q, "m2", expiration(50))
		ch.Put(q, "m3")
		ch.Count(q, 3)
		t.Sleep(brief)
		ch.Replies(passiveQueue(q), &wire.QueueDeclareOk{Queue: q, MessageCount: 3})
		ch.Holds(q, "m1", "m3")
	},
}, {
	Name: "never-delivered-late", Source: page("ttl#message-ttl-applied-retroactively"),
	Rule: "A consumer is not sent a message that expired in the middle of the queue.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Put(q, "m1")
		ch.Put(q, "m2", expiration(50))
		ch.Put(q, "m3", expiration(50))
		ch.Put(q, "m4")
		ch.Count(q, 4)
		t.Sleep(brief)
		ch.Consume(q, "c1").Receives("m1", "m4")
	},
}, {
	Name: "short-behind-long", Source: page("ttl#message-ttl-applied-retroactively"), Needs: feature.DeadLetter,
	Rule: "A short TTL behind a long one is dead-lettered only when the long one is, and after it.",
	Run: func(t *story) {
		ch := t.Channel()
		q, dead := deadLettering(ch)
		consumer, watch := ch.Consume(dead, "c1"), t.Watch()
		ch.Put(q, "m1", expiration(2*brief))
		ch.Put(q, "m2", expiration(20))
		consumer.Next("m1")
		watch.NotBefore(2 * brief)
		consumer.Next("m2")
	},
}, {
	Name: "new-head-is-timed", Needs: feature.DeadLetter,
	Rule: "When a long-lived head is taken, the message behind it expires at its own time.",
	Run: func(t *story) {
		ch, ttl := t.Channel(), t.Scaled(brief)
		q, dead := deadLettering(ch)
		consumer, watch := ch.Consume(dead, "c1"), t.Watch()
		ch.Put(q, "m1", expiration(forever))
		ch.Put(q, "m2", expiration(ttl))
		ch.Count(q, 2)
		ch.Take(q, "m1")
		consumer.Next("m2")
		watch.NotBefore(ttl)
	},
}, {
	Name: "while-consumer-is-full", Needs: feature.Prefetch,
	Rule: "Messages expire while they wait for a consumer that is at its prefetch limit.",
	Run: func(t *story) {
		q, consumer, held := limited(t, 1, 1)
		ch := consumer.Channel()
		ch.Put(q, "m2", expiration(50))
		ch.Put(q, "m3")
		t.Sleep(t.Scaled(brief))
		held[0].Ack()
		t.ByNow(func() { consumer.Next("m3") })
	},
}, {
	Name: "unacked-do-not-expire", Needs: feature.DeadLetter,
	Rule: "A delivered message does not expire: it can be acknowledged after its time, and is not dead-lettered.",
	Run: func(t *story) {
		ch := t.Channel()
		q, dead := deadLettering(ch, "x-message-ttl", 50)
		consumer := ch.Consume(q, "c1")
		ch.Put(q, "m1")
		var held *message
		t.ByNow(func() { held = consumer.Next("m1") })
		t.Sleep(brief)
		held.Ack()
		ch.StaysEmpty(dead)
	},
}, {
	Name: "requeue-keeps-deadline",
	Rule: "A requeue does not restart the clock: the message expires when it would have.",
	Run: func(t *story) {
		ch, ttl := t.Channel(), t.Scaled(3*brief)
		q := ch.Queue("q", "x-message-ttl", ttl)
		watch := t.Watch()
		ch.Put(q, "m1")
		watch.Within(ttl, func() {
			ch.Get(q, "m1").Requeue()
			held := ch.Get(q, "m1*")
			watch.SleepUntil(ttl * 2 / 3)
			held.Requeue()
			ch.Count(q, 1)
		})
		watch.Within(ttl*3/2, func() { ch.Count(q, 0) })
		watch.NotBefore(ttl)
	},
}, {
	Name: "requeued-after-deadline",
	Rule: "A message that comes back after its time, by reject or by channel close, is not delivered again.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ttl, watch := t.Scaled(brief), t.Watch()
		ch.Put(q, "m1", expiration(ttl))
		ch.Put(q, "m2", expiration(ttl))
		var held []*message
		watch.Within(ttl, func() { held = ch.GetAll(q, "m1", "m2") })
		t.Sleep(ttl + 20)
		held[0].Requeue()
		ch.StaysEmpty(q)
		ch.Close()
		ch.StaysEmpty(q)
	},
}, {
	Name: "zero-without-consumer",
	Rule: "With a TTL of 0, on the queue or the message, what no consumer takes at once expires.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		zero := ch.Queue("zero", "x-message-ttl", 0)
		ch.Put(zero, "m1")
		ch.Put(q, "m2", expiration(0))
		ch.Put(q, "m3")
		t.Sleep(t.Scaled(50))
		t.ByNow(func() {
			ch.Empty(zero)
			ch.Holds(q, "m3")
		})
	},
}, {
	Name: "zero-with-consumer",
	Rule: "With a TTL of 0, a message still reaches a consumer that is waiting with room.",
	Run: func(t *story) {
		ch := t.Channel()
		q := ch.Queue("q", "x-message-ttl", 0)
		consumer := ch.Consume(q, "c1")
		for _, label := range series(1, 3) {
			ch.Put(q, label)
			consumer.Works(label)
		}
	},
}, {
	Name: "per-queue-copy",
	Rule: "A message that expires in one queue lives on in another.",
	Run: func(t *story) {
		ch := t.Channel()
		x := ch.Exchange("x", "fanout")
		short, plain := ch.Queue("short", "x-message-ttl", 20), ch.BoundQueue("plain", x, "")
		ch.Bind(short, x, "")
		ch.Publish(x, "", "m1")
		ch.Count(plain, 1)
		t.Sleep(100)
		ch.Count(short, 0)
		ch.Holds(plain, "m1")
	},
}, {
	Name: "beyond-32-bits",
	Rule: "A TTL just past 2^31 or 2^32 milliseconds is long, and does not wrap around.",
	Run: func(t *story) {
		ch := t.Channel()
		q := ch.Queue("q", "x-message-ttl", int64(math.MaxUint32+2))
		ch.Put(q, "m1", expirationText("2147483649"))
		ch.Put(q, "m2", expirationText("4294967297"))
		ch.Count(q, 2)
		t.Sleep(50)
		ch.Holds(q, "m1", "m2")
	},
}, {
	Name: "invalid-argument", Source: unpromised(page("ttl")),
	Rule: "An x-message-ttl that is negative, over ten years or not an integer is refused with 406.",
	Run:  func(t *story) { refusesArguments(t, "x-message-ttl", -1, tenYears+1, "1000", 1000.0) },
}, {
	Name: "invalid-expiration", On: classic,
	Rule: "An expiration that is negative or not a whole number is a channel error; RabbitMQ says 406, also if it is empty or over ten years.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		invalid := keys("-1", "soon", "10s", "1.5")
		if t.Strict {
			invalid = append(invalid, strconv.FormatInt(tenYears+1, 10), "")
		}
		for _, text := range invalid {
			ch.Put(q, "m1", expirationText(text))
			ch.Fails(wire.PreconditionFailed, anyChannelError)
		}
		ch.Holds(q)
	},
}, {
	Name: "ten-years", Source: observed, On: classic,
	Rule: "An x-message-ttl of ten years is accepted, and a millisecond more is refused with 406.",
	Run: func(t *story) {
		const tenYears = int64(10 * 365 * 24 * 3600 * 1000)
		t.Channel().Queue("longest", "x-message-ttl", tenYears)
		refusesArguments(t, "x-message-ttl", tenYears+1)
	},
}}}
