// Package generate draws scenarios: the lockstep cases of every family, and the helpers on
// which other generators are written.
//
// Each case enables a random subset of the features, and takes its names, tags and channel numbers from tiny
// pools, so that they collide and get reused. Sizes lie at and around the limits. A scenario follows from its
// [Choices], which can be replayed and mutated, and those from a seed.
package generate

import (
	"slices"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/judge/defects"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/target"
)

// Options are what a generator must obey.
type Options struct {
	Profile profile.Profile
	Level   feature.Level
	// Features are those that a scenario may use.
	Features feature.Set
	// Controls are what a scenario may do to the broker from outside.
	Controls     target.Controls
	SetsPolicies bool
}

// Avoids reports whether a case must keep clear of a known defect's trigger, because the profile's release has it.
func (o Options) Avoids(defect *defects.Defect) bool { return defect.In(o.Profile.Release) }

// Recipe adds the steps of one case to a builder.
type Recipe func(*Builder)

// Case returns the scenario that a recipe makes from a seed.
func Case(options Options, mode scenario.Mode, recipe Recipe, seed uint64) *scenario.Scenario {
	s, _ := Replay(options, mode, recipe, Choices{Seed: seed}, nil)
	return s
}

// Replay returns the scenario that a recipe makes from the choices, and the choices that it used, which give the same
// scenario again. It writes the steps over those in room.
func Replay(options Options, mode scenario.Mode, recipe Recipe, choices Choices, room []scenario.Step) (*scenario.Scenario, Choices) {
	const usualSteps, usualParts = 64, 20
	b := &Builder{Options: options, Scenario: &scenario.Scenario{
		Version: scenario.Version, Profile: options.Profile.Name, Mode: mode, Seed: choices.Seed, Steps: slices.Grow(room[:0], usualSteps),
	}}
	if !b.Quirks() {
		b.Scenario.Level = options.Level
	}
	b.Scenario.Without = (feature.Available(options.Level, 0) &^ options.Features).Names()
	b.given, b.used = choices, Choices{Seed: choices.Seed, Longer: choices.Longer, Scene: make([]Part, 0, max(len(choices.Scene)+1, usualParts))}
	b.beginScene(roleOpening)
	if options.Level == feature.LevelDocumented {
		// Where the two meet, RabbitMQ does not do what its documentation says.
		b.Features &^= Pick(b, feature.AlternateExchange, feature.ExchangeBindings)
	}
	recipe(b)
	return b.Scenario, b.used
}

// Builder is a scenario in the making, and the source of its choices.
type Builder struct {
	// Options.Features shrinks to what this case enables.
	Options
	Scenario *scenario.Scenario
	chooser
}

// Quirks reports whether the case may depend on what RabbitMQ does without promising it.
func (b *Builder) Quirks() bool { return b.Level.Includes(feature.LevelRabbitMQ) }

// Between draws evenly from least to most.
func (b *Builder) Between(least, most int) int { return least + b.Below(most-least+1) }

// Percent is true that often.
func (b *Builder) Percent(percent int) bool { return b.Below(100) < percent }

// Pick draws one of the choices.
func Pick[T any](b *Builder, choices ...T) T { return choices[b.Below(len(choices))] }

// Weighted draws an index with a chance in proportion to its weight. Some weight must be positive.
func (b *Builder) Weighted(weights ...int) int {
	total := 0
	for _, weight := range weights {
		total += weight
	}
	drawn, index := b.Below(total), 0
	for ; drawn >= weights[index]; index++ {
		drawn -= weights[index]
	}
	return index
}

// Has reports whether the case may use all of the features.
func (b *Builder) Has(features feature.Set) bool { return b.Features.Has(features) }

// Maybe is true that often if the case may use the features, and otherwise never.
func (b *Builder) Maybe(features feature.Set, percent int) bool {
	return b.Has(features) && b.Percent(percent)
}

// Thin keeps each of the features with the given chance, and disables it for this case otherwise.
func (b *Builder) Thin(features feature.Set, keepPercent int) {
	// The pools and the steps that use these draw them rarely enough as it is.
	const kept = feature.AuthFailureClose | feature.OddNames | feature.FieldTypes | feature.Prerequisites
	for rest := features &^ kept; rest != 0; rest &= rest - 1 {
		if !b.Percent(keepPercent) {
			b.Features &^= rest & -rest
		}
	}
}

// Place is an actor's channel. The zero value is the default actor's channel 1.
type Place struct {
	Actor   string
	Channel uint16
}

// Add appends steps that happen at the place.
func (b *Builder) Add(place Place, steps ...scenario.Step) {
	if !b.Has(feature.PassiveDeclare | feature.QueueCounts) {
		steps = slices.DeleteFunc(steps, func(step scenario.Step) bool {
			return step.DeclareQueue != nil && step.DeclareQueue.Passive || step.DeclareExchange != nil && step.DeclareExchange.Passive
		})
	}
	for i := range steps {
		steps[i].By = place.Actor
		if place.Channel > 1 {
			steps[i].Channel = place.Channel
		}
	}
	b.Scenario.Steps = append(b.Scenario.Steps, steps...)
}

// QueueType returns the type of a queue, given whether the draw for a quorum queue came up.
func QueueType(quorum bool) *topology.QueueType {
	if quorum {
		return topology.Quorum
	}
	return topology.Classic
}
