package requests

import (
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property/bound"
)

// Delivery is one message handed to a client, by basic.deliver or basic.get-ok.
type Delivery struct {
	// Source is the basic.consume or basic.get that asked for it. Consumer is nil for a get.
	Source   *Request
	Consumer *Consumer
	// From is a moment before the queue let it go, and At is when it arrived.
	From, At      bound.Moment
	Redelivered   bool
	Exchange, Key string
	Content       *wire.Content
	// Publish is nil if nobody published the message. Next is that message's next delivery from any queue.
	Publish *Publish
	Next    *Delivery

	Outcome Outcome
	// Settle is the request that gave it its outcome, which in a transaction is the commit.
	Settle *Request
	// Failed is set if basic.reject settled it, which some queues count where they do not count a nack.
	Failed bool

	// Index is its place among the deliveries of its channel, from 0.
	Index int

	pending Outcome
}

// Outcome is what became of a delivery, or of a publish in confirm mode.
type Outcome uint8

// The outcomes.
const (
	Held Outcome = iota
	// Taken is a delivery that needs no settling.
	Taken
	Acked
	Requeued
	Rejected
)

func refusal(requeue bool) Outcome {
	if requeue {
		return Requeued
	}
	return Rejected
}

// settling is a channel's part in deliveries.
type settling struct {
	// tagged are its deliveries by tag, and the first swept of them are all settled.
	tagged []*Delivery
	swept  int
	// promised are the deliveries settled in the open transaction.
	promised []*Delivery
	// sweep is the latest request to settle everything. It also takes what is still on its way.
	sweep *Request
	// guessed is the highest tag settled before it arrived, and guess the first such request.
	guessed uint64
	guess   *Request
}

func (d *Log) newDelivery(source *Request, tag uint64, content *wire.Content, noAck bool) *Delivery {
	delivery, channel := d.deliveries.New(), source.Channel
	delivery.Source, delivery.Content, delivery.At = source, content, d.now
	delivery.From, delivery.Index = bound.Max(source.From, channel.rested), len(channel.tagged)
	if noAck {
		delivery.Outcome = Taken
	}
	d.Deliveries, channel.tagged = append(d.Deliveries, delivery), append(channel.tagged, delivery)
	if tag != uint64(len(channel.tagged)) {
		d.stray(StrayTag)
		d.giveUp(d.now.Event + 1)
	} else if tag <= channel.guessed {
		d.giveUp(channel.guess.From.Event)
	}
	if publish := d.byIdentity[identity(content)]; publish != nil {
		if delivery.Publish = publish; publish.First == nil {
			publish.First = delivery
		} else {
			publish.last.Next = delivery
		}
		publish.last = delivery
	}
	return delivery
}

// sweepLate deals with a delivery that crossed a request to settle everything.
func (d *Log) sweepLate(channel *Channel, delivery *Delivery) {
	sweep := channel.sweep
	switch {
	case sweep == nil || sweep.By != bound.Never || delivery.Outcome == Taken:
	case sweep.Answerable && !d.options.SpecOnly:
		// RabbitMQ answers a recover before it redelivers.
		d.conclude(delivery, Requeued, sweep)
	default:
		d.giveUp(sweep.From.Event)
	}
}

func (d *Log) settle(request *Request, tag uint64, multiple bool, outcome Outcome) {
	channel := request.Channel
	arrived := uint64(len(channel.tagged))
	switch {
	case tag == 0 && multiple:
		if tag = arrived; !d.undisturbed() {
			channel.sweep = request
		}
	case tag > arrived:
		if request.UnknownTag = true; channel.guess == nil {
			channel.guess = request
		}
		channel.guessed = max(channel.guessed, tag)
		return
	case tag == 0 || !channel.tagged[tag-1].unsettled():
		request.UnknownTag = true
		return
	}
	from := int(tag) - 1
	if multiple {
		from, channel.swept = channel.swept, int(tag)
	}
	for _, delivery := range channel.tagged[from:tag] {
		if !delivery.unsettled() {
			continue
		}
		delivery.Failed = request.Method.ID() == wire.IDBasicReject
		if channel.mode == Transactional {
			delivery.pending, channel.promised = outcome, append(channel.promised, delivery)
		} else {
			d.conclude(delivery, outcome, request)
		}
	}
}

func (d *Delivery) unsettled() bool { return d.Outcome == Held && d.pending == Held }

func (d *Log) conclude(delivery *Delivery, outcome Outcome, request *Request) {
	delivery.Outcome, delivery.Settle = outcome, request
	consumer, channel := delivery.Consumer, request.Channel
	if consumer != nil {
		consumer.settled = append(consumer.settled, request.From)
		consumer.Window.add(-1, d.now)
	}
	if consumer != nil || d.options.SpecOnly {
		channel.Shared.add(-1, d.now)
		channel.Freed = append(channel.Freed, d.now)
	}
}

func (d *Log) recover(request *Request, requeue bool) {
	channel := request.Channel
	if !requeue {
		return
	}
	for _, delivery := range channel.tagged[channel.swept:] {
		if delivery.unsettled() {
			delivery.Failed = false
			d.conclude(delivery, Requeued, request)
		}
	}
	channel.swept, channel.sweep = len(channel.tagged), request
}

func (d *Log) commit(request *Request) {
	channel := request.Channel
	for _, publish := range channel.uncommitted {
		publish.Commit = request
	}
	for _, delivery := range channel.promised {
		d.conclude(delivery, delivery.pending, request)
	}
	channel.uncommitted, channel.promised = channel.uncommitted[:0], channel.promised[:0]
}

func (c *Channel) rollBack() {
	for _, delivery := range c.promised {
		delivery.pending = Held
		c.swept = min(c.swept, delivery.Index)
	}
	c.uncommitted, c.promised = c.uncommitted[:0], c.promised[:0]
}
