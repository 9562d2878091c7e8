package cases

import (
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/wire"
)

func refusesQuorum(name, what string, needs feature.Set, change func(*wire.QueueDeclare)) testCase {
	return testCase{
		Name: "not-" + name, Needs: needs, Rule: "A quorum queue cannot be " + what + ": 406.",
		Run: func(t *story) {
			request := t.Declaration("q")
			change(request)
			t.Channel().Answers(request, wire.PreconditionFailed, anyChannelError)
		},
	}
}

// requeuesTo returns the second and then the first of three messages, and expects the queue in this order.
func requeuesTo(t *story, arguments []any, order ...string) {
	ch := t.Channel()
	q := ch.Queue("q", arguments...)
	ch.Fill(q, "m1", "m2", "m3")
	held := ch.GetAll(q, "m1", "m2")
	held[1].Requeue()
	ch.Count(q, 2)
	held[0].Requeue()
	ch.Count(q, 3)
	ch.Holds(q, order...)
}

// noDeliveryLimit gives the arguments of a quorum queue that redelivers for ever.
func noDeliveryLimit(t *story) []any {
	if t.Profile.Quorum.NegativeLimitIsNone {
		return []any{"x-delivery-limit", -1}
	}
	return nil
}

var quorumQueues = group{Path: "quorum", Source: page("quorum-queues#feature-matrix"), On: quorum, Cases: []testCase{
	refusesQuorum("exclusive", "exclusive", feature.ExclusiveQueue, func(q *wire.QueueDeclare) { q.Exclusive = true }),
	refusesQuorum("auto-delete", "auto-delete", feature.AutoDelete, func(q *wire.QueueDeclare) { q.AutoDelete = true }),
	refusesQuorum("server-named", "named by the server", 0, func(q *wire.QueueDeclare) { q.Queue = "" }),
	{
		Name: "not-transient",
		Rule: "A quorum queue cannot be transient: 406, or in RabbitMQ 4.3 the 541 of any transient queue.",
		Run: func(t *story) {
			request, refusal := t.Declaration("q"), answer(wire.PreconditionFailed)
			request.Durable = false
			if !t.Profile.TransientQueues {
				refusal = wire.InternalError
			}
			t.Channel().Answers(request, refusal, anyChannelError)
		},
	}, {
		Name: "type-is-fixed", Source: page("queues#property-equivalence"),
		Rule: "A queue cannot be declared again as the other type: 406.",
		Run: func(t *story) {
			ch, q := queueWith(t)
			ch.Answers(&wire.QueueDeclare{Queue: q, Durable: true, Arguments: table("x-queue-type", "classic")}, wire.PreconditionFailed)
			ch.ClassicQueue("classic")
			ch.Answers(t.Declaration("classic"), wire.PreconditionFailed)
		},
	}, {
		Name: "name-reused-by-other-type", Source: section("4.4"),
		Rule: "A channel that used a queue goes on working with a queue of the other type that takes its name.",
		Run: func(t *story) {
			ch, q := queueWith(t, "m1")
			other := t.Channel()
			for _, declare := range []func(string, ...any) string{other.ClassicQueue, other.Queue} {
				other.Call(&wire.QueueDelete{Queue: q})
				putPersistent(ch, declare("q"), "m2", "m3")
				ch.Get(q, "m2").Ack()
				ch.Holds(q, "m3")
			}
		},
	}, {
		Name: "name-reused-after-get", Source: section("4.4"),
		Rule: "A channel that has only sent a get to a quorum queue can use a classic queue that takes its name.",
		Run: func(t *story) {
			ch, q := queueWith(t)
			ch.Empty(q)
			ch.Call(&wire.QueueDelete{Queue: q})
			ch.Put(ch.ClassicQueue("q"), "m1")
			ch.Holds(q, "m1")
		},
	}, {
		Name: "name-reused-after-cancel", Source: section("4.4"),
		Rule: "A channel that has cancelled its consumer of a quorum queue can use a classic queue that takes its name.",
		Run: func(t *story) {
			ch, q := queueWith(t)
			ch.Consume(q, "c1").Cancel()
			ch.Call(&wire.QueueDelete{Queue: q})
			ch.Put(ch.ClassicQueue("q"), "m1")
			ch.Holds(q, "m1")
		},
	}, {
		Name: "long-name-reused-after-get", Source: section("4.4"), Needs: feature.OddNames,
		Rule: "A channel that has only sent a get to a quorum queue with a name of 255 bytes can publish to the next of that name.",
		Run: func(t *story) {
			ch, declaration := t.Channel(), t.Declaration("q")
			q := t.LongName("x", wire.MaxShortString)
			declaration.Queue = q
			ch.Declare(declaration)
			ch.Empty(q)
			ch.Call(&wire.QueueDelete{Queue: q})
			ch.Declare(declaration)
			ch.Put(q, "m1")
			ch.Count(q, 1)
		},
	}, {
		Name: "foreign-arguments", Source: unpromised(page("quorum-queues#feature-matrix")), Needs: feature.Priority,
		Rule: "An argument of the other queue type is refused with 406: x-max-priority on quorum, x-delivery-limit on classic.",
		Run: func(t *story) {
			refusesArguments(t, "x-max-priority", 5)
			t.Channel().Answers(&wire.QueueDeclare{Queue: t.Name("q"), Durable: true, Arguments: table("x-delivery-limit", 5)}, wire.PreconditionFailed)
		},
	}, {
		Name: "no-conditional-delete", Source: observed,
		Rule: "A delete with if-unused or if-empty is a connection error 540, and the queue stays.",
		Run: func(t *story) {
			ch, q := queueWith(t)
			ch.Answers(&wire.QueueDelete{Queue: q, IfUnused: true}, wire.NotImplemented)
			ch.Answers(&wire.QueueDelete{Queue: q, IfEmpty: true}, wire.NotImplemented)
			ch.Holds(q)
		},
	}, {
		Name: "exclusive-consumer-ignored", Source: unpromised(page("consumers#exclusivity")),
		Rule: "The exclusive flag of basic.consume is ignored.",
		Run: func(t *story) {
			ch, q := queueWith(t)
			ch.Subscribe(&wire.BasicConsume{Queue: q, ConsumerTag: "c1", Exclusive: true})
			t.Channel().Consume(q, "c2")
			ch.Consumers(q, 2)
		},
	}, {
		Name: "requeue-to-front", Source: unpromised(page("quorum-queues#repeated-requeues")),
		Rule: "With a delivery limit, requeued messages go ahead of the rest, in the order in which they were returned.",
		Run:  func(t *story) { requeuesTo(t, []any{"x-delivery-limit", 5}, "m2*", "m1*", "m3") },
	}, {
		Name: "requeue-without-limit", Source: unpromised(page("quorum-queues#repeated-requeues")),
		Rule: "Without a delivery limit, requeued messages go to the back; from RabbitMQ 4.3 on, to the front.",
		Run: func(t *story) {
			if t.Profile.Quorum.UnlimitedRequeuesToBack {
				requeuesTo(t, noDeliveryLimit(t), "m3", "m2*", "m1*")
			} else {
				requeuesTo(t, noDeliveryLimit(t), "m2*", "m1*", "m3")
			}
		},
	}, {
		Name: "reused-tag-keeps-its-window", Source: observed, Needs: feature.Prefetch,
		Rule: "A tag that is used again while it holds deliveries counts those towards its prefetch.",
		Run: func(t *story) {
			q, old, held := limited(t, 2, 4)
			old.Cancel()
			ch := old.Channel()
			consumer := ch.Consume(q, old.Tag)
			ch.Quiet()
			held[0].Ack()
			getsJust(consumer, "m3")
		},
	},
	{
		Name: "stream-not-server-named", Source: observed,
		Rule: "A stream, like a quorum queue, cannot be named by the server: 406.",
		Run: func(t *story) {
			t.Channel().Answers(&wire.QueueDeclare{Durable: true, Arguments: wire.NewTable("x-queue-type", "stream")}, wire.PreconditionFailed)
		},
	},
}}

