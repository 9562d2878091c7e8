package execute_test

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/execute"
	"github.com/conform/conform/internal/testkit"
)

// drained lists the messages that the end of a run found in the queues.
func drained(h *history.History) (identities []string) {
	for _, event := range h.Events {
		if _, ok := event.Method.(*wire.BasicGetOk); ok && event.Step == 0 {
			identities = append(identities, scenario.Identity(event.Content))
		}
	}
	return identities
}

var _ = DescribeTable("a settling step picks its delivery by position",
	func(steps, left string) {
		result := passes(`mode: lockstep
steps:
- declare-queue: {queue: q}
- {publish: {key: q}, repeat: 4}
- consume: {queue: q}
- ` + strings.ReplaceAll(steps, "; ", "\n- "))
		Expect(strings.Join(drained(result.History), " ")).To(Equal(left))
	},
	Entry("the oldest by default", "ack", "m2 m3 m4"),
	Entry("from the newest", "ack: {newest: true, skip: 1}", "m1 m2 m4"),
	Entry("round the end", "ack: {skip: 5}", "m1 m3 m4"),
	Entry("with all before it", "ack: {skip: 1, multiple: true}; ack", "m4"),
	Entry("all of them, and then none", "ack: {all: true}; ack", ""),
	Entry("none of another consumer", "ack: {consumer: other}", "m1 m2 m3 m4"),
	Entry("again after a rollback", "tx; ack; rollback; ack; commit", "m2 m3 m4"),
	Entry("among the new tags after a recover", "recover; ack: {skip: 2}", "m1 m2 m4"),
	Entry("among none after an error", "ack; ack: {again: true}; ack", "m2 m3 m4"),
)

var _ = Describe("a storm", func() {
	It("runs actors side by side, and a step without an actor after all of them", func() {
		Expect(passes(`mode: storm
steps:
- {wait: 2s, by: a}
- {wait: 3s, by: b}
- {wait: 2s, by: a}
- wait: 1s
- {wait: 1s, by: b}`).Elapsed).To(Equal(6 * time.Second))
	})

	It("heals a stall, ends a poison loop and accounts for what is left", func() {
		result := passes(`mode: storm
faults: [{do: stall, after: basic.nack, nth: 5}]
steps:
- declare-queue: {queue: a}
- declare-queue: {queue: b}
- {consume: {queue: a, poison: {}}, by: consumer}
- {publish: {key: a}, by: publisher}
- {publish: {key: b}, by: publisher, repeat: 300}
- wait: 1s`)
		Expect(result.Faulted).To(BeTrue())
		Expect(drained(result.History)).To(SatisfyAll(HaveLen(300), Not(ContainElement("m1"))))
	})

	It("empties the queues that refuse a get or another connection", func() {
		result := passes(`mode: storm
steps:
- declare-queue: {queue: own, exclusive: true, server-named: true}
- declare-queue: {queue: single, args: {x-queue-type: quorum, x-single-active-consumer: true}}
- publish: {key: own}
- publish: {key: single}`)
		Expect(drained(result.History)).To(Equal([]string{"m1"}))
		Expect(testkit.Methods[*wire.BasicDeliver](result.History, history.Received)).To(HaveLen(1))
	})
})

var _ = Describe("a broken broker", func() {
	declares := "mode: lockstep\nsteps: [declare-queue: {queue: q}, close-channel, tx]"

	It("fails the run when it does not answer", func() {
		mute := testkit.Replacing[*wire.QueueDeclareOk](func(wire.Command) []wire.Command { return nil })
		failure := execute.Run(context.Background(), mute, testkit.Parse(declares), execute.Options{}).Failure
		Expect(failure.Check).To(Equal("answers/queue.declare"))
		Expect(failure.Sent).To(Equal(`ch1 queue.declare queue="q" durable`))
		Expect(failure.Step).To(Equal(1))
	})

	It("cannot upset the run with any method in place of any reply", func() {
		for _, id := range wire.MethodIDs() {
			confused := testkit.Tampered(func() testkit.Edit {
				return func(command wire.Command) []wire.Command {
					odd := wire.Command{Channel: command.Channel, Method: id.New()}
					if id.HasContent() {
						odd.Content = new(wire.Content)
					}
					if command.Channel == 0 {
						return []wire.Command{command}
					}
					return []wire.Command{odd, command, odd}
				}
			})
			Expect(execute.Run(context.Background(), confused, testkit.Parse(declares), execute.Options{}).Err).NotTo(HaveOccurred())
		}
	})
})

var _ = Describe("on a real clock", func() {
	const makesNames = `mode: storm
existing: {queues: [{name: before}]}
steps:
- declare-exchange: {exchange: x}
- declare-queue: {queue: q, no-wait: true}
- declare-queue: {queue: made-up, server-named: true}
- bind: {exchange: amq.fanout, queue: q}
- declare-queue: {queue: last}
`

	It("deletes every name that it made", func() {
		on, broker := testkit.OnTCP()
		options := execute.Options{Prefix: "same-prefix-"}
		result := execute.Run(context.Background(), on, testkit.Parse(makesNames), options)
		Expect(result.Failure).To(BeNil())
		Expect(result.Leftovers.Warnings()).To(BeEmpty())
		Expect(broker.Queues()).To(BeEmpty())
		Expect(execute.Run(context.Background(), on, testkit.Parse(`steps:
- declare-exchange: {exchange: x, passive: true}
- expect: {method: {channel.close: {reply-code: 404}}}`), options).Failure).To(BeNil())
	})

	It("asks once for a deletion that the broker ignores, and names it", func() {
		on, broker := testkit.OnTCP()
		deaf := &deafTarget{Target: on}
		result := execute.Run(context.Background(), deaf, testkit.Parse(`steps:
- declare-exchange: {exchange: x, type: direct}
- declare-exchange: {exchange: y, type: direct}
- declare-queue: {queue: q}`), execute.Options{})
		Expect(result.Leftovers.Exchanges).To(ConsistOf(HaveSuffix("x"), HaveSuffix("y")))
		Expect(deaf.ignored).To(Equal(2))
		Expect(broker.Queues()).To(BeEmpty())
	})

	It("does so when it is cancelled too", func() {
		on, broker := testkit.OnTCP()
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		s, done := testkit.Parse(makesNames+"- {wait: 1h, by: a}"), make(chan execute.Result, 1)
		go func() { done <- execute.Run(ctx, on, s, execute.Options{}) }()
		Eventually(broker.Queues, time.Minute).Should(HaveLen(4))
		cancel()
		Expect((<-done).Err).To(MatchError(context.Canceled))
		Expect(broker.Queues()).To(BeEmpty())
	})
})
