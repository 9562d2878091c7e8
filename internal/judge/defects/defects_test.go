package defects_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/defects"
	"github.com/conform/conform/internal/judge/family"
	"github.com/conform/conform/internal/run/catalogue"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/known"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/generate"
	"github.com/conform/conform/internal/scenario/storm"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/testkit"
	"github.com/conform/conform/internal/testkit/seeded"
)

func TestDefects(t *testing.T) {
	seeded.RunSpecs(t, "defects")
}

var update = flag.Bool("update", false, "rewrite conformance/known and the list in docs/broker-findings.md")

func expectCurrent(path, want string) {
	GinkgoHelper()
	if *update {
		Expect(os.WriteFile(path, []byte(want), 0o666)).To(Succeed())
	}
	Expect(os.ReadFile(path)).To(BeEquivalentTo(want), "run: go test ./internal/judge/defects -update")
}

func listOf(r profile.Release) string {
	list := fmt.Sprintf("# Defects of RabbitMQ %v that conform reports, written from the table in internal/judge/defects.\n"+
		"# On that release, --known-defects excuses the same. \"conform run ID --url URL\" reproduces each.\n", r)
	for _, d := range defects.All {
		if d.In(r) && len(d.Reproducers)+len(d.Symptoms) > 0 {
			list += fmt.Sprintf("\n# %s\n#   Trigger: %s\n#   Right: %s\n#   Seen: %s\n#   It is a defect since %s.\n",
				d.Summary, d.Trigger, d.Right, d.Seen, d.Why)
			for _, reproducer := range d.Reproducers {
				list += reproducer + "\n"
			}
			if len(d.Symptoms) > 0 {
				list += "scenario/*:" + known.DefectPrefix + d.ID + "\n"
			}
		}
	}
	return list
}

// findings puts the defects that lose messages first.
func findings() string {
	var losses, others string
	for _, d := range defects.All {
		var seen []string
		for _, r := range profile.Measured() {
			if d.In(r) {
				seen = append(seen, r.String())
			}
		}
		section := fmt.Sprintf("\n### %s\n\n%s\n\n- **Seen in:** %s\n- **Steps:** %s\n- **Expected:** %s\n- **Instead:** %s\n- **It is a defect since** %s.\n",
			d.ID, d.Summary, strings.Join(seen, ", "), d.Trigger, d.Right, d.Seen, d.Why)
		if d.Where != "" {
			section += "- **Where:** " + d.Where + "\n"
		}
		if file := "testdata/" + d.ID + ".yaml"; len(d.Reproducers) > 0 {
			id, _, _ := strings.Cut(d.Reproducers[0], ":")
			section += "- **To see it:** `conform run " + id + " --url URL`\n"
		} else if _, err := os.Stat(file); err == nil {
			section += "- **To see it:** `conform replay internal/judge/defects/" + file + " --url URL --management URL`\n"
		}
		if d.Loses {
			losses += section
		} else {
			others += section
		}
	}
	return losses + others + "\n"
}

var _ = Describe("the table", func() {
	It("names each defect once, with fixed cases that exist and symptoms that are globs", func() {
		ids, seen := catalogue.IDs(catalogue.All()), map[string]bool{}
		for _, d := range defects.All {
			Expect(seen).NotTo(HaveKey(d.ID))
			seen[d.ID] = true
			Expect(slices.ContainsFunc(profile.Measured(), d.In)).To(BeTrue(), d.ID)
			for _, reproducer := range d.Reproducers {
				id, _, _ := strings.Cut(reproducer, ":")
				Expect(ids).To(ContainElement(id))
			}
			for _, symptom := range d.Symptoms {
				Expect(check.CompileGlob(symptom)).Error().NotTo(HaveOccurred())
			}
		}
	})

	It("is what the known-failures file of each measured release says", func() {
		for _, r := range profile.Measured() {
			expectCurrent(fmt.Sprintf("../../../conformance/known/rabbitmq-%v.txt", r), listOf(r))
		}
	})

	It("is what the manual says", func() {
		const path, begin, end = "../../../docs/broker-findings.md", "<!-- defects: go test ./internal/judge/defects -update -->\n", "<!-- end of defects -->"
		page, err := os.ReadFile(path)
		Expect(err).NotTo(HaveOccurred())
		before, rest, _ := strings.Cut(string(page), begin)
		_, after, marked := strings.Cut(rest, end)
		Expect(marked).To(BeTrue())
		expectCurrent(path, before+begin+findings()+end+after)
	})
})

