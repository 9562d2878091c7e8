// Package harness runs scenarios against a client library.
//
// A stage is one run of one scenario on one style of the library. It sends the calls to a driver and serves the
// reference broker to it on loopback, through a front that can hold, cut and add frames. The wire judge and the
// application judge see everything, and are the only judges: a scenario states no expectations of its own.
package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/gate/drivers"
	"github.com/conform/conform/internal/gate/protocol"
	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/text"
)

const (
	// MaxSteps bounds a scenario, with each repeat counted.
	MaxSteps = 5000
	// mostPatience bounds how much longer a later attempt waits. Waits count in round trips, so they stretch by themselves.
	mostPatience = 2
	// runsAtOnce bounds one check's share of the pool.
	runsAtOnce = 4
)

// Examiner runs scenarios on one library. It is safe for concurrent use.
type Examiner struct {
	Drivers *drivers.Pool
	// Patience, if not zero, replaces the driver's: how long a responsive library may sit on a debt.
	Patience time.Duration

	scrutiny    Scrutiny
	shrinking   sync.Once
	shrinkUntil time.Time
}

func (e *Examiner) patience() time.Duration {
	return cmp.Or(e.Patience, time.Duration(e.Drivers.Hello.Patience*float64(time.Second)), time.Second)
}

// Validate reports what a scenario asks for that the gate, or this driver, cannot do.
func (e *Examiner) Validate(s *scenario.Scenario) error {
	if len(s.Faults) > 0 || len(s.Existing.Queues)+len(s.Existing.Exchanges)+len(s.Existing.Bindings)+len(s.Existing.Policies) > 0 {
		return errors.New("a scenario for a driver takes neither faults nor existing: use server steps and calls")
	}
	if len(e.stylesFor(s)) == 0 {
		var names []string
		for _, style := range e.Drivers.Hello.Styles {
			names = append(names, style.Name)
		}
		return fmt.Errorf("the driver has no style %q%s", s.Gate.Style, text.Suggest(s.Gate.Style, names))
	}
	if at := slices.IndexFunc(s.Steps, func(step scenario.Step) bool { return step.Wait == nil }); at >= 0 {
		return &scenario.StepError{Index: at, Verb: s.Steps[at].Verb(), Err: errors.New("a scenario for a driver has only call, server and wait steps")}
	}
	total := 0
	for i, step := range s.ClientSteps {
		var err error
		switch total += step.Times(); {
		case total > MaxSteps:
			err = fmt.Errorf("a scenario for a driver has at most %d steps", MaxSteps)
		case step.Call != nil:
			_, err = completeArguments(step.Call)
		}
		if err != nil {
			return &scenario.StepError{Index: i, Verb: step.Verb(), Err: err}
		}
	}
	return nil
}

func (e *Examiner) stylesFor(s *scenario.Scenario) []protocol.Style {
	return slices.DeleteFunc(slices.Clone(e.Drivers.Hello.Styles), func(style protocol.Style) bool {
		return s.Gate != nil && s.Gate.Style != "" && s.Gate.Style != style.Name
	})
}

// Run runs each scenario in each style that it applies to, and merges the outcomes in that order.
// It is skipped if the library could do none of them.
func (e *Examiner) Run(ctx context.Context, env check.Env, scenarios ...*scenario.Scenario) check.Outcome {
	var runs []*scenario.Scenario
	for _, s := range scenarios {
		for _, style := range e.stylesFor(s) {
			run, settings := *s, *cmp.Or(s.Gate, &scenario.Gate{})
			settings.Style, run.Gate, run.Profile = style.Name, &settings, env.Profile.Name
			runs = append(runs, &run)
		}
	}
	outcomes := make([]check.Outcome, len(runs))
	var group errgroup.Group
	group.SetLimit(runsAtOnce)
	for i, run := range runs {
		group.Go(func() error {
			outcomes[i] = e.runStyle(ctx, env.Profile, run, attempts.Case{Kind: "gate", Index: env.Index})
			return nil
		})
	}
	_ = group.Wait() // nothing above returns an error
	return merge(outcomes, env)
}

