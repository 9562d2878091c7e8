package client

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target"
)

// ErrClosed is the error of a connection whose socket the client ended itself.
var ErrClosed = errors.New("the client closed the socket")

// Conn is one socket.
type Conn struct {
	// ID is the socket's number in the history.
	ID   int
	Name string
	// FrameMax is the size that outgoing bodies are cut to, or 0 for none. The handshake sets it.
	FrameMax int
	// Start and Tune are what the broker said in the handshake, and Tuned is the client's answer.
	Start *wire.ConnectionStart
	Tune  *wire.ConnectionTune
	Tuned *wire.ConnectionTuneOk
	// LargestFrame is the size of the largest frame received, overhead included.
	LargestFrame int
	// Heartbeats counts those received. They are in the history, and never in the inbox.
	Heartbeats int
	// Header is the protocol header that the broker sent in place of a frame, if it did.
	Header []byte
	// Owner is for the caller's use.
	Owner any

	client    *Client
	link      target.Link
	splitter  wire.Splitter
	assembler wire.Assembler
	inbox     []history.Event
	// handshaking keeps the handshake's replies away from OnEvent.
	handshaking bool
	err         error
}

// Err is nil while the socket is usable, and then [ErrClosed], a [*LostError] or a [*GarbageError].
func (c *Conn) Err() error { return c.err }

// Send writes one method, which must not be changed afterwards. It fails only if the method cannot be encoded;
// on a socket that has ended it does nothing.
func (c *Conn) Send(channel uint16, method wire.Method) error {
	return c.SendCommand(wire.Command{Channel: channel, Method: method})
}

// encodings outlive their clients, each of which would otherwise grow a buffer to its largest message.
var encodings = sync.Pool{New: func() any { return new([]byte) }}

const largestKeptEncoding = 4 << 20

// SendCommand is [Conn.Send] for a method that may have content.
func (c *Conn) SendCommand(command wire.Command) error {
	buffer := encodings.Get().(*[]byte)
	defer encodings.Put(buffer)
	encoded, err := wire.AppendCommand((*buffer)[:0], command, c.FrameMax)
	if err != nil || c.err != nil {
		return err
	}
	if cap(encoded) <= largestKeptEncoding {
		*buffer = encoded
	}
	command.Method = wire.Redacted(command.Method)
	frames := command.FrameCount(c.FrameMax)
	c.client.History.Frames += frames
	c.client.sent.frames += int64(frames)
	c.write(encoded, history.Event{Kind: history.Sent, Command: command})
	return nil
}

// SendRaw writes any bytes. The history shows the description in their place.
func (c *Conn) SendRaw(data []byte, description string) {
	if c.err == nil {
		c.write(data, history.Event{Kind: history.SentRaw, Text: description})
	}
}

func (c *Conn) write(data []byte, event history.Event) {
	event.At, event.Conn = c.client.Now(), c.ID
	c.client.History.Add(event)
	if _, hasPassword := event.Method.(*wire.ConnectionStartOk); !hasPassword {
		c.client.History.Mix(event.At, c.ID, event.Kind, data)
	}
	c.client.sent.bytes += int64(len(data))
	c.link.Write(data)
}

// Next takes the oldest unread command on any of the channels, or on any at all if none is named, waiting for
// one until the deadline. Its error is [ErrTimeout], that of [Conn.Err] once nothing is left, or the session's.
func (c *Conn) Next(deadline time.Duration, channels ...uint16) (history.Event, error) {
	return c.NextMatching(deadline, func(command wire.Command) bool {
		return len(channels) == 0 || slices.Contains(channels, command.Channel)
	})
}

// NextMatching is [Conn.Next] for the oldest unread command that matches. The others stay unread.
func (c *Conn) NextMatching(deadline time.Duration, match func(wire.Command) bool) (history.Event, error) {
	at := 0
	err := c.client.WaitUntil(deadline, func() bool {
		for at < len(c.inbox) && !match(c.inbox[at].Command) {
			at++
		}
		return at < len(c.inbox) || c.err != nil
	})
	switch {
	case err != nil:
		return history.Event{}, err
	case at == len(c.inbox):
		return history.Event{}, c.err
	}
	event := c.inbox[at]
	copy(c.inbox[1:at+1], c.inbox[:at])
	c.inbox = c.inbox[1:]
	return event, nil
}

// Unread returns the commands received and not yet taken, oldest first.
func (c *Conn) Unread() []history.Event { return c.inbox }

// SetReading stops or resumes reading from the socket.
func (c *Conn) SetReading(reading bool) { c.link.SetReading(reading) }

// Close ends the socket after what was written, with no AMQP close.
func (c *Conn) Close() { c.end("the socket", c.link.Close) }

// Reset ends the socket at once.
func (c *Conn) Reset() { c.end("the socket with a reset", c.link.Reset) }

func (c *Conn) end(how string, end func()) {
	if c.err == nil {
		c.err = ErrClosed
		c.client.History.Add(history.Event{At: c.client.Now(), Kind: history.Closed, Conn: c.ID, Text: how})
		end()
	}
}
