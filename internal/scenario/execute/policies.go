package execute

import (
	"errors"
	"fmt"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/policy"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/target"
)

// policies are those that a run has set on the broker.
type policies struct {
	written, onWire policy.Set
	// refusal is why the broker refused the policy of the latest beat, or "".
	refusal string
}

// PolicyRefusal says why the broker refused the policy that the last beat set, and is otherwise empty.
func (m *Machine) PolicyRefusal() string { return m.policies.refusal }

func (m *Machine) setExistingPolicies() {
	for _, p := range m.scenario.Existing.Policies {
		if m.setPolicy(policy.Portable(&m.info.Profile, p)); m.policies.refusal != "" {
			m.abandon(fmt.Errorf("setting up what exists: the broker refused the policy %q: %s", p.Name, m.policies.refusal))
		}
	}
}

func (m *Machine) changePolicy(step *scenario.Step) {
	// The request goes another way than AMQP, so it could overtake the steps above it that have no reply.
	if m.script != nil && !m.obstructed() {
		m.Ping()
	}
	if step.SetPolicy != nil {
		m.performSetPolicy(step.SetPolicy)
	} else {
		m.clearPolicy(step.ClearPolicy)
	}
}

// performSetPolicy holds a script to what the step says of a refusal. In lockstep the reference broker decides.
func (m *Machine) performSetPolicy(step *scenario.SetPolicy) {
	m.setPolicy(step.Policy)
	switch refusal := m.policies.refusal; {
	case m.scenario.Pacing() != scenario.Script || step.Refused == (refusal != ""):
	case step.Refused:
		m.Fail(Failure{Failure: check.Failure{Check: "set-policy/accepted", Message: "the broker took the policy " + step.Name, Want: "a refusal", Got: "no refusal"}})
	default:
		m.Fail(Failure{Failure: check.Failure{Check: "set-policy/refused", Message: "the broker refused the policy " + step.Name, Got: refusal}})
	}
}

func (m *Machine) setPolicy(written topology.Policy) {
	if m.policies.refusal = ""; m.halted {
		return
	}
	onWire := m.names.Policy(written, m.declared.madeUpNames())
	at := m.notePolicy("the policy %s is set", history.PolicyChange{Policy: onWire})
	err := m.SetPolicy(onWire)
	if refusal, is := errors.AsType[*target.Refusal](err); is {
		m.policies.refusal = m.Plain(refusal.Error())
		m.history.Events[at].Policy, m.history.Events[at].Text = nil, "the policy "+written.Name+" is refused"
	} else if err = errors.Join(err, m.policies.written.Put(written), m.policies.onWire.Put(onWire)); err != nil {
		m.abandon(fmt.Errorf("setting the policy %q: %w", written.Name, err))
	}
}

func (m *Machine) clearPolicy(step *scenario.ClearPolicy) {
	name := m.names.PolicyName(step.Name)
	m.policies.written.Remove(step.Name, step.Operator)
	m.policies.onWire.Remove(name, step.Operator)
	m.notePolicy("the policy %s is cleared", history.PolicyChange{Policy: topology.Policy{Name: name, Operator: step.Operator}, Cleared: true})
	if err := m.ClearPolicy(name, step.Operator); err != nil {
		m.abandon(fmt.Errorf("clearing the policy %q: %w", step.Name, err))
	}
}

func (m *Machine) notePolicy(format string, change history.PolicyChange) int {
	return m.history.Add(history.Event{At: m.Now(), Kind: history.Step, Text: fmt.Sprintf(format, m.Plain(change.Name)), Policy: &change})
}

// extendPolicies follows the declare of a queue that the broker names. It lies outside the prefix, so the policies that
// are meant for it have to list it.
func (m *Machine) extendPolicies() {
	for _, p := range m.policies.written.Matching(topology.MadeUpName, topology.Classic) {
		m.setPolicy(*p)
	}
}

func (l *declarations) madeUpNames() (names []string) {
	for _, q := range l.queues {
		if q.madeUp {
			names = append(names, q.onWire)
		}
	}
	return names
}

// argumentsInEffect adds to a queue's own what its policies come to.
func (m *Machine) argumentsInEffect(q *queueEntry) wire.Table {
	p := &m.info.Profile
	return policy.Arguments(p, q.queueType, q.arguments, m.policies.onWire.For(p, q.onWire, q.queueType).Definition())
}
