package appcheck

import (
	"net/url"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/gate/protocol"
	"github.com/conform/conform/internal/gate/wirecheck"
)

// Socket is one TCP connection of a connection handle.
type Socket struct {
	judge  *Judge
	handle *Handle
	// control is channel 0, and channels holds the latest life of every other number.
	control  channel
	channels map[uint16]*channel
	agreed   wire.ConnectionTuneOk
	// capabilities are those that the client announced.
	capabilities wire.Table

	open, blocked bool
	// notices counts each connection.blocked and connection.unblocked, and noticesRead those that the library has shown it knows.
	notices, noticesRead int
	// channelCloses are those that the server has sent.
	channelCloses []*wire.ConnectionClose
	// closedWith is the server's connection.close, and closed means that it has answered the client's.
	closedWith *wire.ConnectionClose
	closed     bool
	// ended means that no more bytes will reach the client, and cut that the server did this without warning.
	ended, cut bool
	// impatient means that the client ended it during its own close, ahead of the reply.
	impatient bool
	// silent means that the server sends nothing more that makes sense.
	silent bool
}

// channel is one life of a channel number.
type channel struct {
	socket *Socket
	number uint16
	// handle is nil for a channel that the library opened for itself.
	handle     *Handle
	requests   []request
	closed     bool
	closedWith *wire.ConnectionClose

	confirming, transactional bool
	// prefetch holds the limit for each consumer, and then that for the channel.
	prefetch  [2]uint16
	publishes []*publish
	consumers []*consumer
	// inherited gives the calls behind the consumers of the channel's earlier lives, by tag.
	inherited map[string]*call
}

// request awaits its reply. Its call is nil if the library made it unasked.
type request struct {
	method wire.Method
	call   *call
	// prefetch is the limit for each consumer when it was sent.
	prefetch uint16
}

// Accepted records a new socket of the connection.
func (l *Judge) Accepted(connection *Handle) *Socket {
	s := &Socket{judge: l, handle: connection, channels: map[uint16]*channel{}}
	s.control = channel{socket: s, handle: connection}
	connection.socket = s
	return s
}

func (s *Socket) dead() bool { return s.ended || s.closed || s.silent || s.closedWith != nil }

// mayBeBlocked reports whether the connection is blocked, for all that the library has shown it knows.
func (s *Socket) mayBeBlocked() bool { return s.blocked || s.noticesRead < s.notices }

// Silence records that the server will send nothing more, so that the client may give up.
func (s *Socket) Silence() {
	s.dying()
	s.cut, s.silent = true, true
}

// Cut records that the server ended the socket outside a close handshake.
func (s *Socket) Cut() {
	s.cut = true
	s.Ended()
}

// Ended records the end of the socket.
func (s *Socket) Ended() {
	if !s.dead() {
		s.dying()
	}
	s.ended = true
}

// HungUp records that the client ended the socket first.
func (s *Socket) HungUp() {
	if s.impatient = !s.dead() && s.handle.closing; !s.dead() && !s.handle.closing {
		s.gaveUp("it closed the socket")
	}
	s.Ended()
}

func (s *Socket) gaveUp(how string) {
	if s.handle.recovering() && !s.handle.recovery.announced {
		return // the library may try again
	}
	finding := Finding{Check: ConnectionSurvives, Message: "the library gave up a sound connection", Got: how}
	if s.handle.provoked {
		finding.Message, finding.Warning = "the library gave up the whole connection over a value that it had to refuse", true
		s.cut = true
	}
	s.judge.report(finding)
}

// ClientSent records a command from the client.
func (s *Socket) ClientSent(command wire.Command) {
	ch, id := s.channels[command.Channel], command.Method.ID()
	switch {
	case command.Channel == 0:
		ch = &s.control
	case id == wire.IDChannelOpen:
		ch = &channel{socket: s, number: command.Channel, handle: ch.reopened()}
		s.channels[ch.number] = ch
	case ch == nil:
		return // for the wire judge
	}
	c := s.match(ch, command)
	if c == nil {
		s.judgeUnasked(ch, command)
	} else {
		s.judge.compareRequest(c, ch, command)
	}
	if wirecheck.AwaitsReply(command.Method) || id == wire.IDConnectionStartOk {
		ch.requests = append(ch.requests, request{command.Method, c, ch.prefetch[0]})
	}
	ch.clientSent(command, c)
}

