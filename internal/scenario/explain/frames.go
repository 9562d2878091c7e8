package explain

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

const (
	// slack is how much longer than a round trip a message may travel before that is a finding.
	slack = time.Millisecond
	// largeBody is the size from which a message is blamed for delaying those behind it.
	largeBody = 16 << 10
)

type explainer struct {
	findings []finding
	sawNotes bool
	queues   []*queue
	byName   map[string]*queue
	conns    []conn
	// longestTrip is the longest round trip of any connection.
	longestTrip time.Duration
	// published are the messages on their way to the broker, by name.
	published map[string][]*history.Event
	// lastFault and alarmUntil, the end of the latest alarm, are what may have held traffic up.
	lastFault  *history.Event
	alarmUntil time.Duration
}

// conn is what one socket's frames have shown.
type conn struct {
	name      string
	firstSent *history.Event
	roundTrip time.Duration
	answered  bool
	// subscribing are the consumes that await their consume-ok, and sources the queue of each consumer.
	subscribing map[uint16][]string
	sources     map[subscription]string
	// largeIn and largeOut are the latest large messages, received by the client and by the broker.
	largeIn, largeOut passage
}

type subscription struct {
	channel uint16
	tag     string
}

type passage struct {
	message string
	size    int
	at      time.Duration
}

func newExplainer(h *history.History) *explainer {
	e := &explainer{byName: map[string]*queue{}, published: map[string][]*history.Event{}, conns: make([]conn, len(h.Conns())+1)}
	for i, name := range h.Conns() {
		e.conns[i+1] = conn{name: name, subscribing: map[uint16][]string{}, sources: map[subscription]string{}}
	}
	return e
}

func (e *explainer) add(at time.Duration, message, queue, cause, what string) {
	e.findings = append(e.findings, finding{at, message, queue, cause, what})
}

func nameOf(content *wire.Content) string {
	return history.MessageName(&content.Properties, content.Body)
}

func (e *explainer) take(event *history.Event) {
	switch event.Kind {
	case history.Inside:
		e.note(event.Note)
	case history.Fault:
		e.lastFault = event
	case history.AlarmRaised:
		e.alarmUntil = math.MaxInt64
	case history.AlarmCleared:
		e.alarmUntil = event.At
	case history.Sent, history.SentRaw:
		e.sent(&e.conns[event.Conn], event)
	case history.Received:
		e.received(&e.conns[event.Conn], event)
	}
}

func (e *explainer) sent(c *conn, event *history.Event) {
	c.firstSent = cmp.Or(c.firstSent, event)
	switch method := event.Method.(type) {
	case *wire.BasicPublish:
		name := nameOf(event.Content)
		e.published[name] = append(e.published[name], event)
	case *wire.BasicGet:
		c.sources[subscription{event.Channel, ""}] = method.Queue
	case *wire.BasicConsume:
		if method.NoWait {
			c.sources[subscription{event.Channel, method.ConsumerTag}] = method.Queue
		} else {
			c.subscribing[event.Channel] = append(c.subscribing[event.Channel], method.Queue)
		}
	}
}

func (e *explainer) received(c *conn, event *history.Event) {
	if !c.answered && c.firstSent != nil {
		c.answered, c.roundTrip = true, event.At-c.firstSent.At
		e.longestTrip = max(e.longestTrip, c.roundTrip)
	}
	switch method := event.Method.(type) {
	case *wire.ChannelOpenOk:
		delete(c.subscribing, event.Channel)
	case *wire.BasicConsumeOk:
		if queues := c.subscribing[event.Channel]; len(queues) > 0 {
			c.sources[subscription{event.Channel, method.ConsumerTag}], c.subscribing[event.Channel] = queues[0], queues[1:]
		}
	case *wire.BasicGetOk:
		e.queue(c.sources[subscription{event.Channel, ""}]).leave(nameOf(event.Content))
	case *wire.BasicDeliver:
		e.delivered(c, e.queue(c.sources[subscription{event.Channel, method.ConsumerTag}]), event)
	case *wire.BasicReturn:
		const what = "returned to its publisher: " + history.ReasonUnroutable
		e.takePublish(nameOf(event.Content))
		e.add(event.At, cmp.Or(nameOf(event.Content), "a message"), "", what, what)
	}
}

func (e *explainer) takePublish(message string) *history.Event {
	publishes := e.published[message]
	if len(publishes) == 0 {
		return nil
	}
	e.published[message] = publishes[1:]
	return publishes[0]
}

// arrived explains a publish that was slow to reach its first queue.
func (e *explainer) arrived(n *history.Note) {
	publish := e.takePublish(n.Message)
	if publish == nil {
		return
	}
	c, this := &e.conns[publish.Conn], passage{n.Message, len(publish.Content.Body), n.At}
	if cause, why := e.slowness(c, &c.largeOut, this, publish.At); cause != "" {
		e.add(n.At, n.Message, n.Queue, "reached the broker late, "+cause,
			fmt.Sprintf("reached the broker %s after it was published: %s", ms(n.At-publish.At), why))
	}
}

// delivered explains a delivery that waited in its queue or was slow on its way.
func (e *explainer) delivered(c *conn, q *queue, event *history.Event) {
	this := passage{nameOf(event.Content), len(event.Content.Body), event.At}
	s := q.leave(this.message)
	if s == nil {
		return
	}
	cause, why := e.slowness(c, &c.largeIn, this, s.since)
	if s.found != nil && event.At-s.since > c.roundTrip/2+slack {
		queued, waited := q.obstacle(s.found)
		cause, why = cmp.Or(cause, queued), strings.TrimSuffix(waited+"; "+why, "; ")
	}
	if cause != "" {
		e.add(event.At, cmp.Or(this.message, "a message"), q.name, cause,
			fmt.Sprintf("reached %s %s after it entered the queue: %s", c.name, ms(event.At-s.since), why))
	}
}

// slowness says what held a message up on a link that it set out on at a time, if it was slow and the history shows why.
func (e *explainer) slowness(c *conn, large *passage, this passage, since time.Duration) (cause, why string) {
	ahead := *large
	if this.size >= largeBody {
		*large = this
	}
	switch fault := e.lastFault; {
	case this.at-since <= c.roundTrip+slack:
		return "", ""
	case large == &c.largeOut && e.alarmUntil > since:
		return "held by an alarm", "the broker reads nothing from a publisher during a resource alarm"
	case fault != nil && fault.At >= since:
		return "held by a fault", "held until the " + fault.Text
	case ahead.size > 0 && ahead.at > since:
		return "behind a large message", fmt.Sprintf("it was behind %s (%s), and all channels of a connection share one socket", ahead.message, size(ahead.size))
	case this.size >= largeBody:
		return "slowed by its size", fmt.Sprintf("its %s took that long on the link", size(this.size))
	}
	return "", ""
}

func size(bytes int) string { return humanize.Bytes(uint64(bytes)) }
