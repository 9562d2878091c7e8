package tap

import (
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker"
	"github.com/conform/conform/internal/scenario/execute"
)

// model is a reference broker on which a script's actions are tried one at a time. It judges deliveries alone, since
// they are what races decide. It cannot undo a move, so it goes back by making a new broker and repeating the moves.
type model struct {
	script *Script
	core   *broker.Broker
	peers  map[int]*peer
	now    time.Duration
	// heard is what the broker sent during the current move. It is not collected while moves are repeated.
	heard     []heard
	repeating bool

	// streams has each consumer's expected deliveries, and reached how many of them have come.
	streams map[stream][]*entry
	reached map[stream]int
	// tags and names give what this broker made up for what the captured one did, and consumers the reverse.
	tags      map[tagOnLane]uint64
	names     map[string]string
	consumers map[string]string
}

type stream struct {
	lane
	consumer string
}

type tagOnLane struct {
	lane
	tag uint64
}

type heard struct {
	conn int
	wire.Command
}

// move is an action, or with none the firing of the next timer, and what came of it.
type move struct {
	action *entry
	at     time.Duration
	sent   []byte
	// came has the expectations that the move met.
	came []arrival
}

type arrival struct {
	want *entry
	got  wire.Command
}

// clash is a delivery that the capture does not have at that point. A body is nil if there is no such message.
type clash struct{ wanted, got []byte }

func newModel(script *Script) *model {
	m := &model{script: script, streams: map[stream][]*entry{}}
	for _, e := range script.entries {
		if e.isDelivery() {
			m.streams[e.stream()] = append(m.streams[e.stream()], e)
		}
	}
	return m
}

// repeat starts afresh, and makes moves that were made before.
func (m *model) repeat(moves []move) {
	m.core, m.peers, m.now = broker.New(broker.Config{Profile: m.script.Profile}), map[int]*peer{}, 0
	m.reached, m.tags, m.names, m.consumers = map[stream]int{}, map[tagOnLane]uint64{}, map[string]string{}, map[string]string{}
	// If the broker refuses them, the final replay says so.
	_ = m.core.Load(m.script.existing)
	m.repeating = true
	for _, each := range moves {
		m.perform(each)
		for _, a := range each.came {
			m.learn(a)
		}
	}
	m.repeating = false
}

func (m *model) nextTimer() (time.Duration, bool) { return m.core.NextTimer(broker.MessageClock) }

// try makes a move. After a clash the model must be put back with repeat.
func (m *model) try(action *entry) (move, *clash) {
	next := move{action: action}
	if action == nil {
		next.at, _ = m.nextTimer()
	} else {
		next.at, next.sent = m.timeFor(action), m.encode(action)
	}
	m.heard = m.heard[:0]
	m.perform(next)
	for _, h := range m.heard {
		want, wrong := m.match(h, action)
		if wrong != nil {
			return next, wrong
		}
		if want != nil {
			next.came = append(next.came, arrival{want, h.Command})
			m.learn(arrival{want, h.Command})
		}
	}
	return next, nil
}

// timeFor is the captured time, unless that would let the next timer fire first. The reference broker's timers are
// never late, so an action that beat a late one is taken early instead.
func (m *model) timeFor(action *entry) time.Duration {
	// Actions that crowd before a timer keep distinct times, so that the timers they set can have others between them.
	const room, shareOfRoom = 200 * time.Microsecond, 8
	at := max(action.step.At, m.now+time.Microsecond)
	if due, pending := m.nextTimer(); pending && at >= due {
		return max(due-room, m.now+min((due-m.now)/shareOfRoom, timeStep))
	}
	return at
}

func (m *model) perform(next move) {
	m.now = next.at
	m.core.AdvanceBoth(m.now)
	if action := next.action; action != nil {
		p := m.peers[action.lane.conn]
		if p == nil {
			p = &peer{model: m, number: action.lane.conn}
			p.conn, m.peers[p.number] = m.core.Accept(p, broker.Peer{Loopback: true}), p
		}
		if p.conn.Receive(next.sent); action.step.Disconnect != nil {
			p.conn.Lost()
		}
	}
	for due, pending := m.core.NextOfBoth(); pending && due <= m.now; due, pending = m.core.NextOfBoth() {
		m.core.AdvanceBoth(m.now)
	}
}

