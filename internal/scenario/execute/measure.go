package execute

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario"
)

// happening is an event that a script can count.
type happening struct {
	kind                  scenario.EventKind
	at                    time.Duration
	actor, consumer, body string
}

func (s *script) count(kind scenario.EventKind, at time.Duration, ch *channel, c *consumer, content *wire.Content) {
	if s == nil || !s.counting {
		return
	}
	h := happening{kind: kind, at: at, actor: ch.actor.name}
	if c != nil {
		h.consumer = c.name
	}
	if content != nil {
		h.body = scenario.Identity(content)
	}
	if _, known := s.publishedAt[h.body]; kind == scenario.Publishes && !known {
		s.publishedAt[h.body] = at
	}
	s.happenings = append(s.happenings, h)
}

func (h *happening) among(events *scenario.Events) bool {
	fits := func(want, got string) bool { return want == "" || want == got }
	return h.kind == cmp.Or(events.Of, scenario.Deliveries) &&
		fits(events.Actor, h.actor) && fits(events.Consumer, h.consumer) && fits(events.Body, h.body)
}

func (m *Machine) awaitEvents(beat Beat) {
	await, s := beat.Step.Await, m.script
	want, count, next := max(await.Count, 1), 0, 0
	for count < want {
		deadline := m.replyDeadline() + s.horizon + m.longestWork()
		if await.Within > 0 {
			deadline = m.Now() + m.scaled(await.Within)
		}
		before := count
		progressed := m.until(deadline, func() bool {
			for next = min(next, len(s.happenings)); next < len(s.happenings); next++ {
				if s.happenings[next].among(&await.Events) {
					count++
				}
			}
			return count > before
		})
		if !progressed {
			kind := cmp.Or(await.Events.Of, scenario.Deliveries)
			m.refuseUnexpectedClose()
			m.Fail(Failure{Step: beat.Number, Timing: true, Failure: check.Failure{
				Check: "await/" + string(kind), Message: fmt.Sprintf("step %d waited in vain", beat.Number),
				Want: fmt.Sprintf("%d %s", want, kind), Got: fmt.Sprintf("%d %s", count, kind),
			}})
			return
		}
	}
}

func (m *Machine) longestWork() (longest time.Duration) {
	for _, a := range m.roster {
		for _, ch := range a.channels {
			for _, c := range ch.consumers {
				if c.habits != nil {
					longest = max(longest, m.scaled(c.habits.Work))
				}
			}
		}
	}
	return longest
}

func (m *Machine) measure(beat Beat) {
	measure := beat.Step.Measure
	value, unit, ok := m.script.figure(measure, float64(m.options.Scale))
	got := "nothing to measure"
	if ok {
		got = strconv.FormatFloat(math.Round(value*10)/10, 'f', -1, 64) + unit
	}
	m.result.Figures = append(m.result.Figures, check.Figure{Name: measure.Name, Value: got})
	want := "some events"
	switch {
	case !ok:
	case measure.AtLeast != nil && value < *measure.AtLeast:
		want = fmt.Sprintf("at least %v%s", *measure.AtLeast, unit)
	case measure.AtMost != nil && value > *measure.AtMost:
		want = fmt.Sprintf("at most %v%s", *measure.AtMost, unit)
	default:
		return
	}
	m.Fail(Failure{Step: beat.Number, Timing: true, Failure: check.Failure{
		Check: "figure-in-bounds", Message: fmt.Sprintf("step %d measured %q", beat.Number, measure.Name), Want: want, Got: got,
	}})
}

// figure gives a measure's value as it would be at scale 1, and false if there are too few events for it.
func (s *script) figure(measure *scenario.Measure, scale float64) (value float64, unit string, ok bool) {
	events := measure.Events
	if measure.What == scenario.Position {
		events.Body = ""
	}
	picked := slices.DeleteFunc(slices.Clone(s.happenings), func(h happening) bool { return !h.among(&events) })
	if cmp.Or(measure.What, scenario.Count) == scenario.Count {
		return float64(len(picked)), "", true
	}
	if len(picked) == 0 {
		return 0, "", false
	}
	milliseconds := func(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) / scale }
	first, last := picked[0].at, picked[len(picked)-1].at
	switch measure.What {
	case scenario.Rate:
		return float64(len(picked)-1) * 1000 / milliseconds(last-first), " msg/s", last > first
	case scenario.Elapsed:
		return milliseconds(last - s.mark), " ms", true
	case scenario.Delay:
		publishedAt, known := s.publishedAt[events.Body]
		return milliseconds(first - publishedAt), " ms", known
	}
	at := slices.IndexFunc(picked, func(h happening) bool { return h.body == measure.Events.Body })
	return float64(at + 1), "", at >= 0
}
