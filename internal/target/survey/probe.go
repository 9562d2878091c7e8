package survey

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target"
)

// Patience is how long a probe waits for one answer. Tests shorten it.
var Patience = 10 * time.Second

// Probe asks a broker questions on one channel. It connects when first used, opens another channel or connection
// after a refusal, and deletes what it declared when it is closed.
type Probe struct {
	History history.History

	session target.Session
	client  *client.Client
	conn    *client.Conn
	// number is that of the channel, which is open if open is set.
	number uint16
	open   bool
	sent   wire.Command
	// deletes undo the declares so far.
	deletes []wire.Method
	// dead is why the broker took no connection, after which it is asked nothing more.
	dead error
}

// Refusal is a channel.close or connection.close in place of an answer.
type Refusal struct {
	Code  uint16
	Text  string
	Event history.Event
}

func (r *Refusal) Error() string { return r.Event.Command.String() }

// refusalIn returns nil unless the event is a close.
func refusalIn(event history.Event) *Refusal {
	switch m := event.Method.(type) {
	case *wire.ChannelClose:
		return &Refusal{m.ReplyCode, m.ReplyText, event}
	case *wire.ConnectionClose:
		return &Refusal{m.ReplyCode, m.ReplyText, event}
	}
	return nil
}

// refusalOf returns nil unless the error is a close, of a probe or of a client's handshake.
func refusalOf(err error) *Refusal {
	if unexpected, ok := errors.AsType[*client.UnexpectedError](err); ok {
		return refusalIn(unexpected.Got)
	}
	refusal, _ := errors.AsType[*Refusal](err)
	return refusal
}

// Blocked is a connection.blocked in place of an answer.
type Blocked struct{ Reason string }

func (b *Blocked) Error() string {
	return fmt.Sprintf("a resource alarm is in force (%.100q), so the broker takes no messages", b.Reason)
}

// NewProbe opens a session. The caller must call Close.
func NewProbe(ctx context.Context, on target.Target) (*Probe, error) {
	session, err := on.Open(ctx, target.Setup{})
	if err != nil {
		return nil, err
	}
	p := &Probe{session: session, number: 1}
	p.client = client.New(session, &p.History)
	return p, nil
}

// Name gives a name that belongs to this probe alone.
func (p *Probe) Name(short string) string { return p.session.Prefix() + short }

// Sent is the last request.
func (p *Probe) Sent() wire.Command { return p.sent }

// Sleep lets time pass.
func (p *Probe) Sleep(d time.Duration) error { return p.client.Sleep(d) }

// Connect makes sure that the channel is open.
func (p *Probe) Connect() error {
	if p.dead != nil {
		return p.dead
	}
	if p.conn == nil || p.conn.Err() != nil {
		conn, err := p.client.Connect("survey", client.Options{}, p.client.Now()+Patience)
		if err != nil {
			if conn != nil {
				conn.Close()
			}
			p.dead = err
			return err
		}
		p.conn, p.open = conn, false
	}
	if p.open {
		return nil
	}
	p.open = true
	_, err := p.Call(&wire.ChannelOpen{})
	return err
}

// Send writes a request, with content if it is a publish, and waits for nothing.
func (p *Probe) Send(method wire.Method, content *wire.Content) error {
	if err := p.Connect(); err != nil {
		return err
	}
	switch m := method.(type) {
	case *wire.QueueDeclare:
		p.mayLeave(m.Queue, !m.Passive, &wire.QueueDelete{Queue: m.Queue})
	case *wire.ExchangeDeclare:
		p.mayLeave(m.Exchange, !m.Passive, &wire.ExchangeDelete{Exchange: m.Exchange})
	case *wire.QueueDelete, *wire.ExchangeDelete:
		p.deletes = slices.DeleteFunc(p.deletes, sameAs(method))
	}
	p.sent = wire.Command{Channel: p.number, Method: method, Content: content}
	return p.conn.SendCommand(p.sent)
}

func (p *Probe) mayLeave(name string, creates bool, undo wire.Method) {
	if creates && strings.HasPrefix(name, p.Name("")) && !slices.ContainsFunc(p.deletes, sameAs(undo)) {
		p.deletes = append(p.deletes, undo)
	}
}

