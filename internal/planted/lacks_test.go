package planted_test

import (
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

// refuseWhere turns a request into one that the broker answers with 540.
func refuseWhere[M wire.Method](when func(*hop, M) bool) hook {
	return request(func(h *hop, m M) {
		if when(h, m) {
			h.Method, h.Content = &wire.BasicQos{PrefetchSize: 1}, nil
		}
	})
}

func refuse[M wire.Method]() hook { return refuseWhere(func(*hop, M) bool { return true }) }

func neverAnswer[M wire.Method]() hook { return request(func(h *hop, _ M) { h.dropped = true }) }

func ignoreArguments(keys ...string) hook {
	return onQueueArguments(func(args wire.Table) wire.Table { return args.Without(keys...) })
}

func hideCapability(name string) hook {
	return reply(func(_ *hop, m *wire.ConnectionStart) {
		capabilities, _ := wire.Lookup[wire.Table](m.ServerProperties, "capabilities")
		m.ServerProperties = m.ServerProperties.With("capabilities", capabilities.Without(name))
	})
}

func onPublished(change func(*wire.Properties)) hook {
	return request(func(h *hop, _ *wire.BasicPublish) { change(&h.Content.Properties) })
}

// lacks has a way to be without each feature: by refusing it, ignoring it, or never answering, as young brokers do.
var lacks = map[feature.Set][]hook{
	feature.Tx:            {neverAnswer[*wire.TxSelect]()},
	feature.TopicExchange: {refuseWhere(func(_ *hop, m *wire.ExchangeDeclare) bool { return m.Type == "topic" })},
	feature.HeadersExchange: {request(func(_ *hop, m *wire.ExchangeDeclare) {
		m.Type = strings.Replace(m.Type, "headers", "direct", 1)
	})},
	feature.Recover:        {refuse[*wire.BasicRecover]()},
	feature.Heartbeat:      {request(func(_ *hop, m *wire.ConnectionTuneOk) { m.Heartbeat = 0 })},
	feature.Mandatory:      {request(func(_ *hop, m *wire.BasicPublish) { m.Mandatory = false })},
	feature.ExclusiveQueue: {request(func(_ *hop, m *wire.QueueDeclare) { m.Exclusive = false })},
	feature.AutoDelete:     {request(func(_ *hop, m *wire.QueueDeclare) { m.AutoDelete = false })},
	feature.Prefetch:       {request(func(_ *hop, m *wire.BasicQos) { m.PrefetchCount = 0 })},
	feature.Confirms:       {refuse[*wire.ConfirmSelect]()},
	feature.Nack:           {refuse[*wire.BasicNack]()},
	feature.Quorum:         {ignoreArguments("x-queue-type")},
	feature.TTL: {
		ignoreArguments("x-message-ttl"), misreadProperties(func(_ *hop, _ *wire.BasicPublish, p *wire.Properties) { p.Expiration = "" }),
	},
	feature.QueueExpiry:          {ignoreArguments("x-expires")},
	feature.DeadLetter:           {ignoreArguments("x-dead-letter-exchange", "x-dead-letter-routing-key")},
	feature.MaxLength:            {ignoreArguments("x-max-length", "x-max-length-bytes", "x-overflow")},
	feature.Priority:             {ignoreArguments("x-max-priority")},
	feature.ConsumerPriority:     {request(func(_ *hop, m *wire.BasicConsume) { m.Arguments = nil })},
	feature.SingleActiveConsumer: {ignoreArguments("x-single-active-consumer")},
	feature.CancelNotify:         {hideCapability("consumer_cancel_notify"), reply(func(h *hop, _ *wire.BasicCancel) { h.dropped = true })},
	feature.Blocked:              {hideCapability("connection.blocked")},
	feature.AlternateExchange:    {request(func(_ *hop, m *wire.ExchangeDeclare) { m.Arguments = nil })},
	feature.ExchangeBindings:     {refuse[*wire.ExchangeBind]()},
	feature.SenderRouting:        {onPublished(func(p *wire.Properties) { p.Headers = p.Headers.Without("CC", "BCC") })},
	feature.DirectReplyTo: {request(func(_ *hop, m *wire.BasicConsume) {
		m.Queue = strings.Replace(m.Queue, "amq.rabbitmq.", "no.", 1)
	})},
	feature.UserID: {onPublished(func(p *wire.Properties) {
		if p.UserID != "" {
			p.UserID = "guest"
		}
	})},
	feature.AuthFailureClose: {
		hideCapability("authentication_failure_close"), request(func(_ *hop, m *wire.ConnectionStartOk) {
			capabilities, _ := wire.Lookup[wire.Table](m.ClientProperties, "capabilities")
			m.ClientProperties = m.ClientProperties.With("capabilities", capabilities.Without("authentication_failure_close"))
		}),
	},
	feature.OddNames: {refuseWhere(func(_ *hop, m *wire.QueueDeclare) bool {
		return len(m.Queue) > 127 || strings.ContainsAny(m.Queue, " /é語'%")
	})},
	feature.FieldTypes: {refuseWhere(func(h *hop, _ *wire.BasicPublish) bool { return holdsBytes(h.Content.Headers) })},

	feature.Channels:      {refuseWhere(func(h *hop, _ *wire.ChannelOpen) bool { return h.Channel > 1 })},
	feature.DurableQueues: {refuseWhere(func(_ *hop, m *wire.QueueDeclare) bool { return m.Durable })},
	feature.Get:           {refuse[*wire.BasicGet]()},
	feature.AmqDirect: {
		request(func(_ *hop, m *wire.ExchangeDeclare) {
			m.Exchange = strings.Replace(m.Exchange, "amq.direct", "amq.absent", 1)
		}),
		request(func(_ *hop, m *wire.QueueBind) {
			m.Exchange = strings.Replace(m.Exchange, "amq.direct", "amq.absent", 1)
		}),
	},
	feature.PassiveDeclare: {refuseWhere(func(_ *hop, m *wire.QueueDeclare) bool { return m.Passive })},
	feature.PassiveByName: {refuseWhere(func(h *hop, m *wire.QueueDeclare) bool {
		was := h.broker.queues[m.Queue]
		return m.Passive && was != nil && was.Durable && !was.Exclusive && !m.Durable
	})},
	feature.QueueCounts: {reply(func(_ *hop, m *wire.QueueDeclareOk) { m.MessageCount = 0 })},
	feature.NoWait:      {request(func(_ *hop, m *wire.QueueDeclare) { m.NoWait = false })},
}

func holdsBytes(value any) bool {
	switch nested := value.(type) {
	case wire.Table:
		return slices.ContainsFunc(nested, func(field wire.Field) bool { return holdsBytes(field.Value) })
	case wire.Array:
		return slices.ContainsFunc(nested, holdsBytes)
	}
	_, isBytes := value.([]byte)
	return isBytes
}

// lacking is a broker without the features.
func lacking(features feature.Set) (b bug) {
	for rest := features; rest != 0; rest &^= rest.First() {
		b.hooks = append(b.hooks, lacks[rest.First()]...)
	}
	return b
}