// posing is a tampered broker that gives itself out as a product.
type posing struct {
	target.Target
	product, version string
}

func (p posing) Info() target.Info {
	info := p.Target.Info()
	info.Product, info.Version = p.product, p.version
	return info
}

func labelsOf(failures []check.Failure) (lines []string) {
	for _, f := range failures {
		lines = append(lines, strings.Join([]string{f.Check, f.Defect.ID, f.Defect.Release}, ", "))
	}
	return lines
}

var _ = DescribeTable("a fixed case's failure is a known defect only on a release that has it", func(ctx context.Context, product, version, want string) {
	crashes := testkit.Replacing[*wire.ChannelClose](func(wire.Command) []wire.Command {
		return []wire.Command{{Method: &wire.ConnectionClose{ReplyCode: wire.InternalError}}}
	})
	selected, err := catalogue.Select(catalogue.All(), []string{"channel/error/long-multibyte-queue-name"})
	Expect(err).NotTo(HaveOccurred())
	Expect(labelsOf(selected[0].Run(ctx, testkit.Env(posing{crashes, product, version})).Failures)).To(ConsistOf(want))
},
	Entry(nil, "RabbitMQ", "4.2.9", "refusal, long-error-text, RabbitMQ 4.2.9"),
	Entry(nil, "RabbitMQ", "3.13.7", "refusal, wide-error-text, RabbitMQ 3.13.7"),
	Entry(nil, "OtherMQ", "4.2.5", "refusal, , "),
)

var _ = DescribeTable("two dead letters that a comparison finds swapped", func(ctx context.Context, version, queueType, last, want string) {
	swaps := testkit.Changing(func(_ *wire.BasicGetOk, c *wire.Content) { c.Body[1] = '1' + '2' - c.Body[1] })
	s := testkit.Parse(`mode: lockstep
steps:
- declare-queue: {queue: dead}
- declare-queue: {queue: q, args: {x-queue-type: ` + queueType + `, x-max-length-bytes: 100, x-dead-letter-exchange: "", x-dead-letter-routing-key: dead}}
- {publish: {key: q, size: 50}, repeat: 2}
- ` + last + `
- get: {queue: dead}`)
	Expect(labelsOf(family.Run(ctx, testkit.Env(posing{swaps, "RabbitMQ", version}), s).Failures)).To(ConsistOf("get/classic/wrong-message, " + want))
},
	Entry("are a known defect if a quorum queue dropped them together", "4.1.3", "quorum", "publish: {key: q, size: 100}", "reversed-dead-letters, RabbitMQ 4.1.3"),
	Entry("are none after its mending", "4.2.1", "quorum", "publish: {key: q, size: 100}", ", "),
	Entry("are none from a classic queue", "4.1.3", "classic", "publish: {key: q, size: 100}", ", "),
	Entry("are none if they were dropped one by one", "4.1.3", "quorum", "{publish: {key: q, size: 50}, repeat: 2}", ", "),
)

var _ = DescribeTable("two expired messages whose dead letters come swapped", func(ctx context.Context, version, queueType, meanwhile, want string) {
	swaps := testkit.Changing(func(_ *wire.BasicGetOk, c *wire.Content) { c.Body[1] = '1' + '2' - c.Body[1] })
	s := testkit.Parse(`mode: storm
steps:
- declare-queue: {queue: dead}
- declare-queue: {queue: q, args: {x-queue-type: ` + queueType + `, x-message-ttl: 10, x-dead-letter-exchange: "", x-dead-letter-routing-key: dead}}
- {publish: {key: q}, repeat: 2}
- wait: 10ms
- ` + meanwhile)
	Expect(labelsOf(family.Run(ctx, testkit.Env(posing{swaps, "RabbitMQ", version}), s).Failures)).To(ConsistOf(want))
},
	Entry("are a known defect if a get met them", "4.2.5", "quorum", "get: {queue: q}", "dead-letters-keep-their-order/quorum, reversed-expiry, RabbitMQ 4.2.5"),
	Entry("are none without a get", "4.2.5", "quorum", "wait: 1ms", "dead-letters-keep-their-order/quorum, , "),
	Entry("are none from a classic queue", "4.2.5", "classic", "get: {queue: q}", "dead-letters-keep-their-order, , "),
	Entry("are none after its mending", "4.3.5", "quorum", "get: {queue: q}", "dead-letters-keep-their-order/quorum, , "),
)

