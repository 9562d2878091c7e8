package cases

import (
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

// predeclared shows the type by declaring it again, since a publish there could reach other people's queues.
func predeclared(name, kind string, needs feature.Set) testCase {
	return testCase{
		Name: name, Needs: needs, Rule: "The exchange amq." + name + " exists; in RabbitMQ it is durable and of type " + kind + ".",
		Run: func(t *story) {
			ch := t.Channel()
			ch.Call(&wire.ExchangeDeclare{Exchange: "amq." + name, Type: kind, Passive: true})
			if t.Documented {
				ch.Call(&wire.ExchangeDeclare{Exchange: "amq." + name, Type: kind, Durable: true})
			}
		},
	}
}

// having demands that an exchange exists, since a declare outside the prefix would create it on a broker that lacks it.
func having(t *story, exchange string) *channel {
	ch := t.Channel()
	ch.Call(passiveExchange(exchange))
	return ch
}

var exchangePredeclared = group{Path: "exchange/predeclared", Source: section("3.1.3"), Cases: []testCase{
	predeclared("direct", "direct", feature.AmqDirect),
	predeclared("fanout", "fanout", 0),
	predeclared("topic", "topic", feature.TopicExchange),
	predeclared("match", "headers", feature.HeadersExchange),
	{
		Name: "headers", Source: page("exchanges"), Needs: feature.HeadersExchange,
		Rule: "amq.headers exists beside amq.match, as a durable headers exchange.",
		Run: func(t *story) {
			having(t, "amq.headers").Call(&wire.ExchangeDeclare{Exchange: "amq.headers", Type: "headers", Durable: true})
		},
	}, {
		Name: "trace", Source: unpromised(page("firehose")), Needs: feature.TopicExchange,
		Rule: "amq.rabbitmq.trace exists, as a durable, internal topic exchange.",
		Run: func(t *story) {
			having(t, "amq.rabbitmq.trace").Call(&wire.ExchangeDeclare{Exchange: "amq.rabbitmq.trace", Type: "topic", Durable: true, Internal: true})
		},
	}, {
		Name: "usable", Needs: feature.AmqDirect,
		Rule: "Queues can be bound to amq.direct and messages routed through it.",
		Run: func(t *story) {
			ch := t.Channel()
			q := ch.BoundQueue("q", "amq.direct", t.Name("key"))
			ch.Publish("amq.direct", t.Name("key"), "m1")
			ch.Holds(q, "m1")
		},
	}, {
		Name: "other-type", Source: spec("exchange.declare, rule equivalent"), Needs: feature.AmqDirect,
		Rule: "A predeclared exchange cannot be declared as another type; RabbitMQ says 406.",
		Run: func(t *story) {
			request := &wire.ExchangeDeclare{Exchange: "amq.direct", Type: "fanout", Durable: true}
			having(t, "amq.direct").Answers(request, wire.PreconditionFailed, bySpecAlone(t, wire.NotAllowed, anyChannelError)...)
		},
	},
}}

// refusesExchangeChange declares a direct exchange and expects 406 for the changed declaration.
func refusesExchangeChange(t *story, change func(*wire.ExchangeDeclare)) {
	ch := t.Channel()
	original := wire.ExchangeDeclare{Exchange: t.Name("x"), Type: "direct"}
	changed := original
	change(&changed)
	ch.Call(&original)
	ch.Answers(&changed, wire.PreconditionFailed, bySpecAlone(t, anyChannelError, wire.NotAllowed)...)
	ch.Call(&original)
}

var exchangeDeclare = group{Path: "exchange/declare", Source: spec("exchange.declare, rule equivalent"), Cases: []testCase{{
	Name: "visible-at-once", Source: section("4.4"),
	Rule: "Durable and transient exchanges are visible to other connections as soon as they are declared.",
	Run: func(t *story) {
		ch, other := t.Channel(), t.Channel()
		other.Call(passiveExchange(ch.Exchange("transient", "direct")))
		ch.Call(&wire.ExchangeDeclare{Exchange: t.Name("durable"), Type: "direct", Durable: true})
		other.Call(passiveExchange(t.Name("durable")))
	},
}, {
	Name: "again-keeps-bindings",
	Rule: "An equal declaration succeeds and leaves the bindings in place.",
	Run: func(t *story) {
		ch := t.Channel()
		x := ch.Exchange("x", "direct")
		q := ch.BoundQueue("q", x, "k")
		t.Channel().Exchange("x", "direct")
		ch.Publish(x, "k", "m1")
		ch.Holds(q, "m1")
	},
}, {
	Name: "other-type",
	Rule: "Declaring an exchange again with another type is refused; RabbitMQ says 406.",
	Run:  func(t *story) { refusesExchangeChange(t, func(x *wire.ExchangeDeclare) { x.Type = "fanout" }) },
}, {
	Name: "other-durability",
	Rule: "Declaring an exchange again with another durability is refused; RabbitMQ says 406.",
	Run:  func(t *story) { refusesExchangeChange(t, func(x *wire.ExchangeDeclare) { x.Durable = true }) },
}, {
	Name: "other-auto-delete", Source: errata(25), Needs: feature.AutoDelete,
	Rule: "Declaring an exchange again with another auto-delete flag is refused with 406.",
	Run:  func(t *story) { refusesExchangeChange(t, func(x *wire.ExchangeDeclare) { x.AutoDelete = true }) },
}, {
	Name: "other-internal", Source: errata(26),
	Rule: "Declaring an exchange again with another internal flag is refused with 406.",
	Run:  func(t *story) { refusesExchangeChange(t, func(x *wire.ExchangeDeclare) { x.Internal = true }) },
}, {
	Name: "other-alternate", Source: page("ae"), Needs: feature.AlternateExchange,
	Rule: "Declaring an exchange again with another alternate exchange is refused with 406.",
	Run: func(t *story) {
		refusesExchangeChange(t, func(x *wire.ExchangeDeclare) { x.Arguments = wire.NewTable("alternate-exchange", t.Name("ae")) })
	},
}, {
	Name: "unknown-arguments", Source: observed,
	Rule: "Arguments that the broker does not know are accepted, and not compared.",
	Run: func(t *story) {
		ch := t.Channel()
		ch.Exchange("x", "direct", "x-colour", "red")
		ch.Exchange("x", "direct", "x-colour", "blue")
		ch.Exchange("x", "direct")
	},
}, {
	Name: "unknown-type", Source: spec("exchange.declare, rule support"),
	Rule: "An unknown exchange type is refused: 503 by the specification, 406 in RabbitMQ.",
	Run: func(t *story) {
		ch := t.Channel()
		ch.Answers(&wire.ExchangeDeclare{Exchange: t.Name("x"), Type: "x-no-such"}, wire.PreconditionFailed, wire.CommandInvalid)
		ch.Answers(passiveExchange(t.Name("x")), wire.NotFound)
	},
}, {
	Name: "passive-missing", Source: spec("exchange.declare, rule not-found"),
	Rule: "A passive declare of a missing exchange is a channel error 404, and creates nothing.",
	Run: func(t *story) {
		ch := t.Channel()
		ch.Answers(passiveExchange(t.Name("x")), wire.NotFound)
		ch.Answers(passiveExchange(t.Name("x")), wire.NotFound)
	},
}, {
	Name: "passive-ignores-fields", Source: spec("exchange.declare, field passive"), Needs: feature.PassiveByName,
	Rule: "A passive declare looks at the name alone.",
	Run: func(t *story) {
		ch := t.Channel()
		ch.Call(&wire.ExchangeDeclare{Exchange: ch.Exchange("x", "direct"), Type: "fanout", Passive: true, Durable: true})
	},
}, {
	Name: "reserved-prefix", Source: spec("exchange.declare, rule reserved"),
	Rule: "A new exchange whose name starts with amq. is refused with 403.",
	Run: func(t *story) {
		t.Channel().Answers(&wire.ExchangeDeclare{Exchange: "amq." + t.Name("x"), Type: "direct"}, wire.AccessRefused)
	},
}, {
	Name: "no-wait", Source: spec("domain no-wait"),
	Rule: "With no-wait the exchange is created and no reply is sent.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Send(&wire.ExchangeDeclare{Exchange: t.Name("x"), Type: "direct", NoWait: true})
		ch.Bind(q, t.Name("x"), "k")
	},
}, {
	Name: "no-wait-error", Source: spec("domain no-wait"),
	Rule: "With no-wait an error is still reported; RabbitMQ says 406 for another durability.",
	Run: func(t *story) {
		ch := t.Channel()
		ch.Send(&wire.ExchangeDeclare{Exchange: ch.Exchange("x", "direct"), Type: "direct", Durable: true, NoWait: true})
		ch.Fails(wire.PreconditionFailed, anyChannelError)
	},
}, {
	Name: "names-are-exact", Source: spec("exchange.declare, rule syntax"),
	Rule: "Exchange names are case-sensitive, may hold any of -_.: and do not clash with queue names.",
	Run: func(t *story) {
		ch := t.Channel()
		lower, upper := ch.Exchange("a-b_c.d:e", "direct"), ch.Exchange("A-b_c.d:e", "fanout")
		q := ch.BoundQueue("a-b_c.d:e", lower, "k")
		ch.Publish(upper, "k", "m1")
		ch.Publish(lower, "k", "m2")
		ch.Holds(q, "m2")
	},
}, {
	Name: "longest-name", Source: unpromised(page("exchanges")), Needs: feature.OddNames,
	Rule: "An exchange name may be 255 bytes of UTF-8.",
	Run: func(t *story) {
		ch, x := t.Channel(), t.LongName("ü", 255)
		ch.Call(&wire.ExchangeDeclare{Exchange: x, Type: "fanout"})
		q := ch.BoundQueue("q", x, "")
		ch.Publish(x, "", "m1")
		ch.Holds(q, "m1")
	},
}, {
	Name: "line-breaks-stripped", Source: observed,
	Rule: "Carriage returns and line feeds are taken out of a declared name.",
	Run: func(t *story) {
		ch := t.Channel()
		ch.Exchange("a\r\nb", "direct")
		ch.Call(passiveExchange(t.Name("ab")))
	},
}, {
	Name: "sixteen", Source: spec("exchange.declare, rule minimum"),
	Rule: "A virtual host takes at least 16 exchanges, each with its own bindings.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		for _, name := range series(1, 16) {
			ch.Bind(q, ch.Exchange(name, "direct"), name)
		}
		for _, name := range series(1, 16) {
			ch.Publish(t.Name(name), "m7", name)
		}
		ch.Holds(q, "m7")
	},
}}}

