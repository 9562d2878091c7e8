package script

import (
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

const (
	// briskConnect is the longest that a handshake takes on a broker fit to be judged by the clock.
	briskConnect = 500 * time.Millisecond
	goodbyeWait  = time.Second
)

// names are what a case may have created.
type names struct{ queues, exchanges []string }

// note records the name before the request is sent, since a broker may create what it claims to refuse.
func (n *names) note(method wire.Method, prefix string) {
	switch m := method.(type) {
	case *wire.QueueDeclare:
		if strings.Contains(m.Queue, prefix) {
			n.queues = appendNew(n.queues, m.Queue)
		}
	case *wire.ExchangeDeclare:
		if strings.Contains(m.Exchange, prefix) {
			n.exchanges = appendNew(n.exchanges, m.Exchange)
		}
	}
}

func appendNew(list []string, name string) []string {
	if slices.Contains(list, name) {
		return list
	}
	return append(list, name)
}

func (n *names) deletions() []wire.Method {
	var requests []wire.Method
	for _, queue := range n.queues {
		requests = append(requests, &wire.QueueDelete{Queue: queue})
	}
	for _, exchange := range n.exchanges {
		requests = append(requests, &wire.ExchangeDelete{Exchange: exchange})
	}
	return requests
}

// cleanUp leaves a real broker as it was found. With probe set, it also says whether the broker is slow to connect to.
func (t *T) cleanUp(probe bool) (sluggish bool) {
	session := t.client.Session
	session.BeginCleanup()
	if t.alarmed {
		_ = session.SetAlarm(false)
	}
	// The goodbyes are no part of the case's history.
	t.client.History = t.historyAside()
	deadline := session.Now() + goodbyeWait
	for _, conn := range t.conns {
		if conn.ended || conn.Tuned == nil {
			conn.Reset()
		} else {
			sayGoodbye(conn.Conn, deadline)
		}
	}
	deletions := t.names.deletions()
	if len(deletions) == 0 && !probe {
		return false
	}
	began := session.Now()
	conn, err := t.client.Connect("cleanup", client.Options{}, began+patience)
	sluggish = err == nil && session.Now()-began > briskConnect
	if err == nil {
		t.deleteAll(conn, deletions)
	}
	return sluggish
}

func (t *T) historyAside() *history.History {
	aside := new(history.History)
	for _, name := range t.history.Conns() {
		aside.AddConn(0, name)
	}
	return aside
}

// deleteAll goes on past refusals, and stops at a broker that no longer answers.
func (t *T) deleteAll(conn *client.Conn, deletions []wire.Method) {
	number, open := uint16(0), false
	for _, request := range deletions {
		deadline := t.client.Now() + 3*patience
		if conn.Err() != nil {
			var err error
			if conn, err = t.client.Connect("cleanup", client.Options{}, deadline); err != nil {
				return
			}
		}
		if !open {
			number++
			if _, err := client.Call[*wire.ChannelOpenOk](conn, number, &wire.ChannelOpen{}, deadline); err != nil {
				return
			}
		}
		// Waiting for a fence behind the request spares a long wait on a broker that never answers it.
		_ = conn.Send(number, request)
		_ = conn.Send(number, fenceRequest)
		reply, err := conn.NextMatching(deadline, func(command wire.Command) bool {
			return isClose(command.Method) || command.Method.ID() == wire.IDExchangeDeclareOk
		})
		if err != nil && conn.Err() == nil {
			return
		}
		if open = err == nil && !isClose(reply.Method); !open {
			acknowledgeClose(conn, reply.Channel)
		}
	}
	sayGoodbye(conn, t.client.Now()+goodbyeWait)
}

func acknowledgeClose(conn *client.Conn, channel uint16) {
	if channel != 0 {
		_ = conn.Send(channel, &wire.ChannelCloseOk{})
		return
	}
	_ = conn.Send(0, &wire.ConnectionCloseOk{})
	conn.Close()
}

func sayGoodbye(conn *client.Conn, deadline time.Duration) {
	conn.SetReading(true)
	_ = conn.Send(0, &wire.ConnectionClose{ReplyCode: wire.ReplySuccess})
	_, _ = conn.Next(deadline, 0)
	conn.Close()
}
