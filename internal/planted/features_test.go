package planted_test

import (
	"context"
	"maps"
	"regexp"
	"runtime"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/causes"
	"github.com/conform/conform/internal/run/catalogue"
	"github.com/conform/conform/internal/run/known"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/remote"
)

// trial is a run on a simulated broker, with detection.
type trial struct {
	on       target.Target
	level    feature.Level
	patterns []string
	known    string
	shard    result.Shard
}

var wholeCatalogue = catalogue.All()

func (t trial) run() *result.Run {
	GinkgoHelper()
	ctx := context.Background()
	env, err := runner.Connect(ctx, "", remote.Options{})
	Expect(err).NotTo(HaveOccurred())
	env.Target, env.Seed, env.Level = t.on, 1, t.level
	checks, err := catalogue.Select(wholeCatalogue, t.patterns)
	Expect(err).NotTo(HaveOccurred())
	config := runner.Config{Env: env, Cases: 12, Jobs: runtime.GOMAXPROCS(0), NoShrink: true, Catalogue: wholeCatalogue, Shard: t.shard}
	if t.known != "" {
		config.Known, err = known.Parse("known.txt", []byte(t.known))
		Expect(err).NotTo(HaveOccurred())
	}
	run := runner.Run(ctx, config, checks)
	causes.Assign(run)
	return run
}

func runOn(b bug, level feature.Level, patterns ...string) *result.Run {
	GinkgoHelper()
	return trial{on: simulatedWith(b), level: level, patterns: patterns}.run()
}

func unexcused(run *result.Run) (names []string) {
	for _, m := range result.Members(run) {
		if !m.Failure.Known {
			names = append(names, m.Name())
		}
	}
	return names
}

func foundLacking(run *result.Run) (names []string) {
	for _, r := range run.Results {
		if r.FoundLack() {
			names = append(names, r.Lacks)
		}
	}
	return names
}

func resultOf(run *result.Run, id string) result.Result {
	return run.Results[slices.IndexFunc(run.Results, func(r result.Result) bool { return r.ID == id })]
}

func supportIn(run *result.Run) map[string]result.Support {
	support := map[string]result.Support{}
	for _, row := range run.Features {
		support[row.Name] = row.Support
	}
	return support
}

// distant is a sound broker far away, with a slow disk.
type distant struct{ target.Target }

func (d distant) Open(ctx context.Context, setup target.Setup) (target.Session, error) {
	setup.Latitude, setup.DiskSync = true, 2*time.Second
	setup.Network = target.Network{Latency: 300 * time.Millisecond, Jitter: 100 * time.Millisecond}
	return d.Target.Open(ctx, setup)
}

const young = feature.Tx | feature.HeadersExchange | feature.Quorum | feature.TTL | feature.QueueExpiry | feature.DeadLetter |
	feature.MaxLength | feature.Priority | feature.SingleActiveConsumer | feature.ExchangeBindings | feature.OddNames

var narrowDeathCount = always("narrow-count", onDeathCount(func(count int64) any { return int32(count) }))

