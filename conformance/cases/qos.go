package cases

import (
	"math"

	"github.com/conform/conform/conformance/internal/script"
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

// getsJust expects these deliveries and, for now, nothing more on the consumer's channel.
func getsJust(consumer *script.Consumer, labels ...string) []*message {
	messages := consumer.Receives(labels...)
	consumer.Channel().Quiet()
	return messages
}

// limited starts a consumer with this prefetch on a queue of so many messages, and expects the first of them.
func limited(t *story, prefetch, messages int) (q string, consumer *script.Consumer, held []*message) {
	ch, q := queueWith(t, series(1, messages)...)
	consumer = ch.Prefetch(uint16(prefetch)).Consume(q, "c1")
	return q, consumer, getsJust(consumer, series(1, prefetch)...)
}

func globalPrefetch(ch *channel, count uint16) {
	ch.Call(&wire.BasicQos{PrefetchCount: count, Global: true})
}

var basicQos = group{Path: "basic/qos", Source: page("consumer-prefetch"), Needs: feature.Prefetch, On: both, Cases: []testCase{{
	Name: "never-exceeded", Source: spec("basic.qos, field prefetch-count"),
	Rule: "No more than the prefetch count are outstanding, and acknowledging brings all the rest.",
	Run: func(t *story) {
		ch, q := queueWith(t, series(1, 6)...)
		consumer := ch.Prefetch(1).Consume(q, "c1")
		for _, label := range series(1, 6) {
			getsJust(consumer, label)[0].Ack()
		}
	},
}, {
	Name: "window-slides",
	Rule: "The window fills to the count, and each ack, of whichever delivery, lets exactly one more through.",
	Run: func(t *story) {
		q, consumer, held := limited(t, 3, 8)
		held[1].Ack()
		getsJust(consumer, "m4")[0].Ack()
		getsJust(consumer, "m5")
		consumer.Channel().Count(q, 3)
	},
}, {
	Name: "live-publishes",
	Rule: "The limit also holds for messages that arrive while the consumer waits.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		consumer := ch.Prefetch(2).Consume(q, "c1")
		t.Channel().PutAll(q, series(1, 5)...)
		ch.Count(q, 3)
		getsJust(consumer, "m1", "m2")
	},
}, {
	Name: "multiple-ack-frees-each",
	Rule: "An ack with multiple frees one place for each message that it settles, and none for those settled before.",
	Run: func(t *story) {
		_, consumer, held := limited(t, 4, 12)
		held[1].Ack()
		getsJust(consumer, "m5")
		held[3].AckUpTo()
		getsJust(consumer, "m6", "m7", "m8")
		consumer.Channel().Send(&wire.BasicAck{Multiple: true})
		getsJust(consumer, series(9, 12)...)
	},
}, {
	Name: "reject-frees",
	Rule: "A reject frees its place in the window.",
	Run: func(t *story) {
		_, consumer, held := limited(t, 2, 5)
		held[0].Discard()
		getsJust(consumer, "m3")[0].Discard()
		getsJust(consumer, "m4")
	},
}, {
	Name: "nack-frees", Needs: feature.Nack,
	Rule: "A nack with multiple frees a place for each message.",
	Run: func(t *story) {
		_, consumer, held := limited(t, 3, 7)
		consumer.Channel().Send(&wire.BasicNack{DeliveryTag: held[1].Tag, Multiple: true})
		getsJust(consumer, "m4", "m5")
	},
}, {
	Name: "requeue-keeps-the-size",
	Rule: "The window neither shrinks nor grows while messages are requeued again and again.",
	Run: func(t *story) {
		q, consumer, held := limited(t, 2, 2)
		for range 5 {
			held[0].Requeue()
			held[0] = consumer.Next("m1*")
		}
		consumer.Channel().PutAll(q, "m3", "m4", "m5")
		consumer.Channel().Quiet()
		held[0].AckUpTo()
		getsJust(consumer, "m3", "m4")
	},
}, {
	Name: "recover-frees", Needs: feature.Recover, On: classic,
	Rule: "A recover frees the whole window, and no more.",
	Run: func(t *story) {
		_, consumer, _ := limited(t, 2, 5)
		consumer.Channel().Call(&wire.BasicRecover{Requeue: true})
		getsJust(consumer, "m1*", "m2*")[1].AckUpTo()
		getsJust(consumer, "m3", "m4")
	},
}, {
	Name: "deep",
	Rule: "A prefetch of 300, which does not fit in a byte, is filled exactly.",
	Run: func(t *story) {
		_, consumer, held := limited(t, 300, 310)
		held[299].Ack()
		getsJust(consumer, "m301")
	},
}, {
	Name: "largest",
	Rule: "A prefetch of 65535 is a large limit, not a negative one.",
	Run: func(t *story) {
		ch, q := queueWith(t, series(1, 300)...)
		ch.Prefetch(math.MaxUint16).Consume(q, "c1").Receives(series(1, 300)...)
	},
}, {
	Name: "zero-is-unlimited",
	Rule: "A prefetch of 0 lifts an earlier limit. A quorum queue still stops at 2000.",
	Run: func(t *story) {
		ch, q := queueWith(t, series(1, 2010)...)
		consumer := ch.Prefetch(1).Prefetch(0).Consume(q, "c1")
		if t.Quorum {
			getsJust(consumer, series(1, 2000)...)[1999].AckUpTo()
			consumer.Receives(series(2001, 2010)...)
		} else {
			consumer.Receives(series(1, 2010)...)
		}
	},
}, {
	Name: "per-consumer",
	Rule: "Each consumer of a channel has a window of its own, and an ack frees a place in that one alone.",
	Run: func(t *story) {
		q, first, _ := limited(t, 2, 7)
		second := first.Channel().Consume(q, "c2")
		getsJust(second, "m3", "m4")[0].Ack()
		getsJust(second, "m5")
	},
}, {
	Name: "fixed-at-consume",
	Rule: "A new limit applies to later consumers, and leaves those that exist as they were.",
	Run: func(t *story) {
		q, first, held := limited(t, 1, 8)
		ch := first.Channel().Prefetch(3)
		ch.Quiet()
		getsJust(ch.Consume(q, "c2"), "m2", "m3", "m4")
		held[0].Ack()
		getsJust(first, "m5")
	},
}, {
	Name: "stays-on-channel", Source: spec("basic.qos, field global"), On: classic,
	Rule: "A limit does not reach the connection's other channels.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1", "m2", "m3")
		other := ch.Sibling()
		ch.Prefetch(1)
		other.Consume(q, "c1").Receives("m1", "m2", "m3")
	},
}, {
	Name: "no-ack-ignores", Source: spec("basic.qos, field prefetch-count"),
	Rule: "A no-ack consumer receives without limit, whatever the prefetch.",
	Run: func(t *story) {
		ch, q := queueWith(t, series(1, 20)...)
		ch.Prefetch(1).Subscribe(noAckConsumer(q, "c1")).Receives(series(1, 20)...)
	},
}, {
	Name: "get-ignores",
	Rule: "basic.get is not limited by the prefetch, and its ack frees no place.",
	Run: func(t *story) {
		q, consumer, _ := limited(t, 1, 4)
		ch := consumer.Channel()
		ch.GetAll(q, "m2", "m3")[0].Ack()
		ch.Quiet()
	},
}, {
	Name: "stuck-consumer-is-passed", Source: spec("basic.qos, field prefetch-count"),
	Rule: "A consumer at its limit does not hold up another.",
	Run: func(t *story) {
		q, _, _ := limited(t, 1, 1)
		ch := t.Channel().Prefetch(1)
		worker := ch.Consume(q, "c2")
		ch.PutAll(q, series(2, 8)...)
		worker.Works(series(2, 8)...)
	},
}, {
	Name: "cancelled-consumer-frees-nothing",
	Rule: "A new consumer has a full window of its own, which the acks of a cancelled one do not widen.",
	Run: func(t *story) {
		q, old, held := limited(t, 2, 7)
		old.Cancel()
		ch := old.Channel()
		getsJust(ch.Consume(q, "c2"), "m3", "m4")
		held[1].AckUpTo()
		ch.Quiet()
	},
}, {
	Name: "size", Source: spec("basic.qos, field prefetch-size"), On: classic,
	Rule: "A prefetch size either lets one large message through at a time or, as in RabbitMQ, is refused with 540.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		if ch.AnswersEither(&wire.BasicQos{PrefetchSize: 10}, wire.NotImplemented, accepted) == accepted {
			ch.Put(q, "m1", sized(100))
			ch.Put(q, "m2", sized(100))
			getsJust(ch.Consume(q, "c1"), "m1")
		}
	},
}}}

