package cases

import (
	"strings"

	"github.com/conform/conform/conformance/internal/script"
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

const replyQueue = "amq.rabbitmq.reply-to"

func wantsReply(p *script.Publication) { p.ReplyTo, p.Rewritten = replyQueue, true }

// asks sends a request from the channel, and gives its reply consumer and the address that the server sees.
func asks(requester, server *channel, q string) (replies *script.Consumer, address string) {
	// A broker may make the address from the tag alone. Only the cases about that should fail then.
	replies = requester.Subscribe(noAckConsumer(replyQueue, q))
	requester.Put(q, "request", wantsReply)
	request := server.Take(q, "request")
	got := "reply-to=" + wire.FormatValue(request.ReplyTo)
	request.Demand("reply-to", request.ReplyTo != "" && request.ReplyTo != replyQueue, "reply-to rewritten to the requester's address", got)
	return replies, request.ReplyTo
}

var directReply = group{Path: "direct-reply-to", Source: page("direct-reply-to"), Needs: feature.DirectReplyTo, Cases: []testCase{{
	Name: "round-trip", On: both,
	Rule: "The request's reply-to is rewritten, and what is published under that key reaches the requester, in order. RabbitMQ adds a suffix to the name.",
	Run: func(t *story) {
		server, q := queueWith(t)
		replies, address := asks(t.Channel(), server, q)
		server.Put(address, "m1", properties(everyProperty))
		server.Put(address, "m2", sized(threeFrames))
		replies.Receives("m1", "m2")
		// The documentation calls the address opaque.
		t.Demand("reply-to", !t.Strict || strings.HasPrefix(address, replyQueue+"."), "a reply-to that starts with "+replyQueue+".", "reply-to="+wire.FormatValue(address))
	},
}, {
	Name: "per-channel",
	Rule: "Two channels of one connection have addresses of their own.",
	Run: func(t *story) {
		server, q := queueWith(t)
		requester := t.Channel()
		first, firstAddress := asks(requester, server, q)
		second, secondAddress := asks(requester.Sibling(), server, q)
		server.Put(secondAddress, "m2")
		server.Put(firstAddress, "m1")
		first.Next("m1")
		second.Next("m2")
	},
}, {
	Name: "needs-no-ack",
	Rule: "A reply consumer that would acknowledge is refused with 406.",
	Run: func(t *story) {
		t.Channel().Answers(&wire.BasicConsume{Queue: replyQueue}, wire.PreconditionFailed, anyChannelError)
	},
}, {
	Name: "needs-consumer", Source: unpromised(page("direct-reply-to")),
	Rule: "Asking for a direct reply on a channel without a reply consumer is a channel error 406.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Sibling().Subscribe(noAckConsumer(replyQueue, "replies"))
		ch.Put(q, "request", wantsReply)
		ch.Fails(wire.PreconditionFailed)
	},
}, {
	Name: "one-consumer",
	Rule: "A second reply consumer on a channel is refused with 406, unless the first was cancelled.",
	Run: func(t *story) {
		ch := t.Channel()
		ch.Subscribe(noAckConsumer(replyQueue, "c1")).Cancel()
		ch.Subscribe(noAckConsumer(replyQueue, "c2"))
		ch.Answers(noAckConsumer(replyQueue, "c3"), wire.PreconditionFailed, anyChannelError)
	},
}, {
	Name: "declare-tells-presence",
	Rule: "A passive declare of the address shows one consumer while the requester listens, and is 404 afterwards.",
	Run: func(t *story) {
		server, q := queueWith(t)
		replies, address := asks(t.Channel(), server, q)
		server.Replies(passiveQueue(address), &wire.QueueDeclareOk{Queue: address, ConsumerCount: 1})
		replies.Cancel()
		server.Answers(passiveQueue(address), wire.NotFound)
	},
}, {
	Name: "ends-with-channel",
	Rule: "The address stops existing when the requester's channel closes.",
	Run: func(t *story) {
		server, q := queueWith(t)
		replies, address := asks(t.Channel(), server, q)
		replies.Channel().Close()
		server.QueueGoes(address)
	},
}, {
	Name: "late-reply-dropped", Source: unpromised(page("direct-reply-to")), Needs: feature.Confirms,
	Rule: "A reply to a cancelled consumer is acked and dropped, and does not reach its successor.",
	Run: func(t *story) {
		server, q := queueWith(t)
		requester := t.Channel()
		old, address := asks(requester, server, q)
		old.Cancel()
		asks(requester, server, q)
		server.Confirm().Put(address, "m1")
		server.Acked()
		requester.Quiet()
	},
}, {
	Name: "no-binding", Source: observed,
	Rule: "From RabbitMQ 4.2.6 on, a bind or unbind of a reply address is refused with 403.",
	Run: func(t *story) {
		onlyIf(t, t.Profile.RefusesReplyBindings, "rule against binding a reply address")
		server, q := queueWith(t)
		_, address := asks(t.Channel(), server, q)
		x := server.Exchange("x", "direct")
		server.Answers(&wire.QueueBind{Queue: address, Exchange: x}, wire.AccessRefused)
		server.Answers(&wire.QueueUnbind{Queue: address, Exchange: x}, wire.AccessRefused)
	},
}, {
	Name: "mandatory", Needs: feature.Mandatory,
	Rule: "A mandatory reply counts as routed. Before RabbitMQ 4.2 it is delivered and returned as well.",
	Run: func(t *story) {
		server, q := queueWith(t)
		replies, address := asks(t.Channel(), server, q)
		server.Put(address, "m1", mandatory)
		replies.Next("m1")
		if !t.Profile.ReplyIsRouted {
			server.Returned("m1")
		}
	},
}, {
	Name: "pseudo-queue-exists", Source: observed,
	Rule: "A passive declare of the pseudo-queue itself shows one consumer.",
	Run: func(t *story) {
		t.Channel().Replies(passiveQueue(replyQueue), &wire.QueueDeclareOk{Queue: replyQueue, ConsumerCount: 1})
	},
}, {
	Name: "address-is-no-queue", Source: observed,
	Rule: "Before RabbitMQ 4.2, a bind of a reply address is refused with 404.",
	Run: func(t *story) {
		onlyIf(t, !t.Profile.ReplyIsRouted, "reply address that is no queue")
		server, q := queueWith(t)
		_, address := asks(t.Channel(), server, q)
		server.Answers(&wire.QueueBind{Queue: address, Exchange: server.Exchange("x", "direct")}, wire.NotFound)
	},
}, {
	Name: "one-copy", Source: observed, Needs: feature.SenderRouting,
	Rule: "A reply whose CC names its address again arrives once.",
	Run: func(t *story) {
		server, q := queueWith(t)
		replies, address := asks(t.Channel(), server, q)
		server.Put(address, "m1", headers("CC", wire.Array{t.Name("nowhere"), address}))
		server.Put(address, "m2")
		replies.Receives("m1", "m2")
	},
}, {
	Name: "dead-letter", Source: observed, Needs: feature.DeadLetter,
	Rule: "From RabbitMQ 4.2 on, a dead letter can be routed to a reply address.",
	Run: func(t *story) {
		onlyIf(t, t.Profile.ReplyIsRouted, "route from a dead letter to a reply address")
		server, q := queueWith(t)
		replies, address := asks(t.Channel(), server, q)
		answers := server.Queue("answers", deadLetterTo(address)...)
		server.Put(answers, "m1")
		server.Get(answers, "m1").Discard()
		replies.Next("m1").DiedOnce(answers, "rejected")
	},
}, {
	Name: "outlives-other-cancel",
	Rule: "Cancelling another consumer of the channel leaves the reply consumer alone.",
	Run: func(t *story) {
		server, q := queueWith(t)
		requester := t.Channel()
		replies, address := asks(requester, server, q)
		requester.Consume(q, "other").Cancel()
		server.Put(address, "m1")
		replies.Next("m1")
	},
}, {
	Name: "address-is-no-exchange", Source: observed, Needs: feature.ExchangeBindings,
	Rule: "An exchange.bind whose destination is a reply address is refused with 404, like that of any missing exchange.",
	Run: func(t *story) {
		server, q := queueWith(t)
		_, address := asks(t.Channel(), server, q)
		server.Answers(&wire.ExchangeBind{Destination: address, Source: server.Exchange("x", "direct")}, wire.NotFound)
	},
}}}
