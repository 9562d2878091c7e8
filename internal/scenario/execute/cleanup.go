package execute

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

// cleanUp deletes from a real broker all that the run may have made. None of it goes into the history.
func (m *Machine) cleanUp() error {
	const declareTakes, leastPatience = 500 * time.Millisecond, 6
	m.options.Patience = max(m.options.Patience, leastPatience)
	m.BeginCleanup()
	m.history = new(history.History)
	m.client.History, m.script, m.options.Watch = m.history, nil, false
	m.halted, m.err, m.healed, m.disturbed = false, nil, true, false
	m.calm()
	m.closeActors()
	if m.declared.unsure {
		m.sleep(declareTakes)
	}
	observer := m.actor(Observer)
	var leftover error
	for _, method := range m.deletions() {
		if !m.delete(observer.channel(m.spare), method) {
			leftover = cmp.Or(leftover, fmt.Errorf("%s did not succeed", wire.FormatMethod(method)))
		}
		if m.result.Unreachable = m.halted && observer.state != up; m.result.Unreachable {
			break
		}
	}
	m.disconnect(observer, false)
	return errors.Join(leftover, m.err)
}

// closeActors ends the connections in order where it can, since a broker finishes their declares before it answers.
func (m *Machine) closeActors() {
	const patience = 10 * time.Second
	deadline := m.Now() + patience
	for _, a := range m.roster {
		if a.name != Observer || len(a.channel(m.spare).requests) > 0 {
			m.beginClose(a)
		}
	}
	for _, a := range m.roster {
		if m.until(deadline, func() bool { return a.state != closing }); a.state != up {
			m.drop(a)
		}
	}
}

// deletions lists what is under the prefix, and the queues that the broker named, unless they end with their owner.
func (m *Machine) deletions() (methods []wire.Method) {
	for _, q := range m.declared.queues {
		if m.names.Owns(q.onWire) || q.madeUp && q.owner == nil {
			methods = append(methods, &wire.QueueDelete{Queue: q.onWire})
		}
	}
	for _, name := range m.declared.exchanges {
		if m.names.Owns(name) {
			methods = append(methods, &wire.ExchangeDelete{Exchange: name})
		}
	}
	return methods
}

// delete reports whether the name is gone, or will go with a connection that has ended.
func (m *Machine) delete(ch *channel, method wire.Method) bool {
	const attempts = 2
	for range attempts {
		if m.halted {
			m.halted = false
			m.drop(ch.actor)
		}
		if !m.open(ch) {
			return false
		}
		switch reply := m.callOrProbe(ch, method).(type) {
		case *wire.ExchangeDeclareOk:
			m.drop(ch.actor)
			return false
		case *wire.QueueDeleteOk, *wire.ExchangeDeleteOk:
			return true
		case *wire.ChannelClose:
			return reply.ReplyCode == wire.NotFound || reply.ReplyCode == wire.ResourceLocked
		}
	}
	return false
}

// callOrProbe sends a round trip behind a request that is slow. A broker that ignores the request answers that in its
// place, which spares a long wait for each name.
func (m *Machine) callOrProbe(ch *channel, method wire.Method) wire.Method {
	const slow = 250 * time.Millisecond
	r := m.send(ch, method, nil, nil)
	if r != nil && !m.Until(slow, func() bool { return r.done }) {
		m.roundTrip(ch)
	}
	return m.await(ch, r)
}
