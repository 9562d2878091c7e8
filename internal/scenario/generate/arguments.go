package generate

import (
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/policy"
	"github.com/conform/conform/internal/amqp/topology"
)

// featured is an argument, and what a broker needs in order to know it.
type featured struct {
	needs feature.Set
	key   string
	value any
}

// otherArguments have values that no queue of a case starts with.
var otherArguments = []featured{
	{feature.TTL, "x-message-ttl", int64(hourMillis + 1)}, {feature.MaxLength, "x-max-length", int64(77)},
	{feature.MaxLength, "x-max-length-bytes", int64(77777)}, {feature.MaxLength, "x-overflow", "reject-publish"},
	{feature.DeadLetter, "x-dead-letter-exchange", "elsewhere"}, {feature.Priority, "x-max-priority", int64(7)},
	{feature.QueueExpiry, "x-expires", int64(hourMillis)}, {feature.SingleActiveConsumer, "x-single-active-consumer", true},
	{feature.DeadLetter, "x-dead-letter-routing-key", "elsewhere"}, {feature.DeadLetter, "x-dead-letter-exchange", "classic"},
	{feature.MaxLength | feature.FieldTypes, "x-max-length", nil}, {0, "x-unheard-of", "ignored"},
}

// edgeArguments are mostly wrong. The rest are the last values that are allowed, or suit only one type of queue.
var edgeArguments = []featured{
	{feature.TTL, "x-message-ttl", int64(-1)}, {feature.TTL, "x-message-ttl", "1000"}, {feature.TTL, "x-message-ttl", 1.5},
	{feature.TTL, "x-message-ttl", int64(policy.LongestTTL)}, {feature.TTL, "x-message-ttl", int64(policy.LongestTTL + 1)},
	{feature.QueueExpiry, "x-expires", int64(0)}, {feature.QueueExpiry, "x-expires", int64(-1)},
	{feature.MaxLength, "x-max-length", int64(-1)}, {feature.MaxLength, "x-max-length-bytes", "many"},
	{feature.MaxLength, "x-overflow", "sideways"}, {feature.MaxLength, "x-overflow", int64(1)},
	{feature.DeadLetter, "x-dead-letter-exchange", int64(1)}, {feature.DeadLetter, "x-dead-letter-routing-key", "alone"},
	{feature.Priority, "x-max-priority", int64(256)}, {feature.Priority, "x-max-priority", int64(-1)}, {feature.Priority, "x-max-priority", int64(5)},
	{feature.SingleActiveConsumer, "x-single-active-consumer", "yes"},
	{feature.Quorum, "x-queue-type", "sideways"}, {feature.Quorum, "x-queue-type", int64(1)}, {feature.Quorum, "x-queue-type", "classic"},
	{feature.Quorum, "x-delivery-limit", "few"}, {feature.Quorum, "x-quorum-initial-group-size", int64(0)},
	{feature.Quorum | feature.DeadLetter, "x-dead-letter-strategy", "twice"}, {feature.Quorum, "x-max-age", "1D"},
	{feature.Quorum, "x-queue-version", int64(0)}, {feature.Quorum, "x-queue-version", int64(1)}, {feature.Quorum, "x-queue-version", int64(2)},
	{feature.Quorum, "x-queue-version", int64(3)}, {feature.Quorum, "x-queue-mode", "idle"},
	{feature.Quorum, "x-queue-leader-locator", "min-masters"}, {feature.Quorum, "x-queue-leader-locator", "nearest"},
	{feature.Quorum | feature.ConsumerTimeout, "x-consumer-timeout", int64(-1)},
}

// badConsumerArguments are ignored by the releases and types of queue that do not know them.
var badConsumerArguments = []featured{
	{feature.ConsumerPriority, "x-priority", "high"}, {feature.ConsumerTimeout, "x-consumer-timeout", int64(-1)},
	{feature.Quorum, "x-cancel-on-ha-failover", "yes"}, {feature.Quorum, "x-stream-offset", "first"}, {feature.Quorum, "x-stream-filter", "a"},
}

// idleArguments change nothing, since they give the default or are unknown.
var idleArguments = []featured{
	{feature.Quorum, "x-queue-type", topology.Classic.Name}, {feature.SingleActiveConsumer, "x-single-active-consumer", false},
	{feature.MaxLength, "x-overflow", "drop-head"}, {0, "x-unheard-of", int32(1)},
}

func (w *world) addIdleArgument(q *queue) {
	idle := Pick(w.Builder, idleArguments...)
	if _, has := q.declare.Args.Get(idle.key); !has && w.Has(idle.needs) {
		argument(&q.declare.Args, idle.key, idle.value)
	}
}
