package scenario

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/rabbitconf"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/text"
)

// The limits of a scenario.
const (
	// MaxSteps bounds the steps, with each repeat counted.
	MaxSteps = 1_000_000
	// MaxBodyBytes bounds the sum of the bodies published.
	MaxBodyBytes = 1 << 30
	// MaxActors bounds the connections.
	MaxActors = 5000
	// MaxTime bounds each time in a step.
	MaxTime = 366 * 24 * time.Hour
)

// StepError says which step is at fault.
type StepError struct {
	// Index counts from 0.
	Index int
	Verb  string
	Err   error
}

func (e *StepError) Error() string {
	if e.Verb == "" {
		return fmt.Sprintf("step %d: %v", e.Index+1, e.Err)
	}
	return fmt.Sprintf("step %d (%s): %v", e.Index+1, e.Verb, e.Err)
}

func (e *StepError) Unwrap() error { return e.Err }

// Validate returns the first mistake in the scenario, as a *StepError if it lies in a step.
func (s *Scenario) Validate() error {
	if err := s.validateHeader(); err != nil {
		return err
	}
	for i := range s.ClientSteps {
		if err := s.ClientSteps[i].validate(); err != nil {
			return &StepError{Index: i, Verb: s.ClientSteps[i].Verb(), Err: err}
		}
	}
	var steps, bodyBytes int
	actors := map[string]bool{}
	for i := range s.Steps {
		step := &s.Steps[i]
		err := step.validate(s.Pacing())
		if err == nil {
			steps, bodyBytes, actors[step.Actor()] = steps+step.Times(), bodyBytes+step.Times()*step.BodySize(), true
			err = errors.Join(
				atMost("steps, with repeats,", steps, MaxSteps),
				atMost("bytes of bodies", bodyBytes, MaxBodyBytes),
				atMost("actors", len(actors), MaxActors))
		}
		if err != nil {
			return &StepError{Index: i, Verb: step.Verb(), Err: err}
		}
	}
	return nil
}

func (s *Scenario) validateHeader() error {
	if s.Version != Version {
		return fmt.Errorf("version is %d, and this program reads version %d", s.Version, Version)
	}
	if err := oneOf("mode", s.Mode, []Mode{Script, Lockstep, Storm}); err != nil {
		return err
	}
	if err := oneOf("level", s.Level, feature.Levels()); err != nil {
		return err
	}
	if _, err := feature.Parse(s.Without); err != nil {
		return fmt.Errorf("without: %w", err)
	}
	if err := new(topology.Topology).Enable(s.Existing.Plugins...); err != nil {
		return fmt.Errorf("existing: %w", err)
	}
	if _, err := rabbitconf.ApplyRules(profile.Profile{}, s.Config); err != nil {
		return err
	}
	if s.Mode == Lockstep && len(s.Faults) > 0 {
		return errors.New("faults need mode storm or script")
	}
	if err := validateFaults(s.Faults); err != nil {
		return err
	}
	if s.Gate != nil {
		return s.Gate.Validate()
	}
	return nil
}

// BodySize is about how many bytes of content the step sends each time.
func (s *Step) BodySize() int {
	switch {
	case s.Publish != nil:
		return max(s.Publish.Size, len(s.Publish.Body))
	case s.Send != nil:
		return max(s.Send.Size, len(s.Send.Body), len(s.Send.Bytes))
	}
	return 0
}

func (s *Step) validate(mode Mode) error {
	if err := brokerVerbs.exactlyOne(s); err != nil {
		return err
	}
	if mode != Script && (s.Expect != nil || s.Measure != nil || s.Await != nil || s.Mark != nil) {
		return errors.New("this verb needs mode script")
	}
	if mode == Lockstep && (s.At != 0 || s.Every != 0 || s.Overlap) {
		return errors.New("at, every and overlap need mode script or storm: in lockstep only wait passes time")
	}
	if err := errors.Join(within("repeat", s.Repeat, MaxSteps), within("at", s.At, MaxTime), within("every", s.Every, MaxTime)); err != nil {
		return err
	}
	if err := s.validateVerb(mode); err != nil {
		return err
	}
	return s.validateEncoding()
}

func (s *Step) validateVerb(mode Mode) error {
	switch {
	case s.Wait != nil:
		return within("wait", *s.Wait, MaxTime)
	case s.Connect != nil:
		return s.Connect.validate()
	case s.Publish != nil:
		return s.Publish.validate()
	case s.Consume != nil:
		return s.Consume.validate(mode)
	case s.Get != nil && !s.Get.Answer.valid():
		return oneOf("answer", s.Get.Answer, answers)
	case s.Settlement() != nil:
		return s.validateSettle()
	case s.Send != nil:
		return s.Send.validate()
	case mode == Lockstep && (s.RaiseAlarm != nil || s.ClearAlarm != nil):
		return errors.New("alarms need mode script or storm")
	case s.SetPolicy != nil:
		return s.SetPolicy.validate(mode)
	case s.ClearPolicy != nil && s.ClearPolicy.Name == "":
		return errors.New("the policy has no name")
	case s.Expect != nil:
		return s.Expect.validate()
	case s.Await != nil:
		return errors.Join(s.Await.Events.validate(), within("count", s.Await.Count, MaxSteps), within("within", s.Await.Within, MaxTime))
	case s.Measure != nil:
		return s.Measure.validate()
	}
	return nil
}

