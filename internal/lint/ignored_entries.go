package lint

import (
	"fmt"

	"github.com/conform/conform/internal/amqp/policy"
	"github.com/conform/conform/internal/amqp/topology"
)

// findIgnoredEntries is for what an import passes over.
func findIgnoredEntries(v *vhost) {
	for _, remark := range v.ignored {
		s := suspect{
			rule: settingIgnored, name: remark.Name, detail: "Its entry does not count: " + remark.Why + ".",
			headline: fmt.Sprintf("%s %q is not what an entry of the file asks for", remark.Kind, remark.Name),
		}
		switch entry := remark.Entry.(type) {
		case topology.Queue:
			if q := v.queueNamed[entry.Name]; q != nil {
				s.places, s.script = []place{q.place()}, func(s *script) { s.redeclare(q.Queue, v.typed(entry)) }
			}
		case topology.Exchange:
			if x := v.exchangeNamed[entry.Name]; x != nil && x.Type == x.routesAs {
				s.places, s.script = []place{x.place()}, func(s *script) {
					s.Existing.Exchanges = []topology.Exchange{x.Exchange}
					s.demand(declareExchange(entry))
				}
			}
		case topology.Policy:
			v.tryReplaced(&s, entry)
		}
		if s.script != nil {
			v.suspect(s)
		} else {
			v.note("%s %q: %s", remark.Kind, remark.Name, remark.Why)
		}
	}
}

// redeclare fails unless the broker finds the two queues equivalent.
func (s *script) redeclare(made, meant topology.Queue) {
	s.remark("The queue is declared again as it was meant, which works only if it is that already.")
	s.Existing.Queues = []topology.Queue{made}
	s.demand(declareQueue(meant))
}

// tryReplaced looks among the first queues and exchanges for one that misses a policy which a later one replaces.
func (v *vhost) tryReplaced(s *suspect, old topology.Policy) {
	var alone policy.Set
	if alone.Put(old) != nil {
		return
	}
	const mostTried = 1000
	for _, q := range v.queues[:min(len(v.queues), mostTried)] {
		t := target{q.place(), q.kind, q.applied, q.Arguments}
		later := t.winner(old.Operator)
		if later != nil && later.Name == old.Name && len(alone.Matching(t.name, t.kind)) > 0 && len(t.misses(&old)) > 0 {
			s.places, s.script = []place{t.place}, func(s *script) { s.tryPolicy(old, later, t, t.misses(&old)) }
			return
		}
	}
}
