package scenario

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

const filler = history.Filler

// Serials returns, for each step, the serial number of the first message that it would publish.
func (s *Scenario) Serials() []int {
	serials, next := make([]int, len(s.Steps)), 1
	for i := range s.Steps {
		serials[i] = next
		if s.Steps[i].Publish != nil {
			next += s.Steps[i].Times()
		}
	}
	return serials
}

// Content returns the message with the serial number, which is the step's repeat'th, from 1.
func (p *Publish) Content(mode Mode, serial, repeat int) *wire.Content {
	content := &wire.Content{Properties: p.Properties}
	switch {
	case p.Empty && mode != Script:
		content.MessageID = "m" + strconv.Itoa(serial)
	case p.Empty:
	case p.Body != "":
		content.Body = Pad([]byte(strings.ReplaceAll(p.Body, "{n}", strconv.Itoa(repeat))), p.Size)
	default:
		body := append(make([]byte, 0, max(p.Size, 8)), 'm')
		content.Body = Pad(strconv.AppendInt(body, int64(serial), 10), p.Size)
	}
	return content
}

// Content returns the content of a literal method, or nil if the method has none.
func (s *Send) Content() *wire.Content {
	if s.Method == nil || !s.Method.ID().HasContent() {
		return nil
	}
	return &wire.Content{Properties: s.Properties, Body: Pad(bytes.Clone(s.Body), s.Size)}
}

// Pad appends a space and filler to a body that is shorter than size.
func Pad(body []byte, size int) []byte {
	if len(body) >= size {
		return body
	}
	body = append(body, ' ')
	start := len(body)
	body = append(body, filler[:min(len(filler), size-start)]...)
	for len(body) < size {
		body = append(body, body[start:min(len(body), start+size-len(body))]...)
	}
	return body
}

// Unpadded returns a body without its padding.
func Unpadded(body []byte) []byte {
	const longestSought = 256
	for at, b := range body[:min(len(body), longestSought)] {
		if b != ' ' {
			continue
		}
		if n := min(len(body)-at-1, len(filler)); string(body[at+1:at+1+n]) == filler[:n] {
			return body[:at]
		}
	}
	return body
}

// Identity returns the short text that names a message: its body without the padding, or else its message-id.
func Identity(content *wire.Content) string {
	if len(content.Body) == 0 {
		return content.MessageID
	}
	return string(Unpadded(content.Body))
}

// Serial returns the serial number of a message with the default body, and otherwise 0.
func Serial(content *wire.Content) int {
	digits, isDefault := strings.CutPrefix(Identity(content), "m")
	if serial, err := strconv.Atoi(digits); isDefault && err == nil {
		return serial
	}
	return 0
}
