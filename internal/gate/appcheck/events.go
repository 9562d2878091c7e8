package appcheck

import (
	"fmt"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/gate/protocol"
)

// owedEvent is one report that one listener should make of a command from the server.
type owedEvent struct {
	on         *Handle
	event, via string
	// key is the call that made a delivery's consumer, or a confirm's tag.
	key   int64
	cause wire.Command
	want  wire.Table
	// lapsed means that the library may now drop it. ready, if set, must hold before it is due.
	lapsed, ready func() bool
	channel       *channel
	paid          bool
}

func (e *owedEvent) due() bool { return !e.lapsed() && (e.ready == nil || e.ready()) }

func (e *owedEvent) debt() Finding {
	return e.on.missed(e.event, e.via, Finding{
		Message: "the application never heard of the server's " + e.cause.Method.ID().String(), Sent: e.cause.String(), Want: describeEvent(e.event, e.on, e.via, e.want), Got: "nothing",
	})
}

// missed completes the finding that a listener did not report an event, with what may have come in its place.
func (h *Handle) missed(event, via string, f Finding) Finding {
	f.Check = checkName(EventArrives, event, via)
	if other, came := h.strays[event]; came {
		f.Message += fmt.Sprintf("\nA %s did come via %q, but the hello promises each via %q. If the two are one listener, the driver has named it in two ways.", event, other, via)
	} else if errors := h.Connection.errors; len(errors) > 0 && h.Alive() {
		f.Message += "\nThe connection reported this error: " + protocol.Summary(errors[len(errors)-1])
	}
	return f
}

func describeEvent(event string, on *Handle, via string, data wire.Table) string {
	if acked, ok := wire.Lookup[bool](data, "acked"); ok && !acked {
		data = data.Without("acked").With("nacked", true)
	}
	return strings.TrimSuffix(fmt.Sprintf("%s on %s via %s %s", event, on.Name, via, protocol.Summary(data.Without("message", "call"))), " {}")
}

// expect has each of the style's listeners owe the event.
func (l *Judge) expect(ch *channel, event string, key int64, cause wire.Command, lapsed func() bool) []*owedEvent {
	first := len(l.owed)
	for _, via := range l.style.Listeners[event] {
		want := protocol.Fields(cause).Without("no-wait").Without(l.style.Omits[event]...)
		l.owed = append(l.owed, &owedEvent{on: ch.handle, event: event, via: via, key: key, cause: cause, want: want, lapsed: lapsed, channel: ch})
	}
	return l.owed[first:]
}

// capabilityFor has the events that RabbitMQ sends only to a client which announced that it takes them.
var capabilityFor = map[string]string{protocol.Cancel: "consumer_cancel_notify", protocol.Blocked: "connection.blocked"}

// Announcing records that the server has cause for the event, which a listener can hear only if the library asked for it.
func (s *Socket) Announcing(event string) {
	if asked, _ := wire.Lookup[bool](s.capabilities, capabilityFor[event]); asked {
		return
	}
	for _, via := range s.judge.style.Listeners[event] {
		s.judge.report(Finding{
			Check: checkName(EventArrives, event, via), Message: "the library has a listener for what it never asks the server to send",
			Want: "the capability " + capabilityFor[event] + " in connection.start-ok", Got: protocol.Summary(s.capabilities),
		})
	}
}

// ending reports whether the channel's life is over or about to be, after which a library may drop what it has not reported.
func (ch *channel) ending() bool { return ch.closed || ch.socket.dead() || !ch.handle.Alive() }

// notified takes a command that the server sent of its own accord.
func (ch *channel) notified(command wire.Command) {
	l := ch.socket.judge
	switch m := command.Method.(type) {
	case *wire.BasicDeliver:
		if consumer := ch.consumer(m.ConsumerTag); consumer != nil && consumer.call != nil {
			l.expect(ch, protocol.Deliver, int64(consumer.call.ID), command, func() bool { return ch.ending() || consumer.cancelling || consumer.ended })
		}
	case *wire.BasicCancel:
		if consumer := ch.consumer(m.ConsumerTag); consumer != nil {
			consumer.ended = true
			l.expect(ch, protocol.Cancel, 0, command, func() bool { return ch.ending() || consumer.cancelling })
		}
	case *wire.BasicReturn:
		ch.returned(m, command.Content)
		l.expect(ch, protocol.Return, 0, command, ch.ending)
	case *wire.BasicAck:
		ch.confirm(m.DeliveryTag, m.Multiple, acked, command)
	case *wire.BasicNack:
		ch.confirm(m.DeliveryTag, m.Multiple, nacked, command)
	}
}

