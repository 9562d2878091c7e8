package cases

import (
	"fmt"

	"github.com/conform/conform/conformance/internal/script"
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

// slowLink is the time, in milliseconds, that the largest bodies are given to cross the network.
const slowLink = 30_000

var basicPublish = group{Path: "basic/publish", Source: spec("basic.publish"), Cases: []testCase{{
	Name: "missing-exchange", Source: spec("basic.publish, rule must-exist"),
	Rule: "Publishing to a missing exchange is a channel error 404.",
	Run: func(t *story) {
		ch := t.Channel()
		ch.Publish(t.Name("x"), "k", "m1")
		ch.Fails(wire.NotFound)
	},
}, {
	Name: "internal-exchange", Source: errata(26),
	Rule: "Publishing to an internal exchange is a channel error 403, and routes nothing.",
	Run: func(t *story) {
		ch, x := t.Channel(), t.Name("x")
		ch.Call(&wire.ExchangeDeclare{Exchange: x, Type: "fanout", Internal: true})
		q := ch.BoundQueue("q", x, "")
		ch.Publish(x, "", "m1")
		ch.Fails(wire.AccessRefused, anyChannelError)
		ch.Holds(q)
	},
}, {
	Name: "immediate", Source: unpromised(page("specification")),
	Rule: "The immediate flag is a connection error 540, even with a consumer waiting.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		t.Channel().Consume(q, "c1")
		ch.Put(q, "m1", func(p *script.Publication) { p.Immediate = true })
		ch.Fails(wire.NotImplemented)
	},
}, {
	Name: "order", Source: section("4.7"), On: both,
	Rule: "Two thousand messages from one channel arrive in order, none lost or doubled.",
	Run: func(t *story) {
		ch, q := queueWith(t, series(1, 1000)...)
		consumer := t.Channel().Subscribe(noAckConsumer(q, "c1"))
		ch.PutAll(q, series(1001, 2000)...)
		consumer.Receives(series(1, 2000)...)
	},
}, {
	Name: "order-across-persistence", Source: spec("basic, rule 08"), On: both,
	Rule: "Persistent and transient messages, large and small, keep their order.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		for i, label := range series(1, 12) {
			ch.Put(q, label, [][]option{{persistent, sized(threeFrames)}, {}, {persistent}, {sized(5000)}}[i%4]...)
		}
		ch.Holds(q, series(1, 12)...)
	},
}, {
	Name: "order-per-publisher", Source: section("4.7"), On: both,
	Rule: "With two publishers at once, each one's messages keep their order.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		publishers, due := []*channel{t.Channel(), t.Channel()}, [][]string{series(1, 30), series(31, 60)}
		for n := range 30 {
			publishers[0].Put(q, due[0][n])
			publishers[1].Put(q, due[1][n])
		}
		ch.Subscribe(noAckConsumer(q, "c1"))
		for len(due[0]) > 0 && len(due[1]) > 0 {
			if ch.AnyDelivery(due[0][0], due[1][0]).Label == due[0][0] {
				due[0] = due[0][1:]
			} else {
				due[1] = due[1][1:]
			}
		}
		ch.Consumer("c1").Receives(append(due[0], due[1]...)...)
	},
}, {
	Name: "equal-messages", Source: section("3.1.1"), On: both,
	Rule: "Messages with the same body and message-id are all kept.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		for range 3 {
			ch.Put(q, "m1", properties(wire.Properties{MessageID: "same"}))
		}
		ch.Holds(q, "m1", "m1", "m1")
	},
}, {
	Name: "binary-body", Source: section("3.1.1"),
	Rule: "A body is opaque: zero bytes, frame-end octets and whole frames in it arrive unchanged.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Put(q, "m1", func(p *script.Publication) {
			p.Body = join([]byte("\x00\xCE\r\n\xFF"), methodFrame(0, &wire.ConnectionClose{}), []byte(wire.ProtocolHeader+"\xCE\x00"))
		})
		ch.Holds(q, "m1")
	},
}, {
	Name: "large-body", Source: section("4.2.6.2"), On: both,
	Rule: "A body of two megabytes arrives intact, and again on redelivery.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Put(q, "m1", sized(2<<20+1), persistent)
		ch.Consume(q, "c1").Next("m1")
		ch.Close()
		ch.Holds(q, "m1*")
	},
}, {
	Name: "largest-body", Source: unpromised(page("configure#config-items")),
	Rule: "A body of the largest size (16 MiB, or 128 MiB before RabbitMQ 4.0) is accepted, and one byte more is 406.",
	Run: func(t *story) {
		ch, body := t.Channel(), make([]byte, t.Profile.BodyMax+1)
		t.Watch().Within(t.Scaled(slowLink), func() {
			ch.Put(t.Name("nowhere"), "largest", func(p *script.Publication) { p.Body = body[1:] })
			ch.Fence()
			ch.Put(t.Name("nowhere"), "too large", func(p *script.Publication) { p.Body = body })
			ch.Fails(wire.PreconditionFailed)
		})
	},
}}}

