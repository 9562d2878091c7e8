// Package accounts follows every message of a history, from what the clients sent and saw.
//
// A publish puts a [Copy] into each queue that it is routed to, and a copy that is dead-lettered begets further
// copies. A [Stay] is one time that a copy is ready in its queue: from its arrival or its return, until it is
// delivered or leaves for some [Cause]. Much of this is hidden from clients, so each time is a span and each
// copy exists, does not, or may. The book narrows all three as far as the rules of a broker allow, and never
// guesses. Where a history breaks those rules, the bounds contradict each other, which the properties report.
package accounts

import (
	"slices"

	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/requests"
	"github.com/conform/conform/internal/judge/property/routing"
)

// Book is the account of one history.
type Book struct {
	// Queues has the order of [routing.Layout.Queues].
	Queues []*Queue
	// Copies lists each copy after the one that it came from.
	Copies []*Copy
	// Routes says, in the order of the publishes, where each went.
	Routes []routing.Route
	// Misfits are the deliveries that no copy explains. Their messages are otherwise left out.
	Misfits []Misfit
	// Untraced counts the messages that are left out because their copies cannot be told apart.
	Untraced int

	talk      *requests.Log
	layout    *routing.Layout
	targets   []routing.Target
	scratch   []routing.Target
	sightings []sighting
	company   company
	// hops is how many deaths back the comparison in progress has gone.
	hops    int
	changed bool
	keys    requests.Slab[[1]string]
	copies  requests.Slab[Copy]
	stays   requests.Slab[Stay]
}

// Queue is what one life of a queue held.
type Queue struct {
	*routing.Queue
	// Stays are in the order in which they may have begun.
	Stays []*Stay
	// Unaccounted is the moment from which it may hold messages that are not in Stays.
	Unaccounted bound.Moment
	// Timed means that some message in it has a TTL.
	Timed bool

	blindSpots []blindSpot
	// empties are the gets that found it empty.
	empties, purges []bound.Span
}

// Read replaces the book with that of the log.
func (l *Book) Read(talk *requests.Log, topology *routing.Layout) {
	l.copies.Reset()
	l.stays.Reset()
	l.keys.Reset()
	l.talk, l.layout, l.Untraced = talk, topology, 0
	l.Copies, l.Routes, l.Misfits, l.targets = l.Copies[:0], l.Routes[:0], l.Misfits[:0], l.targets[:0]
	l.openQueues()
	for _, publish := range talk.Publishes {
		l.trace(publish)
	}
	for _, cp := range l.Copies {
		queue := cp.Queue
		queue.Timed = queue.Timed || cp.TTL != routing.None
		for stay := cp.First; stay != nil; stay = stay.Next {
			queue.Stays = append(queue.Stays, stay)
		}
	}
	l.narrow()
}

func (l *Book) openQueues() {
	l.Queues = slices.Grow(l.Queues[:0], len(l.layout.Queues))[:len(l.layout.Queues)]
	for i, life := range l.layout.Queues {
		if l.Queues[i] == nil {
			l.Queues[i] = new(Queue)
		}
		queue := l.Queues[i]
		*queue = Queue{
			Queue: life, Unaccounted: bound.Never,
			Stays: queue.Stays[:0], blindSpots: queue.blindSpots[:0], empties: queue.empties[:0], purges: queue.purges[:0],
		}
		l.survey(queue)
	}
	for _, queue := range l.Queues {
		if queue.Foreign {
			l.loseTrack(queue, bound.Start)
		}
		for _, outage := range l.talk.Outages {
			// A crash may bring back whatever had left a queue.
			if outage.Crash && queue.Created.From.Before(outage.By) && queue.Declared.Durable {
				l.loseTrack(queue, outage.From)
			}
		}
	}
}

// loseTrack notes that from the moment on, the queue and all that it may dead-letter to hold unknown messages.
func (l *Book) loseTrack(queue *Queue, from bound.Moment) {
	if queue.Unaccounted.NotAfter(from) {
		return
	}
	queue.Unaccounted = from
	if queue.DeadLetter != nil {
		for _, other := range l.Queues {
			other.Unaccounted = bound.Min(other.Unaccounted, from)
		}
	}
}

// mostRounds bounds the narrowing. Each round carries what is known one dead-letter hop further.
const mostRounds = 6

func (l *Book) narrow() {
	for round := 1; ; round++ {
		l.changed = false
		for _, queue := range l.Queues {
			byStart := func(a, b *Stay) int { return a.In.From.Compare(b.In.From) }
			if !slices.IsSortedFunc(queue.Stays, byStart) {
				slices.SortStableFunc(queue.Stays, byStart)
			}
			if round <= mostRounds && (queue.Timed || queue.Bounded()) {
				l.compare(queue)
			}
		}
		if !l.changed {
			return
		}
		for _, cp := range l.Copies {
			if cp.Parent != nil {
				l.inherit(cp)
				l.assess(cp)
			}
		}
	}
}
