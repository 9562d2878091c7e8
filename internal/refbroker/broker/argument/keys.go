package argument

import (
	"slices"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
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
