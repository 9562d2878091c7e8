package cases

import (
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

// holding opens a channel that has got all these messages from a new queue, and not acknowledged them.
func holding(t *story, labels ...string) (ch *channel, q string, held []*message) {
	ch, q = queueWith(t, labels...)
	return ch, q, ch.GetAll(q, labels...)
}

// leaves closes the channel, and expects exactly these messages in the queue.
func leaves(ch *channel, q string, labels ...string) {
	ch.Close()
	ch.HoldsInAnyOrder(q, labels...)
}

func refusesTag(ch *channel, settlement wire.Method, tolerated ...answer) {
	ch.Send(settlement)
	ch.Fails(wire.PreconditionFailed, tolerated...)
}

var deliveryTags = group{Path: "basic/delivery-tag", Source: page("confirms#consumer-acks-delivery-tags"), On: both, Cases: []testCase{{
	Name: "not-zero", Source: spec("domain delivery-tag, rule non-zero"),
	Rule: "Delivery tags are never 0, and never repeat on a channel.",
	Run: func(t *story) {
		_, _, held := holding(t, "m1", "m2")
		held[0].Demand("delivery-tag", held[0].Tag != 0, "a delivery-tag other than 0", held[0].String())
		held[1].Demand("delivery-tag", held[1].Tag != 0 && held[1].Tag != held[0].Tag, "a new delivery-tag other than 0", held[1].String())
	},
}, {
	Name: "one-sequence", Source: unpromised(page("confirms#consumer-acks-delivery-tags")),
	Rule: "Tags count from 1 across gets and all consumers of a channel, no-ack ones included; get-empty uses none.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1", "m2", "m3")
		other := ch.Queue("other")
		ch.Get(q, "m1").Tagged(1).Ack()
		ch.Empty(other)
		ch.Take(q, "m2").Tagged(2)
		ch.Consume(q, "c1").Next("m3").Tagged(3)
		ch.Put(other, "m4")
		ch.Subscribe(noAckConsumer(other, "c2")).Next("m4").Tagged(4)
	},
}, {
	Name: "per-channel", Source: unpromised(page("confirms#consumer-acks-delivery-tags")),
	Rule: "Each channel counts its own tags, and a reopened number starts again at 1.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1", "m2", "m3", "m4")
		ch.Take(q, "m1").Tagged(1)
		ch.Sibling().Take(q, "m2").Tagged(1)
		ch.Take(q, "m3").Tagged(2)
		ch.Close()
		ch.Conn().Open(ch.Number).Take(q, "m4").Tagged(1)
	},
}, {
	Name: "new-on-redelivery", Source: unpromised(page("confirms#consumer-acks-delivery-tags")),
	Rule: "A redelivery has a new tag, and the old one is then unknown.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1")
		consumer := ch.Consume(q, "c1")
		consumer.Next("m1").Tagged(1).Requeue()
		consumer.Next("m1*").Tagged(2).Requeue()
		consumer.Next("m1*").Tagged(3)
		refusesTag(ch, &wire.BasicAck{DeliveryTag: 2})
	},
}, {
	Name: "no-gaps", Source: unpromised(page("confirms#consumer-acks-delivery-tags")), On: classic,
	Rule: "Tags go up by one through three hundred deliveries, each of which can be acknowledged.",
	Run: func(t *story) {
		ch, q := queueWith(t, series(1, 300)...)
		for i, m := range ch.Consume(q, "c1").Receives(series(1, 300)...) {
			m.Tagged(uint64(i + 1)).Ack()
		}
		leaves(ch, q)
	},
}}}

