package brokertest_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/conform/conform/refbroker"
	"github.com/conform/conform/refbroker/brokertest"
)

// simulatedClient is amqp091-go with one channel and the durable queue "work".
type simulatedClient struct {
	Gomega
	*amqp.Channel
	conn *amqp.Connection
}

func dialSimulation(sim *brokertest.Simulation, url string) simulatedClient {
	g := NewWithT(sim)
	conn, err := amqp.DialConfig(url, amqp.Config{Dial: sim.Dial})
	g.Expect(err).NotTo(HaveOccurred())
	return simulatedClient{Gomega: g, conn: conn}.withNewChannel()
}

func (c simulatedClient) withNewChannel() simulatedClient {
	var err error
	c.Channel, err = c.conn.Channel()
	c.Expect(err).NotTo(HaveOccurred())
	c.declare("work", nil)
	return c
}

func (c simulatedClient) declare(queue string, args amqp.Table) {
	c.Expect(c.QueueDeclare(queue, true, false, false, false, args)).Error().NotTo(HaveOccurred())
}

func (c simulatedClient) send(queue, body string) *amqp.DeferredConfirmation {
	message := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(body), Headers: amqp.Table{"a": 1, "b": 2, "c": 3}}
	confirmation, err := c.PublishWithDeferredConfirm("", queue, false, false, message)
	c.Expect(err).NotTo(HaveOccurred())
	return confirmation
}

func (c simulatedClient) consume() <-chan amqp.Delivery {
	deliveries, err := c.Consume("work", "", false, false, false, false, nil)
	c.Expect(err).NotTo(HaveOccurred())
	return deliveries
}

func TestSimulateRunsAnHourOfTTLAndHeartbeats(t *testing.T) {
	brokertest.Simulate(t, func(sim *brokertest.Simulation) {
		c := dialSimulation(sim, sim.URL)
		c.declare("wait", amqp.Table{"x-message-ttl": 3_600_000, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "work"})
		deliveries, start := c.consume(), time.Now()
		c.send("wait", "later")
		c.Expect(string((<-deliveries).Body)).To(Equal("later"))
		c.Expect(time.Since(start)).To(Equal(time.Hour + 10*time.Millisecond))
		c.Expect(sim.Queue("work").Unacked).To(Equal(1))
		c.Expect(sim.Trace()).To(ContainElement(ContainSubstring("later dead-lettered in wait")))
	}, brokertest.WithNetwork(5*time.Millisecond, 0, 0))
}

func TestSimulateLetsAClientNoticeASilentBroker(t *testing.T) {
	brokertest.Simulate(t, func(sim *brokertest.Simulation) {
		c, other := dialSimulation(sim, "amqp://victim"), dialSimulation(sim, "amqp://other")
		closed, start := c.conn.NotifyClose(make(chan *amqp.Error, 1)), time.Now()
		sim.Arm(refbroker.Fault{Do: "stall", Connection: "victim"})
		c.Expect(<-closed).To(MatchError(ContainSubstring("timeout")))
		c.Expect(time.Since(start)).To(BeNumerically("~", 15*time.Second, time.Second))
		c.Expect(other.conn.IsClosed()).To(BeFalse())
	})
}

func TestSimulateHoldsConfirms(t *testing.T) {
	brokertest.Simulate(t, func(sim *brokertest.Simulation) {
		c := dialSimulation(sim, sim.URL)
		c.Expect(c.Confirm(false)).To(Succeed())
		start, confirmation := time.Now(), c.send("work", "m1")
		sim.Settle()
		c.Expect(sim.Messages("work")).To(HaveLen(1))
		c.Expect(confirmation.Acked()).To(BeFalse())
		c.Expect(confirmation.Wait()).To(BeTrue())
		c.Expect(time.Since(start)).To(Equal(5*time.Second + 2*time.Millisecond))
	}, brokertest.WithFaults(refbroker.Fault{Do: "hold-confirms", For: 5 * time.Second}))
}

func TestSimulateCrashesBeforeTheDiskSyncs(t *testing.T) {
	crash := refbroker.Fault{Do: "crash", After: "basic.publish", Nth: 2, For: time.Minute}
	brokertest.Simulate(t, func(sim *brokertest.Simulation) {
		c := dialSimulation(sim, sim.URL)
		c.Expect(c.Confirm(false)).To(Succeed())
		c.Expect(c.send("work", "synced").Wait()).To(BeTrue())
		c.Expect(c.send("work", "unsynced").Wait()).To(BeFalse())
		c.Expect(sim.Dial("tcp", "client:5672")).Error().To(MatchError(ContainSubstring("refused")))
		time.Sleep(time.Minute)
		c.Expect(string((<-dialSimulation(sim, sim.URL).consume()).Body)).To(Equal("synced"))
		c.Expect(sim.Queue("work")).To(And(HaveField("Ready", 0), HaveField("Unacked", 1)))
	}, brokertest.WithFaults(crash), brokertest.WithDiskSync(10*time.Millisecond))
}

