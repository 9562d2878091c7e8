package planted_test

import (
	"context"
	"math"
	"os"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/family"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/target/remote"
)

// freshBugs were written without sight of the generators or the fixed cases. Each has a witness in testdata.
var freshBugs = []bug{
	sometimes("routing/binding-made-twice-survives-an-unbind", countBindings()...),
	sometimes("routing/topic-unbind-prunes-longer-keys", request(func(h *hop, m *wire.QueueUnbind) {
		same := func(b wire.QueueBind) bool {
			return b.Exchange == m.Exchange && b.Queue == m.Queue && b.RoutingKey == m.RoutingKey
		}
		if h.broker.exchanges[m.Exchange] != "topic" || !slices.ContainsFunc(h.broker.bindings, same) {
			return
		}
		for _, b := range h.broker.bindings {
			if b.Exchange == m.Exchange && strings.HasPrefix(b.RoutingKey, m.RoutingKey+".") {
				h.aside(&wire.QueueUnbind{Queue: b.Queue, Exchange: b.Exchange, RoutingKey: b.RoutingKey, Arguments: b.Arguments}, nil)
			}
		}
	})),

	sometimes("consume/exclusive-lock-outlives-its-cancel", keepExclusiveLock()...),
	sometimes("consume/cancelled-consumer-counts-while-it-holds", noteCancels, reply(func(h *hop, m *wire.QueueDeclareOk) {
		counted := map[string]bool{}
		for _, d := range h.unacked {
			if d.queue == m.Queue && *ofCancelled(h, d) {
				counted[d.consumer] = true
			}
		}
		m.ConsumerCount += uint32(len(counted))
	})),

	sometimes("consume/reused-tag-keeps-its-prefetch", consumerPrefetch("reused tag", func(h *hop, m *wire.BasicConsume, n uint16) uint16 {
		first := recall[uint16](&h.memory, "first prefetch", m.ConsumerTag)
		if _, reused := h.consumers[m.ConsumerTag]; !reused || m.ConsumerTag == "" {
			*first = n
		}
		return *first
	})...),
	sometimes("consume/held-gets-shrink-a-new-prefetch", consumerPrefetch("held gets", func(h *hop, _ *wire.BasicConsume, n uint16) uint16 {
		for _, d := range h.unacked {
			n -= when[uint16](d.consumer == "" && n > 1, 1, 0)
		}
		return n
	})...),

	sometimes("requeue/multiple-stops-at-a-settled-tag", onSettle(func(h *hop, s settlement) {
		for i := len(s.covered) - 1; i > 0; i-- {
			if s.covered[i-1].tag+1 != s.covered[i].tag {
				h.settleEach(s.covered[i:], func(_ int, tag uint64) wire.Method { return s.single(tag) })
				return
			}
		}
	})),
	sometimes("requeue/lost-after-its-consumer-is-cancelled", noteCancels, func(h *hop) {
		loseWhere(true, func(d *delivery) bool { return *ofCancelled(h, d) })(h)
	}),

	sometimes("confirms/publish-after-a-refusal-is-nacked-too", func(h *hop) {
		if h.toBroker {
			return
		}
		refused := recall[uint64](&h.memory, "last refused", nil)
		switch m := h.Method.(type) {
		case *wire.BasicNack:
			*refused = m.DeliveryTag
		case *wire.BasicAck:
			if *refused > 0 && m.DeliveryTag == *refused+1 && !m.Multiple {
				h.Method = &wire.BasicNack{DeliveryTag: m.DeliveryTag}
			}
		}
	}),
	sometimes("confirms/publishes-before-select-are-counted",
		request(func(h *hop, _ *wire.BasicPublish) { *earlyPublishes(h) += when[uint64](h.confirming, 0, 1) }),
		reply(func(h *hop, m *wire.BasicAck) { m.DeliveryTag += *earlyPublishes(h) }),
		reply(func(h *hop, m *wire.BasicNack) { m.DeliveryTag += *earlyPublishes(h) })),

	sometimes("tx/rolled-back-ack-joins-the-next-commit", keepAcksOverRollback),

	sometimes("ttl/beyond-31-bits-expires-at-once", misreadArgument("x-message-ttl", func(n int64) int64 {
		return when(n > math.MaxInt32 && n <= math.MaxUint32, 0, n)
	})),
	sometimes("ttl/reused-name-inherits-the-old-ttl", request(func(h *hop, m *wire.QueueDelete) {
		if !m.IfEmpty && !m.IfUnused && h.broker.queues[m.Queue] != nil {
			*inheritedTTL(h, m.Queue), _ = h.broker.arguments(m.Queue).Get("x-message-ttl")
		}
	}), request(func(h *hop, m *wire.QueueDeclare) {
		if ttl := inheritedTTL(h, m.Queue); !m.Passive && has(m.Arguments, "x-message-ttl") {
			*ttl = nil
		} else if !m.Passive && *ttl != nil {
			m.Arguments = m.Arguments.With("x-message-ttl", *ttl)
		}
	})),

	sometimes("queue/full-queue-still-refuses-after-a-purge", refuseAfterPurge()...),
	sometimes("queue/get-counts-as-a-consumer-for-auto-delete", autoDeleteAfterGet()...),

	sometimes("dead-letter/two-reasons-in-one-queue-share-an-entry", onDeaths(mergeDeathsByQueue)),
	sometimes("dead-letter/rejects-miss-a-recreated-exchange", request(func(h *hop, m *wire.ExchangeDelete) {
		for name := range h.broker.queues {
			exchange, _ := wire.Lookup[string](h.broker.arguments(name), "x-dead-letter-exchange")
			if exchange == m.Exchange && h.broker.exchanges[exchange] != "" && !m.IfUnused {
				*queueFlag(h, "stale exchange", name) = true
			}
		}
	}), func(h *hop) {
		loseWhere(false, func(d *delivery) bool { return *queueFlag(h, "stale exchange", d.queue) })(h)
	}),

	sometimes("priority/ignored-in-a-transaction", misreadProperties(func(h *hop, _ *wire.BasicPublish, p *wire.Properties) {
		p.Priority = when(h.transactional, 0, p.Priority)
	})),

	sometimes("quorum/delivery-limit-0-means-none", misreadArgument("x-delivery-limit", func(n int64) int64 { return when(n == 0, 1<<30, n) })),
	sometimes("quorum/batch-is-requeued-in-reverse", onSettle(func(h *hop, s settlement) {
		elsewhere := func(d *delivery) bool {
			kind, _ := wire.Lookup[string](h.broker.arguments(d.queue), "x-queue-type")
			return kind != "quorum"
		}
		if s.requeue && len(s.covered) > 1 && !slices.ContainsFunc(s.covered, elsewhere) {
			slices.Reverse(s.covered)
			h.settleEach(s.covered, func(_ int, tag uint64) wire.Method { return s.single(tag) })
		}
	})),
}

