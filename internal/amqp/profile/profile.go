// Package profile holds, as plain data, the behaviours that differ between versions of RabbitMQ.
package profile

import (
	"fmt"
	"strings"

	"github.com/conform/conform/internal/text"
)

// Profile describes one version of RabbitMQ in its default configuration.
type Profile struct {
	Name string
	// Version is the release that the profile follows.
	Version string
	// Observed is false for a profile whose own rules were read in the source and never seen running.
	Observed bool

	// ChannelMax, FrameMax and Heartbeat are what connection.tune offers.
	ChannelMax uint16
	FrameMax   uint32
	Heartbeat  uint16
	// FrameMaxLeast is the smallest frame_max that a client may ask for.
	FrameMaxLeast uint32
	// BodyMax is the size of the largest body accepted.
	BodyMax int
	// AnonymousLogin offers the SASL mechanism ANONYMOUS, which logs in as guest.
	AnonymousLogin bool
	// ForeignHeaderReply answers a protocol header that is not a near miss of 0-9-1.
	ForeignHeaderReply string

	// TransientQueues allows a queue that is neither durable nor exclusive.
	TransientQueues bool
	// TransientExchangesSurvive keeps exchanges that are not durable across a restart.
	TransientExchangesSurvive bool
	// LogExchange predeclares amq.rabbitmq.log.
	LogExchange bool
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

	// RecordsQueueType fills in x-queue-type when a declare omits it.
	RecordsQueueType bool
	// LegacyQueueArguments accepts x-queue-version 1 and x-queue-master-locator, and checks x-queue-mode.
	LegacyQueueArguments bool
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
	// ExpiresEveryLevel expires the head of each priority level, not only the next message to deliver.
	ExpiresEveryLevel bool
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

// All lists the profiles, newest first.
func All() []Profile { return []Profile{rabbitMQ43(), Default(), rabbitMQ313()} }

func rabbitMQ313() Profile {
	return Profile{
		Name: "rabbitmq-3.13", Version: "3.13.7", Observed: true,
		ChannelMax: 2047, FrameMax: 131072, Heartbeat: 60, FrameMaxLeast: 4096, BodyMax: 128 << 20,
		ForeignHeaderReply: "AMQP\x00\x00\x09\x01",
		TransientQueues:    true, GlobalPrefetch: true, ContinuesClientDeaths: true, LegacyQueueArguments: true,
		MirroredQueues: true, Quorum: Quorum{UnlimitedRequeuesToBack: true, OrderedReturnsMax: 32},
	}
}

// Default is the newest profile that can be checked against the real broker.
func Default() Profile {
	p := rabbitMQ313()
	p.Name, p.Version = "rabbitmq-4.2", "4.2.5"
	p.FrameMaxLeast, p.BodyMax = 8192, 16<<20
	p.AnonymousLogin, p.ForeignHeaderReply = true, "AMQP\x03\x01\x00\x00"
	p.TransientExchangesSurvive, p.LogExchange = true, true
	p.ContinuesClientDeaths, p.ReplyIsRouted = false, true
	p.RecordsQueueType, p.ClassicLeaderLocator, p.MirroredQueues = true, true, false
	p.Quorum.Priority, p.Quorum.RanksConsumers, p.Quorum.OrderedReturnsMax = PriorityTwoLevels, true, 0
	p.Quorum.DeliveryLimit, p.Quorum.NegativeLimitIsNone, p.Quorum.CarriesDeliveryCount = 20, true, true
	return p
}

func rabbitMQ43() Profile {
	p := Default()
	p.Name, p.Version, p.Observed = "rabbitmq-4.3", "4.3.5", false
	p.TransientQueues, p.GlobalPrefetch, p.LegacyQueueArguments = false, false, false
	p.TopicHashesMax, p.PassiveNeedsPermission = 2, true
	p.Quorum.Priority, p.Quorum.ExpiresEveryLevel = PriorityStrict, true
	p.Quorum.UnlimitedRequeuesToBack, p.Quorum.CountsFailuresOnly = false, true
	p.Quorum.DelayedRetry, p.Quorum.TimesOutConsumers = true, true
	return p
}

// Named finds a profile by its name, in any letter case.
func Named(name string) (Profile, error) {
	var names []string
	for _, p := range All() {
		if strings.EqualFold(p.Name, strings.TrimSpace(name)) {
			return p, nil
		}
		names = append(names, p.Name)
	}
	return Profile{}, fmt.Errorf("unknown profile %q%s", name, text.Suggest(name, names))
}
