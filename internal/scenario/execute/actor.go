package execute

import (
	"iter"
	"time"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario"
)

// Observer is the actor through which a run sets up, counts, drains and cleans up.
const Observer = "conform"

// state is that of a connection or a channel.
type state uint8

const (
	down state = iota
	opening
	up
	closing
)

// actor is one client, across all the connections that it makes.
type actor struct {
	name     string
	options  client.Options
	conn     *client.Conn
	state    state
	channels []*channel
	numbered map[uint16]*channel
}

func (m *Machine) actor(name string) *actor {
	a := m.actors[name]
	if a == nil {
		a = &actor{name: name, numbered: map[uint16]*channel{}}
		m.actors[name], m.roster = a, append(m.roster, a)
	}
	return a
}

func (a *actor) channel(number uint16) *channel {
	ch := a.numbered[number]
	if ch == nil {
		ch = &channel{actor: a, number: number}
		a.numbered[number], a.channels = ch, append(a.channels, ch)
	}
	return ch
}

func (a *actor) configure(connect *scenario.Connect, offer uint32) {
	a.options = client.Options{FrameMax: connect.FrameMax, Heartbeat: uint16(connect.Heartbeat / time.Second)}
	// A size that the usual offer allows must not be refused because the broker is set to a lower one.
	if offer != 0 && connect.FrameMax > offer && connect.FrameMax <= profile.Default().FrameMax {
		a.options.FrameMax = offer
	}
	if connect.Capabilities != nil {
		a.options.Properties = wire.NewTable("product", "conform", "capabilities", connect.Capabilities)
	}
}

// Connected yields each of the scenario's actors that has a connection, with those of its channels that have consumed or hold something.
func (m *Machine) Connected() iter.Seq2[string, []uint16] {
	return func(yield func(string, []uint16) bool) {
		for _, a := range m.roster {
			var busy []uint16
			for _, ch := range a.channels {
				if len(ch.consumers)+len(ch.held.deliveries)+len(ch.held.uncommitted) > 0 {
					busy = append(busy, ch.number)
				}
			}
			if a.state == up && a.name != Observer && !yield(a.name, busy) {
				return
			}
		}
	}
}

// connect makes sure that the actor has a connection. In a disturbed run it keeps trying for a while.
func (m *Machine) connect(a *actor) bool {
	const firstPause, longestPause = 10 * time.Millisecond, time.Second
	if a.state == up {
		return !m.halted
	}
	deadline := m.replyDeadline()
	if !m.until(deadline, func() bool { return a.state == up || a.state == down }) {
		return false
	}
	for pause := firstPause; a.state != up && !m.halted; pause = min(2*pause, longestPause) {
		a.state = opening
		if err := m.handshake(a); err == nil {
			a.state = up
		} else if m.disturbed && m.Now() < deadline {
			m.sleep(pause)
		} else if m.drop(a); !m.disturbed || m.healed || m.faults == nil || !m.faults.InForce() {
			m.failToConnect(a, err)
		} else {
			return false
		}
	}
	return !m.halted
}

func (m *Machine) handshake(a *actor) error {
	conn, err := m.client.Dial(a.name)
	if err != nil {
		return err
	}
	a.conn, conn.Owner = conn, a
	if err = conn.Handshake(a.options, m.replyDeadline()+m.grace("connection-opens")); err == nil {
		err = conn.Err()
	}
	if err != nil {
		conn.Reset()
		return err
	}
	if a.options.Heartbeat > 0 {
		m.beat(conn, time.Duration(a.options.Heartbeat)*time.Second/2)
	}
	return nil
}

func (m *Machine) failToConnect(a *actor, err error) {
	const moment = 300 * time.Millisecond
	failure := check.Failure{Check: "connection-opens", Message: a.name + " could not connect", Want: "connection.open-ok", Got: err.Error()}
	if m.wants(failure) {
		// A broker that is going down drops every new socket for a moment, which must not cover all attempts.
		m.sleep(time.Duration(m.options.Patience) * moment)
	}
	m.unresponsive = true
	m.Fail(Failure{Timing: true, Failure: failure})
}

// beat sends heartbeats for as long as the connection lasts.
func (m *Machine) beat(conn *client.Conn, interval time.Duration) {
	m.at(m.Now()+interval, func() {
		if conn.Err() == nil {
			m.write(conn, wire.Command{Method: &wire.Heartbeat{}})
			m.beat(conn, interval)
		}
	})
}

func (m *Machine) write(conn *client.Conn, command wire.Command) {
	if err := conn.SendCommand(command); err != nil {
		m.abandon(err)
	}
}

// disconnect ends the actor's connection at a step's wish.
func (m *Machine) disconnect(a *actor, abrupt bool) {
	if abrupt {
		m.cutOff = true
		m.drop(a)
	} else {
		m.beginClose(a)
		m.awaitClose(a)
	}
	for _, ch := range a.channels {
		ch.wantsConfirms = false
	}
}

func (m *Machine) beginClose(a *actor) {
	if a.state == up {
		a.state = closing
		m.write(a.conn, wire.Command{Method: &wire.ConnectionClose{ReplyCode: wire.ReplySuccess}})
	}
}

func (m *Machine) awaitClose(a *actor) {
	m.awaitAnswer(a, wire.Command{Method: &wire.ConnectionClose{ReplyCode: wire.ReplySuccess}}, func() bool { return a.state != closing })
}

// awaitAnswer waits until a request is answered. In a disturbed run, an actor that waits in vain gives up its
// connection, as a real client would.
func (m *Machine) awaitAnswer(a *actor, request wire.Command, answered func() bool) {
	if m.until(m.replyDeadline(), answered) || m.halted {
		return
	}
	name := "answers/" + request.Method.ID().String()
	switch {
	case m.mayGoUnanswered():
		m.cutOff = true
		m.drop(a)
	case !m.Until(m.grace(name), answered) && !m.halted:
		// A broker that owes only a confirm can still be asked where the messages are.
		m.unresponsive = request.Content == nil
		m.Fail(Failure{Timing: true, Failure: check.Failure{
			Check: name, Message: "the broker did not answer " + a.name,
			Sent: m.names.Restore(request).String(), Want: "a reply", Got: "nothing",
		}})
	}
}

func (m *Machine) mayGoUnanswered() bool { return m.disturbed && (!m.healed || m.result.Faulted) }

// grace is how long an overdue answer is still waited for. That costs less than another attempt, and leaves no doubt.
func (m *Machine) grace(name string) time.Duration {
	if m.mayGoUnanswered() || !m.wants(check.Failure{Check: name}) {
		return 0
	}
	return 15 * time.Second
}

// drop ends the actor's socket, if it still has one, and forgets all that lived on the connection.
func (m *Machine) drop(a *actor) {
	if a.conn != nil {
		a.conn.Close()
	}
	a.state = down
	for _, ch := range a.channels {
		m.closeChannel(ch, nil)
	}
}
