package control

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/conform/conform/internal/refbroker/server"
	"github.com/conform/conform/internal/target/fault"
	"github.com/conform/conform/internal/text"
)

const (
	maxRequestSize = 1 << 20
	// A listing copies messages while every client waits.
	defaultMessages, mostMessages = "100", 10_000
)

// done is the answer of a route that has nothing to tell.
var done = struct{}{}

type clock struct {
	Mode      string    `json:"mode"`
	Now       time.Time `json:"now"`
	ElapsedMS int64     `json:"elapsed_ms"`
}

func clockOf(t server.Time) clock {
	mode := "real"
	if t.Manual {
		mode = "manual"
	}
	return clock{mode, t.Now.UTC(), t.Elapsed.Milliseconds()}
}

func readClock(broker *server.Server, _ *http.Request) (any, error) {
	return clockOf(broker.Time()), nil
}

func advanceClock(broker *server.Server, r *http.Request) (any, error) {
	by, err := time.ParseDuration(r.URL.Query().Get("by"))
	if err != nil {
		return nil, errors.New(`"by" must be a duration such as 500ms, 90s or 1h30m`)
	}
	now, err := broker.Advance(r.Context(), by)
	if errors.Is(err, server.ErrRealClock) {
		err = refusal{http.StatusConflict, err.Error() + "; start it with --clock manual"}
	}
	return clockOf(now), err
}

func listQueues(broker *server.Server, _ *http.Request) (any, error) {
	queues := broker.Queues()
	for _, queue := range queues {
		makeEncodable(queue.Arguments)
	}
	return queues, nil
}

func queueOf(r *http.Request) (vhost, name string, missing error) {
	vhost, name = cmp.Or(r.URL.Query().Get("vhost"), "/"), r.PathValue("name")
	return vhost, name, refusal{http.StatusNotFound, fmt.Sprintf("no queue %q in vhost %q", name, vhost)}
}

func showQueue(broker *server.Server, r *http.Request) (any, error) {
	vhost, name, missing := queueOf(r)
	queue, exists := server.FindQueue(broker.Queues(), vhost, name)
	if !exists {
		return nil, missing
	}
	makeEncodable(queue.Arguments)
	return queue, nil
}

func listMessages(broker *server.Server, r *http.Request) (any, error) {
	limit, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("limit"), defaultMessages))
	if err != nil || limit < 1 || limit > mostMessages {
		return nil, fmt.Errorf(`"limit" must be a number from 1 to %d`, mostMessages)
	}
	vhost, name, missing := queueOf(r)
	messages, exists := broker.Messages(vhost, name, limit)
	if !exists {
		return nil, missing
	}
	return encodableMessages(messages), nil
}

func listConnections(broker *server.Server, _ *http.Request) (any, error) {
	return broker.Connections(), nil
}

type faultStatus struct {
	Fault  string `json:"fault"`
	Seen   int    `json:"seen"`
	Fired  int    `json:"fired"`
	Missed string `json:"missed,omitempty"`
}

func listFaults(broker *server.Server, _ *http.Request) (any, error) {
	statuses := []faultStatus{}
	for _, status := range broker.Faults() {
		if status.Fired > 0 {
			status.Missed = ""
		}
		statuses = append(statuses, faultStatus{status.Spec.String(), status.Seen, status.Fired, status.Missed})
	}
	return statuses, nil
}

func armFaults(broker *server.Server, r *http.Request) (any, error) {
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxRequestSize))
	if err != nil {
		return nil, refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body could not be read, or is over %d bytes", maxRequestSize)}
	}
	faults, err := parseFaults(body)
	if err == nil {
		err = broker.Arm(faults...)
	}
	if err != nil {
		return nil, err
	}
	return listFaults(broker, r)
}

// parseFaults reads one fault or a list of them, in JSON or in the YAML of a scenario file.
func parseFaults(body []byte) ([]fault.Spec, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(body, &document); err != nil {
		return nil, err
	}
	if len(document.Content) == 0 {
		return nil, errors.New(`the body must be a fault, such as {"do": "reset", "after": "basic.publish"}, or a list of them`)
	}
	strict := yaml.NewDecoder(bytes.NewReader(body))
	strict.KnownFields(true)
	faults := make([]fault.Spec, 1)
	if document.Content[0].Kind == yaml.SequenceNode {
		err := strict.Decode(&faults)
		return faults, err
	}
	return faults, strict.Decode(&faults[0])
}

func clearFaults(broker *server.Server, _ *http.Request) (any, error) {
	broker.Heal(true)
	return done, nil
}

func setAlarm(broker *server.Server, r *http.Request) (any, error) {
	resource := r.PathValue("resource")
	if resource != "memory" && resource != "disk" {
		return nil, refusal{http.StatusNotFound, fmt.Sprintf("no alarm %q%s", resource, text.Suggest(resource, []string{"memory", "disk"}))}
	}
	broker.SetAlarm(resource == "disk", r.Method == http.MethodPost)
	return done, nil
}

func crash(broker *server.Server, _ *http.Request) (any, error) {
	broker.Crash()
	return done, nil
}

func restart(broker *server.Server, _ *http.Request) (any, error) {
	broker.Restart()
	return done, nil
}

func reset(broker *server.Server, _ *http.Request) (any, error) { return done, broker.Reset() }
