package cases

import (
	"fmt"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

// A probe fails only if the broker refuses a feature, or shows no sign of it. One that it gets wrong is there, and is
// left to the cases about it. No delay short of a case's whole patience may look like a lack: a probe either waits
// for a sign, or takes for one what a delay would also cause.

// probing makes a probe. The witnesses are cases that no broker passes without the feature.
func probing(probed feature.Set, witnesses []string, rule string, run func(*story)) testCase {
	return testCase{Name: probed.String(), Probes: probed, Witnesses: witnesses, Rule: rule, Run: run}
}

func needing(needs feature.Set, c testCase) testCase {
	c.Needs |= needs
	return c
}

// plenty is more messages than a probe takes while it waits, at one for each time that it asks.
const plenty = 100

// arrives waits for any message in the queue.
func arrives(t *story, ch *channel, q, want string) {
	t.Eventually(want, "basic.get-empty", func() bool { _, found := ch.TryTake(q); return found })
}

// runsDry takes one message at a time from each queue until one of them has none.
func runsDry(t *story, ch *channel, want string, queues ...string) {
	t.Eventually(want, "one message after another", func() bool {
		for _, q := range queues {
			if _, found := ch.TryTake(q); !found {
				return true
			}
		}
		return false
	})
}

// caughtUp returns once a message that was published after all the others has reached a queue.
func caughtUp(t *story, ch *channel) {
	q := ch.Queue("last")
	ch.Put(q, "last")
	arrives(t, ch, q, "the message published last")
}

// vanishes waits until one of the queues is gone. It asks by binding, which unlike a get or a declare is no use of a queue.
func vanishes(t *story, ch *channel, queues ...string) {
	x := ch.Exchange("x", "direct")
	t.Eventually("the queue to be deleted", "a queue that can be bound", func() bool {
		return slices.ContainsFunc(queues, func(q string) bool {
			_, refused := ch.Try(&wire.QueueBind{Queue: q, Exchange: x})
			return refused
		})
	})
}

// deliveredTo publishes twenty messages, and counts those that went to the consumer. Each waits for the one before,
// since some brokers give a whole burst to whichever consumer they pick.
func deliveredTo(ch *channel, q, consumer string) (count int) {
	for _, label := range series(1, 20) {
		if ch.Put(q, label); ch.Deliveries(label)[0].Consumer == consumer {
			count++
		}
	}
	return count
}

func announces(t *story, capability string) bool {
	capabilities, _ := wire.Lookup[wire.Table](t.Connect().Start.ServerProperties, "capabilities")
	announced, _ := wire.Lookup[bool](capabilities, capability)
	return announced
}

var basicProbes = group{Path: "feature", Needs: feature.Channels, Cases: []testCase{
	citing(spec("channel.open"), probing(feature.Channels, keys("channel/open/many"),
		"A channel can be opened, under another number than 1 too.", func(t *story) { t.Connect().Open(2) })),
	citing(spec("queue.declare, rule types"), probing(feature.DurableQueues, keys("queue/declare/new"),
		"A durable queue can be declared.", func(t *story) { t.Channel().Call(t.Declaration("q")) })),
}}

var prerequisiteProbes = group{Path: "feature", Source: spec("queue.declare, field passive"), Needs: feature.Channels | feature.DurableQueues, Cases: []testCase{
	citing(spec("basic.get"), probing(feature.Get, keys("basic/get/empty", "basic/get/no-ack"),
		"basic.get fetches what was published to a queue through the default exchange.", func(t *story) { caughtUp(t, t.Channel()) })),
	citing(section("3.1.3"), probing(feature.AmqDirect, keys("exchange/predeclared/direct", "exchange/predeclared/usable"),
		"The exchange amq.direct exists.", func(t *story) {
			ch := t.Channel()
			ch.Bind(ch.Queue("q"), "amq.direct", t.Name("key"))
		})),
	probing(feature.PassiveDeclare, keys("queue/declare/new"),
		"A passive declare finds a queue and an exchange that exist.", func(t *story) {
			ch, declaration := t.Channel(), t.Declaration("q")
			ch.Call(declaration)
			ch.Call(&wire.QueueDeclare{Queue: declaration.Queue, Durable: true, Passive: true})
			ch.Call(passiveExchange(ch.Exchange("x", "direct")))
		}),
	needing(feature.PassiveDeclare, probing(feature.PassiveByName, keys("queue/declare/passive-ignores-fields"),
		"A passive declare needs only the name, and not the flags or the type.", func(t *story) {
			ch := t.Channel()
			ch.Call(passiveQueue(ch.Queue("q")))
			ch.Call(passiveExchange(ch.Exchange("x", "fanout")))
		})),
	needing(feature.PassiveDeclare, citing(spec("queue.declare-ok"), probing(feature.QueueCounts, keys("queue/declare/counts-ready-only"),
		"queue.declare-ok counts the messages in the queue.", func(t *story) {
			ch := t.Channel()
			q := ch.Queue("q")
			ch.PutAll(q, "m1", "m2")
			t.Eventually("a message-count above 0", "message-count=0", func() bool {
				return ch.Declare(&wire.QueueDeclare{Queue: q, Durable: true, Passive: true}).MessageCount > 0
			})
		}))),
	citing(spec("domain no-wait"), probing(feature.NoWait, keys("queue/declare/no-wait"),
		"A declare with no-wait gets no reply.", func(t *story) {
			ch, declaration := t.Channel(), t.Declaration("q")
			declaration.NoWait = true
			ch.Send(declaration)
			ch.Exchange("x", "direct")
		})),
}}

var specificationProbes = group{Path: "feature", Needs: feature.Essentials, Cases: []testCase{
	citing(spec("class tx"), probing(feature.Tx, keys("tx/commit-publishes", "tx/mode-lasts"),
		"The broker has transactions.", func(t *story) {
			ch, tx := t.Channel(), t.Channel()
			q := ch.Queue("q")
			tx.Call(&wire.TxSelect{})
			tx.Put(q, "m1")
			tx.Fence()
			t.Sleep(brief)
			ch.Empty(q)
			commit(tx)
		})),
	citing(section("3.1.3.3"), probing(feature.TopicExchange, keys("routing/topic/star-alone", "routing/topic/hash-alone"),
		"The broker has topic exchanges.", func(t *story) {
			ch := t.Channel()
			x := ch.Exchange("x", "topic")
			q := ch.BoundQueue("q", x, "#")
			ch.Bind(q, x, "*")
			ch.Publish(x, "a", "m1")
			arrives(t, ch, q, "a message routed by # or *")
		})),
	citing(section("3.1.3.4"), probing(feature.HeadersExchange, keys("routing/headers/all", "routing/headers/any"),
		"The broker has headers exchanges.", func(t *story) {
			ch := t.Channel()
			x := ch.Exchange("x", "headers")
			q := ch.BoundQueue("q", x, "all", "x-match", "all", "a", "1")
			ch.Bind(q, x, "any", "x-match", "any", "a", "1")
			ch.Publish(x, "", "m1", headers("a", "1"))
			arrives(t, ch, q, "a message routed by its header")
		})),
	citing(spec("basic.recover"), probing(feature.Recover, keys("basic/recover/redelivers", "basic/recover/nothing-outstanding"),
		"The broker has basic.recover.", func(t *story) { t.Channel().Call(&wire.BasicRecover{Requeue: true}) })),
	citing(section("4.2.7"), probing(feature.Heartbeat, keys("heartbeat/sent-when-idle", "heartbeat/silent-client-dropped"),
		"The broker has heartbeats.", func(t *story) {
			conn := t.ConnectWith(client.Options{Heartbeat: 1})
			t.Eventually("a heartbeat, or a silent client to be dropped", "nothing", func() bool { return conn.Heartbeats > 0 || conn.Err() != nil })
		})),
	citing(spec("basic.publish, field mandatory"), probing(feature.Mandatory, keys("basic/return/unknown-queue", "basic/return/direct"),
		"The broker returns mandatory messages.", func(t *story) {
			ch := t.Channel()
			ch.Publish(ch.Exchange("x", "direct"), "k", "m1", mandatory)
			ch.Put(t.Name("nowhere"), "m2", mandatory)
			ch.Expect(wire.IDBasicReturn)
		})),
	citing(exclusiveRule, probing(feature.ExclusiveQueue, keys("queue/exclusive/no-consume", "queue/exclusive/goes-on-close"),
		"The broker has exclusive queues.", func(t *story) {
			owner, q := exclusiveQueue(t)
			other := t.Channel()
			if _, refused := other.Try(&wire.BasicConsume{Queue: q, ConsumerTag: "c1"}); !refused {
				// Deleting a queue that has a consumer brings some brokers down.
				other.Try(&wire.BasicCancel{ConsumerTag: "c1"})
				owner.Conn().Goodbye()
				vanishes(t, other, q)
			}
		})),
	citing(spec("queue.declare, field auto-delete"), probing(feature.AutoDelete, keys("queue/auto-delete/last-cancel", "queue/auto-delete/channel-closed"),
		"The broker has auto-delete queues.", func(t *story) {
			ch, durable := autoDeleteQueue(t)
			queues := keys(durable)
			if t.Profile.TransientQueues {
				queues = append(queues, ch.Declare(&wire.QueueDeclare{Queue: t.Name("transient"), AutoDelete: true}).Queue)
			}
			for _, q := range queues {
				ch.Consume(q, q).Cancel()
			}
			ch.Conn().Goodbye()
			vanishes(t, ch, queues...)
		})),
	citing(spec("basic.qos"), probing(feature.Prefetch, keys("basic/qos/never-exceeded", "basic/qos/stuck-consumer-is-passed"),
		"The broker has a prefetch limit.", func(t *story) {
			ch := t.Channel().Prefetch(1)
			q := ch.Queue("q")
			ch.Consume(q, "c1")
			ch.PutAll(q, series(1, 20)...)
			caughtUp(t, ch)
			t.Sleep(brief)
			t.Demand("prefetch", ch.Unread(wire.IDBasicDeliver) < 20, "1 delivery", "all 20")
		})),
}}

var extensionProbes = group{Path: "feature", Needs: feature.Essentials, Cases: []testCase{
	citing(page("confirms#publisher-confirms"), probing(feature.Confirms, keys("confirm/one-at-a-time", "confirm/unroutable"),
		"The broker has publisher confirms.", func(t *story) {
			ch := t.Channel()
			ch.Confirm().PutAll(ch.Queue("q"), "m1", "m2")
			t.Eventually("a confirm", "nothing", func() bool { return ch.Unread(wire.IDBasicAck)+ch.Unread(wire.IDBasicNack) > 0 })
		})),
	citing(page("nack"), probing(feature.Nack, keys("basic/nack/single", "basic/nack/multiple-discard"),
		"The broker has basic.nack.", func(t *story) {
			ch := t.Channel()
			q := ch.Queue("q")
			ch.Put(q, "m1")
			ch.Send(&wire.BasicNack{DeliveryTag: ch.Get(q, "m1").Tag})
			caughtUp(t, ch)
		})),
	citing(page("quorum-queues"), probing(feature.Quorum, keys("quorum/not-transient", "quorum/delivery-limit/count-header"),
		"The broker has quorum queues.", func(t *story) {
			ch := t.Channel()
			q := ch.Queue("q", "x-queue-type", "quorum")
			ch.Put(q, "m1")
			ch.Get(q, "m1").Requeue()
			if _, counted := ch.Get(q, "m1?").Headers.Get("x-delivery-count"); !counted {
				_, refused := ch.Try(&wire.QueueDeclare{Queue: t.Name("transient"), Arguments: table("x-queue-type", "quorum")})
				t.Demand("quorum", refused, "x-delivery-count on a redelivery, or a transient quorum queue to be refused", "neither")
			}
		})),
	citing(page("ttl"), probing(feature.TTL, keys("ttl/queue", "ttl/message"),
		"Messages can have a time to live.", func(t *story) {
			ch := t.Channel()
			byQueue, byMessage := ch.Queue("queue", "x-message-ttl", 10), ch.Queue("message")
			for _, label := range series(1, plenty) {
				ch.Put(byQueue, label)
				ch.Put(byMessage, label, expiration(10))
			}
			caughtUp(t, ch)
			runsDry(t, ch, "messages with a TTL of 10ms to expire", byQueue, byMessage)
		})),
	citing(page("ttl#queue-ttl"), probing(feature.QueueExpiry, keys("queue/expires/unused", "queue/expires/consumer-keeps"),
		"Queues can expire.", func(t *story) {
			ch := t.Channel()
			q := ch.Queue("q", "x-expires", 100)
			t.Sleep(brief)
			vanishes(t, ch, q)
		})),
	citing(page("dlx"), probing(feature.DeadLetter, keys("dead-letter/rejected", "dead-letter/replaces-routing-key"),
		"The broker has dead-letter exchanges.", func(t *story) {
			ch, byExchange, dlx := deadLetteringToExchange(t, "fanout")
			dead := boundClassic(ch, "dead", dlx, "")
			byKey, consumed := ch.Queue("by-key", deadLetterTo(dead)...), ch.Queue("consumed", "x-dead-letter-exchange", dlx)
			for _, q := range keys(byExchange, byKey) {
				ch.Put(q, "m1")
				ch.Get(q, "m1").Discard()
			}
			ch.Put(consumed, "m2")
			ch.Consume(consumed, "c1").Next("m2").Discard()
			arrives(t, ch, dead, "a rejected message in the dead-letter queue")
		})),
	citing(page("maxlength"), probing(feature.MaxLength, keys("max-length/drops-oldest", "max-length/bytes"),
		"Queues can have a length limit.", func(t *story) {
			ch := t.Channel()
			queues := keys(ch.Queue("count", "x-max-length", 1), ch.Queue("bytes", "x-max-length-bytes", 4))
			for _, q := range queues {
				ch.PutAll(q, series(1, plenty)...)
			}
			caughtUp(t, ch)
			runsDry(t, ch, "a queue with a limit of one message to hold few", queues...)
		})),
	citing(page("priority"), probing(feature.Priority, keys("priority/highest-first", "priority/fifo-within-level"),
		"The broker has priority queues.", func(t *story) {
			ch := t.Channel()
			q := ch.Queue("q", "x-max-priority", 5)
			putRanked(ch, q, append(suffixed(series(1, plenty), "/2"), "high/4", "low/1")...)
			t.Eventually("a message to overtake by its priority", "messages in order of arrival", func() bool {
				body, found := ch.TryTake(q)
				return found && !strings.HasSuffix(body, "/2")
			})
		})),
	citing(page("consumer-priority"), probing(feature.ConsumerPriority, keys("consumer/priority/highest-gets-all", "consumer/priority/next-takes-over"),
		"Consumers can have priorities.", func(t *story) {
			ch := t.Channel()
			// A broker may just favour its first consumer, or its last.
			for i, name := range keys("a", "b") {
				q, priorities := ch.Queue(name), []int{1, 5}
				ch.Consume(q, name+"0", "x-priority", priorities[i%2])
				ch.Consume(q, name+"1", "x-priority", priorities[1-i%2])
				count := deliveredTo(ch, q, fmt.Sprint(name, 1-i%2))
				t.Demand("shares", count > 16, "the consumer of higher priority to get the 20 messages", fmt.Sprint(count, " of them"))
			}
		})),
	citing(page("consumers#single-active-consumer"), probing(feature.SingleActiveConsumer, keys("consumer/single-active/only-the-first"),
		"Queues can have a single active consumer.", func(t *story) {
			ch := t.Channel()
			for _, name := range keys("a", "b") {
				q := ch.Queue(name, "x-single-active-consumer", true)
				ch.Consume(q, name+"1")
				ch.Consume(q, name+"2")
				first := deliveredTo(ch, q, name+"1")
				t.Demand("shares", first == 0 || first == 20, "one consumer to get all 20 messages", fmt.Sprint(first, " to one and ", 20-first, " to the other"))
			}
		})),
	citing(page("consumer-cancel"), probing(feature.CancelNotify, keys("basic/cancel-notify/every-consumer", "basic/cancel-notify/frees-the-tag"),
		"The broker tells consumers that their queue is gone.", func(t *story) {
			// Deleting a queue that has a consumer brings some brokers down, so the announcement is taken on trust.
			if !announces(t, "consumer_cancel_notify") {
				ch := t.Channel()
				q := ch.Queue("q")
				ch.Consume(q, "c1")
				t.Channel().Call(&wire.QueueDelete{Queue: q})
				ch.Expect(wire.IDBasicCancel)
			}
		})),
	citing(page("connection-blocked"), probing(feature.Blocked, keys("connection/capability/blocked"),
		"The broker announces that it tells clients when they are blocked.", func(t *story) {
			t.Demand("capability", announces(t, "connection.blocked"), "the capability connection.blocked", "capabilities without it")
		})),
	citing(page("ae"), probing(feature.AlternateExchange, keys("routing/alternate/takes-the-rest", "routing/alternate/chain"),
		"The broker has alternate exchanges.", func(t *story) {
			ch, x, rest := withAlternate(t)
			ch.Publish(x, "k", "m1")
			arrives(t, ch, rest, "an unroutable message behind the alternate exchange")
		})),
	citing(page("e2e"), probing(feature.ExchangeBindings, keys("exchange/bind/one-way", "exchange/bind/long-chain"),
		"Exchanges can be bound to exchanges.", func(t *story) {
			ch, source, _, q := linked(t)
			ch.Publish(source, "", "m1")
			arrives(t, ch, q, "a message behind the bound exchange")
		})),
	citing(page("sender-selected"), probing(feature.SenderRouting, keys("routing/cc/adds-keys", "routing/cc/bcc-is-hidden"),
		"The headers CC and BCC route a message.", func(t *story) {
			ch := t.Channel()
			x := ch.Exchange("x", "direct")
			q := ch.BoundQueue("q", x, "copy")
			ch.Publish(x, "k", "m1", headers("CC", wire.Array{"copy"}))
			ch.Put(t.Name("nowhere"), "m2", headers("BCC", wire.Array{q}))
			arrives(t, ch, q, "a message routed by CC or BCC")
		})),
	citing(page("direct-reply-to"), probing(feature.DirectReplyTo, keys("direct-reply-to/round-trip", "direct-reply-to/per-channel"),
		"The broker has direct reply-to.", func(t *story) { t.Channel().Call(noAckConsumer(replyQueue, "replies")) })),
	citing(page("validated-user-id"), probing(feature.UserID, keys("content/property/foreign-user-id"),
		"The broker validates the property user-id.", func(t *story) {
			ch := t.Channel()
			q := ch.Queue("q")
			ch.Put(q, "m1", properties(wire.Properties{UserID: t.Name("nobody")}))
			t.Until("a refusal", func() bool {
				reply, refused := ch.Try(&wire.BasicGet{Queue: q, NoAck: true})
				t.Demand("user-id", reply.ID() != wire.IDBasicGetOk, "a message with another user's user-id to be refused", "the message in its queue")
				return refused
			})
		})),
	citing(page("auth-notification"), probing(feature.AuthFailureClose, keys("connection/login/wrong-password"),
		"The broker can tell a client that its login failed.", func(t *story) {
			// A broker that lets anybody in has the feature for all that one can tell, and fails the cases on logins.
			t.Demand("capability", announces(t, "authentication_failure_close") || !hangsUpOnWrongPassword(t),
				"the capability authentication_failure_close, or connection.close for a wrong password", "neither")
		})),
	citing(page("queues#names"), probing(feature.OddNames, keys("queue/declare/unicode-name"),
		"A name may hold any UTF-8, and be 255 bytes long.", func(t *story) {
			ch := t.Channel()
			for _, name := range keys(t.Name("é with spaces/語:%s~p'\""), t.LongName("x", wire.MaxShortString)) {
				ch.Call(&wire.QueueDeclare{Queue: name, Durable: true})
				ch.Call(&wire.ExchangeDeclare{Exchange: name, Type: "direct"})
			}
		})),
	citing(errata(3), probing(feature.FieldTypes, keys("content/field/nested"),
		"A header may have any of RabbitMQ's field types.", func(t *story) {
			ch := t.Channel()
			q := ch.Queue("q")
			ch.Put(q, "m1", properties(wire.Properties{Headers: everyField}))
			arrives(t, ch, q, "a message with a header of every field type")
		})),
}}

func hangsUpOnWrongPassword(t *story) bool {
	login := passwordLogin(t, "PLAIN")
	login.Password = t.Name("wrong")
	conn, _ := greeted(t)
	conn.On(0).Send(client.StartOk(login, asksForClose))
	t.Until("an answer to a wrong password", func() bool { return len(conn.Unread()) > 0 || conn.Err() != nil })
	return len(conn.Unread()) == 0
}
