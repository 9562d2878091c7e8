package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

// conn is what one socket's frames have shown.
type conn struct {
	number int
	name   string
	// firstSent and roundTrip are set once asked and answered are.
	firstSent, roundTrip time.Duration
	asked, answered      bool
	channels             map[uint16]*channel
	// largeIn and largeOut are the latest large messages, received by the client and by the broker.
	largeIn, largeOut passage
	lastFault         history.Event

	// ending says why the broker gave the connection up. The client may hear of that later, or end its socket earlier.
	ending      string
	socketEnded bool
	// handedOver are the deliveries without acks that were on their way when the broker gave it up.
	handedOver []*stay
	// held counts the deliveries that the client has and has not settled, and acked are its latest acks, oldest first.
	held  map[place]int
	acked []ack
}

type ack struct {
	place
	inTransaction bool
}

type channel struct {
	// subscribing are the consumes that await their consume-ok, and consumers the others by tag, with the last get at "".
	subscribing []source
	consumers   map[string]source
	held        inOrder[place]

	confirming, transactional bool
	// published counts since confirm.select, which is how unconfirmed is numbered.
	published   uint64
	unconfirmed inOrder[*publish]
	// underWay begins with the oldest publish that the broker has not handled.
	underWay []*publish
	// closed says why the broker closed the channel.
	closed string
}

type source struct {
	queue string
	noAck bool
}

func newConn(dial history.Event) *conn {
	return &conn{number: dial.Conn, name: dial.Text, channels: map[uint16]*channel{}, held: map[place]int{}}
}

func (c *conn) String() string { return cmp.Or(c.name, "c"+strconv.Itoa(c.number)) }

func (c *conn) channel(number uint16) *channel {
	if c.channels[number] == nil {
		c.channels[number] = &channel{consumers: map[string]source{}}
	}
	return c.channels[number]
}

func (c *conn) channelsInOrder() (channels []*channel) {
	for _, number := range slices.Sorted(maps.Keys(c.channels)) {
		channels = append(channels, c.channels[number])
	}
	return channels
}

func (e *explainer) tellOf(c *conn, effect Effect, cause, what string) {
	e.report(Finding{At: e.now, Effect: effect, Connection: c.String(), Cause: cmp.Or(cause, what), What: what})
}

func (e *explainer) sent(c *conn, event history.Event) {
	if !c.asked {
		c.asked, c.firstSent = true, event.At
	}
	ch := c.channel(event.Channel)
	switch method := event.Method.(type) {
	case *wire.ConnectionStartOk:
		given, _ := wire.Lookup[string](method.ClientProperties, "connection_name")
		c.name = cmp.Or(c.name, given[:min(len(given), longestName)])
	case *wire.ConnectionClose:
		c.ending = cmp.Or(c.ending, history.ClientClosedConnection)
	case *wire.ChannelOpen:
		c.forget(ch)
	case *wire.ConfirmSelect:
		ch.confirming = true
	case *wire.TxSelect:
		ch.transactional = true
	case *wire.BasicPublish:
		e.published(c, ch, method, event.Content)
	case *wire.BasicGet:
		ch.consumers[""] = source{method.Queue, method.NoAck}
	case *wire.BasicConsume:
		if from := (source{method.Queue, method.NoAck}); method.NoWait {
			ch.consumers[method.ConsumerTag] = from
		} else {
			ch.subscribing = append(ch.subscribing, from)
		}
	case *wire.BasicAck:
		c.settle(ch, method.DeliveryTag, method.Multiple, true)
	case *wire.BasicNack:
		c.settle(ch, method.DeliveryTag, method.Multiple, false)
	case *wire.BasicReject:
		c.settle(ch, method.DeliveryTag, false, false)
	case *wire.BasicRecover:
		c.settle(ch, 0, true, false)
	}
}

const longestName = 100

// forget makes the channel a new one.
func (c *conn) forget(ch *channel) {
	c.settle(ch, 0, true, false)
	*ch = channel{consumers: map[string]source{}, underWay: ch.underWay}
}

func (c *conn) settle(ch *channel, tag uint64, multiple, acked bool) {
	const acksKept = 256
	ch.held.take(tag, multiple, func(delivery place) {
		if c.held[delivery]--; c.held[delivery] == 0 {
			delete(c.held, delivery)
		}
		if acked {
			c.acked = append(c.acked[max(len(c.acked)-acksKept, 0):], ack{delivery, ch.transactional})
		}
	})
}

