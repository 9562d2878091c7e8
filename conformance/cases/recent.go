package cases

import (
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
)

// The cases in this file are about what only releases after the default profile's have.

func countingFailures(t *story) *channel {
	onlyIf(t, t.Profile.ClassicCountsFailures, "count of failed deliveries in classic queues")
	return t.Channel()
}

var deadLetterFailures = group{Path: "dead-letter/failures", Source: observed, Needs: feature.DeadLetter, On: both, Cases: []testCase{{
	Name: "reject-counts", Needs: feature.Nack,
	Rule: "From RabbitMQ 4.3 on, a classic queue flags a dead letter as redelivered after a reject, and not after a nack.",
	Run: func(t *story) {
		ch := countingFailures(t)
		q, dead := deadLettering(ch)
		ch.Fill(q, "m1", "m2")
		ch.Get(q, "m1").Discard()
		ch.Take(dead, "m1").Redelivery(true)
		ch.Send(&wire.BasicNack{DeliveryTag: ch.Get(q, "m2").Tag})
		ch.Take(dead, "m2").Redelivery(false)
	},
}, {
	Name: "waiting-consumer",
	Rule: "From RabbitMQ 4.3 on, a rejected message that a classic queue hands straight to a waiting consumer is not flagged.",
	Run: func(t *story) {
		ch := countingFailures(t)
		q, dead := deadLettering(ch)
		waiting := ch.Sibling().Consume(dead, "c1")
		ch.Put(q, "m1")
		ch.Get(q, "m1").Discard()
		waiting.Next("m1").Redelivery(false)
	},
}, {
	Name: "into-quorum", On: classic, Needs: feature.Quorum | feature.Nack,
	Rule: "From RabbitMQ 4.3 on, a quorum queue shows the rejects and ended channels that a dead letter met in a classic queue.",
	Run: func(t *story) {
		ch := countingFailures(t)
		dead := ch.Queue("dead", "x-queue-type", "quorum")
		q := ch.Queue("q", deadLetterTo(dead)...)
		ch.Put(q, "m1")
		ch.Get(q, "m1").Requeue()
		ch.Send(&wire.BasicNack{DeliveryTag: ch.Get(q, "m1*").Tag, Requeue: true})
		holder := ch.Sibling()
		holder.Get(q, "m1*")
		holder.Close()
		ch.Get(q, "m1*").Discard()
		ch.Take(dead, "m1*").Header("x-delivery-count", 3).Header("x-acquired-count", 3)
	},
}}}

var modulusHash = group{Path: "routing/modulus-hash", Source: observed, Needs: feature.Confirms, Cases: []testCase{{
	Name: "one-queue-for-each-key",
	Rule: "From RabbitMQ 4.3 on, an x-modulus-hash exchange sends a message to one bound queue, the same one for each key.",
	Run: func(t *story) {
		onlyIf(t, t.Profile.ModulusHashExchange, "exchange type "+topology.ModulusHash)
		ch := t.Channel().Confirm()
		x := ch.Exchange("x", topology.ModulusHash)
		chosen, other := ch.BoundQueue("a", x, "ignored"), ch.BoundQueue("b", x, "ignored")
		for _, label := range series(1, 4) {
			ch.Publish(x, "k", label)
		}
		if ch.Acked(); ch.Declare(passiveQueue(chosen)).MessageCount == 0 {
			chosen, other = other, chosen
		}
		ch.Holds(chosen, series(1, 4)...)
		ch.Empty(other)
	},
}}}
