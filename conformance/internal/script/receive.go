package script

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/wire"
)

// marker is the label of the message that shows where a queue's contents end.
const marker = "end"

// Get fetches the message with basic.get, to be acknowledged, waiting for the queue to have one.
func (ch *Channel) Get(queue, label string) *Message { return ch.fetch(queue, label, false).is(label) }

// GetAll is [Channel.Get] for each label in turn.
func (ch *Channel) GetAll(queue string, labels ...string) []*Message {
	return inOrder(labels, func(label string) *Message { return ch.fetch(queue, label, false) })
}

// Take is [Channel.Get] with no-ack.
func (ch *Channel) Take(queue, label string) *Message { return ch.fetch(queue, label, true).is(label) }

// TakeAll is [Channel.Take] for each label in turn.
func (ch *Channel) TakeAll(queue string, labels ...string) []*Message {
	return inOrder(labels, func(label string) *Message { return ch.fetch(queue, label, true) })
}

// Holds drains the queue and demands exactly these messages. A marker published behind them shows that nothing
// else from this channel is on its way, so the queue must take one and have no consumer.
func (ch *Channel) Holds(queue string, labels ...string) []*Message {
	messages := ch.TakeAll(queue, labels...)
	ch.endsHere(queue)
	return messages
}

// HoldsInAnyOrder is [Channel.Holds] where the order is open.
func (ch *Channel) HoldsInAnyOrder(queue string, labels ...string) []*Message {
	messages := inAnyOrder(labels, func(want string) *Message { return ch.fetch(queue, want, true) })
	ch.endsHere(queue)
	return messages
}

func (ch *Channel) endsHere(queue string) {
	sent := ch.t.sent
	ch.Put(queue, marker)
	ch.t.sent = sent
	if m := ch.fetch(queue, "a marker published last", true); !m.carries(marker) {
		ch.t.fail("nothing-more", fmt.Sprintf("nothing more in %q", queue), m.String())
	}
	if ch.confirms != nil {
		ch.Acked()
	}
}

// Empty demands that basic.get finds nothing now.
func (ch *Channel) Empty(queue string) {
	ch.write(&wire.BasicGet{Queue: queue, NoAck: true}, nil)
	ch.await(wire.IDBasicGetEmpty, isReply, wire.IDBasicGetEmpty)
}

// StaysEmpty is [Channel.Empty] again after a moment, for a message that would come by way of another queue.
func (ch *Channel) StaysEmpty(queue string) {
	ch.Empty(queue)
	ch.t.sleep(settle)
	ch.Empty(queue)
}

func (ch *Channel) fetch(queue, what string, noAck bool) *Message {
	want := fmt.Sprintf("%s from %q", spell(what), queue)
	ch.t.poll("message", want, func() (bool, string) {
		ch.write(&wire.BasicGet{Queue: queue, NoAck: noAck}, nil)
		event := ch.awaitDescribed("message", want, isReply, wire.IDBasicGetOk, wire.IDBasicGetEmpty)
		return event.Content != nil, "basic.get-empty"
	})
	m := ch.message(ch.t.seen)
	m.origin = fmt.Sprintf("from %q", queue)
	return m
}

// Consumer is a consumer tag on a channel.
type Consumer struct {
	Tag string
	ch  *Channel
}

// Prefetch sets the limit for the consumers that follow, and returns the channel.
func (ch *Channel) Prefetch(count uint16) *Channel {
	ch.Call(&wire.BasicQos{PrefetchCount: count})
	return ch
}

// Consume starts a consumer that acknowledges. Arguments alternate keys and values.
func (ch *Channel) Consume(queue, tag string, arguments ...any) *Consumer {
	return ch.Subscribe(&wire.BasicConsume{Queue: queue, ConsumerTag: tag, Arguments: wire.NewTable(arguments...)})
}

// Subscribe sends any basic.consume.
func (ch *Channel) Subscribe(request *wire.BasicConsume) *Consumer {
	switch {
	case request.NoWait:
		ch.Send(request)
	case request.ConsumerTag == "":
		return ch.Consumer(ch.Call(request).(*wire.BasicConsumeOk).ConsumerTag)
	default:
		ch.Replies(request, &wire.BasicConsumeOk{ConsumerTag: request.ConsumerTag})
	}
	return ch.Consumer(request.ConsumerTag)
}

// Consumer addresses a tag for which the case has sent basic.consume itself.
func (ch *Channel) Consumer(tag string) *Consumer { return &Consumer{Tag: tag, ch: ch} }

// Channel is the consumer's channel.
func (c *Consumer) Channel() *Channel { return c.ch }

// Next expects the consumer's next delivery.
func (c *Consumer) Next(label string) *Message { return c.delivery(label).is(label) }

