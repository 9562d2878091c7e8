package explain_test

import (
	"context"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/scenario/execute"
	"github.com/conform/conform/internal/scenario/explain"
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
	Expect(result.Failure).To(BeNil())
	for _, line := range explain.History(result.History, simulated.Prefix) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

const (
	plainQueue = "declare-queue: {queue: q}"
	publish    = "publish: {key: q}"
	headOnly   = " (only the head of a queue expires)"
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
	}, "0 ms  m1 in q: rejected, and dropped: dead-letter exchange does not exist"),
	Entry("of unroutable messages, with their text kept inert", "", []string{`publish: {key: q, body: "\e[2J"}`, "publish: {key: q, mandatory: true}"},
		`0 ms  \x1b[2J: dropped: no queue is bound for it`,
		"0 ms  m2: returned to its publisher: no queue is bound for it"),
	Entry("of a full queue, cut short", "", []string{
		"declare-queue: {queue: q, args: {x-max-length: 1, x-overflow: reject-publish}}", publish + ", repeat: 10, every: 1ms",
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

var _ = Describe("there is nothing to explain", func() {
	It("when messages take only their latency", func() {
		Expect(explained("network: {latency: 50ms}", true, plainQueue, "consume: {queue: q, answers: [ack]}", publish+", repeat: 5", "wait: 1s")).To(BeEmpty())
	})

	It("without the broker's notes", func() {
		Expect(explained("", false, "publish: {key: q, mandatory: true}")).To(BeEmpty())
	})
})
