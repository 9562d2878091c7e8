package broker

import (
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/refbroker/broker/argument"
	"github.com/conform/conform/internal/refbroker/broker/message"
)

// bury dead-letters a message that the queue holds, or drops it.
func (q *queue) bury(entry message.Entry, reason string) {
	b, to := q.broker, q.settings.DeadLetters
	defer b.letGo(entry.Message)
	lost := history.Note{Kind: history.Dropped, Queue: q.name, Death: reason, Reason: history.ReasonNoDeadLetterExchange}
	if !to.HasExchange {
		b.note(entry.Message, lost)
		return
	}
	m, headers := b.builder.DeadLetter(entry.Message,
		message.Death{Queue: q.name, Reason: reason, At: b.config.Epoch.Add(b.now()), To: to, Failures: entry.Failures})
	if to.AtLeastOnce {
		q.kind.(*quorumQueue).post(&keptLetter{message: m, reason: reason})
		return
	}
	x := q.vhost.exchange(to.Exchange)
	if x == nil {
		q.vhost.noteUnroutable(m, lost)
		return
	}
	found := x.route(m, headers, &b.scratch.letterTargets)
	if len(found.queues)+len(found.replies) == 0 {
		q.vhost.noteUnroutable(m, lost)
	}
	for _, target := range found.queues {
		if m.WouldLoop(target.name) {
			lost.Reason, lost.Other = history.ReasonLoop, target.name
			b.note(m, lost)
		} else {
			q.sendLetter(m, target, reason)
		}
	}
	if b.profile.ReplyIsRouted {
		q.vhost.deliverReplies(m, found.replies)
	}
}

// outboxRetryInterval is how long a kept letter waits before the next attempt.
const outboxRetryInterval = 3 * time.Minute

// outbox keeps the letters that a quorum queue must deliver at least once, and so far could not.
type outbox struct {
	letters []*keptLetter
	bytes   int64
	retryAt time.Duration
}

type keptLetter struct {
	message *message.Message
	reason  string
	// reached names the queues that have it already.
	reached []string
	noted   bool
}

func (q *quorumQueue) post(l *keptLetter) {
	if q.attempt(l) {
		return
	}
	q.noteKept(l)
	q.noteFact(history.KeptLetter, about{})
	if len(q.outbox.letters) == 0 {
		q.outbox.retryAt = q.broker.messageClock.After(outboxRetryInterval)
	}
	q.broker.hold(l.message)
	q.outbox.letters = append(q.outbox.letters, l)
	q.outbox.bytes += q.ready.SizeOf(l.message)
}

// attempt reports whether the letter has now reached some queue, and all that it is routed to.
func (q *quorumQueue) attempt(l *keptLetter) bool {
	x := q.vhost.exchange(l.message.Exchange)
	if x == nil {
		return false
	}
	complete := true
	for _, target := range x.route(l.message, l.message.Decode().Headers, &q.broker.scratch.letterTargets).queues {
		switch {
		case slices.Contains(l.reached, target.name), l.message.WouldLoop(target.name):
		case target.settings.Overflow != argument.DropHead && target.isFullFor(l.message):
			complete = false
		default:
			l.reached = append(l.reached, target.name)
			q.sendLetter(l.message, target, l.reason)
		}
	}
	return complete && len(l.reached) > 0
}

// isFullFor reports whether the queue would refuse the message once the letters under way to it have arrived.
func (q *queue) isFullFor(m *message.Message) bool {
	messages, bytes := 1, q.ready.SizeOf(m)
	if q.queueType.Logged {
		messages, bytes = 0, 0
	}
	return q.exceedsLimit(messages+q.lettersDue, bytes+q.letterBytesDue)
}

func (q *quorumQueue) retryOutbox() {
	kept := q.outbox.letters
	q.outbox = outbox{}
	for _, l := range kept {
		q.post(l)
		q.broker.letGo(l.message)
	}
}

func (q *quorumQueue) dropOutbox(reason string) int {
	kept := q.outbox.letters
	q.outbox = outbox{}
	for _, l := range kept {
		q.drop(l.message, reason)
	}
	return len(kept)
}
