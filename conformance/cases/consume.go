package cases

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

// sharedEvenly demands that these consumers, and no others, got equally many of the messages.
func sharedEvenly(t *story, messages []*message, consumers ...string) {
	want, got := map[string]int{}, map[string]int{}
	for i, m := range messages {
		want[consumers[i%len(consumers)]]++
		got[m.Consumer]++
	}
	t.Demand("shares", maps.Equal(want, got), describeShares(want), describeShares(got))
}

func describeShares(counts map[string]int) string {
	var shares []string
	for _, consumer := range slices.Sorted(maps.Keys(counts)) {
		shares = append(shares, fmt.Sprintf("%d delivered to %q", counts[consumer], consumer))
	}
	return strings.Join(shares, ", ")
}

var basicConsume = group{Path: "basic/consume", Source: spec("basic.consume"), On: both, Cases: []testCase{{
	Name: "backlog-then-new",
	Rule: "A consumer gets what was waiting and then what comes, in order.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1", "m2")
		consumer := t.Channel().Consume(q, "c1")
		ch.Put(q, "m3")
		consumer.Works("m1", "m2", "m3")
		ch.Put(q, "m4")
		consumer.Works("m4")
	},
}, {
	Name: "reply-before-delivery", Source: section("4.6"),
	Rule: "consume-ok comes before the first delivery.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1")
		ch.Send(&wire.BasicConsume{Queue: q, ConsumerTag: "c1"})
		ch.Sees(&wire.BasicConsumeOk{ConsumerTag: "c1"})
		ch.Consumer("c1").Next("m1")
	},
}, {
	Name: "missing-queue", On: classic, Source: spec("constant not-found"),
	Rule: "Consuming from a missing queue is a channel error 404.",
	Run:  func(t *story) { t.Channel().Answers(&wire.BasicConsume{Queue: t.Name("q")}, wire.NotFound) },
}, {
	Name: "generated-tag", On: classic, Source: spec("basic.consume, field consumer-tag"),
	Rule: "An empty tag is replaced by a unique one, which deliveries carry and cancel accepts.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		first, second := ch.Consume(q, ""), ch.Consume(q, "")
		distinctNames(t, "consumer-tag", first.Tag, second.Tag)
		first.Cancel()
		ch.Put(q, "m1")
		second.Next("m1")
	},
}, {
	Name: "longest-tag", Source: section("4.2.5.3"),
	Rule: "A consumer tag may be 255 bytes long, and its last byte matters.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		start := strings.Repeat("t", 254)
		first, second := ch.Consume(q, start+"1"), ch.Consume(q, start+"2")
		first.Cancel()
		ch.Put(q, "m1")
		second.Next("m1")
	},
}, {
	Name: "tag-in-use", On: classic, Source: spec("basic.consume, field consumer-tag, rule 01"),
	Rule: "A tag that is in use on the channel, even for another queue, is a connection error 530.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Consume(q, "c1")
		ch.Answers(&wire.BasicConsume{Queue: ch.Queue("other"), ConsumerTag: "c1"}, wire.NotAllowed)
	},
}, {
	Name: "tag-is-per-channel", Source: spec("basic.consume, field consumer-tag"),
	Rule: "Two channels may use one tag on one queue, and a cancel ends only its own.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		first, second := ch.Consume(q, "c1"), ch.Sibling().Consume(q, "c1")
		first.Cancel()
		ch.PutAll(q, "m1", "m2")
		second.Receives("m1", "m2")
	},
}, {
	Name: "several-queues",
	Rule: "Consumers of different queues on one channel each get their own messages.",
	Run: func(t *story) {
		ch, q1 := queueWith(t, "m1")
		q2 := ch.Queue("q2")
		first, second := ch.Consume(q1, "c1"), ch.Consume(q2, "c2")
		ch.PutAll(q2, "m2", "m3")
		ch.Put(q1, "m4")
		first.Receives("m1", "m4")
		second.Receives("m2", "m3")
	},
}, {
	Name: "each-message-once", Source: spec("basic.consume, rule 01"),
	Rule: "With sixteen consumers on a queue, each message goes to exactly one.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		for n := range 16 {
			ch.Consume(q, fmt.Sprint("c", n))
		}
		ch.PutAll(q, series(1, 50)...)
		ch.Deliveries(series(1, 50)...)
		ch.Quiet()
	},
}, {
	Name: "take-turns", Source: page("consumer-priority"),
	Rule: "Consumers with room take turns, also after one of them has left.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Consume(q, "c1")
		leaving := ch.Consume(q, "c2")
		ch.Consume(q, "c3")
		ch.PutAll(q, series(1, 9)...)
		sharedEvenly(t, ch.Deliveries(series(1, 9)...), "c1", "c2", "c3")
		leaving.Cancel()
		ch.PutAll(q, series(10, 15)...)
		sharedEvenly(t, ch.Deliveries(series(10, 15)...), "c1", "c3")
	},
}, {
	Name: "no-ack", Source: spec("domain no-ack"),
	Rule: "What a no-ack consumer was sent is gone for good, even if its socket then breaks.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1", "m2")
		reader := t.Channel()
		reader.Subscribe(noAckConsumer(q, "c1")).Receives("m1", "m2")
		reader.Quiet()
		reader.Conn().Drop()
		ch.Consumers(q, 0)
		ch.Holds(q)
	},
}, {
	Name: "no-ack-is-per-consumer", Source: spec("domain no-ack"),
	Rule: "Consumers with and without no-ack share a channel, and only the latter's messages come back.",
	Run: func(t *story) {
		ch, acked := queueWith(t, "m1")
		automatic := ch.Queue("automatic")
		ch.Consume(acked, "c1").Next("m1")
		ch.Put(automatic, "m2")
		ch.Subscribe(noAckConsumer(automatic, "c2")).Next("m2")
		ch.Close()
		ch.Holds(acked, "m1*")
		ch.Holds(automatic)
	},
}, {
	Name: "no-wait", Source: spec("domain no-wait"),
	Rule: "With no-wait, deliveries start and no consume-ok is sent.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1")
		ch.Subscribe(&wire.BasicConsume{Queue: q, ConsumerTag: "c1", NoWait: true}).Next("m1")
	},
}, {
	Name: "no-local-ignored", On: classic, Source: unpromised(page("specification")),
	Rule: "The no-local flag is ignored: a connection gets its own messages.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		consumer := ch.Subscribe(&wire.BasicConsume{Queue: q, ConsumerTag: "c1", NoLocal: true})
		ch.Put(q, "m1")
		consumer.Next("m1")
	},
}, {
	Name: "exclusive-needs-idle-queue", On: classic, Source: spec("basic.consume, field exclusive"),
	Rule: "An exclusive consumer is refused with 403 while the queue has another.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		other := t.Channel().Consume(q, "c1")
		exclusive := &wire.BasicConsume{Queue: q, ConsumerTag: "c2", Exclusive: true}
		ch.Answers(exclusive, wire.AccessRefused)
		other.Cancel()
		ch.Subscribe(exclusive)
	},
}, {
	Name: "exclusive-keeps-others-out", On: classic, Source: spec("basic.consume, field exclusive"),
	Rule: "Beside an exclusive consumer any other is refused with 403, on its own connection too, until it is cancelled.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		exclusive := ch.Subscribe(&wire.BasicConsume{Queue: q, ConsumerTag: "c1", Exclusive: true})
		for _, other := range []*channel{t.Channel(), ch.Sibling()} {
			other.Answers(&wire.BasicConsume{Queue: q}, wire.AccessRefused)
		}
		exclusive.Cancel()
		ch.Consume(q, "c2")
		ch.Consume(q, "c3")
	},
}, {
	Name: "exclusive-ends-with-channel", On: classic, Source: spec("basic.consume, field exclusive"),
	Rule: "An exclusive consumer's hold ends when its socket breaks.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		t.Channel().Subscribe(&wire.BasicConsume{Queue: q, ConsumerTag: "c1", Exclusive: true}).Channel().Conn().Drop()
		ch.Consumers(q, 0)
		ch.Consume(q, "c2")
	},
}, {
	Name: "foreign-arguments", Source: observed, On: both, Needs: feature.Quorum | feature.ConsumerTimeout,
	Rule: "A consumer argument that only another type of queue takes is refused with 406, and one that none takes is ignored.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		p := t.Profile
		answers := func(allowed bool, key string, value any) {
			request := &wire.BasicConsume{Queue: q, Arguments: wire.NewTable(key, value)}
			ch.Answers(request, acceptedIf(allowed, wire.PreconditionFailed))
		}
		answers(false, "x-stream-offset", "first")
		answers(p.MirroredQueues, "x-stream-filter", "a")
		answers(!p.MirroredQueues || !t.Quorum, "x-cancel-on-ha-failover", true)
		answers(!p.Quorum.TimesOutConsumers || t.Quorum, "x-consumer-timeout", forever)
		answers(!p.Quorum.TimesOutConsumers, "x-consumer-timeout", -1)
	},
}}}

