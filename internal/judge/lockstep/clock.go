package lockstep

import (
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/history"
)

// timerLateness is how late a real broker's timer may fire without that being held against it.
const timerLateness = 10 * time.Millisecond

// clock relates the target's time to the reference's, on which only wait steps take any. The drift is how far the
// target's time is ahead.
type clock struct {
	// drift is that at the start of the current beat.
	drift time.Duration
	// deadlines are those that have not passed on the reference.
	deadlines []deadline
	strayed   bool
	// hurried means that the latest patience was cut so short that its running out proves nothing.
	hurried bool
}

// deadline is a time on the reference at which something falls due. On the target that is at least drift later.
type deadline struct {
	due, drift time.Duration
	// lease names the queue if this is the end of its lease, which the next use replaces.
	lease string
}

func (d deadline) earliest() time.Duration { return d.due + d.drift }

func (c *clock) begin(reference, tested time.Duration) { c.drift = tested - reference }

// end takes in the deadlines that a beat set and passed.
func (c *clock) end(y *yield, reference, tested time.Duration) {
	leastDrift := c.drift
	c.deadlines = slices.DeleteFunc(c.deadlines, func(d deadline) bool {
		if d.due <= reference {
			leastDrift = min(leastDrift, d.drift)
		}
		return d.due <= reference
	})
	if c.drift-leastDrift+timerLateness > closestExpiries(y.notes) {
		c.strayed = true
	}
	for _, note := range y.notes {
		// A dead letter's time starts when its source's timer fires, so it inherits the drift of that one.
		if next := (deadline{due: note.Due, drift: leastDrift}); note.Due > reference && !c.has(note.Due) {
			c.deadlines = append(c.deadlines, next)
		}
	}
	c.check(tested)
	for _, queue := range y.queues {
		c.deadlines = slices.DeleteFunc(c.deadlines, func(d deadline) bool { return d.lease == queue.Name })
		if lease, ok := queue.Arguments.Int("x-expires"); ok && lease > 0 && lease < int64(time.Hour/time.Millisecond) {
			c.deadlines = append(c.deadlines, deadline{reference + time.Duration(lease)*time.Millisecond, tested - reference, queue.Name})
		}
	}
}

func (c *clock) has(due time.Duration) bool {
	return slices.ContainsFunc(c.deadlines, func(d deadline) bool { return d.due == due && d.lease == "" })
}

// closestExpiries returns the shortest time between two expiries in different queues that were not simultaneous.
func closestExpiries(notes []history.Note) time.Duration {
	closest := 24 * time.Hour
	var last *history.Note
	for i := range notes {
		if note := &notes[i]; note.Kind == history.Expired {
			if last != nil && note.At > last.At && note.Queue != last.Queue {
				closest = min(closest, note.At-last.At)
			}
			last = note
		}
	}
	return closest
}

// passed reports whether the target may have passed a deadline that the reference has not.
func (c *clock) passed(tested time.Duration) bool {
	return slices.ContainsFunc(c.deadlines, func(d deadline) bool { return tested >= d.earliest() })
}

func (c *clock) check(tested time.Duration) { c.strayed = c.strayed || c.passed(tested) }

// limit shortens a patience so that it runs out before the next deadline. Less than enough proves nothing.
func (c *clock) limit(tested, patience, enough time.Duration) time.Duration {
	const margin = 5 * time.Millisecond
	c.hurried = c.passed(tested + margin)
	limited := patience
	for _, d := range c.deadlines {
		if left := d.earliest() - margin - tested; left > 0 {
			limited = min(limited, left)
		}
	}
	c.hurried = c.hurried || limited < enough
	return limited
}

// waited notes that a patience ran out.
func (c *clock) waited() { c.strayed = c.strayed || c.hurried }
