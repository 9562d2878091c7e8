// Package cases is the gate's catalogue: fixed cases, and families of generated scenarios.
//
// A case is a set of scenarios about one behaviour. They only provoke: the judges of package harness say what is
// wrong, by the same rules everywhere. No case knows which library it meets.
package cases

import (
	"context"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/gate/harness"
	"github.com/conform/conform/internal/gate/protocol"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario"
)

// The sources that several cases share.
const (
	closeSource     = "AMQP 0-9-1, 2.3.7 Closing Channels and Connections"
	confirmSource   = "https://www.rabbitmq.com/docs/confirms"
	fieldSource     = "https://www.rabbitmq.com/amqp-0-9-1-errata#section_3"
	typeSource      = "AMQP 0-9-1, 4.2.5 AMQP Data Fields"
	frameSource     = "AMQP 0-9-1, 4.2.3 General Frame Format"
	contentSource   = "AMQP 0-9-1, 4.2.6 Content Framing"
	channelSource   = "AMQP 0-9-1, 4.3 Channel Multiplexing"
	heartbeatSource = "AMQP 0-9-1, 4.2.7 Heartbeat Frames"
	recoverySource  = "the recovery options that the driver declares"
)

// fixed is a case. Its scenarios are either all the same for every library, or made for each recovery option.
type fixed struct {
	id, rule, source string
	waits            time.Duration
	scenarios        []*scenario.Scenario
	scrutiny         harness.Scrutiny
	forRecovery      func(option recoveryOption) []*scenario.Scenario
}

func newCase(id, source, rule string, scenarios ...*scenario.Scenario) fixed {
	return fixed{id: id, rule: rule, source: source, scenarios: scenarios}
}

func (f fixed) taking(waits time.Duration) fixed {
	f.waits = waits
	return f
}

func allFixed() []fixed {
	return slices.Concat(settleCases(), confirmCases(), errorCases(), receiveCases(), sendCases(), rangeCases(),
		framingCases(), overlapCases(), handleCases(), noticeCases(), garbageCases(), heartbeatCases(), recoveryCases(), selfCheckCases())
}

// Checks returns the catalogue. The examiner may be nil if no check is to be run.
func Checks(examiner *harness.Examiner) (checks []check.Check) {
	for _, f := range allFixed() {
		checks = append(checks, check.Check{
			ID: "gate/" + f.id, Rule: f.rule, Source: f.source, Level: feature.LevelSpec, Waits: f.waits,
			Run: func(ctx context.Context, env check.Env) check.Outcome {
				if f.scrutiny > 0 {
					return examiner.SelfCheck(ctx, env, f.scrutiny, f.scenariosFor(examiner.Drivers.Hello)...)
				}
				return examiner.Run(ctx, env, f.scenariosFor(examiner.Drivers.Hello)...)
			},
		})
	}
	for _, f := range families() {
		checks = append(checks, check.Check{
			ID: "gate/scenario/" + f.name, Rule: f.rule, Source: f.source, Level: feature.LevelSpec, Family: true,
			Run: func(ctx context.Context, env check.Env) check.Outcome {
				return examiner.Run(ctx, env, f.generate(examiner.Drivers.Hello, env)...)
			},
		})
	}
	return checks
}

func (f fixed) scenariosFor(hello protocol.Hello) (all []*scenario.Scenario) {
	scenarios := f.scenarios
	if f.forRecovery != nil {
		for _, option := range recoveryOptions(hello) {
			for _, s := range f.forRecovery(option) {
				s.Gate.Style, scenarios = option.style, append(scenarios, s)
			}
		}
	}
	for _, s := range scenarios {
		described := *s
		described.About, all = f.rule, append(all, &described)
	}
	return all
}

// generate gives each style, or each recovery option, its turn as the cases go by.
func (f family) generate(hello protocol.Hello, env check.Env) []*scenario.Scenario {
	style, option := hello.Styles[env.Index%len(hello.Styles)], recoveryOption{}
	if options := recoveryOptions(hello); f.recovers && len(options) == 0 {
		return nil
	} else if f.recovers {
		option = options[env.Index%len(options)]
		style = hello.Styles[slices.IndexFunc(hello.Styles, func(s protocol.Style) bool { return s.Name == option.style })]
	}
	generator := rapid.Custom(func(t *rapid.T) *scenario.Scenario { return f.draw(&drawing{t: t, style: style, recovery: option}) })
	return []*scenario.Scenario{generator.Example(int(env.Seed >> 1))}
}