var basicCancel = group{Path: "basic/cancel", Source: spec("basic.cancel"), On: both, Cases: []testCase{{
	Name: "stops-deliveries", Source: section("4.6"),
	Rule: "After cancel-ok the consumer gets nothing, and messages wait in the queue.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Subscribe(noAckConsumer(q, "c1")).Cancel()
		ch.Fill(q, "m1", "m2")
		ch.Holds(q, "m1", "m2")
	},
}, {
	Name: "keeps-unacked",
	Rule: "A cancel does not requeue: the deliveries can still be acknowledged, and the rest return with the channel.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1", "m2")
		consumer := ch.Consume(q, "c1")
		held := consumer.Receives("m1", "m2")
		consumer.Cancel()
		ch.StaysEmpty(q)
		held[0].Ack()
		ch.Close()
		ch.Holds(q, "m2*")
	},
}, {
	Name: "requeue-afterwards",
	Rule: "A delivery that is requeued after the cancel goes back to the queue, not to the cancelled consumer.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1")
		consumer := ch.Consume(q, "c1")
		held := consumer.Next("m1")
		consumer.Cancel()
		held.Requeue()
		t.Channel().Holds(q, "m1*")
	},
}, {
	Name: "tag-reusable",
	Rule: "A cancelled tag can be used again, for another queue too.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		other := ch.Queue("other")
		ch.Consume(q, "c1").Cancel()
		consumer := ch.Consume(other, "c1")
		ch.Put(q, "m1")
		ch.Put(other, "m2")
		consumer.Next("m2")
		ch.Holds(q, "m1")
	},
}, {
	Name: "tag-reused-with-unacked",
	Rule: "A tag can be used again while its earlier consumer's delivery is unacknowledged, and both can be settled.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1")
		old := ch.Consume(q, "c1")
		held := old.Next("m1")
		old.Cancel()
		consumer := ch.Consume(q, "c1")
		ch.Put(q, "m2")
		consumer.Works("m2")
		held.Ack()
		ch.Put(q, "m3")
		consumer.Works("m3")
		ch.Close()
		ch.Holds(q)
	},
}, {
	Name: "unknown-tag", On: classic, Source: page("consumer-cancel"),
	Rule: "Cancelling an unknown tag is answered with cancel-ok.",
	Run:  func(t *story) { t.Channel().Consumer("unknown").Cancel() },
}, {
	Name: "no-wait", Source: spec("domain no-wait"),
	Rule: "With no-wait the consumer ends and no cancel-ok is sent.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Consume(q, "c1")
		ch.Send(&wire.BasicCancel{ConsumerTag: "c1", NoWait: true})
		ch.Consumers(q, 0)
		ch.Holds(q)
	},
}, {
	Name: "in-mid-flow", Source: section("4.6"),
	Rule: "A cancel in the middle of a flow loses nothing: each message comes before cancel-ok or stays in the queue.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		labels := series(1, 40)
		consumer := ch.Consume(q, "c1")
		ch.PutAll(q, labels[:20]...)
		ch.Send(&wire.BasicCancel{ConsumerTag: "c1"})
		ch.PutAll(q, labels[20:]...)
		delivered := ch.DeliveriesBefore(wire.IDBasicCancelOk)
		t.Between("deliveries", delivered, 0, len(labels))
		consumer.Receives(labels[:delivered]...)
		ch.Expect(wire.IDBasicCancelOk)
		ch.HoldsInAnyOrder(q, suffixed(labels[delivered:], "?")...)
	},
}}}

