package cases

import (
	"github.com/conform/conform/conformance/internal/script"
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

// withStandby starts an active consumer and a standby, on connections of their own, and gives a third channel.
func withStandby(t *story, prefetch uint16) (ch *channel, q string, active, standby *script.Consumer) {
	ch = t.Channel()
	q = ch.Queue("q", "x-single-active-consumer", true)
	first := t.Channel()
	if prefetch != 0 {
		first.Prefetch(prefetch)
	}
	active = first.Consume(q, "active")
	return ch, q, active, t.Channel().Consume(q, "standby")
}

var singleActive = group{Path: "consumer/single-active", Source: page("consumers#single-active-consumer"), Needs: feature.SingleActiveConsumer, On: both, Cases: []testCase{{
	Name: "only-the-first",
	Rule: "Only the first consumer receives.",
	Run: func(t *story) {
		ch, q, active, standby := withStandby(t, 0)
		ch.PutAll(q, series(1, 6)...)
		active.Works(series(1, 6)...)
		standby.Channel().Quiet()
	},
}, {
	Name: "even-when-full", Needs: feature.Prefetch,
	Rule: "Messages wait for the active consumer when it is at its prefetch limit.",
	Run: func(t *story) {
		ch, q, active, standby := withStandby(t, 1)
		ch.PutAll(q, "m1", "m2", "m3")
		held := active.Next("m1")
		ch.Count(q, 2)
		standby.Channel().Quiet()
		held.Requeue()
		for range 3 {
			active.Channel().AnyDelivery("m1*", "m2", "m3").Ack()
		}
	},
}, {
	Name: "handover-on-cancel",
	Rule: "When the active consumer is cancelled, a standby takes over.",
	Run: func(t *story) {
		ch, q, active, standby := withStandby(t, 0)
		active.Cancel()
		ch.PutAll(q, "m1", "m2")
		standby.Works("m1", "m2")
	},
}, {
	Name: "handover-with-backlog", Needs: feature.Prefetch,
	Rule: "A standby gets the backlog at once when the active consumer, at its limit, is cancelled and then acknowledges.",
	Run: func(t *story) {
		ch, q, active, standby := withStandby(t, 1)
		ch.PutAll(q, "m1", "m2", "m3")
		held := active.Next("m1")
		ch.Count(q, 2)
		active.Cancel()
		held.Ack()
		standby.Works("m2", "m3")
		ch.Put(q, "m4")
		standby.Works("m4")
	},
}, {
	Name: "handover-while-holding", Needs: feature.Prefetch, On: classic,
	Rule: "A classic queue hands over, backlog first, while the cancelled consumer still holds a delivery.",
	Run: func(t *story) {
		ch, q, active, standby := withStandby(t, 1)
		ch.PutAll(q, "m1", "m2", "m3")
		active.Next("m1")
		ch.Count(q, 2)
		active.Cancel()
		ch.Put(q, "m4")
		standby.Works("m2", "m3", "m4")
	},
}, {
	Name: "handover-on-loss",
	Rule: "When the active consumer's socket breaks, a standby gets what it held.",
	Run: func(t *story) {
		ch, q, active, standby := withStandby(t, 0)
		ch.PutAll(q, "m1", "m2")
		active.Receives("m1", "m2")
		active.Channel().Conn().Drop()
		standby.Works("m1*", "m2*")
		ch.Put(q, "m3")
		standby.Works("m3")
	},
}, {
	Name: "handover-when-full-and-closed", Needs: feature.Prefetch,
	Rule: "When the channel of a full active consumer closes, a standby gets its delivery and the backlog.",
	Run: func(t *story) {
		ch, q, active, standby := withStandby(t, 1)
		ch.PutAll(q, "m1", "m2", "m3")
		active.Next("m1")
		ch.Count(q, 2)
		active.Channel().Close()
		standby.ReceivesInAnyOrder("m1*", "m2", "m3")
	},
}, {
	Name: "standby-leaves",
	Rule: "A standby that leaves changes nothing, and is not chosen later.",
	Run: func(t *story) {
		ch, q, active, standby := withStandby(t, 0)
		last := ch.Consume(q, "last")
		standby.Cancel()
		ch.Put(q, "m1")
		active.Works("m1")
		active.Cancel()
		ch.Put(q, "m2")
		last.Works("m2")
	},
}, {
	Name: "after-all-have-left",
	Rule: "When all consumers have left, the next to come is active, and a former one that returns stands by.",
	Run: func(t *story) {
		ch, q, active, standby := withStandby(t, 0)
		active.Cancel()
		standby.Cancel()
		ch.Fill(q, "m1")
		next := ch.Consume(q, "next")
		active.Channel().Consume(q, active.Tag)
		ch.PutAll(q, "m2", "m3")
		next.Works("m1", "m2", "m3")
	},
}, {
	Name: "switched-off",
	Rule: "With x-single-active-consumer false, consumers take turns.",
	Run: func(t *story) {
		ch := t.Channel()
		q := ch.Queue("q", "x-single-active-consumer", false)
		first, second := ch.Consume(q, "c1"), ch.Sibling().Consume(q, "c2")
		ch.PutAll(q, "m1", "m2")
		first.Channel().AnyDelivery("m1", "m2")
		second.Channel().AnyDelivery("m1", "m2")
	},
}, {
	Name: "not-exclusive", On: classic,
	Rule: "An exclusive consumer is refused with 403.",
	Run: func(t *story) {
		ch := t.Channel()
		ch.Answers(&wire.BasicConsume{Queue: ch.Queue("q", "x-single-active-consumer", true), Exclusive: true}, wire.AccessRefused, anyChannelError)
	},
}, {
	Name: "no-get", On: quorum, Source: observed,
	Rule: "A get from a quorum queue with a single active consumer is refused with 405.",
	Run: func(t *story) {
		ch := t.Channel()
		ch.Answers(&wire.BasicGet{Queue: ch.Queue("q", "x-single-active-consumer", true)}, wire.ResourceLocked)
	},
}, {
	Name: "higher-priority-takes-over", On: quorum, Needs: feature.ConsumerPriority,
	Rule: "On a quorum queue a consumer of higher priority becomes active, once the former has acknowledged everything.",
	Run: func(t *story) {
		onlyIf(t, t.Profile.Quorum.RanksConsumers, "priorities among single active consumers")
		ch, q, active, _ := withStandby(t, 0)
		ch.Put(q, "m1")
		held := active.Next("m1")
		high := ch.Consume(q, "high", "x-priority", 5)
		ch.Fill(q, "m2")
		ch.Quiet()
		held.Ack()
		high.Works("m2")
	},
}, {
	Name: "closed-consumers-get-nothing", On: quorum, Needs: feature.ConsumerPriority,
	Rule: "A consumer that was being replaced when its channel closed is gone, also if its last message hit the delivery limit.",
	Run: func(t *story) {
		ch, closing := t.Channel(), t.Channel()
		q := ch.Queue("q", "x-single-active-consumer", true, "x-delivery-limit", 0)
		outranked := closing.Consume(q, "c1")
		ch.Put(q, "m1")
		outranked.Next("m1")
		closing.Consume(q, "c2", "x-priority", 5)
		closing.Close()
		ch.Consumers(q, 0)
		ch.Put(q, "m2")
		ch.Consume(q, "c3").Works("m2")
	},
}, {
	Name: "outranked-ends-with-channel", On: quorum, Needs: feature.ConsumerPriority,
	Rule: "A consumer that holds a message while it is being replaced ends with its channel, and does not become a standby.",
	Run: func(t *story) {
		ch, first, second := t.Channel(), t.Channel(), t.Channel()
		q := ch.Queue("q", "x-single-active-consumer", true)
		outranked := first.Consume(q, "c1")
		ch.Put(q, "m1")
		outranked.Next("m1")
		successor := second.Consume(q, "c2", "x-priority", 5)
		first.Close()
		successor.Next("m1*")
		second.Close()
		ch.Consumers(q, 0)
		ch.Consume(q, "c3").Works("m1*")
	},
}, {
	Name: "invalid", Source: unpromised(page("consumers#single-active-consumer")),
	Rule: "An x-single-active-consumer that is not a boolean is refused with 406.",
	Run:  func(t *story) { refusesArguments(t, "x-single-active-consumer", "true", 1) },
}, {
	Name: "priority-ignored", On: quorum, Source: observed, Needs: feature.ConsumerPriority,
	Rule: "Before RabbitMQ 4.0, a consumer of higher priority stands by like any other.",
	Run: func(t *story) {
		onlyIf(t, !t.Profile.Quorum.RanksConsumers, "single active consumer that ignores priorities")
		ch := t.Channel()
		q := ch.Queue("q", "x-single-active-consumer", true)
		active := ch.Consume(q, "c1")
		ch.Consume(q, "high", "x-priority", 5)
		ch.Put(q, "m1")
		active.Works("m1")
	},
}}}

const minute = 60_000

// overstays starts a consumer that holds the queue's messages until it is told that they are overdue.
func overstays(t *story, ch *channel, q string, labels ...string) (*script.Consumer, []*message) {
	onlyIf(t, t.Profile.Quorum.TimesOutConsumers, "timeout that cancels the consumer")
	consumer := ch.Consume(q, "c1", "x-consumer-timeout", t.Scaled(500))
	held := consumer.Receives(labels...)
	consumer.CancelledByBroker()
	return consumer, held
}

var consumerTimeout = group{Path: "consumer/timeout", Source: page("consumers#acknowledgement-timeout"), Needs: feature.ConsumerTimeout, Cases: []testCase{{
	Name: "closes-channel", Source: unpromised(page("consumers#acknowledgement-timeout")), On: both,
	Rule: "Before RabbitMQ 4.3, a delivery held for 30 minutes closes its channel with 406 and is requeued.",
	Run: func(t *story) {
		onlyIf(t, !t.Profile.Quorum.TimesOutConsumers, "timeout that closes the channel")
		t.NeedVirtualClock()
		ch, q := queueWith(t, "m1")
		ch.Consume(q, "c1").Next("m1")
		t.Sleep(29 * minute)
		ch.Quiet()
		t.Sleep(3 * minute)
		ch.ClosedByBroker(wire.PreconditionFailed)
		ch.Holds(q, "m1*")
	},
}, {
	Name: "per-queue",
	Rule: "x-consumer-timeout shortens the time on a classic queue. RabbitMQ 4.3 refuses it there with 406.",
	Run: func(t *story) {
		ch, request := t.Channel(), t.Declaration("q", "x-consumer-timeout", 2*minute)
		if ch.Answers(request, acceptedIf(!t.Profile.Quorum.TimesOutConsumers, wire.PreconditionFailed)) != accepted {
			return
		}
		t.NeedVirtualClock()
		ch.Put(request.Queue, "m1")
		ch.Consume(request.Queue, "c1").Next("m1")
		t.Sleep(4 * minute)
		ch.ClosedByBroker(wire.PreconditionFailed)
	},
}, {
	Name: "cancels-consumer", On: quorum, Source: observed, Needs: feature.CancelNotify,
	Rule: "From RabbitMQ 4.3 on, an overdue delivery is taken back and its consumer cancelled, while the channel lives.",
	Run: func(t *story) {
		onlyIf(t, t.Profile.Quorum.TimesOutConsumers, "timeout that cancels the consumer")
		ch, q := queueWith(t, "m1")
		watch := t.Watch()
		consumer := ch.Consume(q, "c1", "x-consumer-timeout", 500)
		consumer.Next("m1")
		consumer.CancelledByBroker()
		watch.NotBefore(500)
		t.Channel().Take(q, "m1*").NoHeader("x-delivery-count")
	},
}, {
	Name: "resumes-once-settled", On: quorum, Source: observed, Needs: feature.CancelNotify,
	Rule: "From RabbitMQ 4.3 on, a consumer whose deliveries were taken back gets more once it has settled them all.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1", "m2", "m3")
		consumer, held := overstays(t, ch, q, "m1", "m2", "m3")
		ch.Count(q, 3)
		held[0].Ack()
		held[2].Ack()
		ch.Quiet()
		held[1].Ack()
		consumer.ReceivesInAnyOrder("m1*", "m2*", "m3*")
		ch.Close()
	},
}, {
	Name: "cancel-ok-ends-consumer", On: quorum, Source: observed, Needs: feature.CancelNotify,
	Rule: "From RabbitMQ 4.3 on, a client that answers the cancel with cancel-ok ends its consumer.",
	Run: func(t *story) {
		ch, q := queueWith(t, "m1")
		consumer, held := overstays(t, ch, q, "m1")
		ch.Send(&wire.BasicCancelOk{ConsumerTag: consumer.Tag})
		held[0].Ack()
		ch.Consumers(q, 0)
		ch.Take(q, "m1*")
	},
}, {
	Name: "standby-takes-over", On: quorum, Source: observed, Needs: feature.CancelNotify | feature.SingleActiveConsumer,
	Rule: "From RabbitMQ 4.3 on, a single active consumer that times out gives way to the next.",
	Run: func(t *story) {
		ch := t.Channel()
		q := ch.Queue("q", "x-single-active-consumer", true)
		ch.Fill(q, "m1")
		overstays(t, ch, q, "m1")
		t.Channel().Consume(q, "c2").Works("m1*")
	},
}, {
	Name: "spares-the-acked", On: quorum, Source: observed, Needs: feature.CancelNotify,
	Rule: "From RabbitMQ 4.3 on, only overdue deliveries are taken back. Requeuing one does no harm, even if its queue is gone.",
	Run: func(t *story) {
		onlyIf(t, t.Profile.Quorum.TimesOutConsumers, "timeout that cancels the consumer")
		ch, q := queueWith(t, "m1", "m2", "m3")
		var held []*message
		timeout := t.Scaled(1000)
		t.Watch().Within(timeout, func() {
			held = ch.Consume(q, "c1", "x-consumer-timeout", timeout).Receives("m1", "m2", "m3")
			held[1].Ack()
			ch.Fence()
		})
		ch.Consumer("c1").CancelledByBroker()
		ch.Count(q, 2)
		ch.Consumer("c1").Cancel()
		ch.Call(&wire.QueueDelete{Queue: q})
		held[0].Requeue()
	},
}}}
