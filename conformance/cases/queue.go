package cases

import (
	"strings"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

// refusesQueueChange declares a queue with a message, and expects 406 for the changed declaration.
func refusesQueueChange(t *story, change func(*wire.QueueDeclare), bySpec ...answer) {
	ch, q := queueWith(t, "m1")
	changed := t.Declaration("q")
	change(changed)
	ch.Answers(changed, wire.PreconditionFailed, bySpecAlone(t, append(bySpec, anyChannelError)...)...)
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
	Name: "passive-ignores-fields", Source: spec("queue.declare, field passive"), Needs: feature.PassiveByName,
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
		distinctNames(t, "queue-name", first, second)
		ch.Declare(passiveQueue(first))
		ch.Put(first, "m1")
		ch.Holds(second)
		ch.Holds(first, "m1")
		t.Demand("queue-name", !t.Strict || strings.HasPrefix(second, "amq.gen-"), "a name that starts with amq.gen-", wire.FormatValue(second))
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
	Name: "longest-name", Source: page("queues#names"), On: both, Needs: feature.OddNames,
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
	Name: "unicode-name", Source: page("queues#names"), On: both, Needs: feature.OddNames,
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
}, {
	Name: "none-to-delete", Source: observed,
	Rule: "A delete with an empty name on a channel that has declared no queue is refused with 404.",
	Run:  func(t *story) { t.Channel().Answers(&wire.QueueDelete{}, wire.NotFound) },
}}}
