package scenarios_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"github.com/conform/conform/internal/testkit/seeded"
	"github.com/conform/conform/refbroker/brokertest"
	"github.com/conform/conform/scenarios"
)

func TestScenarios(t *testing.T) {
	seeded.RunSpecs(t, "scenarios")
}

// modelled are the figures that follow from the protocol and the timing, worked out in each file's comment.
var modelled = map[string]map[string]string{
	"confirm-window":   {"one at a time": "100 msg/s", "100 in flight": "10000 msg/s"},
	"consumer-crash":   {"redelivered": "1000"},
	"crash-durability": {"left of 5000 confirmed": "5000", "left of 5000 unconfirmed": "4000"},
	"fast-and-slow-consumer": {
		"no limit - time for all": "5000 ms", "no limit - share of the slow one": "50",
		"prefetch 1 - time for all": "1000 ms", "prefetch 1 - share of the slow one": "10",
	},
	"large-message":            {"on another channel": "978.8 ms", "on another connection": "2.3 ms"},
	"more-consumers":           {"1 consumer": "1600 ms", "2 consumers": "800 ms", "4 consumers": "400 ms", "8 consumers": "200 ms"},
	"poison-message":           {"deliveries in a second": "500", "rate": "500 msg/s"},
	"prefetch-throughput":      {"prefetch 1": "100 msg/s", "prefetch 10": "1000 msg/s"},
	"priority-behind-prefetch": {"position at prefetch 20": "21", "position at prefetch 1": "2"},
	"queue-ttl":                {"TTL 1000 ms": "1000 ms", "TTL 500 ms": "500 ms"},
	"ttl-behind-the-head": {
		"300 ms behind 3000 ms - classic queue": "3000 ms", "300 ms behind 3000 ms - quorum queue": "3000 ms",
		"300 ms in a queue of its own": "300 ms",
	},
	"vanished-client": {"heartbeat 1 s - messages back after": "3000 ms", "heartbeats off - messages back": "0"},
}

var _ = Describe("the experiments", func() {
	It("all have their figures listed here", func() {
		Expect(scenarios.Experiments()).To(ConsistOf(slices.Collect(maps.Keys(modelled))))
	})

	for _, name := range scenarios.Experiments() {
		It("give the model's figures in simulation: "+name, func(ctx SpecContext) {
			content, err := scenarios.Experiment(name)
			Expect(err).NotTo(HaveOccurred())
			result, err := scenarios.Replay(ctx, content, "")
			Expect(err).NotTo(HaveOccurred())
			Expect(result.Failures).To(BeEmpty())
			Expect(result.Figures).To(Equal(modelled[name]))
		})
	}

	It("suggest a name for one that is mistyped", func() {
		Expect(scenarios.Experiment("queue-tll")).Error().To(MatchError(HaveSuffix(`did you mean "queue-ttl"?`)))
	})
})

var _ = Describe("a replay", func() {
	const cutOff = `version: 1
network: {latency: 10ms}
faults: [{do: reset, after: basic.publish, nth: 3, connection: producer}]
steps:
  - declare-queue: {queue: work}
  - {confirm: {}, by: producer}
  - {mark: {}}
  - {publish: {key: work, window: 1}, repeat: 3, by: producer}
  - {expect: {closed: true, not-before: 60ms}, by: producer}
  - expect: {queue: {name: work, ready: 3}}
  - measure: {name: confirmed, of: confirms}
`

	DescribeTable("has the file's latency and faults", func(ctx SpecContext, url func() string) {
		result, err := scenarios.Replay(ctx, []byte(cutOff), url())
		Expect(err).NotTo(HaveOccurred())
		Expect(result.Failures).To(BeEmpty())
		Expect(result.Figures).To(Equal(map[string]string{"confirmed": "2"}))
	},
		Entry("in simulation", func() string { return "" }),
		Entry("on a broker over TCP", func() string { return brokertest.Start(GinkgoT()).URL }),
	)

	DescribeTable("reports", func(ctx SpecContext, from, to, want string) {
		result, err := scenarios.Replay(ctx, []byte(strings.Replace(cutOff, from, to, 1)), "")
		Expect(err).NotTo(HaveOccurred())
		Expect(result.Failures).To(ContainElement(ContainSubstring(want)))
	},
		Entry("an expectation that fails", "ready: 3", "ready: 2", `(want "work" with 2 ready, got "work" with 3 ready`),
		Entry("a fault that never fired", "faults: [", "faults: [{do: stall, after: basic.deliver}, ", "needs 1 of basic.deliver and saw 0"),
	)

	It("gives the line of a mistake in the file", func(ctx SpecContext) {
		_, err := scenarios.Replay(ctx, []byte(strings.Replace(cutOff, "after: basic.publish", "after: publish", 1)), "")
		Expect(err).To(MatchError(And(HavePrefix("scenario:3: "), HaveSuffix(`did you mean "basic.publish"?`))))
	})
})

var _ = DescribeTable("the guide's file", func(ctx SpecContext, name string, want types.GomegaMatcher) {
	content, err := os.ReadFile("../examples/" + name)
	Expect(err).NotTo(HaveOccurred())
	Expect(scenarios.Replay(ctx, content, "")).To(want)
},
	Entry("fails as the guide says", "late-retry.yaml", HaveField("Failures", HaveExactElements(ContainSubstring("got 60000 ms")))),
	Entry("shows a duplicate", "duplicate-after-reset.yaml", HaveField("Failures", BeEmpty())),
)

func ExampleReplay() {
	// In a test of your own, the content would come from os.ReadFile or go:embed.
	content, err := scenarios.Experiment("queue-ttl")
	if err != nil {
		panic(err)
	}
	result, err := scenarios.Replay(context.Background(), content, "")
	if err != nil {
		panic(err)
	}
	fmt.Println(len(result.Failures), "failures;", result.Figures["TTL 500 ms"])
	fmt.Println(strings.TrimSpace(result.Explanations[0]))
	// Output:
	// 0 failures; 500 ms
	// 500 ms  m2 in half-second: expired, and dead-lettered to due
}
