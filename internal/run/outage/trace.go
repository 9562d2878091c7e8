package outage

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target"
)

// mostUnanswered bounds the requests remembered for one link.
const mostUnanswered = 16

// Trace is the target as one case sees it, and the record of what that case last asked and heard.
type Trace struct {
	monitor *Monitor

	// mu is for the shrinkers, which go on using the target of a case that had several failures.
	mu sync.Mutex
	// unanswered holds, for each link, what was sent and has had no answer yet.
	unanswered   map[*link][]request
	acted, heard time.Time
	declared     map[name]bool
	socketEnded  bool
	usedControls bool
	controlErr   error
	// consumed are the queues on which the case has a consumer, by its link.
	consumed map[*link][]string
	// stop ends the case when it comes to a request that is forbidden.
	stop      func()
	forbidden Ban

	// likeliest and distance are set by [Outage.Rank].
	likeliest request
	distance  time.Duration
}

type name struct {
	name     string
	exchange bool
}

// Watch starts the trace of one case. It calls stop in place of sending a request that has been forbidden.
func (m *Monitor) Watch(stop func()) *Trace {
	return &Trace{monitor: m, stop: stop, unanswered: map[*link][]request{}, declared: map[name]bool{}, consumed: map[*link][]string{}}
}

// Ban says why a request may not be sent: the broker went down over its like, in the case with that id.
type Ban struct {
	ID   string
	Hung bool
}

// Forbid keeps other cases from sending the like of a ranked case's likeliest request, unless the broker has ever
// answered one. If it is to blame for a second outage, a few answers are no longer enough: they may have come before
// the broker went down, or to a request that only looked the same.
func (t *Trace) Forbid(ban Ban) {
	const fewAnswers = 10
	m, shape := t.monitor, t.likeliest.shape
	if t.likeliest.method != nil && m.answered.count(shape) <= fewAnswers*m.blamed.count(shape) {
		m.forbidden.Store(shape, ban)
	}
	m.blamed.add(shape)
}

// Forbidden is why the case was stopped, or zero.
func (t *Trace) Forbidden() Ban { return t.forbidden }

// Info implements [target.Target].
func (t *Trace) Info() target.Info { return t.monitor.target.Info() }

// Open implements [target.Target].
func (t *Trace) Open(ctx context.Context, setup target.Setup) (target.Session, error) {
	inner, err := t.monitor.target.Open(ctx, setup)
	if err != nil {
		return nil, err
	}
	// Faults may crash the broker from inside the session, which this wrapper would not see.
	t.update(func() { t.usedControls = t.usedControls || setup.Faults != nil && t.Info().Controls != 0 })
	return &session{Session: inner, trace: t, ctx: ctx}, nil
}

// SawSocketEnd reports whether the broker ended a socket that had not asked to close.
func (t *Trace) SawSocketEnd() bool { return t.socketEnded }

// UsedControls reports whether the case may have crashed or restarted the broker on purpose.
func (t *Trace) UsedControls() bool { return t.usedControls }

// ControlError is the failure of one of the user's commands, which says nothing about the broker.
func (t *Trace) ControlError() error { return t.controlErr }

func (t *Trace) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
}

type session struct {
	target.Session
	trace *Trace
	ctx   context.Context
	// cleaning means that the case is over, and consumed that it had a consumer. Its clean-up may send anything.
	cleaning, consumed bool
}

// BeginCleanup leaves the names to a sweep if the broker is known to hang. It may do so over deleting a queue whose
// consumers it has yet to remove, and each hang costs a restart and all the cases under way.
func (s *session) BeginCleanup() bool {
	s.cleaning = true
	s.Session.BeginCleanup()
	later := s.consumed && s.trace.monitor.Distrusted()
	if later {
		s.trace.monitor.sweepLater(s.trace)
	}
	return later
}

func (s *session) Crash() error               { return s.controlled(s.Session.Crash()) }
func (s *session) Restart() error             { return s.controlled(s.Session.Restart()) }
func (s *session) SetAlarm(raised bool) error { return s.controlled(s.Session.SetAlarm(raised)) }

// Wait looks up now and then, so that an outage also ends a clean-up, which would wait in vain. A sweep does it later.
func (s *session) Wait(deadline time.Duration) (bool, error) {
	for {
		if _, down := errors.AsType[*Outage](context.Cause(s.ctx)); down || s.ctx.Err() != nil && s.trace.monitor.down.Load() {
			return false, s.ctx.Err()
		}
		until := min(deadline, s.Now()+moment)
		progressed, err := s.Session.Wait(until)
		if err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded) {
			// Only a command that a fault ran can fail here.
			return false, s.controlled(err)
		}
		if progressed || err != nil || until == deadline {
			return progressed, err
		}
	}
}

func (s *session) controlled(err error) error {
	s.trace.update(func() {
		if s.trace.usedControls = true; err != nil && !errors.Is(err, target.ErrNoControl) {
			s.trace.controlErr = err
		}
	})
	return err
}

