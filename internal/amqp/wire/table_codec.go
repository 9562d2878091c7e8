package wire

import (
	"encoding/binary"
	"fmt"
	"math"
)

// MaxNesting is how deep tables and arrays may lie within each other.
const MaxNesting = 128

// ErrTooDeep reports a table nested beyond [MaxNesting].
var ErrTooDeep = fmt.Errorf("tables and arrays nest deeper than %d", MaxNesting)

// AppendTable appends a table with its four-byte length.
func AppendTable(dst []byte, table Table) ([]byte, error) {
	c := newEncoder(dst)
	c.table(&table)
	return c.finish()
}

// ParseTable decodes a table with its four-byte length.
func ParseTable(data []byte) (table Table, err error) {
	c := newDecoder(data)
	c.table(&table)
	if _, err = c.finish(); err != nil {
		return nil, err
	}
	return table, nil
}

func (c *coder) table(t *Table) {
	outer := c.enter()
	if c.decoding {
		// Most tables fit here, and then cost one allocation of the right size.
		var scratch [12]Field
		fields := scratch[:0]
		for c.more() {
			var key string
			c.shortString(&key)
			fields = append(fields, Field{key, c.readValue()})
		}
		*t = append(Table(nil), fields...)
	} else {
		for i := 0; i < len(*t) && c.err == nil; i++ {
			c.shortString(&(*t)[i].Key)
			c.writeValue((*t)[i].Value)
		}
	}
	c.leave(outer)
}

func (c *coder) array(a *Array) {
	outer := c.enter()
	for c.decoding && c.more() {
		*a = append(*a, c.readValue())
	}
	for i := 0; !c.decoding && i < len(*a) && c.err == nil; i++ {
		c.writeValue((*a)[i])
	}
	c.leave(outer)
}

func (c *coder) more() bool { return c.err == nil && c.pos < c.end }

// enter starts a container that has its size in front. It returns what leave needs to end it: the
// end of the enclosing container when decoding, and the start of this one when encoding.
func (c *coder) enter() int {
	if c.depth++; c.depth > MaxNesting {
		c.fail(ErrTooDeep)
	}
	var size uint32
	c.long(&size)
	if !c.decoding {
		return len(c.buf)
	}
	outer := c.end
	if c.has(size) {
		c.end = c.pos + int(size)
	}
	return outer
}

func (c *coder) leave(mark int) {
	c.depth--
	if c.decoding {
		c.end = mark
	} else {
		binary.BigEndian.PutUint32(c.buf[mark-4:], uint32(len(c.buf)-mark))
	}
}

func (c *coder) readValue() any {
	big := binary.BigEndian
	switch tag := c.take(1)[0]; tag {
	case 't':
		return c.take(1)[0] != 0
	case 'b':
		return int8(c.take(1)[0])
	case 'B':
		return c.take(1)[0]
	case 's':
		return int16(big.Uint16(c.take(2)))
	case 'u':
		return big.Uint16(c.take(2))
	case 'I':
		return int32(big.Uint32(c.take(4)))
	case 'i':
		return big.Uint32(c.take(4))
	case 'l':
		return int64(big.Uint64(c.take(8)))
	case 'L':
		return LongLong(big.Uint64(c.take(8)))
	case 'f':
		return math.Float32frombits(big.Uint32(c.take(4)))
	case 'd':
		return math.Float64frombits(big.Uint64(c.take(8)))
	case 'D':
		return Decimal{Scale: c.take(1)[0], Value: int32(big.Uint32(c.take(4)))}
	case 'T':
		return Timestamp(big.Uint64(c.take(8)))
	case 'S':
		return c.takeString(big.Uint32(c.take(4)))
	case 'x':
		return []byte(c.takeString(big.Uint32(c.take(4))))
	case 'A':
		var array Array
		c.array(&array)
		return array
	case 'F':
		var table Table
		c.table(&table)
		return table
	case 'V':
		return nil
	default:
		c.fail(fmt.Errorf("unknown field type %q", tag))
		return nil
	}
}

func (c *coder) writeValue(value any) {
	big := binary.BigEndian
	switch v := value.(type) {
	case bool:
		c.buf = append(c.buf, 't')
		c.bits(&v)
	case int8:
		c.buf = append(c.buf, 'b', byte(v))
	case uint8:
		c.buf = append(c.buf, 'B', v)
	case int16:
		c.buf = big.AppendUint16(append(c.buf, 's'), uint16(v))
	case uint16:
		c.buf = big.AppendUint16(append(c.buf, 'u'), v)
	case int32:
		c.buf = big.AppendUint32(append(c.buf, 'I'), uint32(v))
	case uint32:
		c.buf = big.AppendUint32(append(c.buf, 'i'), v)
	case int64:
		c.buf = big.AppendUint64(append(c.buf, 'l'), uint64(v))
	case LongLong:
		c.buf = big.AppendUint64(append(c.buf, 'L'), uint64(v))
	case float32:
		c.buf = big.AppendUint32(append(c.buf, 'f'), math.Float32bits(v))
	case float64:
		c.buf = big.AppendUint64(append(c.buf, 'd'), math.Float64bits(v))
	case Decimal:
		c.buf = big.AppendUint32(append(c.buf, 'D', v.Scale), uint32(v.Value))
	case Timestamp:
		c.buf = big.AppendUint64(append(c.buf, 'T'), uint64(v))
	case string:
		c.buf = append(big.AppendUint32(append(c.buf, 'S'), uint32(len(v))), v...)
	case []byte:
		c.buf = append(big.AppendUint32(append(c.buf, 'x'), uint32(len(v))), v...)
	case Array:
		c.buf = append(c.buf, 'A')
		c.array(&v)
	case Table:
		c.buf = append(c.buf, 'F')
		c.table(&v)
	case nil:
		c.buf = append(c.buf, 'V')
	default:
		c.fail(fmt.Errorf("a table cannot hold a Go %T", value))
	}
}