var cancelNotify = group{Path: "basic/cancel-notify", Source: page("consumer-cancel"), Needs: feature.CancelNotify, On: both, Risky: true, Cases: []testCase{{
	Name: "every-consumer",
	Rule: "When a queue is deleted each of its consumers is sent basic.cancel, and those of other queues go on.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		first, second, elsewhere := ch.Consume(q, "c1"), ch.Subscribe(noAckConsumer(q, "c2")), t.Channel().Consume(q, "c1")
		other := ch.Queue("other")
		survivor := ch.Consume(other, "c3")
		t.Channel().Call(&wire.QueueDelete{Queue: q})
		first.CancelledByBroker()
		second.CancelledByBroker()
		elsewhere.CancelledByBroker()
		ch.Put(other, "m1")
		survivor.Next("m1")
	},
}, {
	Name: "own-delete",
	Rule: "The channel that deletes the queue is told too, and may still acknowledge and cancel.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1")
		consumer := ch.Consume(q, "c1")
		held := consumer.Next("m1")
		ch.Call(&wire.QueueDelete{Queue: q})
		consumer.CancelledByBroker()
		held.Ack()
		consumer.Cancel()
	},
}, {
	Name: "frees-the-tag",
	Rule: "The tag is free again, and a new queue of the old name does not inherit the consumer.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		consumer := ch.Consume(q, "c1")
		t.Channel().Call(&wire.QueueDelete{Queue: q})
		consumer.CancelledByBroker()
		ch.Fill(ch.Queue("q"), "m1")
		ch.Consume(q, "c1").Works("m1")
	},
}, {
	Name: "only-if-announced", On: classic,
	Rule: "A client that did not announce consumer_cancel_notify is sent no basic.cancel.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		unaware := t.ConnectWith(client.Options{Properties: noCapabilities}).Channel()
		unaware.Consume(q, "c1")
		ch.Call(&wire.QueueDelete{Queue: q})
		unaware.Quiet()
	},
}}}

