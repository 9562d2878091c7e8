package requests

import (
	"cmp"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property/bound"
)

// Consumer is one basic.consume, until its cancel or its channel's end.
type Consumer struct {
	*Request
	*wire.BasicConsume
	Tag string
	// End is when its queue let it go.
	End bound.Span
	// Cancel is the client's request to end it, or nil. Dismissed is the event at which the broker did so, or 0.
	Cancel    *Request
	Dismissed int
	Window    Window
	// Reused means that it shares its tag with an earlier consumer whose deliveries were still unsettled.
	// RabbitMQ then counts those for or against it.
	Reused     bool
	Deliveries []*Delivery

	ending bound.Span
	// settled are the moments at which the client settled each of its deliveries.
	settled []bound.Moment
}

// Active reports whether the consumer was surely there throughout the span.
func (c *Consumer) Active(during bound.Span) bool {
	return c.Done == bound.Yes && c.By.NotAfter(during.From) && during.By.NotAfter(c.End.From)
}

// HasRoom reports whether the consumer was surely able to take a delivery at a quiet moment.
func (c *Consumer) HasRoom(quiet bound.Moment) bool {
	return c.Active(bound.Span{From: quiet, By: quiet}) && !c.Reused && !c.Channel.Conn.limitSpansChannels &&
		!c.Window.Full(quiet) && !c.Channel.Shared.Full(quiet)
}

// Priority is the consumer's x-priority.
func (c *Consumer) Priority() int64 {
	priority, _ := c.Arguments.Int("x-priority")
	return priority
}

// Window counts unsettled deliveries against a prefetch limit, as the client sees them. The broker learns of a
// settlement later and of a delivery sooner, so its own count is never the lower one.
type Window struct {
	// Limit is 0 for none. Exact means that it may not be passed, rather than that it may hold deliveries back.
	Limit int
	Exact bool
	// Overrun is the first delivery past an exact limit, or nil.
	Overrun *Delivery

	held int
	// changes alternate between becoming full and having room again.
	changes []bound.Moment
}

// Full reports whether the window had no room at the moment.
func (w *Window) Full(at bound.Moment) bool {
	return bound.CountNotAfter(w.changes, at)%2 == 1
}

// Changed reports whether the window filled, or stopped being full, within the span.
func (w *Window) Changed(span bound.Span) bool {
	return bound.CountNotAfter(w.changes, span.From) != bound.CountNotAfter(w.changes, span.By)
}

func (w *Window) add(n int, now bound.Moment) {
	w.held += n
	if full := w.Limit > 0 && w.held >= w.Limit; full != (len(w.changes)%2 == 1) {
		w.changes = append(w.changes, now)
	}
}

func (w *Window) take(delivery *Delivery) {
	w.add(1, delivery.At)
	if w.Exact && w.held > w.Limit && w.Overrun == nil {
		w.Overrun = delivery
	}
}

// unlimitedPrefetch is where a quorum queue stops for a consumer that set no limit.
const unlimitedPrefetch = 2000

func (d *Log) qos(channel *Channel, qos *wire.BasicQos) {
	count, shared := int(qos.PrefetchCount), &channel.Shared
	wholeChannel := qos.Global && d.options.GlobalPrefetch
	if channel.SharesLimit = channel.SharesLimit || wholeChannel; !wholeChannel {
		channel.prefetch = count
	}
	if !wholeChannel && !d.options.SpecOnly {
		// RabbitMQ lifts the channel's limit when it is given one for each consumer.
		count = 0
	}
	if count != shared.Limit {
		d.stirred, channel.Freed = true, append(channel.Freed, d.now)
	}
	// A limit that comes late does not count what was delivered before it.
	shared.Limit, shared.Exact = count, wholeChannel && count > 0 && len(channel.consumers) == 0 && shared.held == 0
	gets := 0
	if wholeChannel {
		// RabbitMQ counts the gets that are unsettled when the limit is set, and never takes them off again.
		for _, delivery := range channel.tagged[channel.swept:] {
			if delivery.Consumer == nil && delivery.Outcome == Held {
				gets, shared.Exact = gets+1, false
			}
		}
	}
	shared.add(gets, d.now)
	if d.options.SpecOnly {
		// By the specification, a global limit is the connection's, and any applies to the consumers that are there.
		channel.Conn.limitSpansChannels = channel.Conn.limitSpansChannels || qos.Global
		for _, consumer := range channel.consumers {
			consumer.Window.Exact = false
		}
	}
}

const directReplyQueue = "amq.rabbitmq.reply-to"