// Event records an event on a handle, and returns a description of it.
func (l *Judge) Event(on *Handle, message protocol.Message) string {
	got := describeEvent(message.Event, on, message.Via, message.Data)
	if !slices.Contains(l.style.Listeners[message.Event], message.Via) {
		on.strays[message.Event] = message.Via
	}
	switch message.Event {
	case protocol.Unblocked:
		if socket := on.Connection.socket; socket != nil {
			socket.noticesRead = socket.notices
		}
		l.pay(on, message, 0, got)
	case protocol.ChannelClosed, protocol.ConnectionClosed:
		on.told, on.errors = true, append(on.errors, message.Data)
		on.closeReports = append(on.closeReports, message.Via)
	case protocol.Deliver:
		// A lenient library may make a delivery out of garbage.
		if !on.Connection.socket.silent {
			l.pay(on, message, protocol.Int(message.Data, "call"), got)
		}
	case protocol.Recovered:
		on.recovered()
	case protocol.ConsumerEnded:
		if c := l.call(int(protocol.Int(message.Data, "call"))); c != nil {
			c.endReports = append(c.endReports, message.Via)
		}
	case protocol.Outcome:
		l.judgeOutcome(message, got)
	case protocol.Confirm:
		l.judgeConfirm(on, message, got)
	default:
		l.pay(on, message, 0, got)
	}
	return got
}

// unpaid lists what the listener has yet to report, oldest first.
func (l *Judge) unpaid(on *Handle, message protocol.Message, match func(key int64) bool) []*owedEvent {
	return slices.DeleteFunc(slices.Clone(l.owed), func(e *owedEvent) bool {
		return e.paid || e.on != on || e.event != message.Event || e.via != message.Via || !match(e.key)
	})
}

// pay matches the report with the oldest one owed, passing over those that have lapsed unless they fit.
func (l *Judge) pay(on *Handle, message protocol.Message, key int64, got string) {
	if !slices.Contains(l.style.Listeners[message.Event], message.Via) {
		l.judgeExtra(on, message, key, got)
		return
	}
	candidates := l.unpaid(on, message, func(k int64) bool { return k == key })
	if len(candidates) == 0 {
		l.report(Finding{Check: checkName(EventOnce, message.Event, message.Via), Message: "the application was told of something twice, or of something that the server never sent it", Got: got})
		return
	}
	owed := candidates[max(0, slices.IndexFunc(candidates, func(e *owedEvent) bool {
		return !e.lapsed() || !protocol.CompareFields(e.want, message.Data).Matters()
	}))]
	owed.paid = true
	if message.Event == protocol.Deliver && !l.call(int(key)).flag("no-ack") {
		on.hold(message.Data, owed.channel)
	}
	if difference := protocol.CompareFields(owed.want, message.Data); difference != nil {
		finding := differs(checkName(EventAsSent, message.Event, message.Via), "the application did not see what the server sent", owed.cause.String(), difference)
		if message.Event == protocol.Confirm {
			finding.Want, finding.Got = describeEvent(owed.event, on, owed.via, owed.want), got
		}
		l.report(finding)
	}
}

// judgeExtra takes a report that the library makes only sometimes, such as a return inside an exception.
// It need not come, and must be true.
func (l *Judge) judgeExtra(on *Handle, message protocol.Message, key int64, got string) {
	if len(l.style.Listeners[message.Event]) > 0 && !slices.ContainsFunc(l.owed, func(e *owedEvent) bool {
		return e.on == on && e.event == message.Event && e.key == key && !protocol.CompareFields(e.want, message.Data).Matters()
	}) {
		l.report(Finding{Check: checkName(EventAsSent, message.Event, message.Via), Message: "the application was told of something that the server never sent it", Got: got})
	}
}

// consumer is one life of a consumer tag.
type consumer struct {
	tag string
	// call is the application's, even where the library made the request again.
	call    *call
	request *wire.BasicConsume
	// prefetch is the limit that was in force when it began.
	prefetch uint16
	// cancelling means that the client has begun to end it, and ended that the server has.
	cancelling, ended bool
}

func (ch *channel) consumer(tag string) *consumer {
	for _, consumer := range slices.Backward(ch.consumers) {
		if consumer.tag == tag {
			return consumer
		}
	}
	return nil
}

func (ch *channel) consuming(tag string, answered request) {
	made := &consumer{tag: tag, call: answered.call, request: answered.method.(*wire.BasicConsume), prefetch: answered.prefetch}
	if made.call == nil {
		made.call = ch.inherited[tag]
	}
	if made.call != nil {
		made.call.consumer = made
	}
	ch.consumers = append(ch.consumers, made)
}

// consumerDebts lists the listeners that have yet to tell the application that a consumer is over.
func (l *Judge) consumerDebts(c *call) (debts []Finding) {
	if c.consumer == nil || !c.settled || c.failed || !c.consumer.ended && (!c.on.certainlyDead() || c.on.mayRecover()) {
		return nil
	}
	for _, via := range l.style.Listeners[protocol.ConsumerEnded] {
		if !slices.Contains(c.endReports, via) {
			debts = append(debts, c.on.missed(protocol.ConsumerEnded, via, Finding{
				Message: "the application still waits for deliveries from a consumer that has ended", Sent: c.description,
			}))
		}
	}
	return debts
}
