package routing_test

import (
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/requests"
	"github.com/conform/conform/internal/judge/property/routing"
	"github.com/conform/conform/internal/testkit/seeded"
)

// reaches routes a message from the exchange x, and says whether it gets to the queue q.
func reaches(existing topology.Topology, key string, headers wire.Table) bound.Truth {
	var talk requests.Log
	var l routing.Layout
	existing.Queues = []topology.Queue{{Name: "q"}}
	talk.Read(nil, requests.Options{})
	l.Read(&talk, &existing, routing.Rules{})
	now := &requests.Action{Span: bound.Span{By: bound.Moment{Event: 1}}}
	route := l.Route(nil, routing.Envelope{Exchange: "x", Keys: []string{key}, Headers: headers}, now)
	return route.Reaches(l.Queues[0])
}

func oneBinding(kind, key string, arguments wire.Table) topology.Topology {
	return topology.Topology{
		Exchanges: []topology.Exchange{{Name: "x", Type: kind}},
		Bindings:  []topology.Binding{{Source: "x", Destination: "q", Key: key, Arguments: arguments}},
	}
}

// matchesByTrial is the definition of a topic match, at any cost.
func matchesByTrial(pattern, words []string) bool {
	switch {
	case len(pattern) == 0:
		return len(words) == 0
	case pattern[0] == "#":
		return matchesByTrial(pattern[1:], words) || len(words) > 0 && matchesByTrial(pattern, words[1:])
	}
	return len(words) > 0 && (pattern[0] == "*" || pattern[0] == words[0]) && matchesByTrial(pattern[1:], words[1:])
}

var _ = Describe("routing", func() {
	It("matches topics as their definition does", func() {
		seeded.Check(GinkgoT(), func(t *rapid.T) {
			pattern := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "*", "#"}), 0, 5).Draw(t, "pattern")
			words := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b"}), 0, 5).Draw(t, "words")
			got := reaches(oneBinding("topic", strings.Join(pattern, "."), nil), strings.Join(words, "."), nil)
			if got != bound.Known(matchesByTrial(pattern, words)) {
				t.Fatalf("%q on %q gave %d", pattern, words, got)
			}
		})
	})

	It("is not slowed by a pattern full of #", func() {
		pattern := strings.Join(slices.Repeat([]string{"#"}, 100), ".") + ".b"
		Expect(reaches(oneBinding("topic", pattern, nil), strings.Repeat("a.", 100)+"a", nil)).To(Equal(bound.No))
	})

	DescribeTable("by headers", func(arguments, headers wire.Table, want bound.Truth) {
		Expect(reaches(oneBinding("headers", "", arguments), "", headers)).To(Equal(want))
	},
		Entry("all of no keys matches", nil, nil, bound.Yes),
		Entry("any of no keys does not", wire.NewTable("x-match", "any"), nil, bound.No),
		Entry("void tests for presence", wire.NewTable("k", nil), wire.NewTable("k", "v"), bound.Yes),
		Entry("integers match across widths", wire.NewTable("k", int8(1)), wire.NewTable("k", 1), bound.Yes),
		Entry("an integer is not a float", wire.NewTable("k", 1.0), wire.NewTable("k", 1), bound.No),
		Entry("x- keys are skipped", wire.NewTable("x-k", "v"), nil, bound.Yes),
		Entry("unless asked for", wire.NewTable("x-match", "all-with-x", "x-k", "v"), nil, bound.No),
		Entry("an array is left open", wire.NewTable("k", wire.Array{}), wire.NewTable("k", wire.Array{}), bound.Maybe),
	)

	It("ends a loop of exchanges and alternates", func() {
		existing := topology.Topology{
			Exchanges: []topology.Exchange{
				{Name: "x", Type: "direct", Arguments: wire.NewTable("alternate-exchange", "y")}, {Name: "y", Type: "fanout"},
			},
			Bindings: []topology.Binding{{Source: "y", Destination: "x", ToExchange: true}, {Source: "y", Destination: "q"}},
		}
		Expect(reaches(existing, "k", nil)).To(Equal(bound.Yes))
	})
})
