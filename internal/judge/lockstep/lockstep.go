// Package lockstep compares a broker with the reference broker, one beat at a time.
//
// Each beat runs on the reference first, which shows what it yields: commands for each stream, and the counts of the
// queues that it touched. Then it runs on the target, which must get to the same place before the next beat starts.
// At the end every queue is emptied in the same way, so that nothing extra can hide.
//
// A blemish is a difference that leaves both brokers in the same state, such as a wrong header. The comparison goes
// on after it, so that it hides nothing. Any other difference ends the run.
//
// A fork is a point at which a correct broker could reach another state than the reference did. It ends the
// comparison, and the rest of the scenario runs for the properties alone.
//
// A run has strayed if it took so long that a message's deadline may have passed in the wrong place. A difference
// found after that proves nothing.
package lockstep

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/judge/defects"
	"github.com/conform/conform/internal/judge/property"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/execute"
	"github.com/conform/conform/internal/target"
)

// Brokers are the two sides of a comparison.
type Brokers struct {
	Target, Reference target.Target
	// Features are those that the target claims.
	Features feature.Set
}

// Result is that of the run on the target. The difference that ended it is its Failure.
type Result struct {
	execute.Result
	// Blemishes has the first of each key, and BlemishedEvents the index in the history of every one.
	Blemishes       []execute.Failure
	BlemishedEvents []int
	// Fork is why the comparison ended early, or "". InDrain means that it had compared all of the scenario's steps.
	Fork    string
	InDrain bool
	// Strayed means that the run was too slow for its difference to count.
	Strayed bool
	// BeatStart is the index in the history at which the last beat began.
	BeatStart int
	// Rests are the moments at which a target on a real clock was seen to be where the reference was.
	Rests property.Rests
}

// Compare runs a valid lockstep scenario on both brokers.
func Compare(ctx context.Context, brokers Brokers, s *scenario.Scenario, options execute.Options) Result {
	options.Watch, options.Scale, options.Patience = true, max(options.Scale, 1), max(options.Patience, 1)
	trace := options.Trace
	options.Trace = nil
	tested, err := execute.Start(ctx, brokers.Target, s, options)
	if err != nil {
		return Result{Result: execute.Result{Err: err}}
	}
	defer tested.Close()
	instant := *s
	instant.Network, instant.Latitude, instant.DiskSync = target.Network{}, false, 0
	races := newRaces(brokers.Reference.Info().Profile)
	reference, err := execute.Start(ctx, brokers.Reference, &instant, execute.Options{
		Scale: options.Scale, Prefix: tested.Prefix(), Notes: true, Facts: races.take, Trace: trace, Watch: true,
		FoldPolicies: !brokers.Target.Info().SetsPolicies,
	})
	if err != nil {
		return Result{Result: execute.Result{Err: err}}
	}
	defer reference.Close()

	c := comparison{
		tested: tested, reference: reference, options: options, features: brokers.Features,
		virtual: brokers.Target.Info().VirtualClock, level: s.Level, reboots: s.Controls() != 0,
		depths: map[string]history.Note{}, races: races, trace: trace,
		triggers: defects.NewComparison(defects.Broker{Product: brokers.Target.Info().Product, Version: brokers.Target.Info().Version}),
	}
	for beat := range execute.Beats(s) {
		c.perform(beat)
	}
	defer trace.Cut(trace.Len())
	c.result.InDrain = c.comparing()
	if c.drain(); c.result.Fork != "" {
		tested.Finish()
	}
	tested.Pursue(c.result.Strayed)
	c.result.Result = tested.Close()
	if outcome := reference.Close(); c.result.Err == nil && outcome.Failure != nil {
		c.result.Err = fmt.Errorf("on the reference broker: %s", outcome.Failure.Message)
	} else if c.result.Err == nil {
		c.result.Err = outcome.Err
	}
	return c.result
}

type comparison struct {
	tested, reference *execute.Machine
	options           execute.Options
	features          feature.Set
	level             feature.Level
	virtual, reboots  bool
	// depths holds the reference's latest counts of each queue that it has.
	depths   map[string]history.Note
	clock    clock
	triggers *defects.Comparison
	races    *races
	// trace has the rules that the scenario's own steps fired on the reference, as far as they were compared.
	trace *states.Trace
	// restarted means that the broker may no longer know which messages it never delivered.
	restarted bool
	result    Result
}