func earlyPublishes(h *hop) *uint64 { return recall[uint64](&h.memory, "early publishes", nil) }
func inheritedTTL(h *hop, queue string) *any {
	return recall[any](&h.broker.memory, "inherited ttl", queue)
}

// queueIdentity tells a queue from a deleted one of the same name.
func queueIdentity(h *hop, queue string) any { return [2]any{queue, h.broker.queues[queue]} }

func queueFlag(h *hop, topic, queue string) *bool {
	return recall[bool](&h.broker.memory, topic, queueIdentity(h, queue))
}

// ofCancelled says whether a delivery's consumer was cancelled while it held it. It needs noteCancels.
func ofCancelled(h *hop, d *delivery) *bool { return recall[bool](&h.memory, "cancelled", d.tag) }

var noteCancels = request(func(h *hop, m *wire.BasicCancel) {
	for _, d := range h.unacked {
		if d.consumer != "" && d.consumer == m.ConsumerTag {
			*ofCancelled(h, d) = true
		}
	}
})

// countBindings makes a binding need as many unbinds as it had binds.
func countBindings() []hook {
	count := func(h *hop, queue, exchange, key string, args wire.Table) *int {
		counts := recall[memory](&h.broker.memory, "binds", exchange)
		return recall[int](counts, key+args.Sorted().String(), queueIdentity(h, queue))
	}
	return []hook{
		request(func(h *hop, m *wire.ExchangeDeclare) {
			if h.broker.exchanges[m.Exchange] == "" {
				clear(*recall[memory](&h.broker.memory, "binds", m.Exchange))
			}
		}),
		request(func(h *hop, m *wire.QueueBind) { *count(h, m.Queue, m.Exchange, m.RoutingKey, m.Arguments)++ }),
		request(func(h *hop, m *wire.QueueUnbind) {
			n := count(h, m.Queue, m.Exchange, m.RoutingKey, m.Arguments)
			if *n = max(*n-1, 0); *n > 0 {
				m.Arguments = m.Arguments.With("other", true)
			}
		}),
	}
}

