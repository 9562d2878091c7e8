package tap

import (
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

// timeStep is what times in a script are rounded to.
const timeStep = 10 * time.Microsecond

// converter turns events into a script's entries.
type converter struct {
	script  *Script
	capture *Capture
	access  topology.Access
	// vhost is that of the first connection to open. A scenario has only one.
	vhost string
	conns map[int]*connection
	now   time.Duration

	origins origins
}

type connection struct {
	connect  scenario.Connect
	vhost    string
	open     bool
	channels map[uint16]*channel
	// refused has the channels that the broker closed.
	refused map[uint16]bool
	// closing is the client's connection.close.
	closing *entry
}

func newConverter(script *Script, capture *Capture, definitions topology.Topology) *converter {
	return &converter{
		script: script, capture: capture, access: definitions.Access,
		conns: map[int]*connection{}, origins: newOrigins(),
	}
}

func (c *converter) convert(event history.Event) {
	c.now = event.At
	conn, at := c.conns[event.Conn], lane{event.Conn, event.Channel}
	switch {
	case event.Kind == history.Dialed:
		c.conns[event.Conn] = &connection{channels: map[uint16]*channel{}, refused: map[uint16]bool{}}
	case conn == nil:
	case event.Kind != history.Sent && event.Kind != history.Received:
		c.socketEnded(conn, event)
	case !conn.open:
		c.handshake(conn, at, event.Method)
	case event.Channel == 0:
		c.connectionMethod(conn, at, event)
	case event.Kind == history.Sent:
		c.fromClient(conn, at, event.Command)
	default:
		c.fromBroker(conn, at, event.Command)
	}
}

func (c *converter) add(at lane, step scenario.Step) *entry {
	step.By = connName(at.conn)
	if at.channel > 1 {
		step.Channel = at.channel
	}
	if step.Expect == nil {
		step.At = c.now.Round(timeStep)
	}
	e := &entry{step: step, lane: at, seen: c.now}
	c.script.entries = append(c.script.entries, e)
	return e
}

// postpone moves an entry to the end.
func (c *converter) postpone(e *entry) *entry {
	moved := *e
	e.dropped, moved.step.At = true, c.now.Round(timeStep)
	c.script.entries = append(c.script.entries, &moved)
	return &moved
}

func (c *converter) handshake(conn *connection, at lane, method wire.Method) {
	switch m := method.(type) {
	case *wire.ConnectionStart:
		c.script.describeBroker(m.ServerProperties)
	case *wire.ConnectionStartOk:
		conn.connect.Capabilities, _ = wire.Lookup[wire.Table](m.ClientProperties, "capabilities")
	case *wire.ConnectionTuneOk:
		conn.connect.Heartbeat, conn.connect.FrameMax = time.Duration(m.Heartbeat)*time.Second, m.FrameMax
	case *wire.ConnectionOpen:
		conn.vhost = m.VirtualHost
	case *wire.ConnectionOpenOk:
		if c.script.Empty() {
			c.vhost = conn.vhost
		}
		if conn.vhost != c.vhost {
			c.script.note("connections to vhost %q are left out, since a scenario has one vhost, here %q", conn.vhost, c.vhost)
			delete(c.conns, at.conn)
			return
		}
		conn.open = true
		c.add(at, scenario.Step{Connect: &conn.connect}).done = c.now
	}
}

func (c *converter) connectionMethod(conn *connection, at lane, event history.Event) {
	switch m := event.Method.(type) {
	case *wire.ConnectionBlocked:
		c.script.note("the broker blocked publishers (%s), which a replay will not", m.Reason)
	case *wire.ConnectionCloseOk:
		if conn.closing != nil {
			conn.closing.done = c.now
		}
		delete(c.conns, at.conn)
	case *wire.ConnectionClose:
		if event.Kind == history.Sent {
			conn.closing = c.add(at, scenario.Step{Disconnect: &scenario.Disconnect{}})
		} else {
			c.closedByBroker(conn, at, m)
		}
	}
}

func (c *converter) closedByBroker(conn *connection, at lane, m *wire.ConnectionClose) {
	delete(c.conns, at.conn)
	if conn.closing != nil {
		conn.closing.dropped = true
	}
	if m.ReplyCode == wire.ConnectionForced {
		c.script.note("the broker closed %s (%s); in a replay the client drops it", connName(at.conn), m.ReplyText)
		c.add(at, scenario.Step{Disconnect: &scenario.Disconnect{Abrupt: true}})
		return
	}
	for _, ch := range conn.channels {
		ch.refuse(*m)
	}
	c.add(at, scenario.Step{Expect: &scenario.Expect{Method: m}})
}

func (c *converter) socketEnded(conn *connection, event history.Event) {
	delete(c.conns, event.Conn)
	if !conn.open || conn.closing != nil {
		return
	}
	switch event.Kind {
	case history.Lost:
		c.script.note("the broker dropped %s, as it does after missed heartbeats; in a replay the client drops it", connName(event.Conn))
	case history.Garbage, history.SentRaw:
		c.script.note("%s ends where its bytes stopped being AMQP", connName(event.Conn))
	}
	c.add(lane{conn: event.Conn}, scenario.Step{Disconnect: &scenario.Disconnect{Abrupt: true}})
}
