// Package appcheck compares what an application asked for and saw with what crossed the wire.
//
// It is told of calls, of the driver's messages and of the commands on each socket, and does no I/O. Whatever
// contradicts the wire is a [Finding] at once. Whatever the library has yet to do is a debt: a request to send, a
// call to settle, an event to report. A debt is due once nothing that the server keeps back could excuse it, and
// becomes a finding only when the caller has waited long enough. So no verdict depends on the order in which the
// driver's lines and the socket's bytes happen to arrive.
package appcheck

import (
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/gate/protocol"
)

// The first part of each check's name. The call or event, the listener and the field follow, after slashes.
const (
	CallSettles        = "call-settles"
	CallSettlesOnce    = "call-settles-once"
	CallSucceeds       = "call-succeeds"
	CallFails          = "call-fails"
	RequestSent        = "request-sent"
	RequestAsAsked     = "request-as-asked"
	RequestAskedFor    = "request-asked-for"
	ResultAsSent       = "result-as-sent"
	ErrorAsSent        = "error-as-sent"
	EventArrives       = "event-arrives"
	EventAsSent        = "event-as-sent"
	EventOnce          = "event-once"
	DeadHandleSilent   = "dead-handle-silent"
	ConnectionSurvives = "connection-survives"
	RecoveryRestores   = "recovery-restores"
)

// Finding is a broken rule, or with Warning a lack of tolerance.
type Finding struct {
	Check, Message  string
	Sent, Want, Got string
	Warning         bool
	// Limit marks a value at which many languages end, which ranks below all other failures.
	Limit bool
}

// differs is the finding that a value did not survive its way through the library.
func differs(check, message, sent string, d *protocol.Difference) Finding {
	f := Finding{Check: checkName(check, d.Field), Message: message, Sent: sent, Want: d.Want, Got: d.Got, Warning: !d.Matters(), Limit: d.Grade == protocol.Limit}
	if f.Warning {
		f.Message = "the library gives the value in another type or unit"
	} else if f.Limit {
		f.Message += ", for a value beyond what many languages hold"
	} else if d.Field != "" {
		f.Message += ": " + d.Field
	}
	return f
}

// Harmless reports whether the library's state can still be trusted after the finding.
func (f Finding) Harmless() bool { return f.Warning || f.is(ResultAsSent, ErrorAsSent, EventAsSent) }

// OnTheWire reports whether the finding is about a command that the library sent.
func (f Finding) OnTheWire() bool { return f.is(RequestAsAsked, RequestAskedFor, DeadHandleSilent) }

func (f Finding) is(kinds ...string) bool {
	kind, _, _ := strings.Cut(f.Check, "/")
	return slices.Contains(kinds, kind)
}

func checkName(parts ...string) string { return strings.Join(parts, "/") }

// Judge follows one scenario on one style of a library.
type Judge struct {
	// Topology describes the broker's exchanges, queues and bindings, one to a line.
	Topology func() []string
	// DemandCloseOk fails a close that does not wait for its reply. Only a scenario that holds the reply back can tell:
	// in any other, it is chance whether the reply or the call's answer comes first.
	DemandCloseOk bool
	// ServerNamedQueue is the last name that the application got for a queue that it declared without one.
	ServerNamedQueue string

	style  protocol.Style
	report func(Finding)

	handles []*Handle
	calls   []*call
	owed    []*owedEvent
}

// New returns an empty judge that hands its findings to report.
func New(style protocol.Style, report func(Finding)) *Judge {
	return &Judge{style: style, report: report}
}

// Handle is a connection or a channel, as the application holds it.
type Handle struct {
	Name string
	// Connection is the handle itself, if that is a connection.
	Connection *Handle
	// Made means that the application has the handle.
	Made bool
	// Withholding, on a connection, means that the server is keeping frames back or is not reading.
	Withholding bool

	// socket, on a connection, is its latest one. channel, on a channel, is its latest life on the wire.
	socket  *Socket
	channel *channel
	// heard means that it was still alive when the application got it, and so in time for listeners.
	heard bool
	// closing means that the application has called close, and told that it has heard of the handle's end.
	closing, told bool
	confirms      bool
	// provoked means that the application passed a value that no frame can hold.
	provoked bool
	// errors are those that the application was given about the handle.
	errors []wire.Table
	// strays holds, for each event, the last listener that reported it and that the hello does not name.
	strays map[string]string
	// closeReports names the listeners that have reported its end.
	closeReports []string
	unsettled    []Delivery
	recovery     *recovery
}

