package confirms_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/conform/conform/examples/confirms"
	"github.com/conform/conform/refbroker"
	"github.com/conform/conform/refbroker/brokertest"
)

var showFailure = flag.Bool("show-failure", false, "let the bug fail a test, to see the report")

// losesNothing is the test: publish thirty messages, and find each of them in the queue.
func losesNothing(newTracker func() confirms.Tracker) func(*brokertest.Simulation) {
	return func(sim *brokertest.Simulation) {
		var bodies []string
		for i := range 30 {
			bodies = append(bodies, fmt.Sprint("order-", i+1))
		}
		publisher := confirms.Publisher{URL: sim.URL, Config: amqp.Config{Dial: sim.Dial}, Queue: "orders", Tracker: newTracker()}
		publisher.Publish(bodies)

		sim.Heal()
		stored := sim.Messages("orders")
		lost := slices.DeleteFunc(bodies, func(body string) bool {
			return slices.ContainsFunc(stored, func(m refbroker.Message) bool { return string(m.Body) == body })
		})
		if len(lost) > 0 {
			sim.Errorf("lost %v", lost)
		}
	}
}

var (
	correct = losesNothing(func() confirms.Tracker { return confirms.BySequence{} })
	buggy   = losesNothing(func() confirms.Tracker { return &confirms.Watermark{BySequence: confirms.BySequence{}} })
)

func TestCorrectTrackerPassesAThousandSeeds(t *testing.T) { brokertest.Explore(t, 1000, correct) }

func TestCorrectTrackerSurvivesEveryCut(t *testing.T) { brokertest.CutEverywhere(t, correct) }

// No test with a single outage finds the bug, wherever that outage falls.
func TestBuggyTrackerSurvivesEveryCut(t *testing.T) { brokertest.CutEverywhere(t, buggy) }

func TestBuggyTrackerIsFoundAndFailsAlikeEachTime(t *testing.T) {
	g := NewWithT(t)
	found := brokertest.Search(t, 1000, buggy)
	g.Expect(found).NotTo(BeNil())
	g.Expect(found.Message).To(HavePrefix("lost [order-"))
	t.Logf("seed %d: %s", found.Seed, found.Message)

	for range 100 {
		again := brokertest.Search(t, 1, buggy, brokertest.WithSeed(found.Seed))
		g.Expect(again).NotTo(BeNil())
		g.Expect(again.Message).To(Equal(found.Message))
		g.Expect(again.Trace).To(Equal(found.Trace))
	}
}

func TestBuggyTracker(t *testing.T) {
	if !*showFailure {
		t.Skip("fails on purpose; run it with -show-failure")
	}
	brokertest.Explore(t, 1000, buggy)
}
