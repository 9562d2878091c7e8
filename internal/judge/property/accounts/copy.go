package accounts

import (
	"time"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/requests"
	"github.com/conform/conform/internal/judge/property/routing"
)

// Cause is why a copy left its queue for good, other than by a delivery that a client saw and kept.
type Cause uint8

// The causes. Those up to Exhausted dead-letter the message.
const (
	Unknown Cause = iota
	Expired
	// Overflowed is a drop from the head or a refusal, whichever the queue does when it is full.
	Overflowed
	Rejected
	// Exhausted is the delivery limit.
	Exhausted
	// Consumed is an ack that may not have arrived, or a delivery without acks that no client saw.
	Consumed
	// Removed is a purge, the deletion of the queue, or an outage.
	Removed
	causes
)

var reasons = [causes]string{Expired: "expired", Overflowed: "maxlen", Rejected: "rejected", Exhausted: "delivery_limit"}

// Reason is the cause as x-death gives it.
func (c Cause) Reason() string { return reasons[c] }

// Copy is a message in one queue.
type Copy struct {
	Publish *requests.Publish
	Queue   *Queue
	// Parent died of Origin to make this copy. It is nil for one that was published.
	Parent *Copy
	Origin Cause
	// Eldest is the dead letter of the first death on the way here.
	Eldest *Copy
	// Envelope is how it was routed here, and Deaths what its x-death must say.
	Envelope routing.Envelope
	Deaths   []Death

	// Exists says whether it was offered to the queue, and Arrival when.
	Exists  bound.Truth
	Arrival bound.Span
	// TTL is [routing.None] or the lower of the queue's and the message's. Deadline is when that ends.
	TTL      time.Duration
	Deadline bound.Span
	// First is its first stay. Final is the one that no delivery ended, or nil if a client kept the message.
	First, Final *Stay
	Deliveries   int
	// Counted means that it may have brought a delivery count from an earlier queue.
	Counted bool
	// Size is what it counts for against a limit in bytes.
	Size int

	// Exits gives the first moment at which it could leave its final stay for each cause.
	Exits [causes]bound.Moment
	// Fate is why it left, if that is known. Proof, if set, is the delivery of a dead letter that shows it.
	Fate  Cause
	Proof *requests.Delivery
	// Looped is set if a dead letter of it is dropped for coming back to a queue that it died in.
	Looped [causes]bool
	// Refusal says whether a full queue turned it away, to judge by what the queue held.
	Refusal bound.Truth

	routed bound.Truth
	// seen is the first delivery of this copy or of any that came from it.
	seen *requests.Delivery
}

// Stay is one time that a copy is ready in its queue.
type Stay struct {
	Copy *Copy
	// After is the delivery from which it came back, and Until the one that ended it. Either may be nil.
	After, Until *requests.Delivery
	Next         *Stay
	// Present says whether it took place. In and Out bound its start and its end.
	Present bound.Truth
	In, Out bound.Span
	// Ready is the moment from which it surely was in the queue, until Out.From. It is later than In.By if
	// deliveries that no client saw may have interrupted the stay. Unseen is how many there can have been.
	Ready  bound.Moment
	Unseen int
	// Exposed is the moment from which the first of those may have happened.
	Exposed bound.Moment
	// Failures bounds the returns so far that count against the delivery limit.
	Failures Range
	// Lazy means that its expiry may go unnoticed: it jumped to the head of a priority queue.
	Lazy bool
	// Dropped is the moment by which the length limit must have pushed it out.
	Dropped bound.Moment
	// Blocker is a stay that kept it from the head past its deadline.
	Blocker *Stay

	level int
	// entry is In as the wire shows it, and skip the cause that may have kept the stay from taking place.
	entry   bound.Span
	skip    Cause
	skipped bound.Truth
	// What the other stays of the queue show.
	expiresFrom, expiredBy, dropsFrom bound.Moment
}

// Range is the least and the most that a number can be.
type Range struct{ Least, Most int }

// Has reports whether n is in the range.
func (r Range) Has(n int) bool { return r.Least <= n && n <= r.Most }

// countless stands for a number that nothing bounds.
const countless = 1 << 30

// size is that of the body. Some queues add the properties as published, less BCC. A dead letter's expiration still counts.
func (l *Book) size(cp *Copy) int {
	content := cp.Publish.Content
	if cp.Queue.MaxBytes == routing.None || cp.Queue.Type != topology.Quorum || !l.layout.Profile.Quorum.CountsPropertyBytes {
		return len(content.Body)
	}
	kept := content.Properties
	if kept.Has(wire.FlagHeaders) {
		kept.Headers, kept.Blank = kept.Headers.Without("BCC"), kept.Blank|wire.FlagHeaders
	}
	// They were sent, so they encode.
	encoded, _ := wire.AppendProperties(nil, &kept)
	return len(content.Body) + len(encoded)
}

// mayCount reports whether the copy's queue may hand a count of its failed deliveries on to a dead letter.
func (l *Book) mayCount(cp *Copy) bool {
	if cp.Queue.Type.CountsDeliveries {
		return l.layout.Profile.Quorum.CarriesDeliveryCount
	}
	return l.layout.Profile.ClassicCountsFailures && cp.Deliveries+cp.First.Unseen > 0
}

// Possible reports whether the copy can have left its final stay for the cause.
func (c *Copy) Possible(cause Cause) bool {
	return c.Final != nil && c.Exits[cause].Before(c.Final.Out.By)
}

// Lost reports whether the copy was in its queue, and is gone for no cause.
func (c *Copy) Lost() bool {
	if c.Exists != bound.Yes || c.Final == nil || c.Final.Out.By == bound.Never || c.Proof != nil {
		return false
	}
	for cause := range causes {
		if c.Possible(cause) {
			return false
		}
	}
	return true
}

// Durable reports whether the copy is of the kind that outlives a restart.
func (c *Copy) Durable() bool {
	return c.Queue.Declared.Durable && (c.Queue.Type.AlwaysDurable || c.Publish.Content.DeliveryMode == wire.Persistent)
}

// Certain returns the spans in which the message surely was ready: before any unseen deliveries, and after.
// Either may be empty, which makes it end before it begins.
func (s *Stay) Certain() [2]bound.Span {
	empty := bound.Span{From: bound.Never, By: bound.Start}
	switch {
	case s.Present != bound.Yes:
		return [...]bound.Span{empty, empty}
	case s.Ready == s.In.By:
		return [...]bound.Span{{From: s.Ready, By: s.Out.From}, empty}
	}
	return [...]bound.Span{{From: s.In.By, By: bound.Min(s.Exposed, s.Out.From)}, {From: s.Ready, By: s.Out.From}}
}

// Throughout reports whether the stay surely lasted for all of the span.
func (s *Stay) Throughout(span bound.Span) bool {
	return s.Present == bound.Yes && s.Ready.NotAfter(span.From) && span.By.NotAfter(s.Out.From)
}
