package execute

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/conform/conform/internal/amqp/policy"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/target"
)

// Rehearse performs the steps of a generated lockstep scenario on a stage, for as long as goOn holds after each beat.
// It makes the broker do what a run would, in a fraction of the time: it records and judges nothing, and keeps the
// scenario's own names.
func Rehearse(stage target.Stage, rules *profile.Profile, s *scenario.Scenario, goOn func(step int) bool) {
	r := rehearsal{Stage: stage}
	for _, p := range s.Existing.Policies {
		// A policy that the broker refuses changes nothing, which is all that matters here.
		_ = r.SetPolicy(policy.Portable(rules, p))
	}
	for i := range s.Steps {
		step := &s.Steps[i]
		for range (Beat{Step: step}).times() {
			if r.perform(step); !goOn(i) {
				return
			}
		}
	}
}

type rehearsal struct {
	target.Stage
	players []*player
	beats   int
	// properties are those of the message that is being published.
	properties wire.Properties
}

// player is an actor in a rehearsal.
type player struct {
	*rehearsal
	name     string
	frameMax uint32
	// line is nil while it has no connection.
	line     target.Line
	channels []*channel
	// step is the one that it is sending, and cutOff means that the broker has closed the connection meanwhile.
	step   *scenario.Step
	cutOff bool
}

func (r *rehearsal) player(name string) *player {
	at := slices.IndexFunc(r.players, func(p *player) bool { return p.name == name })
	if at < 0 {
		at, r.players = len(r.players), append(r.players, &player{rehearsal: r, name: name})
	}
	return r.players[at]
}

func (r *rehearsal) perform(step *scenario.Step) {
	r.beats++
	switch {
	case step.Wait != nil:
		r.Pass(*step.Wait)
	case step.SetPolicy != nil:
		_ = r.SetPolicy(step.SetPolicy.Policy)
	case step.ClearPolicy != nil:
		r.ClearPolicy(step.ClearPolicy.Name, step.ClearPolicy.Operator)
	case step.Crash != nil, step.Restart != nil:
		r.Reboot(step.Crash != nil)
		for _, p := range r.players {
			p.forget()
		}
	default:
		r.player(step.Actor()).perform(step)
	}
}

func (p *player) perform(step *scenario.Step) {
	p.step = step
	switch ch := p.channel(step.ChannelNumber()); {
	case step.Connect != nil:
		p.frameMax = step.Connect.FrameMax
	case step.Disconnect != nil:
		p.hangUp(step.Disconnect.Abrupt)
		for _, ch := range p.channels {
			ch.wantsConfirms = false
		}
	case step.Publish != nil:
		p.publish(ch, step)
	case step.Settlement() != nil:
		if tag, ok := ch.held.choose(step.Settlement()); ok {
			p.open(ch)
			p.send(ch, step.SettleMethod(tag))
		}
	case step.CloseChannel != nil && ch.state != up:
		ch.wantsConfirms = false
	default:
		p.open(ch)
		p.request(ch, step)
	}
}

func (p *player) request(ch *channel, step *scenario.Step) {
	switch method := step.Method().(type) {
	case *wire.BasicPublish:
		p.line.Publish(ch.number, method, &step.Send.Properties, nil, 1)
		p.answerCloses()
	case *wire.QueueDeclare:
		method.Queue = step.DeclareQueue.Queue
		p.send(ch, method)
	case *wire.BasicCancel:
		if tag := ch.tags[method.ConsumerTag]; tag != "" {
			method.ConsumerTag = tag
		}
		p.send(ch, method)
	default:
		p.send(ch, method)
	}
}

// anyBody stands for every body, since only its length matters to a broker.
var anyBody = bytes.Repeat([]byte{'m'}, 1<<16)

func (p *player) publish(ch *channel, step *scenario.Step) {
	const shortestBody = 3
	message, left := step.Publish, step.Times()
	method := wire.BasicPublish{Exchange: message.Exchange, RoutingKey: message.Key, Mandatory: message.Mandatory}
	body := anyBody[:min(max(message.Size, shortestBody), len(anyBody))]
	if p.properties = message.Properties; message.Empty {
		body, p.properties.MessageID = nil, "m"
	}
	for left > 0 {
		burst := min(left, cmp.Or(message.Window, left), cmp.Or(message.Batch, left))
		p.open(ch)
		p.line.Publish(ch.number, &method, &p.properties, body, burst)
		p.answerCloses()
		left -= burst
	}
}

func (p *player) channel(number uint16) *channel {
	at := slices.IndexFunc(p.channels, func(ch *channel) bool { return ch.number == number })
	if at < 0 {
		at, p.channels = len(p.channels), append(p.channels, &channel{number: number})
	}
	return p.channels[at]
}

func (p *player) open(ch *channel) {
	if p.line == nil {
		p.line = p.Connect(p.frameMax, p.hear)
	}
	if ch.state == down {
		if p.send(ch, &wire.ChannelOpen{}); ch.wantsConfirms {
			p.send(ch, &wire.ConfirmSelect{})
		}
	}
}

func (p *player) send(ch *channel, method wire.Method) {
	ch.sent(method, p.step)
	p.line.Send(ch.number, method)
	p.answerCloses()
}

func (p *player) answerCloses() {
	if p.cutOff {
		p.hangUp(false)
	}
	for _, ch := range p.channels {
		if ch.state == closing {
			ch.forget()
			p.line.Send(ch.number, &wire.ChannelCloseOk{})
		}
	}
}

func (p *player) hangUp(abruptly bool) {
	if p.line != nil {
		p.line.End(abruptly)
	}
	p.forget()
}

func (p *player) forget() {
	p.line, p.cutOff = nil, false
	for _, ch := range p.channels {
		ch.forget()
	}
}

func (p *player) hear(number uint16, method wire.Method) {
	if number == 0 {
		p.cutOff = true
		return
	}
	switch ch := p.channel(number); m := method.(type) {
	case *wire.BasicDeliver:
		if c := ch.consumers[m.ConsumerTag]; c != nil && !c.noAck {
			ch.held.deliveries = append(ch.held.deliveries, delivery{tag: m.DeliveryTag, consumer: c, beat: p.beats})
		}
	case *wire.BasicGetOk:
		if !p.step.Get.NoAck {
			ch.held.deliveries = append(ch.held.deliveries, delivery{tag: m.DeliveryTag, beat: p.beats})
		}
	case *wire.BasicConsumeOk:
		if consume := p.step.Consume; consume.ServerNamed {
			ch.subscribe(m.ConsumerTag, &wire.BasicConsume{NoAck: consume.NoAck}, p.step)
		}
	case *wire.ChannelOpenOk:
		ch.state = up
	case *wire.ChannelCloseOk:
		ch.forget()
	case *wire.ChannelClose:
		ch.state = closing
	}
}
