package broker

import (
	"cmp"
	"strings"

	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
)

func (ch *channel) bindQueue(m *wire.QueueBind) *refusal {
	request, why := ch.queueBinding(m.Exchange, m.Queue, m.RoutingKey, m.Arguments)
	if why == nil {
		why = ch.conn.vhost.bind(ch.conn, request)
	}
	return ch.answerUnless(why, m.NoWait, &wire.QueueBindOk{})
}

func (ch *channel) unbindQueue(m *wire.QueueUnbind) *refusal {
	request, why := ch.queueBinding(m.Exchange, m.Queue, m.RoutingKey, m.Arguments)
	if why == nil {
		why = ch.conn.vhost.unbind(ch.conn, request)
	}
	return ch.answerUnless(why, false, &wire.QueueUnbindOk{})
}

// queueBinding fills in the last declared queue for an empty name, and then also for an empty key.
func (ch *channel) queueBinding(source, queue, key string, arguments wire.Table) (topology.Binding, *refusal) {
	name, why := ch.expandQueueName(queue)
	if queue == "" && key == "" {
		key = name
	}
	return topology.Binding{Source: source, Destination: name, Key: key, Arguments: arguments}, why
}

func (ch *channel) bindExchange(m *wire.ExchangeBind) *refusal {
	request := topology.Binding{Source: m.Source, Destination: m.Destination, ToExchange: true, Key: m.RoutingKey, Arguments: m.Arguments}
	return ch.answerUnless(ch.conn.vhost.bind(ch.conn, request), m.NoWait, &wire.ExchangeBindOk{})
}

func (ch *channel) unbindExchange(m *wire.ExchangeUnbind) *refusal {
	request := topology.Binding{Source: m.Source, Destination: m.Destination, ToExchange: true, Key: m.RoutingKey, Arguments: m.Arguments}
	return ch.answerUnless(ch.conn.vhost.unbind(ch.conn, request), m.NoWait, &wire.ExchangeUnbindOk{})
}

func (v *vhost) bind(c *Conn, request topology.Binding) *refusal {
	b, why := v.resolveBinding(c, request)
	if why != nil {
		return why
	}
	if err := argument.CheckBinding(v.broker.profile, b.source.matching, b.key, b.arguments); err != nil {
		return failedPrecondition(err)
	}
	if why = b.lockedAgainst(c); why == nil {
		b.add()
	}
	return why
}

func (v *vhost) unbind(c *Conn, request topology.Binding) *refusal {
	b, why := v.resolveBinding(c, request)
	if why != nil && why.code == wire.NotFound {
		return nil
	}
	// Whose queue it is matters only if there is a binding to remove.
	if why != nil || b.source.byID[b.bindingID] == nil {
		return why
	}
	if why = b.lockedAgainst(c); why == nil {
		b.noteRule(states.Unbound)
		b.source.byID[b.bindingID].remove()
	}
	return why
}

func (b *binding) lockedAgainst(c *Conn) *refusal {
	if b.toQueue == nil {
		return nil
	}
	return b.toQueue.lockedAgainst(c)
}

// resolveBinding checks permissions and finds both ends. The binding that it returns is not in effect.
func (v *vhost) resolveBinding(c *Conn, request topology.Binding) (*binding, *refusal) {
	from := v.exchangeResource(stripLineBreaks(request.Source))
	to := v.queueResource(stripLineBreaks(request.Destination))
	if v.broker.profile.RefusesReplyBindings && !request.ToExchange && strings.HasPrefix(to.Name, replyQueue+".") {
		return nil, refuse(wire.AccessRefused, "cannot bind or unbind to a volatile (direct reply-to) queue")
	}
	b := &binding{source: v.exchange(from.Name), arguments: request.Arguments.Sorted()}
	var misplaced *refusal
	if request.ToExchange {
		to, misplaced = v.exchangeResource(to.Name), notOnDefaultExchange(to.Name)
		if b.toExchange = v.exchange(to.Name); b.toExchange != nil {
			b.destination = &b.toExchange.destination
		}
	} else if b.toQueue = v.queues[to.Name]; b.toQueue != nil {
		b.destination = &b.toQueue.destination
	}
	switch why := cmp.Or(c.check(write, to), misplaced, notOnDefaultExchange(from.Name), c.check(read, from)); {
	case why != nil:
		return nil, why
	case b.source == nil:
		return nil, notFound(from)
	case b.destination == nil:
		return nil, notFound(to)
	}
	if b.key = request.Key; len(b.arguments) > 0 {
		encoded, err := wire.AppendTable(nil, b.arguments)
		if err != nil {
			return nil, failedPrecondition(err)
		}
		b.encodedArguments = string(encoded)
	}
	return b, nil
}
