package cases

import (
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/feature"
	"github.com/conform/conform/internal/wire"
)

// refusesQueueChange declares a queue with a message, and expects 406 for the changed declaration.
func refusesQueueChange(t *story, change func(*wire.QueueDeclare), bySpec ...answer) {
	ch, q := queueWith(t, "m1")
	changed := t.Declaration("q")
	change(changed)
	ch.Answers(changed, wire.PreconditionFailed, append(bySpec, anyChannelError)...)
	ch.Holds(q, "m1")
}

var queueDeclare = group{Path: "queue/declare", Source: spec("queue.declare, rule equivalent"), Cases: []testCase{{
	Name: "new", Source: spec("queue.declare-ok"), On: both,
	Rule: "A new queue is reported under its name with no messages or consumers, and is visible to others at once.",
	Run: func(t *story) {
		other, empty := t.Channel(), &wire.QueueDeclareOk{Queue: t.Name("q")}
		t.Channel().Replies(t.Declaration("q"), empty)
		other.Replies(passiveQueue(t.Name("q")), empty)
	},
}, {
	Name: "again-keeps-contents", On: both,
	Rule: "An equal declaration reports the queue's messages, and keeps them and its bindings.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1", "m2")
		x := ch.Exchange("x", "fanout")
		ch.Bind(q, x, "")
		t.Channel().Replies(t.Declaration("q"), &wire.QueueDeclareOk{Queue: q, MessageCount: 2})
		ch.Publish(x, "", "m3")
		ch.Holds(q, "m1", "m2", "m3")
	},
}, {
	Name: "counts-ready-only", Source: spec("domain message-count"), On: both,
	Rule: "The message count leaves out messages that await acknowledgement.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1", "m2", "m3")
		ch.Get(q, "m1")
		ch.Count(q, 2)
		ch.Consume(q, "c1").Receives("m2", "m3")
		ch.Count(q, 0)
	},
}, {
	Name: "counts-consumers", Source: spec("queue.declare-ok, field consumer-count"), On: both,
	Rule: "The consumer count follows consumers on all connections as they come and go.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		first, other := ch.Consume(q, "c1"), t.Channel()
		ch.Consume(q, "c2")
		other.Consume(q, "c1")
		ch.Consumers(q, 3)
		first.Cancel()
		ch.Consumers(q, 2)
		other.Conn().Drop()
		ch.Consumers(q, 1)
	},
}, {
	Name: "passive-missing", Source: spec("queue.declare, rule passive"),
	Rule: "A passive declare of a missing queue is a channel error 404, and creates nothing.",
	Run: func(t *story) {
		ch := t.Channel()
		ch.Answers(passiveQueue(t.Name("q")), wire.NotFound)
		ch.Answers(&wire.BasicGet{Queue: t.Name("q")}, wire.NotFound)
	},
}, {
	Name: "passive-ignores-fields", Source: spec("queue.declare, field passive"),
	Rule: "A passive declare looks at the name alone, and changes nothing.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Declare(&wire.QueueDeclare{Queue: q, Passive: true, Exclusive: true, AutoDelete: true, Arguments: wire.NewTable("x-max-length", 0)})
		t.Channel().Holds(q)
	},
}, {
	Name: "passive-no-wait-missing", Source: errata(9),
	Rule: "A passive declare with no-wait still raises 404 for a missing queue.",
	Run: func(t *story) {
		ch := t.Channel()
		ch.Send(&wire.QueueDeclare{Queue: t.Name("q"), Passive: true, NoWait: true})
		ch.Fails(wire.NotFound)
	},
}, {
	Name: "other-durability",
	Rule: "Declaring a durable queue again as transient is a channel error; RabbitMQ says 406.",
	Run:  func(t *story) { refusesQueueChange(t, func(q *wire.QueueDeclare) { q.Durable = false }) },
}, {
	Name: "other-auto-delete", Needs: feature.AutoDelete,
	Rule: "Declaring a queue again as auto-delete is refused with 406; the specification also lets the flag be ignored.",
	Run:  func(t *story) { refusesQueueChange(t, func(q *wire.QueueDeclare) { q.AutoDelete = true }, accepted) },
}, {
	Name: "reserved-prefix", Source: spec("queue.declare, rule reserved"),
	Rule: "A new queue whose name starts with amq. is refused with 403.",
	Run: func(t *story) {
		t.Channel().Answers(&wire.QueueDeclare{Queue: "amq." + t.Name("q"), Durable: true}, wire.AccessRefused)
	},
}, {
	Name: "server-named", Source: spec("queue.declare, rule default-name"),
	Rule: "An empty name gets a new, unique name each time, which works like any other; RabbitMQ's start with amq.gen-.",
	Run: func(t *story) {
		ch := t.Channel()
		first, second := ch.Declare(&wire.QueueDeclare{Durable: true}).Queue, ch.Declare(&wire.QueueDeclare{Durable: true}).Queue
		t.Expect("queue-name", second, And(Not(BeEmpty()), Not(Equal(first))))
		if t.Strict {
			t.Expect("queue-name", second, HavePrefix("amq.gen-"))
		}
		ch.Declare(passiveQueue(first))
		ch.Put(first, "m1")
		ch.Holds(second)
		ch.Holds(first, "m1")
	},
}, {
	Name: "no-wait", Source: spec("domain no-wait"), On: both,
	Rule: "With no-wait the queue is created, in time for the next publish, and no reply is sent.",
	Run: func(t *story) {
		ch, request := t.Channel(), t.Declaration("q")
		request.NoWait = true
		ch.Send(request)
		ch.Put(request.Queue, "m1")
		ch.Holds(request.Queue, "m1")
	},
}, {
	Name: "transient", Source: page("queues#durability"),
	Rule: "A transient, non-exclusive queue outlives its connection. RabbitMQ 4.3 refuses one with 541.",
	Run: func(t *story) {
		ch, request := t.Channel(), &wire.QueueDeclare{Queue: t.Name("q")}
		if !t.Profile.TransientQueues {
			ch.Answers(request, wire.InternalError)
			return
		}
		ch.Fill(ch.Declare(request).Queue, "m1")
		ch.Conn().Goodbye()
		ch.Holds(request.Queue, "m1")
	},
}, {
	Name: "longest-name", Source: page("queues#names"), On: both,
	Rule: "A queue name may be 255 bytes long, and its last byte matters.",
	Run: func(t *story) {
		ch, request := t.Channel(), t.Declaration("")
		request.Queue = t.LongName("n", 255)
		q := ch.Declare(request).Queue
		ch.Put(q[:254], "m1")
		ch.Put(q, "m2")
		ch.Holds(q, "m2")
	},
}, {
	Name: "unicode-name", Source: page("queues#names"), On: both,
	Rule: "A queue name may hold any UTF-8, spaces and slashes included, and is not normalised.",
	Run: func(t *story) {
		ch := t.Channel()
		composed, decomposed := ch.Queue("caf\u00e9 /队列#*"), ch.Queue("cafe\u0301 /队列#*")
		ch.Put(composed, "m1")
		ch.Holds(decomposed)
		ch.Holds(composed, "m1")
	},
}, {
	Name: "line-breaks-stripped", Source: observed,
	Rule: "Carriage returns and line feeds are taken out of a declared name.",
	Run: func(t *story) {
		t.Channel().Replies(t.Declaration("a\r\nb"), &wire.QueueDeclareOk{Queue: t.Name("ab")})
	},
}, {
	Name: "concurrent", Source: section("4.4"), On: both,
	Rule: "Connections that declare one name at the same moment all get the same queue.",
	Run: func(t *story) {
		channels, q := []*channel{t.Channel(), t.Channel(), t.Channel()}, t.Name("q")
		for _, ch := range channels {
			ch.Send(t.Declaration("q"))
		}
		for _, ch := range channels {
			ch.Expect(wire.IDQueueDeclareOk)
		}
		for i, label := range series(1, 3) {
			channels[i].Put(q, label)
		}
		channels[0].HoldsInAnyOrder(q, series(1, 3)...)
	},
}}}

