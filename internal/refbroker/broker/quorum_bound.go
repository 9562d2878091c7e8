package broker

import (
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/refbroker/broker/argument"
	"github.com/conform/conform/internal/refbroker/broker/collect"
)

// resumeShare is how far below its limit a full quorum queue must fall before it takes publishes again.
const resumeShare = 0.8

// bound is how a quorum queue rejects publishes. It takes every message that reaches it. Once over its limit, it tells
// those who have published to it to send no more, until it has fallen well below.
type bound struct {
	full bool
	// overflows counts the times that the queue was seen over its limit, and filledIn is the round that made it full.
	overflows, filledIn uint64
	// swayedIn is the last round in which it went over its limit, or in which a letter left its outbox while it was full.
	swayedIn uint64
	wasOver  bool
	// easedIn is the last round of that second kind, and fedIn the last in which a letter arrived that no queue can refuse.
	easedIn, fedIn uint64
	// publishers holds the count of overflows that each has not been told about. A queue without a limit knows them
	// too, since a policy may give it one.
	publishers map[*publisher]uint64
}

// publisher is a channel or an outbox, as quorum queues know it.
type publisher struct{ queues collect.Set[*quorumQueue] }

func (p *publisher) leave() {
	for _, q := range p.queues.Items() {
		delete(q.publishers, p)
	}
	p.queues = collect.Set[*quorumQueue]{}
}

func (q *quorumQueue) counted() (messages int, bytes int64) {
	return q.ready.Len() + q.delayed.Len() + q.outbox.held, q.ready.Bytes() + q.delayedBytes + q.outbox.bytes
}

func (q *quorumQueue) overLimit() bool {
	messages, bytes := q.counted()
	return int64(messages) > q.settings.MaxLength || bytes > q.settings.MaxBytes
}

func (q *quorumQueue) reviewBound() {
	if q.settings.Overflow != argument.RejectPublish {
		q.full, q.wasOver = false, false
		return
	}
	messages, bytes := q.counted()
	over := q.overLimit()
	if over && !q.wasOver {
		q.swayedIn = q.broker.round
	}
	switch q.wasOver = over; {
	case over:
		if q.overflows++; !q.full {
			q.full, q.filledIn = true, q.broker.round
		}
	case float64(messages) <= resumeShare*float64(q.settings.MaxLength) && float64(bytes) <= resumeShare*float64(q.settings.MaxBytes):
		q.full = false
	}
}

func (q *quorumQueue) refuses(p *publisher) bool {
	before, known := q.publishers[p]
	if !known {
		if q.publishers == nil {
			q.publishers = map[*publisher]uint64{}
		}
		if before = q.overflows; q.overLimit() {
			before--
		}
		q.publishers[p] = before
		p.queues.Add(q)
	}
	// A publisher hears nothing in the middle of a commit, or of a batch of letters.
	if !q.full || before == q.overflows || known && q.filledIn == q.broker.round {
		return false
	}
	q.noteFact(history.RefusedWhenFull, about{})
	return true
}

func (q *quorumQueue) refusesLetter(sender *publisher) bool {
	if q.swayedIn == q.broker.round {
		q.noteFact(history.LetterMeetsFilling, about{})
	}
	return q.refuses(sender)
}

// noteEasing follows either of those. Their order decides whether the queue falls far enough to take publishes again.
func (q *quorumQueue) noteEasing(round *uint64) {
	if *round = q.broker.round; q.easedIn == q.fedIn {
		q.noteFact(history.LetterMeetsFilling, about{})
	}
}

func (q *quorumQueue) forgetPublishers() {
	for p := range q.publishers {
		p.queues.Remove(q)
	}
	q.publishers = nil
}