var exchangeDelete = group{Path: "exchange/delete", Source: spec("exchange.delete"), Cases: []testCase{{
	Name: "removes",
	Rule: "A deleted exchange is gone: a publish to it is a channel error 404, also where one went before.",
	Run: func(t *story) {
		ch := t.Channel()
		x := ch.Exchange("x", "fanout")
		ch.Publish(x, "", "m1")
		ch.Fence()
		t.Channel().Call(&wire.ExchangeDelete{Exchange: x})
		ch.Publish(x, "", "m2")
		ch.Fails(wire.NotFound)
	},
}, {
	Name: "keeps-queues",
	Rule: "Deleting an exchange leaves its queues and their messages.",
	Run: func(t *story) {
		ch := t.Channel()
		x := ch.Exchange("x", "fanout")
		q := ch.BoundQueue("q", x, "")
		ch.Publish(x, "", "m1")
		ch.Count(q, 1)
		ch.Call(&wire.ExchangeDelete{Exchange: x})
		ch.Holds(q, "m1")
	},
}, {
	Name: "drops-bindings",
	Rule: "An exchange declared under a deleted one's name has none of its bindings, and may have another type.",
	Run: func(t *story) {
		ch := t.Channel()
		x := ch.Exchange("x", "direct")
		q := ch.BoundQueue("q", x, "k")
		ch.Call(&wire.ExchangeDelete{Exchange: x})
		ch.Publish(ch.Exchange("x", "fanout"), "k", "m1")
		ch.Bind(q, x, "")
		ch.Publish(x, "other", "m2")
		ch.Holds(q, "m2")
	},
}, {
	Name: "missing", Source: spec("exchange.delete, rule exists"),
	Rule: "Deleting a missing exchange succeeds in RabbitMQ; the specification says 404.",
	Run: func(t *story) {
		t.Channel().Answers(&wire.ExchangeDelete{Exchange: t.Name("x")}, accepted, bySpecAlone(t, wire.NotFound)...)
	},
}, {
	Name: "if-unused", Source: spec("exchange.delete, rule in-use"),
	Rule: "With if-unused, an exchange is refused with 406 until its last binding has gone.",
	Run: func(t *story) {
		ch := t.Channel()
		x := ch.Exchange("x", "direct")
		q := ch.BoundQueue("q", x, "k1")
		ch.Bind(q, x, "k2")
		for _, key := range []string{"k1", "k2"} {
			ch.Answers(&wire.ExchangeDelete{Exchange: x, IfUnused: true}, wire.PreconditionFailed)
			ch.Unbind(q, x, key)
		}
		ch.Call(&wire.ExchangeDelete{Exchange: x, IfUnused: true})
		ch.Answers(passiveExchange(x), wire.NotFound)
	},
}, {
	Name: "no-wait", Source: spec("domain no-wait"),
	Rule: "With no-wait the exchange is deleted and no reply is sent.",
	Run: func(t *story) {
		ch := t.Channel()
		ch.Send(&wire.ExchangeDelete{Exchange: ch.Exchange("x", "direct"), NoWait: true})
		ch.Answers(passiveExchange(t.Name("x")), wire.NotFound)
	},
}, {
	// A name of our own, so that a broker which fails this loses nothing that others need.
	Name: "reserved-prefix", Source: unpromised(page("spec-differences")),
	Rule: "No exchange whose name starts with amq. can be deleted: 403.",
	Run: func(t *story) {
		t.Channel().Answers(&wire.ExchangeDelete{Exchange: "amq." + t.Name("x")}, wire.AccessRefused)
	},
}}}

