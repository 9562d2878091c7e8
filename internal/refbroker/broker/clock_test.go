package broker_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker"
)

var _ = Describe("the clocks", func() {
	var r *rig
	var c *client
	BeforeEach(func() {
		r = newRig(broker.Config{})
		c = r.connect()
		c.declare("dead")
	})

	DescribeTable("a 300 ms message behind a 3000 ms one is dead-lettered at exactly 3000 ms", func(arguments ...any) {
		c.declare("q", deadLettersTo("dead", arguments...)...)
		c.publishWith("q", "long", wire.Properties{Expiration: "3000"})
		c.publishWith("q", "short", wire.Properties{Expiration: "300"})

		r.wait(3*time.Second - time.Nanosecond)
		Expect(r.bodies("dead")).To(BeEmpty())
		r.wait(time.Nanosecond)
		Expect(r.bodies("dead")).To(Equal([]string{"long", "short"}))
		Expect(r.notesOf(history.Expired)[1]).To(Equal(history.Note{
			At: 3 * time.Second, Kind: history.Expired, Queue: "q", Message: "short", Label: "short", Due: 300 * time.Millisecond, Other: "long",
		}))
	}, Entry("in a classic queue"), Entry("in a quorum queue", "x-queue-type", "quorum"))

	It("runs an hour's ladder of TTLs in one call, each rung at its own time", func() {
		c.declare("first", deadLettersTo("second", "x-message-ttl", 600_000)...)
		c.declare("second", deadLettersTo("dead", "x-message-ttl", 3_000_000)...)
		c.publish("first", "m")

		r.AdvanceBoth(2 * time.Hour)

		Expect(r.notesOf(history.DeadLettered)).To(HaveExactElements(HaveField("At", 10*time.Minute), HaveField("At", time.Hour)))
		deaths, _ := wire.Lookup[wire.Array](c.get("dead").Headers, "x-death")
		last, _ := wire.Lookup[wire.Timestamp](deaths[0].(wire.Table), "time")
		first, _ := wire.Lookup[wire.Timestamp](deaths[1].(wire.Table), "time")
		Expect(last - first).To(BeEquivalentTo(3000))
	})

	It("keeps heartbeats off the message clock, and TTLs off the transport clock", func() {
		beating := guest
		beating.heartbeat = 2
		silent := r.connectAs(beating)
		c.declare("q", "x-message-ttl", 60_000)
		c.publish("q", "m1")

		r.Advance(broker.MessageClock, time.Hour)
		Expect(r.bodies("q")).To(BeEmpty())
		Expect(silent.inbox).To(BeEmpty())

		c.publish("q", "m2")
		r.Advance(broker.TransportClock, 6*time.Second-1)
		Expect(silent.received()).To(HaveLen(5))
		Expect(silent.aborted).To(BeFalse())
		r.Advance(broker.TransportClock, 2*time.Hour)
		Expect(silent.aborted).To(BeTrue())
		Expect(r.bodies("q")).To(Equal([]string{"m2"}))
	})

	It("has no timer left once its connections and queues are gone", func() {
		c.declare("q", "x-message-ttl", 1000, "x-expires", 5000)
		c.publish("q", "m1", "m2")
		c.get("q")
		c.do(&wire.QueueDelete{Queue: "q"})
		c.conn.Lost()

		_, pending := r.NextOfBoth()
		Expect(pending).To(BeFalse())
		Expect(r.Memory()).To(BeZero())
	})

	It("closes a channel for an overdue delivery on the next minute's tick", func() {
		c.declare("q", "x-consumer-timeout", 90_000)
		c.publish("q", "m")
		c.get("q")

		r.wait(2*time.Minute - 1)
		Expect(c.inbox).To(BeEmpty())
		r.wait(1)
		Expect(next[*wire.ChannelClose](c)).To(And(
			HaveField("ReplyCode", BeEquivalentTo(406)), HaveField("ClassID", BeZero()), HaveField("ReplyText", ContainSubstring("90000 ms"))))
		Expect(r.bodies("q")).To(Equal([]string{"m"}))
	})

	It("retries a dead letter that must arrive at least once until it has somewhere to go", func() {
		c.declare("q", quorum(deadLettersTo("later", "x-dead-letter-strategy", "at-least-once", "x-overflow", "reject-publish")...)...)
		c.publish("q", "m")
		c.send(&wire.BasicReject{DeliveryTag: c.get("q").DeliveryTag})
		r.wait(10 * time.Minute)

		c.declare("later")
		r.wait(3 * time.Minute)
		Expect(r.bodies("later")).To(Equal([]string{"m"}))
		r.wait(time.Hour)
		Expect(r.bodies("later")).To(HaveLen(1))
	})
})
