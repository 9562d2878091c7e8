package survey

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target"
)

const (
	deadLetterExchange = "x-dead-letter-exchange"
	deadLetterKey      = "x-dead-letter-routing-key"
	alternateExchange  = "alternate-exchange"
	// roundTripExchange is what cases declare passively when they want no more than an answer.
	roundTripExchange = "amq.direct"
	replyQueue        = "amq.rabbitmq.reply-to"
)

// Open implements [target.Target]. The fitting happens below the client, so histories and the reference broker know
// nothing of it.
func (s *Survey) Open(ctx context.Context, setup target.Setup) (target.Session, error) {
	session, err := s.broker.Open(ctx, setup)
	if err != nil || s.queueType == "" && s.standIn == "" {
		return session, err
	}
	return fittedSession{session, s}, nil
}

type fittedSession struct {
	target.Session
	survey *Survey
}

func (s fittedSession) Dial(receiver target.Receiver) (target.Link, error) {
	l := &fittedLink{Receiver: receiver, queueType: s.survey.queueType, standIn: s.survey.standIn, channels: map[uint16]*declares{}}
	var err error
	if l.Link, err = s.Session.Dial(l); err != nil {
		return nil, err
	}
	return l, nil
}

func (s fittedSession) SetPolicy(p topology.Policy) error {
	if s.survey.standIn != "" {
		l := fittedLink{standIn: s.survey.standIn}
		p.Definition = l.fitArgument(l.fitArgument(p.Definition, "dead-letter-exchange"), alternateExchange)
	}
	return s.Session.SetPolicy(p)
}

// fittedLink stands on both sides of a socket.
type fittedLink struct {
	target.Link
	target.Receiver
	queueType, standIn string
	incoming           stream
	channels           map[uint16]*declares
}

// declares follows one channel's queue declares. Each new queue is bound to the stand-in by its name, and the client
// hears of the queue only once that is done.
type declares struct {
	unanswered []awaited
	held       []byte
}

type awaited uint8

const (
	openOk awaited = iota
	declareOk
	declareAndBindOk
	// namingOk is the answer to a declare without a name, which can be bound only then.
	namingOk
)

// String passes on the receiver's name, by which faults pick their links.
func (l *fittedLink) String() string { return target.NameOf(l.Receiver) }

func (l *fittedLink) channel(number uint16) *declares {
	if l.channels[number] == nil {
		l.channels[number] = new(declares)
	}
	return l.channels[number]
}

func (l *fittedLink) Write(data []byte) {
	frames := wholeFrames(data)
	if frames == nil {
		l.Link.Write(data)
		return
	}
	out := make([]byte, 0, len(data))
	for _, frame := range frames {
		methods := l.fitRequest(frame.Channel, methodIn(frame))
		if methods == nil {
			out = append(out, frame.Raw...)
		}
		for _, method := range methods {
			// What was decoded can be encoded.
			out, _ = wire.AppendMethod(out, frame.Channel, method)
		}
	}
	l.Link.Write(out)
}

// fitRequest returns what is sent in place of a method, or nil if it goes as it is.
func (l *fittedLink) fitRequest(channel uint16, method wire.Method) []wire.Method {
	if declare, ok := method.(*wire.QueueDeclare); ok {
		return l.fitDeclare(channel, declare)
	}
	if l.standIn == "" {
		return nil
	}
	switch m := method.(type) {
	case *wire.ChannelOpen:
		l.channel(channel).await(openOk)
	case *wire.BasicPublish:
		if m.Exchange == "" && !strings.HasPrefix(m.RoutingKey, replyQueue) {
			m.Exchange = l.standIn
			return []wire.Method{m}
		}
	case *wire.ExchangeDeclare:
		if m.Passive && m.Exchange == roundTripExchange {
			m.Exchange = l.standIn
		}
		m.Arguments = l.fitArgument(m.Arguments, alternateExchange)
		return []wire.Method{m}
	}
	return nil
}