func sameAs(method wire.Method) func(wire.Method) bool {
	return func(other wire.Method) bool { return wire.FormatMethod(other) == wire.FormatMethod(method) }
}

// Call sends a request and returns its reply. A close gives a [*Refusal].
func (p *Probe) Call(request wire.Method) (wire.Method, error) {
	if err := p.Send(request, nil); err != nil {
		return nil, err
	}
	reply, err := p.Await(Patience, request.ID()+1)
	return reply.Method, err
}

// Await takes the oldest command of one of these kinds, and leaves others unread. Its error is a [*Refusal], a
// [*Blocked], or that of [client.Conn.Next].
func (p *Probe) Await(patience time.Duration, ids ...wire.MethodID) (history.Event, error) {
	endings := []wire.MethodID{wire.IDChannelClose, wire.IDConnectionClose, wire.IDConnectionBlocked}
	event, err := p.conn.NextMatching(p.client.Now()+patience, func(command wire.Command) bool {
		return slices.Contains(ids, command.Method.ID()) || slices.Contains(endings, command.Method.ID())
	})
	if errors.Is(err, client.ErrTimeout) && patience >= Patience {
		// An answer that came later would be taken for that of another request.
		p.conn.Reset()
	}
	switch m := event.Method.(type) {
	case *wire.ChannelClose:
		_ = p.conn.Send(event.Channel, &wire.ChannelCloseOk{})
		p.open = false
		p.discardUnread()
		return event, refusalIn(event)
	case *wire.ConnectionClose:
		_ = p.conn.Send(0, &wire.ConnectionCloseOk{})
		p.conn.Close()
		return event, refusalIn(event)
	case *wire.ConnectionBlocked:
		p.conn.Reset()
		return event, &Blocked{m.Reason}
	}
	return event, err
}

func (p *Probe) discardUnread() {
	for len(p.conn.Unread()) > 0 {
		_, _ = p.conn.Next(0)
	}
}

// Declare makes a durable queue and returns its name. Arguments alternate keys and values.
func (p *Probe) Declare(short string, arguments ...any) (string, error) {
	_, err := p.Call(&wire.QueueDeclare{Queue: p.Name(short), Durable: true, Arguments: wire.NewTable(arguments...)})
	return p.Name(short), err
}

// Put publishes to a queue through the default exchange.
func (p *Probe) Put(queue, body string) error {
	return p.Send(&wire.BasicPublish{RoutingKey: queue}, &wire.Content{Body: []byte(body)})
}

// Get fetches a message, asking again until the patience is over. Its Content is nil if none came.
func (p *Probe) Get(queue string, noAck bool, patience time.Duration) (history.Event, error) {
	for began := p.client.Now(); ; {
		if err := p.Send(&wire.BasicGet{Queue: queue, NoAck: noAck}, nil); err != nil {
			return history.Event{}, err
		}
		reply, err := p.Await(Patience, wire.IDBasicGetOk, wire.IDBasicGetEmpty)
		waited := p.client.Now() - began
		if err != nil || reply.Content != nil || waited >= patience {
			return reply, err
		}
		if err := p.Sleep(waited/2 + time.Millisecond); err != nil {
			return reply, err
		}
	}
}

// Count is how many messages a queue says that it has ready.
func (p *Probe) Count(queue string) (int, error) {
	reply, err := p.Call(&wire.QueueDeclare{Queue: queue, Passive: true})
	if err != nil {
		return 0, err
	}
	return int(reply.(*wire.QueueDeclareOk).MessageCount), nil
}

// Close deletes what the probe declared, also after cancellation, and ends the session.
func (p *Probe) Close() {
	p.session.BeginCleanup()
	p.deleteAll()
	if p.conn != nil {
		_ = p.conn.Send(0, &wire.ConnectionClose{ReplyCode: wire.ReplySuccess})
		// Until it answers, a broker counts the connection against its limit.
		_, _ = p.conn.Next(p.client.Now()+Patience/10, 0)
	}
	p.session.Close()
}

// deleteAll stops at a broker that no longer answers.
func (p *Probe) deleteAll() {
	for _, request := range slices.Clone(p.deletes) {
		if _, err := p.Call(request); errors.Is(err, client.ErrTimeout) {
			return
		}
	}
}
