package planted_test

import (
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/wire"
)

// onTopicWord rewrites each word of each topic binding. inner means that words stand on both sides.
func onTopicWord(change func(word string, inner, last bool) string) hook {
	return onBinding("topic", func(key *string, _ *wire.Table) {
		words := strings.Split(*key, ".")
		for i, word := range words {
			words[i] = change(word, i > 0 && i < len(words)-1, i == len(words)-1)
		}
		*key = strings.Join(words, ".")
	})
}

func misreadMatch(given, taken string) hook {
	return onBinding("headers", func(_ *string, args *wire.Table) {
		if match, _ := wire.Lookup[string](*args, "x-match"); match == given {
			*args = args.With("x-match", taken)
		}
	})
}

func when[T any](condition bool, then, otherwise T) T {
	if condition {
		return then
	}
	return otherwise
}

func rebind(h *hop, stale func(wire.QueueBind) bool) {
	for _, binding := range h.broker.bindings {
		if stale(binding) {
			h.aside(&binding, nil)
		}
	}
}

var routingBugs = []bug{
	always("routing/hash-needs-a-word", onTopicWord(func(word string, _, _ bool) string { return when(word == "#", "*.#", word) })),
	sometimes("routing/inner-hash-is-one-word", onTopicWord(func(word string, inner, _ bool) string { return when(word == "#" && inner, "*", word) })),
	sometimes("routing/last-star-is-greedy", onTopicWord(func(word string, _, last bool) string { return when(word == "*" && last, "*.#", word) })),
	sometimes("routing/empty-words-collapse", onBinding("topic", func(key *string, _ *wire.Table) { *key = strings.ReplaceAll(*key, "..", ".") })),
	sometimes("routing/direct-binding-is-lowercased", onBinding("direct", func(key *string, _ *wire.Table) { *key = strings.ToLower(*key) })),
	always("routing/match-any-is-all", misreadMatch("any", "all")),
	sometimes("routing/all-with-x-skips-x-keys", misreadMatch("all-with-x", "all")),
	sometimes("routing/third-header-is-not-compared", onBinding("headers", func(_ *string, args *wire.Table) {
		if keys := args.Without("x-match"); len(keys) > 2 {
			*args = args.Without(keys[2].Key)
		}
	})),
	sometimes("routing/unbind-with-arguments-misses", request(func(_ *hop, m *wire.QueueUnbind) { m.Arguments = nil })),
	sometimes("routing/unbind-removes-every-key", request(func(h *hop, m *wire.QueueUnbind) {
		for _, b := range h.broker.bindings {
			if b.Queue == m.Queue && b.Exchange == m.Exchange {
				h.aside(&wire.QueueUnbind{Queue: b.Queue, Exchange: b.Exchange, RoutingKey: b.RoutingKey, Arguments: b.Arguments}, nil)
			}
		}
	})),
	always("routing/exchange-unbind-misses", request(func(_ *hop, m *wire.ExchangeUnbind) { m.Arguments = m.Arguments.With("other", true) })),
	sometimes("routing/one-copy-for-each-fanout-binding", request(func(h *hop, m *wire.BasicPublish) {
		var bound []string
		for _, b := range h.broker.bindings {
			if b.Exchange == m.Exchange && h.broker.exchanges[m.Exchange] == "fanout" {
				if slices.Contains(bound, b.Queue) {
					h.aside(&wire.BasicPublish{RoutingKey: b.Queue}, h.Content)
				}
				bound = append(bound, b.Queue)
			}
		}
	})),
	sometimes("routing/headers-exchange-has-no-alternate", request(func(_ *hop, m *wire.ExchangeDeclare) {
		m.Arguments = when(m.Type == "headers", m.Arguments.Without("alternate-exchange"), m.Arguments)
	})),
	sometimes("routing/bcc-is-ignored-beside-cc", request(func(h *hop, _ *wire.BasicPublish) {
		if has(h.Content.Headers, "CC") {
			h.Content.Headers = h.Content.Headers.Without("BCC")
		}
	})),
	always("routing/bcc-is-delivered", misreadProperties(func(*hop, *wire.BasicPublish, *wire.Properties) {}), onDelivery(func(h *hop, d *delivery) {
		if d.published != nil && has(d.published.Headers, "BCC") {
			h.Content.Headers = d.published.Headers
		}
	})),
	sometimes("routing/bindings-outlive-their-exchange", request(func(h *hop, m *wire.ExchangeDeclare) {
		rebind(h, func(b wire.QueueBind) bool {
			return b.Exchange == m.Exchange && !m.Passive && h.broker.exchanges[m.Exchange] == ""
		})
	})),
	sometimes("routing/bindings-outlive-their-queue", request(func(h *hop, m *wire.QueueDeclare) {
		rebind(h, func(b wire.QueueBind) bool {
			return b.Queue == m.Queue && !m.Passive && h.broker.queues[m.Queue] == nil
		})
	})),
	always("routing/internal-is-ignored", request(func(_ *hop, m *wire.ExchangeDeclare) { m.Internal = false })),
	sometimes("routing/durable-exchange-is-never-auto-deleted", request(func(_ *hop, m *wire.ExchangeDeclare) { m.AutoDelete = m.AutoDelete && !m.Durable })),
	sometimes("routing/no-return-above-channel-1", reply(func(h *hop, _ *wire.BasicReturn) { h.dropped = h.Channel > 1 })),
	sometimes("routing/no-return-of-a-long-body", reply(func(h *hop, _ *wire.BasicReturn) { h.dropped = h.Content.BodyFrames > 1 })),
	sometimes("routing/return-loses-headers", reply(func(h *hop, _ *wire.BasicReturn) { h.Content.Headers = nil })),
	sometimes("routing/long-key-is-cut", reply(func(_ *hop, m *wire.BasicDeliver) { m.RoutingKey = m.RoutingKey[:min(len(m.RoutingKey), 127)] })),
}
