package broker

import (
	"container/heap"
	"time"

	"github.com/conform/conform/internal/refbroker/broker/argument"
)

// timer calls Fire when its clock reaches the time set. It must not be copied once set.
type timer struct {
	Fire func()

	due   time.Duration
	order uint64
	// place is one more than the index in the clock's heap, so the zero value is not set.
	place int
}

// Due returns the time set, or [argument.Never].
func (t *timer) Due() time.Duration {
	if t.place == 0 {
		return argument.Never
	}
	return t.due
}

// timerClock tells the time since it started, and moves only when told to. Timers due at the same time fire in the
// order in which they were set. The zero value is at time zero.
type timerClock struct {
	now    time.Duration
	sets   uint64
	timers timers
}

// Now returns the time.
func (c *timerClock) Now() time.Duration { return c.now }

// After returns the time that is a delay from now, or [argument.Never] if that is out of range.
func (c *timerClock) After(delay time.Duration) time.Duration {
	if delay > argument.Never-c.now {
		return argument.Never
	}
	return c.now + delay
}

// Set makes the timer due at a time, in place of any earlier setting. [argument.Never] stops it.
func (c *timerClock) Set(t *timer, due time.Duration) {
	if due == t.Due() {
		return
	}
	if t.place != 0 {
		heap.Remove(&c.timers, t.place-1)
	}
	if due != argument.Never {
		c.sets++
		t.due, t.order = due, c.sets
		heap.Push(&c.timers, t)
	}
}

// Stop keeps the timer from firing.
func (c *timerClock) Stop(t *timer) { c.Set(t, argument.Never) }

// Next returns when the first timer is due, or [argument.Never].
func (c *timerClock) Next() time.Duration {
	if len(c.timers) == 0 {
		return argument.Never
	}
	return max(c.now, c.timers[0].due)
}

// MoveTo sets the time, which never goes back. It fires nothing.
func (c *timerClock) MoveTo(now time.Duration) { c.now = max(c.now, now) }

// FireNext fires the first timer, which must be due.
func (c *timerClock) FireNext() { heap.Pop(&c.timers).(*timer).Fire() }

type timers []*timer

func (h timers) Len() int { return len(h) }

func (h timers) Less(i, j int) bool {
	return h[i].due < h[j].due || h[i].due == h[j].due && h[i].order < h[j].order
}

func (h timers) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i+1, j+1
}

func (h *timers) Push(item any) {
	t := item.(*timer)
	*h = append(*h, t)
	t.place = len(*h)
}

func (h *timers) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], *h, t.place = nil, (*h)[:last], 0
	return t
}