var _ = Describe("detection", func() {
	for _, lack := range slices.Sorted(maps.Keys(lacks)) {
		It("finds that a broker lacks "+lack.String()+", and nothing else", func() {
			Expect(foundLacking(runOn(lacking(lack), feature.LevelRabbitMQ, "feature/"))).To(ConsistOf(lack.String()))
		})
	}

	It("has such a broker for each probe, on which its witnesses fail", func() {
		for _, c := range wholeCatalogue {
			if c.Probes == 0 {
				continue
			}
			Expect(lacks).To(HaveKey(c.Probes), c.ID)
			// A list that excuses whatever the witnesses break excuses the lack only if they do break something.
			list := ""
			for _, id := range c.Witnesses {
				list += id + "\n"
			}
			run := trial{on: simulatedWith(lacking(c.Probes)), level: feature.LevelRabbitMQ, patterns: []string{c.ID}, known: list}.run()
			Expect(resultOf(run, c.ID).Status).To(Equal(result.Known), c.ID)
		}
	})

	It("finds every feature on a sound but slow broker", func() {
		run := trial{on: distant{simulatedWith(bug{})}, level: feature.LevelRabbitMQ, patterns: []string{"feature/"}}.run()
		Expect(result.Total(run.Results).Statuses).To(Equal(map[result.Status]int{result.Passed: len(lacks)}))
	})

	It("takes no planted bug for a missing feature, unless the bug does remove it", Label("long"), func() {
		mistaken := map[string][]string{}
		for _, b := range allBugs() {
			if names := foundLacking(runOn(b, feature.LevelDocumented, "feature/")); len(names) > 0 {
				mistaken[b.name] = names
			}
		}
		Expect(mistaken).To(Equal(map[string][]string{"ttl/queue-never-expires": {"queue-expiry"}}))
	})

	It("makes each missing feature one cause, and skips what needs it", func() {
		run := runOn(lacking(young), feature.LevelRabbitMQ, "feature/", "scenario/", "tx/", "ttl/", "queue/", "routing/")
		var ids []string
		for _, name := range young.Names() {
			ids = append(ids, "feature/"+name+":missing")
			Expect(supportIn(run)).To(HaveKeyWithValue(name, result.Missing))
		}
		Expect(unexcused(run)).To(ConsistOf(ids))
		Expect(run.Causes).To(HaveLen(len(ids)))
		Expect(resultOf(run, "ttl/queue").Reason).To(Equal("the broker lacks the feature ttl; see feature/ttl"))
		Expect(resultOf(run, "scenario/mixed").Status).To(Equal(result.Passed))
		Expect(supportIn(run)).To(HaveKeyWithValue("topic", result.Supported))
	})

	It("explains a skip though no pattern selects the probe, once in all shards", func() {
		var shards []*result.Run
		for index := range 2 {
			t := trial{on: simulatedWith(lacking(young)), level: feature.LevelRabbitMQ, patterns: []string{"tx/commit-acks"}}
			t.shard = result.Shard{Index: index + 1, Count: 2}
			shards = append(shards, t.run())
		}
		merged, err := result.Merge(shards)
		Expect(err).NotTo(HaveOccurred())
		Expect(unexcused(merged[0])).To(ConsistOf("feature/tx:missing", "feature/quorum:missing"))
		Expect(resultOf(merged[0], "feature/tx").Failures[0].Count).To(Equal(1))
		Expect(merged[0].Features).To(ContainElement(result.Feature{Name: "tx", Support: result.Missing, Skipped: 2, Evidence: "feature/tx"}))
	})

	It("calls a feature with a bug partly supported, and leaves the others alone", func() {
		support := supportIn(runOn(together(named("priority/excess-counts-as-0"), named("requeue/second-redelivery-is-not-flagged")),
			feature.LevelRabbitMQ, "feature/", "priority/", "requeue/", "basic/recover", "routing/topic"))
		Expect(support).To(SatisfyAll(
			HaveKeyWithValue("priority", result.Partly), HaveKeyWithValue("recover", result.Supported), HaveKeyWithValue("topic", result.Supported)))
	})
})

var _ = Describe("a lost feature", func() {
	patterns := []string{"feature/dead-letter", "feature/tx", "dead-letter/rejected", "dead-letter/replaces-routing-key"}
	on := func(b bug, level feature.Level, list string) *result.Run {
		return trial{on: simulatedWith(b), level: level, patterns: patterns, known: list}.run()
	}
	before, after := lacking(feature.Tx), lacking(feature.Tx|feature.DeadLetter)

	It("is no longer excused once the feature has come, though no pattern selects its probe", func() {
		const listed = "feature/tx:missing"
		run := trial{on: simulatedWith(bug{}), level: feature.LevelDocumented, patterns: []string{"tx/mode-lasts"}, known: listed}.run()
		list, _ := known.Parse("known.txt", []byte(listed))
		list.Apply(run, catalogue.IDs(wholeCatalogue))
		Expect(unexcused(run)).To(ConsistOf("feature/tx:" + result.ListedButPassed))
	})

	for _, level := range []feature.Level{feature.LevelDocumented, feature.LevelRabbitMQ} {
		It("is a regression from an earlier run at level "+string(level), func() {
			comparison := result.Compare([]*result.Run{on(before, level, ""), on(after, level, "")})
			Expect(comparison.NewlyFailing).To(ConsistOf(HaveField("ID", "feature/dead-letter")))
			Expect(result.Compare([]*result.Run{on(after, level, ""), on(after, level, "")}).NewlyFailing).To(BeEmpty())
		})

		It("fails against a known-failures file at level "+string(level), func() {
			list := string((*known.List)(nil).Updated(on(before, level, ""), catalogue.IDs(wholeCatalogue)))
			Expect(unexcused(on(before, level, list))).To(BeEmpty())
			Expect(unexcused(on(after, level, list))).To(ConsistOf("feature/dead-letter:missing"))
		})
	}

	It("is excused by a file that lists how its cases fail without it, and not by one that lists another defect of theirs", func() {
		listing := func(check string) string {
			return "tx/*\ndead-letter/rejected:" + check + "\ndead-letter/replaces-routing-key:" + check
		}
		Expect(unexcused(on(after, feature.LevelRabbitMQ, listing("message")))).To(BeEmpty())
		Expect(unexcused(on(after, feature.LevelRabbitMQ, listing("x-death")))).To(ConsistOf("feature/dead-letter:missing"))
	})
})

