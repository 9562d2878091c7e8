// Package bubble runs ordinary Go code against the reference broker, on a simulated network and a virtual clock.
//
// A bubble is that of testing/synctest: time in it moves only when all its goroutines are blocked. [Run] makes one,
// and turns each way in which it can fail to end into a report with stacks:
//
//   - a deadlock is a test that has not returned when its virtual time is up;
//   - a leak is a goroutine that outlives the test and the network;
//   - a frozen clock is virtual time that stands still, since a goroutine spins or waits on something that synctest
//     does not count as blocked, such as a mutex or a real socket.
//
// Code that freezes the clock can run with no bubble around it, on the wall clock.
package bubble

import (
	"context"
	"fmt"
	"runtime/debug"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/refbroker/broker"
	"github.com/conform/conform/internal/target/fault"
	"github.com/conform/conform/simnet"
)

// grace is the virtual time that goroutines get to end in, once the test has returned and the network is gone.
const grace = time.Minute

// Config describes one run.
type Config struct {
	// Broker's seed is the network's too. Its epoch and observer are the run's own.
	Broker   broker.Config
	Existing *topology.Topology
	Shape    simnet.Shape
	Faults   []fault.Spec
	// TimeLimit is in virtual time, and Watchdog is how long in real time the virtual clock may stand still.
	TimeLimit, Watchdog time.Duration
	// WallClock runs the test in real time. Nothing then repeats exactly, and no leak is noticed.
	WallClock bool
	// Observe is told what the clients' sockets see, the faults, and the broker's notes.
	Observe func(history.Event)
}

// Result is what came of one run.
type Result struct {
	// Failures is empty if the run passed.
	Failures []string
	// Frozen means that the run was abandoned, and that its goroutines are still there.
	Frozen bool
	Logs   []string
	Faults []fault.Status
	// Frames counts those that passed in both directions before the faults were healed.
	Frames int
	// Trace returns a line for each event, as the broker saw it.
	Trace func() []string
}

// run is what a bubble shares with the watchdog outside it.
type run struct {
	config Config
	trace  trace
	// clock is the virtual time at which the bubble last showed life.
	clock atomic.Int64

	mu     sync.Mutex
	id     string
	result Result
}

// Run calls test in a new bubble. It never fails t, which synctest merely needs.
func Run(t *testing.T, config Config, test func(*World)) Result {
	r := &run{config: config}
	if config.WallClock {
		r.inBubble(test)
	} else {
		r.simulate(t, test)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	result := r.result
	result.Frames, result.Trace = r.trace.frameCount(), r.trace.lines
	return result
}

func (r *run) simulate(t *testing.T, test func(*World)) {
	config := r.config
	defer seedGlobalSource(config.Broker.Seed)()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer r.reportLeak()
		// With GODEBUG=tracebacklabels=1, a panic on one of the application's goroutines shows the seed.
		pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("seed", strconv.FormatUint(config.Broker.Seed, 10))))
		synctest.Test(t, func(*testing.T) { r.inBubble(test) })
	}()
	r.watch(ended)
}

func (r *run) update(change func(*Result)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.result)
}

func (r *run) fail(message string) {
	r.update(func(result *Result) { result.Failures = append(result.Failures, message) })
}

// failWithStacks reports a run that cannot end. After another failure that is only a consequence, and is left out.
func (r *run) failWithStacks(format string, args ...any) {
	r.update(func(result *Result) {
		if len(result.Failures) == 0 {
			result.Failures = append(result.Failures, fmt.Sprintf(format, args...)+"\n\n"+stacksIn(r.id))
		}
	})
}

func (r *run) showLife() { r.clock.Store(time.Now().UnixNano()) }

// watch waits for the bubble to end, or abandons it.
func (r *run) watch(ended <-chan struct{}) {
	// Counting looks, not seconds, makes no false alarm of a machine that was suspended.
	const looks = 10
	ticker := time.NewTicker(max(r.config.Watchdog/looks, time.Millisecond))
	defer ticker.Stop()
	for seen, unchanged := int64(0), 0; unchanged < looks; unchanged++ {
		select {
		case <-ended:
			return
		case <-ticker.C:
		}
		if now := r.clock.Load(); now != seen {
			seen, unchanged = now, -1
		}
	}
	r.update(func(result *Result) { result.Frozen = true })
	r.failWithStacks("frozen clock: virtual time stood still for %v of real time. "+
		"It moves only while every goroutine waits on a channel, a timer, a sync.Cond or a sync.WaitGroup. "+
		"Here one spins, or waits on a mutex or on real I/O, as correct code may: a mutex around a publish and its confirm, "+
		"or one HTTP call, is enough. To run and explore such code on the wall clock, with the same faults, "+
		"add the option brokertest.WithWallClock(), or set BROKERTEST_CLOCK=wall", r.config.Watchdog)
}

// reportLeak recovers the panic with which synctest reports goroutines that are left.
func (r *run) reportLeak() {
	if cause := recover(); cause != nil {
		if !strings.Contains(fmt.Sprint(cause), "deadlock") {
			panic(cause)
		}
		r.failWithStacks("leak: goroutines are left %v after the test returned and its connections were closed", grace)
	}
}

func (r *run) inBubble(test func(*World)) {
	id := currentBubble()
	r.update(func(*Result) { r.id = id })
	w, err := newWorld(r)
	if err != nil {
		r.fail(err.Error())
		return
	}
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		r.guard(func() { test(w) })
		for cleanup := w.nextCleanup(); cleanup != nil; cleanup = w.nextCleanup() {
			r.guard(cleanup)
		}
	}()
	inTime := r.await(returned)
	w.stop()
	if inTime && !r.config.WallClock {
		time.Sleep(grace)
	}
}

// guard runs f on a goroutine of its own, so that it may panic or call runtime.Goexit.
func (r *run) guard(f func()) {
	var done sync.WaitGroup
	done.Go(func() {
		defer r.reportPanic()
		f()
	})
	done.Wait()
}

func (r *run) reportPanic() {
	switch cause := recover(); {
	case cause == nil:
	case fmt.Sprint(cause) == "wait already in progress":
		r.fail("synctest.Wait cannot be called in a simulation, whose network calls it: call Settle instead")
	default:
		r.fail(fmt.Sprintf("panic: %v\n\n%s", cause, debug.Stack()))
	}
}

// await reports whether the test returned within its virtual time.
func (r *run) await(returned <-chan struct{}) bool {
	// The network shows life at each event. This covers code that only sleeps.
	pulse, limit := time.NewTicker(time.Second), time.NewTimer(r.config.TimeLimit)
	defer pulse.Stop()
	defer limit.Stop()
	for {
		select {
		case <-returned:
			return true
		case <-pulse.C:
			r.showLife()
		case <-limit.C:
			clock := "virtual"
			if r.config.WallClock {
				clock = "real"
			}
			r.failWithStacks("deadlock: the test has not returned after %v of %s time; if it is meant to take longer, use WithTimeLimit", r.config.TimeLimit, clock)
			return false
		}
	}
}
