package testkit

import (
	"bytes"
	"context"
	"sync/atomic"
	"time"

	"github.com/conform/conform/internal/target"
)

// Stalling is a simulated target that seems real, and is sound but once slow: from the nth write that a run makes, all
// that its socket sends is held up for a while. Nothing in the history says so, and no session can tell when all is at rest.
func Stalling(on target.Target, nth int, length time.Duration) target.Target {
	s := &stalling{Target: SeemsReal(on), length: length}
	s.writesLeft.Store(int64(nth))
	return s
}

type stalling struct {
	target.Target
	length     time.Duration
	writesLeft atomic.Int64
}

func (s *stalling) Open(ctx context.Context, setup target.Setup) (target.Session, error) {
	session, err := s.Target.Open(ctx, setup)
	return &stallingSession{Session: session, target: s}, err
}

type stallingSession struct {
	target.Session
	target *stalling
	// stalled is the socket whose writes are held until the release.
	stalled *stallingLink
	held    []func()
	release time.Duration
}

func (s *stallingSession) Dial(receiver target.Receiver) (target.Link, error) {
	link, err := s.Session.Dial(receiver)
	return &stallingLink{link, s}, err
}

func (s *stallingSession) Wait(deadline time.Duration) (bool, error) {
	if s.stalled != nil && s.release <= deadline {
		if arrived, err := s.Session.Wait(s.release); arrived || err != nil {
			return arrived, err
		}
		for _, do := range s.held {
			do()
		}
		s.stalled = nil
	}
	return s.Session.Wait(deadline)
}

type stallingLink struct {
	target.Link
	session *stallingSession
}

func (l *stallingLink) Write(data []byte) {
	if s := l.session; s.target.writesLeft.Add(-1) == 0 {
		s.stalled, s.release = l, s.Now()+s.target.length
	}
	data = bytes.Clone(data)
	l.inTurn(func() { l.Link.Write(data) })
}

func (l *stallingLink) Close() { l.inTurn(l.Link.Close) }

func (l *stallingLink) inTurn(do func()) {
	if l.session.stalled == l {
		l.session.held = append(l.session.held, do)
	} else {
		do()
	}
}

// Distant is a simulated target that seems real, and is a round trip away.
func Distant(on target.Target, roundTrip time.Duration) target.Target {
	return distant{SeemsReal(on), roundTrip}
}

type distant struct {
	target.Target
	roundTrip time.Duration
}

func (d distant) Info() target.Info {
	info := d.Target.Info()
	info.RoundTrip = d.roundTrip
	return info
}

func (d distant) Open(ctx context.Context, setup target.Setup) (target.Session, error) {
	setup.Network.Latency += d.roundTrip / 2
	session, err := d.Target.Open(ctx, setup)
	// The wrapping hides that a simulated session can tell when all is at rest.
	return struct{ target.Session }{session}, err
}
