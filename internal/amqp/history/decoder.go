package history

import (
	"errors"

	"github.com/conform/conform/internal/amqp/wire"
)

// largestFrame is far above any frame_max in use.
const largestFrame = 16 << 20

// Decoder turns the bytes of one direction of a socket into events.
type Decoder struct {
	conn      int
	kind      Kind
	splitter  wire.Splitter
	assembler wire.Assembler
	// wantsHeader holds until the client's protocol header has passed, and lost after bytes that are not AMQP 0-9-1.
	wantsHeader, lost bool
}

// NewDecoder follows what is [Sent] or [Received] on a socket, from its first byte.
func NewDecoder(conn int, kind Kind) *Decoder {
	return &Decoder{conn: conn, kind: kind, splitter: wire.Splitter{Limit: largestFrame}, wantsHeader: kind == Sent}
}

// Feed returns the commands that the bytes complete, without their times. They share no memory with the bytes, and may
// hold a password. Bytes that are not AMQP give one last event.
func (d *Decoder) Feed(data []byte) []Event {
	if d.lost {
		return nil
	}
	d.splitter.Feed(data)
	events, err := d.decode()
	if err != nil {
		kind := Garbage
		if d.kind == Sent {
			kind = SentRaw
		}
		// The bytes themselves are not kept, as they may hold a password.
		events = append(events, Event{Kind: kind, Conn: d.conn, Text: err.Error() + "; the rest passes undecoded"})
		d.lost, d.splitter, d.assembler = true, wire.Splitter{}, wire.Assembler{}
	}
	return events
}

func (d *Decoder) decode() (events []Event, err error) {
	if d.wantsHeader {
		header, ok := d.splitter.Take(len(wire.ProtocolHeader))
		if !ok {
			return nil, nil
		}
		if string(header) != wire.ProtocolHeader {
			return nil, errors.New("not the protocol header of AMQP 0-9-1")
		}
		d.wantsHeader = false
	}
	for {
		frame, ok, err := d.splitter.Next()
		if !ok {
			return events, err
		}
		command, complete, err := d.assembler.Add(frame)
		if err != nil {
			return events, err
		}
		if complete {
			events = append(events, Event{Kind: d.kind, Conn: d.conn, Command: command})
		}
	}
}
