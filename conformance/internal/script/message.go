package script

import (
	"fmt"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/run/check"
)

// Message is one that came in a deliver, get-ok or return.
type Message struct {
	*wire.Content
	Label, Consumer, Exchange, Key string
	Tag                            uint64
	Redelivered                    bool
	// Remaining is the message count of a get-ok.
	Remaining int

	ch     *Channel
	event  history.Event
	origin string
}

func (ch *Channel) message(event history.Event) *Message {
	m := &Message{Content: event.Content, ch: ch, event: event, origin: "returned"}
	switch method := event.Method.(type) {
	case *wire.BasicReturn:
		m.Exchange, m.Key = method.Exchange, method.RoutingKey
		return m
	case *wire.BasicDeliver:
		m.Exchange, m.Key, m.Tag, m.Redelivered = method.Exchange, method.RoutingKey, method.DeliveryTag, method.Redelivered
		m.Consumer = method.ConsumerTag
	case *wire.BasicGetOk:
		m.Exchange, m.Key, m.Tag, m.Redelivered = method.Exchange, method.RoutingKey, method.DeliveryTag, method.Redelivered
		m.Remaining = int(method.MessageCount)
	}
	return m
}

func (m *Message) String() string { return m.event.Command.String() }

func (m *Message) fail(subject, want, got string) {
	m.ch.t.seen = m.event
	m.ch.t.fail(subject, want, got)
}

func (m *Message) notice(subject, want, got string) *check.Failure {
	m.ch.t.seen = m.event
	return m.ch.t.notice(subject, want, got)
}

func (m *Message) isOneOf(labels []string) int {
	at := slices.IndexFunc(labels, m.carries)
	if at < 0 {
		m.fail("message", m.ch.describe(oneOf(labels)+" "+m.origin), m.String())
	}
	m.is(labels[at])
	return at
}

// is demands the message that was published under the label, unchanged.
func (m *Message) is(label string) *Message {
	t, p := m.ch.t, m.ch.t.publication(label)
	want := m.ch.describe(spell(label) + " " + m.origin)
	if !m.carries(label) {
		damage := difference(p.Body, m.Body)
		if damage == "" {
			m.fail("message", want, m.String())
		}
		m.notice("body", want, m.String()+damage).FormerCheck = "message"
	}
	m.Label = bare(label)
	// The specification only recommends the flag on a redelivery.
	again, either := strings.HasSuffix(label, "*"), strings.HasSuffix(label, "?")
	// Where queues count failed deliveries, a dead letter's flag depends on how it failed and on who awaits it.
	either = either || !again && p.delivered && m.deadLettered() && t.Profile.ClassicCountsFailures
	p.delivered = true
	if !either && m.Redelivered != again && (t.Documented || !again) {
		m.notice("redelivered", fmt.Sprintf("%s with redelivered=%t", want, again), m.String())
	}
	if !m.deadLettered() && (m.Exchange != p.Exchange || m.Key != p.RoutingKey) {
		m.notice("route", fmt.Sprintf("%s with exchange=%q routing-key=%q", want, p.Exchange, p.RoutingKey), m.String())
	}
	if !p.Rewritten {
		m.keeps(&p.Properties)
	}
	return m
}

// difference says where a long body that starts well goes wrong. Such a body is still that of the right message.
func difference(want, got []byte) string {
	at := 0
	for at < min(len(want), len(got)) && want[at] == got[at] {
		at++
	}
	if at < 8 {
		return ""
	}
	return fmt.Sprintf(", which differs from the %d bytes published at byte %d", len(want), at)
}

func (m *Message) deadLettered() bool {
	_, died := m.Headers.Get("x-death")
	return died
}

// brokerHeaders are those that RabbitMQ adds or takes away. The cases about them look at them.
var brokerHeaders = []string{
	"BCC", "x-delivery-count", "x-acquired-count", "x-death",
	"x-first-death-reason", "x-first-death-queue", "x-first-death-exchange",
	"x-last-death-reason", "x-last-death-queue", "x-last-death-exchange",
}

