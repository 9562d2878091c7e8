package storm

import (
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/generate"
)

// graph is a random topology of exchanges, and the bindings drawn in it so far.
type graph struct {
	*storm
	exchanges []*scenario.DeclareExchange
	bindings  []scenario.Binding
}

var (
	exchangeNames = []string{"x1", "x2", "x3"}
	directKeys    = []string{"a", "b", "a.b", ""}
	headerValues  = []any{"red", "red", "blue", int32(1)}
)

func (s *storm) drawGraph() *graph {
	g := &graph{storm: s}
	names := exchangeNames[:s.Between(1, len(exchangeNames))]
	for _, name := range names {
		exchange := &scenario.DeclareExchange{Exchange: name, Type: s.exchangeType()}
		if s.Maybe(feature.AlternateExchange, 25) {
			exchange.Args = wire.NewTable("alternate-exchange", generate.Pick(s.Builder, exchangeNames...))
		}
		s.barrier(scenario.Step{DeclareExchange: exchange})
		g.exchanges = append(g.exchanges, exchange)
		s.addresses = append(s.addresses, address{exchange: name, draw: func(publish *scenario.Publish) { g.address(exchange.Type, publish) }})
	}
	for _, name := range queueNames[:s.Between(2, len(queueNames))] {
		s.sources = append(s.sources, s.declare(name, nil))
	}
	for range s.Between(2, 7) {
		s.barrier(scenario.Step{Bind: g.newBinding()})
	}
	return g
}

func (s *storm) exchangeType() string {
	switch {
	case s.Maybe(feature.TopicExchange, 40):
		return "topic"
	case s.Maybe(feature.HeadersExchange, 30):
		return "headers"
	}
	return generate.Pick(s.Builder, "direct", "direct", "fanout")
}

func (g *graph) key(exchangeType string, topic func() string) string {
	if exchangeType == "topic" {
		return topic()
	}
	return generate.Pick(g.Builder, directKeys...)
}

func (g *graph) headers() (headers wire.Table) {
	for _, key := range [...]string{"colour", "size"} {
		if g.Percent(65) {
			headers = append(headers, wire.Field{Key: key, Value: generate.Pick(g.Builder, headerValues...)})
		}
	}
	return headers
}

func (g *graph) address(exchangeType string, publish *scenario.Publish) {
	publish.Key = g.key(exchangeType, g.RoutingKey)
	headers := &publish.Properties.Headers
	*headers = append(*headers, g.headers()...)
	if g.Maybe(feature.SenderRouting, 15) {
		*headers = headers.With(generate.Pick(g.Builder, "CC", "BCC"), wire.Array{g.key(exchangeType, g.RoutingKey)})
	}
}

func (g *graph) newBinding() *scenario.Binding {
	source := generate.Pick(g.Builder, g.exchanges...)
	binding := scenario.Binding{Exchange: source.Exchange, Key: g.key(source.Type, g.TopicPattern)}
	if g.Maybe(feature.ExchangeBindings, 25) {
		binding.ToExchange = generate.Pick(g.Builder, g.exchanges...).Exchange
	} else {
		binding.Queue = generate.Pick(g.Builder, g.queues...).name
	}
	if source.Type == "headers" {
		pairs := g.headers()
		if len(pairs) == 0 && !g.Quirks() {
			pairs = wire.NewTable("colour", "red")
		}
		binding.Args = pairs.With("x-match", generate.Pick(g.Builder, "all", "any"))
	}
	g.bindings = append(g.bindings, binding)
	return &binding
}

// rebind is an actor that changes bindings under the publishers' feet.
func (g *graph) rebind() {
	at := generate.Place{Actor: "binder"}
	for range g.Between(1, 4) {
		g.pause(at)
		switch old := new(generate.Pick(g.Builder, g.bindings...)); g.Weighted(3, 4, 1) {
		case 0:
			g.Add(at, scenario.Step{Bind: g.newBinding()})
		case 1:
			g.Add(at, scenario.Step{Unbind: old})
		default:
			g.Add(at, scenario.Step{Bind: old})
		}
	}
}

// drawGraveyard declares queues that dead-letter into each other: by name, or through an exchange to several.
func (s *storm) drawGraveyard() {
	const exchange = "dlx"
	if !s.Has(feature.DeadLetter) {
		s.workQueues(2, 0)
		return
	}
	names := queueNames[:s.Between(2, len(queueNames))]
	s.barrier(scenario.Step{DeclareExchange: &scenario.DeclareExchange{Exchange: exchange}})
	ladder := s.Maybe(feature.TTL, 40)
	for i, name := range names {
		var args wire.Table
		switch to := generate.Pick(s.Builder, names...); {
		case ladder && i == 0:
			args = wire.NewTable("x-dead-letter-exchange", "", "x-dead-letter-routing-key", names[1])
		case ladder && i == 1:
			args = wire.NewTable("x-dead-letter-exchange", "", "x-dead-letter-routing-key", names[0], "x-message-ttl", 5)
		case s.Percent(55):
			args = wire.NewTable("x-dead-letter-exchange", "", "x-dead-letter-routing-key", to)
		case s.Percent(80):
			args = wire.NewTable("x-dead-letter-exchange", exchange)
		}
		if q := s.declare(name, args); !ladder || i != 1 {
			s.sources, s.addresses = append(s.sources, q), append(s.addresses, address{key: name})
		}
	}
	for range s.Between(1, 4) {
		binding := &scenario.Binding{Exchange: exchange, Queue: generate.Pick(s.Builder, names...), Key: generate.Pick(s.Builder, names...)}
		s.barrier(scenario.Step{Bind: binding})
	}
}

// meddler deletes and declares a queue that is in use, settles in transactions, or makes invalid requests.
func (s *storm) meddler() {
	at := generate.Place{Actor: "meddler"}
	for range s.Between(0, 2) {
		q := generate.Pick(s.Builder, s.queues...)
		s.pause(at)
		switch {
		case s.Maybe(feature.Tx, 35) && (!q.kind.KeepsConsumers || !q.singleActive):
			inTx := generate.Place{Actor: at.Actor, Channel: 2}
			s.Add(inTx, scenario.Step{Tx: plain})
			s.get(inTx, q)
			s.Add(inTx, generate.Pick(s.Builder, scenario.Step{Commit: plain}, scenario.Step{Rollback: plain}))
		case s.Percent(25) && q.kind == topology.Classic:
			s.Add(at, scenario.Step{DeleteQueue: &scenario.DeleteQueue{Queue: q.name}})
			s.pause(at)
			s.Add(at, scenario.Step{DeclareQueue: &scenario.DeclareQueue{Queue: q.name}})
		default:
			s.Add(at, generate.Pick(s.Builder,
				scenario.Step{DeclareQueue: &scenario.DeclareQueue{Queue: q.name, AutoDelete: s.Has(feature.AutoDelete)}},
				scenario.Step{Get: &scenario.Get{Queue: "missing"}},
				scenario.Step{Publish: &scenario.Publish{Exchange: "missing"}},
				scenario.Step{Ack: &scenario.Settle{Tag: 99}},
			))
		}
	}
}
