package remote

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/text"
)

// ManagementVariable holds the URL of the management API where no option gives one.
const ManagementVariable = "CONFORM_MANAGEMENT_URL"

const managementTimeout = 30 * time.Second

// management sets policies through RabbitMQ's HTTP API. It deletes only those that it has set.
type management struct {
	// address is without the login.
	address, user, password, vhost string
	client                         http.Client

	// mu lets one request change policies at a time. RabbitMQ applies all of a vhost's policies anew after each change,
	// and of two changes at once, one can undo the other's effect.
	mu sync.Mutex
	// owners has each policy that may be on the broker, and the session that set it.
	owners map[policyID]*session
	// silent means that the last request had no answer.
	silent bool
}

type policyID struct {
	name     string
	operator bool
}

// newManagement takes the broker's login unless the URL has its own. No error repeats any part of a password.
func newManagement(raw string, broker Endpoint) (*management, error) {
	u, err := parseURL(raw, "http", "https")
	if err != nil {
		return nil, fmt.Errorf("the management URL %w", err)
	}
	m := &management{user: broker.Login.User, password: broker.Login.Password, vhost: broker.Login.Vhost, owners: map[policyID]*session{}}
	if password, given := u.User.Password(); given {
		m.user, m.password = u.User.Username(), password
	} else if u.User != nil && u.User.Username() != m.user {
		m.user, m.password = u.User.Username(), cmp.Or(os.Getenv(PasswordVariable), guest)
	}
	m.address = u.Scheme + "://" + u.Host + strings.TrimSuffix(strings.TrimRight(u.EscapedPath(), "/"), "/api")
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if broker.TLS != nil {
		transport.TLSClientConfig = &tls.Config{RootCAs: broker.TLS.RootCAs, Certificates: broker.TLS.Certificates}
	}
	m.client = http.Client{
		Transport: transport, Timeout: managementTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return m, nil
}

// answer is the part of a response that is read.
type answer struct {
	status      int
	Reason      string `json:"reason"`
	ClusterName string `json:"cluster_name"`
}

// errUnreachable wraps the failure of a request that had no answer.
var errUnreachable = errors.New("does not answer")

func (m *management) request(ctx context.Context, method, path string, body []byte) (a answer, err error) {
	const longestAnswer = 16 << 20
	request, err := http.NewRequestWithContext(ctx, method, m.address+"/api/"+path, bytes.NewReader(body))
	if err != nil {
		return a, err
	}
	request.SetBasicAuth(m.user, m.password)
	request.Header.Set("Content-Type", "application/json")
	// Each request can be repeated, as net/http then does if the server has just closed an idle connection.
	request.Header["Idempotency-Key"] = nil
	response, err := m.client.Do(request)
	if err != nil {
		return a, m.errorf("%w: %w", errUnreachable, errors.Unwrap(err))
	}
	defer response.Body.Close()
	// A list, or a body that is not JSON, has nothing that is needed.
	content, _ := io.ReadAll(io.LimitReader(response.Body, longestAnswer))
	_ = json.Unmarshal(content, &a)
	a.status, a.Reason = response.StatusCode, fmt.Sprintf("%.300s", text.Line(strings.Join(strings.Fields(a.Reason), " ")))
	return a, nil
}

func (m *management) errorf(format string, args ...any) error {
	return fmt.Errorf("the management API at %s "+format, append([]any{m.address}, args...)...)
}

// verify makes sure that the API is that of the broker, and lets the user manage the vhost's policies.
func (m *management) verify(ctx context.Context, cluster string, wait time.Duration) error {
	overview, err := m.overview(ctx, wait)
	switch {
	case err != nil:
		return err
	case overview.status == http.StatusUnauthorized:
		return m.errorf("refused the user %q (%s); give a login in its URL", m.user, overview.Reason)
	case overview.status != http.StatusOK || overview.ClusterName == "":
		return m.errorf("is not RabbitMQ's: /api/overview has the status %d, and names no cluster", overview.status)
	case cluster != "" && overview.ClusterName != cluster:
		return m.errorf("is that of %.100q, and the broker is %.100q", overview.ClusterName, cluster)
	}
	policies, err := m.request(ctx, http.MethodGet, "policies/"+url.PathEscape(m.vhost), nil)
	if err == nil && policies.status != http.StatusOK {
		return m.errorf("does not let %q manage the policies of the vhost %q (%d %s); that takes the tag administrator", m.user, m.vhost, policies.status, policies.Reason)
	}
	return err
}

// overview waits for an API that is starting. RabbitMQ's answers 500 until it has collected its first statistics.
func (m *management) overview(ctx context.Context, wait time.Duration) (answer, error) {
	const firstStatistics = 15 * time.Second
	for start := time.Now(); ; time.Sleep(pollInterval) {
		a, err := m.request(ctx, http.MethodGet, "overview", nil)
		waited := time.Since(start)
		starting := errors.Is(err, errUnreachable) && waited < wait || a.status == http.StatusInternalServerError && waited < wait+firstStatistics
		if !starting || ctx.Err() != nil {
			return a, err
		}
	}
}

// change is not ended by Ctrl-C, since a request that was given up could still take effect after the clean-up.
// The caller holds the lock.
func (m *management) change(method string, id policyID, body []byte) error {
	path := "policies/"
	if id.operator {
		path = "operator-policies/"
	}
	a, err := m.request(context.Background(), method, path+url.PathEscape(m.vhost)+"/"+url.PathEscape(id.name), body)
	switch m.silent = err != nil; {
	case err != nil:
		return err
	case a.status/100 == 2, a.status == http.StatusNotFound && method == http.MethodDelete:
		return nil
	case a.status == http.StatusBadRequest:
		return &target.Refusal{Reason: a.Reason}
	case a.status == http.StatusUnauthorized, a.status == http.StatusMethodNotAllowed:
		return fmt.Errorf("%w: %w", target.ErrNotPermitted, m.errorf("answers %q with %d %s", m.user, a.status, a.Reason))
	}
	return m.errorf("answers %d %s", a.status, a.Reason)
}

func (m *management) set(owner *session, p topology.Policy) error {
	body, err := json.Marshal(map[string]any{
		"pattern": p.Pattern, "apply-to": cmp.Or(p.ApplyTo, "all"), "priority": p.Priority, "definition": jsonValue(p.Definition),
	})
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if err = owner.ctx.Err(); err != nil {
		return err
	}
	id := policyID{p.Name, p.Operator}
	err = m.change(http.MethodPut, id, body)
	if _, refused := errors.AsType[*target.Refusal](err); !refused && !errors.Is(err, target.ErrNotPermitted) {
		m.owners[id] = owner
	}
	return err
}

func jsonValue(value any) any {
	switch v := value.(type) {
	case wire.Table:
		object := map[string]any{}
		for _, field := range v {
			object[field.Key] = jsonValue(field.Value)
		}
		return object
	case wire.Array:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = jsonValue(item)
		}
		return list
	}
	return value
}

