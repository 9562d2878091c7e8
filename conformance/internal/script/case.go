// Package script is the language of the fixed cases.
//
// A [Case] tells one short story through a [T]: connect, send, expect. An expectation that fails is reported
// with what was sent, wanted and got. It ends the case, unless it leaves the state alone, as a wrong flag does.
// Every wait has a deadline, and every declared name is deleted on
// every exit. At the end, each open channel must answer a round trip with nothing else unread.
//
// A label names a published message, such as "m1". Whatever arrives under a label is compared with what was
// published: body, properties, exchange and key. In an expectation, "m1" is a first delivery, "m1*" a
// redelivery, and "m1?" either.
//
// A fence is a round trip on a channel. It does not wait for queues, so effects there are polled for.
//
// A run is strict at level rabbitmq, where only RabbitMQ's outcome passes. At the levels below, so does whatever
// else the specification allows, unless RabbitMQ's documentation rules it out at level documented. The steps that all cases share use no optional feature.
package script

import (
	"cmp"
	"context"
	"time"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/target"
)

// Source is where a rule comes from, which decides its level.
type Source struct {
	Level feature.Level
	Text  string
}

// QueueTypes says what [Channel.Queue] declares.
type QueueTypes uint8

// The choices. With Both, a second check ends in [QuorumSuffix].
const (
	Classic QueueTypes = iota + 1
	Quorum
	Both
)

// QuorumSuffix ends the id of a case's twin on quorum queues.
const QuorumSuffix = "/quorum"

// Case is one behaviour. Source and On default to the group's, and Needs and Risky add to it.
type Case struct {
	Name, Rule string
	Source     Source
	On         QueueTypes
	Needs      feature.Set
	Controls   target.Controls
	// About is the feature that the case tests. It defaults to the last that the group needs, or else that the case does.
	About feature.Set
	// Probes makes the case a probe of that feature. See [check.Check] for the Witnesses.
	Probes    feature.Set
	Witnesses []string
	// Risky marks what most often brings down a young broker, such as a malformed frame or a rare method. On a real
	// broker such a case runs last and alone, so that the others have their results and the blame is certain.
	Risky bool
	// Waits is how long the case sits idle, if that is over a second.
	Waits time.Duration
	Run   func(t *T)
}

// Group is the cases under one path.
type Group struct {
	Path   string
	Source Source
	On     QueueTypes
	Needs  feature.Set
	Risky  bool
	Cases  []Case
}

// Checks turns the group into what the runner runs.
func (g Group) Checks() []check.Check {
	var checks []check.Check
	for _, c := range g.Cases {
		if c.Source == (Source{}) {
			c.Source = g.Source
		}
		if c.On == 0 {
			c.On = g.On
		}
		c.About = cmp.Or(c.Probes, c.About, (g.Needs &^ feature.Prerequisites).Last(), (c.Needs &^ feature.Prerequisites).Last())
		c.Needs, c.Risky = c.Needs|g.Needs|c.Probes, c.Risky || g.Risky
		id := g.Path + "/" + c.Name
		checks = append(checks, c.check(id, c.On == Quorum))
		if c.On == Both {
			c.Rule = "On a quorum queue: " + c.Rule
			checks = append(checks, c.check(id+QuorumSuffix, true))
		}
	}
	return checks
}

func (c Case) check(id string, quorum bool) check.Check {
	if quorum {
		c.Needs, c.About = c.Needs|feature.Quorum, feature.Quorum
	}
	if quorum && c.Source.Level == feature.LevelSpec {
		c.Source.Level = feature.LevelDocumented
	}
	run := func(ctx context.Context, env check.Env) check.Outcome { return c.run(ctx, env, id, quorum) }
	if c.Probes != 0 {
		run = c.probe
	}
	return check.Check{
		ID: id, Rule: c.Rule, Source: c.Source.Text, Level: c.Source.Level,
		Needs: c.Needs, Controls: c.Controls, Exclusive: c.Risky || c.Controls != 0, Waits: c.Waits,
		Probes: c.Probes, Witnesses: c.Witnesses, About: c.About, Run: run,
	}
}
