package harness

import (
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/gate/appcheck"
	"github.com/conform/conform/internal/gate/protocol"
	"github.com/conform/conform/internal/gate/wirecheck"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/target/fault"
)

// socket stands between one TCP connection of the library and the broker. The judges see the library's side of it.
type socket struct {
	stage  *stage
	front  *front
	number int
	conn   *net.TCPConn
	writer writer
	judge  *wirecheck.Judge
	record *appcheck.Socket

	// link leads to the broker, and applies the faults.
	link *fault.Link
	// received counts the client's bytes, and inbox holds its commands until the broker may have them.
	received int
	greeted  bool
	inbox    []wire.Command
	outbox   outbox
	// held are the frames on their way to the client.
	held    []wire.Frame
	wroteAt time.Duration
	// closing holds the channels, 0 included, whose last frame from the server is already on its way.
	closing map[uint16]bool
	// cause is the method that the broker's next close should name.
	cause wire.MethodID
	// confirmed holds the publishes that a step has confirmed.
	confirmed map[confirmKey]bool

	// proceed lets the reader read once more. A clogged socket withholds it.
	proceed               chan struct{}
	muted, clogged, ended bool
	// gaveUp means that the client has sent connection.close.
	gaveUp bool
}

// maxDials ends a step in which the library connects again and again.
const maxDials = 6

func (st *stage) accept(f *front, conn *net.TCPConn) {
	h := st.app.Handle(f.name)
	// Some other program may still be calling a port that it once had.
	if h == nil || h.Made && !h.Recovers() {
		conn.Close()
		return
	}
	if f.dials++; st.server.faults.InForce() || f.holding {
		f.dials = 0
	} else if f.dials > maxDials {
		conn.Close()
		st.judged(appcheck.NeverRecovered(fmt.Sprintf("%d attempts in a row, none of which it completed", maxDials)))
		return
	}
	s := &socket{stage: st, front: f, conn: conn, number: st.history.AddConn(st.now(), f.name), closing: map[uint16]bool{}, confirmed: map[confirmKey]bool{}}
	s.proceed = make(chan struct{}, 1)
	s.judge, s.record = wirecheck.New(s), st.app.Accepted(h)
	s.link = st.server.connect(&s.outbox)
	f.socket, f.blocked, st.sockets = s, false, append(st.sockets, s)
	st.stir()
	go s.read()
}

func (s *socket) read() {
	for {
		buffer := make([]byte, 16<<10)
		n, err := s.conn.Read(buffer)
		if !s.stage.post(func() { s.receive(buffer[:n], err) }) || err != nil {
			return
		}
		select {
		case <-s.proceed:
		case <-s.stage.ctx.Done():
		}
	}
}

func (s *socket) readOn() {
	s.clogged = false
	select {
	case s.proceed <- struct{}{}:
	default:
	}
}

func (s *socket) receive(data []byte, err error) {
	if !s.clogged {
		s.readOn()
	}
	switch st := s.stage; {
	case s.ended:
	case err == nil:
		s.received += len(data)
		s.judge.FromClient(st.now(), data)
	default:
		s.feedBroker()
		st.note(history.Closed, s.number, "the library closed its socket")
		s.record.HungUp()
		if st.scenario.Gate.DemandCloseOk {
			for _, unanswered := range s.judge.Unanswered() {
				s.Found(unanswered)
			}
		}
		s.end(false)
	}
}

// ClientSent is for the wire judge.
func (s *socket) ClientSent(command wire.Command) {
	s.log(history.Sent, command)
	s.record.ClientSent(command)
	s.inbox, s.gaveUp = append(s.inbox, command), s.gaveUp || command.Method.ID() == wire.IDConnectionClose
}

// ServerSent is for the wire judge.
func (s *socket) ServerSent(command wire.Command) {
	s.log(history.Received, command)
	s.record.ServerSent(command)
}

// Found is for the wire judge.
func (s *socket) Found(found wirecheck.Finding) {
	r := violated
	if found.Warning {
		r = harmless
	}
	s.stage.find(r, appcheck.Finding{Check: found.Check, Message: found.Message, Warning: found.Warning})
}

func (s *socket) log(kind history.Kind, command wire.Command) {
	command.Method = wire.Redacted(command.Method)
	s.stage.history.Add(history.Event{At: s.stage.now(), Kind: kind, Conn: s.number, Command: command})
	if command.Method.ID() != wire.IDHeartbeat {
		s.stage.stir()
	}
}

// feedBroker reports whether there was anything to give it.
func (s *socket) feedBroker() (fed bool) {
	if !s.greeted && s.received >= len(wire.ProtocolHeader) {
		s.greeted, fed = true, true
		s.link.Receive([]byte(wire.ProtocolHeader))
	}
	for len(s.inbox) > 0 && !s.front.blocked && !s.ended {
		command := s.inbox[0]
		s.inbox, fed = s.inbox[1:], true
		s.refuse(command)
		command.Method = s.withoutOffsets(command.Method)
		// What was decoded can be encoded.
		if data, _ := wire.AppendCommand(nil, command, int(s.judge.Agreed().FrameMax)); !s.ended {
			s.link.Receive(data)
		}
	}
	return fed
}

// refuse carries out a refusal that waits for the command. The broker then discards the command, unless it is a close.
func (s *socket) refuse(command wire.Command) {
	id := command.Method.ID()
	at := slices.IndexFunc(s.front.refusals, func(r *scenario.Server) bool {
		h := s.stage.app.Handle(r.On)
		return r.Method == id.String() && h != nil && (h.IsConnection() || h.Number() == command.Channel)
	})
	if at < 0 {
		return
	}
	refusal := s.front.refusals[at]
	s.front.dials = 0
	s.front.refusals = slices.Delete(s.front.refusals, at, at+1)
	if refusal.Code == 0 {
		s.sever(false)
		return
	}
	s.collect()
	s.cause = id
	s.disturb(s.stage.app.Handle(refusal.On), refusal)
	s.collect()
	s.cause = 0
}

