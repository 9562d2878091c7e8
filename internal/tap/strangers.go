package tap

import (
	"cmp"
	"maps"
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

// strangersActor publishes the messages that were delivered through the proxy, but not published through it.
// It has the connection number 0.
const strangersActor = "elsewhere"

// origins finds the publish behind each delivery.
type origins struct {
	bodies    map[string]bool
	published map[message][]*entry
	// fetched counts a message's first deliveries from a queue.
	fetched map[queued]int
	// fed has, for each queue, the publishes of its first deliveries, in the order of those.
	fed       map[string][]*entry
	strangers int
}

// message is what a publish and its delivery have in common, unless it was dead-lettered.
type message struct{ exchange, key, body string }

type queued struct {
	message
	queue string
}

func newOrigins() origins {
	return origins{bodies: map[string]bool{}, published: map[message][]*entry{}, fetched: map[queued]int{}, fed: map[string][]*entry{}}
}

func (o *origins) publish(method *wire.BasicPublish, content *wire.Content, e *entry) {
	m := message{method.Exchange, method.RoutingKey, string(content.Body)}
	o.bodies[m.body], o.published[m] = true, append(o.published[m], e)
}

// explain adds a publish for a delivery that the capture has none for, and reports whether it did.
func (c *converter) explain(content *wire.Content, source string, publish *wire.BasicPublish, redelivered bool) (added bool) {
	o, m := &c.origins, message{publish.Exchange, publish.RoutingKey, string(content.Body)}
	if _, died := content.Headers.Get("x-death"); (redelivered || died) && o.bodies[m.body] {
		return false
	}
	nth := o.fetched[queued{m, source}]
	o.fetched[queued{m, source}]++
	if added = nth == len(o.published[m]); added {
		if redelivered {
			c.script.note("a message from before the capture came as redelivered, which it will not in a replay")
		}
		o.strangers++
		o.publish(publish, content, c.add(lane{channel: 1}, c.stepFor(wire.Command{Method: publish, Content: content})))
	}
	o.fed[source] = append(o.fed[source], o.published[m][nth])
	return added
}

// backdateStrangers moves each stranger's publish ahead of those that its queue delivered after it, and connects
// their actor before the first.
func (c *converter) backdateStrangers() {
	if c.origins.strangers == 0 {
		return
	}
	entries := c.script.entries
	for i, e := range entries {
		e.serial = i
	}
	for _, queue := range slices.Sorted(maps.Keys(c.origins.fed)) {
		var earliest *entry
		for _, e := range slices.Backward(c.origins.fed[queue]) {
			if earliest == nil || e.serial < earliest.serial {
				earliest = e
			} else if e.isStrangers() {
				e.serial, e.seen, e.step.At = earliest.serial, earliest.seen, earliest.step.At
			}
		}
	}
	slices.SortStableFunc(entries, func(a, b *entry) int { return cmp.Or(a.serial-b.serial, a.lane.conn-b.lane.conn) })
	first := slices.IndexFunc(entries, (*entry).isStrangers)
	opening := func(at lane, step scenario.Step) *entry {
		step.By, step.At = strangersActor, entries[first].step.At
		return &entry{step: step, lane: at, seen: entries[first].seen}
	}
	c.script.entries = slices.Insert(entries, first,
		opening(lane{}, scenario.Step{Connect: &scenario.Connect{}}), opening(lane{channel: 1}, scenario.Step{OpenChannel: &scenario.Plain{}}))
}

func (e *entry) isStrangers() bool { return e.lane.conn == 0 }