// match finds the call that a command belongs to.
func (s *Socket) match(ch *channel, command wire.Command) *call {
	id, name := command.Method.ID(), command.Method.ID().String()
	switch id {
	case wire.IDConnectionStartOk, wire.IDConnectionOpen, wire.IDConfirmSelect:
		return s.judge.opening(ch.handle)
	case wire.IDChannelOpen:
		return s.bind(ch)
	}
	candidates := s.judge.unsent(func(c *call) bool { return c.on == ch.handle && c.Call == name })
	// Overlapping calls may reach the wire in any order.
	for _, c := range candidates {
		if !requestDifference(c, command).Matters() {
			return c
		}
	}
	for _, c := range candidates {
		if !c.failed && (!c.wasDead || !c.settled) && !s.handle.recovering() {
			return c
		}
	}
	return nil
}

func (l *Judge) opening(h *Handle) *call {
	if i := slices.IndexFunc(l.calls, func(c *call) bool { return c.subject == h && c.As != "" && !c.settled }); i >= 0 {
		return l.calls[i]
	}
	return nil
}

func (l *Judge) unsent(match func(*call) bool) []*call {
	return slices.DeleteFunc(slices.Clone(l.calls), func(c *call) bool { return c.sent || !match(c) })
}

// reopened returns the handle that lives on when the channel's number is opened again, if there is one.
func (ch *channel) reopened() *Handle {
	if ch == nil || ch.closedWith == nil || ch.handle == nil || ch.handle.closing || !ch.socket.judge.style.Has(protocol.ReopensChannels) {
		return nil
	}
	return ch.handle
}

// bind gives a channel that has just been opened its handle.
func (s *Socket) bind(ch *channel) (opener *call) {
	if ch.handle != nil {
		// The application was told of the close, and knows that its deliveries went with it.
		ch.handle.unsettled = nil
	} else if ch.handle = s.orphan(ch.number); ch.handle != nil {
		ch.inherit(ch.handle.channel)
	} else if opening := s.judge.unsent(func(c *call) bool { return c.on == s.handle && c.Call == "channel.open" && !c.settled }); len(opening) > 0 {
		opener, ch.handle = opening[0], opening[0].subject
	} else {
		return nil
	}
	ch.handle.channel = ch
	return opener
}

func requestDifference(c *call, command wire.Command) *protocol.Difference {
	asked := c.Args.Without("outcome", "message")
	queue, _ := asked.Get("queue")
	switch {
	case command.Method.ID() == wire.IDConnectionOpen:
		asked = wire.NewTable("virtual-host", vhostOf(c.Args))
	case c.As != "" || c.closes():
		return nil
	case c.Call == "queue.declare" && c.on.Connection.recovery != nil && queue == "":
		// A library may make up the name itself, so that a recovery can keep it.
		asked = asked.Without("queue")
	case c.flag("passive"):
		asked = asked.Without("type", "durable", "exclusive", "auto-delete", "internal", "arguments")
	}
	return protocol.CompareFields(asked, protocol.Fields(command))
}

func vhostOf(args wire.Table) string {
	address, _ := wire.Lookup[string](args, "url")
	parsed, _ := url.Parse(address) // the examiner wrote it
	return strings.TrimPrefix(parsed.Path, "/")
}

func (l *Judge) compareRequest(c *call, ch *channel, command wire.Command) {
	c.sent = true
	if Settles(c.Call) && c.delivery.channel != ch {
		l.report(Finding{
			Check: checkName(DeadHandleSilent, c.Call), Message: "a delivery was settled on a later channel than the one that it came on, where its tag means another message or none",
			Sent: c.description, Want: "nothing on the wire", Got: command.String(),
		})
	} else if difference := requestDifference(c, command); difference != nil {
		finding := differs(checkName(RequestAsAsked, c.Call), "the wire does not say what the application asked", c.description, difference)
		if c.demand == impossible {
			finding.Message, finding.Want = "a value out of range was altered instead of refused", "an error"
			finding.Limit = !slices.Contains([]string{"queue", "exchange", "routing-key"}, difference.Field) // another name sends a message astray
			if finding.Warning = clamps(c.Args, command); finding.Warning {
				finding.Message = "the library replaces a number out of range with the nearest that fits"
			}
		}
		l.report(finding)
	}
}