var basicAck = group{Path: "basic/ack", Source: spec("basic.ack, field multiple"), On: both, Cases: []testCase{{
	Name: "single", Source: spec("basic.ack"),
	Rule: "An ack settles its own message and no other, in any order.",
	Run: func(t *story) {
		ch, q, held := holding(t, "m1", "m2", "m3", "m4", "m5")
		held[3].Ack()
		held[1].Ack()
		leaves(ch, q, "m1*", "m3*", "m5*")
	},
}, {
	Name: "burst-before-close", Source: spec("basic.ack"),
	Rule: "All acks that precede a channel.close take effect, however many and however shortly before.",
	Run: func(t *story) {
		// A broker that loses this race can still win it once.
		const rounds, burst = 8, 100
		ch := t.Channel()
		q := ch.Queue("q")
		for round := range rounds {
			labels := series(round*burst+1, (round+1)*burst)
			ch.Fill(q, labels...)
			worker := ch.Sibling()
			var acks []byte
			for _, m := range worker.Consume(q, "c").Receives(labels...) {
				acks = append(acks, methodFrame(worker.Number, &wire.BasicAck{DeliveryTag: m.Tag})...)
			}
			worker.CloseBehind(acks, "an ack of each delivery")
			ch.Consumers(q, 0)
			ch.Holds(q)
		}
	},
}, {
	Name: "multiple",
	Rule: "With multiple, an ack settles everything up to and including its tag, and nothing later.",
	Run: func(t *story) {
		ch, q, held := holding(t, "m1", "m2", "m3", "m4")
		held[2].AckUpTo()
		leaves(ch, q, "m4*")
	},
}, {
	Name: "multiple-over-gaps",
	Rule: "An ack with multiple passes over messages that were settled before, and leaves a rejected one in its queue.",
	Run: func(t *story) {
		ch, q, held := holding(t, series(1, 6)...)
		held[1].Ack()
		held[3].Requeue()
		held[4].AckUpTo()
		leaves(ch, q, "m4*", "m6*")
	},
}, {
	Name: "multiple-across-queues",
	Rule: "An ack with multiple covers gets and all the consumers of the channel.",
	Run: func(t *story) {
		ch, q1, _ := holding(t, "m1")
		q2 := ch.Queue("q2")
		ch.Put(q2, "m2")
		ch.Consume(q2, "c2").Next("m2")
		ch.Put(q1, "m3")
		ch.Consume(q1, "c1").Next("m3").AckUpTo()
		leaves(ch, q1)
		ch.Holds(q2)
	},
}, {
	Name: "multiple-stays-on-channel", Source: spec("domain delivery-tag, rule channel-local"),
	Rule: "An ack with multiple leaves the deliveries of other channels alone.",
	Run: func(t *story) {
		ch, q, _ := holding(t, "m1")
		other := ch.Sibling()
		other.PutAll(q, "m2", "m3")
		other.GetAll(q, "m2", "m3")[1].AckUpTo()
		other.Close()
		leaves(ch, q, "m1*")
	},
}, {
	Name: "multiple-deep",
	Rule: "One ack with multiple settles a thousand deliveries.",
	Run: func(t *story) {
		ch, q := queueWith(t, series(1, 1001)...)
		ch.Consume(q, "c1").Receives(series(1, 1001)...)[999].AckUpTo()
		leaves(ch, q, "m1001*")
	},
}, {
	Name: "zero-means-all",
	Rule: "Tag 0 with multiple settles everything outstanding, and nothing that comes later.",
	Run: func(t *story) {
		ch, q, _ := holding(t, "m1", "m2")
		ch.Send(&wire.BasicAck{Multiple: true})
		ch.Put(q, "m3")
		ch.Get(q, "m3")
		leaves(ch, q, "m3*")
	},
}, {
	Name: "zero-with-nothing-outstanding", On: classic,
	Rule: "Tag 0 with multiple is harmless when nothing is outstanding.",
	Run:  func(t *story) { t.Channel().Send(&wire.BasicAck{Multiple: true}) },
}, {
	Name: "zero-alone", On: classic, Source: observed,
	Rule: "Tag 0 without multiple is a channel error 406, and settles nothing.",
	Run: func(t *story) {
		ch, q, _ := holding(t, "m1")
		refusesTag(ch, &wire.BasicAck{})
		ch.Holds(q, "m1*")
	},
}, {
	Name: "unknown-tag", On: classic, Source: spec("basic.ack, rule exists"),
	Rule: "An ack of a tag that was never given is a channel error 406, even if its low 32 bits were.",
	Run: func(t *story) {
		ch, _, held := holding(t, "m1")
		refusesTag(ch, &wire.BasicAck{DeliveryTag: held[0].Tag + 1<<32})
		refusesTag(ch, &wire.BasicAck{DeliveryTag: 1})
	},
}, {
	Name: "unknown-tag-multiple", On: classic, Source: spec("basic.ack, rule exists"),
	Rule: "An unknown tag is a channel error 406 with multiple too; RabbitMQ then settles nothing.",
	Run: func(t *story) {
		ch, q, held := holding(t, "m1")
		refusesTag(ch, &wire.BasicAck{DeliveryTag: held[0].Tag + 1, Multiple: true})
		if t.Strict {
			ch.Holds(q, "m1*")
		}
	},
}, {
	Name: "twice", Source: spec("basic.ack, rule exists"),
	Rule: "A second ack of one tag is a channel error 406; the first stands.",
	Run: func(t *story) {
		ch, q, held := holding(t, "m1", "m2")
		held[0].Ack()
		refusesTag(ch, &wire.BasicAck{DeliveryTag: held[0].Tag})
		ch.Holds(q, "m2*")
	},
}, {
	Name: "covered-by-multiple", On: classic, Source: spec("basic.ack, rule exists"),
	Rule: "An ack of a tag that an earlier multiple covered is a channel error 406.",
	Run: func(t *story) {
		ch, _, held := holding(t, "m1", "m2", "m3")
		held[1].AckUpTo()
		refusesTag(ch, &wire.BasicAck{DeliveryTag: held[0].Tag})
	},
}, {
	Name: "multiple-of-settled-tag", On: classic, Source: observed,
	Rule: "An ack with multiple of a settled tag is a channel error 406, though earlier ones are outstanding.",
	Run: func(t *story) {
		ch, _, held := holding(t, "m1", "m2", "m3")
		held[1].Ack()
		refusesTag(ch, &wire.BasicAck{DeliveryTag: held[1].Tag, Multiple: true})
	},
}, {
	Name: "no-ack-delivery", Source: spec("basic.ack, rule exists"),
	Rule: "An ack of a no-ack delivery is a channel error 406.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1")
		refusesTag(ch, &wire.BasicAck{DeliveryTag: ch.Subscribe(noAckConsumer(q, "c1")).Next("m1").Tag}, accepted)
	},
}, {
	Name: "other-channel", On: classic, Source: spec("domain delivery-tag, rule channel-local"),
	Rule: "An ack of another channel's tag is a channel error 406, and settles nothing.",
	Run: func(t *story) {
		ch, q, held := holding(t, "m1")
		refusesTag(ch.Sibling(), &wire.BasicAck{DeliveryTag: held[0].Tag})
		leaves(ch, q, "m1*")
	},
}}}

