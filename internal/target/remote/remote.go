// Package remote is the target for a broker that is reached over TCP, on the wall clock.
//
// An [Endpoint] is a parsed URL. [Commands] are the only means by which a broker is ever crashed or blocked.
package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/host"
)

// arrivalBacklog bounds what is read ahead of a case, in reads.
const arrivalBacklog = 256

// Target is a real broker.
type Target struct {
	endpoint Endpoint
	commands Commands
	// management is nil unless its URL was given.
	management *management
	info       target.Info
	// prefix is the user's, which comes before each session's own.
	prefix    string
	notes     []string
	loginCost time.Duration

	// process is the latest run of the start command, whose output is in log from logStart on.
	process  *process
	logPath  string
	log      *os.File
	logStart int64
}

// Options adjust a target.
type Options struct {
	// Profile, if it has a name, replaces the one that the broker's version suggests.
	Profile  profile.Profile
	Commands Commands
	// Prefix comes before every name. The default is the value of [PrefixVariable].
	Prefix string
	// Management is the URL of the broker's HTTP API, through which policies are set. The default is the value
	// of [ManagementVariable].
	Management string
	// Wait is how long a broker that is starting has to accept the first login.
	Wait time.Duration
	// Log is the file for the output of the start command.
	Log string
}

// New describes the broker at a URL, to be judged by the profile. It does not dial.
func New(url string, p profile.Profile) (*Target, error) {
	endpoint, err := Parse(url)
	if err != nil {
		return nil, err
	}
	return &Target{endpoint: endpoint, info: target.Info{Profile: p}}, nil
}

// Endpoint is where the broker is.
func (t *Target) Endpoint() Endpoint { return t.endpoint }

// Notes are what the user should know of how the broker was reached.
func (t *Target) Notes() []string { return t.notes }

// Prefix is the user's, which comes before each session's own.
func (t *Target) Prefix() string { return t.prefix }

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
		prefix:   cmp.Or(prefix, t.prefix+"cf"+strings.ToLower(rand.Text()[:target.PrefixLength-3])+"-"),
		start:    time.Now(),
		arrivals: make(chan arrival, arrivalBacklog),
		timer:    time.NewTimer(0),
	}
}
