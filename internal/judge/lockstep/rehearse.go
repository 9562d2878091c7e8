package lockstep

import (
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/execute"
	"github.com/conform/conform/internal/target"
)

// Rehearser tells what comparing a scenario would test, with no second broker.
type Rehearser struct{ Model target.Model }

// Rehearse fills the trace with the rules that a generated scenario fires. If it is to mind forks, which takes longer,
// it stops where one of RabbitMQ's races would end the comparison, and returns the index of that step. Otherwise it gives -1.
func (r Rehearser) Rehearse(s *scenario.Scenario, trace *states.Trace, mindForks bool) (forksAt int) {
	rules, watch := r.Model.Info().Profile, forkWatch{races: new(races)}
	setup := target.Staging{Seed: s.Seed, Trace: trace, RoutesByDeaths: s.Has(func(step *scenario.Step) bool {
		return step.Bind != nil && slices.ContainsFunc(step.Bind.Args, func(f wire.Field) bool { return strings.Contains(f.Key, "-death") })
	})}
	if mindForks {
		watch.races, watch.consumers = newRaces(rules), map[string]int{}
		setup.Facts, setup.Notes = watch.take, watch.note
	}
	trace.Cut(0)
	compared, forksAt := 0, -1
	execute.Rehearse(r.Model.Stage(setup), &rules, s, func(step int) bool {
		if watch.forked() {
			forksAt = step
		}
		if forksAt >= 0 || s.Steps[step].Crash != nil {
			return false
		}
		compared = trace.Len()
		return true
	})
	trace.Cut(compared)
	return forksAt
}

// forkWatch keeps as much of each beat's yield as shows RabbitMQ's races.
type forkWatch struct {
	*races
	yield     yield
	consumers map[string]int
}

func (w *forkWatch) note(note history.Note) {
	switch note.Kind {
	case history.DeadLettered:
		w.yield.notes = append(w.yield.notes, note)
	case history.Depth, history.QueueDeleted:
		if note.Kind == history.Depth && note.Consumers < w.consumers[note.Queue] {
			w.yield.deserted = append(w.yield.deserted, note.Queue)
		}
		w.consumers[note.Queue] = note.Consumers
	}
}

// forked ends a beat.
func (w *forkWatch) forked() bool {
	y := &w.yield
	y.race = w.found
	found := y.forkInRabbitMQ() != ""
	y.notes, y.deserted = y.notes[:0], y.deserted[:0]
	return found
}
