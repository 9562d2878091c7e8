package broker

import (
	"slices"

	"github.com/conform/conform/internal/amqp/policy"
	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
	"github.com/conform/conform/internal/refbroker/broker/collect"
	"github.com/conform/conform/internal/refbroker/broker/message"
	"github.com/conform/conform/internal/refbroker/broker/route"
)

// destination is what queues and exchanges have for being bound to.
type destination struct {
	inbound collect.Set[*binding]
	// routing is the serial of the last routing that came here.
	routing uint64
}

func (d *destination) unbindAll() {
	for d.inbound.Len() > 0 {
		d.inbound.Items()[d.inbound.Len()-1].remove()
	}
}

type exchange struct {
	destination
	vhost              *vhost
	name, exchangeType string
	// matching is the type whose rules it routes by. That differs from its own if it delays messages.
	matching                      string
	durable, autoDelete, internal bool
	arguments                     wire.Table
	policies                      policy.Applied
	alternate                     string
	hasAlternate                  bool
	// reusesName is for the trace.
	reusesName bool

	// The three views of the bindings from this exchange are made with the first of them.
	outbound collect.Set[*binding]
	byID     map[bindingID]*binding
	index    route.Index[*binding]
}

// binding leads to either a queue or an exchange.
type binding struct {
	bindingID
	source     *exchange
	toQueue    *queue
	toExchange *exchange
	arguments  wire.Table
	tracing    bindingTracing
}

// bindingID tells the bindings of one exchange apart.
type bindingID struct {
	destination           *destination
	key, encodedArguments string
}

func (b *binding) Key() string           { return b.key }
func (b *binding) Arguments() wire.Table { return b.arguments }

func (b *binding) Destination() string {
	if b.toQueue != nil {
		return "queue " + b.toQueue.name
	}
	return "exchange " + b.toExchange.name
}

func (b *binding) add() {
	x := b.source
	if x.byID[b.bindingID] != nil {
		b.noteRule(states.BoundAgain)
		return
	}
	b.noteRule(states.Bound)
	if x.index == nil {
		x.index, x.byID = route.New[*binding](x.matching), map[bindingID]*binding{}
		if modulus, is := x.index.(*route.Modulus[*binding]); is {
			modulus.Sorted = x.vhost.broker.profile.ModulusHashExchange
		}
	}
	x.byID[b.bindingID] = b
	x.outbound.Add(b)
	x.index.Add(b)
	b.destination.inbound.Add(b)
}

func (b *binding) remove() {
	x := b.source
	delete(x.byID, b.bindingID)
	x.outbound.Remove(b)
	x.index.Remove(b)
	b.destination.inbound.Remove(b)
	b.noteLoss()
	if x.autoDelete && x.outbound.Len() == 0 {
		x.delete()
	}
}

func (x *exchange) resource() argument.Resource { return x.vhost.exchangeResource(x.name) }

func (x *exchange) delete() {
	if x.vhost.exchanges[x.name] != x {
		return
	}
	x.noteDeletion()
	delete(x.vhost.exchanges, x.name)
	for x.outbound.Len() > 0 {
		x.outbound.Items()[x.outbound.Len()-1].remove()
	}
	x.unbindAll()
}

// targets is where a message goes: each queue once, and the addresses of direct replies.
type targets struct {
	queues  []*queue
	replies []string
}

func (t *targets) add(q *queue, routing uint64) {
	if q.routing != routing {
		q.routing, t.queues = routing, append(t.queues, q)
	}
}

// route fills found with the targets of a message, and returns it. The headers must be sorted.
func (x *exchange) route(m *message.Message, headers wire.Table, found *targets) *targets {
	s := &x.vhost.broker.scratch
	found.queues, found.replies = emptied(found.queues), nil
	s.keys = m.AppendKeys(s.keys)
	if len(s.keys) > 1 {
		slices.Sort(s.keys)
		s.keys = slices.Compact(s.keys)
	}
	if routing := x.vhost.broker.nextSerial(); x.name == "" {
		x.routeByName(s.keys, found, routing)
	} else {
		x.routeByBindings(m, s.keys, headers, found, routing)
	}
	s.keys = emptied(s.keys)
	return found
}

func (x *exchange) routeByName(keys []string, found *targets, routing uint64) {
	for _, key := range keys {
		if q := x.vhost.queues[key]; q != nil {
			found.add(q, routing)
		} else if isReplyAddress(key) {
			found.replies = append(found.replies, key)
		}
	}
}

func (x *exchange) routeByBindings(m *message.Message, keys []string, headers wire.Table, found *targets, routing uint64) {
	s := &x.vhost.broker.scratch
	visit := func(next *exchange) {
		if next != nil && next.routing != routing {
			next.routing, s.exchanges = routing, append(s.exchanges, next)
		}
	}
	visit(x)
	for i := 0; i < len(s.exchanges); i++ {
		current := s.exchanges[i]
		switch {
		case current.exchangeType == topology.DelayedMessage && current.delay(m, headers), current.index == nil:
		case current.matching == topology.ModulusHash, current.matching == topology.ConsistentHash:
			s.matches = current.matchByHash(s.matches, m, headers)
		default:
			s.matches = current.index.Match(s.matches, keys, headers)
		}
		current.noteRouting(m, headers, s.matches, i > 0)
		if len(s.matches) == 0 && current.hasAlternate {
			visit(x.vhost.exchange(current.alternate))
		}
		for _, match := range s.matches {
			if match.toQueue != nil {
				found.add(match.toQueue, routing)
			}
			visit(match.toExchange)
		}
		s.matches = emptied(s.matches)
	}
	s.exchanges = emptied(s.exchanges)
}
