package broker_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker"
)

var _ = Describe("notes", func() {
	var r *rig
	var c *client
	BeforeEach(func() {
		r = newRig(broker.Config{})
		c = r.connect()
	})

	DescribeTable("say why a message vanished", func(want string, arguments []any) {
		c.declare("q", append(arguments, "x-message-ttl", 100)...)
		c.publish("q", "m1 abcdefg")
		r.wait(time.Second)
		Expect(r.notesOf(history.Dropped)).To(HaveExactElements(And(
			HaveField("Message", "m1"), HaveField("Death", "expired"), HaveField("Reason", want), HaveField("At", 100*time.Millisecond))))
	},
		Entry(nil, history.ReasonNoDeadLetterExchange, nil),
		Entry(nil, history.ReasonMissingExchange, []any{"x-dead-letter-exchange", "missing"}),
		Entry(nil, history.ReasonUnroutable, deadLettersTo("nowhere")),
		Entry(nil, history.ReasonLoop, deadLettersTo("q")),
	)

	It("say that a message expired late because it was unacked", func() {
		c.declare("q", "x-message-ttl", 100)
		c.publish("q", "m1", "m2")
		held := c.get("q")
		r.wait(time.Second)
		c.send(&wire.BasicNack{DeliveryTag: held.DeliveryTag, Requeue: true})

		Expect(r.notesOf(history.Expired)[1].String()).To(Equal("m1 expired in q, due at 100ms: unacked until now"))
	})

	It("give a queue's depth only when it changes", func() {
		c.declare("q")
		c.publish("q", "m1")
		c.count("q")
		c.consume("c", 0)
		c.send(&wire.BasicAck{DeliveryTag: 1})

		var depths [][3]int
		for _, n := range r.notesOf(history.Depth) {
			depths = append(depths, [3]int{n.Ready, n.Unacked, n.Consumers})
		}
		Expect(depths).To(Equal([][3]int{{0, 0, 0}, {1, 0, 0}, {0, 1, 1}, {0, 0, 1}}))
	})

	Describe("mark a choice", func() {
		choices := func() []history.Note { return r.notesOf(history.Choice) }

		DescribeTable("when two queues dead-letter into a third", func(secondTTL, want int) {
			c.declare("dead")
			c.declare("a", deadLettersTo("dead", "x-message-ttl", 100)...)
			c.declare("b", deadLettersTo("dead", "x-message-ttl", secondTTL)...)
			c.publish("a", "m1", "m2")
			c.publish("b", "m3")
			r.wait(time.Second)
			Expect(choices()).To(HaveLen(want))
		}, Entry("at one instant", 100, 1), Entry("but not at different times", 200, 0))

		DescribeTable("when a head expires that jumped a priority queue", func(first wire.Properties, want int) {
			c.declare("q", "x-max-priority", 5)
			c.publishWith("q", "m1", first)
			c.publishWith("q", "m2", wire.Properties{Priority: 3, Expiration: "100"})
			r.wait(time.Second)
			Expect(choices()).To(HaveLen(want))
		}, Entry("of waiting messages", wire.Properties{}, 1), Entry("but not if it came in turn", wire.Properties{Priority: 4, Expiration: "50"}, 0))

		DescribeTable("when a message reaches a full queue as its head expires", func(first, second string) {
			c.declare("full", "x-max-length", 1, "x-message-ttl", 100)
			c.declare("source", deadLettersTo("full", "x-message-ttl", 100)...)
			c.publish(first, "m1")
			c.publish(second, "m2")
			r.wait(100 * time.Millisecond)
			Expect(choices()).To(HaveLen(1))
		}, Entry("just before", "source", "full"), Entry("just after", "full", "source"))

		It("when a burst meets the limit of a quorum queue, but not when publishes come one by one", func() {
			c.declare("q", quorum("x-max-length", 1, "x-overflow", "reject-publish")...)
			c.publish("q", "m1", "m2", "m3")
			Expect(choices()).To(BeEmpty())

			c.do(&wire.QueuePurge{Queue: "q"})
			one := publishing(1, "", "q", "m", wire.Properties{})
			c.conn.Receive(append(append(one, one...), one...))
			Expect(choices()).To(HaveLen(1))
		})

		It("when a connection ends whose channels both hold messages of a quorum queue", func() {
			c.declare("q", quorum()...)
			c.publish("q", "m1", "m2")
			c.get("q")
			c.sibling(2).get("q")
			c.conn.Lost()
			Expect(choices()).To(HaveLen(1))
		})

		It("when two queues compete for a shared prefetch", func() {
			c.do(&wire.BasicQos{PrefetchCount: 1, Global: true})
			for _, name := range []string{"a", "b"} {
				c.declare(name)
				c.do(&wire.BasicConsume{Queue: name})
				c.publish(name, "m1", "m2")
			}
			Expect(choices()).To(BeEmpty())
			c.send(&wire.BasicAck{DeliveryTag: 1})
			Expect(choices()).To(HaveLen(1))
		})

		DescribeTable("when a requeue races with the room that it makes under a shared prefetch", func(compete func()) {
			c.declare("q")
			c.do(&wire.BasicQos{PrefetchCount: 1, Global: true})
			c.do(&wire.BasicConsume{Queue: "q", ConsumerTag: "a"})
			c.publish("q", "m1")
			c.send(&wire.BasicReject{DeliveryTag: 1, Requeue: true})
			Expect(choices()).To(BeEmpty())
			compete()
			c.send(&wire.BasicReject{DeliveryTag: 2, Requeue: true})
			Expect(choices()).To(ConsistOf(ContainSubstring("in either order")))
		},
			Entry("and consumers compete", func() { c.send(&wire.BasicConsume{Queue: "q", ConsumerTag: "b"}) }),
			Entry("and messages compete", func() { c.publish("q", "m2") }),
		)

		It("when a commit requeues what a shared prefetch has not counted", func() {
			c.declare("q")
			c.publish("q", "m1")
			c.do(&wire.TxSelect{})
			c.do(&wire.BasicConsume{Queue: "q"})
			c.send(&wire.BasicReject{DeliveryTag: 1, Requeue: true})
			c.do(&wire.BasicQos{PrefetchCount: 1, Global: true})
			Expect(choices()).To(BeEmpty())
			c.send(&wire.TxCommit{})
			Expect(choices()).To(ConsistOf(ContainSubstring("in either order")))
		})
	})
})