func (m *model) encode(action *entry) (data []byte) {
	add := func(channel uint16, method wire.Method, content *wire.Content) {
		data, _ = wire.AppendCommand(data, wire.Command{Channel: channel, Method: method, Content: content}, int(m.script.Profile.FrameMax))
	}
	switch step, channel := &action.step, action.lane.channel; {
	case step.Connect != nil:
		data = []byte(wire.ProtocolHeader)
		add(0, &wire.ConnectionStartOk{Mechanism: "PLAIN", Response: "\x00guest\x00guest"}, nil)
		add(0, &wire.ConnectionTuneOk{ChannelMax: m.script.Profile.ChannelMax, FrameMax: m.script.Profile.FrameMax}, nil)
		add(0, &wire.ConnectionOpen{VirtualHost: "/"}, nil)
	case step.OpenChannel != nil:
		if action.reopens {
			add(channel, &wire.ChannelCloseOk{}, nil)
		}
		add(channel, &wire.ChannelOpen{}, nil)
	case step.CloseChannel != nil:
		add(channel, step.Method(), nil)
	case step.Send != nil:
		add(channel, m.translate(action.lane, step.Send.Method), step.Send.Content())
	}
	return data
}

func (m *model) translate(at lane, method wire.Method) wire.Method {
	method = execute.CloneMethod(method)
	for _, argument := range wire.Arguments(method) {
		switch value := argument.Value.Interface().(type) {
		case string:
			if name, madeUp := m.names[value]; madeUp {
				argument.Value.SetString(name)
			}
		case uint64:
			if tag, known := m.tags[tagOnLane{at, value}]; known {
				argument.Value.SetUint(tag)
			}
		}
	}
	return method
}

// match finds the entry whose expectation a command meets, if it is one that matters here.
func (m *model) match(h heard, action *entry) (*entry, *clash) {
	switch got := h.Method.(type) {
	case *wire.BasicDeliver:
		return m.matchDelivery(h, got)
	case *wire.BasicGetOk, *wire.BasicGetEmpty, *wire.QueueDeclareOk, *wire.BasicConsumeOk:
		if action == nil || action.reply == nil {
			return nil, nil
		}
		if action.reply.Method.ID() != got.ID() || h.Content != nil && !action.describes(h.Command) {
			return nil, &clash{action.reply.Body, bodyOf(h.Content)}
		}
		return action, nil
	}
	return nil, nil
}

func (m *model) matchDelivery(h heard, got *wire.BasicDeliver) (*entry, *clash) {
	key := stream{lane{h.conn, h.Channel}, got.ConsumerTag}
	if captured, madeUp := m.consumers[got.ConsumerTag]; madeUp {
		key.consumer = captured
	}
	if rest := m.streams[key][m.reached[key]:]; len(rest) > 0 {
		if !rest[0].describes(h.Command) {
			return nil, &clash{rest[0].step.Expect.Body, h.Content.Body}
		}
		return rest[0], nil
	}
	// A consumer that is about to go may be sent more than it saw, but not what another got first-hand.
	for other, expected := range m.streams {
		rest := expected[m.reached[other]:]
		if len(rest) > 0 && !got.Redelivered && rest[0].describes(h.Command) {
			return nil, &clash{got: h.Content.Body}
		}
	}
	return nil, nil
}

// learn notes an arrival, and what the broker made up for it.
func (m *model) learn(a arrival) {
	want := a.want.expectation()
	switch got := a.got.Method.(type) {
	case *wire.QueueDeclareOk:
		m.alias(want.Method.(*wire.QueueDeclareOk).Queue, got.Queue)
	case *wire.BasicConsumeOk:
		captured := want.Method.(*wire.BasicConsumeOk).ConsumerTag
		m.alias(captured, got.ConsumerTag)
		m.consumers[got.ConsumerTag] = captured
	case *wire.BasicDeliver:
		m.reached[a.want.stream()]++
		m.tags[tagOnLane{a.want.lane, want.Method.(*wire.BasicDeliver).DeliveryTag}] = got.DeliveryTag
	case *wire.BasicGetOk:
		m.tags[tagOnLane{a.want.lane, want.Method.(*wire.BasicGetOk).DeliveryTag}] = got.DeliveryTag
	}
	if a.got.Content != nil && strings.HasPrefix(want.Properties.ReplyTo, execute.ReplyQueue+".") {
		m.alias(want.Properties.ReplyTo, a.got.Content.ReplyTo)
	}
}

func (m *model) alias(captured, actual string) {
	if captured != actual {
		m.names[captured] = actual
	}
}

func bodyOf(content *wire.Content) []byte {
	if content == nil {
		return nil
	}
	return content.Body
}

// peer is the client's end of a connection to the model. It takes all bytes at once.
type peer struct {
	model     *model
	number    int
	conn      *broker.Conn
	splitter  wire.Splitter
	assembler wire.Assembler
}

func (p *peer) Write(data []byte) {
	if p.model.repeating {
		return
	}
	p.splitter.Feed(data)
	for frame, ok, _ := p.splitter.Next(); ok; frame, ok, _ = p.splitter.Next() {
		if command, complete, _ := p.assembler.Add(frame); complete {
			p.model.heard = append(p.model.heard, heard{p.number, command})
		}
	}
}

func (*peer) Backlog() int   { return 0 }
func (*peer) Close()         {}
func (*peer) Abort()         {}
func (*peer) PauseReading()  {}
func (*peer) ResumeReading() {}
