package survey

import (
	"bytes"

	"github.com/conform/conform/internal/amqp/wire"
)

// wholeFrames cuts one write into frames. It returns nil unless all are whole, as they are unless a case breaks them.
func wholeFrames(data []byte) (frames []wire.Frame) {
	var splitter wire.Splitter
	for splitter.Feed(data); len(splitter.Pending()) > 0; {
		frame, ok, _ := splitter.Next()
		if !ok {
			return nil
		}
		frames = append(frames, frame)
	}
	return frames
}

// methodIn returns nil unless the frame holds a valid method.
func methodIn(frame wire.Frame) wire.Method {
	if frame.Type == wire.FrameMethod {
		if method, err := wire.ParseMethod(frame.Payload); err == nil {
			return method
		}
	}
	return nil
}

// stream cuts what a broker sends into frames.
type stream struct {
	splitter wire.Splitter
	broken   bool
}

// feed passes on each frame that the bytes complete, and returns those from the first that are no frames.
func (s *stream) feed(data []byte, take func(wire.Frame)) (rest []byte) {
	if s.broken {
		return data
	}
	for s.splitter.Feed(data); ; {
		frame, ok, err := s.splitter.Next()
		if s.broken = err != nil; s.broken {
			return append(bytes.Clone(frame.Raw), s.splitter.Pending()...)
		} else if !ok {
			return nil
		}
		take(frame)
	}
}
