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

// Died demands exactly this x-death header, latest first, with a timestamp in each entry.
func (m *Message) Died(deaths ...Death) *Message {
	var want, got wire.Array
	for _, death := range deaths {
		want = append(want, death.table())
	}
	entries, _ := wire.Lookup[wire.Array](m.Headers, "x-death")
	timed := true
	for _, entry := range entries {
		if table, ok := entry.(wire.Table); ok {
			_, hasTime := wire.Lookup[wire.Timestamp](table, "time")
			timed = timed && hasTime
			entry = table.Without("time").Sorted()
		}
		got = append(got, entry)
	}
	switch {
	case !slices.EqualFunc(want, got, wire.EqualValues):
		m.fail("x-death", m.Label+" with x-death "+wire.FormatValue(want), "x-death "+wire.FormatValue(got))
	case !timed:
		m.fail("x-death", "a timestamp named time in each entry", "x-death "+wire.FormatValue(entries))
	}
	return m
}

// DiedOnce demands a single death, of a message that was put into the queue through the default exchange.
func (m *Message) DiedOnce(queue, reason string) *Message {
	return m.Died(Death{Queue: queue, Reason: reason, Expiration: m.ch.t.publication(m.Label).Expiration})
}
