package property

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/requests"
	"github.com/conform/conform/internal/judge/property/routing"
)

const (
	refused, missing, locked = wire.AccessRefused, wire.NotFound, wire.ResourceLocked
	unfit, unimplemented     = wire.PreconditionFailed, wire.NotImplemented
)

// consider adds all that is or may be wrong with a request.
func (o *objections) consider(request *requests.Request) {
	o.request = request
	switch m := request.Method.(type) {
	case *wire.BasicPublish:
		o.publish(m, request.Publish.Content)
	case *wire.BasicAck, *wire.BasicNack, *wire.BasicReject:
		o.surely(unfit, request.UnknownTag, "the channel holds no delivery with that tag")
	case *wire.QueueDeclare:
		o.declareQueue(m)
	case *wire.BasicGet:
		o.needQueue(bound.Yes)
		o.perhaps(locked, o.queue != nil && o.queue.Type.KeepsConsumers && o.queue.SingleActive, "the queue has a single active consumer")
	case *wire.BasicConsume:
		o.consume(m)
	case *wire.QueuePurge:
		o.needQueue(bound.Yes)
	case *wire.QueueDelete:
		o.deleteQueue(m)
	case *wire.QueueBind:
		o.bindReplyAddress(m.Queue)
		o.needQueue(bound.Yes)
		o.bind(m.Exchange, m.RoutingKey, m.Arguments)
	case *wire.QueueUnbind:
		o.bindReplyAddress(m.Queue)
		o.needQueue(bound.No)
		o.surely(refused, m.Exchange == "", "the default exchange has no bindings to change")
	case *wire.ExchangeDeclare:
		o.declareExchange(m)
	case *wire.ExchangeDelete:
		o.deleteExchange(m)
	case *wire.ExchangeBind:
		o.needExchange(m.Destination)
		o.bind(m.Source, m.RoutingKey, m.Arguments)
	case *wire.ExchangeUnbind:
		o.surely(refused, m.Source == "" || m.Destination == "", "the default exchange has no bindings to change")
	default:
		o.channelMethod(m)
	}
}

func (o *objections) channelMethod(method wire.Method) {
	mode := o.request.Mode
	switch m := method.(type) {
	case *wire.ConfirmSelect:
		o.surely(unfit, mode == requests.Transactional, "the channel is transactional")
	case *wire.TxSelect:
		o.surely(unfit, mode == requests.Confirming, "the channel is in confirm mode")
	case *wire.TxRollback:
		o.surely(unfit, mode != requests.Transactional, "the channel is not transactional")
	case *wire.TxCommit:
		o.surely(unfit, mode != requests.Transactional, "the channel is not transactional")
		failed := o.request.Done != bound.Yes
		gone := slices.ContainsFunc(o.layout.Queues, func(q *routing.Queue) bool { return q.Deleted.From.Before(o.request.By) })
		o.perhaps(unfit, failed && (gone || slices.ContainsFunc(o.layout.Queues, mayRefuse)), "a queue may be full, or gone")
		// The specification leaves a commit into a deleted queue undefined, and RabbitMQ's versions answer it differently.
		o.perhaps(wire.ResourceError, failed && gone, "a queue may be gone")
	case *wire.BasicQos:
		o.surely(unimplemented, m.PrefetchSize != 0, "RabbitMQ has no limit on bytes")
	case *wire.BasicRecover:
		o.surely(unimplemented, !m.Requeue, "RabbitMQ can only requeue")
	case *wire.ChannelFlow:
		o.surely(unimplemented, !m.Active, "RabbitMQ cannot pause a channel")
	case *wire.ChannelOpen:
		o.perhaps(wire.NotAllowed, true, "the connection may have too many channels")
	}
}

