package management

import (
	"cmp"
	"math"
	"slices"

	"github.com/conform/conform/internal/amqp/policy"
	"github.com/conform/conform/internal/amqp/topology"
)

// policyKind tells operator policies from the others. Each kind has names of its own.
type policyKind bool

const (
	ordinary policyKind = false
	operator policyKind = true
)

func describePolicy(p topology.Policy) object {
	return object{
		"vhost": p.Vhost, "name": p.Name, "pattern": p.Pattern, "apply-to": cmp.Or(p.ApplyTo, "all"), "priority": p.Priority,
		"definition": shown(p.Definition),
	}
}

// withPolicies adds to a queue's or an exchange's row the names of the policies that apply.
func withPolicies(row object, applied policy.Applied) object {
	if applied.Policy != nil {
		row["policy"] = applied.Policy.Name
	}
	if applied.Operator != nil {
		row["operator_policy"] = applied.Operator.Name
	}
	return row
}

func (kind policyKind) in(r *request, vhost string) []topology.Policy {
	return slices.DeleteFunc(slices.Clone(r.broker.Policies(vhost)), func(p topology.Policy) bool { return p.Operator != bool(kind) })
}

func (kind policyKind) rows(r *request) []object {
	return r.inVhosts(func(vhost string) []object { return each(kind.in(r, vhost), describePolicy) })
}

func (kind policyKind) list(r *request) (any, error) {
	return r.list(kind.rows(r), "priority", "vhost", "name")
}

func (kind policyKind) show(r *request) (any, error) {
	for _, p := range kind.in(r, r.vhost()) {
		if p.Name == r.names["name"] && r.vhostExists() {
			return describePolicy(p), nil
		}
	}
	return nil, errNotFound
}

func (kind policyKind) put(r *request) (any, error) {
	if !r.vhostExists() {
		return nil, errNoVhost
	}
	return nil, kind.set(r, r.vhost(), r.names["name"], r.body)
}

func (kind policyKind) set(r *request, vhost, name string, f *fields) error {
	f.require("pattern", "definition")
	if _, isText := f.values["priority"].(string); isText {
		f.fail(`"priority" must be a number`)
	}
	p := topology.Policy{
		Vhost: vhost, Name: name, Operator: bool(kind), Pattern: f.pattern("pattern"), ApplyTo: f.text("apply-to"),
		Priority: int(f.integer("priority", math.MinInt, math.MaxInt)), Definition: f.table("definition"),
	}
	if f.err != nil {
		return f.err
	}
	return r.broker.SetPolicy(p)
}

func (kind policyKind) delete(r *request) (any, error) {
	r.broker.ClearPolicy(r.vhost(), r.names["name"], bool(kind))
	return nil, nil
}
