package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

// mostStays bounds the memory for a deep backlog. Past it, the waits of the messages so far go unexplained.
const mostStays = 100_000

// stay is one message's time in one queue, until it dies or reaches a client.
type stay struct {
	place
	serial     int
	since, due time.Duration
	// found is the queue as the message found it, if it could not go straight to a consumer.
	found *depth
	over  bool
}

// depth is what a [history.Depth] note says.
type depth struct {
	at                        time.Duration
	ready, unacked, consumers int
	obstacle                  string
}

type queue struct {
	name  string
	depth depth
	// attendedAt is when the queue last went from having no consumer to having one, and deserted whether it has none again.
	attendedAt, desertedAt time.Duration
	deserted               bool
	// waiting has the stays that are not over, by message and in order of arrival.
	waiting map[string][]*stay
	// arrivals are the stays that began after the last note of the depth.
	arrivals []*stay
	// letters has, for each message that is being dead-lettered to here, the queues that it died in.
	letters map[string][]string
	// favoured is the latest delivery that had a priority.
	favoured struct {
		*stay
		priority uint8
	}
}

func (e *explainer) queue(name string) *queue {
	if e.queues[name] == nil {
		e.queues[name] = &queue{name: name, waiting: map[string][]*stay{}, letters: map[string][]string{}}
	}
	return e.queues[name]
}

func (e *explainer) enter(n *history.Note) {
	if e.stays == mostStays {
		for _, q := range e.queues {
			q.waiting, q.arrivals = map[string][]*stay{}, nil
		}
		e.stays = 0
	}
	e.serial++
	e.stays++
	q, s := e.queue(n.Queue), &stay{place: place{n.Queue, n.Message}, serial: e.serial, since: n.At, due: n.Due}
	q.arrivals, q.waiting[s.message] = append(q.arrivals, s), append(q.waiting[s.message], s)
}

// leave ends the oldest stay of a message with the name, if there is one.
func (e *explainer) leave(from place) *stay {
	q := e.queues[from.queue]
	if q == nil {
		return nil
	}
	s := shift(q.waiting, from.message)
	if s != nil {
		s.over = true
		e.stays--
	}
	return s
}

func (q *queue) staysInOrder() (stays []*stay) {
	for _, alike := range q.waiting {
		stays = append(stays, alike...)
	}
	slices.SortFunc(stays, func(a, b *stay) int { return a.serial - b.serial })
	return stays
}

// withSoleConsumer returns the stays of messages that must be on their way to the queue's one consumer.
func (q *queue) withSoleConsumer() []*stay {
	if q.depth.consumers != 1 || q.depth.ready+q.depth.unacked > 0 {
		return nil
	}
	return q.staysInOrder()
}

// measure learns from the counts which of the newest arrivals found no consumer to take them.
func (q *queue) measure(n *history.Note) {
	now := depth{n.At, n.Ready, n.Unacked, n.Consumers, n.Reason}
	for i, s := range q.arrivals {
		if found := now; found.ready >= len(q.arrivals)-i {
			found.ready -= len(q.arrivals) - i
			s.found = &found
		}
	}
	switch {
	case q.depth.consumers == 0 && now.consumers > 0:
		q.attendedAt, q.deserted = n.At, false
	case q.depth.consumers > 0 && now.consumers == 0:
		q.desertedAt, q.deserted = n.At, true
	}
	q.depth, q.arrivals = now, nil
}

// delivered explains a delivery that waited in its queue or was slow on its way.
func (e *explainer) delivered(c *conn, from place, content *wire.Content) {
	s := e.leave(from)
	if s == nil {
		return
	}
	q := e.queues[from.queue]
	// A message that went straight to its consumer ends without a new depth.
	if last := len(q.arrivals) - 1; last >= 0 && q.arrivals[last] == s {
		q.arrivals = nil
	}
	cause, why := e.slowness(c, &c.largeIn, passage{from.message, len(content.Body), e.now}, s.since)
	if s.found != nil && e.now-s.since > c.roundTrip/2+e.slack {
		queued, waited := q.obstacle(s, content.Priority)
		if cause == "" {
			cause = queued
		}
		why = strings.TrimSuffix(waited+"; "+why, "; ")
	}
	if content.Priority > 0 && (q.favoured.stay == nil || s.serial > q.favoured.serial) {
		q.favoured.stay, q.favoured.priority = s, content.Priority
	}
	if cause != "" {
		e.tell(Late, from.message, q.name, cause, fmt.Sprintf("reached %v %s after it entered the queue: %s", c, ms(e.now-s.since), why))
	}
}

// obstacle says why a message that had to wait did.
func (q *queue) obstacle(s *stay, priority uint8) (cause, why string) {
	cause, why = "waited for a consumer", "the queue had no consumer until "+ms(q.attendedAt)
	if s.found.consumers > 0 && (q.attendedAt <= s.since || q.desertedAt < s.since) {
		cause = "waited for a consumer with room"
		why = fmt.Sprintf("no consumer had room (%s with %d unacked)", english.Plural(s.found.consumers, "consumer", ""), s.found.unacked)
		if s.found.obstacle != "" {
			why += ", as " + s.found.obstacle
		}
	}
	if s.found.ready > 0 {
		why += fmt.Sprintf(", and it found %d waiting", s.found.ready)
	}
	if first := q.favoured; first.stay != nil && first.serial > s.serial && first.priority > priority {
		why += fmt.Sprintf("; %s came later and went first, with priority %d", first.message, first.priority)
	}
	return cause, why
}

func (e *explainer) stillHeld(q *queue, at time.Duration, add func(Finding)) {
	var head *stay
	for _, s := range q.staysInOrder() {
		switch {
		case q.depth.ready == 0:
		case head == nil && (s.due == 0 || s.due >= at):
			head = s
		case head != nil && s.due != 0 && s.due < at:
			add(Finding{
				Message: s.message, Queue: q.name, Cause: "overdue behind the head",
				What: fmt.Sprintf("due at %s, still held behind %s (only the head of a queue expires)", ms(s.due), head.message),
			})
		}
	}
	// The acks of deliveries that have only just gone out may be on their way.
	if at-q.depth.at <= e.longestTrip+e.slack {
		return
	}
	if q.depth.unacked > 0 {
		what := english.Plural(q.depth.unacked, "message is", "messages are") + " still unacked, which no other consumer gets until that channel settles or ends"
		if q.depth.ready > 0 && q.depth.consumers > 0 {
			what += fmt.Sprintf("; %d more cannot be delivered until then", q.depth.ready)
		}
		add(Finding{Queue: q.name, Cause: "unacked", What: what})
	}
	if q.depth.ready > 0 && q.deserted {
		add(Finding{Queue: q.name, Cause: "deserted", What: fmt.Sprintf("%s still waiting, and it has had no consumer since %s",
			english.Plural(q.depth.ready, "message is", "messages are"), ms(q.desertedAt))})
	}
}
