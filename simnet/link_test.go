package simnet_test

import (
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/conform/conform/simnet"
)

var _ = Describe("a link", func() {
	var n *simnet.Network
	var client, server *host
	reset := syscall.ECONNRESET.Error()
	shaped := func(shape simnet.Shape) {
		n = simnet.New(1)
		client, server = connect(n, "link", shape)
	}
	BeforeEach(func() { shaped(simnet.Shape{Latency: 5 * ms}) })

	It("delays by its latency, and merges what arrives together", func() {
		client.say("a")
		client.say("b")
		runUntil(n, ms)
		client.say("c")
		runUntil(n, time.Second)
		Expect(server.log).To(HaveExactElements("5ms ab", "6ms c"))
	})

	It("makes a small write wait behind a large one when bandwidth is short", func() {
		shaped(simnet.Shape{Latency: 5 * ms, Bandwidth: 1_000_000})
		client.say(strings.Repeat("x", 99_999))
		client.say("!")
		runUntil(n, time.Second)
		Expect(server.log[0]).To(HavePrefix("6.46ms x"), "the first packet does not wait for the rest")
		Expect(server.log[len(server.log)-1]).To(Equal("105ms !"))
	})

	It("delivers byte by byte when asked", func() {
		shaped(simnet.Shape{MaxRead: 1})
		client.say("abc")
		runUntil(n, 0)
		Expect(server.log).To(HaveExactElements("0s a", "0s b", "0s c"))
	})

	It("splits at every byte for some seed, and jitters within its bound", func() {
		firstReads, times := map[int]bool{}, map[time.Duration]bool{}
		for seed := range uint64(200) {
			n = simnet.New(seed)
			client, server = connect(n, "link", simnet.Shape{Latency: 10, Jitter: 3, Split: 0.7})
			client.say("abcde")
			n.Step(time.Second)
			firstReads[len(server.data)], times[n.Now()] = true, true
		}
		Expect(firstReads).To(Equal(map[int]bool{1: true, 2: true, 3: true, 4: true, 5: true}))
		Expect(times).To(Equal(map[time.Duration]bool{10: true, 11: true, 12: true, 13: true}))
	})

	It("repeats for a seed whatever other links do, and differs for another", func() {
		run := func(seed uint64, busy bool) []string {
			n, shape := simnet.New(seed), simnet.Shape{Jitter: ms, Split: 0.9}
			if busy {
				other, _ := connect(n, "other", shape)
				other.say("noise that draws random numbers")
			}
			client, server := connect(n, "link", shape)
			client.say("the quick brown fox jumps over the lazy dog")
			runUntil(n, time.Second)
			return server.log
		}
		Expect(run(1, true)).To(Equal(run(1, false)))
		Expect(run(2, false)).NotTo(Equal(run(1, false)))
	})

	It("backs up behind a paused reader, and drains when it reads again", func() {
		shaped(simnet.Shape{Latency: 5 * ms, Buffer: 4})
		server.PauseReading()
		client.say("abcdefghij")
		runUntil(n, 100*ms)
		Expect(client.Backlog()).To(Equal(6))
		server.ResumeReading()
		runUntil(n, time.Second)
		Expect(server.log).To(HaveExactElements("100ms abcd", "105ms efgh", "110ms ij"))
		Expect(client.log).To(HaveExactElements("105ms drained"))
	})

	It("holds one direction while stalled, its close included", func() {
		client.say("a")
		client.Stall()
		server.say("b")
		runUntil(n, 10*ms)
		client.Close()
		runUntil(n, time.Second)
		Expect(client.log).To(HaveExactElements("5ms b"))
		Expect(server.log).To(BeEmpty())
		client.Resume()
		runUntil(n, time.Minute)
		Expect(server.log).To(HaveExactElements("1s a", "1s EOF"))
	})

	DescribeTable("ends",
		func(end func(*simnet.End), want ...string) {
			shaped(simnet.Shape{Latency: 5 * ms, Buffer: 2})
			client.say("abcd")
			end(client.End)
			runUntil(n, time.Hour)
			Expect(server.log).To(Equal(want))
			Expect(client.log).To(BeEmpty())
			Expect(client.Write([]byte("e"))).Error().To(MatchError(net.ErrClosed))
		},
		Entry("with every byte on a close", (*simnet.End).Close, "5ms ab", "10ms cd", "10ms EOF"),
		Entry("without the backlog on a reset", (*simnet.End).Reset, "5ms ab", "5ms "+reset),
		Entry("without a word when an end vanishes", (*simnet.End).Vanish, "5ms ab"),
	)

	It("loses on a reset what was waiting for bandwidth", func() {
		shaped(simnet.Shape{Bandwidth: 1000, MaxRead: 1})
		client.say("abcd")
		runUntil(n, 2*ms)
		client.Reset()
		runUntil(n, time.Second)
		Expect(server.log).To(HaveExactElements("1ms a", "2ms b", "2ms "+reset))
	})

	It("lets writes to a vanished peer succeed until it reappears and resets", func() {
		client.Vanish()
		server.say("anyone?")
		runUntil(n, time.Second)
		server.say("hello?")
		Expect(server.log).To(BeEmpty())
		client.Reappear()
		runUntil(n, time.Hour)
		Expect(server.log).To(HaveExactElements("1.005s " + reset))
		Expect(server.Write([]byte("a"))).Error().To(MatchError(syscall.EPIPE))
		Expect(client.log).To(BeEmpty())
	})

	It("hides a close from a paused reader until that reader writes", func() {
		server.PauseReading()
		client.say("unread")
		client.Close()
		runUntil(n, time.Second)
		Expect(server.log).To(BeEmpty())
		server.say("heartbeat")
		runUntil(n, time.Hour)
		Expect(server.log).To(HaveExactElements(HavePrefix("1.01s ")))
		Expect(server.Write([]byte("a"))).Error().To(MatchError(syscall.EPIPE))
	})

	It("delivers every byte once and in order, whatever its shape and stalls", func() {
		shapes := rapid.Custom(func(t *rapid.T) simnet.Shape {
			small := rapid.IntRange(0, 40)
			return simnet.Shape{
				Latency: time.Duration(small.Draw(t, "latency")) * ms, Jitter: time.Duration(small.Draw(t, "jitter")) * ms,
				Bandwidth: 100 * small.Draw(t, "bandwidth"), Split: rapid.Float64Range(0, 1).Draw(t, "split"),
				MaxRead: small.Draw(t, "read"), Buffer: small.Draw(t, "buffer"),
			}
		})
		moves := rapid.SliceOfN(rapid.IntRange(0, 9), 20, 100)
		for seed := range 300 {
			shaped(shapes.Example(seed))
			var sent strings.Builder
			for i, move := range moves.Example(seed) {
				text := strings.Repeat(fmt.Sprint(i, ","), move+1)
				sent.WriteString(text)
				client.say(text)
				wait := func() { runUntil(n, n.Now()+time.Duration(i)*ms) }
				[]func(){wait, client.Stall, client.Resume, server.PauseReading, server.ResumeReading}[move%5]()
			}
			client.Close()
			client.Resume()
			server.ResumeReading()
			runUntil(n, time.Hour)
			Expect(string(server.data)).To(Equal(sent.String()), "seed %d", seed)
			Expect(server.log[server.reads:]).To(HaveExactElements(HaveSuffix(" EOF")), "seed %d", seed)
		}
	})

	It("allocates less than once an event", func() {
		n := pingPong(simnet.Shape{Latency: ms, Jitter: ms})
		Expect(testing.AllocsPerRun(1000, func() { n.Step(time.Hour) })).To(BeZero())
	})
})

type echo struct{ *simnet.End }

func (e echo) Receive(data []byte) { _, _ = e.Write(data) }
func (echo) Drained()              {}
func (echo) Ended(error)           {}

// pingPong returns a network on which three links bounce a small frame for ever.
func pingPong(shape simnet.Shape) *simnet.Network {
	n := simnet.New(1)
	for _, name := range []string{"a", "b", "c"} {
		client, server := n.Connect(name, shape)
		client.Handle(echo{client})
		server.Handle(echo{server})
		echo{client}.Receive(make([]byte, 64))
	}
	return n
}

func BenchmarkStep(b *testing.B) {
	n := pingPong(simnet.Shape{Latency: time.Microsecond, Jitter: time.Microsecond})
	b.ReportAllocs()
	for b.Loop() {
		n.Step(n.Now() + time.Second)
	}
}
