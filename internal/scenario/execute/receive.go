package execute

import (
	"errors"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario"
)

// Seen is something that the broker sent, other than a reply to a request of the run's own. A confirm of
// several publishes is seen as one for each.
type Seen struct {
	Actor string
	// Command has no method if the socket ended.
	wire.Command
	// Event is the index in the history.
	Event int

	at       time.Duration
	consumer *consumer
	// kept is a reply that a later request does not make stale.
	kept bool
}

// Seen returns what was seen since Forget. It needs [Options.Watch].
func (m *Machine) Seen() []Seen { return m.seen }

// Forget empties Seen.
func (m *Machine) Forget() { m.seen = m.seen[:0] }

// Restore gives a command that was seen with names, consumer tags and times as the scenario writes them.
func (m *Machine) Restore(seen Seen) wire.Command {
	if seen.Method == nil {
		return seen.Command
	}
	command := m.names.Restore(seen.Command)
	if tag := consumerTag(command.Method); tag != nil && seen.consumer != nil && *tag == seen.consumer.tag {
		*tag = seen.consumer.name
	}
	return command
}

// Consumer returns the name of the consumer that a delivery or a cancel is for, and otherwise "".
func (s Seen) Consumer() string {
	switch method := s.Method.(type) {
	case *wire.BasicDeliver, *wire.BasicCancel:
		if s.consumer != nil {
			return s.consumer.name
		}
		return *consumerTag(method)
	}
	return ""
}

func consumerTag(method wire.Method) *string {
	switch m := method.(type) {
	case *wire.BasicDeliver:
		return &m.ConsumerTag
	case *wire.BasicConsumeOk:
		return &m.ConsumerTag
	case *wire.BasicCancel:
		return &m.ConsumerTag
	case *wire.BasicCancelOk:
		return &m.ConsumerTag
	}
	return nil
}

func (m *Machine) receive(conn *client.Conn, event history.Event) {
	a := conn.Owner.(*actor)
	if a.conn != conn {
		return
	}
	seen := Seen{Actor: a.name, Command: event.Command, Event: len(m.client.History.Events) - 1, at: event.At}
	switch {
	case event.Kind == history.Garbage:
		m.refuseGarbage(event)
		m.drop(a)
	case event.Kind == history.Lost:
		m.cutOff = true
		m.see(a.channel(0), seen)
		m.drop(a)
	case event.Channel == 0:
		m.receiveOnConnection(a, seen)
	default:
		m.receiveOnChannel(a.channel(event.Channel), seen)
	}
}

func (m *Machine) refuseGarbage(event history.Event) {
	if m.info.Reference {
		m.abandon(errors.New("the scenario makes more traffic than a run can record; does a message go round without end?"))
	}
	m.Fail(Failure{Failure: check.Failure{
		Check: "sends-valid-frames", Message: "the broker sent something that is not AMQP 0-9-1", Got: event.Text,
	}})
}

func (m *Machine) see(ch *channel, seen Seen) {
	if c := seen.Content; c != nil && m.scenario.Mode == scenario.Lockstep && strings.HasPrefix(c.ReplyTo, ReplyQueue+".") {
		m.names.Bind(scenario.LatestReplyAddress, c.ReplyTo)
	}
	if m.options.Watch {
		m.seen = append(m.seen, seen)
	}
	m.script.file(ch, seen)
}

func (m *Machine) receiveOnConnection(a *actor, seen Seen) {
	m.see(a.channel(0), seen)
	switch seen.Method.(type) {
	case *wire.ConnectionClose:
		m.write(a.conn, wire.Command{Method: &wire.ConnectionCloseOk{}})
		for _, ch := range a.channels {
			m.closeChannel(ch, seen.Method)
		}
		m.drop(a)
	case *wire.ConnectionCloseOk:
		m.drop(a)
	}
}

