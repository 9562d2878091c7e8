package broker_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
)

// No server with these rules could be run, so they rest on these tests rather than on a comparison.
var _ = Describe("the rabbitmq-4.3 profile", func() {
	var r *rig
	var c *client
	BeforeEach(func() {
		r = rigFor("rabbitmq-4.3")
		c = r.connect()
		c.declare("dead")
	})
	withPriority := func(priority uint8) wire.Properties {
		return wire.Properties{Priority: priority, Blank: wire.FlagPriority}
	}

	DescribeTable("refuses what 4.2 still accepts", func(want string, request wire.Method) {
		older := rigFor("rabbitmq-4.2").connect()
		older.declare("dead")
		older.do(request)
		Expect(closeCode(c.call(request))).To(Equal(want))
	},
		Entry("a transient queue", "connection 541", &wire.QueueDeclare{Queue: "q"}),
		Entry("queue version 1", "channel 406", queueDeclare("q", "x-queue-version", 1)),
		Entry("a master locator", "connection 541", queueDeclare("q", "x-queue-master-locator", "random")),
		Entry("a consumer timeout on a classic queue", "channel 406", queueDeclare("q", "x-consumer-timeout", 1000)),
		Entry("three hashes in a topic binding", "channel 406", &wire.QueueBind{Queue: "dead", Exchange: "amq.topic", RoutingKey: "#.a.#.#"}),
	)

	DescribeTable("answers", func(want string, request wire.Method) { Expect(closeCode(c.call(request))).To(Equal(want)) },
		Entry("a transient quorum queue as deprecated", "connection 541", &wire.QueueDeclare{Queue: "q", Arguments: wire.NewTable(quorum()...)}),
		Entry("a transient redeclare of a durable queue as unequal", "channel 406", &wire.QueueDeclare{Queue: "dead"}),
		Entry("a transient exclusive queue", "queue.declare-ok", &wire.QueueDeclare{Queue: "q", Exclusive: true}),
		Entry("two hashes in a topic binding", "queue.bind-ok", &wire.QueueBind{Queue: "dead", Exchange: "amq.topic", RoutingKey: "#.a.#"}),
	)

	It("accepts any queue mode, and compares it on a redeclare", func() {
		c.declare("q", "x-queue-mode", "junk")
		Expect(closeCode(c.call(queueDeclare("q", "x-queue-mode", "lazy")))).To(Equal("channel 406"))
	})

	It("applies a global prefetch to each consumer, even of a quorum queue", func() {
		c.declare("q", quorum()...)
		c.do(&wire.BasicQos{PrefetchCount: 1, Global: true})
		c.do(&wire.BasicConsume{Queue: "q"})
		c.do(&wire.BasicConsume{Queue: "q"})
		c.publish("q", "m1", "m2", "m3")
		Expect(c.received()).To(Equal([]string{"m1", "m2"}))
	})

	It("needs some permission for a passive declare", func() {
		Expect(r.Load(topology.Topology{Access: topology.Access{Permissions: []topology.Permission{{User: "guest", Read: "^d"}}}})).To(Succeed())
		limited := r.connect()
		limited.count("dead")
		Expect(closeCode(limited.call(&wire.ExchangeDeclare{Exchange: "amq.topic", Passive: true}))).To(Equal("channel 403"))
	})

	Describe("in a quorum queue", func() {
		It("counts properties against a limit in bytes, also after a purge", func() {
			c.declare("q", quorum("x-max-length-bytes", 20)...)
			c.do(&wire.QueuePurge{Queue: "q"})
			c.publishWith("q", "m1", wire.Properties{AppID: "ten bytes."})
			c.publishWith("q", "m2", wire.Properties{AppID: "ten bytes."})
			c.consume("c", 0)
			Expect(c.received()).To(Equal([]string{"m2"}))
		})

		It("counts the expiration that a dead letter was published with", func() {
			c.declare("q", quorum("x-max-length-bytes", 11)...)
			c.declare("source", "x-max-length", 0, "x-dead-letter-exchange", "", "x-dead-letter-routing-key", "q")
			c.publishWith("source", "m1", wire.Properties{Expiration: "360000"})
			c.publishWith("source", "m2", wire.Properties{Expiration: "3600000"})
			Expect(r.bodies("q")).To(BeEmpty())
			c.publishWith("source", "m3", wire.Properties{Expiration: "360000"})
			Expect(r.bodies("q")).To(Equal([]string{"m3"}))
		})

		It("delivers strictly by priority, capped at 31, with 4 for none", func() {
			c.declare("q", quorum()...)
			c.publishWith("q", "0", withPriority(0))
			c.publishWith("q", "3", withPriority(3))
			c.publish("q", "none")
			c.publishWith("q", "4", withPriority(4))
			c.publishWith("q", "5", withPriority(5))
			c.publishWith("q", "31", withPriority(31))
			c.publishWith("q", "200", withPriority(200))
			c.consume("c", 0)
			Expect(c.received()).To(Equal([]string{"31", "200", "5", "none", "4", "3", "0"}))
		})

		It("requeues ahead of every priority, even without a delivery limit", func() {
			c.declare("q", quorum("x-delivery-limit", -1)...)
			c.publishWith("q", "low", withPriority(0))
			held := c.get("q")
			c.publishWith("q", "high", withPriority(31))
			c.send(&wire.BasicNack{DeliveryTag: held.DeliveryTag, Requeue: true})
			Expect(r.bodies("q")).To(Equal([]string{"low", "high"}))
		})

		reject := func(tag uint64) { c.send(&wire.BasicReject{DeliveryTag: tag, Requeue: true}) }
		nack := func(tag uint64) { c.send(&wire.BasicNack{DeliveryTag: tag, Requeue: true}) }
		recoverAll := func(uint64) { c.do(&wire.BasicRecover{Requeue: true}) }
		closeChannel := func(uint64) { c.do(&wire.ChannelClose{}); c.do(&wire.ChannelOpen{}) }
		loseConnection := func(uint64) { c.conn.Lost(); c = r.connect() }
		timeOut := func(uint64) {
			r.wait(30 * time.Minute)
			next[*wire.ChannelClose](c)
			c = r.connect()
		}

		DescribeTable("counts a failed return toward the limit", func(giveBack func(uint64)) {
			c.declare("q", quorum(deadLettersTo("dead", "x-delivery-limit", 1)...)...)
			c.publish("q", "m")
			giveBack(c.get("q").DeliveryTag)
			again := c.get("q")
			Expect(again.Redelivered).To(BeTrue())
			Expect(again.Headers).To(Equal(wire.NewTable("x-acquired-count", 1, "x-delivery-count", 1)))
			giveBack(again.DeliveryTag)
			Expect(c.get("dead").Headers).To(ContainElement(wire.Field{Key: "x-last-death-reason", Value: "delivery_limit"}))
		}, Entry("reject", reject), Entry("channel close", closeChannel), Entry("connection loss", loseConnection))

		DescribeTable("lets any other return loop for ever", func(giveBack func(uint64)) {
			c.declare("q", quorum("x-delivery-limit", 1)...)
			c.publish("q", "m")
			for range 30 {
				giveBack(c.get("q").DeliveryTag)
			}
			Expect(c.get("q").Headers).To(Equal(wire.NewTable("x-acquired-count", 30)))
		}, Entry("nack", nack), Entry("recover", recoverAll), Entry("consumer timeout", timeOut))

		DescribeTable("allows so many failures", func(failures, left int, arguments ...any) {
			c.declare("q", quorum(arguments...)...)
			c.publish("q", "m")
			for range failures {
				reject(c.get("q").DeliveryTag)
			}
			Expect(c.count("q")).To(Equal(left))
		}, Entry("20 by default", 20, 1), Entry("not 21", 21, 0), Entry("any number if the limit is negative", 50, 1, "x-delivery-limit", -5))

		It("carries the failure of a reject into the next queue's limit, and none for a nack", func() {
			c.declare("next", quorum("x-delivery-limit", 1)...)
			c.declare("q", quorum(deadLettersTo("next")...)...)
			c.publish("q", "rejected", "nacked")
			c.send(&wire.BasicReject{DeliveryTag: c.get("q").DeliveryTag})
			c.send(&wire.BasicNack{DeliveryTag: c.get("q").DeliveryTag})

			rejected, nacked := c.get("next"), c.get("next")
			Expect(rejected.Redelivered).To(BeTrue())
			Expect(rejected.Headers).To(ContainElement(wire.Field{Key: "x-delivery-count", Value: int64(1)}))
			Expect(nacked.Redelivered).To(BeFalse())
			reject(rejected.DeliveryTag)
			reject(nacked.DeliveryTag)
			Expect(r.bodies("next")).To(Equal([]string{"nacked"}))
		})

		It("expires the head of the returns and of each level, and nothing behind them", func() {
			c.declare("q", quorum()...)
			c.publishWith("q", "returned", wire.Properties{Expiration: "100"})
			held := c.get("q")
			c.publishWith("q", "high", withPriority(9))
			c.publishWith("q", "behind", wire.Properties{Priority: 9, Expiration: "100"})
			c.publishWith("q", "low", wire.Properties{Priority: 1, Expiration: "200"})
			nack(held.DeliveryTag)
			r.wait(100 * time.Millisecond)
			Expect(r.bodies("q")).To(Equal([]string{"high", "behind", "low"}))
			r.wait(100 * time.Millisecond)
			Expect(r.bodies("q")).To(Equal([]string{"high", "behind"}))
		})

		It("drops whatever would be delivered next when it overflows", func() {
			c.declare("q", quorum(deadLettersTo("dead", "x-max-length", 2)...)...)
			c.publishWith("q", "returned", withPriority(0))
			held := c.get("q")
			c.publishWith("q", "low", withPriority(1))
			c.publishWith("q", "high", withPriority(9))
			nack(held.DeliveryTag)
			c.publishWith("q", "middle", withPriority(5))
			Expect(r.bodies("dead")).To(Equal([]string{"returned", "high"}))
		})

		Describe("delayed retry", func() {
			const kind, least = "x-delayed-retry-type", "x-delayed-retry-min"
			// delayOf steps by 100 ms until the returned message is ready again.
			delayOf := func(giveBack func(uint64)) (milliseconds int) {
				for giveBack(c.get("q").DeliveryTag); c.count("q") == 0; milliseconds += 100 {
					r.wait(100 * time.Millisecond)
				}
				return milliseconds
			}

			DescribeTable("delays", func(arguments []any, afterReject, afterNack int) {
				c.declare("q", arguments...)
				c.publish("q", "m")
				Expect([]int{delayOf(reject), delayOf(nack)}).To(Equal([]int{afterReject, afterNack}))
			},
				Entry("every return", quorum(kind, "all", least, 200), 200, 200),
				Entry("failed ones", quorum(kind, "failed", least, 200), 200, 0),
				Entry("the others", quorum(kind, "returned", least, 200), 0, 200),
				Entry("nothing by default", quorum(least, 200), 0, 0),
				Entry("nothing if disabled", quorum(kind, "disabled", least, 200), 0, 0),
				Entry("nothing for an unknown type", quorum(kind, "junk", least, 200), 0, 0),
				Entry("nothing without a minimum", quorum(kind, "all"), 0, 0),
				Entry("nothing for a minimum of 0", quorum(kind, "all", least, 0), 0, 0),
				Entry("nothing for a minimum that is text", quorum(kind, "all", least, "200"), 0, 0),
			)

			It("grows with failures alone, up to the maximum", func() {
				c.declare("q", quorum(kind, "all", least, 200, "x-delayed-retry-max", 500)...)
				c.publish("q", "m")
				Expect([]int{delayOf(nack), delayOf(nack), delayOf(reject), delayOf(reject), delayOf(nack), delayOf(reject)}).
					To(Equal([]int{200, 200, 200, 400, 400, 500}))
			})

			It("takes the minimum as the maximum by default", func() {
				c.declare("q", quorum(kind, "all", least, 200)...)
				c.publish("q", "m")
				Expect([]int{delayOf(reject), delayOf(reject)}).To(Equal([]int{200, 200}))
			})

			It("puts a message that is due among the returns", func() {
				c.declare("q", quorum(kind, "all", least, 200)...)
				c.publish("q", "m1", "m2")
				nack(c.get("q").DeliveryTag)
				r.wait(time.Second)
				Expect(r.bodies("q")).To(Equal([]string{"m1", "m2"}))
			})

			It("counts a delayed message toward the length limit and in a purge", func() {
				c.declare("q", quorum(kind, "all", least, 200, "x-max-length", 2)...)
				c.publish("q", "m1", "m2")
				nack(c.get("q").DeliveryTag)
				c.publish("q", "m3")
				Expect(r.bodies("q")).To(Equal([]string{"m3"}))
				Expect(c.do(&wire.QueuePurge{Queue: "q"})).To(HaveField("MessageCount", BeEquivalentTo(2)))
				r.wait(time.Second)
				Expect(c.count("q")).To(BeZero())
			})
		})

		Describe("consumer timeout", func() {
			policy := func(milliseconds int) {
				Expect(r.Load(topology.Topology{Policies: []topology.Policy{
					{Name: "p", Pattern: "^q$", Definition: wire.NewTable("consumer-timeout", milliseconds)},
				}})).To(Succeed())
			}
			timeout := func(milliseconds int) []any { return []any{"x-consumer-timeout", milliseconds} }

			DescribeTable("comes from", func(want time.Duration, onConsumer, onQueue []any, inPolicy int) {
				if inPolicy > 0 {
					policy(inPolicy)
				}
				c.declare("q", quorum(onQueue...)...)
				c.consume("c", 0, onConsumer...)
				c.publish("q", "m")
				r.wait(want - 1)
				Expect(c.received()).To(Equal([]string{"m"}))
				r.wait(1)
				Expect(c.received()).To(Equal([]string{"basic.cancel"}))
			},
				Entry("the consumer first", 3*time.Second, timeout(3000), timeout(1000), 2000),
				Entry("the queue if that is less than the policy", time.Second, nil, timeout(1000), 2000),
				Entry("the policy if that is less", 2*time.Second, nil, timeout(5000), 2000),
				Entry("the default", 30*time.Minute, nil, nil, 0),
			)

			It("returns only what is overdue, and starves the consumer until it has settled that", func() {
				c.declare("q", quorum(timeout(1000)...)...)
				c.consume("c", 0)
				c.publish("q", "m1")
				r.wait(600 * time.Millisecond)
				c.publish("q", "m2")
				r.wait(400 * time.Millisecond)
				c.publish("q", "m3")
				c.send(&wire.BasicAck{DeliveryTag: 2})
				Expect(c.received()).To(Equal([]string{"m1", "m2", "basic.cancel"}))
				Expect(r.bodies("q")).To(Equal([]string{"m1", "m3"}))

				c.send(&wire.BasicAck{DeliveryTag: 1})
				Expect(c.received()).To(Equal([]string{"m1", "m3"}))
			})

			It("removes a consumer that answers with cancel-ok", func() {
				c.declare("q", quorum(timeout(1000)...)...)
				c.consume("c", 0)
				c.publish("q", "m")
				r.wait(time.Second)
				c.taken()
				c.send(&wire.BasicCancelOk{ConsumerTag: "c"}, &wire.BasicAck{DeliveryTag: 1})
				Expect(c.inbox).To(BeEmpty())
				Expect(c.do(&wire.QueueDeclare{Queue: "q", Passive: true})).To(Equal(&wire.QueueDeclareOk{Queue: "q", MessageCount: 1}))
			})

			It("hands a single active consumer's messages to the next", func() {
				c.declare("q", quorum("x-single-active-consumer", true, "x-consumer-timeout", 1000)...)
				other := r.connect()
				c.consume("c", 0)
				other.consume("c", 0)
				c.publish("q", "m")
				r.wait(time.Second)
				Expect(other.received()).To(Equal([]string{"m"}))
			})

			It("closes the channel of a client that cannot be told of a cancel", func() {
				plain := guest
				plain.noCapabilities = true
				c = r.connectAs(plain)
				c.declare("q", quorum(timeout(1000)...)...)
				c.publish("q", "m")
				c.consume("c", 0)
				r.wait(time.Second)
				Expect(closeCode(c.taken()[1].Method)).To(Equal("channel 406"))
				Expect(r.bodies("q")).To(Equal([]string{"m"}))
			})

			It("leaves classic queues alone", func() {
				c.publish("dead", "m")
				c.get("dead")
				r.wait(24 * time.Hour)
				Expect(c.inbox).To(BeEmpty())
			})
		})
	})
})
