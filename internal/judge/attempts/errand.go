package attempts

import (
	"errors"
	"time"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target"
)

const (
	connectPatience = 15 * time.Second
	requestPatience = 30 * time.Second
)

// errand is a connection beside those of a case, which is no part of its history. It opens again whatever is closed.
type errand struct {
	client *client.Client
	conn   *client.Conn
	// channel is the number in use, if open is set.
	channel uint16
	open    bool
	// handshake is how long the latest one took, and slowest the longest that a delete did.
	handshake, slowest time.Duration
	// unreachable means that the broker took no connection, and refused that it said so, as one at its limit does.
	unreachable, refused bool
	// timeouts counts the requests that it left unanswered, with their fences.
	timeouts int
}

func newErrand(session target.Session) *errand {
	return &errand{client: client.New(session, new(history.History))}
}

func (e *errand) connect() bool {
	if e.conn != nil && e.conn.Err() == nil {
		return true
	}
	began := e.client.Now()
	conn, err := e.client.Connect("conform", client.Options{}, began+connectPatience)
	if err != nil && !isRefusal(err) && e.client.Now()-began > laboured {
		// A broker that is gone refuses at once. One that is overloaded may time out by itself.
		conn, err = e.client.Connect("conform", client.Options{}, e.client.Now()+connectPatience)
	}
	e.conn, e.channel, e.open, e.handshake = conn, 0, false, e.client.Now()-began
	if e.refused = isRefusal(err); e.refused {
		_ = conn.Send(0, &wire.ConnectionCloseOk{})
		conn.Close()
	}
	if e.unreachable = err != nil && !e.refused; err != nil {
		e.conn = nil
	}
	return err == nil
}

func isRefusal(err error) bool {
	unexpected, ok := errors.AsType[*client.UnexpectedError](err)
	return ok && unexpected.Got.Method.ID() == wire.IDConnectionClose
}

// call returns the reply to a request, the close that came in its place, or nil. A round trip follows the request, so
// that a broker which ignores it answers with exchange.declare-ok, and is not waited for.
func (e *errand) call(request wire.Method) wire.Method {
	if !e.connect() {
		return nil
	}
	began := e.client.Now()
	if !e.open {
		e.channel++
		if _, err := client.Call[*wire.ChannelOpenOk](e.conn, e.channel, &wire.ChannelOpen{}, began+requestPatience); err != nil {
			e.giveUp(err)
			return nil
		}
		e.open = true
	}
	_ = e.conn.Send(e.channel, request)
	_ = e.conn.Send(e.channel, &wire.ExchangeDeclare{Exchange: "amq.direct", Type: "direct", Passive: true})
	var first wire.Method
	for done := false; !done; {
		event, err := e.conn.Next(began+requestPatience, 0, e.channel)
		if err != nil {
			e.giveUp(err)
			break
		}
		if done = e.ends(event.Method); first == nil && (done || event.Channel != 0) {
			first = event.Method
		}
	}
	return first
}

func (e *errand) giveUp(err error) {
	if e.conn.Reset(); errors.Is(err, client.ErrTimeout) {
		e.timeouts++
	}
}

// ends answers a close, and reports whether the method is the last that a call gets.
func (e *errand) ends(method wire.Method) bool {
	switch method.(type) {
	case *wire.ChannelClose:
		_ = e.conn.Send(e.channel, &wire.ChannelCloseOk{})
		e.open = false
	case *wire.ConnectionClose:
		_ = e.conn.Send(0, &wire.ConnectionCloseOk{})
		e.conn.Close()
	case *wire.ExchangeDeclareOk:
	default:
		return false
	}
	return true
}

func (e *errand) end() {
	if e.conn != nil {
		sayGoodbye(e.client, goodbyeWait, e.conn)
	}
}

// Handshake reports whether the broker takes a connection or refuses it in words, and how long it takes over that.
func Handshake(session target.Session) (took time.Duration, alive bool) {
	e := newErrand(session)
	defer e.end()
	e.connect()
	return e.handshake, !e.unreachable
}

// TouchDisk returns once the broker has made and removed a durable queue with these arguments, and so has got through
// what it had to write before. It reports false if the broker never answered.
func TouchDisk(session target.Session, arguments wire.Table) bool {
	e, name := newErrand(session), session.Prefix()+"conform-fence"
	defer e.end()
	answered := e.call(&wire.QueueDeclare{Queue: name, Durable: true, Arguments: arguments}) != nil
	if !answered {
		session.BeginCleanup()
	}
	e.delete(name, &wire.QueueDelete{Queue: name})
	return answered
}
