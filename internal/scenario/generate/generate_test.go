package generate_test

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/scenario/generate"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/testkit/seeded"
)

var recipes = []generate.Recipe{
	generate.Routing, generate.DeadLetter, generate.TTL, generate.Priority, generate.Requeue, generate.Confirms, generate.Mixed, generate.Crash,
	generate.Policies, generate.AtLeastOnce, generate.AtLeastOnceRestart,
}

func options(level feature.Level, without feature.Set) generate.Options {
	return generate.Options{Profile: profile.Default(), Level: level, Features: feature.Available(level, without), Controls: target.CanRestart}
}

// stepLines gives the steps of some cases of a recipe.
func stepLines(options generate.Options, recipe generate.Recipe, cases uint64) string {
	var lines strings.Builder
	for seed := range cases {
		for _, step := range generate.Case(options, scenario.Lockstep, recipe, seed<<1).Steps {
			lines.WriteString(file.StepLine(step) + "\n")
		}
	}
	return lines.String()
}

// traces gives what shows in a step that uses a feature.
var traces = map[feature.Set][]string{
	feature.Tx: {"tx: {}", "commit:", "rollback:"}, feature.TopicExchange: {"type: topic"}, feature.HeadersExchange: {"type: headers"},
	feature.Recover: {"recover"}, feature.Mandatory: {"mandatory"}, feature.AutoDelete: {"auto-delete"}, feature.Prefetch: {"qos"},
	feature.Confirms: {"confirm: {}"}, feature.Nack: {"nack:"}, feature.Quorum: {"x-queue-type", "x-delivery-limit"},
	feature.TTL: {"x-message-ttl", "expiration"}, feature.QueueExpiry: {"x-expires"}, feature.DeadLetter: {"x-dead-letter"},
	feature.MaxLength: {"x-max-length", "x-overflow"}, feature.Priority: {"x-max-priority"}, feature.ConsumerPriority: {"{x-priority"},
	feature.SingleActiveConsumer: {"x-single-active"}, feature.AlternateExchange: {"alternate-exchange"},
	feature.ExchangeBindings: {"to-exchange"}, feature.SenderRouting: {"CC:"}, feature.UserID: {"user-id"},
}

var _ = Describe("the recipes", func() {
	It("make valid scenarios that survive their file, the same for one seed and another for the next", func() {
		for _, recipe := range recipes {
			for seed := range uint64(6) {
				all := options(feature.LevelRabbitMQ, 0)
				s := generate.Case(all, scenario.Lockstep, recipe, seed<<1)
				Expect(s.Validate()).To(Succeed())
				Expect(generate.Case(all, scenario.Lockstep, recipe, seed<<1)).To(Equal(s))
				Expect(generate.Case(all, scenario.Lockstep, recipe, seed<<1+2).Steps).NotTo(Equal(s.Steps))
				data, err := file.Marshal(s)
				Expect(err).NotTo(HaveOccurred())
				read, err := file.Parse("generated", data)
				Expect(err).NotTo(HaveOccurred())
				Expect(file.Marshal(read)).To(Equal(data))
			}
		}
	})

	It("make a valid scenario of any choices, and the same one of the choices that it used", func() {
		change := rapid.Custom(func(t *rapid.T) generate.Change {
			return generate.Change{At: rapid.IntRange(0, 20).Draw(t, "at"), Value: rapid.Uint32().Draw(t, "value")}
		})
		parts := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) generate.Part {
			return generate.Part{
				Role: generate.Role(rapid.Uint32Max(60).Draw(t, "role")), Seed: rapid.Uint64().Draw(t, "seed"),
				Changes: rapid.SliceOfN(change, 0, 6).Draw(t, "changes"),
			}
		}), 0, 40)
		seeded.Check(GinkgoT(), func(t *rapid.T) {
			level := rapid.SampledFrom([]feature.Level{feature.LevelRabbitMQ, feature.LevelDocumented, feature.LevelSpec}).Draw(t, "level")
			choices := generate.Choices{Seed: rapid.Uint64().Draw(t, "seed"), Scene: parts.Draw(t, "scene"), Plays: rapid.SliceOfN(parts, 0, 3).Draw(t, "plays")}
			for _, recipe := range recipes {
				s, used := generate.Replay(options(level, 0), scenario.Lockstep, recipe, choices, nil)
				again, _ := generate.Replay(options(level, 0), scenario.Lockstep, recipe, used, nil)
				NewWithT(t).Expect(s.Validate()).To(Succeed())
				NewWithT(t).Expect(again).To(Equal(s))
			}
		})
	})

	It("keep most of a scenario when its choices mutate", func() {
		all, random := options(feature.LevelRabbitMQ, 0), rand.New(rand.NewPCG(1, 1))
		var steps, kept, changed int
		for seed := range uint64(100) {
			before, choices := generate.Replay(all, scenario.Lockstep, generate.Requeue, generate.Choices{Seed: seed}, nil)
			after, _ := generate.Replay(all, scenario.Lockstep, generate.Requeue, choices.Mutate(random, choices), nil)
			for _, step := range before.Steps {
				if steps++; slices.ContainsFunc(after.Steps, func(other scenario.Step) bool { return reflect.DeepEqual(step, other) }) {
					kept++
				}
			}
			if !reflect.DeepEqual(before, after) {
				changed++
			}
		}
		Expect(changed).To(BeNumerically(">", 60))
		Expect(kept).To(BeNumerically(">", steps*8/10))
	})

	It("use every feature", func() {
		lines := stepLines(options(feature.LevelRabbitMQ, 0), generate.Mixed, 80)
		for _, texts := range traces {
			for _, text := range texts {
				Expect(strings.Contains(lines, text)).To(BeTrue(), "no step has %s", text)
			}
		}
	})

	It("use none that the run lacks", func() {
		const even = feature.Set(0x5555555555555555)
		for _, o := range []generate.Options{options(feature.LevelRabbitMQ, even), options(feature.LevelRabbitMQ, ^even), options(feature.LevelSpec, 0)} {
			lines := stepLines(o, generate.Mixed, 100) + stepLines(o, generate.Requeue, 10) + stepLines(o, generate.Routing, 10)
			for lacking, texts := range traces {
				for _, text := range texts {
					Expect(!o.Features.Has(lacking) && strings.Contains(lines, text)).To(BeFalse(), "a step has %s without %v", text, lacking)
				}
			}
		}
	})

	It("set policies for at-least-once dead-lettering only on a broker that can be given some", func() {
		o := options(feature.LevelRabbitMQ, 0)
		Expect(strings.Contains(stepLines(o, generate.AtLeastOnce, 20), "set-policy")).To(BeFalse())
		o.SetsPolicies = true
		Expect(strings.Contains(stepLines(o, generate.AtLeastOnce, 20), "set-policy")).To(BeTrue())
	})

	It("declare no shared transient queue for a profile that refuses them", func() {
		newest := options(feature.LevelRabbitMQ, feature.ExclusiveQueue)
		newest.Profile = profile.All()[0]
		Expect(strings.Contains(stepLines(newest, generate.Mixed, 30), "transient")).To(BeFalse())
	})
})
