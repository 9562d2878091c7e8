package execute

import (
	"math"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
)

// Queue is a queue that a run has tried to declare.
type Queue struct {
	// Name is as the scenario writes it.
	Name string
	// Declared is false for a name that no step has tried to declare.
	Declared bool
	// Arguments are as sent in the latest declare that succeeded, with what policies add. Type and SingleActive are what they say.
	Arguments    wire.Table
	Type         *topology.QueueType
	SingleActive bool
	// Owner is the actor whose live connection has the queue to itself, if any.
	Owner string
}

type queueEntry struct {
	onWire       string
	arguments    wire.Table
	queueType    *topology.QueueType
	singleActive bool
	// owner is the connection that declared it exclusive.
	owner *client.Conn
	// confirmed means that some declare of it succeeded, and madeUp that the broker chose its name.
	confirmed, madeUp bool
}

// declarations lists what a run has tried to declare, in order and under the names on the wire.
type declarations struct {
	queues []*queueEntry
	byName map[string]*queueEntry
	// levels is the most priorities that a queue was declared with.
	levels int
}

func (l *declarations) queue(onWire string) *queueEntry {
	q := l.byName[onWire]
	if q == nil {
		if l.byName == nil {
			l.byName = map[string]*queueEntry{}
		}
		q = &queueEntry{onWire: onWire}
		l.byName[onWire], l.queues = q, append(l.queues, q)
	}
	return q
}

func (l *declarations) asked(declare *wire.QueueDeclare, a *actor) {
	levels, _ := declare.Arguments.Int("x-max-priority")
	l.levels = max(l.levels, int(min(levels, math.MaxUint8)))
	if declare.Passive || declare.Queue == "" {
		return
	}
	if q := l.queue(declare.Queue); !q.confirmed {
		q.describe(declare, a)
	}
}

func (l *declarations) declared(onWire string, declare *wire.QueueDeclare, a *actor) {
	if declare.Queue != "" {
		onWire = declare.Queue
	}
	q := l.queue(onWire)
	q.describe(declare, a)
	q.confirmed, q.madeUp = true, q.madeUp || declare.Queue == ""
}

func (q *queueEntry) describe(declare *wire.QueueDeclare, a *actor) {
	q.arguments, q.queueType, q.owner = declare.Arguments, topology.QueueTypeOf(declare.Arguments), nil
	q.singleActive, _ = wire.Lookup[bool](declare.Arguments, "x-single-active-consumer")
	if declare.Exclusive {
		q.owner = a.conn
	}
}

// holder returns the actor whose live connection owns the queue, or nil.
func (q *queueEntry) holder() *actor {
	if q == nil || q.owner == nil || q.owner.Err() != nil {
		return nil
	}
	return q.owner.Owner.(*actor)
}

// Queues lists the queues that the run has tried to declare, in that order.
func (m *Machine) Queues() (queues []Queue) {
	for _, q := range m.declared.queues {
		// A name that the broker made up is lost to the scenario once its alias stands for another.
		if name := m.names.Plain(q.onWire); m.names.Key(name) == q.onWire && (m.names.Owns(q.onWire) || name != q.onWire) {
			queues = append(queues, m.Queue(name))
		}
	}
	return queues
}

// Queue describes the queue with a name as the scenario writes it.
func (m *Machine) Queue(name string) Queue {
	queue := Queue{Name: name, Type: topology.Classic}
	if q := m.declared.byName[m.names.Key(name)]; q != nil {
		queue.Declared, queue.Arguments, queue.Type, queue.SingleActive = true, m.argumentsInEffect(q), q.queueType, q.singleActive
		if a := q.holder(); a != nil {
			queue.Owner = a.name
		}
	}
	return queue
}

// Plain gives a name from the wire as the scenario writes it.
func (m *Machine) Plain(onWire string) string { return m.names.Plain(onWire) }

// OnWire is the opposite of Plain, for a queue.
func (m *Machine) OnWire(name string) string { return m.names.Key(name) }

// Count is the answer to a passive declare.
type Count struct {
	// Code is 0, or else that of the close by which the broker refused.
	Code             uint16
	Ready, Consumers int
}

// Count asks the broker about a queue, on a channel that no step uses. It reports false if no answer came.
func (m *Machine) Count(name string) (Count, bool) { return m.count(m.names.Key(name)) }

// CanCount reports whether the broker can be asked about a queue. If not, every queue is taken to exist and be empty.
func (m *Machine) CanCount() bool { return m.without&(feature.PassiveDeclare|feature.QueueCounts) == 0 }

func (m *Machine) count(onWire string) (Count, bool) {
	if !m.CanCount() {
		return Count{}, true
	}
	ch := m.spareFor(onWire)
	if !m.open(ch) {
		return Count{}, false
	}
	switch reply := m.call(ch, &wire.QueueDeclare{Queue: onWire, Passive: true}, nil).(type) {
	case *wire.QueueDeclareOk:
		return Count{Ready: int(reply.MessageCount), Consumers: int(reply.ConsumerCount)}, true
	case *wire.ChannelClose:
		return Count{Code: reply.ReplyCode}, true
	case *wire.ConnectionClose:
		return Count{Code: reply.ReplyCode}, true
	}
	return Count{}, false
}

// Spare returns a channel number that no step of the scenario uses.
func (m *Machine) Spare() uint16 { return m.spare }

// spareFor returns the channel on which the run itself can use a queue.
func (m *Machine) spareFor(onWire string) *channel {
	if a := m.declared.byName[onWire].holder(); a != nil {
		return a.channel(m.spare)
	}
	return m.actor(Observer).channel(m.spare)
}
