// Package argument validates, compares and interprets the arguments of queues, consumers, exchanges and bindings.
// Its errors have the wording of RabbitMQ's reply texts.
package argument

import (
	"fmt"
	"slices"

	"github.com/conform/conform/internal/amqp/policy"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/route"
)

// The arguments that the broker itself reads.
const (
	QueueType          = "x-queue-type"
	DeadLetterExchange = "x-dead-letter-exchange"
	MasterLocator      = "x-queue-master-locator"
	AlternateExchange  = "alternate-exchange"
	ConsumerPriority   = "x-priority"
	ConsumerTimeout    = "x-consumer-timeout"
)

// LongestTTL is ten years, in milliseconds.
const LongestTTL = policy.LongestTTL

// Resource is a queue or exchange, as a reply text names it.
type Resource struct{ Kind, Name, Vhost string }

func (r Resource) String() string { return r.Kind + " '" + r.Name + "' in vhost '" + r.Vhost + "'" }

// A check returns what is wrong with a value, or "".
type check func(p *profile.Profile, value any, all wire.Table) string

type rule struct {
	key   string
	check check
}

// queueRules is in the order in which faults are reported.
var queueRules = []rule{
	{"x-expires", integer(positive, duration)},
	{"x-message-ttl", integer(duration)},
	{DeadLetterExchange, oneOf("")},
	{"x-dead-letter-routing-key", deadLetterKey},
	{"x-dead-letter-strategy", oneOf("invalid_dlx_strategy", "at-most-once", atLeastOnce)},
	{"x-max-length", integer(notNegative)},
	{"x-max-length-bytes", integer(notNegative)},
	{"x-max-in-memory-length", integer(notNegative)},
	{"x-max-in-memory-bytes", integer(notNegative)},
	{"x-max-priority", integer(notNegative, priority)},
	{"x-overflow", oneOf("invalid_overflow", "drop-head", string(RejectPublish), string(RejectPublishDLX))},
	{"x-queue-mode", queueMode},
	{"x-queue-version", queueVersion},
	{"x-single-active-consumer", boolean},
	{ConsumerTimeout, integer(notNegative)},
	{"x-consumer-disconnected-timeout", integer(notNegative)},
	{"x-quorum-initial-group-size", integer(positive)},
	{"x-queue-leader-locator", leaderLocator},
}

var consumerRules = []rule{
	{ConsumerPriority, integer()},
	{ConsumerTimeout, integer(notNegative)},
	{"x-cancel-on-ha-failover", boolean},
}

// CheckQueueType validates [QueueType] alone.
func CheckQueueType(p *profile.Profile, queue Resource, args wire.Table) error {
	value, present := args.Get(QueueType)
	name, isText := value.(string)
	switch {
	case !present || p.NamesNoQueueType(value) || topology.QueueTypeNamed(name) != nil || name == topology.Stream.Name:
		return nil
	case isText:
		return invalid(QueueType, queue, fmt.Sprintf(`"unsupported queue type '%s'"`, name))
	}
	return invalid(QueueType, queue, unacceptable(value))
}

// CheckQueue validates the arguments of a new queue.
func CheckQueue(p *profile.Profile, queue Resource, queueType *topology.QueueType, args wire.Table) error {
	return checkAll(p, queue, queueType, args, queueRules, queueKeys)
}

// CheckConsumer validates the arguments of a new consumer.
func CheckConsumer(p *profile.Profile, queue Resource, queueType *topology.QueueType, args wire.Table) error {
	return checkAll(p, queue, queueType, args, consumerRules, consumerKeys)
}

func checkAll(p *profile.Profile, queue Resource, queueType *topology.QueueType, args wire.Table, rules []rule,
	keysOf func(*profile.Profile, *topology.QueueType) []string) error {
	if len(args) == 0 {
		return nil
	}
	own := keysOf(p, queueType)
	for _, rule := range rules {
		if value, present := args.Get(rule.key); present && slices.Contains(own, rule.key) {
			if fault := rule.check(p, value, args); fault != "" {
				return invalid(rule.key, queue, fault)
			}
		}
	}
	for _, field := range args {
		takes := func(other *topology.QueueType) bool { return slices.Contains(keysOf(p, other), field.Key) }
		if !slices.Contains(own, field.Key) && (takes(topology.Classic) || takes(topology.Quorum) || takes(topology.Stream)) {
			return fmt.Errorf("invalid arg '%s' for %s of queue type rabbit_%s_queue", field.Key, queue, queueType.Name)
		}
	}
	return nil
}