var basicQosGlobal = group{Path: "basic/qos/global", Source: page("consumer-prefetch"), Needs: feature.Prefetch, Cases: []testCase{{
	Name: "shared",
	Rule: "A global limit is shared by the consumers of a channel, across queues. RabbitMQ 4.3 applies it to each.",
	Run: func(t *story) {
		ch, q1 := queueWith(t, "m1", "m2")
		q2 := ch.Queue("q2")
		ch.Fill(q2, series(3, 7)...)
		globalPrefetch(ch, 3)
		held := ch.Consume(q1, "c1").Receives("m1", "m2")
		second := ch.Consume(q2, "c2")
		if !t.Profile.GlobalPrefetch {
			getsJust(second, "m3", "m4", "m5")
			return
		}
		getsJust(second, "m3")
		held[0].Ack()
		getsJust(second, "m4")
	},
}, {
	Name: "not-the-connection",
	Rule: "A global limit does not reach the connection's other channels.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1", "m2", "m3")
		other := ch.Sibling()
		globalPrefetch(ch, 1)
		other.Consume(q, "c1").Receives("m1", "m2", "m3")
	},
}, {
	Name: "changes-at-once", Source: unpromised(page("consumer-prefetch")),
	Rule: "Raising, lowering and lifting a global limit affect the consumers that exist.",
	Run: func(t *story) {
		onlyIf(t, t.Profile.GlobalPrefetch, "global prefetch")
		ch, q := queueWith(t, series(1, 6)...)
		globalPrefetch(ch, 1)
		consumer := ch.Consume(q, "c1")
		getsJust(consumer, "m1")
		globalPrefetch(ch, 3)
		held := getsJust(consumer, "m2", "m3")
		globalPrefetch(ch, 2)
		held[0].Ack()
		ch.Quiet()
		globalPrefetch(ch, 0)
		consumer.Receives("m4", "m5", "m6")
	},
}, {
	Name: "counts-earlier-deliveries", Source: unpromised(page("consumer-prefetch")),
	Rule: "A global limit counts what the channel held when it was set, and not what it had settled.",
	Run: func(t *story) {
		onlyIf(t, t.Profile.GlobalPrefetch, "global prefetch")
		ch, q := queueWith(t, "settled", "m1", "m2")
		consumer := ch.Consume(q, "c1")
		consumer.Works("settled")
		held := consumer.Receives("m1", "m2")
		globalPrefetch(ch, 3)
		ch.PutAll(q, "m3", "m4", "m5")
		getsJust(consumer, "m3")
		held[0].Ack()
		getsJust(consumer, "m4")
	},
}, {
	Name: "with-consumer-limit",
	Rule: "With a limit per consumer and then a global one, a delivery needs room under both.",
	Run: func(t *story) {
		onlyIf(t, t.Profile.GlobalPrefetch, "global prefetch")
		ch, q := queueWith(t, series(1, 6)...)
		globalPrefetch(ch.Prefetch(2), 3)
		getsJust(ch.Consume(q, "c1"), "m1", "m2")
		getsJust(ch.Consume(q, "c2"), "m3")
	},
}, {
	Name: "on-quorum-queue", Source: unpromised(page("quorum-queues#global-qos")), On: quorum,
	Rule: "Consuming from a quorum queue under a global limit is a connection error 540, before RabbitMQ 4.3.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		globalPrefetch(ch, 1)
		ch.Answers(&wire.BasicConsume{Queue: q}, acceptedIf(!t.Profile.GlobalPrefetch, wire.NotImplemented))
	},
}}}