// validateEncoding catches what has no wire form, such as a name of 256 bytes.
func (s *Step) validateEncoding() error {
	method := s.Method()
	if method == nil {
		return nil
	}
	_, err := wire.AppendMethod(nil, 1, method)
	switch {
	case err != nil:
	case s.Publish != nil:
		_, err = wire.AppendProperties(nil, &s.Publish.Properties)
	case s.Send != nil:
		_, err = wire.AppendProperties(nil, &s.Send.Properties)
	}
	return err
}

func (s *Step) validateSettle() error {
	settle := s.Settlement()
	switch {
	case s.Ack != nil && settle.Requeue:
		return errors.New("an ack cannot requeue; use nack or reject")
	case s.Reject != nil && (settle.Multiple || settle.All):
		return errors.New("a reject settles one delivery; use nack")
	}
	return within("skip", settle.Skip, MaxSteps)
}

func (c *Connect) validate() error {
	const leastFrameMax, longestHeartbeat = 4096, 65535 * time.Second
	if c.FrameMax != 0 && c.FrameMax < leastFrameMax {
		return fmt.Errorf("frame-max is %d, and the protocol's least is %d", c.FrameMax, leastFrameMax)
	}
	if c.Heartbeat > 0 && c.Heartbeat < time.Second {
		return fmt.Errorf("heartbeat is %v, and the protocol counts whole seconds", c.Heartbeat)
	}
	return within("heartbeat", c.Heartbeat, longestHeartbeat)
}

func (p *SetPolicy) validate(mode Mode) error {
	switch _, err := topology.CompilePattern(p.Pattern); {
	case p.Name == "":
		return errors.New("the policy has no name")
	case err != nil:
		return fmt.Errorf("pattern: %w", err)
	case p.Refused && mode != Script:
		return errors.New("refused needs mode script")
	}
	return oneOf("apply-to", p.ApplyTo, topology.PolicySubjects)
}

func (p *Publish) validate() error {
	if p.Empty && (p.Body != "" || p.Size != 0) {
		return errors.New("an empty message has no body and no size")
	}
	return errors.Join(within("size", p.Size, wire.MaxBody), within("window", p.Window, MaxSteps), within("batch", p.Batch, MaxSteps))
}

func (c *Consume) validate(mode Mode) error {
	if mode == Lockstep && (len(c.Answers) > 0 || c.Poison != nil) {
		return errors.New("answers and poison need mode script or storm: in lockstep, steps settle the deliveries")
	}
	for _, answer := range c.Answers {
		if err := oneOf("answer", answer, answers); err != nil {
			return err
		}
	}
	err := errors.Join(within("work", c.Work, MaxTime), within("limit", c.Limit, MaxSteps))
	if poison := c.Poison; poison != nil {
		err = errors.Join(err, oneOf("answer", poison.Answer, answers), within("every", poison.Every, MaxSteps), within("laps", poison.Laps, MaxSteps))
	}
	return err
}

func (s *Send) validate() error {
	if (s.Method == nil) == (len(s.Bytes) == 0) {
		return errors.New("give either a method or bytes")
	}
	hasContent := len(s.Body) > 0 || s.Size != 0 || s.Properties.Present() != 0
	if hasContent && (s.Method == nil || !s.Method.ID().HasContent()) {
		return errors.New("only a method with content has a body or properties")
	}
	return within("size", s.Size, wire.MaxBody)
}

func (e *Expect) validate() error {
	kinds := 0
	for _, set := range []bool{e.Method != nil, e.Delivery != nil, e.Queue != nil, e.Confirmed != nil, e.Closed, e.Nothing != 0} {
		if set {
			kinds++
		}
	}
	if kinds > 1 || kinds == 0 && !e.HasContent() {
		return errors.New("give one of method, delivery, queue, confirmed, closed and nothing")
	}
	if e.HasContent() && kinds == 1 && e.Delivery == nil && (e.Method == nil || !e.Method.ID().HasContent()) {
		return errors.New("only a delivery or a method with content has a body or properties")
	}
	if e.NotAfter != 0 && e.NotAfter < e.NotBefore {
		return errors.New("not-after lies before not-before")
	}
	return errors.Join(within("nothing", e.Nothing, MaxTime), within("not-before", e.NotBefore, MaxTime),
		within("not-after", e.NotAfter, MaxTime), within("size", e.Size, wire.MaxBody))
}

// HasContent reports whether the expectation describes a message. Alone, that asks for a delivery.
func (e *Expect) HasContent() bool {
	return len(e.Body) > 0 || e.EmptyBody || e.Size != 0 || e.Properties.Present() != 0
}

func (e *Events) validate() error { return oneOf("of", e.Of, eventKinds) }

func (m *Measure) validate() error {
	if (m.What == Delay || m.What == Position) && m.Events.Body == "" {
		return fmt.Errorf("a %s needs the body of its message", m.What)
	}
	return errors.Join(oneOf("what", m.What, quantities), m.Events.validate())
}

// oneOf accepts the choices and the empty default.
func oneOf[T ~string](field string, value T, choices []T) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	return fmt.Errorf("%s cannot be %q%s", field, value, text.Suggest(string(value), words))
}

func within[T int | time.Duration](field string, value, most T) error {
	if value < 0 || value > most {
		return fmt.Errorf("%s is %v, and must lie between 0 and %v", field, value, most)
	}
	return nil
}

func atMost(what string, count, most int) error {
	if count > most {
		return fmt.Errorf("the scenario has more %s than the limit of %d", what, most)
	}
	return nil
}
