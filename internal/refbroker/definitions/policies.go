package definitions

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/policy"
	"github.com/conform/conform/internal/amqp/topology"
)

const maxPatternSize = 4096

func policyKind(operator bool) string {
	if operator {
		return "operator policy"
	}
	return "policy"
}

func (l *loader) addPolicy(o *object) {
	l.definePolicy(o, l.identify(o, policyKind(false)), false)
}

func (l *loader) definePolicy(o *object, id resource, operator bool) {
	p := topology.Policy{
		Vhost: id.vhost, Name: id.name, Operator: operator, Pattern: o.required("pattern"), Priority: o.integer("priority"),
		ApplyTo: o.choice("apply-to", topology.PolicySubjects...),
	}
	if o.id = id; o.fields["definition"] == nil {
		o.fail(`"definition" is missing`)
	}
	p.Definition = o.table("definition")
	if err := checkPattern(p.Pattern); topology.Malformed(p.Pattern, err) {
		l.leaveOut(&l.refused, o, "%v", err)
		return
	} else if err != nil {
		l.leaveOut(&l.Omitted, o, "%v", err)
		return
	}
	l.written = append(l.written, p)
	for _, field := range p.Definition {
		if p.ApplyTo != topology.Stream.PolicySubject && !policy.HasEffect(field.Key) {
			l.warn(o, "%q has no effect here", field.Key)
		}
	}
	if p.ApplyTo == topology.Stream.PolicySubject {
		l.warn(o, "has no effect here, since streams are not modelled")
	}
	if at, defined := l.policyAt[id]; defined {
		const twice = "it is defined twice, and the last counts"
		l.warn(o, twice)
		l.Ignored = append(l.Ignored, id.remark(twice).about(l.Topology.Policies[at]))
		l.Topology.Policies[at] = p
		return
	}
	l.policyAt[id], l.Topology.Policies = len(l.Topology.Policies), append(l.Topology.Policies, p)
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
		id := l.identify(o, policyKind(true))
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
		l.leaveOut(&l.Omitted, o, "plugins are not modelled")
	}
}

func (l *loader) addGlobalParameter(o *object) {
	name := o.name("name")
	o.id, o.title = resource{kind: "global parameter", name: name}, fmt.Sprintf("global parameter %q", name)
	o.ignore("value")
	// Every export has these, and they only label the cluster.
	if !slices.Contains([]string{"cluster_name", "cluster_tags", "internal_cluster_id"}, name) {
		l.leaveOut(&l.Omitted, o, "plugins are not modelled")
	}
}
