package fault

import (
	"encoding/binary"
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
)

const (
	protocolHeaderSize = len(wire.ProtocolHeader)
	prefixSize         = wire.FrameOverhead - 1
	// largestFrame is far above any frame_max in use. A larger frame is passed on unread.
	largestFrame = 16 << 20
)

// boundary follows where frames end in a stream without keeping their bytes.
// After anything that is not a frame it gives up, and the peer is left to object.
type boundary struct {
	prefix [prefixSize]byte
	seen   int // bytes of the next prefix
	left   int // bytes to the end of the frame whose prefix has passed
	lost   bool
}

func (b *boundary) between() bool { return b.seen == 0 && b.left == 0 && !b.lost }

// pass follows data as far as the end of one frame, and returns how many bytes that is.
func (b *boundary) pass(data []byte) int {
	n := 0
	if b.left == 0 && !b.lost {
		n = copy(b.prefix[b.seen:], data)
		if b.seen += n; b.seen == prefixSize {
			size, framed := frameSize(b.prefix[:])
			b.seen, b.left, b.lost = 0, size-prefixSize, !framed
		}
	}
	if b.lost {
		return len(data)
	}
	rest := min(b.left, len(data)-n)
	b.left -= rest
	return n + rest
}

// nextSize returns how many bytes it takes to read the frame at the start of data, if a frame starts there.
func (b *boundary) nextSize(data []byte) (size int, framed bool) {
	switch {
	case !b.between():
		return 0, false
	case len(data) < prefixSize:
		return prefixSize, true
	}
	return frameSize(data)
}

func frameSize(prefix []byte) (size int, framed bool) {
	payload := binary.BigEndian.Uint32(prefix[3:])
	switch wire.FrameType(prefix[0]) {
	case wire.FrameMethod, wire.FrameHeader, wire.FrameBody, wire.FrameHeartbeat:
		return int(min(payload, largestFrame)) + wire.FrameOverhead, payload <= largestFrame
	}
	return 0, false
}

// frameInfo places one frame in the command that it is part of.
type frameInfo struct {
	size, left          int
	channel             uint16
	method              wire.MethodID
	first, middle, last bool
}

// messages are those of one direction whose content is still passing, by channel.
type messages map[uint16]message

type message struct {
	method  wire.MethodID
	missing uint64
	inBody  bool
}

func (ms *messages) read(raw []byte) frameInfo {
	frame := wire.Frame{Type: wire.FrameType(raw[0]), Channel: binary.BigEndian.Uint16(raw[1:]), Payload: raw[prefixSize : len(raw)-1]}
	info := frameInfo{size: len(raw), left: len(raw), channel: frame.Channel}
	m, begun := (*ms)[frame.Channel]
	id, isMethod := frame.MethodID()
	switch {
	case isMethod && id.HasContent():
		m, info.first = message{method: id}, true
	case isMethod || frame.Type == wire.FrameHeartbeat:
		m, info.first, info.middle, info.last = message{method: id}, true, true, true
	case !begun:
		return info
	case frame.Type == wire.FrameHeader:
		// A header that does not parse has no body to wait for.
		header, _ := wire.ParseHeader(frame.Payload)
		m.missing, info.middle, info.last = header.BodySize, header.BodySize == 0, header.BodySize == 0
	default:
		m.missing -= min(m.missing, uint64(len(frame.Payload)))
		info.middle, info.last, m.inBody = !m.inBody, m.missing == 0, true
	}
	info.method = m.method
	ms.update(frame.Channel, m, info.last)
	return info
}

func (ms *messages) update(channel uint16, m message, complete bool) {
	if complete {
		delete(*ms, channel)
		return
	}
	if *ms == nil {
		*ms = messages{}
	}
	(*ms)[channel] = m
}

// confirmSize is that of a basic.ack or basic.nack frame.
const confirmSize = wire.FrameOverhead + 13

// heldConfirms are the confirms that faults have taken out of one link's stream.
type heldConfirms struct {
	// channels has an entry for each hold in force. Zero stands for every channel.
	channels []uint16
	frames   []heldConfirm
	released bool
}

type heldConfirm struct {
	channel uint16
	raw     []byte
}

func (h *heldConfirms) active() bool        { return len(h.channels) > 0 || len(h.frames) > 0 }
func (h *heldConfirms) hold(channel uint16) { h.channels = append(h.channels, channel) }

func (h *heldConfirms) release(channel uint16) {
	at := slices.Index(h.channels, channel)
	h.channels, h.released = slices.Delete(h.channels, at, at+1), true
}

func (h *heldConfirms) holds(channel uint16) bool {
	return slices.Contains(h.channels, 0) || slices.Contains(h.channels, channel)
}

// intercept reports whether it has kept the frame. No confirm may follow a close, so a close drops those that it keeps.
func (h *heldConfirms) intercept(frame frameInfo, raw []byte) bool {
	switch frame.method {
	case wire.IDBasicAck, wire.IDBasicNack:
		// One that is released and not yet sent must not be overtaken.
		if h.holds(frame.channel) || h.released && len(h.frames) > 0 {
			h.frames = append(h.frames, heldConfirm{frame.channel, slices.Clone(raw)})
			return true
		}
	case wire.IDChannelClose, wire.IDChannelCloseOk:
		h.frames = slices.DeleteFunc(h.frames, func(c heldConfirm) bool { return c.channel == frame.channel })
	case wire.IDConnectionClose, wire.IDConnectionCloseOk:
		h.frames = nil
	}
	return false
}

// flush sends the confirms that are no longer held. The stream must be between commands.
func (h *heldConfirms) flush(emit func([]byte)) {
	if !h.released {
		return
	}
	h.released = false
	h.frames = slices.DeleteFunc(h.frames, func(c heldConfirm) bool {
		if h.holds(c.channel) {
			return false
		}
		emit(c.raw)
		return true
	})
}
