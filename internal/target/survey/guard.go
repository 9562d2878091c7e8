package survey

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target"
)

// Guard is the target as one case sees it. It cancels the case as soon as that meets an obstacle.
type Guard struct {
	target.Target
	survey *Survey
	cancel context.CancelCauseFunc

	// mu is for the shrinkers, which go on using the target of a case that had several failures.
	mu     sync.Mutex
	usages []*usage
	met    *Obstacle
	// crowded means that a clean-up was refused for lack of room.
	crowded, ended bool
}

// Guard wraps the survey, or a target in front of it, for one case, which must run in the context returned.
func (s *Survey) Guard(ctx context.Context, on target.Target) (*Guard, context.Context) {
	g := &Guard{Target: on, survey: s}
	ctx, g.cancel = context.WithCancelCause(ctx)
	return g, ctx
}

// End returns the obstacle that the case met, or nil. If the case failed, the survey first looks for policies as far
// as the case went, since a large limit or a long time does not show in a second.
func (g *Guard) End(ctx context.Context, failed bool) *Obstacle {
	g.mu.Lock()
	g.ended = true
	g.mu.Unlock()
	g.cancel(nil)
	if g.met != nil || !failed {
		return g.met
	}
	return g.explain(ctx)
}

// explain returns a policy that touches a session so far, or nil.
func (g *Guard) explain(ctx context.Context) *Obstacle {
	for _, u := range g.usages {
		if g.survey.touching(u) == nil {
			g.survey.lookFurther(ctx, u)
		}
		if o := g.survey.touching(u); o != nil {
			return o
		}
	}
	return nil
}

// Obstructed reports whether the case has met an obstacle so far, or a policy could explain a failure of it.
func (g *Guard) Obstructed(ctx context.Context) bool {
	g.spareAttempt(ctx)
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.met != nil
}

// CleanUpRefused reports whether the case, once ended, may have left names behind for lack of a connection.
func (g *Guard) CleanUpRefused() bool { return g.crowded }

// Open implements [target.Target].
func (g *Guard) Open(ctx context.Context, setup target.Setup) (target.Session, error) {
	g.spareAttempt(ctx)
	session, err := g.Target.Open(ctx, setup)
	g.mu.Lock()
	defer g.mu.Unlock()
	if err != nil || g.ended {
		return session, err
	}
	guarded := &guardedSession{Session: session, guard: g, ownAlarm: setup.Faults != nil && g.Info().Controls&target.CanAlarm != 0}
	guarded.usage.queues = map[*topology.QueueType]*queueUsage{}
	g.usages = append(g.usages, &guarded.usage)
	return guarded, nil
}

// spareAttempt ends a case that is about to be tried again, at a larger scale, if a policy explains the attempt before.
func (g *Guard) spareAttempt(ctx context.Context) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ended || g.met != nil {
		return
	}
	if g.met = g.explain(ctx); g.met != nil {
		g.cancel(g.met)
	}
}

type guardedSession struct {
	target.Session
	guard *Guard
	usage usage
	// ownAlarm and ownTimeouts mean that the case itself asked for what would otherwise be an obstacle.
	ownAlarm, ownTimeouts bool
	cleaning              bool
}

func (s *guardedSession) SetAlarm(raised bool) error {
	s.ownAlarm = true
	return s.Session.SetAlarm(raised)
}

func (s *guardedSession) BeginCleanup() bool {
	s.look()
	s.cleaning = true
	return s.Session.BeginCleanup()
}

func (s *guardedSession) look() {
	if !s.cleaning {
		s.usage.now = s.Now()
		s.meet(s.guard.survey.touching(&s.usage))
	}
}

func (s *guardedSession) meet(o *Obstacle) {
	if o == nil {
		return
	}
	g := s.guard
	g.mu.Lock()
	defer g.mu.Unlock()
	if s.cleaning {
		g.crowded = g.crowded || o.Kind == Shared
	} else if g.met == nil {
		g.met = o
		g.cancel(o)
	}
}

func (s *guardedSession) Dial(receiver target.Receiver) (target.Link, error) {
	l := &guardedLink{Receiver: receiver, session: s}
	var err error
	if l.Link, err = s.Session.Dial(l); err != nil {
		return nil, err
	}
	return l, nil
}

// guardedLink stands on both sides of a socket.
type guardedLink struct {
	target.Link
	target.Receiver
	session  *guardedSession
	incoming stream
}

// String passes on the receiver's name, by which faults pick their links.
func (l *guardedLink) String() string { return target.NameOf(l.Receiver) }

func (l *guardedLink) Write(data []byte) {
	if s := l.session; !s.cleaning {
		for _, frame := range wholeFrames(data) {
			s.noteSent(frame)
		}
		s.look()
	}
	l.Link.Write(data)
}

func (l *guardedLink) Receive(at time.Duration, data []byte) {
	l.session.look()
	l.incoming.feed(data, func(frame wire.Frame) { l.session.noteReceived(methodIn(frame)) })
	l.Receiver.Receive(at, data)
}

func (s *guardedSession) noteSent(frame wire.Frame) {
	u := &s.usage
	switch m := methodIn(frame).(type) {
	case *wire.QueueDeclare:
		if !m.Passive {
			s.noteDeclare(m.Arguments)
		}
	case *wire.BasicConsume:
		s.ownTimeouts = s.ownTimeouts || has(m.Arguments, "x-consumer-timeout")
	case *wire.BasicPublish:
		if u.messages++; u.messages == 1 {
			u.publishedAt = s.Now()
		}
		u.mandatory = u.mandatory || m.Mandatory && m.Exchange != ""
	case *wire.BasicQos:
		u.globalPrefetch = u.globalPrefetch || m.Global
	case *wire.BasicReject, *wire.BasicNack:
		u.refused++
	case nil:
		if header, err := wire.ParseHeader(frame.Payload); frame.Type == wire.FrameHeader && err == nil {
			size := int(min(header.BodySize, wire.MaxBody))
			u.bytes, u.largest = u.bytes+size, max(u.largest, size)
		}
	}
}

func (s *guardedSession) noteDeclare(arguments wire.Table) {
	u, t := &s.usage, topology.QueueTypeOf(arguments)
	if len(u.queues) == 0 {
		u.declaredAt = s.Now()
	}
	if u.queues[t] == nil {
		u.queues[t] = new(queueUsage)
	}
	q := u.queues[t]
	q.limited = q.limited || has(arguments, "x-max-length", "x-max-length-bytes")
	q.deadLetters = q.deadLetters || has(arguments, deadLetterExchange)
	s.ownTimeouts = s.ownTimeouts || has(arguments, "x-consumer-timeout")
}

func has(arguments wire.Table, keys ...string) bool {
	return slices.ContainsFunc(arguments, func(field wire.Field) bool { return slices.Contains(keys, field.Key) })
}

func (s *guardedSession) noteReceived(method wire.Method) {
	delivered := func(again bool) {
		if s.usage.deliveries++; again {
			s.usage.redeliveries++
		}
	}
	switch m := method.(type) {
	case *wire.BasicDeliver:
		delivered(m.Redelivered)
	case *wire.BasicGetOk:
		delivered(m.Redelivered)
	case *wire.ChannelClose, *wire.ConnectionClose:
		s.meet(s.guard.survey.obstacleIn(refusalIn(method), s.Prefix(), &s.usage, s.ownTimeouts))
	case *wire.ConnectionBlocked:
		if !s.ownAlarm {
			s.meet(alarmObstacle(Alarm(m.Reason)))
		}
	}
}