var consumerPriority = group{Path: "consumer/priority", Source: page("consumer-priority"), Needs: feature.ConsumerPriority, On: both, Cases: []testCase{{
	Name: "highest-gets-all",
	Rule: "The consumer of highest x-priority gets everything, whenever it joined.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Consume(q, "low", "x-priority", 1)
		high := ch.Consume(q, "high", "x-priority", 300)
		t.Channel().Consume(q, "middle", "x-priority", int8(100))
		ch.PutAll(q, series(1, 6)...)
		high.Receives(series(1, 6)...)
	},
}, {
	Name: "default-is-zero",
	Rule: "A consumer without x-priority has 0, which is above any negative one.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Consume(q, "negative", "x-priority", -1)
		plain := ch.Consume(q, "plain")
		ch.PutAll(q, "m1", "m2", "m3")
		plain.Receives("m1", "m2", "m3")
	},
}, {
	Name: "overflow-to-lower", Needs: feature.Prefetch,
	Rule: "Lower consumers are served while a higher one is full, which is first again once it has room.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		low := ch.Consume(q, "low")
		high := ch.Prefetch(2).Consume(q, "high", "x-priority", 5)
		ch.PutAll(q, "m1", "m2", "m3", "m4")
		held := high.Receives("m1", "m2")
		low.Receives("m3", "m4")
		held[0].Requeue()
		high.Next("m1*").Ack()
		ch.Quiet()
		ch.Put(q, "m5")
		high.Next("m5")
	},
}, {
	Name: "equals-take-turns",
	Rule: "Consumers that share the highest priority take turns.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Consume(q, "c1", "x-priority", 5)
		ch.Consume(q, "low")
		ch.Consume(q, "c2", "x-priority", 5)
		ch.PutAll(q, series(1, 6)...)
		sharedEvenly(t, ch.Deliveries(series(1, 6)...), "c1", "c2")
	},
}, {
	Name: "next-takes-over",
	Rule: "When the highest consumer is cancelled, the next highest gets everything.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Consume(q, "low", "x-priority", 1)
		middle := ch.Consume(q, "middle", "x-priority", 2)
		ch.Consume(q, "high", "x-priority", 3).Cancel()
		ch.PutAll(q, "m1", "m2", "m3")
		middle.Receives("m1", "m2", "m3")
	},
}, {
	Name: "invalid", Source: unpromised(page("consumer-priority")),
	Rule: "An x-priority that is not an integer is refused with 406.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Answers(&wire.BasicConsume{Queue: q, Arguments: table("x-priority", "high")}, wire.PreconditionFailed)
	},
}}}
