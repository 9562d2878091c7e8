package execute_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario/execute"
	"github.com/conform/conform/internal/testkit"
)

func run(text string) execute.Result {
	GinkgoHelper()
	result := execute.Run(context.Background(), testkit.Reference, testkit.Parse(text), execute.Options{})
	Expect(result.Err).NotTo(HaveOccurred())
	return result
}

func passes(text string) execute.Result {
	GinkgoHelper()
	result := run(text)
	Expect(result.Failure).To(BeNil())
	return result
}

const blockedHead = `steps:
- declare-queue: {queue: dead}
- declare-queue: {queue: work, args: {x-dead-letter-exchange: "", x-dead-letter-routing-key: dead}}
- consume: {queue: dead}
- publish: {key: work, body: slow, expiration: "3000"}
- publish: {key: work, body: quick, expiration: "300"}
- expect: {nothing: 2999ms}
- expect: {body: slow}
- expect: {body: quick, not-before: 3s, not-after: 3s, properties: {headers: {x-first-death-queue: work}}}
- measure: {name: quick, what: delay, body: quick}
`

var _ = Describe("a script", func() {
	It("sees a short TTL wait behind a long one, to the millisecond", func() {
		Expect(passes(blockedHead).Figures).To(Equal([]check.Figure{{Name: "quick", Value: "3000 ms"}}))
	})

	DescribeTable("compares what an expectation spells out as zero", func(expect, check string) {
		const steps = "steps:\n- declare-queue: {queue: q}\n- publish: {key: q}\n- get: {queue: q, answer: reject-requeue}\n- expect: {body: m1}\n- get: {queue: q}\n"
		passes(steps + "- expect: {method: basic.get-ok}")
		Expect(run(steps + "- expect: " + expect).Failure).To(HaveField("Check", check))
	},
		Entry(nil, "{method: {basic.get-ok: {redelivered: false}}}", "expect/redelivered"),
		Entry(nil, `{body: ""}`, "expect/body"),
	)

	It("gives the same figures at a larger scale", func() {
		result := execute.Run(context.Background(), testkit.Reference, testkit.Parse(blockedHead), execute.Options{Scale: 3})
		Expect(result.Failure).To(BeNil())
		Expect(result.Elapsed).To(Equal(9 * time.Second))
		Expect(result.Figures[0].Value).To(Equal("3000 ms"))
	})

	It("lets an hour of TTLs pass on the virtual clock", func() {
		Expect(passes(`steps:
- declare-queue: {queue: dead}
- declare-queue: {queue: work, args: {x-message-ttl: 3600000, x-dead-letter-exchange: "", x-dead-letter-routing-key: dead}}
- consume: {queue: dead}
- publish: {key: work}
- expect: {body: m1}`).Elapsed).To(Equal(time.Hour))
	})

	It("measures rates, times and positions", func() {
		Expect(passes(`network: {latency: 5ms}
steps:
- declare-queue: {queue: q}
- confirm
- {publish: {key: q, window: 4}, repeat: 20}
- expect: {confirmed: {acked: 20}}
- qos: {prefetch: 1}
- mark
- consume: {queue: q, answers: [ack]}
- await: {count: 20, of: acks}
- measure: {name: rate, what: rate}
- measure: {name: time, what: elapsed, of: acks}
- measure: {name: place, what: position, body: m7}
- measure: {name: again, of: redeliveries}`).Figures).To(Equal([]check.Figure{
			{Name: "rate", Value: "100 msg/s"}, {Name: "time", Value: "200 ms"}, {Name: "place", Value: "7"}, {Name: "again", Value: "0"},
		}))
	})

	It("has consumers work in turn or side by side, and fail on poison for some laps", func() {
		Expect(passes(`steps:
- declare-queue: {queue: a}
- declare-queue: {queue: b}
- {publish: {key: a}, repeat: 4}
- {publish: {key: b}, repeat: 4}
- consume: {queue: a, answers: [ack], work: 10ms}
- consume: {queue: b, answers: [ack], work: 10ms, parallel: true, poison: {every: 4, laps: 2}}
- await: {count: 8, of: acks}
- measure: {name: a, what: elapsed, of: acks, consumer: a}
- measure: {name: b, what: elapsed, of: acks, consumer: b}
- measure: {name: laps, of: redeliveries, body: m8}`).Figures).To(Equal([]check.Figure{
			{Name: "a", Value: "40 ms"}, {Name: "b", Value: "30 ms"}, {Name: "laps", Value: "2"},
		}))
	})

	It("lets captured names and tags stand for the ones that the broker makes up now", func() {
		passes(`steps:
- send: {method: {queue.declare: {exclusive: true}}}
- expect: {method: {queue.declare-ok: {queue: amq.gen-old}}, exact: true}
- send: {method: {basic.consume: {queue: amq.gen-old}}}
- expect: {method: {basic.consume-ok: {consumer-tag: amq.ctag-old}}, exact: true}
- send: {method: {basic.publish: {routing-key: amq.gen-old}}, body: hello}
- expect: {method: {basic.deliver: {consumer-tag: amq.ctag-old, delivery-tag: 41, routing-key: amq.gen-old}}, body: hello, exact: true}
- send: {method: {basic.ack: {delivery-tag: 41}}}
- send: {method: {basic.cancel: {consumer-tag: amq.ctag-old}}}
- close-channel
- expect: {queue: {name: amq.gen-old, ready: 0, consumers: 0}}`)
	})

	It("takes confirms however they are grouped", func() {
		passes(`latitude: true
steps:
- declare-queue: {queue: q, args: {x-max-length: 3, x-overflow: reject-publish}}
- confirm
- {publish: {key: q}, repeat: 5}
- expect: {method: {basic.nack: {delivery-tag: 4}}}
- expect: {method: {basic.ack: {delivery-tag: 3, multiple: true}}}
- expect: {method: {basic.nack: {delivery-tag: 5, multiple: true}}}`)
	})

	It("reconnects after a fault, with confirms selected again", func() {
		passes(`faults: [{do: reset, after: basic.publish}]
steps:
- declare-queue: {queue: q}
- confirm
- publish: {key: q}
- expect: {closed: true}
- publish: {key: q}
- expect: {confirmed: {acked: 1}}`)
	})

	It("sends heartbeats while it waits", func() {
		passes(`steps:
- connect: {heartbeat: 1s}
- declare-queue: {queue: q, exclusive: true}
- wait: 1m
- expect: {queue: {name: q, ready: 0}}`)
	})

	It("creates what exists beforehand", func() {
		passes(`existing:
  queues: [{name: q, durable: true}]
  bindings: [{source: amq.topic, destination: q, key: "a.*"}]
  policies: [{name: short, pattern: q, definition: {max-length: 1}}]
steps:
- declare-queue: {queue: q}
- {publish: {exchange: amq.topic, key: a.b}, repeat: 2}
- get: {queue: q}
- expect: {method: {basic.get-ok: {exchange: amq.topic}}, body: m2}`)
	})
})

