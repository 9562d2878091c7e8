package lockstep

import (
	"cmp"
	"slices"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario/execute"
)

// fork says why a correct broker could be in another state than the reference after the beat, or gives "".
func (c *comparison) fork(y *yield) string {
	if y.beat.Step.Crash != nil {
		return "a crash may undo acks and mark messages as redelivered"
	}
	if race := y.forkInRabbitMQ(); race != "" {
		return race
	}
	if !slices.Equal(c.reference.Coverage(), c.tested.Coverage()) {
		return "a tag covers deliveries whose order is open"
	}
	switch {
	case !c.tested.CanCount():
		return "a broker that cannot be asked for counts cannot be kept in step"
	case c.level == feature.LevelSpec:
		return forkInSpecification(y)
	case c.level == feature.LevelDocumented:
		return forkInDocumentation(y)
	}
	return ""
}

// forkInRabbitMQ finds what RabbitMQ itself does now one way and now another.
func (y *yield) forkInRabbitMQ() string {
	meetsLeaving := slices.ContainsFunc(y.notes, func(note history.Note) bool {
		return note.Kind == history.DeadLettered && note.Other != note.Queue && slices.Contains(y.deserted, note.Other)
	})
	return cmp.Or(y.race, because("a dead letter races with the end of a consumer in another queue", meetsLeaving))
}

// forkInDocumentation finds what RabbitMQ decides and its documentation does not.
func forkInDocumentation(y *yield) string {
	delivers := slices.ContainsFunc(y.commands, func(seen execute.Seen) bool { return seen.Consumer() != "" && seen.Content != nil })
	for i, queue := range y.queues {
		requeued, crowdedOut, arrived := 0, 0, 0
		for _, note := range y.notes {
			switch {
			case note.Kind == history.Requeued && note.Queue == queue.Name:
				requeued++
			case note.Kind == history.DeadLettered && note.Queue == queue.Name && note.Reason == "maxlen":
				crowdedOut++
			case note.Kind == history.Enqueued && note.Queue == queue.Name:
				arrived++
			}
		}
		switch count := y.counts[i]; {
		case count.Consumers > 1 && delivers:
			return "the documentation leaves open which consumer has the first turn"
		case queue.Type.Logged && requeued > 0 && count.Ready+requeued > 2:
			return "the documentation leaves the order of messages requeued into a quorum queue open"
		case crowdedOut > max(arrived, 1):
			return "the documentation leaves the order of messages that are pushed out together open"
		}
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
