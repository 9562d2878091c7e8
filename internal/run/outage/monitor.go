// Package outage notices that a real broker has died or hung, and helps to find the case that did it.
//
// A probe is a new connection that declares and deletes a queue. It then stays open as the sentinel, whose loss shows
// that the broker died even if a supervisor had it back before anyone looked. A [Trace] is what one case asked.
package outage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/survey"
)

// Patience is how long a probe waits, and how long a supervisor has to bring a dead broker back. Tests shorten it.
var Patience = 10 * time.Second

// slowdown is how many times as long as at first a probe takes on a broker that is overloaded.
const slowdown = 4

// Outage is a broker that stopped serving.
type Outage struct {
	// Hung means that it was there but did not answer.
	Hung  bool
	Cause error
	// sound is when the last probe began that the broker answered.
	sound time.Time
}

func (o *Outage) Error() string {
	if o.Hung {
		return "the broker stopped answering"
	}
	return "the broker went down"
}

// Monitor watches one broker. It is safe for concurrent use.
type Monitor struct {
	target target.Target
	// answered counts the requests that the broker has lived to answer, and blamed those that brought it down.
	answered, blamed shapeCounts
	// forbidden holds the shapes of those that no case may send, each with its [Ban].
	forbidden sync.Map
	// unswept holds the traces of the cases that have left their names to the next sweep.
	unswept sync.Map

	// distrusted means that the broker has been shown to hang.
	distrusted atomic.Bool
	// down means that the last probe failed.
	down atomic.Bool

	// mu lets one probe run at a time.
	mu sync.Mutex
	// depth is how many of a probe's requests the broker managed when the run began. No more is asked of it later.
	depth    int
	unusable error
	sentinel *connection
	// probed is when the last probe began, and verdict what it found.
	probed  time.Time
	verdict *Outage
	// sound is when the last one before that began which found nothing.
	sound time.Time
	// lost is when a sentinel was last lost.
	lost time.Time
	// cramped means that the broker has no room for a sentinel.
	cramped bool
	// usual is how long the first probe took, and slow means that the last one took far longer.
	usual time.Duration
	slow  atomic.Bool
}

// NewMonitor probes a broker for the first time.
func NewMonitor(ctx context.Context, t target.Target) *Monitor {
	m := &Monitor{target: t}
	began := time.Now()
	conn, done, err := m.probe(ctx, len(probeRequests("")))
	if m.depth, m.sentinel = done, conn; err == nil {
		m.usual = time.Since(began)
	} else if done == 0 && !survey.AtLimit(err) {
		m.unusable = err
	}
	return m
}

// Unusable is why the broker could not open a channel even before the first case, or nil.
func (m *Monitor) Unusable() error { return m.unusable }

// Distrust shortens the wait for a broker that has been shown to hang, since finding each further culprit takes several
// such waits.
func (m *Monitor) Distrust() { m.distrusted.Store(true) }

// Distrusted reports whether [Monitor.Distrust] was called.
func (m *Monitor) Distrusted() bool { return m.distrusted.Load() }

// patience grows for a broker that was slow even before the first case.
func (m *Monitor) patience() time.Duration {
	if m.Distrusted() {
		return max(Patience/3, slowdown*m.usual)
	}
	return max(Patience, 2*slowdown*m.usual)
}

// MakeRoom does without a sentinel from now on, on a broker that allows few connections.
func (m *Monitor) MakeRoom() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sentinel.close()
	m.sentinel, m.cramped = nil, true
}

// Close ends the sentinel.
func (m *Monitor) Close() { m.sentinel.close() }

// Check returns nil if the broker serves now, and has not dropped an idle client since that time.
// A probe that ctx cancels finds nothing.
func (m *Monitor) Check(ctx context.Context, since time.Time) *Outage {
	asked := time.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	// Callers who queued up behind one probe share the next, and a failed one needs no second opinion.
	if m.verdict == nil && m.probed.Before(asked) {
		m.refresh(ctx)
	}
	if m.verdict == nil && m.lost.After(since) {
		return &Outage{Cause: errors.New("it dropped an idle connection that had no part in the case")}
	}
	return m.verdict
}

// Await probes the broker now and then, and returns the first outage, or nil once ctx is cancelled. After each
// probe that was answered, it tells pace whether that was only just.
func (m *Monitor) Await(ctx context.Context, pace func(slow bool)) *Outage {
	for since := time.Now(); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(m.patience() / 4):
		}
		if down := m.Check(ctx, since); down != nil {
			return down
		}
		pace(m.slow.Swap(false))
	}
}

func (m *Monitor) refresh(ctx context.Context) {
	began := time.Now()
	conn, _, err := m.probe(ctx, m.depth)
	if ctx.Err() != nil {
		conn.close()
		return
	}
	if m.verdict == nil {
		m.sound = m.probed
	}
	m.probed, m.verdict = began, nil
	m.slow.Store(time.Since(began) > max(Patience/2, slowdown*m.usual))
	// A broker that says that it has no room is alive.
	if err != nil && !survey.AtLimit(err) {
		hung := errors.Is(err, client.ErrTimeout) || os.IsTimeout(err)
		m.verdict = &Outage{Hung: hung, sound: m.sound, Cause: fmt.Errorf("a new client got nowhere: %w", err)}
	}
	if m.down.Store(m.verdict != nil); err == nil {
		m.sentinel.ask(m.depth)
	}
	if at, lost := m.sentinel.lostAt(); lost {
		m.lost = at
	}
	m.sentinel.close()
	if m.sentinel = conn; m.cramped {
		m.sentinel = nil
		conn.close()
	}
}

