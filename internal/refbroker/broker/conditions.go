package broker

import (
	"math"
	"reflect"
	"unicode/utf8"

	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
	"github.com/conform/conform/internal/refbroker/broker/message"
)

// This file says which conditions hold of each thing, for the trace of the rules that fire.

var none states.Conditions

func nameConditions(name string) states.Conditions {
	const long = 200
	return none.If(len(name) > long, states.LongName).If(utf8.RuneCountInString(name) < len(name), states.WideName)
}

func (q *queue) settingConditions() states.Conditions {
	s := &q.settings
	_, limitsDeliveries := q.arguments.Get("x-delivery-limit")
	return none.If(q.broker.tracing.deleted[q.name], states.NameReused).
		If(!q.durable, states.Transient).If(q.owner != nil, states.Exclusive).If(q.autoDelete, states.AutoDelete).
		If(s.MaxPriority > 0, states.Priorities).If(s.MessageTTL != argument.Never, states.QueueTTL).If(s.Expires != argument.Never, states.Lease).
		If(s.MaxLength != argument.NoLimit, states.LengthLimit).If(s.MaxBytes != argument.NoLimit, states.ByteLimit).
		If(s.Overflow != argument.DropHead, states.RejectsPublish).If(s.DeadLetters.HasExchange, states.DeadLetters).
		If(s.DeadLetters.HasKey, states.DeadLetterKey).If(s.DeadLetters.AtLeastOnce, states.AtLeastOnce).
		If(limitsDeliveries, states.DeliveryLimit).If(s.SingleActive, states.SingleActive).If(s.Retry.Min > 0, states.DelaysRetries).
		If(q.policies.Policy != nil || q.policies.Operator != nil, states.ByPolicy)
}

func (q *queue) conditions() states.Conditions {
	quorum, isQuorum := q.kind.(*quorumQueue)
	return q.tracing.settings.If(isQuorum && quorum.delayed.Len() > 0, states.SomeDelayed).
		If(q.ready.Len() > 0, states.Backlog).If(q.unacked > 0, states.SomeUnacked).If(q.exceedsLimit(1, 1), states.AtLimit).
		If(q.consumers.Len() > 0, states.HasConsumer).If(q.consumers.Len() > 1, states.SeveralConsumers)
}

func (ch *channel) conditions() states.Conditions {
	if ch == nil {
		return none
	}
	return ch.tracing.past.If(ch.number > 1, states.HighChannel).If(ch.number > math.MaxUint8, states.WideChannel).
		If(ch.confirms.enabled, states.Confirming).If(ch.tx != nil, states.Transactional).If(ch.shared.limit > 0, states.SharedPrefetch).
		If(ch.unacked.size > 0, states.ChannelHolds).If(len(ch.consumers) > 0, states.ChannelConsumes)
}

// conditions takes a nil consumer for a get.
func (c *consumer) conditions() states.Conditions {
	const large = 8
	if c == nil {
		return states.Of(states.ByGet)
	}
	limited := c.prefetch > 0 && c.prefetch != quorumPrefetch
	return c.inherited.If(c.noAck, states.NoAck).If(limited, states.Prefetch).If(limited && c.prefetch >= large, states.LargePrefetch).
		If(c.held > 0, states.ConsumerHolds).If(!c.hasCredit(), states.PrefetchFull).If(c.state == cancelled, states.ConsumerCancelled).
		If(c.priority > 0, states.Ranked).If(c.priority < 0, states.RankedLow).If(c.exclusive, states.Exclusive)
}

// ownConditions are those that a message has in any queue.
func ownConditions(m *message.Message) states.Conditions {
	const smallestPayload = 8192 - wire.FrameOverhead
	const named = wire.FlagDeliveryMode | wire.FlagPriority | wire.FlagExpiration | wire.FlagHeaders | wire.FlagMessageID
	flags, past := m.Flags(), m.Past()
	return none.If(m.Persistent, states.Persistent).If(m.HasPriority, states.HasPriority).
		If(m.TTL != argument.Never, states.OwnTTL).If(m.TTL == 0, states.ZeroTTL).
		If(len(m.Body) == 0, states.EmptyBody).If(len(m.Body) > smallestPayload, states.LongBody).
		If(flags&wire.FlagHeaders != 0 && past.Deaths == 0, states.Headers).If(flags&^named != 0, states.OtherProperties).
		If(past.Copied, states.CopyKeys).If(past.Blind, states.BlindKeys).If(m.Exchange != "", states.ViaExchange).
		If(past.Deaths > 0, states.Died).If(past.Deaths > 1, states.DiedTwice).If(past.Deaths > 2, states.DiedOften)
}

func (q *queue) messageConditions(m *message.Message, returns int32) states.Conditions {
	top := q.settings.MaxPriority
	return ownConditions(m).If(top > 0 && int(m.Priority) > top, states.PriorityAboveMax).If(q.settings.MessageTTL == 0, states.ZeroTTL).
		If(returns > 0, states.Redelivered).If(returns > 1, states.RedeliveredTwice).If(returns > 2, states.RedeliveredOften)
}

// shapeOf tells apart the types of a field's value, and of what it holds.
func shapeOf(value any) (shape int) {
	switch v := value.(type) {
	case nil:
		return 0
	case wire.Array:
		for _, item := range v {
			shape |= 1 << (shapeOf(item) % 24)
		}
	case string:
		shape = min(len(v), 1) + min(len(v)>>8, 1)
	}
	kind := reflect.TypeOf(value)
	return (shape<<8+len(kind.Name()))<<8 + int(kind.Kind())
}
