package file_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/testkit/seeded"
)

const clean = `version: 1
about: A short TTL waits behind a long one.
profile: rabbitmq-4.2
network: {latency: 5ms}
steps:
  - declare-queue: {queue: work, args: {x-max-length: 2, x-message-ttl: !int32 300}}
  - confirm: {}
  - publish: {key: work, priority: 0, expiration: "3000"}
    by: producer
  - wait: 3s
  - send: {method: {basic.get: {queue: work, no-ack: true}}}
`

func parse(content string) (*scenario.Scenario, error) { return file.Parse("s.yaml", []byte(content)) }

var _ = Describe("a scenario file", func() {
	It("gives the model, and is written back as it was", func() {
		s, err := parse(clean)
		Expect(err).NotTo(HaveOccurred())
		Expect(s.Network.Latency).To(Equal(5 * time.Millisecond))
		Expect(s.Steps[0].DeclareQueue.Args).To(Equal(wire.NewTable("x-max-length", 2, "x-message-ttl", int32(300))))
		Expect(s.Steps[2].Publish.Properties).To(Equal(wire.Properties{Expiration: "3000", Blank: wire.FlagPriority}))
		Expect(s.Steps[4].Send.Method).To(Equal(&wire.BasicGet{Queue: "work", NoAck: true}))
		Expect(file.Marshal(s)).To(WithTransform(func(b []byte) string { return string(b) }, Equal(clean)))
		Expect(file.StepLine(s.Steps[2])).To(Equal(`publish: {key: work, priority: 0, expiration: "3000"}, by: producer`))
	})

	It("keeps any method, property and field value exactly, without credentials", func() {
		seeded.Check(GinkgoT(), func(t *rapid.T) {
			g := NewWithT(t)
			var want []byte
			s := &scenario.Scenario{Version: scenario.Version}
			for _, command := range rapid.SliceOfN(rapid.Custom(seeded.Command), 1, 10).Draw(t, "commands") {
				send := &scenario.Send{Method: command.Method}
				if command.Content != nil {
					send.Properties, send.Body = command.Content.Properties, command.Content.Body
				}
				s.Steps = append(s.Steps, scenario.Step{Send: send})
				want, _ = wire.AppendCommand(want, wire.Command{Method: wire.Redacted(command.Method), Content: command.Content}, 0)
			}
			data, err := file.Marshal(s)
			g.Expect(err).NotTo(HaveOccurred())
			s, err = file.Parse("s.yaml", data)
			g.Expect(err).NotTo(HaveOccurred(), "%s", data)
			var got []byte
			for _, step := range s.Steps {
				got, _ = wire.AppendCommand(got, wire.Command{Method: step.Send.Method, Content: step.Send.Content()}, 0)
			}
			g.Expect(got).To(Equal(want), "%s", data)
		})
	})

	DescribeTable("reads the same", func(old, typed string) {
		want, err := parse(clean)
		Expect(err).NotTo(HaveOccurred())
		Expect(clean).To(ContainSubstring(old))
		Expect(parse(strings.ReplaceAll(clean, old, typed))).To(Equal(want))
	},
		Entry("with CRLF and blank lines", "\n", "  \r\n\r\n"),
		Entry("with capitals and underscores in its words", "declare-queue", "Declare_Queue"),
		Entry("with capitals in the profile", "rabbitmq", "RabbitMQ"),
		Entry("with a bare verb", "confirm: {}", "confirm"),
		Entry("with a verb and a colon", "confirm: {}", "confirm:"),
		Entry("with an unquoted number for text", `"3000"`, "3000"),
		Entry("with a space before the unit", "3s", "3 S"),
		Entry("with yes for true", "true", "Yes"),
		Entry("with a merge key, under which its own keys win", "{key: work, ", "{<<: [{key: other, priority: 9}, {expiration: 1}], key: work, "),
		Entry("with the earlier of two merges", "x-max-length: 2", "<<: [&a {x-max-length: 2}, {x-max-length: 3}, *a]"),
		Entry("with a merge at the top", "version: 1", "<<: {<<: {version: 1}}"),
		Entry("with document markers", "version", "---\nversion"),
	)

	DescribeTable("names the line and the cure of", func(old, typed, want string) {
		Expect(parse(strings.Replace(clean, old, typed, 1))).Error().To(MatchError(ContainSubstring(want)))
	},
		Entry("a misspelt verb", "publish", "pubish", `s.yaml:8: an item of steps has no field "pubish"; did you mean "publish"?`),
		Entry("a misspelt method", "basic.get", "basic.gett", `s.yaml:11: method: unknown method "basic.gett"; did you mean "basic.get"?`),
		Entry("an argument outside args", "queue: work,", "x-expires: 5,", `s.yaml:6: declare-queue has no field "x-expires"; put it under args`),
		Entry("a time without a unit", "3s", "3000", "s.yaml:10: wait takes a time with its unit"),
		Entry("a number out of range", "priority: 0", "priority: 256", "s.yaml:8: priority takes a whole number from 0 to 255"),
		Entry("a fraction", "priority: 0", "priority: 1.5", "s.yaml:8: priority takes a whole number"),
		Entry("an unknown field type", "!int32", "!int33", `s.yaml:6: x-message-ttl has the unknown type !int33; did you mean "!int32"?`),
		Entry("a missing space", "x-max-length: 2", "x-max-length:2", `s.yaml:6: "x-max-length:2" has no value; put a space`),
		Entry("a value lost to a comment", "producer", "#", "s.yaml:9: by has no value"),
		Entry("a missing dash", "  - wait", "    wait", "s.yaml:8: step 3 (publish): a step has one verb"),
		Entry("a repeated field", "key: work", "key: a, KEY: b", "s.yaml:8: key is given twice"),
		Entry("a tab", "  - confirm", "\t- confirm", "s.yaml:7: found character that cannot start any token; indent with spaces"),
		Entry("a no-break space", "by: producer", "by:\u00a0producer", "line 9 has a no-break space"),
		Entry("an actor inside the verb", "key: work", "by: me", `s.yaml:8: publish has no field "by"; it goes beside the verb`),
		Entry("a field beside its verb", "by: producer", "body: x", `s.yaml:9: an item of steps has no field "body"; put it under publish`),
		Entry("a field one level too high", "wait: 3s", "expect: {redelivered: true}", "put it under delivery"),
		Entry("another tool's word", "args", "arguments", `s.yaml:6: declare-queue has no field "arguments"; did you mean "args"?`),
		Entry("an unknown verb", "wait:", "hibernate:", "choose from connect, disconnect"),
		Entry("a negative time", "5ms", "-5ms", "s.yaml:4: latency takes a time from 0"),
		Entry("a negative bandwidth", "latency: 5ms", "bandwidth: -1", "s.yaml:4: bandwidth and buffer cannot be negative"),
		Entry("an unknown profile", "4.2", "4.9", `s.yaml:3: unknown profile "rabbitmq-4.9"`),
		Entry("an unknown mode", "steps:", "mode: strom\nsteps:", `s.yaml:5: mode cannot be "strom"; did you mean "storm"?`),
		Entry("a bad fault", "steps:", "faults:\n- do: stall\n- do: rest\nsteps:", `s.yaml:7: fault 2: unknown action "rest"`),
		Entry("a newer version", "version: 1", "version: 2\nnovelty: 1", `s.yaml:1: this file has version "2"`),
		Entry("another kind of file", "version: 1", "", "not a scenario file"),
		Entry("a second document", "  - wait: 3s", "---\n  - wait: 3s", "a second document"),
		Entry("an alias that holds itself", "args: {", "args: &a {self: *a, ", "s.yaml:6: the alias *a is inside the value that it stands for"),
		Entry("a merge of no mapping", "args: {", "args: {<<: [1], ", "s.yaml:6: << takes mappings to merge"),
		Entry("a bound of zero", "wait: 3s", "expect: {body: m1, not-after: 0s}", "s.yaml:10: not-after cannot be zero or empty; give a time"),
		Entry("a wait for no event", "wait: 3s", "await: {count: 0}", "s.yaml:10: count cannot be zero"),
		Entry("a consumer that may take none", "wait: 3s", "consume: {limit: 0}", "s.yaml:10: limit cannot be zero"),
		Entry("channel 0", "by: producer", "channel: 0", "s.yaml:9: channel cannot be zero"),
		Entry("a stall of no length", "steps:", "faults: [{do: stall, for: 0s}]\nsteps:", "s.yaml:5: for cannot be zero"),
		Entry("a fault on event 0", "steps:", "faults: [{do: reset, after: frame, nth: 0}]\nsteps:", "s.yaml:5: nth cannot be zero"),
	)

	It("is refused unparsed when it has too many parts, which the commas of a body are not", func() {
		const head, broken = "version: 1\nsteps:\n", "\t"
		commas := strings.Repeat("1,", 4_000_001)
		Expect(parse(head + strings.Repeat("- mark\n", scenario.MaxSteps+1) + broken)).Error().To(MatchError(ContainSubstring("limit of 1000000")))
		Expect(parse(head + "- [" + commas + broken)).Error().To(MatchError(ContainSubstring("limit of 4000000")))
		Expect(parse(head + `- publish: {body: "\"` + commas + `"}`)).Error().NotTo(HaveOccurred())
	})

	DescribeTable("is doubted for a step that cannot do what it says", func(step string, want ...any) {
		s, err := parse("version: 1\nsteps:\n- {consume: {queue: jobs}, by: worker}\n- {confirm: {}, by: worker}\n- " + step)
		Expect(err).NotTo(HaveOccurred())
		Expect(file.Doubts(s)).To(HaveExactElements(want...))
	},
		Entry(nil, "measure: {actor: wroker, at-most: 0}", `step 3 (measure): there is no actor "wroker"; did you mean "worker"?`),
		Entry(nil, "{cancel: {consumer: job}, by: worker}", ContainSubstring(`did you mean "jobs"?`)),
		Entry(nil, "await-confirms", ContainSubstring("channel 1 of main has no confirm step")),
		Entry(nil, "expect: {nothing: 1s}", ContainSubstring("channel 1 of main has no consume or get step")),
		Entry(nil, "{ack: {}, by: worker, channel: 2}", ContainSubstring("channel 2 of worker has no consume")),
		Entry("but not for a sound one", "{publish: {window: 5}, by: worker}"),
	)

	DescribeTable("is refused, with little work, when its aliases stand for too much", func(first, level string) {
		content := "version: 1\nsteps:\n- declare-queue:\n    args:\n      a0: &a0 " + first + "\n"
		for i := 1; i < 70; i++ {
			content += fmt.Sprintf("      a%d: &a%[1]d %s\n", i, strings.ReplaceAll(level, "*", fmt.Sprint("*a", i-1)))
		}
		Expect(parse(content)).Error().To(MatchError(ContainSubstring("aliases expanded")))
		Expect(testing.AllocsPerRun(1, func() { _, _ = parse(content) })).To(BeNumerically("<", 10_000))
	},
		Entry("in long texts", strings.Repeat("x", 10000), "[*, *, *]"),
		Entry("in lists", "x", "[*, *, *, *, *, *, *, *, *]"),
		Entry("in tables", "{}", "{a: *, b: *}"),
		Entry("in merges", "{a: 1}", "{<<: [*, *]}"),
	)

	It("may repeat a step by its alias many times", func() {
		s, err := parse("version: 1\nsteps:\n- &p {publish: {key: q, headers: {a: 1, b: 2}}}\n" + strings.Repeat("- *p\n", 30_000))
		Expect(err).NotTo(HaveOccurred())
		Expect(s.Steps).To(HaveLen(30_001))
	})

	DescribeTable("keeps the meaning of a zero", func(typed, written string) {
		s, err := parse("version: 1\nsteps:\n- {" + typed + "}")
		Expect(err).NotTo(HaveOccurred())
		Expect(file.StepLine(s.Steps[0])).To(Equal(written))
	},
		Entry(nil, "publish: {key: q}, repeat: 0", "wait: 0s"),
		Entry(nil, `publish: {body: ""}`, "publish: {empty: true}"),
		Entry(nil, "expect: {size: 0}", `expect: {body: ""}`),
		Entry(nil, "expect: {method: {basic.get-ok: {redelivered: false}}}", "expect: {method: {basic.get-ok: {redelivered: false}}}"),
		Entry(nil, "expect: {method: connection.close}, channel: 0", "expect: {method: {connection.close: {}}}"),
	)
})

// Whatever parses must be written to a file that parses to the same again.
func FuzzParse(f *testing.F) {
	f.Add([]byte(clean))
	f.Add([]byte("version: 1\nsteps:\n- publish: &p {headers: {a: [!bytes 0x00, !decimal 1.5, 2.5, null, !float32 nan-7fc00001]}}\n- publish: *p\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := file.Parse("first", data)
		if err != nil {
			return
		}
		g := NewWithT(t)
		written, err := file.Marshal(s)
		g.Expect(err).NotTo(HaveOccurred())
		s, err = file.Parse("second", written)
		g.Expect(err).NotTo(HaveOccurred(), "%s", written)
		g.Expect(file.Marshal(s)).To(Equal(written))
	})
}
