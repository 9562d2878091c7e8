// Package explain says in words why messages on the reference broker were late, lost or delivered again.
//
// Most timing surprises are a broker working as designed. A [Finding] is one such thing that happened to one message,
// read from the broker's notes and the frames around them. [History] explains a finished run, and a [Journal] a broker
// that goes on running.
package explain

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/text"
)

// Effect is what a finding meant for its message.
type Effect string

// The effects.
const (
	Lost Effect = "lost"
	Late Effect = "late"
	// Again is a message that a consumer may get once more.
	Again Effect = "again"
	// Moved is a message that was dead-lettered, or returned to its publisher.
	Moved Effect = "moved"
	// Ended is the end of a connection, channel, consumer or queue that its client did not ask for.
	Ended Effect = "ended"
	// Defect is a point at which RabbitMQ is known to go wrong, and the reference broker does not.
	Defect Effect = "defect"
)

// Defects describes a defect of RabbitMQ by its id, or gives "" if the release in question does not have it. Without
// one, findings only name the defect.
type Defects func(id string) string

// Finding is one thing that happened. Its texts come from clients, and are not yet safe in a terminal.
type Finding struct {
	At     time.Duration
	Effect Effect
	// Message is a [history.MessageName]. Without one, the finding is about Queue, or else Connection.
	Message, Queue, Connection string
	// Cause is the same for findings that are alike, and What tells this one.
	Cause, What string
}

// String gives one line that is safe in a terminal, without the time.
func (f Finding) String() string {
	subject := f.Message + f.Queue
	switch {
	case subject == "":
		subject = f.Connection
	case f.Message != "" && f.Queue != "":
		subject = f.Message + " in " + f.Queue
	}
	return text.Line(subject + ": " + f.What)
}

// Findings explains a history, in order of time. It ends with what was still held when the history ended. One that is
// nil or has no notes, as that of a real broker, has no findings.
func Findings(h *history.History, defects Defects) (findings []Finding) {
	if h == nil {
		return nil
	}
	e := newExplainer(time.Millisecond, defects, func(f Finding) { findings = append(findings, f) })
	names := h.Conns()
	for _, event := range h.Events {
		if event.Kind == history.Dialed && event.Conn <= len(names) {
			event.Text = names[event.Conn-1]
		}
		e.take(event)
	}
	if !e.sawNotes {
		return nil
	}
	return append(findings, e.ongoing(h.Events[len(h.Events)-1].At)...)
}

// History gives the [Lines] of a history's findings, with the prefix taken off names.
func History(h *history.History, prefix string, defects Defects) []string {
	lines := Lines(Findings(h, defects))
	for i, line := range lines {
		lines[i] = strings.ReplaceAll(line, prefix, "")
	}
	return lines
}

// shownPerCause is how many findings with one cause in one queue are given in full.
const shownPerCause = 3

// Lines gives each finding with its time. Those with the same cause in the same queue are cut short after the first few.
func Lines(findings []Finding) (lines []string) {
	type group struct{ queue, cause string }
	total, seen, last := map[group]int{}, map[group]int{}, map[group]time.Duration{}
	for _, f := range findings {
		total[group{f.Queue, f.Cause}]++
		last[group{f.Queue, f.Cause}] = f.At
	}
	for _, f := range findings {
		g := group{f.Queue, f.Cause}
		seen[g]++
		switch more := total[g] - shownPerCause; {
		case seen[g] <= shownPerCause || more == 1:
		case seen[g] == shownPerCause+1:
			f.Message, f.What = fmt.Sprint(more, " more"), fmt.Sprintf("%s, up to %s", f.Cause, ms(last[g]))
		default:
			continue
		}
		lines = append(lines, fmt.Sprintf("%10s  %v", ms(f.At), f))
	}
	return lines
}

// ms gives a time in the unit in which TTLs are written.
func ms(d time.Duration) string {
	return strconv.FormatFloat(float64(d.Round(100*time.Microsecond))/float64(time.Millisecond), 'f', -1, 64) + " ms"
}
