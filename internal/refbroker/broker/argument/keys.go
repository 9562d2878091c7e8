package argument

import (
	"slices"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
)

// The arguments that each type of queue takes, in the order in which a redeclare compares them. An argument that
// only another type takes is refused, and one that no type takes is ignored.
var (
	classicKeys = []string{
		"x-expires", "x-message-ttl", DeadLetterExchange, "x-dead-letter-routing-key", "x-max-length",
		"x-max-length-bytes", "x-max-priority", "x-overflow", "x-queue-mode", "x-queue-version",
		"x-single-active-consumer", QueueType, MasterLocator,
	}
	classicKeysWithLocator = slices.Concat(classicKeys, []string{"x-queue-leader-locator"})

	quorumKeys = []string{
		DeadLetterExchange, "x-dead-letter-routing-key", "x-dead-letter-strategy", "x-expires", "x-max-length",
		"x-max-length-bytes", "x-max-in-memory-length", "x-max-in-memory-bytes", "x-overflow",
		"x-single-active-consumer", QueueType, "x-quorum-initial-group-size", "x-delivery-limit", "x-message-ttl",
		"x-queue-leader-locator",
	}
	quorumKeysWithTimeouts = slices.Concat(quorumKeys, []string{
		"x-consumer-disconnected-timeout", ConsumerTimeout,
		"x-delayed-retry-type", "x-delayed-retry-min", "x-delayed-retry-max",
	})

	streamKeys = []string{"x-max-age", "x-stream-max-segment-size-bytes", "x-initial-cluster-size"}
)

func queueKeys(p *profile.Profile, queueType *topology.QueueType) []string {
	switch {
	case queueType == topology.Stream:
		return streamKeys
	case queueType == topology.Quorum && p.Quorum.TimesOutConsumers:
		return quorumKeysWithTimeouts
	case queueType == topology.Quorum:
		return quorumKeys
	case p.ClassicLeaderLocator:
		return classicKeysWithLocator
	}
	return classicKeys
}

func consumerKeys(p *profile.Profile, queueType *topology.QueueType) []string {
	switch {
	case queueType == topology.Stream && p.MirroredQueues:
		return []string{"x-stream-offset"}
	case queueType == topology.Stream:
		return []string{"x-stream-offset", "x-stream-filter", "x-stream-match-unfiltered"}
	case queueType == topology.Quorum && p.Quorum.TimesOutConsumers:
		return []string{ConsumerPriority, ConsumerTimeout}
	case queueType == topology.Classic && p.MirroredQueues:
		return []string{ConsumerPriority, "x-cancel-on-ha-failover"}
	}
	return []string{ConsumerPriority}
}

// honouredPolicyKeys are those that a client of one node can notice.
var honouredPolicyKeys = []string{
	AlternateExchange, "expires", "message-ttl", "dead-letter-exchange", "dead-letter-routing-key",
	"dead-letter-strategy", "max-length", "max-length-bytes", "overflow", "delivery-limit", "consumer-timeout",
	"delayed-retry-type", "delayed-retry-min", "delayed-retry-max",
}

// HonoursPolicyKey reports whether the key of a policy has any effect here.
func HonoursPolicyKey(key string) bool { return slices.Contains(honouredPolicyKeys, key) }

var foreignPolicyKeys = map[*topology.QueueType][]string{
	topology.Classic: {
		"max-age", "stream-max-segment-size-bytes", "initial-cluster-size", "delivery-limit", "dead-letter-strategy",
		"max-in-memory-length", "max-in-memory-bytes", "target-group-size",
	},
	topology.Quorum: {
		"max-age", "stream-max-segment-size-bytes", "initial-cluster-size", "max-priority", "queue-mode", "ha-mode",
		"ha-params", "ha-sync-mode", "ha-promote-on-shutdown", "ha-promote-on-failure", "queue-master-locator",
	},
}

// PolicyFits reports whether a policy can apply to a type of queue. One key meant for another type rules it all out.
func PolicyFits(queueType *topology.QueueType, definition wire.Table) bool {
	return !slices.ContainsFunc(definition, func(f wire.Field) bool {
		return slices.Contains(foreignPolicyKeys[queueType], f.Key)
	})
}

// CheckPolicy validates the values of the keys that are honoured.
func CheckPolicy(p *profile.Profile, policy Resource, definition wire.Table) error {
	// A policy may give the routing key and leave the exchange to an argument.
	others := wire.NewTable(DeadLetterExchange, "")
	for _, rule := range queueRules {
		key := rule.key[len("x-"):]
		if value, present := definition.Get(key); present && HonoursPolicyKey(key) {
			if fault := rule.check(p, value, others); fault != "" {
				return invalid(key, policy, fault)
			}
		}
	}
	_, _, err := ExchangeName(policy, definition, AlternateExchange)
	return err
}
