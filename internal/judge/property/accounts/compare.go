package accounts

import (
	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/routing"
)

// company is the other stays that one stay may have shared its queue with, in the order in which they may have begun.
type company struct {
	*Book
	stay   *Stay
	others []*Stay
	// known is the moment up to which the queue held nothing else.
	known bound.Moment
}

// compare narrows when the stays of a queue can have ended, and must have, by its TTLs and its length limit.
func (l *Book) compare(queue *Queue) {
	c := &l.company
	for _, narrow := range [...]func(*company){(*company).notBefore, (*company).notAfter} {
		for i, stay := range queue.Stays {
			if stay.Copy.Exists == bound.No || stay.Until != nil && !stay.Lazy && !queue.Bounded() {
				continue
			}
			*c = company{Book: l, stay: stay, others: c.others[:0], known: bound.Start}
			around, all := queue.Around(i)
			if all {
				c.known = queue.Unaccounted
			}
			for _, other := range around {
				if stay.Out.By.Before(other.In.From) {
					break
				}
				if other.Copy != stay.Copy && other.Present != bound.No && stay.In.From.Before(other.Out.By) {
					c.others = append(c.others, other)
				}
			}
			before := *stay
			if narrow(c); *stay != before && stay.Until == nil {
				l.assess(stay.Copy)
				l.changed = true
			}
		}
	}
}

// notBefore finds the first moments at which the stay could expire, be dropped or be refused.
func (c *company) notBefore() {
	stay, cp, queue := c.stay, c.stay.Copy, c.stay.Copy.Queue
	if stay.Lazy && stay.In.By.NotAfter(c.known) && c.known != bound.Start {
		stay.Lazy = c.mayHaveJumped()
	}
	if queue.Refuses && stay.After == nil && cp.Refusal == bound.Maybe && !c.mayBeFull() {
		if cp.Refusal = bound.No; stay.skipped == bound.Maybe {
			stay.skipped = bound.No
		}
	}
	if stay.Until != nil {
		return
	}
	if cp.TTL != routing.None {
		due := bound.Max(cp.Deadline.From, stay.In.From)
		from, blocker := c.atHead(due, Expired)
		if stay.expiresFrom = bound.Max(stay.expiresFrom, from); blocker != nil {
			stay.Blocker = blocker
		}
	}
	if queue.Bounded() && !queue.Refuses {
		from, _ := c.atHead(c.firstExcess(), Overflowed)
		stay.dropsFrom = bound.Max(stay.dropsFrom, from)
	}
}

// notAfter finds the moments by which the stay must have expired, been dropped or been refused.
func (c *company) notAfter() {
	stay, cp, queue := c.stay, c.stay.Copy, c.stay.Copy.Queue
	if cp.TTL != routing.None && stay.Until == nil && !stay.Lazy {
		stay.expiredBy = bound.Min(stay.expiredBy, c.surelyExpired())
	}
	switch {
	case !queue.Bounded():
	case !queue.Refuses:
		stay.Dropped = bound.Min(stay.Dropped, c.surelyDropped())
	case stay.After == nil && cp.Refusal == bound.Maybe && c.surelyFull():
		if cp.Refusal = bound.Yes; stay.skipped == bound.Maybe {
			stay.skipped = bound.Yes
		}
	}
}

func (c *company) mayHaveJumped() bool {
	for _, other := range c.others {
		if c.stay.Outranks(other) && other.In.From.Before(c.stay.In.By) {
			return true
		}
	}
	return false
}

// atHead returns the first moment from the given one on at which no other stay is surely in the way.
func (c *company) atHead(from bound.Moment, cause Cause) (at bound.Moment, blocker *Stay) {
	for _, other := range c.others {
		if other.Present == bound.Yes && from.Before(other.Out.From) &&
			(other.Ready.NotAfter(from) || c.BeganFirst(other, c.stay)) && c.blocks(other, c.stay, cause) {
			from, blocker = other.Out.From, other
		}
	}
	return from, blocker
}

// firstExcess returns the first moment at which the stay and those behind it may have been over the limit.
func (c *company) firstExcess() bound.Moment {
	queue := c.stay.Copy.Queue
	at, messages, bytes := c.stay.In.From, 1, c.stay.Copy.Size
	for _, other := range c.others {
		if queue.Exceeded(messages, bytes) {
			break
		}
		// A delayed message counts against the limit wherever it will go.
		if c.Ahead(other, c.stay) != bound.Yes || queue.RetryDelay > 0 {
			at, messages, bytes = bound.Max(at, other.In.From), messages+1, bytes+other.Copy.Size
		}
	}
	if !queue.Exceeded(messages, bytes) {
		// Stays that began after it had to be over were not looked at.
		at = c.stay.Out.By
	}
	return bound.Min(at, c.known)
}

