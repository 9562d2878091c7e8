package cases

import (
	"fmt"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

// everyThreeFlags calls try with each setting of three flags, and a name of its own for each.
func everyThreeFlags(try func(name string, a, b, c bool)) {
	for bits := range 8 {
		try(fmt.Sprintf("flags%03b", bits), bits&4 != 0, bits&2 != 0, bits&1 != 0)
	}
}

// answersEvenUnasked expects a request's outcome, which with no-wait is an error or silence.
func answersEvenUnasked(ch *channel, request wire.Method, noWait bool, want answer) {
	switch {
	case !noWait:
		ch.Answers(request, want)
	case want == accepted:
		ch.Send(request)
		ch.Fence()
	default:
		ch.Send(request)
		ch.Fails(want)
	}
}

var flagCombinations = group{Path: "combination/flags", Cases: []testCase{{
	Name: "exchange-declare", Source: page("exchanges"), Needs: feature.AutoDelete,
	Rule: "An exchange's durable, auto-delete and internal flags each keep their effect, whatever the others are.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		everyThreeFlags(func(name string, durable, autoDelete, internal bool) {
			x := t.Name(name)
			ch.Call(&wire.ExchangeDeclare{Exchange: x, Type: "direct", Durable: durable, AutoDelete: autoDelete, Internal: internal})
			ch.Answers(&wire.ExchangeDeclare{Exchange: x, Type: "direct", Durable: !durable, AutoDelete: autoDelete, Internal: internal}, wire.PreconditionFailed)
			ch.Bind(q, x, "k")
			if ch.Publish(x, "k", name); internal {
				ch.Fails(wire.AccessRefused)
			} else {
				ch.Holds(q, name)
			}
			if ch.Unbind(q, x, "k"); autoDelete {
				ch.ExchangeGoes(x)
			} else {
				ch.Call(passiveExchange(x))
			}
		})
	},
}, {
	Name: "exchange-delete", Source: spec("exchange.delete, rule in-use"),
	Rule: "if-unused protects an exchange that has a binding, durable or not, and with no-wait too.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		everyThreeFlags(func(name string, durable, ifUnused, noWait bool) {
			x := t.Name(name)
			ch.Call(&wire.ExchangeDeclare{Exchange: x, Type: "fanout", Durable: durable})
			ch.Bind(q, x, "")
			answersEvenUnasked(ch, &wire.ExchangeDelete{Exchange: x, IfUnused: ifUnused, NoWait: noWait}, noWait, acceptedIf(!ifUnused, wire.PreconditionFailed))
			ch.Answers(passiveExchange(x), acceptedIf(ifUnused, wire.NotFound))
		})
	},
}, {
	Name: "queue-declare", Source: spec("queue.declare"), Needs: feature.ExclusiveQueue | feature.AutoDelete,
	Rule: "A queue's durable, exclusive and auto-delete flags each keep their effect, whatever the others are.",
	Run: func(t *story) {
		owner, other := t.Channel(), t.Channel()
		everyThreeFlags(func(name string, durable, exclusive, autoDelete bool) {
			if !durable && !exclusive && !t.Profile.TransientQueues {
				return
			}
			q := owner.Declare(&wire.QueueDeclare{Queue: t.Name(name), Durable: durable, Exclusive: exclusive, AutoDelete: autoDelete}).Queue
			other.Answers(&wire.QueuePurge{Queue: q}, acceptedIf(!exclusive, wire.ResourceLocked))
			if owner.Consume(q, name).Cancel(); autoDelete {
				owner.QueueGoes(q)
			} else {
				owner.Holds(q)
			}
		})
	},
}, {
	Name: "queue-delete", Risky: true, Source: spec("queue.delete, rules in-use and not-empty"),
	Rule: "if-unused and if-empty each protect a queue by their own condition alone, together and with no-wait too.",
	Run: func(t *story) {
		ch := t.Channel()
		everyThreeFlags(func(name string, ifUnused, ifEmpty, noWait bool) {
			filled, consumed, listener := ch.Queue(name+"-filled"), ch.Queue(name+"-consumed"), t.Channel()
			ch.Fill(filled, "m1")
			listener.Consume(consumed, "c1")
			// It may or may not be told that its queue has gone.
			listener.Conn().Abandon()
			deletes := func(q string, protected bool) {
				request := &wire.QueueDelete{Queue: q, IfUnused: ifUnused, IfEmpty: ifEmpty, NoWait: noWait}
				answersEvenUnasked(ch, request, noWait, acceptedIf(!protected, wire.PreconditionFailed))
				ch.Answers(passiveQueue(q), acceptedIf(protected, wire.NotFound))
			}
			deletes(filled, ifEmpty)
			deletes(consumed, ifUnused)
			deletes(ch.Queue(name+"-idle"), false)
		})
	},
}, {
	Name: "consume", Source: spec("basic.consume"),
	Rule: "A consumer's no-ack, exclusive and no-wait flags each keep their effect, whatever the others are.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		everyThreeFlags(func(name string, noAck, exclusive, noWait bool) {
			ch.Put(q, name)
			reader, rival := ch.Sibling(), ch.Sibling()
			reader.Subscribe(&wire.BasicConsume{Queue: q, ConsumerTag: name, NoAck: noAck, Exclusive: exclusive, NoWait: noWait}).Next(name)
			if rival.Answers(&wire.BasicConsume{Queue: q}, acceptedIf(!exclusive, wire.AccessRefused)) == accepted {
				rival.Close()
			}
			reader.Close()
			if ch.Consumers(q, 0); noAck {
				ch.Holds(q)
			} else {
				ch.Holds(q, name+"*")
			}
		})
	},
}, {
	Name: "passive-no-wait", Source: spec("queue.declare, field passive"), Needs: feature.AmqDirect,
	Rule: "A passive declare with no-wait, of a queue or an exchange that exists, does nothing and gets no reply.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1")
		ch.Send(&wire.QueueDeclare{Queue: q, Passive: true, NoWait: true})
		ch.Send(&wire.ExchangeDeclare{Exchange: "amq.direct", Type: "direct", Passive: true, NoWait: true})
		ch.Holds(q, "m1")
	},
}}}