// comparesArgument expects 406 when a queue is declared again with the argument changed or left out.
func comparesArgument(name string, needs feature.Set, on queueTypes, key string, value, other any) testCase {
	return testCase{
		Name: "other-" + name, Needs: needs, On: on,
		Rule: "Declaring a queue again is refused with 406 if " + key + " is changed, added or left out.",
		Run: func(t *story) {
			ch := t.Channel()
			ch.Queue("q", key, value)
			ch.Answers(t.Declaration("q", key, other), wire.PreconditionFailed)
			ch.Answers(t.Declaration("q"), wire.PreconditionFailed)
			ch.Queue("q", key, value)
			ch.Queue("plain")
			ch.Answers(t.Declaration("plain", key, value), wire.PreconditionFailed)
		},
	}
}

var queueArguments = group{Path: "queue/arguments", Source: page("queues#property-equivalence"), Cases: []testCase{
	comparesArgument("ttl", feature.TTL, both, "x-message-ttl", 60_000, 60_001),
	comparesArgument("expires", feature.QueueExpiry, classic, "x-expires", 600_000, 600_001),
	comparesArgument("max-length", feature.MaxLength, both, "x-max-length", 5, 6),
	comparesArgument("max-length-bytes", feature.MaxLength, classic, "x-max-length-bytes", 500, 501),
	comparesArgument("overflow", feature.MaxLength, classic, "x-overflow", "reject-publish", "drop-head"),
	comparesArgument("dead-letter-exchange", feature.DeadLetter, classic, "x-dead-letter-exchange", "conform-a", "conform-b"),
	comparesArgument("max-priority", feature.Priority, classic, "x-max-priority", 5, 6),
	comparesArgument("single-active-consumer", feature.SingleActiveConsumer, classic, "x-single-active-consumer", true, false),
	comparesArgument("delivery-limit", 0, quorum, "x-delivery-limit", 5, 6),
	{
		Name: "other-dead-letter-key", Needs: feature.DeadLetter,
		Rule: "Declaring a queue again with another x-dead-letter-routing-key is refused with 406.",
		Run: func(t *story) {
			ch := t.Channel()
			ch.Queue("q", deadLetterTo(t.Name("a"))...)
			ch.Answers(t.Declaration("q", deadLetterTo(t.Name("b"))...), wire.PreconditionFailed)
		},
	}, {
		Name: "order-is-free", Needs: feature.TTL | feature.MaxLength,
		Rule: "The order of the arguments does not matter to equivalence.",
		Run: func(t *story) {
			ch := t.Channel()
			ch.Queue("q", "x-max-length", 5, "x-message-ttl", forever)
			ch.Queue("q", "x-message-ttl", forever, "x-max-length", 5)
		},
	}, {
		Name: "integer-width", Needs: feature.MaxLength | feature.Confirms, On: both,
		Rule: "An integer argument has the same effect, and is equivalent, in every width.",
		Run: func(t *story) {
			ch := t.Channel()
			q := ch.Queue("q", "x-max-length", int8(2))
			for _, two := range []any{uint8(2), int16(2), uint16(2), int32(2), uint32(2), int64(2)} {
				ch.Queue("q", "x-max-length", two)
			}
			ch.Confirm().PutAll(q, "m1", "m2", "m3")
			ch.Acked()
			ch.Holds(q, "m2", "m3")
		},
	}, {
		Name: "unknown-ignored", On: both,
		Rule: "Arguments that the broker does not know are accepted, and not compared.",
		Run: func(t *story) {
			ch := t.Channel()
			ch.Queue("q", "x-colour", "red", "owner", wire.NewTable("team", wire.Array{"a", 1.5}))
			ch.Queue("q", "x-colour", "blue")
			ch.Queue("q")
		},
	}, {
		Name: "unknown-queue-type", Source: page("queues#optional-arguments"), Needs: feature.Quorum,
		Rule: "An unknown x-queue-type is refused with 406.",
		Run:  func(t *story) { refusesArguments(t, "x-queue-type", "no-such", 1) },
	}, {
		Name: "explicit-classic", Source: page("vhosts#default-queue-type"), Needs: feature.Quorum,
		Rule: "x-queue-type classic is equivalent to no type at all.",
		Run: func(t *story) {
			ch := t.Channel()
			ch.Queue("implicit")
			ch.Queue("implicit", "x-queue-type", "classic")
			ch.Queue("explicit", "x-queue-type", "classic")
			ch.Queue("explicit")
		},
	}, {
		Name: "queue-mode", Source: page("lazy-queues"),
		Rule: "Before RabbitMQ 4.3, x-queue-mode lazy is accepted and an unknown mode refused with 406.",
		Run: func(t *story) {
			onlyIf(t, t.Profile.LegacyQueueArguments, "settled rule for x-queue-mode")
			ch := t.Channel()
			ch.Holds(ch.Queue("lazy", "x-queue-mode", "lazy"))
			ch.Answers(t.Declaration("q", "x-queue-mode", "idle"), wire.PreconditionFailed)
		},
	}, {
		Name: "queue-version", Source: page("classic-queues"),
		Rule: "x-queue-version 2 is accepted and 3 refused with 406. From RabbitMQ 4.3 on, so is 1.",
		Run: func(t *story) {
			ch := t.Channel()
			ch.Queue("two", "x-queue-version", 2)
			ch.Answers(t.Declaration("three", "x-queue-version", 3), wire.PreconditionFailed)
			ch.Answers(t.Declaration("one", "x-queue-version", 1), acceptedIf(t.Profile.LegacyQueueArguments, wire.PreconditionFailed))
		},
	}, {
		Name: "master-locator", Source: page("deprecated-features"),
		Rule: "x-queue-master-locator is accepted before RabbitMQ 4.3, which refuses it with 541.",
		Run: func(t *story) {
			request := t.Declaration("q", "x-queue-master-locator", "client-local")
			t.Channel().Answers(request, acceptedIf(t.Profile.LegacyQueueArguments, wire.InternalError))
		},
	},
}}

