package accounts

import (
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/requests"
)

// addStays gives a copy one stay before each of its deliveries, and one after the last unless a client kept it.
func (t *tracing) addStays(cp *Copy, seen []sighting, onlyTarget bool) {
	stay := t.newStay(cp)
	cp.First, cp.Deliveries = stay, len(seen)
	if cp.Counted && t.layout.Profile.Quorum.CountsFailuresOnly {
		stay.Failures.Most = countless
	}
	if cp.Queue.Refuses && cp.Queue.Bounded() {
		cp.Refusal = bound.Maybe
		switch publish := cp.Publish; {
		case len(seen) > 0:
		case cp.Parent == nil && (publish.Verdict == requests.Acked || publish.Commit != nil && publish.Commit.Done == bound.Yes):
		case cp.Parent == nil && publish.Verdict == requests.Rejected && onlyTarget:
			stay.skip, stay.skipped = Overflowed, bound.Yes
		default:
			stay.skip, stay.skipped = Overflowed, bound.Maybe
		}
	}
	for i, s := range seen {
		if i == 0 {
			cp.seen = s.delivery
		} else if !t.follows(cp, seen[i-1].delivery, stay, s.delivery) {
			// The search goes on, since another copy may turn out to have the same x-death.
			break
		}
		if stay == nil {
			stay = t.revive(cp, seen[i-1].delivery)
		}
		stay.Until, stay.skip, stay.skipped = s.delivery, Unknown, bound.No
		stay.Next = t.stayAfter(stay)
		stay = stay.Next
	}
	cp.Final = stay
	if stay == nil && t.revival(seen[len(seen)-1].delivery) != bound.Never {
		t.loseTrack(cp.Queue, t.revival(seen[len(seen)-1].delivery))
	}
}

func (t *tracing) newStay(cp *Copy) *Stay {
	stay := t.stays.New()
	stay.Copy, stay.level = cp, t.level(cp)
	stay.expiresFrom, stay.dropsFrom, stay.expiredBy, stay.Dropped = bound.Start, bound.Start, bound.Never, bound.Never
	stay.Lazy = stay.level > 0 && cp.Queue.Type.DeclaresPriorities
	return stay
}

// level is the priority that the queue gives the copy.
func (l *Book) level(cp *Copy) int {
	const lowestHigh, highestStrict, defaultStrict = 5, 31, 4
	content, rule := cp.Publish.Content, l.layout.Profile.Quorum.Priority
	switch priority := int(content.Priority); {
	case cp.Queue.Type.DeclaresPriorities:
		return min(priority, max(cp.Queue.MaxPriority, 0))
	case rule == profile.PriorityTwoLevels && priority >= lowestHigh:
		return 1
	case rule == profile.PriorityStrict && !content.Has(wire.FlagPriority):
		return defaultStrict
	case rule == profile.PriorityStrict:
		return min(priority, highestStrict)
	}
	return 0
}

// follows reports whether a copy can be delivered again. The stay is that after the earlier delivery, if any.
func (t *tracing) follows(cp *Copy, earlier *requests.Delivery, stay *Stay, next *requests.Delivery) bool {
	if !next.Source.Channel.Open(earlier.At) || next.Settle != nil && next.Settle.From.Before(earlier.At) {
		// The broker may have sent this one first, and taken it back by a close or a recover while it was on its way.
		t.failed = true
		return false
	}
	if stay != nil && stay.skipped != bound.Yes && stay.entry.From.Before(next.At) {
		return true
	}
	if stay == nil && t.revival(earlier).Before(next.At) {
		return true
	}
	t.Misfits = append(t.Misfits, Misfit{Delivery: next, Queue: cp.Queue.Queue, Earlier: earlier})
	return false
}

// revival returns the start of an outage that may have undone the settling of a delivery, or Never.
func (l *Book) revival(delivery *requests.Delivery) bound.Moment {
	for _, outage := range l.talk.Outages {
		settled := l.talk.Settled(delivery.At)
		if delivery.Settle != nil {
			settled = l.talk.Effect(delivery.Settle).By
		}
		if delivery.From.Before(outage.By) && (outage.Crash || outage.From.Before(settled)) {
			return outage.From
		}
	}
	return bound.Never
}

// revive gives a copy that an outage brought back the stay that it needs.
func (t *tracing) revive(cp *Copy, after *requests.Delivery) *Stay {
	last := cp.First
	for last.Next != nil {
		last = last.Next
	}
	last.Next = t.newStay(cp)
	last.Next.After, last.Next.Failures = after, Range{0, countless}
	last.Next.entry = bound.Span{From: t.revival(after), By: bound.Never}
	return last.Next
}

// stayAfter returns the stay that follows the delivery that ended this one, or nil if the client kept the message.
func (t *tracing) stayAfter(before *Stay) *Stay {
	delivery := before.Until
	settled := t.settled(delivery)
	if delivery.Outcome == requests.Taken || delivery.Outcome == requests.Acked && settled == bound.Yes {
		return nil
	}
	stay := t.newStay(before.Copy)
	stay.After, stay.Lazy, stay.entry = delivery, false, delivery.Source.Channel.End
	switch settled {
	case bound.Yes:
		stay.entry = t.talk.Effect(delivery.Settle)
	case bound.Maybe:
		stay.entry.From = bound.Min(stay.entry.From, delivery.Settle.From)
	}
	stay.entry.From = bound.Max(stay.entry.From, delivery.From)
	switch {
	case settled == bound.No:
	case delivery.Outcome == requests.Acked:
		stay.skip, stay.skipped = Consumed, settled
	case delivery.Outcome == requests.Rejected:
		stay.skip, stay.skipped = Rejected, settled
	}
	if before.Copy.Queue.Type.CountsDeliveries {
		stay.Failures = t.failuresAfter(before, settled)
	}
	return stay
}

// settled reports whether the client's settlement of a delivery took effect.
func (l *Book) settled(delivery *requests.Delivery) bound.Truth {
	request := delivery.Settle
	switch {
	case request == nil:
		return bound.No
	case request.Done == bound.No && request.Method.ID() == wire.IDTxCommit:
		return bound.Maybe
	case delivery.Outcome != requests.Acked && l.revival(delivery) != bound.Never:
		return min(request.Done, bound.Maybe)
	}
	return request.Done
}

// failuresAfter counts the return of the delivery that ended a stay in a quorum queue.
func (l *Book) failuresAfter(before *Stay, settled bound.Truth) Range {
	delivery, rules := before.Until, &l.layout.Profile.Quorum
	shown, _ := delivery.Content.Headers.Int("x-delivery-count")
	count := Range{int(min(shown, countless)), int(min(shown, countless))}
	if before.After == nil && before.Copy.Counted && !rules.CountsFailuresOnly {
		// The count that it showed is that of an earlier queue, and this one starts afresh.
		count.Least = 0
	}
	counts := bound.Yes
	if rules.CountsFailuresOnly && delivery.Outcome == requests.Requeued && !delivery.Failed {
		counts = settled.Not()
	}
	if l.revival(delivery) != bound.Never {
		return Range{0, count.Most + 1}
	}
	if counts == bound.Yes {
		count.Least++
	}
	if counts != bound.No {
		count.Most++
	}
	return count
}
