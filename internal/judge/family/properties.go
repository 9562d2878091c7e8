package family

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/judge/defects"
	"github.com/conform/conform/internal/judge/property"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario"
)

// timerSlack is how late a brisk broker's timer may fire in a first attempt.
const timerSlack = 50 * time.Millisecond

func (t *trial) runOf(events []history.Event, patience int, lag time.Duration) property.Run {
	return property.Run{
		Events: events, Profile: t.env.Profile, Level: t.env.Level, Uncounted: !t.env.Features.Has(feature.QueueCounts), Broker: defects.Broker{Product: t.info.Product, Version: t.info.Version},
		Virtual: t.info.VirtualClock, Slack: time.Duration(patience)*timerSlack + lag,
	}
}

// applyProperties judges an attempt's history.
func (t *trial) applyProperties(a *attempt, try attempts.Try) {
	run := t.runOf(a.run.History.Events, try.Patience, a.run.Lag)
	run.Epoch, run.Rests = a.run.Epoch, a.rests
	verdict := property.Judge(run)
	isScript := t.scenario.Pacing() == scenario.Script
	if !isScript {
		a.Marks = append(a.Marks, verdict.Reached...)
	}
	for _, v := range verdict.Violations {
		failure := failureOf(v, a.run.History, a.run.Plain)
		if certain := !v.Timing || try.Proved(failure.Key()); certain || !isScript {
			a.Findings = append(a.Findings, attempts.Finding{Failure: failure, Certain: certain, EchoOf: a.echoOf(v.Event)})
		}
	}
}

func failureOf(v property.Violation, h *history.History, plain func(string) string) check.Failure {
	return v.On(check.Failure{Check: v.Check, Message: plain(v.Message), Want: plain(v.Want), Got: plain(v.Got), History: h, Event: v.Event})
}

// prover asks a run to prove whatever the family has not failed for already.
type prover struct {
	ctx   context.Context
	trial *trial
	try   attempts.Try
}

func (p prover) Wants(failure check.Failure) bool { return !p.trial.policy.Settled(p.ctx, failure) }

func (p prover) Pursued(failure check.Failure) bool { return p.try.Shown(failure.Key()) }

func (p prover) Doubts(events []history.Event, lag time.Duration) bool {
	return slices.ContainsFunc(property.Judge(p.trial.runOf(events, p.try.Patience, lag)).Violations, func(v property.Violation) bool {
		failure := failureOf(v, &history.History{Events: events}, strings.Clone)
		return v.Timing && p.Wants(failure) && !p.try.Proved(failure.Key())
	})
}
