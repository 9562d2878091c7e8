// Package control is the HTTP API by which a test in any language drives a served broker: its clock, faults and alarms.
//
// Every answer is JSON, and a failure is {"error": "..."}. The API has no login. It refuses web pages.
package control

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/conform/conform/internal/refbroker/server"
	"github.com/conform/conform/internal/text"
)

// route is one method on one path. It answers with a value to encode.
type route struct {
	pattern    string
	parameters []string
	answer     func(*server.Server, *http.Request) (any, error)
}

var routes = []route{
	{"GET /clock", nil, readClock},
	{"POST /clock/advance", []string{"by"}, advanceClock},
	{"GET /queues", nil, listQueues},
	{"GET /queues/{name}", []string{"vhost"}, showQueue},
	{"GET /queues/{name}/messages", []string{"vhost", "limit"}, listMessages},
	{"GET /connections", nil, listConnections},
	{"GET /events", []string{"after"}, listEvents},
	{"GET /explanations", []string{"after"}, listExplanations},
	{"GET /faults", nil, listFaults},
	{"POST /faults", nil, armFaults},
	{"DELETE /faults", nil, clearFaults},
	{"POST /alarms/{resource}", nil, setAlarm},
	{"DELETE /alarms/{resource}", nil, setAlarm},
	{"POST /crash", nil, crash},
	{"POST /restart", nil, restart},
	{"POST /reset", nil, reset},
}

// refusal is an error with its HTTP status. Any other error is a bad request.
type refusal struct {
	status int
	reason string
}

func (r refusal) Error() string { return r.reason }

// Handler serves the API. Requests must name an IP address, localhost or one of hosts.
func Handler(broker *server.Server, hosts []string) http.Handler {
	mux := http.NewServeMux()
	methods := map[string][]string{}
	var patterns []string
	for _, route := range routes {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := route.checkParameters(r); err != nil {
				respond(w, nil, err)
				return
			}
			answer, err := route.answer(broker, r)
			respond(w, answer, err)
		})
		method, path, _ := strings.Cut(route.pattern, " ")
		methods[path], patterns = append(methods[path], method), append(patterns, route.pattern)
	}
	for path, allowed := range methods {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Allow", strings.Join(allowed, ", "))
			respond(w, nil, refusal{http.StatusMethodNotAllowed, "use " + strings.Join(allowed, " or ")})
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		respond(w, nil, refusal{http.StatusNotFound, "no such route; choose from " + strings.Join(patterns, ", ")})
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := RefuseWebPages(r, hosts); err != nil {
			respond(w, nil, err)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func (route route) checkParameters(r *http.Request) error {
	for _, name := range slices.Sorted(maps.Keys(r.URL.Query())) {
		if !slices.Contains(route.parameters, name) {
			return fmt.Errorf("unknown parameter %q%s", name, text.Suggest(name, route.parameters))
		}
	}
	return nil
}

func respond(w http.ResponseWriter, answer any, err error) {
	status := http.StatusOK
	if err != nil {
		refused := refusal{http.StatusBadRequest, err.Error()}
		errors.As(err, &refused)
		status, answer = refused.status, map[string]string{"error": refused.reason}
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer)
}