func (m *Machine) receiveOnChannel(ch *channel, seen Seen) {
	switch method := seen.Method.(type) {
	case *wire.BasicDeliver:
		seen.consumer = ch.consumers[method.ConsumerTag]
		m.see(ch, seen)
		m.delivered(ch, method, seen)
	case *wire.BasicAck:
		m.confirmed(ch, seen, method.DeliveryTag, method.Multiple, acked)
	case *wire.BasicNack:
		m.confirmed(ch, seen, method.DeliveryTag, method.Multiple, nacked)
	case *wire.BasicReturn:
		m.see(ch, seen)
		m.script.count(scenario.Returns, seen.at, ch, nil, seen.Content)
	case *wire.BasicCancel:
		seen.consumer = ch.consumers[method.ConsumerTag]
		m.see(ch, seen)
	case *wire.ChannelClose:
		m.closedByBroker(ch, seen)
		return
	default:
		m.replied(ch, seen)
		return
	}
	m.unprompted++
}

func (m *Machine) closedByBroker(ch *channel, seen Seen) {
	if ch.number != m.spare || len(ch.requests) > 0 && ch.requests[0].step != nil {
		m.see(ch, seen)
	}
	if ch.actor.state == up {
		m.write(ch.actor.conn, wire.Command{Channel: ch.number, Method: &wire.ChannelCloseOk{}})
	}
	if ch.state != closing {
		m.closeChannel(ch, seen.Method)
		return
	}
	// The two closes crossed, and the broker still answers ours.
	last := len(ch.requests) - 1
	ours := ch.requests[last]
	ch.requests = ch.requests[:last]
	m.closeChannel(ch, seen.Method)
	ch.state, ch.requests = closing, []*request{ours}
}

func (m *Machine) replied(ch *channel, seen Seen) {
	if _, isCloseOk := seen.Method.(*wire.ChannelCloseOk); isCloseOk && ch.state == closing {
		if step := ch.requests[len(ch.requests)-1].step; step != nil {
			seen.kept = step.Overlap
		}
		m.see(ch, seen)
		m.closeChannel(ch, seen.Method)
		return
	}
	// The request to close stays until its own reply comes, whatever else does.
	if len(ch.requests) == 0 || ch.state == closing && len(ch.requests) == 1 {
		m.see(ch, seen)
		return
	}
	r := ch.requests[0]
	ch.requests = append(ch.requests[:0], ch.requests[1:]...)
	r.reply, r.done = seen.Method, true
	if !m.mayGoUnanswered() {
		m.slowest = max(m.slowest, seen.at-r.sentAt)
	}
	m.applyReply(ch, r, &seen)
	if r.step != nil {
		seen.kept = r.step.Overlap
		m.see(ch, seen)
	}
	if getOk, ok := seen.Method.(*wire.BasicGetOk); ok {
		m.got(ch, r, getOk, seen)
	}
}

func (m *Machine) applyReply(ch *channel, r *request, seen *Seen) {
	switch reply := seen.Method.(type) {
	case *wire.ChannelOpenOk:
		if ch.state == opening {
			ch.state = up
		}
	case *wire.QueueDeclareOk:
		if declare, ok := r.method.(*wire.QueueDeclare); ok && !declare.Passive {
			m.declared.declared(reply.Queue, declare, ch.actor)
			if declare.Queue == "" && r.step != nil && r.step.DeclareQueue != nil {
				m.names.Bind(r.step.DeclareQueue.Queue, reply.Queue)
			}
		}
	case *wire.BasicConsumeOk:
		if consume, ok := r.method.(*wire.BasicConsume); ok && consume.ConsumerTag == "" {
			ch.subscribe(reply.ConsumerTag, consume, r.step)
		}
		seen.consumer = ch.consumers[reply.ConsumerTag]
	case *wire.BasicCancelOk:
		seen.consumer = ch.consumers[reply.ConsumerTag]
	case *wire.BasicRecoverOk:
		ch.recovering = max(ch.recovering-1, 0)
	}
}
