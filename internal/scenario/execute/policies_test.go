package execute_test

import (
	"context"
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario/execute"
	"github.com/conform/conform/internal/testkit"
)

var _ = DescribeTable("existing policies do the same whether they are set or folded into arguments", func(ctx context.Context, text string) {
	for _, folds := range []bool{false, true} {
		result := execute.Run(ctx, testkit.Reference, testkit.Parse(text), execute.Options{FoldPolicies: folds})
		Expect(result.Err).NotTo(HaveOccurred())
		Expect(result.Failure).To(BeNil(), "folded: %v", folds)
	}
},
	Entry("an operator policy joins a policy", `existing:
  policies:
  - {name: p, pattern: ^q$, definition: {dead-letter-exchange: "", dead-letter-routing-key: dead, max-length: 2}}
  - {name: p, pattern: ^q$, operator: true, definition: {max-length: 1}}
steps: [declare-queue: {queue: dead}, declare-queue: {queue: q}, {publish: {key: q}, repeat: 3}, expect: {queue: {name: dead, ready: 2}}]`),
	Entry("a key for another type of queue rules the whole policy out", `existing:
  policies: [{name: p, pattern: q, definition: {delivery-limit: 5, max-length: 1}}]
steps: [declare-queue: {queue: q}, {publish: {key: q}, repeat: 3}, expect: {queue: {name: q, ready: 3}}]`),
	Entry("a key that the release lacks is left out", `existing:
  policies: [{name: p, pattern: q, definition: {ha-mode: all, max-length: 1}}]
steps: [declare-queue: {queue: q}, {publish: {key: q}, repeat: 3}, expect: {queue: {name: q, ready: 1}}]`),
	Entry("a queue that the broker names is matched", `existing:
  policies: [{name: p, pattern: '^amq\.gen', definition: {max-length: 1}}]
steps: [declare-queue: {queue: q, server-named: true}, {publish: {key: q}, repeat: 3}, expect: {queue: {name: q, ready: 1}}]`),
	Entry("an exchange gets its alternate", `existing:
  policies: [{name: p, pattern: ^x$, apply-to: exchanges, definition: {alternate-exchange: rest}}]
steps: [declare-exchange: {exchange: x}, declare-exchange: {exchange: rest, type: fanout}, declare-queue: {queue: q},
  bind: {exchange: rest, queue: q}, publish: {exchange: x}, expect: {queue: {name: q, ready: 1}}]`),
)

var _ = Describe("a policy step", func() {
	It("acts on waiting messages, and does not overtake the steps above it", func() {
		passes(`network: {latency: 5ms}
steps:
- declare-queue: {queue: q}
- set-policy: {name: p, pattern: q, definition: {max-length: 2}}
- {publish: {key: q}, repeat: 4}
- clear-policy: {name: p}
- publish: {key: q}
- expect: {queue: {name: q, ready: 3}}
- set-policy: {name: p, pattern: q, operator: true, definition: {max-length: 1}}
- expect: {queue: {name: q, ready: 1}}`)
	})

	It("fails a script unless the broker answers as the step says", func() {
		passes("steps: [set-policy: {name: p, definition: {max-length: -1}, refused: true}]")
		Expect(run("steps: [set-policy: {name: p, definition: {max-length: -1}}]").Failure.Check).To(Equal("set-policy/refused"))
		Expect(run("steps: [set-policy: {name: p, definition: {max-length: 1}, refused: true}]").Failure.Check).To(Equal("set-policy/accepted"))
	})

	It("cannot be folded", func(ctx context.Context) {
		result := execute.Run(ctx, testkit.Reference, testkit.Parse("steps: [clear-policy: {name: p}]"), execute.Options{FoldPolicies: true})
		Expect(result.Err).To(MatchError(execute.ErrNeedsManagement))
	})
})

var _ = DescribeTable("a pattern on the wire picks what it did as written, and nobody else's queue", func(pattern string, want ...string) {
	r := testkit.Must(execute.NewRewriter(testkit.Parse(`existing: {policies: [{name: p, definition: {max-length: 1}}]}
steps: [declare-queue: {queue: a}, declare-queue: {queue: ba}, declare-queue: {queue: b}]`), execute.RewriteConfig{Prefix: "p-", Scale: 1}))
	onWire := regexp.MustCompile(r.Policy(topology.Policy{Pattern: pattern}, nil).Pattern)
	var picked []string
	for _, name := range []string{"p-a", "p-b", "p-ba", "a", "b", "ba", "xp-a", ""} {
		if onWire.MatchString(name) {
			picked = append(picked, name)
		}
	}
	Expect(picked).To(ConsistOf(want))
},
	Entry(nil, "", "p-a", "p-b", "p-ba"),
	Entry(nil, "a", "p-a", "p-ba"),
	Entry(nil, "^a|^b$", "p-a", "p-b"),
	Entry(nil, "^b$|a$", "p-a", "p-b", "p-ba"),
	Entry(nil, "^p"),
)

var _ = DescribeTable("a get that overtakes a publish", func(ctx context.Context, get string, gets int) {
	first := true
	overtaken := testkit.Replacing[*wire.BasicGetOk](func(command wire.Command) []wire.Command {
		if first {
			first, command = false, wire.Command{Channel: command.Channel, Method: &wire.BasicGetEmpty{}}
		}
		return []wire.Command{command}
	})
	result := execute.Run(ctx, testkit.SeemsReal(overtaken), testkit.Parse(`steps: [declare-queue: {queue: classic},
  declare-queue: {queue: quorum, args: {x-queue-type: quorum}}, publish: {key: classic}, publish: {key: quorum}, get: `+get+`]`), execute.Options{})
	Expect(testkit.Methods[*wire.BasicGet](result.History, history.Sent)).To(HaveLen(gets))
},
	Entry("is sent again if it means to answer a quorum queue's message", "{queue: quorum, answer: ack}", 2),
	Entry("stands if it has no answer", "{queue: quorum}", 1),
	Entry("stands on a classic queue", "{queue: classic, answer: ack}", 1),
)
