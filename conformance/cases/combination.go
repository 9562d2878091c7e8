package cases

import (
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

// workQueue puts a queue through the life of an ordinary work queue: confirmed publishes of several sizes,
// a prefetch window, repeated returns, and a handover to another consumer.
func workQueue(t *story, ch *channel, q string) {
	publisher := t.Channel().Confirm()
	x := publisher.Exchange("x", "direct")
	ch.Bind(q, x, "k")
	publisher.Publish(x, "k", "m1", mandatory, properties(everyProperty), sized(threeFrames))
	publisher.Publish(x, "unbound", "stray", mandatory)
	publisher.Publish(x, "k", "m2", mandatory, priority(4), sized(0))
	publisher.Returned("stray")
	publisher.Acked()

	worker := ch.Sibling().Prefetch(2)
	consumer := worker.Consume(q, "c1")
	held := consumer.Receives("m1", "m2")
	for range 3 {
		worker.Send(&wire.BasicNack{DeliveryTag: held[1].Tag, Multiple: true, Requeue: true})
		held = consumer.Receives("m1*", "m2*")
	}
	for _, label := range series(3, 5) {
		publisher.Publish(x, "k", label, priority(4))
	}
	publisher.Acked()
	worker.Quiet()
	held[1].AckUpTo()
	getsJust(consumer, "m3", "m4")[0].Ack()
	getsJust(consumer, "m5")

	heir := ch.Consume(q, "c1")
	worker.Close()
	heir.Receives("m4*", "m5*")[1].Tagged(2).AckUpTo()
	ch.Quiet()
}

// unaffectedBy runs the work queue with a feature switched on that never comes into play.
func unaffectedBy(name string, needs feature.Set, on queueTypes, arguments ...any) testCase {
	return testCase{
		Name: name, Needs: needs, About: needs.First(), On: on,
		Rule: "Confirms, returns, prefetch and redelivery work as ever in a queue with " + table(arguments...).String() + ".",
		Run: func(t *story) {
			ch := t.Channel()
			workQueue(t, ch, ch.Queue("q", arguments...))
		},
	}
}

var combinations = group{
	Path: "combination", Source: page("queues#optional-arguments"),
	Needs: feature.Confirms | feature.Mandatory | feature.Prefetch | feature.Nack,
	Cases: []testCase{
		unaffectedBy("ttl", feature.TTL|feature.QueueExpiry, both, "x-message-ttl", forever, "x-expires", forever),
		unaffectedBy("max-length", feature.MaxLength, both, "x-max-length", 4, "x-max-length-bytes", 2*threeFrames),
		unaffectedBy("reject-publish", feature.MaxLength, classic, "x-max-length", 3, "x-overflow", "reject-publish"),
		unaffectedBy("dead-letter", feature.DeadLetter, both, "x-dead-letter-exchange", ""),
		unaffectedBy("priority", feature.Priority, classic, "x-max-priority", 10),
		unaffectedBy("single-active-consumer", feature.SingleActiveConsumer, both, "x-single-active-consumer", true),
		unaffectedBy("delivery-limit", 0, quorum, "x-delivery-limit", 3),
		{
			Name: "temporary-queue", About: feature.ExclusiveQueue, Source: page("queues#temporary-queues"), Needs: feature.ExclusiveQueue | feature.AutoDelete,
			Rule: "Confirms, returns, prefetch and redelivery work as ever in a server-named, exclusive, auto-delete queue.",
			Run: func(t *story) {
				ch := t.Channel()
				q := ch.Declare(&wire.QueueDeclare{Exclusive: true, AutoDelete: true}).Queue
				workQueue(t, ch, q)
				t.Channel().Answers(passiveQueue(q), wire.ResourceLocked)
				ch.Conn().Goodbye()
				ch.QueueGoes(q)
			},
		},
	},
}
