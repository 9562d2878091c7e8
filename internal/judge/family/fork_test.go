package family_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/judge/family"
	"github.com/conform/conform/internal/judge/lockstep"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario/execute"
	"github.com/conform/conform/internal/target/simulated"
)

// forkPercent gives how many of a hundred lockstep cases of a family are not compared to their last step.
func forkPercent(ctx context.Context, f family.Family, p profile.Profile, level feature.Level) (forked int) {
	reference := simulated.New(simulated.Options{Profile: p})
	env := check.Env{Target: reference, Reference: reference, Profile: p, Level: level, Features: feature.Available(level, 0)}
	for seed := range uint64(100) {
		env.Seed = 2 * seed
		result := lockstep.Compare(ctx, lockstep.Brokers{Target: reference, Reference: reference, Features: env.Features}, f.Case(ctx, env), execute.Options{})
		Expect(result.Err).NotTo(HaveOccurred())
		if result.Fork != "" && !result.InDrain {
			forked++
		}
	}
	return forked
}

// Each new race that the comparison allows for makes it see less. These caps make that a decision.
var _ = DescribeTable("comparisons end early", func(ctx context.Context, name string, level feature.Level, overall int, caps map[string]int) {
	const usualCap = 8
	p, err := profile.Named(name)
	Expect(err).NotTo(HaveOccurred())
	sum, families := 0, 0
	for _, f := range family.All() {
		if !feature.Available(level, 0).Has(f.Needs) || f.Level != "" && f.Level != level {
			continue
		}
		percent := forkPercent(ctx, f, p, level)
		AddReportEntry(fmt.Sprintf("%s: %d%%", f.ID, percent), ReportEntryVisibilityFailureOrVerbose)
		Expect(percent).To(BeNumerically("<=", max(caps[f.ID], usualCap)), f.ID)
		sum, families = sum+percent, families+1
	}
	Expect(sum).To(BeNumerically("<=", overall*families))
},
	func(name string, level feature.Level, overall int, _ map[string]int) string {
		return fmt.Sprintf("in at most %d%% of the cases of %s at level %s", overall, name, level)
	},
	Entry(nil, "rabbitmq-4.2", feature.LevelRabbitMQ, 9, busiest),
	Entry(nil, "rabbitmq-4.2", feature.LevelSpec, 22, map[string]int{"scenario/mixed": 30, "scenario/crash": 62}),
	Entry(nil, Label("long"), "rabbitmq-4.2", feature.LevelDocumented, 53, map[string]int{
		"scenario/routing": 16, "scenario/dead-letter": 55, "scenario/ttl": 27, "scenario/priority": 73,
		"scenario/requeue": 86, "scenario/confirms": 30, "scenario/mixed": 86, "scenario/crash": 67,
	}),
	Entry(nil, Label("long"), "rabbitmq-4.3", feature.LevelRabbitMQ, 8, busiest),
	Entry(nil, Label("long"), "rabbitmq-3.13", feature.LevelRabbitMQ, 9, busiest),
)

var busiest = map[string]int{
	"scenario/dead-letter": 20, "scenario/requeue": 18, "scenario/mixed": 18, "scenario/at-least-once": 20, "scenario/at-least-once-restart": 22,
}
