package outage

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/internal/wire"
)

// moment is the time within which two events cannot be told apart on a busy machine.
const moment = 250 * time.Millisecond

// request is a frame that was sent.
type request struct {
	// shape is the same for requests that differ only in names and numbers, and so likely take one path in a broker.
	shape string
	// method is the one that the frame is or belongs to, and nil for bytes that are neither.
	method  wire.Method
	channel uint16
	at      time.Time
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

// Rank sorts suspects by how likely each is to have caused an outage. First come those left waiting on a kind of
// request that the broker had never answered, then those left waiting on any. Within each class, those who acted
// nearest to the broker's last sign of life come first.
func Rank[S any](suspects []S, traceOf func(S) *Trace) {
	var lastHeard time.Time
	for _, s := range suspects {
		if heard := traceOf(s).heard; heard.After(lastHeard) {
			lastHeard = heard
		}
	}
	slices.SortStableFunc(suspects, func(a, b S) int {
		x, xClass := traceOf(a).likeliest(lastHeard)
		y, yClass := traceOf(b).likeliest(lastHeard)
		return cmp.Or(cmp.Compare(yClass, xClass), cmp.Compare(x.at.Sub(lastHeard).Abs(), y.at.Sub(lastHeard).Abs()))
	})
}

// The classes of suspect, from least to most likely.
const (
	neverServed = iota
	notWaiting
	waiting
	waitingOnNew
)

// likeliest returns the case's most suspicious request, and its class.
func (t *Trace) likeliest(lastHeard time.Time) (request, int) {
	if t.heard.IsZero() && !t.socketEnded {
		return request{at: t.acted}, neverServed
	}
	best, bestClass := request{at: t.acted}, notWaiting
	for l, requests := range t.unanswered {
		if !l.ended.IsZero() && lastHeard.Sub(l.ended) > moment {
			continue // The broker outlived this socket.
		}
		for _, r := range requests {
			class := waitingOnNew
			if _, answered := t.monitor.answered.Load(r.shape); answered {
				class = waiting
			}
			// A greeting that went unanswered came after the outage, from the case's clean-up.
			if r.shape != greeting && (class > bestClass || class == bestClass && r.at.Before(best.at)) {
				best, bestClass = r, class
			}
		}
	}
	return best, bestClass
}

var greeting = parse([]byte(wire.ProtocolHeader))[0].shape

// Unanswered describes the case's most suspicious request, if it has one.
func (t *Trace) Unanswered() string {
	r, _ := t.likeliest(t.heard)
	if r.method == nil {
		return ""
	}
	return wire.Command{Channel: r.channel, Method: r.method}.String()
}
