package collect

import "slices"

// A set this small is searched faster than it is hashed.
const largestUnindexed = 16

// Set holds distinct items. Removing one moves the last into its place.
type Set[T comparable] struct {
	items []T
	index map[T]int
}

// Len returns the number of items.
func (s *Set[T]) Len() int { return len(s.items) }

// Items returns the items, valid until the set changes.
func (s *Set[T]) Items() []T { return s.items }

// Snapshot returns a copy of the items, for a loop that changes the set.
func (s *Set[T]) Snapshot() []T { return slices.Clone(s.items) }

// Has reports whether the item is there.
func (s *Set[T]) Has(item T) bool { return s.find(item) >= 0 }

// Add puts the item in, unless it is there.
func (s *Set[T]) Add(item T) {
	if s.Has(item) {
		return
	}
	s.items = append(s.items, item)
	switch {
	case s.index != nil:
		s.index[item] = len(s.items) - 1
	case len(s.items) > largestUnindexed:
		s.index = make(map[T]int, len(s.items))
		for i, each := range s.items {
			s.index[each] = i
		}
	}
}

// Remove takes the item out, if it is there.
func (s *Set[T]) Remove(item T) {
	at, last := s.find(item), len(s.items)-1
	if at < 0 {
		return
	}
	if s.index != nil {
		s.index[s.items[last]] = at
		delete(s.index, item)
	}
	s.items[at] = s.items[last]
	s.items = slices.Delete(s.items, last, last+1)
	if last == 0 && s.index != nil {
		*s = Set[T]{}
	}
}

func (s *Set[T]) find(item T) int {
	if s.index == nil {
		return slices.Index(s.items, item)
	}
	if at, ok := s.index[item]; ok {
		return at
	}
	return -1
}
