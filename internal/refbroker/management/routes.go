package management

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// handler gives what to encode, or nil for 204.
type handler func(*request) (any, error)

// route is a path under /api. In it, :name stands for any one part.
type route struct {
	path string
	// open is nil for a route without a login.
	open                   audience
	get, put, post, delete handler
	bodyMax                int64
}

// routes has the more particular of two paths first.
var routes = []route{
	{path: "overview", open: anyUser, get: overview},
	{path: "version", get: version},
	{path: "whoami", open: anyUser, get: whoami},
	{path: "cluster-name", open: anyUser, get: showClusterName, put: setClusterName},
	{path: "nodes", open: monitors, get: listNodes},
	{path: "nodes/:node", open: monitors, get: showNode},
	{path: "aliveness-test/:vhost", open: vhostUsers, get: checkAliveness},
	{path: "healthchecks/node", open: anyUser, get: healthy},
	{path: "health/checks/alarms", open: anyUser, get: checkAlarms("in the cluster")},
	{path: "health/checks/local-alarms", open: anyUser, get: checkAlarms("on the node")},
	{path: "health/checks/port-listener/:port", open: anyUser, get: checkPort},
	{path: "health/checks/protocol-listener/:protocols", open: anyUser, get: checkProtocols},
	{path: "health/checks/virtual-hosts", open: anyUser, get: healthy},
	{path: "health/checks/node-is-quorum-critical", open: anyUser, get: checkQuorum},
	{path: "health/checks/is-in-service", get: healthy},
	{path: "health/checks/ready-to-serve-clients", get: healthy},
	{path: "health/checks/below-node-connection-limit", get: healthy},

	{path: "vhosts", open: anyUser, get: listVhosts},
	{path: "vhosts/:vhost", open: administrators, get: showVhost, put: putVhost, delete: deleteVhost},
	{path: "vhosts/:vhost/permissions", open: administrators, get: listPermissions},
	{path: "vhosts/:vhost/connections", open: vhostUsers, get: listConnections},
	{path: "vhosts/:vhost/channels", open: vhostUsers, get: listChannels},
	{path: "users", open: administrators, get: listUsers},
	{path: "users/without-permissions", open: administrators, get: listUsersWithoutPermissions},
	{path: "users/bulk-delete", open: administrators, post: deleteUsers},
	{path: "users/:user", open: administrators, get: showUser, put: putUser, delete: deleteUser},
	{path: "users/:user/permissions", open: administrators, get: listPermissions},
	{path: "permissions", open: administrators, get: listPermissions},
	{path: "permissions/:vhost/:user", open: administrators, get: showPermission, put: putPermission, delete: deletePermission},

	{path: "policies", open: vhostUsers, get: ordinary.list},
	{path: "policies/:vhost", open: vhostUsers, get: ordinary.list},
	{path: "policies/:vhost/:name", open: policymakers, get: ordinary.show, put: ordinary.put, delete: ordinary.delete},
	{path: "operator-policies", open: vhostUsers, get: operator.list},
	{path: "operator-policies/:vhost", open: vhostUsers, get: operator.list},
	{path: "operator-policies/:vhost/:name", open: administrators, get: operator.show, put: operator.put, delete: operator.delete},
	{path: "definitions", open: administrators, get: exportAll, post: importDefinitions, bodyMax: largeBodyMax},
	{path: "definitions/:vhost", open: administrators, get: exportVhost, post: importDefinitions, bodyMax: largeBodyMax},

	{path: "queues", open: vhostUsers, get: listQueues},
	{path: "queues/detailed", open: vhostUsers, get: listQueues},
	{path: "queues/:vhost", open: vhostUsers, get: listQueues},
	{path: "queues/:vhost/:queue", open: vhostUsers, get: showQueue, put: putQueue, delete: deleteQueue},
	{path: "queues/:vhost/:queue/contents", open: vhostUsers, delete: purgeQueue},
	{path: "queues/:vhost/:queue/get", open: vhostUsers, post: getMessages},
	{path: "queues/:vhost/:queue/bindings", open: vhostUsers, get: listBindingsToQueue},
	{path: "exchanges", open: vhostUsers, get: listExchanges},
	{path: "exchanges/:vhost", open: vhostUsers, get: listExchanges},
	{path: "exchanges/:vhost/:exchange", open: vhostUsers, get: showExchange, put: putExchange, delete: deleteExchange},
	{path: "exchanges/:vhost/:exchange/publish", open: vhostUsers, post: publish, bodyMax: largeBodyMax},
	{path: "exchanges/:vhost/:exchange/bindings/source", open: vhostUsers, get: listBindingsFromExchange},
	{path: "exchanges/:vhost/:exchange/bindings/destination", open: vhostUsers, get: listBindingsToExchange},
	{path: "bindings", open: vhostUsers, get: listBindings},
	{path: "bindings/:vhost", open: vhostUsers, get: listBindings},
	{path: "bindings/:vhost/e/:exchange/q/:queue", open: vhostUsers, get: listBindingsBetween, post: bind},
	{path: "bindings/:vhost/e/:exchange/e/:destination", open: vhostUsers, get: listBindingsBetween, post: bind},
	{path: "bindings/:vhost/e/:exchange/q/:queue/:key", open: vhostUsers, get: showBinding, delete: unbind},
	{path: "bindings/:vhost/e/:exchange/e/:destination/:key", open: vhostUsers, get: showBinding, delete: unbind},

	{path: "connections", open: anyUser, get: listConnections},
	{path: "connections/username/:user", open: owners, get: listConnectionsOfUser, delete: closeConnections},
	{path: "connections/:connection", open: owners, get: showConnection, delete: closeConnections},
	{path: "connections/:connection/channels", open: owners, get: listChannels},
	{path: "channels", open: anyUser, get: listChannels},
	{path: "channels/:channel", open: owners, get: showChannel},
	{path: "consumers", open: anyUser, get: listConsumers},
	{path: "consumers/:vhost", open: anyUser, get: listConsumers},

	// None of these can be made here, but tests list them to clean up.
	{path: "topic-permissions", open: administrators, get: listNothing},
	{path: "parameters", open: policymakers, get: listNothing},
	{path: "vhost-limits", open: anyUser, get: listNothing},
	{path: "user-limits", open: anyUser, get: listNothing},
}

