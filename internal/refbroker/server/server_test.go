package server_test

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/definitions"
	"github.com/conform/conform/internal/refbroker/server"
	"github.com/conform/conform/internal/target/fault"
	st "github.com/conform/conform/internal/testkit"
	"github.com/conform/conform/internal/testkit/seeded"
)

func TestServer(t *testing.T) {
	SetDefaultEventuallyTimeout(st.Patience)
	seeded.RunSpecs(t, "server")
}

func queueOf(s *server.Server, name string) server.Queue {
	GinkgoHelper()
	queue, exists := server.FindQueue(s.Queues(), "", name)
	Expect(exists).To(BeTrue(), name)
	return queue
}

// wrappingListener changes each socket that it accepts.
type wrappingListener struct {
	net.Listener
	wrap func(net.Conn) net.Conn
}

func (l wrappingListener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return l.wrap(socket), nil
}

// distantConn is a loopback socket that claims to come from another machine.
type distantConn struct{ net.Conn }

func (distantConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 1} }

func dialTLS(config server.Config) (*server.Server, *st.Client) {
	certified := httptest.NewTLSServer(nil)
	DeferCleanup(certified.Close)
	listener := tls.NewListener(st.Listen(), &tls.Config{Certificates: certified.TLS.Certificates})
	s := st.StartServerOn(listener, config)
	trusting := certified.Client().Transport.(*http.Transport).TLSClientConfig
	return s, st.Open(st.Must(amqp.DialTLS("amqps://"+listener.Addr().String(), trusting)))
}

func dialPlain(config server.Config) (*server.Server, *st.Client) {
	s, address := st.StartServer(config)
	return s, st.Dial(address)
}

var _ = DescribeTableSubtree("a server", func(dial func(server.Config) (*server.Server, *st.Client)) {
	It("carries messages larger than the socket buffers", func() {
		_, client := dial(server.Config{})
		client.Declare("q", nil)
		deliveries, large := client.Subscribe("q"), strings.Repeat("0123456789", 1<<20)
		client.Send("q", large, "small")
		Expect(sha256.Sum256(st.Next(deliveries).Body)).To(Equal(sha256.Sum256([]byte(large))))
		Expect(st.Next(deliveries).Body).To(BeEquivalentTo("small"))
	})

	It("handles all that was sent before it answers a control", func() {
		s, client := dial(server.Config{})
		client.Declare("q", nil)
		for round := 1; round <= 100; round++ {
			client.Send("q", "a", strings.Repeat("b", 1000*round))
			Expect(queueOf(s, "q").Ready).To(Equal(2 * round))
		}
	})

	It("tells its clients when it closes", func() {
		s, client := dial(server.Config{})
		s.Close()
		Expect(st.Next(client.Ended).Code).To(Equal(wire.ConnectionForced))
	})
}, Entry("on TCP", dialPlain), Entry("on TLS", dialTLS))

