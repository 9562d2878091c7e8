package cases

import (
	"github.com/conform/conform/conformance/internal/script"
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

func exclusiveQueue(t *story) (*channel, string) {
	ch := t.Channel()
	return ch, ch.Declare(&wire.QueueDeclare{Queue: t.Name("q"), Exclusive: true}).Queue
}

// lockedAgainst expects 405 for the request from another connection, and the queue untouched.
func lockedAgainst(name, what string, from source, request func(q string) wire.Method) testCase {
	return testCase{
		Name: "no-" + name, Source: from, Rule: "Another connection cannot " + what + " an exclusive queue: 405.",
		Run: func(t *story) {
			owner, q := exclusiveQueue(t)
			// The exchange has the name of the queue.
			owner.Bind(q, owner.Exchange("q", "direct"), q)
			owner.Fill(q, "m1")
			t.Channel().Answers(request(q), wire.ResourceLocked)
			owner.Holds(q, "m1")
		},
	}
}

var exclusiveRule = spec("queue.declare, rule exclusive")

var queueExclusive = group{Path: "queue/exclusive", Source: spec("queue.declare, field exclusive"), Needs: feature.ExclusiveQueue, Cases: []testCase{
	lockedAgainst("declare", "declare", exclusiveRule, func(q string) wire.Method { return &wire.QueueDeclare{Queue: q, Exclusive: true} }),
	lockedAgainst("passive-declare", "passively declare", errata(7), func(q string) wire.Method { return passiveQueue(q) }),
	lockedAgainst("bind", "bind", exclusiveRule, func(q string) wire.Method { return &wire.QueueBind{Queue: q, Exchange: q, RoutingKey: q} }),
	lockedAgainst("unbind", "unbind", errata(7), func(q string) wire.Method { return &wire.QueueUnbind{Queue: q, Exchange: q, RoutingKey: q} }),
	lockedAgainst("consume", "consume from", exclusiveRule, func(q string) wire.Method { return &wire.BasicConsume{Queue: q} }),
	lockedAgainst("get", "get from", exclusiveRule, func(q string) wire.Method { return &wire.BasicGet{Queue: q} }),
	lockedAgainst("purge", "purge", exclusiveRule, func(q string) wire.Method { return &wire.QueuePurge{Queue: q} }),
	lockedAgainst("delete", "delete", exclusiveRule, func(q string) wire.Method { return &wire.QueueDelete{Queue: q} }),
	{
		Name: "lock-comes-first", Source: errata(8), Needs: feature.AutoDelete,
		Rule: "A declare that is both foreign and inequivalent is refused with 405, not 406.",
		Run: func(t *story) {
			_, q := exclusiveQueue(t)
			t.Channel().Answers(&wire.QueueDeclare{Queue: q, Exclusive: true, AutoDelete: true}, wire.ResourceLocked)
		},
	}, {
		Name: "others-may-publish",
		Rule: "Any connection may publish to an exclusive queue.",
		Run: func(t *story) {
			owner, q := exclusiveQueue(t)
			t.Channel().Put(q, "m1")
			owner.Holds(q, "m1")
		},
	}, {
		Name: "belongs-to-connection",
		Rule: "An exclusive queue outlives its channel and its consumers, and serves the owner's other channels.",
		Run: func(t *story) {
			owner, q := exclusiveQueue(t)
			owner.Consume(q, "c1").Cancel()
			owner.Fill(q, "m1")
			owner.Close()
			owner.Declare(&wire.QueueDeclare{Queue: q, Exclusive: true})
			owner.Holds(q, "m1")
		},
	}, {
		Name: "goes-on-close",
		Rule: "An exclusive queue is deleted when its connection closes, messages and all.",
		Run: func(t *story) {
			owner, q := exclusiveQueue(t)
			owner.Fill(q, "m1")
			owner.Conn().Goodbye()
			owner.QueueGoes(q)
		},
	}, {
		Name: "goes-on-loss",
		Rule: "All the exclusive queues of a connection are deleted when its socket breaks, durable ones too.",
		Run: func(t *story) {
			owner, q := exclusiveQueue(t)
			durable := owner.Declare(&wire.QueueDeclare{Queue: t.Name("durable"), Exclusive: true, Durable: true}).Queue
			owner.Conn().Drop()
			owner.QueueGoes(q)
			owner.QueueGoes(durable)
		},
	}, {
		Name: "cannot-claim-shared", Source: spec("queue.declare, rule equivalent"),
		Rule: "A shared queue cannot be declared again as exclusive; RabbitMQ says 405.",
		Run: func(t *story) {
			ch, q := queueWith(t)
			ch.Answers(&wire.QueueDeclare{Queue: q, Durable: true, Exclusive: true}, wire.ResourceLocked, anyChannelError)
			t.Channel().Holds(q)
		},
	}, {
		Name: "cannot-be-shared", Source: spec("queue.declare, rule equivalent"),
		Rule: "Even its owner cannot declare an exclusive queue again as shared; RabbitMQ says 405.",
		Run: func(t *story) {
			owner, q := exclusiveQueue(t)
			owner.Answers(&wire.QueueDeclare{Queue: q}, wire.ResourceLocked, anyChannelError)
		},
	}, {
		Name: "durable-flag-ignored", Source: errata(30),
		Rule: "An exclusive queue is transient whatever it asks for, so either durability is equivalent.",
		Run: func(t *story) {
			owner, q := exclusiveQueue(t)
			owner.Declare(&wire.QueueDeclare{Queue: q, Exclusive: true, Durable: true})
		},
	}, {
		Name: "former-owner-leaves",
		Rule: "Once its owner has deleted it, the name is free, and the new queue survives the former owner's close.",
		Run: func(t *story) {
			owner, q := exclusiveQueue(t)
			owner.Call(&wire.QueueDelete{Queue: q})
			next := t.Channel()
			next.Fill(next.Queue("q"), "m1")
			owner.Conn().Goodbye()
			next.Quiet()
			next.Holds(q, "m1")
		},
	},
}}

func autoDeleteQueue(t *story) (*channel, string) {
	ch := t.Channel()
	return ch, ch.Declare(&wire.QueueDeclare{Queue: t.Name("q"), Durable: true, AutoDelete: true}).Queue
}

var queueAutoDelete = group{Path: "queue/auto-delete", Source: spec("queue.declare, field auto-delete"), Needs: feature.AutoDelete, Cases: []testCase{{
	Name: "last-cancel",
	Rule: "An auto-delete queue goes when its last consumer is cancelled, and not before.",
	Run: func(t *story) {
		ch, q := autoDeleteQueue(t)
		first, second := ch.Consume(q, "c1"), t.Channel().Consume(q, "c2")
		first.Cancel()
		ch.Put(q, "m1")
		second.Works("m1")
		second.Cancel()
		ch.QueueGoes(q)
	},
}, {
	Name: "channel-closed",
	Rule: "An auto-delete queue goes when the channel of its last consumer closes.",
	Run: func(t *story) {
		ch, q := autoDeleteQueue(t)
		ch.Consume(q, "c1")
		ch.Close()
		ch.QueueGoes(q)
	},
}, {
	Name: "connection-lost",
	Rule: "An auto-delete queue goes when the socket of its last consumer breaks.",
	Run: func(t *story) {
		ch, q := autoDeleteQueue(t)
		t.Channel().Consume(q, "c1").Channel().Conn().Drop()
		ch.QueueGoes(q)
	},
}, {
	Name: "despite-messages-and-bindings",
	Rule: "Neither unacknowledged messages nor bindings keep an auto-delete queue.",
	Run: func(t *story) {
		ch, q := autoDeleteQueue(t)
		ch.Bind(q, ch.Exchange("x", "fanout"), "")
		ch.Fill(q, "m1")
		consumer := ch.Consume(q, "c1")
		consumer.Next("m1")
		consumer.Cancel()
		ch.QueueGoes(q)
	},
}, {
	Name: "never-consumed",
	Rule: "An auto-delete queue that never had a consumer stays, through gets and the close of its connection.",
	Run: func(t *story) {
		ch, q := autoDeleteQueue(t)
		ch.Fill(q, "m1")
		ch.Get(q, "m1").Ack()
		ch.Conn().Goodbye()
		ch.Quiet()
		ch.Holds(q)
	},
}, {
	Name: "not-by-default",
	Rule: "Without the flag, a queue stays when its last consumer leaves.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Consume(q, "c1").Cancel()
		ch.Quiet()
		ch.Holds(q)
	},
}, {
	Name: "takes-its-exchange", Source: page("exchanges#auto-deletion"),
	Rule: "An auto-delete queue that goes takes along an auto-delete exchange that had no other binding.",
	Run: func(t *story) {
		ch, q := autoDeleteQueue(t)
		_, x := autoDeleteExchange(t)
		ch.Bind(q, x, "k")
		ch.Consume(q, "c1").Cancel()
		ch.ExchangeGoes(x)
	},
}}}

