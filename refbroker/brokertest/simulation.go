package brokertest

import (
	"fmt"
	"net"
	"runtime"

	"github.com/conform/conform/internal/refbroker/broker"
	"github.com/conform/conform/internal/refbroker/bubble"
	"github.com/conform/conform/internal/refbroker/server"
	"github.com/conform/conform/internal/target/fault"
	"github.com/conform/conform/refbroker"
)

// Simulation is one run of a simulated test: its broker, its network, and the place to report failures. Use it where
// you would use a *testing.T, also with gomega.NewWithT or testify. Any goroutine of the test may call it.
type Simulation struct {
	// URL logs in as guest. Whatever host a URL names, Dial reaches the broker.
	URL string

	world *bubble.World
}

// Dial connects to the broker, and fits the Dial field of amqp091-go's Config. The host in addr is the name by which
// faults and the trace know the connection. Dial fails while a fault keeps the broker down.
func (s *Simulation) Dial(_, addr string) (net.Conn, error) {
	host, _, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	if addr == s.world.Address() {
		host = bubble.DefaultHost
	}
	return s.world.Dial(host)
}

// Settle waits until the other goroutines are blocked, nothing is in flight and the broker owes no answer.
// It takes the place of synctest.Wait, which only the simulation's network may call.
func (s *Simulation) Settle() { s.world.Settle() }

// Arm adds faults. One without a trigger acts at once. One that never fires fails the test.
func (s *Simulation) Arm(faults ...refbroker.Fault) {
	var err error
	s.world.Control(func(_ *broker.Broker, in *fault.Injector) { err = in.Arm(faults...) })
	if err != nil {
		s.Fatalf("brokertest: %v", err)
	}
}

// Heal disarms every fault and ends those in force, so that the rest of the test can check the outcome in peace.
func (s *Simulation) Heal() { s.world.Heal() }

// Queue returns the state of a queue in the vhost "/", as it is now. To count what is in flight, Settle first.
func (s *Simulation) Queue(name string) refbroker.Queue {
	var queue server.Queue
	var exists bool
	s.world.Control(func(b *broker.Broker, _ *fault.Injector) {
		queue, exists = server.FindQueue(server.Queues(b), "/", name)
	})
	mustExist(s, name, exists)
	return refbroker.Queue(queue)
}

// Messages returns a queue's ready messages in the order of delivery. They stay in the queue.
func (s *Simulation) Messages(queue string) (messages []refbroker.Message) {
	var found []server.Message
	var exists bool
	s.world.Control(func(b *broker.Broker, _ *fault.Injector) { found, exists = server.Messages(b, "/", queue, 0) })
	mustExist(s, queue, exists)
	for _, message := range found {
		messages = append(messages, refbroker.Message(message))
	}
	return messages
}

func mustExist(t TB, queue string, exists bool) {
	t.Helper()
	if !exists {
		t.Fatalf("brokertest: there is no queue %q", queue)
	}
}

// Trace returns what has happened so far as the broker saw it, a line for each command, fault and move of a message.
// The lines are for people, and their wording may change.
func (s *Simulation) Trace() []string { return s.world.Trace() }

// Cleanup has f called after the test has returned, while the network still works.
func (s *Simulation) Cleanup(f func()) { s.world.Cleanup(f) }

// Logf keeps a line, which is shown if the run fails.
func (s *Simulation) Logf(format string, args ...any) { s.world.Log(fmt.Sprintf(format, args...)) }

// Errorf fails the run, and lets it go on.
func (s *Simulation) Errorf(format string, args ...any) { s.world.Fail(fmt.Sprintf(format, args...)) }

// Fatalf fails the run, and ends the calling goroutine.
func (s *Simulation) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}

// FailNow is Fatalf without a message of its own.
func (s *Simulation) FailNow() { s.Fatalf("FailNow was called") }

// Helper does nothing. It is there for assertion libraries.
func (s *Simulation) Helper() {}
