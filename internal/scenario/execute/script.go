package execute

import (
	"slices"
	"strconv"
	"time"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario"
)

// script is what a run keeps for the steps that observe. Other modes have a nil one, on which count and file do nothing.
type script struct {
	// mark is the time of the latest mark step, and happenings are those since then.
	mark       time.Duration
	happenings []happening
	counting   bool
	// published means that a step has done so since the last get.
	published bool
	// publishedAt is when each body was first published.
	publishedAt map[string]time.Duration
	// horizon is how long a message may take by its own TTLs.
	horizon time.Duration
}

// longestRealHorizon keeps a TTL of hours from holding up a script that waits for something else.
const longestRealHorizon = time.Minute

// play runs the steps in order. A close that no step expects is a failure, and so is a fault that never fires.
func (m *Machine) play() {
	m.script = &script{
		mark: m.began, publishedAt: map[string]time.Duration{}, horizon: m.scaled(Horizon(m.scenario)),
		counting: m.scenario.Has(func(step *scenario.Step) bool { return step.Await != nil || step.Measure != nil }),
	}
	if !m.info.VirtualClock {
		m.script.horizon = min(m.script.horizon, longestRealHorizon)
	}
	m.inOrder(firstBeats(m.scenario))
	m.join()
	if m.halted {
		return
	}
	if !m.obstructed() && !m.result.Faulted {
		m.Ping()
	} else {
		m.sleep(2 * m.scaled(m.scenario.Network.Latency))
	}
	m.refuseUnexpectedClose()
	if m.faults != nil && len(m.faults.Unfired()) > 0 {
		m.Fail(Failure{Timing: true, Failure: check.Failure{Check: "fault-never-fired", Message: m.faults.Unfired()[0].String()}})
	}
}

func (m *Machine) refuseUnexpectedClose() {
	var first *Seen
	for _, a := range m.roster {
		for _, ch := range a.channels {
			if closes := ch.mail().closes; len(closes) > 0 && (first == nil || closes[0].Event < first.Event) {
				first = &closes[0]
			}
		}
	}
	if first != nil && !m.disturbed {
		m.Fail(Failure{Step: m.history.Events[first.Event].Step, Failure: check.Failure{
			Check: "unexpected-close", Message: "no step expects this close of " + first.Actor, Got: m.Describe(*first), Event: first.Event,
		}})
	}
}

// Describe gives what was seen as one line, in the scenario's terms.
func (m *Machine) Describe(seen Seen) string {
	if seen.Method == nil {
		return "the end of the socket"
	}
	return m.Restore(seen).String()
}

// Horizon is the sum of a scenario's timers, and so about the longest that they can hold a message.
func Horizon(s *scenario.Scenario) (sum time.Duration) {
	for _, timer := range Timers(s) {
		sum = min(sum+timer, scenario.MaxTime)
	}
	return sum
}

// Timers lists the distinct TTLs, leases and delays in a scenario.
func Timers(s *scenario.Scenario) (timers []time.Duration) {
	const longest = int64(scenario.MaxTime / time.Millisecond)
	counted := map[int64]bool{}
	add := func(milliseconds int64) {
		if milliseconds > 0 && milliseconds <= longest && !counted[milliseconds] {
			counted[milliseconds] = true
			timers = append(timers, time.Duration(milliseconds)*time.Millisecond)
		}
	}
	addArguments := func(arguments wire.Table) {
		for _, field := range arguments {
			if n, ok := wire.AsInt(field.Value); ok && slices.Contains(TimeArguments, field.Key) {
				add(n)
			}
		}
	}
	for _, queue := range s.Existing.Queues {
		addArguments(queue.Arguments)
	}
	for _, policy := range s.Existing.Policies {
		addArguments(asArguments(policy.Definition))
	}
	for i := range s.Steps {
		arguments, expiration := timesOf(&s.Steps[i])
		addArguments(arguments)
		if n, err := strconv.ParseInt(expiration, 10, 64); err == nil {
			add(n)
		}
	}
	return timers
}

func timesOf(step *scenario.Step) (arguments wire.Table, expiration string) {
	switch {
	case step.DeclareQueue != nil:
		return step.DeclareQueue.Args, ""
	case step.SetPolicy != nil:
		return asArguments(step.SetPolicy.Definition), ""
	case step.Publish != nil:
		return nil, step.Publish.Properties.Expiration
	case step.Send != nil:
		if declare, ok := step.Send.Method.(*wire.QueueDeclare); ok {
			return declare.Arguments, ""
		}
		return nil, step.Send.Properties.Expiration
	}
	return nil, ""
}

func (m *Machine) observe(beat Beat) {
	switch step := beat.Step; {
	case step.Mark != nil:
		m.script.mark, m.script.happenings = m.Now(), m.script.happenings[:0]
	case step.Await != nil:
		m.awaitEvents(beat)
	case step.Measure != nil:
		m.measure(beat)
	default:
		m.expect(beat)
	}
}

// inbox is what came on one channel, and what no expectation has taken yet.
type inbox struct {
	replies, returns, deliveries, closes []Seen
	// tags gives the delivery tag of this run for each one that an expectation wrote.
	tags map[uint64]uint64
}

func (ch *channel) mail() *inbox {
	if ch.inbox == nil {
		ch.inbox = new(inbox)
	}
	return ch.inbox
}

// stream returns the list that a method belongs in. Nil stands for the end of the socket.
func (in *inbox) stream(method wire.Method) *[]Seen {
	switch method.(type) {
	case *wire.BasicDeliver, *wire.BasicGetOk, *wire.BasicGetEmpty, *wire.BasicCancel:
		return &in.deliveries
	case *wire.BasicReturn:
		return &in.returns
	case *wire.ChannelClose, *wire.ConnectionClose, nil:
		return &in.closes
	}
	return &in.replies
}

func (s *script) file(ch *channel, seen Seen) {
	if s != nil {
		stream := ch.mail().stream(seen.Method)
		*stream = append(*stream, seen)
	}
}

func (in *inbox) dropStaleReplies() {
	in.replies = slices.DeleteFunc(in.replies, func(seen Seen) bool { return !seen.kept })
	for n := len(in.deliveries); n > 0 && !in.deliveries[n-1].kept && in.deliveries[n-1].Method.ID() == wire.IDBasicGetEmpty; n-- {
		in.deliveries = in.deliveries[:n-1]
	}
}

func (in *inbox) actualTag(written uint64) uint64 {
	if actual, known := in.tags[written]; known {
		return actual
	}
	return written
}
