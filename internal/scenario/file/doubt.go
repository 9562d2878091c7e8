package file

import (
	"fmt"
	"maps"
	"slices"

	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/text"
)

const mostDoubts = 10

// Doubts names the steps of a script that are valid but cannot do what they say, and so may pass or fail for the wrong
// reason. They are no errors, since shrinking may leave such steps behind.
func Doubts(s *scenario.Scenario) (doubts []string) {
	// Literal methods and client calls can do anything that a verb can.
	if s.Pacing() != scenario.Script || s.NeedsDriver() || s.Has(func(step *scenario.Step) bool { return step.Send != nil }) {
		return nil
	}
	c := castOf(s)
	for i := 0; i < len(s.Steps) && len(doubts) < mostDoubts; i++ {
		if doubt := c.doubt(&s.Steps[i]); doubt != "" {
			doubts = append(doubts, fmt.Sprintf("step %d (%s): %s", i+1, s.Steps[i].Verb(), doubt))
		}
	}
	return doubts
}

type channel struct {
	actor  string
	number uint16
}

func channelOf(step *scenario.Step) channel { return channel{step.Actor(), step.ChannelNumber()} }

func (c channel) String() string { return fmt.Sprintf("channel %d of %s", c.number, c.actor) }

// cast is who appears in a script, and what their channels do.
type cast struct {
	actors, consumers     map[string]bool
	confirming, receiving map[channel]bool
	publishing            map[channel]bool
}

func castOf(s *scenario.Scenario) cast {
	c := cast{map[string]bool{}, map[string]bool{}, map[channel]bool{}, map[channel]bool{}, map[channel]bool{}}
	for i := range s.Steps {
		step := &s.Steps[i]
		c.actors[step.Actor()] = true
		switch ch := channelOf(step); {
		case step.Confirm != nil:
			c.confirming[ch] = true
		case step.Publish != nil:
			c.publishing[ch] = true
		case step.Get != nil:
			c.receiving[ch] = true
		case step.Consume != nil:
			c.receiving[ch], c.consumers[step.Consume.Tag()] = true, true
		}
	}
	return c
}

func (c cast) doubt(step *scenario.Step) string {
	ch := channelOf(step)
	switch {
	case needsConfirms(step) && !c.confirming[ch]:
		return fmt.Sprintf("%v has no confirm step, so there are no confirms to wait for", ch)
	case needsDeliveries(step) && !c.receiving[ch], step.Expect != nil && step.Expect.Nothing > 0 && !c.receiving[ch] && !c.publishing[ch]:
		return fmt.Sprintf("%v has no consume or get step; check by and channel", ch)
	case step.Settlement() != nil:
		return stranger("consumer", step.Settlement().Consumer, c.consumers)
	case step.Cancel != nil:
		return stranger("consumer", step.Cancel.Consumer, c.consumers)
	case step.Await != nil:
		return c.strangerAmong(step.Await.Events)
	case step.Measure != nil:
		return c.strangerAmong(step.Measure.Events)
	}
	return ""
}

func needsConfirms(step *scenario.Step) bool {
	return step.AwaitConfirms != nil || step.Publish != nil && step.Publish.Window+step.Publish.Batch > 0 ||
		step.Expect != nil && step.Expect.Confirmed != nil
}

func needsDeliveries(step *scenario.Step) bool {
	if settle := step.Settlement(); settle != nil {
		return settle.Tag == 0 && !settle.All
	}
	return step.Expect != nil && step.Expect.Method == nil && (step.Expect.Delivery != nil || step.Expect.HasContent())
}

func (c cast) strangerAmong(events scenario.Events) string {
	if doubt := stranger("actor", events.Actor, c.actors); doubt != "" {
		return doubt
	}
	return stranger("consumer", events.Consumer, c.consumers)
}

func stranger(kind, name string, known map[string]bool) string {
	if name == "" || known[name] {
		return ""
	}
	return fmt.Sprintf("there is no %s %q%s", kind, name, text.Suggest(name, slices.Sorted(maps.Keys(known))))
}