func (d *Log) consume(request *Request, method *wire.BasicConsume) {
	channel := request.Channel
	channel.name(request, method.Queue)
	consumer := &Consumer{Request: request, BasicConsume: method, Tag: method.ConsumerTag, ending: bound.NotYet}
	consumer.Window = Window{Limit: cmp.Or(channel.prefetch, unlimitedPrefetch), Exact: channel.prefetch > 0}
	request.Consumer = consumer
	d.Consumers = append(d.Consumers, consumer)

	earlier := channel.consumers[method.ConsumerTag]
	switch {
	case method.Queue == directReplyQueue, method.NoWait && method.ConsumerTag == "":
		d.giveUp(d.now.Event)
	case earlier != nil && earlier.ending.From == bound.Never:
		request.TagInUse = true
	case earlier != nil && !d.gone(earlier):
		// Deliveries under the tag could belong to either.
		d.giveUp(d.now.Event)
	case method.NoWait:
		channel.consuming(consumer, method.ConsumerTag)
	}
}

// gone reports whether the consumer's last delivery has surely arrived.
func (d *Log) gone(consumer *Consumer) bool {
	return consumer.ending.By != bound.Never || consumer.Cancel != nil && consumer.Cancel.Done == bound.Yes && d.Settled(consumer.Cancel.By) != bound.Never
}

// consuming makes the consumer the owner of its tag.
func (c *Channel) consuming(consumer *Consumer, tag string) {
	if c.consumers == nil {
		c.consumers = map[string]*Consumer{}
	}
	if earlier := c.consumers[tag]; earlier != nil && (earlier.Window.held > 0 || earlier.Reused) {
		consumer.Reused, consumer.Window.Exact = true, false
	}
	consumer.Tag, c.consumers[tag] = tag, consumer
}

func (d *Log) cancel(request *Request, method *wire.BasicCancel) {
	channel := request.Channel
	for _, pending := range channel.awaiting {
		if pending.Consumer != nil && pending.Method.ID() == wire.IDBasicConsume {
			d.giveUp(d.now.Event)
		}
	}
	consumer := channel.consumers[method.ConsumerTag]
	if consumer != nil && consumer.ending.From == bound.Never {
		request.Consumer, consumer.Cancel, consumer.ending.From = consumer, request, d.now
	}
}

func (d *Log) cancelledByBroker(channel *Channel, method *wire.BasicCancel) {
	consumer := channel.consumers[method.ConsumerTag]
	if consumer == nil {
		d.stray(StrayReply)
		return
	}
	consumer.Dismissed = d.now.Event
	consumer.ending = bound.Span{From: bound.Min(consumer.ending.From, bound.Max(consumer.From, d.LastQuiet(d.now))), By: d.now}
}

func (d *Log) deliver(channel *Channel, method *wire.BasicDeliver, content *wire.Content) {
	consumer := channel.consumers[method.ConsumerTag]
	if consumer == nil || consumer.Dismissed == 0 && d.gone(consumer) {
		d.stray(StrayDelivery)
		d.giveUp(d.now.Event + 1)
		return
	}
	channel.answered(consumer.Request, d.now)
	delivery := d.newDelivery(consumer.Request, method.DeliveryTag, content, consumer.NoAck)
	delivery.Consumer, delivery.Redelivered = consumer, method.Redelivered
	delivery.Exchange, delivery.Key = method.Exchange, method.RoutingKey
	consumer.Deliveries = append(consumer.Deliveries, delivery)
	if !consumer.NoAck {
		// A consumer that was full gets its next delivery only after a settlement.
		if n := len(consumer.Deliveries) - consumer.Window.Limit; consumer.Window.Exact && n > 0 && n <= len(consumer.settled) {
			delivery.From = bound.Max(delivery.From, consumer.settled[n-1])
		}
		consumer.Window.take(delivery)
		channel.Shared.take(delivery)
	}
	d.sweepLate(channel, delivery)
}

func (d *Log) got(request *Request, method *wire.BasicGetOk, content *wire.Content) {
	delivery := d.newDelivery(request, method.DeliveryTag, content, request.Method.(*wire.BasicGet).NoAck)
	delivery.Redelivered, delivery.Exchange, delivery.Key = method.Redelivered, method.Exchange, method.RoutingKey
	request.Delivery = delivery
	if shared := &request.Channel.Shared; d.options.SpecOnly && delivery.Outcome == Held {
		// The specification does not say whether a get counts against the prefetch.
		shared.Exact = false
		shared.add(1, d.now)
	}
	d.sweepLate(request.Channel, delivery)
}