func (m *management) clear(id policyID) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.remove(id)
}

func (m *management) remove(id policyID) error {
	if m.owners[id] == nil {
		return nil
	}
	err := m.change(http.MethodDelete, id, nil)
	if err == nil {
		delete(m.owners, id)
	}
	return err
}

// sweep deletes the policies of one session, or with nil all that are left, and names those that it could not.
func (m *management) sweep(owner *session) (left []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	// An API that has gone silent is tried once more, at the very end.
	m.silent = m.silent && owner != nil
	for _, id := range slices.Collect(maps.Keys(m.owners)) {
		if (owner == nil || m.owners[id] == owner) && (m.silent || m.remove(id) != nil) {
			left = append(left, id.name)
		}
	}
	slices.Sort(left)
	return left
}

// ManagementURL returns that of the management API without its login, or "". Own means that the login is not the broker's.
func (t *Target) ManagementURL() (address string, own bool) {
	if t.management == nil {
		return "", false
	}
	return t.management.address, t.management.user != t.endpoint.Login.User || t.management.password != t.endpoint.Login.Password
}

// ClearPolicies deletes those that sessions had to leave, as while the broker was down. It names the rest.
func (t *Target) ClearPolicies() (left []string) {
	if t.management == nil {
		return nil
	}
	defer t.management.client.CloseIdleConnections()
	return t.management.sweep(nil)
}

func (s *session) SetPolicy(p topology.Policy) error {
	if s.target.management == nil {
		return target.ErrNoControl
	}
	s.setPolicies = true
	return s.target.management.set(s, p)
}

func (s *session) ClearPolicy(name string, operator bool) error {
	if s.target.management == nil {
		return target.ErrNoControl
	}
	return s.target.management.clear(policyID{name, operator})
}