func merge(outcomes []check.Outcome, env check.Env) check.Outcome {
	merged := check.Outcome{Skipped: "the library offers nothing that this case is about", Hash: env.Seed}
	judged := false
	for _, outcome := range outcomes {
		merged.Failures = appendDistinct(merged.Failures, outcome.Failures...)
		merged.Warnings = appendDistinct(merged.Warnings, outcome.Warnings...)
		merged.Frames += outcome.Frames
		merged.Elapsed += outcome.Elapsed
		merged.Marks = append(merged.Marks, outcome.Marks...)
		merged.Inconclusive = cmp.Or(merged.Inconclusive, outcome.Inconclusive)
		if judged = judged || outcome.Skipped == ""; judged {
			merged.Skipped = ""
		} else {
			merged.Skipped = outcome.Skipped
		}
		if env.KeepHistory && merged.History == nil && outcome.Skipped == "" {
			merged.History = outcome.History
		}
	}
	// A library's threads order its frames, so only the verdict is the same each time.
	for _, failure := range merged.Failures {
		merged.Hash += xxhash.Sum64String(failure.Check)
	}
	if len(merged.Failures) > 0 {
		merged.Inconclusive = ""
	}
	slices.Sort(merged.Marks)
	merged.Marks = slices.Compact(merged.Marks)
	return merged
}

func appendDistinct(list []check.Failure, more ...check.Failure) []check.Failure {
	for _, failure := range more {
		if !slices.ContainsFunc(list, func(f check.Failure) bool { return f.Check == failure.Check }) {
			list = append(list, failure)
		}
	}
	return list
}

// runStyle runs a scenario that names its style, as often as it takes.
func (e *Examiner) runStyle(ctx context.Context, p profile.Profile, s *scenario.Scenario, policy attempts.Case) check.Outcome {
	style := e.stylesFor(s)[0]
	if lacking := lacks(style, s); lacking != "" {
		return check.Outcome{Skipped: "the driver does not declare " + lacking}
	}
	patience, stretch, fresh := e.patience(), 1, false
	blame := e.splitBlame(ctx, p, s)
	if policy.Single {
		patience /= hurry
	}
	round := func(try attempts.Try) attempts.Attempt {
		process, err := e.Drivers.Lend(ctx, fresh)
		if err != nil {
			return attempts.Attempt{Outcome: check.Outcome{Inconclusive: err.Error()}, Last: true}
		}
		st := newStage(ctx, process, style, p, s, terms{patience * time.Duration(min(try.Patience, mostPatience)), stretch, e.scrutiny})
		attempt := st.perform()
		e.Drivers.Return(process, st.reusable)
		// An earlier case in the same process may be behind a crash, so a further attempt gets a new one.
		if fresh = fresh || st.worst == crashed; attempt.TooSlow != "" {
			stretch *= 2
		}
		if s.Gate.Split > 0 {
			attempt.Findings = blame.rename(attempt.Findings)
		}
		return attempt
	}
	outcome := policy.Judge(ctx, func(try attempts.Try) attempts.Attempt {
		return inRounds(s.Gate.Rounds, func() attempts.Attempt { return round(try) })
	})
	blame.label(outcome.Failures)
	for _, findings := range [...][]check.Failure{outcome.Failures, outcome.Warnings} {
		for i, finding := range findings {
			findings[i].Reproducer = e.reproducer(finding, p, s)
		}
	}
	return outcome
}

func (e *Examiner) splitBlame(ctx context.Context, p profile.Profile, s *scenario.Scenario) *splitBlame {
	return &splitBlame{name: styled(SameWhenSplit, e.Drivers.Hello, s.Gate.Style), whole: sync.OnceValue(func() []check.Failure {
		whole, settings := *s, *s.Gate
		whole.Gate, settings.Split = &settings, 0
		return e.runStyle(ctx, p, &whole, attempts.Case{}).Failures
	})}
}

// styled ends a check's name with the style, if the driver has several.
func styled(name string, hello protocol.Hello, style string) string {
	if len(hello.Styles) > 1 {
		return name + "/" + style
	}
	return name
}

// lacks names something that the scenario needs and the style does not declare, or nothing.
func lacks(style protocol.Style, s *scenario.Scenario) string {
	for _, step := range s.ClientSteps {
		if step.Call == nil {
			continue
		}
		if feature := FeatureFor(step.Call.Name); feature != "" && !style.Has(feature) {
			return feature
		}
		if option := recoveryOption(step.Call); option != "" && !slices.Contains(style.RecoveryOptions(), option) {
			return fmt.Sprintf("the recovery option %q", option)
		}
	}
	return ""
}

// FeatureFor returns the feature that a style needs to be given the call, or nothing if every driver must take it.
func FeatureFor(call string) string {
	switch call {
	case "tx.select", "tx.commit", "tx.rollback":
		return protocol.Transactions
	case "confirm.wait":
		return protocol.ConfirmWait
	case "connection.update-secret":
		return protocol.UpdateSecret
	}
	return ""
}