// keepExclusiveLock frees a queue from a cancelled exclusive consumer only when its channel closes.
func keepExclusiveLock() []hook {
	owner := func(h *hop, queue string) **channelState {
		return recall[*channelState](&h.broker.memory, "lock owner", queueIdentity(h, queue))
	}
	return []hook{
		request(func(h *hop, m *wire.BasicCancel) {
			queue := h.consumers[m.ConsumerTag].queue
			if q := h.broker.queues[queue]; q != nil && !q.AutoDelete && *recall[bool](&h.memory, "exclusive", m.ConsumerTag) {
				*owner(h, queue), *recall[bool](&h.memory, "locks", queue) = h.channelState, true
			}
		}),
		request(func(h *hop, m *wire.BasicConsume) {
			*recall[bool](&h.memory, "exclusive", m.ConsumerTag) = m.Exclusive
			if c := *owner(h, m.Queue); c != nil && *recall[bool](&c.memory, "locks", m.Queue) {
				// A missing queue makes the broker close the channel.
				*recall[string](&h.memory, "locked out", nil), m.Queue = m.Queue, "no such queue"
			}
		}),
		reply(func(h *hop, m *wire.ChannelClose) {
			if queue := *recall[string](&h.memory, "locked out", nil); queue != "" && m.ReplyCode == wire.NotFound {
				m.ReplyCode, m.ReplyText = wire.AccessRefused, "ACCESS_REFUSED - queue '"+queue+"' in vhost '/' in exclusive use"
			}
		}),
	}
}

// consumerPrefetch starts a consumer with another prefetch than its channel has. Each bug gives its own topic.
func consumerPrefetch(topic string, change func(*hop, *wire.BasicConsume, uint16) uint16) []hook {
	type qos struct {
		asked      uint16
		ownReplies int
	}
	of := func(h *hop) *qos { return recall[qos](&h.memory, topic, nil) }
	return []hook{
		request(func(h *hop, m *wire.BasicQos) { of(h).asked = when(m.Global, of(h).asked, m.PrefetchCount) }),
		request(func(h *hop, m *wire.BasicConsume) {
			if n := change(h, m, of(h).asked); n != of(h).asked {
				h.first(&wire.BasicQos{PrefetchCount: n})
				h.then(&wire.BasicQos{PrefetchCount: of(h).asked})
				of(h).ownReplies += 2
			}
		}),
		reply(func(h *hop, _ *wire.BasicQosOk) {
			if of(h).ownReplies > 0 {
				h.dropped = true
				of(h).ownReplies--
			}
		}),
	}
}

// keepAcksOverRollback leaves the acks of a transaction pending until a commit.
func keepAcksOverRollback(h *hop) {
	if !h.toBroker || !h.transactional {
		return
	}
	pending := recall[[]wire.Command](&h.memory, "pending acks", nil)
	switch h.Method.(type) {
	case *wire.BasicAck:
		*pending = append(*pending, h.Command)
	case *wire.TxRollback:
		h.after = append(h.after, *pending...)
	case *wire.TxCommit:
		*pending = nil
	}
}

