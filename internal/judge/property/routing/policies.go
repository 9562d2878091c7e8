package routing

import (
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/requests"
)

// policy has a nil pattern if that cannot be read.
type policy struct {
	*topology.Policy
	pattern *topology.Pattern
}

func (l *Layout) addPolicy(p *topology.Policy) {
	pattern, err := topology.CompilePattern(p.Pattern)
	if err != nil {
		pattern = nil
	}
	l.policies = append(l.policies, policy{p, pattern})
}

// followPolicies takes in the changes among the events that it has not seen yet, up to that index. Settings last for
// the life of a queue or an exchange, so the reading ends at a change that alters any.
func (l *Layout) followPolicies(until int) {
	for ; l.policiesRead < min(until, l.Unclear, len(l.talk.Events)); l.policiesRead++ {
		if event := &l.talk.Events[l.policiesRead]; event.Policy != nil && l.changePolicy(event) {
			l.Unclear = l.policiesRead
		}
	}
}

func (l *Layout) changePolicy(event *history.Event) (alters bool) {
	change := event.Policy
	l.policies = slices.DeleteFunc(l.policies, func(p policy) bool { return p.Name == change.Name && p.Operator == change.Operator })
	if !change.Cleared {
		l.addPolicy(&change.Policy)
	}
	now := bound.Moment{Event: l.policiesRead, At: event.At}
	action := &requests.Action{Span: bound.Span{From: now, By: now}}
	differs := func(life *Life, name string, t *topology.QueueType, before wire.Table) bool {
		after, unclear := l.policyOf(name, t)
		return !life.Deleted.Before(action) && (unclear || !after.Equal(before))
	}
	return slices.ContainsFunc(l.Queues, func(q *Queue) bool { return differs(&q.Life, q.Name, q.Type, q.policy) }) ||
		slices.ContainsFunc(l.declared, func(x *Exchange) bool { return differs(&x.Life, x.name, nil, x.policy) })
}

// policyOf returns the keys that policies give to a queue, or with a nil type to an exchange, and whether that is unclear.
func (l *Layout) policyOf(name string, t *topology.QueueType) (definition wire.Table, unclear bool) {
	definition, unclear = l.highestPolicy(name, t, false)
	if t == nil {
		alternate, has := definition.Get("alternate-exchange")
		if !has {
			return nil, unclear
		}
		return wire.NewTable("alternate-exchange", alternate), unclear
	}
	caps, tied := l.highestPolicy(name, t, true)
	for _, limit := range caps {
		most, isLimit := wire.AsInt(limit.Value)
		own, has := definition.Int(limit.Key)
		unclear = unclear || has && strings.HasPrefix(limit.Key, "delayed-retry")
		if !has || !isLimit || stricter(own, most) == most {
			definition = definition.With(limit.Key, limit.Value)
		}
	}
	return definition, unclear || tied
}

// stricter returns the lower of two limits, of which a negative one is none.
func stricter(a, b int64) int64 { return int64(min(uint64(a), uint64(b))) }

func (l *Layout) highestPolicy(name string, t *topology.QueueType, operator bool) (definition wire.Table, unclear bool) {
	kinds := []string{"", "all", "exchanges"}
	if t != nil {
		kinds = []string{"", "all", "queues", t.PolicySubject}
	}
	var best *topology.Policy
	for _, p := range l.policies {
		switch {
		case p.Operator != operator || !slices.Contains(kinds, p.ApplyTo) || t != nil && !l.suits(t, p.Definition):
		case p.pattern == nil:
			return nil, true
		case !p.pattern.MatchString(name):
		case best == nil || p.Priority > best.Priority:
			best, definition, unclear = p.Policy, p.Definition, false
		case p.Priority == best.Priority:
			unclear = true
		}
	}
	return definition, unclear
}

// suits reports whether a definition is free of the keys that belong to another type of queue.
func (l *Layout) suits(t *topology.QueueType, definition wire.Table) bool {
	return !slices.ContainsFunc(definition, func(field wire.Field) bool {
		switch field.Key {
		case "max-age", "stream-max-segment-size-bytes", "initial-cluster-size":
			return true
		case "delivery-limit", "dead-letter-strategy", "max-in-memory-length", "max-in-memory-bytes", "target-group-size":
			return t != topology.Quorum
		case "queue-leader-locator":
			return t != topology.Quorum && !l.Profile.ClassicLeaderLocator
		case "queue-mode", "queue-master-locator", "ha-mode":
			return t != topology.Classic
		}
		return false
	})
}
