package server_test

import (
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"runtime"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/conform/conform/internal/refbroker/server"
	st "github.com/conform/conform/internal/testkit"
)

var soakTime = flag.Duration("soak", time.Second, "how long the soak test keeps the server under load")

// undelivered has the confirmed messages that have not been delivered, and so stays small however long the test runs.
type undelivered struct {
	mu        sync.Mutex
	last      uint64
	open      map[uint64]*debt
	confirmed int
	// doubled counts the second deliveries that were not marked as redelivered.
	doubled, connections int
}

type debt struct{ confirmed, delivered bool }

func (l *undelivered) locked(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

func (l *undelivered) issue() (id uint64) {
	l.locked(func() {
		l.last++
		id, l.open[l.last] = l.last, &debt{}
	})
	return id
}

func (l *undelivered) confirm(id uint64) {
	l.locked(func() {
		l.confirmed++
		if l.open[id].confirmed = true; l.open[id].delivered {
			delete(l.open, id)
		}
	})
}

func (l *undelivered) deliver(d amqp.Delivery) {
	l.locked(func() {
		id := binary.BigEndian.Uint64(d.Body)
		entry := l.open[id]
		if (entry == nil || entry.delivered) && !d.Redelivered {
			l.doubled++
		}
		if entry != nil {
			if entry.delivered = true; entry.confirmed {
				delete(l.open, id)
			}
		}
	})
}

func (l *undelivered) outstanding() (n int) {
	l.locked(func() { n = len(l.open) })
	return n
}

// session runs work on a new connection, and ends it in order or by dropping the socket.
func (l *undelivered) session(address string, work func(*amqp.Channel)) {
	socket := st.Must(net.Dial("tcp", address))
	defer socket.Close()
	conn := st.Must(amqp.Open(socket, amqp.Config{Vhost: "/", SASL: []amqp.Authentication{&amqp.PlainAuth{Username: "guest", Password: "guest"}}}))
	l.locked(func() { l.connections++ })
	ch := st.Must(conn.Channel())
	st.Must(ch.QueueDeclare("", false, true, true, false, nil))
	if work(ch); rand.IntN(2) == 0 {
		Expect(conn.Close()).To(Succeed())
	}
}

func (l *undelivered) publish(ch *amqp.Channel, queue string) {
	Expect(ch.Confirm(false)).To(Succeed())
	confirms := map[uint64]*amqp.DeferredConfirmation{}
	for range 1 + rand.IntN(100) {
		id := l.issue()
		body := append(binary.BigEndian.AppendUint64(nil, id), make([]byte, rand.IntN(2000))...)
		confirms[id] = st.Must(ch.PublishWithDeferredConfirm("", queue, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body}))
	}
	for id, confirm := range confirms {
		Expect(confirm.Wait()).To(BeTrue())
		l.confirm(id)
	}
}

// consume settles some deliveries, and leaves with others unacked. Only a delivery that it acks counts.
func (l *undelivered) consume(ch *amqp.Channel, queue string) {
	Expect(ch.Qos(50, 0, false)).To(Succeed())
	deliveries := st.Must(ch.Consume(queue, "", false, false, false, false, nil))
	for range 1 + rand.IntN(300) {
		select {
		case d := <-deliveries:
			if rand.IntN(10) == 0 {
				Expect(d.Reject(true)).To(Succeed())
			} else {
				l.deliver(d)
				Expect(d.Ack(false)).To(Succeed())
			}
		case <-time.After(20 * time.Millisecond):
		}
		if l.outstanding() == 0 {
			break
		}
	}
	// Whoever reads the rest lets the library's goroutines end.
	go func() {
		for range deliveries {
		}
	}()
}

var _ = It("accounts for every confirmed message, in flat memory, while connections come and go", Label("soak"), func() {
	s, address := st.StartServer(server.Config{})
	setup := st.Dial(address)
	setup.Declare("classic", nil)
	setup.Declare("delayed", st.DeadLetterTo("classic", 5*time.Millisecond))
	setup.Declare("quorum", amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": -1})
	l := &undelivered{open: map[uint64]*debt{}}
	repeat := func(ctx context.Context, group *sync.WaitGroup, work func()) {
		group.Go(func() {
			defer GinkgoRecover()
			for ctx.Err() == nil {
				work()
			}
		})
	}

	var publishers, consumers sync.WaitGroup
	consuming, stopConsuming := context.WithCancel(context.Background())
	defer consumers.Wait()
	defer stopConsuming()
	for _, queue := range []string{"classic", "classic", "quorum", "quorum"} {
		repeat(consuming, &consumers, func() { l.session(address, func(ch *amqp.Channel) { l.consume(ch, queue) }) })
	}
	const periods, mostOutstanding = 10, 2000
	var heaps []uint64
	var goroutines []int
	for range periods {
		publishing, stop := context.WithTimeout(context.Background(), *soakTime/periods)
		for _, queue := range []string{"classic", "delayed", "quorum"} {
			repeat(publishing, &publishers, func() {
				Eventually(l.outstanding).Should(BeNumerically("<", mostOutstanding))
				l.session(address, func(ch *amqp.Channel) { l.publish(ch, queue) })
			})
		}
		publishers.Wait()
		stop()
		Eventually(l.outstanding).Should(BeZero())
		heaps, goroutines = append(heaps, liveHeap()>>10), append(goroutines, runtime.NumGoroutine())
	}
	stopConsuming()
	consumers.Wait()

	AddReportEntry("soak", fmt.Sprintf("%d confirmed messages on %d connections; live heap in KiB %v; goroutines %v", l.confirmed, l.connections, heaps, goroutines))
	Expect(l.confirmed).To(BeEquivalentTo(l.last))
	Expect(l.doubled).To(BeZero())
	const slackKiB = 8 << 10
	Expect(heaps[periods-1]).To(BeNumerically("<", heaps[1]+slackKiB))
	Eventually(s.Queues).Should(HaveLen(3), "the exclusive queues go with their connections")
	Eventually(s.Connections).Should(HaveLen(1))
})
