package execute

import (
	"fmt"

	"github.com/conform/conform/internal/amqp/wire"
)

// createExisting declares the scenario's existing topology and the stand-ins for predeclared exchanges.
func (m *Machine) createExisting() {
	methods := append(m.names.StandIns(), ExistingMethods(&m.scenario.Existing)...)
	setsPolicies := !m.names.Folds && len(m.scenario.Existing.Policies) > 0
	if len(methods) == 0 && !setsPolicies {
		return
	}
	if m.history.BeginStep(m.Now(), 0, "set up"); setsPolicies {
		m.setExistingPolicies()
	}
	ch := m.actor(Observer).channel(m.spare)
	for _, method := range methods {
		written := wire.FormatMethod(method)
		if m.names.Method(method); !m.open(ch) {
			return
		}
		if reply := m.call(ch, method, nil); ch.state != up {
			m.abandon(fmt.Errorf("setting up what exists: %s got %s", written, m.Plain(wire.FormatMethod(reply))))
		}
	}
	m.disconnect(ch.actor, false)
	m.Forget()
	m.began = m.Now()
}

// Finish heals all faults and demands progress. Then it closes every connection and empties every queue, so that
// the history shows where each message ended up.
func (m *Machine) Finish() {
	if m.halted {
		return
	}
	m.history.BeginStep(m.Now(), 0, "heal")
	m.heal()
	m.rest()
	shared := m.countAll()
	// Once a consumer without acks has left, nobody can tell what it took with it. So doubts are settled before that too.
	if m.outwait() {
		m.retractQuiet()
		shared = m.countAll()
	}
	if m.halted {
		return
	}
	m.history.BeginStep(m.Now(), 0, "drain")
	m.disconnectAll()
	if m.drain(shared); m.outwait() {
		m.history.BeginStep(m.Now(), 0, "drain again")
		m.drain(shared)
	}
}

// countAll counts every queue, empties those that will end with their owners, and returns the others.
func (m *Machine) countAll() (shared []*queueEntry) {
	m.history.BeginStep(m.Now(), 0, "count")
	for _, q := range m.declared.queues {
		if count, answered := m.count(q.onWire); !answered && m.halted {
			return nil
		} else if q.holder() != nil && count.Ready > 0 {
			m.empty(q)
		} else if q.holder() == nil && count.Code == 0 {
			shared = append(shared, q)
		}
	}
	return shared
}

func (m *Machine) heal() {
	m.healed = true
	m.calm()
	for _, a := range m.roster {
		for _, ch := range a.channels {
			m.ackBacklog(ch)
		}
	}
	if m.result.Faulted {
		// An actor finds out that its socket died while it was stalled only by using it.
		m.Ping()
	}
	for _, a := range m.roster {
		for _, ch := range a.channels {
			m.until(m.replyDeadline(), func() bool { return !ch.confirms.active || ch.confirms.outstanding == 0 })
		}
	}
}

func (m *Machine) disconnectAll() {
	for _, a := range m.roster {
		if a.name != Observer && !m.halted {
			m.beginClose(a)
		}
	}
	for _, a := range m.roster {
		m.awaitClose(a)
	}
}

// drain empties the queues until a whole round finds nothing, since taking a message can set off dead letters.
func (m *Machine) drain(queues []*queueEntry) {
	const mostRounds = 50
	for round, found := 0, true; found && round < mostRounds && !m.halted; round++ {
		m.rest()
		found = false
		for _, q := range queues {
			found = m.empty(q) || found
		}
	}
}

// empty takes all ready messages from a queue, and reports whether there were any.
func (m *Machine) empty(q *queueEntry) (found bool) {
	const mostAtOnce = 256
	ch := m.spareFor(q.onWire)
	if q.singleActive && q.queueType.KeepsConsumers {
		return m.emptyByConsuming(ch, q)
	}
	get := &wire.BasicGet{Queue: q.onWire, NoAck: true}
	for batch := 1; m.open(ch); found = true {
		var last *request
		for range batch {
			last = m.send(ch, get, nil, nil)
		}
		getOk, ok := m.await(ch, last).(*wire.BasicGetOk)
		if !ok {
			break
		}
		batch = int(min(getOk.MessageCount, mostAtOnce)) + 1
	}
	return found
}

// emptyByConsuming serves the queues that refuse a get.
func (m *Machine) emptyByConsuming(ch *channel, q *queueEntry) bool {
	count, _ := m.count(q.onWire)
	if count.Ready == 0 || !m.open(ch) {
		return false
	}
	before := m.unprompted
	m.call(ch, &wire.BasicConsume{Queue: q.onWire, ConsumerTag: Observer, NoAck: true}, nil)
	if m.rest(); ch.state == up {
		m.call(ch, &wire.BasicCancel{ConsumerTag: Observer}, nil)
	}
	// A queue that keeps its messages from this consumer would do so in every further round.
	return m.unprompted != before
}
