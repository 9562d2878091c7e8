package cases

import (
	"slices"

	"github.com/conform/conform/conformance/internal/script"
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

// refusing declares a classic queue that takes so many messages and refuses the rest.
func refusing(ch *channel, short string, limit int, more ...any) string {
	return ch.ClassicQueue(short, append([]any{"x-max-length", limit, "x-overflow", "reject-publish"}, more...)...)
}

var confirms = group{Path: "confirm", Source: page("confirms#publisher-confirms"), Needs: feature.Confirms, Cases: []testCase{{
	Name: "one-at-a-time", On: both,
	Rule: "Each publish is acked under its number, from 1, and is then in its queue for anyone to see.",
	Run: func(t *story) {
		reader, q := queueWith(t)
		ch := t.Channel().Confirm()
		for i, label := range series(1, 5) {
			ch.Put(q, label, [][]option{{}, {persistent}}[i%2]...)
			ch.Acked()
			reader.Replies(passiveQueue(q), &wire.QueueDeclareOk{Queue: q, MessageCount: uint32(i + 1)})
		}
	},
}, {
	Name: "burst", On: both,
	Rule: "Each of a thousand publishes sent at once gets exactly one ack, and all are in the queue.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Confirm()
		for i, label := range series(1, 1000) {
			ch.Put(q, label, [][]option{{}, {persistent}, {}}[i%3]...)
		}
		ch.Acked()
		ch.Replies(passiveQueue(q), &wire.QueueDeclareOk{Queue: q, MessageCount: 1000})
	},
}, {
	Name: "any-size", On: both,
	Rule: "An empty message and one of three frames each count as one publish.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Confirm().Put(q, "empty", sized(0))
		ch.Put(q, "m2", sized(threeFrames), persistent)
		ch.Put(q, "m3")
		ch.Acked()
		ch.Holds(q, "empty", "m2", "m3")
	},
}, {
	Name: "starts-at-select",
	Rule: "Publishes before confirm.select are neither confirmed nor counted.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.PutAll(q, "m1", "m2")
		ch.Confirm().Put(q, "m3")
		ch.Acked()
		ch.Quiet()
	},
}, {
	Name: "select-twice",
	Rule: "A second confirm.select is answered and does not restart the count.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Confirm().PutAll(q, "m1", "m2")
		ch.Acked()
		ch.Confirm().Put(q, "m3")
		ch.Acked()
	},
}, {
	Name: "no-wait",
	Rule: "With no-wait, confirm mode starts and no select-ok is sent.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Send(&wire.ConfirmSelect{NoWait: true})
		ch.CountConfirms()
		ch.Put(q, "m1")
		ch.Acked()
	},
}, {
	Name: "per-channel",
	Rule: "Each channel has its own mode and its own count.",
	Run: func(t *story) {
		plain, q := queueWith(t)
		first, second := plain.Sibling().Confirm(), plain.Sibling().Confirm()
		for range 3 {
			first.PutAll(q, "m1", "m2")
			plain.Put(q, "m3")
			second.Put(q, "m4")
		}
		first.Acked()
		second.Acked()
		plain.Quiet()
	},
}, {
	Name: "reused-channel",
	Rule: "A reopened channel number is out of confirm mode, and counts from 1 when put in it.",
	Run: func(t *story) {
		old, q := queueWith(t)
		old.Confirm().PutAll(q, "m1", "m2")
		old.Acked()
		old.Close()
		ch := old.Conn().Open(old.Number)
		ch.Put(q, "m3")
		ch.Quiet()
		ch.Confirm().Put(q, "m4")
		ch.Acked()
	},
}, {
	Name: "apart-from-delivery-tags", On: both,
	Rule: "Confirms are numbered apart from deliveries, and do not wait for the consumer's ack.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1", "m2")
		consumer := ch.Consume(q, "c1")
		consumer.Receives("m1", "m2")[1].Ack()
		ch.Confirm().Put(q, "m3", persistent)
		ch.Acked()
		consumer.Next("m3").Tagged(3).Requeue()
		consumer.Next("m3*")
	},
}, {
	Name: "unroutable",
	Rule: "An unroutable message is acked, and counted among the others.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		x := ch.Confirm().Exchange("x", "direct")
		ch.Put(q, "m1", persistent)
		ch.Publish(x, "k", "m2", persistent)
		ch.Put(t.Name("nowhere"), "m3")
		ch.Put(q, "m4")
		ch.Acked()
	},
}, {
	Name: "return-before-ack", Needs: feature.Mandatory,
	Rule: "An unroutable mandatory message is returned first and acked second, every time.",
	Run: func(t *story) {
		ch := t.Channel().Confirm()
		for _, size := range []int{10, threeFrames, 0, 10} {
			ch.Put(t.Name("nowhere"), "m1", mandatory, sized(size))
			ch.Expect(wire.IDBasicReturn)
			ch.Acked()
		}
	},
}, {
	Name: "several-queues", On: both,
	Rule: "A message routed to several queues, of any types, is acked once, when it is in all of them.",
	Run: func(t *story) {
		ch, reader := t.Channel().Confirm(), t.Channel()
		x := ch.Exchange("x", "fanout")
		queues := []string{ch.BoundQueue("q1", x, ""), ch.BoundQueue("q2", x, ""), ch.ClassicQueue("q3")}
		ch.Bind(queues[2], x, "")
		ch.Publish(x, "", "m1", persistent)
		ch.Acked()
		for _, q := range queues {
			reader.Replies(passiveQueue(q), &wire.QueueDeclareOk{Queue: q, MessageCount: 1})
		}
		ch.Quiet()
	},
}, {
	Name: "missing-exchange",
	Rule: "A publish to a missing exchange is a channel error 404, and is never acked.",
	Run: func(t *story) {
		ch := t.Channel().Confirm()
		ch.Publish(t.Name("missing"), "k", "m1")
		ch.Fails(wire.NotFound)
	},
}, {
	Name: "expired-at-once", Needs: feature.TTL, On: both,
	Rule: "A message that expires on arrival is acked.",
	Run: func(t *story) {
		ch := t.Channel().Confirm()
		ch.Put(ch.Queue("q", "x-message-ttl", 0), "m1", persistent)
		ch.Acked()
	},
}, {
	Name: "purged-meanwhile", On: both,
	Rule: "Publishes are acked though their queue is purged right behind them.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Confirm()
		for _, label := range series(1, 20) {
			ch.Put(q, label, persistent)
		}
		ch.Call(&wire.QueuePurge{Queue: q})
		ch.Acked()
	},
}, {
	Name: "deleted-meanwhile", On: both,
	Rule: "Each publish gets a verdict though its queue is deleted right behind it.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Confirm()
		for _, label := range series(1, 20) {
			ch.Put(q, label, persistent)
		}
		ch.Call(&wire.QueueDelete{Queue: q})
		ch.Verdicts()
	},
}, {
	Name: "nacks-among-acks", Source: page("maxlength#overflow-behaviour"), Needs: feature.MaxLength,
	Rule: "In a burst to a full queue and a free one, each publish gets its own verdict.",
	Run: func(t *story) {
		ch, free := queueWith(t)
		full := refusing(ch.Confirm(), "full", 1)
		ch.Put(full, "m0")
		ch.Acked()
		for _, label := range series(1, 50) {
			ch.Put(free, label, persistent)
			ch.Put(full, "refused")
		}
		ch.Confirmed(slices.Repeat([]script.Verdict{ack, nack}, 50)...)
		ch.Count(free, 50)
		ch.Count(full, 1)
	},
}}}
