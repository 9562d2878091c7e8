package cases

import (
	"github.com/conform/conform/internal/amqp/wire"
)

var queuePurge = group{Path: "queue/purge", Source: spec("queue.purge"), On: both, Cases: []testCase{{
	Name: "empties",
	Rule: "A purge removes and counts the ready messages of that queue alone, which then takes new ones.",
	Run: func(t *story) {
		ch := t.Channel()
		x := ch.Exchange("x", "fanout")
		q, other := ch.BoundQueue("q", x, ""), ch.BoundQueue("other", x, "")
		ch.Publish(x, "", "m1")
		ch.Publish(x, "", "m2", persistent)
		ch.Count(q, 2)
		ch.Replies(&wire.QueuePurge{Queue: q}, &wire.QueuePurgeOk{MessageCount: 2})
		ch.Replies(&wire.QueuePurge{Queue: q}, &wire.QueuePurgeOk{})
		ch.Publish(x, "", "m3")
		ch.Holds(q, "m3")
		ch.Holds(other, "m1", "m2", "m3")
	},
}, {
	Name: "spares-unacked", Source: spec("queue.purge, rule 02"),
	Rule: "A purge neither counts nor removes messages that await acknowledgement.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1", "m2", "m3")
		held := ch.GetAll(q, "m1", "m2")
		ch.Replies(&wire.QueuePurge{Queue: q}, &wire.QueuePurgeOk{MessageCount: 1})
		held[0].Ack()
		ch.Close()
		ch.Holds(q, "m2*")
	},
}, {
	Name: "takes-requeued",
	Rule: "A purge also removes messages that had been delivered and put back.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1", "m2")
		ch.Get(q, "m1")
		ch.Close()
		ch.Count(q, 2)
		ch.Replies(&wire.QueuePurge{Queue: q}, &wire.QueuePurgeOk{MessageCount: 2})
		ch.Holds(q)
	},
}, {
	Name: "missing", Source: spec("queue.purge, rule must-exist"), On: classic,
	Rule: "Purging a missing queue is a channel error 404.",
	Run:  func(t *story) { t.Channel().Answers(&wire.QueuePurge{Queue: t.Name("q")}, wire.NotFound) },
}, {
	Name: "no-wait", Source: spec("domain no-wait"), On: classic,
	Rule: "With no-wait the queue is purged and no reply is sent.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1")
		ch.Send(&wire.QueuePurge{Queue: q, NoWait: true})
		ch.Holds(q)
	},
}}}

var queueDelete = group{Path: "queue/delete", Source: spec("queue.delete"), Cases: []testCase{{
	Name: "counts-messages", On: both,
	Rule: "A delete reports how many messages went with the queue, which is then gone.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1", "m2", "m3")
		ch.Replies(&wire.QueueDelete{Queue: q}, &wire.QueueDeleteOk{MessageCount: 3})
		ch.Answers(passiveQueue(q), wire.NotFound)
	},
}, {
	Name: "missing", Source: spec("queue.delete, rule must-exist"),
	Rule: "Deleting a missing queue succeeds in RabbitMQ; the specification says 404.",
	Run: func(t *story) {
		t.Channel().Answers(&wire.QueueDelete{Queue: t.Name("q")}, accepted, bySpecAlone(t, wire.NotFound)...)
	},
}, {
	Name: "name-starts-afresh", On: both,
	Rule: "A queue declared under a deleted one's name has none of its messages or bindings.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1")
		x := ch.Exchange("x", "fanout")
		ch.Bind(q, x, "")
		ch.Call(&wire.QueueDelete{Queue: q})
		fresh := t.Channel()
		fresh.Queue("q")
		fresh.Publish(x, "", "m2")
		fresh.Holds(q)
	},
}, {
	Name: "old-channel-reaches-new-queue", Source: section("4.4"), On: both,
	Rule: "A channel that published to a queue reaches its successor after someone else deletes and declares it.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1")
		other := t.Channel()
		other.Call(&wire.QueueDelete{Queue: q})
		other.Queue("q")
		ch.Put(q, "m2")
		other.Holds(q, "m2")
	},
}, {
	Name: "if-empty", Source: spec("queue.delete, rule not-empty"),
	Rule: "With if-empty, a queue is refused with 406 for as long as it has a message.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1")
		ch.Answers(&wire.QueueDelete{Queue: q, IfEmpty: true}, wire.PreconditionFailed)
		ch.Holds(q, "m1")
		ch.Call(&wire.QueueDelete{Queue: q, IfEmpty: true})
		ch.Answers(passiveQueue(q), wire.NotFound)
	},
}, {
	Name: "if-unused", Source: spec("queue.delete, rule in-use"),
	Rule: "With if-unused, a queue is refused with 406 for as long as it has a consumer, who is not disturbed.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		consumer := t.Channel().Consume(q, "c1")
		ch.Answers(&wire.QueueDelete{Queue: q, IfUnused: true}, wire.PreconditionFailed)
		ch.Put(q, "m1")
		consumer.Works("m1")
		consumer.Cancel()
		ch.Fill(q, "m2")
		ch.Replies(&wire.QueueDelete{Queue: q, IfUnused: true}, &wire.QueueDeleteOk{MessageCount: 1})
	},
}, {
	Name: "no-wait", Source: spec("domain no-wait"),
	Rule: "With no-wait the queue is deleted and no reply is sent.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Send(&wire.QueueDelete{Queue: q, NoWait: true})
		ch.Answers(passiveQueue(q), wire.NotFound)
	},
}, {
	Name: "late-settlement", Source: observed, On: both,
	Rule: "Acknowledging or requeueing a delivery from a deleted queue is harmless, also to its successor.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1", "m2")
		held, other := ch.GetAll(q, "m1", "m2"), t.Channel()
		other.Call(&wire.QueueDelete{Queue: q})
		other.Fill(other.Queue("q"), "m3")
		held[0].Ack()
		held[1].Requeue()
		ch.Fence()
		other.Holds(q, "m3")
	},
}}}
