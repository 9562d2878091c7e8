package broker

import (
	"cmp"
	"strings"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
)

// stripLineBreaks cleans a name as RabbitMQ does when it declares, binds or deletes.
func stripLineBreaks(name string) string {
	return strings.ReplaceAll(strings.ReplaceAll(name, "\n", ""), "\r", "")
}

func reserved(what argument.Resource) *refusal {
	if strings.HasPrefix(what.Name, reservedPrefix) {
		return refuse(wire.AccessRefused, "%s name '%s' contains reserved prefix 'amq.*'", what.Kind, what.Name)
	}
	return nil
}

func (ch *channel) expandQueueName(name string) (string, *refusal) {
	if name = cmp.Or(name, ch.lastDeclared); name == "" {
		return "", refuse(wire.NotFound, "no previously declared queue")
	}
	return name, nil
}

func (q *queue) locked() *refusal {
	return refuse(wire.ResourceLocked, "cannot obtain exclusive access to locked %s. It could be originally declared on "+
		"another connection or the exclusive property value does not match that of the original declaration.", q.resource())
}

// lockedAgainst refuses every connection but the owner of an exclusive queue.
func (q *queue) lockedAgainst(c *Conn) *refusal {
	if q.owner != nil && q.owner != c {
		return q.locked()
	}
	return nil
}

func (ch *channel) queueToRead(name string) (*queue, *refusal) {
	v := ch.conn.vhost
	if why := ch.conn.check(read, v.queueResource(name)); why != nil {
		return nil, why
	}
	q := v.queues[name]
	if q == nil {
		return nil, notFound(v.queueResource(name))
	}
	return q, q.lockedAgainst(ch.conn)
}

func (ch *channel) declareQueue(m *wire.QueueDeclare) *refusal {
	v, name := ch.conn.vhost, stripLineBreaks(m.Queue)
	reply := &ch.broker.scratch.declareOk
	if strings.HasPrefix(m.Queue, replyQueue) {
		if name != replyQueue && v.replyChannels[name] == nil {
			return notFound(v.queueResource(name))
		}
		*reply = wire.QueueDeclareOk{Queue: name, ConsumerCount: 1}
	} else {
		q, why := v.findOrDeclareQueue(ch.conn, name, m)
		if why != nil {
			return why
		}
		*reply = wire.QueueDeclareOk{Queue: q.name, MessageCount: uint32(q.ready.Len()), ConsumerCount: uint32(q.kind.consumerCount())}
	}
	ch.lastDeclared = reply.Queue
	ch.answer(m.NoWait, reply)
	return nil
}

func (v *vhost) findOrDeclareQueue(c *Conn, name string, m *wire.QueueDeclare) (*queue, *refusal) {
	if !m.Passive {
		return v.declareQueue(c, name, m)
	}
	if why := c.checkPassive(v.queueResource(name)); why != nil {
		return nil, why
	}
	q := v.queues[name]
	if q == nil {
		return nil, notFound(v.queueResource(name))
	}
	q.noteRequest(states.Counted, nil)
	q.declaredAgain(m.NoWait)
	return q, q.lockedAgainst(c)
}

// declaredAgain renews the lease of a classic queue, which is asked for its counts unless no answer is wanted.
func (q *queue) declaredAgain(noWait bool) {
	if !noWait && !q.queueType.Logged {
		q.renewLease()
	}
}

// declareQueue changes m to what is recorded. Definitions are loaded with a nil connection.
func (v *vhost) declareQueue(c *Conn, name string, m *wire.QueueDeclare) (*queue, *refusal) {
	queueType := v.fillInQueueType(m)
	switch why := reserved(v.queueResource(name)); {
	case name == "" && (queueType == topology.Quorum.Name || queueType == topology.Stream.Name):
		return nil, refuse(wire.PreconditionFailed, "Cannot declare a server-named queue for type rabbit_%s_queue", queueType)
	case name == "":
		name = v.broker.generateName("amq.gen-")
	case why != nil && c != nil:
		return nil, why
	}
	if why := c.check(configure, v.queueResource(name)); why != nil {
		return nil, why
	}
	var owner *Conn
	if m.Exclusive {
		owner, m.Durable = c, false
	}
	if q := v.queues[name]; q != nil {
		why := q.compare(m, owner)
		if why == nil {
			q.noteRequest(states.Redeclared, nil)
			q.declaredAgain(m.NoWait)
		}
		return q, why
	}
	if why := v.checkNewQueue(c, v.queueResource(name), queueType, m); why != nil {
		return nil, why
	}
	return v.addQueue(name, topology.QueueTypeNamed(queueType), m, owner), nil
}

func (v *vhost) fillInQueueType(m *wire.QueueDeclare) (queueType string) {
	byDefault := cmp.Or(v.described.DefaultQueueType, v.broker.profile.DefaultQueueType)
	if value, given := m.Arguments.Get(argument.QueueType); v.broker.profile.NamesNoQueueType(value) {
		return cmp.Or(byDefault, topology.Classic.Name)
	} else if given {
		queueType, _ = value.(string)
		return queueType
	}
	queueType = topology.Classic.Name
	if byDefault != "" && m.Durable && !m.Exclusive && !m.AutoDelete {
		queueType = byDefault
	}
	if byDefault != "" || v.broker.profile.RecordsQueueType {
		m.Arguments = m.Arguments.With(argument.QueueType, queueType)
	}
	// Filling in sorts them, which decides the fault that is reported first.
	m.Arguments = m.Arguments.Sorted()
	return queueType
}

