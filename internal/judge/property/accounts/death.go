package accounts

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property/routing"
)

// Death is one entry of x-death. A message's entries have the latest first.
type Death struct {
	Queue, Reason string
	Count         int64
	// First is the copy that first died this way, whose exchange and keys the entry keeps.
	First *Copy
}

// died returns the entries of the copy's dead letters.
func (c *Copy) died(cause Cause) []Death {
	deaths := append(make([]Death, 0, len(c.Deaths)+1), Death{c.Queue.Name, cause.Reason(), 1, c})
	for _, earlier := range c.Deaths {
		if earlier.Queue == c.Queue.Name && earlier.Reason == cause.Reason() {
			deaths[0].Count, deaths[0].First = earlier.Count+1, earlier.First
		} else {
			deaths = append(deaths, earlier)
		}
	}
	return deaths
}

// Loops reports whether the message died in the queue, and no client has rejected it since.
func Loops(deaths []Death, queue string) bool {
	for _, death := range deaths {
		if death.Reason == Rejected.Reason() {
			return false
		}
		if death.Queue == queue {
			return true
		}
	}
	return false
}

// AppendDeaths reads the queues, reasons and counts of an x-death header, as far as it has the right form.
func AppendDeaths(deaths []Death, headers wire.Table) []Death {
	entries, _ := wire.Lookup[wire.Array](headers, "x-death")
	for _, entry := range entries {
		table, _ := entry.(wire.Table)
		var death Death
		death.Queue, _ = wire.Lookup[string](table, "queue")
		death.Reason, _ = wire.Lookup[string](table, "reason")
		death.Count, _ = table.Int("count")
		deaths = append(deaths, death)
	}
	return deaths
}

// FormatDeaths gives the entries on one line.
func FormatDeaths(deaths []Death) string {
	if len(deaths) == 0 {
		return "no x-death"
	}
	parts := make([]string, len(deaths))
	for i, death := range deaths {
		parts[i] = fmt.Sprintf("%s in %q count %d", death.Reason, death.Queue, death.Count)
	}
	return "x-death [" + strings.Join(parts, ", ") + "]"
}

// lineage tells the copies of one message apart: by their queue, and the way that they came.
func lineage(queue *routing.Queue, deaths []Death) uint64 {
	const spread = 0x9E3779B97F4A7C15
	hash := uint64(queue.Index)
	for _, death := range deaths {
		hash = (hash*spread ^ xxhash.Sum64String(death.Queue)) * spread
		hash = (hash^xxhash.Sum64String(death.Reason))*spread + uint64(death.Count)
	}
	return hash
}

// senderKeys returns the routing keys in a CC or BCC header.
func senderKeys(headers wire.Table, name string) (keys []string) {
	values, _ := wire.Lookup[wire.Array](headers, name)
	for _, value := range values {
		if key, isText := value.(string); isText {
			keys = append(keys, key)
		}
	}
	return keys
}

// deadLetterEnvelope returns how the copy's dead letters are routed.
func (c *Copy) deadLetterEnvelope() routing.Envelope {
	envelope := routing.Envelope{Exchange: *c.Queue.DeadLetter, Keys: c.Envelope.Keys, Headers: c.Envelope.Headers}
	if key := c.Queue.DeadLetterKey; key != nil {
		envelope.Keys = []string{*key}
	}
	return envelope
}

// RecordedKeys returns the routing keys that x-death shows for the copy, which leave out those of BCC.
func (c *Copy) RecordedKeys() []string {
	keys := c.Envelope.Keys
	for _, blind := range senderKeys(c.Envelope.Headers, "BCC") {
		if at := slices.Index(keys, blind); at >= 0 {
			keys = slices.Delete(slices.Clone(keys), at, at+1)
		}
	}
	return keys
}
