package family_test

import (
	"context"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/testkit"
)

// misreading is a broker that changes each policy before it follows it.
type misreading struct {
	target.Target
	change func(*topology.Policy)
}

type misreadingSession struct {
	target.Session
	target.Rester
	change func(*topology.Policy)
}

func (m misreading) Open(ctx context.Context, setup target.Setup) (target.Session, error) {
	session, err := m.Target.Open(ctx, setup)
	return misreadingSession{session, session.(target.Rester), m.change}, err
}

func (s misreadingSession) SetPolicy(p topology.Policy) error {
	s.change(&p)
	return s.Session.SetPolicy(p)
}

// replacing puts another key and value in the place of some keys.
func replacing(key string, value any, old ...string) func(*topology.Policy) {
	return func(p *topology.Policy) {
		kept := slices.DeleteFunc(slices.Clone(p.Definition), func(f wire.Field) bool { return slices.Contains(old, f.Key) })
		if len(kept) < len(p.Definition) {
			p.Definition = kept.With(key, value)
		}
	}
}

var _ = DescribeTable("a default run's cases find a broker that misreads policies", func(id string, change func(*topology.Policy)) {
	c, env := named(id), testkit.Env(misreading{untouched, change})
	var failures []check.Failure
	for index := 0; index < 100 && failures == nil; index++ {
		failures = runCase(c, env, index).Failures
	}
	Expect(failures).NotTo(BeEmpty())
},
	Entry("the lowest priority wins", "policies", func(p *topology.Policy) { p.Priority = -p.Priority }),
	Entry("apply-to is ignored", "policies", func(p *topology.Policy) { p.ApplyTo = "all" }),
	Entry("an operator policy counts as any other", "policies", func(p *topology.Policy) { p.Operator = false }),
	Entry("a key for another type of queue is just ignored", "policies", replacing("queue-version", 2, "queue-mode", "max-in-memory-bytes")),
	Entry("a letter is sent once and forgotten", "at-least-once", replacing("dead-letter-strategy", "at-most-once", "dead-letter-strategy")),
	Entry("also across a restart", "at-least-once-restart", replacing("dead-letter-strategy", "at-most-once", "dead-letter-strategy")),
)