func (q *queue) compare(m *wire.QueueDeclare, owner *Conn) *refusal {
	if q.owner != owner {
		return q.locked()
	}
	return failedPrecondition(cmp.Or(
		argument.Same(q.resource(), "durable", q.durable, m.Durable),
		argument.Same(q.resource(), "auto_delete", q.autoDelete, m.AutoDelete),
		argument.SameQueue(q.broker.profile, q.resource(), q.queueType, q.arguments, m.Arguments),
	))
}

func (v *vhost) checkNewQueue(c *Conn, what argument.Resource, queueType string, m *wire.QueueDeclare) *refusal {
	p := v.broker.profile
	if why := v.checkForwarding(c, what, m.Arguments, argument.DeadLetterExchange); why != nil {
		return why
	}
	if queueType == topology.Stream.Name {
		return refuse(wire.NotImplemented, "cannot declare %s: the reference broker does not model streams", what)
	}
	if err := argument.CheckQueueType(p, what, m.Arguments); err != nil {
		return failedPrecondition(err)
	}
	if err := argument.CheckQueue(p, what, topology.QueueTypeNamed(queueType), m.Arguments); err != nil {
		return failedPrecondition(err)
	}
	_, hasMasterLocator := m.Arguments.Get(argument.MasterLocator)
	switch alwaysDurable := topology.QueueTypeNamed(queueType).AlwaysDurable; {
	case !m.Durable && !m.Exclusive && !p.TransientQueues:
		return v.broker.deprecated("transient_nonexcl_queues")
	case hasMasterLocator && !p.MasterLocator:
		return v.broker.deprecated("queue_master_locator")
	case alwaysDurable && m.AutoDelete:
		return refuse(wire.PreconditionFailed, "invalid property 'auto-delete' for %s", what)
	case alwaysDurable && m.Exclusive:
		return refuse(wire.PreconditionFailed, "invalid property 'exclusive-owner' for %s", what)
	case alwaysDurable && !m.Durable:
		return refuse(wire.PreconditionFailed, "invalid property 'non-durable' for %s", what)
	}
	return nil
}

// checkForwarding checks an argument by which messages of a queue or exchange would reach another exchange.
func (v *vhost) checkForwarding(c *Conn, from argument.Resource, arguments wire.Table, key string) *refusal {
	to, present, err := argument.ExchangeName(from, arguments, key)
	if !present {
		return failedPrecondition(err)
	}
	return cmp.Or(c.check(read, from), c.check(write, v.exchangeResource(to)))
}

func (ch *channel) purgeQueue(m *wire.QueuePurge) *refusal {
	name, why := ch.expandQueueName(m.Queue)
	if why != nil {
		return why
	}
	q, why := ch.queueToRead(name)
	if why != nil {
		return why
	}
	q.noteRequest(states.Purged, ch)
	ch.answer(m.NoWait, &wire.QueuePurgeOk{MessageCount: uint32(q.purge(history.ReasonPurged))})
	q.dispatch()
	return nil
}

func (ch *channel) deleteQueue(m *wire.QueueDelete) *refusal {
	name, why := ch.expandQueueName(m.Queue)
	if why != nil {
		return why
	}
	v, name := ch.conn.vhost, stripLineBreaks(name)
	if why = ch.conn.check(configure, v.queueResource(name)); why != nil {
		return why
	}
	q := v.queues[name]
	if q == nil {
		ch.answer(m.NoWait, &wire.QueueDeleteOk{})
		return nil
	}
	if why = cmp.Or(q.lockedAgainst(ch.conn), q.checkDeletion(m)); why != nil {
		return why
	}
	q.noteRequest(states.Deleted, ch)
	ch.answer(m.NoWait, &wire.QueueDeleteOk{MessageCount: uint32(q.ready.Len())})
	q.delete(history.ReasonDeletedByClient)
	return nil
}

func (q *queue) checkDeletion(m *wire.QueueDelete) *refusal {
	const unsupported = "cannot delete %s. queue.delete operations with %s flag set are not supported by quorum queues"
	switch {
	case m.IfUnused && !q.queueType.DeletesOnCondition:
		return refuse(wire.NotImplemented, unsupported, q.resource(), "if-unused")
	case m.IfEmpty && !q.queueType.DeletesOnCondition:
		return refuse(wire.NotImplemented, unsupported, q.resource(), "if-empty")
	case m.IfEmpty && q.ready.Len() > 0:
		return refuse(wire.PreconditionFailed, "%s not empty", q.resource())
	case m.IfUnused && q.consumers.Len() > 0:
		return refuse(wire.PreconditionFailed, "%s in use", q.resource())
	}
	return nil
}