// drawn counts the storms of a release in which a queue is declared with all of the arguments, and the test holds.
func drawn(r profile.Release, test func(s *scenario.Scenario, queue *scenario.DeclareQueue) bool, keys ...string) (count int) {
	options := generate.Options{Profile: profile.Of(r), Level: feature.LevelRabbitMQ, Features: feature.Available(feature.LevelRabbitMQ, 0)}
	for seed := range uint64(1500) {
		s := generate.Case(options, scenario.Storm, storm.Mixed, 2*seed)
		for _, step := range s.Steps {
			if q := step.DeclareQueue; q != nil && !slices.ContainsFunc(keys, func(key string) bool { _, has := q.Args.Get(key); return !has }) && test(s, q) {
				count++
			}
		}
	}
	return count
}

var _ = Describe("the generators", func() {
	It("avoid a defect only on the releases that have it", func() {
		ranked := func(s *scenario.Scenario, queue *scenario.DeclareQueue) bool {
			return slices.ContainsFunc(s.Steps, func(step scenario.Step) bool {
				return step.Consume != nil && step.Consume.Queue == queue.Queue && len(step.Consume.Args) > 0
			})
		}
		Expect(drawn(profile.V(4, 2, 5), ranked, "x-single-active-consumer", "x-delivery-limit")).To(BeZero())
		Expect(drawn(profile.V(3, 13, 7), ranked, "x-single-active-consumer", "x-delivery-limit")).NotTo(BeZero())
	})

	It("never draw the queue that would hang for good, and still delay retries in one that refuses publishes", func() {
		refuses := func(want bool) func(*scenario.Scenario, *scenario.DeclareQueue) bool {
			return func(_ *scenario.Scenario, queue *scenario.DeclareQueue) bool {
				_, refuses := queue.Args.Get("x-overflow")
				return refuses == want
			}
		}
		Expect(drawn(profile.V(4, 3, 5), refuses(false), "x-delayed-retry-type", "x-max-length")).To(BeZero())
		Expect(drawn(profile.V(4, 3, 5), refuses(false), "x-delayed-retry-type", "x-max-length-bytes")).To(BeZero())
		Expect(drawn(profile.V(4, 3, 5), refuses(true), "x-delayed-retry-type", "x-max-length")).NotTo(BeZero())
	})
})

var _ = It("explains a wrong count by reversed dead letters only if their target pushes some out", func() {
	explaining := func(notes ...history.Note) string {
		c := defects.NewComparison(defects.Broker{Product: "RabbitMQ", Version: "3.13.7"})
		letter := func(label string) history.Note {
			return history.Note{Kind: history.DeadLettered, Queue: "q", Other: "dead", Reason: "maxlen", Label: label}
		}
		notes = append([]history.Note{letter("m1"), letter("m2")}, notes...)
		c.Follow(defects.Step{Step: &scenario.Step{}, Queues: []defects.Queue{{Name: "q", Type: topology.Quorum}}, Notes: notes})
		return c.Label(defects.Difference{Check: "publish/classic/too-many-ready"}).Defect.ID
	}
	Expect(explaining(history.Note{Kind: history.Dropped, Queue: "dead", Death: "maxlen"})).To(Equal("reversed-dead-letters"))
	Expect(explaining()).To(BeEmpty())
})

var _ = It("explains no swap of a dead letter with one that was dropped for another arrival", func() {
	c := defects.NewComparison(defects.Broker{Product: "RabbitMQ", Version: "4.1.3"})
	for _, labels := range [][]string{{"m1", "m2"}, {"m3", "m4"}} {
		step := defects.Step{Step: &scenario.Step{}, Queues: []defects.Queue{{Name: "q", Type: topology.Quorum}}}
		for _, label := range labels {
			step.Notes = append(step.Notes, history.Note{Kind: history.DeadLettered, Queue: "q", Reason: "maxlen", Label: label})
		}
		c.Follow(step)
	}
	explaining := func(swapped ...string) string {
		return c.Label(defects.Difference{Check: "get/classic/wrong-message", Swapped: swapped}).Defect.ID
	}
	Expect(explaining("m1", "m2")).To(Equal("reversed-dead-letters"))
	Expect(explaining("m2", "m3")).To(BeEmpty())
})
