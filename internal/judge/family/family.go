// Package family runs scenarios and judges them, and offers each family of generated scenarios as a check.
//
// Three judges look at a run. The executor judges a script's expectations, the comparison a lockstep scenario on any
// broker but the reference, and the properties every lockstep scenario and storm.
//
// On a real clock some findings are doubtful, since a delay could cause them. The run then goes on until it has ruled
// out a delay, if it can. What stays doubtful is left to further attempts, as package attempts decides.
package family

import (
	"cmp"
	"context"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/generate"
	"github.com/conform/conform/internal/scenario/storm"
	"github.com/conform/conform/internal/target"
)

// Family is a kind of generated scenario.
type Family struct {
	ID, Rule, Source string
	Needs            feature.Set
	// Reboots means that its cases take the broker down.
	Reboots bool
	// SetsPolicies means that its cases need the management API.
	SetsPolicies bool
	// Level is the lowest at which it runs, if its needs do not decide that.
	Level feature.Level
	// opens is for the family whose first case is the first of a run.
	opens bool
	// storm is nil if all its cases are in lockstep.
	lockstep, storm generate.Recipe
}

const (
	docs        = "https://www.rabbitmq.com/docs/"
	atLeastOnce = feature.Quorum | feature.DeadLetter | feature.MaxLength | feature.Confirms
)

// All lists the families in the order in which they take turns, the most telling first.
func All() []Family {
	return []Family{{
		ID: "scenario/mixed", lockstep: generate.Mixed, storm: storm.Mixed, opens: true,
		Rule:   "Any mix of features, queue types and invalid requests ends as it does on the reference broker.",
		Source: docs + "specification",
	}, {
		ID: "scenario/dead-letter", lockstep: generate.DeadLetter, storm: storm.DeadLetter, Needs: feature.DeadLetter,
		Rule:   "Every dead letter is accounted for with an exact x-death, loops without a reject end, and retry ladders go on.",
		Source: docs + "dlx",
	}, {
		ID: "scenario/routing", lockstep: generate.Routing, storm: storm.Routing,
		Rule:   "Each queue gets exactly the messages that its bindings attract, once, and the rest return when mandatory.",
		Source: docs + "exchanges",
	}, {
		ID: "scenario/requeue", lockstep: generate.Requeue, storm: storm.Requeue,
		Rule:   "However messages are given back, none is lost or doubled, redelivered is right, and prefetch is neither exceeded nor left unused.",
		Source: docs + "confirms",
	}, {
		ID: "scenario/ttl", lockstep: generate.TTL, storm: storm.TTL, Needs: feature.TTL,
		Rule:   "Nothing expires early or is delivered late, only the head expires, and a requeue keeps the deadline.",
		Source: docs + "ttl",
	}, {
		ID: "scenario/priority", lockstep: generate.Priority, storm: storm.Priority, Needs: feature.Priority,
		Rule:   "Higher priorities go first, in order within a level and up to the queue's maximum, without overtaking what was prefetched.",
		Source: docs + "priority",
	}, {
		ID: "scenario/confirms", lockstep: generate.Confirms, storm: storm.Confirms, Needs: feature.Confirms,
		Rule:   "Each publish gets exactly one verdict, after its return if any; a full queue nacks, and what was confirmed is there.",
		Source: docs + "confirms",
	}, {
		ID: "scenario/crash", lockstep: generate.Crash, storm: storm.Crash, Reboots: true,
		Rule:   "What is durable, persistent and confirmed survives a crash or a restart, and nothing else comes back after a restart.",
		Source: docs + "queues#durability",
	}, {
		ID: "scenario/policies", lockstep: generate.Policies, SetsPolicies: true, Level: feature.LevelRabbitMQ,
		Needs:  feature.DeadLetter | feature.MaxLength | feature.TTL | feature.QueueExpiry | feature.AlternateExchange,
		Rule:   "Each queue and exchange follows the one policy and the one operator policy that fit it best, beside its arguments, also when they change.",
		Source: docs + "policies",
	}, {
		ID: "scenario/at-least-once", lockstep: generate.AtLeastOnce, Level: feature.LevelRabbitMQ, Needs: atLeastOnce,
		Rule:   "With at-least-once dead-lettering, a quorum queue keeps and counts each dead letter until all its targets have taken it.",
		Source: docs + "quorum-queues#dead-lettering",
	}, {
		ID: "scenario/at-least-once-restart", lockstep: generate.AtLeastOnceRestart, Level: feature.LevelRabbitMQ, Needs: atLeastOnce, Reboots: true,
		Rule:   "The dead letters that a quorum queue keeps for at-least-once dead-lettering outlast a restart, and are sent afresh after it.",
		Source: docs + "quorum-queues#dead-lettering",
	}}
}

// Checks gives each family as a check.
func Checks() []check.Check {
	var checks []check.Check
	for _, f := range All() {
		checks = append(checks, f.check())
	}
	return checks
}

func (f Family) check() check.Check {
	c := check.Check{ID: f.ID, Rule: f.Rule, Source: f.Source, Level: feature.LevelSpec, Needs: f.Needs | feature.Essentials, Family: true}
	if f.Needs&feature.Extensions != 0 {
		c.Level = feature.LevelDocumented
	}
	c.Level, c.SetsPolicies = cmp.Or(f.Level, c.Level), f.SetsPolicies
	if f.Reboots {
		c.Controls, c.Exclusive = target.CanCrash, true
	}
	c.Prepare = func(ctx context.Context, env check.Env) { f.Case(ctx, env) }
	c.Run = func(ctx context.Context, env check.Env) check.Outcome {
		s := f.Case(ctx, env)
		if s == nil {
			return check.Outcome{Inconclusive: context.Cause(ctx).Error()}
		}
		return newTrial(env, s, f.ID).run(ctx)
	}
	return c
}

// Run runs a valid scenario on the environment's target and judges it. Each failure carries the scenario.
func Run(ctx context.Context, env check.Env, s *scenario.Scenario) check.Outcome {
	return newTrial(env, s, "").run(ctx)
}