// poisoned returns a message in the same way until it has had so many deliveries, and expects it dead-lettered.
func poisoned(t *story, deliveries int, arguments []any, giveBack func(ch *channel, m *message)) {
	ch := t.Channel()
	q, dead := deadLettering(ch, arguments...)
	ch.Put(q, "m1")
	giveBack(ch, ch.Get(q, "m1"))
	for count := 1; count < deliveries; count++ {
		giveBack(ch, ch.Get(q, "m1*").Header("x-delivery-count", count))
	}
	ch.Holds(dead, "m1")[0].DiedOnce(q, "delivery_limit")
	ch.Holds(q)
}

func byReject(_ *channel, m *message) { m.Requeue() }
func byNack(ch *channel, m *message)  { ch.Send(&wire.BasicNack{DeliveryTag: m.Tag, Requeue: true}) }

// loopsForEver returns a message more often than any default limit allows, and gives its last delivery.
func loopsForEver(t *story, arguments []any, giveBack func(ch *channel, m *message)) *message {
	ch := t.Channel()
	q := ch.Queue("q", arguments...)
	ch.Put(q, "m1")
	consumer := ch.Consume(q, "c1")
	m := consumer.Next("m1")
	for range laps {
		giveBack(ch, m)
		m = consumer.Next("m1*")
	}
	return m
}

