// Package server serves the reference broker on real sockets.
//
// The broker's core has no goroutine or clock. Here one lock guards it, each connection has a goroutine that reads,
// another writes while there is something to write, and one timer wakes the core when it asks. No socket is touched
// under the lock, so a client that stalls holds up nobody else.
//
// The transport clock (heartbeats, handshakes, faults) is always the wall clock. The message clock (TTLs, queue
// expiry, consumer timeouts) is the wall clock too, or else manual: it then moves only in [Server.Advance].
package server

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"sync"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/refbroker/broker"
	"github.com/conform/conform/internal/refbroker/explain"
	"github.com/conform/conform/internal/target/fault"
	"github.com/conform/conform/internal/text"
)

const (
	// DefaultMemoryLimit is the size of the messages held at which the memory alarm is raised.
	DefaultMemoryLimit = 2 << 30
	// shutdownGrace is how long Close lets clients take their last frames.
	shutdownGrace = time.Second
	acceptBackoff = 50 * time.Millisecond
)

// Config describes a server.
type Config struct {
	Profile profile.Profile
	// Logins are the default ones if nil.
	Logins *topology.Logins
	// Latitude lets the broker draw from Seed each choice that RabbitMQ leaves open.
	Latitude bool
	Seed     uint64
	Topology topology.Topology
	// MemoryLimit is [DefaultMemoryLimit] if zero.
	MemoryLimit int64
	// DiskSync is how long the simulated disk takes to make a write safe.
	DiskSync time.Duration
	// ResetDelay is how long a reset takes to reach the client. What it writes meanwhile is lost.
	ResetDelay  time.Duration
	ManualClock bool
	// OnError is told of trouble that the server outlives: a failed accept, or a panic in the broker.
	OnError func(error)
	// Warn is [broker.Config.Warn].
	Warn func(string)
	// Observe, if set, is given the history as it happens: each command as it crosses the socket, without heartbeats
	// and passwords; faults; and the broker's notes. Sockets are numbered as in [Connection]. It is called under the
	// server's lock, so it must neither block nor call the server. After [Server.Reset], which it hears of as a
	// [history.Step], times and numbers start again.
	Observe func(history.Event)
	// Journal, if set, is given the same, for [Server.Events] and [Server.Findings].
	Journal *explain.Journal
}

// Server is one broker. It is safe for concurrent use.
type Server struct {
	config  Config
	workers sync.WaitGroup
	// advancing is taken before mu, for the whole of an Advance.
	advancing sync.Mutex

	mu        sync.Mutex
	core      *broker.Broker
	faults    *fault.Injector
	clock     clock
	conns     map[*conn]struct{}
	listeners []net.Listener
	closed    bool
}

// New makes a server that listens nowhere yet. It fails if the broker refuses the topology.
func New(config Config) (*Server, error) {
	if config.OnError == nil {
		config.OnError = func(error) {}
	}
	config.Observe = config.observer()
	s := &Server{config: config, conns: map[*conn]struct{}{}}
	s.clock.wake = time.AfterFunc(never, s.wake)
	if err := s.boot(); err != nil {
		s.clock.wake.Stop()
		return nil, errors.New(text.Line(err.Error()))
	}
	s.wake()
	return s, nil
}

// boot puts a fresh broker in place.
func (s *Server) boot() error {
	s.clock.restart()
	core := broker.New(broker.Config{
		Profile: s.config.Profile, Logins: s.config.Logins, Seed: s.config.Seed, Latitude: s.config.Latitude, Epoch: s.clock.epoch,
		Observe: s.noteObserver(), Warn: s.config.Warn,
		MemoryLimit: cmp.Or(s.config.MemoryLimit, DefaultMemoryLimit), DiskSync: s.config.DiskSync,
	})
	s.core = core
	s.faults = &fault.Injector{Controls: fault.ControlsOf(core), Observe: s.observeFault}
	return core.Load(s.config.Topology)
}

// Serve accepts connections until the listener or the server is closed, and closes the listener. For TLS, pass a
// listener from package crypto/tls. It may be called for several listeners at once.
func (s *Server) Serve(listener net.Listener) error {
	defer listener.Close()
	if !s.addListener(listener) {
		return nil
	}
	defer s.workers.Done()
	for {
		socket, err := listener.Accept()
		var temporary interface{ Temporary() bool }
		switch {
		case err == nil:
			s.do(func() { s.admit(socket) })
		case s.isClosed():
			return nil
		case errors.As(err, &temporary) && temporary.Temporary():
			// Running out of file descriptors must not end the server for those who have one.
			s.config.OnError(err)
			time.Sleep(acceptBackoff)
		default:
			return err
		}
	}
}

func (s *Server) addListener(listener net.Listener) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.listeners = append(s.listeners, listener)
		s.workers.Add(1)
	}
	return !s.closed
}

func (s *Server) isClosed() (closed bool) {
	s.locked(func() { closed = s.closed })
	return closed
}

// Close stops listening, sends every client connection.close 320, and returns when all goroutines have ended.
func (s *Server) Close() {
	var listeners []net.Listener
	s.do(func() {
		listeners, s.listeners, s.closed = s.listeners, nil, true
		s.disconnectAll()
	})
	for _, listener := range listeners {
		_ = listener.Close()
	}
	impatience := time.AfterFunc(shutdownGrace, func() {
		s.locked(func() {
			for c := range s.conns {
				reset(c.socket)
			}
		})
	})
	defer impatience.Stop()
	s.workers.Wait()
}

func (s *Server) disconnectAll() {
	s.faults.Heal()
	s.faults.Advance(s.clock.wall)
	s.core.Shutdown()
	for c := range s.conns {
		c.Close()
	}
}

// do runs work on the core, with the clocks moved up before and the timer set after. It reports false on a panic,
// which it survives so that a bug that one client sets off does not end the others' tests.
func (s *Server) do(work func()) (ok bool) {
	defer func() {
		if cause := recover(); cause != nil {
			s.config.OnError(fmt.Errorf("bug in the reference broker: %v\n%s", cause, debug.Stack()))
		}
	}()
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.setTimer()
	s.clock.wall = time.Since(s.clock.epoch)
	s.advanceCore()
	// Doing at once what the work makes due spares the timer a trip through the scheduler. A backlog of dead letters
	// is left to the timer, which takes turns with the clients.
	wasIdle := s.nextWake() > s.clock.wall
	if work(); wasIdle && s.nextWake() <= s.clock.wall {
		s.advanceCore()
	}
	return true
}

// locked runs work that does not call the core.
func (s *Server) locked(work func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	work()
}