func (s *session) Dial(receiver target.Receiver) (target.Link, error) {
	l := &link{trace: s.trace, session: s, prefix: s.Prefix(), receiver: receiver, nameless: map[uint16]bool{}, asked: map[string]bool{}}
	var err error
	if l.Link, err = s.Session.Dial(l); err != nil {
		return nil, err
	}
	return l, nil
}

// link stands on both sides of a socket.
type link struct {
	target.Link
	trace    *Trace
	session  *session
	prefix   string
	receiver target.Receiver
	closing  bool
	// ended is when the broker ended the socket, or the case gave it up without waiting for an answer.
	ended time.Time
	// nameless are the channels on which the broker was to name a queue, and asked the names that the case gave.
	nameless map[uint16]bool
	asked    map[string]bool
	incoming wire.Splitter
	garbled  bool
}

// String passes on the receiver's name, by which faults pick their links.
func (l *link) String() string { return target.NameOf(l.receiver) }

func (l *link) Write(data []byte) {
	t, requests := l.trace, parse(data)
	allowed := true
	t.update(func() {
		for i := range requests {
			requests[i].shape += l.circumstance(requests[i])
			if ban, forbidden := t.monitor.forbidden.Load(requests[i].shape); forbidden && !l.session.cleaning {
				t.forbidden, allowed = ban.(Ban), false
				return
			}
		}
		// What a case says on being cut short by an outage came after that.
		if l.session.cleaning && l.session.ctx.Err() != nil {
			return
		}
		t.acted = time.Now()
		for _, r := range requests {
			l.notice(r)
			r.at = t.acted
			if !slices.ContainsFunc(t.unanswered[l], func(other request) bool { return other.shape == r.shape }) && len(t.unanswered[l]) < mostUnanswered {
				t.unanswered[l] = append(t.unanswered[l], r)
			}
		}
	})
	if allowed {
		l.Link.Write(data)
	} else {
		t.stop()
	}
}

// circumstance tells apart requests that look the same and ask very different things of a broker.
func (l *link) circumstance(r request) string {
	if deletion, ok := r.method.(*wire.QueueDelete); ok {
		for _, queues := range l.trace.consumed {
			if slices.Contains(queues, deletion.Queue) {
				return consumed
			}
		}
	}
	return ""
}

const consumed = " of a queue that has a consumer"

func (l *link) notice(r request) {
	var declared name
	switch m := r.method.(type) {
	case *wire.QueueDeclare:
		l.asked[m.Queue], l.nameless[r.channel] = true, l.nameless[r.channel] || m.Queue == "" && !m.Passive
		declared = name{name: m.Queue}
	case *wire.ExchangeDeclare:
		declared = name{name: m.Exchange, exchange: true}
	case *wire.ConnectionClose:
		l.closing = true
		delete(l.trace.consumed, l)
	case *wire.BasicConsume:
		l.session.consumed, l.trace.consumed[l] = true, append(l.trace.consumed[l], m.Queue)
	case *wire.BasicCancel, *wire.ChannelClose, *wire.ChannelCloseOk:
		delete(l.trace.consumed, l)
	}
	if declared.name != "" && strings.HasPrefix(declared.name, l.prefix) {
		l.trace.declared[declared] = true
	}
}

// listen finds the queues that the broker named, which only its answers show. It reports whether the data may hold a
// reply, and not only what a broker sends unasked.
func (l *link) listen(data []byte) (replied bool) {
	if l.garbled {
		return true
	}
	for l.incoming.Feed(data); ; {
		frame, ok, err := l.incoming.Next()
		if l.garbled = err != nil; l.garbled || !ok {
			return replied || l.garbled
		}
		if frame.Type != wire.FrameMethod {
			continue
		}
		method, _ := wire.ParseMethod(frame.Payload)
		replied = replied || !unasked(method)
		if named, ok := method.(*wire.QueueDeclareOk); ok && l.nameless[frame.Channel] && !l.asked[named.Queue] {
			l.trace.declared[name{name: named.Queue}] = true
		}
	}
}

func (l *link) Receive(at time.Duration, data []byte) {
	t := l.trace
	t.update(func() {
		replied := l.listen(data)
		t.heard = time.Now()
		t.unanswered[l] = slices.DeleteFunc(t.unanswered[l], func(r request) bool {
			answered := replied || !r.awaitsReply()
			if answered {
				t.monitor.answered.add(r.shape)
			}
			return answered
		})
		if len(t.unanswered[l]) == 0 {
			delete(t.unanswered, l)
		}
	})
	l.receiver.Receive(at, data)
}

func (l *link) Ended(at time.Duration, err error) {
	l.trace.update(func() { l.trace.socketEnded, l.ended = l.trace.socketEnded || !l.closing, time.Now() })
	l.receiver.Ended(at, err)
}

func (l *link) Close() {
	l.trace.update(func() {
		delete(l.trace.consumed, l)
		if sent := l.trace.unanswered[l]; len(sent) > 0 && time.Since(sent[len(sent)-1].at) < moment {
			l.ended = time.Now()
		}
	})
	l.Link.Close()
}
