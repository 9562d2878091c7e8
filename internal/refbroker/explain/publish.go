package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

const (
	// largeBody is the size from which a message is blamed for delaying those behind it.
	largeBody = 16 << 10
	// replyAddresses are those of direct reply-to. The broker notes such a reply only if it is lost.
	replyAddresses = "amq.rabbitmq.reply-to."
)

type publish struct {
	passage
	conn          *conn
	exchange, key string
	// identified means that the message has a message-id, so that another of its name is the same message.
	identified, confirming, transactional bool
	handled                               bool
	// doubt says why its publisher cannot know that a queue took it.
	doubt string
}

// passage is a message at one end of a link.
type passage struct {
	message string
	size    int
	at      time.Duration
}

// arrival is a publish with the queues that it has reached so far.
type arrival struct {
	*publish
	at     time.Duration
	queues map[string]bool
}

func (e *explainer) published(c *conn, ch *channel, method *wire.BasicPublish, content *wire.Content) {
	if content == nil {
		return
	}
	p := &publish{
		passage: passage{nameOf(content), len(content.Body), e.now}, conn: c, exchange: method.Exchange, key: method.RoutingKey,
		identified: content.MessageID != "", confirming: ch.confirming, transactional: ch.transactional,
	}
	switch {
	case c.ending != "":
		e.neverArrived(p, c.ending)
		return
	case ch.closed != "":
		e.ignored(p, ch)
		return
	case ch.confirming:
		ch.published++
		ch.unconfirmed.add(ch.published, p)
	}
	if p.exchange != "" || !strings.HasPrefix(p.key, replyAddresses) {
		for len(ch.underWay) > 0 && ch.underWay[0].handled {
			ch.underWay[0], ch.underWay = nil, ch.underWay[1:]
		}
		ch.underWay, e.underWay[p.message] = append(ch.underWay, p), append(e.underWay[p.message], p)
	}
}

// handle returns the publish that a note tells of, if the history has it, and whether this is its first note.
func (e *explainer) handle(n *history.Note) (p *publish, first bool) {
	last, next := &e.arriving, e.underWay[n.Message]
	fansOut := last.publish != nil && last.message == n.Message && last.at == n.At && n.Queue != "" && !last.queues[n.Queue]
	if fansOut && (len(next) == 0 || next[0].exchange == last.exchange && next[0].key == last.key) {
		last.queues[n.Queue] = true
		return last.publish, false
	}
	if p = shift(e.underWay, n.Message); p == nil {
		return nil, false
	}
	if len(last.queues) != 1 {
		last.queues = map[string]bool{}
	}
	clear(last.queues)
	p.handled, last.publish, last.at, last.queues[n.Queue] = true, p, n.At, true
	return p, true
}

// arrived explains a publish that was slow to reach its first queue, or that a queue has had before.
func (e *explainer) arrived(n *history.Note) {
	p, first := e.handle(n)
	if p == nil {
		return
	}
	here := place{n.Queue, n.Message}
	switch earlier := e.entered.get(here); {
	case earlier == nil || n.Message == "":
	case earlier.doubt != "":
		e.tell(Again, n.Message, n.Queue, "published again: "+earlier.doubt,
			fmt.Sprintf("published again: the publish at %s had reached this queue too, but %s", ms(earlier.at), earlier.doubt))
	case earlier.identified && p.identified:
		e.tell(Again, n.Message, n.Queue, "published again",
			fmt.Sprintf("published again: a message with this message-id was published at %s, and the broker does not remove duplicates", ms(earlier.at)))
	}
	e.entered.put(here, p)
	if !first {
		return
	}
	cause, why := e.slowness(p.conn, &p.conn.largeOut, passage{n.Message, p.size, n.At}, p.at)
	if cause == "" && p.transactional && n.At-p.at > 2*p.conn.roundTrip+e.slack {
		cause, why = "waited for its commit", "it waited for the commit of its transaction"
	}
	if cause != "" {
		e.tell(Late, n.Message, n.Queue, "reached the broker late, "+cause, fmt.Sprintf("reached the broker %s after it was published: %s", ms(n.At-p.at), why))
	}
}

