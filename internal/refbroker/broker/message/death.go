package message

import (
	"bytes"
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
)

// The reasons for which a message dies, as x-death spells them.
const (
	Rejected      = "rejected"
	Expired       = "expired"
	MaxLength     = "maxlen"
	DeliveryLimit = "delivery_limit"
)

const deathsHeader = "x-death"

// Death is one occasion of dead-lettering.
type Death struct {
	Queue, Reason string
	At            time.Time
	To            argument.DeadLetters
	// Failures is the count of failed deliveries to take along.
	Failures int32
}

// death is one entry of x-death. A repeat changes nothing but its count.
type death struct {
	queue, reason, exchange, expiration string
	keys                                wire.Array
	count                               int64
	at                                  wire.Timestamp
}

// Copies is shared by all letters that stem from one first death, or from one rejection.
type Copies struct {
	// Count leaves out the first queue that each letter goes to.
	Count int
	// GivenUp means that there are too many to follow.
	GivenUp bool
	reached map[string]bool
}

// Reach notes that a copy goes to the queue, and reports whether it is the first to be noted there.
func (c *Copies) Reach(queue string) bool {
	if c.reached == nil {
		c.reached = map[string]bool{}
	}
	first := !c.reached[queue]
	c.reached[queue] = true
	return first
}

// Copies is nil for a message that has not died.
func (m *Message) Copies() *Copies {
	if m.past == nil {
		return nil
	}
	return m.past.copies
}

// DeadLetter returns the message as it leaves a queue in which it died, and the headers by which it is routed.
func (b *Builder) DeadLetter(m *Message, d Death) (*Message, wire.Table) {
	letter, known := *m, past{}
	if m.past != nil {
		known = *m.past
	}
	p := wire.Properties{Headers: known.headers}
	if !b.Sketches {
		p = m.Decode()
	}
	known.deaths, known.failures = m.deathsAfter(d, p.Expiration), d.Failures
	if known.copies == nil || d.Reason == Rejected {
		known.copies = new(Copies)
	}
	if !b.Sketches {
		p.Headers, p.Expiration = m.headersAfter(d, p.Headers, &known), ""
		letter.Properties = bytes.Clone(b.encode(&p))
	}
	known.hasDied = true
	if d.To.HasKey {
		letter.Key, known.extraKeys = d.To.Key[:min(len(d.To.Key), wire.MaxShortString)], nil
	}
	letter.Exchange, letter.TTL, letter.Holders, letter.past = d.To.Exchange, argument.Never, 0, &known
	if !known.claimsDeaths {
		// RabbitMQ makes this header only for a consumer.
		return &letter, p.Headers.Without(deathsHeader)
	}
	return &letter, p.Headers
}

func (m *Message) headersAfter(d Death, headers wire.Table, known *past) wire.Table {
	exchange, queue, reason := any(m.Exchange), any(d.Queue), any(d.Reason)
	headers = set(slices.Grow(headers, 7), deathsHeader, formatDeaths(known.deaths))
	if !known.hasDied {
		headers = set(set(set(headers, "x-first-death-exchange", exchange), "x-first-death-queue", queue), "x-first-death-reason", reason)
	}
	return set(set(set(headers, "x-last-death-exchange", exchange), "x-last-death-queue", queue), "x-last-death-reason", reason)
}

// deathsAfter returns a new list, with the latest death first.
func (m *Message) deathsAfter(d Death, expiration string) []death {
	var earlier []death
	if m.past != nil {
		earlier = m.past.deaths
	}
	deaths := make([]death, 1, len(earlier)+1)
	repeated := false
	for _, old := range earlier {
		if !repeated && old.queue == d.Queue && old.reason == d.Reason {
			deaths[0], repeated = old, true
		} else {
			deaths = append(deaths, old)
		}
	}
	if !repeated {
		deaths[0] = death{
			queue: d.Queue, reason: d.Reason, exchange: m.Exchange, expiration: expiration,
			keys: m.visibleKeys(), at: wire.Timestamp(d.At.Unix()),
		}
	}
	deaths[0].count++
	return deaths
}

func (m *Message) visibleKeys() (visible wire.Array) {
	if m.past == nil {
		return wire.Array{m.Key}
	}
	// Each blind key hides one equal key, the first.
	hidden := map[string]int{}
	for _, key := range m.past.blindKeys {
		hidden[key]++
	}
	for _, key := range m.AppendKeys(nil) {
		if hidden[key] > 0 {
			hidden[key]--
		} else {
			visible = append(visible, key)
		}
	}
	return visible
}

// WouldLoop reports whether the dead letter has died in the queue before, with no rejection then or since.
func (m *Message) WouldLoop(queue string) bool {
	for i := range m.past.deaths {
		switch d := &m.past.deaths[i]; {
		case d.reason == Rejected:
			return false
		case d.queue == queue:
			return true
		}
	}
	return false
}

func formatDeaths(deaths []death) wire.Array {
	array := make(wire.Array, len(deaths))
	for i, d := range deaths {
		entry := make(wire.Table, 0, 7)
		if d.expiration != "" {
			entry = append(entry, wire.Field{Key: "original-expiration", Value: d.expiration})
		}
		array[i] = append(entry,
			wire.Field{Key: "count", Value: d.count}, wire.Field{Key: "reason", Value: d.reason},
			wire.Field{Key: "queue", Value: d.queue}, wire.Field{Key: "time", Value: d.at},
			wire.Field{Key: "exchange", Value: d.exchange}, wire.Field{Key: "routing-keys", Value: d.keys})
	}
	return array
}

// parseDeaths reads the entries that are complete.
func parseDeaths(array wire.Array) (deaths []death) {
	for _, item := range array {
		entry, _ := item.(wire.Table)
		var d death
		var has [6]bool
		d.queue, has[0] = wire.Lookup[string](entry, "queue")
		d.reason, has[1] = wire.Lookup[string](entry, "reason")
		d.exchange, has[2] = wire.Lookup[string](entry, "exchange")
		d.keys, has[3] = wire.Lookup[wire.Array](entry, "routing-keys")
		d.count, has[4] = entry.Int("count")
		if d.at, has[5] = wire.Lookup[wire.Timestamp](entry, "time"); !has[5] {
			seconds, ok := entry.Int("time")
			d.at, has[5] = wire.Timestamp(seconds), ok
		}
		d.expiration, _ = wire.Lookup[string](entry, "original-expiration")
		if !slices.Contains(has[:], false) {
			deaths = append(deaths, d)
		}
	}
	return deaths
}
