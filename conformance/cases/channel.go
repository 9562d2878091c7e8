package cases

import (
	"cmp"
	"fmt"
	"math"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

var channelOpen = group{Path: "channel/open", Source: spec("constant channel-error"), Cases: []testCase{{
	Name: "twice", Source: spec("channel.open, rule state"),
	Rule: "Opening a channel that is open is a connection error 504.",
	Run:  func(t *story) { t.Channel().Answers(&wire.ChannelOpen{}, wire.ChannelError) },
}, {
	Name: "number-zero", Source: section("4.2.3"),
	Rule: "channel.open on channel 0 is a connection error; RabbitMQ says 504.",
	Run:  func(t *story) { t.Connect().On(0).Answers(&wire.ChannelOpen{}, wire.ChannelError, anyConnectionError) },
}, {
	Name: "required",
	Rule: "A method on a channel that was never opened is a connection error 504.",
	Run:  func(t *story) { t.Connect().On(1).Answers(t.Harmless(), wire.ChannelError) },
}, {
	Name: "high-numbers", Source: spec("connection.tune, field channel-max"),
	Rule: "Channels 1, 257 and channel_max are distinct, and each carries messages.",
	Run: func(t *story) {
		conn := t.Connect()
		highest := cmp.Or(conn.Tune.ChannelMax, math.MaxUint16)
		if highest <= 257 {
			t.Skip("the broker offers too few channels")
		}
		for _, ch := range []*channel{conn.Open(1), conn.Open(257), conn.Open(highest)} {
			q := ch.Queue(fmt.Sprint("q", ch.Number))
			consumer := ch.Consume(q, "c1")
			ch.Put(q, "m1")
			consumer.Works("m1")
		}
	},
}, {
	Name: "many", Source: section("4.3"),
	Rule: "Fifty channels opened at once each get their own reply.",
	Run: func(t *story) {
		conn := t.Connect()
		count := min(50, cmp.Or(conn.Tune.ChannelMax, 50))
		for n := range count {
			conn.On(n + 1).Send(&wire.ChannelOpen{})
		}
		for n := range count {
			conn.On(n + 1).Expect(wire.IDChannelOpenOk)
		}
	},
}}}

var channelClose = group{Path: "channel/close", Source: spec("channel.close"), Cases: []testCase{{
	Name: "then-unusable", Source: spec("constant channel-error"),
	Rule: "A method on a channel that was closed is a connection error 504.",
	Run: func(t *story) {
		ch := t.Channel()
		ch.Close()
		ch.Conn().On(ch.Number).Answers(t.Harmless(), wire.ChannelError)
	},
}, {
	Name: "number-reusable",
	Rule: "A channel number can be opened again straight after close-ok, time after time.",
	Run: func(t *story) {
		conn := t.Connect()
		for range 20 {
			conn.Open(1).Close()
		}
	},
}, {
	Name: "reuse-starts-afresh", On: both,
	Rule: "A reopened number has none of the old channel's consumers or deliveries.",
	Run: func(t *story) {
		old, q := queueWith(t, "m1")
		old.Consume(q, "c1").Next("m1")
		old.Close()
		ch := old.Conn().Open(old.Number)
		ch.Count(q, 1)
		ch.Consume(q, "c1").Works("m1*")
	},
}, {
	Name: "reuse-forgets-prefetch", Needs: feature.Prefetch,
	Rule: "A reopened number does not inherit the old channel's prefetch limit.",
	Run: func(t *story) {
		old, q := queueWith(t, "m1", "m2", "m3")
		old.Prefetch(1).Close()
		old.Conn().Open(old.Number).Consume(q, "c1").Receives("m1", "m2", "m3")
	},
}, {
	Name: "ends-consumers", On: both,
	Rule: "Closing a channel ends its consumers and no others.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		other := ch.Sibling()
		other.Consume(q, "c1")
		other.Consume(q, "c2")
		survivor := ch.Consume(q, "c1")
		other.Close()
		ch.Consumers(q, 1)
		ch.PutAll(q, "m1", "m2", "m3")
		survivor.Receives("m1", "m2", "m3")
	},
}, {
	Name: "keeps-earlier-work", Source: section("4.7"), On: both,
	Rule: "Publishes and acks sent just before channel.close take effect.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1")
		ch.Get(q, "m1").Ack()
		ch.PutAll(q, "m2", "m3")
		ch.Close()
		ch.Holds(q, "m2", "m3")
	},
}, {
	Name: "crossed", Source: spec("channel.close, rule stability"),
	Rule: "A close that crosses the broker's own is answered with close-ok, and the connection lives on.",
	Run: func(t *story) {
		ch := t.Channel()
		ch.Send(passiveQueue(t.Name("missing")))
		ch.ClosedByBroker(wire.NotFound)
		raw := ch.Conn().On(ch.Number)
		raw.Call(&wire.ChannelClose{ReplyCode: wire.ReplySuccess})
		raw.Send(&wire.ChannelCloseOk{})
		ch.Sibling()
	},
}, {
	Name: "unasked-close-ok", Source: observed, Risky: true,
	Rule: "A channel.close-ok on an open channel is a connection error 503.",
	Run: func(t *story) {
		ch := t.Channel()
		ch.Send(&wire.ChannelCloseOk{})
		ch.Conn().Fails(wire.CommandInvalid)
	},
}}}

