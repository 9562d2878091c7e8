package planted_test

import (
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
)

// brokerState is what the traffic has shown of one broker, for bugs to depend on.
type brokerState struct {
	exchanges map[string]string
	queues    map[string]*wire.QueueDeclare
	// bindings are all that were made and not unbound, even if one of their ends is gone.
	bindings []wire.QueueBind
	messages map[string]*messageState
	memory   memory
}

func newBrokerState() *brokerState {
	return &brokerState{
		exchanges: map[string]string{"amq.direct": "direct", "amq.fanout": "fanout", "amq.topic": "topic", "amq.headers": "headers", "amq.match": "headers"},
		queues:    map[string]*wire.QueueDeclare{},
		messages:  map[string]*messageState{},
	}
}

type messageState struct {
	published  *wire.Properties
	deliveries int
	// orphaned means that the channel which held the message last was closed.
	orphaned bool
}

func (b *brokerState) message(content *wire.Content) *messageState {
	const identifyingBytes = 64
	key := content.MessageID + "\x00" + string(content.Body[:min(len(content.Body), identifyingBytes)])
	if b.messages[key] == nil {
		b.messages[key] = new(messageState)
	}
	return b.messages[key]
}

// arguments returns those of a queue, or none if it is unknown.
func (b *brokerState) arguments(queue string) wire.Table {
	if declared := b.queues[queue]; declared != nil {
		return declared.Arguments
	}
	return nil
}

type channelState struct {
	confirming, transactional bool
	published                 uint64
	qosCalls                  int
	// consumers are by tag, and asked is the latest consume or get.
	consumers map[string]source
	asked     source
	unacked   []*delivery

	// held, offset and memory are for bugs that need a memory of their own.
	held   []wire.Command
	offset uint64
	memory memory
}

// memory keeps what bugs note, each under a topic of its own.
type memory map[[2]any]any

// recall returns the note on a topic and subject, which starts as zero.
func recall[T any](m *memory, topic string, subject any) *T {
	if *m == nil {
		*m = memory{}
	}
	key := [2]any{topic, subject}
	if (*m)[key] == nil {
		(*m)[key] = new(T)
	}
	return (*m)[key].(*T)
}

type source struct {
	queue string
	noAck bool
}

type delivery struct {
	source
	*messageState
	tag uint64
	// consumer is empty for a get.
	consumer    string
	redelivered *bool
	content     *wire.Content
}

// delivery returns nil for a command that is none.
func (c *channelState) delivery(command wire.Command, b *brokerState) *delivery {
	switch m := command.Method.(type) {
	case *wire.BasicDeliver:
		return &delivery{c.consumers[m.ConsumerTag], b.message(command.Content), m.DeliveryTag, m.ConsumerTag, &m.Redelivered, command.Content}
	case *wire.BasicGetOk:
		return &delivery{c.asked, b.message(command.Content), m.DeliveryTag, "", &m.Redelivered, command.Content}
	}
	return nil
}

func (c *channelState) settlement(method wire.Method) (s settlement) {
	var tag uint64
	switch m := method.(type) {
	case *wire.BasicAck:
		tag, s = m.DeliveryTag, settlement{ack: true, multiple: m.Multiple}
	case *wire.BasicNack:
		tag, s = m.DeliveryTag, settlement{multiple: m.Multiple, requeue: m.Requeue}
	case *wire.BasicReject:
		tag, s = m.DeliveryTag, settlement{requeue: m.Requeue}
	default:
		return s
	}
	switch at := slices.IndexFunc(c.unacked, func(d *delivery) bool { return d.tag == tag }); {
	case s.multiple && tag == 0:
		s.covered = c.unacked
	case s.multiple:
		s.covered = c.unacked[:at+1]
	case at >= 0:
		s.covered = c.unacked[at : at+1]
	}
	s.covered = slices.Clone(s.covered)
	return s
}

func (c *channelState) orphan() {
	for _, d := range c.unacked {
		d.orphaned = true
	}
	*c = channelState{consumers: map[string]source{}}
}

func (c *channelState) trackReply(command wire.Command, b *brokerState) {
	switch m := command.Method.(type) {
	case *wire.BasicConsumeOk:
		if _, named := c.consumers[m.ConsumerTag]; !named {
			c.consumers[m.ConsumerTag] = c.asked
		}
	case *wire.ChannelClose:
		c.orphan()
	}
	if d := c.delivery(command, b); d != nil {
		d.deliveries++
		d.orphaned = false
		if !d.noAck {
			c.unacked = append(c.unacked, d)
		}
	}
}

func (c *channelState) trackRequest(command wire.Command, b *brokerState) {
	covered := c.settlement(command.Method).covered
	c.unacked = slices.DeleteFunc(c.unacked, func(d *delivery) bool { return slices.Contains(covered, d) })
	switch m := command.Method.(type) {
	case *wire.ChannelClose:
		c.orphan()
	case *wire.ConfirmSelect:
		c.confirming = true
	case *wire.TxSelect:
		c.transactional = true
	case *wire.BasicQos:
		c.qosCalls++
	case *wire.BasicRecover:
		c.unacked = nil
	case *wire.BasicGet:
		c.asked = source{m.Queue, m.NoAck}
	case *wire.BasicConsume:
		c.asked = source{m.Queue, m.NoAck}
		c.consumers[m.ConsumerTag] = c.asked
	case *wire.BasicPublish:
		b.message(command.Content).deliveries = 0
		if c.confirming {
			c.published++
		}
	default:
		b.trackTopology(m)
	}
}

func (b *brokerState) trackTopology(method wire.Method) {
	unbind := func(queue, exchange, key string) {
		b.bindings = slices.DeleteFunc(b.bindings, func(m wire.QueueBind) bool {
			return m.Queue == queue && m.Exchange == exchange && m.RoutingKey == key
		})
	}
	switch m := method.(type) {
	case *wire.ExchangeDeclare:
		if !m.Passive && b.exchanges[m.Exchange] == "" {
			b.exchanges[m.Exchange] = m.Type
		}
	case *wire.ExchangeDelete:
		delete(b.exchanges, m.Exchange)
	case *wire.QueueDeclare:
		if !m.Passive && m.Queue != "" && b.queues[m.Queue] == nil {
			b.queues[m.Queue] = m
		}
	case *wire.QueueDelete:
		delete(b.queues, m.Queue)
	case *wire.QueueBind:
		unbind(m.Queue, m.Exchange, m.RoutingKey)
		b.bindings = append(b.bindings, *m)
	case *wire.QueueUnbind:
		unbind(m.Queue, m.Exchange, m.RoutingKey)
	}
}
