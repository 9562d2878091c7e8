package planted_test

import (
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
)

func nackBecomesAck(where func(*hop) bool) hook {
	return reply(func(h *hop, m *wire.BasicNack) {
		if where(h) {
			h.Method = &wire.BasicAck{DeliveryTag: m.DeliveryTag, Multiple: m.Multiple}
		}
	})
}

var confirmBugs = []bug{
	always("confirms/refusal-is-acked", nackBecomesAck(func(*hop) bool { return true })),
	sometimes("confirms/refusal-is-acked-above-channel-1", nackBecomesAck(func(h *hop) bool { return h.Channel > 1 })),
	sometimes("confirms/multiple-flag-is-lost", reply(func(_ *hop, m *wire.BasicAck) { m.Multiple = false })),
	sometimes("confirms/every-16th-is-acked-twice", reply(func(h *hop, m *wire.BasicAck) {
		if m.DeliveryTag%16 == 0 {
			h.then(&wire.BasicAck{DeliveryTag: m.DeliveryTag})
		}
	})),
	always("confirms/ack-precedes-return",
		reply(func(h *hop, _ *wire.BasicReturn) {
			if h.dropped = h.confirming; h.dropped {
				h.held = append(h.held, h.Command)
			}
		}),
		reply(func(h *hop, _ *wire.BasicAck) { h.after, h.held = h.held, nil })),
	always("confirms/returned-is-nacked",
		reply(func(h *hop, _ *wire.BasicReturn) { h.offset++ }),
		reply(func(h *hop, m *wire.BasicAck) {
			if h.offset > 0 && !m.Multiple {
				h.Method, h.offset = &wire.BasicNack{DeliveryTag: m.DeliveryTag}, 0
			}
		})),
	sometimes("confirms/second-select-restarts-the-count",
		request(func(h *hop, _ *wire.ConfirmSelect) { h.offset = h.published }),
		reply(func(h *hop, m *wire.BasicAck) { m.DeliveryTag -= when(m.DeliveryTag > h.offset, h.offset, 0) })),
	sometimes("confirms/an-empty-message-is-confirmed-and-dropped", request(func(h *hop, m *wire.BasicPublish) {
		if h.confirming && len(h.Content.Body) == 0 {
			*m = wire.BasicPublish{}
		}
	})),
	sometimes("tx/rollback-requeues", request(func(h *hop, _ *wire.TxRollback) {
		if h.transactional && len(h.unacked) > 0 {
			h.then(&wire.BasicRecoverAsync{Requeue: true})
		}
	})),
	sometimes("tx/second-rollback-commits",
		request(func(h *hop, _ *wire.TxRollback) {
			if h.offset++; h.offset == 2 {
				h.Method = &wire.TxCommit{}
			}
		}),
		reply(func(h *hop, _ *wire.TxCommitOk) {
			if h.offset == 2 {
				h.Method, h.offset = &wire.TxRollbackOk{}, 3
			}
		})),
}

// onHeader replaces each top-level header value of each delivery.
func onHeader(change func(any) any) hook {
	return onDelivery(func(h *hop, _ *delivery) {
		for i, header := range h.Content.Headers {
			h.Content.Headers[i].Value = change(header.Value)
		}
	})
}

var contentBugs = []bug{
	sometimes("content/third-body-frame-repeats-the-second", onDelivery(func(h *hop, _ *delivery) {
		if room := h.frameMax - wire.FrameOverhead; h.Content.BodyFrames > 2 {
			copy(h.Content.Body[2*room:], h.Content.Body[room:2*room])
		}
	})),
	sometimes("content/full-frame-loses-a-byte", onDelivery(func(h *hop, _ *delivery) {
		if body := h.Content.Body; len(body) > 0 && len(body) == h.frameMax-wire.FrameOverhead {
			h.Content.Body = body[:len(body)-1]
		}
	})),
	sometimes("content/frames-ignore-their-overhead", onDelivery(func(h *hop, _ *delivery) { h.frameMax += wire.FrameOverhead })),
	sometimes("content/short-integers-are-widened", onHeader(func(value any) any {
		if n, ok := value.(int16); ok {
			return int32(n)
		}
		return value
	})),
	sometimes("content/voids-drop-out-of-arrays", onHeader(func(value any) any {
		if array, ok := value.(wire.Array); ok {
			return slices.DeleteFunc(array, func(item any) bool { return item == nil })
		}
		return value
	})),
	sometimes("content/timestamp-is-32-bits", onDelivery(func(h *hop, _ *delivery) { h.Content.Timestamp = uint64(uint32(h.Content.Timestamp)) })),
	sometimes("content/blank-properties-vanish", onDelivery(func(h *hop, _ *delivery) { h.Content.Blank = 0 })),
	sometimes("content/redelivery-loses-correlation-id", onDelivery(func(h *hop, d *delivery) {
		h.Content.CorrelationID = when(*d.redelivered, "", h.Content.CorrelationID)
	})),
	always("content/app-id-is-dropped", onDelivery(func(h *hop, _ *delivery) { h.Content.AppID = "" })),
}
