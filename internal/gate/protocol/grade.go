package protocol

import (
	"math"
	"strconv"
	"unicode/utf8"
)

// Grade says how much a difference matters.
type Grade int

const (
	// Tolerable is the same value in another type, for want of the right one.
	Tolerable Grade = iota + 1
	// Limit is a value at which many languages end, such as an integer that a double cannot hold.
	Limit
	// Altered is any other difference.
	Altered
)

// Matters reports whether there is a difference, and it is more than tolerable.
func (d *Difference) Matters() bool { return d != nil && d.Grade > Tolerable }

// worse returns the graver difference, or else the first. Either may be nil.
func worse(first, second *Difference) *Difference {
	if first == nil || second != nil && second.Grade > first.Grade {
		return second
	}
	return first
}

// grade is for two values that differ.
func grade(want, got any) Grade {
	if a, ok := AsNumber(want); ok {
		if b, ok := AsNumber(got); ok {
			return gradeNumbers(a, b)
		}
	}
	text, isText := got.(string)
	if raw, ok := want.([]byte); ok && isText && text == string(raw) {
		return Tolerable
	}
	if sent, ok := want.(string); ok && isText && !utf8.ValidString(sent) {
		return Limit
	}
	return Altered
}

func gradeNumbers(want, got Number) Grade {
	if want.exact == nil || got.exact == nil {
		return Altered
	}
	a, _ := want.exact.Float64()
	b, _ := got.exact.Float64()
	from, to := numberFamilies[want.Type], numberFamilies[got.Type]
	// Dividing by a power of ten may be off in the last bits.
	const decimalError, largestExact = 1e-14, 1 << 53
	switch {
	case from == "decimal" && (to == "float" || to == "number") && math.Abs(a-b) <= math.Abs(a)*decimalError:
		return Tolerable
	case from == "timestamp" && to == from && inMilliseconds(want, got):
		return Tolerable
	case from == "integer" && (to == from || to == "number" || to == "float") && a == b && math.Abs(a) >= largestExact:
		return Limit
	}
	return Altered
}

// inMilliseconds reports whether a timestamp after the year 2106 was taken for one in milliseconds, as some senders write it.
func inMilliseconds(want, got Number) bool {
	seconds, err := strconv.ParseUint(want.Text, 10, 64)
	return err == nil && seconds > math.MaxUint32 && got.Text == strconv.FormatUint(seconds/1000, 10)
}