// Delivery is a message that the application holds and has yet to settle.
type Delivery struct {
	// Args name it to the driver.
	Args    wire.Table
	tag     int64
	channel *channel
}

// Handle returns the named handle, or nil.
func (l *Judge) Handle(name string) *Handle {
	if i := slices.IndexFunc(l.handles, func(h *Handle) bool { return h.Name == name }); i >= 0 {
		return l.handles[i]
	}
	return nil
}

// IsConnection tells a connection from a channel.
func (h *Handle) IsConnection() bool { return h.Connection == h }

// Alive reports whether the handle is open on the wire, and neither side has begun to close it.
func (h *Handle) Alive() bool { return !h.closing && !h.Connection.closing && !h.dead() }

// dead reports whether the client has been sent all that it needs to know that the handle has ended.
func (h *Handle) dead() bool {
	if h.channel != nil {
		return h.channel.closed || h.channel.socket.dead()
	}
	return h.Connection.socket != nil && h.Connection.socket.dead()
}

// certainlyDead is dead with nothing outstanding that a library might wait for first, such as the reply to a crossed close.
func (h *Handle) certainlyDead() bool {
	socket := h.Connection.socket
	if h.channel != nil {
		socket = h.channel.socket
	}
	return h.dead() && (socket.ended || !h.Connection.Withholding)
}

// Number returns a channel's number on its connection's current socket, or 0 if it has none there.
func (h *Handle) Number() uint16 {
	if h.channel == nil || h.dead() {
		return 0
	}
	return h.channel.number
}

// Consumers lists the tags of a channel's consumers, oldest first.
func (h *Handle) Consumers() (tags []string) {
	if h.channel != nil {
		for _, consumer := range h.channel.consumers {
			if !consumer.cancelling && !consumer.ended {
				tags = append(tags, consumer.tag)
			}
		}
	}
	return tags
}

// Confirms reports whether the channel was opened in confirm mode.
func (h *Handle) Confirms() bool { return h.confirms }

// Told reports whether the application has heard that the handle ended.
func (h *Handle) Told() bool { return h.told }

// Unsettled lists the deliveries that the application could ack, oldest first.
func (h *Handle) Unsettled() []Delivery { return h.unsettled }

// Due lists the debts that the library should now pay, each as the finding that it is if never paid.
func (l *Judge) Due() (debts []Finding) {
	for _, c := range l.calls {
		debts = append(debts, slices.Concat(l.callDebts(c), l.outcomeDebts(c), l.consumerDebts(c))...)
	}
	for _, event := range l.owed {
		if !event.paid && event.due() && !l.busy(event.on.Connection) {
			debts = append(debts, event.debt())
		}
	}
	for _, h := range l.handles {
		debts = append(debts, l.closeDebts(h)...)
		debts = append(debts, l.recoveryDebts(h)...)
	}
	return debts
}

// busy reports whether a library that does one thing at a time is in the middle of a call.
func (l *Judge) busy(connection *Handle) bool {
	return !l.style.Has(protocol.OverlapChannels) && l.anyUnsettled(func(c *call) bool { return c.subject.Connection == connection })
}

func (l *Judge) anyUnsettled(match func(*call) bool) bool {
	return slices.ContainsFunc(l.calls, func(c *call) bool { return !c.settled && match(c) })
}

// AllSettled reports whether no call is in progress.
func (l *Judge) AllSettled() bool { return !l.anyUnsettled(func(*call) bool { return true }) }

// MayCall reports whether the style allows the call beside those in progress.
func (l *Judge) MayCall(name string, on *Handle) bool {
	return !l.busy(on.Connection) && !l.anyUnsettled(func(c *call) bool {
		switch {
		case c.on != on || on.IsConnection():
			return false
		case isMessage(name) || isMessage(c.Call):
			return !l.style.Has(protocol.OverlapMessages)
		}
		return !l.style.Has(protocol.OverlapRequests)
	})
}

// isMessage reports whether the call is one that the server does not reply to.
func isMessage(call string) bool { return call == "basic.publish" || Settles(call) }

// Settles reports whether the call settles a delivery.
func Settles(call string) bool {
	return call == "basic.ack" || call == "basic.nack" || call == "basic.reject"
}

// TagInUse reports whether a consumer with the tag may still exist on the channel, for all that the application knows.
func (l *Judge) TagInUse(on *Handle, tag string) bool {
	return slices.ContainsFunc(l.calls, func(c *call) bool {
		given, _ := wire.Lookup[string](c.Args, "consumer-tag")
		return c.on == on && given == tag && (!c.settled || c.consumer != nil && !c.consumer.ended)
	})
}