const usedQueueExpires = 450

// outlivesExpiry uses a queue every third of its x-expires, for twice that time, and expects it to be there still.
func outlivesExpiry(t *story, use func(ch *channel, q string)) {
	ch, expires := t.Channel(), t.Scaled(usedQueueExpires)
	watch := t.Watch()
	q := ch.Queue("q", "x-expires", expires)
	for range 6 {
		t.Sleep(expires / 3)
		next := t.Watch()
		watch.Within(expires, func() { use(ch, q) })
		watch = next
	}
}

var queueExpiry = group{Path: "queue/expires", Source: page("ttl#queue-ttl"), Needs: feature.QueueExpiry, Cases: []testCase{{
	Name: "unused", On: both, Waits: quorumTick,
	Rule: "A queue that nobody uses for x-expires is deleted, and no sooner.",
	Run: func(t *story) {
		ch, watch, expires := t.Channel(), t.Watch(), t.Scaled(300)
		// On a slow broker a quorum queue can expire before its declare is answered, which then fails.
		watch.Within(expires, func() { ch.Queue("q", "x-expires", expires) })
		ch.QueueGoesUntouched(t.Name("q"))
		watch.NotBefore(expires)
	},
}, {
	Name: "publish-is-no-use",
	Rule: "Publishing does not keep a queue from expiring.",
	Run: func(t *story) {
		ch := t.Channel()
		q := ch.Queue("q", "x-expires", t.Scaled(200))
		for range 10 {
			ch.Put(q, "m1")
			t.Sleep(t.Scaled(60))
		}
		t.ByNow(func() { ch.Answers(passiveQueue(q), wire.NotFound) })
	},
}, {
	Name: "consumer-keeps",
	Rule: "A queue with a consumer does not expire, and its time starts anew when the consumer leaves.",
	Run: func(t *story) {
		ch, expires := t.Channel(), t.Scaled(300)
		q := t.Name("q")
		t.Watch().Within(expires, func() { ch.Consume(ch.Queue("q", "x-expires", expires), "c1") })
		t.Sleep(2 * expires)
		ch.Put(q, "m1")
		ch.Consumer("c1").Works("m1")
		watch := t.Watch()
		ch.Consumer("c1").Cancel()
		ch.QueueGoesUntouched(q)
		watch.NotBefore(expires)
	},
}, {
	Name: "consumer-keeps-quorum", On: quorum, Waits: quorumTick,
	Rule: "A quorum queue with a consumer does not expire, and does once the consumer has left.",
	Run: func(t *story) {
		ch, expires := t.Channel(), t.Scaled(1000)
		t.Watch().Within(expires, func() { ch.Consume(ch.Queue("q", "x-expires", expires), "c1") })
		t.Sleep(expires + int(quorumTick.Milliseconds()))
		ch.Put(t.Name("q"), "m1")
		ch.Consumer("c1").Works("m1")
		ch.Consumer("c1").Cancel()
		ch.QueueGoesUntouched(t.Name("q"))
	},
}, {
	Name: "get-renews",
	Rule: "basic.get renews a queue's lease, even when it finds nothing.",
	Run:  func(t *story) { outlivesExpiry(t, (*channel).Empty) },
}, {
	Name: "declare-renews", Source: unpromised(page("ttl#queue-ttl")),
	Rule: "A passive declare renews a queue's lease.",
	Run: func(t *story) {
		outlivesExpiry(t, func(ch *channel, q string) { ch.Declare(passiveQueue(q)) })
	},
}, {
	Name: "redeclare-renews",
	Rule: "Declaring a queue again in full renews its lease, so it keeps its messages.",
	Run: func(t *story) {
		// The declare would make a new queue in place of an expired one, which only the lost message shows.
		filled := false
		outlivesExpiry(t, func(ch *channel, q string) {
			if !filled {
				ch.Fill(q, "m1")
				filled = true
			}
			ch.Replies(t.Declaration("q", "x-expires", t.Scaled(usedQueueExpires)), &wire.QueueDeclareOk{Queue: q, MessageCount: 1})
		})
	},
}, {
	Name: "no-dead-letters", Source: page("dlx"), Needs: feature.DeadLetter,
	Rule: "The messages of a queue that expires are not dead-lettered.",
	Run: func(t *story) {
		ch := t.Channel()
		q, dead := deadLettering(ch, "x-expires", 300)
		ch.Put(q, "m1")
		ch.QueueGoesUntouched(q)
		ch.StaysEmpty(dead)
	},
}, {
	Name: "invalid", Source: unpromised(page("ttl#queue-ttl")), On: both,
	Rule: "An x-expires that is zero, negative or not an integer is refused with 406.",
	Run:  func(t *story) { refusesArguments(t, "x-expires", 0, -1, "1000") },
}, {
	Name: "no-wait-is-no-use", Source: observed,
	Rule: "A declare with no-wait does not renew a queue's lease.",
	Run: func(t *story) {
		ch, expires := t.Channel(), t.Scaled(usedQueueExpires)
		q, watch := ch.Queue("q", "x-expires", expires), t.Watch()
		t.Sleep(expires * 2 / 3)
		watch.Within(expires*5/6, func() {
			ch.Send(&wire.QueueDeclare{Queue: q, Passive: true, NoWait: true})
			ch.Fence()
		})
		watch.SleepUntil(expires * 4 / 3)
		t.ByNow(func() { ch.Answers(passiveQueue(q), wire.NotFound) })
	},
}, {
	Name: "channel-end-renews", Source: observed,
	Rule: "The end of a channel that holds a message from basic.get renews the queue's lease.",
	Run: func(t *story) {
		ch, holder, expires := t.Channel(), t.Channel(), t.Scaled(2*usedQueueExpires)
		var watch script.Watch
		t.Watch().Within(expires, func() {
			holder.Fill(holder.Queue("q", "x-expires", expires), "m1")
			holder.Get(t.Name("q"), "m1")
			t.Sleep(expires / 4)
			watch = t.Watch()
			holder.Close()
		})
		ch.QueueGoesUntouched(t.Name("q"))
		watch.NotBefore(expires)
	},
}, {
	Name: "after-last-ack", On: quorum, Source: observed, Waits: quorumTick,
	Rule: "A quorum queue expires once what a get or a cancelled consumer held has been acked.",
	Run: func(t *story) {
		ch, expires := t.Channel(), t.Scaled(2000)
		var held []*message
		t.Watch().Within(expires, func() {
			ch.Fill(ch.Queue("got", "x-expires", expires), "m1")
			held = append(held, ch.Get(t.Name("got"), "m1"))
		})
		t.Watch().Within(expires, func() { ch.Consume(ch.Queue("consumed", "x-expires", expires), "c1") })
		ch.Put(t.Name("consumed"), "m2")
		held = append(held, ch.Consumer("c1").Next("m2"))
		ch.Consumer("c1").Cancel()
		t.Sleep(expires + expires/10)
		for _, m := range held {
			m.Ack()
		}
		ch.QueueGoesUntouched(t.Name("got"))
		ch.QueueGoesUntouched(t.Name("consumed"))
	},
}}}
