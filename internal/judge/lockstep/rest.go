package lockstep

import (
	"slices"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/judge/property"
)

// rested notes that the target has got where the reference is. On a real clock that is how the properties can know in
// which order messages reached their queues, and so prove from one attempt that a later difference is no race.
func (c *comparison) rested(y *yield) {
	rests := &c.result.Rests
	if c.virtual || c.reboots || c.clock.strayed {
		return
	}
	rests.Before = append(rests.Before, len(c.tested.History().Events))
	var grew, shrank []string
	for _, note := range y.notes {
		switch note.Kind {
		case history.Enqueued, history.Requeued:
			grew = append(grew, note.Queue)
		case history.Expired:
			shrank = append(shrank, note.Queue)
		case history.Refused, history.Delayed, history.Kept:
			c.blur(rests, note.Queue)
		case history.Dropped, history.DeadLettered:
			if note.Death != "rejected" && note.Reason != "rejected" {
				shrank = append(shrank, note.Queue)
			}
		}
	}
	// A quorum queue hears of a channel's end only after close-ok, and no count shows that while another consumer is
	// active. Until then it may turn to the channel's standby, whose deliveries count though nobody sees them.
	for _, name := range c.races.forsaken {
		if queue := c.reference.Plain(name); c.depths[queue].Consumers > 0 {
			c.blur(rests, queue)
		}
	}
	// What enters and leaves in one beat changes no count, so the target may not have got that far.
	for _, queue := range grew {
		if slices.Contains(shrank, queue) {
			c.blur(rests, queue)
		}
	}
	for _, note := range y.notes {
		if note.Kind == history.DeadLettered && slices.Contains(rests.Except, c.tested.OnWire(note.Queue)) {
			c.blur(rests, note.Other)
		}
	}
}

func (c *comparison) blur(rests *property.Rests, queue string) {
	if name := c.tested.OnWire(queue); !slices.Contains(rests.Except, name) {
		rests.Except = append(rests.Except, name)
	}
}
