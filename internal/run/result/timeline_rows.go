package result

import (
	"slices"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

// How many events a timeline keeps.
const (
	// Excerpt is for one failure among many.
	Excerpt = 1_000
	// Whole is for a report of one case.
	Whole = 100_000
)

// longestText bounds a row, since a peer chooses the size of its tables.
const longestText = 2_000

// NewTimeline draws up to limit events of a history: those around the offending one, or the last ones if that is -1.
// It returns nil if there are none.
func NewTimeline(h *history.History, offending, limit int) *Timeline {
	if h == nil || len(h.Events) == 0 {
		return nil
	}
	end := len(h.Events)
	if offending >= 0 {
		// The cause lies before the offence, so most of the room goes there.
		end = min(end, max(limit, offending+1+limit/10))
	}
	start := max(0, end-limit)
	t := &Timeline{Lanes: slices.Clone(h.Conns()), Before: start, After: len(h.Events) - end}
	for i := start; i < end; i++ {
		row := rowOf(h.Events[i])
		row.Offending = i == offending
		t.Events = append(t.Events, row)
	}
	return t
}

// MarkMissing is for a failure in which nothing came. The event that was marked is then only where the wait ended,
// so the mark moves to a row of its own that says what was wanted.
func MarkMissing(t *Timeline, wanted string) {
	if t == nil {
		return
	}
	at := slices.IndexFunc(t.Events, func(event Event) bool { return event.Offending })
	if at < 0 {
		at = len(t.Events) - 1
	}
	last := &t.Events[at]
	last.Offending = false
	t.Events = slices.Insert(t.Events, at+1, Event{At: last.At, Kind: "missing", Step: last.Step, Text: wanted, Offending: true})
}

func rowOf(event history.Event) Event {
	row := Event{At: event.At, Kind: event.Kind.String(), Lane: event.Conn, Step: event.Step, Text: event.Text}
	switch {
	case event.Note != nil && event.Note.Kind == history.Depth:
		row.Kind, row.Depth = "depth", &Depth{Queue: event.Note.Queue, Ready: event.Note.Ready, Unacked: event.Note.Unacked}
	case event.Note != nil:
		row.Text = event.Note.String()
	case event.Method != nil:
		row.Text = event.Command.String()
	}
	// On a real broker these replies are all that can be known of a queue's depth.
	if declared, ok := event.Method.(*wire.QueueDeclareOk); ok {
		row.Depth = &Depth{Queue: declared.Queue, Ready: int(declared.MessageCount)}
	}
	if len(row.Text) > longestText {
		row.Text = row.Text[:longestText] + "..."
	}
	return row
}
