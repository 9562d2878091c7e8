// Package management serves the part of RabbitMQ's management HTTP API that test suites use.
//
// Its statuses and fields are RabbitMQ's. It has fewer fields, since it keeps no statistics, and its counts are never
// late: each request first waits for what clients have sent.
package management

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/refbroker/broker"
	"github.com/conform/conform/internal/refbroker/control"
	"github.com/conform/conform/internal/refbroker/server"
)

// API is the handler.
type API struct {
	Broker *server.Server
	// AMQP is where the broker listens, and TLS whether it speaks amqps there.
	AMQP net.Addr
	TLS  bool
	// Hosts are the names by which it may be called, besides localhost and IP addresses.
	Hosts []string
}

// request is one call, while it has the broker to itself.
type request struct {
	*http.Request
	api    *API
	broker *broker.Broker
	user   topology.User
	// names are the parts of the path that its route leaves open.
	names map[string]string
	query url.Values
	body  *fields
}

// object is a JSON object in an answer.
type object = map[string]any

// reply is an answer whose status is not that of a plain success. As an error, it ends the request.
type reply struct {
	status int
	body   any
	// header is a name and a value, if there is one.
	header [2]string
}

func (r *reply) Error() string { return fmt.Sprint(r.body) }

func failure(status int, kind string, reason any) *reply {
	return &reply{status: status, body: object{"error": kind, "reason": reason}}
}

func badRequest(format string, args ...any) error {
	return failure(http.StatusBadRequest, "bad_request", fmt.Sprintf(format, args...))
}

func notAuthorised(reason string) error {
	return failure(http.StatusUnauthorized, "not_authorised", reason)
}

// notModelled refuses what RabbitMQ would do. No client takes a 501 for "it was not there anyway".
func notModelled(what string) error {
	return failure(http.StatusNotImplemented, "not_implemented", "conform's reference broker does not model "+what)
}

var (
	errNotFound = failure(http.StatusNotFound, "Object Not Found", "Not Found")
	errNoVhost  = failure(http.StatusNotFound, "not_found", "vhost_not_found")
)

func (api *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := api.answer(r)
	answer := &reply{status: http.StatusOK, body: body}
	if err != nil && !errors.As(err, &answer) {
		answer = failure(http.StatusBadRequest, "bad_request", err.Error())
	} else if err == nil && body == nil {
		answer.status = http.StatusNoContent
	}
	if name := answer.header[0]; name != "" {
		w.Header().Set(name, answer.header[1])
	}
	if answer.body == nil {
		w.WriteHeader(answer.status)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(answer.status)
	_ = json.NewEncoder(w).Encode(answer.body)
}

func (api *API) answer(call *http.Request) (answer any, err error) {
	if err := control.RefuseWebPages(call, api.Hosts); err != nil {
		return nil, failure(http.StatusForbidden, "forbidden", err.Error())
	}
	if call.URL.Path == "/" {
		// Scripts wait for this page to learn that the node is up.
		return object{"information": "The management API of conform's reference broker is under /api. It has no web pages."}, nil
	}
	found, names, err := findRoute(cmp.Or(call.URL.RawPath, call.URL.EscapedPath()))
	if err != nil {
		return nil, err
	}
	handle, err := found.handlerFor(call.Method)
	if err != nil {
		return nil, err
	}
	r := &request{Request: call, api: api, names: names, query: call.URL.Query(), body: new(fields)}
	if call.Method == http.MethodPut || call.Method == http.MethodPost {
		// Only a user who may send the body gets it read, and no client waits while it is.
		if err := r.asUser(found, func() error { return nil }); err != nil {
			return nil, err
		}
		r.body = r.readBody(cmp.Or(found.bodyMax, usualBodyMax))
	}
	err = r.asUser(found, func() (err error) {
		answer, err = handle(r)
		return err
	})
	return answer, err
}

// asUser does the work with the broker, if the route is open to the caller.
func (r *request) asUser(found *route, work func() error) (err error) {
	survived := r.api.Broker.Do(func(b *broker.Broker) {
		if r.broker = b; b.Down() {
			err = failure(http.StatusServiceUnavailable, "service_unavailable", "a fault has taken the broker down")
		} else if err = r.authorise(found.open); err == nil {
			err = work()
		}
	})
	if !survived {
		return failure(http.StatusInternalServerError, "internal_server_error", "this is a bug in conform; its standard error has the details")
	}
	return err
}

func (r *request) authorise(open audience) error {
	if open == nil {
		return nil
	}
	name, password, given := r.BasicAuth()
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	known, welcome := r.broker.Admits(name, password, peer.Addr().Unmap().IsLoopback())
	r.user, _ = r.broker.User(name)
	switch {
	case !given && r.Header.Get("Authorization") == "":
		return &reply{status: http.StatusUnauthorized, header: [2]string{"WWW-Authenticate", `Basic realm="RabbitMQ Management"`}}
	case !known:
		return failure(http.StatusUnauthorized, "not_authorized", "Not_Authorized")
	case !welcome:
		return notAuthorised("User can only log in via localhost")
	case !r.user.HasTag(administrator, monitoring, policymaker, "management"):
		return notAuthorised("Not management user")
	}
	return open(r)
}

// The limits of a request's body. The large one is RabbitMQ's.
const (
	usualBodyMax = 1 << 20
	largeBodyMax = 10_000_000
)

// readBody keeps any mistake for the handler, since RabbitMQ reports a missing vhost or queue first.
func (r *request) readBody(limit int64) *fields {
	r.Body = http.MaxBytesReader(nil, r.Body, limit)
	var source io.Reader = r.Body
	if parts, err := r.MultipartReader(); err == nil {
		// Definitions can be uploaded as a form.
		part, err := parts.NextPart()
		for err == nil && part.FormName() != "file" {
			part, err = parts.NextPart()
		}
		if err != nil {
			return &fields{err: badRequest(`the form has no part "file" within %d bytes`, limit)}
		}
		source = part
	}
	content, err := io.ReadAll(source)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return &fields{err: badRequest("Exceeded HTTP request body size limit of %d bytes", limit)}
	} else if err != nil {
		return &fields{err: err}
	}
	return parseFields(strings.TrimPrefix(string(content), "\uFEFF"))
}
