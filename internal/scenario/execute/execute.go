// Package execute runs a scenario on a target and records what happened.
//
// A [Machine] is the clients of one run. It performs steps, answers what a client must answer, and keeps track of
// what is unsettled and of the names that it made, which it deletes again whatever happens. Every wait has a
// deadline. It judges only a script's expectations, and whether the broker answers at all.
//
// A beat is one performance of a step. The repeats of a publish are one beat, and all other repeats one each.
//
// A run has one goroutine at a time, so on a simulated target it is deterministic.
package execute

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/judge/attempts"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/fault"
)

// The reasons for which a scenario cannot run on a target.
var (
	ErrNeedsDriver     = errors.New("the scenario calls a client library, so it needs --driver or --driver-cmd")
	ErrNeedsControl    = errors.New("the scenario crashes, restarts or blocks the broker, and no command was given for that")
	ErrNeedsManagement = errors.New("the scenario sets or clears a policy, so it needs --management")
)

// Options adjust a run. The zero value is a first attempt.
type Options struct {
	// Scale multiplies the scenario's times, and Patience the times for which the run waits for the broker.
	Scale, Patience int
	// Prefix replaces the session's own.
	Prefix string
	// Notes adds what happens inside a simulated broker to the history.
	Notes bool
	// Facts is told what happens there, in more detail.
	Facts func(history.Fact)
	// Trace gets the rules that the steps of a lockstep scenario fire there.
	Trace *states.Trace
	// FoldPolicies passes the existing policies as arguments, even to a target that could set them.
	FoldPolicies bool
	// Watch collects what the broker sends for [Machine.Seen].
	Watch bool
	// History, if set, is an empty one to record into.
	History *history.History
	// Prover, if set, lets the run take the time to rule out a delay.
	Prover Prover
}

// Failure is something that a run itself found wrong.
type Failure struct {
	check.Failure
	// Step is the number of the step at fault, from 1, or 0 for none.
	Step int
	// Timing means that a slow machine could be the cause.
	Timing bool
}

// Result is what a run leaves behind.
type Result struct {
	History *history.History
	// Elapsed is the time on the session's clock, without the clean-up.
	Elapsed time.Duration
	// Lag is the final [Machine.Lag].
	Lag time.Duration
	// Epoch is the broker's calendar time at the start.
	Epoch   time.Time
	Figures []check.Figure
	// Failure is what stopped the run, if the broker did.
	Failure *Failure
	// Err is why the run could not be made, or that it was cancelled.
	Err error
	// Leftovers are what the clean-up could not delete.
	Leftovers attempts.Leftovers
	// Faulted means that some fault fired.
	Faulted bool
	// Plain gives a text from the wire without the run's prefix.
	Plain func(string) string
}

// Run performs a valid scenario as its mode asks, and cleans up.
func Run(ctx context.Context, on target.Target, s *scenario.Scenario, options Options) Result {
	m, err := Start(ctx, on, s, options)
	if err != nil {
		return Result{Err: err}
	}
	defer m.Close()
	switch s.Pacing() {
	case scenario.Lockstep:
		for beat := range Beats(s) {
			m.Perform(beat)
			m.Fence()
		}
		defer options.Trace.Cut(options.Trace.Len())
		m.Finish()
	case scenario.Storm:
		m.storm()
		m.Finish()
	default:
		m.play()
	}
	m.Pursue(false)
	return m.Close()
}

// Machine is one run of a scenario. Once it has halted, all its methods return at once.
type Machine struct {
	scheduler
	scenario *scenario.Scenario
	options  Options
	info     target.Info
	client   *client.Client
	history  *history.History
	names    *Rewriter
	faults   *fault.Injector
	// without is what the scenario does not use. The run itself then does without those prerequisites too.
	without feature.Set

	// roster lists the actors in the order of their first steps.
	roster   []*actor
	actors   map[string]*actor
	declared declarations
	policies policies
	script   *script
	seen     []Seen

	// beats counts those begun in lockstep, and unfenced is the channel whose last request has no reply.
	beats    int
	unfenced *channel
	covered  []string
	// bodyBytes is the sum of the bodies that the steps publish.
	bodyBytes int64
	// began is when the first step could start.
	began time.Duration
	// slowest is the longest that a reply took, and unprompted counts the deliveries, returns, confirms and cancels.
	slowest    time.Duration
	unprompted int
	// unresponsive means that the broker left a request or a handshake unanswered.
	unresponsive bool
	// cutOff means that some socket has ended with no closing handshake.
	cutOff bool
	// pursuing means that the run has failed, and goes on for the proof.
	pursuing bool
	// spare is a channel number that no step uses.
	spare uint16
	// disturbed means that faults, crashes or alarms may keep requests from being answered.
	disturbed bool
	alarmed   bool
	healed    bool
	closed    bool
	result    Result
}

// Start opens a session and creates what is to exist beforehand. The caller must call Close.
func Start(ctx context.Context, on target.Target, s *scenario.Scenario, options Options) (*Machine, error) {
	if s.NeedsDriver() {
		return nil, ErrNeedsDriver
	}
	options.Scale, options.Patience = max(options.Scale, 1), max(options.Patience, 1)
	m := &Machine{
		scenario: s, options: options, info: on.Info(), actors: map[string]*actor{},
		history: options.History, spare: spareChannel(s),
		disturbed: len(s.Faults) > 0 || s.Mode != scenario.Lockstep && s.Controls() != 0,
	}
	// Validation has checked the names.
	m.without, _ = feature.Parse(s.Without)
	if m.history == nil {
		m.history = new(history.History)
	}
	if s.Controls()&^m.info.Controls != 0 {
		return nil, ErrNeedsControl
	}
	folds := options.FoldPolicies || !m.info.SetsPolicies
	if folds && s.ChangesPolicies() {
		return nil, ErrNeedsManagement
	}
	var err error
	if m.Session, err = on.Open(ctx, m.setup()); err != nil {
		return nil, err
	}
	m.names, err = NewRewriter(s, RewriteConfig{Prefix: m.Prefix(), User: m.Login().User, Scale: options.Scale, Folds: folds, Profile: m.info.Profile})
	if err != nil {
		m.Session.Close()
		return nil, err
	}
	m.client = client.New(&m.scheduler, m.history)
	m.client.OnEvent = m.receive
	m.allowTraffic()
	m.createExisting()
	m.armFaults()
	return m, nil
}

