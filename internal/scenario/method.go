package scenario

import (
	"cmp"
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
)

// Method returns the method that the step sends, with names as the scenario writes them. It is nil
// if the step sends none, or one that depends on what happened before, such as an ack.
func (s *Step) Method() wire.Method {
	switch {
	case s.Publish != nil:
		return &wire.BasicPublish{Exchange: s.Publish.Exchange, RoutingKey: s.Publish.Key, Mandatory: s.Publish.Mandatory}
	case s.Get != nil:
		return &wire.BasicGet{Queue: s.Get.Queue, NoAck: s.Get.NoAck}
	case s.Consume != nil:
		return s.Consume.method()
	case s.Cancel != nil:
		return &wire.BasicCancel{ConsumerTag: s.Cancel.Consumer, NoWait: s.Cancel.NoWait}
	case s.Qos != nil:
		return &wire.BasicQos{PrefetchCount: s.Qos.Prefetch, Global: s.Qos.Global}
	case s.Recover != nil:
		return &wire.BasicRecover{Requeue: true}
	case s.Confirm != nil:
		return &wire.ConfirmSelect{}
	case s.Tx != nil:
		return &wire.TxSelect{}
	case s.Commit != nil:
		return &wire.TxCommit{}
	case s.Rollback != nil:
		return &wire.TxRollback{}
	case s.CloseChannel != nil:
		return &wire.ChannelClose{ReplyCode: wire.ReplySuccess}
	case s.Send != nil:
		return s.Send.Method
	}
	return s.topologyMethod()
}

func (s *Step) topologyMethod() wire.Method {
	switch {
	case s.DeclareQueue != nil:
		return s.DeclareQueue.method()
	case s.DeleteQueue != nil:
		d := s.DeleteQueue
		return &wire.QueueDelete{Queue: d.Queue, IfUnused: d.IfUnused, IfEmpty: d.IfEmpty, NoWait: d.NoWait}
	case s.Purge != nil:
		return &wire.QueuePurge{Queue: s.Purge.Queue, NoWait: s.Purge.NoWait}
	case s.DeclareExchange != nil:
		d := s.DeclareExchange
		return &wire.ExchangeDeclare{
			Exchange: d.Exchange, Type: cmp.Or(d.Type, "direct"), Passive: d.Passive, Durable: d.Durable,
			AutoDelete: d.AutoDelete, Internal: d.Internal, NoWait: d.NoWait, Arguments: d.Args,
		}
	case s.DeleteExchange != nil:
		d := s.DeleteExchange
		return &wire.ExchangeDelete{Exchange: d.Exchange, IfUnused: d.IfUnused, NoWait: d.NoWait}
	case s.Bind != nil:
		return s.Bind.bind()
	case s.Unbind != nil:
		return s.Unbind.unbind()
	}
	return nil
}

func (d *DeclareQueue) method() wire.Method {
	method := &wire.QueueDeclare{
		Queue: d.Queue, Passive: d.Passive, Durable: !d.Transient && !d.Passive, Exclusive: d.Exclusive,
		AutoDelete: d.AutoDelete, NoWait: d.NoWait, Arguments: d.Args,
	}
	if d.ServerNamed {
		method.Queue, method.NoWait = "", false
	}
	return method
}

func (c *Consume) method() wire.Method {
	method := &wire.BasicConsume{
		Queue: c.Queue, ConsumerTag: c.Tag(), NoAck: c.NoAck, Exclusive: c.Exclusive, NoWait: c.NoWait, Arguments: c.Args,
	}
	if c.ServerNamed {
		method.ConsumerTag, method.NoWait = "", false
	}
	return method
}

func (b *Binding) bind() wire.Method {
	if b.ToExchange != "" {
		return &wire.ExchangeBind{Destination: b.ToExchange, Source: b.Exchange, RoutingKey: b.Key, NoWait: b.NoWait, Arguments: b.Args}
	}
	return &wire.QueueBind{Queue: b.Queue, Exchange: b.Exchange, RoutingKey: b.Key, NoWait: b.NoWait, Arguments: b.Args}
}

func (b *Binding) unbind() wire.Method {
	if b.ToExchange != "" {
		return &wire.ExchangeUnbind{Destination: b.ToExchange, Source: b.Exchange, RoutingKey: b.Key, NoWait: b.NoWait, Arguments: b.Args}
	}
	return &wire.QueueUnbind{Queue: b.Queue, Exchange: b.Exchange, RoutingKey: b.Key, Arguments: b.Args}
}

// Settlement returns the parameters of an ack, nack or reject step, and otherwise nil.
func (s *Step) Settlement() *Settle { return cmp.Or(s.Ack, s.Nack, s.Reject) }

// SettleMethod returns the method by which an ack, nack or reject step settles the tag.
func (s *Step) SettleMethod(tag uint64) wire.Method {
	switch {
	case s.Ack != nil:
		return &wire.BasicAck{DeliveryTag: tag, Multiple: s.Ack.Multiple || s.Ack.All}
	case s.Nack != nil:
		return &wire.BasicNack{DeliveryTag: tag, Multiple: s.Nack.Multiple || s.Nack.All, Requeue: s.Nack.Requeue}
	}
	return &wire.BasicReject{DeliveryTag: tag, Requeue: s.Reject.Requeue}
}

// Method returns the method that gives the answer for the tag, or nil for Hold and for no answer.
func (a Answer) Method(tag uint64) wire.Method {
	switch a {
	case Ack, AckMultiple:
		return &wire.BasicAck{DeliveryTag: tag, Multiple: a == AckMultiple}
	case Nack, NackMultiple:
		return &wire.BasicNack{DeliveryTag: tag, Multiple: a == NackMultiple}
	case NackRequeue, NackRequeueMultiple:
		return &wire.BasicNack{DeliveryTag: tag, Multiple: a == NackRequeueMultiple, Requeue: true}
	case Reject, RejectRequeue:
		return &wire.BasicReject{DeliveryTag: tag, Requeue: a == RejectRequeue}
	}
	return nil
}

func (a Answer) valid() bool { return a == "" || slices.Contains(answers, a) }
