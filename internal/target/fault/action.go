package fault

import (
	"cmp"
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
)

// Action is what a fault does.
type Action string

// The actions.
const (
	// Reset ends the socket with a reset, and CloseSocket ends it in order. Neither sends an AMQP close.
	Reset       Action = "reset"
	CloseSocket Action = "close-socket"
	// Stall lets nothing through, not even the end of the socket. Without For, the peers have vanished for each other.
	Stall Action = "stall"
	// HoldConfirms delays the broker's basic.ack and basic.nack while all else passes.
	HoldConfirms Action = "hold-confirms"
	// NackPublish makes the broker refuse the next publish on a channel in confirm mode, and answer it with basic.nack.
	NackPublish Action = "nack-publish"
	// Crash kills the broker, and Restart stops it cleanly. It is down for For, and then starts again.
	Crash   Action = "crash"
	Restart Action = "restart"
	// Alarm raises a resource alarm.
	Alarm Action = "alarm"
	// CancelConsumer, CloseChannel and CloseConnection make the broker send basic.cancel, channel.close and connection.close.
	CancelConsumer  Action = "cancel-consumer"
	CloseChannel    Action = "close-channel"
	CloseConnection Action = "close-connection"
)

// definition is all that is known of one action. Scenario files, the control API, the client gate and the search for
// timing bugs read it from here.
type definition struct {
	name Action
	// takes lists the optional fields of a [Spec] that mean something to it.
	takes []string
	// cue is the event before which it acts, if the fault names none.
	cue string
	// survivable means that a correct at-least-once application comes through it, and disconnects that it ends connections.
	survivable, disconnects bool
	// One of these takes the action: on the broker as a whole, or on one connection and the channel concerned.
	onBroker func(in *Injector, f *armed)
	onLink   func(l *Link, f *armed, channel uint16)
}

func definitions() []definition {
	return []definition{
		{name: Reset, survivable: true, disconnects: true, onLink: (*Link).reset},
		{name: CloseSocket, survivable: true, disconnects: true, onLink: (*Link).closeSocket},
		{name: CloseConnection, takes: []string{"code", "text"}, survivable: true, disconnects: true, onLink: (*Link).closeConnection},
		{name: Stall, takes: []string{"for", "to"}, survivable: true, onLink: (*Link).beginStall},
		{name: HoldConfirms, takes: []string{"for"}, cue: Confirm, survivable: true, onLink: (*Link).holdConfirms},
		{name: Crash, takes: []string{"for"}, survivable: true, disconnects: true, onBroker: (*Injector).crash},
		{name: Restart, takes: []string{"for"}, survivable: true, disconnects: true, onBroker: (*Injector).restart},
		{name: Alarm, takes: []string{"for", "resource"}, survivable: true, onBroker: (*Injector).raiseAlarm},
		{name: NackPublish, cue: wire.IDBasicPublish.String(), survivable: true, onLink: (*Link).nackPublish},
		{name: CloseChannel, takes: []string{"code", "text"}, onLink: (*Link).closeChannel},
		{name: CancelConsumer, takes: []string{"consumer"}, onLink: (*Link).cancelConsumer},
	}
}

// definition returns the zero value for an unknown action.
func (a Action) definition() definition {
	for _, d := range definitions() {
		if d.name == a {
			return d
		}
	}
	return definition{}
}

// Actions lists every action.
func Actions() (actions []Action) {
	for _, d := range definitions() {
		actions = append(actions, d.name)
	}
	return actions
}

// Survivable lists the actions that a correct at-least-once application comes through.
func Survivable() []Action {
	return slices.DeleteFunc(Actions(), func(a Action) bool { return !a.definition().survivable })
}

// Lasts reports whether the action goes on for [Spec.For].
func (a Action) Lasts() bool { return slices.Contains(a.definition().takes, "for") }

// Cue is the event before which the action is taken if a fault names none, or "" for one that is taken at once.
func (a Action) Cue() string { return a.definition().cue }

// Disconnects reports whether the action ends connections.
func (a Action) Disconnects() bool { return a.definition().disconnects }

// act takes a fault's action. The link and channel are those of the event that triggered it, if one did.
func (in *Injector) act(f *armed, l *Link, channel uint16) {
	d := f.Spec.Do.definition()
	if d.onBroker != nil {
		d.onBroker(in, f)
		return
	}
	f.Missed = "no such connection was open"
	for _, link := range slices.Clone(in.links) {
		if link == l || l == nil && link.matches(f.Spec.Connection) {
			d.onLink(link, f, cmp.Or(f.Spec.Channel, channel))
		}
	}
}

func (in *Injector) fire(f *armed, l *Link) {
	f.Fired++
	in.observe(f, l, false)
	if next := f.follower; next != nil {
		f.follower = nil
		in.start(next)
	}
}

// endAfter undoes a fault once its time is up, where zero is for ever.
func (in *Injector) endAfter(f *armed, l *Link, undo func()) {
	in.schedule(cmp.Or(f.Spec.For, forever), ending, func() {
		in.observe(f, l, true)
		undo()
	})
}

func (in *Injector) crash(f *armed)   { in.stopBroker(f, in.Controls.Crash) }
func (in *Injector) restart(f *armed) { in.stopBroker(f, in.Controls.Shutdown) }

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

func (l *Link) reset(f *armed, _ uint16) {
	l.injector.fire(f, l)
	l.sever(l.socket.Abort)
}

func (l *Link) closeSocket(f *armed, _ uint16) {
	l.injector.fire(f, l)
	l.sever(l.socket.Close)
}

func (l *Link) beginStall(f *armed, _ uint16) {
	l.injector.fire(f, l)
	l.stall(f.Spec.To, +1)
	l.injector.endAfter(f, l, func() { l.stall(f.Spec.To, -1) })
}

func (l *Link) holdConfirms(f *armed, _ uint16) {
	l.injector.fire(f, l)
	l.confirms.hold(f.Spec.Channel)
	l.injector.endAfter(f, l, func() {
		l.confirms.release(f.Spec.Channel)
		l.toClient.pump()
	})
}

func (l *Link) closeConnection(f *armed, _ uint16) {
	if l.canAskBroker(f) {
		l.injector.fire(f, l)
		l.controls.Close(cmp.Or(f.Spec.Code, wire.ConnectionForced), f.closeText)
	}
}

func (l *Link) closeChannel(f *armed, channel uint16) {
	if l.canAskBroker(f) {
		l.fireIf(f, l.controls.CloseChannel(max(channel, 1), cmp.Or(f.Spec.Code, wire.PreconditionFailed), f.closeText), "the channel was not open")
	}
}

func (l *Link) cancelConsumer(f *armed, _ uint16) {
	if l.canAskBroker(f) {
		l.fireIf(f, l.controls.CancelConsumers(f.Spec.Channel, f.Spec.Consumer) > 0, "there was no such consumer")
	}
}

func (l *Link) nackPublish(f *armed, channel uint16) {
	if l.canAskBroker(f) {
		l.fireIf(f, l.controls.NackNextPublish(channel), "the channel was not in confirm mode")
	}
}

// canAskBroker is for the actions that only the broker itself can take, since they change its state.
func (l *Link) canAskBroker(f *armed) bool {
	if l.controls == nil {
		f.Missed = "only the reference broker can be made to do that"
	}
	return l.controls != nil
}

func (l *Link) fireIf(f *armed, acted bool, whyNot string) {
	if acted {
		l.injector.fire(f, l)
	} else {
		f.Missed = whyNot
	}
}