// yield is what one beat did on the reference.
type yield struct {
	beat     execute.Beat
	commands []execute.Seen
	notes    []history.Note
	// queues are those that it touched, and counts what a passive declare then said of each.
	queues []execute.Queue
	counts []execute.Count
	// deserted are the queues that lost a consumer.
	deserted []string
	// race is why RabbitMQ could have done otherwise, or "".
	race string
	// triggers are the ids of the known defects that it could set off, and lingers means that it changed what no count shows.
	triggers []string
	lingers  bool
}

func (c *comparison) comparing() bool {
	return c.result.Fork == "" && !c.tested.Halted() && !c.reference.Halted()
}

func (c *comparison) perform(beat execute.Beat) {
	if !c.comparing() {
		c.tested.Perform(beat)
		c.tested.Fence()
		return
	}
	c.result.BeatStart = len(c.tested.History().Events)
	c.clock.begin(c.reference.Now(), c.tested.Now())
	compared := c.trace.Len()
	y := c.learn(beat)
	c.tested.Perform(beat)
	c.tested.Fence()
	c.clock.end(y, c.reference.Now(), c.tested.Now())
	if c.result.Fork = c.fork(y); c.comparing() {
		c.follow(y)
	}
	if c.comparing() {
		c.rested(y)
	} else {
		c.trace.Cut(compared)
	}
	c.tested.Forget()
}

// learn performs a beat on the reference.
func (c *comparison) learn(beat execute.Beat) *yield {
	reference, y := c.reference, &yield{beat: beat}
	from := len(reference.History().Events)
	reference.Forget()
	c.races.found, c.races.forsaken, c.races.lingers = "", nil, false
	reference.Perform(beat)
	reference.Fence()
	y.commands, y.race, y.lingers = slices.Clone(reference.Seen()), c.races.found, c.races.lingers
	c.touch(y, queueOf(beat.Step))
	for _, event := range reference.History().Events[from:] {
		if event.Kind == history.Inside && event.Note.Kind == history.Triggered {
			y.triggers = append(y.triggers, event.Note.Reason)
		} else if event.Kind == history.Inside {
			c.note(y, *event.Note)
		}
	}
	if beat.Step.ChangesPolicy() {
		// A broker that chose other policies than the reference may have changed any queue.
		for _, name := range slices.Sorted(maps.Keys(c.depths)) {
			c.touch(y, name)
		}
	}
	if beat.Step.Restart != nil {
		y.commands, y.queues, c.restarted = nil, reference.Queues(), true
	}
	c.count(y)
	c.triggers.Follow(y.step())
	return y
}

func (c *comparison) note(y *yield, note history.Note) {
	note.Queue = c.reference.Plain(note.Queue)
	if note.Kind == history.DeadLettered {
		note.Other = c.reference.Plain(note.Other)
	}
	y.notes = append(y.notes, note)
	c.touch(y, note.Queue)
	switch note.Kind {
	case history.Depth:
		if note.Consumers < c.depths[note.Queue].Consumers {
			y.deserted = append(y.deserted, note.Queue)
		}
		c.depths[note.Queue] = note
	case history.QueueDeleted:
		delete(c.depths, note.Queue)
	}
}

func (c *comparison) touch(y *yield, name string) {
	if name == "" || slices.ContainsFunc(y.queues, func(q execute.Queue) bool { return q.Name == name }) {
		return
	}
	if queue := c.reference.Queue(name); queue.Declared {
		y.queues = append(y.queues, queue)
	}
}

// count asks the reference just what the target will be asked, since asking renews a queue's lease.
func (c *comparison) count(y *yield) {
	defer c.trace.Cut(c.trace.Len())
	for _, queue := range y.queues {
		count, _ := c.reference.Count(queue.Name)
		y.counts = append(y.counts, count)
	}
}

