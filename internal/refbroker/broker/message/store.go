package message

import (
	"iter"
	"math/bits"
	"time"

	"github.com/conform/conform/internal/refbroker/broker/argument"
	"github.com/conform/conform/internal/refbroker/broker/collect"
)

// Entry is a message in one queue.
type Entry struct {
	Message *Message
	// Serial rises with each arrival in any queue.
	Serial uint64
	// Expiry is when the TTL ends, or [argument.Never].
	Expiry time.Duration
	// Returns counts how often the message came back from a consumer, and Failures how often that was a failure.
	Returns, Failures int32
}

// In a weighted store, one turn in so many goes to whichever head is older.
const turnsPerRound = 3

// Store keeps the ready messages of one queue in the order in which they will be delivered. It is empty and strict at
// its zero value.
//
// Messages wait in priority levels. A classic queue restores a returned message to its old place in its level. A
// quorum queue puts it in a line of returns that goes ahead of every level.
type Store struct {
	// Weighted shares turns between levels 1 and 0, instead of always serving the highest.
	Weighted bool
	// CountsProperties adds each message's own properties to its size.
	CountsProperties bool

	size, turn int
	bytes      int64
	returns    collect.Deque[Entry]
	levels     []level
	occupied   [4]uint64
}

// In a level, restored entries are all older than fresh ones, since each was once the head.
type level struct {
	restored collect.Heap[Entry]
	fresh    collect.Deque[Entry]
}

func (l *level) front() *Entry {
	if entry, _ := l.restored.Front(); entry != nil {
		return entry
	}
	return l.fresh.Front()
}

// Len returns the number of messages.
func (s *Store) Len() int { return s.size }

// Bytes returns the sum of their sizes.
func (s *Store) Bytes() int64 { return s.bytes }

// SizeOf returns what a message counts for against a limit in bytes.
func (s *Store) SizeOf(m *Message) int64 {
	if s.CountsProperties {
		return int64(len(m.Body)) + int64(m.ownBytes)
	}
	return int64(len(m.Body))
}

// Add puts an entry at the back of a level from 0 to 255.
func (s *Store) Add(entry Entry, priority int) { s.enter(entry, priority).fresh.Push(entry) }

// Restore puts an entry back in the place that its serial gives it.
func (s *Store) Restore(entry Entry, priority int) {
	s.enter(entry, priority).restored.Push(collect.Rank{Major: int64(entry.Serial)}, entry)
}

// Return puts an entry at the back of the line of returns.
func (s *Store) Return(entry Entry) {
	s.count(entry, +1)
	s.returns.Push(entry)
}

func (s *Store) enter(entry Entry, priority int) *level {
	if missing := priority + 1 - len(s.levels); missing > 0 {
		s.levels = append(s.levels, make([]level, missing)...)
	}
	s.count(entry, +1)
	s.occupied[priority/64] |= 1 << (priority % 64)
	return &s.levels[priority]
}

func (s *Store) count(entry Entry, change int) {
	s.size += change
	s.bytes += int64(change) * s.SizeOf(entry.Message)
}

// theReturns stands for the line of returns where a level is expected.
const theReturns = -1

// next returns the level that is served next, in a store that is not empty.
func (s *Store) next() int {
	if s.returns.Len() > 0 {
		return theReturns
	}
	if s.Weighted && s.occupied[0] == 0b11 && lowGoesFirst(s.turn, s.levels[0].front(), s.levels[1].front()) {
		return 0
	}
	word := len(s.occupied) - 1
	for s.occupied[word] == 0 {
		word--
	}
	return word*64 + bits.Len64(s.occupied[word]) - 1
}

func lowGoesFirst(turn int, low, high *Entry) bool {
	return turn%turnsPerRound == turnsPerRound-1 && low.Serial < high.Serial
}

func (s *Store) frontOf(priority int) *Entry {
	if priority == theReturns {
		return s.returns.Front()
	}
	return s.levels[priority].front()
}

