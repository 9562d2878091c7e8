package wire

import (
	"bytes"
	"cmp"
	"math"
	"slices"
)

// Table is a field table in wire order. Keys may repeat. A value has one of these types:
//
//	t bool     b int8     B uint8     s int16    u uint16       I int32     i uint32
//	l int64    L LongLong f float32   d float64  D Decimal      S string    x []byte
//	A Array    F Table    T Timestamp V nil
type Table []Field

// Field is one entry of a [Table].
type Field struct {
	Key   string
	Value any
}

// Array is a field array, whose values have the types that a [Table] allows.
type Array []any

// LongLong is the specification's tag for a signed 64-bit integer. RabbitMQ reads it and writes 'l'.
type LongLong int64

// Timestamp is seconds since 1970.
type Timestamp uint64

// Decimal is Value divided by ten to the power of Scale.
type Decimal struct {
	Scale uint8
	Value int32
}

// NewTable builds a table from alternating keys and values. An int becomes an int64.
func NewTable(pairs ...any) Table {
	table := slices.Grow(Table(nil), len(pairs)/2)
	for i := 0; i < len(pairs); i += 2 {
		table = append(table, Field{pairs[i].(string), widen(pairs[i+1])})
	}
	return table
}

func widen(value any) any {
	if n, ok := value.(int); ok {
		return int64(n)
	}
	return value
}

// Get returns the first value under key.
func (t Table) Get(key string) (any, bool) {
	for i := range t {
		if t[i].Key == key {
			return t[i].Value, true
		}
	}
	return nil, false
}

// Lookup returns the value under key if it has type T.
func Lookup[T any](t Table, key string) (T, bool) {
	value, _ := t.Get(key)
	typed, ok := value.(T)
	return typed, ok
}

// Int returns the value under key if it is an integer of any width.
func (t Table) Int(key string) (int64, bool) {
	value, _ := t.Get(key)
	return AsInt(value)
}

// AsInt converts a field value that is an integer of any width.
func AsInt(value any) (int64, bool) {
	switch n := value.(type) {
	case int8:
		return int64(n), true
	case uint8:
		return int64(n), true
	case int16:
		return int64(n), true
	case uint16:
		return int64(n), true
	case int32:
		return int64(n), true
	case uint32:
		return int64(n), true
	case int64:
		return n, true
	case LongLong:
		return int64(n), true
	}
	return 0, false
}

// With returns a copy in which key has the value, in its old place or else at the end.
func (t Table) With(key string, value any) Table {
	out := append(make(Table, 0, len(t)+1), t...)
	for i := range out {
		if out[i].Key == key {
			out[i].Value = widen(value)
			return out
		}
	}
	return append(out, Field{key, widen(value)})
}

// Without returns a copy that lacks the keys.
func (t Table) Without(keys ...string) Table {
	return slices.DeleteFunc(slices.Clone(t), func(f Field) bool { return slices.Contains(keys, f.Key) })
}

// Widened returns a copy in which every integer is an int64, at any depth.
func (t Table) Widened() Table {
	wide := slices.Clone(t)
	for i, field := range wide {
		wide[i].Value = Widened(field.Value)
	}
	return wide
}

// Widened is [Table.Widened] for any field value.
func Widened(value any) any {
	switch nested := value.(type) {
	case Table:
		return nested.Widened()
	case Array:
		wide := make(Array, len(nested))
		for i, element := range nested {
			wide[i] = Widened(element)
		}
		return wide
	}
	if n, isInteger := AsInt(value); isInteger {
		return n
	}
	return value
}

// Sorted returns the top level in key order. It is t itself if that is in order already.
func (t Table) Sorted() Table {
	byKey := func(a, b Field) int { return cmp.Compare(a.Key, b.Key) }
	if slices.IsSortedFunc(t, byKey) {
		return t
	}
	out := slices.Clone(t)
	slices.SortStableFunc(out, byKey)
	return out
}

// Equal compares keys, types and values, and ignores the order of keys at every level.
func (t Table) Equal(other Table) bool {
	return len(t) == len(other) && slices.EqualFunc(t.Sorted(), other.Sorted(), func(a, b Field) bool {
		return a.Key == b.Key && EqualValues(a.Value, b.Value)
	})
}

// EqualValues compares two field values by type and bits, so a NaN equals itself.
func EqualValues(a, b any) bool {
	switch a := a.(type) {
	case Table:
		b, ok := b.(Table)
		return ok && a.Equal(b)
	case Array:
		b, ok := b.(Array)
		return ok && slices.EqualFunc(a, b, EqualValues)
	case []byte:
		b, ok := b.([]byte)
		return ok && bytes.Equal(a, b)
	case float32:
		b, ok := b.(float32)
		return ok && math.Float32bits(a) == math.Float32bits(b)
	case float64:
		b, ok := b.(float64)
		return ok && math.Float64bits(a) == math.Float64bits(b)
	}
	return a == b
}
