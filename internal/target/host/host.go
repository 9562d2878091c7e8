// Package host puts a server on a simulated network, behind a fault injector.
//
// The server is the reference broker, or the way to a real one. A [Host] feeds it the bytes that arrive, and
// keeps its clock and the injector's in step with the network's.
package host

import (
	"math"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/target/fault"
	"github.com/conform/conform/simnet"
)

const never = time.Duration(math.MaxInt64)

// Server is a state machine that takes connections.
type Server interface {
	Advance(now time.Duration)
	NextTimer() (time.Duration, bool)
	// Accept returns the server's side of a socket, and its controls if it has any.
	Accept(socket fault.Socket) (fault.Conn, fault.ConnControls, error)
}

// Host is one server on one network.
type Host struct {
	Network *simnet.Network
	// Observe, if set, is told what the clients' sockets see, outside the faults.
	Observe func(history.Event)

	tapped int
	server Server
	faults *fault.Injector
	timer  *simnet.Timer
	due    time.Duration
}

// New returns a host. Faults may be nil.
func New(network *simnet.Network, server Server, faults *fault.Injector) *Host {
	h := &Host{Network: network, server: server, faults: faults, due: never}
	h.timer = network.AfterFunc(never, func() {
		h.due = never
		h.advance()
		h.Watch()
	})
	h.timer.Stop()
	h.Watch()
	return h
}

// Do calls f, which may use the server and the injector, at the network's time.
func (h *Host) Do(f func()) {
	h.advance()
	f()
	h.Watch()
}

func (h *Host) advance() {
	now := h.Network.Now()
	if h.faults != nil {
		h.faults.SetTime(now)
	}
	h.server.Advance(now)
	if h.faults != nil {
		h.faults.Advance(now)
	}
}

// Watch makes the network wake the server or the injector, whichever has the earlier timer.
// It is needed only after using them outside Do.
func (h *Host) Watch() {
	due := never
	if at, ok := h.server.NextTimer(); ok {
		due = at
	}
	if h.faults != nil {
		if at, ok := h.faults.NextTimer(); ok {
			due = min(due, at)
		}
	}
	if due == h.due {
		return
	}
	if h.due = due; due == never {
		h.timer.Stop()
	} else {
		h.timer.Reset(due - h.Network.Now())
	}
}

// Idle reports whether nothing is in flight, and nothing is due before time moves on.
func (h *Host) Idle() bool { return h.due > h.Network.Now() && h.Network.Idle() }

// Connect returns the client's end of a new link to the server. The id is unique on the network,
// and faults know the connection by the name.
func (h *Host) Connect(id, name string, shape simnet.Shape) (*simnet.End, error) {
	h.advance()
	defer h.Watch()
	client, end := h.Network.Connect(id, shape)
	s := &socket{host: h, end: end}
	var err error
	if h.faults == nil {
		s.conn, _, err = h.server.Accept(s)
	} else {
		s.conn, err = h.acceptBehindFaults(name, s)
	}
	if err != nil {
		return nil, err
	}
	s.tap = h.tap(id)
	end.Handle(s)
	return client, nil
}

func (h *Host) acceptBehindFaults(name string, s *socket) (fault.Conn, error) {
	link := h.faults.Accept(name, s)
	conn, controls, err := h.server.Accept(link)
	if err != nil {
		link.Refuse()
		return nil, err
	}
	link.Attach(conn, controls)
	return link, nil
}

// socket is the server's end of a link: a handler to the network, and a [fault.Socket] to the server.
type socket struct {
	host *Host
	end  *simnet.End
	conn fault.Conn
	tap  wiretap
}

func (s *socket) Receive(data []byte) {
	s.host.advance()
	s.tap.pass(s.tap.sent, data)
	s.conn.Receive(data)
	s.host.Watch()
}

func (s *socket) Drained() { s.host.Do(s.conn.Drained) }

func (s *socket) Ended(error) {
	s.tap.end(history.Closed)
	s.host.Do(s.conn.Lost)
	s.end.Close()
}

// Write ignores failure, which the server learns of through Ended.
func (s *socket) Write(data []byte) {
	s.tap.pass(s.tap.received, data)
	_, _ = s.end.Write(data)
}

func (s *socket) Close() {
	s.tap.end(history.Lost)
	s.end.Close()
}

func (s *socket) Abort() {
	s.tap.end(history.Lost)
	s.end.Reset()
}

func (s *socket) Backlog() int   { return s.end.Backlog() }
func (s *socket) PauseReading()  { s.end.PauseReading() }
func (s *socket) ResumeReading() { s.end.ResumeReading() }
