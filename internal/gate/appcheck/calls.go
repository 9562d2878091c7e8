package appcheck

import (
	"fmt"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/gate/protocol"
)

type call struct {
	protocol.Request
	description string
	// on is the handle called, and subject is the handle made, if there is one, and otherwise on.
	on, subject *Handle
	// These describe on when the call began.
	wasDead, wasTold bool
	socketAtStart    *Socket
	channelAtStart   *channel
	wasBlocked       bool
	demand           demand

	// sent means that its request was seen, and reply is the command that completes it.
	sent         bool
	reply        *wire.Command
	replyChannel *channel
	// notices counts the connection.blocked and connection.unblocked that were sent ahead of the reply.
	notices int
	// refusal is the close with which the server answered its request.
	refusal *wire.ConnectionClose
	settled bool
	failed  bool

	// unexplained is its error, while that may yet prove to come from the library giving up a provoked connection.
	unexplained *Finding

	// publish is what a publish became on the wire, and awaited holds those that a confirm.wait waits for.
	publish *publish
	awaited []*call
	// delivery is what an ack, nack or reject settles.
	delivery Delivery
	// consumer is the latest life of what a consume made.
	consumer *consumer
	// endReports names the listeners that have reported a consume's end or a publish's outcome.
	endReports []string
}

func (c *call) flag(name string) bool {
	set, _ := wire.Lookup[bool](c.Args, name)
	return set
}

func (c *call) closes() bool { return strings.HasSuffix(c.Call, ".close") }

// Called records a request to the driver, with the scenario's names for handles, and returns a description of it.
func (l *Judge) Called(request protocol.Request, settles Delivery) string {
	c := &call{Request: request, on: l.Handle(request.On), delivery: settles}
	if c.subject = c.on; request.As != "" {
		c.subject = l.newHandle(c)
	}
	if c.on != nil {
		c.wasDead, c.wasTold, c.socketAtStart = !c.on.Alive(), c.on.told, c.on.Connection.socket
		// A connection whose recovery is still in its handshake is as dead as it was.
		c.wasDead = c.wasDead || !c.socketAtStart.open
		c.channelAtStart, c.wasBlocked = c.on.channel, c.socketAtStart.mayBeBlocked()
		c.demand = demandOf(request, c.on.Connection.socket)
		c.on.Connection.provoked = c.on.Connection.provoked || c.demand == impossible
	}
	c.description = strings.TrimSuffix(fmt.Sprintf("%s on %s %s", c.Call, c.subject.Name, protocol.Summary(c.Args.Without("url", "style", "new-secret"))), " {}")
	l.noteIntent(c)
	l.calls = append(l.calls, c)
	return c.description
}

func (l *Judge) newHandle(c *call) *Handle {
	h := &Handle{Name: c.As, confirms: c.flag("confirm"), strays: map[string]string{}}
	if h.Connection = h; c.on != nil {
		h.Connection = c.on.Connection
	} else if option, _ := wire.Lookup[string](c.Args, "recovery"); option != "" {
		h.recovery = &recovery{restores: l.style.Recovery[option]}
	}
	l.handles = append(l.handles, h)
	return h
}

func (l *Judge) noteIntent(c *call) {
	switch h := c.on; {
	case c.closes():
		h.closing = true
	case Settles(c.Call):
		h.unsettled = slices.DeleteFunc(h.unsettled, func(d Delivery) bool {
			return d.channel == c.delivery.channel && (d.tag == c.delivery.tag || c.flag("multiple") && d.tag < c.delivery.tag)
		})
	case c.Call == "basic.cancel" && h.channel != nil:
		tag, _ := wire.Lookup[string](c.Args, "consumer-tag")
		if consumer := h.channel.consumer(tag); consumer != nil {
			consumer.cancelling = true
		}
	case c.Call == "confirm.wait":
		for _, earlier := range l.calls {
			if earlier.on == h && earlier.Call == "basic.publish" && !earlier.failed && earlier.publish.verdict() == unconfirmed {
				c.awaited = append(c.awaited, earlier)
			}
		}
	}
}

func (l *Judge) call(id int) *call {
	if i := slices.IndexFunc(l.calls, func(c *call) bool { return c.ID == id }); i >= 0 {
		return l.calls[i]
	}
	return nil
}