// judgeUnasked allows a library its own housekeeping, but nothing that publishes, settles or destroys.
func (s *Socket) judgeUnasked(ch *channel, command wire.Command) {
	id := command.Method.ID()
	finding := Finding{Check: checkName(RequestAskedFor, id.String()), Message: "the library sent a request that no call asked for", Got: command.String()}
	stale := s.judge.unsent(func(c *call) bool {
		return c.wasDead && c.Call == id.String() && c.on != ch.handle && !c.on.IsConnection()
	})
	switch {
	case s.dead() || s.handle.closing || ch.handle == nil || ch.handle.closing:
		return
	case id == wire.IDConnectionClose:
		s.gaveUp("it sent " + command.String())
		return
	case len(stale) > 0 && !s.handle.recovering():
		finding.Check, finding.Message = checkName(DeadHandleSilent, id.String()), "a call on a dead handle acted on the channel that now has its number"
		finding.Sent = stale[0].description
	case id == wire.IDChannelClose && (s.handle.provoked || ch.closed):
		return
	case !slices.Contains([]wire.MethodID{
		wire.IDBasicPublish, wire.IDBasicAck, wire.IDChannelClose, wire.IDQueueDelete, wire.IDQueuePurge, wire.IDExchangeDelete, wire.IDTxCommit,
	}, id):
		return
	}
	s.judge.report(finding)
}

func (ch *channel) clientSent(command wire.Command, c *call) {
	switch m := command.Method.(type) {
	case *wire.ConnectionStartOk:
		ch.socket.capabilities, _ = wire.Lookup[wire.Table](m.ClientProperties, "capabilities")
	case *wire.ConnectionTuneOk:
		ch.socket.agreed = *m
	case *wire.ConfirmSelect:
		ch.confirming = true
	case *wire.TxSelect:
		ch.transactional = true
	case *wire.BasicQos:
		if m.Global {
			ch.prefetch[1] = m.PrefetchCount
		} else {
			ch.prefetch[0] = m.PrefetchCount
		}
	case *wire.BasicPublish:
		if ch.confirming {
			ch.published(c, command)
		}
	case *wire.BasicCancel:
		if consumer := ch.consumer(m.ConsumerTag); consumer != nil {
			consumer.cancelling = true
		}
	}
}

// ServerSent records a command, all of which has been written to the client.
func (s *Socket) ServerSent(command wire.Command) {
	ch := s.channels[command.Channel]
	if command.Channel == 0 {
		ch = &s.control
	}
	if ch == nil {
		return
	}
	switch m := command.Method.(type) {
	case *wire.ConnectionTune:
		ch.requests = nil
	case *wire.ConnectionClose:
		s.dying()
		s.closedWith = m
		ch.refuse(m)
	case *wire.ChannelClose:
		ch.closed, ch.closedWith = true, (*wire.ConnectionClose)(m)
		s.channelCloses = append(s.channelCloses, ch.closedWith)
		ch.refuse(ch.closedWith)
	case *wire.ConnectionBlocked, *wire.ConnectionUnblocked:
		s.blocked, s.notices = m.ID() == wire.IDConnectionBlocked, s.notices+1
		s.judge.expect(ch, m.ID().String(), 0, command, func() bool { return s.dead() || s.handle.closing })
	default:
		if wirecheck.IsReply(m.ID()) {
			ch.replied(command)
		} else if ch.handle != nil {
			ch.notified(command)
		}
	}
}

// refuse gives the close to the call that it answers.
func (ch *channel) refuse(with *wire.ConnectionClose) {
	if ch.number == 0 && !ch.socket.open {
		if c := ch.socket.judge.opening(ch.handle); c != nil {
			c.refusal = with
		}
	} else if len(ch.requests) > 0 && ch.requests[0].call != nil && ch.requests[0].method.ID() == wire.NewMethodID(with.ClassID, with.MethodID) {
		ch.requests[0].call.refusal = with
	}
}

func (ch *channel) replied(reply wire.Command) {
	id := reply.Method.ID()
	at := slices.IndexFunc(ch.requests, func(r request) bool {
		return r.method.ID().String()+"-ok" == id.String() || r.method.ID() == wire.IDBasicGet && id == wire.IDBasicGetEmpty
	})
	if at < 0 {
		return // it answers a close that crossed the server's, in an earlier life of the number
	}
	answered := ch.requests[at]
	ch.requests = slices.Delete(ch.requests, at, at+1)
	switch m := reply.Method.(type) {
	case *wire.ConnectionOpenOk:
		ch.socket.open = true
	case *wire.ConnectionCloseOk:
		ch.socket.closed = true
	case *wire.ChannelCloseOk:
		ch.closed = true
	case *wire.ChannelOpenOk:
		if ch.handle != nil && ch.handle.confirms {
			return // the call goes on with confirm.select
		}
	case *wire.BasicConsumeOk:
		ch.consuming(m.ConsumerTag, answered)
	case *wire.BasicCancelOk:
		if consumer := ch.consumer(m.ConsumerTag); consumer != nil {
			consumer.ended = true
		}
	}
	if c := answered.call; c != nil {
		c.reply, c.replyChannel, c.notices = &reply, ch, ch.socket.notices
	}
}
