// Package feature names what a broker may lack, and the levels at which it can be judged.
package feature

import (
	"fmt"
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

	end
)

// Extensions are the features that the specification does not have.
const Extensions = (end - 1) &^ (Confirms - 1)

// In the order of the constants.
var names = []string{
	"tx", "topic", "headers", "recover", "heartbeat", "mandatory", "exclusive", "auto-delete", "prefetch",
	"confirms", "nack", "quorum", "ttl", "queue-expiry", "dead-letter", "max-length", "priority",
	"consumer-priority", "single-active-consumer", "consumer-timeout", "cancel-notify", "blocked",
	"alternate-exchange", "exchange-bindings", "cc", "direct-reply-to", "user-id",
}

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
