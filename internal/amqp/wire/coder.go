package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
)

// MaxShortString is the most bytes that a name, key or tag can have.
const MaxShortString = 255

// The ways in which a payload can be malformed.
var (
	ErrTruncated = errors.New("ends in the middle of a value")
	ErrTrailing  = errors.New("has bytes after its last value")
)

// coder reads or writes values through pointers, so that one list of fields serves both directions.
// Its first error sticks, and later reads yield zeroes.
type coder struct {
	decoding bool
	buf      []byte
	pos, end int
	// text is buf as a string, made on first need, so that all strings of a payload share one allocation.
	text  string
	depth int
	err   error
}

// A coder passed through the Method interface would otherwise be allocated for every frame.
var coders = sync.Pool{New: func() any { return new(coder) }}

func newEncoder(dst []byte) *coder {
	c := coders.Get().(*coder)
	c.buf = dst
	return c
}

func newDecoder(payload []byte) *coder {
	c := newEncoder(payload)
	c.decoding, c.end = true, len(payload)
	return c
}

func (c *coder) result() ([]byte, error) {
	if c.pos < c.end {
		c.fail(ErrTrailing)
	}
	return c.buf, c.err
}

// finish releases a coder from the pool.
func (c *coder) finish() ([]byte, error) {
	buf, err := c.result()
	*c = coder{}
	coders.Put(c)
	return buf, err
}

func (c *coder) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *coder) has(n uint32) bool {
	if uint64(n) > uint64(c.end-c.pos) {
		c.fail(ErrTruncated)
	}
	return c.err == nil
}

var zeroes [8]byte

// take returns the next n bytes of a number.
func (c *coder) take(n int) []byte {
	if !c.has(uint32(n)) {
		return zeroes[:n]
	}
	c.pos += n
	return c.buf[c.pos-n : c.pos]
}

func (c *coder) takeString(n uint32) string {
	if n == 0 || !c.has(n) {
		return ""
	}
	if c.text == "" {
		c.text = string(c.buf)
	}
	c.pos += int(n)
	return c.text[c.pos-int(n) : c.pos]
}

func (c *coder) octet(v *uint8) {
	if c.decoding {
		*v = c.take(1)[0]
	} else {
		c.buf = append(c.buf, *v)
	}
}

func (c *coder) short(v *uint16) {
	if c.decoding {
		*v = binary.BigEndian.Uint16(c.take(2))
	} else {
		c.buf = binary.BigEndian.AppendUint16(c.buf, *v)
	}
}

func (c *coder) long(v *uint32) {
	if c.decoding {
		*v = binary.BigEndian.Uint32(c.take(4))
	} else {
		c.buf = binary.BigEndian.AppendUint32(c.buf, *v)
	}
}

func (c *coder) longLong(v *uint64) {
	if c.decoding {
		*v = binary.BigEndian.Uint64(c.take(8))
	} else {
		c.buf = binary.BigEndian.AppendUint64(c.buf, *v)
	}
}

// bits packs adjacent flags into one octet, lowest bit first.
func (c *coder) bits(flags ...*bool) {
	var packed uint8
	for i, flag := range flags {
		if *flag {
			packed |= 1 << i
		}
	}
	c.octet(&packed)
	if c.decoding {
		for i, flag := range flags {
			*flag = packed&(1<<i) != 0
		}
	}
}

func (c *coder) shortString(v *string) {
	switch {
	case c.decoding:
		*v = c.takeString(uint32(c.take(1)[0]))
	case len(*v) > MaxShortString:
		c.fail(fmt.Errorf("a short string holds at most %d bytes, not %d", MaxShortString, len(*v)))
	default:
		c.buf = append(append(c.buf, byte(len(*v))), *v...)
	}
}

func (c *coder) longString(v *string) {
	size := uint32(len(*v))
	c.long(&size)
	if c.decoding {
		*v = c.takeString(size)
	} else {
		c.buf = append(c.buf, *v...)
	}
}