var queueCurrent = group{Path: "queue/current", Source: spec("domain queue-name"), Cases: []testCase{{
	Name: "last-declared",
	Rule: "An empty name in get, consume, purge and delete means the queue last declared on the channel.",
	Run: func(t *story) {
		ch := t.Channel()
		earlier, q := ch.Queue("earlier"), ch.Queue("q")
		ch.Fill(q, "m1", "m2")
		ch.Take("", "m1")
		ch.Replies(&wire.QueuePurge{}, &wire.QueuePurgeOk{MessageCount: 1})
		ch.Put(q, "m3")
		consumer := ch.Consume("", "c1")
		consumer.Works("m3")
		consumer.Cancel()
		ch.Call(&wire.QueueDelete{})
		ch.Declare(passiveQueue(earlier))
		ch.Answers(passiveQueue(q), wire.NotFound)
	},
}, {
	Name: "per-channel",
	Rule: "Each channel has its own current queue.",
	Run: func(t *story) {
		ch, _ := queueWith(t, "m1")
		ch.Sibling().Queue("other")
		ch.Take("", "m1")
	},
}, {
	Name: "bind", Source: spec("queue.bind, field routing-key"),
	Rule: "A bind with an empty queue name binds the current queue, under its own name if the key is empty too.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		x := ch.Exchange("x", "direct")
		ch.Bind("", x, "k")
		ch.Bind("", x, "")
		ch.Publish(x, "k", "m1")
		ch.Publish(x, "", "m2")
		ch.Publish(x, q, "m3")
		ch.Holds(q, "m1", "m3")
	},
}, {
	Name: "none", Source: spec("queue.purge, rule queue-known"),
	Rule: "An empty name on a channel that has declared no queue is refused; RabbitMQ says 404.",
	Run: func(t *story) {
		ch, _ := queueWith(t)
		ch.Sibling().Answers(&wire.QueuePurge{}, wire.NotFound, wire.SyntaxError, wire.NotAllowed)
	},
}}}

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
	Run:  func(t *story) { t.Channel().Answers(&wire.QueueDelete{Queue: t.Name("q")}, accepted, wire.NotFound) },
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
