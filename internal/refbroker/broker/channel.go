package broker

import (
	"cmp"
	"fmt"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

type channelState uint8

const (
	channelUnopened channelState = iota
	channelOpen
	// channelClosing has given everything up, and waits for close-ok.
	channelClosing
)

type channel struct {
	broker   *Broker
	conn     *Conn
	number   uint16
	state    channelState
	openedAt time.Duration
	incoming incoming
	// lastDeclared is the queue that an empty name stands for.
	lastDeclared string

	consumers map[string]*consumer
	reply     *replyConsumer
	// prefetch is for consumers yet to come.
	prefetch int
	shared   sharedPrefetch
	lastTag  uint64
	unacked  outstanding
	// timeout looks for deliveries that are overdue.
	timeout timer

	confirms confirms
	// tx is nil unless the channel is transactional.
	tx          *transaction
	asPublisher publisher
	// ending, if set, tells notes better than the reply text why the broker closes the channel.
	ending  string
	burst   burst
	tracing channelTracing
}

func (ch *channel) send(method wire.Method) { ch.conn.send(ch.number, method) }

func (ch *channel) answer(noWait bool, method wire.Method) {
	if !noWait {
		ch.send(method)
	}
}

func (ch *channel) handleFrame(frame wire.Frame) {
	id, isMethod := frame.MethodID()
	switch {
	case ch.incoming.method != 0:
		ch.receiveContent(frame)
	case !isMethod:
		ch.conn.fail(refuse(wire.UnexpectedFrame, "expected method frame, got non method frame instead"), 0)
	default:
		method := ch.conn.parse(id, frame.Payload, ch.reusedMethod(id))
		switch {
		case method == nil:
		case id.HasContent():
			ch.incoming.method = id
		case ch.admits(id):
			ch.fail(ch.perform(method), id)
		}
	}
}

// reusedMethod saves an allocation for the most frequent methods, and is nil for the others.
func (ch *channel) reusedMethod(id wire.MethodID) wire.Method {
	switch id {
	case wire.IDBasicPublish:
		return &ch.incoming.publish
	case wire.IDBasicAck:
		return &ch.broker.scratch.ack
	case wire.IDBasicNack:
		return &ch.broker.scratch.nack
	case wire.IDQueueDeclare:
		return &ch.broker.scratch.declare
	}
	return nil
}

// admits runs the channel's own life cycle, and reports whether the method is left for an open channel to perform.
func (ch *channel) admits(id wire.MethodID) bool {
	switch {
	case id == wire.IDChannelOpen && ch.state == channelUnopened:
		ch.state = channelOpen
		ch.send(&wire.ChannelOpenOk{})
	case id == wire.IDChannelOpen:
		ch.fail(refuse(wire.ChannelError, "second 'channel.open' seen"), id)
	case ch.state == channelUnopened:
		ch.fail(refuse(wire.ChannelError, "expected 'channel.open'"), id)
	case ch.state == channelClosing && id == wire.IDChannelCloseOk:
		ch.forget()
	case ch.state == channelClosing && id == wire.IDChannelClose:
		ch.send(&wire.ChannelCloseOk{})
	case ch.state == channelClosing:
	case id == wire.IDChannelClose:
		ch.sendVerdicts()
		ch.send(&wire.ChannelCloseOk{})
		ch.noteClose()
		ch.release(history.ClientClosedChannel)
		ch.forget()
	case ch.tx != nil && ch.tx.committing:
		ch.fail(refuse(wire.ChannelError, "unexpected command while processing 'tx.commit'"), id)
	default:
		return true
	}
	return false
}

func (ch *channel) forget() {
	delete(ch.conn.channels, ch.number)
	ch.conn.recent = nil
}

// fail closes the channel or its connection, if there is a reason to.
func (ch *channel) fail(why *refusal, cause wire.MethodID) {
	ch.noteRefusal(why, cause)
	switch {
	case why == nil:
	case why.endsConnection():
		ch.conn.fail(why, cause)
	default:
		ch.close(why.code, why.replyText(), cause)
	}
}

func (ch *channel) close(code uint16, text string, cause wire.MethodID) {
	ch.sendVerdicts()
	ch.send(&wire.ChannelClose{ReplyCode: code, ReplyText: clip(text), ClassID: cause.Class(), MethodID: cause.Index()})
	ch.release(cmp.Or(ch.ending, fmt.Sprintf("the broker closed the channel with %d %s", code, clip(text))))
}

func (ch *channel) release(why string) {
	defer ch.broker.whileEnding(ch.conn, why)()
	ch.broker.releaseChannels(ch)
}

// perform carries out a method without content. Each handler sends its own reply, ahead of whatever the method causes.
func (ch *channel) perform(method wire.Method) *refusal {
	switch m := method.(type) {
	case *wire.BasicAck:
		return ch.settle(m.DeliveryTag, m.Multiple, acked)
	case *wire.BasicNack:
		return ch.settle(m.DeliveryTag, m.Multiple, outcomeOf(m.Requeue, nacked, nackedForGood))
	case *wire.BasicReject:
		return ch.settle(m.DeliveryTag, false, outcomeOf(m.Requeue, rejected, rejectedForGood))
	}
	ch.offerVerdicts()
	ch.noteFlags(method)
	switch m := method.(type) {
	case *wire.QueueDeclare:
		return ch.declareQueue(m)
	case *wire.QueueBind:
		return ch.bindQueue(m)
	case *wire.QueueUnbind:
		return ch.unbindQueue(m)
	case *wire.QueuePurge:
		return ch.purgeQueue(m)
	case *wire.QueueDelete:
		return ch.deleteQueue(m)
	case *wire.ExchangeDeclare:
		return ch.declareExchange(m)
	case *wire.ExchangeBind:
		return ch.bindExchange(m)
	case *wire.ExchangeUnbind:
		return ch.unbindExchange(m)
	case *wire.ExchangeDelete:
		return ch.deleteExchange(m)
	case *wire.BasicQos:
		return ch.setPrefetch(m)
	case *wire.BasicConsume:
		return ch.consume(m)
	case *wire.BasicCancel:
		ch.answer(m.NoWait, &wire.BasicCancelOk{ConsumerTag: m.ConsumerTag})
		ch.cancel(m.ConsumerTag)
		return nil
	case *wire.BasicGet:
		return ch.get(m)
	case *wire.BasicRecover:
		return ch.recover(m.Requeue, false)
	case *wire.BasicRecoverAsync:
		return ch.recover(m.Requeue, true)
	case *wire.ConfirmSelect:
		return ch.selectConfirms(m.NoWait)
	case *wire.TxSelect:
		return ch.selectTransactions()
	case *wire.TxCommit:
		return ch.commit()
	case *wire.TxRollback:
		return ch.rollBack()
	}
	return ch.performRare(method)
}

func (ch *channel) performRare(method wire.Method) *refusal {
	switch m := method.(type) {
	case *wire.ChannelFlow:
		if !m.Active {
			return refuse(wire.NotImplemented, "active=false")
		}
		ch.send(&wire.ChannelFlowOk{Active: true})
		return nil
	case *wire.AccessRequest:
		ch.send(&wire.AccessRequestOk{Ticket: 1})
		return nil
	case *wire.BasicCancelOk:
		if ch.broker.profile.Quorum.TimesOutConsumers {
			ch.cancel(m.ConsumerTag)
			return nil
		}
	}
	return unimplemented()
}

func unimplemented() *refusal { return refuse(wire.CommandInvalid, "unimplemented method") }
