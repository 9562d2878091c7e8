package broker

import (
	"fmt"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/collect"
)

// Transport is the shell's end of a connection. None of its methods may block or call the broker.
type Transport interface {
	// Write takes all the bytes, and must copy them.
	Write(p []byte)
	// Backlog returns how many written bytes the socket has not yet taken.
	Backlog() int
	// Close ends the connection once the backlog is sent.
	Close()
	// Abort ends it at once.
	Abort()
	PauseReading()
	ResumeReading()
}

// Peer is where a connection comes from.
type Peer struct {
	// Addr is the client's address, and LocalAddr the one that it reached.
	Addr, LocalAddr string
	// Loopback admits the user guest.
	Loopback bool
	TLS      bool
}

const (
	handshakeTimeout = 10 * time.Second
	// silentDelay passes before a connection is dropped without a word, to slow down guessing.
	silentDelay  = 3 * time.Second
	closeTimeout = 30 * time.Second
)

type connState uint8

const (
	awaitingHeader connState = iota
	starting
	tuning
	opening
	running
	// closed has sent close or close-ok, and answers only the closing handshake.
	closed
	// ignored reads nothing more, and is about to be dropped.
	ignored
	gone
)

var connStateNames = [...]string{starting: "starting", tuning: "tuning", opening: "opening", running: "running"}

// Conn is one client's connection.
type Conn struct {
	broker    *Broker
	transport Transport
	peer      Peer
	id        int
	state     connState
	frames    wire.Splitter
	output
	heartbeat heartbeat
	// deadline drops a connection that is slow to open or to close.
	deadline timer
	// wake resumes input and deliveries in a later call.
	wake timer

	name, user, mechanism string
	// properties is the client's table of them, encoded.
	properties                []byte
	openedAt                  time.Duration
	vhost                     *vhost
	grant                     *grant
	hearsCancel, hearsBlocked bool
	frameMax, channelMax      int
	channels                  map[uint16]*channel
	// recent saves a lookup for each frame of a message.
	recent    *channel
	exclusive collect.Set[*queue]
	// partialBytes is the size of the messages that are still arriving.
	partialBytes int
	// blocked stops input during an alarm, and paused is what the transport was last told.
	blocked, paused bool
	// ending tells notes why the connection ends.
	ending string
}

// Accept starts a connection. A broker that is down aborts it.
func (b *Broker) Accept(transport Transport, peer Peer) *Conn {
	b.accepted++
	c := &Conn{broker: b, transport: transport, peer: peer, id: b.accepted}
	if b.down {
		c.state = gone
		transport.Abort()
		return c
	}
	b.conns.Add(c)
	c.frames.Limit = int(b.profile.FrameMaxLeast)
	c.deadline.Fire = c.hangUp
	c.dropAfter(handshakeTimeout)
	return c
}

// Receive handles bytes from the client. It keeps no reference to them.
func (c *Conn) Receive(p []byte) {
	if c.state >= ignored {
		return
	}
	c.heartbeat.heard = true
	c.frames.Feed(p)
	c.readFrames()
	c.broker.finish()
}

// Lost tells the broker that the socket has ended. The transport is not used again.
func (c *Conn) Lost() {
	c.broker.beginRound()
	c.noteEnd(history.SocketEnded)
	c.broker.noteThat(true, states.SocketLost)
	c.end()
	c.broker.finish()
}

func (c *Conn) readFrames() {
	for c.state < ignored && !c.blocked && !c.flooded() && c.readFrame() {
		c.broker.forwardLetters()
	}
	if c.state >= ignored {
		c.frames = wire.Splitter{}
	}
	c.frames.Keep()
}

// readFrame reports whether there was anything to read.
func (c *Conn) readFrame() bool {
	if c.state == awaitingHeader {
		header, ok := c.frames.Take(len(wire.ProtocolHeader))
		if ok {
			c.greet(string(header))
		}
		return ok
	}
	frame, ok, err := c.frames.Next()
	switch {
	case err != nil:
		c.loseFraming(frame, err)
	case ok:
		c.broker.beginRound()
		before := len(c.out)
		c.handleFrame(frame)
		c.countExcess(before)
	}
	return ok
}