const laps = 25

// countsUnlessLenient is for a way to return a message that RabbitMQ 4.3 no longer holds against it.
func countsUnlessLenient(t *story, giveBack func(ch *channel, m *message)) {
	limit := []any{"x-delivery-limit", 2}
	if t.Profile.Quorum.CountsFailuresOnly {
		loopsForEver(t, limit, giveBack).Header("x-acquired-count", laps).NoHeader("x-delivery-count")
	} else {
		poisoned(t, 3, limit, giveBack)
	}
}

var quorumDeliveryLimit = group{Path: "quorum/delivery-limit", Source: page("quorum-queues#poison-message-handling"), On: quorum, Cases: []testCase{{
	Name: "count-header",
	Rule: "Each redelivery carries x-delivery-count, from 1, for that message alone; a first delivery has none.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1")
		consumer := ch.Consume(q, "c1")
		consumer.Next("m1").NoHeader("x-delivery-count").Requeue()
		for count := 1; count <= 3; count++ {
			consumer.Next("m1*").Header("x-delivery-count", count).Requeue()
		}
		consumer.Works("m1*")
		ch.Put(q, "m2")
		consumer.Next("m2").NoHeader("x-delivery-count")
	},
}, {
	Name: "reject", Needs: feature.DeadLetter,
	Rule: "A limit of N allows N+1 deliveries, and then the message is dead-lettered as delivery_limit.",
	Run:  func(t *story) { poisoned(t, 4, []any{"x-delivery-limit", 3}, byReject) },
}, {
	Name: "zero", Needs: feature.DeadLetter,
	Rule: "A limit of 0 allows one delivery.",
	Run:  func(t *story) { poisoned(t, 1, []any{"x-delivery-limit", 0}, byReject) },
}, {
	Name: "channel-close", Needs: feature.DeadLetter,
	Rule: "A channel that closes with the message counts towards the limit.",
	Run: func(t *story) {
		poisoned(t, 3, []any{"x-delivery-limit", 2}, func(ch *channel, _ *message) { ch.Close() })
	},
}, {
	Name: "connection-loss", Needs: feature.DeadLetter,
	Rule: "A socket that breaks with the message counts towards the limit.",
	Run: func(t *story) {
		poisoned(t, 3, []any{"x-delivery-limit", 2}, func(ch *channel, _ *message) { ch.Conn().Drop() })
	},
}, {
	Name: "nack", Needs: feature.DeadLetter | feature.Nack,
	Rule: "A nack with requeue counts towards the limit. From RabbitMQ 4.3 on it raises only x-acquired-count.",
	Run:  func(t *story) { countsUnlessLenient(t, byNack) },
}, {
	Name: "recover", Needs: feature.DeadLetter | feature.Recover,
	Rule: "A recover counts towards the limit. From RabbitMQ 4.3 on it raises only x-acquired-count.",
	Run: func(t *story) {
		countsUnlessLenient(t, func(ch *channel, _ *message) { ch.Call(&wire.BasicRecover{Requeue: true}) })
	},
}, {
	Name: "default", Needs: feature.DeadLetter,
	Rule: "The default limit is 20. Before RabbitMQ 4.0 there is none.",
	Run: func(t *story) {
		if limit := t.Profile.Quorum.DeliveryLimit; limit != 0 {
			poisoned(t, limit+1, nil, byReject)
		} else {
			loopsForEver(t, nil, byReject).Header("x-delivery-count", laps)
		}
	},
}, {
	Name: "negative", Needs: feature.DeadLetter,
	Rule: "A limit of -1 is no limit. Before RabbitMQ 4.0 the first return exceeds it.",
	Run: func(t *story) {
		if limit := []any{"x-delivery-limit", -1}; t.Profile.Quorum.NegativeLimitIsNone {
			loopsForEver(t, limit, byReject).Header("x-delivery-count", laps)
		} else {
			poisoned(t, 1, limit, byReject)
		}
	},
}, {
	Name: "dropped-without-dead-letter",
	Rule: "Without a dead-letter exchange a message past the limit is dropped, and its consumer goes on with the next.",
	Run: func(t *story) {
		ch := t.Channel()
		q := ch.Queue("q", "x-delivery-limit", 1)
		ch.Fill(q, "m1", "m2")
		ch.Get(q, "m1").Requeue()
		ch.Count(q, 2)
		ch.Get(q, "m1*").Requeue()
		ch.Consume(q, "c1").Works("m2")
		leaves(ch, q)
	},
}, {
	Name: "carried-into-next-queue", Source: observed, Needs: feature.DeadLetter,
	Rule: "From RabbitMQ 4.0 on, a message rejected from one quorum queue into another arrives as a redelivery.",
	Run: func(t *story) {
		ch := t.Channel()
		next := ch.Queue("next")
		q := ch.Queue("q", deadLetterTo(next)...)
		ch.Put(q, "m1")
		ch.Get(q, "m1").Discard()
		if t.Profile.Quorum.CarriesDeliveryCount {
			ch.Take(next, "m1*").Header("x-delivery-count", 1)
		} else {
			ch.Take(next, "m1").NoHeader("x-delivery-count")
		}
	},
}}}

