package script

import (
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

// Cases use the prerequisites without saying so. On a broker that lacks one, a step does without it where it can, and
// otherwise the case is skipped when it gets there.

// Harmless gives a request that any open channel answers with exchange.declare-ok, and that affects no case.
func (t *T) Harmless() *wire.ExchangeDeclare {
	if t.Has(feature.AmqDirect | feature.PassiveDeclare) {
		return &wire.ExchangeDeclare{Exchange: "amq.direct", Type: "direct", Passive: true}
	}
	return &wire.ExchangeDeclare{Exchange: t.Name("fence"), Type: "direct"}
}

// adapt returns what to send in place of a method.
func (t *T) adapt(method wire.Method) wire.Method {
	switch m := method.(type) {
	case *wire.ChannelOpen:
		t.need(feature.Channels)
	case *wire.BasicGet:
		t.need(feature.Get)
	case *wire.QueueDeclare:
		if m.Passive {
			t.need(feature.PassiveDeclare)
		} else if m.Durable {
			t.need(feature.DurableQueues)
		}
	case *wire.ExchangeDeclare:
		if m.Passive {
			t.need(feature.PassiveDeclare)
		}
	}
	if t.Has(feature.PassiveByName) {
		return method
	}
	return t.client.AsDeclared(method)
}

// need skips the case unless the run may use the features.
func (t *T) need(features feature.Set) {
	if !t.Has(features) {
		t.unmet = features &^ t.env.Features
		t.Skip(t.env.Without(t.unmet))
	}
}
