package requests

import (
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property/bound"
)

// Channel is one use of a channel number, from its open to its close.
type Channel struct {
	Conn *Conn
	// End is when the queues took back what the channel held.
	End bound.Span
	// Freed are the moments at which the client made room for deliveries.
	Freed []bound.Moment
	// Shared counts the deliveries of all its consumers against a limit on the whole channel.
	Shared Window
	// SharesLimit means that the client asked for such a limit at some time.
	SharesLimit bool

	mode      Mode
	lastQueue string
	prefetch  int
	// unhandled are the requests with no reply that the broker may not have reached, and awaiting those with one.
	unhandled, awaiting []*Request
	consumers           map[string]*Consumer
	publishing
	settling

	closing, refused, ended bool
	ending                  bound.Span
	// alive is the latest moment at which the broker surely had the channel.
	alive bound.Moment
	// rested is the latest moment at which nothing was on its way to the client.
	rested bound.Moment
}

// Open reports whether the channel was surely still open at the moment.
func (c *Channel) Open(at bound.Moment) bool { return at.NotAfter(c.End.From) }

// rest notes a quiet moment.
func (c *Channel) rest(now bound.Moment) {
	c.rested = now
	if !c.Conn.Disturbed && !c.refused && !c.Conn.closing {
		c.alive = now
		c.handledUpTo(now, now)
	}
}

// handledUpTo notes that the broker has got through all that was sent before the moment.
func (c *Channel) handledUpTo(sent, now bound.Moment) {
	done := 0
	for ; done < len(c.unhandled) && c.unhandled[done].From.NotAfter(sent); done++ {
		c.unhandled[done].Done, c.unhandled[done].By = bound.Yes, now
	}
	c.unhandled = dropFirst(c.unhandled, done)
}

// answered notes that the broker reacted to a request, and so had the channel when it was sent.
func (c *Channel) answered(request *Request, now bound.Moment) {
	c.handledUpTo(request.From, now)
	c.alive = bound.Max(c.alive, request.From)
	c.Conn.alive = bound.Max(c.Conn.alive, request.From)
}

// dropFirst keeps the memory of a list that it empties.
func dropFirst[T any](list []T, n int) []T {
	if n == len(list) {
		return list[:0]
	}
	return list[n:]
}

func (d *Log) sent(conn *Conn, command *wire.Command) {
	channel := conn.channels[command.Channel]
	id := command.Method.ID()
	switch {
	case !conn.opened:
		d.giveUp(d.now.Event)
	case (channel == nil) != (id == wire.IDChannelOpen):
		// This has no effect but to cost the client its connection, as a fault would.
		d.disturbConn(conn)
	case channel == nil:
		channel = d.channels.New()
		channel.Conn, channel.ending, channel.alive = conn, bound.NotYet, d.now
		conn.channels[command.Channel] = channel
		d.Channels, d.open = append(d.Channels, channel), append(d.open, channel)
		d.request(channel, command)
	case id == wire.IDChannelCloseOk && channel.refused:
		channel.ended, channel.ending.By, d.stirred = true, d.now, true
		if !channel.closing {
			delete(conn.channels, command.Channel)
		}
	case channel.refused:
		// The broker ignores all else on a channel that it is closing, though it answers a close.
		channel.closing = channel.closing || id == wire.IDChannelClose
	case channel.closing:
		d.giveUp(d.now.Event)
	default:
		d.request(channel, command)
	}
}

func (d *Log) request(channel *Channel, command *wire.Command) {
	request := d.requests.New()
	request.Action = Action{Span: bound.Span{From: d.now, By: bound.Never}, Channel: channel, Done: bound.Maybe}
	request.Method, request.Mode = command.Method, channel.mode
	d.Requests = append(d.Requests, request)
	request.Answerable = d.interpret(request, command)
	if request.Answerable {
		channel.awaiting = append(channel.awaiting, request)
	} else {
		channel.unhandled = append(channel.unhandled, request)
	}
}

