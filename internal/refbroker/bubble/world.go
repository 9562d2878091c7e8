package bubble

import (
	"fmt"
	"net"
	"testing/synctest"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/refbroker/broker"
	"github.com/conform/conform/internal/target/fault"
	"github.com/conform/conform/internal/target/host"
	"github.com/conform/conform/internal/target/simulated"
	"github.com/conform/conform/simnet"
)

// linkBuffer is large because amqp091-go holds a mutex while it writes: a write that blocked could freeze the clock.
const linkBuffer = 64 << 20

// World is the broker and the network inside one bubble. Any of the bubble's goroutines may use it.
type World struct {
	run    *run
	driver simnet.Driver
	// listener is nil on the virtual clock.
	listener *net.TCPListener
	// The driver guards the rest.
	server   simulated.Server
	host     *host.Host
	faults   fault.Injector
	dialed   map[string]int
	cleanups []func()
	stopped  bool
}

func newWorld(r *run) (*World, error) {
	w := &World{run: r, dialed: map[string]int{}}
	config := r.config.Broker
	config.Epoch, config.Observe = time.Now(), func(note history.Note) {
		r.trace.note(note)
		r.config.Observe(history.Event{At: note.At, Kind: history.Inside, Note: &note})
	}
	w.server = simulated.Server{Broker: broker.New(config), Middleware: &r.trace}
	if existing := r.config.Existing; existing != nil {
		if err := w.server.Broker.Load(*existing); err != nil {
			return nil, err
		}
	}
	w.faults.Observe = func(event fault.Event) {
		r.trace.fault(event)
		r.config.Observe(event.History())
	}
	if err := w.faults.Arm(r.config.Faults...); err != nil {
		return nil, err
	}
	w.host = w.server.Host(simnet.New(config.Seed), &w.faults)
	w.host.Observe = r.config.Observe
	if r.config.WallClock {
		if err := w.bridge(); err != nil {
			return nil, err
		}
	} else {
		w.driver.Arrange = orderByChannel
		w.driver.Settle = func() {
			defer r.reportPanic()
			r.showLife()
			synctest.Wait()
		}
	}
	w.driver.Start(w.host.Network)
	return w, nil
}

func (w *World) stop() {
	w.driver.Do(func() {
		w.stopped = true
		w.run.update(func(result *Result) { result.Faults = w.faults.Statuses() })
	})
	w.driver.Stop()
	if w.listener != nil {
		w.listener.Close()
	}
}

// Dial connects to the broker, in one round trip. Faults and the trace know the connection by the name.
func (w *World) Dial(name string) (net.Conn, error) {
	shape := w.run.config.Shape
	shape.Buffer = linkBuffer
	// Some time passes even on an instant network, or a loop of failing dials would freeze the clock.
	time.Sleep(max(2*shape.Latency, time.Microsecond))
	var end *simnet.End
	err := net.ErrClosed
	w.driver.Do(func() {
		if !w.stopped {
			w.dialed[name]++
			w.run.trace.dialing = fmt.Sprintf("%s#%d", name, w.dialed[name])
			end, err = w.host.Connect(w.run.trace.dialing, name, shape)
		}
	})
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: "simnet", Err: err}
	}
	return w.driver.Conn(end), nil
}

// Control lets f use the broker and the faults. Faults that it arms for now have acted when Control returns.
func (w *World) Control(f func(*broker.Broker, *fault.Injector)) {
	w.driver.Do(func() {
		w.host.Do(func() { f(w.server.Broker, &w.faults) })
		w.host.Do(func() {})
	})
}

// Heal ends the faults in force and disarms the rest.
func (w *World) Heal() {
	w.run.trace.stopCounting()
	w.Control(func(_ *broker.Broker, faults *fault.Injector) {
		w.run.config.Observe(history.Event{At: w.host.Network.Now(), Kind: history.Step, Text: "the test ends all faults"})
		faults.Heal()
	})
}

// Settle returns once every other goroutine is blocked, no bytes are in flight and the broker owes no answer.
// The wall clock cannot tell that goroutines are blocked, and takes a while of rest for it.
func (w *World) Settle() {
	const restOnTheWallClock, look = 20, time.Millisecond
	w.awaitRest()
	for quiet := 0; w.listener != nil && quiet < restOnTheWallClock; quiet++ {
		before := w.run.trace.length()
		time.Sleep(look)
		if w.awaitRest(); w.run.trace.length() != before {
			quiet = 0
		}
	}
}

func (w *World) awaitRest() {
	for wait, atRest := time.Duration(0), false; !atRest; {
		// Time passes only when all is blocked, and the network has run the events of this instant.
		time.Sleep(wait + time.Nanosecond)
		w.driver.Do(func() {
			next, _ := w.host.Network.Next()
			wait, atRest = max(next-w.host.Network.Now(), 0), w.stopped || w.server.AtRest()
		})
	}
}

// Trace returns a line for each event so far.
func (w *World) Trace() []string { return w.run.trace.lines() }

// Fail marks the run as failed.
func (w *World) Fail(message string) { w.run.fail(message) }

// Log keeps a line for the report of a failure.
func (w *World) Log(line string) {
	w.run.update(func(result *Result) { result.Logs = append(result.Logs, line) })
}

// Cleanup has f called after the test, while the network still works. The last one added is called first.
func (w *World) Cleanup(f func()) {
	w.driver.Do(func() { w.cleanups = append(w.cleanups, f) })
}

func (w *World) nextCleanup() (f func()) {
	w.driver.Do(func() {
		if last := len(w.cleanups) - 1; last >= 0 {
			f, w.cleanups = w.cleanups[last], w.cleanups[:last]
		}
	})
	return f
}