func (c *Conn) handleFrame(frame wire.Frame) {
	id, isMethod := frame.MethodID()
	isContent := frame.Type == wire.FrameBody || frame.Type == wire.FrameHeader && len(frame.Payload) >= headerFixedSize
	isHeartbeat := frame.Type == wire.FrameHeartbeat && len(frame.Payload) == 0
	switch {
	case frame.Channel == 0 && isMethod:
		c.handleMethod(id, frame.Payload)
	case c.state == closed, frame.Channel == 0 && isHeartbeat:
	case !isMethod && !isContent && !isHeartbeat && (frame.Channel == 0 || c.state == running):
		c.fail(refuse(wire.FrameError, "%s: unknown_frame", describe(frame)), 0)
	case frame.Channel == 0 || isHeartbeat || c.state != running:
		c.fail(refuse(wire.UnexpectedFrame, "%s", describe(frame)), 0)
	default:
		if ch := c.channelFor(frame.Channel); ch != nil {
			ch.handleFrame(frame)
		}
		if isContent {
			c.blockIfAlarmed()
		}
	}
}

// channelFor makes a channel for any frame. If that frame is not an open, the channel then refuses it.
func (c *Conn) channelFor(number uint16) *channel {
	if c.recent != nil && c.recent.number == number {
		return c.recent
	}
	if c.recent = c.channels[number]; c.recent != nil {
		return c.recent
	}
	if len(c.channels) >= c.channelMax {
		c.fail(refuse(wire.NotAllowed, "number of channels opened (%d) has reached the negotiated channel_max (%d)",
			len(c.channels), c.channelMax), 0)
		return nil
	}
	c.recent = &channel{broker: c.broker, conn: c, number: number, openedAt: c.broker.now()}
	c.channels[number] = c.recent
	return c.recent
}

// fail ends the connection for a fault of the client's. Before tune-ok the client is not told why.
func (c *Conn) fail(why *refusal, cause wire.MethodID) {
	switch c.state {
	case starting, tuning:
		c.ignore()
	case opening, running:
		c.close(why.code, why.replyText(), cause)
	}
}

func (c *Conn) close(code uint16, text string, cause wire.MethodID) {
	c.noteEnd(fmt.Sprintf("the broker closed the connection with %d %s", code, clip(text)))
	c.beginClosing()
	c.send(0, &wire.ConnectionClose{ReplyCode: code, ReplyText: clip(text), ClassID: cause.Class(), MethodID: cause.Index()})
}

func (c *Conn) beginClosing() {
	wait := closeTimeout
	switch interval := c.heartbeat.interval; {
	case c.state < opening:
		wait = silentDelay
	case interval > 0:
		wait = min(wait, interval)
	}
	for _, ch := range c.channelsInOrder() {
		ch.sendVerdicts()
	}
	c.release()
	c.state = closed
	c.dropAfter(wait)
	if c.blocked {
		c.blocked = false
		c.wakeSoon()
	}
}

func (c *Conn) ignore() {
	if c.state < ignored {
		c.release()
		c.state = ignored
		c.dropAfter(silentDelay)
	}
}

func (c *Conn) dropAfter(delay time.Duration) {
	clock := &c.broker.transportClock
	clock.Set(&c.deadline, clock.After(delay))
}

// hangUp closes the socket after what has been sent.
func (c *Conn) hangUp() {
	if c.state != gone {
		c.flush()
		c.end()
		c.transport.Close()
	}
}

func (c *Conn) abort(why string) {
	if c.state != gone {
		c.noteEnd(why)
		c.end()
		c.transport.Abort()
	}
}

func (c *Conn) end() {
	if c.state == gone {
		return
	}
	c.state = gone
	c.release()
	for _, t := range []*timer{&c.deadline, &c.wake, &c.heartbeat.tick, &c.stallCheck} {
		c.broker.transportClock.Stop(t)
	}
	c.broker.conns.Remove(c)
}

// release gives up the channels and exclusive queues.
func (c *Conn) release() {
	defer c.broker.whileEnding(c, c.ending)()
	c.broker.releaseChannels(c.channelsInOrder()...)
	c.channels, c.recent = nil, nil
	for _, q := range c.exclusive.Snapshot() {
		q.noteRequest(states.EndedWithOwner, nil)
		q.delete(history.ReasonExclusive)
	}
}

func (c *Conn) channelsInOrder() []*channel { return inKeyOrder(c.channels) }
