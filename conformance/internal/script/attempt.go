package script

import (
	"context"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/target"
)

// roundTripAtScale1 is the longest with which a case's steps fit between its timers.
const roundTripAtScale1 = 10 * time.Millisecond

func (c Case) run(ctx context.Context, env check.Env, id string, quorum bool) check.Outcome {
	info := env.Target.Info()
	area, _, _ := strings.Cut(id, "/")
	policy := attempts.Case{Kind: area, VirtualClock: info.VirtualClock, LeastScale: int(info.RoundTrip / roundTripAtScale1)}
	outcome := policy.Judge(ctx, func(try attempts.Try) attempts.Attempt { return newT(env, quorum, try).attempt(ctx, c.Run) })
	if ctx.Err() != nil {
		return check.Outcome{Failures: outcome.Proven(), Warnings: outcome.Warnings, Inconclusive: "the run was interrupted"}
	}
	return outcome
}

func (t *T) attempt(ctx context.Context, story func(*T)) (a attempts.Attempt) {
	session, err := t.env.Target.Open(ctx, target.Setup{Seed: t.env.Seed, Notes: &t.history})
	if err != nil {
		failure := check.Failure{Check: "connect", Message: err.Error(), Event: -1}
		return attempts.Attempt{Findings: []attempts.Finding{{Failure: failure, Certain: true}}, Last: true}
	}
	defer session.Close()
	t.client = client.New(session, &t.history)
	stalls := attempts.WatchStalls(ctx)
	var end ending
	// A case that panics is cleaned up after too.
	defer func() {
		a = t.describe(end)
		if machine := stalls.Stop(a.Elapsed); t.timer > 0 && !t.traits.VirtualClock {
			a.Timed, a.TooSlow = true, attempts.Stalled(machine, t.history.Events, t.timer, t.try)
		}
		if !t.traits.PrivateBroker {
			t.cleanUp(&a, end)
		}
	}()
	end = catch(func() {
		story(t)
		t.finish()
	})
	return a
}

func (t *T) describe(end ending) (a attempts.Attempt) {
	a.Outcome = check.Outcome{Skipped: end.skipped, Hash: t.history.Hash(), Frames: t.history.Frames, Elapsed: t.client.Now()}
	if end.failure != nil {
		a.Findings = []attempts.Finding{{Failure: *end.failure, Certain: !end.overran && !end.timedOut}}
		a.Patient = end.timedOut && !end.overran
	}
	a.Unmet = t.unmet
	for _, aside := range t.asides {
		if end.failure == nil || aside.Check != end.failure.Check {
			a.Findings = append(a.Findings, attempts.Finding{Failure: aside, Certain: true})
		}
	}
	if t.env.KeepHistory {
		a.History = &t.history
	}
	return a
}

func (t *T) cleanUp(a *attempts.Attempt, end ending) {
	session := t.client.Session
	if t.alarmed {
		_ = session.SetAlarm(false)
	}
	var ended []*client.Conn
	for _, conn := range t.conns {
		if conn.ended {
			ended = append(ended, conn.Conn)
		}
	}
	left := attempts.CleanUp(t.client, end.failure != nil, ended...)
	// A broker that cannot delete exchanges has a case of its own for that, and would add a warning to most others.
	a.Warnings = attempts.Leftovers{Queues: left.Queues}.Warnings()
	a.AllowForOverload(&t.history, end.timedOut, left)
	if end.failure == nil {
		return
	}
	const brisk, roundTripsInHandshake = 500 * time.Millisecond, 4
	took, alive := attempts.Handshake(session)
	a.Last = !alive
	if alive && (end.overran || end.timedOut) && took > brisk+roundTripsInHandshake*t.env.Target.Info().RoundTrip {
		a.TooSlow = "the broker or the machine was too slow: even a handshake took " + took.Round(time.Millisecond).String()
	}
}
