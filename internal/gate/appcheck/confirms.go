package appcheck

import (
	"bytes"
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/gate/protocol"
)

type verdict int

const (
	unconfirmed verdict = iota
	acked
	nacked
)

// publish is one that the server must confirm. Its tag is its position on the channel, from 1.
type publish struct {
	channel *channel
	tag     uint64
	outcome verdict
	// by is the command that confirmed it.
	by wire.Command
	// request is the publish itself, and returned means that the server has sent it back.
	request  wire.Command
	returned bool
}

// verdict is also for a publish that never reached the wire.
func (p *publish) verdict() verdict {
	if p == nil {
		return unconfirmed
	}
	return p.outcome
}

// inTurn reports whether it and all before it are confirmed: a library may hold confirms back to report them in order.
func (p *publish) inTurn() bool {
	return p != nil && !slices.ContainsFunc(p.channel.publishes[:p.tag], func(q *publish) bool { return q.outcome == unconfirmed })
}

func (ch *channel) published(c *call, request wire.Command) {
	p := &publish{channel: ch, tag: uint64(len(ch.publishes) + 1), request: request}
	if ch.publishes = append(ch.publishes, p); c != nil {
		c.publish = p
	}
}

// returned marks the publish that a basic.return carries.
func (ch *channel) returned(back *wire.BasicReturn, content *wire.Content) {
	for _, p := range ch.publishes {
		sent := p.request.Method.(*wire.BasicPublish)
		if !p.returned && p.outcome == unconfirmed && sent.Mandatory && sent.Exchange == back.Exchange && sent.RoutingKey == back.RoutingKey && bytes.Equal(p.request.Content.Body, content.Body) {
			p.returned = true
			return
		}
	}
}

// Unconfirmed lists the tags of the publishes on a channel that the client has been sent no confirm for.
func (h *Handle) Unconfirmed() (tags []uint64) {
	if h.channel != nil && !h.dead() {
		for _, p := range h.channel.publishes {
			if p.outcome == unconfirmed {
				tags = append(tags, p.tag)
			}
		}
	}
	return tags
}

func (ch *channel) confirm(tag uint64, multiple bool, outcome verdict, by wire.Command) {
	for _, p := range ch.publishes {
		if p.outcome == unconfirmed && (p.tag == tag || multiple && p.tag < tag) {
			p.outcome, p.by = outcome, by
			for _, owed := range ch.socket.judge.expect(ch, protocol.Confirm, int64(p.tag), by, ch.ending) {
				owed.want, owed.ready = wire.NewTable("delivery-tag", int64(p.tag), "acked", outcome == acked), p.inTurn
			}
		}
	}
}

// judgeConfirm takes a report from a listener to all of a channel's confirms, which may pass on a batch as it came.
func (l *Judge) judgeConfirm(on *Handle, message protocol.Message, got string) {
	tag := protocol.Int(message.Data, "delivery-tag")
	isAck, _ := wire.Lookup[bool](message.Data, "acked")
	multiple, _ := wire.Lookup[bool](message.Data, "multiple")
	covered := l.unpaid(on, message, func(key int64) bool { return key == tag || multiple && key < tag })
	if len(covered) == 0 && (isAck || on.Alive() && on.Connection.recovery == nil) {
		l.pay(on, message, tag, got)
	}
	// A tag is owed twice if a recovered channel has used it again.
	for i, owed := range covered {
		if !slices.ContainsFunc(covered[:i], func(e *owedEvent) bool { return e.key == owed.key }) {
			message.Data = message.Data.With("delivery-tag", owed.key)
			l.pay(on, message, owed.key, got)
		}
	}
}

// judgeOutcome takes a report from a callback or future that belongs to one publish.
func (l *Judge) judgeOutcome(message protocol.Message, got string) {
	c := l.call(int(protocol.Int(message.Data, "call")))
	if c == nil || c.Call != "basic.publish" || slices.Contains(c.endReports, message.Via) {
		l.report(Finding{Check: checkName(EventOnce, protocol.Outcome, message.Via), Message: "a publish got more than one outcome", Got: got})
		return
	}
	c.endReports = append(c.endReports, message.Via)
	isAck, _ := wire.Lookup[bool](message.Data, "acked")
	finding := Finding{Check: checkName(EventAsSent, protocol.Outcome, message.Via), Sent: c.description, Got: got}
	switch verdict := c.publish.verdict(); {
	case isAck && verdict == nacked:
		finding.Message, finding.Want = "a publish that the server nacked was reported as acked", c.publish.by.String()
	case c.publish != nil && c.publish.returned:
		return // a library may take the return for the outcome, as a success or as a failure
	case !isAck && c.refusedWhileBlocked() && c.on.Alive() && !c.lostItsChannel():
		c.failed = true
		finding.Message, finding.Warning = "the library refuses to publish while the connection is blocked", true
	case isAck && verdict == unconfirmed:
		finding.Message, finding.Want = "a publish was reported as acked before the server confirmed it", "no outcome yet"
	case isAck || verdict == nacked || c.lostItsChannel() || !c.on.Alive() || c.demand == impossible:
		return
	case verdict == acked:
		finding.Message, finding.Want = "a publish that the server acked was reported as failed", c.publish.by.String()
	default:
		finding.Message, finding.Want = "a publish was reported as failed before the server confirmed it", "no outcome yet"
	}
	l.report(finding)
}

// lostItsChannel reports whether a publish can no longer be confirmed.
func (c *call) lostItsChannel() bool {
	return c.on.certainlyDead() || c.publish != nil && c.publish.channel != c.on.channel || c.publish == nil && c.socketAtStart != c.on.Connection.socket
}

func (l *Judge) outcomeDebts(c *call) (debts []Finding) {
	if !c.flag("outcome") || !c.settled || c.failed || !c.publish.inTurn() && !c.lostItsChannel() {
		return nil
	}
	for _, via := range l.style.Listeners[protocol.Outcome] {
		if !slices.Contains(c.endReports, via) {
			debts = append(debts, c.on.missed(protocol.Outcome, via, Finding{
				Message: "the application never learnt what became of a publish", Sent: c.description, Want: "an ack, a nack or an error, via " + via, Got: "nothing",
			}))
		}
	}
	return debts
}
