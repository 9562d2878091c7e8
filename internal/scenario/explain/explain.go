// Package explain says in words why the messages of a simulated run were late or vanished.
//
// Most timing surprises are a broker working as designed. A finding is one such thing that happened to one message,
// read from the broker's notes and the frames around them. Findings with the same cause in the same queue are cut
// short after the first few.
package explain

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/text"
)

// shownPerCause is how many findings with one cause in one queue are given in full.
const shownPerCause = 3

// History returns one line for each finding, in order of time and safe in a terminal. The prefix is taken off names.
// A history that is nil or has no notes, as that of a real broker, has no findings.
func History(h *history.History, prefix string) []string {
	if h == nil {
		return nil
	}
	e := newExplainer(h)
	for i := range h.Events {
		e.take(&h.Events[i])
	}
	if !e.sawNotes {
		return nil
	}
	e.finish(h.Events[len(h.Events)-1].At)
	lines := summarize(e.findings)
	for i, line := range lines {
		lines[i] = text.Line(strings.ReplaceAll(line, prefix, ""))
	}
	return lines
}

type finding struct {
	at             time.Duration
	message, queue string
	// cause groups findings, and what tells this one.
	cause, what string
}

func (f finding) String() string {
	subject := f.message
	switch {
	case f.message == "":
		subject = f.queue
	case f.queue != "":
		subject += " in " + f.queue
	}
	return fmt.Sprintf("%10s  %s: %s", ms(f.at), subject, f.what)
}

func summarize(findings []finding) (lines []string) {
	type group struct{ queue, cause string }
	total, seen, last := map[group]int{}, map[group]int{}, map[group]time.Duration{}
	for _, f := range findings {
		total[group{f.queue, f.cause}]++
		last[group{f.queue, f.cause}] = f.at
	}
	for _, f := range findings {
		g := group{f.queue, f.cause}
		seen[g]++
		switch more := total[g] - shownPerCause; {
		case seen[g] <= shownPerCause || more == 1:
			lines = append(lines, f.String())
		case seen[g] == shownPerCause+1:
			f.message, f.what = fmt.Sprint(more, " more"), fmt.Sprintf("%s, up to %s", f.cause, ms(last[g]))
			lines = append(lines, f.String())
		}
	}
	return lines
}

// ms gives a time in the unit in which TTLs are written.
func ms(d time.Duration) string {
	return strconv.FormatFloat(float64(d.Round(100*time.Microsecond))/float64(time.Millisecond), 'f', -1, 64) + " ms"
}
