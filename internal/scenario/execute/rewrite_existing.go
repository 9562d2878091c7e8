package execute

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
)

// ExistingMethods returns the methods that create a topology, apart from its policies, with names as written.
func ExistingMethods(t *topology.Topology) []wire.Method {
	var methods []wire.Method
	for _, e := range t.Exchanges {
		if e.Name != "" && !strings.HasPrefix(e.Name, reserved) {
			methods = append(methods, &wire.ExchangeDeclare{
				Exchange: e.Name, Type: cmp.Or(e.Type, "direct"), Durable: e.Durable,
				AutoDelete: e.AutoDelete, Internal: e.Internal, Arguments: e.Arguments,
			})
		}
	}
	for _, q := range t.Queues {
		methods = append(methods, &wire.QueueDeclare{Queue: q.Name, Durable: q.Durable, AutoDelete: q.AutoDelete, Arguments: q.Arguments})
	}
	for _, b := range t.Bindings {
		if b.ToExchange {
			methods = append(methods, &wire.ExchangeBind{Source: b.Source, Destination: b.Destination, RoutingKey: b.Key, Arguments: b.Arguments})
		} else {
			methods = append(methods, &wire.QueueBind{Exchange: b.Source, Queue: b.Destination, RoutingKey: b.Key, Arguments: b.Arguments})
		}
	}
	return methods
}

// No AMQP method sets a policy, so a run passes its keys as arguments. These give the argument for each key.
var (
	queuePolicyKeys = map[string]string{
		"message-ttl": "x-message-ttl", "expires": "x-expires", "overflow": "x-overflow",
		"max-length": "x-max-length", "max-length-bytes": "x-max-length-bytes",
		"dead-letter-exchange": deadLetterExchange, "dead-letter-routing-key": deadLetterKey,
		"consumer-timeout": "x-consumer-timeout",
	}
	quorumPolicyKeys = map[string]string{
		"delivery-limit": "x-delivery-limit", "dead-letter-strategy": "x-dead-letter-strategy",
		"delayed-retry-type": "x-delayed-retry-type", "delayed-retry-min": "x-delayed-retry-min", "delayed-retry-max": "x-delayed-retry-max",
	}
	exchangePolicyKeys = map[string]string{alternateExchange: alternateExchange}
)

type policy struct {
	topology.Policy
	pattern *topology.Pattern
}

// compilePolicies returns the policies with the highest priority first.
func compilePolicies(written []topology.Policy) ([]policy, error) {
	var policies []policy
	for _, p := range written {
		pattern, err := topology.CompilePattern(p.Pattern)
		if err != nil {
			return nil, fmt.Errorf("policy %q: %w", p.Name, err)
		}
		policies = append(policies, policy{p, pattern})
	}
	slices.SortStableFunc(policies, func(a, b policy) int { return cmp.Compare(b.Priority, a.Priority) })
	return policies, nil
}

func (r *Rewriter) applyPolicy(method wire.Method) {
	switch m := method.(type) {
	case *wire.ExchangeDeclare:
		m.Arguments = merge(m.Arguments, policyArguments(r.definition(m.Exchange, "exchanges"), exchangePolicyKeys))
	case *wire.QueueDeclare:
		if topology.QueueTypeOf(m.Arguments) == topology.Quorum {
			definition := r.definition(m.Queue, "queues", "quorum_queues")
			m.Arguments = merge(merge(m.Arguments, policyArguments(definition, queuePolicyKeys)), policyArguments(definition, quorumPolicyKeys))
		} else {
			m.Arguments = merge(m.Arguments, policyArguments(r.definition(m.Queue, "queues", "classic_queues"), queuePolicyKeys))
		}
	}
}

// definition returns that of the one policy that applies to a name.
func (r *Rewriter) definition(name string, kinds ...string) wire.Table {
	for _, p := range r.policies {
		if (p.ApplyTo == "" || p.ApplyTo == "all" || slices.Contains(kinds, p.ApplyTo)) && p.pattern.MatchString(name) {
			return p.Definition
		}
	}
	return nil
}

func policyArguments(definition wire.Table, keys map[string]string) (arguments wire.Table) {
	for _, field := range definition {
		if key, known := keys[field.Key]; known {
			arguments = append(arguments, wire.Field{Key: key, Value: field.Value})
		}
	}
	return arguments
}

// merge adds a policy's arguments to a client's. Of two numbers the smaller holds, and otherwise the client's value.
func merge(arguments, fromPolicy wire.Table) wire.Table {
	for _, field := range fromPolicy {
		own, isSet := arguments.Get(field.Key)
		ownNumber, isNumber := wire.AsInt(own)
		if number, ok := wire.AsInt(field.Value); !isSet || isNumber && ok && number < ownNumber {
			arguments = arguments.With(field.Key, field.Value)
		}
	}
	return arguments
}
