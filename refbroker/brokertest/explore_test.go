package brokertest_test

import (
	"context"
	"fmt"
	"go/parser"
	"go/token"
	"io"
	"math/rand"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/conform/conform/refbroker"
	"github.com/conform/conform/refbroker/brokertest"
)

// untilItWorks does some work on a new channel, with the durable queue "work", until the work returns nil.
func untilItWorks(sim *brokertest.Simulation, url string, work func(*amqp.Channel) error) {
	attempt := func() error {
		conn, err := amqp.DialConfig(url, amqp.Config{Dial: sim.Dial})
		if err != nil {
			return err
		}
		defer conn.Close()
		ch, err := conn.Channel()
		if err != nil {
			return err
		}
		if _, err := ch.QueueDeclare("work", true, false, false, false, nil); err != nil {
			return err
		}
		return work(ch)
	}
	for attempt() != nil {
		time.Sleep(time.Duration(10+rand.Intn(10)) * time.Millisecond)
	}
}

func job(n int) amqp.Publishing {
	return amqp.Publishing{DeliveryMode: amqp.Persistent, MessageId: fmt.Sprint("job-", n)}
}

func publishesWithoutConfirms(sim *brokertest.Simulation) {
	const jobs = 5
	sent := 0
	untilItWorks(sim, sim.URL, func(ch *amqp.Channel) error {
		for ; sent < jobs; sent++ {
			if err := ch.Publish("", "work", false, false, job(sent)); err != nil {
				return err
			}
			time.Sleep(5 * time.Millisecond)
		}
		return nil
	})
	sim.Heal()
	sim.Settle()
	if stored := sim.Queue("work").Ready; stored < jobs {
		sim.Errorf("%d jobs are lost", jobs-stored)
	}
}

func TestExploreShrinksExplainsAndPins(t *testing.T) {
	if os.Getenv(childVariable) != "" {
		brokertest.Explore(t, 200, publishesWithoutConfirms)
		return
	}
	g, report := NewWithT(t), failAsChild(t)
	g.Expect(report).To(And(
		MatchRegexp(`seed \d+ fails again in 10 of 10 reruns`), MatchRegexp(`shrunk from \d faults? to 1, it fails in 10 of 10 reruns`),
		MatchRegexp(`published without confirms: job-\d \(work\)`), ContainSubstring("FAULT"), Not(ContainSubstring(`"frame"`))))
	page := regexp.MustCompile(`timeline: (.*)`).FindStringSubmatch(report)
	g.Expect(os.ReadFile(page[1])).To(ContainSubstring("basic.publish"))
	pinned := report[strings.Index(report, "func Test"):strings.Index(report, "timeline: ")]
	g.Expect(pinned).To(ContainSubstring("brokertest.Simulate(t, publishesWithoutConfirms,"))
	g.Expect(parser.ParseFile(token.NewFileSet(), "", "package p\n"+pinned, 0)).Error().NotTo(HaveOccurred())
}

func TestASeedFixesTheGlobalRandomSource(t *testing.T) {
	draw := func(seed uint64) (drawn int64) {
		brokertest.Simulate(t, func(*brokertest.Simulation) { drawn = rand.Int63() }, brokertest.WithSeed(seed))
		return drawn
	}
	g, settings := NewWithT(t), os.Getenv("GODEBUG")
	g.Expect(draw(7)).To(And(Equal(draw(7)), Not(Equal(draw(8)))))
	afterOne := rand.Int63()
	draw(8)
	g.Expect(rand.Int63()).NotTo(Equal(afterOne))
	g.Expect(os.Getenv("GODEBUG")).To(Equal(settings))
}

// Two workers skip a job that is done, but not one that is being done.
func chargesTwiceInARace(sim *brokertest.Simulation) {
	var mu sync.Mutex
	charges := 0
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	untilItWorks(sim, sim.URL, func(ch *amqp.Channel) error {
		if queue, err := ch.QueueDeclarePassive("work", true, false, false, false, nil); err != nil || queue.Messages > 0 {
			return err
		}
		return ch.Publish("", "work", false, false, job(1))
	})
	work := func(ch *amqp.Channel) error {
		deliveries, err := ch.ConsumeWithContext(ctx, "work", "", false, false, false, false, nil)
		if err != nil {
			return err
		}
		for delivery := range deliveries {
			mu.Lock()
			done := charges > 0
			mu.Unlock()
			if !done {
				time.Sleep(time.Second)
				mu.Lock()
				charges++
				mu.Unlock()
			}
			_ = delivery.Ack(false)
		}
		if ctx.Err() == nil {
			return amqp.ErrClosed
		}
		return nil
	}
	go untilItWorks(sim, "amqp://first", work)
	time.Sleep(100 * time.Millisecond)
	sim.Settle()
	sim.Logf("the second worker starts")
	go untilItWorks(sim, "amqp://second", work)
	time.Sleep(5 * time.Second)
	sim.Heal()
	mu.Lock()
	defer mu.Unlock()
	if charges > 1 {
		sim.Errorf("charged twice")
	}
}

