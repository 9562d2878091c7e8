package explain_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/judge/defects"
	"github.com/conform/conform/internal/refbroker/explain"
	"github.com/conform/conform/internal/scenario/execute"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/target/simulated"
	"github.com/conform/conform/internal/testkit/seeded"
)

func TestExplain(t *testing.T) {
	seeded.RunSpecs(t, "explain")
}

// explained runs a script, given as its top-level fields and its steps.
func explained(top string, notes bool, steps ...string) (lines []string) {
	GinkgoHelper()
	s, err := file.Parse("test", []byte("version: 1\n"+top+"\nsteps:\n  - {"+strings.Join(steps, "}\n  - {")+"}\n"))
	Expect(err).NotTo(HaveOccurred())
	result := execute.Run(context.Background(), simulated.New(simulated.Options{}), s, execute.Options{Notes: notes})
	Expect(result.Err).NotTo(HaveOccurred())
	if result.Failure != nil {
		Expect(result.Failure.Check).To(Equal("unexpected-close"), result.Failure.Message)
	}
	for _, line := range explain.History(result.History, simulated.Prefix, defects.Words(profile.Default().Release)) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

const (
	plainQueue  = "declare-queue: {queue: q}"
	publish     = "publish: {key: q}"
	consume     = "consume: {queue: q}"
	atLeastOnce = "declare-queue: {queue: q, args: {x-queue-type: quorum, x-message-ttl: 10, x-overflow: reject-publish, x-dead-letter-strategy: at-least-once, "
	headOnly    = " (only the head of a queue expires)"
)

var _ = DescribeTable("an explanation", func(top string, steps []string, want ...string) {
	Expect(explained(top, true, steps...)).To(Equal(want))
},
	Entry("of a short TTL behind a long one", "", []string{
		plainQueue, `publish: {key: q, expiration: "3000"}`, `publish: {key: q, expiration: "300"}`, "wait: 4s",
	},
		"3000 ms  m1 in q: expired, and dropped: the queue has no dead-letter exchange",
		"3000 ms  m2 in q: due at 300 ms, held behind m1 until 3000 ms"+headOnly,
		"3000 ms  m2 in q: expired, and dropped: the queue has no dead-letter exchange"),
	Entry("of one that is still stuck", "", []string{plainQueue, publish, `publish: {key: q, expiration: "300"}`, "wait: 1s"},
		"1000 ms  m2 in q: due at 300 ms, still held behind m1"+headOnly),
	Entry("of one that a consumer held past its TTL", "", []string{
		plainQueue, `publish: {key: q, expiration: "300"}`, "get: {queue: q}", "wait: 1s", "nack: {requeue: true}", "wait: 1s",
	},
		"1000 ms  m1 in q: requeued: nacked",
		"1000 ms  m1 in q: due at 300 ms, unacked until 1000 ms (a message does not expire while a consumer holds it)",
		"1000 ms  m1 in q: expired, and dropped: the queue has no dead-letter exchange"),
	Entry("of a dead-letter loop", "", []string{
		`declare-queue: {queue: q, args: {x-message-ttl: 100, x-dead-letter-exchange: ""}}`, publish, "wait: 1s",
	}, "100 ms  m1 in q: expired, and dropped: dead-letter loop (it has been in q before, and was not rejected since)"),
	Entry("of a missing dead-letter exchange", "", []string{
		"declare-queue: {queue: q, args: {x-dead-letter-exchange: typo}}", publish, "get: {queue: q, answer: reject}",
	}, "0 ms  m1 in q: rejected, and dropped: dead-letter exchange does not exist (there is no exchange \"typo\")"),
	Entry("of unroutable messages, with their text kept inert", "", []string{`publish: {key: q, body: "\e[2J"}`, "publish: {key: q, mandatory: true}"},
		`0 ms  \x1b[2J: dropped: no queue is bound for it (there is no queue "q")`,
		`0 ms  m2: returned to its publisher: no queue is bound for it (there is no queue "q")`),
	Entry("of a full queue, cut short", "", []string{
		"declare-queue: {queue: q, args: {x-max-length: 1, x-overflow: reject-publish}}", "confirm: {}", publish + ", repeat: 10, every: 1ms",
	},
		"1 ms  m2 in q: refused: the queue is at its length limit",
		"2 ms  m3 in q: refused: the queue is at its length limit",
		"3 ms  m4 in q: refused: the queue is at its length limit",
		"4 ms  6 more in q: refused: the queue is at its length limit, up to 9 ms"),
	Entry("of a queue that expired", "", []string{"declare-queue: {queue: q, args: {x-expires: 500}}", publish, "wait: 1s"},
		"500 ms  m1 in q: dropped: the queue was deleted",
		"500 ms  q: deleted with its messages, none of them dead-lettered: unused for longer than x-expires"),
	Entry("of waits for a consumer, and for its ack", "", []string{
		plainQueue, "qos: {prefetch: 1}", publish, "wait: 1s", "consume: {queue: q}", publish, "wait: 1s", "ack: {}", "wait: 1s",
	},
		"1000 ms  m1 in q: reached main 1000 ms after it entered the queue: the queue had no consumer until 1000 ms",
		"2000 ms  m2 in q: reached main 1000 ms after it entered the queue: no consumer had room (1 consumer with 1 unacked)",
		"3000 ms  q: 1 message is still unacked, which no other consumer gets until that channel settles or ends"),
	Entry("of an alarm", "faults: [{do: alarm, for: 2s}]", []string{plainQueue, publish, "wait: 3s"},
		"0 ms  main: blocked, as the broker is low on memory: it reads nothing more from this connection, not even acks, until the alarm ends",
		"2000 ms  m1 in q: reached the broker 2000 ms after it was published: the broker reads nothing from a publisher during a resource alarm"),
	Entry("of a stall", "faults: [{do: stall, inside: basic.deliver, for: 2s}]", []string{
		plainQueue, "consume: {queue: q, no-ack: true}", publish, "wait: 3s",
	}, "2000 ms  m1 in q: reached main 2000 ms after it entered the queue: held until the end of stall for 2s inside basic.deliver"),
	Entry("of a large message ahead", "network: {bandwidth: 1000000}", []string{
		plainQueue, "publish: {key: q, size: 100000}", publish, "wait: 1s",
	},
		"101 ms  m1 in q: reached the broker 100.1 ms after it was published: its 100 kB took that long on the link",
		"101 ms  m2 in q: reached the broker 100.1 ms after it was published: it was behind m1 (100 kB), and all channels of a connection share one socket"),
)

var _ = DescribeTable("an explanation names the cause", func(top string, steps []string, want ...string) {
	lines := explained(top, true, steps...)
	for _, pattern := range want {
		Expect(lines).To(ContainElement(MatchRegexp(pattern)))
	}
},
	Entry("of a consumer timeout", "", []string{
		"declare-queue: {queue: q, args: {x-consumer-timeout: 2000}}", consume, publish,
		"wait: 61s", "expect: {method: {channel.close: {reply-code: 406}}}", "wait: 1s",
	},
		"m1 in q: requeued: main had it unacked when .* 406, .* consumer timeout of 2000 ms",
		"q: 1 message is still waiting, and it has had no consumer since 60000 ms"),
	Entry("of an auto-delete after missed heartbeats", "faults: [{do: stall, connection: old, at: 1s}]", []string{
		"connect: {heartbeat: 1s}, by: old", "declare-queue: {queue: q, auto-delete: true}, by: old", consume + ", by: old", "wait: 5s", publish,
	}, `q: deleted .*auto-delete.*\(old: .*missed heartbeats`, `m1: dropped: .*there is no queue "q": it was deleted at .*auto-delete`),
	Entry("of an exclusive queue's end", "", []string{"declare-queue: {queue: q, exclusive: true}", publish, "wait: 1s", "disconnect: {}"},
		"q: deleted with its messages.*exclusive.*the client closed the connection"),
	Entry("of a letter without a route", "", []string{
		"declare-exchange: {exchange: dlx}", "declare-queue: {queue: parked}", "bind: {exchange: dlx, queue: parked, key: late}",
		atLeastOnce + "x-dead-letter-exchange: dlx, x-dead-letter-routing-key: ltae}}", publish, "wait: 10m",
	}, `^10 ms  m1 in q: expired, but cannot be dead-lettered: .*the key "ltae".*it has "late".*waits for a route`),
	Entry("of a letter for a full queue", "", []string{
		"declare-queue: {queue: full, args: {x-max-length: 1, x-overflow: reject-publish}}", "publish: {key: full}",
		atLeastOnce + `x-dead-letter-exchange: "", x-dead-letter-routing-key: full}}`, publish, "wait: 1s",
	}, "m2 in q: expired, but cannot be dead-lettered: full is at its length limit"),
	Entry("of a missing alternate exchange", "", []string{"declare-exchange: {exchange: x, args: {alternate-exchange: typo}}", "publish: {exchange: x}"},
		`m1: dropped: .*exchange "x" has no bindings, and its alternate exchange "typo" does not exist`),
	Entry("of publishes from one to a missing exchange on", "network: {latency: 5ms}", []string{plainQueue, "publish: {exchange: typo}", publish, "wait: 1s"},
		"m1: dropped: the broker refused it with 404 NOT_FOUND - no exchange 'typo'", "m2: dropped: it was published on a channel that the broker had closed"),
	Entry("of a refusal that nobody hears of", "", []string{"declare-queue: {queue: q, args: {x-max-length: 0, x-overflow: reject-publish}}", publish},
		"m1 in q: refused: .*without confirms, its publisher is not told"),
	Entry("of a rollback", "", []string{plainQueue, "tx: {}", publish, "rollback: {}"}, "m1: dropped: its transaction was not committed"),
	Entry("of a late commit, and of a missing one", "", []string{plainQueue, "tx: {}", publish, "wait: 1s", "commit: {}", publish, "wait: 1s"},
		"m1 in q: reached the broker 1000 ms after .* the commit", "m2: published at 1000 ms, and in no queue yet: its transaction has not been committed"),
	Entry("of a publish that a reset took", "faults: [{do: reset, before: basic.publish}]", []string{plainQueue, publish, "wait: 1s"},
		`m1: never reached the broker: the socket ended .*"reset before basic.publish.*without confirms`),
	Entry("of an ack that a reset took", "faults: [{do: reset, before: basic.ack}]", []string{plainQueue, "consume: {queue: q, answers: [ack]}", publish, "wait: 1s"},
		"m1 in q: requeued: main had acked it, but before the ack arrived the socket ended"),
	Entry("of a delivery that a reset took", "faults: [{do: reset, before: basic.deliver}]", []string{plainQueue, consume, publish, "wait: 1s"},
		"m1 in q: requeued: it was on its way to main when the socket ended"),
	Entry("of the same with no-ack", "faults: [{do: reset, before: basic.deliver}]", []string{plainQueue, "consume: {queue: q, no-ack: true}", publish, "wait: 1s"},
		"m1 in q: lost on its way to main, which consumes with no-ack"),
	Entry("of a double ack", "", []string{plainQueue, consume, publish + ", repeat: 2", "wait: 1s", "ack: {}", "ack: {again: true}", "wait: 1s"},
		"m2 in q: requeued: main had it unacked when .*406 PRECONDITION_FAILED - unknown delivery tag 1"),
	Entry("of a publish that is repeated for want of its confirm", "faults: [{do: reset, before: confirm}]", []string{
		plainQueue, "confirm: {}", "publish: {key: q, body: order}", "wait: 1s", "publish: {key: q, body: order}, by: again",
	}, "order in q: published again: .*its connection ended before the confirm came"),
	Entry("of a retry that fans out", "", []string{
		"declare-exchange: {exchange: x, type: fanout}", `declare-queue: {queue: wait, args: {x-message-ttl: 10, x-dead-letter-exchange: x}}`,
		`declare-queue: {queue: q, args: {x-dead-letter-exchange: "", x-dead-letter-routing-key: wait}}`, "declare-queue: {queue: mail}",
		"bind: {exchange: x, queue: q}", "bind: {exchange: x, queue: mail}", "publish: {exchange: x}", "get: {queue: q, answer: reject}", "wait: 1s",
	}, "m1 in mail: entered again: the dead letter from wait"),
	Entry("of a crash", "", []string{plainQueue, consume, publish, "wait: 1s", "crash: {}"},
		"m1 in q: requeued: main had it unacked when the broker crashed", "m1 in q: dropped: not persistent"),
	Entry("of a consumer that stands by", "", []string{
		"declare-queue: {queue: q, args: {x-single-active-consumer: true}}", "qos: {prefetch: 1}", consume, consume + ", by: idle",
		publish + ", repeat: 2", "wait: 1s", "ack: {}", "wait: 1s",
	}, "m2 in q: reached main 1000 ms .*only the single active consumer"),
	Entry("of a higher priority", "", []string{
		"declare-queue: {queue: q, args: {x-max-priority: 5}}", publish, "publish: {key: q, priority: 5}", "wait: 1s", consume, "wait: 1s",
	}, "m1 in q: .*m2 came later and went first, with priority 5"),
)

var _ = Describe("a known defect of RabbitMQ", func() {
	const (
		priorityQueue = "declare-queue: {queue: q, args: {x-max-priority: 5}}"
		urgent        = `publish: {key: q, priority: 5, expiration: "200"}`
		quorumQueue   = "declare-queue: {queue: q, args: {x-queue-type: quorum, "
	)
	defectsIn := func(steps ...string) []string {
		return slices.DeleteFunc(explained("", true, steps...), func(line string) bool { return !strings.Contains(line, "known defect") })
	}

	DescribeTable("is named where the path meets its trigger", func(want string, steps ...string) {
		Expect(defectsIn(steps...)).To(ContainElement(MatchRegexp(want)))
	},
		Entry(nil, "^200 ms  m2 in q: RabbitMQ 4.2.5 .* late-expiry.* until 3000 ms", priorityQueue, `publish: {key: q, expiration: "3000"}`, urgent, "wait: 1s"),
		Entry(nil, "late-expiry.* without end", priorityQueue, publish, urgent, "wait: 1s"),
		Entry(nil, "refused-commit", quorumQueue+"x-max-length: 1, x-overflow: reject-publish}}", "tx: {}",
			publish, "commit: {}", publish, "commit: {}", publish, "commit: {}"),
		Entry(nil, "commit-into-deleted-queue", plainQueue, "tx: {}", publish, "delete-queue: {queue: q}", "commit: {}"),
		Entry(nil, "stale-ack", plainQueue, publish, "get: {queue: q}", "delete-queue: {queue: q}", plainQueue, publish, "get: {queue: q}", "ack: {}", "wait: 1s"),
		Entry(nil, "acks-before-close", quorumQueue+"}}", publish+", repeat: 40", consume, "wait: 1s", "ack: {}, repeat: 40", "close-channel: {}"),
	)

	DescribeTable("is not named", func(steps ...string) { Expect(defectsIn(steps...)).To(BeEmpty()) },
		Entry("if the old head is due first", priorityQueue, `publish: {key: q, expiration: "100"}`, urgent, "wait: 1s"),
		Entry("on a release that has mended it", "declare-queue: {queue: q, args: {x-single-active-consumer: true}}", "qos: {prefetch: 1}",
			consume, consume+", by: standby", publish+", repeat: 3", "wait: 1s", "close-channel: {}"),
	)

	It("is in the table for each trigger that the broker notes", func() {
		Expect(defects.All).To(WithTransform(func(all []*defects.Defect) (ids []string) {
			for _, d := range all {
				ids = append(ids, d.ID)
			}
			return ids
		}, ContainElements(history.Triggers)))
	})
})

var _ = DescribeTable("a message is called by", func(fields, want string) {
	Expect(explained("", true, "publish: {key: q, "+fields+"}")).To(ConsistOf(MatchRegexp("^0 ms  " + want + ": dropped")))
},
	Entry("its message-id", `message-id: order-1, correlation-id: call-1, body: '{"order": 1}'`, "order-1"),
	Entry("its correlation-id", `correlation-id: call-1, body: '{"order": 1}'`, "call-1"),
	Entry("its body", `body: '{"order": 1}'`, `\{"order": 1\}`),
	Entry("its body without padding", `body: big, size: 1000`, "big"),
	Entry("the start of a long body, and a hash", `body: '{"type": "order.created", "version": 2, "data": {"order": 1}}'`, `\{"type": "order.created", .*\.\.\.#[0-9a-f]{4}`),
)

var _ = Describe("there is nothing to explain", func() {
	It("when messages take only their latency", func() {
		Expect(explained("network: {latency: 50ms}", true, plainQueue, "consume: {queue: q, answers: [ack]}", publish+", repeat: 5", "wait: 1s")).To(BeEmpty())
	})

	It("when equal bodies are published on purpose, to one queue or several", func() {
		Expect(explained("network: {latency: 5ms}", true, plainQueue, "declare-queue: {queue: r}", "bind: {exchange: amq.fanout, queue: q}",
			"bind: {exchange: amq.fanout, queue: r}", "confirm: {}", "publish: {exchange: amq.fanout, body: same}, repeat: 3",
			"publish: {key: q, body: same}", "publish: {key: r, body: same}", "wait: 1s", "disconnect: {abrupt: true}", "wait: 1s",
		)).To(ConsistOf(HaveSuffix("main: the socket ended without a close")))
	})

	It("without the broker's notes", func() {
		Expect(explained("", false, "publish: {key: q, mandatory: true}")).To(BeEmpty())
	})
})
