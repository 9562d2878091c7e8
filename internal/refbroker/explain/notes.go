package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/conform/conform/internal/amqp/history"
)

// Two reasons for a death, as x-death spells them.
const (
	lengthLimit  = "maxlen"
	tooManyTries = "delivery_limit"
)

func death(reason string) string {
	switch reason {
	case lengthLimit:
		return "pushed out by the length limit"
	case tooManyTries:
		return "returned more often than the delivery limit allows"
	}
	return reason
}

func (e *explainer) note(n *history.Note) {
	here := place{n.Queue, n.Message}
	tell := func(effect Effect, cause, what string) { e.tell(effect, n.Message, n.Queue, cause, what) }
	switch n.Kind {
	case history.Depth:
		e.queue(n.Queue).measure(n)
	case history.Enqueued:
		e.enter(n)
		if from := shift(e.queue(n.Queue).letters, n.Message); from == "" {
			e.arrived(n)
		} else if e.entered.get(here) != nil && n.Message != "" {
			tell(Again, "", "entered again: the dead letter from "+from+" is routed here too, although this queue had its copy")
		}
	case history.Requeued:
		tell(Again, "requeued: "+cmp.Or(n.Detail, n.Reason), "requeued: "+e.requeued(n))
		e.enter(n)
	case history.Delayed:
		tell(Late, "kept back by the retry delay", "kept back by the retry delay until "+ms(n.Due))
	case history.HeldByExchange:
		e.handle(n)
		tell(Late, "held for its x-delay", fmt.Sprintf("held by the exchange %q for its x-delay, until %s", n.Other, ms(n.Due)))
	case history.Expired:
		e.leave(here)
		if n.At > n.Due {
			cause, what := lateExpiry(n)
			tell(Late, cause, what)
		}
	case history.DeadLettered:
		e.died(here, n.Reason)
		to := e.queue(n.Other)
		to.letters[n.Message] = append(to.letters[n.Message], n.Queue)
		tell(Moved, "", fmt.Sprintf("%s, and dead-lettered to %s", death(n.Reason), n.Other))
	case history.Kept:
		e.died(here, n.Death)
		what := fmt.Sprintf("%s, but cannot be dead-lettered: %s", death(n.Death), e.hindrance(n))
		tell(Late, what, what+"; with at-least-once dead-lettering it stays in this queue, neither ready nor delivered, and waits for a route")
	case history.Dropped:
		e.dropped(n)
	case history.Returned:
		e.handle(n)
		tell(Moved, "returned to its publisher", "returned to its publisher: "+e.hindrance(n))
	case history.Refused:
		var p *publish
		if shift(e.queue(n.Queue).letters, n.Message) == "" {
			p, _ = e.handle(n)
		}
		tell(Lost, "refused: "+n.Reason, "refused: "+n.Reason+p.unheard())
	case history.QueueDeleted:
		e.queueDeleted(n)
	case history.Triggered:
		e.triggered(n)
	case history.Disconnected:
		if c := e.conns[n.Conn]; c != nil {
			e.disconnected(c, n.Detail)
		}
	}
}

func (e *explainer) triggered(n *history.Note) {
	what := fmt.Sprintf("some releases of RabbitMQ differ here, by the known defect %s.", n.Reason)
	if e.defects != nil {
		what = e.defects(n.Reason)
	}
	if what == "" {
		return
	}
	if n.Detail != "" {
		what += " Here " + n.Detail + "."
	}
	e.report(Finding{At: n.At, Effect: Defect, Message: n.Message, Queue: n.Queue, Cause: "met the defect " + n.Reason, What: what})
}

// requeued says why a delivery came back, and whether its client had it already.
func (e *explainer) requeued(n *history.Note) string {
	c, here := e.conns[n.Conn], place{n.Queue, n.Message}
	if c == nil {
		return cmp.Or(n.Detail, n.Reason)
	}
	acked := slices.IndexFunc(c.acked, func(a ack) bool { return a.place == here })
	switch {
	case c.held[here] > 0:
		return fmt.Sprintf("%v had it unacked when %s", c, n.Detail)
	case e.leave(here) != nil:
		return fmt.Sprintf("it was on its way to %v when %s", c, n.Detail)
	case acked < 0:
		return n.Detail
	case c.acked[acked].inTransaction:
		return fmt.Sprintf("%v had acked it, but not committed the ack, when %s", c, n.Detail)
	}
	return fmt.Sprintf("%v had acked it, but before the ack arrived %s", c, n.Detail)
}

// died ends a stay, unless a delivery or the note of an expiry has done so.
func (e *explainer) died(here place, reason string) {
	e.entered.forget(here)
	if reason == lengthLimit || reason == "" {
		e.leave(here)
	}
}

func (e *explainer) dropped(n *history.Note) {
	cause := "dropped: "
	if n.Death != "" {
		cause = death(n.Death) + ", and " + cause
	}
	if n.Queue == "" {
		e.handle(n)
	} else if q := e.queues[n.Queue]; q == nil || len(q.waiting[n.Message]) > 0 || n.Death != "" || shift(q.letters, n.Message) == "" {
		e.died(place{n.Queue, n.Message}, n.Death)
	}
	e.tell(Lost, n.Message, n.Queue, cause+n.Reason, cause+e.hindrance(n))
}

// hindrance says what kept a message from going on.
func (e *explainer) hindrance(n *history.Note) string {
	switch {
	case n.Reason == history.ReasonLoop:
		return fmt.Sprintf("%s (it has been in %s before, and was not rejected since)", n.Reason, n.Other)
	case n.Reason == history.ReasonUnroutable && e.deleted.get(n.Other) != "":
		return fmt.Sprintf("%s (%s: it was %s)", n.Reason, n.Detail, e.deleted.get(n.Other))
	case n.Detail != "":
		return fmt.Sprintf("%s (%s)", n.Reason, n.Detail)
	case n.Other != "":
		return n.Other + " is at its length limit"
	}
	return n.Reason
}

func (e *explainer) queueDeleted(n *history.Note) {
	q, why := e.queue(n.Queue), n.Reason
	if c := e.conns[n.Conn]; c != nil {
		why += fmt.Sprintf(" (%v: %s)", c, n.Detail)
	}
	asked := n.Reason != history.ReasonUnused && n.Reason != history.ReasonNotDurable &&
		slices.Contains([]string{"", history.ClientClosedChannel, history.ClientClosedConnection}, n.Detail)
	switch {
	case q.depth.ready > 0:
		e.report(Finding{At: n.At, Effect: Lost, Queue: n.Queue, Cause: "deleted", What: "deleted with its messages, none of them dead-lettered: " + why})
	case !asked:
		e.report(Finding{At: n.At, Effect: Ended, Queue: n.Queue, Cause: "deleted", What: "deleted with its bindings: " + why})
	}
	for _, alike := range q.waiting {
		e.stays -= len(alike)
	}
	delete(e.queues, n.Queue)
	if n.Queue != "" {
		e.deleted.put(n.Queue, fmt.Sprintf("deleted at %s: %s", ms(n.At), n.Reason))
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