// surelyDropped returns the first moment at which the stay and those behind it would surely be over the limit.
func (c *company) surelyDropped() bound.Moment {
	queue := c.stay.Copy.Queue
	together, messages, bytes := bound.Span{From: c.stay.Ready, By: bound.Never}, 1, c.stay.Copy.Size
	for _, other := range c.others {
		if queue.Exceeded(messages, bytes) {
			break
		}
		with := bound.Span{From: bound.Max(together.From, other.Ready), By: bound.Min(together.By, other.Out.From)}
		if other.Present == bound.Yes && with.From.NotAfter(with.By) && c.Ahead(c.stay, other) == bound.Yes {
			together, messages, bytes = with, messages+1, bytes+other.Copy.Size
		}
	}
	if !queue.Exceeded(messages, bytes) {
		return bound.Never
	}
	return together.From
}

// surelyExpired returns the first moment past its deadline at which nothing can have been in the stay's way.
func (c *company) surelyExpired() bound.Moment {
	due := bound.Max(c.stay.Copy.Deadline.By, c.stay.Ready)
	at := due
	for _, other := range c.others {
		if at == bound.Never || at.Before(other.In.From) {
			break
		}
		if at.Before(other.Out.By) && c.Ahead(other, c.stay) != bound.No {
			gone := other.Out.By
			if !other.Lazy {
				// One that is past its own deadline goes with it.
				gone = bound.Min(gone, other.Copy.Deadline.By)
			}
			at = bound.Max(at, gone)
		}
	}
	if at != c.stay.Copy.Deadline.By {
		at = bound.Min(c.talk.Settled(at), at.Latest(c.layout.Late))
	}
	if c.known.Before(at) {
		return bound.Never
	}
	return at
}

// mayBeFull reports whether the queue can have been full when the copy came.
func (c *company) mayBeFull() bool {
	cp, queue := c.stay.Copy, c.stay.Copy.Queue
	if c.known.Before(cp.Arrival.By) || c.known == bound.Start {
		return true
	}
	if queue.Type.Logged {
		return c.mayStillRefuse()
	}
	messages, bytes := 1, cp.Size
	for _, other := range c.others {
		if other.In.From.Before(cp.Arrival.By) && c.arrivedFirst(other.Copy, cp) != bound.No {
			messages, bytes = messages+1, bytes+other.Copy.Size
		}
	}
	return queue.Exceeded(messages, bytes)
}

// mayStillRefuse is mayBeFull for a quorum queue, which tells channels when it goes over its limit, and again
// when it is back at four fifths of it.
func (c *company) mayStillRefuse() bool {
	cp, queue := c.stay.Copy, c.stay.Copy.Queue
	since := c.talk.LastQuiet(cp.Arrival.From)
	var ever, everBytes, lately, latelyBytes int
	for _, other := range queue.Stays {
		if other.Copy != cp && other.Present != bound.No && other.In.From.Before(cp.Arrival.By) {
			if ever, everBytes = ever+1, everBytes+other.Copy.Size; since.Before(other.Out.By) {
				lately, latelyBytes = lately+1, latelyBytes+other.Copy.Size
			}
		}
	}
	return queue.Exceeded(ever, everBytes) && queue.Exceeded((lately*5+3)/4+min(lately, 1), (latelyBytes*5+3)/4+min(latelyBytes, 1))
}

// surelyFull reports whether the queue had to refuse the copy.
func (c *company) surelyFull() bool {
	cp, queue := c.stay.Copy, c.stay.Copy.Queue
	messages, bytes, during := 1, cp.Size, cp.Arrival
	if queue.Type.Logged {
		if cp.Parent != nil {
			return false
		}
		messages, bytes, during.From = 0, 0, c.talk.LastQuiet(cp.Publish.From)
	}
	for _, other := range c.others {
		if other.Throughout(during) ||
			!queue.Type.Logged && other.Present == bound.Yes && during.By.NotAfter(other.Out.From) && c.BeganFirst(other, c.stay) {
			messages, bytes = messages+1, bytes+other.Copy.Size
		}
	}
	return queue.Exceeded(messages, bytes)
}
