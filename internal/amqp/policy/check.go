package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
)

// Check says why the release would refuse a policy. It takes the plugins that come with RabbitMQ to be enabled.
func Check(p *profile.Profile, policy topology.Policy) error {
	if err := CheckValues(policy); err != nil {
		return err
	}
	var unknown []string
	for _, field := range policy.Definition {
		k, known := lookUp(p, field.Key)
		n, _ := wire.AsInt(field.Value)
		switch {
		case !known || policy.Operator && k.imposed == nil:
			unknown = append(unknown, field.Key)
		case k.valid != nil && !k.valid(field.Value), field.Key == deliveryLimit && n < 0 && !p.Quorum.NegativeLimitIsNone:
			return invalid(field)
		}
	}
	switch {
	case len(policy.Definition) == 0:
		return errors.New("no policy provided")
	case len(unknown) > 0 && policy.Operator:
		return fmt.Errorf("%.200q are not recognised policy settings of an operator policy", unknown)
	case len(unknown) > 0:
		return fmt.Errorf("%.200q are not recognised policy settings", unknown)
	}
	return checkCombination(policy.Definition)
}

// CheckValues is the part of [Check] without which the policy cannot be followed: its pattern, its apply-to, and the
// values of the keys that have an effect.
func CheckValues(policy topology.Policy) error {
	if _, err := topology.CompilePattern(policy.Pattern); err != nil {
		return fmt.Errorf("pattern should be regular expression: %w", err)
	}
	if policy.ApplyTo != "" && !slices.Contains(topology.PolicySubjects, policy.ApplyTo) {
		return fmt.Errorf("apply-to %.100q unrecognised; should be one of: %s", policy.ApplyTo, strings.Join(topology.PolicySubjects, ", "))
	}
	for _, field := range policy.Definition {
		// A queue takes a bad value of one of the others to turn the feature off.
		if k := keys[field.Key]; k.declared != nil && !k.quorumOnly && field.Key != deliveryLimit && !k.valid(field.Value) {
			return invalid(field)
		}
	}
	return nil
}

func invalid(field wire.Field) error {
	return fmt.Errorf("%.100s is not a valid %s", wire.FormatValue(field.Value), keys[field.Key].noun)
}

func checkCombination(definition wire.Table) error {
	kind, retries := wire.Lookup[string](definition, "delayed-retry-type")
	least, hasLeast := definition.Int("delayed-retry-min")
	most, hasMost := definition.Int("delayed-retry-max")
	mode, _ := wire.Lookup[string](definition, "ha-mode")
	_, hasParams := definition.Get("ha-params")
	switch {
	case retries && kind != "disabled" && !hasLeast:
		return fmt.Errorf("delayed-retry-min is required when delayed-retry-type is %s", kind)
	case hasLeast && hasMost && most < least:
		return fmt.Errorf("delayed-retry-max (%d) must not be smaller than delayed-retry-min (%d)", most, least)
	case mode == "" && slices.ContainsFunc(definition, func(f wire.Field) bool { return strings.HasPrefix(f.Key, "ha-") }):
		return errors.New("ha-mode must be specified to specify its other settings")
	case mode != "" && hasParams == (mode == "all"):
		return errors.New(`ha-params must be given if, and only if, ha-mode is "exactly" or "nodes"`)
	}
	return nil
}

// Portable returns a policy that has the same effect on one node, without the keys that the release lacks and those that
// would set a plugin to work.
func Portable(p *profile.Profile, policy topology.Policy) topology.Policy {
	skipsQuorum := ForeignKey(p, topology.Quorum, policy.Definition) != ""
	policy.Definition = slices.DeleteFunc(slices.Clone(policy.Definition), func(field wire.Field) bool {
		k, known := lookUp(p, field.Key)
		return !known || k.plugin
	})
	switch {
	case skipsQuorum && !policy.Operator && ForeignKey(p, topology.Quorum, policy.Definition) == "":
		policy.Definition = policy.Definition.With("queue-mode", "default")
	case len(policy.Definition) == 0:
		// It still keeps policies of lower priority from applying.
		policy.Definition = wire.NewTable("queue-version", 2)
	}
	return policy
}
