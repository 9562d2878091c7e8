package brokertest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/explore"
	"github.com/conform/conform/internal/refbroker/broker"
	"github.com/conform/conform/internal/refbroker/bubble"
	"github.com/conform/conform/internal/refbroker/definitions"
	"github.com/conform/conform/internal/target/fault"
)

// The environment variables that narrow a test to the run that failed, and that choose its clock.
const (
	clockVariable = "BROKERTEST_CLOCK"
	seedVariable  = "BROKERTEST_SEED"
	cutVariable   = "BROKERTEST_CUT"
)

// Simulate runs test once, on a virtual clock. The test fails if it reports a failure, panics, deadlocks, leaks a
// goroutine or freezes the clock, or if a fault never fires.
//
// It needs a real *testing.T, as package synctest does, and so belongs in a plain Go test, not in a Ginkgo spec.
func Simulate(t *testing.T, test func(*Simulation), options ...Option) {
	t.Helper()
	s := newSearch(t, test, options)
	s.report(s.runFirst())
}

// Explore runs test as [Simulate] does, and then once for each of so many seeds. Each seed draws the latency, the disk's
// speed, the broker's choices and up to three faults. Explore stops at the first run that fails, and reruns the test to
// find the fewest faults that break it. It prints those, what happened to each message, a test that pins the bug, and
// the command that repeats the run: with BROKERTEST_SEED set, only that seed is tried.
func Explore(t *testing.T, seeds int, test func(*Simulation), options ...Option) {
	t.Helper()
	s := newSearch(t, test, options)
	s.report(s.explore(seeds))
}

// Search is [Explore] for a test that is meant to fail. It returns the first failure, or nil, and leaves t alone.
func Search(t *testing.T, seeds int, test func(*Simulation), options ...Option) *Failure {
	t.Helper()
	return newSearch(t, test, options).explore(seeds)
}

// CutEverywhere runs test as [Simulate] does, and then once for each frame that passed before [Simulation.Heal], in either
// direction, resetting the connection just before that frame. It then does so within each silence of a connection, as
// while a handler works. It stops at the first run that fails and reports as [Explore] does: with BROKERTEST_CUT set, only
// that cut is tried.
func CutEverywhere(t *testing.T, test func(*Simulation), options ...Option) {
	t.Helper()
	s := newSearch(t, test, options)
	s.report(s.cutEverywhere())
}

type search struct {
	t       *testing.T
	test    func(*Simulation)
	options config
	config  bubble.Config
	// baseline is the first run, once it has passed.
	baseline *trial
}

func newSearch(t *testing.T, test func(*Simulation), options []Option) *search {
	t.Helper()
	s := &search{t: t, test: test, options: newConfig(options)}
	if err := s.configure(); err != nil {
		t.Fatalf("brokertest: %v", err)
	}
	return s
}

func (s *search) configure() error {
	c := s.options
	clock := strings.ToLower(strings.TrimSpace(os.Getenv(clockVariable)))
	wallClock := c.wallClock || clock == "wall"
	if !c.givenLimit {
		if c.timeLimit = 24 * time.Hour; wallClock {
			c.timeLimit = time.Minute
		}
	}
	chosen, err := profile.Named(cmp.Or(c.Profile, profile.Default().Name))
	switch {
	case err != nil:
		return err
	case clock != "" && clock != "wall" && clock != "virtual":
		return fmt.Errorf("%s is %q, and must be wall or virtual", clockVariable, clock)
	case c.ManualClock:
		return errors.New("a simulation needs no manual clock: time.Sleep moves its clock")
	case min(c.shape.Latency, c.shape.Jitter, c.DiskSync) < 0 || c.shape.Bandwidth < 0 || min(c.timeLimit, c.watchdog) <= 0:
		return errors.New("times and bandwidth cannot be negative, nor limits zero")
	}
	for _, action := range c.drawn {
		if err := (fault.Spec{Do: action}).Validate(); err != nil {
			return err
		}
	}
	s.config = bubble.Config{
		Broker: broker.Config{Profile: chosen, Seed: c.Seed, Latitude: c.Latitude, DiskSync: c.DiskSync, MemoryLimit: c.MemoryLimit},
		Shape:  c.shape, Faults: c.faults, TimeLimit: c.timeLimit, Watchdog: c.watchdog, WallClock: wallClock,
	}
	var defined definitions.Definitions
	if c.Definitions != nil {
		if defined, err = definitions.Parse("definitions", c.Definitions); err != nil {
			return err
		}
	}
	for _, warning := range defined.WarningsFor(chosen) {
		s.t.Logf("brokertest: %s", warning)
	}
	s.config.Existing = &defined.Topology
	return defined.Topology.Enable(c.Plugins...)
}

// trial is one run of the test.
type trial struct {
	*explore.Run
	config bubble.Config
	result bubble.Result
	// final means that the test is not to be run again: it has frozen the clock, or reported to the *testing.T.
	final bool
}

func (t *trial) failed() bool    { return len(t.Failures) > 0 }
func (t *trial) Trace() []string { return t.result.Trace() }

func (t *trial) fail(messages []string) {
	if len(messages) > 0 {
		t.Failures = []explore.Failure{{Check: explore.Succeeds, Message: strings.Join(messages, "\n")}}
	}
}

