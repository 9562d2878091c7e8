// Package wirecheck judges a client by its bytes alone, with no knowledge of what its application asked for.
//
// A [Judge] watches both directions of one socket from the server's end. It does no I/O and has no clock. What the
// client sent may have crossed what the server sent, so the judge reports a violation only where no crossing
// explains it. What is unwise but allowed, or might have crossed, is a warning.
package wirecheck

import (
	"errors"
	"fmt"
	"time"

	"github.com/conform/conform/internal/amqp/wire"
)

// Finding is a violation or a warning.
type Finding struct {
	// Check is the name of one of the [Rules].
	Check   string
	Message string
	Warning bool
}

// Observer is told of each command, and then of the findings that it gave rise to.
type Observer interface {
	ClientSent(wire.Command)
	ServerSent(wire.Command)
	Found(Finding)
}

// Judge follows one socket. It is for one goroutine at a time.
type Judge struct {
	observer       Observer
	client, server stream
	now            time.Duration
	frames         int
	sawHeader      bool
	ended          bool

	// awaited is the client's next method in the handshake, or 0 when it is the server's turn.
	awaited wire.MethodID
	open    bool
	offered wire.ConnectionTune
	agreed  wire.ConnectionTuneOk
	control channel
	// channels holds those that are open or closing.
	channels map[uint16]*channel
	// closing holds the channel closes of the server that may still be unanswered.
	closing []*serverClose
	pulse   pulse
}

type stream struct {
	wire.Splitter
	wire.Assembler
	// broken means that the bytes stopped making sense, so that nothing after them can be judged.
	broken bool
}

// New returns the judge of a socket that has just been accepted.
func New(observer Observer) *Judge {
	return &Judge{observer: observer, channels: map[uint16]*channel{}}
}

// Frames counts the frames in both directions.
func (j *Judge) Frames() int { return j.frames }

// Agreed returns the client's connection.tune-ok, which is zero before it came.
func (j *Judge) Agreed() wire.ConnectionTuneOk { return j.agreed }

func (j *Judge) violation(check, format string, args ...any) {
	j.observer.Found(Finding{Check: check, Message: fmt.Sprintf(format, args...)})
}

func (j *Judge) warning(check, format string, args ...any) {
	j.observer.Found(Finding{Check: check, Message: fmt.Sprintf(format, args...), Warning: true})
}

// FromClient takes bytes that the server has read.
func (j *Judge) FromClient(at time.Duration, data []byte) {
	j.advance(at)
	j.pulse.restart(at)
	if j.client.broken {
		return
	}
	j.client.Feed(data)
	if !j.sawHeader && !j.takeHeader() {
		return
	}
	if err := j.drain(&j.client, j.clientFrame); err != nil {
		j.violation(checkOf(err), "%v", err)
	}
}

// FromServer takes bytes that the server is about to write.
func (j *Judge) FromServer(at time.Duration, data []byte) {
	j.pulse.serverWrote(at, j.agreed.Heartbeat)
	j.advance(at)
	if !j.server.broken && !j.client.broken {
		j.server.Feed(data)
		// The server is not on trial: its stream only ever breaks when it answers a foreign protocol header.
		_ = j.drain(&j.server, j.serverFrame)
	}
}

// Ended notes that the socket is gone, and which side ended it first.
func (j *Judge) Ended(at time.Duration, byClient bool) {
	j.advance(at)
	if !j.ended && !j.client.broken {
		j.judgeEnd(byClient)
	}
	j.ended = true
}

// Abandon notes that the server has broken off, so that the client owes nothing more.
func (j *Judge) Abandon() { j.ended = true }

func (j *Judge) takeHeader() bool {
	header, ok := j.client.Take(len(wire.ProtocolHeader))
	if ok && string(header) != wire.ProtocolHeader {
		j.client.broken = true
		j.violation(ProtocolHeader, "the client opened with %q, not %q", header, wire.ProtocolHeader)
	}
	j.sawHeader = ok && !j.client.broken
	return j.sawHeader
}

func (j *Judge) drain(s *stream, take func(wire.Frame) error) error {
	for {
		frame, ok, err := s.Next()
		if ok {
			j.frames++
			err = take(frame)
		}
		if s.broken = err != nil; !ok || s.broken {
			return err
		}
	}
}

func checkOf(err error) string {
	switch {
	case errors.Is(err, wire.ErrFrameTooLarge):
		return FrameSize
	case errors.Is(err, wire.ErrSequence):
		return ContentOrder
	}
	return FrameSyntax
}

func (j *Judge) clientFrame(frame wire.Frame) error {
	if limit := int(j.agreed.FrameMax); limit > 0 && len(frame.Raw) > limit {
		j.violation(FrameSize, "a frame of %d bytes on channel %d exceeds the agreed frame_max of %d", len(frame.Raw), frame.Channel, limit)
	}
	switch frame.Type {
	case wire.FrameHeartbeat:
		if frame.Channel != 0 || len(frame.Payload) > 0 {
			j.violation(FrameSyntax, "a heartbeat is empty and on channel 0, and this one has %d bytes on channel %d", len(frame.Payload), frame.Channel)
		}
	case wire.FrameHeader:
		if header, err := wire.ParseHeader(frame.Payload); err == nil && header.Weight != 0 {
			j.violation(FrameSyntax, "a content header on channel %d has weight %d, which must be 0", frame.Channel, header.Weight)
		}
	case wire.FrameBody:
		if len(frame.Payload) == 0 {
			j.warning(ContentOrder, "an empty body frame on channel %d, which not every broker accepts", frame.Channel)
			return nil
		}
	}
	command, complete, err := j.client.Add(frame)
	if complete {
		j.observer.ClientSent(command)
		j.clientCommand(command)
	}
	return err
}

func (j *Judge) serverFrame(frame wire.Frame) error {
	command, complete, err := j.server.Add(frame)
	if complete {
		j.observer.ServerSent(command)
		j.serverCommand(command)
	}
	return err
}