func (l *fittedLink) fitDeclare(channel uint16, m *wire.QueueDeclare) []wire.Method {
	if _, named := m.Arguments.Get(queueTypeArgument); !named && !m.Passive && l.queueType != "" {
		m.Arguments = m.Arguments.With(queueTypeArgument, l.queueType)
	}
	if l.standIn == "" {
		return []wire.Method{m}
	}
	methods, reply := []wire.Method{m}, declareOk
	m.Arguments = l.fitArgument(m.Arguments, deadLetterExchange)
	switch {
	case m.Passive:
	case m.Queue == "" && !m.NoWait:
		reply = namingOk
	default:
		// An empty name and key both stand for the queue just declared.
		methods, reply = append(methods, l.bind(m.Queue, m.NoWait)), declareAndBindOk
	}
	if !m.NoWait {
		l.channel(channel).await(reply)
	}
	return methods
}

func (l *fittedLink) bind(queue string, noWait bool) *wire.QueueBind {
	return &wire.QueueBind{Queue: queue, Exchange: l.standIn, RoutingKey: queue, NoWait: noWait}
}

func (l *fittedLink) fitArgument(arguments wire.Table, key string) wire.Table {
	if exchange, ok := wire.Lookup[string](arguments, key); ok && exchange == "" {
		return arguments.With(key, l.standIn)
	}
	return arguments
}

func (l *fittedLink) Receive(at time.Duration, data []byte) {
	if l.standIn == "" {
		l.Receiver.Receive(at, data)
		return
	}
	var out []byte
	rest := l.incoming.feed(data, func(frame wire.Frame) {
		if raw := l.restore(frame); frame.Type == wire.FrameMethod {
			out = append(out, l.pass(frame, raw)...)
		} else {
			out = append(out, raw...)
		}
	})
	if out = append(out, rest...); len(out) > 0 {
		l.Receiver.Receive(at, out)
	}
}

func (d *declares) await(reply awaited) { d.unanswered = append(d.unanswered, reply) }

// pass returns what the client gets for a method frame.
func (l *fittedLink) pass(frame wire.Frame, raw []byte) []byte {
	d := l.channel(frame.Channel)
	switch id, _ := frame.MethodID(); {
	case id == wire.IDChannelOpenOk:
		// What was asked of the channel before it closed is never answered.
		d.unanswered = d.unanswered[slices.Index(d.unanswered, openOk)+1:]
	case id == wire.IDQueueDeclareOk && len(d.unanswered) > 0:
		reply := d.unanswered[0]
		if named, ok := methodIn(frame).(*wire.QueueDeclareOk); ok && reply == namingOk {
			bind, _ := wire.AppendMethod(nil, frame.Channel, l.bind(named.Queue, false))
			l.Link.Write(bind)
		}
		if d.unanswered = d.unanswered[1:]; reply == declareAndBindOk || reply == namingOk {
			d.held = bytes.Clone(raw)
			return nil
		}
	case id == wire.IDQueueBindOk && d.held != nil:
		raw, d.held = d.held, nil
	case id == wire.IDChannelClose:
		raw, d.held = append(d.held, raw...), nil
	}
	return raw
}

// restore gives a frame with the default exchange wherever it names the stand-in.
func (l *fittedLink) restore(frame wire.Frame) []byte {
	if frame.Type == wire.FrameBody || !bytes.Contains(frame.Payload, []byte(l.standIn)) {
		return frame.Raw
	}
	method := methodIn(frame)
	switch m := method.(type) {
	case *wire.BasicDeliver:
		m.Exchange = ""
	case *wire.BasicGetOk:
		m.Exchange = ""
	case *wire.BasicReturn:
		m.Exchange = ""
	case nil:
		return l.restoreHeader(frame)
	}
	raw, _ := wire.AppendMethod(nil, frame.Channel, method)
	return raw
}

func (l *fittedLink) restoreHeader(frame wire.Frame) []byte {
	var properties wire.Properties
	header, err := wire.ParseHeader(frame.Payload)
	if frame.Type != wire.FrameHeader || err != nil || wire.ParseProperties(header.RawProperties, &properties) != nil {
		return frame.Raw
	}
	l.restoreValue(properties.Headers)
	header.RawProperties, _ = wire.AppendProperties(nil, &properties)
	return wire.AppendHeader(nil, frame.Channel, header)
}

// restoreValue changes tables and arrays in place.
func (l *fittedLink) restoreValue(value any) any {
	switch v := value.(type) {
	case string:
		if v == l.standIn {
			return ""
		}
	case wire.Array:
		for i := range v {
			v[i] = l.restoreValue(v[i])
		}
	case wire.Table:
		for i := range v {
			v[i].Value = l.restoreValue(v[i].Value)
		}
	}
	return value
}
