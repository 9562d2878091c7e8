package states_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/testkit/seeded"
)

func TestStates(t *testing.T) {
	seeded.RunSpecs(t, "states")
}

var _ = It("names each state of a trace once", func() {
	expired := states.Expired.In(states.SubjectNamed("quorum"))
	var reached states.Set
	reached.Take(&states.Trace{Events: []states.Event{
		{Situation: expired, Conditions: states.Of(states.SomeDelayed).If(true, states.Backlog).If(false, states.Lease)},
		{Situation: expired, Conditions: states.Of(states.Backlog)},
		{Situation: states.Committed.In(0)},
	}})
	Expect(reached.Names()).To(Equal([]string{"expired/quorum", "expired/quorum with backlog", "expired/quorum with some-delayed", "committed"}))
})

var _ = It("knows thousands of reachable states for each profile, all with names", func() {
	for _, p := range profile.All() {
		known := states.Reachable(p.Name)
		Expect(known.Count()).To(BeNumerically(">", 3000), p.Name)
		Expect(known.Names()).To(And(HaveLen(known.Count()), Not(ContainElement(HaveSuffix(states.With)))))
	}
})
