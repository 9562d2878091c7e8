package planted_test

import (
	"strconv"

	"github.com/conform/conform/internal/amqp/wire"
)

// misreadExpiration changes a message's TTL. A negative result means none.
func misreadExpiration(change func(h *hop, queue wire.Table, millis int) int) hook {
	return misreadProperties(func(h *hop, m *wire.BasicPublish, p *wire.Properties) {
		if millis, err := strconv.Atoi(p.Expiration); err == nil && millis >= 0 {
			millis = change(h, h.broker.arguments(m.RoutingKey), millis)
			p.Expiration = when(millis < 0, "", strconv.Itoa(millis))
		}
	})
}

var ttlBugs = []bug{
	always("ttl/queue-ttl-ends-early", misreadArgument("x-message-ttl", func(n int64) int64 { return n * 3 / 4 })),
	always("ttl/message-ttl-ends-late", misreadExpiration(func(_ *hop, _ wire.Table, n int) int { return n * 3 })),
	sometimes("ttl/queue-ttl-overrides-a-shorter-one", misreadExpiration(func(_ *hop, queue wire.Table, n int) int { return when(has(queue, "x-message-ttl"), -1, n) })),
	sometimes("ttl/zero-means-none", misreadExpiration(func(_ *hop, _ wire.Table, n int) int { return when(n == 0, -1, n) })),
	sometimes("ttl/persistent-messages-never-expire", misreadExpiration(func(h *hop, _ wire.Table, n int) int { return when(h.Content.DeliveryMode == wire.Persistent, -1, n) })),
	sometimes("ttl/none-on-a-priority-queue", ignoreArgument("x-message-ttl", "x-max-priority")),
	sometimes("ttl/none-beside-a-length-limit", ignoreArgument("x-message-ttl", "x-max-length")),
	always("ttl/queue-never-expires", misreadArgument("x-expires", func(n int64) int64 { return n * 10000 })),
}

var priorityBugs = []bug{
	always("priority/top-two-levels-merge", misreadArgument("x-max-priority", func(n int64) int64 { return when(n > 1 && n <= 255, n-1, n) })),
	sometimes("priority/at-most-ten-levels", misreadArgument("x-max-priority", func(n int64) int64 { return when(n <= 255, min(n, 10), n) })),
	sometimes("priority/excess-counts-as-0", misreadProperties(func(h *hop, m *wire.BasicPublish, p *wire.Properties) {
		if most, ok := h.broker.arguments(m.RoutingKey).Int("x-max-priority"); ok && int64(p.Priority) > most {
			p.Priority = 0
		}
	})),
	sometimes("priority/excess-is-delivered-capped", onDelivery(func(h *hop, d *delivery) {
		if most, ok := h.broker.arguments(d.queue).Int("x-max-priority"); ok && int64(h.Content.Priority) > most {
			h.Content.Priority = uint8(most)
		}
	})),
	sometimes("priority/missing-counts-as-1", misreadProperties(func(_ *hop, _ *wire.BasicPublish, p *wire.Properties) {
		p.Priority = when(p.Has(wire.FlagPriority), p.Priority, 1)
	})),
	sometimes("priority/ignored-beside-an-expiration", misreadProperties(func(_ *hop, _ *wire.BasicPublish, p *wire.Properties) {
		p.Priority = when(p.Expiration != "", 0, p.Priority)
	})),
	sometimes("priority/ignored-on-a-quorum-queue", misreadProperties(func(h *hop, m *wire.BasicPublish, p *wire.Properties) {
		kind, _ := wire.Lookup[string](h.broker.arguments(m.RoutingKey), "x-queue-type")
		p.Priority = when(kind == "quorum", 0, p.Priority)
	})),
	sometimes("priority/ignored-beside-a-length-limit", ignoreArgument("x-max-priority", "x-max-length")),
	sometimes("priority/negative-consumer-priority-is-0", request(func(_ *hop, m *wire.BasicConsume) {
		if n, _ := m.Arguments.Int("x-priority"); n < 0 {
			m.Arguments = m.Arguments.Without("x-priority")
		}
	})),
}
