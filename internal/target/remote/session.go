package remote

import (
	"context"
	"sync"
	"time"

	"github.com/conform/conform/internal/target"
)

// arrival is bytes that a link has read, or with err set its end.
type arrival struct {
	link *link
	at   time.Duration
	data []byte
	err  error
}

type session struct {
	ctx                  context.Context
	target               *Target
	prefix               string
	start                time.Time
	arrivals             chan arrival
	timer                *time.Timer
	links                []*link
	workers              sync.WaitGroup
	alarmed, setPolicies bool
}

func (s *session) Prefix() string      { return s.prefix }
func (s *session) Login() target.Login { return s.target.endpoint.Login }
func (s *session) Now() time.Duration  { return time.Since(s.start) }
func (s *session) Epoch() time.Time    { return s.start }

func (s *session) BeginCleanup() bool {
	s.ctx = context.WithoutCancel(s.ctx)
	return false
}

func (s *session) Crash() error   { return s.target.crash() }
func (s *session) Restart() error { return s.target.restart() }

func (s *session) SetAlarm(raised bool) error {
	// A command that fails may have raised the alarm all the same.
	s.alarmed = raised
	return s.target.setAlarm(raised)
}

func (s *session) Dial(receiver target.Receiver) (target.Link, error) {
	socket, err := s.target.endpoint.Dial(s.ctx)
	if err != nil {
		return nil, err
	}
	l := newLink(s, socket, receiver)
	s.links = append(s.links, l)
	s.workers.Go(l.read)
	s.workers.Go(l.write)
	return l, nil
}

func (s *session) Wait(deadline time.Duration) (bool, error) {
	if err := s.ctx.Err(); err != nil {
		return false, err
	}
	s.timer.Reset(deadline - s.Now())
	defer s.timer.Stop()
	for {
		select {
		case next := <-s.arrivals:
			if next.deliver() {
				return true, nil
			}
		case <-s.timer.C:
			// What has been read already is not late merely because this goroutine was.
			for range len(s.arrivals) {
				if (<-s.arrivals).deliver() {
					return true, nil
				}
			}
			return false, nil
		case <-s.ctx.Done():
			return false, s.ctx.Err()
		}
	}
}

func (a arrival) deliver() bool {
	switch {
	case a.link.ended:
		return false
	case a.err != nil:
		a.link.Reset()
		a.link.receiver.Ended(a.at, a.err)
	default:
		a.link.receiver.Receive(a.at, a.data)
	}
	return true
}

func (s *session) Close() {
	if s.alarmed {
		// No case may leave someone's broker blocked. If this fails, the cases that follow show it.
		_ = s.SetAlarm(false)
	}
	for _, l := range s.links {
		l.Close()
	}
	s.workers.Wait()
	if s.setPolicies {
		// What this leaves is tried again, and named, by ClearPolicies.
		s.target.management.sweep(s)
	}
}
