package planted_test

import "github.com/conform/conform/internal/amqp/wire"

var queueBugs = []bug{
	always("queue/length-limit-is-one-over", misreadArgument("x-max-length", func(n int64) int64 { return n + 1 })),
	sometimes("queue/length-limit-0-means-none", misreadArgument("x-max-length", func(n int64) int64 { return when(n == 0, 1<<30, n) })),
	sometimes("queue/byte-limit-is-exclusive", misreadArgument("x-max-length-bytes", func(n int64) int64 { return max(n-1, 0) })),
	sometimes("queue/byte-limit-is-ignored-beside-a-length-limit", ignoreArgument("x-max-length-bytes", "x-max-length")),
	sometimes("queue/refused-message-is-not-dead-lettered", onQueueArguments(func(args wire.Table) wire.Table {
		overflow, _ := wire.Lookup[string](args, "x-overflow")
		kind, _ := wire.Lookup[string](args, "x-queue-type")
		return when(overflow == "reject-publish-dlx" && kind != "quorum", args.With("x-overflow", "reject-publish"), args)
	})),
	sometimes("queue/count-includes-unacked", reply(func(h *hop, m *wire.QueueDeclareOk) {
		for _, d := range h.unacked {
			m.MessageCount += when[uint32](d.queue == m.Queue, 1, 0)
		}
	})),
	sometimes("queue/purge-takes-unacked", request(func(h *hop, m *wire.QueuePurge) {
		for _, d := range h.unacked {
			if d.queue == m.Queue {
				h.first(&wire.BasicAck{DeliveryTag: d.tag})
			}
		}
	})),
	always("queue/delete-reports-no-messages", reply(func(_ *hop, m *wire.QueueDeleteOk) { m.MessageCount = 0 })),
	sometimes("queue/if-empty-is-ignored-beside-if-unused", request(func(_ *hop, m *wire.QueueDelete) { m.IfEmpty = m.IfEmpty && !m.IfUnused })),
	sometimes("queue/durable-is-never-auto-deleted", request(func(_ *hop, m *wire.QueueDeclare) { m.AutoDelete = m.AutoDelete && !m.Durable })),
	sometimes("queue/redeclare-ignores-another-ttl", request(func(h *hop, m *wire.QueueDeclare) {
		if ttl, ok := h.broker.arguments(m.Queue).Get("x-message-ttl"); ok && has(m.Arguments, "x-message-ttl") {
			m.Arguments = m.Arguments.With("x-message-ttl", ttl)
		}
	})),
	sometimes("queue/redeclare-empties", request(func(h *hop, m *wire.QueueDeclare) {
		if !m.Passive && !m.Exclusive && h.broker.queues[m.Queue] != nil {
			h.first(&wire.QueuePurge{Queue: m.Queue, NoWait: true})
		}
	})),
}

var protocolBugs = []bug{
	sometimes("protocol/missing-bind-target-is-406", reply(func(_ *hop, m *wire.ChannelClose) {
		if wire.NewMethodID(m.ClassID, m.MethodID) == wire.IDQueueBind && m.ReplyCode == wire.NotFound {
			m.ReplyCode = wire.PreconditionFailed
		}
	})),
	sometimes("protocol/publish-error-names-no-method", reply(func(_ *hop, m *wire.ChannelClose) {
		if wire.NewMethodID(m.ClassID, m.MethodID) == wire.IDBasicPublish {
			m.ClassID, m.MethodID = 0, 0
		}
	})),
	sometimes("protocol/locked-queue-closes-the-connection", reply(func(h *hop, m *wire.ChannelClose) {
		if m.ReplyCode == wire.ResourceLocked {
			h.Channel, h.Method = 0, (*wire.ConnectionClose)(m)
		}
	})),
	always("protocol/no-heartbeats", reply(func(h *hop, _ *wire.Heartbeat) { h.dropped = true })),
	always("protocol/immediate-is-ignored", request(func(_ *hop, m *wire.BasicPublish) { m.Immediate = false })),
	always("protocol/no-unblocked", reply(func(h *hop, _ *wire.ConnectionUnblocked) { h.dropped = true })),
}

var durabilityBugs = []bug{
	always("durability/transient-messages-survive", misreadProperties(func(_ *hop, _ *wire.BasicPublish, p *wire.Properties) { p.DeliveryMode = wire.Persistent })),
	sometimes("durability/long-body-is-not-saved", misreadProperties(func(h *hop, _ *wire.BasicPublish, p *wire.Properties) {
		p.DeliveryMode = when(len(h.Content.Body) > 4096, 1, p.DeliveryMode)
	})),
	sometimes("durability/routed-message-is-not-saved", misreadProperties(func(_ *hop, m *wire.BasicPublish, p *wire.Properties) {
		p.DeliveryMode = when(m.Exchange != "", 1, p.DeliveryMode)
	})),
}