func (e *explainer) received(c *conn, event history.Event) {
	if c.asked && !c.answered {
		c.answered, c.roundTrip = true, event.At-c.firstSent
		e.longestTrip = max(e.longestTrip, c.roundTrip)
	}
	ch := c.channel(event.Channel)
	switch method := event.Method.(type) {
	case *wire.BasicConsumeOk:
		if len(ch.subscribing) > 0 {
			ch.consumers[method.ConsumerTag], ch.subscribing = ch.subscribing[0], ch.subscribing[1:]
		}
	case *wire.BasicCancelOk:
		delete(ch.consumers, method.ConsumerTag)
	case *wire.BasicCancel:
		e.tellOf(c, Ended, "consumer cancelled", fmt.Sprintf("the broker cancelled its consumer of %s, which gets no more messages", ch.consumers[method.ConsumerTag].queue))
	case *wire.BasicGetOk:
		e.leave(c.receive(ch, "", method.DeliveryTag, event.Content))
	case *wire.BasicDeliver:
		e.delivered(c, c.receive(ch, method.ConsumerTag, method.DeliveryTag, event.Content), event.Content)
	case *wire.BasicAck:
		ch.unconfirmed.take(method.DeliveryTag, method.Multiple, func(*publish) {})
	case *wire.BasicNack:
		ch.unconfirmed.take(method.DeliveryTag, method.Multiple, func(p *publish) { p.doubt = "the broker nacked it" })
	case *wire.ChannelClose:
		ch.closed = fmt.Sprintf("%d %s", method.ReplyCode, method.ReplyText)
		e.tellOf(c, Ended, fmt.Sprint("channel closed with ", method.ReplyCode), fmt.Sprintf("the broker closed channel %d with %s", event.Channel, ch.closed))
		e.channelClosed(ch, wire.NewMethodID(method.ClassID, method.MethodID) == wire.IDBasicPublish)
	case *wire.ConnectionBlocked:
		e.tellOf(c, Late, "", fmt.Sprintf("blocked, as the broker is %s: it reads nothing more from this connection, not even acks, until the alarm ends", method.Reason))
	}
}

func (c *conn) receive(ch *channel, consumer string, tag uint64, content *wire.Content) place {
	from := ch.consumers[consumer]
	delivery := place{from.queue, nameOf(content)}
	if !from.noAck {
		ch.held.add(tag, delivery)
		c.held[delivery]++
	}
	return delivery
}

func nameOf(content *wire.Content) string {
	return history.MessageName(&content.Properties, content.Body)
}

// disconnected explains the end of a connection that its client did not close.
func (e *explainer) disconnected(c *conn, how string) {
	c.ending = how
	if fault := c.lastFault; fault.Kind != 0 && (how != history.SocketEnded || e.now-fault.At <= c.roundTrip+e.slack) {
		c.ending += ", after the fault " + strconv.Quote(fault.Text)
	}
	e.tellOf(c, Ended, how, c.ending)
	for _, ch := range c.channelsInOrder() {
		e.loseUnderWay(ch, c.ending)
		for _, tag := range slices.Sorted(maps.Keys(ch.consumers)) {
			if from := ch.consumers[tag]; from.noAck && tag != "" && e.queues[from.queue] != nil {
				e.tellOf(c, Lost, "consumed with no-ack", fmt.Sprintf("it consumed %s with no-ack, so nothing that was sent to it is requeued", from.queue))
				c.handedOver = append(c.handedOver, e.queues[from.queue].withSoleConsumer()...)
			}
		}
	}
	if c.socketEnded {
		e.socketEnded(c)
	}
}

func (e *explainer) socketEnded(c *conn) {
	c.socketEnded = true
	for _, ch := range c.channels {
		ch.unconfirmed.take(0, true, func(p *publish) { p.doubt = "its connection ended before the confirm came" })
	}
	for _, s := range c.handedOver {
		if !s.over {
			e.leave(s.place)
			e.tell(Lost, s.message, s.queue, "", fmt.Sprintf("lost on its way to %v, which consumes with no-ack", c))
		}
	}
	c.handedOver = nil
	// The notes of what follows from the end of a connection come before any other socket's events.
	for number, other := range e.conns {
		if other != c && other.socketEnded && (other.ending != "" || len(other.channels) <= 1) {
			delete(e.conns, number)
		}
	}
}

// inOrder holds values under rising numbers, as of delivery tags.
type inOrder[V any] struct {
	values map[uint64]V
	// first is at most the lowest number held, and last at least the highest.
	first, last uint64
}

func (o *inOrder[V]) add(number uint64, value V) {
	if len(o.values) == 0 {
		o.first = number
	}
	if o.values == nil {
		o.values = map[uint64]V{}
	}
	o.values[number], o.last = value, number
}

// take removes what an ack with these arguments covers.
func (o *inOrder[V]) take(number uint64, multiple bool, each func(V)) {
	from := number
	if multiple {
		from, number = o.first, min(cmp.Or(number, o.last), o.last)
		o.first = max(o.first, number+1)
	}
	for n := from; n <= min(number, o.last) && len(o.values) > 0; n++ {
		if value, found := o.values[n]; found {
			delete(o.values, n)
			each(value)
		}
	}
}
