package broker

import (
	"fmt"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
)

// timeoutTick is how often a channel looks at its oldest delivery, where timeouts close channels.
const timeoutTick = time.Minute

// watchForTimeout makes sure that the channel's timer comes in time for the delivery.
func (ch *channel) watchForTimeout(d delivery) {
	b := ch.broker
	var due time.Duration
	switch {
	case b.profile.Quorum.TimesOutConsumers:
		due = d.deadline()
	case ch.timeout.Due() == argument.Never:
		due = b.messageClock.After(timeoutTick - (b.now()-ch.openedAt)%timeoutTick)
	default:
		return
	}
	if due < ch.timeout.Due() {
		if ch.timeout.Fire == nil {
			ch.timeout.Fire = ch.checkTimeouts
		}
		b.messageClock.Set(&ch.timeout, due)
	}
}

// deadline is when a quorum queue that times out consumers takes the delivery back.
func (d *delivery) deadline() time.Duration {
	timeout := d.queue.settings.ConsumerTimeout
	if d.consumer != nil {
		timeout = d.consumer.timeout
	}
	if !d.queue.isQuorum() || d.queue.deleted || d.overdue() || timeout > argument.Never-d.at {
		return argument.Never
	}
	// Even a timeout of 0 takes time, or else a delivery and its return could alternate for ever within one instant.
	return d.at + max(timeout, time.Millisecond)
}

func (ch *channel) checkTimeouts() {
	if ch.broker.profile.Quorum.TimesOutConsumers {
		ch.returnOverdue()
		return
	}
	switch oldest := ch.unacked.oldest(); {
	case oldest == nil:
	case ch.broker.now()-oldest.at > oldest.queue.settings.ConsumerTimeout:
		oldest.queue.noteFact(history.TimedOutOnTick, about{})
		ch.failForTimeout(oldest.queue.settings.ConsumerTimeout.Milliseconds())
	default:
		ch.watchForTimeout(*oldest)
	}
}

func (ch *channel) failForTimeout(milliseconds int64) {
	ch.ending = "the broker closed the channel with 406, as a delivery was unacked past the consumer timeout"
	if milliseconds >= 0 {
		ch.ending += fmt.Sprintf(" of %d ms, which it checks once a minute", milliseconds)
	}
	ch.fail(refuse(wire.PreconditionFailed, "delivery acknowledgement on channel %d timed out. Timeout value used: %d ms. "+
		"This timeout value can be configured, see consumers doc guide to learn more", ch.number, milliseconds), 0)
}

// returnOverdue gives overdue messages back to their queues. Their tags stay valid, and settling them does nothing
// but let the consumer go on.
func (ch *channel) returnOverdue() {
	var late []delivery
	for d := range ch.unacked.all {
		if d.deadline() > ch.broker.now() {
			ch.watchForTimeout(*d)
			continue
		}
		late = append(late, *d)
		d.entry.Message = nil
	}
	sortStably(late, ch.broker.compareForAbandoning)
	canGoOn := true
	for rest := late; len(rest) > 0; {
		share := leading(rest, func(first, d *delivery) bool { return d.queue == first.queue && d.consumer == first.consumer })
		rest = rest[len(share):]
		c := share[0].consumer
		share[0].queue.settle(ch, share, timedOut)
		if canGoOn = canGoOn && c != nil && c.state != cancelled && ch.conn.hearsCancel; canGoOn {
			ch.announceCancel(c.tag)
		}
	}
	if !canGoOn {
		// The channel does not know which timeout the queue used.
		ch.failForTimeout(-1)
	}
	for _, d := range late {
		d.queue.dispatch()
	}
}