func TestCutEverywhereCutsWhileAHandlerWorks(t *testing.T) {
	if os.Getenv(childVariable) != "" {
		brokertest.CutEverywhere(t, chargesTwiceInARace)
		return
	}
	NewWithT(t).Expect(failAsChild(t)).To(And(
		ContainSubstring("in a silence, failed: charged twice"), MatchRegexp(`fault: reset with a delay of \S+ after basic.deliver`),
		ContainSubstring("delivered twice: job-1")))
}

func TestTheWallClockTakesMutexesAndRealSockets(t *testing.T) {
	stub := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer stub.Close()
	brokertest.Simulate(t, func(sim *brokertest.Simulation) {
		g := NewWithT(sim)
		conn, err := amqp.Dial(sim.URL)
		g.Expect(err).NotTo(HaveOccurred())
		defer conn.Close()
		c := simulatedClient{Gomega: g, conn: conn}.withNewChannel()
		g.Expect(c.Confirm(false)).To(Succeed())
		var mu sync.Mutex
		var publishers sync.WaitGroup
		for range 2 {
			publishers.Go(func() {
				mu.Lock()
				defer mu.Unlock()
				g.Expect(c.send("work", "m").Wait()).To(BeTrue())
			})
		}
		publishers.Wait()
		response, err := stub.Client().Get(stub.URL)
		g.Expect(err).NotTo(HaveOccurred())
		defer response.Body.Close()
		g.Expect(io.ReadAll(response.Body)).To(BeEmpty())
		g.Expect(sim.Queue("work").Ready).To(Equal(2))
	}, brokertest.WithWallClock(), brokertest.WithFaults(refbroker.Fault{Do: refbroker.HoldConfirms, For: 20 * time.Millisecond}))
}

func TestTheWallClockIsExploredToo(t *testing.T) {
	t.Setenv("BROKERTEST_CLOCK", "Wall")
	g, found := NewWithT(t), brokertest.Search(t, 10, func(sim *brokertest.Simulation) {
		sent := false
		untilItWorks(sim, sim.URL, func(ch *amqp.Channel) error {
			if !sent {
				sent = ch.Publish("", "work", false, false, job(1)) == nil
			}
			_, err := ch.QueueDeclarePassive("work", true, false, false, false, nil)
			return err
		})
		if sim.Queue("work").Ready == 0 {
			sim.Errorf("the job is lost")
		}
	})
	g.Expect(found).NotTo(BeNil())
	g.Expect(found.String()).To(And(ContainSubstring("published without confirms: job-1"), ContainSubstring("WithWallClock()")))
}

// During amqp091-go's own recovery, a channel takes a publish before it is in confirm mode again. The library numbers
// that publish and the broker does not, so from then on each confirm is given to the publish before its own.
// If amqp091-go ever mends this, the refused publish will hear its nack, and this test should say so.
func TestSimulateShowsConfirmsShiftedAfterARecovery(t *testing.T) {
	brokertest.Simulate(t, func(sim *brokertest.Simulation) {
		g := NewWithT(sim)
		recovery := &amqp.Recovery{ReconnectionConfig: &amqp.ReconnectionConfig{MaxRetryCount: 5, RetryInterval: time.Second}}
		conn, err := amqp.DialConfig(sim.URL, amqp.Config{Dial: sim.Dial, Recovery: recovery})
		g.Expect(err).NotTo(HaveOccurred())
		defer conn.Close()
		c := simulatedClient{Gomega: g, conn: conn}.withNewChannel()
		c.declare("full", amqp.Table{"x-max-length": 0, "x-overflow": "reject-publish"})
		g.Expect(c.Confirm(false)).To(Succeed())

		sim.Arm(refbroker.Fault{Do: refbroker.Reset})
		for sim.Settle(); c.Publish("", "work", false, false, job(1)) != nil; {
			time.Sleep(300 * time.Microsecond)
		}
		time.Sleep(time.Second)
		refused := c.send("full", "m2")
		sim.Settle()
		last := c.send("work", "m3")
		sim.Settle()
		g.Expect(refused.Acked()).To(BeTrue())
		g.Expect(last.Done()).NotTo(BeClosed())
	})
}
