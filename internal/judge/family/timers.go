package family

import (
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/execute"
)

// longestRun is what scaling may stretch a scenario to.
const longestRun = 2 * time.Minute

// shortestTimer gives 0 unless the scenario is about timers: ones in the broker that it may outlast, or a script's
// demand that something does not come too soon.
func shortestTimer(s *scenario.Scenario) time.Duration {
	timers := slices.DeleteFunc(execute.Timers(s), func(timer time.Duration) bool { return timer > time.Minute })
	for i := range s.Steps {
		if expect := s.Steps[i].Expect; expect != nil && max(expect.NotBefore, expect.Nothing) > 0 {
			timers = append(timers, max(expect.NotBefore, expect.Nothing))
		}
	}
	if len(timers) == 0 {
		return 0
	}
	return slices.Min(timers)
}

// leastScale fits a lockstep scenario to a distant broker: it has about a hundred round trips to make between two
// deadlines 200 ms apart.
func leastScale(s *scenario.Scenario, roundTrip time.Duration) int {
	const roundTripAtScale1 = 2 * time.Millisecond
	if s.Mode != scenario.Lockstep {
		return 1
	}
	return int(roundTrip / roundTripAtScale1)
}

// timeScale stretches a scenario no further than its timers need, and keeps a long one from taking ten times as long.
func (t *trial) timeScale(try attempts.Try) int {
	scale := try.Scale
	if scale > try.Patience && shortestTimer(t.scenario) == 0 {
		scale = try.Patience
	}
	if scale == 1 {
		return 1
	}
	var length time.Duration
	for i := range t.scenario.Steps {
		step := &t.scenario.Steps[i]
		each := step.Every
		if step.Wait != nil {
			each += *step.Wait
		}
		length = min(max(length, step.At)+min(each, longestRun)*time.Duration(step.Times()), longestRun)
	}
	return max(min(scale, int(longestRun/max(length, time.Second))), 1)
}

// duringSteps gives the events up to the end of the scenario's own steps, and the time of the last.
func duringSteps(h *history.History) ([]history.Event, time.Duration) {
	if h == nil {
		return nil, 0
	}
	for i, event := range slices.Backward(h.Events) {
		if event.Step != 0 {
			end := min(i+1, len(h.Events)-1)
			return h.Events[:end+1], h.Events[end].At
		}
	}
	return nil, 0
}