func autoDeleteExchange(t *story) (*channel, string) {
	ch := t.Channel()
	ch.Call(&wire.ExchangeDeclare{Exchange: t.Name("x"), Type: "direct", AutoDelete: true})
	return ch, t.Name("x")
}

var exchangeAutoDelete = group{Path: "exchange/auto-delete", Source: page("exchanges#auto-deletion"), Needs: feature.AutoDelete, Cases: []testCase{{
	Name: "last-unbind",
	Rule: "An auto-delete exchange goes with its last binding, and not before.",
	Run: func(t *story) {
		ch, x := autoDeleteExchange(t)
		q := ch.BoundQueue("q", x, "k1")
		ch.Bind(q, x, "k2")
		ch.Unbind(q, x, "k1")
		ch.Call(passiveExchange(x))
		ch.Unbind(q, x, "k2")
		ch.ExchangeGoes(x)
	},
}, {
	Name: "queue-deleted", On: both,
	Rule: "An auto-delete exchange goes when the last queue bound to it is deleted.",
	Run: func(t *story) {
		ch, x := autoDeleteExchange(t)
		ch.Call(&wire.QueueDelete{Queue: ch.BoundQueue("q", x, "k")})
		ch.ExchangeGoes(x)
	},
}, {
	Name: "never-bound",
	Rule: "An auto-delete exchange that never had a binding outlives the connection that declared it.",
	Run: func(t *story) {
		ch, x := autoDeleteExchange(t)
		ch.Publish(x, "k", "m1")
		ch.Conn().Goodbye()
		ch.Call(passiveExchange(x))
	},
}, {
	Name: "cascade", Source: page("e2e"), Needs: feature.ExchangeBindings,
	Rule: "An auto-delete exchange that goes takes with it another that was bound to it alone.",
	Run: func(t *story) {
		ch, x := autoDeleteExchange(t)
		ch.Call(&wire.ExchangeDeclare{Exchange: t.Name("upstream"), Type: "fanout", AutoDelete: true})
		ch.Link(t.Name("upstream"), x, "")
		ch.Unbind(ch.BoundQueue("q", x, "k"), x, "k")
		ch.ExchangeGoes(t.Name("upstream"))
	},
}, {
	Name: "only-as-source", Source: page("e2e"), Needs: feature.ExchangeBindings,
	Rule: "Losing a binding in which it is the destination does not delete an auto-delete exchange.",
	Run: func(t *story) {
		ch, x := autoDeleteExchange(t)
		source := ch.Exchange("source", "fanout")
		ch.Link(source, x, "")
		ch.Call(&wire.ExchangeUnbind{Source: source, Destination: x})
		ch.Call(passiveExchange(x))
	},
}}}

