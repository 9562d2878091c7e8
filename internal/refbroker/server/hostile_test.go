package server_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/server"
	st "github.com/conform/conform/internal/testkit"
)

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

// flood writes the bytes again and again until the broker stops taking them, and returns how many it took.
func flood(socket net.Conn, data []byte, most int) (taken int) {
	for taken < most {
		Expect(socket.SetWriteDeadline(time.Now().Add(300 * time.Millisecond))).To(Succeed())
		n, err := socket.Write(data)
		if taken += n; errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		Expect(err).NotTo(HaveOccurred())
	}
	return taken
}

var _ = Describe("beside a client that misbehaves, another", func() {
	var s *server.Server
	var address string
	var good *st.Client
	var deliveries <-chan amqp.Delivery
	roundTrip := func() {
		GinkgoHelper()
		good.Send("good", "m")
		Expect(st.Next(deliveries).Body).To(BeEquivalentTo("m"))
	}
	BeforeEach(func() {
		s, address = st.StartServer(server.Config{MemoryLimit: 64 << 20, ManualClock: true})
		good = st.Dial(address)
		good.Declare("good", nil)
		deliveries = good.Subscribe("good")
	})

	It("is served while a consumer reads nothing, and gets the messages that it cannot take", func() {
		good.Declare("q", nil)
		dialRaw(address).consume(&wire.BasicConsume{Queue: "q"})
		const sent = 48
		for range sent {
			good.Send("q", strings.Repeat("m", 1<<20))
		}
		roundTrip()
		Expect(queueOf(s, "q").Ready).To(BeNumerically(">", sent/2))
		Expect(st.Next(good.Subscribe("q")).Redelivered).To(BeFalse())
	})

	It("is served while requests pour in whose answers are never read, and memory stays bounded", func() {
		good.Declare("q", nil)
		good.Send("q", strings.Repeat("m", 1<<20))
		before := liveHeap()
		// Each pair of 40 bytes asks for a megabyte.
		requests := bytes.Repeat(encode(1, &wire.BasicGet{Queue: "q"}, &wire.BasicNack{Multiple: true, Requeue: true}), 10_000)
		const most = 256 << 20
		Expect(flood(dialRaw(address), requests, most)).To(BeNumerically("<", most))
		roundTrip()
		Expect(liveHeap()).To(BeNumerically("<", before+128<<20))
	})

	It("is served, and so are the controls, while a client never stops sending", func() {
		flooder, stopped := dialRaw(address), make(chan struct{})
		heartbeats := bytes.Repeat(encode(0, &wire.Heartbeat{}), 8000)
		go func() {
			defer close(stopped)
			for err := error(nil); err == nil; {
				_, err = flooder.Write(heartbeats)
			}
		}()
		roundTrip()
		Expect(s.Connections()).To(HaveLen(2))
		Expect(flooder.Close()).To(Succeed())
		st.Next(stopped)
	})

	It("is served while sockets stall at each point of the handshake, and inside a message", func() {
		for _, begun := range []string{"", "AMQ", wire.ProtocolHeader, wire.ProtocolHeader + "\x01\x00\x00\x00\x00"} {
			st.Must(io.WriteString(dialSocket(address), begun))
		}
		unfinished := wire.AppendHeader(encode(1, &wire.BasicPublish{RoutingKey: "good"}), 1,
			wire.Header{Class: wire.ClassBasic, BodySize: 1 << 62, RawProperties: []byte{0, 0}})
		st.Must(dialRaw(address).Write(unfinished))
		roundTrip()
	})

	It("is served while others send garbage, which ends their connections", func() {
		random := rand.NewChaCha8([32]byte{})
		for range 20 {
			garbage := make([]byte, 4096)
			st.Must(random.Read(garbage))
			stranger, opened := dialSocket(address), dialRaw(address)
			st.Must(stranger.Write(garbage))
			st.Must(opened.Write(garbage))
			Expect(io.ReadAll(stranger)).To(HavePrefix("AMQP"))
			Expect(opened.next().Method).To(HaveField("ReplyCode", BeEquivalentTo(wire.FrameError)))
		}
		roundTrip()
	})

	It("is served while dead letters multiply in a loop", func() {
		looper := st.Dial(address)
		Expect(looper.ExchangeDeclare("loop", "fanout", false, false, false, false, nil)).To(Succeed())
		// Each death sends a copy to every queue that the message has not died in: 14 factorial in all.
		for i := range 14 {
			looper.Declare(fmt.Sprint("loop", i), amqp.Table{"x-dead-letter-exchange": "loop", "x-max-length": 0})
			Expect(looper.QueueBind(fmt.Sprint("loop", i), "", "loop", false, nil)).To(Succeed())
		}
		looper.Declare("fuse", amqp.Table{"x-dead-letter-exchange": "loop", "x-message-ttl": 1000})
		looper.Send("fuse", "m")
		st.Must(s.Advance(context.Background(), time.Hour))
		roundTrip()
	})

	It("does not keep the server from closing", func() {
		good.Declare("q", nil)
		dialRaw(address).consume(&wire.BasicConsume{Queue: "q"})
		good.Send("q", strings.Repeat("m", 15<<20))
		dialSocket(address)
		Expect(queueOf(s, "q").Unacked).To(Equal(1))
		closed := make(chan bool)
		go func() {
			s.Close()
			close(closed)
		}()
		Eventually(closed).WithTimeout(20 * time.Second).Should(BeClosed())
	})
})
