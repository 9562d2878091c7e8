// Package profile holds, as plain data, the behaviours that differ between releases of RabbitMQ.
package profile

import "time"

// Profile describes one release of RabbitMQ, in its default configuration unless settings have changed it.
type Profile struct {
	Name string
	// Release is the one that the profile follows.
	Release Release

	// ChannelMax, FrameMax and Heartbeat are what connection.tune offers.
	ChannelMax uint16
	FrameMax   uint32
	Heartbeat  uint16
	// FrameMaxLeast is the smallest frame_max that a client may ask for.
	FrameMaxLeast uint32
	// BodyMax is the size of the largest body accepted.
	BodyMax int
	// ConsumerTimeout is how long a delivery may stay unacked, where no argument or policy says.
	ConsumerTimeout time.Duration
	// DefaultQueueType applies in a vhost that names none. Empty means classic.
	DefaultQueueType string
	// ClusterName is empty unless a setting gives one.
	ClusterName string
	// AnonymousLogin offers the SASL mechanism ANONYMOUS, which logs in as guest.
	AnonymousLogin bool
	// ForeignHeaderReply answers a protocol header that is not a near miss of 0-9-1.
	ForeignHeaderReply string
	// OverlongBodyIsFrameError answers a body that is longer than its header says with 501, in place of 505.
	OverlongBodyIsFrameError bool

	// TransientQueues allows a queue that is neither durable nor exclusive.
	TransientQueues bool
	// TransientExchangesSurvive keeps exchanges that are not durable across a restart.
	TransientExchangesSurvive bool
	// LogExchange predeclares amq.rabbitmq.log.
	LogExchange bool
	// ModulusHashExchange has the exchange type x-modulus-hash built in. Unlike the plugin's, it sorts its bindings.
	ModulusHashExchange bool
	// GlobalPrefetch makes a global basic.qos limit the channel's total. Otherwise it limits each consumer.
	GlobalPrefetch bool
	// TopicHashesMax is how many "#" words a topic binding may have, or 0 for any number.
	TopicHashesMax int
	// PassiveNeedsPermission refuses a passive declare by a user who has no permission at all on the name.
	PassiveNeedsPermission bool
	// ContinuesClientDeaths counts on from an x-death header that a client published, instead of replacing it.
	ContinuesClientDeaths bool
	// ReplyIsRouted treats a direct reply as routed to a queue: it is never returned, and uses up a delivery tag.
	ReplyIsRouted bool
	// RefusesReplyBindings answers a bind or unbind of a direct reply address with 403.
	RefusesReplyBindings bool
	// ClassicCountsFailures makes a classic queue count rejects and ended channels, as a quorum queue does. A dead letter
	// takes the count along, and a classic queue flags it as redelivered unless it goes straight to a waiting consumer.
	ClassicCountsFailures bool

	// RecordsQueueType fills in x-queue-type when a declare omits it.
	RecordsQueueType bool
	// UndefinedQueueTypeIsNone and EmptyQueueTypeIsNone give the default type for an x-queue-type of "undefined" and "".
	UndefinedQueueTypeIsNone, EmptyQueueTypeIsNone bool
	// LegacyQueueArguments accepts x-queue-version 1, and checks x-queue-mode.
	LegacyQueueArguments bool
	// MasterLocator accepts x-queue-master-locator.
	MasterLocator bool
	// DeniesDeprecated refuses deprecated features unless a setting permits them, and not the other way round.
	DeniesDeprecated bool
	// ClassicLeaderLocator accepts x-queue-leader-locator on classic queues.
	ClassicLeaderLocator bool
	// MirroredQueues knows the consumer argument x-cancel-on-ha-failover, and not yet those of stream filters.
	MirroredQueues bool

	Quorum Quorum
}

