package explore

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

// A recording keeps so many events, and so much of each body.
const mostEvents, keptBody = 200_000, 1024

// Recording gathers the history of a run as the clients' sockets saw it. It is safe for concurrent use.
type Recording struct {
	mu      sync.Mutex
	history history.History
	stopped bool
}

// Add takes the next event. One that dials may have the connection's name as its text.
func (r *Recording) Add(event history.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped || len(r.history.Events) >= mostEvents {
		return
	}
	if event.Kind == history.Dialed {
		r.history.AddConn(event.At, cmp.Or(event.Text, fmt.Sprint("connection ", event.Conn)))
		return
	}
	if content := event.Content; content != nil {
		// The name is kept as the event's text, since it may depend on all of the body.
		if event.Text = history.MessageName(&content.Properties, content.Body); len(content.Body) > keptBody {
			event.Content = &wire.Content{Properties: content.Properties, Body: fmt.Appendf(nil, "%s... %d bytes", content.Body[:keptBody], len(content.Body))}
		}
	}
	r.history.Add(event)
}

// Stop returns the history, to which nothing more is added.
func (r *Recording) Stop() *history.History {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopped = true
	return &r.history
}
