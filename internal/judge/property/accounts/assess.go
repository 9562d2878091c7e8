package accounts

import (
	"sort"

	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/requests"
	"github.com/conform/conform/internal/judge/property/routing"
)

// assess bounds the stays of a copy, given its arrival and what the other stays of its queue have shown.
func (l *Book) assess(cp *Copy) {
	cp.Deadline = bound.NotYet
	if cp.TTL != routing.None {
		cp.Deadline = l.layout.Due(cp.Arrival, cp.TTL)
		if cp.TTL == 0 && !cp.Queue.Type.Logged {
			cp.Deadline.By = bound.Min(cp.Deadline.By, l.talk.Settled(cp.Arrival.By))
		}
	}
	for stay := cp.First; stay != nil; stay = stay.Next {
		if stay.In = stay.entry; stay.After == nil {
			stay.In = cp.Arrival
		} else if delay := cp.Queue.RetryDelay; delay > 0 && stay.skipped != bound.Yes {
			stay.In.By = l.layout.Due(stay.In, delay).By
		}
		kept := l.expose(stay)
		if stay.Until != nil {
			stay.Present, stay.Out.From = bound.Yes, bound.Max(stay.In.From, stay.Until.From)
		} else {
			l.findExits(cp, kept)
			cp.decide()
		}
	}
}

// goneBy returns the first moment by which the stay is known to be over.
func (l *Book) goneBy(stay *Stay) bound.Moment {
	if stay.Until != nil {
		return stay.Until.At
	}
	cp, queue := stay.Copy, stay.Copy.Queue
	by := bound.Min(bound.Min(stay.expiredBy, stay.Dropped), queue.Deleted.By)
	by = bound.Min(by, bound.Min(queue.EmptyBy(stay.Ready), queue.PurgedBy(stay.Ready)))
	if cp.Proof != nil {
		by = bound.Min(by, cp.Proof.At)
	}
	if stay.skipped == bound.Yes || stay.Exhausted() {
		by = bound.Min(by, stay.In.By)
	}
	if !cp.Durable() && cp.Parent == nil && !l.layout.SpecOnly {
		by = bound.Min(by, l.outageAfter(cp.Publish.From).By)
	}
	return by
}

// Exhausted reports whether the return that began the stay was one too many for the delivery limit.
func (s *Stay) Exhausted() bool {
	limit := s.Copy.Queue.DeliveryLimit
	return limit != routing.None && s.After != nil && s.Failures.Least > limit && s.skipped != bound.Yes
}

// firstFrom returns the end of the first of the spans that began at or after the moment.
func firstFrom(spans []bound.Span, m bound.Moment) bound.Moment {
	if at := sort.Search(len(spans), func(i int) bool { return m.NotAfter(spans[i].From) }); at < len(spans) {
		return spans[at].By
	}
	return bound.Never
}

// outageAfter returns the first outage that began after the moment.
func (l *Book) outageAfter(m bound.Moment) bound.Span {
	for _, outage := range l.talk.Outages {
		if m.Before(outage.From) {
			return outage.Span
		}
	}
	return bound.NotYet
}

// findExits works out when the copy could first leave its final stay for each cause.
func (l *Book) findExits(cp *Copy, kept bound.Moment) {
	stay, queue, exits := cp.Final, cp.Queue, &cp.Exits
	for cause := range exits {
		exits[cause] = bound.Never
	}
	exits[Removed] = bound.Min(queue.Deleted.From, l.unsafeOutage(cp))
	if stay.skipped != bound.Yes && !stay.Exhausted() {
		exits[Expired] = bound.Max(cp.Deadline.From, stay.expiresFrom)
		exits[Consumed] = kept
		exits[Removed] = bound.Min(exits[Removed], firstPurge(queue.purges, stay.In.From))
		if queue.Bounded() && !queue.Refuses {
			exits[Overflowed] = stay.dropsFrom
		}
	}
	if limit := queue.DeliveryLimit; limit != routing.None && stay.skipped != bound.Yes && stay.Failures.Most+stay.Unseen > limit {
		exits[Exhausted] = stay.In.From
	}
	if stay.skipped != bound.No {
		exits[stay.skip] = stay.In.From
	}
	// A queue can go while a client holds the message, but all else happens only to one that is ready.
	for cause := range Removed {
		exits[cause] = bound.Max(exits[cause], stay.In.From)
	}
}

// firstPurge returns the start of the first purge that may have come after the moment.
func firstPurge(purges []bound.Span, m bound.Moment) bound.Moment {
	const mostInFlight = 16
	at := sort.Search(len(purges), func(i int) bool { return m.Before(purges[i].From) })
	for i := max(at-mostInFlight, 0); i < len(purges); i++ {
		if m.Before(purges[i].By) {
			return purges[i].From
		}
	}
	return bound.Never
}

// unsafeOutage returns the start of the first outage that the copy need not have survived.
func (l *Book) unsafeOutage(cp *Copy) bound.Moment {
	for _, outage := range l.talk.Outages {
		safe := cp.Arrival.By
		if outage.Crash {
			safe = cp.Vouched()
		}
		if cp.Arrival.From.Before(outage.By) && (!cp.Durable() || outage.By.Before(safe) || !outage.Crash && outage.From.Before(safe)) {
			return outage.From
		}
	}
	return bound.Never
}

// Vouched returns when the broker took responsibility for the copy, by a confirm or a commit.
func (c *Copy) Vouched() bound.Moment {
	switch publish := c.Publish; {
	case c.Parent != nil:
	case publish.Verdict == requests.Acked:
		return publish.Confirmed
	case publish.Commit != nil && publish.Commit.Done == bound.Yes:
		return publish.Commit.By
	}
	return bound.Never
}

// decide settles whether the final stay took place, when it can have ended, and why if only one cause is left.
func (c *Copy) decide() {
	stay := c.Final
	if c.Proof == nil {
		possible := 0
		for cause := range causes {
			if c.Possible(cause) {
				c.Fate = cause
				possible++
			}
		}
		if possible != 1 || stay.Out.By == bound.Never {
			c.Fate = Unknown
		}
	}
	stay.Out.From = bound.Never
	for cause := range causes {
		if c.Proof == nil || cause == c.Fate {
			stay.Out.From = bound.Min(stay.Out.From, c.Exits[cause])
		}
	}
	stay.Out.From = bound.Max(stay.Out.From, stay.In.From)
	skipped := stay.skipped
	switch {
	case stay.Exhausted():
		skipped = bound.Yes
	case c.Proof != nil && stay.skip != Unknown:
		skipped = bound.Known(c.Fate == stay.skip)
	}
	stay.Present = min(c.Exists, skipped.Not())
	if !stay.Out.From.Before(stay.Out.By) && stay.Out.By != bound.Never {
		// Its queue went first, or else the bounds contradict each other. Nothing more is built on this stay.
		stay.Present, stay.Out.From = min(stay.Present, bound.Maybe), stay.In.From
	}
}

// PurgedBy returns when the first purge sent after the moment was over, or Never.
func (q *Queue) PurgedBy(after bound.Moment) bound.Moment { return firstFrom(q.purges, after) }

// EmptyBy returns when the first get sent after the moment found the queue empty, or Never.
func (q *Queue) EmptyBy(after bound.Moment) bound.Moment { return firstFrom(q.empties, after) }