// interpret follows a request's effect on its channel, and reports whether it has a reply.
func (d *Log) interpret(request *Request, command *wire.Command) bool {
	channel := request.Channel
	switch method := command.Method.(type) {
	case *wire.ChannelOpen, *wire.ChannelFlow, *wire.AccessRequest, *wire.ExchangeUnbind, *wire.ExchangeBind,
		*wire.ExchangeDeclare, *wire.ExchangeDelete:
		return !noWait(method)
	case *wire.QueueDeclare:
		request.Queue = method.Queue
		if method.Passive {
			channel.name(request, method.Queue)
		} else if method.Queue == "" && method.NoWait {
			d.giveUp(d.now.Event)
		}
		if request.Queue != "" {
			channel.lastQueue = request.Queue
		}
		return !method.NoWait
	case *wire.QueueBind:
		channel.name(request, method.Queue)
		return !method.NoWait
	case *wire.QueueUnbind:
		channel.name(request, method.Queue)
		return true
	case *wire.BasicQos:
		d.qos(channel, method)
		return true
	case *wire.ConfirmSelect:
		channel.choose(Confirming)
		return !method.NoWait
	case *wire.TxSelect:
		channel.choose(Transactional)
		return true
	}
	answerable := d.interpretTraffic(request, command)
	d.stirred = true
	return answerable
}

// interpretTraffic is interpret for the methods that move messages.
func (d *Log) interpretTraffic(request *Request, command *wire.Command) bool {
	channel := request.Channel
	switch method := command.Method.(type) {
	case *wire.BasicPublish:
		d.publish(request, method, command.Content)
	case *wire.BasicAck:
		d.settle(request, method.DeliveryTag, method.Multiple, Acked)
	case *wire.BasicNack:
		d.settle(request, method.DeliveryTag, method.Multiple, refusal(method.Requeue))
	case *wire.BasicReject:
		d.settle(request, method.DeliveryTag, false, refusal(method.Requeue))
	case *wire.BasicRecover:
		d.recover(request, method.Requeue)
		return true
	case *wire.BasicConsume:
		d.consume(request, method)
		return !method.NoWait
	case *wire.BasicCancel:
		d.cancel(request, method)
		return !method.NoWait
	case *wire.BasicGet:
		channel.name(request, method.Queue)
		return true
	case *wire.QueuePurge:
		channel.name(request, method.Queue)
		return !method.NoWait
	case *wire.QueueDelete:
		channel.name(request, method.Queue)
		return !method.NoWait
	case *wire.TxCommit:
		d.commit(request)
		return true
	case *wire.TxRollback:
		channel.rollBack()
		return true
	case *wire.ChannelClose:
		channel.closing, channel.ending.From = true, d.now
		if channel.Conn.Disturbed {
			channel.ending.From = channel.alive
		}
		return true
	default:
		d.giveUp(d.now.Event)
	}
	return false
}

func noWait(method wire.Method) bool {
	switch method := method.(type) {
	case *wire.ExchangeDeclare:
		return method.NoWait
	case *wire.ExchangeDelete:
		return method.NoWait
	case *wire.ExchangeBind:
		return method.NoWait
	case *wire.ExchangeUnbind:
		return method.NoWait
	}
	return false
}

// name resolves the empty queue name, which means the queue that the channel declared last.
func (c *Channel) name(request *Request, queue string) {
	if request.Queue = queue; queue == "" {
		request.Queue = c.lastQueue
	}
}

// choose sets the mode. A second, different choice is an error, which leaves the first.
func (c *Channel) choose(mode Mode) {
	if c.mode == Plain {
		c.mode = mode
	}
}

func (d *Log) received(conn *Conn, command *wire.Command) {
	channel := conn.channels[command.Channel]
	if slices.Contains(conn.lingering, command.Channel) {
		// A channel that the broker has closed may go on talking until the broker has read the client's close-ok.
		switch command.Method.ID() {
		case wire.IDChannelOpenOk:
			conn.lingering = slices.DeleteFunc(conn.lingering, func(number uint16) bool { return number == command.Channel })
		case wire.IDChannelCloseOk:
		default:
			return
		}
	}
	if channel == nil {
		// A fault that holds confirms back can release them after their channel has closed.
		if !conn.Disturbed {
			d.stray(StrayReply)
		}
		return
	}
	switch method := command.Method.(type) {
	case *wire.BasicDeliver:
		d.deliver(channel, method, command.Content)
	case *wire.BasicAck:
		d.verdict(channel, method.DeliveryTag, method.Multiple, Acked)
	case *wire.BasicNack:
		d.verdict(channel, method.DeliveryTag, method.Multiple, Rejected)
	case *wire.BasicReturn:
		d.returned(channel, command.Content)
	case *wire.BasicCancel:
		d.cancelledByBroker(channel, method)
	case *wire.ChannelFlow:
		d.giveUp(d.now.Event)
	case *wire.ChannelClose:
		conn.lingering = append(conn.lingering, command.Channel)
		d.refuse(channel, method)
	case *wire.ChannelCloseOk:
		d.closed(channel, command)
	default:
		d.reply(channel, command)
	}
}

