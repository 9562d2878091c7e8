package broker

import (
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/refbroker/broker/collect"
	"github.com/conform/conform/internal/refbroker/broker/message"
)

// relaysPerCall bounds the time of one call while queues dead-letter into each other.
const relaysPerCall = 1000

// letter is a dead-lettered message on its way to one queue. It travels once the queue that sent it has finished what
// it was doing.
type letter struct {
	message  *message.Message
	from, to *queue
	// kept is set if the sender keeps the message until it has arrived.
	kept *keptLetter
}

// letters holds those on their way. A relay is a letter that the arrival of another one caused.
type letters struct {
	direct, relays collect.Deque[letter]
	forwarding     bool
	// relayed counts the relays of this call.
	relayed int
}

func (l *letters) waiting() bool { return l.direct.Len()+l.relays.Len() > 0 }

func (q *queue) sendLetter(l letter, reason string) {
	b, m, to := q.broker, l.message, l.to
	l.from = q
	b.note(m, history.Note{Kind: history.DeadLettered, Queue: q.name, Other: to.name, Reason: reason})
	if m.Holders > 0 {
		q.countCopy(m, to)
	}
	b.hold(m)
	if b.letters.forwarding {
		b.letters.relays.Push(l)
	} else {
		b.letters.direct.Push(l)
	}
}

func (b *Broker) forwardLetters() {
	l := &b.letters
	l.forwarding = true
	for l.direct.Len() > 0 {
		l.direct.Pop().arrive()
	}
	for ; l.relays.Len() > 0 && l.relayed < relaysPerCall; l.relayed++ {
		l.relays.Pop().arrive()
	}
	l.forwarding = false
}

func (l letter) arrive() {
	to := l.to
	if to.deleted {
		to.drop(l.message, history.ReasonQueueDeleted)
		return
	}
	to.noteFact(history.Offered, about{sender: l.from})
	if l.kept != nil {
		l.kept.offerTo(to, l.message)
	} else {
		if quorum, is := to.kind.(*quorumQueue); is {
			quorum.noteEasing(&quorum.fedIn)
		}
		to.offer(l.message, nil)
	}
	to.broker.letGo(l.message)
}

// loseRelays drops the letters that are still on their way when the broker stops.
func (b *Broker) loseRelays() {
	for b.forwardLetters(); b.letters.relays.Len() > 0; {
		l := b.letters.relays.Pop()
		l.to.drop(l.message, history.ReasonNotSynced)
	}
}
