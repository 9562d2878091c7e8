package lockstep

import (
	"slices"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/defects"
	"github.com/conform/conform/internal/scenario/execute"
)

// checkName gives the verb, the type of queue and what differed, so that listing one failure as known excuses no other.
func checkName(y *yield, d *difference) string {
	queues, verb := y.queues, "drain"
	if d.queue != nil {
		queues = []execute.Queue{*d.queue}
	}
	if d.inContent {
		verb = "content"
	} else if y.beat.Number > 0 {
		verb = y.beat.Step.Verb()
	}
	return verb + "/" + typeOf(queues) + "/" + d.what
}

func typeOf(queues []execute.Queue) string {
	switch {
	case slices.ContainsFunc(queues, func(q execute.Queue) bool { return q.Type == topology.Quorum }):
		return topology.Quorum.Name
	case len(queues) > 0:
		return topology.Classic.Name
	}
	return "no-queue"
}

// step gives a beat to those who look for the triggers of known defects.
func (y *yield) step() defects.Step {
	step := defects.Step{Step: y.beat.Step, Notes: y.notes, Triggers: y.triggers}
	for i, queue := range y.queues {
		step.Queues = append(step.Queues, defects.Queue{Name: queue.Name, Type: queue.Type, SingleActive: queue.SingleActive})
		if y.counts[i].Code != 0 {
			step.Quoted = append(step.Quoted, queue.Name)
		}
	}
	for _, seen := range y.commands {
		switch m := seen.Method.(type) {
		case *wire.ChannelClose:
			step.Quoted = append(step.Quoted, m.ReplyText)
		case *wire.ConnectionClose:
			step.Quoted = append(step.Quoted, m.ReplyText)
		}
	}
	return step
}
