package simnet_test

import (
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/net/nettest"

	"github.com/conform/conform/simnet"
)

// pair is two connected sockets.
type pair struct {
	client, server net.Conn
	resetClient    func() error
	stop           func()
}

func simulatedPair(settle func(), shape simnet.Shape) pair {
	n, d := simnet.New(1), &simnet.Driver{Settle: settle}
	client, server := n.Connect("link", shape)
	d.Start(n)
	return pair{d.Conn(client), d.Conn(server), func() error { d.Do(client.Reset); return nil }, d.Stop}
}

func loopbackPair() pair {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	Expect(err).NotTo(HaveOccurred())
	server, err := listener.Accept()
	Expect(err).NotTo(HaveOccurred())
	reset := func() error {
		Expect(client.(*net.TCPConn).SetLinger(0)).To(Succeed())
		return client.Close()
	}
	return pair{client, server, reset, func() { client.Close(); server.Close() }}
}

var _ = DescribeTableSubtree("a connection",
	func(connect func() pair) {
		var p pair
		BeforeEach(func() {
			p = connect()
			DeferCleanup(p.stop)
		})

		It("reads what was written before a close, then EOF", func() {
			Expect(io.WriteString(p.client, "goodbye")).To(Equal(7))
			Expect(p.client.Close()).To(Succeed())
			Expect(io.ReadAll(p.server)).To(BeEquivalentTo("goodbye"))
		})

		It("tells a reset from a close", func() {
			Expect(p.resetClient()).To(Succeed())
			Expect(io.Copy(io.Discard, p.server)).Error().To(MatchError(syscall.ECONNRESET))
		})

		It("resets when closed with bytes unread", func() {
			Expect(io.WriteString(p.server, "ab")).To(Equal(2))
			Expect(p.client.Read(make([]byte, 1))).To(Equal(1))
			Expect(p.client.Close()).To(Succeed())
			Expect(io.Copy(io.Discard, p.server)).Error().To(MatchError(syscall.ECONNRESET))
		})

		It("accepts one write to a closed peer, and fails a later one", func() {
			Expect(p.client.Close()).To(Succeed())
			Expect(io.ReadAll(p.server)).To(BeEmpty())
			Expect(io.WriteString(p.server, "a")).To(Equal(1))
			Eventually(func() error {
				_, err := io.WriteString(p.server, "b")
				return err
			}, time.Minute).Should(MatchError(syscall.EPIPE))
		})

		It("blocks a writer whose peer does not read, and loses nothing by it", func() {
			Expect(p.client.SetWriteDeadline(time.Now().Add(50 * ms))).To(Succeed())
			written, err := p.client.Write(make([]byte, 64<<20))
			Expect(err).To(MatchError(os.ErrDeadlineExceeded))
			Expect(p.client.Close()).To(Succeed())
			Expect(io.Copy(io.Discard, p.server)).To(BeEquivalentTo(written))
		})

		It("wakes its reader when closed, and refuses further use", func() {
			go p.client.Close()
			Expect(io.Copy(io.Discard, p.client)).Error().To(MatchError(net.ErrClosed))
			Expect(io.WriteString(p.client, "a")).Error().To(MatchError(net.ErrClosed))
			Expect(p.client.Close()).To(MatchError(net.ErrClosed))
		})
	},
	Entry("on simnet", func() pair { return simulatedPair(nil, simnet.Shape{Latency: ms}) }),
	Entry("on loopback TCP", loopbackPair),
)

func TestConnKeepsTheContractOfPackageNet(t *testing.T) {
	nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
		p := simulatedPair(nil, simnet.Shape{Split: 0.5, Buffer: 32 << 10})
		return p.client, p.server, p.stop, nil
	})
}

func TestConnTakesVirtualTimeInABubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		p := simulatedPair(synctest.Wait, simnet.Shape{Latency: time.Hour})
		defer p.stop()
		go func() { _, _ = io.Copy(p.server, p.server) }()

		start := time.Now()
		g.Expect(io.WriteString(p.client, "ping")).To(Equal(4))
		g.Expect(p.client.SetReadDeadline(start.Add(time.Minute))).To(Succeed())
		g.Expect(p.client.Read(make([]byte, 4))).Error().To(MatchError(os.ErrDeadlineExceeded))
		g.Expect(time.Since(start)).To(Equal(time.Minute))

		g.Expect(p.client.SetReadDeadline(time.Time{})).To(Succeed())
		g.Expect(p.client.Read(make([]byte, 4))).To(Equal(4))
		g.Expect(time.Since(start)).To(Equal(2 * time.Hour))
	})
}
