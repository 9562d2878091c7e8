package lockstep_test

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/lockstep"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/execute"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/testkit"
)

func compare(on target.Target, s *scenario.Scenario, scale int) lockstep.Result {
	GinkgoHelper()
	s.Mode = scenario.Lockstep
	brokers := lockstep.Brokers{Target: on, Reference: testkit.Reference, Features: feature.Available(feature.LevelRabbitMQ, 0)}
	result := lockstep.Compare(context.Background(), brokers, s, execute.Options{Scale: scale, Patience: scale})
	Expect(result.Err).NotTo(HaveOccurred())
	return result
}

func differences(result lockstep.Result) []execute.Failure {
	if result.Failure == nil {
		return result.Blemishes
	}
	return append(result.Blemishes, *result.Failure)
}

const ladder = `steps:
- declare-queue: {queue: dead}
- declare-queue: {queue: work, args: {x-queue-type: quorum, x-dead-letter-exchange: "", x-dead-letter-routing-key: dead}}
- confirm
- consume: {queue: work}
- {publish: {key: work, size: 100}, repeat: 2}
- nack: {requeue: true}
- reject
- purge: {queue: absent}
`

func drop(wire.Command) []wire.Command           { return nil }
func double(command wire.Command) []wire.Command { return []wire.Command{command, command} }

var _ = DescribeTable("a difference is named by its step, its type of queue and what differed",
	func(on target.Target, check string) {
		result := compare(on, testkit.Parse(ladder), 1)
		first := differences(result)[0]
		Expect(first.Check).To(Equal(check))
		Expect(first.Want).NotTo(Equal(first.Got))
		Expect(result.Strayed).To(BeFalse())
	},
	func(_ target.Target, check string) string { return check },
	Entry(nil, testkit.Replacing[*wire.BasicDeliver](drop), "publish/quorum/missing-deliver"),
	Entry(nil, testkit.Replacing[*wire.BasicDeliver](double), "publish/quorum/wrong-message"),
	Entry(nil, testkit.Replacing[*wire.BasicAck](double), "publish/quorum/extra-ack"),
	Entry(nil, testkit.Changing(func(_ *wire.BasicDeliver, c *wire.Content) { c.Body[99]++ }), "content/quorum/body"),
	Entry(nil, testkit.Changing(func(m *wire.BasicDeliver, _ *wire.Content) { m.Redelivered = false }), "nack/quorum/redelivered"),
	Entry(nil, testkit.Changing(func(m *wire.QueueDeclareOk, _ *wire.Content) { m.MessageCount = 0 }), "reject/classic/too-few-ready"),
	Entry(nil, testkit.Changing(func(m *wire.ChannelClose, _ *wire.Content) { m.ReplyCode = 406 }), "purge/quorum/channel-close-406"),
	Entry(nil, testkit.Changing(func(m *wire.ChannelClose, _ *wire.Content) { m.MethodID = 0 }), "purge/quorum/method-id"),
	Entry(nil, testkit.Changing(func(_ *wire.BasicDeliver, c *wire.Content) {
		if deaths, ok := wire.Lookup[wire.Array](c.Headers, "x-death"); ok {
			deaths[0] = deaths[0].(wire.Table).With("count", int32(1))
		}
	}), "content/classic/x-death-count"),
)