var channelError = group{Path: "channel/error", Source: section("4.8"), Cases: []testCase{{
	Name: "names-failing-method", Source: spec("channel.close, fields class-id and method-id"),
	Rule: "A channel error names the class and method that caused it.",
	Run: func(t *story) {
		ch := t.Channel()
		ch.Send(&wire.QueuePurge{Queue: t.Name("missing")})
		closing := ch.ClosedByBroker(wire.NotFound)
		t.Equal("failing-method", wire.NewMethodID(closing.ClassID, closing.MethodID).String(), "queue.purge")
	},
}, {
	Name: "spares-other-channels",
	Rule: "A channel error leaves the other channels, their consumers and their deliveries alone.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1")
		consumer := ch.Consume(q, "c1")
		held := consumer.Next("m1")
		ch.Sibling().Answers(passiveQueue(t.Name("missing")), wire.NotFound)
		held.Ack()
		ch.Put(q, "m2")
		consumer.Next("m2")
	},
}, {
	Name: "discards-until-close-ok", Source: spec("channel.close, rule stability"),
	Rule: "Between the broker's channel.close and close-ok, requests and whole publishes are discarded.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		raw := ch.Conn().On(ch.Number)
		ch.Send(passiveQueue(t.Name("missing")))
		ch.ClosedByBroker(wire.NotFound)
		raw.Put(q, "m1", sized(threeFrames))
		raw.Send(t.Declaration("late"))
		raw.Send(&wire.ChannelCloseOk{})
		ch.Holds(q)
		ch.Answers(passiveQueue(t.Name("late")), wire.NotFound)
	},
}, {
	Name: "stops-pipeline", Source: spec("channel.close, rule stability"),
	Rule: "Of publishes sent back to back, those before a failing one count and those after it do not.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Put(q, "m1")
		ch.Publish(t.Name("missing"), q, "m2")
		ch.Put(q, "m3")
		ch.Fails(wire.NotFound)
		ch.Holds(q, "m1")
	},
}, {
	Name: "number-reusable",
	Rule: "After an error and close-ok, the same number can be opened and used.",
	Run: func(t *story) {
		conn := t.Connect()
		for range 3 {
			conn.Open(1).Answers(passiveQueue(t.Name("missing")), wire.NotFound)
		}
		conn.Open(1).Queue("q")
	},
}, {
	Name: "unicode-name", Source: page("queues#names"), Needs: feature.OddNames,
	Rule: "An error about a name beyond Latin-1 is a channel error like any other.",
	Run:  func(t *story) { t.Channel().Answers(passiveQueue(t.Name("队列")), wire.NotFound) },
}, {
	Name: "long-name", Source: observed, Needs: feature.OddNames,
	Rule: "An error about a name of 255 bytes is still a channel error, with its text cut to fit.",
	Run: func(t *story) {
		ch, name := t.Channel(), t.LongName("n", 255)
		ch.Answers(passiveQueue(name), wire.NotFound)
		ch.Answers(passiveExchange(name), wire.NotFound)
	},
}, {
	Name: "long-multibyte-queue-name", Source: page("queues#names"), Needs: feature.OddNames,
	Rule: "An error about a long queue name of three-byte characters is still a channel error.",
	Run:  func(t *story) { t.Channel().Answers(passiveQueue(t.LongName("€", 252)), wire.NotFound) },
}, {
	Name: "long-multibyte-exchange-name", Source: unpromised(page("exchanges")), Needs: feature.OddNames,
	Rule: "An error about a long exchange name of two-byte characters is still a channel error.",
	Run:  func(t *story) { t.Channel().Answers(passiveExchange(t.LongName("é", 255)), wire.NotFound) },
}}}

var channelOther = group{Path: "channel", Cases: []testCase{{
	Name: "flow/resume", Source: spec("channel.flow"),
	Rule: "channel.flow with active set is confirmed as active.",
	Run: func(t *story) {
		t.Channel().Replies(&wire.ChannelFlow{Active: true}, &wire.ChannelFlowOk{Active: true})
	},
}, {
	Name: "flow/pause", Source: spec("channel.flow"),
	Rule: "A pause either stops deliveries until resumed or, as in RabbitMQ, is refused with 540.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		consumer := ch.Consume(q, "c1")
		if ch.AnswersEither(&wire.ChannelFlow{}, wire.NotImplemented, accepted) == accepted {
			ch.Put(q, "m1")
			ch.Quiet()
			ch.Call(&wire.ChannelFlow{Active: true})
			consumer.Next("m1")
		}
	},
}, {
	Name: "replies-in-order", Source: section("4.7"),
	Rule: "Requests sent back to back are answered in order.",
	Run: func(t *story) {
		ch := t.Channel()
		for _, name := range series(1, 5) {
			ch.Send(t.Declaration(name))
			ch.Send(&wire.BasicGet{Queue: t.Name(name)})
		}
		for _, name := range series(1, 5) {
			ch.Sees(&wire.QueueDeclareOk{Queue: t.Name(name)})
			ch.Expect(wire.IDBasicGetEmpty)
		}
	},
}, {
	Name: "access-request", Risky: true, Source: unpromised(page("spec-differences")),
	Rule: "access.request, a leftover of AMQP 0-8, is answered and does nothing.",
	Run:  func(t *story) { t.Channel().Call(&wire.AccessRequest{Realm: "/data", Active: true, Read: true}) },
}}}
