package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/conform/conform/internal/target"
)

// PasswordVariable holds the password for a URL that names a user without one.
const PasswordVariable = "CONFORM_PASSWORD"

const (
	guest              = "guest"
	defaultDialTimeout = 10 * time.Second
	mechanismParameter = "auth_mechanism"
)

var defaultPorts = map[string]string{"amqp": "5672", "amqps": "5671"}

// Endpoint is where a broker listens, and how to log in.
type Endpoint struct {
	// Address is host:port.
	Address string
	Login   target.Login
	// TLS is nil for plain TCP.
	TLS *tls.Config
	// Ignored names the URL's parameters that have no effect, such as heartbeat, which each case sets for itself.
	Ignored []string

	// mechanisms are the alternatives that the URL gives, the preferred one first.
	mechanisms  []string
	dialTimeout time.Duration
	public      url.URL
}

// Parse reads an AMQP URL, in which the scheme may be left out. No error repeats any part of a password.
func Parse(raw string) (Endpoint, error) {
	u, err := parseURL(raw, "amqp", "amqps")
	if err != nil {
		return Endpoint{}, fmt.Errorf("the broker's URL %w", err)
	}
	e := Endpoint{
		Address:     net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPorts[u.Scheme])),
		Login:       target.Login{User: guest, Password: guest, Vhost: cmp.Or(strings.TrimPrefix(u.Path, "/"), "/")},
		dialTimeout: defaultDialTimeout,
	}
	e.public = url.URL{Scheme: u.Scheme, Host: e.Address, Path: "/"}
	if e.Login.Vhost != "/" {
		e.public.Path, e.public.RawPath = "/"+e.Login.Vhost, "/"+url.PathEscape(e.Login.Vhost)
	}
	if u.User != nil {
		password, given := u.User.Password()
		if !given {
			password = cmp.Or(os.Getenv(PasswordVariable), guest)
		}
		e.Login.User, e.Login.Password = u.User.Username(), password
		if e.Login.User != guest || password != guest {
			e.public.User = url.User(e.Login.User)
		}
	}
	if err := e.applyParameters(u); err != nil {
		return Endpoint{}, fmt.Errorf("the broker's URL: %w", err)
	}
	return e, nil
}

// parseURL words its own errors, because those of net/url quote the URL.
func parseURL(raw, plain, secure string) (*url.URL, error) {
	const encode = "write %2F for /, %3F for ?, %23 for #, %40 for @, %25 for % and %20 for a space"
	raw = strings.TrimSpace(raw)
	scheme, rest, hasScheme := strings.Cut(raw, "://")
	if !hasScheme {
		scheme, rest = plain, raw
	}
	if !strings.EqualFold(scheme, plain) && !strings.EqualFold(scheme, secure) {
		return nil, fmt.Errorf("must start with %s:// or %s://", plain, secure)
	}
	// Read as a URL, amqp://user:12/34@host would name the host "user", and put the password in the vhost.
	if at := strings.LastIndex(rest, "@"); at >= 0 && strings.ContainsAny(rest[:at], "/?#") {
		return nil, errors.New("has a special character in its password or vhost; " + encode)
	}
	u, err := url.Parse(scheme + "://" + rest)
	// A browser shows the management API's address with a fragment.
	if err != nil || u.Fragment != "" && plain != "http" {
		form := map[string]string{"amqp": "/VHOST"}[plain]
		return nil, fmt.Errorf("is not of the form %s://USER:PASSWORD@HOST:PORT%s; in names and passwords, %s", plain, form, encode)
	}
	if u.Hostname() == "" {
		return nil, errors.New("names no host")
	}
	if port, err := strconv.ParseUint(cmp.Or(u.Port(), "1"), 10, 16); err != nil || port == 0 {
		return nil, errors.New("has a port outside 1 to 65535")
	}
	return u, nil
}

func (e *Endpoint) applyParameters(u *url.URL) error {
	given, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return errors.New("its parameters are not of the form ?NAME=VALUE&NAME=VALUE")
	}
	used := url.Values{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		switch lower := strings.ToLower(name); {
		case slices.Contains(tlsParameters, lower) && u.Scheme != "amqps":
			return fmt.Errorf("%s needs amqps://", lower)
		case lower == mechanismParameter:
			used[lower] = append(used[lower], given[name]...)
		case slices.Contains(tlsParameters, lower), lower == "connection_timeout":
			used.Set(lower, given.Get(name))
		default:
			e.Ignored = append(e.Ignored, name)
		}
	}
	e.public.RawQuery = strings.ReplaceAll(used.Encode(), "%2F", "/")

	if err := e.takeMechanisms(used[mechanismParameter]); err != nil {
		return err
	}
	if used.Has("connection_timeout") {
		milliseconds, err := strconv.ParseUint(used.Get("connection_timeout"), 10, 31)
		if err != nil {
			return errors.New("connection_timeout must be a number of milliseconds")
		}
		e.dialTimeout = cmp.Or(time.Duration(milliseconds)*time.Millisecond, defaultDialTimeout)
	}
	if u.Scheme == "amqps" {
		e.TLS, err = tlsConfig(u.Hostname(), used)
	}
	return err
}

// takeMechanisms passes over those that conform does not speak, as long as it speaks one.
func (e *Endpoint) takeMechanisms(names []string) error {
	for _, name := range names {
		if name = strings.ToUpper(name); slices.Contains([]string{"PLAIN", "AMQPLAIN", "EXTERNAL", "ANONYMOUS"}, name) {
			e.mechanisms, e.Login.Mechanism = append(e.mechanisms, name), cmp.Or(e.Login.Mechanism, name)
		}
	}
	if len(e.mechanisms) == 0 && cmp.Or(names...) != "" {
		return errors.New("auth_mechanism must be plain, amqplain, external or anonymous")
	}
	return nil
}

// switchMechanism takes the first of the URL's mechanisms that the broker offers, and reports whether that is a change.
func (e *Endpoint) switchMechanism(offered string) bool {
	at := slices.IndexFunc(e.mechanisms, func(name string) bool { return slices.Contains(strings.Fields(offered), name) })
	if at < 0 || e.mechanisms[at] == e.Login.Mechanism {
		return false
	}
	e.Login.Mechanism = e.mechanisms[at]
	return true
}

// String is the URL without its password. It works as it stands for guest, and otherwise with [PasswordVariable] set.
func (e Endpoint) String() string { return e.public.String() }

// Dial opens a socket, and secures it if the URL says so.
func (e Endpoint) Dial(ctx context.Context) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: e.dialTimeout}
	if e.TLS != nil {
		return (&tls.Dialer{NetDialer: dialer, Config: e.TLS}).DialContext(ctx, "tcp", e.Address)
	}
	return dialer.DialContext(ctx, "tcp", e.Address)
}

// NeedsPassword reports whether [Endpoint.String] leaves out something that a login needs.
func (e Endpoint) NeedsPassword() bool { return e.public.User != nil }
