package broker

import (
	"fmt"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/refbroker/broker/argument"
	"github.com/conform/conform/internal/refbroker/broker/message"
)

// This file notes where a message's path meets the trigger of a known defect of RabbitMQ, which this broker does not
// copy. Which releases have each defect is for the reader of the notes to know.

func (q *queue) noteTrigger(trigger string, m *message.Message, detail string) {
	q.broker.note(m, history.Note{Kind: history.Triggered, Queue: q.name, Reason: trigger, Detail: detail})
}

// noteLateExpiry is for the expiry of a head that jumped others. RabbitMQ's timer stays where the old head had it.
func (q *classicQueue) noteLateExpiry(head *message.Entry) {
	switch due := q.watch.timerBeforeJump; {
	case !q.broker.observed() || due <= head.Expiry:
	case due == argument.Never:
		q.noteTrigger(history.LateExpiry, head.Message, "it may wait without end, as the old head has no TTL")
	default:
		q.noteTrigger(history.LateExpiry, head.Message, fmt.Sprintf("it may wait until %d ms, when the old head is due", due.Milliseconds()))
	}
}

// noteDropped is for so many messages that a quorum queue's length limit pushed out together.
func (q *quorumQueue) noteDropped(count int) {
	if count > 1 && q.settings.DeadLetters.HasExchange {
		q.noteTrigger(history.ReversedDeadLetters, nil, "")
	}
}

// burst counts what a channel has settled in one quorum queue at one instant.
type burst struct {
	queue *queue
	at    time.Duration
	count int
}

func (ch *channel) noteSettlement(q *queue) {
	if now := ch.broker.transportClock.Now(); ch.broker.observed() && q.isQuorum() {
		if ch.burst.queue != q || ch.burst.at != now {
			ch.burst = burst{queue: q, at: now}
		}
		ch.burst.count++
	}
}

func (ch *channel) noteClose() {
	const mostInFlight = 32
	if b := ch.burst; b.count > mostInFlight && b.at == ch.broker.transportClock.Now() {
		b.queue.noteTrigger(history.AcksBeforeClose, nil, "")
	}
}