// needQueue looks at the request's queue. Needed says whether its being missing is an error.
func (o *objections) needQueue(needed bound.Truth) (there bound.Truth) {
	o.queue, there = o.layout.Queue(o.request.Queue, &o.request.Action)
	if o.layout.SpecOnly || o.request.Queue == "" {
		needed = max(needed, bound.Maybe)
	}
	o.add(missing, min(needed, there.Not()), "the queue does not exist")
	if o.queue == nil {
		o.add(locked, there, "the queue may be another connection's")
	} else if o.queue.Owner != nil && o.queue.Owner != o.request.Channel.Conn {
		if _, unbinds := o.request.Method.(*wire.QueueUnbind); unbinds {
			o.perhaps(locked, there != bound.No, "the queue is another connection's, and may have that binding")
		} else {
			o.add(locked, there, "the queue is another connection's")
		}
	}
	// RabbitMQ frees the name of an exclusive queue a little after it has stopped finding the queue.
	o.perhaps(locked, !o.prompt && there == bound.No, "the queue may have been another connection's")
	return there
}

func (o *objections) needExchange(name string) (*routing.Exchange, bound.Truth) {
	if name == "" {
		o.surely(refused, true, "the default exchange cannot be used that way")
		return nil, bound.No
	}
	exchange, there := o.layout.Exchange(name, &o.request.Action)
	o.add(missing, there.Not(), "the exchange does not exist")
	return exchange, there
}

func (o *objections) publish(m *wire.BasicPublish, content *wire.Content) {
	if m.Exchange != "" {
		if exchange, there := o.needExchange(m.Exchange); exchange == nil || exchange.Declared.Internal {
			o.add(refused, there, "the exchange is internal")
		}
	}
	o.surely(unimplemented, m.Immediate, "RabbitMQ has no immediate delivery")
	o.surely(unfit, len(content.Body) > o.Profile.BodyMax, "the body is too large")
	o.perhaps(unfit, content.Has(wire.FlagUserID), "the user-id may not be the connection's")
	o.perhaps(unfit, strings.HasPrefix(content.ReplyTo, "amq.rabbitmq."), "the channel has no consumer for direct replies")
	if content.Expiration != "" || content.Blank&wire.FlagExpiration != 0 {
		n, err := strconv.ParseInt(content.Expiration, 10, 64)
		o.surely(unfit, err != nil || n < 0, "the expiration is not a number of milliseconds")
		o.perhaps(unfit, n > longestTime, "the expiration may be too long")
	}
	for _, header := range content.Headers {
		if _, isArray := header.Value.(wire.Array); header.Key == "CC" || header.Key == "BCC" {
			o.surely(unfit, !isArray, "CC and BCC must be arrays")
		}
	}
}

func (o *objections) consume(m *wire.BasicConsume) {
	there := o.needQueue(bound.Yes)
	if o.request.TagInUse {
		// The broker's cancel of the earlier consumer may have been on its way.
		deleted := slices.ContainsFunc(o.layout.Queues, func(q *routing.Queue) bool { return q.Deleted.From.Before(o.request.By) })
		o.add(wire.NotAllowed, max(bound.Maybe, bound.Known(!deleted && !o.request.Channel.Conn.Disturbed)), "the channel has a consumer with that tag")
	}
	_, hasPriority := m.Arguments.Int("x-priority")
	o.perhaps(unfit, len(m.Arguments) > 1 || len(m.Arguments) == 1 && !hasPriority, "an argument may be wrong")
	if o.queue == nil {
		o.add(refused, there, "the queue may have an exclusive consumer")
		o.add(unimplemented, there, "the queue may be a quorum queue")
		return
	}
	if o.queue.Type.KeepsConsumers {
		o.perhaps(unimplemented, o.request.Channel.SharesLimit, "a quorum queue has no global prefetch")
		return
	}
	o.perhaps(refused, m.Exclusive && o.queue.SingleActive, "the queue has a single active consumer")
	if m.Exclusive || o.queue.HasExclusiveConsumer {
		o.add(refused, min(there, o.consumed(func(c *requests.Consumer) bool { return m.Exclusive || c.Exclusive })), "one of the queue's consumers is exclusive")
	}
}

// consumed reports whether the queue had another consumer of some kind when the request was handled.
func (o *objections) consumed(counts func(*requests.Consumer) bool) (there bound.Truth) {
	for _, consumer := range o.queue.Consumers {
		switch {
		case consumer.Request == o.request || !counts(consumer):
		case consumer.Active(o.request.Span):
			return bound.Yes
		case consumer.From.Before(o.request.By) && o.request.From.Before(consumer.End.By):
			there = bound.Maybe
		}
	}
	return there
}

