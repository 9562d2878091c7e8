package client

import (
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

// AsDeclared returns a passive declare with the flags, type and arguments with which this client last declared the
// name, for a broker that compares them. It returns any other method, and a name that it never declared, unchanged.
func (c *Client) AsDeclared(method wire.Method) wire.Method {
	switch m := method.(type) {
	case *wire.QueueDeclare:
		if declared, ok := c.lastDeclared(m.Passive, m.ID(), m.Queue).(*wire.QueueDeclare); ok {
			full := *declared
			full.Queue, full.Passive, full.NoWait = m.Queue, true, m.NoWait
			return &full
		}
	case *wire.ExchangeDeclare:
		if declared, ok := c.lastDeclared(m.Passive, m.ID(), m.Exchange).(*wire.ExchangeDeclare); ok {
			full := *declared
			full.Passive, full.NoWait = true, m.NoWait
			return &full
		}
	}
	return method
}

// lastDeclared finds the latest active declare of a name that the broker did not refuse.
func (c *Client) lastDeclared(wanted bool, id wire.MethodID, name string) (last wire.Method) {
	if !wanted {
		return nil
	}
	type place struct {
		conn    int
		channel uint16
	}
	unanswered := map[place]wire.Method{}
	for _, event := range c.History.Events {
		at := place{event.Conn, event.Channel}
		switch m := event.Method.(type) {
		case *wire.QueueDeclare:
			if m.ID() == id && !m.Passive && m.Queue == name && m.NoWait {
				last = m
			} else if m.ID() == id && !m.Passive && (m.Queue == name || m.Queue == "") {
				unanswered[at] = m
			}
		case *wire.ExchangeDeclare:
			if m.ID() == id && !m.Passive && m.Exchange == name && m.NoWait {
				last = m
			} else if m.ID() == id && !m.Passive && m.Exchange == name {
				unanswered[at] = m
			}
		case *wire.QueueDeclareOk, *wire.ExchangeDeclareOk, *wire.ChannelClose:
			queue, named := m.(*wire.QueueDeclareOk)
			if request := unanswered[at]; request != nil && event.Kind == history.Received && m.ID() == id+1 && (!named || queue.Queue == name) {
				last = request
			}
			delete(unanswered, at)
		}
	}
	return last
}
