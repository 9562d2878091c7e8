package broker

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
)

const (
	// Under latitude, verdicts may be held so long, and one may overtake so many others.
	longestVerdictHold = 2 * time.Millisecond
	verdictWindow      = 16
)

type confirms struct {
	enabled bool
	// refusesNext is set by a fault.
	refusesNext bool
	// listed means that the channel is in the broker's list for the end of the call.
	listed    bool
	published uint64
	// unsynced are the tags that wait for the disk, and due the verdicts that may be sent. Both are in order.
	unsynced []uint64
	due      []verdict
	hold     timer
}

type verdict struct {
	tag  uint64
	nack bool
}

func (ch *channel) selectConfirms(noWait bool) *refusal {
	if ch.tx != nil {
		return refuse(wire.PreconditionFailed, "cannot switch from tx to confirm mode")
	}
	ch.noteRule(states.ModeSelected, int(ch.confirms.published))
	ch.confirms.enabled = true
	ch.answer(noWait, &wire.ConfirmSelectOk{})
	return nil
}

// confirm settles the verdict on the latest publish, whose deliveries begin at start in the output.
func (ch *channel) confirm(result reception, start int) {
	c := &ch.confirms
	c.published++
	switch v := (verdict{c.published, result.refused}); {
	case result.unsynced && !result.refused:
		c.unsynced = append(c.unsynced, v.tag)
		ch.broker.disk.waiting.Add(ch)
	case result.routed && len(ch.conn.out) > start && ch.broker.drawsOneIn(3):
		deliveries := slices.Clone(ch.conn.out[start:])
		ch.conn.out = ch.conn.out[:start]
		ch.sendVerdict(v, false)
		ch.conn.out = append(ch.conn.out, deliveries...)
	default:
		c.due = append(c.due, v)
		ch.listForVerdicts()
	}
}

func (ch *channel) confirmSynced() {
	c := &ch.confirms
	for _, tag := range c.unsynced {
		c.due = append(c.due, verdict{tag: tag})
	}
	slices.SortFunc(c.due, func(a, b verdict) int { return cmp.Compare(a.tag, b.tag) })
	c.unsynced = emptied(c.unsynced)
	ch.listForVerdicts()
}

func (ch *channel) listForVerdicts() {
	if !ch.confirms.listed {
		ch.confirms.listed = true
		ch.broker.confirming = append(ch.broker.confirming, ch)
	}
}

// sendDueVerdicts runs at the end of a call, so that a burst of publishes gets one verdict.
func (b *Broker) sendDueVerdicts() {
	for _, ch := range b.confirming {
		ch.confirms.listed = false
		ch.offerVerdicts()
	}
	b.confirming = emptied(b.confirming)
}

// offerVerdicts sends the verdicts that are due, unless latitude holds them a while.
func (ch *channel) offerVerdicts() {
	b, c := ch.broker, &ch.confirms
	switch {
	case len(c.due) == 0 || c.hold.Due() != argument.Never:
	case b.drawsOneIn(2):
		c.hold.Fire = ch.releaseVerdicts
		b.holding.Add(ch)
		b.transportClock.Set(&c.hold, b.transportClock.After(time.Duration(b.latitude.Int64N(int64(longestVerdictHold)))))
	default:
		ch.sendVerdicts()
	}
}

func (ch *channel) releaseVerdicts() {
	ch.broker.holding.Remove(ch)
	ch.broker.transportClock.Stop(&ch.confirms.hold)
	ch.sendVerdicts()
}

func (ch *channel) sendVerdicts() {
	c := &ch.confirms
	// A verdict with multiple set must not cover a publish that is still undecided.
	undecided := uint64(math.MaxUint64)
	if len(c.unsynced) > 0 {
		undecided = c.unsynced[0]
	}
	for due := c.due; len(due) > 0; {
		if ch.broker.latitude != nil {
			due = ch.sendAnyVerdict(due, undecided)
			continue
		}
		run := coverable(due, undecided)
		ch.sendVerdict(due[max(run, 1)-1], run > 1)
		due = due[max(run, 1):]
	}
	c.due = emptied(c.due)
}

// coverable returns how many of the first verdicts one frame can give.
func coverable(due []verdict, undecided uint64) (count int) {
	for count < len(due) && due[count].nack == due[0].nack && due[count].tag < undecided {
		count++
	}
	return count
}

// sendAnyVerdict sends one frame that RabbitMQ could have sent, and returns the verdicts that are left.
func (ch *channel) sendAnyVerdict(due []verdict, undecided uint64) []verdict {
	window := due[:min(len(due), verdictWindow)]
	i := ch.broker.latitude.IntN(len(window))
	if i < coverable(window, undecided) && ch.broker.drawsOneIn(2) {
		ch.sendVerdict(due[i], true)
		return due[i+1:]
	}
	ch.sendVerdict(due[i], false)
	copy(due[1:], due[:i])
	return due[1:]
}

func (ch *channel) sendVerdict(v verdict, multiple bool) {
	if v.nack {
		ch.send(&wire.BasicNack{DeliveryTag: v.tag, Multiple: multiple, Requeue: true})
		return
	}
	ack := &ch.broker.scratch.ack
	*ack = wire.BasicAck{DeliveryTag: v.tag, Multiple: multiple}
	ch.send(ack)
}