// refuseAfterPurge leaves a reject-publish queue marked as full, from a purge at its limit until it is next read.
// Only publishes to the default exchange are refused.
func refuseAfterPurge() []hook {
	return []hook{
		request(func(h *hop, m *wire.QueuePurge) { *recall[string](&h.memory, "purged", nil) = m.Queue }),
		reply(func(h *hop, m *wire.QueuePurgeOk) {
			queue := *recall[string](&h.memory, "purged", nil)
			overflow, _ := wire.Lookup[string](h.broker.arguments(queue), "x-overflow")
			if limit, _ := h.broker.arguments(queue).Int("x-max-length"); overflow == "reject-publish" && limit > 0 && int64(m.MessageCount) >= limit {
				*queueFlag(h, "full", queue) = true
			}
		}),
		request(func(h *hop, m *wire.BasicGet) { *queueFlag(h, "full", m.Queue) = false }),
		request(func(h *hop, m *wire.BasicConsume) { *queueFlag(h, "full", m.Queue) = false }),
		request(func(h *hop, m *wire.BasicPublish) {
			if m.Exchange == "" && *queueFlag(h, "full", m.RoutingKey) {
				m.RoutingKey += ".full"
				h.first(&wire.QueueDeclare{Queue: m.RoutingKey, Durable: true, NoWait: true,
					Arguments: wire.NewTable("x-max-length", 0, "x-overflow", "reject-publish", "x-expires", 60000)})
			}
		}),
	}
}

// autoDeleteAfterGet deletes an auto-delete queue that never had a consumer, when a channel that got from it closes.
func autoDeleteAfterGet() []hook {
	read := func(h *hop) *[]string { return recall[[]string](&h.memory, "got from", nil) }
	return []hook{
		request(func(h *hop, m *wire.BasicConsume) { *queueFlag(h, "consumed", m.Queue) = true }),
		reply(func(h *hop, _ *wire.BasicGetOk) { *read(h) = append(*read(h), h.asked.queue) }),
		request(func(h *hop, _ *wire.ChannelClose) {
			for _, queue := range *read(h) {
				if q := h.broker.queues[queue]; q != nil && q.AutoDelete && !*queueFlag(h, "consumed", queue) {
					h.first(&wire.QueueDelete{Queue: queue, NoWait: true})
					delete(h.broker.queues, queue)
				}
			}
		}),
	}
}

// mergeDeathsByQueue keeps the newest entry of each queue, with the counts of all its entries.
func mergeDeathsByQueue(h *hop, deaths wire.Array) {
	var merged wire.Array
	places := map[string]int{}
	for _, item := range deaths {
		death, _ := item.(wire.Table)
		queue, named := wire.Lookup[string](death, "queue")
		at, seen := places[queue]
		if !named || !seen {
			places[queue], merged = len(merged), append(merged, item)
			continue
		}
		newest, _ := merged[at].(wire.Table)
		sum, _ := newest.Int("count")
		count, _ := death.Int("count")
		merged[at] = newest.With("count", sum+count)
	}
	h.Content.Headers = h.Content.Headers.With("x-death", merged)
}

var _ = Describe("a witness", func() {
	for _, b := range freshBugs {
		It("fails with "+b.name+", and passes without", func(ctx context.Context) {
			all, err := os.ReadFile("testdata/witnesses.yaml")
			Expect(err).NotTo(HaveOccurred())
			_, rest, found := strings.Cut(string(all), "--- # "+b.name+"\n")
			Expect(found).To(BeTrue(), "it has no witness")
			steps, _, _ := strings.Cut(rest, "--- # ")
			witness, err := file.Parse(b.name, []byte("version: 1\nmode: lockstep\nsteps:\n"+steps))
			Expect(err).NotTo(HaveOccurred())

			env, err := runner.Connect(ctx, "", remote.Options{})
			Expect(err).NotTo(HaveOccurred())
			env.Target = simulatedWith(bug{})
			Expect(family.Run(ctx, env, witness).Failures).To(BeEmpty())
			env.Target = simulatedWith(b)
			failures := family.Run(ctx, env, witness).Failures
			Expect(failures).NotTo(BeEmpty())
			GinkgoWriter.Printf("%s: %s\n", failures[0].Check, failures[0].Message)
		})
	}
})
