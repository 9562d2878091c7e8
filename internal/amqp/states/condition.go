package states

import "math/bits"

// Condition is something that holds when a rule fires.
type Condition uint8

// The conditions. A wide name has characters of several bytes, and a wide channel a number of two. A long body needs
// several frames of the smallest size. Repeated is a rule that the same command has already fired in the queue, and
// Again is a request that the channel has made before.
const (
	// Of a queue or an exchange.
	Transient Condition = iota
	Exclusive
	AutoDelete
	Priorities
	QueueTTL
	Lease
	LengthLimit
	ByteLimit
	RejectsPublish
	DeadLetters
	DeadLetterKey
	AtLeastOnce
	DeliveryLimit
	SingleActive
	ByPolicy
	NameReused
	LongName
	WideName
	Alternate
	Internal

	// Of what a queue holds.
	Backlog
	SomeUnacked
	AtLimit
	HasConsumer
	SeveralConsumers

	// Of the command before this one that touched the queue.
	AfterPublish
	AfterDelivery
	AfterAck
	AfterReturn
	AfterDeath
	AfterSubscribe
	AfterCancel
	AfterPurge
	AfterRefusal
	AfterRestart
	AfterPolicy

	// Of a channel.
	HighChannel
	WideChannel
	Confirming
	Transactional
	SharedPrefetch
	ChannelHolds
	ChannelConsumes
	AfterRollback
	AfterCommit

	// Of a consumer, or whoever else has a delivery.
	ByGet
	NoAck
	Prefetch
	LargePrefetch
	ConsumerHolds
	PrefetchFull
	ConsumerCancelled
	TagReused
	Ranked
	RankedLow

	// Of a message.
	Persistent
	HasPriority
	PriorityAboveMax
	OwnTTL
	ZeroTTL
	EmptyBody
	LongBody
	Headers
	OtherProperties
	CopyKeys
	BlindKeys
	ViaExchange
	Redelivered
	RedeliveredTwice
	RedeliveredOften
	Died
	DiedTwice
	DiedOften

	// Of a death.
	ByRejection
	ByExpiry
	ByOverflow
	ByDeliveryLimit

	// Of the command under way.
	NoWait
	Mandatory
	Multiple
	Everything
	OutOfOrder
	Several
	Many
	MixedHolders
	WithPublishes
	WithSettlements
	IfEmpty
	IfUnused
	Repeated
	Again
	InError
	SocketLost

	// Of a binding, and of a message that meets it.
	ToExchange
	BindingArguments
	OnlyMatch
	NearMiss
	Star
	LeadingHash
	InnerHash
	TrailingHash
	EmptyWord
	KeyShorter
	KeyLonger
	UpperCase
	MatchAny
	MatchExtended
	SeveralHeaders
	VoidHeader
	SecondHop
	LostWithQueue
	LostWithExchange

	// Of a quorum queue that delays what is returned to it.
	DelaysRetries
	SomeDelayed

	// Of a consumer whose tag an earlier one of the queue had, which left deliveries unsettled.
	TagWasBusy
	// Of a cancel whose consumer leaves deliveries unsettled.
	LeavesUnacked

	// MostConditions counts them.
	MostConditions
)

