package control

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/conform/conform/internal/refbroker/server"
)

type event struct {
	Number     uint64  `json:"number"`
	AtMS       float64 `json:"at_ms"`
	Kind       string  `json:"kind"`
	Connection int     `json:"connection,omitempty"`
	Text       string  `json:"text"`
}

type explanation struct {
	Number  uint64  `json:"number,omitempty"`
	Ongoing bool    `json:"ongoing,omitempty"`
	AtMS    float64 `json:"at_ms"`
	Effect  string  `json:"effect"`
	Message string  `json:"message,omitempty"`
	Queue   string  `json:"queue,omitempty"`
	Text    string  `json:"text"`
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func afterOf(r *http.Request) (uint64, error) {
	after, err := strconv.ParseUint(cmp.Or(r.URL.Query().Get("after"), "0"), 10, 64)
	if err != nil {
		return 0, errors.New(`"after" must be the number of an event or explanation`)
	}
	return after, nil
}

func listEvents(broker *server.Server, r *http.Request) (any, error) {
	after, err := afterOf(r)
	if err != nil {
		return nil, err
	}
	events := []event{}
	for _, e := range broker.Events(after) {
		events = append(events, event{e.Number, milliseconds(e.At), e.Kind.String(), e.Conn, e.Text})
	}
	return events, nil
}

func listExplanations(broker *server.Server, r *http.Request) (any, error) {
	after, err := afterOf(r)
	if err != nil {
		return nil, err
	}
	explanations := []explanation{}
	for _, f := range broker.Findings(after) {
		explanations = append(explanations, explanation{f.Number, f.Number == 0, milliseconds(f.At), string(f.Effect), f.Message, f.Queue, f.String()})
	}
	return explanations, nil
}