func queueOf(step *scenario.Step) string {
	switch {
	case step.DeclareQueue != nil:
		return step.DeclareQueue.Queue
	case step.DeleteQueue != nil:
		return step.DeleteQueue.Queue
	case step.Purge != nil:
		return step.Purge.Queue
	case step.Consume != nil:
		return step.Consume.Queue
	case step.Get != nil:
		return step.Get.Queue
	}
	return ""
}

// follow waits for the target to get where the reference is, and fails the run if it goes elsewhere or nowhere.
func (c *comparison) follow(y *yield) {
	if y.beat.Step.Restart != nil {
		c.tested.Forget()
	}
	m := c.newMatcher(y)
	m.found = policyDifference(c.reference.PolicyRefusal(), c.tested.PolicyRefusal())
	settled := func() bool { return m.advance() != nil || m.complete() }
	if !c.tested.Until(c.patience(y), settled) && !c.tested.Halted() {
		c.clock.waited()
		// Whatever the broker has for these channels by now comes before its answers.
		if c.tested.Ping(); !settled() {
			m.found = m.missing()
		}
	}
	for i := 0; i < len(y.queues) && m.found == nil && !c.tested.Halted(); i++ {
		if counted := c.awaitCount(y, i, m); m.found == nil {
			m.found = counted
		}
	}
	if pause := c.pause(y); m.found == nil && pause > 0 {
		c.tested.Until(pause, func() bool { return m.advance() != nil })
	}
	if m.found != nil && !c.tested.Halted() {
		c.report(y, m.rootCause())
	} else {
		c.clock.check(c.tested.Now())
	}
}

func (c *comparison) awaitCount(y *yield, i int, m *matcher) *difference {
	queue, want := y.queues[i], y.counts[i]
	var got execute.Count
	first := true
	reached := c.tested.Poll(c.patience(y), func() bool {
		count, _ := c.tested.Count(queue.Name)
		// An answer from past a deadline may show that deadline's effects. An earlier one is better evidence.
		if late := c.clock.passed(c.tested.Now()); first || !late || count == want {
			got, first, c.clock.hurried = count, false, c.clock.hurried || late
		}
		return m.advance() != nil || got == want || got.Code >= firstConnectionError
	})
	if !reached {
		c.clock.waited()
	}
	if got == want {
		return nil
	}
	return countDifference(queue, want, got)
}

// patience is how long to wait for an effect. It ends before the next deadline, whose effects would blur the picture.
func (c *comparison) patience(y *yield) time.Duration {
	const unit, thorough, recovery = 300 * time.Millisecond, 3 * time.Second, 15 * time.Second
	patience := time.Duration(c.options.Patience) * unit
	if y.beat.Step.Restart != nil && !c.virtual {
		return recovery
	}
	enough := max(patience/10, c.tested.Lag())
	if c.options.Prover != nil {
		// Waiting out a slow broker costs less than another attempt, and leaves nothing to warn of.
		patience = max(patience, thorough)
	}
	return c.clock.limit(c.tested.Now(), patience+c.tested.Lag(), enough)
}

// pause gives the effects that no frame or count shows the time to happen. A first attempt mostly does without.
func (c *comparison) pause(y *yield) time.Duration {
	const longest = 150 * time.Millisecond
	if c.virtual || len(y.notes) == 0 && !y.lingers || c.tested.Halted() {
		return 0
	}
	if patience := time.Duration(c.options.Patience); y.lingers {
		// A letter passes through the logs of two queues and a process between them. The end of a channel passes through one.
		return patience * (20*time.Millisecond + min(c.tested.Lag(), longest)/2)
	}
	hidden := slices.ContainsFunc(y.notes, func(note history.Note) bool {
		return note.Kind == history.Expired || note.Kind == history.Dropped && note.Death != "" || note.Kind == history.QueueDeleted
	})
	patience, took := time.Duration(c.options.Patience), c.tested.Now()-c.tested.History().Events[c.result.BeatStart].At
	switch {
	case y.beat.Step.Wait != nil:
		took = 0
	case !hidden:
		return min(patience-1, 5) * (time.Millisecond + min(took, longest)/4)
	}
	return min(patience*patience*time.Millisecond+patience*took, longest)
}
