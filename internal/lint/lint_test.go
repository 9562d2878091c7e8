package lint_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/lint"
	"github.com/conform/conform/internal/run/result"
)

var _ = Describe("a check", func() {
	for _, s := range samples {
		It("judges "+s.name, func() {
			run := check(s.content)
			Expect(findings(run)).To(ConsistOf(s.finds))
			Expect(run.Withheld).To(BeEmpty())
			for _, saved := range scenariosOf(run) {
				Expect(simulate(saved).Failure).NotTo(BeNil(), saved.About)
			}
		})
	}

	It("has a sample for each rule, and a row in the manual", func() {
		manual, err := os.ReadFile("../../docs/check-a-topology.md")
		Expect(err).NotTo(HaveOccurred())
		for _, id := range lint.IDs() {
			name := strings.TrimPrefix(id, "check/")
			Expect(string(manual)).To(ContainSubstring("| `" + name + "` |"))
			Expect(slices.ContainsFunc(samples, func(s sample) bool { return strings.Contains(fmt.Sprint(s.finds), name+":") })).To(BeTrue(), id)
		}
	})

	for _, m := range mends {
		It(fmt.Sprintf("saves a scenario for %s, which passes with %q mended", m.sample, m.wrong), func() {
			Expect(simulate(m.scenario())).To(And(HaveField("Failure", BeNil()), HaveField("Err", BeNil())))
		})
	}

	DescribeTable("follows the profile", func(name string, finds ...string) {
		p, err := profile.Named(name)
		Expect(err).NotTo(HaveOccurred())
		run, err := checkWith(lint.Options{Profile: p}, export(queue("q").with("durable", false), policy("ha", ".*", 0, "ha-mode", "all")))
		Expect(err).NotTo(HaveOccurred())
		Expect(findings(run)).To(ConsistOf(finds))
	},
		Entry(nil, "rabbitmq-3.13", "warn refused-by-next-version:policy/ha"),
		Entry(nil, "rabbitmq-4.1", "refused:policy/ha"),
		Entry(nil, "rabbitmq-4.3", "refused:policy/ha", "refused:queue/q"),
	)

	It("names what it cannot check, and a policy that matches nothing", func() {
		run := check(export(queue("log", kind, "stream"), queue("q", "x-max-retries", 3).with("args", nil), policy("p", "^other", 0, "max-length", 1)))
		Expect(run.Notes).To(ConsistOf(ContainSubstring(`not checked: queue "log"`), ContainSubstring("x-max-retries"),
			ContainSubstring(`unknown key "args"`), ContainSubstring(`"^other"`)))
	})

	It("lists a hundred findings of a rule, beside those that are excused", func() {
		var entries []entry
		for i := range 250 {
			entries = append(entries, queue(fmt.Sprint("q", i), dlx, fmt.Sprint("x", i)))
		}
		run, err := checkWith(lint.Options{Excuse: func(_ string, f result.Failure) (string, bool) { return "old", len(f.Check) < len("x100") }}, export(entries...))
		Expect(err).NotTo(HaveOccurred())
		Expect(findings(run)).To(And(HaveLen(200), ContainElement("dead-letter-exchange-missing:x199")))
		Expect(run.Notes).To(ConsistOf(ContainSubstring("up to 50 more")))
	})

	It("gives no verdict if keys times queues are too many to follow", func() {
		entries := []entry{exchange("all", "fanout"), queue("end"), bind("amq.fanout", "", "end")}
		for i := range 700 {
			name := fmt.Sprint("q", i)
			entries = append(entries, queue("from"+name, dlx, "all", dlk, name), queue(name, dlx, "amq.fanout"), bind("all", "", name))
		}
		Expect(check(export(entries...)).Withheld).To(ContainSubstring("not all of them were followed"))
	})

	It("draws what a finding is about, however large the rest", func() {
		drawn := check(export(append(shapes["ladders"](400), queue("last", dlx, "typo"))...)).Topology
		Expect(drawn.OmittedNodes).To(BeNumerically(">", 200))
		Expect(drawn.Marks).To(HaveLen(1))
		missing, sender := drawn.Marks[0].Nodes[0], drawn.Marks[0].Nodes[1]
		Expect(drawn.Nodes[missing]).To(And(HaveField("Name", "typo"), HaveField("Missing", true)))
		Expect(drawn.Edges).To(ContainElement(result.Edge{From: sender, To: missing, Kind: result.DeadLetterEdge}))
	})

	It("stops when it is cancelled", func() {
		in, err := lint.Parse("file", []byte(export(ring(2)...)))
		Expect(err).NotTo(HaveOccurred())
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		Expect(lint.Check(ctx, in, lint.Options{Profile: in.Profile})).Error().To(MatchError(context.Canceled))
	})
})

// each joins the entries of so many services, which have two queues each.
func each(queues int, service func(name string) []entry, shared ...entry) []entry {
	for i := range queues / 2 {
		shared = append(shared, service(fmt.Sprint("s", i))...)
	}
	return shared
}

// shapes are files of so many queues, each of which would cost some naive search the square of that.
var shapes = map[string]func(queues int) []entry{
	"ladders": func(queues int) []entry {
		return each(queues, func(s string) []entry {
			return []entry{
				queue(s), queue(s+".wait", ttl, 5000, dlx, "main"), bind("main", s+".*", s), bind("retry", s+".#", s+".wait"),
				policy(s, "^"+s+"$", 0, "dead-letter-exchange", "retry"),
			}
		}, exchange("main", "topic"), exchange("retry", "topic"))
	},
	"shared-fanout": func(queues int) []entry {
		return each(queues, func(s string) []entry {
			return []entry{queue(s, ttl, 5000, dlx, "dead", dlk, s), queue(s + ".dead"), bind("dead", "", s+".dead")}
		}, exchange("dead", "fanout"))
	},
	"all-wrong": func(queues int) []entry {
		return each(queues, func(s string) []entry {
			return []entry{queue(s, dlx, s, ttl, 5000, "x-expires", 10), queue(s+".wait", dlx, "", dlk, s+".typo", "x-max-lenggth", 5)}
		})
	},
	"ring":       ring,
	"one-fanout": func(queues int) []entry { return onOneFanout(queues, ttl, 100) },
}

func BenchmarkCheck(b *testing.B) {
	for _, name := range []string{"ladders", "shared-fanout", "all-wrong", "ring", "one-fanout"} {
		for _, queues := range []int{10_000, 40_000} {
			b.Run(fmt.Sprint(name, "/", queues), func(b *testing.B) {
				content := export(shapes[name](queues)...)
				for b.Loop() {
					if run, err := checkWith(lint.Options{}, content); err != nil || run.Withheld != "" {
						b.Fatal("no verdict", err)
					}
				}
			})
		}
	}
}

// These are not among the samples, since a RabbitMQ needs the plugins to replay them.
var _ = DescribeTable("what a plugin refuses", func(entries []entry, finds ...string) {
	run := check(export(append(entries, queue("q"))...))
	Expect(findings(run)).To(ConsistOf(finds))
	for _, s := range scenariosOf(run) {
		Expect(simulate(s).Failure.Got).NotTo(ContainSubstring("unknown exchange type"))
	}
},
	Entry("a key in place of a weight", []entry{exchange("x", "x-consistent-hash"), bind("x", "order", "q")}, "refused:binding/x"),
	Entry("a delayed exchange without a type", []entry{exchange("x", "x-delayed-message"), bind("x", "k", "q")}, "refused:exchange/x"),
	Entry("not one with another plugin's type", []entry{exchange("x", "x-delayed-message", "x-delayed-type", "x-random"), bind("x", "k", "q")}),
)