var _ = Describe("the level documented", func() {
	quirks := together(narrowDeathCount, always("other-defaults",
		reply(func(_ *hop, m *wire.ConnectionTune) { m.ChannelMax, m.Heartbeat = 1000, 30 }),
		onDelivery(func(h *hop, _ *delivery) { h.Content.Headers = h.Content.Headers.With("x-received-by", "node-1") }),
	))

	It("passes a broker that lacks features and has other defaults and habits", Label("long"), func() {
		Expect(unexcused(runOn(together(quirks, lacking(young&^feature.DeadLetter)), feature.LevelDocumented, "[^cfr]*", "co[mn][bf]*", "r*"))).To(BeEmpty())
	})

	It("tolerates in scenarios and cases what the level rabbitmq fails", func() {
		patterns := []string{"scenario/dead-letter", "dead-letter/x-death", "connection/tune/defaults", "tx/commit-acks"}
		b := together(quirks, lacking(feature.Tx))
		run := runOn(b, feature.LevelDocumented, patterns...)
		Expect(unexcused(run)).To(BeEmpty())
		Expect(supportIn(run)).To(HaveKeyWithValue("tx", result.Missing))
		Expect(unexcused(runOn(b, feature.LevelRabbitMQ, patterns...))).To(ContainElements(
			"connection/tune/defaults:connection.tune", "dead-letter/x-death/time:x-death-count-type", "feature/tx:missing", HavePrefix("scenario/")))
	})

	It("demands a promise that goes beyond the specification", func() {
		b := always("404", request(func(h *hop, m *wire.QueueDelete) { h.Method = &wire.QueuePurge{Queue: m.Queue} }))
		Expect(unexcused(runOn(b, feature.LevelSpec, "queue/delete/missing"))).To(BeEmpty())
		Expect(unexcused(runOn(b, feature.LevelDocumented, "queue/delete/missing"))).To(HaveLen(1))
	})

	It("fails a broken prerequisite", func() {
		Expect(unexcused(runOn(lacking(feature.AmqDirect), feature.LevelDocumented, "queue/purge/empties"))).To(ConsistOf("feature/amq-direct:missing"))
	})

	DescribeTable("still lets a family find", func(ctx context.Context, id, bugName string) {
		checks, err := catalogue.Select(wholeCatalogue, []string{id})
		Expect(err).NotTo(HaveOccurred())
		config := defaultRun(plant(ctx, named(bugName)))
		config.Env.Level, config.Cases = feature.LevelDocumented, 1000
		Expect(failuresOf(ctx, config, checks)).To(ContainElement(HavePrefix(id)))
	},
		Entry(nil, "scenario/routing", "routing/inner-hash-is-one-word"),
		Entry(nil, "scenario/dead-letter", "dead-letter/count-stops-at-2"),
		Entry(nil, "scenario/ttl", "ttl/queue-ttl-overrides-a-shorter-one"),
		Entry(nil, "scenario/priority", "priority/excess-counts-as-0"),
		Entry(nil, "scenario/requeue", "requeue/second-redelivery-is-not-flagged"),
		Entry(nil, "scenario/confirms", "confirms/refusal-is-acked-above-channel-1"),
	)
})

