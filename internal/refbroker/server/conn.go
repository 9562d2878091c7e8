package server

import (
	"crypto/tls"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/refbroker/broker"
	"github.com/conform/conform/internal/target/fault"
)

const (
	// closeTimeout is how long a client has to take the last bytes and close its end.
	closeTimeout = 30 * time.Second
	abortTimeout = 250 * time.Millisecond
	// largestPooled keeps one huge message from pinning its buffer.
	largestPooled = 4 << 20
)

var outputBuffers = sync.Pool{New: func() any { return new([]byte) }}

// conn is one socket. Its exported methods are the [fault.Socket], and are called under the server's lock, which
// guards the fields from wiretap on.
type conn struct {
	server *Server
	socket net.Conn
	link   *fault.Link
	// readerDone is closed when the socket will be read no more.
	readerDone chan struct{}

	wiretap wiretap
	// output waits for the writer, which has writing bytes in hand.
	output   *[]byte
	writing  int
	flushing bool
	// broken means that a write has failed.
	broken bool

	paused  bool
	resumed sync.Cond
	// ended means that the broker is done with the socket, and hears no more of it.
	ended, aborted bool
	// heard means that bytes have come, so any TLS handshake is over.
	heard bool
	// waiters are released once the input that has arrived is handled.
	waiters []*sync.WaitGroup
}

func (s *Server) admit(socket net.Conn) {
	if s.closed {
		reset(socket)
		return
	}
	if s.core.Down() {
		s.workers.Go(func() { turnAway(socket) })
		return
	}
	c := &conn{server: s, socket: socket, readerDone: make(chan struct{})}
	c.resumed.L = &s.mu
	address := socket.RemoteAddr()
	c.link = s.faults.Accept("", c)
	session := s.core.Accept(c.link, broker.Peer{
		Addr: address.String(), LocalAddr: socket.LocalAddr().String(), Loopback: isLoopback(address), TLS: beneathTLS(socket) != socket,
	})
	c.link.Attach(session, session)
	c.observeDial(session.ID())
	s.conns[c] = struct{}{}
	s.workers.Go(c.read)
}

// turnAway stands in for a refused connection. It waits for the client's first byte, since a reset that comes while the
// socket is still being set up crashes pika, and no broker that is down would send one.
func turnAway(socket net.Conn) {
	_ = socket.SetReadDeadline(time.Now().Add(shutdownGrace))
	_, _ = beneathTLS(socket).Read(make([]byte, 1))
	reset(socket)
}

func isLoopback(address net.Addr) bool {
	parsed, err := netip.ParseAddrPort(address.String())
	return err == nil && parsed.Addr().Unmap().IsLoopback() || address.Network() == "unix"
}

func (c *conn) Write(data []byte) {
	if c.ended || c.broken {
		return
	}
	c.observeBytes(c.wiretap.received, data)
	if c.output == nil {
		c.output = outputBuffers.Get().(*[]byte)
	}
	*c.output = append(*c.output, data...)
	c.startFlush()
}

func (c *conn) Backlog() int {
	if c.output == nil {
		return c.writing
	}
	return c.writing + len(*c.output)
}

func (c *conn) Close() {
	if c.ended {
		return
	}
	c.observeEnd(history.Lost, "end of stream")
	c.ended = true
	c.releaseWaiters()
	c.ResumeReading()
	_ = c.socket.SetDeadline(time.Now().Add(closeTimeout))
	c.startFlush()
}

// Abort lets out what a socket's buffer would have taken at once, since a fault may name the last byte to pass.
func (c *conn) Abort() {
	c.observeEnd(history.Lost, "connection reset")
	c.Close()
	c.aborted = true
	_ = c.socket.SetDeadline(time.Now().Add(abortTimeout))
}

// reset ends a socket at once. Going beneath TLS sends no alert, so it cannot block.
func reset(socket net.Conn) {
	socket = beneathTLS(socket)
	if tcp, ok := socket.(interface{ SetLinger(seconds int) error }); ok {
		_ = tcp.SetLinger(0)
	}
	_ = socket.Close()
}

func (c *conn) PauseReading() { c.paused = true }

func (c *conn) ResumeReading() {
	c.paused = false
	c.resumed.Signal()
}

// lose tells the broker that the client is gone.
func (c *conn) lose() {
	if !c.ended {
		c.observeEnd(history.Closed, "")
		defer c.Close()
		c.link.Lost()
	}
}

func beneathTLS(socket net.Conn) net.Conn {
	if secure, ok := socket.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return socket
}