// ExchangeName reads an argument that names an exchange.
func ExchangeName(owner Resource, args wire.Table, key string) (name string, present bool, err error) {
	value, present := args.Get(key)
	name, isText := value.(string)
	if present && !isText {
		return "", false, fmt.Errorf("invalid type '%s' for arg '%s' in %s", TypeName(value), key, owner)
	}
	return name, present, nil
}

// CheckBinding validates a new binding from an exchange of the given type.
func CheckBinding(p *profile.Profile, exchangeType, key string, args wire.Table) error {
	if exchangeType == topology.Topic && p.TopicHashesMax > 0 && route.CountHashes(key) > p.TopicHashesMax {
		return fmt.Errorf("%s binding key '%s' uses %d '#' wildcards, at most %d are allowed",
			"Topic", key, route.CountHashes(key), p.TopicHashesMax)
	}
	if exchangeType == topology.ConsistentHash {
		_, err := route.Weight(key)
		return err
	}
	value, present := args.Get(route.MatchArgument)
	mode, isText := value.(string)
	const start = "Invalid x-match field"
	switch {
	case exchangeType != topology.Headers || !present || slices.Contains(route.MatchModes, mode):
		return nil
	case isText:
		return fmt.Errorf("%s value %s; expected all, any, all-with-x, or any-with-x", start, term(mode))
	}
	return fmt.Errorf("%s type %s (value %s); expected longstr", start, TypeName(value), term(value))
}

func invalid(key string, queue Resource, fault string) error {
	return fmt.Errorf("invalid arg '%s' for %s: %s", key, queue, fault)
}

func unacceptable(value any) string { return "{unacceptable_type," + TypeName(value) + "}" }

// integer makes a check from limits, each of which names what is wrong with a number, or gives "".
func integer(limits ...func(int64) string) check {
	return func(_ *profile.Profile, value any, _ wire.Table) string {
		n, ok := wire.AsInt(value)
		if !ok {
			return `"expected integer, got ` + TypeName(value) + `"`
		}
		for _, limit := range limits {
			if fault := limit(n); fault != "" {
				return fmt.Sprintf("{%s,%d}", fault, n)
			}
		}
		return ""
	}
}

func notNegative(n int64) string {
	if n < 0 {
		return "value_negative"
	}
	return ""
}

func positive(n int64) string {
	if n == 0 {
		return "value_zero"
	}
	return notNegative(n)
}

func duration(n int64) string {
	if n > LongestTTL {
		return "value_too_large"
	}
	return notNegative(n)
}

func priority(n int64) string {
	if n > 255 {
		return "max_value_exceeded"
	}
	return ""
}

func boolean(_ *profile.Profile, value any, _ wire.Table) string {
	if _, ok := value.(bool); !ok {
		return unacceptable(value)
	}
	return ""
}

// oneOf makes a check for text, which gives fault for any that is not a choice.
func oneOf(fault string, choices ...string) check {
	return func(_ *profile.Profile, value any, _ wire.Table) string {
		text, ok := value.(string)
		switch {
		case !ok:
			return unacceptable(value)
		case slices.Contains(choices, text):
			return ""
		}
		return fault
	}
}

func deadLetterKey(p *profile.Profile, value any, all wire.Table) string {
	if _, ok := all.Get(DeadLetterExchange); !ok {
		return oneOf("routing_key_but_no_dlx_defined")(p, value, all)
	}
	return oneOf("")(p, value, all)
}

func queueMode(p *profile.Profile, value any, all wire.Table) string {
	if !p.LegacyQueueArguments {
		return ""
	}
	return oneOf(fmt.Sprintf(`"unsupported queue mode '%s'"`, value), "default", "lazy")(p, value, all)
}

func queueVersion(p *profile.Profile, value any, all wire.Table) string {
	if n, ok := wire.AsInt(value); ok && (n == 0 || n > 2 || n == 1 && !p.LegacyQueueArguments) {
		return fmt.Sprintf(`"unsupported queue version '%d'"`, n)
	}
	return integer(notNegative)(p, value, all)
}

func leaderLocator(p *profile.Profile, value any, all wire.Table) string {
	locators := []string{"client-local", "balanced", "random", "least-leaders"}
	if p.ClassicLeaderLocator {
		locators = append(locators, "min-masters")
	}
	return oneOf("invalid_queue_locator_arg", locators...)(p, value, all)
}
