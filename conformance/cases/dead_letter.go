package cases

import (
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

// deadLetteringToExchange declares a queue whose dead letters keep their keys and go to a new exchange.
func deadLetteringToExchange(t *story, kind string, arguments ...any) (ch *channel, q, dlx string) {
	ch = t.Channel()
	dlx = ch.Exchange("dlx", kind)
	return ch, ch.Queue("q", append([]any{"x-dead-letter-exchange", dlx}, arguments...)...), dlx
}

func boundClassic(ch *channel, short, exchange, key string, arguments ...any) string {
	q := ch.ClassicQueue(short)
	ch.Bind(q, exchange, key, arguments...)
	return q
}

func diedOnce(messages []*message, queue, reason string) {
	for _, m := range messages {
		m.DiedOnce(queue, reason)
	}
}

var deadLetters = group{Path: "dead-letter", Source: page("dlx"), Needs: feature.DeadLetter, On: both, Cases: []testCase{{
	Name: "rejected",
	Rule: "A message rejected without requeue leaves its queue and is dead-lettered whole, as rejected.",
	Run: func(t *story) {
		ch := t.Channel()
		q, dead := deadLettering(ch)
		ch.Put(q, "m1", properties(everyProperty), sized(threeFrames))
		ch.Consume(q, "c1").Next("m1").Discard()
		ch.Holds(dead, "m1")[0].DiedOnce(q, "rejected").Via("", dead)
		leaves(ch, q)
	},
}, {
	Name: "nacked", Needs: feature.Nack,
	Rule: "Each message of a nack with multiple and no requeue is dead-lettered as rejected, in order.",
	Run: func(t *story) {
		ch := t.Channel()
		q, dead := deadLettering(ch)
		ch.PutAll(q, series(1, 5)...)
		held := ch.Consume(q, "c1").Receives(series(1, 5)...)
		held[1].Ack()
		ch.Send(&wire.BasicNack{DeliveryTag: held[3].Tag, Multiple: true})
		diedOnce(ch.Holds(dead, "m1", "m3", "m4"), q, "rejected")
		ch.Send(&wire.BasicNack{DeliveryTag: held[4].Tag})
		diedOnce(ch.Holds(dead, "m5"), q, "rejected")
	},
}, {
	Name: "expired-by-queue", Needs: feature.TTL,
	Rule: "Messages that outlive x-message-ttl are dead-lettered as expired, in order and not early.",
	Run: func(t *story) {
		ch := t.Channel()
		q, dead := deadLettering(ch, "x-message-ttl", brief)
		consumer, watch := ch.Consume(dead, "c1"), t.Watch()
		ch.PutAll(q, series(1, 20)...)
		consumer.Next("m1").DiedOnce(q, "expired")
		watch.NotBefore(brief)
		diedOnce(consumer.Receives(series(2, 20)...), q, "expired")
	},
}, {
	Name: "expired-at-once", Needs: feature.TTL,
	Rule: "A message that expires on arrival is dead-lettered too.",
	Run: func(t *story) {
		ch := t.Channel()
		q, dead := deadLettering(ch, "x-message-ttl", 0)
		ch.Put(q, "m1")
		ch.Holds(dead, "m1")[0].DiedOnce(q, "expired")
	},
}, {
	Name: "expired-after-requeue", Needs: feature.TTL,
	Rule: "A message that is requeued after its time is dead-lettered as expired.",
	Run: func(t *story) {
		ch, ttl := t.Channel(), t.Scaled(brief)
		q, dead := deadLettering(ch, "x-message-ttl", ttl)
		watch := t.Watch()
		ch.Put(q, "m1")
		var held *message
		watch.Within(ttl, func() { held = ch.Get(q, "m1") })
		t.Sleep(ttl + 20)
		held.Requeue()
		ch.Holds(dead, "m1")[0].DiedOnce(q, "expired")
	},
}, {
	Name: "maxlen", Needs: feature.MaxLength,
	Rule: "Messages pushed out by x-max-length are dead-lettered as maxlen, oldest first.",
	Run: func(t *story) {
		ch := t.Channel()
		q, dead := deadLettering(ch, "x-max-length", 2)
		ch.PutAll(q, series(1, 5)...)
		diedOnce(ch.Holds(dead, "m1", "m2", "m3"), q, "maxlen")
		ch.Holds(q, "m4", "m5")
	},
}, {
	Name: "maxlen-several-at-once", Source: observed, Needs: feature.MaxLength,
	Rule: "Messages that one large message pushes out together are dead-lettered oldest first.",
	Run: func(t *story) {
		ch := t.Channel()
		q, dead := deadLettering(ch, "x-max-length-bytes", 1000)
		for _, label := range series(1, 3) {
			ch.Put(q, label, sized(200))
		}
		ch.Count(q, 3)
		ch.Put(q, "m4", sized(990))
		diedOnce(ch.Holds(dead, "m1", "m2", "m3"), q, "maxlen")
	},
}, {
	Name: "each-its-own-reason", Needs: feature.TTL | feature.MaxLength,
	Rule: "In a queue with a TTL and a length limit, each dead letter has the reason that befell it.",
	Run: func(t *story) {
		ch := t.Channel()
		q, dead := deadLettering(ch, "x-max-length", 1, "x-message-ttl", forever)
		ch.Put(q, "m1", expiration(forever))
		ch.Put(q, "m2")
		ch.Take(dead, "m1").DiedOnce(q, "maxlen")
		ch.Get(q, "m2").Discard()
		ch.Take(dead, "m2").DiedOnce(q, "rejected")
		ch.Put(q, "m3", expiration(10))
		ch.Holds(dead, "m3")[0].DiedOnce(q, "expired")
	},
}, {
	Name: "hundreds-at-once", Needs: feature.Nack,
	Rule: "Three hundred messages nacked together are all dead-lettered, once each and in order.",
	Run: func(t *story) {
		ch := t.Channel()
		q, dead := deadLettering(ch)
		ch.PutAll(q, series(1, 300)...)
		ch.Consume(q, "c1").Receives(series(1, 300)...)
		ch.Send(&wire.BasicNack{Multiple: true})
		diedOnce(ch.Consume(dead, "c2").Receives(series(1, 300)...), q, "rejected")
	},
}, {
	Name: "nothing-else",
	Rule: "An ack, a requeue, a channel close, a purge and a delete dead-letter nothing.",
	Run: func(t *story) {
		ch := t.Channel()
		q, dead := deadLettering(ch)
		ch.Fill(q, series(1, 4)...)
		held := ch.GetAll(q, "m1", "m2", "m3")
		held[0].Ack()
		held[1].Requeue()
		ch.Close()
		ch.Count(q, 3)
		ch.Call(&wire.QueuePurge{Queue: q})
		ch.Fill(q, "m5")
		ch.Call(&wire.QueueDelete{Queue: q})
		ch.StaysEmpty(dead)
	},
}, {
	Name: "arrives-as-new",
	Rule: "A message that had been redelivered has died once. Before RabbitMQ 4.3 a classic dead-letter queue does not flag it.",
	Run: func(t *story) {
		ch := t.Channel()
		q, dead := deadLettering(ch)
		ch.Put(q, "m1")
		ch.Get(q, "m1").Requeue()
		ch.Get(q, "m1*").Requeue()
		ch.Get(q, "m1*").Discard()
		ch.Holds(dead, "m1")[0].Redelivery(t.Profile.ClassicCountsFailures).DiedOnce(q, "rejected")
	},
}, {
	Name: "after-cancel",
	Rule: "A message rejected after its consumer was cancelled is still dead-lettered.",
	Run: func(t *story) {
		ch := t.Channel()
		q, dead := deadLettering(ch)
		ch.Put(q, "m1")
		consumer := ch.Consume(q, "c1")
		held := consumer.Next("m1")
		consumer.Cancel()
		held.Discard()
		ch.Holds(dead, "m1")
	},
}, {
	Name: "keeps-routing-key", Source: page("dlx#routing"), Needs: feature.TopicExchange,
	Rule: "Without x-dead-letter-routing-key, a dead letter is routed by its own key, to every queue that matches.",
	Run: func(t *story) {
		ch, q, dlx := deadLetteringToExchange(t, "topic")
		x := ch.Exchange("x", "topic")
		ch.Bind(q, x, "#")
		first, second, byName := boundClassic(ch, "d1", dlx, "a.*"), boundClassic(ch, "d2", dlx, "*.b"), boundClassic(ch, "d3", dlx, q)
		ch.Publish(x, "a.b", "m1")
		ch.Get(q, "m1").Discard()
		ch.Holds(first, "m1")[0].Via(dlx, "a.b").Died(death{Queue: q, Reason: "rejected", Exchange: x, Keys: keys("a.b")})
		ch.Holds(second, "m1")
		ch.Holds(byName)
	},
}, {
	Name: "replaces-routing-key", Source: page("dlx#routing"),
	Rule: "x-dead-letter-routing-key replaces the message's key, even when it is empty.",
	Run: func(t *story) {
		ch, q, dlx := deadLetteringToExchange(t, "direct", "x-dead-letter-routing-key", "")
		replaced, original := boundClassic(ch, "replaced", dlx, ""), boundClassic(ch, "original", dlx, q)
		ch.Put(q, "m1")
		ch.Get(q, "m1").Discard()
		ch.Holds(replaced, "m1")[0].Via(dlx, "").DiedOnce(q, "rejected")
		ch.Holds(original)
	},
}, {
	Name: "keeps-cc-keys", Source: page("dlx#routing"), Needs: feature.SenderRouting,
	Rule: "A dead letter is routed by its CC and BCC keys too. x-death lists those of CC, and not those of BCC.",
	Run: func(t *story) {
		ch, q, dlx := deadLetteringToExchange(t, "direct")
		cc, bcc := t.Name("copy"), t.Name("blind")
		queues := keys(boundClassic(ch, "d1", dlx, q), boundClassic(ch, "d2", dlx, cc), boundClassic(ch, "d3", dlx, bcc))
		ch.Put(q, "m1", headers("CC", wire.Array{cc}, "BCC", wire.Array{bcc}))
		ch.Get(q, "m1").Discard()
		for _, dead := range queues {
			ch.Holds(dead, "m1")[0].Died(death{Queue: q, Reason: "rejected", Keys: keys(q, cc)}).Header("CC", wire.Array{cc}).NoHeader("BCC")
		}
	},
}, {
	Name: "drops-cc-keys", Source: page("dlx#routing"), Needs: feature.SenderRouting,
	Rule: "With x-dead-letter-routing-key, the keys in CC no longer route.",
	Run: func(t *story) {
		ch := t.Channel()
		q, dead := deadLettering(ch)
		copied := ch.ClassicQueue("copied")
		ch.Put(q, "m1", headers("CC", wire.Array{copied}))
		ch.Get(q, "m1").Discard()
		ch.Holds(dead, "m1")
		ch.Holds(copied, "m1")
	},
}, {
	Name: "routed-by-death-headers", Needs: feature.HeadersExchange,
	Rule: "A headers exchange sees the dead letter with its own headers and the new x-first-death-reason.",
	Run: func(t *story) {
		ch, q, dlx := deadLetteringToExchange(t, "headers")
		rejected := boundClassic(ch, "rejected", dlx, "", "x-match", "all-with-x", "x-first-death-reason", "rejected", "own", "1")
		expired := boundClassic(ch, "expired", dlx, "", "x-match", "all-with-x", "x-first-death-reason", "expired")
		ch.Put(q, "m1", headers("own", "1"))
		ch.Get(q, "m1").Discard()
		ch.Holds(rejected, "m1")
		ch.Holds(expired)
	},
}, {
	Name: "through-alternate", Needs: feature.AlternateExchange | feature.ExchangeBindings,
	Rule: "A dead letter follows exchange bindings and alternate exchanges like any other message.",
	Run: func(t *story) {
		ch, q, dlx := deadLetteringToExchange(t, "fanout")
		alternate := ch.Exchange("alternate", "fanout")
		ch.Link(dlx, ch.Exchange("next", "direct", "alternate-exchange", alternate), "")
		dead := boundClassic(ch, "dead", alternate, "")
		ch.Put(q, "m1")
		ch.Get(q, "m1").Discard()
		ch.Holds(dead, "m1")[0].Via(dlx, q)
	},
}, {
	Name: "internal-exchange", On: classic, Source: observed,
	Rule: "An internal exchange can be a dead-letter exchange.",
	Run: func(t *story) {
		ch, dlx := t.Channel(), t.Name("dlx")
		ch.Call(&wire.ExchangeDeclare{Exchange: dlx, Type: "fanout", Internal: true})
		q, dead := ch.Queue("q", "x-dead-letter-exchange", dlx), boundClassic(ch, "dead", dlx, "")
		ch.Put(q, "m1")
		ch.Get(q, "m1").Discard()
		ch.Holds(dead, "m1")
	},
}, {
	Name: "missing-exchange",
	Rule: "While the dead-letter exchange is missing, dead letters are lost in silence; once it exists, they arrive.",
	Run: func(t *story) {
		ch := t.Channel()
		q := ch.Queue("q", "x-dead-letter-exchange", t.Name("dlx"))
		ch.Put(q, "m1")
		ch.Get(q, "m1").Discard()
		ch.Holds(q)
		ch.Quiet()
		dead := boundClassic(ch, "dead", ch.Exchange("dlx", "fanout"), "")
		ch.Put(q, "m2")
		ch.Get(q, "m2").Discard()
		ch.Holds(dead, "m2")
	},
}, {
	Name: "only-that-copy",
	Rule: "Dead-lettering one queue's copy leaves another queue's copy without death headers.",
	Run: func(t *story) {
		ch := t.Channel()
		q, dead := deadLettering(ch)
		x := ch.Exchange("x", "fanout")
		other := boundClassic(ch, "other", x, "")
		ch.Bind(q, x, "")
		ch.Publish(x, "k", "m1", headers("own", "1"), expiration(forever))
		ch.Get(q, "m1").Discard()
		ch.Holds(dead, "m1")
		ch.Holds(other, "m1")[0].NoHeader("x-death").NoHeader("x-first-death-queue")
	},
}, {
	Name: "into-full-queue", Needs: feature.MaxLength,
	Rule: "A dead letter is subject to its new queue's length limit, and may push another further on.",
	Run: func(t *story) {
		ch := t.Channel()
		second, last := deadLettering(ch, "x-max-length", 1)
		first := ch.Queue("first", deadLetterTo(second, "x-max-length", 1)...)
		ch.PutAll(first, "m1", "m2", "m3")
		ch.Holds(last, "m1")[0].Died(death{Queue: second, Reason: "maxlen"}, death{Queue: first, Reason: "maxlen"})
		ch.Take(second, "m2?")
		ch.Take(first, "m3")
	},
}, {
	Name: "invalid", Source: unpromised(page("dlx")),
	Rule: "A dead-letter routing key without an exchange, and an exchange that is not a string, are refused with 406.",
	Run: func(t *story) {
		refusesArguments(t, "x-dead-letter-routing-key", "k")
		refusesArguments(t, "x-dead-letter-exchange", 1)
	},
}}}
