package broker_test

import (
	"bytes"
	"runtime"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker"
)

var _ = Describe("under pressure, the broker", func() {
	const megabyte = 1 << 20
	large := strings.Repeat("x", megabyte/4)
	var r *rig
	var c *client
	BeforeEach(func() {
		r = newRig(broker.Config{MemoryLimit: 10 * megabyte})
		c = r.connect()
		c.declare("q")
	})

	It("blocks publishers at the memory limit until consumers have made room", func() {
		for len(c.inbox) == 0 {
			c.publish("q", large)
		}
		Expect(next[*wire.ConnectionBlocked](c).Reason).To(Equal("low on memory"))
		Expect(c.paused).To(BeTrue())
		Expect(r.Memory()).To(BeNumerically("~", 10*megabyte, len(large)))

		c.publish("q", "held")
		r.connect().do(&wire.QueuePurge{Queue: "q"})
		r.wait(0)
		Expect(c.received()).To(Equal([]string{"connection.unblocked"}))
		Expect(c.paused).To(BeFalse())
		Expect(r.bodies("q")).To(Equal([]string{"held"}))
	})

	It("does not time out the heartbeats of a connection that it has blocked", func() {
		beating := guest
		beating.heartbeat = 1
		c = r.connectAs(beating)
		r.SetAlarm(broker.DiskAlarm, true)
		c.publish("q", "m")
		r.wait(time.Minute)
		r.SetAlarm(broker.DiskAlarm, false)
		Expect(c.aborted).To(BeFalse())
		Expect(r.bodies("q")).To(Equal([]string{"m"}))
	})

	Context("with a consumer that does not read", func() {
		var slow *client
		BeforeEach(func() {
			slow = r.connect()
			slow.consume("c", 0)
			slow.clogged = true
			for range 10 {
				c.publish("q", large)
			}
		})

		It("delivers no more than a bounded backlog, and the rest when that drains", func() {
			Expect(c.count("q")).To(Equal(6))
			slow.clogged, slow.backlog = false, 0
			slow.conn.Drained()
			r.wait(0)
			Expect(slow.inbox).To(HaveLen(10))
		})

		It("drops it after 30 s without progress, and requeues", func() {
			r.wait(20 * time.Second)
			slow.backlog--
			r.wait(30 * time.Second)
			Expect(slow.aborted).To(BeFalse())
			r.wait(time.Second)
			Expect(slow.aborted).To(BeTrue())
			Expect(c.count("q")).To(Equal(10))
		})
	})

	It("stops reading a client that asks for more than it reads", func() {
		c.publish("q", large)
		c.clogged, c.deaf = true, true
		c.conn.Receive(bytes.Repeat(frames(1, &wire.BasicGet{Queue: "q"}, &wire.BasicNack{Multiple: true, Requeue: true}), 1000))
		Expect(c.paused).To(BeTrue())
		Expect(c.backlog).To(BeNumerically("<", 10*megabyte))
	})

	It("closes a connection whose unfinished messages exceed 256 MiB", func() {
		const size = 16 * megabyte
		for channel := uint16(2); len(c.inbox) == 0; channel++ {
			Expect(channel).To(BeNumerically("<=", 18))
			c.sibling(channel).send(&wire.BasicPublish{})
			c.conn.Receive(wire.AppendHeader(nil, channel, wire.Header{Class: wire.ClassBasic, BodySize: size, RawProperties: []byte{0, 0}}))
			repeat(c, wire.AppendBody(nil, channel, []byte(large), 131072), size/len(large)-1)
		}
		Expect(closeCode(c.taken()[0].Method)).To(Equal("connection 506"))
	})

	It("allocates nothing for the size that a header claims, and keeps none of a body that is too large", func() {
		var before, after runtime.MemStats
		claim := func(channel uint16, size uint64) []byte {
			return wire.AppendHeader(frames(channel, &wire.BasicPublish{}), channel,
				wire.Header{Class: wire.ClassBasic, BodySize: size, RawProperties: []byte{0, 0}})
		}
		c.sibling(2)
		part := wire.AppendBody(nil, 2, []byte(large), 131072)

		runtime.ReadMemStats(&before)
		c.conn.Receive(wire.AppendBody(claim(1, 16*megabyte), 1, []byte("start"), 0))
		c.conn.Receive(claim(2, 17*megabyte))
		for range 17 * 4 {
			c.conn.Receive(part)
		}
		runtime.ReadMemStats(&after)

		Expect(closeCode(c.taken()[0].Method)).To(Equal("channel 406"))
		Expect(after.TotalAlloc - before.TotalAlloc).To(BeNumerically("<", megabyte))
	})
})
