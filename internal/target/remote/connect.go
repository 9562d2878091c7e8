package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target"
)

// PrefixVariable holds the prefix where no option gives one.
const PrefixVariable = "CONFORM_PREFIX"

// validPrefix keeps to the letters that the specification allows in a name, and leaves room for the rest of one.
var validPrefix = regexp.MustCompile(`^[\w.:/-]{0,64}$`)

var reservedPrefix = regexp.MustCompile(`^amq\.`)

// Connect logs in to the broker at a URL, to learn what it is. Its error is one line that names the likely cause.
// The caller must call Close if there is a start command.
func Connect(ctx context.Context, url string, options Options) (*Target, error) {
	t, err := New(url, options.Profile)
	if err != nil {
		return nil, err
	}
	t.commands, t.info.Controls, t.logPath = options.Commands, options.Commands.controls(), options.Log
	if t.prefix = cmp.Or(options.Prefix, os.Getenv(PrefixVariable)); !validPrefix.MatchString(t.prefix) || reservedPrefix.MatchString(t.prefix) {
		return nil, fmt.Errorf("the prefix %.80q must be up to 64 letters, digits and - _ . : /, and cannot start with amq.; it is plain text, not a pattern", t.prefix)
	}
	if api := strings.TrimSpace(cmp.Or(options.Management, os.Getenv(ManagementVariable))); api != "" {
		t.info.SetsPolicies = true
		if t.management, err = newManagement(api, t.endpoint); err != nil {
			return nil, err
		}
	}
	conn, err := t.reach(ctx, options.Wait)
	if err == nil && t.management != nil {
		wait := options.Wait
		if t.commands.Start != "" {
			wait = cmp.Or(wait, startTimeout)
		}
		err = t.management.verify(ctx, property(conn.Start.ServerProperties, "cluster_name"), wait)
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	t.info.Product, t.info.Version, t.info.Profile = Describe(conn.Start.ServerProperties)
	if options.Profile.Name != "" {
		t.info.Profile = options.Profile
	}
	return t, nil
}

// reach starts the broker if it is to, and returns the first login that succeeds.
func (t *Target) reach(ctx context.Context, wait time.Duration) (*client.Conn, error) {
	patience := wait
	if t.commands.Start != "" && t.listening() {
		t.notes = append(t.notes, "a broker was listening already, so --start-cmd was kept for bringing it back")
	} else if t.commands.Start != "" {
		if err := t.start(); err != nil {
			return nil, err
		}
		patience = cmp.Or(wait, startTimeout)
	}
	for giveUp, examined := time.Now().Add(patience), false; ; time.Sleep(pollInterval) {
		conn, took, err := t.timedLogin(ctx, 0)
		if conn != nil && conn.Start != nil && t.endpoint.switchMechanism(conn.Start.Mechanisms) {
			conn, took, err = t.timedLogin(ctx, 0)
		}
		if err == nil {
			t.measure(ctx, took)
			return conn, nil
		}
		if _, lost := errors.AsType[*client.LostError](err); lost && conn.Tuned != nil && !examined && t.Down() {
			if err := t.ExamineLogin(ctx, ""); err != nil {
				return nil, err
			}
			examined = true
			continue
		}
		// A broker that is starting may refuse a user that it has yet to load, but only --wait says that this one is.
		_, refused := errors.AsType[*client.UnexpectedError](err)
		switch failure := t.startFailure(); {
		case failure != nil:
			return nil, failure
		case ctx.Err() != nil, patience == 0, refused && wait == 0:
			return nil, t.endpoint.explain(conn, cmp.Or(ctx.Err(), err))
		case time.Now().After(giveUp):
			return nil, fmt.Errorf("after waiting %v, %w", patience, t.endpoint.explain(conn, err))
		}
	}
}

// dying is how long a broker may take to fall after the request that trips it.
const dying = 300 * time.Millisecond

// Down reports whether the broker's port is closed, or closes within a moment.
func (t *Target) Down() bool {
	time.Sleep(dying)
	return !t.listening()
}

func (t *Target) listening() bool {
	socket, err := net.DialTimeout("tcp", t.endpoint.Address, t.endpoint.dialTimeout)
	if err == nil {
		_ = socket.Close()
	}
	return err == nil
}

// ExamineLogin is for a broker that went down before the first case, after the login and perhaps a request. It brings
// the broker back. If a login with heartbeats off was the cause, all later ones ask for a heartbeat.
func (t *Target) ExamineLogin(ctx context.Context, request string) error {
	// No case lasts so long that it would have to send one.
	const longHeartbeat = 600
	death := fmt.Sprintf("the broker at %v went down before any case had run, on conform's own login (with heartbeat 0)", t.endpoint)
	if request != "" {
		death += " or on " + request
	}
	if t.info.Controls&(target.CanRestart|target.CanRevive) == 0 {
		return errors.New(death + "; with --start-cmd or --restart-cmd, conform brings it back and tries a login with heartbeats")
	}
	output := t.Output()
	t.endpoint.Login.Heartbeat = longHeartbeat
	if err := t.restart(); err != nil || !t.survivesLogin(ctx) {
		return fmt.Errorf("%s, and a login with heartbeats did no better\n%s", death, output)
	}
	if t.endpoint.Login.Heartbeat = 0; t.survivesLogin(ctx) {
		return nil
	}
	t.endpoint.Login.Heartbeat = longHeartbeat
	t.notes = append(t.notes, fmt.Sprintf("the broker goes down on a login with heartbeat 0, so conform's own logins asked for %d seconds", longHeartbeat))
	return t.restart()
}

func (t *Target) survivesLogin(ctx context.Context) bool {
	_, _, err := t.timedLogin(ctx, dying)
	return err == nil
}

// login makes one connection and ends it.
func (t *Target) login(ctx context.Context) (*client.Conn, error) {
	conn, _, err := t.timedLogin(ctx, 0)
	return conn, err
}

// timedLogin holds the connection for a time.
func (t *Target) timedLogin(ctx context.Context, hold time.Duration) (*client.Conn, timing, error) {
	s := t.newSession(ctx, "")
	defer s.Close()
	c := client.New(s, new(history.History))
	conn, err := c.Connect("login", client.Options{}, t.endpoint.dialTimeout)
	if err != nil {
		return conn, timing{}, err
	}
	took := timingOf(c.History)
	if hold > 0 {
		err = cmp.Or(c.Sleep(hold), conn.Err())
	}
	_ = conn.Send(0, client.Goodbye())
	// Until it has answered, a broker counts the connection against its limit.
	_, _ = conn.Next(c.Now()+time.Second, 0)
	return conn, took, err
}

// timing is how long the broker took over the quickest step of a handshake, and over the password.
type timing struct{ quickest, password time.Duration }

func timingOf(h *history.History) (took timing) {
	for i := 1; i < len(h.Events); i++ {
		step := h.Events[i].At - h.Events[i-1].At
		if h.Events[i].Kind == history.Received && (took.quickest == 0 || step < took.quickest) {
			took.quickest = step
		}
		if _, isTune := h.Events[i].Method.(*wire.ConnectionTune); isTune {
			took.password = step
		}
	}
	return took
}

// measure keeps the round trip and the cost of a login. A slow one is timed again, as the machine may have been busy.
func (t *Target) measure(ctx context.Context, took timing) {
	const quick, retries = 20 * time.Millisecond, 2
	for try := 0; try < retries && took.password > quick; try++ {
		if _, again, err := t.timedLogin(ctx, 0); err == nil {
			took = timing{min(took.quickest, again.quickest), min(took.password, again.password)}
		}
	}
	t.info.RoundTrip, t.loginCost = took.quickest, took.password-took.quickest
}

// LoginCost is how long the broker works on one password. Some hash it for a second.
func (t *Target) LoginCost() time.Duration { return t.loginCost }
