package broker

import (
	"errors"
	"fmt"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/policy"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
)

// ErrNoVhost is returned for a virtual host that the broker does not have.
var ErrNoVhost = errors.New("there is no such vhost")

// SetPolicy adds or replaces a policy or an operator policy, and applies it to what exists. It refuses what RabbitMQ does.
func (b *Broker) SetPolicy(p topology.Policy) error {
	v := b.vhosts[vhostName(p.Vhost)]
	if v == nil {
		return ErrNoVhost
	}
	if err := policy.Check(b.profile, p); err != nil {
		return err
	}
	b.beginRound()
	defer b.finish()
	defer v.applyPolicies()
	return v.policies.Put(p)
}

// ClearPolicy removes a policy or an operator policy, and reports whether it was there.
func (b *Broker) ClearPolicy(vhost, name string, operator bool) bool {
	v := b.vhosts[vhostName(vhost)]
	if v == nil || !v.policies.Remove(name, operator) {
		return false
	}
	b.beginRound()
	v.applyPolicies()
	b.finish()
	return true
}

// Policies lists those of a vhost by name, and then its operator policies.
func (b *Broker) Policies(vhost string) []topology.Policy {
	if v := b.vhosts[vhostName(vhost)]; v != nil {
		return v.policies.All()
	}
	return nil
}

// loadPolicies takes any policy that can be followed, even if this release of RabbitMQ would refuse it.
func (b *Broker) loadPolicies(policies []topology.Policy) error {
	if len(policies) == 0 {
		return nil
	}
	for _, p := range policies {
		v, err := b.addVhost(vhostName(p.Vhost)), policy.CheckValues(p)
		if err == nil {
			err = v.policies.Put(p)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", argument.Resource{Kind: "policy", Name: p.Name, Vhost: v.name}, err)
		}
	}
	for _, v := range inKeyOrder(b.vhosts) {
		v.applyPolicies()
	}
	return nil
}

// applyPolicies leaves alone the queues whose policies are as they were.
func (v *vhost) applyPolicies() {
	for _, x := range inKeyOrder(v.exchanges) {
		x.configure()
	}
	for _, q := range inKeyOrder(v.queues) {
		if applied := v.policiesFor(q.name, q.queueType); applied.Policy != q.policies.Policy || applied.Operator != q.policies.Operator {
			q.configure(applied)
		}
	}
}

// policiesFor takes a nil type for an exchange.
func (v *vhost) policiesFor(name string, queueType *topology.QueueType) policy.Applied {
	applied := v.policies.For(v.broker.profile, name, queueType)
	if applied.Tied {
		v.broker.noteFact(history.PoliciesTied, nil, about{})
	}
	return applied
}

func (q *queue) configure(applied policy.Applied) {
	p, before := q.broker.profile, q.settings
	q.policies = applied
	q.settings = argument.Resolve(p, q.queueType, policy.Arguments(p, q.queueType, q.arguments, applied.Definition()))
	if q.noteSettings(); q.settings != before {
		q.noteFact(history.Reconfigured, about{})
	}
	q.kind.reconfigured(&before)
	q.renewLease()
	q.dispatch()
}

func (x *exchange) configure() {
	x.policies = x.vhost.policiesFor(x.name, nil)
	arguments := policy.Arguments(x.vhost.broker.profile, nil, x.arguments, x.policies.Definition())
	x.alternate, x.hasAlternate = wire.Lookup[string](arguments, argument.AlternateExchange)
}
