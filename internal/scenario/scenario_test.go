package scenario_test

import (
	"errors"
	"reflect"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/target/fault"
)

var _ = Describe("a step", func() {
	It("names each verb as a file spells it", func() {
		for field := range reflect.TypeFor[scenario.Step]().Fields() {
			if field.Type.Kind() == reflect.Pointer {
				var step scenario.Step
				reflect.ValueOf(&step).Elem().FieldByIndex(field.Index).Set(reflect.New(field.Type.Elem()))
				Expect(step.Verb() + ",omitempty").To(Equal(field.Tag.Get("yaml")))
			}
		}
	})
})

var _ = Describe("a message", func() {
	It("is numbered across steps and repeats", func() {
		s := scenario.Scenario{Steps: []scenario.Step{{Publish: &scenario.Publish{}, Repeat: 3}, {Confirm: &scenario.Plain{}}, {Publish: &scenario.Publish{}}}}
		Expect(s.Serials()).To(Equal([]int{1, 4, 4}))
	})

	It("keeps its identity at every size", func() {
		for size := range 200 {
			content := (&scenario.Publish{Size: size}).Content(scenario.Storm, 12, 1)
			Expect(content.Body).To(HaveLen(max(size, 3)))
			Expect(scenario.Identity(content)).To(Equal("m12"))
			Expect(scenario.Serial(content)).To(Equal(12))
		}
	})

	It("has an identity even without a body, unless a script says exactly what to send", func() {
		Expect(scenario.Identity((&scenario.Publish{Empty: true}).Content(scenario.Lockstep, 7, 1))).To(Equal("m7"))
		Expect((&scenario.Publish{Empty: true}).Content(scenario.Script, 7, 1)).To(Equal(&wire.Content{}))
	})

	It("may have a body with spaces and the number of the repeat", func() {
		Expect(scenario.Identity((&scenario.Publish{Body: "job no {n}", Size: 50}).Content(scenario.Script, 9, 2))).To(Equal("job no 2"))
	})
})

var _ = DescribeTable("validation names the step and the mistake",
	func(mode scenario.Mode, step scenario.Step, complaint string) {
		err := (&scenario.Scenario{Version: scenario.Version, Mode: mode, Steps: []scenario.Step{{Confirm: &scenario.Plain{}}, step}}).Validate()
		stepError, ok := errors.AsType[*scenario.StepError](err)
		Expect(ok).To(BeTrue())
		Expect(stepError.Index).To(Equal(1))
		Expect(err).To(MatchError(ContainSubstring(complaint)))
	},
	Entry("no verb", scenario.Script, scenario.Step{By: "a"}, "has no verb"),
	Entry("two verbs", scenario.Script, scenario.Step{Confirm: &scenario.Plain{}, Tx: &scenario.Plain{}}, "also has tx"),
	Entry("a misspelt answer", scenario.Storm, scenario.Step{Consume: &scenario.Consume{Answers: []scenario.Answer{"akc"}}}, `did you mean "ack"`),
	Entry("a negative wait", scenario.Script, scenario.Step{Wait: new(-time.Second)}, "wait is -1s"),
	Entry("a name that has no wire form", scenario.Script, scenario.Step{Purge: &scenario.Purge{Queue: strings.Repeat("q", 256)}}, "queue.purge"),
	Entry("an ack that requeues", scenario.Script, scenario.Step{Ack: &scenario.Settle{Requeue: true}}, "cannot requeue"),
	Entry("an expectation in a storm", scenario.Storm, scenario.Step{Expect: &scenario.Expect{Closed: true}}, "needs mode script"),
	Entry("a time in lockstep", scenario.Lockstep, scenario.Step{Tx: &scenario.Plain{}, At: time.Second}, "only wait passes time"),
	Entry("two expectations in one", scenario.Script, scenario.Step{Expect: &scenario.Expect{Closed: true, Nothing: time.Second}}, "give one of"),
	Entry("a delay of no message", scenario.Script, scenario.Step{Measure: &scenario.Measure{What: scenario.Delay}}, "needs the body"),
	Entry("too many repeats in all", scenario.Script, scenario.Step{Tx: &scenario.Plain{}, Repeat: scenario.MaxSteps}, "limit of 1000000"),
	Entry("too many bytes in all", scenario.Script, scenario.Step{Publish: &scenario.Publish{Size: 1 << 20}, Repeat: 2000}, "bytes of bodies"),
)

var _ = DescribeTable("validation refuses a bad header",
	func(s scenario.Scenario, complaint string) {
		Expect(s.Validate()).To(MatchError(ContainSubstring(complaint)))
	},
	Entry("another version", scenario.Scenario{Version: 2}, "version is 2"),
	Entry("a misspelt mode", scenario.Scenario{Version: scenario.Version, Mode: "strom"}, `did you mean "storm"`),
	Entry("an unknown feature", scenario.Scenario{Version: scenario.Version, Without: []string{"qourum"}}, `did you mean "quorum"`),
	Entry("faults in lockstep", scenario.Scenario{Version: scenario.Version, Mode: scenario.Lockstep, Faults: []fault.Spec{{Do: fault.Reset}}}, "faults need"),
	Entry("a bad fault", scenario.Scenario{Version: scenario.Version, Faults: []fault.Spec{{Do: "melt"}}}, "fault 1"),
)