// run runs the test with the faults of a plan, after those of the options.
func (s *search) run(config bubble.Config, plan explore.Plan) *trial {
	var recording explore.Recording
	t, failedBefore, began := &trial{config: config}, s.t.Failed(), time.Now()
	given := len(config.Faults)
	config.Faults, config.Observe = slices.Concat(config.Faults, plan), recording.Add
	t.result = bubble.Run(s.t, config, func(w *bubble.World) { s.test(&Simulation{URL: "amqp://guest:guest@" + w.Address(), world: w}) })
	t.Run = &explore.Run{Plan: plan, History: recording.Stop(), Took: time.Since(began)}
	if len(t.result.Faults) >= len(config.Faults) {
		t.Statuses = t.result.Faults[given:len(config.Faults)]
	}
	if t.final = t.result.Frozen; s.t.Failed() && !failedBefore {
		t.final = true
		t.result.Failures = append(t.result.Failures, "a failure was reported to the *testing.T; report to the Simulation to have it shown here and shrunk")
	}
	t.fail(t.result.Failures)
	return t
}

// runFirst returns nil if the test passes as it is. Only then must each fault fire, since nothing else disturbs it.
func (s *search) runFirst() *Failure {
	first := s.run(s.config, nil)
	if !first.failed() {
		var unfired []string
		for _, status := range first.result.Faults {
			if status.Fired == 0 {
				unfired = append(unfired, status.String())
			}
		}
		first.fail(unfired)
	}
	if first.failed() {
		return s.describe(first, "the simulation")
	}
	s.baseline = first
	return nil
}

func (s *search) explore(seeds int) *Failure {
	s.t.Helper()
	first, count := s.narrow(seedVariable, max(s.options.Seed, 1), seeds)
	// The first run shows where faults can fall, and must not depend on the first seed for that.
	s.config.Broker.Seed = 0
	if failure := s.runFirst(); failure != nil {
		return failure
	}
	draw := s.drawer()
	for i := range count {
		seed := first + uint64(i)
		if t := s.run(draw(seed)); t.failed() {
			failure := s.investigate(t, fmt.Sprint("seed ", seed), fmt.Sprint(seedVariable, "=", seed))
			failure.Seed = seed
			return failure
		}
	}
	return nil
}

// drawer returns the function that gives each seed its run.
func (s *search) drawer() func(seed uint64) (bubble.Config, explore.Plan) {
	// On the virtual clock a fault may outlast three heartbeats of amqp091-go's default.
	longest := 40 * time.Second
	if s.config.WallClock {
		longest = 200 * time.Millisecond
	}
	planner := explore.NewPlanner(s.baseline.History, s.options.drawn, longest, 0)
	var plans []explore.Plan
	aimed := func(index uint64) explore.Plan {
		for uint64(len(plans)) <= index {
			plans = append(plans, planner.Next())
		}
		return plans[index]
	}
	space := bubble.Space{
		// A nack is aimed at a publish, where the other actions may strike at any frame.
		Actions: slices.DeleteFunc(slices.Clone(s.options.drawn), isNack),
		Frames:  s.baseline.result.Frames, FixedNetwork: s.options.givenNetwork, FixedDisk: s.options.givenDisk,
	}
	return func(seed uint64) (bubble.Config, explore.Plan) {
		const mostPlans, bestPlans = 1000, 128
		// Real runs are dear, so there each seed takes the next of the most promising plans.
		if s.config.WallClock {
			return s.config, aimed((seed - 1) % mostPlans)
		}
		config, plan := space.Draw(s.config, seed)
		if len(plan) == 0 && seed%2 == 1 {
			plan = aimed(seed / 2 % bestPlans)
		}
		return config, plan
	}
}

func (s *search) cutEverywhere() *Failure {
	s.t.Helper()
	if failure := s.runFirst(); failure != nil {
		return failure
	}
	frames, shape := s.baseline.result.Frames, s.config.Shape
	var cuts []explore.Plan
	for frame := range frames {
		cuts = append(cuts, explore.Plan{{Do: fault.Reset, Before: fault.AnyFrame, Nth: frame + 1}})
	}
	cuts = append(cuts, explore.SilentCuts(s.baseline.History, 2*(shape.Latency+shape.Jitter)+s.config.Broker.DiskSync)...)
	first, count := s.narrow(cutVariable, 1, len(cuts))
	if first > uint64(len(cuts)) {
		s.t.Fatalf("brokertest: there is no cut %d: the test has %d frames, and %d cuts in all", first, frames, len(cuts))
	}
	for i := range count {
		number := int(first) + i
		if t := s.run(s.config, cuts[number-1]); t.failed() {
			title := fmt.Sprintf("the cut before frame %d of %d", number, frames)
			if number > frames {
				title = fmt.Sprintf("cut %d of %d, in a silence,", number, len(cuts))
			}
			return s.investigate(t, title, fmt.Sprint(cutVariable, "=", number))
		}
	}
	return nil
}

// narrow returns the range of runs to make: the given one, or the single run that the variable names.
func (s *search) narrow(variable string, first uint64, count int) (uint64, int) {
	s.t.Helper()
	value := strings.TrimSpace(os.Getenv(variable))
	if count < 1 {
		s.t.Fatalf("brokertest: there is nothing to try: no seed was asked for, or the test sent no frame")
	}
	if value == "" {
		return first, count
	}
	only, err := strconv.ParseUint(value, 10, 64)
	if err != nil || only == 0 {
		s.t.Fatalf("brokertest: %s is %q, and must be a number from 1", variable, value)
	}
	return only, 1
}
