package simnet

import "time"

// Network is a virtual clock and the events that wait on it. Events of one instant run in the order
// in which they were scheduled. A Network and its ends belong to one goroutine, or to a [Driver].
type Network struct {
	seed   uint64
	now    time.Duration
	events eventQueue
}

// New returns a network at time zero whose random choices all follow from seed.
func New(seed uint64) *Network {
	n := &Network{seed: seed}
	n.events.heap = n.events.inline[:0]
	return n
}

// Now returns the virtual time since the network was made.
func (n *Network) Now() time.Duration { return n.now }

// Step runs the next event if it is due by limit. Otherwise it moves the clock on to limit and
// returns false. The clock never moves back.
func (n *Network) Step(limit time.Duration) bool {
	limit = max(limit, n.now)
	next := n.events.first()
	if next == nil || next.at > limit {
		n.now = limit
		return false
	}
	n.now = next.at
	n.events.remove(next)
	next.action.run()
	return true
}

// Next returns the time of the next event, if there is one.
func (n *Network) Next() (time.Duration, bool) {
	if next := n.events.first(); next != nil {
		return next.at, true
	}
	return 0, false
}

// Idle reports whether nothing is on its way to an end that will read it. Timers may still be set.
func (n *Network) Idle() bool {
	for _, e := range n.events.heap {
		if _, arrival := e.action.(*stream); arrival {
			return false
		}
	}
	return true
}

// Timer calls a function at a virtual time, from [Network.Step].
type Timer struct {
	network *Network
	event   event
}

// AfterFunc returns a timer that calls f once d has passed.
func (n *Network) AfterFunc(d time.Duration, f func()) *Timer {
	t := &Timer{network: n, event: event{action: actionFunc(f)}}
	t.Reset(d)
	return t
}

// Reset makes the timer fire once d has passed, whether it is waiting, stopped or has fired.
func (t *Timer) Reset(d time.Duration) {
	t.network.events.schedule(&t.event, t.network.now+min(max(d, 0), never-t.network.now))
}

// Stop keeps the timer from firing.
func (t *Timer) Stop() { t.network.events.remove(&t.event) }
