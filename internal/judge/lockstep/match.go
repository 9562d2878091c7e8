package lockstep

import (
	"bytes"
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/execute"
)

// stream is a sequence whose order is fixed. A broker may interleave streams as it likes.
type stream struct {
	actor    string
	channel  uint16
	kind     streamKind
	consumer string
	// confirm is the number of a publish: each verdict is a stream of its own.
	confirm uint64
}

type streamKind uint8

const (
	replies streamKind = iota
	deliveries
	cancels
	returns
	confirms
)

func streamOf(seen execute.Seen) stream {
	s := stream{actor: seen.Actor, channel: seen.Channel, consumer: seen.Consumer()}
	switch method := seen.Method.(type) {
	case *wire.BasicDeliver:
		s.kind = deliveries
	case *wire.BasicCancel:
		s.kind = cancels
	case *wire.BasicReturn:
		s.kind = returns
	case *wire.BasicAck:
		s.kind, s.confirm = confirms, method.DeliveryTag
	case *wire.BasicNack:
		s.kind, s.confirm = confirms, method.DeliveryTag
	}
	return s
}

// matcher pairs what the target sends in one beat with what the reference sent.
type matcher struct {
	*comparison
	yield *yield
	// due holds, for each stream, what has not come yet.
	due       map[stream][]execute.Seen
	remaining int
	// interleaved means that several streams take delivery tags in this beat, in an order that is open.
	interleaved bool
	// read is how much of what the target sent has been looked at.
	read  int
	found *difference
}

func (c *comparison) newMatcher(y *yield) *matcher {
	m := &matcher{comparison: c, yield: y, due: map[stream][]execute.Seen{}}
	for _, seen := range y.commands {
		if !m.ignores(seen) {
			key := streamOf(seen)
			m.due[key] = append(m.due[key], seen)
			m.remaining++
		}
	}
	tagged := 0
	for key, due := range m.due {
		if key.kind != returns && due[0].Content != nil {
			tagged++
		}
	}
	m.interleaved = tagged > 1
	return m
}

func (m *matcher) ignores(seen execute.Seen) bool {
	switch seen.Method.(type) {
	case *wire.BasicCancel:
		return !m.features.Has(feature.CancelNotify)
	case *wire.ConnectionBlocked, *wire.ConnectionUnblocked:
		return true
	}
	return false
}

func (m *matcher) complete() bool { return m.remaining == 0 }

// advance looks at what has come since the last call, and returns the first difference so far.
func (m *matcher) advance() *difference {
	for all := m.tested.Seen(); m.read < len(all) && m.found == nil; m.read++ {
		got := all[m.read]
		if m.ignores(got) {
			continue
		}
		key := streamOf(got)
		if due := m.due[key]; len(due) > 0 {
			m.due[key] = due[1:]
			m.remaining--
			m.found = m.compare(due[0], got)
		} else {
			m.found = m.extra(got)
		}
	}
	return m.found
}

// rootCause prefers an unwanted end of a connection to the difference found first. What a dying connection gives
// back can reach another one before its own close arrives.
func (m *matcher) rootCause() *difference {
	const closeTakes = 20 * time.Millisecond
	if m.found.what != "extra-deliver" {
		return m.found
	}
	unwanted := func(seen execute.Seen) bool {
		_, isClose := seen.Method.(*wire.ConnectionClose)
		return isClose && len(m.due[streamOf(seen)]) == 0
	}
	at := -1
	if m.tested.Until(time.Duration(m.options.Patience)*closeTakes, func() bool {
		at = slices.IndexFunc(m.tested.Seen()[m.read:], unwanted)
		return at >= 0
	}) {
		return m.extra(m.tested.Seen()[m.read+at])
	}
	return m.found
}

// firstDue returns the first command that has not come.
func (m *matcher) firstDue() (execute.Seen, bool) {
	for _, seen := range m.yield.commands {
		if due := m.due[streamOf(seen)]; len(due) > 0 {
			return due[0], true
		}
	}
	return execute.Seen{}, false
}

func (m *matcher) missing() *difference {
	want, _ := m.firstDue()
	return &difference{what: "missing-" + kindOf(want.Method), want: line(m.reference, want), got: "nothing"}
}

func (m *matcher) extra(got execute.Seen) *difference {
	d := &difference{what: "extra-" + kindOf(got.Method), want: "nothing more", got: line(m.tested, got), event: got.Event}
	if want, ok := m.firstDue(); ok {
		d.want = line(m.reference, want)
	}
	if isClose(got.Method) {
		d.what = kindOf(got.Method)
	}
	return d
}

// compare returns the difference between two commands of one stream, if the comparison cannot go on after it.
func (m *matcher) compare(want, got execute.Seen) *difference {
	wanted, gotten := m.reference.Restore(want), m.tested.Restore(got)
	d := m.differs(wanted, gotten)
	if d == nil {
		return nil
	}
	if d.want, d.got, d.event = line(m.reference, want), line(m.tested, got), got.Event; d.inContent {
		d.want, d.got = d.want+apart(wanted.Content, gotten.Content), d.got+apart(gotten.Content, wanted.Content)
	}
	if m.clock.check(m.tested.History().Events[got.Event].At); d.blemish && (!m.clock.strayed || d.certain) {
		m.noteBlemish(m.yield, d)
		return nil
	}
	return d
}

func (m *matcher) differs(want, got wire.Command) *difference {
	switch {
	case kindOf(want.Method) != kindOf(got.Method) && isClose(got.Method):
		return &difference{what: kindOf(got.Method), blemish: want.Method != nil && got.Method != nil && want.Method.ID() == got.Method.ID()}
	case kindOf(want.Method) != kindOf(got.Method):
		return &difference{what: kindOf(got.Method) + "-for-" + kindOf(want.Method)}
	case want.Method == nil:
		return nil
	case want.Method.ID() != got.Method.ID():
		return &difference{what: kindOf(got.Method) + "-of-another-class"}
	case want.Content != nil && scenario.Identity(want.Content) != scenario.Identity(got.Content):
		return &difference{what: "wrong-message", messages: []string{scenario.Identity(want.Content), scenario.Identity(got.Content)}}
	case want.Content != nil && !bytes.Equal(want.Content.Body, got.Content.Body):
		return &difference{what: "body", inContent: true, blemish: true, certain: true}
	}
	var open []string
	exact := m.level.Includes(feature.LevelRabbitMQ)
	if (m.interleaved || !exact) && want.Content != nil {
		open = append(open, "delivery-tag")
	}
	if m.restarted && !execute.Redelivered(want.Method) {
		open = append(open, "redelivered")
	}
	if name := execute.DifferentArgument(want.Method, got.Method, open...); name != "" {
		d := &difference{what: name, blemish: name != "delivery-tag"}
		if want.Content != nil && (name == "exchange" || name == "routing-key") {
			d.altered = scenario.Identity(want.Content)
		}
		return d
	}
	if want.Content == nil {
		return nil
	}
	wanted, gotten := want.Content.Properties, got.Content.Properties
	if !exact {
		// Nothing promises the width of a count, or that a broker adds no header. The properties check a publisher's own.
		wanted.Headers, gotten.Headers = wanted.Headers.Widened(), gotten.Headers.Widened()
	}
	if name := execute.DifferentProperty(&wanted, &gotten, exact); name != "" {
		return &difference{what: name, inContent: true, blemish: true, altered: scenario.Identity(want.Content)}
	}
	return nil
}
