package broker

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
)

func vhostName(name string) string { return cmp.Or(name, defaultVhost) }

// Load adds definitions, checking them as it would a client's declares. It makes any vhost that they name. It stops at
// the first item that it cannot add, and names it.
func (b *Broker) Load(t topology.Topology) error {
	b.beginRound()
	defer b.finish()
	enabled := topology.Topology{Plugins: b.plugins}
	if err := enabled.Enable(t.Plugins...); err != nil {
		return err
	}
	b.plugins = enabled.Plugins
	defer b.admitFirstUser(len(b.vhosts))
	if err := b.loadAccess(t.Access); err != nil {
		return err
	}
	if err := b.loadPolicies(t.Policies); err != nil {
		return err
	}
	for _, x := range t.Exchanges {
		m := wire.ExchangeDeclare{
			Exchange: x.Name, Type: x.Type, Durable: x.Durable, AutoDelete: x.AutoDelete, Internal: x.Internal, Arguments: x.Arguments,
		}
		if err := b.loadItem(x.Vhost, &m, func(v *vhost) *refusal { return v.declareExchange(nil, &m) }); err != nil {
			return fmt.Errorf("exchange %q: %w", x.Name, err)
		}
	}
	for _, q := range t.Queues {
		if err := b.loadQueue(q); err != nil {
			return fmt.Errorf("queue %q: %w", q.Name, err)
		}
	}
	for _, each := range t.Bindings {
		m := wire.QueueBind{RoutingKey: each.Key, Arguments: each.Arguments}
		if err := b.loadItem(each.Vhost, &m, func(v *vhost) *refusal { return v.bind(nil, each) }); err != nil {
			return fmt.Errorf("binding from %q to %q: %w", each.Source, each.Destination, err)
		}
	}
	return nil
}

func (b *Broker) loadQueue(q topology.Queue) error {
	if q.Name == "" {
		return errors.New("it has no name")
	}
	m := wire.QueueDeclare{Queue: q.Name, Durable: q.Durable, AutoDelete: q.AutoDelete, Arguments: q.Arguments}
	return b.loadItem(q.Vhost, &m, func(v *vhost) *refusal {
		_, why := v.declareQueue(nil, q.Name, &m)
		return why
	})
}

// loadItem adds an item only if a client could have sent it as the method.
func (b *Broker) loadItem(in string, method wire.Method, add func(*vhost) *refusal) error {
	if _, err := wire.AppendMethod(nil, 1, method); err != nil {
		return err
	}
	if why := add(b.addVhost(vhostName(in))); why != nil {
		return errors.New(why.text)
	}
	return nil
}