func TestSimulateBlocksAndCancels(t *testing.T) {
	brokertest.Simulate(t, func(sim *brokertest.Simulation) {
		c := dialSimulation(sim, sim.URL)
		blocked, cancelled := c.conn.NotifyBlocked(make(chan amqp.Blocking, 2)), c.NotifyCancel(make(chan string, 1))
		deliveries := c.consume()
		sim.Arm(refbroker.Fault{Do: "alarm", Resource: "disk", For: time.Second}, refbroker.Fault{Do: "cancel-consumer", After: "basic.deliver"})
		c.send("work", "m1")
		c.Expect(<-blocked).To(Equal(amqp.Blocking{Active: true, Reason: "low on disk"}))
		c.Expect((<-blocked).Active).To(BeFalse())
		c.Expect((<-deliveries).ConsumerTag).To(Equal(<-cancelled))
	})
}

// The broker refuses the second of three publishes at once, and confirms the others together when they are on its disk.
// If amqp091-go ever mends this, the listener will hear a nack, and this test should say so.
func TestSimulateShowsAListenerHearingAnAckForANackedPublish(t *testing.T) {
	for range 100 {
		brokertest.Simulate(t, func(sim *brokertest.Simulation) {
			c := dialSimulation(sim, sim.URL)
			c.declare("full", amqp.Table{"x-max-length": 0, "x-overflow": "reject-publish"})
			c.Expect(c.Confirm(false)).To(Succeed())
			listener := c.NotifyPublish(make(chan amqp.Confirmation, 3))

			c.send("work", "m1")
			refused := c.send("full", "m2")
			c.send("work", "m3").Wait()

			trace := sim.Trace()
			c.Expect(trace[len(trace)-2:]).To(HaveExactElements(
				ContainSubstring("basic.nack delivery-tag=2"), HaveSuffix("basic.ack delivery-tag=3 multiple")))
			c.Expect(refused.Wait()).To(BeFalse())
			<-listener
			c.Expect(<-listener).To(Equal(amqp.Confirmation{DeliveryTag: 2, Ack: true}))
		}, brokertest.WithDiskSync(5*time.Millisecond))
	}
}

func TestExploreRepeatsGoroutinesThatShareAConnection(t *testing.T) {
	traces := func() (all []string) {
		brokertest.Explore(t, 100, func(sim *brokertest.Simulation) {
			first := dialSimulation(sim, sim.URL)
			first.consume()
			var writers sync.WaitGroup
			for i, c := range []simulatedClient{first, first.withNewChannel(), first.withNewChannel()} {
				writers.Go(func() {
					for n := range 5 {
						time.Sleep(time.Millisecond)
						c.send("work", fmt.Sprint(i, "-", n))
					}
				})
			}
			writers.Wait()
			sim.Settle()
			all = append(all, strings.Join(sim.Trace(), "\n"))
		}, brokertest.WithRandomFaults())
		return all
	}
	g, once := NewWithT(t), traces()
	g.Expect(once).To(HaveLen(101))
	g.Expect(once[2]).NotTo(Equal(once[1]))
	for i, again := range traces() {
		g.Expect(again).To(Equal(once[i]), "seed %d", i)
	}
}

func TestCutEverywhereCutsAtEachFrameInTurn(t *testing.T) {
	var passed []int
	brokertest.CutEverywhere(t, func(sim *brokertest.Simulation) {
		if conn, err := amqp.DialConfig(sim.URL, amqp.Config{Dial: sim.Dial}); err == nil {
			_ = conn.Close()
		}
		sim.Settle()
		passed = append(passed, strings.Count(strings.Join(sim.Trace(), "\n"), "-> ch0"))
	})
	// The client sends start-ok, tune-ok, open and close, which are frames 2, 4, 5 and 7 of 8.
	NewWithT(t).Expect(passed).To(Equal([]int{4, 0, 0, 1, 1, 2, 3, 3, 4}))
}

func waitForNothing(*brokertest.Simulation) { <-make(chan int) }

func sleepWithAMutex(*brokertest.Simulation) {
	var mu sync.Mutex
	mu.Lock()
	time.AfterFunc(time.Second, mu.Unlock)
	mu.Lock()
	defer mu.Unlock()
}

