package execute

import (
	"time"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

// channel is one channel number of an actor, across all the times that it is opened.
type channel struct {
	actor  *actor
	number uint16
	state  state
	// requests await their replies, oldest first.
	requests []*request
	// consumers are by their tags on the wire, and tags by the names that steps use.
	consumers map[string]*consumer
	tags      map[string]string
	held      unsettled
	confirms  confirms
	// wantsConfirms selects confirms again when the channel reopens after a close that no step asked for.
	wantsConfirms bool
	// recovering counts the recovers under way. Until they end, new deliveries are about to be taken back.
	recovering int
	// literal means that a step opened the channel, so that literal methods do not open it again.
	literal bool
	inbox   *inbox
}

// request is a method that was sent, with what to do about its reply.
type request struct {
	method wire.Method
	// step is nil for a request of the run's own.
	step *scenario.Step
	// reply is the answer, the close that came in its place, or nil if the socket ended.
	reply  wire.Method
	done   bool
	sentAt time.Duration
}

// open makes sure that the channel is open, and reports whether it is.
func (m *Machine) open(ch *channel) bool {
	if ch.state == up && ch.actor.state == up {
		return !m.halted
	}
	if !m.connect(ch.actor) {
		return false
	}
	m.until(m.replyDeadline(), func() bool { return ch.state == up || ch.state == down })
	if ch.state == down && ch.actor.state == up {
		m.call(ch, &wire.ChannelOpen{}, nil)
		if ch.state == up && ch.wantsConfirms {
			m.call(ch, &wire.ConfirmSelect{}, nil)
		}
	}
	return ch.state == up && !m.halted
}

// closeChannel forgets all that lived on a channel, and ends its requests with the close that the broker sent, if any.
func (m *Machine) closeChannel(ch *channel, cause wire.Method) {
	for _, r := range ch.requests {
		r.reply, r.done = cause, true
	}
	ch.forget()
}

func (ch *channel) forget() {
	ch.state, ch.requests, ch.recovering = down, nil, 0
	ch.consumers, ch.tags, ch.held = nil, nil, unsettled{}
	ch.confirms.active = false
}

// call sends a method that has been rewritten already, and waits for its reply if it has one.
func (m *Machine) call(ch *channel, method wire.Method, step *scenario.Step) wire.Method {
	return m.await(ch, m.send(ch, method, nil, step))
}

func (m *Machine) await(ch *channel, r *request) wire.Method {
	if r == nil {
		return nil
	}
	m.awaitAnswer(ch.actor, wire.Command{Channel: ch.number, Method: r.method}, func() bool { return r.done })
	return r.reply
}

// send writes a command that has been rewritten already. It returns a request if a reply is due.
func (m *Machine) send(ch *channel, method wire.Method, content *wire.Content, step *scenario.Step) *request {
	if m.halted || ch.actor.state != up {
		return nil
	}
	if m.without.Has(feature.PassiveByName) {
		method = m.client.AsDeclared(method)
	}
	m.write(ch.actor.conn, wire.Command{Channel: ch.number, Method: method, Content: content})
	m.sent(ch, method, content, step)
	if !wire.HasReply(method) {
		m.unfenced = ch
		return nil
	}
	r := &request{method: method, step: step, sentAt: m.Now()}
	ch.requests = append(ch.requests, r)
	if step != nil && ch.inbox != nil {
		ch.inbox.dropStaleReplies()
	}
	return r
}

// sent keeps the client's state in line with what it has sent.
func (m *Machine) sent(ch *channel, method wire.Method, content *wire.Content, step *scenario.Step) {
	switch sent := method.(type) {
	case *wire.BasicPublish:
		ch.confirms.publish(content)
		m.script.count(scenario.Publishes, m.Now(), ch, nil, content)
	case *wire.QueueDeclare:
		m.declared.asked(sent, ch.actor)
	}
	for _, d := range ch.sent(method, step) {
		m.script.count(scenario.Acks, m.Now(), ch, d.consumer, d.content)
	}
}

// sent returns the deliveries that the method acks.
func (ch *channel) sent(method wire.Method, step *scenario.Step) (acked []delivery) {
	switch sent := method.(type) {
	case *wire.BasicAck:
		return ch.held.settle(sent.DeliveryTag, sent.Multiple)
	case *wire.BasicNack:
		ch.held.settle(sent.DeliveryTag, sent.Multiple)
	case *wire.BasicReject:
		ch.held.settle(sent.DeliveryTag, false)
	case *wire.BasicRecover:
		ch.held.deliveries = nil
		ch.recovering++
	case *wire.BasicRecoverAsync:
		ch.held.deliveries = nil
	case *wire.BasicConsume:
		if sent.ConsumerTag != "" {
			ch.subscribe(sent.ConsumerTag, sent, step)
		}
	case *wire.ConfirmSelect:
		ch.confirms.active, ch.wantsConfirms = true, true
	case *wire.TxSelect:
		ch.held.transactional, ch.wantsConfirms = true, false
	case *wire.TxCommit:
		ch.held.uncommitted = nil
	case *wire.TxRollback:
		ch.held.rollBack()
	case *wire.ChannelOpen:
		ch.state, ch.confirms = opening, confirms{}
	case *wire.ChannelClose:
		ch.state, ch.wantsConfirms = closing, false
	}
	return nil
}

// roundTrip shows that the broker has dealt with all that was sent on the channel. It changes nothing.
func (m *Machine) roundTrip(ch *channel) *request {
	if ch.state != up {
		return nil
	}
	if m.without&(feature.AmqDirect|feature.PassiveDeclare) != 0 {
		return m.send(ch, &wire.ExchangeDeclare{Exchange: m.Prefix() + "fence", Type: "direct"}, nil, nil)
	}
	return m.send(ch, &wire.ExchangeDeclare{Exchange: "amq.direct", Type: "direct", Passive: true}, nil, nil)
}
