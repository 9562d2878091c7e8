package brokertest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/refbroker/broker"
	"github.com/conform/conform/internal/refbroker/bubble"
	"github.com/conform/conform/internal/refbroker/definitions"
	"github.com/conform/conform/internal/target/fault"
)

// The environment variables that narrow a test to the run that failed.
const (
	seedVariable = "BROKERTEST_SEED"
	cutVariable  = "BROKERTEST_CUT"
)

// Simulate runs test once, on a virtual clock. The test fails if it reports a failure, panics, deadlocks, leaks a
// goroutine or freezes the clock, or if a fault never fires.
//
// It needs a real *testing.T, as package synctest does, and so belongs in a plain Go test, not in a Ginkgo spec.
func Simulate(t *testing.T, test func(*Simulation), options ...Option) {
	t.Helper()
	s := newSearch(t, test, options)
	s.report(s.run(s.config, true))
}

// Explore runs test as [Simulate] does, and then once for each of so many seeds. Each seed draws the latency, the disk's
// speed, the broker's choices and up to three faults. Explore stops at the first run that fails, and prints the
// command that repeats it: with BROKERTEST_SEED set, only that seed is tried.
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
// direction, resetting the connection just before that frame. It stops at the first run that fails, and prints the
// command that repeats it: with BROKERTEST_CUT set, only that frame is tried.
func CutEverywhere(t *testing.T, test func(*Simulation), options ...Option) {
	t.Helper()
	s := newSearch(t, test, options)
	s.report(s.cutEverywhere())
}

// Failure is a run that failed.
type Failure struct {
	// Seed is zero for the first run, in which nothing is drawn.
	Seed uint64
	// Message is what the test reported, or the deadlock, leak or frozen clock with its stacks.
	Message string
	// Trace is as [Simulation.Trace] has it.
	Trace []string

	// title names the run, and selector is the variable that picks it.
	title, selector string
	details         []string
}

// String gives the report that [Explore] prints, with the end of the trace.
func (f *Failure) String() string {
	const shownLines = 40
	trace := f.Trace
	if hidden := len(trace) - shownLines; hidden > 0 {
		trace = append([]string{fmt.Sprintf("(%d earlier lines)", hidden)}, trace[hidden:]...)
	}
	return fmt.Sprintf("%s failed: %s\n\n%s\ntrace, as the broker saw it:\n  %s",
		f.title, f.Message, strings.Join(f.details, "\n"), strings.Join(trace, "\n  "))
}

type search struct {
	t       *testing.T
	test    func(*Simulation)
	options config
	config  bubble.Config
	// frames is how many the latest run had.
	frames int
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
	chosen, err := profile.Named(cmp.Or(c.Profile, profile.Default().Name))
	switch {
	case err != nil:
		return err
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
		Shape:  c.shape, Faults: c.faults, TimeLimit: c.timeLimit, Watchdog: c.watchdog,
	}
	if c.Definitions == nil {
		return nil
	}
	defined, err := definitions.Parse("definitions", c.Definitions)
	for _, warning := range defined.Warnings {
		s.t.Logf("brokertest: %s", warning)
	}
	s.config.Existing = &defined.Topology
	return err
}

// run returns nil if the run passed. Faults must fire only in a run in which nothing else disturbs the test.
func (s *search) run(config bubble.Config, mustFire bool) *Failure {
	failedBefore := s.t.Failed()
	result := bubble.Run(s.t, config, func(w *bubble.World) { s.test(&Simulation{URL: "amqp://guest:guest@client", world: w}) })
	if s.t.Failed() && !failedBefore {
		result.Failures = append(result.Failures, "a failure was reported to the *testing.T; report to the Simulation to see it here")
	}
	s.frames = result.Frames
	details := []string{fmt.Sprintf("latency %v, jitter %v, disk sync %v", config.Shape.Latency, config.Shape.Jitter, config.Broker.DiskSync)}
	passed := len(result.Failures) == 0
	for _, status := range result.Faults {
		if status.Fired > 0 {
			details = append(details, "fault: "+status.Spec.String())
		} else if mustFire && passed {
			result.Failures = append(result.Failures, status.String())
		}
	}
	if len(result.Failures) == 0 {
		return nil
	}
	for _, line := range result.Logs {
		details = append(details, "log: "+line)
	}
	return &Failure{Message: strings.Join(result.Failures, "\n"), Trace: result.Trace(), title: "the simulation", details: details}
}

func (s *search) explore(seeds int) *Failure {
	s.t.Helper()
	first, count := s.narrow(seedVariable, max(s.options.Seed, 1), seeds)
	// The first run shows where faults can fall, and must not depend on the first seed for that.
	s.config.Broker.Seed = 0
	if failure := s.run(s.config, true); failure != nil {
		return failure
	}
	space := bubble.Space{Actions: s.options.drawn, Frames: s.frames, FixedNetwork: s.options.givenNetwork, FixedDisk: s.options.givenDisk}
	for i := range count {
		seed := first + uint64(i)
		if failure := s.run(space.Draw(s.config, seed), false); failure != nil {
			failure.Seed, failure.title, failure.selector = seed, fmt.Sprint("seed ", seed), fmt.Sprint(seedVariable, "=", seed)
			return failure
		}
	}
	return nil
}

func (s *search) cutEverywhere() *Failure {
	s.t.Helper()
	if failure := s.run(s.config, true); failure != nil {
		return failure
	}
	frames := s.frames
	first, count := s.narrow(cutVariable, 1, frames)
	if first > uint64(frames) {
		s.t.Fatalf("brokertest: there is no frame %d to cut at: the test has %d", first, frames)
	}
	for i := range count {
		frame, config := int(first)+i, s.config
		config.Faults = append(slices.Clone(config.Faults), fault.Spec{Do: fault.Reset, Before: fault.AnyFrame, Nth: frame})
		if failure := s.run(config, false); failure != nil {
			failure.title, failure.selector = fmt.Sprintf("the cut before frame %d of %d", frame, frames), fmt.Sprint(cutVariable, "=", frame)
			return failure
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

func (s *search) report(failure *Failure) {
	s.t.Helper()
	if failure == nil {
		return
	}
	levels := strings.Split(s.t.Name(), "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	command := failure.selector + " go test -run " + shellescape.Quote(strings.Join(levels, "/"))
	s.t.Fatalf("%v\nrerun: %s", failure, strings.TrimSpace(command))
}
