package execute

import (
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

type verdict uint8

const (
	pending verdict = iota
	acked
	nacked
)

func (v verdict) method(tag uint64) wire.Method {
	if v == nacked {
		return &wire.BasicNack{DeliveryTag: tag}
	}
	return &wire.BasicAck{DeliveryTag: tag}
}

type published struct {
	content *wire.Content
	verdict verdict
	// claimed means that an expectation has dealt with it.
	claimed bool
	event   int
}

// confirms tracks a channel's publishes in confirm mode. It outlasts a close, until the channel opens again.
type confirms struct {
	active bool
	// publishes holds the one with tag n at n-1. None before oldest is pending, or before unclaimed unclaimed.
	publishes         []published
	oldest, unclaimed int
	outstanding       int
}

func (c *confirms) publish(content *wire.Content) {
	if c.active {
		c.publishes = append(c.publishes, published{content: content})
		c.outstanding++
	}
}

func (m *Machine) confirmed(ch *channel, seen Seen, tag uint64, multiple bool, v verdict) {
	c := &ch.confirms
	count := uint64(len(c.publishes))
	if multiple && tag == 0 {
		tag = count
	}
	before := c.outstanding
	if tag >= 1 && tag <= count {
		from := int(tag) - 1
		if multiple {
			from = c.oldest
		}
		for at := from; at < int(tag); at++ {
			m.resolve(ch, at, v, seen)
		}
	}
	for c.oldest < len(c.publishes) && c.publishes[c.oldest].verdict != pending {
		c.oldest++
	}
	if c.outstanding == before && m.options.Watch {
		m.seen = append(m.seen, seen)
	}
}

func (m *Machine) resolve(ch *channel, at int, v verdict, seen Seen) {
	p := &ch.confirms.publishes[at]
	if p.verdict != pending {
		return
	}
	p.verdict, p.event = v, seen.Event
	ch.confirms.outstanding--
	m.script.count(scenario.Confirms, seen.at, ch, nil, p.content)
	if m.options.Watch {
		seen.Method = v.method(uint64(at + 1))
		m.seen = append(m.seen, seen)
	}
}

// awaitConfirms waits until fewer than limit publishes are outstanding, for as long as confirms keep coming.
func (m *Machine) awaitConfirms(ch *channel, limit int) {
	c := &ch.confirms
	for c.active && c.outstanding >= limit && !m.halted {
		before := c.outstanding
		oldest := wire.Command{Channel: ch.number, Method: &wire.BasicPublish{}, Content: c.publishes[c.oldest].content}
		m.awaitAnswer(ch.actor, oldest, func() bool { return !c.active || c.outstanding < before })
	}
}
