package broker

import (
	"strings"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/refbroker/broker/argument"
	"github.com/conform/conform/internal/refbroker/broker/message"
)

// about holds what a fact is about, besides its queue. A field that does not apply is zero.
type about struct {
	channel         *channel
	consumer, rival *consumer
	// sender is a queue that dead-letters. For a publish, that is the channel.
	sender  *queue
	message *message.Message
	// count deliveries end in the outcome.
	count        int
	outcome      outcome
	sharedBefore int
}

func (b *Broker) observesFacts() bool { return b.config.Facts != nil }

func (q *queue) noteFact(kind history.FactKind, a about) {
	if q.broker.config.Facts != nil {
		q.broker.noteFact(kind, q, a)
	}
}

// noteFact takes a nil queue for a fact that is about none.
func (b *Broker) noteFact(kind history.FactKind, q *queue, a about) {
	if !b.observesFacts() {
		return
	}
	fact := history.Fact{
		Kind: kind, Round: b.round, Burst: b.callRound, Consumer: a.consumer.noted(), Rival: a.rival.noted(),
		Count: a.count, Settlement: a.outcome.noted(), SharedBefore: a.sharedBefore,
	}
	if q != nil {
		fact.Queue = q.noted()
	}
	if ch := a.channel; ch != nil {
		fact.Sender, fact.Channel = ch, history.ChannelState{
			ID: ch, Transactional: ch.tx != nil,
			SharedLimit: ch.shared.limit, SharedUsed: ch.shared.used, SharedWaiting: !ch.shared.waiting.empty(),
		}
	} else if a.sender != nil {
		fact.Sender = a.sender
	}
	if m := a.message; m != nil {
		fact.Priority, fact.TTL = m.Priority, min(m.TTL, q.settings.MessageTTL)
	}
	b.config.Facts(fact)
}

func (q *queue) noted() history.QueueState {
	settings := &q.settings
	state := history.QueueState{
		ID: q, Name: q.name, Type: q.queueType, Limited: settings.Limited(), DeclaresPriorities: settings.MaxPriority > 0,
		DeadLetters: settings.DeadLetters.HasExchange, LimitsDeliveries: settings.DeliveryLimit != argument.NoLimit, SingleActive: settings.SingleActive,
		Ready: q.ready.Len(), Unacked: q.unacked, Consumers: q.consumers.Len(), Counted: q.kind.consumerCount(),
		HadConsumers: q.hadConsumers, Deleted: q.deleted, TimerDue: q.expiry.Due() <= q.broker.now(),
	}
	if quorum, is := q.kind.(*quorumQueue); is {
		state.HasActive, state.FullSince = quorum.active != nil, quorum.filledIn
	}
	return state
}

func (c *consumer) noted() history.ConsumerState {
	if c == nil {
		return history.ConsumerState{}
	}
	return history.ConsumerState{
		ID: c, Tag: c.tag, GeneratedTag: strings.HasPrefix(c.tag, generatedTagPrefix), NoAck: c.noAck, Prefetch: c.prefetch, Held: c.held,
	}
}

func (o outcome) noted() history.Settlement {
	switch {
	case o == acked:
		return history.Acked
	case o == abandoned:
		return history.Abandoned
	case o.requeues():
		return history.GivenBack
	}
	return history.Discarded
}

// noteOrder tells of each two consumers of one queue whose deliveries follow each other.
func (b *Broker) noteOrder(sorted []delivery, o outcome) {
	for i := 1; i < len(sorted) && b.observesFacts(); i++ {
		if first, second := &sorted[i-1], &sorted[i]; first.queue == second.queue && first.consumer != second.consumer {
			first.queue.noteFact(history.SortedByConsumer, about{consumer: first.consumer, rival: second.consumer, outcome: o})
		}
	}
}

func (b *Broker) noteCommit(tx *transaction) {
	if !b.observesFacts() {
		return
	}
	for _, p := range tx.publishes {
		for _, q := range p.to.queues {
			q.noteFact(history.WillPublish, about{message: p.message})
		}
	}
	for _, s := range tx.settlements {
		for _, d := range s.deliveries {
			d.queue.noteFact(history.WillSettle, about{count: 1, outcome: s.outcome})
		}
	}
}
