// Package feature names what a broker may lack, and the levels at which it can be judged.
package feature

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/conform/conform/internal/text"
)

// Set is a set of features. Each constant is a set of one, and | joins them.
type Set uint64

// The features of the specification that a broker may still lack.
const (
	Tx Set = 1 << iota
	TopicExchange
	HeadersExchange
	Recover
	Heartbeat
	Mandatory
	ExclusiveQueue
	AutoDelete
	Prefetch

	// RabbitMQ's extensions start here.
	Confirms
	Nack
	Quorum
	TTL
	QueueExpiry
	DeadLetter
	MaxLength
	Priority
	ConsumerPriority
	SingleActiveConsumer
	ConsumerTimeout
	CancelNotify
	Blocked
	AlternateExchange
	ExchangeBindings
	SenderRouting
	DirectReplyTo
	UserID
	AuthFailureClose
	// OddNames are those of any UTF-8 and up to 255 bytes, and FieldTypes all that RabbitMQ reads in a table.
	OddNames
	FieldTypes

	// The prerequisites start here.
	Channels
	DurableQueues
	Get
	AmqDirect
	PassiveDeclare
	PassiveByName
	QueueCounts
	NoWait

	end
)

const (
	// Extensions are the features that the specification does not have.
	Extensions = (Channels - 1) &^ (Confirms - 1)
	// Prerequisites are what cases use to test something else. A broker that lacks one is broken, at every level.
	Prerequisites = (end - 1) &^ (Channels - 1)
	// Essentials are the prerequisites that nothing can stand in for.
	Essentials = Channels | DurableQueues | Get
)

// In the order of the constants.
var names = []string{
	"tx", "topic", "headers", "recover", "heartbeat", "mandatory", "exclusive", "auto-delete", "prefetch",
	"confirms", "nack", "quorum", "ttl", "queue-expiry", "dead-letter", "max-length", "priority",
	"consumer-priority", "single-active-consumer", "consumer-timeout", "cancel-notify", "blocked",
	"alternate-exchange", "exchange-bindings", "cc", "direct-reply-to", "user-id", "auth-failure-close", "odd-names", "field-types",
	"channels", "durable-queues", "get", "amq-direct", "passive-declare", "passive-by-name", "queue-counts", "no-wait",
}

var prerequisiteLacks = map[Set]string{
	Channels:       "a channel other than the first cannot be opened",
	DurableQueues:  "a durable queue cannot be declared",
	Get:            "a published message cannot be fetched with basic.get",
	AmqDirect:      "the exchange amq.direct is missing",
	PassiveDeclare: "passive declares do not work",
	PassiveByName:  "a passive declare compares more than the name",
	QueueCounts:    "queue.declare-ok does not count messages",
	NoWait:         "a request with no-wait gets a reply",
}

// Lack says in words that a broker lacks the first of the features.
func (s Set) Lack() string {
	return cmp.Or(prerequisiteLacks[s.First()], "the broker lacks the feature "+s.First().String())
}

// First returns the first of the features, in the order of the constants.
func (s Set) First() Set { return s & -s }

// Last returns the last of the features, in the order of the constants.
func (s Set) Last() Set { return Set(1) << bits.Len64(uint64(s)) >> 1 }

// Names lists every feature as users write it.
func Names() []string { return slices.Clone(names) }

// Parse reads feature names in any letter case, and skips blank ones.
func Parse(list []string) (Set, error) {
	var set Set
	for _, name := range list {
		name = strings.ToLower(strings.TrimSpace(name))
		if at := slices.Index(names, name); at >= 0 {
			set |= 1 << at
		} else if name != "" {
			return 0, fmt.Errorf("unknown feature %q%s", name, text.Suggest(name, names))
		}
	}
	return set, nil
}

// Has reports whether all of the features are in the set.
func (s Set) Has(features Set) bool { return s&features == features }

// Names lists the set's features as users write them.
func (s Set) Names() []string {
	var list []string
	for i, name := range names {
		if s.Has(1 << i) {
			list = append(list, name)
		}
	}
	return list
}

func (s Set) String() string { return strings.Join(s.Names(), ",") }

// Available returns the features that a run may use.
func Available(level Level, without Set) Set {
	if level == LevelSpec {
		without |= Extensions
	}
	return (end - 1) &^ without
}
