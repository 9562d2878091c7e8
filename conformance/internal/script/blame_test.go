package script_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/conformance/internal/script"
	"github.com/conform/conform/internal/amqp/wire"
)

var _ = Describe("a failure", func() {
	It("shows the request that was refused, though it only looked", func() {
		failed := failure(reference, func(t *script.T) {
			ch := t.Channel()
			ch.Put(ch.Queue("q"), "m1")
			ch.Count(t.Name("missing"), 1)
		})
		Expect(failed.Sent).To(And(ContainSubstring("queue.declare"), ContainSubstring("missing"), ContainSubstring("passive")))
	})

	It("shows a refused publish, and not the round trip behind it", func() {
		failed := failure(reference, func(t *script.T) {
			ch := t.Channel()
			ch.Publish(t.Name("missing"), "key", "m1")
			ch.Fence()
		})
		Expect(failed.Sent).To(ContainSubstring("basic.publish"))
	})

	It("shows a close that came on another channel than the one waited on", func() {
		failed := failure(reference, func(t *script.T) {
			ch := t.Channel()
			consumer, other := ch.Consume(ch.Queue("q"), "c1"), ch.Sibling()
			other.Send(&wire.BasicAck{DeliveryTag: 7})
			consumer.CancelledByBroker()
		})
		Expect(failed).To(And(HaveField("Got", ContainSubstring("channel.close 406")), HaveField("Sent", ContainSubstring("basic.ack"))))
	})
})
