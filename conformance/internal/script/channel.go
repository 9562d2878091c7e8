package script

import (
	"errors"
	"fmt"
	"slices"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

// Channel is a channel whose failures end the case. Once the case has seen it closed, the next request opens
// a fresh one in its place, so that a case can go on after a refusal.
type Channel struct {
	Number uint16

	t              *T
	conn           *Conn
	opened, closed bool
	lastSent       wire.Method
	confirms       *confirms
}

// Conn is the channel's connection.
func (ch *Channel) Conn() *Conn { return ch.conn }

// Sibling opens another channel on the same connection.
func (ch *Channel) Sibling() *Channel {
	ch.revive()
	return ch.conn.Channel()
}

func (ch *Channel) usable() bool { return ch.opened && !ch.closed && !ch.conn.ended }

func (ch *Channel) open() {
	ch.call(&wire.ChannelOpen{})
	ch.opened = true
	ch.conn.channels = append(ch.conn.channels, ch)
}

func (ch *Channel) revive() {
	if !ch.opened || ch.usable() {
		return
	}
	conn := ch.conn
	if conn.ended {
		conn = ch.t.ConnectWith(conn.options)
	}
	conn.last++
	*ch = *conn.On(conn.last)
	ch.open()
}

// Send writes a method and waits for nothing.
func (ch *Channel) Send(method wire.Method) { ch.act(method, nil) }

// act sends what the case is about, which a failure then shows. The steps that only look use write.
func (ch *Channel) act(method wire.Method, content *wire.Content) {
	method = ch.write(method, content)
	ch.t.sent = wire.Command{Channel: ch.Number, Method: wire.Redacted(method), Content: content}
	ch.lastSent = method
}

// write returns the method as it was sent.
func (ch *Channel) write(method wire.Method, content *wire.Content) wire.Method {
	ch.revive()
	method = ch.t.adapt(method)
	if err := ch.conn.SendCommand(wire.Command{Channel: ch.Number, Method: method, Content: content}); err != nil {
		panic(fmt.Errorf("the case sends what cannot be encoded: %w", err))
	}
	return method
}

// Call sends a request and returns its reply. Deliveries, returns and confirms that come first stay unread.
func (ch *Channel) Call(request wire.Method) wire.Method {
	ch.Send(request)
	return ch.reply(request)
}

func (ch *Channel) call(request wire.Method) wire.Method {
	ch.write(request, nil)
	return ch.reply(request)
}

func (ch *Channel) reply(request wire.Method) wire.Method {
	want := replyTo(request.ID())
	return ch.await(want, isReply, want).Method
}

// Replies sends a request and demands exactly this reply.
func (ch *Channel) Replies(request, want wire.Method) {
	if declared, ok := want.(*wire.QueueDeclareOk); ok && declared.MessageCount > 0 {
		ch.t.need(feature.QueueCounts)
	}
	ch.Send(request)
	ch.same(ch.await(want.ID(), isReply, want.ID()), want)
}

// Expect demands that the very next command on the channel is of this kind.
func (ch *Channel) Expect(id wire.MethodID) wire.Method {
	return ch.await(id, func(wire.Method) bool { return true }, id).Method
}

// Sees demands that the very next command on the channel is exactly this.
func (ch *Channel) Sees(want wire.Method) {
	ch.Expect(want.ID())
	ch.same(ch.t.seen, want)
}

func (ch *Channel) same(got history.Event, want wire.Method) {
	if wanted := wire.FormatMethod(want); wire.FormatMethod(got.Method) != wanted {
		ch.t.fail(want.ID().String(), ch.describe(wanted), got.Command.String())
	}
}

// await takes the oldest command that is of interest or a close, and demands that it has one of the ids.
func (ch *Channel) await(want wire.MethodID, interest func(wire.Method) bool, ids ...wire.MethodID) history.Event {
	return ch.awaitDescribed(want.String(), want.String(), interest, ids...)
}

func (ch *Channel) awaitDescribed(subject, want string, interest func(wire.Method) bool, ids ...wire.MethodID) history.Event {
	event, err := ch.conn.next(ch.t.deadline(), ch.concerns(interest))
	if errors.Is(err, client.ErrTimeout) && ch.t.mayOutwait() && ch.usable() && comesUnasked(ids[0]) {
		event, err = ch.awaitOverdue(subject, want, interest, err)
	}
	if err != nil {
		ch.t.failWaiting(subject, ch.describe(want), err)
	}
	if !slices.Contains(ids, event.Method.ID()) || event.Channel != ch.Number {
		ch.t.fail(subject, ch.describe(want), event.Command.String())
	}
	return event
}

// awaitOverdue looks once more after a round trip. If that shows that no delay is to blame, it ends the case.
func (ch *Channel) awaitOverdue(subject, want string, interest func(wire.Method) bool, timeout error) (history.Event, error) {
	proven := ch.t.outwait()
	ch.write(ch.t.Harmless(), nil)
	_, unfenced := ch.conn.NextMatching(ch.t.deadline(), func(command wire.Command) bool {
		return command.Channel == ch.Number && command.Method.ID() == wire.IDExchangeDeclareOk
	})
	event, err := ch.conn.next(0, ch.concerns(interest))
	if !errors.Is(err, client.ErrTimeout) {
		return event, err
	}
	if proven && unfenced == nil {
		panic(ch.t.failedWait(subject, ch.describe(want), timeout))
	}
	return event, timeout
}

func (ch *Channel) concerns(interest func(wire.Method) bool) func(wire.Command) bool {
	return func(command wire.Command) bool {
		if command.Channel != ch.Number {
			return command.Method.ID() == wire.IDConnectionClose
		}
		return isClose(command.Method) || interest(command.Method)
	}
}

func (ch *Channel) describe(what string) string { return fmt.Sprintf("ch%d %s", ch.Number, what) }

// Fence returns once the broker has read all that was sent on the channel.
func (ch *Channel) Fence() { ch.call(ch.t.Harmless()) }

// Quiet demands that nothing is unread on the channel, or comes shortly after a fence.
func (ch *Channel) Quiet() {
	ch.Fence()
	ch.t.sleep(settle)
	ch.NothingYet()
}

// NothingYet demands that nothing is unread on the channel, and sends nothing.
func (ch *Channel) NothingYet() {
	ch.conn.nothingUnread(func(number uint16) bool { return number == ch.Number })
}

// Close closes the channel with the closing handshake.
func (ch *Channel) Close() {
	ch.Call(&wire.ChannelClose{ReplyCode: wire.ReplySuccess})
	ch.closed = true
}

// CloseBehind is [Channel.Close] in one write with the frames before it, so that the broker has no pause between them.
func (ch *Channel) CloseBehind(frames []byte, description string) {
	frames, _ = wire.AppendMethod(frames, ch.Number, &wire.ChannelClose{ReplyCode: wire.ReplySuccess})
	ch.Conn().Raw(frames, description+", and channel.close")
	ch.Expect(wire.IDChannelCloseOk)
	ch.closed = true
}

func isClose(method wire.Method) bool {
	return method.ID() == wire.IDChannelClose || method.ID() == wire.IDConnectionClose
}

// isReply tells replies from what a broker sends of its own accord.
func isReply(method wire.Method) bool { return !comesUnasked(method.ID()) }

func comesUnasked(id wire.MethodID) bool {
	switch id {
	case wire.IDBasicDeliver, wire.IDBasicReturn, wire.IDBasicAck, wire.IDBasicNack, wire.IDBasicCancel,
		wire.IDConnectionBlocked, wire.IDConnectionUnblocked:
		return true
	}
	return false
}

// replyTo relies on each reply's id following its request's, with two exceptions.
func replyTo(request wire.MethodID) wire.MethodID {
	switch request {
	case wire.IDExchangeUnbind:
		return wire.IDExchangeUnbindOk
	case wire.IDConnectionStartOk:
		return wire.IDConnectionTune
	}
	return request + 1
}