// Settled records a result or an error, and returns a description of it, or nothing if the call is not of this judge.
func (l *Judge) Settled(message protocol.Message) string {
	c := l.call(message.ID)
	if c == nil {
		return ""
	}
	outcome := "succeeded " + protocol.Summary(message.Data.Without("message"))
	if message.Failed {
		outcome = "failed " + protocol.Summary(message.Data)
	}
	outcome = strings.TrimSuffix(outcome, " {}")
	switch {
	case c.settled:
		l.report(Finding{Check: checkName(CallSettlesOnce, c.Call), Message: c.Call + " returned or failed a second time", Sent: c.description, Got: outcome})
	case message.Failed:
		c.settled, c.failed = true, true
		l.judgeError(c, message, outcome)
	default:
		if c.settled = true; c.As != "" {
			c.subject.Made, c.subject.heard = true, !c.subject.dead()
		}
		l.judgeResult(c, message.Data, outcome)
	}
	if c.Call == "connection.close" && c.on.recovery != nil {
		c.on.recovery.stopped = true
	}
	return fmt.Sprintf("%s on %s %s", c.Call, c.subject.Name, outcome)
}

func (l *Judge) judgeError(c *call, message protocol.Message, outcome string) {
	c.subject.errors = append(c.subject.errors, message.Data)
	finding := Finding{Check: checkName(CallSucceeds, c.Call), Sent: c.description, Want: "success", Got: outcome}
	switch {
	case c.refusal != nil && !c.wasCutOff() && !carries(message.Data, c.refusal):
		finding.Check, finding.Message = checkName(ErrorAsSent, c.Call), "the error of "+c.Call+" is not the one that the server gave"
		finding.Want = describeClose(c.refusal)
	case c.refusal != nil || message.Unsupported() || c.demand == impossible || l.excused(c) || l.passesOnAClose(c, message.Data):
		return
	case c.refusedWhileBlocked():
		finding.Message, finding.Warning = "the library refuses to publish while the connection is blocked", true
	case c.demand == unusual:
		finding.Message, finding.Warning = "the library refuses a value that the protocol allows", true
	default:
		finding.Message = c.Call + " failed, and nothing on the wire explains it"
		if c.subject.Connection.provoked {
			c.unexplained = &finding
			return
		}
	}
	l.report(finding)
}

func (c *call) refusedWhileBlocked() bool {
	return c.Call == "basic.publish" && !c.sent && (c.wasBlocked || c.socketAtStart.mayBeBlocked())
}

// wasCutOff reports whether something else may have reached the application before the server's refusal did.
func (c *call) wasCutOff() bool {
	connection := c.subject.Connection
	return connection.socket.cut || connection.closing || c.subject.closing || c.subject != connection && connection.dead()
}

// excused reports whether the state of the handle allows the call to fail.
func (l *Judge) excused(c *call) bool {
	h := c.subject
	switch {
	case c.wasDead || c.on != nil && (h.Connection.socket != c.socketAtStart || c.on.channel != c.channelAtStart):
		return true
	case Settles(c.Call) && c.delivery.channel != h.channel:
		return true // the delivery went with an earlier life of the channel
	case c.publish != nil && l.style.Has(protocol.PublishWaits) && (c.publish.outcome == nacked || c.publish.returned):
		return true
	case c.closes():
		// A close that the server confirmed has nothing to complain of, and neither has one that the library cut short.
		return c.reply == nil && h.dead() && !c.hungUpEarly() || h.disturbed()
	case !h.Alive():
		return true
	case c.Call == "channel.open":
		return !c.sent && l.outOfChannels(c)
	case c.Call == "confirm.wait":
		return slices.ContainsFunc(h.channel.publishes, func(p *publish) bool { return p.outcome == nacked })
	}
	return false
}

// passesOnAClose reports whether a library that does one thing at a time has thrown the end of some channel at the call
// that happened to be reading.
func (l *Judge) passesOnAClose(c *call, err wire.Table) bool {
	socket := c.subject.Connection.socket
	return !l.style.Has(protocol.OverlapChannels) && l.style.Has(protocol.ReopensChannels) && socket != nil &&
		slices.ContainsFunc(socket.channelCloses, func(closed *wire.ConnectionClose) bool { return carries(err, closed) })
}

// disturbed reports whether anything but the application's own close is ending the handle.
func (h *Handle) disturbed() bool {
	socket := h.Connection.socket
	return socket.cut || socket.closedWith != nil || socket.blocked || h.channel != nil && (h.channel.closedWith != nil || h.Connection.closing)
}

func (l *Judge) outOfChannels(c *call) bool {
	socket, inUse := c.on.socket, 0
	for _, ch := range socket.channels {
		if !ch.closed || slices.ContainsFunc(ch.requests, func(r request) bool { return r.method.ID() == wire.IDChannelClose }) {
			inUse++
		}
	}
	return socket.agreed.ChannelMax != 0 && inUse >= int(socket.agreed.ChannelMax)
}

