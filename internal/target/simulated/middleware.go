package simulated

import (
	"time"

	"github.com/conform/conform/internal/refbroker/broker"
	"github.com/conform/conform/internal/target/fault"
	"github.com/conform/conform/internal/target/host"
)

// Middleware stands between the network and one session's broker, and so can make it look like another broker.
type Middleware interface {
	// Connect returns the filter for a new connection.
	Connect(pipe *Pipe) Filter
	// Stopped says that the broker has crashed or shut down, after its connections have ended.
	Stopped(crashed bool)
}

// Filter is given one connection's bytes, which are valid during the call only. Nothing passes unless the
// filter writes it to its pipe.
type Filter interface {
	FromClient(data []byte)
	FromBroker(data []byte)
	// Ended says, once, that either side is about to end the connection. What the filter writes still passes.
	Ended()
}

// Pipe is a filter's way to both sides of its connection. Any filter of the session may use it, at any time.
type Pipe struct {
	host   *host.Host
	socket fault.Socket
	conn   *broker.Conn
	filter Filter

	// unsent waits for a moment at which the broker is not on the stack.
	unsent    []byte
	receiving bool
	ended     bool
}

// Now is the session's time.
func (p *Pipe) Now() time.Duration { return p.host.Network.Now() }

// After calls f once d has passed.
func (p *Pipe) After(d time.Duration, f func()) {
	p.host.Network.AfterFunc(d, func() { p.host.Do(f) })
}

// ToClient sends a copy of the bytes to the client.
func (p *Pipe) ToClient(data []byte) { p.socket.Write(data) }

// ToBroker sends a copy of the bytes to the broker, once the calling filter has returned.
func (p *Pipe) ToBroker(data []byte) {
	if len(p.unsent) == 0 && !p.receiving {
		p.After(0, p.flush)
	}
	p.unsent = append(p.unsent, data...)
}

// Reset ends the connection for both sides, after what was written so far.
func (p *Pipe) Reset() {
	p.socket.Abort()
	p.After(0, (*clientSide)(p).Lost)
}

func (p *Pipe) flush() {
	for len(p.unsent) > 0 {
		data := p.unsent
		p.unsent = nil
		p.conn.Receive(data)
	}
}

func (p *Pipe) end() {
	if !p.ended {
		p.ended = true
		p.filter.Ended()
	}
}

// clientSide is a pipe as the network sees it.
type clientSide Pipe

func (c *clientSide) Receive(data []byte) {
	c.receiving = true
	c.filter.FromClient(data)
	(*Pipe)(c).flush()
	c.receiving = false
}

func (c *clientSide) Drained() { c.conn.Drained() }

func (c *clientSide) Lost() {
	(*Pipe)(c).end()
	(*Pipe)(c).flush()
	c.conn.Lost()
}

// brokerSide is a pipe as the broker sees it.
type brokerSide struct {
	fault.Socket
	pipe *Pipe
}

func (b *brokerSide) Write(data []byte) { b.pipe.filter.FromBroker(data) }

func (b *brokerSide) Close() {
	b.pipe.end()
	b.Socket.Close()
}

func (b *brokerSide) Abort() {
	b.pipe.end()
	b.Socket.Abort()
}