var basicReject = group{Path: "basic/reject", Source: spec("basic.reject"), On: both, Cases: []testCase{{
	Name: "discard",
	Rule: "A reject without requeue removes its own message for good, and no other.",
	Run: func(t *story) {
		ch, q, held := holding(t, "m1", "m2", "m3")
		held[1].Discard()
		leaves(ch, q, "m1*", "m3*")
	},
}, {
	Name: "requeue",
	Rule: "A reject with requeue makes its own message ready again, and no other.",
	Run: func(t *story) {
		_, q, held := holding(t, "m1", "m2", "m3")
		held[1].Requeue()
		t.Channel().Holds(q, "m2*")
	},
}, {
	Name: "wakes-waiting-consumer",
	Rule: "A requeued message goes straight to a consumer that is waiting.",
	Run: func(t *story) {
		_, q, held := holding(t, "m1")
		consumer := t.Channel().Consume(q, "c1")
		held[0].Requeue()
		consumer.Next("m1*")
	},
}, {
	Name: "discard-after-redelivery",
	Rule: "A message that was redelivered can be discarded like any other.",
	Run: func(t *story) {
		ch, q, _ := holding(t, "m1")
		ch.Close()
		ch.Get(q, "m1*").Discard()
		leaves(ch, q)
	},
}, {
	Name: "unknown-tag", On: classic, Source: errata(21),
	Rule: "A reject of an unknown or settled tag is a channel error 406.",
	Run: func(t *story) {
		ch, q, held := holding(t, "m1")
		held[0].Ack()
		refusesTag(ch, &wire.BasicReject{DeliveryTag: held[0].Tag, Requeue: true})
		refusesTag(ch, &wire.BasicReject{DeliveryTag: 7})
		ch.Holds(q)
	},
}, {
	Name: "then-ack", On: classic, Source: spec("basic.ack, rule exists"),
	Rule: "An ack of a tag that was rejected is a channel error 406, and does not remove the message.",
	Run: func(t *story) {
		ch, q, held := holding(t, "m1")
		held[0].Requeue()
		refusesTag(ch, &wire.BasicAck{DeliveryTag: held[0].Tag})
		ch.Holds(q, "m1*")
	},
}}}

