package wire

import (
	"errors"
	"fmt"
)

// Command is a method on a channel. Content is set exactly when the method carries a message.
type Command struct {
	Channel uint16
	Method  Method
	Content *Content
}

// Content is a message's properties and body.
type Content struct {
	Properties
	Body []byte
	// BodyFrames is how many frames the body came in. Only an [Assembler] sets it.
	BodyFrames int
}

// AppendCommand appends all frames of a command, with the body cut to frameMax (0 for no limit).
// On an error dst is returned unchanged.
func AppendCommand(dst []byte, command Command, frameMax int) ([]byte, error) {
	out, err := AppendMethod(dst, command.Channel, command.Method)
	if err != nil || command.Content == nil {
		return out, err
	}
	start, body := len(out), command.Content.Body
	out = beginHeader(out, command.Channel, Header{Class: ClassBasic, BodySize: uint64(len(body))})
	if out, err = AppendProperties(out, &command.Content.Properties); err != nil {
		return dst, err
	}
	return AppendBody(endFrame(out, start), command.Channel, body, frameMax), nil
}

// FrameCount is how many frames [AppendCommand] makes.
func (c Command) FrameCount(frameMax int) int {
	if c.Content == nil {
		return 1
	}
	room := bodyRoom(frameMax)
	return 2 + (len(c.Content.Body)+room-1)/room
}

// MaxBody is the largest body that an [Assembler] accepts, and the most that RabbitMQ can be set to.
const MaxBody = 512 << 20

// The ways in which frames can fail to make a command.
var (
	ErrFrameType    = errors.New("unknown frame type")
	ErrSequence     = errors.New("frame out of sequence")
	ErrBodyTooLarge = errors.New("body is too large")
)

// Assembler joins one direction's frames into commands. Channels may interleave. The zero value is ready to use.
type Assembler struct {
	partial []partialCommand
}

type partialCommand struct {
	Command
	missing uint64
}

// Incomplete reports whether some channel is in the middle of a message.
func (a *Assembler) Incomplete() bool { return len(a.partial) > 0 }

// Add takes the next frame, and returns the command that it completes, which shares no memory with the frames.
func (a *Assembler) Add(frame Frame) (command Command, complete bool, err error) {
	at := len(a.partial) - 1
	for at >= 0 && a.partial[at].Channel != frame.Channel {
		at--
	}
	switch {
	case frame.Type == FrameHeartbeat:
		return Command{Channel: frame.Channel, Method: &Heartbeat{}}, true, nil
	case frame.Type != FrameMethod && frame.Type != FrameHeader && frame.Type != FrameBody:
		return Command{}, false, fmt.Errorf("%w %d", ErrFrameType, frame.Type)
	case at < 0:
		return a.begin(frame)
	}
	partial := &a.partial[at]
	if err = partial.add(frame); err == nil && partial.missing > 0 {
		return Command{}, false, nil
	}
	command = partial.Command
	last := len(a.partial) - 1
	a.partial[at], a.partial[last] = a.partial[last], partialCommand{}
	a.partial = a.partial[:last]
	return command, err == nil, err
}

func (a *Assembler) begin(frame Frame) (Command, bool, error) {
	if frame.Type != FrameMethod {
		return Command{}, false, fmt.Errorf("%w: content on channel %d follows no method that has any", ErrSequence, frame.Channel)
	}
	method, err := ParseMethod(frame.Payload)
	if err != nil {
		return Command{}, false, err
	}
	command := Command{Channel: frame.Channel, Method: method}
	if method.ID().HasContent() {
		a.partial = append(a.partial, partialCommand{Command: command})
		return Command{}, false, nil
	}
	return command, true, nil
}

func (p *partialCommand) add(frame Frame) error {
	switch {
	case p.Content == nil && frame.Type == FrameHeader:
		return p.addHeader(frame.Payload)
	case p.Content == nil:
		return fmt.Errorf("%w: %s on channel %d lacks its content header", ErrSequence, p.Method.ID(), p.Channel)
	case frame.Type != FrameBody:
		return fmt.Errorf("%w: %s on channel %d lacks %d bytes of its body", ErrSequence, p.Method.ID(), p.Channel, p.missing)
	case uint64(len(frame.Payload)) > p.missing:
		return fmt.Errorf("%w: the body of %s on channel %d is longer than its header says", ErrSequence, p.Method.ID(), p.Channel)
	}
	p.missing -= uint64(len(frame.Payload))
	p.Content.Body = append(p.Content.Body, frame.Payload...)
	p.Content.BodyFrames++
	return nil
}

func (p *partialCommand) addHeader(payload []byte) error {
	header, err := ParseHeader(payload)
	switch {
	case err != nil:
		return err
	case header.Class != ClassBasic:
		return fmt.Errorf("%w: a content header of class %d follows %s", ErrSequence, header.Class, p.Method.ID())
	case header.BodySize > MaxBody:
		return fmt.Errorf("%w: %d bytes, over the limit of %d", ErrBodyTooLarge, header.BodySize, MaxBody)
	}
	p.Content, p.missing = new(Content), header.BodySize
	return ParseProperties(header.RawProperties, &p.Content.Properties)
}
