// Package shrink makes a failing scenario as small as it can while the same check still fails.
//
// It works on the scenario's data and needs no generator, so it also serves hand-written and captured files.
// It drops steps, merges actors and channels, shortens names and simplifies values, until none of that helps.
// It never shortens a time, which could turn a plain failure on a real broker into a race.
package shrink

import (
	"context"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/file"
)

// Rerun runs a scenario and returns its failures. It must not keep the scenario.
type Rerun func(ctx context.Context, s *scenario.Scenario) []check.Failure

// stormTries is how many seeds a smaller storm gets to fail again, once single tries no longer help.
const stormTries = 4

// Reproducer returns the reproducer of a failure of s. Shrinking calls rerun at most budget times.
func Reproducer(failure check.Failure, s *scenario.Scenario, rerun Rerun, budget int) check.Reproducer {
	return &reproducer{failure, s, rerun, budget}
}

type reproducer struct {
	failure  check.Failure
	scenario *scenario.Scenario
	rerun    Rerun
	budget   int
}

func (r *reproducer) File() ([]byte, error) { return file.Marshal(r.scenario) }

// longestStep keeps a report readable. The file has each step whole.
const longestStep = 400

func (r *reproducer) Steps() []string {
	return append(stepLines(r.scenario.Steps), stepLines(r.scenario.ClientSteps)...)
}

func stepLines[Step scenario.Step | scenario.ClientStep](steps []Step) []string {
	lines := make([]string, len(steps))
	for i, step := range steps {
		if lines[i] = file.StepLine(step); utf8.RuneCountInString(lines[i]) > longestStep {
			lines[i] = fmt.Sprintf("%.*s…", longestStep, lines[i])
		}
	}
	return lines
}

func (r *reproducer) Shrink(ctx context.Context) check.Failure {
	s := search{reproducer: *r, ctx: ctx, tries: 1}
	s.scenario = clone(reflect.ValueOf(r.scenario), strings.NewReplacer()).Interface().(*scenario.Scenario)
	s.run()
	if s.scenario.Mode == scenario.Storm {
		s.tries = stormTries
		s.run()
	}
	s.failure.Reproducer = Reproducer(s.failure, s.scenario, r.rerun, r.budget)
	return s.failure
}

// search changes its own copy of the scenario in place, and undoes each change that loses the failure.
type search struct {
	reproducer
	ctx      context.Context
	tries    int
	improved bool
}

func (s *search) run() {
	for s.improved = true; s.improved && !s.spent(); {
		s.improved = false
		dropSteps(s, &s.scenario.Steps)
		dropSteps(s, &s.scenario.ClientSteps)
		s.mergeActors()
		s.shortenNames()
		s.simplify(reflect.ValueOf(s.scenario).Elem())
		if !s.improved {
			dropPairs(s, &s.scenario.Steps)
			dropPairs(s, &s.scenario.ClientSteps)
		}
	}
}

func (s *search) spent() bool { return s.budget <= 0 || s.ctx.Err() != nil }

// try gives all places the value, and keeps that if the check still fails.
func (s *search) try(value reflect.Value, places ...reflect.Value) bool {
	if s.spent() {
		return false
	}
	before := make([]reflect.Value, len(places))
	for i, place := range places {
		before[i] = reflect.New(place.Type()).Elem()
		before[i].Set(place)
		place.Set(value)
	}
	if len(s.scenario.Steps)+len(s.scenario.ClientSteps) > 0 && s.scenario.Validate() == nil && s.stillFails() {
		s.improved = true
		return true
	}
	for i, place := range places {
		place.Set(before[i])
	}
	return false
}

func (s *search) stillFails() bool {
	seed := s.scenario.Seed
	for try := 0; try < s.tries && !s.spent(); try++ {
		s.budget--
		s.scenario.Seed = seed + uint64(try)
		failures := s.rerun(s.ctx, s.scenario)
		at := slices.IndexFunc(failures, s.isSame)
		// A run that was cut short can fail for that reason alone.
		if at >= 0 && s.ctx.Err() == nil {
			s.failure = failures[at]
			return true
		}
	}
	s.scenario.Seed = seed
	return false
}

var numbers = regexp.MustCompile(`[0-9.]+`)

// isSame asks more of a script than the check's name, since any expectation fails once its cause is dropped.
func (s *search) isSame(f check.Failure) bool {
	if s.scenario.Pacing() != scenario.Script || s.scenario.NeedsDriver() {
		return f.Key() == s.failure.Key()
	}
	shape := func(f check.Failure) [3]string {
		return [3]string{f.Check, numbers.ReplaceAllString(f.Want, "0"), numbers.ReplaceAllString(f.Got, "0")}
	}
	return shape(f) == shape(s.failure)
}

func tryKeeping[Step any](s *search, steps *[]Step, parts ...[]Step) bool {
	return s.try(reflect.ValueOf(slices.Concat(parts...)), reflect.ValueOf(steps).Elem())
}

// dropSteps tries ever shorter runs of steps, from the end, where a step matters least.
func dropSteps[Step any](s *search, steps *[]Step) {
	for size := (len(*steps) + 1) / 2; size > 0; size /= 2 {
		for end := len(*steps); end > 0 && !s.spent(); end -= size {
			tryKeeping(s, steps, (*steps)[:max(0, end-size)], (*steps)[end:])
		}
	}
}

// dropPairs finds steps that only go together, such as a publish and its ack.
func dropPairs[Step any](s *search, steps *[]Step) {
	for second := len(*steps) - 1; second > 0; second-- {
		for first := second - 1; first >= 0 && !s.spent(); first-- {
			if all := *steps; tryKeeping(s, steps, all[:first], all[first+1:second], all[second+1:]) {
				second--
				break
			}
		}
	}
}
