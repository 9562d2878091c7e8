package argument

import (
	"math"
	"time"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
)

// NoLimit stands for a limit on a count that is not set.
const NoLimit = math.MaxInt64

const (
	atLeastOnce            = "at-least-once"
	defaultConsumerTimeout = 30 * time.Minute
)

// Overflow is what a queue does at its length limit.
type Overflow string

// The kinds of overflow.
const (
	DropHead         Overflow = ""
	RejectPublish    Overflow = "reject-publish"
	RejectPublishDLX Overflow = "reject-publish-dlx"
)

// Never is later than any time that a clock reaches.
const Never = time.Duration(math.MaxInt64)

// Settings is what a queue's arguments and policy come to. A time that is not set is [Never].
type Settings struct {
	MessageTTL, Expires, ConsumerTimeout time.Duration
	MaxLength, MaxBytes, DeliveryLimit   int64
	Overflow                             Overflow
	// MaxPriority is 0 for a classic queue that ignores priorities.
	MaxPriority  int
	SingleActive bool
	DeadLetters  DeadLetters
	Retry        Retry
}

// DeadLetters says where a queue sends the messages that die in it.
type DeadLetters struct {
	Exchange, Key       string
	HasExchange, HasKey bool
	// AtLeastOnce keeps each dead letter until some queue has taken it.
	AtLeastOnce bool
}

// Retry says which returned messages a quorum queue keeps back, and for how long.
type Retry struct {
	AfterFailure, AfterReturn bool
	Min, Max                  time.Duration
}

// Delay returns how long to keep back a message that has failed so many times, or 0.
func (r Retry) Delay(failed bool, failures int32) time.Duration {
	times := time.Duration(max(1, failures))
	switch {
	case failed && !r.AfterFailure, !failed && !r.AfterReturn:
		return 0
	case r.Min > r.Max/times:
		return r.Max
	}
	return r.Min * times
}

// Limited reports whether the queue has a length limit.
func (s *Settings) Limited() bool { return s.MaxLength != NoLimit || s.MaxBytes != NoLimit }

// Milliseconds converts the value of an argument, giving [Never] for one out of range.
func Milliseconds(n int64) time.Duration {
	if n > int64(Never/time.Millisecond) {
		return Never
	}
	return time.Duration(max(0, n)) * time.Millisecond
}

// sources looks a setting up by the name of its argument. A policy spells it without the "x-".
type sources struct{ args, policy wire.Table }

func (s sources) lowest(key string) int64 {
	lowest := int64(NoLimit)
	if n, ok := s.args.Int(key); ok {
		lowest = n
	}
	if n, ok := s.policy.Int(key[len("x-"):]); ok {
		lowest = min(lowest, n)
	}
	return lowest
}

func (s sources) argumentFirst(key string) (string, bool) {
	if text, ok := wire.Lookup[string](s.args, key); ok {
		return text, true
	}
	return wire.Lookup[string](s.policy, key[len("x-"):])
}

func (s sources) policyFirst(key string) string {
	text, ok := wire.Lookup[string](s.policy, key[len("x-"):])
	if !ok {
		text, _ = wire.Lookup[string](s.args, key)
	}
	return text
}

// Resolve combines valid arguments with the definition of the policy that applies, if any.
func Resolve(p *profile.Profile, queueType *topology.QueueType, args, policy wire.Table) Settings {
	from := sources{args, policy}
	s := Settings{
		MessageTTL: Milliseconds(from.lowest("x-message-ttl")), Expires: Milliseconds(from.lowest("x-expires")),
		MaxLength: from.lowest("x-max-length"), MaxBytes: from.lowest("x-max-length-bytes"),
		ConsumerTimeout: defaultConsumerTimeout, DeliveryLimit: NoLimit,
	}
	if timeout := from.lowest(ConsumerTimeout); timeout != NoLimit {
		s.ConsumerTimeout = Milliseconds(timeout)
	}
	s.SingleActive, _ = wire.Lookup[bool](args, "x-single-active-consumer")
	s.DeadLetters.Exchange, s.DeadLetters.HasExchange = from.argumentFirst(DeadLetterExchange)
	s.DeadLetters.Key, s.DeadLetters.HasKey = from.argumentFirst("x-dead-letter-routing-key")
	if queueType == topology.Quorum {
		s.resolveQuorum(&p.Quorum, from)
		return s
	}
	if overflow, _ := from.argumentFirst("x-overflow"); overflow != "drop-head" {
		s.Overflow = Overflow(overflow)
	}
	if levels, ok := args.Int("x-max-priority"); ok {
		s.MaxPriority = int(max(1, levels))
	}
	return s
}

func (s *Settings) resolveQuorum(rules *profile.Quorum, from sources) {
	if Overflow(from.policyFirst("x-overflow")) == RejectPublish {
		strategy, _ := from.argumentFirst("x-dead-letter-strategy")
		s.Overflow, s.DeadLetters.AtLeastOnce = RejectPublish, strategy == atLeastOnce && s.DeadLetters.HasExchange
	}
	s.DeliveryLimit = deliveryLimit(rules, from)
	if least := from.lowest("x-delayed-retry-min"); rules.DelayedRetry && least > 0 && least != NoLimit {
		most, kind := from.lowest("x-delayed-retry-max"), from.policyFirst("x-delayed-retry-type")
		if most <= 0 || most == NoLimit {
			most = least
		}
		s.Retry = Retry{
			AfterFailure: kind == "all" || kind == "failed", AfterReturn: kind == "all" || kind == "returned",
			Min: Milliseconds(least), Max: Milliseconds(most),
		}
	}
}

func deliveryLimit(rules *profile.Quorum, from sources) int64 {
	const key = "x-delivery-limit"
	limit := from.lowest(key)
	if limit < 0 && rules.NegativeLimitIsNone {
		// "None" from one source does not lift a limit that the other sets.
		for _, alone := range []sources{{args: from.args}, {policy: from.policy}} {
			if n := alone.lowest(key); n >= 0 && n != NoLimit {
				return n
			}
		}
		return NoLimit
	}
	_, given := from.args.Get(key)
	switch {
	case limit != NoLimit:
		return limit
	case rules.DeliveryLimit > 0:
		return int64(rules.DeliveryLimit)
	case given:
		// A value of the wrong type is never reached, yet still keeps requeued messages at the front.
		return NoLimit - 1
	}
	return NoLimit
}