func TestSearchReportsEachWayToFail(t *testing.T) {
	for _, c := range []struct {
		name   string
		test   func(*brokertest.Simulation)
		option brokertest.Option
		want   []string
	}{
		{"deadlock beside heartbeats", func(sim *brokertest.Simulation) {
			dialSimulation(sim, sim.URL)
			waitForNothing(sim)
		}, brokertest.WithTimeLimit(time.Hour), []string{"deadlock: the test has not returned after 1h0m0s", "waitForNothing"}},
		{"leak", func(sim *brokertest.Simulation) { go waitForNothing(sim) }, nil, []string{"leak:", "waitForNothing"}},
		{"frozen clock", sleepWithAMutex, brokertest.WithWatchdog(time.Second), []string{"frozen clock:", "WithWallClock()", "sleepWithAMutex"}},
		{"panic", func(*brokertest.Simulation) { panic("boom") }, nil, []string{"panic: boom", "simulate_test.go"}},
		{"failed cleanup", func(sim *brokertest.Simulation) { sim.Cleanup(sim.FailNow) }, nil, []string{"FailNow"}},
		{"missing queue", func(sim *brokertest.Simulation) { sim.Queue("nope") }, nil, []string{`there is no queue "nope"`}},
		{"bad fault", func(sim *brokertest.Simulation) { sim.Arm(refbroker.Fault{Do: "rest"}) }, nil, []string{`did you mean "reset"?`}},
		{"fault that never fired", func(sim *brokertest.Simulation) { dialSimulation(sim, sim.URL) },
			brokertest.WithFaults(refbroker.Fault{Do: "reset", After: "basic.publish"}), []string{"never fired: it needs 1 of basic.publish and saw 0"}},
		{"synctest.Wait", func(sim *brokertest.Simulation) {
			conn, _ := sim.Dial("tcp", net.JoinHostPort("client", "5672"))
			fmt.Fprint(conn, "AMQP\x00\x00\x09\x01")
			_, _ = conn.Read(make([]byte, 1))
			synctest.Wait()
		}, nil, []string{"call Settle instead"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			options := []brokertest.Option{brokertest.WithRandomFaults()}
			if c.option != nil {
				options = append(options, c.option)
			}
			g, failure := NewWithT(t), brokertest.Search(t, 1, c.test, options...)
			g.Expect(failure).NotTo(BeNil())
			for _, want := range c.want {
				g.Expect(failure.Message).To(ContainSubstring(want))
			}
			g.Expect(failure.Message).NotTo(Or(ContainSubstring("simnet.(*Driver).run"), ContainSubstring("synctest.Test")))
		})
	}
}

const childVariable = "BROKERTEST_CHILD"

// failAsChild runs the test again as a process, in which it fails, and returns what that printed.
func failAsChild(t *testing.T, env ...string) string {
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(append(os.Environ(), childVariable+"=1", "TMPDIR="+t.TempDir()), env...)
	output, err := cmd.CombinedOutput()
	NewWithT(t).Expect(err).To(HaveOccurred())
	return string(output)
}

func TestExploreNamesTheSeedOfAFailureReportedToT(t *testing.T) {
	if os.Getenv(childVariable) != "" {
		brokertest.Explore(t, 1000, func(sim *brokertest.Simulation) {
			_, err := amqp.DialConfig(sim.URL, amqp.Config{Dial: sim.Dial})
			NewWithT(t).Expect(err).NotTo(HaveOccurred())
		}, brokertest.WithRandomFaults("reset"))
		return
	}
	g, report := NewWithT(t), failAsChild(t)
	g.Expect(report).To(ContainSubstring("rerun: BROKERTEST_SEED="))
	g.Expect(strings.Count(report, "Unexpected error")).To(Equal(1))
}

func TestExploreFailsWithACommandThatRepeatsIt(t *testing.T) {
	if os.Getenv(childVariable) != "" {
		brokertest.Explore(t, 1000, func(sim *brokertest.Simulation) {
			sim.Logf("dialing")
			dialSimulation(sim, sim.URL)
		}, brokertest.WithRandomFaults("reset"))
		return
	}
	g, report := NewWithT(t), failAsChild(t)
	g.Expect(report).To(And(ContainSubstring("fault: reset "), ContainSubstring("log: dialing"), ContainSubstring("client#1 dialed")))
	_, command, _ := strings.Cut(report, "rerun: ")
	selector, rest, _ := strings.Cut(command, " ")
	g.Expect(rest).To(HavePrefix("go test -run '^" + t.Name() + "$'\n"))
	g.Expect(failAsChild(t, selector)).To(ContainSubstring("seed " + strings.TrimPrefix(selector, "BROKERTEST_SEED=") + " failed"))
	g.Expect(failAsChild(t, "BROKERTEST_SEED=abc")).To(ContainSubstring("must be a number from 1"))
}
