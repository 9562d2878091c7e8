package script

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

// Publication is a message as it was published. Its body is its label, unless an option says otherwise.
type Publication struct {
	wire.BasicPublish
	wire.Content
	// Rewritten says that the broker is to change the properties, which the case then checks itself.
	Rewritten bool

	delivered bool
}

// Option adjusts a publication.
type Option func(*Publication)

// Sized gives a message a body of this many bytes, which starts with its label and has no repeating pattern.
func Sized(size int) Option {
	return func(p *Publication) {
		var seed [32]byte
		copy(seed[:], p.Body)
		body := make([]byte, size)
		_, _ = rand.NewChaCha8(seed).Read(body)
		copy(body, append(p.Body, ' '))
		p.Body = body
	}
}

// Compose registers a message under its label, for a case that sends the frames itself.
func (t *T) Compose(exchange, key, label string, options ...Option) *Publication {
	p := &Publication{BasicPublish: wire.BasicPublish{Exchange: exchange, RoutingKey: key}, Content: wire.Content{Body: []byte(label)}}
	for _, option := range options {
		option(p)
	}
	t.published[label] = p
	return p
}

// Publish sends a message and waits for nothing.
func (ch *Channel) Publish(exchange, key, label string, options ...Option) {
	p := ch.t.Compose(exchange, key, label, options...)
	ch.act(&p.BasicPublish, &p.Content)
	if ch.confirms != nil {
		ch.confirms.verdicts = append(ch.confirms.verdicts, pending)
	}
}

// Put publishes one message to a queue through the default exchange.
func (ch *Channel) Put(queue, label string, options ...Option) {
	ch.Publish("", queue, label, options...)
}

// PutAll is [Channel.Put] for each label.
func (ch *Channel) PutAll(queue string, labels ...string) {
	for _, label := range labels {
		ch.Put(queue, label)
	}
}

// fillTime is how long messages are given to reach a queue that cannot be asked how many it has.
const fillTime = 100 * time.Millisecond

// Fill is [Channel.PutAll] for an empty queue without consumers. It returns once all the messages are ready.
func (ch *Channel) Fill(queue string, labels ...string) {
	ch.PutAll(queue, labels...)
	if ch.t.Has(feature.PassiveDeclare | feature.QueueCounts) {
		ch.Count(queue, len(labels))
	} else if len(labels) > 0 {
		ch.Fence()
		ch.t.sleep(fillTime * time.Duration(ch.t.Scaled(1)))
	}
}

// Returned expects the message back as unroutable.
func (ch *Channel) Returned(label string) *Message {
	isReturn := func(method wire.Method) bool { return method.ID() == wire.IDBasicReturn }
	event := ch.awaitDescribed("basic.return", "basic.return of "+label, isReturn, wire.IDBasicReturn)
	// The specification's list of codes lacks the one for this, which RabbitMQ's errata supply.
	if code := event.Method.(*wire.BasicReturn).ReplyCode; ch.t.Documented && code != wire.NoRoute {
		ch.t.notice("reply-code", ch.describe("basic.return reply-code=312"), event.Command.String())
	}
	return ch.message(event).is(label)
}

// Verdict is what a broker said of one publish in confirm mode.
type Verdict string

// The verdicts.
const (
	Ack     Verdict = "ack"
	Nack    Verdict = "nack"
	pending Verdict = ""
)

// confirms has a verdict for each publish since confirm.select. The case has been told those before reported.
type confirms struct {
	verdicts []Verdict
	reported int
}

// Confirm puts the channel in confirm mode, and returns it.
func (ch *Channel) Confirm() *Channel {
	ch.Call(&wire.ConfirmSelect{})
	ch.CountConfirms()
	return ch
}

// CountConfirms is for a case that has sent confirm.select itself.
func (ch *Channel) CountConfirms() {
	if ch.confirms == nil {
		ch.confirms = new(confirms)
	}
}

// Verdicts waits for exactly one verdict on each publish since the last call, however they are grouped or ordered.
func (ch *Channel) Verdicts() []Verdict {
	c := ch.confirms
	isConfirm := func(method wire.Method) bool {
		return method.ID() == wire.IDBasicAck || method.ID() == wire.IDBasicNack
	}
	for at := c.reported; at < len(c.verdicts); at++ {
		for c.verdicts[at] == pending {
			event := ch.awaitDescribed("confirm", fmt.Sprintf("a confirm of publish %d", at+1), isConfirm, wire.IDBasicAck, wire.IDBasicNack)
			if !c.settle(event.Method, at) {
				want := fmt.Sprintf("a confirm of an open publish, from %d to %d", at+1, len(c.verdicts))
				ch.t.fail("confirm", ch.describe(want), event.Command.String())
			}
		}
	}
	verdicts := c.verdicts[c.reported:]
	c.reported = len(c.verdicts)
	return verdicts
}

// settle reports whether the confirm settles anything. No publish before the index oldest is open.
func (c *confirms) settle(method wire.Method, oldest int) (settled bool) {
	var tag uint64
	var multiple bool
	verdict := Ack
	switch m := method.(type) {
	case *wire.BasicAck:
		tag, multiple = m.DeliveryTag, m.Multiple
	case *wire.BasicNack:
		tag, multiple, verdict = m.DeliveryTag, m.Multiple, Nack
	}
	if tag == 0 || tag > uint64(len(c.verdicts)) {
		return false
	}
	if !multiple {
		oldest = int(tag) - 1
	}
	for at := oldest; at < int(tag); at++ {
		if c.verdicts[at] == pending {
			c.verdicts[at], settled = verdict, true
		}
	}
	return settled
}

// Confirmed demands these verdicts on the publishes since the last call.
func (ch *Channel) Confirmed(want ...Verdict) {
	first, got := ch.confirms.reported+1, ch.Verdicts()
	if len(got) != len(want) {
		panic(fmt.Errorf("the case expects %d verdicts on %d publishes", len(want), len(got)))
	}
	for i := range got {
		if got[i] != want[i] {
			ch.t.fail("verdicts", fmt.Sprintf("%s of publish %d", want[i].phrase(), first+i), got[i].phrase())
		}
	}
}

func (v Verdict) phrase() string {
	if v == Ack {
		return "an ack"
	}
	return "a nack"
}

// Acked demands an ack for each publish since the last call. They are then in their queues.
func (ch *Channel) Acked() {
	ch.Confirmed(slices.Repeat([]Verdict{Ack}, len(ch.confirms.verdicts)-ch.confirms.reported)...)
}
