package fault_test

import (
	"bytes"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target/fault"
	"github.com/conform/conform/internal/testkit/seeded"
)

const publishing = "basic.publish"

var _ = Describe("a trigger", func() {
	// A publish of 250 bytes is frames of 17, 22, 108, 108 and 58 bytes.
	const whole = 313

	DescribeTable("cuts the stream at the same byte however that is split",
		func(spec fault.Spec, passed int) {
			spec.Do = fault.Reset
			stream := slices.Concat(publish(1, 250), publish(2, 250), method(0, &wire.Heartbeat{}), publish(1, 0), ack(1, 1))
			for _, size := range []int{1, 5, 64, len(stream)} {
				in := armed(spec)
				r := connect(in, "")
				for piece := range slices.Chunk(stream, size) {
					r.Receive(piece)
				}
				Expect(r.broker.data).To(HaveLen(passed), "in pieces of %d", size)
				Expect(r.broker.end + " " + r.client.end).To(Equal("lost reset"))
				Expect(in.Unfired()).To(BeEmpty())
			}
		},
		Entry("before a message", fault.Spec{Before: publishing, Nth: 2}, whole),
		Entry("inside its first body frame", fault.Spec{Inside: publishing}, 17+22+54),
		Entry("inside the header of an empty one", fault.Spec{Inside: publishing, Nth: 3}, 2*whole+8+17+11),
		Entry("after its last frame", fault.Spec{After: publishing}, whole),
		Entry("after an empty one", fault.Spec{After: publishing, Nth: 2, Channel: 1}, 2*whole+8+17+22),
		Entry("after a heartbeat", fault.Spec{After: "heartbeat"}, 2*whole+8),
		Entry("at a frame boundary", fault.Spec{Before: "frame", Nth: 4}, 17+22+108),
		Entry("before the client's ack", fault.Spec{Before: "basic.ack", From: "client"}, 2*whole+8+17+22),
	)

	It("lets the third publish reach the broker, and not its confirm the client", func() {
		r := connect(armed(fault.Spec{Do: fault.Reset, After: publishing, Nth: 3}), "")
		r.broker.answer = func() {
			if len(r.broker.data)%whole == 0 {
				r.Write(ack(1, uint64(len(r.broker.data)/whole)))
			}
		}
		r.Receive(bytes.Repeat(publish(1, 250), 5))
		Expect(r.broker.data).To(HaveLen(3 * whole))
		Expect(r.client.data).To(Equal(slices.Concat(ack(1, 1), ack(1, 2))))
	})

	It("never calls the broker from inside the broker's own write", func() {
		in := armed(fault.Spec{Do: fault.CloseSocket, Before: "confirm"})
		r := connect(in, "")
		r.Receive(ack(1, 1))
		r.Write(slices.Concat(deliver(0), ack(1, 1)))
		Expect(r.broker.end).To(BeEmpty())
		runUntil(in, 0)
		Expect(r.client.data).To(Equal(deliver(0)))
		Expect(r.broker.end + " " + r.client.end).To(Equal("lost closed"))
	})

	It("finds the frames of a connection that was in the middle of one when it was armed", func() {
		in := armed()
		r := connect(in, "")
		stream := slices.Concat(publish(1, 250), publish(1, 250))
		r.Receive(stream[:20])
		Expect(r.broker.data).To(HaveLen(20), "nothing is held while no fault waits")
		Expect(in.Arm(fault.Spec{Do: fault.Reset, After: publishing})).To(Succeed())
		r.Receive(slices.Concat(stream[20:], stream))
		Expect(r.broker.data).To(Equal(stream))
	})

	DescribeTable("picks a connection", func(connection string, want ...string) {
		in := armed(fault.Spec{Do: fault.Reset, At: time.Second, Connection: connection})
		first, second := connect(in, "producer"), connect(in, "consumer")
		runUntil(in, time.Second)
		Expect([]string{first.client.end, second.client.end}).To(Equal(want))
	},
		Entry("by the shell's name", "consumer", "", "reset"),
		Entry("by number", "1", "reset", ""),
		Entry("by the client's name for it", "own name", "reset", "reset"),
	)

	It("counts from its time, fires again, and acts after its delay", func() {
		in := armed(fault.Spec{Do: fault.CancelConsumer, After: publishing, At: 2, Nth: 2, Every: 3, Delay: 10})
		var fired []time.Duration
		in.Observe = func(e fault.Event) { fired = append(fired, e.At) }
		r := connect(in, "")
		for now := range time.Duration(9) {
			runUntil(in, now)
			r.Receive(publish(1, 0))
		}
		runUntil(in, time.Second)
		Expect(fired).To(Equal([]time.Duration{13, 16}))
	})

	It("leaves bytes that are not frames for the broker to refuse", func() {
		r := connect(armed(fault.Spec{Do: fault.Reset, After: "frame"}), "")
		r.Receive([]byte("GET / HTTP/1.1"))
		Expect(string(r.broker.data)).To(Equal("GET / HTTP/1.1"))
	})

	It("neither loses nor reorders a byte, whatever stalls fire", func() {
		seeded.Check(GinkgoT(), func(t *rapid.T) {
			in := armed()
			r := connect(in, "")
			var stream []byte
			for _, size := range rapid.SliceOfN(rapid.IntRange(0, 300), 1, 8).Draw(t, "sizes") {
				stream = slices.Concat(stream, publish(uint16(size%3), size), ack(1, 1))
			}
			stream = append(stream, rapid.SliceOf(rapid.Byte()).Draw(t, "garbage")...)
			now := time.Duration(0)
			for piece := range slices.Chunk(stream, rapid.IntRange(1, 200).Draw(t, "piece")) {
				spec := fault.Spec{Do: fault.Stall, For: time.Duration(rapid.IntRange(1, 3).Draw(t, "for"))}
				if where := rapid.IntRange(0, 9).Draw(t, "where"); where < 3 {
					*[]*string{&spec.Before, &spec.Inside, &spec.After}[where] = rapid.SampledFrom([]string{publishing, "frame", "confirm"}).Draw(t, "event")
					Expect(in.Arm(spec)).To(Succeed())
				}
				r.Receive(piece)
				r.Write(piece)
				now++
				runUntil(in, now)
			}
			in.Heal()
			runUntil(in, now)
			r.Lost()
			NewWithT(t).Expect(r.broker.data).To(Equal(stream))
			NewWithT(t).Expect(r.client.data).To(Equal(stream))
		})
	})

	It("costs no allocation while none is armed", func() {
		r, data := connect(armed(), ""), publish(1, 250)
		Expect(testing.AllocsPerRun(100, func() {
			r.broker.data = r.broker.data[:0]
			r.Receive(data)
		})).To(BeZero())
	})
})
