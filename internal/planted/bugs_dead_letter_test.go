package planted_test

import (
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
)

// onDeaths sees the x-death array of each delivered dead letter, and may change it in place.
func onDeaths(change func(*hop, wire.Array)) hook {
	return onDelivery(func(h *hop, _ *delivery) {
		if deaths, _ := wire.Lookup[wire.Array](h.Content.Headers, "x-death"); len(deaths) > 0 {
			change(h, deaths)
		}
	})
}

func onDeath(change func(wire.Table) wire.Table) hook {
	return onDeaths(func(_ *hop, deaths wire.Array) {
		for i, item := range deaths {
			if death, ok := item.(wire.Table); ok {
				deaths[i] = change(death)
			}
		}
	})
}

func onDeathCount(change func(int64) any) hook {
	return onDeath(func(death wire.Table) wire.Table {
		count, _ := death.Int("count")
		return death.With("count", change(count))
	})
}

var deadLetterBugs = []bug{
	sometimes("dead-letter/count-stops-at-2", onDeathCount(func(n int64) any { return min(n, 2) })),
	always("dead-letter/count-is-32-bits", onDeathCount(func(n int64) any { return int32(n) })),
	sometimes("dead-letter/deaths-are-oldest-first", onDeaths(func(_ *hop, deaths wire.Array) { slices.Reverse(deaths) })),
	sometimes("dead-letter/third-death-is-forgotten", onDeaths(func(h *hop, deaths wire.Array) {
		h.Content.Headers = h.Content.Headers.With("x-death", deaths[:min(len(deaths), 2)])
	})),
	sometimes("dead-letter/first-death-follows-the-last", onDeaths(func(h *hop, _ wire.Array) {
		last, _ := h.Content.Headers.Get("x-last-death-queue")
		h.Content.Headers = h.Content.Headers.With("x-first-death-queue", last)
	})),
	sometimes("dead-letter/original-expiration-is-missing", onDeath(func(death wire.Table) wire.Table { return death.Without("original-expiration") })),
	sometimes("dead-letter/expiration-stays", onDeaths(func(h *hop, deaths wire.Array) {
		death, _ := deaths[0].(wire.Table)
		h.Content.Expiration, _ = wire.Lookup[string](death, "original-expiration")
	})),
	sometimes("dead-letter/overflow-is-called-expired", onDeath(func(death wire.Table) wire.Table {
		reason, _ := wire.Lookup[string](death, "reason")
		return death.With("reason", when(reason == "maxlen", "expired", reason))
	})),
	sometimes("dead-letter/cc-keys-are-not-recorded", onDeath(func(death wire.Table) wire.Table {
		keys, _ := wire.Lookup[wire.Array](death, "routing-keys")
		return death.With("routing-keys", keys[:min(len(keys), 1)])
	})),
	sometimes("dead-letter/priority-is-lost", onDeaths(func(h *hop, _ wire.Array) { h.Content.Priority = 0 })),
	always("dead-letter/routing-key-is-ignored", ignoreArgument("x-dead-letter-routing-key", "x-dead-letter-exchange")),
	sometimes("dead-letter/none-from-a-priority-queue", ignoreArgument("x-dead-letter-exchange", "x-max-priority"), ignoreArgument("x-dead-letter-routing-key", "x-max-priority")),
	sometimes("dead-letter/none-after-a-redelivery", loseWhere(false, func(d *delivery) bool { return *d.redelivered })),
	sometimes("dead-letter/none-after-a-get", loseWhere(false, func(d *delivery) bool { return d.consumer == "" })),
	sometimes("dead-letter/only-the-last-of-a-batch", onSettle(func(h *hop, s settlement) {
		if n := len(s.covered); !s.ack && !s.requeue && n > 1 {
			h.first(&wire.BasicAck{DeliveryTag: s.covered[n-2].tag, Multiple: true})
		}
	})),
	sometimes("dead-letter/batch-is-reversed", onSettle(func(h *hop, s settlement) {
		if !s.ack && !s.requeue && len(s.covered) > 2 {
			slices.Reverse(s.covered)
			h.settleEach(s.covered, func(_ int, tag uint64) wire.Method { return s.single(tag) })
		}
	})),
	sometimes("dead-letter/delivery-limit-is-one-short", misreadArgument("x-delivery-limit", func(n int64) int64 { return when(n > 1, n-1, n) })),
	sometimes("dead-letter/delivery-count-stops-at-1", onDelivery(func(h *hop, _ *delivery) {
		if n, _ := h.Content.Headers.Int("x-delivery-count"); n > 1 {
			h.Content.Headers = h.Content.Headers.With("x-delivery-count", 1)
		}
	})),
}
