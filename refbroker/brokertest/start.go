package brokertest

import (
	"cmp"
	"net"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/judge/defects"
	"github.com/conform/conform/refbroker"
)

// TB is the part of [testing.TB] that [Start] needs. Ginkgo's GinkgoT() has it too.
type TB interface {
	Helper()
	Cleanup(func())
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Server is a broker on a loopback port. Its methods fail the test rather than return an error, and look in the vhost
// "/". Each first handles all that clients have sent.
type Server struct {
	// URL logs in as guest, such as "amqp://guest:guest@127.0.0.1:40123".
	URL string
	// Broker has the other controls: alarms, crashes, restarts and further vhosts. It also has the trace and explanations.
	*refbroker.Broker

	t TB
}

// Start gives the test a broker of its own on a free loopback port, and closes it when the test ends. If the test
// has failed by then, it logs the [refbroker.Broker.Explanations].
func Start(t TB, options ...Option) *Server {
	t.Helper()
	c := newConfig(options)
	if c.givenNetwork {
		t.Fatalf("brokertest: WithNetwork needs a simulation: Start serves real sockets")
	}
	c.OnError = func(err error) { t.Errorf("brokertest: %v", err) }
	c.Record = true
	if chosen, err := profile.Named(cmp.Or(c.Profile, profile.Default().Name)); err == nil {
		c.DescribeDefect = defects.Words(chosen.Release)
	}
	broker, err := refbroker.New(c.Config)
	s := &Server{Broker: broker, t: t}
	s.must(err)
	t.Cleanup(s.stop)
	for _, warning := range broker.Warnings() {
		t.Logf("brokertest: %s", warning)
	}
	s.Arm(c.faults...)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	s.URL = "amqp://guest:guest@" + listener.Addr().String()
	go func() {
		if err := broker.Serve(listener); err != nil {
			c.OnError(err)
		}
	}()
	return s
}

func (s *Server) stop() {
	s.t.Helper()
	unfired := s.Unfired()
	s.explainFailure()
	s.Close()
	for _, fault := range unfired {
		s.t.Errorf("brokertest: %s", fault)
	}
}

func (s *Server) explainFailure() {
	s.t.Helper()
	if t, tells := s.t.(interface{ Failed() bool }); tells && t.Failed() {
		if lines := s.Explanations(); len(lines) > 0 {
			s.t.Logf("brokertest: why messages were late, lost or delivered again:\n%s", strings.Join(lines, "\n"))
		}
	}
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("brokertest: %v", err)
	}
}

// Advance moves the clock of a broker started [WithManualClock], and returns when all that fell due is done.
func (s *Server) Advance(by time.Duration) {
	s.t.Helper()
	s.must(s.Broker.Advance(by))
}

// Arm adds faults. One that never fires fails the test.
func (s *Server) Arm(faults ...refbroker.Fault) {
	s.t.Helper()
	s.must(s.Broker.Arm(faults...))
}

// Queue returns the state of a queue.
func (s *Server) Queue(name string) refbroker.Queue {
	s.t.Helper()
	queue, exists := s.Broker.Queue("/", name)
	s.mustExist(name, exists)
	return queue
}

// Messages returns a queue's ready messages in the order of delivery. They stay in the queue.
func (s *Server) Messages(queue string) []refbroker.Message {
	s.t.Helper()
	messages, exists := s.Broker.Messages("/", queue)
	s.mustExist(queue, exists)
	return messages
}

func (s *Server) mustExist(queue string, exists bool) {
	s.t.Helper()
	if !exists {
		s.t.Fatalf("brokertest: there is no queue %q", queue)
	}
}
