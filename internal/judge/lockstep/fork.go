package lockstep

import (
	"slices"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

// fork says why a correct broker could be in another state than the reference after the beat, or gives "".
func (c *comparison) fork(y *yield) string {
	if y.beat.Step.Crash != nil {
		return "a crash may undo acks and mark messages as redelivered"
	}
	for _, note := range y.notes {
		if note.Kind == history.Choice {
			return note.Reason
		}
		if note.Kind == history.DeadLettered && note.Other != note.Queue && slices.Contains(y.deserted, note.Other) {
			return "a dead letter races with the end of a consumer in another queue"
		}
	}
	if !slices.Equal(c.reference.Coverage(), c.tested.Coverage()) {
		return "a tag covers deliveries whose order is open"
	}
	if c.specOnly {
		return forkInSpecification(y)
	}
	return ""
}

// forkInSpecification finds what RabbitMQ decides and the specification does not.
func forkInSpecification(y *yield) string {
	deliveries := 0
	for _, seen := range y.commands {
		switch seen.Method.(type) {
		case *wire.BasicDeliver:
			deliveries++
		case *wire.ChannelClose, *wire.ConnectionClose:
			return "the specification leaves the choice of error open"
		}
	}
	for i, queue := range y.queues {
		requeued := slices.ContainsFunc(y.notes, func(note history.Note) bool { return note.Kind == history.Requeued && note.Queue == queue.Name })
		switch count := y.counts[i]; {
		case count.Consumers > 1 && deliveries > 0:
			return "the specification leaves the choice of consumer open"
		case requeued && count.Ready+deliveries > 1:
			return "the specification leaves the place of a requeued message open"
		}
	}
	return ""
}
