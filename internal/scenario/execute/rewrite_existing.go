package execute

import (
	"cmp"
	"strings"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
)

// ExistingMethods returns the methods that create a topology, apart from its policies, with names as written.
func ExistingMethods(t *topology.Topology) []wire.Method {
	var methods []wire.Method
	for _, e := range t.Exchanges {
		if e.Name != "" && !strings.HasPrefix(e.Name, reserved) {
			methods = append(methods, &wire.ExchangeDeclare{
				Exchange: e.Name, Type: cmp.Or(e.Type, "direct"), Durable: e.Durable,
				AutoDelete: e.AutoDelete, Internal: e.Internal, Arguments: e.Arguments,
			})
		}
	}
	for _, q := range t.Queues {
		methods = append(methods, &wire.QueueDeclare{Queue: q.Name, Durable: q.Durable, AutoDelete: q.AutoDelete, Arguments: q.Arguments})
	}
	for _, b := range t.Bindings {
		if b.ToExchange {
			methods = append(methods, &wire.ExchangeBind{Source: b.Source, Destination: b.Destination, RoutingKey: b.Key, Arguments: b.Arguments})
		} else {
			methods = append(methods, &wire.QueueBind{Exchange: b.Source, Queue: b.Destination, RoutingKey: b.Key, Arguments: b.Arguments})
		}
	}
	return methods
}
