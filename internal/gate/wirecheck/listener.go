package wirecheck

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/run/check"
)

// drainTime is how long Stop waits for the last bytes of clients that have gone.
const drainTime = time.Second

// Listener judges the clients that it accepts. Its memory grows only with the connections that are open.
type Listener struct {
	net.Listener
	start time.Time

	mu       sync.Mutex
	open     map[*conn]struct{}
	accepted int
	frames   int
	found    map[kind]*tally
}

type kind struct {
	check   string
	warning bool
}

// tally is the first finding of a kind, and how many there were.
type tally struct {
	first check.Failure
	count int
}

// NewListener wraps a TCP listener.
func NewListener(inner net.Listener) *Listener {
	return &Listener{Listener: inner, start: time.Now(), open: map[*conn]struct{}{}, found: map[kind]*tally{}}
}

// Accept returns the next connection, with a judge on it.
func (l *Listener) Accept() (net.Conn, error) {
	inner, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.accepted++
	c := &conn{Conn: inner, listener: l, name: fmt.Sprint("connection ", l.accepted)}
	c.judge, l.open[c] = New(c), struct{}{}
	return c, nil
}

// Stop ends the judging once the server has read what the clients sent, and returns how many of them connected.
func (l *Listener) Stop() (connections int) {
	const poll = 5 * time.Millisecond
	// The first pause is for a connection that is still to be accepted.
	time.Sleep(poll)
	for waited := poll; waited < drainTime && len(l.stillOpen()) > 0; waited += poll {
		time.Sleep(poll)
	}
	for _, c := range l.stillOpen() {
		c.end(false)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.accepted
}

func (l *Listener) stillOpen() (conns []*conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.open {
		conns = append(conns, c)
	}
	return conns
}

func (l *Listener) record(c *conn, finding Finding) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := kind{finding.Check, finding.Warning}
	if l.found[key] == nil {
		recent := c.recentHistory()
		l.found[key] = &tally{first: check.Failure{
			Check: finding.Check, Message: c.name + ": " + finding.Message, History: recent, Event: len(recent.Events) - 1,
		}}
	}
	l.found[key].count++
}

// Checks returns one check for each rule of the wire judge, which reports what was found until Stop.
func (l *Listener) Checks() (checks []check.Check) {
	for _, rule := range Rules() {
		checks = append(checks, check.Check{
			ID: "gate/wire/" + rule.Check, Rule: rule.Rule, Source: "AMQP 0-9-1, " + rule.Source, Level: feature.LevelSpec,
			Run: func(context.Context, check.Env) check.Outcome {
				return check.Outcome{Failures: l.failures(kind{rule.Check, false}), Warnings: l.failures(kind{rule.Check, true})}
			},
		})
	}
	return checks
}

// Violations returns the first breach of each rule that was broken.
func (l *Listener) Violations() (violations []check.Failure) {
	for _, rule := range Rules() {
		violations = append(violations, l.failures(kind{rule.Check, false})...)
	}
	return violations
}

func (l *Listener) failures(of kind) []check.Failure {
	l.mu.Lock()
	defer l.mu.Unlock()
	found := l.found[of]
	if found == nil {
		return nil
	}
	failure := found.first
	if found.count > 1 {
		failure.Message += fmt.Sprintf(" (the first of %d)", found.count)
	}
	return []check.Failure{failure}
}

// Frames counts those of the connections that have ended.
func (l *Listener) Frames() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.frames
}
