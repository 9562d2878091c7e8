package planted_test

import (
	"context"
	"flag"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/family"
	"github.com/conform/conform/internal/run/catalogue"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/known"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/testkit/seeded"
)

var (
	report    = flag.Bool("report", false, "run each bug to the end, and print the checks that catch it")
	knownFile = flag.String("known", "", "the known failures of the broker at CONFORM_URL, which catch no bug")
)

func TestPlanted(t *testing.T) {
	seeded.RunSpecs(t, "planted bugs")
}

// defaultRun is that of a real broker, which has fewer cases than a simulated one.
func defaultRun(env check.Env) runner.Config {
	excused, err := known.Read(*knownFile)
	Expect(err).NotTo(HaveOccurred())
	config := runner.Config{Env: env, Cases: 100, Jobs: 32, Known: excused, FailFast: !*report, NoShrink: true, Catalogue: catalogue.All()}
	config.Env.Candidates = family.Candidates
	if env.Target.Info().VirtualClock {
		config.Jobs = runtime.GOMAXPROCS(0)
	}
	return config
}

// catchers lists id:check for each failure that is not known.
func catchers(ctx context.Context, b bug) []string {
	config := defaultRun(plant(ctx, b))
	if !*report && brokerURL == "" {
		// The first few generated cases catch most bugs, in a fraction of the whole run's time.
		start := config
		start.Cases = 15
		if caught := failuresOf(ctx, start, family.Checks()); len(caught) > 0 {
			return caught
		}
	}
	return failuresOf(ctx, config, catalogue.All())
}

func failuresOf(ctx context.Context, config runner.Config, checks []check.Check) (caught []string) {
	run := runner.Run(ctx, config, checks)
	config.Known.Apply(run, catalogue.IDs(catalogue.All()))
	for _, r := range run.Results {
		for _, failure := range r.Failures {
			if worded(r.ID, failure); !failure.Known {
				caught = append(caught, r.ID+":"+failure.Check)
			}
		}
	}
	return caught
}

func named(name string) bug {
	bugs := allBugs()
	return bugs[slices.IndexFunc(bugs, func(b bug) bool { return b.name == name })]
}

// longUnless keeps a sample of many alike specs in the quick tests.
func longUnless(sampled bool) Labels { return when(sampled, Label(), Label("long")) }

var _ = Describe("a default run", func() {
	It("passes when the bug does nothing", func(ctx context.Context) {
		Expect(catchers(ctx, bug{})).To(BeEmpty())
	})

	for i, b := range allBugs() {
		It("catches "+b.name, longUnless(i%12 == 0), func(ctx context.Context) {
			caught := catchers(ctx, b)
			if *report {
				fmt.Printf("\n%s%s: %d checks\n    %s\n", b.name, when(b.conditional, " (conditional)", ""), len(caught), strings.Join(caught, "\n    "))
			}
			Expect(caught).NotTo(BeEmpty())
		})
	}
})

var _ = DescribeTable("a family alone finds a bug, and shrinks it to a short file that fails again", func(ctx context.Context, id, bugName string) {
	checks, err := catalogue.Select(catalogue.All(), []string{id})
	Expect(err).NotTo(HaveOccurred())
	config := defaultRun(plant(ctx, named(bugName)))
	config.Cases, config.FailFast, config.NoShrink, config.Jobs = 1000, true, false, 1
	verdict := runner.Run(ctx, config, checks).Results[0]
	Expect(verdict.Status).To(Equal(result.Failed))

	failure := verdict.Failures[0]
	if *report {
		fmt.Printf("\n%s finds %s in case %d, as %s\n%s", id, bugName, failure.Case, failure.Check, failure.Scenario)
	}
	Expect(len(failure.Steps)).To(BeNumerically("<=", 12), failure.Scenario)
	saved, err := file.Parse("failure", []byte(failure.Scenario))
	Expect(err).NotTo(HaveOccurred())
	Expect(family.Run(ctx, config.Env, saved).Failures).To(ContainElement(HaveField("Check", failure.Check)))
	config.Env.Target = config.Env.Reference
	Expect(family.Run(ctx, config.Env, saved).Failures).To(BeEmpty())
},
	Entry(nil, "scenario/routing", "routing/inner-hash-is-one-word"),
	Entry(nil, "scenario/dead-letter", "dead-letter/count-stops-at-2"),
	Entry(nil, "scenario/ttl", "ttl/queue-ttl-overrides-a-shorter-one"),
	Entry(nil, "scenario/priority", "priority/excess-counts-as-0"),
	Entry(nil, "scenario/requeue", "requeue/second-redelivery-is-not-flagged"),
	Entry(nil, "scenario/confirms", "confirms/refusal-is-acked-above-channel-1"),
	Entry(nil, "scenario/mixed", "dead-letter/none-from-a-priority-queue"),
	Entry(nil, "scenario/crash", "durability/transient-messages-survive"),
)

var _ = It("reports a reply that has the right name and the wrong class", func(ctx context.Context) {
	env := plant(ctx, always("", reply(func(h *hop, _ *wire.QueueDeleteOk) { h.Method = &wire.ExchangeDeleteOk{} })))
	s, err := file.Parse("case", []byte("version: 1\nmode: lockstep\nsteps:\n- declare-queue: {queue: q}\n- delete-queue: {queue: q}\n"))
	Expect(err).NotTo(HaveOccurred())
	Expect(family.Run(ctx, env, s).Failures).To(ContainElement(HaveField("Check", HaveSuffix("/delete-ok-of-another-class"))))
})
