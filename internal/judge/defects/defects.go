// Package defects is the one table of RabbitMQ's known defects, and tells which of them explains a failure.
//
// A trigger is what a client must do to meet a defect, and a symptom is a check that then fails. A failure is labelled
// as a defect only if the release under test has it, the run met its trigger on the queue that the failure is about, and
// the check is one of its symptoms. The check keeps its name.
//
// The first release of conform renamed such failures after their cause, whatever the broker. Known-failures files hold
// those names, so a label gives them too.
package defects

import (
	"cmp"
	"context"
	"slices"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/run/check"
)

// Defect is one row of the table.
type Defect struct {
	// ID is stable: known-failures files name it.
	ID, Summary string
	// Since is the first release to have it, and FixedIn the first without. Either is zero if none is known.
	Since, FixedIn profile.Release
	// Trigger says how to meet it, Right what should follow, Seen what does, and Why what makes that a defect.
	Trigger, Right, Seen, Why string
	// Where points to the cause in RabbitMQ's source, if that has been traced.
	Where string
	// Loses means that it loses messages, whatever its symptom.
	Loses bool
	// Reproducers are the failures of fixed cases that show it, as ID:CHECK.
	Reproducers []string
	// Symptoms are globs of the checks that it can break in a scenario, once it is triggered.
	Symptoms []string
}

// In reports whether a release has the defect. One that is newer than all that were measured is taken to have it still.
func (d *Defect) In(r profile.Release) bool {
	return r.Compare(d.Since) >= 0 && (d.FixedIn == profile.Release{} || r.Compare(d.FixedIn) < 0)
}

func (d *Defect) breaks(name string) bool {
	return slices.ContainsFunc(d.Symptoms, func(symptom string) bool {
		glob, err := check.CompileGlob(symptom)
		return err == nil && glob.Match(name)
	})
}

// Broker is a product under test. The zero value has no known defects.
type Broker struct{ Product, Version string }

// Label is what the table adds to a failure.
type Label struct {
	Defect      check.Defect
	FormerCheck string
}

// On returns the failure with the label.
func (l Label) On(failure check.Failure) check.Failure {
	failure.Defect, failure.FormerCheck = l.Defect, l.FormerCheck
	return failure
}

// suspicion is a trigger that a failure follows. It may have only a former name, as on a type of queue that lacks the defect.
type suspicion struct {
	defect      *Defect
	formerCheck string
}

func (b Broker) label(name string, suspicions ...suspicion) (l Label) {
	for _, s := range suspicions {
		if l.FormerCheck = cmp.Or(l.FormerCheck, s.formerCheck); s.defect != nil && s.defect.breaks(name) {
			l.Defect = cmp.Or(l.Defect, b.owning(s.defect))
		}
	}
	if l.FormerCheck == name {
		l.FormerCheck = ""
	}
	return l
}

// owning names the defect as the broker's, if the broker has it.
func (b Broker) owning(d *Defect) check.Defect {
	if release, isRabbitMQ := profile.ReleaseOf(b.Product, b.Version); isRabbitMQ && d.In(release) {
		return check.Defect{ID: d.ID, Release: "RabbitMQ " + release.String(), Summary: d.Summary, Loses: d.Loses}
	}
	return check.Defect{}
}

func when(holds bool, d *Defect) *Defect {
	if holds {
		return d
	}
	return nil
}

// Labelling returns a fixed case that labels its failure, if that is the reproducer of a defect.
func Labelling(c check.Check) check.Check {
	run := c.Run
	c.Run = func(ctx context.Context, env check.Env) check.Outcome {
		outcome := run(ctx, env)
		for i, failure := range outcome.Failures {
			for _, d := range All {
				if slices.Contains(d.Reproducers, c.ID+":"+failure.Check) {
					info := env.Target.Info()
					outcome.Failures[i].Defect = cmp.Or(outcome.Failures[i].Defect, Broker{info.Product, info.Version}.owning(d))
				}
			}
		}
		return outcome
	}
	return c
}