// disturb applies the fault that a step is.
func (s *socket) disturb(h *appcheck.Handle, step *scenario.Server) {
	spec := fault.Spec{Do: step.Fault(h.IsConnection()), Code: step.Code, Text: step.Text}
	if !h.IsConnection() {
		if spec.Channel = h.Number(); spec.Channel == 0 {
			return
		}
	}
	if spec.Do == fault.CancelConsumer {
		tags := h.Consumers()
		if len(tags) == 0 {
			return
		}
		spec.Consumer = tags[step.Pick%len(tags)]
		s.record.Announcing(protocol.Cancel)
	}
	s.link.Apply(spec)
}

// collect takes the broker's frames, with the changes that the scenario asks for.
func (s *socket) collect() {
	s.stage.server.catchUp(s.stage.now())
	settings := s.stage.scenario.Gate
	for frame, ok, _ := s.outbox.Next(); ok; frame, ok, _ = s.outbox.Next() {
		if frame.Type != wire.FrameMethod {
			s.held = append(s.held, wire.Frame{Type: frame.Type, Channel: frame.Channel, Raw: slices.Clone(frame.Raw)})
			continue
		}
		method, _ := wire.ParseMethod(frame.Payload) // the reference broker wrote it
		switch m := method.(type) {
		case *wire.BasicAck, *wire.BasicNack:
			if settings.ManualConfirms {
				continue
			}
		case *wire.ConnectionStart:
			m.ServerProperties = append(m.ServerProperties, settings.ServerProperties...)
		case *wire.ConnectionClose:
			s.nameCause(m)
		case *wire.ChannelClose:
			s.nameCause((*wire.ConnectionClose)(m))
		}
		s.addOffsets(method)
		s.inject(frame.Channel, method)
	}
}

func (s *socket) nameCause(closed *wire.ConnectionClose) {
	if s.cause != 0 {
		closed.ClassID, closed.MethodID = s.cause.Class(), s.cause.Index()
	}
}

// inject puts a method on its way to the client.
func (s *socket) inject(channel uint16, method wire.Method) {
	switch method.ID() {
	case wire.IDConnectionClose, wire.IDConnectionCloseOk, wire.IDChannelClose, wire.IDChannelCloseOk:
		s.closing[channel] = true
	case wire.IDChannelOpenOk:
		delete(s.closing, channel)
	}
	raw, err := wire.AppendMethod(nil, channel, method)
	if err != nil {
		s.stage.unable = err
	}
	s.held = append(s.held, wire.Frame{Type: wire.FrameMethod, Channel: channel, Raw: raw})
}

// flush sends whatever is not to be held.
func (s *socket) flush() {
	s.collect()
	if s.muted {
		return
	}
	if interval := time.Duration(s.judge.Agreed().Heartbeat) * time.Second; interval > 0 && s.stage.now()-s.wroteAt > interval/2 {
		s.heartbeat()
	}
	var frames []wire.Frame
	if !s.front.holding {
		frames, s.held = s.held, nil
	}
	if s.transmit(frames); !s.ended && s.outbox.closed && len(s.held) == 0 {
		s.stage.note(history.Lost, s.number, "the server closed the socket")
		s.record.Ended()
		s.end(false)
	}
}

// heartbeat passes what is held, and counts towards no cut.
func (s *socket) heartbeat() {
	data := wire.AppendFrame(nil, wire.FrameHeartbeat, 0, nil)
	s.wroteAt = s.stage.now()
	s.judge.FromServer(s.wroteAt, data)
	s.later(false, func() { s.writePieces([][]byte{data}) })
}

// transmit writes frames in one go, as far as a cut allows.
func (s *socket) transmit(frames []wire.Frame) {
	cut := s.front.cut
	var parts [][]byte
	for _, frame := range frames {
		if cut != nil && cut.Frames == 0 {
			parts, cut.Bytes = append(parts, frame.Raw[:min(cut.Bytes, len(frame.Raw)-1)]), 0
			break
		}
		if parts = append(parts, frame.Raw); cut != nil {
			cut.Frames--
		}
	}
	if data := slices.Concat(parts...); len(data) > 0 {
		s.judge.FromServer(s.stage.now(), data)
		s.wroteAt = s.stage.now()
		pieces := split(data, parts, s.stage.scenario.Gate.Split)
		s.later(true, func() { s.writePieces(pieces) })
	}
	if cut != nil && cut.Frames == 0 && cut.Bytes == 0 {
		s.front.cut = nil
		s.sever(cut.Fault(true) == fault.Reset)
		if cut.Do == scenario.ServerForget {
			s.stage.forget()
		}
	}
}

// sever ends the socket with no close handshake.
func (s *socket) sever(reset bool) {
	how := "the server cut the socket"
	if reset {
		how = "the server reset the socket"
	}
	if !s.stage.app.AllSettled() {
		s.stage.mark("socket ended during a call")
	}
	s.stage.note(history.Lost, s.number, how)
	s.record.Cut()
	s.end(reset)
}

// end goes on reading after an orderly end, since unread input would turn that into a reset.
func (s *socket) end(reset bool) {
	s.ended, s.held, s.inbox = true, nil, nil
	s.judge.Abandon()
	s.readOn()
	s.link.Lost()
	s.stage.stir()
	s.later(true, func() {
		if !reset {
			_ = s.conn.CloseWrite() // the client may be gone
		} else if s.conn.SetLinger(0) == nil {
			s.conn.Close()
		}
	})
}
