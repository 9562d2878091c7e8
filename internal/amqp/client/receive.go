package client

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

// Past these limits on one case, the broker is taken to be flooding, and the socket is ended as garbage.
const (
	// MaxEvents bounds the history.
	MaxEvents = 2_000_000
	// A broker may send this many frames and bytes unasked, and echo times as many as the client has sent.
	unaskedFrames = 100_000
	unaskedBytes  = 64 << 20
	echo          = 8
)

// volume is how much has crossed a client's sockets in one direction.
type volume struct{ frames, bytes int64 }

func (c *Client) flooded() bool {
	return len(c.History.Events) > MaxEvents+c.ExtraEvents ||
		c.received.frames > unaskedFrames+echo*c.sent.frames+int64(c.ExtraEvents) ||
		c.received.bytes > unaskedBytes+echo*c.sent.bytes+c.ExtraBytes
}

// LostError reports a socket that ended under the client.
type LostError struct{ Cause error }

func (e *LostError) Unwrap() error { return e.Cause }

func (e *LostError) Error() string {
	if errors.Is(e.Cause, io.EOF) {
		return "the broker closed the socket"
	}
	return "the socket broke: " + e.Cause.Error()
}

// GarbageError reports bytes from the broker that are not AMQP 0-9-1.
type GarbageError struct{ Cause error }

func (e *GarbageError) Unwrap() error { return e.Cause }
func (e *GarbageError) Error() string { return "the broker broke the framing: " + e.Cause.Error() }

var errFlood = errors.New("it sent more than any case asks for")

// receiver is a Conn as its link sees it.
type receiver Conn

// String names the link, for faults that pick a connection.
func (r *receiver) String() string { return r.Name }

func (r *receiver) Receive(at time.Duration, data []byte) {
	c := (*Conn)(r)
	c.client.received.bytes += int64(len(data))
	c.splitter.Feed(data)
	defer c.splitter.Keep()
	for c.err == nil {
		more, err := c.receiveFrame(at)
		if err != nil {
			c.link.Reset()
			c.fail(at, history.Garbage, &GarbageError{err})
		}
		if !more {
			return
		}
	}
}

func (r *receiver) Ended(at time.Duration, cause error) {
	if c := (*Conn)(r); c.err == nil {
		c.fail(at, history.Lost, &LostError{cause})
	}
}

func (c *Conn) receiveFrame(at time.Duration) (more bool, err error) {
	h, pending := c.client.History, c.splitter.Pending()
	switch {
	case c.client.flooded():
		return false, errFlood
	case len(pending) == 0:
		return false, nil
	case c.LargestFrame == 0 && c.Header == nil && pending[0] == wire.ProtocolHeader[0]:
		return c.receiveHeader(at), nil
	}
	switch wire.FrameType(pending[0]) {
	case wire.FrameMethod, wire.FrameHeader, wire.FrameBody, wire.FrameHeartbeat:
	default:
		return false, fmt.Errorf("%w %d, in %s", wire.ErrFrameType, pending[0], wire.FormatBody(pending))
	}
	frame, ok, err := c.splitter.Next()
	if !ok {
		return false, err
	}
	h.Frames++
	c.client.received.frames++
	h.Mix(at, c.ID, history.Received, frame.Raw)
	c.LargestFrame = max(c.LargestFrame, len(frame.Raw))
	command, complete, err := c.assembler.Add(frame)
	if complete {
		c.record(history.Event{At: at, Kind: history.Received, Command: command})
	}
	return true, err
}

// receiveHeader reads the protocol header with which a broker refuses ours.
func (c *Conn) receiveHeader(at time.Duration) bool {
	header, ok := c.splitter.Take(len(wire.ProtocolHeader))
	if ok {
		c.Header = bytes.Clone(header)
		c.client.History.Add(history.Event{At: at, Kind: history.Garbage, Conn: c.ID, Text: fmt.Sprintf("protocol header %q", header)})
	}
	return ok
}

func (c *Conn) fail(at time.Duration, kind history.Kind, err error) {
	c.err = err
	c.record(history.Event{At: at, Kind: kind, Text: err.Error()})
}

func (c *Conn) record(event history.Event) {
	h := c.client.History
	event.Conn = c.ID
	event = h.Events[h.Add(event)]
	_, isHeartbeat := event.Method.(*wire.Heartbeat)
	switch {
	case isHeartbeat:
		c.Heartbeats++
	case c.client.OnEvent != nil && !c.handshaking:
		c.client.OnEvent(c, event)
	case event.Kind == history.Received:
		c.inbox = append(c.inbox, event)
	}
}
