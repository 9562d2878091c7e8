package history

import (
	"time"

	"github.com/conform/conform/internal/amqp/topology"
)

// Fact is one small thing that the reference broker did, with the state in which it did so. A [Note] is for people. Facts
// are for a judge that must tell whether a broker made of many processes could have ended up elsewhere.
type Fact struct {
	Kind FactKind
	// Round numbers all that follows from one command, or from the timers of one instant. Burst is the first round of
	// the commands that reached the broker together.
	Round, Burst uint64
	Queue        QueueState
	Channel      ChannelState
	// Rival is the second consumer, of a fact that is about two.
	Consumer, Rival ConsumerState
	// Sender is the ID of the channel or the queue that a message comes from.
	Sender any
	// Priority and TTL are those of the message in the queue.
	Priority uint8
	TTL      time.Duration
	// Count deliveries end in the way of Settlement.
	Count      int
	Settlement Settlement
	// SharedBefore is how much of the channel's shared prefetch was used before the settlement.
	SharedBefore int
}

// FactKind says what the broker did. Each is about Queue, unless it says otherwise.
type FactKind uint8

// The kinds of fact.
const (
	// Offered is a message from Sender reaching the queue, and Stored is a quorum queue taking one.
	Offered FactKind = iota + 1
	Stored
	// RefusedWhenFull is a quorum queue turning a publish away.
	RefusedWhenFull
	// Assigned is a message going to Consumer on Channel.
	Assigned
	// HeldBySharedPrefetch and HeldBySocket are a consumer on Channel being passed over.
	HeldBySharedPrefetch
	HeldBySocket

	// Settled is deliveries of Channel ending.
	Settled
	// SettledForPredecessor is the same for deliveries of a deleted queue whose name this one has.
	SettledForPredecessor
	// SortedByConsumer is the deliveries of Consumer being settled just before those of Rival.
	SortedByConsumer
	// FreesSharedPrefetch comes after Settled, when Channel is about to count the room that this has made.
	FreesSharedPrefetch
	// CreditedByTag is a consumer gaining room from a delivery of a cancelled one with its tag.
	CreditedByTag

	// Subscribed and Unsubscribed are about Consumer of a quorum queue. Continued follows Subscribed if it takes over
	// the deliveries of a cancelled one with its tag.
	Subscribed
	Continued
	Unsubscribed
	// Forsaken is a consumer ending with its Channel.
	Forsaken

	// WillPublish and WillSettle list what a commit is about to do, in order.
	WillPublish
	WillSettle
	// CommittedToDeleted is a commit meeting a queue that has gone. CommitFailed is about Channel alone.
	CommittedToDeleted
	CommitFailed

	// TimerFired is the time of the queue's head, or of a retry, being up. LeaseEnded is that of x-expires.
	TimerFired
	LeaseEnded
	// ExpiredAfterJump is the expiry of a head that had arrived ahead of other messages.
	ExpiredAfterJump
	// ExpiredAfterYounger is a message whose time ends at this instant expiring after one that arrived later.
	ExpiredAfterYounger
	// TimedOutOnTick is a channel's periodic check finding a delivery overdue.
	TimedOutOnTick
	// OutboxChanged is a letter of at-least-once dead-lettering being kept back, or making room by its arrival.
	OutboxChanged
	// LetterMeetsFilling is such a letter reaching a quorum queue in the round that filled it, or made room in it.
	LetterMeetsFilling
	// RetriedMany is a queue trying more such letters again than its window holds, as it can after a purge.
	RetriedMany
	// Reconfigured is a policy changing the settings of the queue.
	Reconfigured
	// PoliciesTied is two policies of one priority fitting the same name. It is about no queue.
	PoliciesTied
	// RoutedByHash is an exchange choosing among its bindings. It is about no queue.
	RoutedByHash
	// GaveUpOnCopies is the broker ceasing to follow a message whose dead letters multiply.
	GaveUpOnCopies
)

// Settlement is how deliveries end.
type Settlement uint8

// The settlements.
const (
	Acked Settlement = iota + 1
	Discarded
	// GivenBack is a requeue, a recover or a timeout, and Abandoned the end of the channel.
	GivenBack
	Abandoned
)

// Returns reports whether the messages go back to their queue.
func (s Settlement) Returns() bool { return s >= GivenBack }

// QueueState is a queue at the moment of a fact.
type QueueState struct {
	// ID is equal for the same queue, and means nothing else. So are the IDs of channels and consumers.
	ID   any
	Name string
	Type *topology.QueueType
	// These are from its arguments and policies.
	Limited, DeclaresPriorities, DeadLetters, LimitsDeliveries, SingleActive bool

	Ready, Unacked int
	// Consumers are subscribed. Counted is what declare-ok gives, which in a quorum queue includes gets.
	Consumers, Counted    int
	HadConsumers, Deleted bool
	// TimerDue means that its timer fires at this instant, and has not yet.
	TimerDue bool
	// HasActive means that a quorum queue has a single active consumer, and FullSince is the round that last filled one.
	HasActive bool
	FullSince uint64
}

// ChannelState is a channel at the moment of a fact.
type ChannelState struct {
	ID            any
	Transactional bool
	// These are of its shared prefetch. Waiting means that it has stopped a consumer.
	SharedLimit, SharedUsed int
	SharedWaiting           bool
}

// ConsumerState is a consumer at the moment of a fact.
type ConsumerState struct {
	ID  any
	Tag string
	// GeneratedTag means that the broker chose the tag.
	GeneratedTag, NoAck bool
	Prefetch, Held      int
}
