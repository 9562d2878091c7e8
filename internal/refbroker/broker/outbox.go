package broker

import (
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/refbroker/broker/collect"
	"github.com/conform/conform/internal/refbroker/broker/message"
)

const (
	// outboxWindow is how many letters of one queue can be tried at a time. The others wait, routable or not.
	outboxWindow = 32
	// outboxRetryInterval is the time between two looks at the letters, and the least between two sendings of one.
	outboxRetryInterval = 3 * time.Minute
)

// outbox keeps the letters that a quorum queue must deliver at least once, until each queue on their route has taken them.
type outbox struct {
	waiting collect.Deque[*keptLetter]
	tried   []*keptLetter
	// held and bytes count toward the queue's length limit. A purge takes letters out of these that are still tried.
	held  int
	bytes int64
	// window counts the letters that are both held and tried.
	window  int
	retryAt time.Duration
	// sender stands for the outbox among the publishers of a quorum queue.
	sender *publisher
}

type keptLetter struct {
	from *quorumQueue
	// entry is the message as it was in the queue, since a policy can change where the letter goes.
	entry  message.Entry
	reason string
	// diedAt is the time of the first attempt, and sentAt that of the last one that found a route.
	diedAt, sentAt time.Duration
	// reached names the queues that have it already.
	reached []string
	// unanswered counts the queues that it is on its way to, and refused means that one of them did not take it.
	unanswered                          int
	sent, refused, purged, ended, noted bool
}

// keep takes over a message that has died. The next dispatch sends it.
func (q *quorumQueue) keep(entry message.Entry, reason string) {
	o, l := &q.outbox, &keptLetter{from: q, entry: entry, reason: reason}
	if o.waiting.Len()+o.window >= outboxWindow && slices.ContainsFunc(o.tried, func(l *keptLetter) bool { return l.noted }) {
		l.noteKept(entry.Message, history.Note{Reason: history.ReasonBehindKeptLetters})
	}
	q.broker.hold(entry.Message)
	o.waiting.Push(l)
	o.held, o.bytes = o.held+1, o.bytes+q.ready.SizeOf(entry.Message)
}

// sendKept tries the letters for which the window has room.
func (q *quorumQueue) sendKept() {
	for o := &q.outbox; o.waiting.Len() > 0 && o.window < outboxWindow; {
		l := o.waiting.Pop()
		if len(o.tried) == 0 {
			o.retryAt = q.broker.messageClock.After(outboxRetryInterval)
		}
		l.diedAt, o.tried, o.window = q.broker.now(), append(o.tried, l), o.window+1
		l.attempt(false)
	}
}

func (l *keptLetter) attempt(again bool) {
	q, b := l.from, l.from.broker
	m, headers := q.letterOf(l.entry, l.reason, l.diedAt)
	x := q.vhost.exchange(m.Exchange)
	if x == nil {
		l.noteKept(m, history.Note{})
		return
	}
	found := x.route(m, headers, &b.scratch.letterTargets)
	l.unanswered, l.refused = 0, false
	var loops *queue
	for _, target := range found.queues {
		switch {
		case slices.Contains(l.reached, target.name):
		case m.WouldLoop(target.name):
			loops = target
		default:
			l.unanswered, l.sent, l.sentAt = l.unanswered+1, true, b.now()
			q.sendLetter(letter{message: m, to: target, kept: l}, l.reason)
		}
	}
	replied := false
	for i, address := range found.replies {
		if b.profile.ReplyIsRouted && !slices.Contains(l.reached, address) {
			l.reached, replied = append(l.reached, address), true
			q.vhost.deliverReplies(m, found.replies[i:i+1])
		}
	}
	switch {
	case loops != nil && (again || l.unanswered == 0 && !replied):
		// Only a first attempt leaves out the queue that would make a loop. A later one waits for it, in vain.
		l.refused = true
		l.noteKept(m, history.Note{Reason: history.ReasonLoop, Other: loops.name})
	case l.unanswered > 0:
	case replied, len(l.reached) > 0 && len(found.queues) == 0:
		l.end()
	default:
		l.noteKept(m, history.Note{})
	}
}

// offerTo is the arrival of a kept letter, which a quorum queue can refuse as it does a publish.
func (l *keptLetter) offerTo(to *queue, m *message.Message) {
	o := &l.from.outbox
	if o.sender == nil {
		o.sender = new(publisher)
	}
	if quorum, is := to.kind.(*quorumQueue); is && quorum.refusesLetter(o.sender) || !to.offer(m, nil) {
		l.refused = true
		l.noteKept(m, history.Note{Reason: reasonFull, Other: to.name})
	} else {
		l.reached = append(l.reached, to.name)
	}
	if l.unanswered--; l.unanswered == 0 && !l.refused && !l.ended {
		l.end()
		l.from.dispatch()
	}
}

func (l *keptLetter) end() {
	q, o := l.from, &l.from.outbox
	if q.settings.Limited() || o.waiting.Len() > 0 {
		q.noteFact(history.OutboxChanged, about{})
	}
	if q.full {
		q.swayedIn = q.broker.round
		q.noteEasing(&q.easedIn)
	}
	l.ended, o.tried = true, slices.DeleteFunc(o.tried, func(other *keptLetter) bool { return other == l })
	if !l.purged {
		o.held, o.bytes, o.window = o.held-1, o.bytes-q.ready.SizeOf(l.entry.Message), o.window-1
	}
	q.broker.letGo(l.entry.Message)
}

// retryOutbox tries again the letters that had no route, and those that were refused long enough ago.
func (q *quorumQueue) retryOutbox() {
	if len(q.outbox.tried) > outboxWindow {
		q.noteFact(history.RetriedMany, about{})
	}
	for _, l := range slices.Clone(q.outbox.tried) {
		if !l.sent || l.sentAt+outboxRetryInterval <= q.broker.now() {
			q.noteLetter(states.KeptLetterRetried, &l.entry, l.reason)
			l.attempt(true)
		}
	}
}

// reopenOutbox follows a restart, which forgets who has a letter already. Each is sent afresh.
func (q *quorumQueue) reopenOutbox() {
	o := &q.outbox
	for _, l := range o.tried {
		if l.ended = true; l.purged {
			q.broker.letGo(l.entry.Message)
		} else {
			o.waiting.Push(&keptLetter{from: q, entry: l.entry, reason: l.reason})
		}
	}
	if o.window > 0 {
		o.waiting.MoveToFront(o.window)
	}
	o.tried, o.window = nil, 0
	o.dismissSender()
}

func (o *outbox) dismissSender() {
	if o.sender != nil {
		o.sender.leave()
		o.sender = nil
	}
}

// purgeOutbox returns how many letters the queue held. Those that are being tried can still arrive.
func (q *quorumQueue) purgeOutbox(reason string) int {
	o, held := &q.outbox, q.outbox.held
	for o.waiting.Len() > 0 {
		q.drop(o.waiting.Pop().entry.Message, reason)
	}
	for _, l := range o.tried {
		l.purged = true
	}
	o.held, o.bytes, o.window = 0, 0, 0
	return held
}

// closeOutbox loses all letters.
func (q *quorumQueue) closeOutbox(reason string) {
	q.purgeOutbox(reason)
	for _, l := range q.outbox.tried {
		l.ended = true
		q.drop(l.entry.Message, reason)
	}
	q.outbox.tried = nil
	q.outbox.dismissSender()
}
