// Package remote is the target for a broker that is reached over TCP, on the wall clock.
//
// An [Endpoint] is a parsed URL. [Commands] are the only means by which a broker is ever crashed or blocked.
package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/host"
)

// arrivalBacklog bounds what is read ahead of a case, in reads.
const arrivalBacklog = 256

// Target is a real broker.
type Target struct {
	endpoint Endpoint
	commands Commands
	info     target.Info
}

// Options adjust a target.
type Options struct {
	// Profile, if it has a name, replaces the one that the broker's version suggests.
	Profile  profile.Profile
	Commands Commands
}

// New describes the broker at a URL, to be judged by the profile. It does not dial.
func New(url string, p profile.Profile) (*Target, error) {
	endpoint, err := Parse(url)
	if err != nil {
		return nil, err
	}
	return &Target{endpoint: endpoint, info: target.Info{Profile: p}}, nil
}

// Connect logs in to the broker at a URL once, to learn what it is. Its error is one line that names the likely cause.
func Connect(ctx context.Context, url string, options Options) (*Target, error) {
	t, err := New(url, options.Profile)
	if err != nil {
		return nil, err
	}
	t.commands, t.info.Controls = options.Commands, options.Commands.controls()
	conn, roundTrip, err := t.timedLogin(ctx)
	if err != nil {
		return nil, t.endpoint.explain(conn, err)
	}
	t.info.Product, t.info.Version, t.info.Profile = Describe(conn.Start.ServerProperties)
	t.info.RoundTrip = roundTrip
	if options.Profile.Name != "" {
		t.info.Profile = options.Profile
	}
	return t, nil
}

// login makes one connection and ends it.
func (t *Target) login(ctx context.Context) (*client.Conn, error) {
	conn, _, err := t.timedLogin(ctx)
	return conn, err
}

// timedLogin also returns the shortest of the handshake's round trips.
func (t *Target) timedLogin(ctx context.Context) (*client.Conn, time.Duration, error) {
	var h history.History
	s := t.newSession(ctx, "")
	defer s.Close()
	conn, err := client.New(s, &h).Connect("login", client.Options{}, t.endpoint.dialTimeout)
	if err == nil {
		_ = conn.Send(0, &wire.ConnectionClose{ReplyCode: wire.ReplySuccess})
	}
	return conn, shortestRoundTrip(&h), err
}

func shortestRoundTrip(h *history.History) (shortest time.Duration) {
	for i := 1; i < len(h.Events); i++ {
		if took := h.Events[i].At - h.Events[i-1].At; h.Events[i].Kind == history.Received && (shortest == 0 || took < shortest) {
			shortest = took
		}
	}
	return shortest
}

// Endpoint is where the broker is.
func (t *Target) Endpoint() Endpoint { return t.endpoint }

// Info implements [target.Target].
func (t *Target) Info() target.Info { return t.info }

// Open implements [target.Target].
func (t *Target) Open(ctx context.Context, setup target.Setup) (target.Session, error) {
	return host.Wrap(t.newSession(ctx, setup.Prefix), setup, t.info.Controls), nil
}

func (t *Target) newSession(ctx context.Context, prefix string) *session {
	return &session{
		ctx:      ctx,
		target:   t,
		prefix:   cmp.Or(prefix, "cf"+strings.ToLower(rand.Text()[:target.PrefixLength-3])+"-"),
		start:    time.Now(),
		arrivals: make(chan arrival, arrivalBacklog),
		timer:    time.NewTimer(0),
	}
}
