// Package simulated is the reference broker on a simulated network, as a target.
//
// Each session has a broker, a network and a virtual clock of its own, all drawn from its seed. Waiting runs the
// event queue, so a whole case is one goroutine, and the same calls give the same bytes at the same times.
package simulated

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/refbroker/broker"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/host"
	"github.com/conform/conform/simnet"
)

// Product is what results call the simulated broker.
const Product = "conform reference broker"

// Prefix is that of every session that is given none. Sessions share no broker, so one does for all.
const Prefix = "cf-simulate-"

// epoch is fixed, since x-death holds calendar times.
var epoch = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// Options configure a simulated target.
type Options struct {
	// Profile is the default one if zero.
	Profile profile.Profile
	// Wrap, if set, is called once for each session, to put a middleware between the network and the broker.
	Wrap func() Middleware
}

// Target makes a broker for each session.
type Target struct {
	options Options
	version string
}

// New returns a simulated target.
func New(options Options) *Target {
	if options.Profile.Name == "" {
		options.Profile = profile.Default()
	}
	return &Target{options, BuildVersion()}
}

// Info describes the target.
func (t *Target) Info() target.Info {
	return target.Info{
		Product: Product, Version: t.version, Profile: t.options.Profile,
		Traits: target.Simulation, Reference: t.options.Wrap == nil,
		Controls: target.CanCrash | target.CanRestart | target.CanAlarm, SetsPolicies: true,
	}
}

// Open returns a [*Session]. It fails only if the broker refuses what is to exist beforehand.
func (t *Target) Open(ctx context.Context, setup target.Setup) (target.Session, error) {
	config := broker.Config{Profile: t.options.Profile, Seed: setup.Seed, Latitude: setup.Latitude, Epoch: epoch, DiskSync: setup.DiskSync}
	config.Facts, config.Trace = setup.Facts, setup.Trace
	if setup.Notes != nil {
		config.Observe = setup.Notes.AddNote
	}
	config.Buffers = spareBuffers.Get().(*broker.Buffers)
	s := &Session{ctx: ctx, prefix: cmp.Or(setup.Prefix, Prefix), server: Server{Broker: broker.New(config)}}
	if setup.Existing != nil {
		if err := s.server.Broker.Load(*setup.Existing); err != nil {
			return nil, err
		}
	}
	if t.options.Wrap != nil {
		s.server.Middleware = t.options.Wrap()
	}
	s.server.Host(simnet.New(setup.Seed), setup.Faults)
	s.clients = host.Clients{Host: s.server.host, Shape: host.Shape(setup.Network), Clock: s.server.host.Network}
	return s, nil
}

// Session is one case's broker and network.
type Session struct {
	ctx     context.Context
	prefix  string
	server  Server
	clients host.Clients
}

var spareBuffers = sync.Pool{New: func() any { return new(broker.Buffers) }}

// Prefix starts the names that the case may touch.
func (s *Session) Prefix() string { return s.prefix }

// Login is the broker's default user.
func (s *Session) Login() target.Login {
	return target.Login{User: "guest", Password: "guest", Vhost: "/"}
}

// Now is the virtual time.
func (s *Session) Now() time.Duration { return s.clients.Host.Network.Now() }

// Epoch is the same for every session.
func (s *Session) Epoch() time.Time { return epoch }

// Dial connects at once, unless a fault keeps the broker down.
func (s *Session) Dial(receiver target.Receiver) (target.Link, error) {
	return s.clients.Dial(receiver)
}

// Wait runs the event queue until a receiver is called or the deadline comes.
func (s *Session) Wait(deadline time.Duration) (bool, error) {
	s.clients.Called = false
	return s.runUntil(deadline, func() bool { return s.clients.Called })
}

// Rest implements [target.Rester].
func (s *Session) Rest(deadline time.Duration) (bool, error) {
	return s.runUntil(deadline, s.server.AtRest)
}

func (s *Session) runUntil(deadline time.Duration, done func() bool) (bool, error) {
	const stepsBetweenLooks = 256
	s.clients.Host.Watch()
	for steps := 0; !done(); steps++ {
		if steps%stepsBetweenLooks == 0 && s.ctx.Err() != nil {
			return false, s.ctx.Err()
		}
		if !s.clients.Host.Network.Step(deadline) {
			return false, nil
		}
	}
	return true, nil
}

// BeginCleanup makes Wait work again after cancellation.
func (s *Session) BeginCleanup() bool {
	s.ctx = context.WithoutCancel(s.ctx)
	return false
}

// Crash kills the broker and starts it again, in no time.
func (s *Session) Crash() error { return s.reboot(s.server.Controls().Crash) }

// Restart stops the broker cleanly and starts it again, in no time.
func (s *Session) Restart() error { return s.reboot(s.server.Controls().Shutdown) }

func (s *Session) reboot(stop func()) error {
	s.Control(func(b *broker.Broker) {
		stop()
		b.Start()
	})
	return nil
}

// SetAlarm raises or clears the memory alarm.
func (s *Session) SetAlarm(raised bool) error {
	s.Control(func(b *broker.Broker) { b.SetAlarm(broker.MemoryAlarm, raised) })
	return nil
}

// SetPolicy adds or replaces a policy.
func (s *Session) SetPolicy(p topology.Policy) (err error) {
	if s.Control(func(b *broker.Broker) { err = b.SetPolicy(p) }); err != nil {
		return &target.Refusal{Reason: err.Error()}
	}
	return nil
}

// ClearPolicy removes a policy, if it is there.
func (s *Session) ClearPolicy(name string, operator bool) error {
	s.Control(func(b *broker.Broker) { b.ClearPolicy("", name, operator) })
	return nil
}

// Control lets f inspect or change the broker at the present virtual time.
func (s *Session) Control(f func(*broker.Broker)) {
	s.clients.Host.Do(func() { f(s.server.Broker) })
}

// Close passes the broker's buffers on to a later session. The broker and its links end with this one.
func (s *Session) Close() { spareBuffers.Put(s.server.Broker.ReleaseBuffers()) }