func probeRequests(prefix string) []wire.Method {
	queue := prefix + "probe"
	return []wire.Method{&wire.ChannelOpen{}, &wire.QueueDeclare{Queue: queue, Exclusive: true}, &wire.QueueDelete{Queue: queue}}
}

// probe connects and makes the first depth requests. It returns how many were answered, and the connection if it is
// fit to be the sentinel.
func (m *Monitor) probe(ctx context.Context, depth int) (*connection, int, error) {
	conn, err := m.connect(ctx)
	if err != nil {
		return nil, 0, err
	}
	for done, request := range probeRequests(conn.session.Prefix())[:depth] {
		if err := conn.call(request); err != nil {
			conn.session.Close()
			return nil, done, err
		}
	}
	if depth == 0 {
		conn.session.Close()
		return nil, 0, nil
	}
	conn.session.BeginCleanup()
	return conn, depth, nil
}

// CheckAfresh returns nil if the broker serves now, whatever became of it before.
func (m *Monitor) CheckAfresh(ctx context.Context) *Outage {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.refresh(ctx)
	m.lost = time.Time{}
	return m.verdict
}

// Revive returns once the broker serves again: by the user's commands if it needs them, or else by itself.
func (m *Monitor) Revive(ctx context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	// A broker that has dropped the sentinel may have died just after it answered the probe.
	if m.verdict == nil {
		m.refresh(ctx)
	}
	controls := m.target.Info().Controls & (target.CanCrash | target.CanRestart | target.CanRevive)
	if m.verdict != nil && controls != 0 && ctx.Err() == nil {
		if err := m.restart(ctx, controls); err != nil {
			return fmt.Errorf("%w, and %w", m.verdict, err)
		}
		m.refresh(ctx)
	}
	for giveUp := time.Now().Add(Patience / 2); m.verdict != nil && !m.verdict.Hung && time.Now().Before(giveUp) && ctx.Err() == nil; {
		time.Sleep(Patience / 100)
		m.refresh(ctx)
	}
	switch {
	case m.verdict == nil:
		return nil
	case ctx.Err() != nil:
		return errors.New("it was interrupted while the broker was down")
	case controls == 0:
		return fmt.Errorf("%w, and no --start-cmd or --restart-cmd was given", m.verdict)
	}
	return fmt.Errorf("%w, and a restart did not help", m.verdict)
}

// restart prefers a crash, since a hung broker may never finish a clean stop.
func (m *Monitor) restart(ctx context.Context, controls target.Controls) error {
	session, err := m.target.Open(ctx, target.Setup{})
	if err != nil {
		return err
	}
	defer session.Close()
	if controls&target.CanCrash != 0 && (m.verdict.Hung || controls == target.CanCrash) {
		return session.Crash()
	}
	return session.Restart()
}

// connection is a session with one open AMQP connection.
type connection struct {
	session  target.Session
	history  history.History
	client   *client.Client
	conn     *client.Conn
	patience time.Duration
}

func (m *Monitor) connect(ctx context.Context) (*connection, error) {
	session, err := m.target.Open(ctx, target.Setup{})
	if err != nil {
		return nil, err
	}
	c := &connection{session: session, patience: m.patience()}
	c.client = client.New(session, &c.history)
	if c.conn, err = c.client.Connect("probe", client.Options{}, c.patience); err != nil {
		session.Close()
		return nil, err
	}
	return c, nil
}

// call makes a request whose reply is the next method of its class.
func (c *connection) call(request wire.Method) error {
	const channel = 1
	if err := c.conn.Send(channel, request); err != nil {
		return err
	}
	reply, err := c.conn.Next(c.session.Now()+c.patience, channel, 0)
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", request.ID()+1, err)
	}
	if reply.Method.ID() != request.ID()+1 {
		return &client.UnexpectedError{Want: request.ID() + 1, Got: reply}
	}
	return nil
}

// ask repeats a probe's requests, if the broker has managed them all. The end of a socket that is only listened to may
// not have been read yet.
func (c *connection) ask(depth int) {
	if c == nil {
		return
	}
	if requests := probeRequests(c.session.Prefix()); depth == len(requests) && c.call(requests[1]) == nil {
		_ = c.call(requests[2])
	}
}

// lostAt reports whether and when the broker ended the connection.
func (c *connection) lostAt() (time.Time, bool) {
	if c == nil {
		return time.Time{}, false
	}
	_ = c.client.Sleep(0)
	for _, event := range c.history.Events {
		if _, closed := event.Method.(*wire.ConnectionClose); closed || event.Kind == history.Lost {
			return c.session.Epoch().Add(event.At), true
		}
	}
	return time.Time{}, false
}

// close says goodbye without waiting for the answer, which keeps warnings out of the broker's log.
func (c *connection) close() {
	if c != nil {
		_ = c.conn.Send(0, client.Goodbye())
		c.session.Close()
	}
}
