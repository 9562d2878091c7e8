package tap

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/conform/conform/internal/check"
	"github.com/conform/conform/internal/scenario/execute"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/simulated"
	"github.com/conform/conform/internal/wire"
)

const (
	// raceWindow is how long a broker may have taken over a command that it never showed to have handled.
	raceWindow = 250 * time.Millisecond
	// reach is how many actions around a difference are suspected, and how many one of them may overtake.
	reach = 8
	// The search ends after this many replays, or this many steps in all of them.
	mostReplays, mostSteps = 5000, 5_000_000
)

// timerLateness lists by how much a real broker's timer may have fired late.
var timerLateness = []time.Duration{time.Millisecond, 3 * time.Millisecond, 10 * time.Millisecond, 30 * time.Millisecond}

// Settle looks for the order in which the broker handled commands that raced, with each other or with its timers, and
// puts the script in the order that replays furthest. It returns the first difference that remains, or nil.
//
// Only orders that the capture leaves possible are tried: a channel keeps its own, and nothing overtakes a command
// that had been answered. No expectation is changed or dropped, so a broker that misbehaved still shows a difference.
func (s *Script) Settle() *execute.Failure {
	search := search{script: s, reference: simulated.New(simulated.Options{Profile: s.Profile}), replays: min(mostReplays, mostSteps/max(len(s.entries), 1))}
	search.best = search.try(s.schedule())
	search.descend(search.best)
	for i, slot := range search.best.slots {
		s.entries[i], slot.step.At = slot.entry, slot.at
	}
	return search.best.difference
}

type search struct {
	script    *Script
	reference target.Target
	replays   int
	best      attempt
}

// attempt is an order, and how its replay went.
type attempt struct {
	slots []slot
	// failed is the index of the slot that failed, and progress the least serial of the slots that did not pass.
	failed, progress int
	difference       *execute.Failure
}

func (s *search) solved() bool { return s.best.failed == len(s.best.slots) }
func (s *search) over() bool   { return s.solved() || s.replays <= 0 }

func (s *search) try(slots []slot) attempt {
	s.replays--
	candidate, origins := s.script.scenarioOf(slots)
	run := execute.Run(context.Background(), s.reference, candidate, execute.Options{})
	if run.Err != nil {
		run.Failure = &execute.Failure{Failure: check.Failure{Message: run.Err.Error()}}
	}
	result := attempt{slots, len(slots), len(slots), run.Failure}
	if run.Failure != nil {
		run.Failure.History = nil
		result.failed = origins[max(run.Failure.Step-1, 0)]
	}
	for _, slot := range slots[result.failed:] {
		if !slot.isAction() || slot.reply != nil || slot.entry == slots[result.failed].entry {
			result.progress = min(result.progress, slot.serial)
		}
	}
	if result.progress > s.best.progress {
		s.best = result
	}
	return result
}

// descend follows each change that gets further, the most promising first.
func (s *search) descend(from attempt) {
	var further []attempt
	for changed := range from.changes() {
		if s.over() {
			return
		}
		if next := s.try(changed); next.progress > from.progress {
			further = append(further, next)
		}
	}
	slices.SortStableFunc(further, func(a, b attempt) int { return cmp.Compare(b.progress, a.progress) })
	for _, next := range further {
		s.descend(next)
	}
}

// changes yields the orders that differ by one race near the failure, or near the origin of the message it is about.
func (a attempt) changes() iter.Seq[[]slot] {
	return func(yield func([]slot) bool) {
		if a.failed == len(a.slots) {
			return
		}
		for _, suspect := range a.suspects() {
			for _, rival := range a.rivals(suspect) {
				if !yield(overtake(a.slots, suspect, rival)) {
					return
				}
			}
			for _, lateness := range timerLateness {
				if !yield(hasten(a.slots, suspect, lateness)) {
					return
				}
			}
		}
	}
}

func (a attempt) suspects() []int {
	var suspects []int
	collect := func(from, step, most int, wanted func(i int) bool) {
		for i := from; i >= 0 && i < len(a.slots) && most > 0; i += step {
			if a.slots[i].isAction() && !slices.Contains(suspects, i) && wanted(i) {
				suspects, most = append(suspects, i), most-1
			}
		}
	}
	if body := a.slots[a.failed].body(); body != nil {
		collect(a.failed, -1, 1, func(i int) bool { return bytes.Equal(a.subject(i), body) })
	}
	collect(a.failed, -1, reach, func(int) bool { return true })
	collect(a.failed, +1, reach/2, func(int) bool { return true })
	return suspects
}

// body is that of the message that the entry expects, if any.
func (e *entry) body() []byte {
	if expect := cmp.Or(e.step.Expect, e.reply); expect != nil {
		return expect.Body
	}
	return nil
}

// subject returns the body of the message that an action publishes or settles.
func (a attempt) subject(index int) []byte {
	action := a.slots[index]
	if action.step.Send == nil {
		return nil
	}
	tag, settles := deliveryTag(action.step.Send.Method)
	if !settles {
		return action.step.Send.Body
	}
	for _, earlier := range slices.Backward(a.slots[:index]) {
		if earlier.lane == action.lane && earlier.body() != nil {
			if delivered, ok := deliveryTag(cmp.Or(earlier.step.Expect, earlier.reply).Method); ok && delivered == tag {
				return earlier.body()
			}
		}
	}
	return nil
}

func deliveryTag(method wire.Method) (uint64, bool) {
	for _, argument := range wire.Arguments(method) {
		if argument.Name == "delivery-tag" {
			return argument.Value.Uint(), true
		}
	}
	return 0, false
}

// rivals lists the earlier actions on other lanes that an action may have overtaken.
func (a attempt) rivals(index int) (rivals []int) {
	action := a.slots[index]
	for i, earlier := range slices.Backward(a.slots[:index]) {
		if len(rivals) == reach || action.seen-earlier.seen > raceWindow {
			break
		}
		if !earlier.isAction() || earlier.lane.overlaps(action.lane) {
			continue
		}
		if earlier.done != 0 && earlier.done <= action.seen {
			break
		}
		rivals = append(rivals, i)
	}
	return rivals
}

// overtake moves an action before its rival, along with what lies between them on its lane.
func overtake(slots []slot, action, rival int) []slot {
	changed := append(make([]slot, 0, len(slots)), slots[:rival]...)
	var overtaken []slot
	for _, slot := range slots[rival : action+1] {
		if slot.lane.overlaps(slots[action].lane) {
			slot.at = min(slot.at, slots[rival].at)
			changed = append(changed, slot)
		} else {
			overtaken = append(overtaken, slot)
		}
	}
	return append(append(changed, overtaken...), slots[action+1:]...)
}

// hasten takes an action sooner, which is how a replay shows that a timer fired late.
func hasten(slots []slot, action int, by time.Duration) []slot {
	changed := slices.Clone(slots)
	latest := max(slots[action].seen.Round(timeStep)-by, 0)
	for i := range changed[:action+1] {
		changed[i].at = min(changed[i].at, latest)
	}
	return changed
}