// deliversRanked publishes in one order, and expects the order that the profile's way with priorities gives.
func deliversRanked(t *story, published []string, orders map[profile.Priority][]string) {
	ch, q := queueWith(t)
	putRanked(ch, q, published...)
	ch.Count(q, len(published))
	orders[profile.PriorityIgnored] = published
	ch.Consume(q, "c1").Receives(orders[t.Profile.Quorum.Priority]...)
}

var quorumPriority = group{Path: "quorum/priority", Source: page("quorum-queues#priorities"), Needs: feature.Priority, On: quorum, Cases: []testCase{{
	Name: "levels",
	Rule: "Priorities are ignored before RabbitMQ 4.0, then high above 4, and from 4.3 on strict, with none counting as 4.",
	Run: func(t *story) {
		deliversRanked(t, keys("a/0", "b", "c/4", "d/5", "e/9"), map[profile.Priority][]string{
			profile.PriorityTwoLevels: {"d/5", "e/9", "a/0", "b", "c/4"},
			profile.PriorityStrict:    {"e/9", "d/5", "b", "c/4", "a/0"},
		})
	},
}, {
	Name: "share",
	Rule: "With two levels, one normal message is delivered for every two high ones. Strict priorities stop at 31.",
	Run: func(t *story) {
		deliversRanked(t, keys("a/1", "b/1", "c/1", "d/31", "e/200", "f/31", "g/31", "h/31"), map[profile.Priority][]string{
			profile.PriorityTwoLevels: {"d/31", "e/200", "a/1", "f/31", "g/31", "b/1", "h/31", "c/1"},
			profile.PriorityStrict:    {"d/31", "e/200", "f/31", "g/31", "h/31", "a/1", "b/1", "c/1"},
		})
	},
}, {
	Name: "requeued-go-first", Source: unpromised(page("quorum-queues#priorities")),
	Rule: "A requeued message goes ahead of every priority.",
	Run: func(t *story) {
		ch := t.Channel()
		q := ch.Queue("q", "x-delivery-limit", 5)
		putRanked(ch, q, "a/0")
		held := ch.Get(q, "a/0")
		putRanked(ch, q, "b/9")
		ch.Count(q, 1)
		held.Requeue()
		ch.Count(q, 2)
		ch.Holds(q, "a/0*", "b/9")
	},
}, {
	Name: "every-level-expires", Source: observed, Needs: feature.TTL | feature.DeadLetter,
	Rule: "From RabbitMQ 4.3 on, the head of a lower level expires while a higher one waits.",
	Run: func(t *story) {
		onlyIf(t, t.Profile.Quorum.ExpiresEveryLevel, "expiry at each priority level")
		ch := t.Channel()
		q, dead := deadLettering(ch)
		ch.Put(q, "high", priority(9))
		ch.Put(q, "low", priority(1), expiration(50))
		ch.Holds(dead, "low")
		ch.Holds(q, "high")
	},
}}}

