package host

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"time"

	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/fault"
	"github.com/conform/conform/simnet"
)

// Wrap gives a real broker's session the network and the faults that its setup asks for.
//
// Each socket to the broker is extended by a simulated link that runs on the session's real clock, with the
// fault injector where the two meet. Latency comes on top of the real network's, and timers fire late by up to
// a millisecond or so, never early. Faults that make the broker cancel or close something need the reference broker.
//
// It returns inner itself if the setup has neither a network nor faults. Controls are those that inner supports.
func Wrap(inner target.Session, setup target.Setup, controls target.Controls) target.Session {
	if setup.Faults == nil && setup.Network == (target.Network{}) {
		return inner
	}
	s := &session{Session: inner, network: simnet.New(setup.Seed), faults: cmp.Or(setup.Faults, new(fault.Injector))}
	s.faults.Controls = s.controls(controls)
	s.clients = Clients{Host: New(s.network, (*server)(s), s.faults), Shape: Shape(setup.Network), Clock: inner}
	return s
}

type session struct {
	target.Session
	network *simnet.Network
	faults  *fault.Injector
	clients Clients
	// failed is the error of a command that a fault ran.
	failed error
}

// controls uses the user's commands. They return once the broker is back, so there is nothing left to start.
func (s *session) controls(supported target.Controls) fault.Controls {
	controls := fault.Controls{Start: func() {}}
	if supported&target.CanCrash != 0 {
		controls.Crash = func() { s.failed = cmp.Or(s.failed, s.Crash()) }
	}
	if supported&target.CanRestart != 0 {
		controls.Shutdown = func() { s.failed = cmp.Or(s.failed, s.Restart()) }
	}
	if supported&target.CanAlarm != 0 {
		controls.SetAlarm = func(_, raised bool) { s.failed = cmp.Or(s.failed, s.SetAlarm(raised)) }
	}
	return controls
}

// at runs f when the network's clock, which lags the real one between waits, has caught up with a real time.
func (s *session) at(when time.Duration, f func()) { s.network.AfterFunc(when-s.network.Now(), f) }

func (s *session) Dial(receiver target.Receiver) (target.Link, error) {
	l := &shapedLink{session: s, receiver: receiver}
	var err error
	if l.inner, err = s.clients.Dial(l); err != nil {
		return nil, err
	}
	return l, nil
}

func (s *session) Wait(deadline time.Duration) (bool, error) {
	s.clients.Called = false
	s.clients.Host.Watch()
	for wake, late := s.Now(), false; ; {
		// Asking the real session first notices a cancellation, and takes in what has been read by now.
		if _, err := s.Session.Wait(wake); err != nil {
			return false, err
		}
		now := s.Now()
		for more := true; more && !s.clients.Called; {
			more = s.network.Step(now)
		}
		if err := s.failed; err != nil {
			s.failed = nil
			return false, err
		}
		if s.clients.Called || late {
			return s.clients.Called, nil
		}
		wake, late = deadline, now >= deadline
		if next, ok := s.network.Next(); ok {
			wake = min(wake, next)
		}
	}
}

func (s *session) BeginCleanup() bool {
	defer s.heal()
	return s.Session.BeginCleanup()
}

func (s *session) Close() {
	s.heal()
	s.Session.Close()
}

// heal leaves no alarm raised on someone's broker, however the case ends.
func (s *session) heal() {
	s.faults.Heal()
	s.clients.Host.Do(func() {})
}

// link is the client's end. A client that has ended it hears no more, although the network learns of that later.
type shapedLink struct {
	session  *session
	inner    target.Link
	receiver target.Receiver
	ended    bool
}

func (l *shapedLink) String() string { return target.NameOf(l.receiver) }

func (l *shapedLink) Receive(at time.Duration, data []byte) {
	if !l.ended {
		l.receiver.Receive(at, data)
	}
}

func (l *shapedLink) Ended(at time.Duration, err error) {
	if !l.ended {
		l.receiver.Ended(at, err)
	}
}

func (l *shapedLink) Write(data []byte) {
	data = bytes.Clone(data)
	l.session.at(l.session.Now(), func() { l.inner.Write(data) })
}

func (l *shapedLink) Close()                  { l.end(l.inner.Close) }
func (l *shapedLink) Reset()                  { l.end(l.inner.Reset) }
func (l *shapedLink) SetReading(reading bool) { l.inner.SetReading(reading) }

func (l *shapedLink) end(how func()) {
	l.ended = true
	l.session.at(l.session.Now(), how)
}

// server is the real broker, as the host sees it.
type server session

func (*server) Advance(time.Duration)            {}
func (*server) NextTimer() (time.Duration, bool) { return 0, false }

func (s *server) Accept(socket fault.Socket) (fault.Conn, fault.ConnControls, error) {
	u := &upstream{session: (*session)(s), socket: socket}
	var err error
	u.link, err = u.session.Session.Dial((*upstreamReceiver)(u))
	return u, nil, err
}

// upstream is one real socket.
type upstream struct {
	session *session
	socket  fault.Socket
	link    target.Link
}

func (u *upstream) Receive(data []byte) { u.link.Write(data) }
func (u *upstream) Drained()            { u.link.SetReading(true) }

// Lost closes in order even for a reset, which could overtake the bytes that a trigger has counted as passed.
func (u *upstream) Lost() { u.link.Close() }

type upstreamReceiver upstream

func (u *upstreamReceiver) Receive(at time.Duration, data []byte) {
	data = bytes.Clone(data)
	u.relay(at, func() {
		if u.socket.Write(data); u.socket.Backlog() > 0 {
			u.link.SetReading(false)
		}
	})
}

func (u *upstreamReceiver) Ended(at time.Duration, err error) {
	if errors.Is(err, io.EOF) {
		u.relay(at, u.socket.Close)
	} else {
		u.relay(at, u.socket.Abort)
	}
}

func (u *upstreamReceiver) relay(at time.Duration, f func()) {
	u.session.at(at, func() { u.session.clients.Host.Do(f) })
}
