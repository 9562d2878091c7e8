package brokertest_test

import (
	"fmt"
	"net"
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	amqp "github.com/rabbitmq/amqp091-go"

	st "github.com/conform/conform/internal/testkit"
	"github.com/conform/conform/internal/testkit/seeded"
	"github.com/conform/conform/refbroker"
	"github.com/conform/conform/refbroker/brokertest"
)

func TestStartInGinkgo(t *testing.T) {
	seeded.RunSpecs(t, "brokertest")
}

func TestStartEndsWithItsTest(t *testing.T) {
	var url string
	var ended chan *amqp.Error
	t.Run("test", func(t *testing.T) {
		url = brokertest.Start(t).URL
		conn, err := amqp.Dial(url)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		ended = conn.NotifyClose(make(chan *amqp.Error, 1))
	})
	NewWithT(t).Expect((<-ended).Code).To(Equal(amqp.ConnectionForced))
}

// witness is a test that notes what it is told.
type witness struct {
	said     []string
	cleanups []func()
}

func (*witness) Helper()            {}
func (w *witness) Cleanup(f func()) { w.cleanups = append(w.cleanups, f) }

func (w *witness) Logf(format string, args ...any) {
	w.said = append(w.said, fmt.Sprintf(format, args...))
}

func (w *witness) Errorf(format string, args ...any) { w.Logf("error: "+format, args...) }

func (w *witness) Fatalf(format string, args ...any) {
	w.Errorf(format, args...)
	runtime.Goexit()
}

func (w *witness) finish() {
	for _, cleanup := range w.cleanups {
		cleanup()
	}
}

func witnessed(test func(t brokertest.TB)) []string {
	w, done := new(witness), make(chan bool)
	go func() {
		defer close(done)
		test(w)
	}()
	<-done
	w.finish()
	return w.said
}

var _ = Describe("Start", func() {
	dial := func(broker *brokertest.Server) *st.Client { return st.Dial(strings.TrimPrefix(broker.URL, "amqp://")) }

	It("applies definitions, policies and the manual clock", func() {
		broker := brokertest.Start(GinkgoT(), brokertest.WithManualClock(), brokertest.WithDefinitions([]byte(`{
			"queues": [{"name": "work"}, {"name": "dead"}],
			"policies": [{"name": "ttl", "pattern": "^(?!dead)", "definition":
				{"message-ttl": 60000, "dead-letter-exchange": "", "dead-letter-routing-key": "dead"}}]}`)))
		dial(broker).Send("work", "m")
		Expect(broker.Queue("work").Ready).To(Equal(1))
		broker.Advance(time.Hour)
		Expect(broker.Messages("dead")).To(ConsistOf(And(
			HaveField("Body", []byte("m")),
			HaveField("Properties", HaveKeyWithValue("delivery-mode", int64(2))),
			HaveField("Headers", HaveKeyWithValue("x-first-death-reason", "expired")))))
		Expect(broker.Queues()).To(HaveLen(2))
	})

	It("loses in a crash what has not reached the disk", func() {
		broker := brokertest.Start(GinkgoT(), brokertest.WithDiskSync(time.Hour))
		client := dial(broker)
		client.Declare("q", nil)
		client.Send("q", "synced by the restart")
		broker.Restart()
		dial(broker).Send("q", "lost")
		broker.Crash()
		Expect(broker.Messages("q")).To(ConsistOf(HaveField("Body", []byte("synced by the restart"))))
	})

	It("follows the profile", func() {
		client := dial(brokertest.Start(GinkgoT(), brokertest.WithProfile("rabbitmq-4.3")))
		Expect(client.QueueDeclare("transient", false, false, false, false, nil)).Error().To(HaveField("Code", amqp.InternalError))
	})

	DescribeTable("tells the test", func(said string, test func(brokertest.TB)) {
		Expect(witnessed(test)).To(ConsistOf(MatchRegexp(said)))
	},
		Entry("of a fault that never fired", "^error: .* never fired", func(t brokertest.TB) {
			brokertest.Start(t, brokertest.WithFaults(refbroker.Fault{Do: "reset", After: "basic.publish"}))
		}),
		Entry("of an unknown profile", "^error: .*unknown profile", func(t brokertest.TB) { brokertest.Start(t, brokertest.WithProfile("rabbitmq-9")) }),
		Entry("that it has no simulated network", "^error: .*needs a simulation", func(t brokertest.TB) {
			brokertest.Start(t, brokertest.WithNetwork(time.Second, 0, 0))
		}),
		Entry("of a missing queue", `^error: .*no queue "q"`, func(t brokertest.TB) { brokertest.Start(t).Queue("q") }),
		Entry("that a real clock cannot be moved", "^error: .*real clock", func(t brokertest.TB) { brokertest.Start(t).Advance(time.Hour) }),
		Entry("what definitions are left out", `^brokertest: queue "s"`, func(t brokertest.TB) {
			brokertest.Start(t, brokertest.WithDefinitions([]byte(`{"queues": [{"name": "s", "type": "stream"}]}`)))
		}),
	)

	It("leaves a closed broker that serves no more listeners", func() {
		broker, listener := brokertest.Start(GinkgoT()), st.Listen()
		broker.Close()
		Expect(broker.Serve(listener)).To(Succeed())
		Expect(listener.Accept()).Error().To(MatchError(net.ErrClosed))
	})
})

// failedWitness is a test that has failed.
type failedWitness struct{ witness }

func (*failedWitness) Failed() bool { return true }

var _ = Describe("a started broker", func() {
	It("says why a message was lost, when asked and when its test fails", func() {
		test := new(failedWitness)
		broker := brokertest.Start(test)
		st.Dial(strings.TrimPrefix(broker.URL, "amqp://")).Send("typo", "order-1")

		lost := ContainSubstring(`order-1: dropped: no queue is bound for it (there is no queue "typo")`)
		Expect(broker.Explanations()).To(ConsistOf(lost))
		Expect(broker.Trace()).To(ContainElement(ContainSubstring("c1 -> ch1 basic.publish")))
		test.finish()
		Expect(test.said).To(ConsistOf(lost))
	})

	It("has a plugin's type of exchange only if it is enabled", func() {
		declare := func(options ...brokertest.Option) error {
			client := st.Dial(strings.TrimPrefix(brokertest.Start(GinkgoT(), options...).URL, "amqp://"))
			return client.ExchangeDeclare("x", "x-consistent-hash", true, false, false, false, nil)
		}
		Expect(declare()).To(MatchError(ContainSubstring("x-consistent-hash")))
		Expect(declare(brokertest.WithPlugins("x-consistent-hash"))).To(Succeed())
	})

	DescribeTable("names a defect of RabbitMQ only if the profile's release has it", func(profile string, times int) {
		broker := brokertest.Start(GinkgoT(), brokertest.WithProfile(profile))
		client := st.Dial(strings.TrimPrefix(broker.URL, "amqp://"))
		client.Declare("q", nil)
		Expect(client.Tx()).To(Succeed())
		client.Send("q", "m")
		st.Must(client.QueueDelete("q", false, false, false))
		Expect(client.TxCommit()).NotTo(Succeed())
		Expect(strings.Count(strings.Join(broker.Explanations(), "\n"), "commit-into-deleted-queue")).To(Equal(times))
	},
		Entry(nil, "rabbitmq-4.2", 1),
		Entry(nil, "rabbitmq-4.1", 0),
	)
})