var exchangeDefault = group{Path: "exchange/default", Source: errata(14), Cases: []testCase{{
	Name: "routes-by-queue-name", Source: spec("queue.declare, rule default-binding"), On: both,
	Rule: "The default exchange gives a message to the queue that its key names, and to no other.",
	Run: func(t *story) {
		if t.Broker().DefaultExchangeStandIn {
			t.Skip("the user may not publish to the default exchange")
		}
		ch := t.Channel()
		q, longer, upper := ch.Queue("q"), ch.Queue("q.1"), ch.Queue("Q")
		ch.Put(q, "m1")
		ch.Put(longer, "m2")
		ch.Holds(q, "m1")
		ch.Holds(longer, "m2")
		ch.Holds(upper)
	},
}, {
	Name: "unknown-queue", Source: spec("basic.publish, field mandatory"),
	Rule: "A message for a queue that does not exist is dropped in silence, and not kept for later.",
	Run: func(t *story) {
		ch := t.Channel()
		ch.Put(t.Name("q"), "m1")
		ch.Fence()
		ch.Holds(ch.Queue("q"))
	},
}, {
	Name: "no-declare", Source: spec("exchange, rule default-access"),
	Rule: "The default exchange cannot be declared; RabbitMQ says 403.",
	Run: func(t *story) {
		t.Channel().Answers(&wire.ExchangeDeclare{Type: "direct", Durable: true}, wire.AccessRefused, anyChannelError, anyConnectionError)
	},
}, {
	Name: "no-passive-declare",
	Rule: "Even a passive declare of the default exchange is refused with 403.",
	Run:  func(t *story) { t.Channel().Answers(passiveExchange(""), wire.AccessRefused, anyChannelError) },
}, {
	// With if-unused and a queue in place, a broker that fails this still keeps its default exchange.
	Name: "no-delete", Source: spec("exchange, rule default-access"),
	Rule: "The default exchange cannot be deleted; RabbitMQ says 403.",
	Run: func(t *story) {
		ch, _ := queueWith(t)
		ch.Answers(&wire.ExchangeDelete{IfUnused: true}, wire.AccessRefused, anyChannelError, anyConnectionError)
	},
}, {
	Name: "no-bind",
	Rule: "A queue can be neither bound to the default exchange nor unbound from it: 403.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Answers(&wire.QueueBind{Queue: q, RoutingKey: t.Name("alias")}, wire.AccessRefused, anyChannelError)
		ch.Answers(&wire.QueueUnbind{Queue: q, RoutingKey: q}, wire.AccessRefused, anyChannelError)
		ch.Holds(q)
	},
}, {
	Name: "no-exchange-bind", Needs: feature.ExchangeBindings,
	Rule: "The default exchange can be neither end of an exchange binding: 403.",
	Run: func(t *story) {
		ch := t.Channel()
		x := ch.Exchange("x", "direct")
		ch.Answers(&wire.ExchangeBind{Source: x, RoutingKey: x}, wire.AccessRefused, anyChannelError)
		ch.Answers(&wire.ExchangeBind{Destination: x, RoutingKey: x}, wire.AccessRefused, anyChannelError)
	},
}}}
