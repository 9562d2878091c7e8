package broker

import (
	"cmp"
	"slices"
	"time"

	"github.com/conform/conform/internal/refbroker/broker/message"
)

// delivery is a message that a channel holds unacked.
type delivery struct {
	tag uint64
	// queue is nil in a gap that a settled delivery left.
	queue *queue
	// consumer is nil for basic.get.
	consumer *consumer
	// entry has no message once its queue has taken it back as overdue.
	entry message.Entry
	at    time.Duration
}

func (d *delivery) overdue() bool { return d.entry.Message == nil }

func byTag(a, b delivery) int { return cmp.Compare(a.tag, b.tag) }

// outstanding holds a channel's deliveries in order of tag. Taking one from the middle leaves a gap, and gaps are closed
// once they are the majority, so that settling in any order is cheap.
type outstanding struct {
	slots []delivery
	// first is the index of the oldest delivery, and size the number of them.
	first, size int
}

func (l *outstanding) add(d delivery) {
	l.slots = append(l.slots, d)
	l.size++
}

// oldest returns nil if there is none.
func (l *outstanding) oldest() *delivery {
	if l.size == 0 {
		return nil
	}
	return &l.slots[l.first]
}

func (l *outstanding) all(yield func(*delivery) bool) {
	for i := l.first; i < len(l.slots); i++ {
		if l.slots[i].queue != nil && !yield(&l.slots[i]) {
			return
		}
	}
}

// take moves the delivery with the tag to taken, after all older ones if multiple is set.
func (l *outstanding) take(taken []delivery, tag uint64, multiple bool) (_ []delivery, known bool) {
	if multiple && tag == 0 {
		return l.takeRange(taken, l.first, len(l.slots)), true
	}
	live := l.slots[l.first:]
	at, found := 0, len(live) > 0 && live[0].tag == tag
	if !found {
		at, found = slices.BinarySearchFunc(live, delivery{tag: tag}, byTag)
	}
	switch at += l.first; {
	case !found || l.slots[at].queue == nil:
		return taken, false
	case multiple:
		return l.takeRange(taken, l.first, at+1), true
	}
	return l.takeRange(taken, at, at+1), true
}

func (l *outstanding) takeAll(taken []delivery) []delivery {
	return l.takeRange(taken, l.first, len(l.slots))
}

func (l *outstanding) takeRange(taken []delivery, from, to int) []delivery {
	for i := from; i < to; i++ {
		if d := &l.slots[i]; d.queue != nil {
			taken, *d = append(taken, *d), delivery{tag: d.tag}
			l.size--
		}
	}
	for l.first < len(l.slots) && l.slots[l.first].queue == nil {
		l.first++
	}
	switch {
	case l.size == 0:
		l.slots, l.first = emptied(l.slots), 0
	case l.size < len(l.slots)/2:
		l.closeGaps()
	}
	return taken
}

func (l *outstanding) closeGaps() {
	l.slots, l.first = slices.DeleteFunc(l.slots, func(d delivery) bool { return d.queue == nil }), 0
}

// restore puts back deliveries that were taken.
func (l *outstanding) restore(deliveries []delivery) {
	if len(deliveries) > 0 {
		l.closeGaps()
		l.slots = append(l.slots, deliveries...)
		l.size = len(l.slots)
		slices.SortFunc(l.slots, byTag)
	}
}