var conditionNames = [MostConditions]string{
	Transient: "transient", Exclusive: "exclusive", AutoDelete: "auto-delete", Priorities: "priorities", QueueTTL: "queue-ttl",
	Lease: "lease", LengthLimit: "length-limit", ByteLimit: "byte-limit", RejectsPublish: "rejects-publish", DeadLetters: "dead-letters",
	DeadLetterKey: "dead-letter-key", AtLeastOnce: "at-least-once", DeliveryLimit: "delivery-limit", SingleActive: "single-active",
	ByPolicy: "by-policy", NameReused: "name-reused", LongName: "long-name", WideName: "wide-name", Alternate: "alternate",
	Internal: "internal", Backlog: "backlog", SomeUnacked: "some-unacked", AtLimit: "at-limit", HasConsumer: "has-consumer",
	SeveralConsumers: "several-consumers", AfterPublish: "after-publish", AfterDelivery: "after-delivery", AfterAck: "after-ack",
	AfterReturn: "after-return", AfterDeath: "after-death", AfterSubscribe: "after-subscribe", AfterCancel: "after-cancel",
	AfterPurge: "after-purge", AfterRefusal: "after-refusal", AfterRestart: "after-restart", AfterPolicy: "after-policy",
	HighChannel: "high-channel", WideChannel: "wide-channel", Confirming: "confirming", Transactional: "transactional",
	SharedPrefetch: "shared-prefetch", ChannelHolds: "channel-holds", ChannelConsumes: "channel-consumes",
	AfterRollback: "after-rollback", AfterCommit: "after-commit", ByGet: "by-get", NoAck: "no-ack", Prefetch: "prefetch",
	LargePrefetch: "large-prefetch", ConsumerHolds: "consumer-holds", PrefetchFull: "prefetch-full",
	ConsumerCancelled: "consumer-cancelled", TagReused: "tag-reused", Ranked: "ranked", RankedLow: "ranked-low",
	Persistent: "persistent", HasPriority: "has-priority", PriorityAboveMax: "priority-above-max", OwnTTL: "own-ttl",
	ZeroTTL: "zero-ttl", EmptyBody: "empty-body", LongBody: "long-body", Headers: "headers", OtherProperties: "other-properties",
	CopyKeys: "copy-keys", BlindKeys: "blind-keys", ViaExchange: "via-exchange", Redelivered: "redelivered",
	RedeliveredTwice: "redelivered-twice", RedeliveredOften: "redelivered-often", Died: "died", DiedTwice: "died-twice",
	DiedOften: "died-often", ByRejection: "by-rejection", ByExpiry: "by-expiry", ByOverflow: "by-overflow",
	ByDeliveryLimit: "by-delivery-limit", NoWait: "no-wait", Mandatory: "mandatory", Multiple: "multiple", Everything: "everything",
	OutOfOrder: "out-of-order", Several: "several", Many: "many", MixedHolders: "mixed-holders", WithPublishes: "with-publishes",
	WithSettlements: "with-settlements", IfEmpty: "if-empty", IfUnused: "if-unused", Repeated: "repeated", Again: "again",
	InError: "in-error", SocketLost: "socket-lost", ToExchange: "to-exchange", BindingArguments: "binding-arguments",
	OnlyMatch: "only-match", NearMiss: "near-miss", Star: "star", LeadingHash: "leading-hash", InnerHash: "inner-hash",
	TrailingHash: "trailing-hash", EmptyWord: "empty-word", KeyShorter: "key-shorter", KeyLonger: "key-longer", UpperCase: "upper-case",
	MatchAny: "match-any", MatchExtended: "match-extended", SeveralHeaders: "several-headers", VoidHeader: "void-header",
	SecondHop: "second-hop", LostWithQueue: "lost-with-queue", LostWithExchange: "lost-with-exchange",
	DelaysRetries: "delays-retries", SomeDelayed: "some-delayed", TagWasBusy: "tag-was-busy", LeavesUnacked: "leaves-unacked",
}

func (c Condition) String() string { return conditionNames[c] }

// Conditions is a set of them.
type Conditions struct{ low, high uint64 }

// Of returns the set of one.
func Of(c Condition) Conditions { return Conditions{1 << c, 1 << (c - 64)} }

// If adds the condition if it holds.
func (s Conditions) If(holds bool, c Condition) Conditions {
	if holds {
		return s.And(Of(c))
	}
	return s
}

// And returns the union.
func (s Conditions) And(other Conditions) Conditions {
	return Conditions{s.low | other.low, s.high | other.high}
}

// Without returns the difference.
func (s Conditions) Without(other Conditions) Conditions {
	return Conditions{s.low &^ other.low, s.high &^ other.high}
}

// Count returns the size of the set.
func (s Conditions) Count() int { return bits.OnesCount64(s.low) + bits.OnesCount64(s.high) }

// Empty reports whether the set has no member.
func (s Conditions) Empty() bool { return s.low|s.high == 0 }

// Hash mixes the set into a number.
func (s Conditions) Hash() uint64 {
	high, low := bits.Mul64(s.low^0x9E3779B97F4A7C15, s.high^0xD1B54A32D192ED03)
	return high ^ low
}

// All yields the members in order.
func (s Conditions) All(yield func(Condition) bool) {
	for rest := s.low; rest != 0; rest &= rest - 1 {
		if !yield(Condition(bits.TrailingZeros64(rest))) {
			return
		}
	}
	for rest := s.high; rest != 0; rest &= rest - 1 {
		if !yield(Condition(64 + bits.TrailingZeros64(rest))) {
			return
		}
	}
}
