package tap

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
)

// name is a queue or an exchange.
type name struct {
	isExchange bool
	text       string
}

func queue(text string) name    { return name{false, text} }
func exchange(text string) name { return name{true, text} }

func (n name) String() string {
	if n.isExchange {
		return fmt.Sprintf("exchange %q", n.text)
	}
	return fmt.Sprintf("queue %q", n.text)
}

// builtIn reports whether the name is the broker's own, or one that it makes up.
func (n name) builtIn() bool { return n.text == "" || strings.HasPrefix(n.text, "amq.") }

// usage is how a capture touches the broker's queues and exchanges.
type usage struct {
	// mentioned has whatever might name one, routing keys included.
	mentioned map[name]bool
	// known has those that were declared or required, and required those that were required first.
	known    map[name]bool
	required []name
}

func usageOf(steps []*entry) *usage {
	u := &usage{mentioned: map[name]bool{}, known: map[name]bool{}}
	for _, e := range steps {
		if send := e.step.Send; send != nil && !e.notFound {
			u.note(send.Method)
			for _, header := range []string{"CC", "BCC"} {
				keys, _ := wire.Lookup[wire.Array](send.Properties.Headers, header)
				for _, key := range keys {
					u.mentioned[queue(fmt.Sprint(key))] = true
				}
			}
		}
	}
	return u
}

func (u *usage) note(method wire.Method) {
	switch m := method.(type) {
	case *wire.QueueDeclare:
		u.declare(queue(m.Queue), m.Passive, m.Arguments)
	case *wire.ExchangeDeclare:
		u.declare(exchange(m.Exchange), m.Passive, m.Arguments)
	case *wire.QueueBind:
		u.require(queue(m.Queue), exchange(m.Exchange))
	case *wire.ExchangeBind:
		u.require(exchange(m.Source), exchange(m.Destination))
	case *wire.BasicPublish:
		u.require(exchange(m.Exchange))
		u.mentioned[queue(m.RoutingKey)] = true
	case *wire.BasicConsume:
		u.require(queue(m.Queue))
	case *wire.BasicGet:
		u.require(queue(m.Queue))
	case *wire.QueuePurge:
		u.require(queue(m.Queue))
	case *wire.QueueDelete:
		u.mentioned[queue(m.Queue)] = true
	case *wire.ExchangeDelete:
		u.mentioned[exchange(m.Exchange)] = true
	}
}

func (u *usage) declare(n name, passive bool, arguments wire.Table) {
	if passive {
		u.require(n)
		return
	}
	u.known[n], u.mentioned[n] = true, true
	for _, target := range targetsOf(arguments) {
		u.mentioned[target] = true
	}
}

func (u *usage) require(names ...name) {
	for _, n := range names {
		if !u.known[n] && !n.builtIn() {
			u.required = append(u.required, n)
		}
		u.known[n], u.mentioned[n] = true, true
	}
}

// targetsOf lists where arguments, or a policy's definition, may send messages.
func targetsOf(arguments wire.Table) (targets []name) {
	for _, field := range arguments {
		value, _ := field.Value.(string)
		switch strings.TrimPrefix(field.Key, "x-") {
		case "dead-letter-exchange", "alternate-exchange":
			targets = append(targets, exchange(value))
		case "dead-letter-routing-key":
			targets = append(targets, queue(value))
		}
	}
	return targets
}

// existing is one vhost's definitions, with the vhost's name taken out.
type existing struct {
	topology.Topology
	patterns []*topology.Pattern
	// leadsTo has, for all that is defined, where its messages may go next.
	leadsTo map[name][]name
}

func existingIn(all topology.Topology, vhost string) *existing {
	x := &existing{leadsTo: map[name][]name{}}
	for _, e := range all.Exchanges {
		if e.Vhost == vhost {
			e.Vhost = ""
			x.Exchanges, x.leadsTo[exchange(e.Name)] = append(x.Exchanges, e), targetsOf(e.Arguments)
		}
	}
	for _, q := range all.Queues {
		if q.Vhost == vhost {
			q.Vhost = ""
			x.Queues, x.leadsTo[queue(q.Name)] = append(x.Queues, q), targetsOf(q.Arguments)
		}
	}
	for _, b := range all.Bindings {
		if source := exchange(b.Source); b.Vhost == vhost {
			b.Vhost = ""
			x.Bindings, x.leadsTo[source] = append(x.Bindings, b), append(x.leadsTo[source], name{b.ToExchange, b.Destination})
		}
	}
	for _, p := range all.Policies {
		if pattern, err := topology.CompilePattern(p.Pattern); err == nil && p.Vhost == vhost {
			p.Vhost = ""
			x.Policies, x.patterns = append(x.Policies, p), append(x.patterns, pattern)
		}
	}
	return x
}

func (x *existing) has(n name) bool {
	_, defined := x.leadsTo[n]
	return defined
}

// reachedBy returns the part of the definitions that a capture's messages can reach.
func (x *existing) reachedBy(u *usage) (part topology.Topology) {
	reached, applies := maps.Clone(u.mentioned), make([]bool, len(x.Policies))
	for pending := slices.Collect(maps.Keys(reached)); len(pending) > 0; pending = pending[1:] {
		n := pending[0]
		next := slices.Clone(x.leadsTo[n])
		for i, pattern := range x.patterns {
			if (x.has(n) || u.known[n]) && !applies[i] && pattern.MatchString(n.text) {
				applies[i], next = true, append(next, targetsOf(x.Policies[i].Definition)...)
			}
		}
		for _, target := range next {
			if !reached[target] {
				reached[target], pending = true, append(pending, target)
			}
		}
	}
	for i, policy := range x.Policies {
		if applies[i] {
			part.Policies = append(part.Policies, policy)
		}
	}
	part.Exchanges = slices.DeleteFunc(slices.Clone(x.Exchanges), func(e topology.Exchange) bool { return !reached[exchange(e.Name)] })
	part.Queues = slices.DeleteFunc(slices.Clone(x.Queues), func(q topology.Queue) bool { return !reached[queue(q.Name)] })
	part.Bindings = slices.DeleteFunc(slices.Clone(x.Bindings), func(b topology.Binding) bool { return !reached[exchange(b.Source)] })
	return part
}
