package broker

import (
	"fmt"
	"slices"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
)

// HonoursPolicyKey reports whether the key of a policy's definition has any effect on the broker.
func HonoursPolicyKey(key string) bool { return argument.HonoursPolicyKey(key) }

type policy struct {
	topology.Policy
	pattern *topology.Pattern
}

// setPolicy adds a policy, or replaces the one of its name.
func (v *vhost) setPolicy(p topology.Policy) error {
	what := argument.Resource{Kind: "policy", Name: p.Name, Vhost: v.name}
	pattern, err := topology.CompilePattern(p.Pattern)
	if err != nil {
		return fmt.Errorf("pattern of %s: %w", what, err)
	}
	if p.ApplyTo != "" && !slices.Contains(topology.PolicySubjects, p.ApplyTo) {
		return fmt.Errorf("%s cannot apply to %q", what, p.ApplyTo)
	}
	if err = argument.CheckPolicy(v.broker.profile, what, p.Definition); err != nil {
		return err
	}
	v.policies = slices.DeleteFunc(v.policies, func(old policy) bool { return old.Name == p.Name && old.Operator == p.Operator })
	v.policies = append(v.policies, policy{p, pattern})
	return nil
}

// appliesTo takes a nil queue type for an exchange.
func (p *policy) appliesTo(name string, queueType *topology.QueueType) bool {
	switch p.ApplyTo {
	case "", "all":
	case "exchanges":
		return queueType == nil && p.pattern.MatchString(name)
	default:
		if queueType == nil || p.ApplyTo != "queues" && p.ApplyTo != queueType.PolicySubject {
			return false
		}
	}
	return argument.PolicyFits(queueType, p.Definition) && p.pattern.MatchString(name)
}

// definitionFor merges the policy and the operator policy of highest priority that apply.
func (v *vhost) definitionFor(name string, queueType *topology.QueueType) wire.Table {
	best := func(operator bool) (definition wire.Table) {
		var winner *policy
		for i := range v.policies {
			p := &v.policies[i]
			if p.Operator == operator && (winner == nil || p.Priority > winner.Priority) && p.appliesTo(name, queueType) {
				winner, definition = p, p.Definition
			}
		}
		return definition
	}
	definition := best(false)
	for _, field := range best(true) {
		own, hasOwn := definition.Int(field.Key)
		// A negative delivery limit is none, so it never wins.
		if imposed, isNumber := wire.AsInt(field.Value); !hasOwn || !isNumber || own < 0 || imposed >= 0 && imposed < own {
			definition = definition.With(field.Key, field.Value)
		}
	}
	return definition
}

func (q *queue) configure() {
	q.settings = argument.Resolve(q.broker.profile, q.queueType, q.arguments, q.vhost.definitionFor(q.name, q.queueType))
	q.renewLease()
	q.dispatch()
}

func (x *exchange) configure() {
	if x.alternate, x.hasAlternate = wire.Lookup[string](x.arguments, argument.AlternateExchange); !x.hasAlternate {
		x.alternate, x.hasAlternate = wire.Lookup[string](x.vhost.definitionFor(x.name, nil), argument.AlternateExchange)
	}
}