var _ = Describe("one defect", func() {
	patterns := []string{"scenario/requeue", "scenario/routing", "basic/reject", "basic/get", "queue/purge", "queue/exclusive", "exchange/delete"}

	DescribeTable("in a prerequisite is reported once", func(broken feature.Set, stillJudged ...string) {
		run := runOn(lacking(broken), feature.LevelRabbitMQ, patterns...)
		Expect(unexcused(run)).To(HaveLen(len(broken.Names())))
		for _, id := range stillJudged {
			Expect(resultOf(run, id).Status).To(Equal(result.Passed), id)
		}
		for _, r := range run.Results {
			skipped, needsWhatIsMissing := r.Status == result.Skipped, r.Lacks != "" && !r.FoundLack()
			Expect(skipped).To(Equal(needsWhatIsMissing), r.ID)
		}
	},
		Entry(nil, feature.AmqDirect|feature.PassiveByName, "scenario/requeue", "queue/purge/empties", "queue/exclusive/no-bind"),
		Entry(nil, feature.PassiveDeclare, "scenario/requeue", "basic/reject/requeue"),
		Entry(nil, feature.QueueCounts, "scenario/requeue", "basic/reject/requeue"),
		Entry(nil, feature.NoWait, "scenario/requeue", "scenario/routing"),
		Entry(nil, feature.Get, "queue/purge/missing"),
		Entry(nil, feature.DurableQueues, "exchange/delete/missing"),
		Entry(nil, feature.Channels),
	)

	It("in a prerequisite does not hide another", func() {
		b := together(lacking(feature.AmqDirect|feature.PassiveByName), named("priority/excess-counts-as-0"))
		Expect(unexcused(runOn(b, feature.LevelRabbitMQ, "priority/capped"))).To(ContainElement("priority/capped:message"))
	})

	DescribeTable("that leaves the state alone does not keep a case from its own rule", func(harmless bug, other, id string, checks ...string) {
		failures := resultOf(runOn(together(named(other), harmless), feature.LevelRabbitMQ, id), id).Failures
		Expect(failures).To(ConsistOf(HaveField("Check", checks[0]), HaveField("Check", checks[1])))
	},
		Entry("a type", narrowDeathCount, "dead-letter/count-stops-at-2", "dead-letter/x-death/count-rises", "x-death-count-type", "x-death"),
		Entry("a damaged body", always("body", onDelivery(func(h *hop, _ *delivery) { h.Content.Body = h.Content.Body[:min(len(h.Content.Body), 999)] })),
			"priority/ignored-beside-an-expiration", "priority/across-persistence", "body", "message"),
		Entry("a flag", always("flag", onDelivery(func(_ *hop, d *delivery) { *d.redelivered = true })),
			"priority/excess-counts-as-0", "priority/capped", "redelivered", "message"),
	)

	It("in a reply code does not either", func() {
		wrongCode := reply(func(_ *hop, m *wire.ChannelClose) { m.ReplyCode, m.MethodID = wire.AccessRefused, 40 })
		purgesAndRefuses := request(func(h *hop, m *wire.QueueDelete) {
			if m.IfEmpty {
				h.first(&wire.QueuePurge{Queue: m.Queue, NoWait: true})
				h.Method = &wire.QueuePurge{Queue: "absent"}
			}
		})
		Expect(unexcused(runOn(always("both", wrongCode, purgesAndRefuses), feature.LevelRabbitMQ, "queue/delete/if-empty"))).To(
			ConsistOf("queue/delete/if-empty:refusal", "queue/delete/if-empty:message"))
	})
})

// rawValue finds Gomega's wording, and what fmt makes of a map, a struct, a pointer or a wrong verb.
var rawValue = regexp.MustCompile(`Expected|to (equal|contain|consist|have prefix)|map\[|0x[0-9a-f]{8}|<nil>|&\{|%!|\[(ack|nack|\d+ \d+)`)

// worded demands that a failure speaks of the protocol, whatever its quoted names and bodies hold.
func worded(id string, failure result.Failure) {
	GinkgoHelper()
	text := quotedText.ReplaceAllString(failure.Want+"\n"+failure.Got, `""`)
	Expect(rawValue.FindString(text)).To(BeEmpty(), "%s:%s\n%s", id, failure.Check, text)
}

var quotedText = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

var _ = DescribeTable("no want or got is a raw value, on a broker that", func(h hook, patterns ...string) {
	members := result.Members(runOn(always("", h), feature.LevelRabbitMQ, patterns...))
	Expect(members).NotTo(BeEmpty())
	for _, m := range members {
		worded(m.Result.ID, *m.Failure)
	}
},
	Entry("introduces itself badly", reply(func(_ *hop, m *wire.ConnectionStart) {
		m.VersionMinor, m.Locales, m.Mechanisms, m.ServerProperties = 8, "fr", "PLAIN", nil
	}), "connection/start", "connection/capability", "connection/login"),
	Entry("favours one consumer", reply(func(_ *hop, m *wire.BasicDeliver) { m.ConsumerTag = "c2" }), "basic/consume/take-turns", "consumer/priority/equals"),
	Entry("nacks everything", reply(func(h *hop, m *wire.BasicAck) {
		h.Method = &wire.BasicNack{DeliveryTag: m.DeliveryTag, Multiple: m.Multiple}
	}), "confirm/", "max-length/reject-publish", "scenario/confirms"),
	Entry("drops what describes a message", onDelivery(func(h *hop, _ *delivery) { h.Content.Properties = wire.Properties{Expiration: "5"} }),
		"content/", "dead-letter/x-death", "direct-reply-to", "scenario/dead-letter"),
)
