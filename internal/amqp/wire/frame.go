package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// ProtocolHeader is what a client sends first.
const ProtocolHeader = "AMQP\x00\x00\x09\x01"

// FrameType is the first octet of a frame.
type FrameType uint8

// The frame types.
const (
	FrameMethod    FrameType = 1
	FrameHeader    FrameType = 2
	FrameBody      FrameType = 3
	FrameHeartbeat FrameType = 8
)

const (
	// FrameEnd is the last octet of every frame.
	FrameEnd = 0xCE
	// FrameOverhead is how much longer a frame is than its payload.
	FrameOverhead = framePrefixSize + 1
	// MaxPayload bounds a frame when no smaller limit was negotiated.
	MaxPayload = 128 << 20

	framePrefixSize = 7
)

// Frame is one frame, of any type.
type Frame struct {
	Type    FrameType
	Channel uint16
	Payload []byte
	// Raw is the whole frame, as a [Splitter] found it.
	Raw []byte
}

// MethodID names the method in a method frame without decoding it.
func (f Frame) MethodID() (MethodID, bool) {
	if f.Type != FrameMethod || len(f.Payload) < 4 {
		return 0, false
	}
	return MethodID(binary.BigEndian.Uint32(f.Payload)), true
}

// AppendFrame appends a frame around any payload.
func AppendFrame(dst []byte, frameType FrameType, channel uint16, payload []byte) []byte {
	return endFrame(append(beginFrame(dst, frameType, channel), payload...), len(dst))
}

// AppendBody appends the body frames, each at most frameMax long. A frameMax of 0 sets no limit.
func AppendBody(dst []byte, channel uint16, body []byte, frameMax int) []byte {
	for len(body) > 0 {
		n := min(bodyRoom(frameMax), len(body))
		dst, body = AppendFrame(dst, FrameBody, channel, body[:n]), body[n:]
	}
	return dst
}

func bodyRoom(frameMax int) int {
	if frameMax > FrameOverhead {
		return frameMax - FrameOverhead
	}
	return MaxPayload
}

func beginFrame(dst []byte, frameType FrameType, channel uint16) []byte {
	return append(dst, byte(frameType), byte(channel>>8), byte(channel), 0, 0, 0, 0)
}

func endFrame(dst []byte, start int) []byte {
	binary.BigEndian.PutUint32(dst[start+3:], uint32(len(dst)-start-framePrefixSize))
	return append(dst, FrameEnd)
}

// The ways in which a stream can stop being frames.
var (
	ErrFrameEnd      = errors.New("frame does not end in 0xCE")
	ErrFrameTooLarge = errors.New("frame is too large")
)

// Splitter cuts a byte stream into frames. The zero value is ready to use.
//
// After each Feed, call Next until it reports no frame, or else call Keep: only then may the fed bytes be reused.
type Splitter struct {
	// Limit is the largest payload accepted. Zero means [MaxPayload].
	Limit int

	unread   []byte
	owned    []byte
	borrowed bool
}

// Feed adds bytes, without copying them unless part of a frame is waiting. Earlier frames become invalid.
func (s *Splitter) Feed(data []byte) {
	if len(s.unread) == 0 {
		s.unread, s.borrowed = data, true
		return
	}
	s.Keep()
	// Moving only when the buffer is half spent keeps a long backlog linear.
	if spent := len(s.owned) - len(s.unread); spent >= len(s.unread) {
		s.owned = append(s.owned[:0], s.unread...)
	}
	s.owned = append(s.owned, data...)
	s.unread = s.owned[len(s.owned)-len(s.unread)-len(data):]
}

// Keep copies the bytes that were fed and not yet read, so that their owner can reuse them.
func (s *Splitter) Keep() {
	if s.borrowed {
		s.owned = append(s.owned[:0], s.unread...)
		s.unread, s.borrowed = s.owned, false
	}
}

// Pending returns the bytes that were fed and not yet read.
func (s *Splitter) Pending() []byte { return s.unread }

// Take reads n bytes that are not a frame, such as the protocol header, once that many have come.
func (s *Splitter) Take(n int) ([]byte, bool) {
	if len(s.unread) < n {
		s.Keep()
		return nil, false
	}
	taken := s.unread[:n:n]
	s.unread = s.unread[n:]
	return taken, true
}

// Next returns the next whole frame, valid until the splitter is used again. With an error, which is final,
// it returns the frame's type and channel.
func (s *Splitter) Next() (frame Frame, ok bool, err error) {
	if len(s.unread) < framePrefixSize {
		s.Keep()
		return Frame{}, false, nil
	}
	frame = Frame{Type: FrameType(s.unread[0]), Channel: binary.BigEndian.Uint16(s.unread[1:])}
	size, limit := int64(binary.BigEndian.Uint32(s.unread[3:])), int64(s.Limit)
	if limit == 0 {
		limit = MaxPayload
	}
	if size > limit {
		return frame, false, fmt.Errorf("%w: a payload of %d bytes, over the limit of %d", ErrFrameTooLarge, size, limit)
	}
	raw, ok := s.Take(int(size) + FrameOverhead)
	if !ok {
		return Frame{}, false, nil
	}
	frame.Raw, frame.Payload = raw, raw[framePrefixSize:len(raw)-1]
	if raw[len(raw)-1] != FrameEnd {
		return frame, false, ErrFrameEnd
	}
	return frame, true, nil
}
