// Package remote is the target for a broker that is reached over TCP, on the wall clock.
package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/conform/conform/internal/profile"
	"github.com/conform/conform/internal/target"
)

const (
	dialTimeout = 10 * time.Second
	// arrivalBacklog bounds what is read ahead of a case, in reads.
	arrivalBacklog = 256
)

// Target is a real broker.
type Target struct {
	address string
	login   target.Login
	info    target.Info
}

// New describes the broker at an amqp:// URL, to be judged by the profile. It does not dial.
func New(url string, p profile.Profile) (*Target, error) {
	uri, err := amqp.ParseURI(url)
	if err != nil {
		return nil, errors.New("the broker's address is not an amqp:// URL")
	}
	return &Target{
		address: net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port)),
		login:   target.Login{User: uri.Username, Password: uri.Password, Vhost: uri.Vhost},
		info:    target.Info{Profile: p},
	}, nil
}

// Info implements [target.Target].
func (t *Target) Info() target.Info { return t.info }

// Open implements [target.Target].
func (t *Target) Open(ctx context.Context, setup target.Setup) (target.Session, error) {
	return &session{
		ctx:      ctx,
		target:   t,
		prefix:   cmp.Or(setup.Prefix, "cf"+strings.ToLower(rand.Text()[:target.PrefixLength-3])+"-"),
		start:    time.Now(),
		arrivals: make(chan arrival, arrivalBacklog),
		timer:    time.NewTimer(0),
	}, nil
}
