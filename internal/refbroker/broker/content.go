package broker

import (
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
)

const (
	// headerFixedSize is the part of a content header that precedes the properties.
	headerFixedSize = 12
	// partialBytesMax bounds the messages that one connection has begun and not finished, on all its channels.
	partialBytesMax = 256 << 20
)

// incoming is a message that is arriving on a channel.
type incoming struct {
	// method is 0 between messages.
	method        wire.MethodID
	publish       wire.BasicPublish
	hasHeader     bool
	size, missing uint64
	properties    []byte
	// body grows with the bytes that have come, not with the size that the header claims.
	body []byte
}

func (ch *channel) receiveContent(frame wire.Frame) {
	in := &ch.incoming
	cause := in.method
	var why *refusal
	switch {
	case !in.hasHeader:
		why = ch.receiveHeader(frame)
	case frame.Type != wire.FrameBody:
		why = refuse(wire.UnexpectedFrame, "expected content body, got non content body frame instead")
	case uint64(len(frame.Payload)) > in.missing && ch.broker.profile.OverlongBodyIsFrameError:
		why = refuse(wire.FrameError, "content body frame exceeds remaining content size")
	case uint64(len(frame.Payload)) > in.missing:
		why = refuse(wire.UnexpectedFrame, "content body is longer than the %d bytes that its header gave", in.size)
	default:
		why = ch.receiveBody(frame.Payload)
	}
	ch.fail(why, cause)
}

func (ch *channel) receiveHeader(frame wire.Frame) *refusal {
	header, err := wire.ParseHeader(frame.Payload)
	switch {
	case frame.Type != wire.FrameHeader || err != nil || header.Weight != 0:
		return refuse(wire.UnexpectedFrame, "expected content header for class %d, got non content header frame instead", wire.ClassBasic)
	case header.Class != wire.ClassBasic:
		return refuse(wire.UnexpectedFrame, "expected content header for class %d, got one for class %d instead", wire.ClassBasic, header.Class)
	}
	in := &ch.incoming
	in.hasHeader, in.size, in.missing = true, header.BodySize, header.BodySize
	in.properties = append(in.properties[:0], header.RawProperties...)
	ch.conn.partialBytes += len(in.properties)
	return ch.receiveBody(nil)
}

func (ch *channel) receiveBody(part []byte) *refusal {
	in := &ch.incoming
	in.missing -= uint64(len(part))
	switch {
	case in.missing == 0 && in.body == nil:
		return ch.completeContent(part, false)
	case in.size <= uint64(ch.broker.profile.BodyMax) && len(part) > 0:
		ch.conn.partialBytes += len(part)
		in.gather(part)
	}
	switch {
	case ch.conn.partialBytes > partialBytesMax:
		return refuse(wire.ResourceError, "unfinished messages on this connection exceed %d bytes", partialBytesMax)
	case in.missing == 0:
		return ch.completeContent(in.body, true)
	}
	return nil
}

func (in *incoming) gather(part []byte) {
	if needed := len(in.body) + len(part); needed > cap(in.body) {
		const growth = 4
		in.body = append(make([]byte, 0, min(int(in.size), growth*needed)), in.body...)
	}
	in.body = append(in.body, part...)
}

func (ch *channel) completeContent(body []byte, owned bool) *refusal {
	in := &ch.incoming
	method, properties := in.method, in.properties
	ch.dropPartialContent()
	in.method, in.hasHeader = 0, false
	switch {
	case !ch.admits(method):
		return nil
	case method != wire.IDBasicPublish:
		return unimplemented()
	}
	return ch.publish(&in.publish, in.size, properties, slices.Clip(body), owned)
}

func (ch *channel) dropPartialContent() {
	in := &ch.incoming
	ch.conn.partialBytes -= len(in.properties) + len(in.body)
	const largestKept = 4096
	if in.properties, in.body = in.properties[:0], nil; cap(in.properties) > largestKept {
		in.properties = nil
	}
}
