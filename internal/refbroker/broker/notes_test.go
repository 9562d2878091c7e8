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
})
