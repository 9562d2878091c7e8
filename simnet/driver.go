package simnet

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

// Driver steps a network as the clock of package time advances, so that ordinary goroutines can use
// its links as [net.Conn] values. Once it has started, touch the network and its ends only inside
// [Driver.Do], a handler or a timer.
type Driver struct {
	// Settle, if set, is called before each event and returns once all other goroutines are blocked.
	// In a synctest bubble pass synctest.Wait: each event's consequences are then complete before
	// the next, and a run repeats.
	Settle func()
	// Arrange, if set, may reorder in place the bytes written to one connection between two events.
	// A protocol can use it to undo the order in which racing goroutines happened to write.
	Arrange func(written []byte)

	mu      sync.Mutex
	network *Network
	epoch   time.Time // when the network's clock read zero
	touched []*conn   // connections with work for the network
	wake    chan struct{}
	stop    chan struct{}
	stopped chan struct{}
}

// Start begins to step n on a new goroutine. Inside a bubble, call it from inside that bubble.
func (d *Driver) Start(n *Network) {
	d.network, d.epoch = n, time.Now().Add(-n.now)
	d.wake, d.stop, d.stopped = make(chan struct{}, 1), make(chan struct{}), make(chan struct{})
	go d.run()
}

// Stop ends the driver's goroutine, and makes reads and writes that would block fail instead.
func (d *Driver) Stop() {
	close(d.stop)
	<-d.stopped
}

// Do calls f with the network to itself. It must not be called from a handler or a timer.
func (d *Driver) Do(f func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.catchUp()
	f()
	signal(d.wake)
}

func (d *Driver) run() {
	defer close(d.stopped)
	timer := time.NewTimer(never)
	defer timer.Stop()
	for {
		if d.Settle != nil {
			d.Settle()
		}
		due := ready
		if wait := d.step(); wait == never {
			due = nil
		} else if wait > 0 {
			timer.Reset(wait)
			due = timer.C
		}
		select {
		case <-d.stop:
			return
		case <-d.wake:
		case <-due:
		}
		timer.Stop()
	}
}

// ready never blocks a receiver.
var ready = func() <-chan time.Time {
	c := make(chan time.Time)
	close(c)
	return c
}()

// step hands the goroutines' work to the network, runs at most one event, and returns how long
// there is nothing to do.
func (d *Driver) step() time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.catchUp()
	if d.flush() || d.network.Step(d.network.now) {
		return 0
	}
	if next, ok := d.network.Next(); ok {
		return next - d.network.now
	}
	return never
}

// catchUp moves the network's clock to the present. Only on a real clock are events left behind.
func (d *Driver) catchUp() {
	now := time.Since(d.epoch)
	for next, ok := d.network.Next(); ok && next < now; next, ok = d.network.Next() {
		d.network.Step(now)
	}
	d.network.now = now
}

// flush goes by name, because the order in which connections were touched is the scheduler's.
func (d *Driver) flush() bool {
	slices.SortStableFunc(d.touched, func(a, b *conn) int { return cmp.Compare(a.local, b.local) })
	for _, c := range d.touched {
		c.flush()
	}
	flushed := len(d.touched) > 0
	clear(d.touched)
	d.touched = d.touched[:0]
	return flushed
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
