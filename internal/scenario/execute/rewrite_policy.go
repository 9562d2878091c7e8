package execute

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/policy"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
)

// subject is a queue or an exchange that the run may create, and that a policy may therefore pick.
type subject struct{ name, onWire string }

// prepareFolding takes in the policies that are to become arguments.
func (r *Rewriter) prepareFolding(existing []topology.Policy) error {
	for _, p := range existing {
		p = policy.Portable(&r.Profile, p)
		if err := cmp.Or(policy.Check(&r.Profile, p), r.folded.Put(p)); err != nil {
			return fmt.Errorf("policy %q: %w", p.Name, err)
		}
	}
	return nil
}

// fold gives a declare the arguments that its policies come to.
func (r *Rewriter) fold(method wire.Method) {
	under := func(name string, queueType *topology.QueueType, own wire.Table) wire.Table {
		return policy.Arguments(&r.Profile, queueType, own, r.folded.For(&r.Profile, name, queueType).Definition())
	}
	switch m := method.(type) {
	case *wire.ExchangeDeclare:
		m.Arguments = under(m.Exchange, nil, m.Arguments)
	case *wire.QueueDeclare:
		m.Arguments = under(cmp.Or(m.Queue, topology.MadeUpName), topology.QueueTypeOf(m.Arguments), m.Arguments)
	}
}

// asArguments spells a definition's keys as those of arguments.
func asArguments(definition wire.Table) wire.Table {
	arguments := slices.Clone(definition)
	for i := range arguments {
		arguments[i].Key = policy.ArgumentFor(arguments[i].Key)
	}
	return arguments
}

// Policy rewrites one with a valid pattern. On the wire it picks those of the run's names that it did as written, and no
// name of anyone else. madeUp are the queues that the broker has named for the run.
func (r *Rewriter) Policy(p topology.Policy, madeUp []string) topology.Policy {
	subjects := slices.Clone(r.subjects)
	for _, name := range madeUp {
		subjects = append(subjects, subject{topology.MadeUpName, name})
	}
	p.Vhost, p.Name, p.Pattern = "", r.PolicyName(p.Name), r.pattern(p.Pattern, subjects)
	p.Definition = changeValues(p.Definition, func(field wire.Field) (any, bool) {
		return r.argument(wire.Field{Key: policy.ArgumentFor(field.Key), Value: field.Value})
	})
	return p
}

// PolicyName rewrites the name of a policy.
func (r *Rewriter) PolicyName(name string) string { return r.Prefix + name }

// pattern puts the prefix before the source, so that the broker's own matching is at work. Where that would pick other
// subjects, as when a name has the prefix twice, it lists the right ones.
func (r *Rewriter) pattern(source string, subjects []subject) string {
	start := "^" + regexp.QuoteMeta(r.Prefix)
	rest, anchored := strings.CutPrefix(source, "^")
	prefixed := start + "(?:" + rest + ")"
	if !anchored {
		prefixed = start + ".*(?:" + rest + ")"
	}
	written, _ := topology.CompilePattern(source)
	onWire, err := topology.CompilePattern(prefixed)
	var picked []string
	faithful := err == nil
	for _, s := range subjects {
		picks := written.MatchString(s.name)
		if faithful = faithful && onWire.MatchString(s.onWire) == picks; picks {
			picked = append(picked, regexp.QuoteMeta(s.onWire))
		}
	}
	switch {
	case faithful:
		return prefixed
	case len(picked) == 0:
		return start + "$"
	}
	slices.Sort(picked)
	return "^(?:" + strings.Join(slices.Compact(picked), "|") + ")$"
}
