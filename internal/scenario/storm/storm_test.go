package storm_test

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/judge/property"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/execute"
	"github.com/conform/conform/internal/scenario/generate"
	"github.com/conform/conform/internal/scenario/storm"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/simulated"
)

type family struct {
	name            string
	storm, lockstep generate.Recipe
	// reaches are the hard states that both kinds of case must get to.
	reaches []string
}

var families = []family{
	{"routing", storm.Routing, generate.Routing, []string{property.Return}},
	{"dead-letter", storm.DeadLetter, generate.DeadLetter, []string{property.DroppedLoop, property.RetryLadder, property.Overflow}},
	{"ttl", storm.TTL, generate.TTL, []string{property.BlockedHead}},
	{"priority", storm.Priority, generate.Priority, []string{property.Overflow}},
	{"requeue", storm.Requeue, generate.Requeue, []string{property.ThirdRedelivery, property.DeliveryLimit}},
	{"confirms", storm.Confirms, generate.Confirms, []string{property.BatchedNack, property.Return}},
	{"mixed", storm.Mixed, generate.Mixed, []string{property.Overflow, property.Return}},
	{"crash", storm.Crash, generate.Crash, []string{property.Survivor}},
}

func options(p profile.Profile, level feature.Level, without feature.Set) generate.Options {
	controls := target.CanCrash | target.CanRestart | target.CanAlarm
	return generate.Options{Profile: p, Level: level, Features: feature.Available(level, without), Controls: controls}
}

func draw(o generate.Options, mode scenario.Mode, recipe generate.Recipe, index int) *scenario.Scenario {
	return generate.Case(o, mode, recipe, uint64(index+1)*0x9E3779B97F4A7C15)
}

// judge runs a scenario on the reference broker, which must break no property.
func judge(o generate.Options, s *scenario.Scenario) (execute.Result, []string) {
	GinkgoHelper()
	Expect(s.Validate()).To(Succeed())
	result := execute.Run(context.Background(), simulated.New(simulated.Options{Profile: o.Profile}), s, execute.Options{})
	Expect(result.Err).NotTo(HaveOccurred())
	Expect(result.Failure).To(BeNil(), "seed %d", s.Seed)
	verdict := property.Judge(property.Run{Events: result.History.Events, Profile: o.Profile, Level: o.Level, Virtual: true})
	Expect(verdict.Violations).To(BeEmpty(), "seed %d", s.Seed)
	return result, verdict.Reached
}

var everything = options(profile.Default(), feature.LevelRabbitMQ, 0)

var _ = Describe("generated cases", func() {
	for _, f := range families {
		Describe(f.name, func() { describeFamily(f) })
	}
})

func describeFamily(f family) {
	DescribeTable("reach the hard states, and are nearly all judged to their end", func(mode scenario.Mode, recipe generate.Recipe) {
		const cases = 150
		reached := map[string]int{}
		for i := range cases {
			_, marks := judge(everything, draw(everything, mode, recipe, i))
			for _, mark := range marks {
				reached[mark]++
			}
		}
		for _, state := range f.reaches {
			Expect(reached[state]).To(BeNumerically(">=", 2), state)
		}
		Expect(reached[property.CutShort]).To(BeNumerically("<", cases/10))
	}, Entry("as storms", scenario.Storm, f.storm), Entry("in lockstep", scenario.Lockstep, f.lockstep))

	It("raise no alarm under any profile, with a third of their steps left out", func() {
		for _, p := range profile.All() {
			o := options(p, feature.LevelRabbitMQ, 0)
			for i := range 20 {
				for _, s := range []*scenario.Scenario{draw(o, scenario.Storm, f.storm, i), draw(o, scenario.Lockstep, f.lockstep, i)} {
					turn := i
					s.Steps = slices.DeleteFunc(s.Steps, func(scenario.Step) bool { turn++; return turn%3 == 0 })
					judge(o, s)
				}
			}
		}
	})

	It("are storms that end within half a second on the virtual clock", func() {
		for i := range 30 {
			result, _ := judge(everything, draw(everything, scenario.Storm, f.storm, i))
			Expect(result.Elapsed).To(BeNumerically("<", 500*time.Millisecond))
		}
	})

	It("are storms that use only the features that they may", func() {
		o := options(profile.Default(), feature.LevelSpec, feature.Tx|feature.Recover|feature.Prefetch|feature.AutoDelete)
		for i := range 60 {
			s := draw(o, scenario.Storm, f.storm, i)
			Expect(s.Has(func(step *scenario.Step) bool { return step.DeclareQueue != nil && step.DeclareQueue.AutoDelete })).To(BeFalse())
			Expect(s.Has(usesExtension)).To(BeFalse())
			Expect(s.Has(func(step *scenario.Step) bool { return step.Tx != nil || step.Recover != nil || step.Qos != nil })).To(BeFalse())
		}
	})

	if f.name != "crash" {
		It("are the same storms whether or not the broker can be crashed", func() {
			undisturbed := everything
			undisturbed.Controls = 0
			for i := range 30 {
				Expect(draw(undisturbed, scenario.Storm, f.storm, i)).To(Equal(draw(everything, scenario.Storm, f.storm, i)))
			}
		})
	}

	It("raise no alarm at the level of the specification", func() {
		o := options(profile.Default(), feature.LevelSpec, 0)
		for i := range 25 {
			judge(o, draw(o, scenario.Storm, f.storm, i))
			judge(o, draw(o, scenario.Lockstep, f.lockstep, i))
		}
	})
}

func usesExtension(step *scenario.Step) bool {
	switch {
	case step.DeclareQueue != nil:
		return len(step.DeclareQueue.Args) > 0
	case step.DeclareExchange != nil:
		return len(step.DeclareExchange.Args) > 0
	case step.Bind != nil:
		return step.Bind.ToExchange != ""
	case step.Publish != nil:
		return step.Publish.Properties.Expiration != "" || step.Publish.Window+step.Publish.Batch > 0
	case step.Consume != nil:
		return len(step.Consume.Args) > 0 || slices.Contains(step.Consume.Answers, scenario.NackRequeue)
	}
	return step.Confirm != nil
}
