// Package collect holds the broker's containers. Each zero value is empty and ready to use, iterates in
// an order that depends only on the calls made, and gives memory back as it shrinks.
package collect

import "iter"

const (
	firstCapacity = 4
	// A container this small is not worth shrinking.
	keptCapacity = 256
)

// Deque is a first-in, first-out queue in a ring.
type Deque[T any] struct {
	ring       []T
	head, size int
}

// Len returns the number of items.
func (d *Deque[T]) Len() int { return d.size }

// Push adds an item at the back.
func (d *Deque[T]) Push(item T) {
	if d.size == len(d.ring) {
		d.resize(max(firstCapacity, 2*d.size))
	}
	*d.At(d.size) = item
	d.size++
}

// Front returns the oldest item in place, or nil.
func (d *Deque[T]) Front() *T {
	if d.size == 0 {
		return nil
	}
	return d.At(0)
}

// Pop removes the oldest item, which must exist.
func (d *Deque[T]) Pop() T {
	var zero T
	item := d.ring[d.head]
	d.ring[d.head] = zero
	d.head, d.size = (d.head+1)&(len(d.ring)-1), d.size-1
	if len(d.ring) > keptCapacity && d.size < len(d.ring)/4 {
		d.resize(len(d.ring) / 2)
	}
	return item
}

// MoveToFront puts the newest items ahead of the others, in their own order.
func (d *Deque[T]) MoveToFront(count int) {
	for range count {
		var zero T
		last := d.At(d.size - 1)
		item := *last
		*last, d.head = zero, (d.head-1)&(len(d.ring)-1)
		d.ring[d.head] = item
	}
}

// All yields the items in place, oldest first.
func (d *Deque[T]) All() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for i := range d.size {
			if !yield(d.At(i)) {
				return
			}
		}
	}
}

// At returns the item that is i places from the front.
func (d *Deque[T]) At(i int) *T { return &d.ring[(d.head+i)&(len(d.ring)-1)] }

func (d *Deque[T]) resize(capacity int) {
	ring := make([]T, capacity)
	n := copy(ring[:d.size], d.ring[d.head:])
	copy(ring[n:d.size], d.ring)
	d.ring, d.head = ring, 0
}