func (m *Machine) setup() target.Setup {
	s := m.scenario
	setup := target.Setup{Seed: s.Seed, Prefix: m.options.Prefix, Network: s.Network, Latitude: s.Latitude, DiskSync: s.DiskSync, Trace: m.options.Trace}
	if s.Pacing() == scenario.Script {
		// A script's figures are scaled back, so all that it measures must scale.
		setup.Network.Latency, setup.Network.Jitter = m.scaled(s.Network.Latency), m.scaled(s.Network.Jitter)
		setup.Network.Bandwidth = (s.Network.Bandwidth + m.options.Scale - 1) / m.options.Scale
	}
	if setup.Facts = m.options.Facts; m.options.Notes {
		setup.Notes = m.history
	}
	if len(s.Existing.Plugins) > 0 {
		setup.Existing = &topology.Topology{Plugins: s.Existing.Plugins}
	}
	if len(s.Faults) > 0 {
		m.faults = &fault.Injector{Observe: m.recordFault}
		setup.Faults = m.faults
	}
	return setup
}

// allowTraffic makes the client's limits on a flood grow with the scenario.
func (m *Machine) allowTraffic() {
	// Only a script lets one message go round for long.
	const eventsPerStep, bytesOfLaps = 20, 512 << 20
	for i := range m.scenario.Steps {
		step := &m.scenario.Steps[i]
		m.client.ExtraEvents += eventsPerStep * step.Times()
		m.bodyBytes += int64(step.Times()) * int64(step.BodySize())
	}
	if m.scenario.Pacing() == scenario.Script {
		m.client.ExtraBytes = bytesOfLaps
	}
}

func spareChannel(s *scenario.Scenario) uint16 {
	var used []uint16
	for i := range s.Steps {
		if number := s.Steps[i].ChannelNumber(); !slices.Contains(used, number) {
			used = append(used, number)
		}
	}
	spare := uint16(1)
	for slices.Contains(used, spare) {
		spare++
	}
	return spare
}

// Close deletes what the run made, ends the session and returns the result. It may be called again.
func (m *Machine) Close() Result {
	if m.closed {
		return m.result
	}
	m.closed = true
	m.result.History, m.result.Elapsed, m.result.Epoch, m.result.Plain = m.history, m.Now(), m.Epoch(), m.names.Plain
	m.result.Lag, m.result.Err = m.Lag(), cmp.Or(m.result.Err, m.err)
	m.stopTasks()
	if !m.info.PrivateBroker {
		m.result.Leftovers = m.cleanUp()
	}
	m.Session.Close()
	return m.result
}

func (m *Machine) cleanUp() attempts.Leftovers {
	if m.faults != nil {
		m.faults.Heal()
	}
	if m.alarmed {
		_ = m.SetAlarm(false)
	}
	m.client.Session = m.Session
	return attempts.CleanUp(m.client, m.result.Failure != nil)
}

// Halted reports whether the run has failed or was cancelled.
func (m *Machine) Halted() bool { return m.halted }

// History returns what has happened so far.
func (m *Machine) History() *history.History { return m.history }

// Fail halts the run, unless it has halted already. The failure points at the latest event unless it names one.
func (m *Machine) Fail(failure Failure) {
	if m.halted {
		return
	}
	if m.halted = true; m.result.Failure != nil {
		return
	}
	last := len(m.history.Events) - 1
	if failure.History = m.history; failure.Event <= 0 {
		failure.Event = last
	}
	if failure.Step == 0 && last >= 0 {
		failure.Step = m.history.Events[last].Step
	}
	m.result.Failure = &failure
}

// abandon halts the run for a reason that is not the broker's fault.
func (m *Machine) abandon(err error) {
	if !m.halted {
		m.halted, m.err = true, err
	}
}

func (m *Machine) scaled(d time.Duration) time.Duration { return d * time.Duration(m.options.Scale) }

// replyDeadline is when a request sent now counts as unanswered. Waiting costs nothing on a virtual clock.
func (m *Machine) replyDeadline() time.Duration {
	const virtualPatience, least, unit, most = 10 * time.Minute, 5 * time.Second, 400 * time.Millisecond, time.Minute
	if m.info.VirtualClock {
		return m.Now() + virtualPatience
	}
	// A broker may set up and remove files for each level of a priority queue, one after the other.
	const perLevel = 50 * time.Millisecond
	patience := time.Duration(m.options.Patience)
	return m.Now() + min(least+(patience*patience-1)*unit, most) + patience*time.Duration(m.declared.levels)*perLevel + m.slowness()
}

// slowness is how long the scenario's own network and faults may hold up a reply.
func (m *Machine) slowness() time.Duration {
	const crossings = 10
	network := m.scenario.Network
	delay := crossings * (network.Latency + network.Jitter)
	for _, spec := range m.scenario.Faults {
		delay += spec.For
	}
	if network.Bandwidth > 0 {
		delay += time.Duration(crossings*m.bodyBytes/int64(network.Bandwidth)+1) * time.Second
	}
	return m.scaled(delay)
}
