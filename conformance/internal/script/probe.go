package script

import (
	"context"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/run/check"
)

// A probe is a case that looks for any sign of one feature. What it finds lacking is left out of the whole run, so it
// asks for little: it accepts whatever the specification allows, uses no prerequisite without naming it, and
// overlooks every difference that it can go on past.

// glance is how many milliseconds a probe's first attempt has. Most brokers need no more, and one that lacks
// the feature is spared a second wait of the whole patience.
const glance = 2000

// probe runs the case as a probe. A lack must show twice, and three times if a delay could explain it, since a broker that stalls for a
// while would otherwise lose a feature.
func (c Case) probe(ctx context.Context, env check.Env) check.Outcome {
	env.Level, env.Features = feature.LevelSpec, (env.Features|feature.Prerequisites)&^feature.AmqDirect
	look := func(story func(*T)) attempts.Attempt {
		return newT(env, false, attempts.Try{Scale: 1, Patience: 1}).attempt(ctx, func(t *T) {
			defer func() { t.asides = nil }()
			story(t)
			// It has seen all that it looks for.
			panic(ending{})
		})
	}
	a := look(func(t *T) {
		// A feature that works on channel 1 alone, or on all others, is there, with a bug.
		t.fromFirstChannel = true
		t.Watch().Within(glance, func() { c.Run(t) })
	})
	if len(a.Findings) > 0 {
		a = look(c.Run)
	}
	if len(a.Findings) > 0 && a.TooSlow == "" && !a.Findings[0].Certain {
		a = look(c.Run)
	}
	switch {
	case ctx.Err() != nil:
		a.Inconclusive = "the run was interrupted"
	case len(a.Findings) == 0:
	case a.TooSlow != "":
		a.Inconclusive = a.TooSlow
	case a.Last || a.Findings[0].Check == "connect":
		a.Failures = []check.Failure{a.Findings[0].Failure}
	default:
		lack := a.Findings[0].Failure
		lack.Check, lack.Message = check.Missing, c.Probes.Lack()+": "+lack.Message
		a.Failures = []check.Failure{lack}
	}
	return a.Outcome
}

// Try sends a request and returns its reply, or else the close with which the broker refuses it.
func (ch *Channel) Try(request wire.Method) (reply wire.Method, refused bool) {
	ch.Send(request)
	event, err := ch.conn.next(ch.t.deadline(), ch.concerns(isReply))
	if err != nil {
		ch.t.failWaiting("reply", ch.describe("an answer to "+request.ID().String()), err)
	}
	ch.acknowledge(event, nil)
	return event.Method, isClose(event.Method)
}

// TryTake is one basic.get with no-ack. It gives the body, whichever message that is, if the queue had one.
func (ch *Channel) TryTake(queue string) (body string, found bool) {
	ch.write(&wire.BasicGet{Queue: queue, NoAck: true}, nil)
	event := ch.await(wire.IDBasicGetOk, isReply, wire.IDBasicGetOk, wire.IDBasicGetEmpty)
	if event.Content == nil {
		return "", false
	}
	return string(event.Content.Body), true
}

// Eventually is [T.Until] with words for what the broker does in its place.
func (t *T) Eventually(want, instead string, step func() bool) {
	t.poll("progress", want, func() (bool, string) { return step(), instead })
}

// Unread counts the commands of this kind that have come on the channel and wait to be taken.
func (ch *Channel) Unread(id wire.MethodID) (count int) {
	for _, event := range ch.conn.Unread() {
		if event.Channel == ch.Number && event.Method.ID() == id {
			count++
		}
	}
	return count
}