// Quorum holds the rules of quorum queues.
type Quorum struct {
	Priority Priority
	// DeliveryLimit applies when no argument or policy sets one. 0 means that there is none.
	DeliveryLimit int
	// NegativeLimitIsNone reads a negative delivery limit as none, rather than as exceeded by the first return.
	NegativeLimitIsNone bool
	// UnlimitedRequeuesToBack puts a requeued message at the back of a queue that has no delivery limit.
	UnlimitedRequeuesToBack bool
	// CarriesDeliveryCount lets a dead letter take its count of failed deliveries into the next quorum queue.
	CarriesDeliveryCount bool
	// CountsFailuresOnly leaves nacks, recovers and timeouts out of x-delivery-count and the delivery limit.
	// They show in x-acquired-count.
	CountsFailuresOnly bool
	// CountsPropertyBytes counts the properties that the publisher set, as well as the body, against x-max-length-bytes.
	CountsPropertyBytes bool
	// ExpiresEveryLevel expires the head of each priority level, not only the next message to deliver.
	ExpiresEveryLevel bool
	// PolicyOverridesExpiry lets the expires of a policy replace x-expires. Otherwise the lower holds.
	PolicyOverridesExpiry bool
	// DelayedRetry honours the x-delayed-retry arguments.
	DelayedRetry bool
	// TimesOutConsumers takes overdue deliveries back from the one consumer and leaves classic queues without a
	// timeout. Otherwise an overdue delivery from any queue closes its channel.
	TimesOutConsumers bool
	// RanksConsumers orders consumers by age, and lets priority and then prefetch pick the single active one.
	// Otherwise they are ordered by tag, and the longest waiting becomes active.
	RanksConsumers bool
	// OrderedReturnsMax is the most messages that keep their order when they return to the front together.
	// 0 means any number.
	OrderedReturnsMax int
}

// Priority is how a quorum queue treats the priority of messages.
type Priority int

// The ways to treat priority.
const (
	// PriorityIgnored delivers in order of arrival.
	PriorityIgnored Priority = iota
	// PriorityTwoLevels delivers two messages above priority 4 for each other one.
	PriorityTwoLevels
	// PriorityStrict delivers the highest of 0 to 31 first. A message without a priority has 4.
	PriorityStrict
)

// NamesNoQueueType reports whether a value of x-queue-type leaves the choice to the broker.
func (p *Profile) NamesNoQueueType(value any) bool {
	return value == "undefined" && p.UndefinedQueueTypeIsNone || value == "" && p.EmptyQueueTypeIsNone
}

// rulesOf gives a profile without its name and release.
func rulesOf(r Release) Profile {
	p := Profile{
		ChannelMax: 2047, FrameMax: 131072, Heartbeat: 60, FrameMaxLeast: 4096, BodyMax: 128 << 20,
		ConsumerTimeout: 30 * time.Minute, ForeignHeaderReply: "AMQP\x00\x00\x09\x01",
		TransientQueues: true, GlobalPrefetch: true, ContinuesClientDeaths: true, LegacyQueueArguments: true, MasterLocator: true,
		MirroredQueues: true, Quorum: Quorum{UnlimitedRequeuesToBack: true, OrderedReturnsMax: 32, PolicyOverridesExpiry: true},
	}
	if r.From(V(4, 0, 0)) {
		p.BodyMax, p.AnonymousLogin, p.ForeignHeaderReply = 16<<20, true, "AMQP\x03\x01\x00\x00"
		p.ContinuesClientDeaths = false
		p.RecordsQueueType, p.ClassicLeaderLocator, p.MirroredQueues = true, true, false
		p.Quorum.Priority, p.Quorum.RanksConsumers, p.Quorum.OrderedReturnsMax = PriorityTwoLevels, true, 0
		p.Quorum.DeliveryLimit, p.Quorum.NegativeLimitIsNone, p.Quorum.CarriesDeliveryCount = 20, true, true
		p.Quorum.PolicyOverridesExpiry = false
	}
	if r.From(V(4, 1, 0)) {
		p.FrameMaxLeast = 8192
	}
	if r.From(V(4, 2, 0)) {
		p.TransientExchangesSurvive, p.LogExchange, p.ReplyIsRouted = true, true, true
	}
	if r.From(V(4, 2, 6)) {
		p.OverlongBodyIsFrameError, p.RefusesReplyBindings = true, true
	}
	p.PassiveNeedsPermission = r.From(V(4, 2, 7), V(4, 3, 1))
	p.UndefinedQueueTypeIsNone = r.From(V(3, 13, 4))
	p.EmptyQueueTypeIsNone = r.From(V(4, 2, 8), V(4, 3, 2))
	if r.From(V(4, 3, 0)) {
		p.TransientQueues, p.GlobalPrefetch, p.LegacyQueueArguments, p.MasterLocator = false, false, false, false
		p.DeniesDeprecated, p.ClassicCountsFailures, p.ModulusHashExchange = true, true, true
		p.Quorum.Priority, p.Quorum.ExpiresEveryLevel, p.Quorum.CountsPropertyBytes = PriorityStrict, true, true
		p.Quorum.UnlimitedRequeuesToBack, p.Quorum.CountsFailuresOnly = false, true
		p.Quorum.DelayedRetry, p.Quorum.TimesOutConsumers = true, true
	}
	if r.From(V(4, 3, 5)) {
		p.TopicHashesMax = 2
	}
	return p
}