func (s *Store) popFrom(priority int) (entry Entry) {
	if priority == theReturns {
		entry = s.returns.Pop()
	} else {
		entry = s.popLevel(priority)
	}
	s.count(entry, -1)
	return entry
}

func (s *Store) popLevel(priority int) (entry Entry) {
	l := &s.levels[priority]
	if l.restored.Len() > 0 {
		entry = l.restored.Pop()
	} else {
		entry = l.fresh.Pop()
	}
	if l.front() == nil {
		s.occupied[priority/64] &^= 1 << (priority % 64)
	}
	s.turn++
	return entry
}

// Front returns the next entry to deliver, or nil.
func (s *Store) Front() *Entry {
	if s.size == 0 {
		return nil
	}
	return s.frontOf(s.next())
}

// Pop removes the next entry to deliver, which must exist.
func (s *Store) Pop() Entry { return s.popFrom(s.next()) }

// heads yields the head of the returns and then of each level, highest first.
func (s *Store) heads(yield func(priority int, head *Entry) bool) {
	if head := s.returns.Front(); head != nil && !yield(theReturns, head) {
		return
	}
	for priority := len(s.levels) - 1; priority >= 0; priority-- {
		if head := s.frontOf(priority); head != nil && !yield(priority, head) {
			return
		}
	}
}

// EarliestExpiry returns the first expiry among the heads of the returns and of all levels.
func (s *Store) EarliestExpiry() time.Duration {
	earliest := argument.Never
	for _, head := range s.heads {
		earliest = min(earliest, head.Expiry)
	}
	return earliest
}

// PopAnyHead removes the first such head for which wanted is true.
func (s *Store) PopAnyHead(wanted func(*Entry) bool) (Entry, bool) {
	for priority, head := range s.heads {
		if wanted(head) {
			return s.popFrom(priority), true
		}
	}
	return Entry{}, false
}

// Drain shows each entry to visit, and then empties the store and starts its turns afresh.
func (s *Store) Drain(visit func(*Entry)) {
	if s.size > 0 {
		for entry := range s.All {
			visit(entry)
		}
	}
	*s = Store{Weighted: s.Weighted, CountsProperties: s.CountsProperties}
}

// All yields the entries in the order of delivery.
func (s *Store) All(yield func(*Entry) bool) {
	lines := []iter.Seq[*Entry]{s.returns.All()}
	if s.Weighted && s.occupied[0] == 0b11 {
		lines = append(lines, s.weightedOrder)
	} else {
		for priority := len(s.levels) - 1; priority >= 0; priority-- {
			lines = append(lines, s.levels[priority].restored.All(), s.levels[priority].fresh.All())
		}
	}
	for _, line := range lines {
		for entry := range line {
			if !yield(entry) {
				return
			}
		}
	}
}

func (s *Store) weightedOrder(yield func(*Entry) bool) {
	low, high := &s.levels[0].fresh, &s.levels[1].fresh
	for i, j := 0, 0; i+j < low.Len()+high.Len(); {
		var entry *Entry
		if j == high.Len() || i < low.Len() && lowGoesFirst(s.turn+i+j, low.At(i), high.At(j)) {
			entry, i = low.At(i), i+1
		} else {
			entry, j = high.At(j), j+1
		}
		if !yield(entry) {
			return
		}
	}
}

// Retain drops the entries for which keep is false. It may change the others, which stay in their order.
func (s *Store) Retain(keep func(*Entry) bool) {
	old := *s
	*s = Store{Weighted: old.Weighted, CountsProperties: old.CountsProperties, turn: old.turn}
	for entry := range old.returns.All() {
		if keep(entry) {
			s.Return(*entry)
		}
	}
	for priority := range old.levels {
		for _, line := range []iter.Seq[*Entry]{old.levels[priority].restored.All(), old.levels[priority].fresh.All()} {
			for entry := range line {
				if keep(entry) {
					s.Add(*entry, priority)
				}
			}
		}
	}
}
