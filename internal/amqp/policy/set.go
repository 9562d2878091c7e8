// Package policy holds RabbitMQ's rules for policies: which ones it accepts, which one applies to a queue or an exchange,
// and what that makes of the arguments.
//
// The reference broker follows these rules, and so does a replay that has to pass policies as arguments. The
// properties have their own.
package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
)

// Set is the policies and operator policies of one vhost. The zero value is empty.
type Set struct {
	byID map[id]*entry
	// byStart spares a name the patterns that begin with some other text.
	byStart map[string][]*entry
}

type id struct {
	name     string
	operator bool
}

type entry struct {
	topology.Policy
	pattern *topology.Pattern
}

// Put adds a policy, or replaces the one of its name. It checks only the pattern.
func (s *Set) Put(p topology.Policy) error {
	pattern, err := topology.CompilePattern(p.Pattern)
	if err != nil {
		return err
	}
	if old := s.byID[id{p.Name, p.Operator}]; old != nil && old.Pattern == p.Pattern && old.Priority == p.Priority &&
		cmp.Or(old.ApplyTo, "all") == cmp.Or(p.ApplyTo, "all") && old.Definition.Equal(p.Definition) {
		return nil
	}
	if s.Remove(p.Name, p.Operator); s.byID == nil {
		s.byID, s.byStart = map[id]*entry{}, map[string][]*entry{}
	}
	e := &entry{p, pattern}
	s.byID[id{p.Name, p.Operator}], s.byStart[pattern.Start()] = e, append(s.byStart[pattern.Start()], e)
	return nil
}

// Remove reports whether the policy was there.
func (s *Set) Remove(name string, operator bool) bool {
	e := s.byID[id{name, operator}]
	if e != nil {
		delete(s.byID, id{name, operator})
		s.byStart[e.pattern.Start()] = slices.DeleteFunc(s.byStart[e.pattern.Start()], func(other *entry) bool { return other == e })
	}
	return e != nil
}

// All lists the policies by name, and then the operator policies.
func (s *Set) All() (all []topology.Policy) {
	for _, e := range s.byID {
		all = append(all, e.Policy)
	}
	slices.SortFunc(all, func(a, b topology.Policy) int { return cmp.Or(operatorsLast(&a, &b), strings.Compare(a.Name, b.Name)) })
	return all
}

func operatorsLast(a, b *topology.Policy) int {
	switch {
	case a.Operator == b.Operator:
		return 0
	case a.Operator:
		return 1
	}
	return -1
}

// Matching lists the policies that are meant for a queue, or with a nil type for an exchange, best first. Those with
// a [ForeignKey] are among them. They must not be changed.
func (s *Set) Matching(name string, queueType *topology.QueueType) (found []*topology.Policy) {
	for length := 0; length <= len(name) && len(s.byID) > 0; length++ {
		for _, e := range s.byStart[name[:length]] {
			if isMeantFor(e.ApplyTo, queueType) && e.pattern.MatchString(name) {
				found = append(found, &e.Policy)
			}
		}
	}
	slices.SortFunc(found, func(a, b *topology.Policy) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), strings.Compare(a.Name, b.Name), operatorsLast(a, b))
	})
	return found
}

func isMeantFor(applyTo string, queueType *topology.QueueType) bool {
	switch applyTo {
	case "", "all":
		return true
	case "exchanges":
		return queueType == nil
	}
	return queueType != nil && (applyTo == "queues" || applyTo == queueType.PolicySubject)
}

// Applied is the policy and the operator policy that hold for a queue or an exchange. Either may be nil. It compares
// equal for as long as neither is changed.
type Applied struct {
	Policy, Operator *topology.Policy
	// Tied means that another has the same priority as one of these. RabbitMQ promises nothing then.
	Tied bool
}

// For takes a nil type for an exchange.
func (s *Set) For(p *profile.Profile, name string, queueType *topology.QueueType) (a Applied) {
	for _, candidate := range s.Matching(name, queueType) {
		winner := &a.Policy
		if candidate.Operator {
			winner = &a.Operator
		}
		switch {
		case ForeignKey(p, queueType, candidate.Definition) != "":
		case *winner == nil:
			*winner = candidate
		case (*winner).Priority == candidate.Priority:
			a.Tied = true
		}
	}
	return a
}

// Definition merges those of the two policies.
func (a Applied) Definition() (merged wire.Table) {
	if a.Policy != nil {
		merged = a.Policy.Definition
	}
	if a.Operator == nil {
		return merged
	}
	for _, imposed := range a.Operator.Definition {
		if own, has := merged.Get(imposed.Key); has && keys[imposed.Key].imposed != nil {
			imposed.Value = keys[imposed.Key].imposed(own, imposed.Value)
		}
		merged = merged.With(imposed.Key, imposed.Value)
	}
	return merged
}
