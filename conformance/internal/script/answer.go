package script

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

// Answer is a reply code, which closes the channel or the connection as its class demands, or one of the constants.
type Answer int

// The answers that are not reply codes.
const (
	// Accepted is the request's own reply.
	Accepted Answer = -iota - 1
	// Hangup is the end of the socket with no close method. It passes only where it is listed.
	Hangup
	// ChannelException and ConnectionException stand for any code.
	ChannelException
	ConnectionException
)

// OnConnection, added to a code that would close a channel, makes it close the connection.
const OnConnection Answer = 1 << 16

// errorGrace is how long an asynchronous method's error is awaited before and after asking whether the channel lives.
const errorGrace = time.Second

func (a Answer) closesChannel() bool {
	return a == ChannelException || a >= wire.AccessRefused && a <= wire.PreconditionFailed
}

// anyCode widens a reply code to all that close the same thing, and so leave the broker in the same state.
func (a Answer) anyCode() Answer {
	switch {
	case a < 0:
		return a
	case a.closesChannel():
		return ChannelException
	}
	return ConnectionException
}

func (a Answer) describe(channel uint16) string {
	code := " with any error"
	if a > 0 {
		code = fmt.Sprintf(" %d %s", uint16(a), wire.ReplyName(uint16(a)))
	}
	switch {
	case a == Accepted:
		return "the request to be accepted"
	case a == Hangup:
		return "the socket to close with no further method"
	case a.closesChannel():
		return fmt.Sprintf("ch%d channel.close%s", channel, code)
	}
	return "ch0 connection.close" + code
}

func (a Answer) matches(got wire.Method, request wire.Method) bool {
	switch m := got.(type) {
	case *wire.ChannelClose:
		return a.closesChannel() && (a == Answer(m.ReplyCode) || a == ChannelException && m.ReplyCode != wire.ReplySuccess)
	case *wire.ConnectionClose:
		// An internal error is a crash, which is no way to refuse anything.
		deliberate := m.ReplyCode != wire.ReplySuccess && m.ReplyCode != wire.InternalError
		return !a.closesChannel() && (a&^OnConnection == Answer(m.ReplyCode) || a == ConnectionException && deliberate)
	}
	return a == Accepted && request != nil && got.ID() == replyTo(request.ID())
}

// Answers sends a request and expects RabbitMQ's answer, or unless the run is strict one of the others.
// It returns the one that came.
func (ch *Channel) Answers(request wire.Method, answer Answer, tolerated ...Answer) Answer {
	ch.Send(request)
	return ch.judge(request, ch.t.allowed(answer, tolerated))
}

// AnswersEither is [Channel.Answers] where RabbitMQ itself may give any of the answers.
func (ch *Channel) AnswersEither(request wire.Method, answers ...Answer) Answer {
	ch.Send(request)
	return ch.judge(request, answers)
}

func (t *T) allowed(answer Answer, tolerated []Answer) []Answer {
	if t.Strict {
		return []Answer{answer}
	}
	return append([]Answer{answer}, tolerated...)
}

// Fails is [Channel.Answers] for what was sent last and has no reply of its own, such as a publish or an ack.
func (ch *Channel) Fails(answer Answer, tolerated ...Answer) {
	allowed := ch.t.allowed(answer, tolerated)
	if !ch.closeComes() {
		ch.write(ch.t.Harmless(), nil)
		isFenceReply := func(command wire.Command) bool {
			return command.Channel == ch.Number && command.Method.ID() == wire.IDExchangeDeclareOk
		}
		ch.waitFor(ch.t.deadline(), func(command wire.Command) bool { return isFenceReply(command) || isClose(command.Method) })
		if _, err := ch.conn.next(0, isFenceReply); err == nil && !ch.closeComes() {
			if slices.Contains(allowed, Accepted) {
				return
			}
			ch.t.fail("refusal", ch.describeAll(allowed), "no error, and the channel still answers")
		}
	}
	ch.judge(ch.lastSent, allowed)
}

func (ch *Channel) closeComes() bool {
	return ch.waitFor(ch.t.client.Now()+errorGrace, ch.concerns(func(wire.Method) bool { return false }))
}

// waitFor reports whether such a command is unread, or the socket has ended, by the deadline. It takes nothing.
func (ch *Channel) waitFor(deadline time.Duration, match func(wire.Command) bool) bool {
	return nil == ch.t.client.WaitUntil(deadline, func() bool {
		return ch.conn.Err() != nil || slices.ContainsFunc(ch.conn.Unread(), func(e history.Event) bool { return match(e.Command) })
	})
}

func (ch *Channel) describeAll(answers []Answer) string {
	wants := make([]string, len(answers))
	for i, a := range answers {
		wants[i] = a.describe(ch.Number)
	}
	return strings.Join(wants, ", or ")
}

func (ch *Channel) judge(request wire.Method, allowed []Answer) Answer {
	t, want := ch.t, ch.describeAll(allowed)
	event, err := ch.conn.next(t.deadline(), func(command wire.Command) bool {
		return isReply(command.Method) && (command.Channel == ch.Number || command.Channel == 0 || ch.Number == 0)
	})
	if lost := new(client.LostError); errors.As(err, &lost) && slices.Contains(allowed, Hangup) {
		ch.conn.sawHangup()
		return Hangup
	}
	if err != nil {
		t.failWaiting("refusal", want, err)
	}
	at := slices.IndexFunc(allowed, func(a Answer) bool { return a.matches(event.Method, request) })
	if at < 0 {
		if at = slices.IndexFunc(allowed, func(a Answer) bool { return a.anyCode().matches(event.Method, nil) }); at < 0 {
			t.fail("refusal", want, event.Command.String())
		}
		t.notice("refusal", want, event.Command.String())
	}
	ch.acknowledge(event, request)
	return allowed[at]
}

// sawHangup makes sure that the socket did not end because the whole broker did.
func (c *Conn) sawHangup() {
	t := c.t
	c.ended = true
	for _, event := range t.history.Events {
		if event.Kind == history.Lost && event.Conn == c.ID {
			t.seen = event
		}
	}
	seen, sent, window := t.seen, t.sent, t.window
	t.window = 0
	t.Connect().Goodbye()
	t.seen, t.sent, t.window = seen, sent, window
}

func (ch *Channel) acknowledge(event history.Event, request wire.Method) {
	switch m := event.Method.(type) {
	case *wire.ChannelClose:
		cause := wire.NewMethodID(m.ClassID, m.MethodID)
		if ch.t.Strict && request != nil && cause != request.ID() {
			ch.t.notice("failing-method", "the close to name "+request.ID().String(), event.Command.String())
		}
		ch.closed = true
		_ = ch.conn.Send(event.Channel, &wire.ChannelCloseOk{})
	case *wire.ConnectionClose:
		ch.conn.ended = true
		_ = ch.conn.Send(0, &wire.ConnectionCloseOk{})
		ch.conn.Close()
	}
}

// ClosedByBroker expects a channel.close with this code and leaves it unanswered, for the case to go on by hand.
func (ch *Channel) ClosedByBroker(code Answer) *wire.ChannelClose {
	event := ch.awaitDescribed("refusal", fmt.Sprintf("channel.close %d", code), isReply, wire.IDChannelClose)
	if !code.matches(event.Method, nil) {
		ch.t.notice("refusal", code.describe(ch.Number), event.Command.String())
	}
	ch.closed = true
	return event.Method.(*wire.ChannelClose)
}
