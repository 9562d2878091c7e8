package broker

import (
	"cmp"
	"strings"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
)

func notOnDefaultExchange(name string) *refusal {
	if name == "" {
		return refuse(wire.AccessRefused, "operation not permitted on the default exchange")
	}
	return nil
}

func (ch *channel) declareExchange(m *wire.ExchangeDeclare) (why *refusal) {
	v := ch.conn.vhost
	m.Exchange = stripLineBreaks(m.Exchange)
	if what := v.exchangeResource(m.Exchange); !m.Passive {
		why = v.declareExchange(ch.conn, m)
	} else if why = cmp.Or(notOnDefaultExchange(m.Exchange), ch.conn.checkPassive(what)); why == nil && v.exchange(m.Exchange) == nil {
		why = notFound(what)
	}
	return ch.answerUnless(why, m.NoWait, &wire.ExchangeDeclareOk{})
}

func (ch *channel) answerUnless(why *refusal, noWait bool, reply wire.Method) *refusal {
	ch.answer(noWait || why != nil, reply)
	return why
}

func (v *vhost) declareExchange(c *Conn, m *wire.ExchangeDeclare) *refusal {
	what := v.exchangeResource(m.Exchange)
	if why := cmp.Or(v.broker.checkExchangeType(m.Type), notOnDefaultExchange(m.Exchange), c.check(configure, what)); why != nil {
		return why
	}
	if x := v.exchange(m.Exchange); x != nil {
		return failedPrecondition(cmp.Or(
			argument.Same(what, "type", x.exchangeType, m.Type),
			argument.Same(what, "durable", x.durable, m.Durable),
			argument.Same(what, "auto_delete", x.autoDelete, m.AutoDelete),
			argument.Same(what, "internal", x.internal, m.Internal),
			argument.SameArgument(what, argument.AlternateExchange, x.arguments, m.Arguments),
		))
	}
	if why := cmp.Or(reserved(what), v.checkForwarding(c, what, m.Arguments, argument.AlternateExchange), v.broker.checkPluginArguments(m)); why != nil {
		return why
	}
	v.addExchange(m)
	return nil
}

func (ch *channel) deleteExchange(m *wire.ExchangeDelete) *refusal {
	v, name := ch.conn.vhost, stripLineBreaks(m.Exchange)
	what := v.exchangeResource(name)
	if strings.HasPrefix(name, reservedPrefix) {
		return refuse(wire.AccessRefused, "deletion of system %s not allowed", what)
	}
	if why := cmp.Or(notOnDefaultExchange(name), ch.conn.check(configure, what)); why != nil {
		return why
	}
	if x := v.exchange(name); x != nil {
		if m.IfUnused && x.outbound.Len() > 0 {
			return refuse(wire.PreconditionFailed, "%s in use", what)
		}
		x.delete()
	}
	ch.answer(m.NoWait, &wire.ExchangeDeleteOk{})
	return nil
}
