package survey

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/target"
)

// answerPatience is how long a probe waits for one answer.
const answerPatience = 10 * time.Second

// probe asks a broker questions on one channel. It connects when first used, opens another channel or connection
// after a refusal, and deletes what it declared when it is closed.
type probe struct {
	session target.Session
	client  *client.Client
	conn    *client.Conn
	// open says that the channel is.
	open bool
	sent wire.Command
	// dead is why the broker took no connection, after which it is asked nothing more.
	dead error
	// err is the first failure of an experiment's steps, and published counts their messages.
	err       error
	published uint64
}

// refusal is a channel.close or connection.close in place of an answer.
type refusal string

func (r refusal) Error() string { return "it refused: " + string(r) }

func (r refusal) hasCode(code int) bool { return strings.HasPrefix(string(r), strconv.Itoa(code)+" ") }

// refusalIn is empty unless the method is a close.
func refusalIn(method wire.Method) refusal {
	switch m := method.(type) {
	case *wire.ChannelClose:
		return refusal(fmt.Sprintf("%d %s", m.ReplyCode, m.ReplyText))
	case *wire.ConnectionClose:
		return refusal(fmt.Sprintf("%d %s", m.ReplyCode, m.ReplyText))
	}
	return ""
}

// refusalOf is empty unless the error is a close, in a probe or a client's handshake.
func refusalOf(err error) refusal {
	if unexpected, ok := errors.AsType[*client.UnexpectedError](err); ok {
		return refusalIn(unexpected.Got.Method)
	}
	refusal, _ := errors.AsType[refusal](err)
	return refusal
}

// Alarm is the reason in a connection.blocked that came in place of an answer.
type Alarm string

func (a Alarm) Error() string {
	return fmt.Sprintf("a resource alarm is in force (%.100q), so the broker takes no messages", string(a))
}

// newProbe opens a session. The caller must call close.
func newProbe(ctx context.Context, on target.Target) (*probe, error) {
	session, err := on.Open(ctx, target.Setup{})
	if err != nil {
		return nil, err
	}
	p := &probe{session: session}
	p.client = client.New(session, new(history.History))
	return p, nil
}

// name gives a name that belongs to this probe alone.
func (p *probe) name(short string) string { return p.session.Prefix() + short }

// sleep lets time pass.
func (p *probe) sleep(d time.Duration) error { return p.client.Sleep(d) }

// connect makes sure that the channel is open.
func (p *probe) connect() error {
	if p.dead != nil {
		return p.dead
	}
	if p.conn == nil || p.conn.Err() != nil {
		conn, err := p.client.Connect("survey", client.Options{}, p.client.Now()+answerPatience)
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
	_, err := p.call(&wire.ChannelOpen{})
	return err
}

// send writes a request, with content if it is a publish, and waits for nothing.
func (p *probe) send(method wire.Method, content *wire.Content) error {
	if err := p.connect(); err != nil {
		return err
	}
	p.sent = wire.Command{Channel: 1, Method: method, Content: content}
	return p.conn.SendCommand(p.sent)
}

// call sends a request and returns its reply. A close gives a refusal.
func (p *probe) call(request wire.Method) (wire.Method, error) {
	if err := p.send(request, nil); err != nil {
		return nil, err
	}
	reply, err := p.await(answerPatience, request.ID()+1)
	return reply.Method, err
}

// await takes the oldest command of one of these kinds, and leaves others unread. Its error is a refusal, a
// [Alarm], or that of [client.Conn.Next].
func (p *probe) await(patience time.Duration, ids ...wire.MethodID) (history.Event, error) {
	endings := []wire.MethodID{wire.IDChannelClose, wire.IDConnectionClose, wire.IDConnectionBlocked}
	event, err := p.conn.NextMatching(p.client.Now()+patience, func(command wire.Command) bool {
		return slices.Contains(ids, command.Method.ID()) || slices.Contains(endings, command.Method.ID())
	})
	if errors.Is(err, client.ErrTimeout) && patience >= answerPatience {
		// An answer that came later would be taken for that of another request.
		p.conn.Reset()
	}
	switch m := event.Method.(type) {
	case *wire.ChannelClose:
		_ = p.conn.Send(1, &wire.ChannelCloseOk{})
		p.open = false
		p.discardUnread()
		return event, refusalIn(event.Method)
	case *wire.ConnectionClose:
		_ = p.conn.Send(0, &wire.ConnectionCloseOk{})
		p.conn.Close()
		return event, refusalIn(event.Method)
	case *wire.ConnectionBlocked:
		p.conn.Reset()
		return event, Alarm(m.Reason)
	}
	return event, err
}

func (p *probe) discardUnread() {
	for len(p.conn.Unread()) > 0 {
		_, _ = p.conn.Next(0)
	}
}

// declare makes a durable queue and returns its name. Arguments alternate keys and values.
func (p *probe) declare(short string, arguments ...any) (string, error) {
	_, err := p.call(&wire.QueueDeclare{Queue: p.name(short), Durable: true, Arguments: wire.NewTable(arguments...)})
	return p.name(short), err
}

// put publishes to a queue through the default exchange.
func (p *probe) put(queue string, id, size int) error {
	properties := wire.Properties{MessageID: strconv.Itoa(id), DeliveryMode: 2}
	return p.send(&wire.BasicPublish{RoutingKey: queue}, &wire.Content{Properties: properties, Body: make([]byte, size)})
}

// get fetches a message, asking again until the patience is over. Its Content is nil if none came.
func (p *probe) get(queue string, noAck bool, patience time.Duration) (history.Event, error) {
	for began := p.client.Now(); ; {
		if err := p.send(&wire.BasicGet{Queue: queue, NoAck: noAck}, nil); err != nil {
			return history.Event{}, err
		}
		reply, err := p.await(answerPatience, wire.IDBasicGetOk, wire.IDBasicGetEmpty)
		waited := p.client.Now() - began
		if err != nil || reply.Content != nil || waited >= patience {
			return reply, err
		}
		if err := p.sleep(waited/2 + time.Millisecond); err != nil {
			return reply, err
		}
	}
}

// count is how many messages a queue says that it has ready.
func (p *probe) count(queue string) (int, error) {
	reply, err := p.call(&wire.QueueDeclare{Queue: queue, Passive: true})
	if err != nil {
		return 0, err
	}
	return int(reply.(*wire.QueueDeclareOk).MessageCount), nil
}

// close deletes what the probe declared, also after cancellation, and ends the session.
func (p *probe) close() attempts.Leftovers {
	defer p.session.Close()
	return attempts.CleanUp(p.client, false)
}

// keep takes a queue out of the history, by which the clean-up goes.
func (p *probe) keep(queue string) {
	h := p.client.History
	h.Events = slices.DeleteFunc(h.Events, func(event history.Event) bool {
		declare, ok := event.Method.(*wire.QueueDeclare)
		return ok && declare.Queue == queue
	})
}

func (p *probe) lastRequest() string {
	if p.sent.Method == nil {
		return "the handshake"
	}
	return p.sent.String()
}
