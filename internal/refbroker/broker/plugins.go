package broker

import (
	"slices"
	"strconv"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/message"
	"github.com/conform/conform/internal/refbroker/broker/route"
)

// The arguments of the plugins' exchanges.
const (
	delayedTypeArgument  = "x-delayed-type"
	hashHeaderArgument   = "hash-header"
	hashPropertyArgument = "hash-property"
)

// hashedProperties gives each property that hash-property can name, as text.
var hashedProperties = map[string]func(*wire.Properties) (value string, present bool){
	"message_id":     func(p *wire.Properties) (string, bool) { return p.MessageID, p.Has(wire.FlagMessageID) },
	"correlation_id": func(p *wire.Properties) (string, bool) { return p.CorrelationID, p.Has(wire.FlagCorrelationID) },
	"timestamp": func(p *wire.Properties) (string, bool) {
		return strconv.FormatUint(p.Timestamp, 10), p.Has(wire.FlagTimestamp)
	},
}

func (b *Broker) checkExchangeType(name string) *refusal {
	if slices.Contains(topology.ExchangeTypes, name) || slices.Contains(b.plugins, name) || name == topology.ModulusHash && b.profile.ModulusHashExchange {
		return nil
	}
	return refuse(wire.PreconditionFailed, "unknown exchange type '%s'", name)
}

// matchingOf returns the type whose rules of matching an exchange follows.
func matchingOf(m *wire.ExchangeDeclare) string {
	if m.Type != topology.DelayedMessage {
		return m.Type
	}
	inner, _ := wire.Lookup[string](m.Arguments, delayedTypeArgument)
	return inner
}

// checkPluginArguments is for a new exchange only. RabbitMQ does not compare them with those of one that exists.
func (b *Broker) checkPluginArguments(m *wire.ExchangeDeclare) *refusal {
	switch matching := matchingOf(m); matching {
	case "":
		return refuse(wire.PreconditionFailed, "Invalid argument, '%s' must be an existing exchange type", delayedTypeArgument)
	case topology.DelayedMessage:
		return refuse(wire.PreconditionFailed, "Invalid argument, '%s' can't be used for '%s'", matching, delayedTypeArgument)
	case topology.ConsistentHash:
		_, byHeader := m.Arguments.Get(hashHeaderArgument)
		property, byProperty := wire.Lookup[string](m.Arguments, hashPropertyArgument)
		if byHeader && byProperty {
			return refuse(wire.PreconditionFailed, "%s and %s are mutually exclusive", hashHeaderArgument, hashPropertyArgument)
		}
		if byProperty && hashedProperties[property] == nil {
			return refuse(wire.PreconditionFailed, "Unsupported property: %s", property)
		}
	}
	return b.checkExchangeType(matchingOf(m))
}

// matchByHash appends the one binding, if any, that an exchange which hashes picks for a message.
func (x *exchange) matchByHash(found []*binding, m *message.Message, headers wire.Table) []*binding {
	if x.outbound.Len() > 1 {
		x.vhost.broker.noteFact(history.RoutedByHash, nil, about{})
	}
	ring, isRing := x.index.(*route.Ring[*binding])
	if name, byHeader := wire.Lookup[string](x.arguments, hashHeaderArgument); isRing && byHeader {
		value, _ := headers.Get(name)
		return ring.MatchValue(found, value)
	}
	if name, byProperty := wire.Lookup[string](x.arguments, hashPropertyArgument); isRing && byProperty {
		if value, present := hashedProperties[name](new(m.Decode())); present {
			return ring.MatchValue(found, value)
		}
		return ring.MatchValue(found, nil)
	}
	// Here the order of the keys matters.
	return x.index.Match(found, m.AppendKeys(nil), headers)
}
