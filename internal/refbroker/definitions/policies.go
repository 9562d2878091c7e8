package definitions

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker"
)

const maxPatternSize = 4096

func (l *loader) addPolicy(o *object) {
	l.definePolicy(o, l.identify(o, "policy"), false)
}

func (l *loader) definePolicy(o *object, id resource, operator bool) {
	if !l.isNew(o, id) {
		return
	}
	policy := topology.Policy{
		Vhost: id.vhost, Name: id.name, Operator: operator, Pattern: o.required("pattern"), Priority: o.integer("priority"),
		ApplyTo: o.choice("apply-to", topology.PolicySubjects...),
	}
	if o.fields["definition"] == nil {
		o.fail(`"definition" is missing`)
	}
	definition := o.table("definition")
	if policy.ApplyTo == "streams" {
		l.leaveOut(o, "streams are not modelled")
		return
	}
	if err := checkPattern(policy.Pattern); err != nil {
		l.leaveOut(o, "%v", err)
		return
	}
	// A policy with no key left still counts: it keeps policies of lower priority from applying.
	policy.Definition = slices.DeleteFunc(definition, func(f wire.Field) bool {
		honoured := broker.HonoursPolicyKey(f.Key)
		if !honoured {
			l.warn(o, "%q has no effect here", f.Key)
		}
		return !honoured
	})
	l.Topology.Policies = append(l.Topology.Policies, policy)
}

func checkPattern(pattern string) error {
	if len(pattern) > maxPatternSize {
		return fmt.Errorf("its pattern is longer than the limit of %d bytes", maxPatternSize)
	}
	if _, err := topology.CompilePattern(pattern); err != nil {
		return fmt.Errorf("the pattern %q is not supported: %w", pattern, err)
	}
	return nil
}

func (l *loader) addParameter(o *object) {
	switch component := strings.ToLower(o.name("component")); component {
	case "operator_policy":
		id := l.identify(o, "operator policy")
		value := newObject(o.title, o.mapping("value"))
		l.definePolicy(value, id, true)
		l.warnOfRest(value)
		o.err = cmp.Or(o.err, value.err)
	case "vhost-limits":
		o.ignore("name")
		o.title = fmt.Sprintf("vhost %q", l.vhostOf(o))
		for _, limit := range slices.Sorted(maps.Keys(o.mapping("value"))) {
			l.warn(o, "the limit %.100q is not enforced", limit)
		}
	default:
		// The value is never shown: those of shovels and federation hold passwords.
		l.identify(o, component)
		l.leaveOut(o, "plugins are not modelled")
	}
}

func (l *loader) addGlobalParameter(o *object) {
	name := o.name("name")
	o.title = fmt.Sprintf("global parameter %q", name)
	o.ignore("value")
	// Every export has these, and they only label the cluster.
	if !slices.Contains([]string{"cluster_name", "cluster_tags", "internal_cluster_id"}, name) {
		l.leaveOut(o, "plugins are not modelled")
	}
}
