package simulated

import (
	"fmt"
	"syscall"
	"time"

	"github.com/conform/conform/internal/refbroker/broker"
	"github.com/conform/conform/internal/target/fault"
	"github.com/conform/conform/internal/target/host"
	"github.com/conform/conform/simnet"
)

var errDown = fmt.Errorf("the broker is down: %w", syscall.ECONNREFUSED)

// Server is the reference broker as a [host.Server], with both of its clocks on the network's.
type Server struct {
	Broker *broker.Broker
	// Middleware may be nil.
	Middleware Middleware

	host *host.Host
}

// Host puts the broker on a network, and gives the faults, which may be nil, their controls.
func (s *Server) Host(network *simnet.Network, faults *fault.Injector) *host.Host {
	if faults != nil {
		faults.Controls = s.Controls()
	}
	s.host = host.New(network, s, faults)
	return s.host
}

// Controls stop, start and alarm the broker.
func (s *Server) Controls() fault.Controls {
	controls := fault.ControlsOf(s.Broker)
	controls.Crash = func() { s.stop(s.Broker.Crash, true) }
	controls.Shutdown = func() { s.stop(s.Broker.Shutdown, false) }
	return controls
}

func (s *Server) stop(stop func(), crashed bool) {
	stop()
	if s.Middleware != nil {
		s.Middleware.Stopped(crashed)
	}
}

// AtRest reports whether no bytes are in flight and the broker owes no answer.
func (s *Server) AtRest() bool { return s.host.Idle() && !s.Broker.Busy() }

// Advance moves the broker's clocks.
func (s *Server) Advance(now time.Duration) { s.Broker.AdvanceBoth(now) }

// NextTimer is the earlier of the broker's timers.
func (s *Server) NextTimer() (time.Duration, bool) { return s.Broker.NextOfBoth() }

// Accept gives the broker a socket, unless it is down.
func (s *Server) Accept(socket fault.Socket) (fault.Conn, fault.ConnControls, error) {
	peer := broker.Peer{Addr: "simnet", Loopback: true}
	if s.Broker.Down() {
		return nil, nil, errDown
	}
	if s.Middleware == nil {
		conn := s.Broker.Accept(socket, peer)
		return conn, conn, nil
	}
	pipe := &Pipe{host: s.host, socket: socket}
	pipe.filter = s.Middleware.Connect(pipe)
	pipe.conn = s.Broker.Accept(&brokerSide{Socket: socket, pipe: pipe}, peer)
	return (*clientSide)(pipe), pipe.conn, nil
}
