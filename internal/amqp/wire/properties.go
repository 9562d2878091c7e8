package wire

import (
	"encoding/binary"
	"fmt"
)

// Properties are those of class basic. A property is sent if it is not zero, or if Blank names it.
type Properties struct {
	ContentType     string
	ContentEncoding string
	Headers         Table
	DeliveryMode    uint8
	Priority        uint8
	CorrelationID   string
	ReplyTo         string
	Expiration      string
	MessageID       string
	Timestamp       uint64
	Type            string
	UserID          string
	AppID           string
	ClusterID       string

	// Blank names the properties that are present with a zero value, such as priority 0.
	Blank PropertyFlags `wire:"-"`
}

// PropertyFlags is a set of properties, as a content header has it.
type PropertyFlags uint16

// The flags, in the order of the fields of [Properties].
const (
	FlagContentType PropertyFlags = 1 << (15 - iota)
	FlagContentEncoding
	FlagHeaders
	FlagDeliveryMode
	FlagPriority
	FlagCorrelationID
	FlagReplyTo
	FlagExpiration
	FlagMessageID
	FlagTimestamp
	FlagType
	FlagUserID
	FlagAppID
	FlagClusterID
)

// Persistent is the delivery mode of a message that survives a restart.
const Persistent = 2

// Present returns the properties that are on the wire.
func (p *Properties) Present() PropertyFlags { return p.Blank | p.nonZero() }

// Has reports whether the property is on the wire.
func (p *Properties) Has(flag PropertyFlags) bool { return p.Present()&flag != 0 }

func (p *Properties) nonZero() PropertyFlags {
	return FlagContentType.when(p.ContentType != "") | FlagContentEncoding.when(p.ContentEncoding != "") |
		FlagHeaders.when(len(p.Headers) > 0) | FlagDeliveryMode.when(p.DeliveryMode != 0) | FlagPriority.when(p.Priority != 0) |
		FlagCorrelationID.when(p.CorrelationID != "") | FlagReplyTo.when(p.ReplyTo != "") | FlagExpiration.when(p.Expiration != "") |
		FlagMessageID.when(p.MessageID != "") | FlagTimestamp.when(p.Timestamp != 0) | FlagType.when(p.Type != "") |
		FlagUserID.when(p.UserID != "") | FlagAppID.when(p.AppID != "") | FlagClusterID.when(p.ClusterID != "")
}

func (f PropertyFlags) when(set bool) PropertyFlags {
	if set {
		return f
	}
	return 0
}

func (p *Properties) fields(c *coder) {
	var flags PropertyFlags
	if !c.decoding {
		flags = p.Present()
	}
	c.short((*uint16)(&flags))
	text := func(flag PropertyFlags, v *string) {
		if flags&flag != 0 {
			c.shortString(v)
		}
	}
	text(FlagContentType, &p.ContentType)
	text(FlagContentEncoding, &p.ContentEncoding)
	if flags&FlagHeaders != 0 {
		c.table(&p.Headers)
	}
	if flags&FlagDeliveryMode != 0 {
		c.octet(&p.DeliveryMode)
	}
	if flags&FlagPriority != 0 {
		c.octet(&p.Priority)
	}
	text(FlagCorrelationID, &p.CorrelationID)
	text(FlagReplyTo, &p.ReplyTo)
	text(FlagExpiration, &p.Expiration)
	text(FlagMessageID, &p.MessageID)
	if flags&FlagTimestamp != 0 {
		c.longLong(&p.Timestamp)
	}
	text(FlagType, &p.Type)
	text(FlagUserID, &p.UserID)
	text(FlagAppID, &p.AppID)
	text(FlagClusterID, &p.ClusterID)
	if c.decoding {
		p.Blank = flags &^ p.nonZero()
	}
}

// AppendProperties appends the flags and values, as in [Header.RawProperties].
func AppendProperties(dst []byte, p *Properties) ([]byte, error) {
	c := coder{buf: dst}
	p.fields(&c)
	out, err := c.result()
	if err != nil {
		return dst, fmt.Errorf("properties: %w", err)
	}
	return out, nil
}

// ParseProperties decodes [Header.RawProperties] into p, which then shares no memory with raw.
func ParseProperties(raw []byte, p *Properties) error {
	*p = Properties{}
	c := coder{decoding: true, buf: raw, end: len(raw)}
	p.fields(&c)
	if _, err := c.result(); err != nil {
		return fmt.Errorf("properties: %w", err)
	}
	return nil
}

// ClassBasic is the only class with content.
const ClassBasic = 60

const headerFixedSize = 12

// Header is a content header with its properties still encoded.
type Header struct {
	Class, Weight uint16
	BodySize      uint64
	RawProperties []byte
}

// ParseHeader splits the payload of a header frame. RawProperties points into it.
func ParseHeader(payload []byte) (Header, error) {
	if len(payload) < headerFixedSize {
		return Header{}, fmt.Errorf("content header: %w", ErrTruncated)
	}
	big := binary.BigEndian
	return Header{big.Uint16(payload), big.Uint16(payload[2:]), big.Uint64(payload[4:]), payload[headerFixedSize:]}, nil
}

// AppendHeader appends one header frame.
func AppendHeader(dst []byte, channel uint16, h Header) []byte {
	return endFrame(append(beginHeader(dst, channel, h), h.RawProperties...), len(dst))
}

func beginHeader(dst []byte, channel uint16, h Header) []byte {
	big := binary.BigEndian
	dst = big.AppendUint16(beginFrame(dst, FrameHeader, channel), h.Class)
	return big.AppendUint64(big.AppendUint16(dst, h.Weight), h.BodySize)
}
