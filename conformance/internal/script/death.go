package script

import (
	"cmp"
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
)

// Death is an expected entry of the x-death header. A zero Count stands for 1, and nil Keys for the queue's name.
type Death struct {
	Queue, Reason, Exchange string
	Count                   int
	Keys                    []string
	Expiration              string
}

func (d Death) table() wire.Table {
	if d.Keys == nil {
		d.Keys = []string{d.Queue}
	}
	var keys wire.Array
	for _, key := range d.Keys {
		keys = append(keys, key)
	}
	table := wire.NewTable("count", cmp.Or(d.Count, 1), "exchange", d.Exchange, "queue", d.Queue, "reason", d.Reason, "routing-keys", keys)
	if d.Expiration != "" {
		table = table.With("original-expiration", d.Expiration)
	}
	return table.Sorted()
}

// deathFields are those of an entry that say what happened.
var deathFields = []string{"count", "exchange", "original-expiration", "queue", "reason", "routing-keys"}

// Died demands exactly this x-death header, latest first, with a timestamp in each entry. Unless the run is strict,
// a count may have any width and an entry further fields.
func (m *Message) Died(deaths ...Death) *Message {
	var want, got wire.Array
	for _, death := range deaths {
		want = append(want, death.table())
	}
	entries, _ := wire.Lookup[wire.Array](m.Headers, "x-death")
	for _, entry := range entries {
		if table, ok := entry.(wire.Table); ok {
			entry = m.deathRecord(table)
		}
		got = append(got, entry)
	}
	if !slices.EqualFunc(want, got, wire.EqualValues) {
		m.notice("x-death", m.Label+" with x-death "+wire.FormatValue(want), "x-death "+wire.FormatValue(got))
	}
	return m
}

// deathRecord checks the types in an entry, and returns what is left to compare.
func (m *Message) deathRecord(entry wire.Table) wire.Table {
	if _, timed := wire.Lookup[wire.Timestamp](entry, "time"); !timed {
		m.notice("x-death-time", "a timestamp named time in each entry of x-death", entry.String()).FormerCheck = "x-death"
	}
	count, counted := entry.Get("count")
	if !wire.EqualValues(count, wire.Widened(count)) && m.ch.t.Strict {
		m.notice("x-death-count-type", "a 64-bit count in x-death", "count="+wire.FormatValue(count)).FormerCheck = "x-death"
	}
	if counted {
		entry = entry.With("count", wire.Widened(count))
	}
	return slices.DeleteFunc(entry.Without("time").Sorted(), func(field wire.Field) bool {
		return !m.ch.t.Strict && !slices.Contains(deathFields, field.Key)
	})
}

// DiedOnce demands a single death, of a message that was put into the queue through the default exchange.
func (m *Message) DiedOnce(queue, reason string) *Message {
	return m.Died(Death{Queue: queue, Reason: reason, Expiration: m.ch.t.publication(m.Label).Expiration})
}
