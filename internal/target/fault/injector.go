package fault

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/wire"
)

// MaxFaults is how many faults one injector holds.
const MaxFaults = 10_000

const forever = time.Duration(math.MaxInt64)

// Controls are what can be done to the broker as a whole. A fault that needs one that is nil never fires.
type Controls struct {
	// Crash and Shutdown leave the broker down until Start.
	Crash, Shutdown, Start func()
	SetAlarm               func(disk, raised bool)
}

// ControlsOf returns the controls of the reference broker.
func ControlsOf(broker interface {
	Crash()
	Shutdown()
	Start()
	SetResourceAlarm(disk, raised bool)
}) Controls {
	return Controls{broker.Crash, broker.Shutdown, broker.Start, broker.SetResourceAlarm}
}

// Injector holds the faults of one broker. The zero value has none, and is ready to use by one goroutine.
//
// Before anything else its shell calls SetTime, advances the broker and calls Advance. Afterwards it reads NextTimer.
// It calls the broker only from Advance and from a link's Receive, Lost and Drained, never from inside the broker.
type Injector struct {
	Controls Controls
	// Observe, if set, is told of each fault before a client can see its effects, and of its end.
	Observe func(Event)

	now      time.Duration
	faults   []*armed
	watching []*armed // those that wait for an event
	links    []*Link
	accepted int
	// keyed means that some fault names a routing key, so that links must decode methods.
	keyed bool
	// timers are in order of time. Those that end a fault are in force.
	timers []timer
	// outages and alarms count the faults in force, since they may overlap.
	outages int
	alarms  map[bool]int
}

type armed struct {
	Status
	where  position
	event  string
	method wire.MethodID
	from   time.Duration
	// follower is the fault that waits for this one to act.
	follower *armed
	// closeText goes into a close that the fault has the broker send.
	closeText string
}

type timer struct {
	at   time.Duration
	run  func()
	kind timerKind
}

type timerKind uint8

const (
	// acting is an action still to be taken, which Heal forgets.
	acting timerKind = iota
	// ending ends a fault that is in force, which Heal brings forward.
	ending
	// resuming lets bytes flow again.
	resuming
)

// Arm adds faults, all or none. They apply to connections that are open already, from their next frame on.
func (in *Injector) Arm(specs ...Spec) error {
	if len(in.faults)+len(specs) > MaxFaults {
		return fmt.Errorf("more than %d faults", MaxFaults)
	}
	for i, spec := range specs {
		if err := spec.Validate(); err != nil {
			return fmt.Errorf("fault %d: %w", i+1, err)
		}
	}
	for _, spec := range specs {
		f := &armed{Status: Status{Spec: spec}, from: forever, closeText: cmp.Or(spec.Text, "closed by an injected fault")}
		if f.where, f.event = spec.trigger(); f.event != "" {
			f.method, _ = wire.MethodNamed(f.event)
			in.watching = append(in.watching, f)
		}
		if last := len(in.faults) - 1; spec.Then && last >= 0 && in.faults[last].Fired == 0 {
			in.faults[last].follower, f.Missed = f, "the fault before it never did"
		} else {
			in.start(f)
		}
		in.faults, in.keyed = append(in.faults, f), in.keyed || spec.Key != ""
	}
	return nil
}

// start begins to count a fault's events and times.
func (in *Injector) start(f *armed) {
	if f.from, f.Missed = in.now+f.Spec.At, ""; f.event == "" {
		in.schedule(f.Spec.At+f.Spec.Delay, acting, func() { in.act(f, nil, 0) })
	}
}

// Heal disarms every fault, and ends those in force at the next Advance.
func (in *Injector) Heal() {
	in.watching = nil
	in.timers = slices.DeleteFunc(in.timers, func(t timer) bool { return t.kind == acting })
	for i := range in.timers {
		in.timers[i].at = in.now
	}
	for _, l := range in.links {
		l.toBroker.cuts, l.toClient.cuts = nil, nil
		if len(l.toBroker.held)+len(l.toClient.held) > 0 {
			in.schedule(0, resuming, l.resume)
		}
	}
}

// Clear is Heal, and also forgets the faults.
func (in *Injector) Clear() {
	in.Heal()
	in.faults = nil
}

// InForce reports whether a stall, hold, alarm or downtime is going on.
func (in *Injector) InForce() bool {
	return slices.ContainsFunc(in.timers, func(t timer) bool { return t.kind != acting })
}

// Statuses lists the faults in the order armed.
func (in *Injector) Statuses() []Status {
	statuses := make([]Status, len(in.faults))
	for i, f := range in.faults {
		statuses[i] = f.Status
	}
	return statuses
}

// Unfired lists the faults that have never acted. A test that relies on one has not tested what it meant to.
func (in *Injector) Unfired() []Status {
	return slices.DeleteFunc(in.Statuses(), func(s Status) bool { return s.Fired > 0 })
}

// NextTimer returns when Advance has work to do, which may be now.
func (in *Injector) NextTimer() (time.Duration, bool) {
	if len(in.timers) == 0 || in.timers[0].at == forever {
		return 0, false
	}
	return in.timers[0].at, true
}

// SetTime moves the clock and does nothing else, so that what the broker sends as it advances is timed right.
func (in *Injector) SetTime(now time.Duration) { in.now = max(in.now, now) }

// Advance moves the clock and does what is due.
func (in *Injector) Advance(now time.Duration) {
	in.SetTime(now)
	for len(in.timers) > 0 && in.timers[0].at <= in.now {
		due := in.timers[0]
		in.timers = in.timers[1:]
		due.run()
	}
}

func (in *Injector) schedule(wait time.Duration, kind timerKind, run func()) {
	at := in.now + min(wait, forever-in.now)
	place, _ := slices.BinarySearchFunc(in.timers, at, func(t timer, at time.Duration) int { return cmp.Or(cmp.Compare(t.at, at), -1) })
	in.timers = slices.Insert(in.timers, place, timer{at, run, kind})
}

func (in *Injector) observe(f *armed, l *Link, ended bool) {
	if in.Observe == nil {
		return
	}
	event := Event{At: in.now, Spec: f.Spec, Ended: ended}
	if l != nil {
		event.Link = l.number
	}
	in.Observe(event)
}

// count notes one more matching event, and reports whether it is one that fires the fault.
func (in *Injector) count(f *armed) bool {
	f.Seen++
	past := f.Seen - max(f.Spec.Nth, 1)
	return past == 0 || past > 0 && f.Spec.Every > 0 && past%f.Spec.Every == 0
}

// retire stops watching for the faults that cannot fire again, so that links go back to passing bytes unread.
func (in *Injector) retire() {
	in.watching = slices.DeleteFunc(in.watching, func(f *armed) bool {
		return f.Spec.Every == 0 && f.Seen >= max(f.Spec.Nth, 1)
	})
}
