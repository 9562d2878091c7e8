package simnet

import (
	"math"
	"time"
)

const never = time.Duration(math.MaxInt64)

type action interface{ run() }

type actionFunc func()

func (f actionFunc) run() { f() }

// An event lives inside its timer or stream and is scheduled again and again, so that the queue
// allocates nothing.
type event struct {
	at     time.Duration
	order  uint64
	place  int // position in the heap plus one; zero when not scheduled
	action action
}

func (e *event) scheduled() bool { return e.place != 0 }

func (e *event) before(other *event) bool {
	return e.at < other.at || e.at == other.at && e.order < other.order
}

// eventQueue is a binary heap. It is the innermost loop of a simulation, which is why it does not
// go through the interface calls of container/heap.
type eventQueue struct {
	heap      []*event
	inline    [16]*event
	scheduled uint64
}

func (q *eventQueue) first() *event {
	if len(q.heap) == 0 {
		return nil
	}
	return q.heap[0]
}

func (q *eventQueue) schedule(e *event, at time.Duration) {
	q.scheduled++
	e.at, e.order = at, q.scheduled
	if !e.scheduled() {
		q.heap = append(q.heap, e)
		e.place = len(q.heap)
	}
	q.settle(e, e.place-1)
}

func (q *eventQueue) remove(e *event) {
	if !e.scheduled() {
		return
	}
	end := len(q.heap) - 1
	last, hole := q.heap[end], e.place-1
	q.heap[end], q.heap, e.place = nil, q.heap[:end], 0
	if last != e {
		q.settle(last, hole)
	}
}

// settle moves the hole at i up or down to where e belongs, and puts e there.
func (q *eventQueue) settle(e *event, i int) {
	for i > 0 && e.before(q.heap[(i-1)/2]) {
		q.put(q.heap[(i-1)/2], i)
		i = (i - 1) / 2
	}
	for child := 2*i + 1; child < len(q.heap); child = 2*i + 1 {
		if child+1 < len(q.heap) && q.heap[child+1].before(q.heap[child]) {
			child++
		}
		if !q.heap[child].before(e) {
			break
		}
		q.put(q.heap[child], i)
		i = child
	}
	q.put(e, i)
}

func (q *eventQueue) put(e *event, i int) {
	q.heap[i], e.place = e, i+1
}