var basicGet = group{Path: "basic/get", Source: spec("basic.get"), On: both, Cases: []testCase{{
	Name: "empty",
	Rule: "A get from an empty queue is answered with get-empty, and claims no later message.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Empty(q)
		ch.Fill(q, "m1")
		t.Channel().Holds(q, "m1")
	},
}, {
	Name: "counts-the-rest", Source: spec("basic.get-ok"),
	Rule: "get-ok gives the oldest message and counts the ready ones behind it.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1", "m2", "m3")
		for i, m := range []*message{ch.Get(q, "m1"), ch.Take(q, "m2"), ch.Get(q, "m3")} {
			m.Demand("message-count", m.Remaining == 2-i, fmt.Sprintf("%s with message-count=%d", m.Label, 2-i), fmt.Sprint("message-count=", m.Remaining))
		}
	},
}, {
	Name: "holds-the-message",
	Rule: "A message that was got and not acknowledged is hidden from others until its channel closes.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1")
		other := t.Channel()
		ch.Get(q, "m1")
		other.Empty(q)
		ch.Close()
		other.Holds(q, "m1*")
	},
}, {
	Name: "no-ack", Source: spec("domain no-ack"),
	Rule: "A message got with no-ack does not come back.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1", "m2")
		ch.Take(q, "m1")
		ch.Close()
		ch.Holds(q, "m2")
	},
}, {
	Name: "missing-queue", On: classic, Source: spec("constant not-found"),
	Rule: "A get from a missing queue is a channel error 404.",
	Run:  func(t *story) { t.Channel().Answers(&wire.BasicGet{Queue: t.Name("q")}, wire.NotFound) },
}, {
	Name: "beside-full-consumer", Needs: feature.Prefetch,
	Rule: "A get takes the next ready message while a consumer is at its prefetch limit.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1", "m2", "m3")
		consumer := t.Channel().Prefetch(1).Consume(q, "c1")
		held := consumer.Next("m1")
		ch.Take(q, "m2")
		held.Ack()
		consumer.Next("m3")
	},
}}}
