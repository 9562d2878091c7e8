package broker

import (
	"maps"
	"slices"

	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
	"github.com/conform/conform/internal/refbroker/broker/message"
)

const generatedTagPrefix = "amq.ctag-"

// sharedPrefetch is the limit that a global basic.qos puts on all of a channel's classic consumers together.
type sharedPrefetch struct {
	limit, used int
	// waiting are the consumers that it has stopped.
	waiting rotation
}

func (s *sharedPrefetch) full() bool { return s.limit > 0 && s.used >= s.limit }

func (s *sharedPrefetch) settled(count int) {
	if s.limit > 0 && s.used != 0 {
		s.used -= count
	}
	if !s.full() {
		s.waiting.resumeAll()
	}
}

func (ch *channel) setPrefetch(m *wire.BasicQos) *refusal {
	if m.PrefetchSize != 0 {
		return refuse(wire.NotImplemented, "prefetch_size!=0 (%d)", m.PrefetchSize)
	}
	ch.send(&wire.BasicQosOk{})
	ch.broker.noteThat(m.Global, states.SharedPrefetch)
	ch.noteRule(states.PrefetchSet, int(m.PrefetchCount))
	if count := int(m.PrefetchCount); m.Global && ch.broker.profile.GlobalPrefetch {
		if ch.shared.limit == 0 {
			ch.shared.used = ch.unacked.size
		}
		ch.shared.limit = count
	} else {
		// RabbitMQ lifts the shared limit whenever a limit for each consumer is set.
		ch.prefetch, ch.shared.limit = count, 0
	}
	ch.shared.settled(0)
	return nil
}

func (ch *channel) consume(m *wire.BasicConsume) *refusal {
	name, why := ch.expandQueueName(m.Queue)
	switch {
	case why != nil:
		return why
	case ch.consumers[m.ConsumerTag] != nil:
		return refuse(wire.NotAllowed, "attempt to reuse consumer tag '%s'", m.ConsumerTag)
	case name == replyQueue:
		return ch.consumeReplies(m)
	}
	q, why := ch.queueToRead(name)
	if why != nil {
		return why
	}
	if err := argument.CheckConsumer(ch.broker.profile, q.resource(), q.queueType, m.Arguments); err != nil {
		return failedPrecondition(err)
	}
	if why = q.kind.admit(ch, m.Exclusive); why != nil {
		return why
	}
	c := q.kind.subscribe(ch.newConsumer(q, m))
	if ch.consumers == nil {
		ch.consumers = map[string]*consumer{}
	}
	ch.consumers[c.tag], q.hadConsumers = c, true
	c.noteRule(states.Subscribed)
	q.consumers.Add(c)
	ch.answer(m.NoWait, &wire.BasicConsumeOk{ConsumerTag: c.tag})
	q.dispatch()
	return nil
}

func (ch *channel) newConsumer(q *queue, m *wire.BasicConsume) *consumer {
	c := &consumer{
		channel: ch, queue: q, tag: ch.consumerTag(m.ConsumerTag), serial: ch.broker.nextSerial(), arguments: m.Arguments,
		noAck: m.NoAck, exclusive: m.Exclusive, prefetch: ch.prefetch, credit: ch.prefetch, timeout: q.settings.ConsumerTimeout,
	}
	c.inherited = ch.noteTag(c)
	c.priority, _ = m.Arguments.Int(argument.ConsumerPriority)
	if timeout, ok := m.Arguments.Int(argument.ConsumerTimeout); ok {
		c.timeout = argument.Milliseconds(timeout)
	}
	return c
}

func (ch *channel) consumerTag(requested string) string {
	if requested == "" {
		return ch.broker.generateName(generatedTagPrefix)
	}
	return requested
}

func (ch *channel) consumersByAge() []*consumer {
	if len(ch.consumers) == 0 {
		return nil
	}
	return slices.SortedFunc(maps.Values(ch.consumers), byAge)
}

// cancel ends a consumer, if there is one. Its deliveries stay unacked.
func (ch *channel) cancel(tag string) {
	if ch.reply != nil && ch.reply.tag == tag {
		ch.cancelReplies()
	} else if c := ch.consumers[tag]; c != nil {
		c.noteRule(states.Cancelled)
		ch.broker.noteThat(c.held > 0, states.LeavesUnacked)
		c.leave()
		c.queue.deleteIfForsaken()
		c.queue.dispatch()
	}
}

// announceCancel tells the client of a cancel that it did not ask for, if it can understand that.
func (ch *channel) announceCancel(tag string) {
	if ch.conn.hearsCancel {
		ch.send(&wire.BasicCancel{ConsumerTag: tag, NoWait: true})
	}
}

func (ch *channel) get(m *wire.BasicGet) *refusal {
	name, why := ch.expandQueueName(m.Queue)
	if why != nil {
		return why
	}
	q, why := ch.queueToRead(name)
	if why != nil {
		return why
	}
	if q.queueType.KeepsConsumers && q.settings.SingleActive {
		return refuse(wire.ResourceLocked, "cannot obtain access to locked %s. basic.get operations "+
			"are not supported by quorum queues with single active consumer", q.resource())
	}
	if q.renewLease(); q.ready.Len() == 0 {
		q.noteRequest(states.GotNothing, ch)
		ch.send(&wire.BasicGetEmpty{})
		return nil
	}
	entry := q.kind.take(m.NoAck)
	ch.lastTag++
	reply := &ch.broker.scratch.getOk
	*reply = wire.BasicGetOk{
		DeliveryTag: ch.lastTag, Redelivered: q.redelivers(&entry), MessageCount: uint32(q.ready.Len()),
		Exchange: entry.Message.Exchange, RoutingKey: entry.Message.Key,
	}
	ch.handOver(reply, q, nil, entry, m.NoAck)
	q.dispatch()
	return nil
}

func (ch *channel) deliver(c *consumer, entry message.Entry) {
	ch.lastTag++
	method := &ch.broker.scratch.deliver
	*method = wire.BasicDeliver{
		ConsumerTag: c.tag, DeliveryTag: ch.lastTag, Redelivered: c.queue.redelivers(&entry),
		Exchange: entry.Message.Exchange, RoutingKey: entry.Message.Key,
	}
	ch.handOver(method, c.queue, c, entry, c.noAck)
}

// handOver sends a message under the latest delivery tag.
func (ch *channel) handOver(method wire.Method, q *queue, c *consumer, entry message.Entry, noAck bool) {
	q.noteHandOver(ch, c, &entry, noAck)
	if ch.conn.hear != nil {
		ch.send(method)
	} else {
		ch.conn.sendMessage(ch.number, method, entry.Message, q.kind.properties(entry))
	}
	if noAck {
		ch.broker.letGo(entry.Message)
		return
	}
	q.unacked++
	d := delivery{tag: ch.lastTag, queue: q, consumer: c, entry: entry, at: ch.broker.now()}
	ch.unacked.add(d)
	ch.watchForTimeout(d)
}
