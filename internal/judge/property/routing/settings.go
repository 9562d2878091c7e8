package routing

import (
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
)

// None is the value of a limit or a time that is not set.
const None = -1

// Settings are what a queue's arguments and policy make of it.
type Settings struct {
	Type                *topology.QueueType
	SingleActive        bool
	TTL, Expires        time.Duration
	MaxLength, MaxBytes int
	// Refuses means that a full queue turns new messages away, rather than dropping its head.
	// BuriesRefused means that it dead-letters those.
	Refuses, BuriesRefused bool
	MaxPriority            int
	DeliveryLimit          int
	// DeadLetter is nil if the queue has no dead-letter exchange, and DeadLetterKey if messages keep their keys.
	DeadLetter, DeadLetterKey *string
	// RetryKind says which returned messages are held back: "all", "failed", "returned", or "" for none.
	// The delay grows by RetryStep with each failure, up to RetryDelay.
	RetryKind             string
	RetryStep, RetryDelay time.Duration
	// ConsumerTimeout is how long a delivery may stay unsettled.
	ConsumerTimeout time.Duration

	policy wire.Table
}

// Bounded reports whether the queue has a length limit.
func (s *Settings) Bounded() bool { return s.MaxLength != None || s.MaxBytes != None }

// Exceeded reports whether so many messages and bytes are over the limit.
func (s *Settings) Exceeded(messages, bytes int) bool {
	return s.MaxLength != None && messages > s.MaxLength || s.MaxBytes != None && bytes > s.MaxBytes
}

// Milliseconds converts a time as arguments give it, and never overflows.
func Milliseconds(n int64) time.Duration {
	return time.Duration(min(n, int64(Unbounded/time.Millisecond))) * time.Millisecond
}

// sources reads settings from a queue's arguments and its policy, where a key lacks the "x-".
type sources struct {
	arguments, policy wire.Table
	// overridden are the arguments that yield to a policy.
	overridden []string
	// unclear is set by a value of the wrong type, or by a choice of policy that is open.
	unclear bool
}

// least returns the lower of the two values, which is how RabbitMQ joins limits.
func (s *sources) least(key string) int64 {
	result := int64(None)
	for i, table := range [...]wire.Table{s.arguments, s.policy} {
		value, set := table.Get(key[2*i:])
		n, isNumber := wire.AsInt(value)
		s.unclear = s.unclear || set && (!isNumber || n < 0)
		if isNumber && (result == None || n < result) {
			result = n
		}
	}
	return result
}

func (s *sources) duration(key string) time.Duration {
	if n := s.least(key); n >= 0 {
		return Milliseconds(n)
	}
	return None
}

func (s *sources) value(key string) (any, bool) {
	value, set := s.arguments.Get(key)
	if fromPolicy, ok := s.policy.Get(key[2:]); ok && (!set || slices.Contains(s.overridden, key)) {
		return fromPolicy, true
	}
	return value, set
}

func (s *sources) text(key string) *string {
	value, set := s.value(key)
	if !set {
		return nil
	}
	text, isText := value.(string)
	s.unclear = s.unclear || !isText
	return &text
}

func (s *sources) is(key string, values ...string) bool {
	value, _ := s.value(key)
	text, _ := value.(string)
	return slices.Contains(values, text)
}

// settingsOf also reports whether the queue is of a kind that the properties can follow.
func (l *Layout) settingsOf(name string, arguments wire.Table) (Settings, bool) {
	from := sources{arguments: arguments}
	s := Settings{Type: topology.QueueTypeOf(arguments), MaxPriority: None, DeliveryLimit: None}
	from.policy, from.unclear = l.policyOf(name, s.Type)
	if s.policy = from.policy; s.Type == topology.Quorum {
		from.overridden = []string{"x-overflow", "x-delayed-retry-type"}
	}

	s.SingleActive, _ = wire.Lookup[bool](arguments, "x-single-active-consumer")
	s.TTL, s.Expires = from.duration("x-message-ttl"), from.duration("x-expires")
	s.MaxLength, s.MaxBytes = int(from.least("x-max-length")), int(from.least("x-max-length-bytes"))
	s.BuriesRefused = s.Type.DeadLettersRefused && from.is("x-overflow", "reject-publish-dlx")
	s.Refuses = s.BuriesRefused || from.is("x-overflow", "reject-publish")
	s.DeadLetter, s.DeadLetterKey = from.text("x-dead-letter-exchange"), from.text("x-dead-letter-routing-key")
	if s.ConsumerTimeout = from.duration("x-consumer-timeout"); s.ConsumerTimeout == None {
		s.ConsumerTimeout = l.Profile.ConsumerTimeout
	}
	if s.Type == topology.Quorum {
		l.quorumSettings(&s, &from)
	} else if n, ok := arguments.Int("x-max-priority"); ok {
		s.MaxPriority = int(n)
	}
	holdsDeadLetters := s.Type == topology.Quorum && s.Refuses && s.DeadLetter != nil && from.is("x-dead-letter-strategy", "at-least-once")
	return s, !from.unclear && !holdsDeadLetters && from.is("x-queue-type", "", s.Type.Name)
}

func (l *Layout) quorumSettings(s *Settings, from *sources) {
	rules := &l.Profile.Quorum
	value, given := from.value("x-delivery-limit")
	n, set := wire.AsInt(value)
	if limit, has := from.policy.Int("delivery-limit"); has && set {
		from.unclear = from.unclear || n < 0 && !rules.NegativeLimitIsNone
		n = stricter(n, limit)
	}
	if lease, has := from.policy.Int("expires"); has && rules.PolicyOverridesExpiry {
		s.Expires = Milliseconds(lease)
	}
	switch {
	case given && !set:
		from.unclear = true
	case set && n >= 0:
		s.DeliveryLimit = int(n)
	case set && !rules.NegativeLimitIsNone:
		s.DeliveryLimit = 0
	case !set && rules.DeliveryLimit > 0:
		s.DeliveryLimit = rules.DeliveryLimit
	}
	if rules.DelayedRetry && from.is("x-delayed-retry-type", "all", "failed", "returned") {
		s.RetryKind, s.RetryStep = *from.text("x-delayed-retry-type"), max(from.duration("x-delayed-retry-min"), 0)
		longest := from.duration("x-delayed-retry-max")
		s.RetryDelay, from.unclear = max(s.RetryStep, longest), from.unclear || longest != None && longest < s.RetryStep
	}
}
