package execute

import (
	"iter"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

// Beat is one performance of a step.
type Beat struct {
	Step *scenario.Step
	// Number is that of the step, from 1, or 0 for one that the scenario does not have.
	Number int
	// serial is that of the first message that the step publishes.
	serial int
}

// Beats yields the beats of a scenario in order.
func Beats(s *scenario.Scenario) iter.Seq[Beat] {
	return func(yield func(Beat) bool) {
		for _, beat := range firstBeats(s) {
			for range beat.times() {
				if !yield(beat) {
					return
				}
			}
		}
	}
}

// firstBeats returns one beat for each step.
func firstBeats(s *scenario.Scenario) []Beat {
	beats := make([]Beat, len(s.Steps))
	for i, serial := range s.Serials() {
		beats[i] = Beat{Step: &s.Steps[i], Number: i + 1, serial: serial}
	}
	return beats
}

func (b Beat) times() int {
	if b.Step.Publish != nil {
		return 1
	}
	return b.Step.Times()
}

// Perform does one beat of a lockstep scenario, and waits for its reply if it has one.
func (m *Machine) Perform(beat Beat) {
	m.beats++
	m.unfenced, m.covered, m.policies.refusal = nil, nil, ""
	m.perform(beat)
}

// Coverage tells apart the sets of deliveries that the last beat may have settled. It differs between two brokers
// if the beat's meaning depended on how they interleaved the deliveries to several consumers.
func (m *Machine) Coverage() []string { return m.covered }

// performAll does all beats of a step, at the step's times.
func (m *Machine) performAll(beat Beat) {
	for i := range beat.times() {
		if i > 0 && beat.Step.Every > 0 {
			m.sleep(m.scaled(beat.Step.Every))
		}
		m.perform(beat)
	}
}

func (m *Machine) perform(beat Beat) {
	if m.halted {
		return
	}
	step := beat.Step
	m.history.BeginStep(m.Now(), beat.Number, step.Verb())
	switch {
	case step.Publish != nil:
		m.publish(m.channelOf(step), beat)
	case step.Settlement() != nil:
		m.settle(m.channelOf(step), step)
	case step.Wait != nil:
		m.sleep(m.scaled(*step.Wait))
	case step.Connect != nil:
		m.actor(step.Actor()).configure(step.Connect, m.info.Profile.FrameMax)
		m.connect(m.actor(step.Actor()))
	case step.Disconnect != nil:
		m.disconnect(m.actor(step.Actor()), step.Disconnect.Abrupt)
	case step.OpenChannel != nil:
		m.openAfresh(m.channelOf(step))
	case step.AwaitConfirms != nil:
		m.awaitConfirms(m.channelOf(step), 1)
	case step.Send != nil:
		m.sendLiteral(step)
	case step.Crash != nil:
		m.reboot(history.Crashing, m.Crash)
	case step.Restart != nil:
		m.reboot(history.Stopping, m.Restart)
	case step.RaiseAlarm != nil || step.ClearAlarm != nil:
		m.alarm(step.RaiseAlarm != nil)
	case step.ChangesPolicy():
		m.changePolicy(step)
	case step.Expect != nil || step.Mark != nil || step.Await != nil || step.Measure != nil:
		m.observe(beat)
	default:
		m.request(m.channelOf(step), step.Method(), nil, step)
	}
}

func (m *Machine) channelOf(step *scenario.Step) *channel {
	return m.actor(step.Actor()).channel(step.ChannelNumber())
}

func (m *Machine) openAfresh(ch *channel) {
	if ch.state == down {
		ch.wantsConfirms = false
	}
	ch.literal = true
	m.open(ch)
}

// request rewrites and sends a step's method, and waits for the reply.
func (m *Machine) request(ch *channel, method wire.Method, content *wire.Content, step *scenario.Step) {
	if method.ID() == wire.IDChannelClose && ch.state != up {
		ch.wantsConfirms = false
		return
	}
	if !m.open(ch) {
		return
	}
	m.names.Method(method)
	if content != nil {
		m.names.Properties(&content.Properties)
	}
	if cancel, ok := method.(*wire.BasicCancel); ok && ch.tags[cancel.ConsumerTag] != "" {
		cancel.ConsumerTag = ch.tags[cancel.ConsumerTag]
	}
	mayOvertake := m.mayOvertake(step)
	switch m.await(ch, m.send(ch, method, content, step)).(type) {
	case *wire.QueueDeclareOk:
		if declare, ok := method.(*wire.QueueDeclare); ok && declare.Queue == "" {
			m.extendPolicies()
		}
	case *wire.BasicGetEmpty:
		if mayOvertake {
			m.call(ch, method, step)
		}
	}
}

// mayOvertake reports whether a script's get, which means to answer a message, is the first since a publish.
// A real quorum queue can serve that get ahead of the publish, and then has the message for a second one.
func (m *Machine) mayOvertake(step *scenario.Step) bool {
	if m.script == nil || step.Get == nil {
		return false
	}
	follows := m.script.published
	m.script.published = false
	return follows && step.Get.Answer != "" && !m.info.VirtualClock && m.Queue(step.Get.Queue).Type.Logged
}

func (m *Machine) publish(ch *channel, beat Beat) {
	step, p := beat.Step, beat.Step.Publish
	method := step.Method()
	m.names.Method(method)
	if m.script != nil {
		m.script.published = true
	}
	for i, times := 0, step.Times(); i < times && !m.halted; i++ {
		if i > 0 && step.Every > 0 {
			m.sleep(m.scaled(step.Every))
		}
		if p.Window > 0 {
			m.awaitConfirms(ch, p.Window)
		}
		if !m.open(ch) {
			return
		}
		content := p.Content(m.scenario.Pacing(), beat.serial+i, i+1)
		m.names.Properties(&content.Properties)
		m.send(ch, method, content, step)
		if p.Batch > 0 && ((i+1)%p.Batch == 0 || i+1 == times) {
			m.awaitConfirms(ch, 1)
		}
	}
}

func (m *Machine) settle(ch *channel, step *scenario.Step) {
	settle := step.Settlement()
	tag, ok := ch.held.choose(settle)
	if !ok || !m.open(ch) {
		return
	}
	if m.options.Watch && (settle.Multiple || settle.Tag != 0) {
		m.covered = ch.held.coverage(tag, settle.Multiple)
	}
	m.send(ch, step.SettleMethod(tag), nil, step)
}

func (m *Machine) sendLiteral(step *scenario.Step) {
	ch := m.channelOf(step)
	switch method := step.Send.Method.(type) {
	case nil:
		if m.open(ch) {
			ch.actor.conn.SendRaw(step.Send.Bytes, "bytes "+wire.FormatBody(step.Send.Bytes))
		}
	case *wire.ChannelOpen:
		ch.literal, ch.wantsConfirms = true, false
		if m.connect(ch.actor) && m.until(m.replyDeadline(), func() bool { return ch.state != closing }) {
			m.call(ch, method, step)
		}
	case *wire.ChannelCloseOk, *wire.ConnectionCloseOk:
		// The run has answered the close by itself.
	case *wire.ConnectionClose:
		m.disconnect(ch.actor, false)
	default:
		m.sendOrdinaryLiteral(ch, step)
	}
}

func (m *Machine) sendOrdinaryLiteral(ch *channel, step *scenario.Step) {
	method := CloneMethod(step.Send.Method)
	switch id := method.ID(); {
	case id == wire.IDHeartbeat || id.Class() == wire.IDConnectionClose.Class():
		if m.connect(ch.actor) {
			m.write(ch.actor.conn, wire.Command{Method: method})
		}
	case ch.literal && ch.state == down:
		// A captured client goes on sending until it hears of a close, and the broker ignores that.
	default:
		if tag := deliveryTag(method); tag != nil && ch.inbox != nil {
			*tag = ch.inbox.actualTag(*tag)
		}
		m.request(ch, method, step.Send.Content(), step)
	}
}

func deliveryTag(method wire.Method) *uint64 {
	switch m := method.(type) {
	case *wire.BasicAck:
		return &m.DeliveryTag
	case *wire.BasicNack:
		return &m.DeliveryTag
	case *wire.BasicReject:
		return &m.DeliveryTag
	case *wire.BasicDeliver:
		return &m.DeliveryTag
	case *wire.BasicGetOk:
		return &m.DeliveryTag
	}
	return nil
}
