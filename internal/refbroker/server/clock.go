package server

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/conform/conform/internal/refbroker/broker"
)

const (
	never = time.Duration(math.MaxInt64)
	// maxManualTime keeps every deadline well inside what a time.Duration holds.
	maxManualTime = 100 * 365 * 24 * time.Hour
)

// The reasons for which [Server.Advance] refuses.
var (
	ErrRealClock = errors.New("the broker runs on the real clock")
	ErrAdvance   = errors.New("the clock moves forward only, and by 100 years in all at most")
)

// clock is the broker's two clocks, as times since the epoch.
type clock struct {
	epoch        time.Time
	wall, manual time.Duration
	wake         *time.Timer
	wakeAt       time.Duration
}

func (c *clock) restart() { *c = clock{epoch: time.Now(), wake: c.wake, wakeAt: never} }

// advanceCore does what has fallen due.
func (s *Server) advanceCore() {
	s.faults.SetTime(s.clock.wall)
	if s.config.ManualClock {
		s.core.Advance(broker.MessageClock, s.clock.manual)
		s.core.Advance(broker.TransportClock, s.clock.wall)
	} else {
		s.core.AdvanceBoth(s.clock.wall)
	}
	s.faults.Advance(s.clock.wall)
}

// nextWake returns when, on the wall clock, there is work to do.
func (s *Server) nextWake() time.Duration {
	message := orNever(s.core.NextTimer(broker.MessageClock))
	if s.config.ManualClock {
		if message <= s.clock.manual {
			return s.clock.wall
		}
		message = never
	}
	return min(message, orNever(s.core.NextTimer(broker.TransportClock)), orNever(s.faults.NextTimer()))
}

func orNever(at time.Duration, ok bool) time.Duration {
	if !ok {
		return never
	}
	return at
}

// setTimer only ever brings the timer forward, as waking early is cheaper than resetting it on each call.
func (s *Server) setTimer() {
	if s.closed {
		s.clock.wake.Stop()
	} else if at := s.nextWake(); at < s.clock.wakeAt {
		s.clock.wakeAt = at
		s.clock.wake.Reset(at - time.Since(s.clock.epoch))
	}
}

func (s *Server) wake() { s.do(func() { s.clock.wakeAt = never }) }

// Time is a reading of the message clock.
type Time struct {
	Manual bool
	// Elapsed counts from the start or the latest reset, and Now is the calendar time that messages are stamped with.
	Elapsed time.Duration
	Now     time.Time
}

// Time reads the message clock.
func (s *Server) Time() (now Time) {
	s.do(func() { now = s.time() })
	return now
}

func (s *Server) time() Time {
	elapsed := s.clock.wall
	if s.config.ManualClock {
		elapsed = s.clock.manual
	}
	return Time{s.config.ManualClock, elapsed, s.clock.epoch.Add(elapsed)}
}

// Advance handles the input that has arrived, moves the manual clock, and returns when all that fell due is done.
// Each timer fires at its own time, so a ladder of TTLs is climbed in one call. No client is heard meanwhile, unless
// one instant holds so many dead letters that they could starve it.
func (s *Server) Advance(ctx context.Context, by time.Duration) (now Time, err error) {
	if !s.config.ManualClock {
		return Time{}, ErrRealClock
	}
	s.advancing.Lock()
	defer s.advancing.Unlock()
	left, done := by, false
	step := func() {
		if left < 0 || left > maxManualTime-s.clock.manual {
			err = ErrAdvance
			return
		}
		end := s.clock.manual + left
		done = s.runUntil(ctx, end) || s.closed
		left, now, err = end-s.clock.manual, s.time(), ctx.Err()
	}
	for s.control(step); !done && err == nil; {
		s.do(step)
	}
	return now, err
}

// runUntil reports whether it got to the end with nothing left to do.
func (s *Server) runUntil(ctx context.Context, end time.Duration) bool {
	const mostCallsPerInstant = 2
	for calls := 0; calls < mostCallsPerInstant && ctx.Err() == nil; s.advanceCore() {
		switch {
		case s.nextWake() <= s.clock.wall:
			calls++
		case s.clock.manual == end:
			return true
		default:
			s.clock.manual, calls = min(end, orNever(s.core.NextTimer(broker.MessageClock))), 0
		}
	}
	return false
}
