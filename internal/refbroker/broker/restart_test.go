package broker_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker"
)

var _ = Describe("the disk", func() {
	const sync = 5 * time.Millisecond
	var r *rig
	var c *client
	start := func(config broker.Config) {
		config.DiskSync = sync
		r = newRig(config)
		c = r.connect()
		c.declare("q")
	}
	BeforeEach(func() { start(broker.Config{}) })

	It("holds back the confirm of a persistent message, which a later one may not cover", func() {
		c.do(&wire.ConfirmSelect{})
		c.publish("q", "persistent")
		c.publishWith("q", "transient", wire.Properties{})
		Expect(next[*wire.BasicAck](c)).To(Equal(&wire.BasicAck{DeliveryTag: 2}))
		Expect(r.Busy()).To(BeTrue())

		r.wait(sync - 1)
		Expect(c.inbox).To(BeEmpty())
		r.wait(1)
		Expect(next[*wire.BasicAck](c)).To(Equal(&wire.BasicAck{DeliveryTag: 1}))
		Expect(r.Busy()).To(BeFalse())
	})

	It("holds back commit-ok", func() {
		c.do(&wire.TxSelect{})
		c.publish("q", "m")
		c.send(&wire.TxCommit{})
		Expect(c.inbox).To(BeEmpty())
		r.wait(sync)
		Expect(c.received()).To(Equal([]string{"tx.commit-ok"}))
	})

	It("loses in a crash what is not synced, and brings back what was unacked", func() {
		c.publish("q", "acked", "unacked", "ready")
		r.wait(sync)
		c.send(&wire.BasicAck{DeliveryTag: c.get("q").DeliveryTag})
		c.get("q")
		c.publish("q", "unsynced")

		r.Crash()
		Expect(c.aborted).To(BeTrue())
		refused := new(socket)
		r.Accept(refused, broker.Peer{})
		Expect(refused.aborted).To(BeTrue())
		r.Start()
		Expect(r.bodies("q")).To(Equal([]string{"unacked", "ready"}))
		Expect(r.notesOf(history.Dropped)).To(HaveExactElements(HaveField("Reason", history.ReasonNotSynced)))
	})

	It("keeps, under latitude, any start of what is not synced", func() {
		survivors := map[int]bool{}
		for seed := range uint64(40) {
			start(broker.Config{Seed: seed, Latitude: true})
			sent := []string{"m1", "m2", "m3"}
			c.publish("q", sent...)
			r.Crash()
			kept := r.bodies("q")
			Expect(kept).To(HaveExactElements(sent[:len(kept)]))
			survivors[len(kept)] = true
		}
		Expect(survivors).To(HaveLen(4))
	})

	It("keeps across a clean stop only what is durable", func() {
		c.declare("quorum", quorum()...)
		c.do(&wire.QueueDeclare{Queue: "transient"})
		for _, name := range []string{"q", "quorum", "transient"} {
			c.publish(name, "persistent")
			c.publishWith(name, "transient", wire.Properties{})
		}

		r.Shutdown()
		Expect(closeCode(c.taken()[0].Method)).To(Equal("connection 320"))
		Expect(c.closed).To(BeTrue())
		r.Start()
		Expect(r.Queues()).To(HaveLen(2))
		Expect(r.bodies("q")).To(Equal([]string{"persistent"}))
		Expect(r.bodies("quorum")).To(Equal([]string{"persistent", "transient"}))
	})

	It("expires at the start what fell due while it was down", func() {
		c.declare("short", deadLettersTo("q", "x-message-ttl", 100)...)
		c.publish("short", "m")
		r.Shutdown()
		r.wait(time.Second)
		Expect(r.bodies("q")).To(BeEmpty())
		r.Start()
		Expect(r.bodies("q")).To(Equal([]string{"m"}))
	})
})