// slowness says what held a message up on a link that it set out on at a time, if it was slow and the history shows why.
func (e *explainer) slowness(c *conn, large *passage, this passage, since time.Duration) (cause, why string) {
	ahead, fault := *large, e.lastFaultOn(c)
	if this.size >= largeBody {
		*large = this
	}
	switch {
	case this.at-since <= c.roundTrip+e.slack:
		return "", ""
	case large == &c.largeOut && e.alarmUntil > since:
		return "held by an alarm", heldByAlarm
	case fault.Kind != 0 && fault.At >= since:
		return "held by a fault", "held until the " + fault.Text
	case ahead.size > 0 && ahead.at > since:
		return "behind a large message", fmt.Sprintf("it was behind %s (%s), and all channels of a connection share one socket", ahead.message, size(ahead.size))
	case this.size >= largeBody:
		return "slowed by its size", fmt.Sprintf("its %s took that long on the link", size(this.size))
	}
	return "", ""
}

const heldByAlarm = "the broker reads nothing from a publisher during a resource alarm"

func (e *explainer) lastFaultOn(c *conn) history.Event {
	if c.lastFault.Kind != 0 && c.lastFault.At >= e.lastFault.At {
		return c.lastFault
	}
	return e.lastFault
}

func size(bytes int) string { return humanize.Bytes(uint64(bytes)) }

// abandon takes the publishes of a channel that the broker will never handle.
func (e *explainer) abandon(ch *channel) (abandoned []*publish) {
	names := map[string]bool{}
	for _, p := range ch.underWay {
		if !p.handled {
			p.handled, names[p.message], abandoned = true, true, append(abandoned, p)
		}
	}
	for name := range names {
		if e.underWay[name] = slices.DeleteFunc(e.underWay[name], func(p *publish) bool { return p.handled }); len(e.underWay[name]) == 0 {
			delete(e.underWay, name)
		}
	}
	ch.underWay = nil
	return abandoned
}

func (e *explainer) loseUnderWay(ch *channel, ending string) {
	for _, p := range e.abandon(ch) {
		// The broker's own note follows for what a transaction held.
		if !p.transactional {
			e.neverArrived(p, ending)
		}
	}
}

func (e *explainer) neverArrived(p *publish, ending string) {
	e.tell(Lost, p.message, "", "never reached the broker", "never reached the broker: "+ending+p.unheard())
}

// channelClosed explains the publishes that the broker's channel.close cut off. The first may have caused it.
func (e *explainer) channelClosed(ch *channel, byPublish bool) {
	for i, p := range e.abandon(ch) {
		if i == 0 && byPublish {
			e.tell(Lost, p.message, "", "", "dropped: the broker refused it with "+ch.closed)
		} else {
			e.ignored(p, ch)
		}
	}
	ch.unconfirmed.take(0, true, func(p *publish) { p.doubt = "its channel was closed before the confirm came" })
}

func (e *explainer) ignored(p *publish, ch *channel) {
	e.tell(Lost, p.message, "", "", "dropped: it was published on a channel that the broker had closed with "+ch.closed)
}

// unheard ends the words about a lost publish.
func (p *publish) unheard() string {
	if p == nil || p.confirming || p.transactional {
		return ""
	}
	return "; without confirms, its publisher is not told"
}

func (e *explainer) stillUnderWay(c *conn, at time.Duration, add func(Finding)) {
	for _, ch := range c.channelsInOrder() {
		for _, p := range ch.underWay {
			var why string
			switch fault := e.lastFaultOn(c); {
			case p.handled || at-p.at <= c.roundTrip+e.slack:
				continue
			case p.transactional:
				why = "its transaction has not been committed"
			case e.alarmUntil > at:
				why = heldByAlarm
			case fault.Kind != 0:
				why = fmt.Sprintf("it is held by the fault %q", fault.Text)
			default:
				continue
			}
			add(Finding{Message: p.message, Cause: "in no queue yet: " + why, What: fmt.Sprintf("published at %s, and in no queue yet: %s", ms(p.at), why)})
		}
	}
}
