package broker

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/refbroker/broker/message"
)

// This file words the causes that notes give. Like notes.go, it has no effect on what the broker does.

// ending is why a channel or connection is being given up, for the notes of what follows from that.
type ending struct {
	conn int
	why  string
}

// noteEnd keeps the first reason given for the end of the connection.
func (c *Conn) noteEnd(why string) {
	if c.ending != "" {
		return
	}
	if c.ending = why; c.state == running && why != history.ClientClosedConnection {
		c.broker.note(nil, history.Note{Kind: history.Disconnected, Conn: c.id, Detail: why})
	}
}

// whileEnding blames the notes from now until the returned function is called on the end of a channel or connection.
func (b *Broker) whileEnding(c *Conn, why string) func() {
	b.ending = ending{c.id, why}
	return func() { b.ending = ending{} }
}

// noteWithEnding is for what may follow from the end of a channel.
func (b *Broker) noteWithEnding(m *message.Message, n history.Note) {
	n.Conn, n.Detail = b.ending.conn, b.ending.why
	b.note(m, n)
}

// noteUnroutable completes the note of a message that its exchange gave to no queue.
func (v *vhost) noteUnroutable(m *message.Message, n history.Note) {
	if v.broker.observed() && (m != v.broker.delays.latest || n.Kind == history.Returned) {
		n.Reason, n.Detail = v.whyUnroutable(m)
		if n.Death == "" {
			// The exchange of a publish can only have gone while a transaction held it.
			n.Reason = history.ReasonUnroutable
		}
		if m.Exchange == "" {
			n.Other = m.Key
		}
		v.broker.note(m, n)
	}
}

func (v *vhost) whyUnroutable(m *message.Message) (reason, detail string) {
	x := v.exchange(m.Exchange)
	switch {
	case x == nil:
		return history.ReasonMissingExchange, fmt.Sprintf("there is no exchange %q", m.Exchange)
	case m == v.broker.delays.latest:
		return history.ReasonUnroutable, "a delayed message counts as unroutable, although it is kept and routed later"
	case x.name == "":
		return history.ReasonUnroutable, fmt.Sprintf("there is no queue %q", m.Key)
	case x.outbound.Len() == 0:
		detail = fmt.Sprintf("exchange %q has no bindings", x.name)
	case x.matching == topology.Headers:
		detail = fmt.Sprintf("no binding of exchange %q leads from its headers to a queue", x.name)
	default:
		detail = fmt.Sprintf("no binding of exchange %q leads from the key %q to a queue; it has %s", x.name, m.Key, x.someKeys())
	}
	switch {
	case !x.hasAlternate:
	case v.exchange(x.alternate) == nil:
		detail += fmt.Sprintf(", and its alternate exchange %q does not exist", x.alternate)
	default:
		detail += fmt.Sprintf(", and its alternate exchange %q has no queue for it either", x.alternate)
	}
	return history.ReasonUnroutable, detail
}

// someKeys shows enough of the binding keys to reveal a misspelling.
func (x *exchange) someKeys() string {
	const mostShown, mostRead = 4, 64
	var keys []string
	for i, b := range x.outbound.Items() {
		key := strconv.Quote(b.key)
		if i == mostRead || len(keys) == mostShown && !slices.Contains(keys, key) {
			return strings.Join(keys, ", ") + " and more"
		} else if !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return strings.Join(keys, ", ")
}

// noteKept tells of each letter once. A note without a reason is for one that has no route.
func (l *keptLetter) noteKept(m *message.Message, n history.Note) {
	q := l.from
	q.noteLetter(states.LetterKept, &l.entry, l.reason)
	if q.noteFact(history.OutboxChanged, about{}); l.noted {
		return
	}
	l.noted, n.Kind, n.Queue, n.Death = true, history.Kept, q.name, l.reason
	if n.Reason == "" {
		q.vhost.noteUnroutable(m, n)
	} else {
		q.broker.note(m, n)
	}
}

// obstacle says what keeps ready messages from the queue's consumers, unless that is just the prefetch of each.
func (q *queue) obstacle() (reason string) {
	const mostRead = 16
	if q.ready.Len() == 0 {
		return ""
	}
	consumers := q.consumers.Items()
	for _, c := range consumers[:min(len(consumers), mostRead)] {
		switch {
		case c.line == &c.channel.conn.stalled:
			return "a consumer was not reading its socket"
		case c.line == &c.channel.shared.waiting:
			return "the prefetch that a channel's consumers share was used up"
		case c.overdue > 0:
			return "a consumer that has timed out gets nothing until it settles what it had"
		case c.state == standingBy:
			reason = "only the single active consumer gets messages"
		}
	}
	return reason
}
