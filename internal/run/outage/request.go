package outage

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/conform/conform/internal/amqp/wire"
)

// request is a frame that was sent.
type request struct {
	// shape is the same for requests that differ only in names and numbers, and so likely take one path in a broker.
	shape string
	// method is the one that the frame is or belongs to, and nil for bytes that are neither.
	method  wire.Method
	channel uint16
	at      time.Time
}

// shapeCounts counts requests by their shape. It is safe for concurrent use.
type shapeCounts struct {
	mu     sync.Mutex
	counts map[string]int
}

func (c *shapeCounts) add(shape string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil {
		c.counts = map[string]int{}
	}
	c.counts[shape]++
}

func (c *shapeCounts) count(shape string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counts[shape]
}

// parse reads one write, in which frames are whole unless a case breaks them on purpose.
func parse(data []byte) []request {
	var requests []request
	var last request
	var splitter wire.Splitter
	for splitter.Feed(data); len(splitter.Pending()) > 0; {
		frame, ok, _ := splitter.Next()
		if !ok {
			return append(requests, request{shape: fmt.Sprintf("%.8x", data)})
		}
		if frame.Type == wire.FrameMethod {
			last = request{channel: frame.Channel}
			last.method, _ = wire.ParseMethod(frame.Payload)
		}
		last.shape = shapeOf(frame, last.method)
		requests = append(requests, last)
	}
	return requests
}

func shapeOf(frame wire.Frame, method wire.Method) string {
	var shape strings.Builder
	shape.WriteByte(byte(frame.Type))
	shape.WriteByte(byte(min(frame.Channel, 1)))
	switch {
	case frame.Type == wire.FrameMethod && method != nil:
		shape.Write(frame.Payload[:4])
		describe(&shape, wire.Arguments(method))
	case frame.Type == wire.FrameHeader:
		var properties wire.Properties
		if header, err := wire.ParseHeader(frame.Payload); err == nil && wire.ParseProperties(header.RawProperties, &properties) == nil {
			describe(&shape, properties.Arguments())
		}
	default:
		shape.WriteByte(byte(bits.Len(uint(len(frame.Payload))) / 4))
	}
	return shape.String()
}

// describe notes which arguments are set, which strings are long, and the keys and types in tables.
func describe(shape *strings.Builder, arguments []wire.Argument) {
	const longString = 128
	for _, argument := range arguments {
		if argument.Value.IsZero() || argument.Secret {
			continue
		}
		shape.WriteString(argument.Name)
		switch value := argument.Value.Interface().(type) {
		case string:
			shape.WriteByte(byte(min(len(value)/longString, 1)))
			if argument.Name == "type" || argument.Name == "mechanism" {
				shape.WriteString(value)
			}
		case wire.Table:
			for _, field := range value {
				fmt.Fprintf(shape, "%.32s%T", field.Key, field.Value)
			}
		}
	}
}

func unasked(method wire.Method) bool {
	switch method.(type) {
	case *wire.BasicDeliver, *wire.BasicReturn, *wire.BasicAck, *wire.BasicNack, *wire.BasicCancel, *wire.ConnectionBlocked, *wire.ConnectionUnblocked:
		return true
	}
	return false
}

// awaitsReply reports whether the broker owes an answer.
func (r request) awaitsReply() bool {
	switch r.method.(type) {
	case nil, *wire.BasicPublish, *wire.BasicAck, *wire.BasicNack, *wire.BasicReject, *wire.BasicRecoverAsync:
		return false
	}
	noWait := slices.ContainsFunc(wire.Arguments(r.method), func(a wire.Argument) bool { return a.Name == "no-wait" && a.Value.Bool() })
	return !noWait && !strings.HasSuffix(r.method.ID().String(), "-ok")
}