var _ = Describe("a server", func() {
	It("admits guest from loopback only, and others from anywhere", func() {
		defined := st.Must(definitions.Parse("file", []byte(`{"users": [{"name": "app", "password": "pw"}],
			"permissions": [{"user": "app", "configure": ".*", "write": ".*", "read": ".*"}]}`)))
		listener := wrappingListener{st.Listen(), func(socket net.Conn) net.Conn { return distantConn{socket} }}
		st.StartServerOn(listener, server.Config{Topology: defined.Topology})
		_, err := amqp.Dial("amqp://guest:guest@" + listener.Addr().String())
		Expect(err).To(MatchError(ContainSubstring("403")))
		st.Dial("app:pw@"+listener.Addr().String()).Declare("q", nil)
	})

	It("blocks publishers at the memory limit, until consumers have made room", func() {
		s, address := st.StartServer(server.Config{MemoryLimit: 10_000})
		publisher := st.Dial(address)
		notices := publisher.Conn.NotifyBlocked(make(chan amqp.Blocking, 100))
		publisher.Declare("q", nil)
		const sent = 20
		for range sent {
			publisher.Send("q", strings.Repeat("m", 1000))
		}
		Expect(st.Next(notices)).To(Equal(amqp.Blocking{Active: true, Reason: "low on memory"}))
		Expect(queueOf(s, "q").Ready).To(BeNumerically("<", sent))

		deliveries := st.Dial(address).Subscribe("q")
		for range sent {
			Expect(st.Next(deliveries).Ack(false)).To(Succeed())
		}
		Expect(st.Next(notices).Active).To(BeFalse())
	})

	It("runs TTLs on the wall clock", func() {
		s, client := dialPlain(server.Config{})
		client.Declare("due", nil)
		client.Declare("wait", st.DeadLetterTo("due", 30*time.Millisecond))
		deliveries, sent := client.Subscribe("due"), time.Now()
		client.Send("wait", "m")
		st.Next(deliveries)
		Expect(time.Since(sent)).To(BeNumerically(">=", 30*time.Millisecond))
		Expect(s.Advance(context.Background(), time.Hour)).Error().To(MatchError(server.ErrRealClock))
	})

	It("lets a fault cut a connection between a publish and its confirm", func() {
		s, client := dialPlain(server.Config{})
		client.Declare("q", nil)
		Expect(client.Confirm(false)).To(Succeed())
		Expect(s.Arm(fault.Spec{Do: fault.Reset, After: "basic.publish", Nth: 3})).To(Succeed())
		var acked []bool
		for range 3 {
			acked = append(acked, st.Must(client.PublishWithDeferredConfirm("", "q", false, false, amqp.Publishing{})).Wait())
		}
		Expect(acked).To(Equal([]bool{true, true, false}))
		Expect(queueOf(s, "q").Ready).To(Equal(3))
		Expect(s.Faults()).To(ConsistOf(HaveField("Fired", 1)))
	})

	It("refuses connections while a fault keeps it down", func() {
		s, address := st.StartServer(server.Config{})
		Expect(s.Arm(fault.Spec{Do: fault.Crash, For: time.Hour})).To(Succeed())
		_, err := amqp.Dial("amqp://" + address)
		Expect(err).To(HaveOccurred())
		s.Heal(false)
		st.Dial(address).Declare("q", nil)
	})

	It("serves 2,000 connections at once", func() {
		const connections, dialers = 2000, 8
		s, address := st.StartServer(server.Config{})
		publisher := st.Dial(address)
		publisher.Declare("q", nil)
		var group sync.WaitGroup
		clients := make([]*rawClient, connections)
		for first := range dialers {
			group.Go(func() {
				defer GinkgoRecover()
				for i := first; i < connections; i += dialers {
					clients[i] = dialRaw(address)
					clients[i].consume(&wire.BasicConsume{Queue: "q", NoAck: true})
				}
			})
		}
		group.Wait()
		Expect(s.Connections()).To(HaveLen(connections + 1))
		for range connections {
			publisher.Send("q", "m")
		}
		for _, client := range clients {
			Expect(client.next().Content.Body).To(BeEquivalentTo("m"))
			Expect(client.Close()).To(Succeed())
		}
		Eventually(s.Connections).Should(HaveLen(1))
	})
})

var _ = Describe("a manual clock", func() {
	var s *server.Server
	var client *st.Client
	advance := func(by time.Duration) server.Time {
		GinkgoHelper()
		return st.Must(s.Advance(context.Background(), by))
	}
	BeforeEach(func() { s, client = dialPlain(server.Config{ManualClock: true}) })

	It("climbs a ladder of TTLs in one advance, each rung at its own time", func() {
		client.Declare("due", nil)
		client.Declare("second", st.DeadLetterTo("due", time.Hour))
		client.Declare("first", st.DeadLetterTo("second", time.Millisecond))
		client.Send("first", "m")
		Consistently(func() int { return queueOf(s, "first").Ready }, 20*time.Millisecond).Should(Equal(1))
		advance(time.Hour)
		Expect(queueOf(s, "second").Ready).To(Equal(1))
		Expect(advance(time.Millisecond).Elapsed).To(Equal(time.Hour + time.Millisecond))
		Expect(queueOf(s, "due").Ready).To(Equal(1))
	})

	It("does not wait for a connection that an alarm has blocked", func() {
		client.Declare("q", nil)
		s.SetAlarm(false, true)
		client.Send("q", "a", "b")
		advance(time.Second)
		client.Send("q", "c")
		advance(time.Second)
		Expect(queueOf(s, "q").Ready).To(BeZero())
		s.SetAlarm(false, false)
		Expect(queueOf(s, "q").Ready).To(Equal(3))
	})

	It("moves forward only, and not beyond what a duration holds", func() {
		const ages = 99 * 365 * 24 * time.Hour
		Expect(s.Advance(context.Background(), -1)).Error().To(MatchError(server.ErrAdvance))
		advance(ages)
		Expect(s.Advance(context.Background(), ages)).Error().To(MatchError(server.ErrAdvance))
	})

	It("leaves heartbeats on the wall clock", func() {
		_, address := st.StartServer(server.Config{ManualClock: true})
		beating := dialTuned(address, 1)
		Expect(beating.next().Method).To(Equal(&wire.Heartbeat{}))
		advance(24 * time.Hour)
		client.Declare("still-connected", nil)
	})
})
