// Package message holds a published message as the broker stores it: encoded, with the few properties that queues
// need beside it. It also rewrites properties as RabbitMQ does, on publishing, dead-lettering and redelivery. A
// [Store] holds the messages of one queue.
package message

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
)

// Message is shared by all queues that hold it. Only Holders and Batch change once it is built.
type Message struct {
	Exchange, Key string
	// Properties is encoded as in a content header.
	Properties, Body []byte
	// TTL is the expiration property, or [argument.Never].
	TTL time.Duration
	// Holders counts the queues and transactions that keep the message in memory.
	Holders int32
	// Batch is the disk sync that makes the message safe from a crash, or 0 if it needs none.
	Batch                   uint32
	Priority                uint8
	HasPriority, Persistent bool

	// ownBytes is the size of the properties that the publisher set and the broker keeps, if the builder measures that.
	// No death changes it.
	ownBytes int32

	past *past
}

// past is what only few messages have.
type past struct {
	// extraKeys come from the CC and BCC headers.
	extraKeys, blindKeys []string
	deaths               []death
	hasDied              bool
	// claimsDeaths means that it was published with x-death.
	claimsDeaths bool
	failures     int32
	copies       *Copies
	// headers are those that a sketch was published with.
	headers wire.Table
}

// Size estimates the memory that the message takes.
func (m *Message) Size() int64 {
	const overhead = 192
	return int64(overhead + len(m.Key) + len(m.Properties) + len(m.Body))
}

// AppendKeys appends every key that routes the message.
func (m *Message) AppendKeys(keys []string) []string {
	keys = append(keys, m.Key)
	if m.past != nil {
		keys = append(keys, m.past.extraKeys...)
	}
	return keys
}

// Failures returns the failed deliveries that a dead letter brings with it.
func (m *Message) Failures() int32 {
	if m.past == nil {
		return 0
	}
	return m.past.failures
}

// Past sums up where a message has been.
type Past struct {
	// Deaths counts them all, and Places the entries of x-death.
	Deaths, Places int
	// Copied and Blind mean that it has keys from CC and from BCC.
	Copied, Blind bool
}

// Past returns the sum.
func (m *Message) Past() Past {
	if m.past == nil {
		return Past{}
	}
	sum := Past{Places: len(m.past.deaths), Copied: len(m.past.extraKeys) > len(m.past.blindKeys), Blind: len(m.past.blindKeys) > 0}
	for i := range m.past.deaths {
		sum.Deaths += int(m.past.deaths[i].count)
	}
	return sum
}

// Flags says which properties it has.
func (m *Message) Flags() wire.PropertyFlags {
	return wire.PropertyFlags(m.Properties[0])<<8 | wire.PropertyFlags(m.Properties[1])
}

// Decode returns the properties.
func (m *Message) Decode() (p wire.Properties) {
	// The builder encoded them, so they parse.
	_ = wire.ParseProperties(m.Properties, &p)
	return p
}

// Name is what people call the message.
func (m *Message) Name() string {
	var p wire.Properties
	if m.Flags()&(wire.FlagMessageID|wire.FlagCorrelationID) != 0 {
		p = m.Decode()
	}
	return history.MessageName(&p, m.Body)
}

// Label is the first word of the body, or else the message-id.
func (m *Message) Label() string {
	const longest = 24
	if word, _, _ := bytes.Cut(m.Body[:min(len(m.Body), longest)], []byte(" ")); len(word) > 0 {
		return string(word)
	}
	return m.Decode().MessageID
}

// Builder makes messages, reusing its buffer.
type Builder struct {
	// ContinuesDeaths takes a published x-death header as the message's true past.
	ContinuesDeaths bool
	// MeasuresProperties is needed by a [Store] that counts properties.
	MeasuresProperties bool
	// Sketches keeps of the properties only which there are, and the publisher's headers. It is for a broker that sends
	// none, and routes by none that a death adds.
	Sketches bool

	encoded []byte
}

// Published makes the message for a publish, and leaves p as consumers will see it. It copies the body unless owned
// is set. An error has the wording of RabbitMQ's reply text.
func (b *Builder) Published(exchange, key string, p *wire.Properties, body []byte, owned bool) (*Message, error) {
	present := p.Present()
	m := &Message{
		Exchange: exchange, Key: key, Body: body, TTL: argument.Never,
		Priority: p.Priority, HasPriority: present&wire.FlagPriority != 0, Persistent: p.DeliveryMode == wire.Persistent,
	}
	if b.MeasuresProperties {
		b.measure(m, *p)
	}
	if present&wire.FlagExpiration != 0 {
		if err := m.readExpiration(p); err != nil {
			return nil, err
		}
	}
	if len(p.Headers) > 0 {
		if err := b.readHeaders(m, p); err != nil {
			return nil, err
		}
	}
	if b.Sketches {
		m.Properties = binary.BigEndian.AppendUint16(nil, uint16(p.Present()))
		return m, nil
	}
	encoded := b.encode(p)
	if owned {
		m.Properties = bytes.Clone(encoded)
		return m, nil
	}
	data := append(append(make([]byte, 0, len(encoded)+len(body)), encoded...), body...)
	m.Properties, m.Body = data[:len(encoded)], data[len(encoded):]
	return m, nil
}

