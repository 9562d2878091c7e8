package property_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property"
	"github.com/conform/conform/internal/testkit/seeded"
)

var _ = Describe("what a history leaves open", func() {
	var s *story
	BeforeEach(func() { s = newStory(false) })

	It("says nothing of messages that look alike, and still judges the others", func() {
		s.declare("q")
		s.publish(m1, m1, m2, m3)
		s.drain("q", m1, m1, m3, m2)
		Expect(s.checks()).To(ConsistOf("first-in-first-out"))
		Expect(s.verdict().Reached).To(ContainElement(property.Untraced))
	})

	It("judges up to the first thing that it cannot follow", func() {
		s.declare("q")
		s.publish(m1)
		s.get("q", m1.redelivered(), 0)
		s.exchange("x", "x-consistent-hash")
		s.get("q", m2, 0)
		Expect(s.checks()).To(ConsistOf("first-delivery-is-not-flagged"))
		Expect(s.verdict().Reached).To(ContainElement(property.CutShort))
	})

	DescribeTable("lets an ack that crossed a reset go either way", func(back ...message) {
		s.declare("q")
		s.publish(m1)
		s.get("q", m1, 0)
		s.ack()
		s.note(history.Closed, s.conn, wire.Command{})
		s.connect().drain("q", back...)
		Expect(s.checks()).To(BeEmpty())
	}, Entry("handled"), Entry("lost", m1.redelivered()))

	It("ignores a delivery that follows the broker's own close of the channel", func() {
		s.quorum()
		s.consume("q", "c")
		s.hurried = true
		s.connect().publish(m1)
		s.send(&wire.BasicGet{Queue: "missing"})
		s.refused(wire.NotFound, wire.IDBasicGet)
		s.deliver("c", m1)
		s.hurried = false
		s.connect().drain("q", m1.lap(1))
		Expect(s.checks()).To(BeEmpty())
	})

	It("lets a message that jumped the queue expire late", func() {
		s.declare("q", "x-max-priority", 5)
		s.publish(m1, m2.ranked(5).expiring("10"))
		s.wait(time.Second)
		s.drain("q", m2.ranked(5).expiring("10"), m1)
		Expect(s.checks()).To(BeEmpty())
	})

	It("takes no quiet moment at its word during an alarm", func() {
		s.declare("q")
		s.mark(history.AlarmRaised)
		s.publish(m1)
		s.connect().empty("q")
		Expect(s.checks()).To(BeEmpty())
	})

	It("does not ask for RabbitMQ's place of a requeued message at the level of the specification", func() {
		s.Level = feature.LevelSpec
		s.declare("q")
		s.publish(m1, m2)
		s.get("q", m1, 1)
		s.requeue()
		s.drain("q", m2, m1.redelivered())
		Expect(s.checks()).To(BeEmpty())
	})

	It("does not look at the broker's notes", func() {
		s.declare("q")
		s.Events = append(s.Events, history.Event{Kind: history.Inside, Note: &history.Note{Kind: history.Dropped, Queue: "q"}})
		Expect(s.checks()).To(BeEmpty())
	})
})

var _ = Describe("a real clock", func() {
	var s *story
	BeforeEach(func() {
		s = newStory(false)
		s.Virtual, s.Slack = false, 50*ms
		s.withGrave("x-message-ttl", 100)
		s.publish(m1)
	})

	It("fails at once on what is too early", func() {
		s.wait(90 * ms)
		s.buried("expired", m1)
		Expect(s.verdict().Violations).To(ConsistOf(And(HaveField("Check", "never-expires-early"), HaveField("Timing", false))))
	})

	It("allows a timer its slack", func() {
		s.wait(140 * ms)
		s.get("q", m1, 0)
		Expect(s.checks()).To(BeEmpty())
	})

	It("blames the timing for what is later still", func() {
		s.wait(160 * ms)
		s.get("q", m1, 0)
		Expect(s.verdict().Violations).To(ConsistOf(And(HaveField("Check", "never-delivered-late"), HaveField("Timing", true))))
	})
})

var _ = Describe("a history that makes no sense", func() {
	It("gets a verdict that points into it", func() {
		seeded.Check(GinkgoT(), func(t *rapid.T) {
			for range 20 {
				run := rapid.SampledFrom(forks).Draw(t, "story").told(true).Run
				for range rapid.IntRange(1, 4).Draw(t, "changes") {
					at := rapid.IntRange(0, len(run.Events)-1)
					from, to := at.Draw(t, "from"), at.Draw(t, "to")
					if run.Events = slices.Insert(run.Events, to, run.Events[from]); rapid.Bool().Draw(t, "move") {
						run.Events = slices.Delete(run.Events, from, from+1)
					}
				}
				for _, violation := range property.Judge(run).Violations {
					if violation.Event < 0 || violation.Event >= len(run.Events) {
						t.Fatalf("%s points at event %d of %d", violation.Check, violation.Event, len(run.Events))
					}
				}
			}
		})
	})
})
