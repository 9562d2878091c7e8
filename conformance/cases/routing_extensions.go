package cases

import (
	"fmt"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

// linked declares two fanout exchanges, the second bound to the first, and a queue behind the second.
func linked(t *story) (ch *channel, source, destination, q string) {
	ch = t.Channel()
	source, destination = ch.Exchange("source", "fanout"), ch.Exchange("destination", "fanout")
	ch.Link(source, destination, "")
	return ch, source, destination, ch.BoundQueue("q", destination, "")
}

var exchangeBind = group{Path: "exchange/bind", Source: page("e2e"), Needs: feature.ExchangeBindings, Cases: []testCase{{
	Name: "one-way",
	Rule: "Messages flow from source to destination, under the exchange they were published to, and never back.",
	Run: func(t *story) {
		ch, source, destination, q := linked(t)
		upstream := ch.BoundQueue("upstream", source, "")
		ch.Publish(source, "k", "m1")
		ch.Publish(destination, "k", "m2")
		ch.Holds(q, "m1", "m2")
		ch.Holds(upstream, "m1")
	},
}, {
	Name: "each-hop-filters", Needs: feature.TopicExchange | feature.HeadersExchange,
	Rule: "Each exchange on the way applies its own type to the message's own key and headers.",
	Run: func(t *story) {
		ch := t.Channel()
		first, second, third := ch.Exchange("x1", "topic"), ch.Exchange("x2", "headers"), ch.Exchange("x3", "direct")
		ch.Link(first, second, "a.*")
		ch.Link(second, third, "", "h", "1")
		q := ch.BoundQueue("q", third, "a.b")
		ch.Bind(q, third, "b.b")
		ch.Publish(first, "b.b", "m1", headers("h", "1"))
		ch.Publish(first, "a.b", "m2", headers("h", "2"))
		ch.Publish(first, "a.c", "m3", headers("h", "1"))
		ch.Publish(first, "a.b", "m4", headers("h", "1"))
		ch.Holds(q, "m4")
	},
}, {
	Name: "long-chain",
	Rule: "A message passes a chain of twelve exchanges.",
	Run: func(t *story) {
		ch := t.Channel()
		first := ch.Exchange("x0", "fanout")
		last := first
		for n := 1; n < 12; n++ {
			next := ch.Exchange(fmt.Sprint("x", n), "fanout")
			ch.Link(last, next, "")
			last = next
		}
		q := ch.BoundQueue("q", last, "")
		ch.Publish(first, "", "m1")
		ch.Holds(q, "m1")
	},
}, {
	Name: "diamond", On: both,
	Rule: "A queue that several paths lead to gets one copy.",
	Run: func(t *story) {
		ch, source, _, q := linked(t)
		side := ch.Exchange("side", "fanout")
		ch.Link(source, side, "")
		ch.Bind(q, side, "")
		ch.Bind(q, source, "")
		ch.Publish(source, "", "m1")
		ch.Holds(q, "m1")
	},
}, {
	Name: "cycle",
	Rule: "Exchanges may be bound in a cycle, or to themselves, and each queue still gets one copy.",
	Run: func(t *story) {
		ch, source, destination, q := linked(t)
		ch.Link(destination, source, "")
		ch.Link(source, source, "")
		upstream := ch.BoundQueue("upstream", source, "")
		ch.Publish(source, "", "m1")
		ch.Publish(destination, "", "m2")
		ch.Holds(q, "m1", "m2")
		ch.Holds(upstream, "m1", "m2")
	},
}, {
	Name: "missing-ends",
	Rule: "Binding with a missing source or destination is a channel error 404.",
	Run: func(t *story) {
		ch := t.Channel()
		x := ch.Exchange("x", "fanout")
		ch.Answers(&wire.ExchangeBind{Source: t.Name("missing"), Destination: x}, wire.NotFound)
		ch.Answers(&wire.ExchangeBind{Source: x, Destination: t.Name("missing")}, wire.NotFound)
	},
}, {
	Name: "unbind",
	Rule: "One exchange.unbind ends the flow, though the binding was made twice, and a second is harmless.",
	Run: func(t *story) {
		ch, source, destination, q := linked(t)
		ch.Link(source, destination, "")
		ch.Publish(source, "", "m1")
		ch.Call(&wire.ExchangeUnbind{Source: source, Destination: destination})
		ch.Publish(source, "", "m2")
		ch.Call(&wire.ExchangeUnbind{Source: source, Destination: destination})
		ch.Holds(q, "m1")
	},
}, {
	Name: "no-wait",
	Rule: "With no-wait, exchange.bind and exchange.unbind take effect and get no reply.",
	Run: func(t *story) {
		ch, source, destination, q := linked(t)
		ch.Send(&wire.ExchangeUnbind{Source: source, Destination: destination, NoWait: true})
		ch.Publish(source, "", "m1")
		ch.Send(&wire.ExchangeBind{Source: source, Destination: destination, NoWait: true})
		ch.Publish(source, "", "m2")
		ch.Holds(q, "m2")
	},
}, {
	Name: "destination-deleted",
	Rule: "Deleting the destination removes the binding, which a new exchange of that name does not inherit.",
	Run: func(t *story) {
		ch, source, destination, q := linked(t)
		ch.Call(&wire.ExchangeDelete{Exchange: destination})
		ch.Bind(q, ch.Exchange("destination", "fanout"), "")
		ch.Publish(source, "", "m1")
		ch.Holds(q)
	},
}, {
	Name: "counts-as-use",
	Rule: "A binding to another exchange makes the source in use for if-unused.",
	Run: func(t *story) {
		ch, source, _, _ := linked(t)
		ch.Answers(&wire.ExchangeDelete{Exchange: source, IfUnused: true}, wire.PreconditionFailed)
	},
}, {
	Name: "into-internal", Source: errata(26),
	Rule: "An internal exchange takes messages from other exchanges.",
	Run: func(t *story) {
		ch := t.Channel()
		source, internal := ch.Exchange("source", "fanout"), t.Name("internal")
		ch.Call(&wire.ExchangeDeclare{Exchange: internal, Type: "fanout", Internal: true})
		ch.Link(source, internal, "")
		q := ch.BoundQueue("q", internal, "")
		ch.Publish(source, "", "m1")
		ch.Holds(q, "m1")
	},
}, {
	Name: "mandatory", Needs: feature.Mandatory,
	Rule: "A mandatory message is returned unless it reaches a queue: another exchange is not enough.",
	Run: func(t *story) {
		ch, source, destination, q := linked(t)
		ch.Publish(source, "", "m1", mandatory)
		ch.Unbind(q, destination, "")
		ch.Publish(source, "", "m2", mandatory)
		ch.Returned("m2")
		ch.Holds(q, "m1")
	},
}}}

// withAlternate declares a direct exchange whose alternate is a fanout with one queue.
func withAlternate(t *story) (ch *channel, x, rest string) {
	ch = t.Channel()
	alternate := ch.Exchange("alternate", "fanout")
	return ch, ch.Exchange("x", "direct", "alternate-exchange", alternate), ch.BoundQueue("rest", alternate, "")
}

var routingAlternate = group{Path: "routing/alternate", Source: page("ae"), Needs: feature.AlternateExchange, Cases: []testCase{{
	Name: "takes-the-rest",
	Rule: "Only what no binding matches goes to the alternate exchange, with its exchange, key and properties unchanged.",
	Run: func(t *story) {
		ch, x, rest := withAlternate(t)
		q := ch.BoundQueue("q", x, "k")
		ch.Publish(x, "k", "m1")
		ch.Publish(x, "other", "m2", properties(everyProperty))
		ch.Unbind(q, x, "k")
		ch.Publish(x, "k", "m3")
		ch.Holds(q, "m1")
		ch.Holds(rest, "m2", "m3")
	},
}, {
	Name: "counts-as-routed", Needs: feature.Mandatory,
	Rule: "A mandatory message that reaches a queue through the alternate exchange is not returned.",
	Run: func(t *story) {
		ch, x, rest := withAlternate(t)
		ch.Publish(x, "k", "m1", mandatory)
		ch.Holds(rest, "m1")
	},
}, {
	Name: "routes-by-own-type", Needs: feature.Mandatory,
	Rule: "The alternate exchange matches the original key, and what it cannot route either is returned.",
	Run: func(t *story) {
		ch := t.Channel()
		alternate := ch.Exchange("alternate", "direct")
		x, q := ch.Exchange("x", "fanout", "alternate-exchange", alternate), ch.BoundQueue("q", alternate, "k")
		ch.Publish(x, "other", "m1", mandatory)
		ch.Publish(x, "k", "m2", mandatory)
		ch.Returned("m1")
		ch.Holds(q, "m2")
	},
}, {
	Name: "declared-later", Needs: feature.Mandatory,
	Rule: "A missing alternate exchange is no error: messages are returned until it exists.",
	Run: func(t *story) {
		ch := t.Channel()
		x := ch.Exchange("x", "direct", "alternate-exchange", t.Name("alternate"))
		ch.Publish(x, "k", "m1", mandatory)
		ch.Returned("m1")
		q := ch.BoundQueue("q", ch.Exchange("alternate", "fanout"), "")
		ch.Publish(x, "k", "m2", mandatory)
		ch.Holds(q, "m2")
	},
}, {
	Name: "chain",
	Rule: "An alternate exchange passes what it cannot route to its own alternate.",
	Run: func(t *story) {
		ch, x, rest := withAlternate(t)
		second := ch.Exchange("second", "direct", "alternate-exchange", x)
		ch.Publish(ch.Exchange("first", "direct", "alternate-exchange", second), "k", "m1")
		ch.Holds(rest, "m1")
	},
}, {
	Name: "cycle", Needs: feature.Mandatory,
	Rule: "A cycle of alternate exchanges ends, and the message is returned once.",
	Run: func(t *story) {
		ch := t.Channel()
		x := ch.Exchange("x", "direct", "alternate-exchange", t.Name("y"))
		ch.Exchange("y", "direct", "alternate-exchange", x)
		ch.Publish(x, "k", "m1", mandatory)
		ch.Returned("m1")
	},
}, {
	Name: "skipped-for-dead-end", Source: observed, Needs: feature.ExchangeBindings,
	Rule: "The alternate exchange is not tried once any binding matched, even one to an exchange that leads nowhere.",
	Run: func(t *story) {
		ch, x, rest := withAlternate(t)
		ch.Link(x, ch.Exchange("dead-end", "fanout"), "k")
		ch.Publish(x, "k", "m1")
		ch.Holds(rest)
	},
}, {
	Name: "of-a-bound-exchange", Needs: feature.ExchangeBindings,
	Rule: "An exchange reached through a binding uses its alternate too, though the message found a queue elsewhere.",
	Run: func(t *story) {
		ch, x, rest := withAlternate(t)
		source := ch.Exchange("source", "fanout")
		ch.Link(source, x, "")
		q := ch.BoundQueue("q", source, "")
		ch.Publish(source, "k", "m1")
		ch.Holds(rest, "m1")
		ch.Holds(q, "m1")
	},
}, {
	Name: "not-for-overflow", Needs: feature.MaxLength,
	Rule: "A message that a full queue refuses was routed, so it does not go to the alternate exchange.",
	Run: func(t *story) {
		ch, x, rest := withAlternate(t)
		ch.Bind(ch.Queue("full", "x-max-length", 0, "x-overflow", "reject-publish"), x, "k")
		ch.Publish(x, "k", "m1")
		ch.Holds(rest)
	},
}, {
	Name: "invalid", Source: unpromised(page("ae")),
	Rule: "An alternate-exchange that is not a string is refused with 406.",
	Run: func(t *story) {
		t.Channel().Answers(&wire.ExchangeDeclare{Exchange: t.Name("x"), Type: "direct", Arguments: table("alternate-exchange", 1)}, wire.PreconditionFailed)
	},
}}}

var routingSender = group{Path: "routing/cc", Source: page("sender-selected"), Needs: feature.SenderRouting, Cases: []testCase{{
	Name: "adds-keys", On: both,
	Rule: "Each key in CC routes the message too, which keeps its routing key and the header.",
	Run: func(t *story) {
		ch := t.Channel()
		x := ch.Exchange("x", "direct")
		queues := []string{ch.BoundQueue("q1", x, "a"), ch.BoundQueue("q2", x, "b"), ch.BoundQueue("q3", x, "c")}
		ch.Publish(x, "a", "m1", headers("CC", wire.Array{"b", "unbound", "c"}))
		for _, q := range queues {
			ch.Holds(q, "m1")
		}
	},
}, {
	Name: "bcc-is-hidden", On: both,
	Rule: "BCC routes like CC, and is taken out of every copy.",
	Run: func(t *story) {
		ch := t.Channel()
		to, cc, bcc := ch.Queue("to"), ch.Queue("cc"), ch.Queue("bcc")
		ch.Put(to, "m1", headers("BCC", wire.Array{bcc}, "CC", wire.Array{cc}, "other", "kept"))
		ch.Take(to, "m1").NoHeader("BCC")
		ch.Take(cc, "m1").NoHeader("BCC")
		ch.Consume(bcc, "c1").Next("m1").NoHeader("BCC")
	},
}, {
	Name: "one-copy", Needs: feature.TopicExchange,
	Rule: "A queue that several of the keys lead to gets one copy.",
	Run: func(t *story) {
		ch := t.Channel()
		x := ch.Exchange("x", "topic")
		q := ch.BoundQueue("q", x, "a.*")
		ch.Publish(x, "a.1", "m1", headers("CC", wire.Array{"a.1", "a.2"}, "BCC", wire.Array{"a.3"}))
		ch.Publish(x, "b", "m2", headers("CC", wire.Array{"a.2"}))
		ch.Put(q, "m3", headers("CC", wire.Array{q, q}))
		ch.Holds(q, "m1", "m2", "m3")
	},
}, {
	Name: "counts-as-routed", Needs: feature.Mandatory,
	Rule: "A mandatory message is returned only if none of its keys leads to a queue.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Put(t.Name("nowhere"), "m1", mandatory, headers("BCC", wire.Array{q}))
		ch.Put(t.Name("nowhere"), "m2", mandatory, headers("CC", wire.Array{t.Name("elsewhere")}))
		ch.Returned("m2")
		ch.Holds(q, "m1")
	},
}, {
	Name: "through-bound-exchange", Needs: feature.ExchangeBindings,
	Rule: "The added keys stay in force in exchanges further on.",
	Run: func(t *story) {
		ch := t.Channel()
		source, destination := ch.Exchange("source", "direct"), ch.Exchange("destination", "direct")
		ch.Link(source, destination, "a")
		q := ch.BoundQueue("q", destination, "b")
		ch.Publish(source, "a", "m1", headers("BCC", wire.Array{"b"}))
		ch.Holds(q, "m1")
	},
}, {
	Name: "with-alternate", Needs: feature.AlternateExchange,
	Rule: "The alternate exchange is used only if none of the keys matches, and then routes by all of them.",
	Run: func(t *story) {
		ch := t.Channel()
		alternate := ch.Exchange("alternate", "direct")
		x := ch.Exchange("x", "direct", "alternate-exchange", alternate)
		q, rest := ch.BoundQueue("q", x, "a"), ch.BoundQueue("rest", alternate, "b")
		ch.Publish(x, "b", "m1", headers("CC", wire.Array{"a"}))
		ch.Publish(x, "c", "m2", headers("CC", wire.Array{"b"}))
		ch.Holds(q, "m1")
		ch.Holds(rest, "m2")
	},
}, {
	Name: "not-an-array", Source: unpromised(page("sender-selected")),
	Rule: "A CC or BCC that is not an array is a channel error 406.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		for _, header := range keys("CC", "BCC") {
			ch.Put(q, "m1", headers(header, q))
			ch.Fails(wire.PreconditionFailed)
		}
		ch.Holds(q)
	},
}, {
	Name: "upper-case-only", Source: observed,
	Rule: "Headers named cc or bcc are ordinary ones.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		other := ch.Queue("other")
		ch.Put(q, "m1", headers("cc", wire.Array{other}, "bcc", wire.Array{other}))
		ch.Holds(q, "m1")
		ch.Holds(other)
	},
}}}