const retryDelay = 200

// retrying starts a consumer on a queue with delayed retry of this type, and gives its first delivery.
func retrying(t *story, kind string, more ...any) (*channel, *message) {
	onlyIf(t, t.Profile.Quorum.DelayedRetry, "delayed retry")
	ch := t.Channel()
	q := ch.Queue("q", append([]any{"x-delayed-retry-type", kind, "x-delayed-retry-min", t.Scaled(retryDelay)}, more...)...)
	ch.Put(q, "m1")
	return ch, ch.Consume(q, "c1").Next("m1")
}

// comesBackAfter returns the message, and expects it again after so many times the least delay.
func comesBackAfter(t *story, delays int, ch *channel, m *message, giveBack func(*channel, *message)) (back *message) {
	watch, delay := t.Watch(), t.Scaled(retryDelay)
	giveBack(ch, m)
	watch.Within((delays+1)*delay-1, func() { back = ch.Consumer("c1").Next("m1*") })
	watch.NotBefore(delays * delay)
	return back
}

var quorumRetry = group{Path: "quorum/delayed-retry", Source: observed, Needs: feature.Nack, On: quorum, Cases: []testCase{{
	Name: "grows-to-maximum",
	Rule: "Each failure lengthens the delay by x-delayed-retry-min, up to x-delayed-retry-max.",
	Run: func(t *story) {
		ch, m := retrying(t, "all", "x-delayed-retry-max", t.Scaled(2*retryDelay))
		for _, delays := range []int{1, 2, 2} {
			m = comesBackAfter(t, delays, ch, m, byReject)
		}
	},
}, {
	Name: "failed-only",
	Rule: "With the type failed, a reject is delayed and a nack is not.",
	Run: func(t *story) {
		ch, m := retrying(t, "failed")
		comesBackAfter(t, 1, ch, comesBackAfter(t, 0, ch, m, byNack), byReject)
	},
}, {
	Name: "returned-only",
	Rule: "With the type returned, a nack is delayed and a reject is not.",
	Run: func(t *story) {
		ch, m := retrying(t, "returned")
		comesBackAfter(t, 0, ch, comesBackAfter(t, 1, ch, m, byNack), byReject)
	},
}, {
	Name: "constant-without-maximum",
	Rule: "Without x-delayed-retry-max, or with 0, every delay is the least. The type all delays a nack too.",
	Run: func(t *story) {
		for _, more := range [][]any{nil, {"x-delayed-retry-max", 0}} {
			ch, m := retrying(t, "all", more...)
			for _, giveBack := range []func(*channel, *message){byReject, byReject, byNack} {
				m = comesBackAfter(t, 1, ch, m, giveBack)
			}
			ch.Consumer("c1").Cancel()
			m.Ack()
			ch.Call(&wire.QueueDelete{Queue: t.Name("q")})
		}
	},
}, {
	Name: "needs-a-minimum",
	Rule: "A type without x-delayed-retry-min delays nothing, and before RabbitMQ 4.3 nothing does.",
	Run: func(t *story) {
		ch, arguments := t.Channel(), []any{"x-delayed-retry-type", "all"}
		if !t.Profile.Quorum.DelayedRetry {
			arguments = append(arguments, "x-delayed-retry-min", forever)
		}
		q := ch.Queue("q", arguments...)
		ch.Put(q, "m1")
		ch.Get(q, "m1").Requeue()
		ch.Take(q, "m1*")
	},
}, {
	Name: "purge-takes-delayed",
	Rule: "A purge removes and counts the messages that wait for a retry.",
	Run: func(t *story) {
		onlyIf(t, t.Profile.Quorum.DelayedRetry, "delayed retry")
		ch := t.Channel()
		q := ch.Queue("q", "x-delayed-retry-type", "all", "x-delayed-retry-min", forever)
		ch.Put(q, "m1")
		ch.Get(q, "m1").Requeue()
		ch.Consumers(q, 0)
		ch.Replies(&wire.QueuePurge{Queue: q}, &wire.QueuePurgeOk{MessageCount: 1})
	},
}, {
	Name: "counts-towards-byte-limit", Needs: feature.MaxLength | feature.Confirms,
	Rule: "A message that waits for a retry counts towards x-max-length-bytes, until it is purged.",
	Run: func(t *story) {
		onlyIf(t, t.Profile.Quorum.DelayedRetry, "delayed retry")
		ch := t.Channel().Confirm()
		q := ch.Queue("q", "x-delayed-retry-type", "all", "x-delayed-retry-min", forever, "x-max-length-bytes", 2500)
		put := func(labels ...string) {
			for _, label := range labels {
				ch.Put(q, label, sized(1000))
				ch.Acked()
			}
		}
		put("m1")
		ch.Get(q, "m1").Requeue()
		ch.Consumers(q, 0)
		put("m2", "m3")
		ch.Take(q, "m3")
		ch.Call(&wire.QueuePurge{Queue: q})
		put("m4", "m5")
		ch.TakeAll(q, "m4", "m5")
	},
}, {
	Name: "bytes-are-released", Needs: feature.MaxLength | feature.Confirms,
	Rule: "A message that has been retried and taken no longer counts towards x-max-length-bytes.",
	Run: func(t *story) {
		onlyIf(t, t.Profile.Quorum.DelayedRetry, "delayed retry")
		ch := t.Channel().Confirm()
		q := ch.Queue("q", "x-delayed-retry-type", "all", "x-delayed-retry-min", retryDelay, "x-max-length-bytes", 2500)
		ch.Put(q, "m1", sized(1000))
		ch.Get(q, "m1").Requeue()
		ch.Take(q, "m1*")
		ch.Put(q, "m2", sized(1000))
		ch.Put(q, "m3", sized(1000))
		ch.Acked()
		ch.TakeAll(q, "m2", "m3")
	},
}}}