var basicNack = group{Path: "basic/nack", Source: page("nack"), Needs: feature.Nack, On: both, Cases: []testCase{{
	Name: "single",
	Rule: "Without multiple, a nack requeues or discards its own message alone.",
	Run: func(t *story) {
		ch, q, held := holding(t, "m1", "m2", "m3")
		ch.Send(&wire.BasicNack{DeliveryTag: held[1].Tag, Requeue: true})
		ch.Send(&wire.BasicNack{DeliveryTag: held[2].Tag})
		ch.Holds(q, "m2*")
		leaves(ch, q, "m1*")
	},
}, {
	Name: "multiple-requeue",
	Rule: "With multiple and requeue, everything up to the tag goes back, in order, and nothing later.",
	Run: func(t *story) {
		ch, q, held := holding(t, "m1", "m2", "m3", "m4")
		ch.Send(&wire.BasicNack{DeliveryTag: held[2].Tag, Multiple: true, Requeue: true})
		ch.Holds(q, "m1*", "m2*", "m3*")
	},
}, {
	Name: "multiple-discard",
	Rule: "With multiple and no requeue, everything up to the tag is removed, and nothing later.",
	Run: func(t *story) {
		ch, q, held := holding(t, "m1", "m2", "m3", "m4")
		ch.Send(&wire.BasicNack{DeliveryTag: held[2].Tag, Multiple: true})
		leaves(ch, q, "m4*")
	},
}, {
	Name: "multiple-over-gaps",
	Rule: "A nack with multiple does not bring back what was acknowledged or discarded before.",
	Run: func(t *story) {
		ch, q, held := holding(t, "m1", "m2", "m3", "m4")
		held[1].Ack()
		held[2].Discard()
		ch.Send(&wire.BasicNack{DeliveryTag: held[3].Tag, Multiple: true, Requeue: true})
		ch.Holds(q, "m1*", "m4*")
	},
}, {
	Name: "multiple-across-queues",
	Rule: "A nack with multiple returns each message to its own queue.",
	Run: func(t *story) {
		ch, q1, _ := holding(t, "m1")
		q2 := ch.Queue("q2")
		ch.Put(q2, "m2")
		ch.Send(&wire.BasicNack{DeliveryTag: ch.Get(q2, "m2").Tag, Multiple: true, Requeue: true})
		ch.Holds(q1, "m1*")
		ch.Holds(q2, "m2*")
	},
}, {
	Name: "zero-means-all",
	Rule: "Tag 0 with multiple returns all of two hundred outstanding deliveries, in order.",
	Run: func(t *story) {
		ch, q := queueWith(t, series(1, 200)...)
		consumer := ch.Consume(q, "c1")
		consumer.Receives(series(1, 200)...)
		ch.Send(&wire.BasicNack{Multiple: true, Requeue: true})
		consumer.Receives(again(series(1, 200))...)
	},
}, {
	Name: "unknown-tag", On: classic,
	Rule: "A nack of an unknown or settled tag is a channel error 406, with multiple too.",
	Run: func(t *story) {
		ch, _, held := holding(t, "m1")
		ch.Send(&wire.BasicNack{DeliveryTag: held[0].Tag})
		refusesTag(ch, &wire.BasicNack{DeliveryTag: held[0].Tag})
		refusesTag(ch, &wire.BasicNack{DeliveryTag: 7, Multiple: true, Requeue: true})
	},
}}}

var basicRecover = group{Path: "basic/recover", Source: spec("basic.recover"), Needs: feature.Recover, On: both, Cases: []testCase{{
	Name: "redelivers", Source: spec("basic.recover, rule 01"),
	Rule: "A recover sends every unacknowledged message again, flagged as redelivered, each time it is asked.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1", "m2", "m3")
		consumer := ch.Consume(q, "c1")
		consumer.Receives("m1", "m2", "m3")[1].Ack()
		for range 2 {
			ch.Call(&wire.BasicRecover{Requeue: true})
			for _, m := range consumer.ReceivesInAnyOrder("m1*", "m3*") {
				m.Flagged()
			}
		}
	},
}, {
	Name: "stays-on-channel",
	Rule: "A recover returns what was got on its channel, and nothing of other channels.",
	Run: func(t *story) {
		other, q, _ := holding(t, "m1")
		ch := other.Sibling()
		ch.Put(q, "m2")
		ch.Get(q, "m2")
		ch.Call(&wire.BasicRecover{Requeue: true})
		ch.Holds(q, "m2*")
	},
}, {
	Name: "voids-tags", On: classic, Source: observed,
	Rule: "After a recover the old tags are unknown.",
	Run: func(t *story) {
		ch, _, held := holding(t, "m1")
		ch.Call(&wire.BasicRecover{Requeue: true})
		refusesTag(ch, &wire.BasicAck{DeliveryTag: held[0].Tag})
	},
}, {
	Name: "nothing-outstanding", On: classic,
	Rule: "A recover with nothing outstanding is answered, and brings back nothing that was settled.",
	Run: func(t *story) {
		ch, q, held := holding(t, "m1")
		held[0].Ack()
		ch.Call(&wire.BasicRecover{Requeue: true})
		ch.Holds(q)
	},
}, {
	Name: "async", On: classic, Source: spec("basic.recover-async"),
	Rule: "recover-async requeues like recover, and has no reply.",
	Run: func(t *story) {
		ch, q, _ := holding(t, "m1")
		ch.Send(&wire.BasicRecoverAsync{Requeue: true})
		ch.Holds(q, "m1*")
	},
}, {
	Name: "without-requeue", On: classic, Source: spec("basic.recover, field requeue"),
	Rule: "Without requeue, a recover either resends to the same consumer or, as in RabbitMQ, is refused with 540.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1")
		consumer := ch.Consume(q, "c1")
		consumer.Next("m1")
		if ch.AnswersEither(&wire.BasicRecover{}, wire.NotImplemented, accepted) == accepted {
			consumer.Next("m1*")
		}
	},
}}}
