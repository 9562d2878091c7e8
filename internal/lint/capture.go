package lint

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

// unlimited is the prefetch of a consumer that has none.
const unlimited = math.MaxInt

// capture is what the clients of a scenario file do, beyond declaring.
type capture struct {
	// whole means that it has the broker's definitions too. Otherwise more may exist than it shows.
	whole bool
	// publishes has one of each kind.
	publishes []scenario.Publish
	// prefetches has the largest of each queue that is consumed, and 1 for one that is only polled.
	prefetches map[string]int
}

// captureReader joins all that was ever declared, so it passes over deletes and unbinds.
type captureReader struct {
	capture
	topology topology.Topology
	seen     map[string]bool
	channels map[lane]*channel
}

type lane struct {
	actor   string
	channel uint16
}

type channel struct {
	prefetch, sharedPrefetch int
	// lastQueue is the one that an empty name stands for.
	lastQueue string
}

func readCapture(s *scenario.Scenario) (*capture, topology.Topology) {
	existing := s.Existing
	r := &captureReader{topology: existing, seen: map[string]bool{}, channels: map[lane]*channel{}}
	r.whole, r.prefetches = len(existing.Queues)+len(existing.Exchanges)+len(existing.Policies) > 0, map[string]int{}
	for _, q := range existing.Queues {
		r.isNew("queue", q.Name)
	}
	for _, x := range existing.Exchanges {
		r.isNew("exchange", x.Name)
	}
	for i := range s.Steps {
		r.read(&s.Steps[i], s.Steps[i+1:])
	}
	return &r.capture, r.topology
}

func (r *captureReader) isNew(parts ...any) bool {
	id := fmt.Sprintf("%q", parts)
	isNew := !r.seen[id]
	r.seen[id] = true
	return isNew
}

func (r *captureReader) read(step *scenario.Step, rest []scenario.Step) {
	at := lane{step.Actor(), step.ChannelNumber()}
	if r.channels[at] == nil {
		r.channels[at] = new(channel)
	}
	ch, t := r.channels[at], &r.topology
	switch m := step.Method().(type) {
	case *wire.ChannelOpen, *wire.ChannelClose:
		*ch = channel{}
	case *wire.ExchangeDeclare:
		if !m.Passive && !topology.Predeclared(m.Exchange) && r.isNew("exchange", m.Exchange) {
			t.Exchanges = append(t.Exchanges, topology.Exchange{Name: m.Exchange, Type: m.Type, Durable: m.Durable, Internal: m.Internal, Arguments: m.Arguments})
		}
	case *wire.QueueDeclare:
		ch.lastQueue = cmp.Or(m.Queue, madeUpName(step, rest))
		r.declareQueue(ch.lastQueue, m)
	case *wire.QueueBind:
		t.Bindings = append(t.Bindings, topology.Binding{Source: m.Exchange, Destination: cmp.Or(m.Queue, ch.lastQueue), Key: m.RoutingKey, Arguments: m.Arguments})
	case *wire.ExchangeBind:
		t.Bindings = append(t.Bindings, topology.Binding{Source: m.Source, Destination: m.Destination, ToExchange: true, Key: m.RoutingKey, Arguments: m.Arguments})
	case *wire.BasicQos:
		if m.Global {
			ch.sharedPrefetch = int(m.PrefetchCount)
		} else {
			ch.prefetch = int(m.PrefetchCount)
		}
	case *wire.BasicConsume:
		prefetch := min(cmp.Or(ch.prefetch, unlimited), cmp.Or(ch.sharedPrefetch, unlimited))
		if m.NoAck {
			prefetch = unlimited
		}
		r.consume(cmp.Or(m.Queue, ch.lastQueue), prefetch)
	case *wire.BasicGet:
		r.consume(cmp.Or(m.Queue, ch.lastQueue), 1)
	case *wire.BasicPublish:
		r.publish(m, step)
	}
}

func (r *captureReader) declareQueue(name string, m *wire.QueueDeclare) {
	if m.Passive || name == "" || strings.HasPrefix(m.Queue, "amq.") || !r.isNew("queue", name) {
		return
	}
	// A topology has no exclusive queues, and a durable one is what every release takes in its place.
	r.topology.Queues = append(r.topology.Queues, topology.Queue{
		Name: name, Durable: m.Durable || m.Exclusive, AutoDelete: m.AutoDelete, Arguments: m.Arguments,
	})
}

// madeUpName is what later steps call a queue that the broker names.
func madeUpName(declare *scenario.Step, rest []scenario.Step) string {
	if declare.DeclareQueue != nil {
		return declare.DeclareQueue.Queue
	}
	const farthest = 100
	for _, step := range rest[:min(len(rest), farthest)] {
		if step.Expect != nil && step.Actor() == declare.Actor() && step.ChannelNumber() == declare.ChannelNumber() {
			if ok, is := step.Expect.Method.(*wire.QueueDeclareOk); is {
				return ok.Queue
			}
		}
	}
	return ""
}

func (r *captureReader) consume(queue string, prefetch int) {
	r.prefetches[queue] = max(r.prefetches[queue], prefetch)
}

func (r *captureReader) publish(m *wire.BasicPublish, step *scenario.Step) {
	var all wire.Properties
	if step.Publish != nil {
		all = step.Publish.Properties
	} else {
		all = step.Send.Properties
	}
	// The rest has no say in where a message goes, or when.
	kept := wire.Properties{Expiration: all.Expiration, Priority: all.Priority, DeliveryMode: all.DeliveryMode, Headers: slices.Clip(all.Headers)}
	headers, _ := wire.AppendTable(nil, kept.Headers)
	if r.isNew("publish", m.Exchange, m.RoutingKey, kept.Expiration, fmt.Sprint(kept.Priority, kept.DeliveryMode, m.Mandatory), headers) {
		r.publishes = append(r.publishes, scenario.Publish{Exchange: m.Exchange, Key: m.RoutingKey, Mandatory: m.Mandatory, Properties: kept})
	}
}
