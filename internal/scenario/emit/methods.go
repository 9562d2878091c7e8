package emit

import (
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
)

// call is a call on a channel. Its pattern has a %s for the channel and one for the arguments.
type call struct {
	pattern   string
	arguments []any
}

func checked(function string, arguments ...any) call {
	return call{"Check(%s." + function + "(%s))", arguments}
}

func shown(function string, arguments ...any) call {
	return call{"Show(%s." + function + "(%s))", arguments}
}

func bare(function string, arguments ...any) call { return call{"%s." + function + "(%s)", arguments} }

// writeMethod rewrites the names in a method, and writes the call that sends it.
func (p *program) writeMethod(ch string, method wire.Method) {
	p.names.Method(method)
	switch m := method.(type) {
	case *wire.ChannelOpen:
		p.line("%s", ch)
		return
	case *wire.ChannelCloseOk, *wire.ConnectionCloseOk, *wire.Heartbeat:
		p.line("// amqp091-go does this by itself.")
		return
	case *wire.QueueDeclare:
		p.own(&p.queues, m.Queue)
	case *wire.ExchangeDeclare:
		p.own(&p.exchanges, m.Exchange)
	}
	c := topologyCall(method)
	if c.pattern == "" {
		c = channelCall(method)
	}
	if c.pattern == "" {
		p.refuse("it has no call for %s", wire.FormatMethod(method))
		return
	}
	p.line(c.pattern, ch, p.values(c.arguments...))
}

func (p *program) own(names *[]string, name string) {
	if p.names.Owns(name) && p.madeUp[name] == "" && !slices.Contains(*names, name) {
		*names = append(*names, name)
	}
}

func topologyCall(method wire.Method) call {
	passive := map[bool]string{true: "Passive"}
	switch m := method.(type) {
	case *wire.QueueDeclare:
		return shown("QueueDeclare"+passive[m.Passive], m.Queue, m.Durable, m.AutoDelete, m.Exclusive, m.NoWait, m.Arguments)
	case *wire.QueueDelete:
		return shown("QueueDelete", m.Queue, m.IfUnused, m.IfEmpty, m.NoWait)
	case *wire.QueuePurge:
		return shown("QueuePurge", m.Queue, m.NoWait)
	case *wire.QueueBind:
		return checked("QueueBind", m.Queue, m.RoutingKey, m.Exchange, m.NoWait, m.Arguments)
	case *wire.QueueUnbind:
		return checked("QueueUnbind", m.Queue, m.RoutingKey, m.Exchange, m.Arguments)
	case *wire.ExchangeDeclare:
		return checked("ExchangeDeclare"+passive[m.Passive], m.Exchange, m.Type, m.Durable, m.AutoDelete, m.Internal, m.NoWait, m.Arguments)
	case *wire.ExchangeDelete:
		return checked("ExchangeDelete", m.Exchange, m.IfUnused, m.NoWait)
	case *wire.ExchangeBind:
		return checked("ExchangeBind", m.Destination, m.RoutingKey, m.Source, m.NoWait, m.Arguments)
	case *wire.ExchangeUnbind:
		return checked("ExchangeUnbind", m.Destination, m.RoutingKey, m.Source, m.NoWait, m.Arguments)
	}
	return call{}
}

func channelCall(method wire.Method) call {
	switch m := method.(type) {
	case *wire.BasicAck, *wire.BasicNack, *wire.BasicReject:
		answer, tag := answerOf(method)
		return bare("Answer", answer, tag)
	case *wire.BasicQos:
		return checked("Qos", int(m.PrefetchCount), int(m.PrefetchSize), m.Global)
	case *wire.BasicCancel:
		return checked("Cancel", m.ConsumerTag, m.NoWait)
	case *wire.BasicRecover:
		return checked("Forget().Recover", m.Requeue)
	case *wire.ConfirmSelect:
		return bare("SelectConfirms", m.NoWait)
	case *wire.TxSelect:
		return checked("BeginTx().Tx")
	case *wire.TxCommit:
		return checked("BeginTx().TxCommit")
	case *wire.TxRollback:
		return checked("UndoTx().TxRollback")
	case *wire.ChannelFlow:
		return checked("Flow", m.Active)
	case *wire.ChannelClose:
		return bare("CloseChannel")
	}
	return call{}
}
