package generate

import (
	"math"
	"strings"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target"
)

// LongestName is the most bytes that a name can have and still fit behind a run's prefix.
const LongestName = math.MaxUint8 - target.PrefixLength

// SmallFrameMax is a frame_max that every profile accepts, and that makes modest bodies span frames.
const SmallFrameMax = 8192

// Channel draws a channel number: mostly a low one, and at times one that needs both bytes.
func (b *Builder) Channel() uint16 {
	number := Pick[uint16](b, 1, 1, 1, 2, 2, 3, 3, 7, 256, 2047)
	if !b.Quirks() {
		// The highest is that of RabbitMQ's default configuration.
		return min(number, 256)
	}
	return number
}

// Name returns base, or at times an odd name that starts with it: with odd characters, as long as a name may be, or both.
func (b *Builder) Name(base string) string { return b.name(base, 85) }

// name leaves out each of the two oddities that often.
func (b *Builder) name(base string, plainPercent int) string {
	if b.Percent(plainPercent) {
		return base
	}
	// The specification allows only letters, digits and a few marks, up to 127 bytes.
	if !b.Has(feature.OddNames) {
		return base + Pick(b, "_A", ":b", "-C", strings.Repeat("x", math.MaxInt8-target.PrefixLength-len(base)))
	}
	odd := Pick(b, "x", "é", " with spaces", "/語", "_A", ":%s~p", "'\"", "😀")
	if b.Percent(plainPercent) {
		return base + odd
	}
	room := LongestName - len(base)
	return base + strings.Repeat("_", room%len(odd)) + strings.Repeat(odd, room/len(odd))
}

// Size draws a body size for Publish.Size: mostly 0, and else one around a limit of SmallFrameMax.
func (b *Builder) Size() int {
	const payload = SmallFrameMax - wire.FrameOverhead
	switch b.Weighted(85, 10, 5) {
	case 1:
		return Pick(b, 16, 100, 255, 256, 1000, 4095, 4096, 4097)
	case 2:
		return payload*Pick(b, 1, 1, 2, 2, 3) + b.Between(-1, 1)
	}
	return 0
}

// Integer gives n as an argument value, in any width that holds it.
func (b *Builder) Integer(n int) any {
	switch width := b.Below(10); {
	case width <= 1 && !b.Has(feature.FieldTypes):
	case width == 0 && n >= math.MinInt8 && n <= math.MaxInt8:
		return int8(n)
	case width == 1 && n >= math.MinInt16 && n <= math.MaxInt16:
		return int16(n)
	case width <= 3 && n >= math.MinInt32 && n <= math.MaxInt32:
		return int32(n)
	}
	return int64(n)
}

var topicWords = []string{"a", "a", "b", "b", "c", "A", "ab", ""}

// RoutingKey draws up to four words from a tiny pool, empty ones among them.
func (b *Builder) RoutingKey() string { return b.dotted(topicWords) }

var patternWords = append([]string{"*", "*", "*", "#", "#", "#", "a*"}, topicWords...)

// TopicPattern draws a binding key that often matches those of RoutingKey. It has at most two "#".
func (b *Builder) TopicPattern() string {
	pattern := b.dotted(patternWords)
	return strings.Replace(pattern, "#", "*", max(strings.Count(pattern, "#")-2, 0))
}

func (b *Builder) dotted(pool []string) string {
	var words [4]string
	count := b.Weighted(1, 8, 8, 5, 2)
	for i := range count {
		words[i] = b.word(pool)
	}
	return strings.Join(words[:count], ".")
}

// word draws a word of a key. Nothing promises how an empty one is treated, or a wildcard inside one.
func (b *Builder) word(pool []string) string {
	if word := Pick(b, pool...); b.Quirks() || word != "" && word != "a*" {
		return word
	}
	return "c"
}

// portableValues have the field types on which the specification and RabbitMQ agree.
var portableValues = []any{
	"", "text", "ünï語", int32(0), int32(math.MinInt32), true, false, wire.Timestamp(1_700_000_000),
	wire.Table{{Key: "inner", Value: "v"}, {Key: "n", Value: int32(1)}},
}

var fieldValues = append([]any{
	int8(-128), uint8(255), int16(-30000), uint16(65535), uint32(math.MaxUint32), int64(math.MinInt64), int64(1) << 40,
	float32(1.5), -2.25, wire.Decimal{Scale: 2, Value: 12345}, []byte{0, 0xCE, 0xFF}, nil, strings.Repeat("long ", 60),
	wire.Array{int32(1), "two", wire.Array{true}}, wire.Array{wire.Table{{Key: "k", Value: int64(-1)}}},
}, portableValues...)

// FieldValue draws a header value of any type, often an extreme one.
func (b *Builder) FieldValue() any {
	if !b.Has(feature.FieldTypes) {
		return Pick(b, portableValues...)
	}
	return Pick(b, fieldValues...)
}

var longestShortString = strings.Repeat("é", 127) + "!"

// Properties draws the properties that a broker must pass on untouched. Most messages get none or few.
func (b *Builder) Properties() (p wire.Properties) {
	if b.Percent(35) {
		p.DeliveryMode = Pick[uint8](b, 1, wire.Persistent, wire.Persistent)
	}
	if b.Percent(70) {
		return p
	}
	percent := Pick(b, 15, 15, 50, 100)
	for _, text := range [...]*string{&p.ContentType, &p.ContentEncoding, &p.CorrelationID, &p.ReplyTo, &p.MessageID, &p.Type, &p.AppID} {
		if b.Percent(percent) {
			*text = Pick(b, "v", "text/plain", "Two Words", "語", "7", longestShortString)
		}
	}
	if b.Percent(percent) {
		p.Timestamp = Pick[uint64](b, 1, 1_700_000_000, 1<<32+1)
	}
	for _, key := range [...]string{"trace", "app", "x-own"} {
		if b.Percent(max(percent, 40)) {
			p.Headers = append(p.Headers, wire.Field{Key: key, Value: b.FieldValue()})
		}
	}
	return p
}
