package property

import (
	"fmt"

	"github.com/conform/conform/internal/judge/property/accounts"
	"github.com/conform/conform/internal/judge/property/bound"
)

var order = []Property{
	{"first-in-first-out", spec, "Of two messages of one priority, the one that came first is delivered first.", inOrder(byArrival)},
	{"higher-priority-first", documented, "A ready message goes before those of lower priority, as the queue counts priority.", inOrder(byPriority)},
	{"two-high-for-each-normal", documented, "A quorum queue with two priorities delivers two high messages for each normal one.", twoHighForEachNormal},
	{"requeue-keeps-its-place", documented, "A requeued message goes where its type of queue puts it.", inOrder(byReturn)},
	{"dead-letters-keep-their-order", rabbit, "Dead letters arrive in the order in which they died.", inOrder(byDeath)},
}

// precedence is why one message had to go before another.
type precedence int

const (
	byArrival precedence = iota
	byPriority
	byReturn
	byDeath
)

// overtaking is a delivery that passed a message which was surely ahead of it.
type overtaking struct{ passed, by *accounts.Stay }

func (o overtaking) precedence() precedence {
	switch {
	case (o.passed.After != nil || o.by.After != nil) && (!o.by.Copy.Queue.Type.RequeuesInPlace || !o.passed.Outranks(o.by)):
		return byReturn
	case o.passed.Outranks(o.by):
		return byPriority
	case o.passed.Copy.Parent != nil && o.by.Copy.Parent != nil:
		return byDeath
	}
	return byArrival
}

func inOrder(why precedence) func(*judge) {
	return func(j *judge) {
		if why == byArrival {
			j.findOvertakings()
		}
		for _, o := range j.overtakings {
			if o.precedence() != why {
				continue
			}
			passed, by := labelOf(o.passed.Copy), labelOf(o.by.Copy)
			at := delivered(o.by, fmt.Sprint(passed, " first"), "")
			if why == byDeath {
				at.queue = o.by.Copy.Parent.Queue.Queue
			}
			j.report(at, "queue %q delivered %s while %s was ready and ahead of it", o.by.Copy.Queue.Name, by, passed)
		}
	}
}

func (j *judge) findOvertakings() {
	j.overtakings = j.overtakings[:0]
	for _, queue := range j.book.Queues {
		for i, stay := range queue.Stays {
			if stay.Until == nil {
				continue
			}
			around, _ := queue.Around(i)
			for _, other := range around {
				if stay.Out.By.Before(other.In.From) {
					break
				}
				if other.Present == bound.Yes && leftLater(other, stay) && other.Copy != stay.Copy &&
					(other.Ready.NotAfter(stay.Out.From) || j.book.BeganFirst(other, stay)) && j.book.Ahead(other, stay) == bound.Yes {
					j.overtakings = append(j.overtakings, overtaking{other, stay})
					break
				}
			}
		}
	}
}

// leftLater reports whether a stay surely ended after a delivery. One consumer's deliveries arrive in order.
func leftLater(stay, delivered *accounts.Stay) bool {
	if delivered.Out.By.NotAfter(stay.Out.From) {
		return true
	}
	a, b := stay.Until, delivered.Until
	return a != nil && a.Index > b.Index && a.Consumer == b.Consumer && a.Source.Channel == b.Source.Channel
}