// unmodelled has the words that mark the other routes of RabbitMQ and its plugins.
var unmodelled = []string{
	"actions", "all-configuration", "auth", "config", "deletion", "deprecated-features", "extensions", "feature-flags",
	"federation-links", "global-parameters", "health", "healthchecks", "login", "memory", "parameters", "quorum", "rebalance",
	"reset", "sessions", "shovels", "start", "stream", "topic-permissions", "traces", "user-limits", "vhost-limits",
}

// findRoute takes a path that is still escaped, since a name may hold a slash.
func findRoute(path string) (*route, map[string]string, error) {
	rest, underAPI := strings.CutPrefix(strings.TrimSuffix(path, "/"), "/api/")
	parts := strings.Split(rest, "/")
	for i := range routes {
		if names, matches := routes[i].match(parts); underAPI && matches {
			return &routes[i], names, nil
		}
	}
	if underAPI && slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(unmodelled, part) }) {
		return nil, nil, notModelled("this part of the management API")
	}
	return nil, nil, failure(http.StatusNotFound, "Object Not Found", "no such route; in a name, write / as %2F")
}

func (r *route) match(parts []string) (names map[string]string, matches bool) {
	if strings.Count(r.path, "/")+1 != len(parts) {
		return nil, false
	}
	names = map[string]string{}
	for i, wanted := range strings.Split(r.path, "/") {
		// The server has refused any bad escape.
		part, _ := url.PathUnescape(parts[i])
		if name, isOpen := strings.CutPrefix(wanted, ":"); isOpen {
			if part == "amq.default" && (name == "exchange" || name == "destination") {
				part = ""
			}
			names[name] = part
		} else if part != wanted {
			return nil, false
		}
	}
	return names, true
}

// handlerFor lets a route's get say whether a put makes something new, and whether a delete has anything to delete.
func (r *route) handlerFor(method string) (handler, error) {
	missing := func(call *request) bool {
		if r.get == nil {
			return false
		}
		_, err := r.get(call)
		return errors.Is(err, errNotFound)
	}
	switch {
	case r.get != nil && (method == http.MethodGet || method == http.MethodHead):
		return func(call *request) (any, error) {
			answer, err := r.get(call)
			if one, isOne := answer.(object); isOne && one["items"] == nil {
				answer = call.columnsOf(one)
			}
			return answer, err
		}, nil
	case r.put != nil && method == http.MethodPut:
		return func(call *request) (any, error) {
			isNew := missing(call)
			if _, err := r.put(call); err != nil || !isNew {
				return nil, err
			}
			return nil, &reply{status: http.StatusCreated}
		}, nil
	case r.post != nil && method == http.MethodPost:
		return r.post, nil
	case r.delete != nil && method == http.MethodDelete:
		return func(call *request) (any, error) {
			if missing(call) {
				return nil, errNotFound
			}
			return r.delete(call)
		}, nil
	case method == http.MethodOptions:
		return nil, &reply{status: http.StatusOK, header: r.allow()}
	}
	return nil, &reply{status: http.StatusMethodNotAllowed, header: r.allow()}
}

func (r *route) allow() [2]string {
	var methods string
	for i, h := range []handler{r.get, r.put, r.post, r.delete} {
		if h != nil {
			methods += []string{"HEAD, GET, ", "PUT, ", "POST, ", "DELETE, "}[i]
		}
	}
	return [2]string{"Allow", methods + "OPTIONS"}
}
