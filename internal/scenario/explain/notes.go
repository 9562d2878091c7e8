package explain

import (
	"cmp"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/conform/conform/internal/amqp/history"
)

// stay is one message's time as a ready message of one queue.
type stay struct {
	message string
	since   time.Duration
	due     time.Duration
	// found is the queue as the message found it, if it could not go straight to a consumer.
	found *history.Note
	over  bool
}

type queue struct {
	name  string
	depth history.Note
	// attendedAt is when the queue last went from having no consumer to having one.
	attendedAt time.Duration
	// stays are in order of arrival, and waiting finds those that are not over by their message.
	stays   []*stay
	waiting map[string][]*stay
	// arrivals are the stays that began after the last note of the depth.
	arrivals []*stay
}

func (e *explainer) queue(name string) *queue {
	q := e.byName[name]
	if q == nil {
		q = &queue{name: name, waiting: map[string][]*stay{}}
		e.byName[name], e.queues = q, append(e.queues, q)
	}
	return q
}

func (q *queue) enter(n *history.Note) {
	s := &stay{message: n.Message, since: n.At, due: n.Due}
	q.stays, q.arrivals, q.waiting[s.message] = append(q.stays, s), append(q.arrivals, s), append(q.waiting[s.message], s)
}

// leave ends the oldest stay of a message with the name, if there is one.
func (q *queue) leave(message string) *stay {
	stays := q.waiting[message]
	if len(stays) == 0 {
		return nil
	}
	stays[0].over, q.waiting[message] = true, stays[1:]
	return stays[0]
}

// measure learns from the counts which of the newest arrivals found no consumer to take them.
func (q *queue) measure(depth *history.Note) {
	for i, s := range q.arrivals {
		if found := *depth; found.Ready >= len(q.arrivals)-i {
			found.Ready -= len(q.arrivals) - i
			s.found = &found
		}
	}
	if q.depth.Consumers == 0 && depth.Consumers > 0 {
		q.attendedAt = depth.At
	}
	q.depth, q.arrivals = *depth, nil
}

// obstacle says why a message that had to wait did.
func (q *queue) obstacle(found *history.Note) (cause, why string) {
	cause, why = "waited for a consumer", "the queue had no consumer until "+ms(q.attendedAt)
	if found.Consumers > 0 {
		cause = "waited for a consumer with room"
		why = fmt.Sprintf("no consumer had room (%s with %d unacked)", english.Plural(found.Consumers, "consumer", ""), found.Unacked)
	}
	if found.Ready > 0 {
		why += fmt.Sprintf(", and it found %d waiting", found.Ready)
	}
	return cause, why
}

var deaths = map[string]string{
	"rejected": "rejected", "expired": "expired",
	"maxlen": "pushed out by the length limit", "delivery_limit": "returned more often than the delivery limit allows",
}

func (e *explainer) note(n *history.Note) {
	e.sawNotes = true
	q := e.queue(n.Queue)
	add := func(cause, what string) { e.add(n.At, cmp.Or(n.Message, "a message"), n.Queue, cause, what) }
	switch n.Kind {
	case history.Depth:
		q.measure(n)
	case history.Enqueued:
		q.enter(n)
		e.arrived(n)
	case history.Requeued:
		q.enter(n)
		add("requeued: "+n.Reason, "requeued: "+n.Reason)
	case history.Delayed:
		add("kept back by the retry delay", "kept back by the retry delay until "+ms(n.Due))
	case history.Expired:
		q.leave(n.Message)
		if n.At > n.Due {
			add(lateExpiry(n))
		}
	case history.DeadLettered:
		what := fmt.Sprintf("%s, and dead-lettered to %s", cmp.Or(deaths[n.Reason], n.Reason), n.Other)
		add(what, what)
		q.leaveByLimit(n.Message, n.Reason)
	case history.Dropped:
		add(dropped(n), dropped(n))
		if n.Queue == "" {
			e.takePublish(n.Message)
		}
		q.leaveByLimit(n.Message, n.Death)
	case history.Refused:
		add("refused: "+n.Reason, "refused: "+n.Reason)
		e.takePublish(n.Message)
	case history.QueueDeleted:
		if q.depth.Ready > 0 {
			e.add(n.At, "", n.Queue, "deleted", "deleted with its messages, none of them dead-lettered: "+n.Reason)
		}
		*q = queue{name: q.name, waiting: map[string][]*stay{}}
	}
}

// leaveByLimit ends a stay unless a delivery or an expiry has done so.
func (q *queue) leaveByLimit(message, death string) {
	if death == "maxlen" || death == "" {
		q.leave(message)
	}
}

func lateExpiry(n *history.Note) (cause, what string) {
	if n.Reason == history.ReasonWasUnacked {
		return "expired late, after a requeue",
			fmt.Sprintf("due at %s, unacked until %s (a message does not expire while a consumer holds it)", ms(n.Due), ms(n.At))
	}
	return "expired late, behind the head", fmt.Sprintf("due at %s, held behind %s until %s (only the head of a queue expires)",
		ms(n.Due), cmp.Or(n.Other, "the head"), ms(n.At))
}

func dropped(n *history.Note) string {
	what := "dropped: " + n.Reason
	if n.Death != "" {
		what = cmp.Or(deaths[n.Death], n.Death) + ", and " + what
	}
	if n.Reason == history.ReasonLoop {
		what += fmt.Sprintf(" (it has been in %s before, and was not rejected since)", n.Other)
	}
	return what
}

// finish explains what is still held when the run ends.
func (e *explainer) finish(end time.Duration) {
	for _, q := range e.queues {
		var head *stay
		for _, s := range q.stays {
			switch {
			case s.over || q.depth.Ready == 0:
			case head == nil && (s.due == 0 || s.due >= end):
				head = s
			case head != nil && s.due != 0 && s.due < end:
				e.add(end, s.message, q.name, "overdue behind the head",
					fmt.Sprintf("due at %s, still held behind %s (only the head of a queue expires)", ms(s.due), head.message))
			}
		}
		// The acks of deliveries that have only just gone out may be on their way.
		if q.depth.Unacked > 0 && end-q.depth.At > e.longestTrip+slack {
			e.add(end, "", q.name, "unacked", english.Plural(q.depth.Unacked, "message is", "messages are")+
				" still unacked, which no other consumer gets until that channel settles or ends")
		}
	}
}