// keeps demands the published properties. The specification lets a broker add others.
func (m *Message) keeps(published *wire.Properties) {
	want, got := *published, m.Properties
	want.Headers, got.Headers = want.Headers.Without(brokerHeaders...), got.Headers.Without(brokerHeaders...)
	if m.deadLettered() {
		want.Headers, got.Headers = want.Headers.Without("CC"), got.Headers.Without("CC")
		want.Expiration, want.Blank, got.Expiration = "", want.Blank&^wire.FlagExpiration, ""
	}
	if !m.ch.t.Strict {
		got.Headers = slices.DeleteFunc(got.Headers, func(f wire.Field) bool { _, sent := want.Headers.Get(f.Key); return !sent })
	}
	same := want.Headers.Equal(got.Headers)
	gotten := got.Arguments()
	for i, property := range want.Arguments() {
		flag := wire.FlagContentType >> i
		if flag != wire.FlagHeaders && (m.ch.t.Strict || want.Has(flag)) {
			same = same && want.Has(flag) == got.Has(flag) && property.Value.Equal(gotten[i].Value)
		}
	}
	if !same {
		m.notice("properties", m.Label+" with "+describeProperties(published), describeProperties(&m.Properties))
	}
}

func describeProperties(p *wire.Properties) string {
	if p.Present() == 0 {
		return "no properties"
	}
	return wire.FormatProperties(p)
}

// Demand is [T.Demand] for something about this message, which a failure then points at.
func (m *Message) Demand(subject string, holds bool, want, got string) *Message {
	if !holds {
		m.fail(subject, want, got)
	}
	return m
}

// Flagged demands the redelivered flag, at every level.
func (m *Message) Flagged() *Message {
	if !m.Redelivered {
		m.notice("redelivered", m.ch.describe(m.Label+" with redelivered=true"), m.String())
	}
	return m
}

// Tagged demands this delivery tag in a strict run. Nothing promises that tags count from 1 without gaps.
func (m *Message) Tagged(tag uint64) *Message {
	if m.ch.t.Strict && m.Tag != tag {
		m.notice("delivery-tag", fmt.Sprintf("%s with delivery-tag=%d", m.Label, tag), m.String())
	}
	return m
}

// Redelivery demands this redelivered flag.
func (m *Message) Redelivery(flag bool) *Message {
	if m.Redelivered != flag {
		m.fail("redelivered", fmt.Sprintf("%s with redelivered=%t", m.Label, flag), m.String())
	}
	return m
}

// Via demands this exchange and routing key.
func (m *Message) Via(exchange, key string) *Message {
	if m.Exchange != exchange || m.Key != key {
		m.notice("route", fmt.Sprintf("%s with exchange=%q routing-key=%q", m.Label, exchange, key), m.String())
	}
	return m
}

// Header demands a header with this type and value. An int stands for an int64, or unless the run is strict for any integer.
func (m *Message) Header(key string, value any) *Message {
	want := wire.NewTable(key, value)
	got, present := m.Headers.Get(key)
	if _, isInt := value.(int); isInt && !m.ch.t.Strict {
		got = wire.Widened(got)
	}
	if !present || !wire.EqualValues(got, want[0].Value) {
		m.notice(key, fmt.Sprintf("%s with the header %v", m.Label, want), "headers="+m.Headers.String())
	}
	return m
}

// NoHeader demands that the message lacks a header.
func (m *Message) NoHeader(key string) *Message {
	if _, present := m.Headers.Get(key); present {
		m.notice(key, fmt.Sprintf("%s without the header %s", m.Label, key), "headers="+m.Headers.String())
	}
	return m
}

// Ack acknowledges the message alone.
func (m *Message) Ack() { m.ch.Send(&wire.BasicAck{DeliveryTag: m.Tag}) }

// AckUpTo acknowledges the message and all before it.
func (m *Message) AckUpTo() { m.ch.Send(&wire.BasicAck{DeliveryTag: m.Tag, Multiple: true}) }

// Requeue rejects the message, to be delivered again.
func (m *Message) Requeue() { m.ch.Send(&wire.BasicReject{DeliveryTag: m.Tag, Requeue: true}) }

// Discard rejects the message for good.
func (m *Message) Discard() { m.ch.Send(&wire.BasicReject{DeliveryTag: m.Tag}) }