func (b *Builder) measure(m *Message, p wire.Properties) {
	if p.Has(wire.FlagHeaders) {
		p.Headers, p.Blank = p.Headers.Without("BCC"), p.Blank|wire.FlagHeaders
	}
	m.ownBytes = int32(len(b.encode(&p)))
}

// encode returns bytes that are valid until the builder is used again.
func (b *Builder) encode(p *wire.Properties) []byte {
	// Every value was parsed from a frame or made here, so all of them encode.
	b.encoded, _ = wire.AppendProperties(b.encoded[:0], p)
	return b.encoded
}

func (m *Message) readExpiration(p *wire.Properties) error {
	milliseconds, err := strconv.ParseInt(p.Expiration, 10, 64)
	if err != nil || milliseconds < 0 || milliseconds > argument.LongestTTL {
		return fmt.Errorf("invalid expiration '%s': %s", p.Expiration, expirationFault(p.Expiration))
	}
	if m.TTL = argument.Milliseconds(milliseconds); p.Expiration[0] < '1' {
		p.Expiration = strconv.FormatInt(milliseconds, 10)
	}
	return nil
}

func expirationFault(expiration string) string {
	rest := expiration
	if strings.HasPrefix(rest, "-") || strings.HasPrefix(rest, "+") {
		rest = rest[1:]
	}
	rest = strings.TrimLeft(rest, "0123456789")
	number, ok := new(big.Int).SetString(strings.TrimSuffix(expiration, rest), 10)
	switch {
	case !ok:
		return "no_integer"
	case rest != "":
		return fmt.Sprintf("{leftover_string,%q}", rest)
	case number.Sign() < 0:
		return fmt.Sprintf("{value_negative,%d}", number)
	}
	return fmt.Sprintf("{value_too_large,%d}", number)
}

func (b *Builder) readHeaders(m *Message, p *wire.Properties) error {
	copied, err := headerKeys(p.Headers, "CC")
	if err != nil {
		return err
	}
	blind, err := headerKeys(p.Headers, "BCC")
	if err != nil {
		return err
	}
	known := past{extraKeys: append(copied, blind...), blindKeys: blind}
	p.Headers, p.Blank = tidy(p.Headers), p.Blank|wire.FlagHeaders
	if claimed, ok := wire.Lookup[wire.Array](p.Headers, deathsHeader); ok && b.ContinuesDeaths {
		known.deaths, known.hasDied = parseDeaths(claimed), true
		p.Headers = set(p.Headers, deathsHeader, formatDeaths(known.deaths))
	}
	if b.Sketches {
		known.headers = p.Headers
	}
	if _, known.claimsDeaths = p.Headers.Get(deathsHeader); len(known.extraKeys) > 0 || known.claimsDeaths || b.Sketches {
		m.past = new(known)
	}
	return nil
}

func headerKeys(headers wire.Table, name string) (keys []string, err error) {
	value, present := headers.Get(name)
	array, isArray := value.(wire.Array)
	if present && !isArray {
		return nil, fmt.Errorf("invalid message: {unacceptable_type_in_header,%q,%s}", name, argument.TypeName(value))
	}
	for _, item := range array {
		if key, ok := item.(string); ok {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// tidy sorts the headers in place, keeps the first of each name, drops BCC, and spells every 64-bit integer as 'l'.
func tidy(headers wire.Table) wire.Table {
	slices.SortStableFunc(headers, func(a, b wire.Field) int { return strings.Compare(a.Key, b.Key) })
	headers = slices.CompactFunc(headers, func(a, b wire.Field) bool { return a.Key == b.Key })
	for i := range headers {
		respell(&headers[i].Value)
	}
	return slices.DeleteFunc(headers, func(f wire.Field) bool { return f.Key == "BCC" })
}

func respell(value *any) {
	switch v := (*value).(type) {
	case wire.LongLong:
		*value = int64(v)
	case wire.Array:
		for i := range v {
			respell(&v[i])
		}
	case wire.Table:
		for i := range v {
			respell(&v[i].Value)
		}
	}
}

// set puts a value into sorted headers, in place.
func set(headers wire.Table, name string, value any) wire.Table {
	at, found := slices.BinarySearchFunc(headers, name, func(f wire.Field, name string) int { return strings.Compare(f.Key, name) })
	if found {
		headers[at].Value = value
		return headers
	}
	return slices.Insert(headers, at, wire.Field{Key: name, Value: value})
}

// WithHeader returns a copy of the message in which one header is set, and its new headers.
func (b *Builder) WithHeader(m *Message, name string, value any) (*Message, wire.Table) {
	changed, p := *m, m.Decode()
	p.Headers = set(p.Headers, name, value)
	changed.Properties, changed.Holders = bytes.Clone(b.encode(&p)), 0
	return &changed, p.Headers
}

// WithCounts returns the properties with x-acquired-count and x-delivery-count set, each unless it is 0.
// The bytes are valid until the builder is used again.
func (b *Builder) WithCounts(m *Message, acquired, delivery int32) []byte {
	p := m.Decode()
	if acquired > 0 {
		p.Headers = set(p.Headers, "x-acquired-count", int64(acquired))
	}
	if delivery > 0 {
		p.Headers = set(p.Headers, "x-delivery-count", int64(delivery))
	}
	return b.encode(&p)
}
