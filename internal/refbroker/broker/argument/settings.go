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

const atLeastOnce = "at-least-once"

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

// number gives [NoLimit] for an argument that is missing, or no number.
func number(args wire.Table, key string) int64 {
	if n, ok := args.Int(key); ok {
		return n
	}
	return NoLimit
}

// Resolve interprets valid arguments, into which any policy has been folded.
func Resolve(p *profile.Profile, queueType *topology.QueueType, args wire.Table) Settings {
	s := Settings{
		MessageTTL: Milliseconds(number(args, "x-message-ttl")), Expires: Milliseconds(number(args, "x-expires")),
		MaxLength: number(args, "x-max-length"), MaxBytes: number(args, "x-max-length-bytes"),
		ConsumerTimeout: p.ConsumerTimeout, DeliveryLimit: NoLimit,
	}
	if timeout := number(args, ConsumerTimeout); timeout != NoLimit {
		s.ConsumerTimeout = Milliseconds(timeout)
	}
	s.SingleActive, _ = wire.Lookup[bool](args, "x-single-active-consumer")
	s.DeadLetters.Exchange, s.DeadLetters.HasExchange = wire.Lookup[string](args, DeadLetterExchange)
	s.DeadLetters.Key, s.DeadLetters.HasKey = wire.Lookup[string](args, "x-dead-letter-routing-key")
	if queueType == topology.Quorum {
		s.resolveQuorum(&p.Quorum, args)
		return s
	}
	if overflow, _ := wire.Lookup[string](args, "x-overflow"); overflow != "drop-head" {
		s.Overflow = Overflow(overflow)
	}
	if levels, ok := args.Int("x-max-priority"); ok {
		s.MaxPriority = int(max(1, levels))
	}
	return s
}

func (s *Settings) resolveQuorum(rules *profile.Quorum, args wire.Table) {
	if overflow, _ := wire.Lookup[string](args, "x-overflow"); Overflow(overflow) == RejectPublish {
		strategy, _ := wire.Lookup[string](args, "x-dead-letter-strategy")
		s.Overflow, s.DeadLetters.AtLeastOnce = RejectPublish, strategy == atLeastOnce && s.DeadLetters.HasExchange
	}
	s.DeliveryLimit = deliveryLimit(rules, args)
	if least := number(args, "x-delayed-retry-min"); rules.DelayedRetry && least > 0 && least != NoLimit {
		kind, _ := wire.Lookup[string](args, "x-delayed-retry-type")
		most := number(args, "x-delayed-retry-max")
		if most <= 0 || most == NoLimit {
			most = least
		}
		s.Retry = Retry{
			AfterFailure: kind == "all" || kind == "failed", AfterReturn: kind == "all" || kind == "returned",
			Min: Milliseconds(least), Max: Milliseconds(most),
		}
	}
}

func deliveryLimit(rules *profile.Quorum, args wire.Table) int64 {
	const key = "x-delivery-limit"
	_, given := args.Get(key)
	switch limit := number(args, key); {
	case limit < 0 && rules.NegativeLimitIsNone:
		return NoLimit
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