// Receives is [Consumer.Next] for each label in turn.
func (c *Consumer) Receives(labels ...string) []*Message { return inOrder(labels, c.delivery) }

// ReceivesInAnyOrder is [Consumer.Receives] where the order is open.
func (c *Consumer) ReceivesInAnyOrder(labels ...string) []*Message {
	return inAnyOrder(labels, c.delivery)
}

// Works expects each message in turn, and acknowledges it before it expects the next.
func (c *Consumer) Works(labels ...string) {
	for _, label := range labels {
		c.Next(label).Ack()
	}
}

func (c *Consumer) delivery(what string) *Message {
	origin := fmt.Sprintf("delivered to %q", c.Tag)
	m := c.ch.message(c.ch.awaitDescribed("message", spell(what)+" "+origin, func(method wire.Method) bool {
		deliver, ok := method.(*wire.BasicDeliver)
		return ok && deliver.ConsumerTag == c.Tag
	}, wire.IDBasicDeliver))
	m.origin = origin
	return m
}

// Cancel ends the consumer.
func (c *Consumer) Cancel() {
	c.ch.Replies(&wire.BasicCancel{ConsumerTag: c.Tag}, &wire.BasicCancelOk{ConsumerTag: c.Tag})
}

// CancelledByBroker expects the broker's basic.cancel.
func (c *Consumer) CancelledByBroker() {
	event := c.ch.await(wire.IDBasicCancel, func(method wire.Method) bool {
		cancel, ok := method.(*wire.BasicCancel)
		return ok && cancel.ConsumerTag == c.Tag
	}, wire.IDBasicCancel)
	if t := c.ch.t; t.Strict && !event.Method.(*wire.BasicCancel).NoWait {
		t.notice("basic.cancel", c.ch.describe(wire.FormatMethod(&wire.BasicCancel{ConsumerTag: c.Tag, NoWait: true})), event.Command.String())
	}
}

// Deliveries expects these messages on the channel, for whichever consumers and in any order.
func (ch *Channel) Deliveries(labels ...string) []*Message { return inAnyOrder(labels, ch.delivery) }

// AnyDelivery expects one of these messages on the channel, for whichever consumer.
func (ch *Channel) AnyDelivery(labels ...string) *Message {
	m := ch.delivery(oneOf(labels))
	m.isOneOf(labels)
	return m
}

func (ch *Channel) delivery(what string) *Message {
	isDelivery := func(method wire.Method) bool { return method.ID() == wire.IDBasicDeliver }
	m := ch.message(ch.awaitDescribed("message", spell(what)+" delivered", isDelivery, wire.IDBasicDeliver))
	m.origin = "delivered"
	return m
}

func inOrder(labels []string, next func(label string) *Message) []*Message {
	messages := make([]*Message, len(labels))
	for i, label := range labels {
		messages[i] = next(label).is(label)
	}
	return messages
}

// inAnyOrder returns the messages in the order in which they came.
func inAnyOrder(labels []string, next func(want string) *Message) []*Message {
	var messages []*Message
	for open := slices.Clone(labels); len(open) > 0; {
		m := next(oneOf(open))
		at := m.isOneOf(open)
		messages, open = append(messages, m), slices.Delete(open, at, at+1)
	}
	return messages
}

func oneOf(labels []string) string {
	const shown = 5
	words := make([]string, 0, shown+1)
	for _, label := range labels[:min(shown, len(labels))] {
		words = append(words, spell(label))
	}
	if len(labels) > shown {
		words = append(words, fmt.Sprintf("%d others", len(labels)-shown))
	}
	return strings.Join(words, " or ")
}

// spell writes an expected label out for a report.
func spell(label string) string {
	if name, redelivered := strings.CutSuffix(label, "*"); redelivered {
		return name + " (redelivered)"
	}
	return bare(label)
}

func bare(label string) string { return strings.TrimRight(label, "*?") }

func (m *Message) carries(label string) bool {
	return bytes.Equal(m.Body, m.ch.t.publication(label).Body)
}

func (t *T) publication(label string) *Publication {
	p := t.published[bare(label)]
	if p == nil {
		panic(fmt.Errorf("the case expects %q, which it never published", label))
	}
	return p
}

// DeliveriesBefore waits for a method of this kind, and counts the deliveries ahead of it. It takes nothing.
func (ch *Channel) DeliveriesBefore(id wire.MethodID) (count int) {
	awaited := ch.concerns(func(method wire.Method) bool { return method.ID() == id })
	ch.waitFor(ch.t.deadline(), awaited)
	for _, event := range ch.conn.Unread() {
		if awaited(event.Command) {
			break
		}
		if event.Channel == ch.Number && event.Method.ID() == wire.IDBasicDeliver {
			count++
		}
	}
	return count
}
