package collect

import (
	"cmp"
	"iter"
	"slices"
)

// Heap hands out its items by rising rank. Unlike container/heap it does not box them.
type Heap[T any] struct {
	nodes []node[T]
}

// Rank orders a [Heap]: by Major, then by Minor.
type Rank struct{ Major, Minor int64 }

func (r Rank) compare(other Rank) int {
	if r.Major != other.Major {
		return cmp.Compare(r.Major, other.Major)
	}
	return cmp.Compare(r.Minor, other.Minor)
}

type node[T any] struct {
	rank Rank
	item T
}

// Len returns the number of items.
func (h *Heap[T]) Len() int { return len(h.nodes) }

// Push adds an item.
func (h *Heap[T]) Push(rank Rank, item T) {
	h.nodes = append(h.nodes, node[T]{})
	at := len(h.nodes) - 1
	for at > 0 && rank.compare(h.nodes[(at-1)/2].rank) < 0 {
		h.nodes[at] = h.nodes[(at-1)/2]
		at = (at - 1) / 2
	}
	h.nodes[at] = node[T]{rank, item}
}

// Front returns the item of lowest rank in place, or nil.
func (h *Heap[T]) Front() (*T, Rank) {
	if len(h.nodes) == 0 {
		return nil, Rank{}
	}
	return &h.nodes[0].item, h.nodes[0].rank
}

// Pop removes the item of lowest rank, which must exist.
func (h *Heap[T]) Pop() T {
	size := len(h.nodes) - 1
	front, last := h.nodes[0].item, h.nodes[size]
	at := 0
	for child := 1; child < size; child = 2*at + 1 {
		if child+1 < size && h.nodes[child+1].rank.compare(h.nodes[child].rank) < 0 {
			child++
		}
		if last.rank.compare(h.nodes[child].rank) <= 0 {
			break
		}
		h.nodes[at], at = h.nodes[child], child
	}
	h.nodes[at] = last
	h.nodes = slices.Delete(h.nodes, size, size+1)
	if cap(h.nodes) > keptCapacity && size < cap(h.nodes)/4 {
		h.nodes = slices.Clone(h.nodes)
	}
	return front
}

// All yields the items in place, by rising rank.
func (h *Heap[T]) All() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		// A sorted slice is still a heap.
		slices.SortFunc(h.nodes, func(a, b node[T]) int { return a.rank.compare(b.rank) })
		for i := range h.nodes {
			if !yield(&h.nodes[i].item) {
				return
			}
		}
	}
}
