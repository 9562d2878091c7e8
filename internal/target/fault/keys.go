package fault

import (
	"cmp"

	"github.com/conform/conform/internal/amqp/wire"
)

// Keys follows one connection, to tell which routing key a command is about. The zero value is ready to use.
type Keys struct{ channels map[uint16]*channelKeys }

// rememberedTags bounds what is kept of a channel's past messages.
const rememberedTags = 1 << 14

type channelKeys struct {
	// publishes counts those since confirm.select.
	confirming           bool
	publishes            uint64
	published, delivered map[uint64]string
}

// Of takes each method in turn, and returns the routing key of the message that it carries, confirms or settles. Where
// that key is empty, the exchange stands in for it.
func (k *Keys) Of(from string, channel uint16, method wire.Method) string {
	if k.channels == nil {
		k.channels = map[uint16]*channelKeys{}
	}
	ch := k.channels[channel]
	if ch == nil || method.ID() == wire.IDChannelOpen {
		ch = &channelKeys{published: map[uint64]string{}, delivered: map[uint64]string{}}
		k.channels[channel] = ch
	}
	settled := ch.delivered
	if from == Broker {
		settled = ch.published
	}
	switch m := method.(type) {
	case *wire.ConfirmSelect:
		ch.confirming = true
	case *wire.BasicPublish:
		if ch.confirming {
			ch.publishes++
		}
		return remember(ch.published, ch.publishes, cmp.Or(m.RoutingKey, m.Exchange))
	case *wire.BasicDeliver:
		return remember(ch.delivered, m.DeliveryTag, cmp.Or(m.RoutingKey, m.Exchange))
	case *wire.BasicGetOk:
		return remember(ch.delivered, m.DeliveryTag, cmp.Or(m.RoutingKey, m.Exchange))
	case *wire.BasicAck:
		return settled[m.DeliveryTag]
	case *wire.BasicNack:
		return settled[m.DeliveryTag]
	case *wire.BasicReject:
		return settled[m.DeliveryTag]
	}
	return ""
}

func remember(keys map[uint64]string, tag uint64, key string) string {
	keys[tag] = key
	delete(keys, tag-rememberedTags)
	return key
}
