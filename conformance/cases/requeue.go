package cases

import (
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

// requeuesWhen ends a consumer's channel in some way, and expects what it had not acknowledged at another consumer.
func requeuesWhen(name, how string, end func(t *story, holder *channel)) testCase {
	return testCase{
		Name: name, Rule: "When " + how + ", its unacknowledged messages go to another consumer, and no others do.",
		Run: func(t *story) {
			ch, q := queueWith(t, "m1", "m2", "m3")
			holder := t.Channel()
			holder.Get(q, "m1")
			holder.Consume(q, "c1").Receives("m2", "m3")[0].Ack()
			holder.Quiet()
			heir := ch.Consume(q, "c2")
			end(t, holder)
			heir.ReceivesInAnyOrder("m1*", "m3*")
			ch.Quiet()
		},
	}
}

var requeue = group{Path: "requeue", Source: section("4.5"), On: both, Cases: []testCase{
	requeuesWhen("channel-close", "a channel is closed", func(_ *story, holder *channel) { holder.Close() }),
	requeuesWhen("channel-error", "the broker closes a channel", func(t *story, holder *channel) {
		holder.Answers(passiveQueue(t.Name("missing")), wire.NotFound)
	}),
	requeuesWhen("connection-close", "a connection is closed", func(_ *story, holder *channel) { holder.Conn().Goodbye() }),
	requeuesWhen("connection-error", "the broker closes a connection", func(_ *story, holder *channel) {
		holder.Answers(&wire.ChannelOpen{}, wire.ChannelError, anyConnectionError)
	}),
	requeuesWhen("socket-closed", "a client closes its socket without a word", func(_ *story, holder *channel) {
		holder.Conn().Abandon()
		holder.Conn().Close()
	}),
	requeuesWhen("socket-reset", "a client's socket is reset", func(_ *story, holder *channel) { holder.Conn().Drop() }),
	{
		Name: "every-channel",
		Rule: "When a socket breaks, the unacknowledged messages of all its channels go back.",
		Run: func(t *story) {
			ch, q := queueWith(t, "m1", "m2", "m3")
			conn := t.Connect()
			for _, label := range series(1, 3) {
				conn.Channel().Get(q, label)
			}
			conn.Drop()
			ch.HoldsInAnyOrder(q, again(series(1, 3))...)
		},
	}, {
		Name: "only-that-channel",
		Rule: "Closing a channel leaves the deliveries of its siblings unacknowledged.",
		Run: func(t *story) {
			ch, q := queueWith(t, "m1", "m2")
			held, closing := ch.Get(q, "m1"), ch.Sibling()
			closing.Get(q, "m2")
			closing.Close()
			ch.Holds(q, "m2*")
			held.Ack()
		},
	}, {
		Name: "thousand-in-order", Source: page("semantics#ordering"), Needs: feature.Prefetch,
		Rule: "A thousand prefetched messages all come back, in order and flagged, when their consumer crashes.",
		Run: func(t *story) {
			ch, q := queueWith(t, series(1, 1000)...)
			holder := t.Channel().Prefetch(1000)
			holder.Consume(q, "c1").Receives(series(1, 1000)...)
			holder.Conn().Drop()
			ch.Count(q, 1000)
			ch.Consume(q, "c2").Receives(again(series(1, 1000))...)
		},
	}, {
		Name: "flag-on-every-lap", Source: spec("domain redelivered, rule implementation"),
		Rule: "A message is flagged as redelivered on every delivery after the first, by get and by deliver.",
		Run: func(t *story) {
			ch, q, _ := holding(t, "m1")
			for range 3 {
				ch.Close()
				ch.Consume(q, "c1").Next("m1*").Flagged()
				ch.Close()
				ch.Get(q, "m1*").Flagged()
			}
		},
	}, {
		Name: "flag-spares-the-rest", Source: spec("domain redelivered"), Needs: feature.Prefetch,
		Rule: "Messages that waited behind a returned one are not flagged as redelivered.",
		Run: func(t *story) {
			ch, q := queueWith(t, "m1", "m2", "m3")
			ch.Prefetch(1).Consume(q, "c1").Next("m1")
			leaves(ch, q, "m1*", "m2", "m3")
		},
	}, {
		Name: "same-consumer-again", Source: page("confirms#consumer-nacks-requeue"),
		Rule: "A lone consumer gets a message that it requeues again and again, flagged each time.",
		Run: func(t *story) {
			ch, q := queueWith(t)
			ch.Put(q, "m1", sized(threeFrames), properties(everyProperty))
			consumer := ch.Consume(q, "c1")
			consumer.Next("m1").Requeue()
			for range 5 {
				consumer.Next("m1*").Requeue()
			}
			consumer.Works("m1*")
			leaves(ch, q)
		},
	}, {
		Name: "without-limit", Source: page("confirms#consumer-nacks-requeue"), On: classic,
		Rule: "A classic queue redelivers without limit, and adds no count to the message.",
		Run: func(t *story) {
			ch, q := queueWith(t, "m1")
			consumer := ch.Consume(q, "c1")
			consumer.Next("m1").Requeue()
			for range 60 {
				consumer.Next("m1*").NoHeader("x-delivery-count").NoHeader("x-death").Requeue()
			}
			consumer.Next("m1*")
		},
	}, {
		Name: "original-position", Source: page("semantics#ordering"), On: classic,
		Rule: "A classic queue puts requeued messages back in their original order, whatever order they return in.",
		Run: func(t *story) {
			ch, q := queueWith(t, series(1, 6)...)
			held := ch.GetAll(q, series(1, 4)...)
			for _, at := range []int{2, 0, 3, 1} {
				held[at].Requeue()
			}
			ch.Count(q, 6)
			ch.Holds(q, "m1*", "m2*", "m3*", "m4*", "m5", "m6")
		},
	}, {
		Name: "position-on-every-lap", Source: page("semantics#ordering"), On: classic,
		Rule: "A message goes back to the head of a classic queue on its second and third requeue too.",
		Run: func(t *story) {
			ch, q := queueWith(t, "m1", "m2")
			for _, label := range keys("m1", "m1*", "m1*") {
				ch.Get(q, label).Requeue()
				ch.Count(q, 2)
			}
			ch.Holds(q, "m1*", "m2")
		},
	}, {
		Name: "position-across-channels", Source: page("semantics#ordering"), On: classic,
		Rule: "Messages from channels that close one after another are merged back into publication order.",
		Run: func(t *story) {
			ch, q := queueWith(t, series(1, 5)...)
			holders := []*channel{ch.Sibling(), t.Channel()}
			for i, label := range series(1, 4) {
				holders[i%2].Get(q, label)
			}
			for _, holder := range slices.Backward(holders) {
				holder.Close()
			}
			ch.Count(q, 5)
			ch.Holds(q, "m1*", "m2*", "m3*", "m4*", "m5")
		},
	}, {
		Name: "not-routed-again", Source: page("confirms#consumer-nacks-requeue"),
		Rule: "A requeue does not route: other queues get no copy, and the binding need not exist any more.",
		Run: func(t *story) {
			ch := t.Channel()
			x := ch.Exchange("x", "fanout")
			q, other := ch.BoundQueue("q", x, ""), ch.BoundQueue("other", x, "")
			ch.Publish(x, "k", "m1")
			held := ch.Get(q, "m1")
			ch.Unbind(q, x, "")
			held.Requeue()
			ch.Holds(q, "m1*")
			ch.Holds(other, "m1")
		},
	}, {
		Name: "consumer-stops-reading", Source: observed, On: classic, Waits: 30 * time.Second,
		Rule: "A consumer that stops reading is dropped once the broker's writes have been stuck for 30 seconds.",
		Run: func(t *story) {
			ch, q := queueWith(t)
			stuck := t.Channel()
			stuck.Consume(q, "c1")
			stuck.Conn().SetReading(false)
			stuck.Conn().Abandon()
			watch := t.Watch()
			megabytes := t.MoreThanBuffers()
			for range megabytes {
				ch.Put(q, "m1", sized(1<<20))
			}
			// The writes got stuck somewhere between the two watches.
			ch.Fence()
			full := t.Watch()
			watch.SleepUntil(27_000)
			watch.Within(30_000, func() { ch.Consumers(q, 1) })
			full.SleepUntil(30_000)
			ch.Consumers(q, 0)
			ch.Count(q, megabytes)
		},
	},
}}
