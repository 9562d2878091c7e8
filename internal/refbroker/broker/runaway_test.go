package broker_test

import (
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker"
)

var _ = Describe("when dead letters are copied, the broker", func() {
	var r *rig
	var c *client
	var warnings []string
	start := func(memoryLimit int64) {
		warnings = nil
		r = newRig(broker.Config{MemoryLimit: memoryLimit, Warn: func(text string) { warnings = append(warnings, text) }})
		c = r.connect()
	}
	// layer binds so many queues to one fanout, and has them dead-letter to another.
	layer := func(queues int, from, to string, arguments ...any) {
		c.do(&wire.ExchangeDeclare{Exchange: from, Type: "fanout"})
		for i := range queues {
			c.declare(fmt.Sprint(from, i), append(arguments, "x-dead-letter-exchange", to)...)
			c.do(&wire.QueueBind{Queue: fmt.Sprint(from, i), Exchange: from})
		}
	}
	publish := func(times int, exchange string) {
		c.conn.Receive(slices.Repeat(publishing(1, exchange, "", "m", wire.Properties{}), times))
	}
	expectGivenUp := func() {
		GinkgoHelper()
		for range 20 {
			r.wait(100 * time.Millisecond)
		}
		Expect(len(r.notesOf(history.DeadLettered))).To(BeNumerically("<", 30_000))
		Expect(slices.ContainsFunc(r.notes, func(n history.Note) bool { return n.Reason == history.ReasonRunaway })).To(BeTrue())
		Expect(warnings).To(ConsistOf(HavePrefix("dead letters multiply: queue ")))
		Expect(r.Queues()).To(HaveEach(HaveField("Ready", 0)))
	}
	BeforeEach(func() { start(0) })

	DescribeTable("gives up on a loop that multiplies them, and says so", func(queues, publishes int, arguments []any) {
		layer(queues, "loop", "loop", arguments...)
		publish(publishes, "loop")
		expectGivenUp()
	},
		Entry("by a TTL", 9, 1, []any{"x-message-ttl", 100}),
		Entry("at one instant", 14, 1, []any{"x-max-length", 0}),
		Entry("of many messages", 9, 50, []any{"x-message-ttl", 100}),
		Entry("at least once", 9, 1, quorum("x-message-ttl", 100, "x-dead-letter-strategy", "at-least-once", "x-overflow", "reject-publish")),
	)

	It("gives up on a chain that doubles them, with no loop", func() {
		for i := range 40 {
			layer(2, fmt.Sprint("step", i, "-"), fmt.Sprint("step", i+1, "-"), "x-message-ttl", 1)
		}
		publish(1, "step0-")
		expectGivenUp()
	})

	It("makes no more copies because the vhost has many other queues", func() {
		for i := range 2000 {
			c.declare(fmt.Sprint("other", i))
		}
		layer(9, "loop", "loop", "x-message-ttl", 100)
		publish(30, "loop")
		expectGivenUp()
	})

	It("gives up sooner at the memory limit", func() {
		const limit = 100_000
		start(limit)
		layer(9, "loop", "loop", "x-message-ttl", 100)
		publish(1, "loop")
		for range 10 {
			r.wait(100 * time.Millisecond)
			Expect(r.Memory()).To(BeNumerically("<", 2*limit))
		}
		expectGivenUp()
	})

	It("makes every copy of a small loop", func() {
		layer(5, "loop", "loop", "x-message-ttl", 100)
		publish(1, "loop")
		r.wait(time.Second)
		Expect(r.notesOf(history.DeadLettered)).To(HaveLen(5*4 + 5*4*3 + 5*4*3*2 + 5*4*3*2*1))
		Expect(warnings).To(BeEmpty())
	})

	It("loses none that reach each queue once, even at the memory limit", func() {
		start(1000)
		layer(1, "first", "second", "x-message-ttl", 100)
		layer(100, "second", "", "x-message-ttl", 100, "x-dead-letter-routing-key", "q")
		c.declare("q")
		publish(1, "first")
		r.wait(time.Second)
		Expect(r.bodies("q")).To(HaveLen(100))
	})
})
