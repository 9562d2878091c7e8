package policy

import (
	"math"
	"regexp"
	"slices"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
)

// key is what RabbitMQ knows of one key of a definition.
type key struct {
	// noun is what a refusal calls the value.
	noun  string
	valid func(value any) bool
	// in is nil if every release has the key.
	in func(*profile.Profile) bool
	// imposed is nil unless an operator policy may have the key.
	imposed choice
	// foreignTo are the types of queue to which no policy with the key applies.
	foreignTo []*topology.QueueType
	// declared is nil unless a client of one node can notice the key.
	declared choice
	// quorumOnly means that a classic queue ignores the key, and plugin that only a plugin knows it.
	quorumOnly, plugin bool
}

// A choice settles a clash of a policy's value with an operator policy's, or with that of an argument.
type choice func(policy, other any) any

func theOther(_, other any) any   { return other }
func thePolicy(policy, _ any) any { return policy }

// lower leaves an argument of the wrong type as it is, for the broker to refuse.
func lower(policy, other any) any {
	a, _ := wire.AsInt(policy)
	if b, isNumber := wire.AsInt(other); isNumber && a < b {
		return policy
	}
	return other
}

func higher(policy, other any) any {
	a, _ := wire.AsInt(policy)
	if b, _ := wire.AsInt(other); a > b {
		return policy
	}
	return other
}

// lowerNumber is for the arguments whose type no declare checks.
func lowerNumber(policy, other any) any {
	if _, isNumber := wire.AsInt(other); !isNumber {
		return policy
	}
	return lower(policy, other)
}

// lowerLimit knows that a negative limit is none.
func lowerLimit(policy, other any) any {
	a, _ := wire.AsInt(policy)
	if b, isNumber := wire.AsInt(other); isNumber && min(a, b) < 0 {
		return higher(policy, other)
	}
	return lowerNumber(policy, other)
}

var (
	classic = []*topology.QueueType{topology.Classic}
	quorum  = []*topology.QueueType{topology.Quorum}
	both    = topology.QueueTypes
)

func mirrors(p *profile.Profile) bool { return p.MirroredQueues }
func retries(p *profile.Profile) bool { return p.Quorum.DelayedRetry }

// The keys that have rules beyond those in the table.
const (
	alternateExchange  = "alternate-exchange"
	deadLetterExchange = "dead-letter-exchange"
	deadLetterKey      = "dead-letter-routing-key"
	deliveryLimit      = "delivery-limit"
	leaderLocator      = "queue-leader-locator"
)

