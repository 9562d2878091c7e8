// Package check is what the runner runs, and what it gets back.
//
// A [Check] is a fixed case, run once, or a family, run once for each of many generated cases. Each run gives
// an [Outcome], and each broken rule in it is a [Failure].
package check

import (
	"context"
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/target"
)

// Check is one entry of a catalogue.
type Check struct {
	// ID is a stable path, such as "queue/declare/passive-missing".
	ID string
	// Rule is one sentence on what must hold, and Source the section of the specification or the page behind it.
	Rule, Source string
	Level        feature.Level
	// Skip, if set, is why the user left the check out.
	Skip string
	// Needs and Controls are what the check is skipped without.
	Needs    feature.Set
	Controls target.Controls
	// SetsPolicies means that it is also skipped on a target that cannot.
	SetsPolicies bool
	// Probes is set for a check that finds out whether a broker has that feature. It fails [Missing] if not.
	// Witnesses are then the ids of checks that no broker passes without the feature.
	Probes    feature.Set
	Witnesses []string
	// About is the feature in whose row of the scorecard the check counts, if any.
	About feature.Set
	// Family means that Run generates a case from the seed, and is called many times.
	Family bool
	// Exclusive means that the check disturbs a real broker, so that nothing may run beside it.
	Exclusive bool
	// Waits is roughly how long one run sits idle on a real clock, if that is over a second. Such checks start first.
	Waits time.Duration
	// Run is safe for concurrent use. It cleans up after itself, also when ctx is cancelled.
	Run func(ctx context.Context, env Env) Outcome
	// Prepare, if set, does beforehand the part of a case's work that needs no broker. It only saves time.
	Prepare func(ctx context.Context, env Env)
}

// Missing is the check that a probe fails on a broker without its feature.
const Missing = "missing"

// Env is what one run of a check is given.
type Env struct {
	// Target is the broker under test. It is nil when a client is under test.
	Target target.Target
	// Reference is the unmodified simulated broker with the same profile.
	Reference target.Target
	Profile   profile.Profile
	Level     feature.Level
	// Features are those that the run may use.
	Features feature.Set
	// Lacks are those that it may not use because the broker was found to lack them.
	Lacks feature.Set
	// Seed is this case's own, and Index its number within the family, from 0.
	Seed  uint64
	Index int
	// RunSeed is the seed of the whole run. Candidates is how many scenarios a family tries for each that it runs, and
	// below 2 it draws them blindly.
	RunSeed    uint64
	Candidates int
	// KeepHistory asks for [Outcome.History] even if all holds, with the broker's notes where there are any.
	KeepHistory bool
}

// Without is the reason to skip a case that needs features which the run may not use.
func (e Env) Without(unmet feature.Set) string {
	if lacking := unmet & e.Lacks; lacking != 0 {
		return lacking.Lack() + "; see feature/" + lacking.First().String()
	}
	return "the run is without " + unmet.String()
}

// Outcome is the result of one case. It passed if it has no failure and neither reason.
type Outcome struct {
	// Failures have distinct keys.
	Failures []Failure
	// Warnings are findings that a delay could explain and that did not repeat, and tolerance that is lacking but not
	// demanded. They do not fail the case.
	Warnings []Failure
	// Skipped is why the case does not apply.
	Skipped string
	// Unmet are the features for want of which it was skipped, if that is why.
	Unmet feature.Set
	// Inconclusive is why the machine was too slow to judge it.
	Inconclusive string

	// Hash is that of the history.
	Hash   uint64
	Frames int
	// Elapsed is the time on the session's clock.
	Elapsed time.Duration
	// Marks name what is worth counting, such as a hard state reached or a comparison cut short.
	Marks []string
	// Trace has the rules of the reference broker on which a generated lockstep case tested the target.
	Trace *states.Trace
	// Figures are what the case measured for people to read.
	Figures []Figure
	// Explanations say, one on a line, why messages were late or vanished.
	Explanations []string
	History      *history.History
}

// Proven returns the failures that stand even if the case was cut short.
func (o Outcome) Proven() []Failure {
	return slices.DeleteFunc(slices.Clone(o.Failures), func(f Failure) bool { return !f.Proven })
}

// Figure is one measurement, such as a rate or a delay.
type Figure struct{ Name, Value string }

// Failure is one broken rule. Its texts may hold a peer's words: whoever shows them makes them inert.
type Failure struct {
	// Check is the rule's stable name, specific enough that listing it as known excuses nothing else.
	Check string
	// Defect is the known defect of the release under test that explains it, if there is one.
	Defect Defect
	// FormerCheck is the name under which known-failures files may list it, if an earlier release called it otherwise.
	FormerCheck string
	Message     string
	// Aside marks a difference that leaves the state alone, which a fixed case therefore went on past.
	Aside bool
	// Sent, Want and Got are one line each, and may be empty.
	Sent, Want, Got string
	// History is the run that failed, and Event the index of the offending event in it, or -1.
	History *history.History
	Event   int
	// Once means that other attempts at the case did not show it. The message says so too.
	Once bool
	// Proven means that no delay explains it, and that the broker was up and free of policies after its attempt. It
	// stands whatever ends the case later.
	Proven bool
	// Reproducer is nil for a failure that only its check can rerun.
	Reproducer Reproducer
}

// Defect labels a failure as a known defect of one release of a broker.
type Defect struct {
	ID, Release, Summary string
	// Loses means that it loses messages, though the failure may show less.
	Loses bool
}

// Key tells failures apart. One rule may be broken twice in a case, by a known defect and by something else.
type Key struct{ Check, Defect, FormerCheck string }

// Key is what must be equal for two failures to be the same.
func (f Failure) Key() Key { return Key{f.Check, f.Defect.ID, f.FormerCheck} }

// Reproducer is the scenario behind a failure.
type Reproducer interface {
	// Steps gives one line for each step.
	Steps() []string
	// File gives the scenario file.
	File() ([]byte, error)
	// Shrink returns the same check's failure on the smallest scenario that it finds before its budget or ctx ends.
	Shrink(ctx context.Context) Failure
}
