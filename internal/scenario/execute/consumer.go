package execute

import (
	"cmp"
	"time"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

// consumer is one subscription. It outlives its cancel, since its deliveries do.
type consumer struct {
	// name is what steps call the consumer, and tag what the broker does.
	name, tag string
	// madeUp means that the broker chose the tag.
	noAck, madeUp bool
	// habits is nil for a consumer that does nothing by itself.
	habits    *scenario.Consume
	received  int
	laps      map[string]int
	busyUntil time.Duration
}

func (ch *channel) subscribe(tag string, method *wire.BasicConsume, step *scenario.Step) {
	c := &consumer{name: tag, tag: tag, noAck: method.NoAck, madeUp: method.ConsumerTag == ""}
	if step != nil && step.Consume != nil {
		c.name = step.Consume.Tag()
		if len(step.Consume.Answers) > 0 || step.Consume.Poison != nil {
			c.habits = step.Consume
		}
	}
	if ch.consumers == nil {
		ch.consumers = map[string]*consumer{}
	}
	ch.consumers[tag] = c
	ch.alias(c)
}

func (ch *channel) alias(c *consumer) {
	switch {
	case c.name == c.tag:
		delete(ch.tags, c.name)
	case ch.tags == nil:
		ch.tags = map[string]string{c.name: c.tag}
	default:
		ch.tags[c.name] = c.tag
	}
}

func (m *Machine) delivered(ch *channel, method *wire.BasicDeliver, seen Seen) {
	c := seen.consumer
	m.countDelivery(ch, seen, method.Redelivered)
	if c == nil || c.noAck || !m.hold(ch, method.DeliveryTag, seen) || c.habits == nil {
		return
	}
	answer := c.answer(seen.Content)
	if m.healed {
		m.answer(ch, scenario.Ack, method.DeliveryTag)
	} else if answer != scenario.Hold {
		m.answerAfterWork(ch, c, answer, method.DeliveryTag)
	}
}

func (m *Machine) got(ch *channel, r *request, method *wire.BasicGetOk, seen Seen) {
	m.countDelivery(ch, seen, method.Redelivered)
	get, isGet := r.method.(*wire.BasicGet)
	if isGet && !get.NoAck && m.hold(ch, method.DeliveryTag, seen) && r.step != nil && r.step.Get != nil {
		m.answer(ch, r.step.Get.Answer, method.DeliveryTag)
	}
}

func (m *Machine) countDelivery(ch *channel, seen Seen, redelivered bool) {
	m.script.count(scenario.Deliveries, seen.at, ch, seen.consumer, seen.Content)
	if redelivered {
		m.script.count(scenario.Redeliveries, seen.at, ch, seen.consumer, seen.Content)
	}
}

// hold takes in a delivery, unless the broker is about to take it back.
func (m *Machine) hold(ch *channel, tag uint64, seen Seen) bool {
	if ch.state != up || ch.recovering > 0 {
		return false
	}
	ch.held.deliveries = append(ch.held.deliveries, delivery{tag, seen.consumer, seen.Content, m.beats})
	return true
}

func (c *consumer) answer(content *wire.Content) scenario.Answer {
	c.received++
	habits := c.habits
	switch {
	case habits.Limit > 0 && c.received > habits.Limit:
		return scenario.Hold
	case habits.Poison != nil && c.poisoned(content):
		return cmp.Or(habits.Poison.Answer, scenario.NackRequeue)
	case len(habits.Answers) == 0:
		return scenario.Ack
	}
	return habits.Answers[(c.received-1)%len(habits.Answers)]
}

func (c *consumer) poisoned(content *wire.Content) bool {
	poison := c.habits.Poison
	if poison.Every > 1 && scenario.Serial(content)%poison.Every != 0 {
		return false
	}
	if poison.Laps == 0 {
		return true
	}
	if c.laps == nil {
		c.laps = map[string]int{}
	}
	identity := scenario.Identity(content)
	c.laps[identity]++
	return c.laps[identity] <= poison.Laps
}

func (m *Machine) answerAfterWork(ch *channel, c *consumer, answer scenario.Answer, tag uint64) {
	// On an instant network, a message that goes round would otherwise stop the virtual clock.
	const leastLap = time.Millisecond
	work := m.scaled(c.habits.Work)
	if work == 0 && m.info.VirtualClock && m.scenario.Network.Latency == 0 && answer != scenario.Ack && answer != scenario.AckMultiple {
		work = leastLap
	}
	now := m.Now()
	due := now + work
	if !c.habits.Parallel {
		due = max(now, c.busyUntil) + work
		c.busyUntil = due
	}
	if due == now {
		m.answer(ch, answer, tag)
		return
	}
	m.at(due, func() {
		// The tag may have been settled since, and even reused by a new life of the channel.
		if at, held := ch.held.find(tag); held && ch.held.deliveries[at].consumer == c {
			m.answer(ch, answer, tag)
		}
	})
}

func (m *Machine) answer(ch *channel, answer scenario.Answer, tag uint64) {
	if method := answer.Method(tag); method != nil && ch.state == up {
		m.send(ch, method, nil, nil)
	}
}

// ackBacklog makes the consumers that answer by themselves ack all that they hold.
func (m *Machine) ackBacklog(ch *channel) {
	var tags []uint64
	for _, d := range ch.held.deliveries {
		if d.consumer != nil && d.consumer.habits != nil {
			tags = append(tags, d.tag)
		}
	}
	for _, tag := range tags {
		m.answer(ch, scenario.Ack, tag)
	}
}
