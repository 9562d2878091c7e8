package broker

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
	"github.com/conform/conform/internal/refbroker/broker/message"
)

const (
	// deliveryBacklog stops deliveries to a client that is not reading.
	deliveryBacklog = 1 << 20
	// replyBacklog is how much more such a client may provoke before it is not read either.
	replyBacklog = 8 << 20
	// stallTimeout drops a client whose socket has taken nothing of its backlog for so long, as RabbitMQ's send_timeout does.
	stallTimeout       = 30 * time.Second
	stallCheckInterval = time.Second
)

// output gathers what one call sends on a connection.
type output struct {
	out []byte
	// hear takes the place of all this in a connection that is [Unwired].
	hear func(channel uint16, method wire.Method)
	// backlog is the transport's as of this call's first write, and promised is about to be appended.
	backlog, promised int
	// stalled are the consumers that wait for the backlog to clear.
	stalled rotation
	// excess counts bytes written on top of a full backlog.
	excess int

	stallCheck     timer
	written, taken int64
	takenAt        time.Duration
}

// buffer returns the bytes to append to, for assigning back to c.out.
func (c *Conn) buffer() []byte {
	c.heartbeat.spoke = true
	if c.out != nil {
		return c.out
	}
	b := c.broker
	b.writers, c.backlog = append(b.writers, c), c.transport.Backlog()
	return b.config.Buffers.take()
}

func (c *Conn) send(channel uint16, method wire.Method) {
	switch {
	case c.state == gone:
	case c.hear != nil:
		c.hear(channel, method)
	default:
		// Every name came from a short string and every reply text is clipped, so the method encodes.
		c.out, _ = wire.AppendMethod(c.buffer(), channel, method)
	}
}

func (c *Conn) sendMessage(channel uint16, method wire.Method, m *message.Message, properties []byte) {
	if c.send(channel, method); c.state == gone || c.hear != nil {
		return
	}
	const framing = 64
	c.out = slices.Grow(c.out, len(properties)+len(m.Body)+framing)
	c.out = wire.AppendHeader(c.out, channel,
		wire.Header{Class: wire.ClassBasic, BodySize: uint64(len(m.Body)), RawProperties: properties})
	c.out = wire.AppendBody(c.out, channel, m.Body, c.frameMax)
}

func (c *Conn) congested() bool {
	if c.out == nil {
		c.backlog = c.transport.Backlog()
	}
	return c.backlog+len(c.out)+c.promised >= deliveryBacklog
}

// countExcess takes note of what has been appended since the output had the given size.
func (c *Conn) countExcess(before int) {
	if len(c.out) > before && c.backlog+before >= deliveryBacklog {
		c.excess += len(c.out) - before
		c.updateReading()
	}
}

func (c *Conn) flooded() bool { return c.excess > replyBacklog }

func (c *Conn) flush() {
	b, out := c.broker, c.out
	if c.out = nil; out == nil || c.state == gone {
		return
	}
	if b.latitude != nil && len(c.channels) > 1 {
		out = interleave(out, b.latitude)
	}
	c.transport.Write(out)
	c.written += int64(len(out))
	b.config.Buffers.keep(out)
	c.watchBacklog()
}

func (c *Conn) watchBacklog() {
	clock := &c.broker.transportClock
	switch backlog := c.transport.Backlog(); {
	case backlog == 0 && (!c.stalled.empty() || c.excess > 0):
		c.wakeSoon()
	case backlog > 0 && c.stallCheck.Due() == argument.Never:
		if c.stallCheck.Fire == nil {
			c.stallCheck.Fire = c.checkStall
		}
		if taken := c.written - int64(backlog); taken != c.taken || c.takenAt == 0 {
			c.taken, c.takenAt = taken, clock.Now()
		}
		clock.Set(&c.stallCheck, clock.After(stallCheckInterval))
	}
}

func (c *Conn) checkStall() {
	backlog := c.transport.Backlog()
	if backlog == 0 {
		c.takenAt = 0
	}
	if c.watchBacklog(); backlog > 0 && c.broker.transportClock.Now()-c.takenAt >= stallTimeout {
		c.abort("the broker dropped the connection, as the client read so little that its socket took nothing for " + stallTimeout.String())
	}
}

// Drained tells the broker that the transport's backlog has fallen to nothing.
func (c *Conn) Drained() {
	if c.takenAt = 0; c.state != gone && (!c.stalled.empty() || c.excess > 0) {
		c.broker.beginRound()
		c.resume()
		c.broker.finish()
	}
}

func (c *Conn) wakeSoon() {
	c.wake.Fire = c.resume
	c.broker.transportClock.Set(&c.wake, c.broker.transportClock.Now())
}

// resume goes on with whatever was held up by a backlog or an alarm.
func (c *Conn) resume() {
	if !c.congested() {
		c.excess = 0
		c.stalled.resumeAll()
	}
	c.updateReading()
	c.readFrames()
}

func (c *Conn) updateReading() {
	paused := c.blocked || c.flooded()
	switch {
	case paused == c.paused || c.state == gone:
	case paused:
		c.transport.PauseReading()
	default:
		c.transport.ResumeReading()
	}
	c.paused = paused
}

// interleave returns the frames in a random order that keeps each channel's own. None passes a frame of channel 0.
func interleave(stream []byte, random *rand.Rand) []byte {
	mixed := make([]byte, 0, len(stream))
	var lines [][][]byte
	lineOf := map[uint16]int{}
	drain := func() {
		for len(lines) > 0 {
			i := random.IntN(len(lines))
			mixed, lines[i] = append(mixed, lines[i][0]...), lines[i][1:]
			if last := len(lines) - 1; len(lines[i]) == 0 {
				lines[i], lines = lines[last], lines[:last]
			}
		}
		clear(lineOf)
	}
	var frames wire.Splitter
	frames.Feed(stream)
	for frame, ok, _ := frames.Next(); ok; frame, ok, _ = frames.Next() {
		if frame.Channel == 0 {
			drain()
			mixed = append(mixed, frame.Raw...)
			continue
		}
		if _, known := lineOf[frame.Channel]; !known {
			lineOf[frame.Channel], lines = len(lines), append(lines, nil)
		}
		lines[lineOf[frame.Channel]] = append(lines[lineOf[frame.Channel]], frame.Raw)
	}
	drain()
	return mixed
}