var _ = Describe("the comparison", func() {
	It("passes over what a broker may choose: reply texts, made-up names, and the grouping of confirms", func() {
		s := testkit.Parse(ladder + `- declare-queue: {queue: own, server-named: true, exclusive: true}
- consume: {queue: own, server-named: true}
- {publish: {key: own}, repeat: 9}
- cancel: {consumer: own}`)
		s.Latitude = true
		for s.Seed = range 10 {
			result := compare(testkit.Changing(func(m *wire.ChannelClose, _ *wire.Content) { m.ReplyText = "no" }), s, 1)
			Expect(differences(result)).To(BeEmpty())
			Expect(result.Fork).To(BeEmpty())
		}
	})

	It("goes on after a blemish, so that it hides nothing", func() {
		sloppy := testkit.Replacing[*wire.BasicDeliver](func(command wire.Command) []wire.Command {
			if command.Content.AppID = "broker"; execute.Redelivered(command.Method) {
				return nil
			}
			return []wire.Command{command}
		})
		Expect(differences(compare(sloppy, testkit.Parse(ladder), 1))).To(HaveExactElements(
			HaveField("Check", "content/quorum/app-id"), HaveField("Check", "nack/quorum/missing-deliver")))
	})

	It("shows just the part of a message that differs", func() {
		changes := testkit.Changing(func(_ *wire.BasicDeliver, c *wire.Content) { c.Headers = c.Headers.With("b", int32(2)) })
		blemish := compare(changes, testkit.Parse(
			"steps: [declare-queue: {queue: q}, consume: {queue: q}, publish: {key: q, size: 99, type: t, headers: {a: 1, b: 2}}]"), 1).Blemishes[0]
		Expect(blemish.Want).To(HaveSuffix(`routing-key="q" of "m1" with headers={b: 2}`))
		Expect(blemish.Got).To(HaveSuffix(`routing-key="q" of "m1" with headers={b: int32(2)}`))
	})

	It("agrees with the reference broker over TCP", func() {
		on, _ := testkit.OnTCP()
		Expect(differences(compare(on, testkit.Parse(ladder), 10))).To(BeEmpty())
	})

	Context("when two queues deliver to one channel in either order", func() {
		const twoQueues = `steps:
- declare-exchange: {exchange: x, type: fanout}
- declare-queue: {queue: a}
- declare-queue: {queue: b}
- bind: {exchange: x, queue: a}
- bind: {exchange: x, queue: b}
- consume: {queue: a}
- consume: {queue: b}
- publish: {exchange: x}
`
		swaps := testkit.Tampered(func() testkit.Edit {
			var first wire.Command
			return func(command wire.Command) []wire.Command {
				deliver, ok := command.Method.(*wire.BasicDeliver)
				if !ok || deliver.DeliveryTag > 2 || deliver.Redelivered {
					return []wire.Command{command}
				}
				if deliver.DeliveryTag = 3 - deliver.DeliveryTag; deliver.DeliveryTag == 2 {
					first = command
					return nil
				}
				return []wire.Command{command, first}
			}
		})
		ackedTag := func(on target.Target) uint64 {
			return testkit.Methods[*wire.BasicAck](compare(on, testkit.Parse(twoQueues+"- ack"), 1).History, history.Sent)[0].DeliveryTag
		}

		It("takes that for no difference", func() {
			Expect(differences(compare(swaps, testkit.Parse(twoQueues), 1))).To(BeEmpty())
		})

		It("lets a position mean the same message", func() {
			Expect(ackedTag(swaps)).To(Equal(3 - ackedTag(testkit.Reference)))
		})

		It("forks only where a multiple ack really covers other messages", func() {
			Expect(compare(swaps, testkit.Parse(twoQueues+"- ack: {multiple: true}"), 1).Fork).To(ContainSubstring("covers"))
			Expect(compare(testkit.Reference, testkit.Parse(twoQueues+"- ack: {multiple: true}"), 1).Fork).To(BeEmpty())
		})
	})

	It("ends at a choice that RabbitMQ leaves open, and runs the rest unjudged", func() {
		result := compare(testkit.Replacing[*wire.BasicGetEmpty](double), testkit.Parse(`steps:
- declare-queue: {queue: q, args: {x-queue-type: quorum, x-max-length: 1, x-overflow: reject-publish}}
- {publish: {key: q}, repeat: 9}
- purge: {queue: q}
- get: {queue: q}`), 1)
		Expect(result.Fork).To(ContainSubstring("overshoot"))
		Expect(result.InDrain).To(BeFalse())
		Expect(result.Failure).To(BeNil())
	})

	It("forks when a closing channel's requeue sends a dead letter towards its own consumer", func() {
		Expect(compare(testkit.Reference, testkit.Parse(`steps:
- declare-queue: {queue: dead}
- declare-queue: {queue: q, args: {x-max-length: 1, x-dead-letter-exchange: "", x-dead-letter-routing-key: dead}}
- consume: {queue: dead}
- publish: {key: q}
- get: {queue: q}
- publish: {key: q}
- close-channel`), 1).Fork).To(ContainSubstring("races"))
	})

	It("leaves the choice among consumers open at the level of the specification", func() {
		result := compare(testkit.Reference, testkit.Parse(`level: spec
steps: [declare-queue: {queue: q}, consume: {queue: q, consumer: a}, consume: {queue: q, consumer: b}, publish: {key: q}]`), 1)
		Expect(result.Fork).To(ContainSubstring("choice of consumer"))
	})

	It("gives a crash over a long multi-byte name the one name that it had in the first release", func() {
		crashes := testkit.Replacing[*wire.ChannelClose](func(wire.Command) []wire.Command {
			return []wire.Command{{Method: &wire.ConnectionClose{ReplyCode: wire.InternalError}}}
		})
		checkFor := func(name string) string {
			return compare(crashes, testkit.Parse("steps: [get: {queue: "+name+"}]"), 1).Failure.FormerCheck
		}
		Expect(checkFor(strings.Repeat("語", 80))).To(Equal("error-text/multi-byte/connection-close-541"))
		Expect(checkFor("語")).To(Equal("error-text/short-multi-byte/connection-close-541"))
		Expect(checkFor("plain")).To(BeEmpty())
	})

	It("knows when it was too slow to keep clear of a deadline, and that a larger scale helps", func() {
		s := testkit.Parse(`steps:
- declare-queue: {queue: q, args: {x-message-ttl: 180}}
- publish: {key: q}
- {declare-queue: {queue: q, passive: true}, repeat: 5}
- wait: 200ms`)
		s.Network.Latency = 20 * time.Millisecond
		slow := compare(testkit.Reference, s, 1)
		Expect(slow.Failure).NotTo(BeNil())
		Expect(slow.Strayed).To(BeTrue())
		Expect(compare(testkit.Reference, s, 10).Failure).To(BeNil())
	})
})