func (d *Log) closed(channel *Channel, command *wire.Command) {
	if !channel.closing {
		d.stray(StrayReply)
		return
	}
	if !channel.refused {
		if request := d.reply(channel, command); request != nil {
			channel.ending.From = request.From
		}
	}
	// When both sides close at once, the number stays taken until the client has sent its own close-ok.
	if channel.closing = false; !channel.refused || channel.ended {
		channel.ended, channel.ending.By = true, d.now
		delete(channel.Conn.channels, command.Channel)
	}
}

// reply pairs a reply with its request. A queue's answer to consume or cancel can be overtaken, so it goes by kind.
func (d *Log) reply(channel *Channel, command *wire.Command) *Request {
	id := command.Method.ID()
	at := slices.IndexFunc(channel.awaiting, func(request *Request) bool { return answers(id, request.Method.ID()) })
	if at < 0 {
		d.stray(StrayReply)
		return nil
	}
	request := channel.awaiting[at]
	copy(channel.awaiting[1:at+1], channel.awaiting[:at])
	channel.awaiting = dropFirst(channel.awaiting, 1)
	request.Reply, request.Done, request.By = command.Method, bound.Yes, d.now
	channel.answered(request, d.now)

	switch method := command.Method.(type) {
	case *wire.QueueDeclareOk:
		if request.Queue == "" {
			request.Queue, channel.lastQueue = method.Queue, method.Queue
		}
	case *wire.BasicRecoverOk:
		// RabbitMQ refuses a recover without requeue, and what another broker does with it is not modelled.
		if !request.Method.(*wire.BasicRecover).Requeue {
			d.giveUp(request.From.Event)
		}
	case *wire.BasicGetOk:
		d.got(request, method, command.Content)
	case *wire.BasicConsumeOk:
		channel.consuming(request.Consumer, method.ConsumerTag)
	case *wire.BasicCancelOk:
		if request.Consumer != nil {
			request.Consumer.ending.By = bound.Min(request.Consumer.ending.By, d.now)
		}
	}
	return request
}

func answers(reply, request wire.MethodID) bool {
	switch request {
	case wire.IDBasicGet:
		return reply == wire.IDBasicGetOk || reply == wire.IDBasicGetEmpty
	case wire.IDExchangeUnbind:
		return reply == wire.IDExchangeUnbindOk
	}
	return reply == request+1
}

// refuse follows the broker's closing of a channel.
func (d *Log) refuse(channel *Channel, method *wire.ChannelClose) {
	closure := &Closure{Event: d.now.Event, Code: method.ReplyCode, Conn: channel.Conn, Channel: channel}
	closure.Method = wire.NewMethodID(method.ClassID, method.MethodID)
	closure.Suspects = channel.suspects(closure.Method)
	d.Closures = append(d.Closures, closure)
	if len(closure.Suspects) > 0 && !channel.Conn.Disturbed {
		channel.blame(closure.Suspects, d.now)
	}
	channel.refused, d.stirred = true, true
	channel.ending.From = bound.Min(channel.ending.From, channel.alive)
}

// suspects returns the requests of one method that the broker may have been handling when it closed the channel.
func (c *Channel) suspects(method wire.MethodID) (found []*Request) {
	for _, request := range c.awaiting {
		if request.Method.ID() == method {
			found = append(found, request)
			break
		}
	}
	for _, request := range c.unhandled {
		if request.Method.ID() != method {
			continue
		}
		if request.UnknownTag {
			return []*Request{request}
		}
		found = append(found, request)
	}
	slices.SortFunc(found, func(a, b *Request) int { return a.From.Compare(b.From) })
	return found
}

// blame notes that the channel handled all before the first suspect, and nothing from the last one on.
func (c *Channel) blame(suspects []*Request, now bound.Moment) {
	first, last := suspects[0].From, suspects[len(suspects)-1].From
	c.handledUpTo(bound.Moment{At: first.At, Event: first.Event - 1}, now)
	c.alive = bound.Max(c.alive, first)
	for _, request := range slices.Concat(c.unhandled, c.awaiting) {
		if last.NotAfter(request.From) {
			request.Done, request.By = bound.No, now
		} else if !request.Answerable {
			request.By = now
		}
	}
	c.unhandled = nil
}