var _ = DescribeTable("a script stops at its first difference",
	func(last, check, got string) {
		failure := run("steps:\n- declare-queue: {queue: q}\n- consume: {queue: q}\n- publish: {key: q, type: t}\n- " + last + "\n- mark").Failure
		Expect(failure).NotTo(BeNil())
		Expect(failure.Check).To(Equal(check))
		Expect(failure.Got).To(ContainSubstring(got))
	},
	Entry("another body", "expect: {body: m2}", "expect/body", `routing-key="q" type="t" body="m1"`),
	Entry("another flag", "expect: {delivery: {redelivered: true}}", "expect/redelivered", "basic.deliver"),
	Entry("a property too many", "expect: {body: m1, exact: true}", "expect/type", `type="t"`),
	Entry("nothing for that consumer", "expect: {delivery: {consumer: other}}", "expect/missing", "nothing"),
	Entry("something in a silence", "expect: {nothing: 1s}", "expect/extra", "m1"),
	Entry("too early", "expect: {body: m1, not-before: 1s}", "expect/too-early", "after 0s"),
	Entry("another count", "expect: {queue: {name: q, ready: 1}}", "expect/queue", "with 0 ready"),
	Entry("too few events", "await: {count: 2}", "await/deliveries", "1 deliveries"),
	Entry("a figure out of bounds", "await: {}\n- measure: {name: n, at-least: 2}", "figure-in-bounds", "1"),
	Entry("a close that nothing expects", "purge: {queue: absent}", "unexpected-close", "no queue 'absent'"),
	Entry("a close in place of a reply", "purge: {queue: absent}\n- expect: {method: {queue.purge-ok: {}}}", "expect/unexpected-close", "404"),
)

var _ = It("reports a fault that never fired", func() {
	Expect(run("faults: [{do: reset, after: basic.ack}]\nsteps: [confirm]").Failure.Check).To(Equal("fault-never-fired"))
})
