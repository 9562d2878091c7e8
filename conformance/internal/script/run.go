package script

import (
	"fmt"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/target"
)

// T is one attempt at one case.
type T struct {
	Profile profile.Profile
	// Quorum says that [Channel.Queue] declares quorum queues.
	Quorum bool
	// Strict says that only RabbitMQ's outcome passes, and Documented that what its documentation promises is demanded.
	Strict, Documented bool

	env     check.Env
	traits  target.Traits
	try     attempts.Try
	history history.History
	client  *client.Client

	conns     []*Conn
	published map[string]*Publication
	alarmed   bool

	// asides are the differences that the case has gone on past, and unmet the features for want of which it ended.
	asides []check.Failure
	unmet  feature.Set

	// fromFirstChannel makes the channels of each connection start at 1.
	fromFirstChannel bool

	// sent is the last thing that the case itself asked for, and seen the last that it took.
	sent fmt.Stringer
	seen history.Event
	// window is when the steps in progress must be over for their outcome to count, or 0.
	window time.Duration
	// overdue says that the steps in progress rely on timers that a slow broker may not have fired.
	overdue bool
	// timer is the shortest time, at scale 1, that the case has held the broker to, or 0.
	timer time.Duration
}

// ending is how an attempt ended. Steps end one early by panicking with it.
type ending struct {
	failure *check.Failure
	skipped string
	// timedOut and overran say that slowness could explain the failure.
	timedOut, overran bool
}

func newT(env check.Env, quorum bool, try attempts.Try) *T {
	return &T{
		Profile: env.Profile, Quorum: quorum,
		Strict: env.Level.Includes(feature.LevelRabbitMQ), Documented: env.Level.Includes(feature.LevelDocumented),
		env: env, traits: env.Target.Info().Traits, try: try, published: map[string]*Publication{},
	}
}

func catch(steps func()) (end ending) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case ending:
			end = cause
		default:
			panic(cause)
		}
	}()
	steps()
	return end
}

// finish looks for whatever the broker said beyond what the case expected.
func (t *T) finish() {
	for _, conn := range t.conns {
		for _, ch := range conn.channels {
			if ch.conn == conn && ch.usable() {
				ch.Fence()
			}
		}
		if !conn.ended {
			conn.nothingUnread(func(uint16) bool { return true })
		}
	}
}

// Skip ends the case as one that does not apply.
func (t *T) Skip(reason string) { panic(ending{skipped: reason}) }

// Has reports whether the run may use the features.
func (t *T) Has(features feature.Set) bool { return t.env.Features.Has(features) }

// Login is that of the target.
func (t *T) Login() target.Login { return t.client.Session.Login() }

// MoreThanBuffers is how many megabytes it takes to make a writer wait for a reader that has stopped. Linux lets a
// socket's buffers grow to 4 for writing and 32 for reading, and a proxy on the way adds two sockets.
func (t *T) MoreThanBuffers() int {
	if t.traits.PrivateBroker {
		return 24
	}
	return 80
}

// Broker describes the target.
func (t *T) Broker() target.Info { return t.env.Target.Info() }

// Name gives a name that belongs to this attempt alone.
func (t *T) Name(short string) string { return t.client.Session.Prefix() + short }

// LongName gives such a name of exactly size bytes, which ends in as many of the unit as fit.
func (t *T) LongName(unit string, size int) string {
	room := size - len(t.Name(""))
	return t.Name(strings.Repeat("-", room%len(unit)) + strings.Repeat(unit, room/len(unit)))
}

// Crash kills the broker and waits for it to come back. Channels are reopened when next used.
func (t *T) Crash() { t.reboot("crash", history.Crashing, t.client.Session.Crash) }

// Restart stops the broker cleanly and starts it again. Channels are reopened when next used.
func (t *T) Restart() { t.reboot("restart", history.Stopping, t.client.Session.Restart) }

// SetAlarm raises or clears a resource alarm.
func (t *T) SetAlarm(raised bool) {
	name := "clear the alarm"
	if raised {
		name, t.alarmed = "raise the alarm", true
	}
	t.control(name, func() error { return t.client.Session.SetAlarm(raised) })
	t.alarmed = raised
}

func (t *T) control(name string, do func() error) {
	t.sent = words(name)
	if err := do(); err != nil {
		t.fail("control", "the command to succeed", err.Error())
	}
}

func (t *T) reboot(name string, kind history.Kind, do func() error) {
	t.history.Add(history.Event{At: t.client.Now(), Kind: kind})
	t.control(name, do)
	t.history.Add(history.Event{At: t.client.Now(), Kind: history.Started})
	for _, conn := range t.conns {
		conn.ended = true
	}
}

// words is a step that is not a command.
type words string

func (w words) String() string { return string(w) }