var keys = map[string]key{
	alternateExchange:      {noun: "alternate exchange name", valid: isText, declared: theOther},
	deadLetterExchange:     {noun: "dead letter exchange name", valid: isText, declared: theOther},
	deadLetterKey:          {noun: "dead letter routing key", valid: isText, declared: theOther},
	"dead-letter-strategy": {noun: "dead letter strategy", valid: oneOf("at-most-once", "at-least-once"), declared: theOther, foreignTo: classic},
	"message-ttl":          {noun: "message TTL", valid: from(0), declared: lower, imposed: lower},
	"expires":              {noun: "queue expiry", valid: from(1), declared: lower, imposed: lower},
	"max-length":           {noun: "maximum length", valid: from(0), declared: lower, imposed: lower},
	"max-length-bytes":     {noun: "maximum length in bytes", valid: from(0), declared: lower, imposed: lower},
	"overflow":             {noun: "overflow value", valid: oneOf("drop-head", "reject-publish", "reject-publish-dlx"), declared: theOther, imposed: theOther},
	deliveryLimit:          {noun: "delivery limit", valid: from(math.MinInt64), declared: lowerLimit, imposed: lowerLimit, foreignTo: classic},
	"consumer-timeout":     {noun: "consumer timeout", valid: from(0), declared: lower},
	"delayed-retry-type": {
		noun: "delayed retry type", valid: oneOf("all", "failed", "returned", "disabled"), in: retries, declared: thePolicy, imposed: theOther, quorumOnly: true,
	},
	"delayed-retry-min": {noun: "delayed retry minimum delay", valid: from(1), in: retries, declared: lowerNumber, imposed: higher, quorumOnly: true},
	"delayed-retry-max": {noun: "delayed retry maximum delay", valid: from(1), in: retries, declared: lowerNumber, imposed: lower, quorumOnly: true},

	"consumer-disconnected-timeout": {noun: "consumer disconnected timeout", valid: from(0), in: func(p *profile.Profile) bool { return p.Quorum.TimesOutConsumers }},
	"max-in-memory-length":          {noun: "maximum memory in bytes", valid: from(0), imposed: lower, foreignTo: classic},
	"max-in-memory-bytes":           {noun: "maximum memory in bytes", valid: from(0), imposed: lower, foreignTo: classic},
	"target-group-size":             {noun: "qq target count value", valid: from(1), imposed: higher, foreignTo: classic},
	"queue-mode":                    {noun: "queue-mode value", valid: oneOf("default", "lazy"), foreignTo: quorum},
	"queue-version":                 {noun: "queue-version value", valid: between(1, 2), imposed: theOther},
	leaderLocator:                   {noun: "queue leader locator value", valid: oneOf("client-local", "balanced", "random", "least-leaders")},
	"queue-master-locator":          {noun: "master locator", valid: isText, in: func(p *profile.Profile) bool { return p.LegacyQueueArguments }, foreignTo: quorum},

	"max-age":                       {noun: "max age", valid: isAge, foreignTo: both},
	"initial-cluster-size":          {noun: "cluster size", valid: from(0), foreignTo: both},
	"stream-max-segment-size-bytes": {noun: "segment size", valid: between(0, 3_000_000_000), foreignTo: both},
	"stream-filter-size-bytes":      {noun: "filter size", valid: between(16, 255)},

	"ha-mode":                {noun: "ha-mode value", valid: oneOf("all", "exactly", "nodes"), in: mirrors, imposed: theOther, foreignTo: quorum},
	"ha-params":              {in: mirrors, imposed: theOther, foreignTo: quorum},
	"ha-sync-mode":           {noun: "ha-sync-mode value", valid: oneOf("automatic", "manual"), in: mirrors, imposed: theOther, foreignTo: quorum},
	"ha-sync-batch-size":     {noun: "ha-sync-batch-size value", valid: from(1), in: mirrors},
	"ha-promote-on-shutdown": {noun: "ha-promote-on-shutdown value", valid: oneOf("always", "when-synced"), in: mirrors, foreignTo: quorum},
	"ha-promote-on-failure":  {noun: "ha-promote-on-failure value", valid: oneOf("always", "when-synced"), in: mirrors, foreignTo: quorum},

	"federation-upstream": {plugin: true}, "federation-upstream-set": {plugin: true}, "federation-upstream-pattern": {plugin: true},
	"shards-per-node": {plugin: true}, "routing-key": {plugin: true},
}

func isText(value any) bool {
	_, is := value.(string)
	return is
}

var age = regexp.MustCompile(`^[0-9]+[YMDhms]$`)

func isAge(value any) bool {
	text, _ := value.(string)
	return age.MatchString(text)
}

func oneOf(choices ...string) func(any) bool {
	return func(value any) bool {
		text, _ := value.(string)
		return slices.Contains(choices, text)
	}
}

func from(least int64) func(any) bool { return between(least, math.MaxInt64) }

func between(least, most int64) func(any) bool {
	return func(value any) bool {
		n, isNumber := wire.AsInt(value)
		return isNumber && n >= least && n <= most
	}
}

// lookUp reports whether the release knows the key.
func lookUp(p *profile.Profile, name string) (key, bool) {
	k, known := keys[name]
	return k, known && (k.in == nil || k.in(p))
}

// HasEffect reports whether a client of one node can notice a key, in some release.
func HasEffect(name string) bool { return keys[name].declared != nil }

// ForeignKey returns a key that is meant for another type of queue, or "". One such key rules the whole policy out.
func ForeignKey(p *profile.Profile, queueType *topology.QueueType, definition wire.Table) string {
	for _, field := range definition {
		if slices.Contains(keys[field.Key].foreignTo, queueType) || field.Key == leaderLocator && queueType == topology.Classic && !p.ClassicLeaderLocator {
			return field.Key
		}
	}
	return ""
}
