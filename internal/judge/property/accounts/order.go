package accounts

import (
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/requests"
	"github.com/conform/conform/internal/judge/property/routing"
)

// Outranks reports whether it has the higher priority in their queue.
func (s *Stay) Outranks(other *Stay) bool { return s.level > other.level }

// High reports whether its queue gives it more than the lowest priority.
func (s *Stay) High() bool { return s.level > 0 }

// Ahead reports whether a is nearer the head than b while both are ready in their queue.
func (l *Book) Ahead(a, b *Stay) bound.Truth {
	switch {
	case l.layout.SpecOnly && (a.After != nil || b.After != nil || a.Unseen+b.Unseen > 0 ||
		a.Copy.Publish.Content.Priority != b.Copy.Publish.Content.Priority):
		return bound.Maybe
	case !a.Copy.Queue.Type.RequeuesInPlace:
		return l.aheadInQuorum(a, b)
	case a.level != b.level:
		return bound.Known(a.level > b.level)
	}
	return l.arrivedFirst(a.Copy, b.Copy)
}

func (l *Book) aheadInQuorum(a, b *Stay) bound.Truth {
	aFront, bFront := l.atFront(a), l.atFront(b)
	switch {
	case aFront == bound.Maybe || bFront == bound.Maybe:
		return bound.Maybe
	case aFront != bFront:
		return aFront
	case a.After != nil || b.After != nil:
		return returnedFirst(a, b, aFront == bound.Yes)
	case a.level == b.level:
		return l.arrivedFirst(a.Copy, b.Copy)
	case l.layout.Profile.Quorum.Priority == profile.PriorityStrict:
		return bound.Known(a.level > b.level)
	}
	// Of two levels, the lower gets its turns too, but never before an older message of the higher.
	if first := l.arrivedFirst(a.Copy, b.Copy); first == bound.Known(a.level > b.level) {
		return first
	}
	return bound.Maybe
}

// atFront reports whether a stay in a quorum queue is among the returned messages that go before all others.
func (l *Book) atFront(stay *Stay) bound.Truth {
	switch {
	case stay.Unseen > 0:
		return bound.Maybe
	case stay.After == nil:
		return bound.No
	case stay.After.Outcome == requests.Requeued && stay.Copy.Queue.DeliveryLimit == routing.None && l.layout.Profile.Quorum.UnlimitedRequeuesToBack:
		return l.settled(stay.After).Not()
	}
	return bound.Yes
}

// returnedFirst orders two stays in a quorum queue of which at least one began with a return.
func returnedFirst(a, b *Stay, front bool) bound.Truth {
	switch {
	case !front && a.level+b.level > 0:
		return bound.Maybe
	case a.In.Precedes(b.In):
		return bound.Yes
	case b.In.Precedes(a.In):
		return bound.No
	case front && a.Copy.Queue.RetryDelay == 0 && a.After.Consumer != nil && a.After.Consumer == b.After.Consumer &&
		a.After.Outcome == requests.Held && b.After.Outcome == requests.Held:
		return bound.Known(a.After.Index < b.After.Index)
	}
	return bound.Maybe
}

// arrivedFirst reports whether a reached their queue before b.
func (l *Book) arrivedFirst(a, b *Copy) bound.Truth {
	switch {
	case a.Parent == nil && b.Parent == nil && a.Publish.Channel == b.Publish.Channel:
		return bound.Known(a.Publish.From.Before(b.Publish.From))
	case a.Arrival.Precedes(b.Arrival):
		return bound.Yes
	case b.Arrival.Precedes(a.Arrival):
		return bound.No
	case a.Parent == nil || b.Parent == nil || a.Parent.Queue != b.Parent.Queue || a.Origin != b.Origin:
		return bound.Maybe
	}
	return l.orderOfDeaths(a, b)
}

// orderOfDeaths is arrivedFirst for two dead letters from one queue, which asks the same of their parents.
func (l *Book) orderOfDeaths(a, b *Copy) bound.Truth {
	const mostHops = 3
	l.hops++
	defer func() { l.hops-- }()
	switch {
	case l.hops > mostHops:
	case l.diedFirst(a.Parent.Final, b.Parent.Final, a.Origin):
		return bound.Yes
	case l.diedFirst(b.Parent.Final, a.Parent.Final, a.Origin):
		return bound.No
	}
	return bound.Maybe
}

// diedFirst reports whether a surely died before b, given that both died of the cause in one queue.
func (l *Book) diedFirst(a, b *Stay, cause Cause) bool {
	switch queue := a.Copy.Queue; {
	case a == b || cause == Exhausted:
		return false
	case cause == Rejected:
		return rejectedFirst(a, b)
	case cause == Overflowed && queue.Refuses:
		return l.arrivedFirst(a.Copy, b.Copy) == bound.Yes
	}
	return l.BeganFirst(a, b) && l.blocks(a, b, cause)
}

// rejectedFirst orders two rejections. One nack takes each consumer's deliveries oldest first, though a
// classic queue goes by priority before that.
func rejectedFirst(a, b *Stay) bool {
	first, second := a.After, b.After
	switch quorum := !a.Copy.Queue.Type.RequeuesInPlace; {
	case first.Source.Channel != second.Source.Channel:
		return false
	case first.Settle != second.Settle:
		return !quorum && first.Settle.From.Before(second.Settle.From)
	case first.Settle.Mode == requests.Transactional || first.Consumer != second.Consumer:
		return false
	case quorum:
		return first.Consumer != nil && first.Index < second.Index
	}
	return a.level == b.level && first.Index < second.Index
}

// blocks reports whether b cannot leave for the cause while a is ready.
func (l *Book) blocks(a, b *Stay, cause Cause) bool {
	ownHead := cause == Expired && a.Copy.Queue.Type == topology.Quorum && l.layout.Profile.Quorum.ExpiresEveryLevel
	if ownHead && ((a.After == nil) != (b.After == nil) || a.After == nil && a.level != b.level) {
		return false
	}
	return l.Ahead(a, b) == bound.Yes
}

// BeganFirst reports whether a was ready, and stayed so, from before b began.
func (l *Book) BeganFirst(a, b *Stay) bool {
	return a.Ready.NotAfter(b.In.From) || a.After == nil && a.Unseen == 0 && l.arrivedFirst(a.Copy, b.Copy) == bound.Yes
}

// The stays of a queue are compared pair by pair. In a queue that has had more than mostStays, each is compared
// only with those that began around it, which keeps the work linear and can only make the bounds wider.
const (
	mostStays  = 160
	neighbours = 24
)

// Around returns the stays to compare with the one at the index, and whether those are all that the queue had.
func (q *Queue) Around(index int) (stays []*Stay, all bool) {
	if len(q.Stays) <= mostStays {
		return q.Stays, true
	}
	return q.Stays[max(index-neighbours, 0):min(index+neighbours, len(q.Stays))], false
}
