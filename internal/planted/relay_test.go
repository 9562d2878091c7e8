package planted_test

import (
	"bytes"
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
)

const (
	asideChannel = 1999
	// A larger body is let through as it comes, since the broker may refuse it before its end.
	largestHeldBody = 8 << 20
)

// relay carries one connection's bytes through a bug. What the bug leaves alone passes byte for byte,
// and so does everything after the first malformed frame.
type relay struct {
	bug        bug
	broker     *brokerState
	channels   map[uint16]*channelState
	up, down   direction
	frameMax   int
	asideOpen  bool
	sawHeader  bool
	passingAll bool
}

type direction struct {
	write     func([]byte)
	splitter  wire.Splitter
	assembler wire.Assembler
	// held are the frames of commands that are not complete yet.
	held []wire.Frame
}

func newRelay(b bug, broker *brokerState, toBroker, toClient func([]byte)) *relay {
	r := &relay{bug: b, broker: broker, channels: map[uint16]*channelState{}}
	r.up.write, r.down.write = toBroker, toClient
	return r
}

func (r *relay) FromBroker(data []byte) { r.carry(&r.down, data) }

func (r *relay) FromClient(data []byte) {
	if r.sawHeader {
		r.carry(&r.up, data)
		return
	}
	r.up.splitter.Feed(data)
	if header, ok := r.up.splitter.Take(len(wire.ProtocolHeader)); ok {
		r.sawHeader, r.passingAll = true, string(header) != wire.ProtocolHeader
		r.up.write(header)
		r.carry(&r.up, nil)
	}
}

// Ended is told that the socket ended, before the broker is. Hooks see it as a close with no code.
func (r *relay) Ended() {
	if !r.passingAll {
		r.pass(&r.up, wire.Command{Method: &wire.ConnectionClose{}}, nil)
	}
}

func (r *relay) carry(d *direction, data []byte) {
	d.splitter.Feed(data)
	for !r.passingAll {
		frame, ok, err := d.splitter.Next()
		if !ok && err == nil {
			return
		}
		frame.Raw = bytes.Clone(frame.Raw)
		d.held = append(d.held, frame)
		command, complete, malformed := d.assembler.Add(frame)
		r.passingAll = err != nil || malformed != nil || announcesLargeBody(frame)
		if complete && !r.passingAll {
			r.pass(d, command, d.release(frame.Channel))
		}
	}
	for _, d := range []*direction{&r.up, &r.down} {
		var out []byte
		for _, frame := range d.held {
			out = append(out, frame.Raw...)
		}
		rest, _ := d.splitter.Take(len(d.splitter.Pending()))
		d.held = nil
		d.send(append(out, rest...))
	}
}

func announcesLargeBody(frame wire.Frame) bool {
	header, err := wire.ParseHeader(frame.Payload)
	return frame.Type == wire.FrameHeader && err == nil && header.BodySize > largestHeldBody
}

func (d *direction) release(channel uint16) (raw []byte) {
	d.held = slices.DeleteFunc(d.held, func(frame wire.Frame) bool {
		if frame.Channel == channel {
			raw = append(raw, frame.Raw...)
		}
		return frame.Channel == channel
	})
	return raw
}

func (d *direction) send(data []byte) {
	if len(data) > 0 {
		d.write(data)
	}
}

func (r *relay) channel(number uint16) *channelState {
	if r.channels[number] == nil {
		r.channels[number] = &channelState{consumers: map[string]source{}}
	}
	return r.channels[number]
}

// pass runs the bug's hooks on a command, and sends on what they leave.
func (r *relay) pass(d *direction, command wire.Command, raw []byte) {
	if r.asideOpen && command.Channel == asideChannel {
		return
	}
	h := &hop{Command: command, channelState: r.channel(command.Channel), broker: r.broker, relay: r, toBroker: d == &r.up, frameMax: r.frameMax}
	untouched := appendCommands(nil, r.frameMax, command)
	for _, change := range r.bug.hooks {
		change(h)
	}
	if changed := appendCommands(nil, h.frameMax, h.Command); h.dropped {
		raw = nil
	} else if !bytes.Equal(changed, untouched) {
		raw = changed
	}
	r.track(h)
	d.send(appendCommands(append(appendCommands(nil, r.frameMax, h.before...), raw...), r.frameMax, h.after...))
}

func (r *relay) track(h *hop) {
	switch m := h.Method.(type) {
	case *wire.ConnectionTuneOk:
		r.frameMax, r.up.splitter.Limit = int(m.FrameMax), int(m.FrameMax)
	case *wire.ConnectionClose:
		for _, channel := range r.channels {
			channel.orphan()
		}
	}
	if h.toBroker {
		h.trackRequest(h.Command, r.broker)
	} else {
		h.trackReply(h.Command, r.broker)
	}
}

// appendCommands leaves out a command that a bug has made too long to encode.
func appendCommands(dst []byte, frameMax int, commands ...wire.Command) []byte {
	for _, command := range commands {
		dst, _ = wire.AppendCommand(dst, command, frameMax)
	}
	return dst
}
