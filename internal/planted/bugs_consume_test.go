package planted_test

import (
	"maps"
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
)

func forgetRedelivered(where func(*delivery) bool) hook {
	return onDelivery(func(_ *hop, d *delivery) { *d.redelivered = *d.redelivered && !where(d) })
}

func misreadPrefetch(change func(*hop, uint16) uint16) hook {
	return request(func(h *hop, m *wire.BasicQos) { m.PrefetchCount = change(h, m.PrefetchCount) })
}

var requeueBugs = []bug{
	sometimes("requeue/second-redelivery-is-not-flagged", forgetRedelivered(func(d *delivery) bool { return d.deliveries >= 2 })),
	sometimes("requeue/get-is-not-flagged", forgetRedelivered(func(d *delivery) bool { return d.consumer == "" })),
	sometimes("requeue/not-flagged-after-a-close", forgetRedelivered(func(d *delivery) bool { return d.orphaned })),
	sometimes("requeue/third-return-is-lost", loseWhere(true, func(d *delivery) bool { return d.deliveries >= 3 })),
	sometimes("requeue/long-body-is-lost", loseWhere(true, func(d *delivery) bool { return d.content.BodyFrames > 1 })),
	sometimes("requeue/nack-ignores-multiple-above-channel-1", request(func(h *hop, m *wire.BasicNack) {
		m.Multiple = m.Multiple && (h.Channel == 1 || m.DeliveryTag == 0)
	})),
	sometimes("requeue/ack-of-everything-is-ignored", request(func(h *hop, m *wire.BasicAck) { h.dropped = m.Multiple && m.DeliveryTag == 0 })),
	sometimes("requeue/large-batch-skips-its-oldest", onSettle(func(h *hop, s settlement) {
		if len(s.covered) > 4 {
			h.settleEach(s.covered[1:], func(_ int, tag uint64) wire.Method { return s.single(tag) })
		}
	})),
	sometimes("requeue/multiple-covers-one-consumer", onSettle(func(h *hop, s settlement) {
		last := s.covered[len(s.covered)-1].consumer
		if others := func(d *delivery) bool { return d.consumer != last }; slices.ContainsFunc(s.covered, others) {
			h.settleEach(slices.DeleteFunc(s.covered, others), func(_ int, tag uint64) wire.Method { return s.single(tag) })
		}
	})),
	sometimes("requeue/channel-close-loses-gets", request(func(h *hop, _ *wire.ChannelClose) {
		for _, d := range h.unacked {
			if d.consumer == "" {
				h.first(&wire.BasicAck{DeliveryTag: d.tag})
			}
		}
	})),
	sometimes("requeue/lost-socket-loses-the-newest", request(func(h *hop, m *wire.ConnectionClose) {
		for _, number := range slices.Sorted(maps.Keys(h.relay.channels)) {
			if held := h.relay.channels[number].unacked; m.ReplyCode == 0 && len(held) > 1 {
				h.before = append(h.before, wire.Command{Channel: number, Method: &wire.BasicAck{DeliveryTag: held[len(held)-1].tag}})
			}
		}
	})),
	always("requeue/cancel-requeues", request(func(h *hop, m *wire.BasicCancel) {
		for _, d := range h.unacked {
			if d.consumer == m.ConsumerTag {
				h.then(&wire.BasicReject{DeliveryTag: d.tag, Requeue: true})
			}
		}
	})),
	sometimes("requeue/recover-loses-a-redelivery", request(func(h *hop, _ *wire.BasicRecover) {
		for _, d := range h.unacked {
			if *d.redelivered {
				h.first(&wire.BasicAck{DeliveryTag: d.tag})
			}
		}
	})),
	sometimes("requeue/second-reject-doubles", request(func(h *hop, m *wire.BasicReject) {
		for _, d := range h.settlement(m).covered {
			if m.Requeue && d.deliveries == 2 {
				h.aside(&wire.BasicPublish{RoutingKey: d.queue}, d.content)
			}
		}
	})),
	always("requeue/unknown-tag-is-tolerated", request(func(h *hop, m *wire.BasicAck) {
		h.dropped = m.DeliveryTag != 0 && len(h.settlement(m).covered) == 0
	})),
}

var consumerBugs = []bug{
	sometimes("consume/prefetch-of-8-or-more-is-one-over", misreadPrefetch(func(_ *hop, n uint16) uint16 { return when(n >= 8, n+1, n) })),
	sometimes("consume/prefetch-stops-at-64", misreadPrefetch(func(_ *hop, n uint16) uint16 { return min(n, 64) })),
	sometimes("consume/prefetch-is-one-byte", misreadPrefetch(func(_ *hop, n uint16) uint16 { return n % 256 })),
	sometimes("consume/no-prefetch-above-channel-1", misreadPrefetch(func(h *hop, n uint16) uint16 { return when(h.Channel > 1, 0, n) })),
	sometimes("consume/second-qos-is-ignored", misreadPrefetch(func(h *hop, n uint16) uint16 {
		h.offset = when(h.qosCalls == 0, uint64(n), h.offset)
		return uint16(h.offset)
	})),
	sometimes("consume/no-ack-get-of-a-channel-with-consumers-needs-an-ack", request(func(h *hop, m *wire.BasicGet) { m.NoAck = m.NoAck && len(h.consumers) == 0 })),
	always("consume/exclusive-is-ignored", request(func(_ *hop, m *wire.BasicConsume) { m.Exclusive = false })),
	sometimes("consume/single-active-is-ignored-on-a-priority-queue", ignoreArgument("x-single-active-consumer", "x-max-priority")),
	sometimes("consume/no-cancel-notice-while-holding", reply(func(h *hop, _ *wire.BasicCancel) { h.dropped = len(h.unacked) > 0 })),
	always("consume/get-counts-its-own-message", reply(func(_ *hop, m *wire.BasicGetOk) { m.MessageCount++ })),
	sometimes("consume/no-wait-is-answered", request(func(_ *hop, m *wire.BasicCancel) { m.NoWait = false })),
}