var basicReturn = group{Path: "basic/return", Source: spec("basic.publish, field mandatory"), Needs: feature.Mandatory, Cases: []testCase{{
	Name: "unknown-queue",
	Rule: "A mandatory message for a queue that does not exist is returned; RabbitMQ says 312.",
	Run: func(t *story) {
		ch := t.Channel()
		ch.Put(t.Name("nowhere"), "m1", mandatory)
		ch.Returned("m1")
	},
},
	returnsFrom("direct", 0), returnsFrom("topic", feature.TopicExchange), returnsFrom("headers", feature.HeadersExchange),
	{
		Name: "fanout",
		Rule: "A fanout exchange returns mandatory messages once its last queue has been deleted.",
		Run: func(t *story) {
			ch := t.Channel()
			x := ch.Exchange("x", "fanout")
			ch.Call(&wire.QueueDelete{Queue: ch.BoundQueue("q", x, "")})
			ch.Publish(x, "k", "m1", mandatory)
			ch.Returned("m1")
		},
	}, {
		Name: "only-if-mandatory",
		Rule: "The flag holds for its own message alone: other unroutable ones are dropped in silence.",
		Run: func(t *story) {
			ch := t.Channel()
			x := ch.Exchange("x", "direct")
			ch.Publish(x, "k", "m1", mandatory)
			ch.Publish(x, "k", "m2")
			ch.Publish(x, "k", "m3", mandatory)
			ch.Returned("m1")
			ch.Returned("m3")
		},
	}, {
		Name: "no-consumer-needed", On: both,
		Rule: "A mandatory message that reaches a queue is not returned, though nobody consumes.",
		Run: func(t *story) {
			ch, q := queueWith(t)
			ch.Put(q, "m1", mandatory)
			ch.Holds(q, "m1")
		},
	}, {
		Name: "whole-message", Source: spec("basic.return"),
		Rule: "A return carries all properties and the whole body, be that empty or three frames long.",
		Run: func(t *story) {
			ch := t.Channel()
			for _, size := range []int{0, 100, threeFrames} {
				label := fmt.Sprint("size", size)
				ch.Put(t.Name("nowhere"), label, mandatory, sized(size), properties(everyProperty), expiration(forever))
				ch.Returned(label)
			}
		},
	}, {
		Name: "on-own-channel", Source: spec("basic.return"),
		Rule: "Each return comes on the channel of its publish, in order.",
		Run: func(t *story) {
			first := t.Channel()
			channels := []*channel{first, first.Sibling(), first.Sibling()}
			for i, label := range series(1, 30) {
				channels[i%3].Put(t.Name("nowhere"), label, mandatory)
			}
			for i, label := range series(1, 30) {
				channels[i%3].Returned(label)
			}
		},
	}, {
		Name: "missing-exchange", Source: spec("basic.publish, rule must-exist"),
		Rule: "A mandatory message for a missing exchange is a channel error 404, not a return.",
		Run: func(t *story) {
			ch := t.Channel()
			ch.Publish(t.Name("x"), "k", "m1", mandatory)
			ch.Fails(wire.NotFound)
		},
	}, {
		Name: "not-when-dropped-later", Source: page("publishers"), Needs: feature.TTL | feature.MaxLength,
		Rule: "A message that a queue takes and then drops, by TTL or length limit, is not returned.",
		Run: func(t *story) {
			ch := t.Channel()
			ch.Put(ch.Queue("expiring", "x-message-ttl", 0), "m1", mandatory)
			ch.Put(ch.Queue("full", "x-max-length", 0), "m2", mandatory)
			ch.Quiet()
		},
	},
}}

func returnsFrom(kind string, needs feature.Set) testCase {
	return testCase{
		Name: kind, Needs: needs, Rule: "A " + kind + " exchange returns a mandatory message that matches none of its bindings.",
		Run: func(t *story) {
			ch := t.Channel()
			x := ch.Exchange("x", kind)
			var arguments []any
			if kind == "headers" {
				arguments = []any{"x-match", "all", "h", "hit"}
			}
			q := ch.BoundQueue("q", x, "hit", arguments...)
			ch.Publish(x, "hit", "m1", mandatory, headers("h", "hit"))
			ch.Publish(x, "miss", "m2", mandatory, headers("h", "miss"))
			ch.Returned("m2")
			ch.Holds(q, "m1")
		},
	}
}
