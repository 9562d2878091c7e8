package broker

import (
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/message"
)

// publish takes a whole message of the given size. The body is missing if that is over the limit.
func (ch *channel) publish(m *wire.BasicPublish, size uint64, rawProperties, body []byte, owned bool) *refusal {
	x, why := ch.admitPublish(m, size)
	if why != nil {
		return why
	}
	properties := &ch.broker.scratch.properties
	if wire.ParseProperties(rawProperties, properties) != nil {
		// RabbitMQ's channel crashes on these, so its close explains nothing.
		ch.conn.close(wire.InternalError, wire.ReplyName(wire.InternalError), 0)
		return nil
	}
	// The two lowest flags name no property.
	properties.Blank &^= wire.FlagClusterID - 1
	return ch.publishTo(x, m, properties, body, owned)
}

func (ch *channel) publishTo(x *exchange, m *wire.BasicPublish, properties *wire.Properties, body []byte, owned bool) *refusal {
	b := ch.broker
	b.noteThat(m.Mandatory, states.Mandatory)
	if why := ch.addressReplies(properties); why != nil {
		return why
	}
	published, err := b.builder.Published(x.name, m.RoutingKey, properties, body, owned)
	if err != nil {
		return failedPrecondition(err)
	}
	if user := ch.conn.user; properties.UserID != user && properties.Has(wire.FlagUserID) && !b.accounts.impersonates(user) {
		return refuse(wire.PreconditionFailed, "user_id property set to '%s' but authenticated user was '%s'", properties.UserID, user)
	}
	ch.notePublish(published, properties)
	to := x.route(published, properties.Headers, &b.scratch.publishTargets)
	if ch.tx != nil {
		ch.tx.add(b, published, to, m.Mandatory)
		return nil
	}
	start := len(ch.conn.out)
	result := reception{refused: true}
	if ch.confirms.refusesNext {
		ch.confirms.refusesNext = false
		b.note(published, history.Note{Kind: history.Refused, Reason: history.ReasonInjected})
	} else {
		result = ch.distribute(published, to, m.Mandatory)
	}
	if ch.confirms.enabled {
		ch.noteVerdict(published, result)
		ch.confirm(result, start)
	}
	return nil
}

// admitPublish returns the exchange, unless the publish is refused whatever its properties.
func (ch *channel) admitPublish(m *wire.BasicPublish, size uint64) (*exchange, *refusal) {
	v, name := ch.conn.vhost, m.Exchange
	if m.Immediate {
		return nil, refuse(wire.NotImplemented, "immediate=true")
	}
	if most := ch.broker.profile.BodyMax; size > uint64(most) {
		return nil, refuse(wire.PreconditionFailed, "message size %d is larger than configured max size %d", size, most)
	}
	if why := ch.conn.check(write, v.exchangeResource(name)); why != nil {
		return nil, why
	}
	switch x := v.exchange(name); {
	case x == nil:
		return nil, notFound(v.exchangeResource(name))
	case x.internal:
		return nil, refuse(wire.AccessRefused, "cannot publish to internal %s", x.resource())
	default:
		return x, nil
	}
}

// reception is what became of a publish.
type reception struct {
	// routed means that some queue was meant to get it, and refused that one of them did not take it.
	routed, refused bool
	// unsynced means that it is not yet safe on the disk.
	unsynced bool
}

func (ch *channel) distribute(m *message.Message, to *targets, mandatory bool) (result reception) {
	b := ch.broker
	result.routed = len(to.queues) > 0 || len(to.replies) > 0 && b.profile.ReplyIsRouted
	if !result.routed && mandatory {
		ch.conn.sendMessage(ch.number, &wire.BasicReturn{
			ReplyCode: wire.NoRoute, ReplyText: wire.ReplyName(wire.NoRoute), Exchange: m.Exchange, RoutingKey: m.Key,
		}, m, m.Properties)
		ch.conn.vhost.noteUnroutable(m, history.Note{Kind: history.Returned})
		ch.noteOwnMessage(states.Returned, m)
	} else if !result.routed && len(to.replies) == 0 {
		ch.conn.vhost.noteUnroutable(m, history.Note{Kind: history.Dropped})
		ch.noteOwnMessage(states.DroppedUnroutable, m)
	}
	for _, q := range to.queues {
		if q.writesToDisk(m) && b.config.DiskSync > 0 {
			m.Batch, result.unsynced = b.writeToDisk(), true
		}
	}
	for _, q := range to.queues {
		if q.deleted {
			b.note(m, history.Note{Kind: history.Refused, Queue: q.name, Reason: history.ReasonQueueDeleted})
		}
		if q.deleted || !q.offer(m, ch) {
			result.refused = true
		}
	}
	ch.conn.vhost.deliverReplies(m, to.replies)
	return result
}
