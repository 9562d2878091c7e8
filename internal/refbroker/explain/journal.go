package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/text"
)

const (
	// KeptEvents and KeptFindings are how many of the latest a [Journal] keeps. Findings count for each effect apart,
	// so that a backlog of late messages does not push a loss out.
	KeptEvents, KeptFindings = 10_000, 1000
	longestEvent             = 1000
	// wallSlack is how long a message may wait on a real clock before that is a finding.
	wallSlack = 100 * time.Millisecond
)

// Journal keeps the latest events and findings of a running broker. It is safe for concurrent use.
type Journal struct {
	defects Defects
	print   func(line string)

	mu        sync.Mutex
	explainer *explainer
	// count numbers events and findings in one series.
	count    uint64
	events   []Entry
	findings map[Effect][]Numbered
}

// Entry is an event in words that are safe in a terminal.
type Entry struct {
	Number uint64
	At     time.Duration
	Kind   history.Kind
	// Conn is the socket's number, or 0 for the broker itself.
	Conn int
	Text string
	// unworded stands in for Text until somebody asks, since most events are never read and words take time.
	unworded *history.Event
}

// Numbered is a finding with its place among the events. One that is still going on has none.
type Numbered struct {
	Number uint64
	Finding
}

// NewJournal returns an empty journal. If print is set, it is given a line for each event and finding, and must not block.
func NewJournal(defects Defects, print func(line string)) *Journal {
	j := &Journal{defects: defects, print: print}
	j.reset()
	return j
}

func (j *Journal) reset() {
	j.explainer, j.events, j.findings = newExplainer(wallSlack, j.defects, j.addFinding), nil, map[Effect][]Numbered{}
}

// Take adds the next event. A [history.Step] stands for a new broker, and empties the journal.
func (j *Journal) Take(event history.Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if event.Kind == history.Step {
		j.reset()
	}
	if note := event.Note; note == nil || note.Kind != history.Depth {
		j.count++
		entry := Entry{Number: j.count, At: event.At, Kind: event.Kind, Conn: event.Conn}
		if j.print == nil && isSmall(event) {
			entry.unworded = &event
		} else {
			entry.Text = describe(event)
		}
		if note != nil {
			entry.Conn = note.Conn
		}
		if j.events = latest(j.events, entry, KeptEvents); j.print != nil {
			j.print(entry.String())
		}
	}
	j.explainer.take(event)
}

func (j *Journal) addFinding(f Finding) {
	j.count++
	if j.findings[f.Effect] = latest(j.findings[f.Effect], Numbered{j.count, f}, KeptFindings); j.print != nil {
		j.print(traceLine(f))
	}
}

// latest appends to a list that forgets its start. Append moves what is left of it, so the memory is freed too.
func latest[T any](list []T, item T, most int) []T {
	return append(list[max(len(list)+1-most, 0):], item)
}

// isSmall picks the frequent events that can be kept whole in little memory.
func isSmall(event history.Event) bool {
	if content := event.Content; content != nil {
		return len(content.Headers) == 0 && len(content.Body) <= longestEvent
	}
	_, isAck := event.Method.(*wire.BasicAck)
	return isAck || event.Note != nil
}

func describe(event history.Event) (words string) {
	switch event.Kind {
	case history.Sent, history.Received:
		words = event.Command.String()
	case history.Step:
		words = text.Line(event.Text)
	default:
		words = event.String()
	}
	if len(words) > longestEvent {
		return strings.ToValidUTF8(words[:longestEvent], "") + "..."
	}
	return words
}

// String gives the line that a trace has for the event.
func (e Entry) String() string {
	who, arrow := "broker", "--"
	switch e.Kind {
	case history.Sent:
		arrow = "->"
	case history.Received:
		arrow = "<-"
	}
	if e.Conn != 0 {
		who = fmt.Sprint("c", e.Conn)
	}
	return fmt.Sprintf("%11.6f %s %s %s", e.At.Seconds(), who, arrow, e.Text)
}

func traceLine(f Finding) string { return fmt.Sprintf("%11.6f why %v", f.At.Seconds(), f) }

// Events returns those kept that have a number above after.
func (j *Journal) Events(after uint64) []Entry {
	j.mu.Lock()
	events := slices.DeleteFunc(slices.Clone(j.events), func(e Entry) bool { return e.Number <= after })
	j.mu.Unlock()
	for i, e := range events {
		if e.unworded != nil {
			events[i].Text, events[i].unworded = describe(*e.unworded), nil
		}
	}
	return events
}

// Findings returns those kept that have a number above after, and then what is still going on now.
func (j *Journal) Findings(after uint64, now time.Duration) (findings []Numbered) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, kept := range j.findings {
		findings = append(findings, kept...)
	}
	findings = slices.DeleteFunc(findings, func(f Numbered) bool { return f.Number <= after })
	slices.SortFunc(findings, func(a, b Numbered) int { return cmp.Compare(a.Number, b.Number) })
	for _, f := range j.ongoing(now) {
		findings = append(findings, Numbered{Finding: f})
	}
	return findings
}

// PrintOngoing ends a trace with what is still going on now.
func (j *Journal) PrintOngoing(now time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, f := range j.ongoing(now) {
		j.print(traceLine(f))
	}
}

func (j *Journal) ongoing(now time.Duration) []Finding {
	findings := j.explainer.ongoing(now)
	return findings[:min(len(findings), KeptFindings)]
}
