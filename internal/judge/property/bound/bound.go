// Package bound is the arithmetic of partial knowledge, on which the properties rest.
//
// A client never sees when something happens inside a broker. It knows a [Span]: after one [Moment], and by
// another. Nor does it always know whether it happened, which is a [Truth] of three values.
package bound

import (
	"math"
	"sort"
	"time"
)

// Moment is a point of a history: one of its events, or a time between two.
type Moment struct {
	At time.Duration
	// Event orders the moments of one instant. It is an index into the history unless a timer made the moment.
	Event int
}

// The moments before and after all others.
var (
	Start = Moment{math.MinInt64, math.MinInt}
	Never = Moment{math.MaxInt64, math.MaxInt}
)

// Before reports whether m is strictly earlier.
func (m Moment) Before(other Moment) bool {
	return m.At < other.At || m.At == other.At && m.Event < other.Event
}

// NotAfter reports whether m is earlier or the same.
func (m Moment) NotAfter(other Moment) bool { return !other.Before(m) }

// Compare orders moments for sorting.
func (m Moment) Compare(other Moment) int {
	switch {
	case m.Before(other):
		return -1
	case m == other:
		return 0
	}
	return 1
}

// Earliest is the first moment at which a timer of d, set at m, may fire.
func (m Moment) Earliest(d time.Duration) Moment { return m.plus(d, math.MinInt) }

// Latest is the moment by which a timer of d, set at m, has fired.
func (m Moment) Latest(d time.Duration) Moment { return m.plus(d, math.MaxInt) }

func (m Moment) plus(d time.Duration, event int) Moment {
	switch {
	case d <= 0 || m == Start:
		return m
	case m.At >= Never.At-d:
		return Never
	}
	return Moment{m.At + d, event}
}

// Min returns the earlier moment.
func Min(a, b Moment) Moment {
	if b.Before(a) {
		return b
	}
	return a
}

// Max returns the later moment.
func Max(a, b Moment) Moment {
	if a.Before(b) {
		return b
	}
	return a
}

// CountNotAfter returns how many of the sorted moments are at or before m.
func CountNotAfter(sorted []Moment, m Moment) int {
	return sort.Search(len(sorted), func(i int) bool { return m.Before(sorted[i]) })
}

// CountBefore returns how many of the sorted moments are before m.
func CountBefore(sorted []Moment, m Moment) int {
	return sort.Search(len(sorted), func(i int) bool { return m.NotAfter(sorted[i]) })
}

// Span bounds something that happened after From and, unless By is [Never], before By.
type Span struct{ From, By Moment }

// The spans of what was always so, and of what has not happened.
var (
	Always = Span{Start, Start}
	NotYet = Span{Never, Never}
)

// Precedes reports whether s was surely over before other began.
func (s Span) Precedes(other Span) bool { return s.By.NotAfter(other.From) }

// Truth is what a history says of a claim. The built-in min and max are its "and" and "or".
type Truth uint8

// The three values.
const (
	No Truth = iota
	Maybe
	Yes
)

// Not negates the claim.
func (t Truth) Not() Truth { return Yes - t }

// Known turns a certainty into a Truth.
func Known(holds bool) Truth {
	if holds {
		return Yes
	}
	return No
}
