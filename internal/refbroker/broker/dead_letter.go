package broker

import (
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/message"
)

// bury dead-letters a message that the queue holds, or drops it.
func (q *queue) bury(entry message.Entry, reason string) {
	b, to := q.broker, q.settings.DeadLetters
	defer b.letGo(entry.Message)
	q.noteDeath(&entry, reason)
	lost := history.Note{Kind: history.Dropped, Queue: q.name, Death: reason, Reason: history.ReasonNoDeadLetterExchange}
	if !to.HasExchange {
		b.note(entry.Message, lost)
		return
	}
	if q.dropsRunaway(entry.Message, reason) {
		return
	}
	if to.AtLeastOnce {
		q.noteLetter(states.DeadLettered, &entry, reason)
		q.kind.(*quorumQueue).keep(entry, reason)
		return
	}
	m, headers := q.letterOf(entry, reason, b.now())
	x := q.vhost.exchange(to.Exchange)
	if x == nil {
		q.noteLetter(states.LetterUnroutable, &entry, reason)
		q.vhost.noteUnroutable(m, lost)
		return
	}
	found := x.route(m, headers, &b.scratch.letterTargets)
	if len(found.queues)+len(found.replies) == 0 {
		q.noteLetter(states.LetterUnroutable, &entry, reason)
		q.vhost.noteUnroutable(m, lost)
	}
	for _, target := range found.queues {
		if m.WouldLoop(target.name) {
			lost.Reason, lost.Other = history.ReasonLoop, target.name
			b.note(m, lost)
			q.noteLetter(states.LetterLooped, &entry, reason)
		} else {
			q.noteLetter(states.DeadLettered, &entry, reason)
			q.sendLetter(letter{message: m, to: target}, reason)
		}
	}
	if b.profile.ReplyIsRouted {
		q.vhost.deliverReplies(m, found.replies)
	}
}

// letterOf returns the letter that a message becomes by a death at that time, and the headers by which it is routed.
func (q *queue) letterOf(entry message.Entry, reason string, at time.Duration) (*message.Message, wire.Table) {
	b := q.broker
	return b.builder.DeadLetter(entry.Message,
		message.Death{Queue: q.name, Reason: reason, At: b.config.Epoch.Add(at), To: q.settings.DeadLetters, Failures: entry.Failures})
}