func (l *Judge) judgeResult(c *call, data wire.Table, outcome string) {
	finding := Finding{Check: checkName(CallFails, c.Call), Sent: c.description, Want: "an error", Got: outcome}
	switch {
	case c.Call == "basic.publish" && c.wasTold && c.on.Connection.recovery == nil && len(c.endReports) == 0 && !l.style.Has(protocol.ReopensChannels):
		finding.Message = "a publish succeeded on a channel whose end the library had reported"
	case c.Call == "confirm.wait" && slices.ContainsFunc(c.awaited, func(p *call) bool { return !p.failed && p.publish.verdict() != acked }):
		finding.Message = "the wait succeeded, and the server has not acked every publish before it"
	case c.Call == "confirm.wait" || isMessage(c.Call):
		return
	case c.reply != nil:
		c.replyChannel.socket.noticesRead = max(c.replyChannel.socket.noticesRead, c.notices)
		l.compareResult(c, data)
		return
	case c.closes() && (!l.DemandCloseOk || c.wasDead || c.subject.dead() && !c.hungUpEarly() || c.subject.disturbed()), c.Call == "basic.cancel" && !c.on.Alive():
		return
	case c.closes():
		finding.Message = c.Call + " succeeded without waiting for close-ok"
	default:
		finding.Message = c.Call + " succeeded without the server's reply"
	}
	l.report(finding)
}

// hungUpEarly gives a close that ends ahead of its reply the same verdict, whether its answer or the end of its socket is seen first.
func (c *call) hungUpEarly() bool { return c.subject.IsConnection() && c.subject.socket.impatient }

func (l *Judge) compareResult(c *call, data wire.Table) {
	want := protocol.Fields(*c.reply).Without("consumer-tag")
	if name, _ := c.Args.Get("queue"); c.Call == "queue.declare" && name == "" {
		l.ServerNamedQueue, _ = wire.Lookup[string](data, "queue")
	}
	if c.Call == "basic.get" {
		want = want.With("empty", c.reply.Content == nil)
		if c.reply.Content != nil && !c.flag("no-ack") {
			c.on.hold(data, c.replyChannel)
		}
	}
	if difference := protocol.CompareFields(want, data); difference != nil {
		l.report(differs(checkName(ResultAsSent, c.Call), "the call's result is not what the server replied", c.reply.String(), difference))
	}
}

// hold notes that the application has a delivery to settle.
func (h *Handle) hold(data wire.Table, on *channel) {
	tag := protocol.Int(data, "delivery-tag")
	args := wire.NewTable("delivery-tag", tag)
	if _, numbered := data.Get("message"); numbered {
		args = args.With("message", protocol.Int(data, "message"))
	}
	h.unsettled = append(h.unsettled, Delivery{Args: args, tag: tag, channel: on})
}

func (l *Judge) callDebts(c *call) []Finding {
	h := c.subject
	unsent := !c.sent && !c.failed && c.Call != "confirm.wait" && !c.wasDead && !h.dead()
	if c.unexplained != nil && !h.Connection.socket.cut {
		return []Finding{*c.unexplained}
	}
	if c.settled {
		stale := c.socketAtStart != h.Connection.socket || Settles(c.Call) && c.delivery.channel != h.channel
		if unsent && isMessage(c.Call) && h.Alive() && !stale && l.freeToSend(c) {
			return []Finding{{Check: checkName(RequestSent, c.Call), Message: c.Call + " succeeded, and its request never reached the server", Sent: c.description}}
		}
		return nil
	}
	canProceed := !h.Connection.Withholding || c.reply != nil || isMessage(c.Call) && c.sent || unsent && l.freeToSend(c)
	if h.certainlyDead() || canProceed && !l.awaitsConfirms(c) {
		return []Finding{{Check: checkName(CallSettles, c.Call), Message: c.Call + " never returned or failed", Sent: c.description, Want: "a result or an error", Got: "nothing"}}
	}
	return nil
}

// freeToSend reports whether the library has no reason to queue the call's request.
func (l *Judge) freeToSend(c *call) bool {
	socket := c.subject.Connection.socket
	if socket == nil || socket.blocked {
		return socket == nil
	}
	for _, ch := range socket.channels {
		if (ch == c.subject.channel || c.subject.IsConnection() || !l.style.Has(protocol.OverlapChannels)) && !ch.closed && len(ch.requests) > 0 {
			return false
		}
	}
	return len(socket.control.requests) == 0
}

func (l *Judge) awaitsConfirms(c *call) bool {
	waits := c.Call == "confirm.wait" || c.publish != nil && l.style.Has(protocol.PublishWaits)
	return waits && len(c.on.Unconfirmed()) > 0
}