var _ = It("gives dead letters that are out of order the former name of their cause, whichever step shows them", func() {
	swaps := testkit.Changing(func(_ *wire.BasicGetOk, c *wire.Content) { c.Body[1] = '1' + '2' - c.Body[1] })
	checkAfter := func(last string) string {
		return compare(swaps, testkit.Parse(`steps:
- declare-queue: {queue: dead}
- declare-queue: {queue: q, args: {x-queue-type: quorum, x-max-length-bytes: 100, x-dead-letter-exchange: "", x-dead-letter-routing-key: dead}}
- {publish: {key: q, size: 50}, repeat: 2}
- `+last+`
- get: {queue: dead}`), 1).Failure.FormerCheck
	}
	Expect(checkAfter("publish: {key: q, size: 100}")).To(Equal("overflow/quorum/dead-letter-order"))
	Expect(checkAfter("{publish: {key: q, size: 50}, repeat: 2}")).To(BeEmpty())
})

var _ = It("does the same for two copies of one message that are dropped together", func() {
	forgets := testkit.Changing(func(_ *wire.BasicGetOk, c *wire.Content) { c.Headers = c.Headers.With("x-death", wire.Array{}) })
	checkAfter := func(last string) string {
		return compare(forgets, testkit.Parse(`steps:
- declare-exchange: {exchange: x, type: fanout}
- declare-queue: {queue: dead}
- declare-queue: {queue: q, args: {x-queue-type: quorum, x-max-length-bytes: 100, x-dead-letter-exchange: "", x-dead-letter-routing-key: dead}}
- declare-queue: {queue: detour, args: {x-dead-letter-exchange: "", x-dead-letter-routing-key: q}}
- bind: {exchange: x, queue: q}
- bind: {exchange: x, queue: detour}
- consume: {queue: detour}
- publish: {exchange: x, size: 50}
- reject: {}
- `+last+`
- get: {queue: dead}`), 1).Blemishes[0].FormerCheck
	}
	Expect(checkAfter("publish: {key: q, size: 100}")).To(Equal("overflow/quorum/dead-letter-order"))
	Expect(checkAfter("{publish: {key: q, size: 50}, repeat: 2}")).To(BeEmpty())
})