func (o *objections) deleteQueue(m *wire.QueueDelete) {
	there := o.needQueue(bound.No)
	if !m.IfEmpty && !m.IfUnused || there == bound.No {
		return
	}
	if o.queue == nil || !o.queue.Type.DeletesOnCondition {
		o.add(unimplemented, there, "a quorum queue cannot be deleted on a condition")
	}
	if o.queue == nil {
		o.add(unfit, there, "the queue may be in use")
		return
	}
	if m.IfUnused {
		o.add(unfit, o.consumed(func(*requests.Consumer) bool { return true }), "the queue has a consumer")
	}
	if reply, deleted := o.request.Reply.(*wire.QueueDeleteOk); m.IfEmpty {
		o.add(unfit, max(bound.Maybe, bound.Known(deleted && reply.MessageCount > 0)), "the queue is not empty")
	}
}

func (o *objections) bind(source, key string, arguments wire.Table) {
	exchange, there := o.needExchange(source)
	is := func(kind string) bound.Truth {
		if exchange == nil {
			return there
		}
		return min(there, bound.Known(exchange.Declared.Type == kind))
	}
	if mode, set := arguments.Get("x-match"); set {
		text, _ := mode.(string)
		known := slices.Contains([]string{"all", "any", "all-with-x", "any-with-x"}, text)
		o.add(unfit, min(is("headers"), bound.Known(!known)), "x-match is not one of its four values")
	}
	if most := o.Profile.TopicHashesMax; most > 0 {
		o.add(unfit, min(is("topic"), bound.Known(strings.Count(key, "#") > most), bound.Maybe), "the key may have too many # words")
	}
}

func (o *objections) declareExchange(m *wire.ExchangeDeclare) {
	if m.Passive || m.Exchange == "" {
		o.needExchange(m.Exchange)
		return
	}
	exchange, there := o.layout.Exchange(m.Exchange, &o.request.Action)
	if routing.Reserved(m.Exchange) && exchange == nil {
		o.add(refused, max(bound.Maybe, bound.Known(!strings.HasPrefix(m.Exchange, "amq.rabbitmq."))), "names that start with amq. are reserved")
	}
	_, namesAlternate := wire.Lookup[string](m.Arguments, "alternate-exchange")
	odd := !slices.Contains(topology.ExchangeTypes, m.Type)
	o.perhaps(wire.CommandInvalid, odd, "the type may be unknown")
	o.perhaps(unfit, odd || !utf8.ValidString(m.Exchange) || len(m.Arguments) > 0 && !namesAlternate, "the type, the name or an argument may be wrong")
	if exchange == nil {
		o.add(unfit, there, "the exchange may exist in another form")
		return
	}
	was := exchange.Declared
	differs := bound.Known(was.Type != m.Type || was.Durable != m.Durable || was.AutoDelete != m.AutoDelete || was.Internal != m.Internal)
	o.add(unfit, min(there, max(differs, argumentsDiffer(was.Arguments, m.Arguments, "alternate-exchange"))), "the exchange exists in another form")
}

func (o *objections) deleteExchange(m *wire.ExchangeDelete) {
	o.surely(refused, m.Exchange == "" || routing.Reserved(m.Exchange), "the exchange is the broker's own")
	exchange, there := o.layout.Exchange(m.Exchange, &o.request.Action)
	o.perhaps(missing, o.layout.SpecOnly && there != bound.Yes, "the exchange may not exist")
	if m.IfUnused && exchange != nil {
		o.add(unfit, exchange.InUse(&o.request.Action), "the exchange has a binding")
	} else if m.IfUnused {
		o.add(unfit, there, "the exchange may have a binding")
	}
}

func (o *objections) bindReplyAddress(queue string) {
	o.surely(refused, o.Profile.RefusesReplyBindings && strings.HasPrefix(queue, "amq.rabbitmq.reply-to."), "a reply address cannot be bound")
}
