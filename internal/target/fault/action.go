package fault

import (
	"cmp"
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
)

const defaultCloseText = "closed by an injected fault"

// act takes a fault's action. The link and channel are those of the event that triggered it, if one did.
func (in *Injector) act(f *armed, l *Link, channel uint16) {
	switch f.Spec.Do {
	case Crash:
		in.stopBroker(f, in.Controls.Crash)
	case Restart:
		in.stopBroker(f, in.Controls.Shutdown)
	case Alarm:
		in.raiseAlarm(f)
	default:
		f.Missed = "no such connection was open"
		for _, link := range slices.Clone(in.links) {
			if link == l || l == nil && link.matches(f.Spec.Connection) {
				in.actOnLink(f, link, cmp.Or(f.Spec.Channel, channel))
			}
		}
	}
}

func (in *Injector) fire(f *armed, l *Link) {
	f.Fired++
	in.observe(f, l, false)
}

// endAfter undoes a fault once its time is up, where zero is for ever.
func (in *Injector) endAfter(f *armed, l *Link, undo func()) {
	in.schedule(cmp.Or(f.Spec.For, forever), ending, func() {
		in.observe(f, l, true)
		undo()
	})
}

func (in *Injector) stopBroker(f *armed, stop func()) {
	if stop == nil {
		f.Missed = "this broker cannot be stopped from here"
		return
	}
	in.fire(f, nil)
	if in.outages++; in.outages == 1 {
		stop()
	}
	in.schedule(f.Spec.For, ending, func() {
		if in.outages--; in.outages == 0 {
			in.Controls.Start()
			in.observe(f, nil, true)
		}
	})
}

func (in *Injector) raiseAlarm(f *armed) {
	if in.Controls.SetAlarm == nil {
		f.Missed = "this broker's alarms cannot be raised from here"
		return
	}
	if in.alarms == nil {
		in.alarms = map[bool]int{}
	}
	onDisk := f.Spec.Resource == disk
	in.fire(f, nil)
	in.alarms[onDisk]++
	in.Controls.SetAlarm(onDisk, true)
	in.schedule(cmp.Or(f.Spec.For, forever), ending, func() {
		if in.alarms[onDisk]--; in.alarms[onDisk] == 0 {
			in.Controls.SetAlarm(onDisk, false)
		}
		if in.alarms[true]+in.alarms[false] == 0 {
			in.observe(f, nil, true)
		}
	})
}

func (in *Injector) actOnLink(f *armed, l *Link, channel uint16) {
	switch f.Spec.Do {
	case Reset:
		in.fire(f, l)
		l.sever(l.socket.Abort)
	case CloseSocket:
		in.fire(f, l)
		l.sever(l.socket.Close)
	case Stall:
		in.fire(f, l)
		l.stall(f.Spec.To, +1)
		in.endAfter(f, l, func() { l.stall(f.Spec.To, -1) })
	case HoldConfirms:
		in.fire(f, l)
		l.confirms.hold(f.Spec.Channel)
		in.endAfter(f, l, func() {
			l.confirms.release(f.Spec.Channel)
			l.toClient.pump()
		})
	default:
		in.askBroker(f, l, channel)
	}
}

// askBroker takes the actions that only the broker itself can, since they change its state.
func (in *Injector) askBroker(f *armed, l *Link, channel uint16) {
	spec, reason := f.Spec, cmp.Or(f.Spec.Text, defaultCloseText)
	switch {
	case l.controls == nil:
		f.Missed = "only the reference broker can be made to do that"
	case spec.Do == CloseConnection:
		in.fire(f, l)
		l.controls.Close(cmp.Or(spec.Code, wire.ConnectionForced), reason)
	case spec.Do == CloseChannel && !l.controls.CloseChannel(max(channel, 1), cmp.Or(spec.Code, wire.PreconditionFailed), reason):
		f.Missed = "the channel was not open"
	case spec.Do == CancelConsumer && l.controls.CancelConsumers(spec.Channel, spec.Consumer) == 0:
		f.Missed = "there was no such consumer"
	default:
		in.fire(f, l)
	}
}
