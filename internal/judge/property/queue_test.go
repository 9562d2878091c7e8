package property_test

import (
	"slices"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
)

// unless gives the messages in the legal story, and none in the broken one.
func (s *story) unless(messages ...message) []message { return either(s, messages, nil) }

// only gives the messages in the broken story, and none in the legal one.
func (s *story) only(messages ...message) []message { return either(s, nil, messages) }

var lossForks = []fork{
	{"routed-is-kept", "one of two bound queues misses a message", func(s *story) {
		m := m1.via("amq.fanout", "")
		for _, queue := range []string{"a", "b"} {
			s.declare(queue)
			s.bind("amq.fanout", "", queue)
		}
		s.publish(m)
		s.drain("a", m)
		s.drain("b", s.unless(m)...)
	}},
	{"routed-is-kept", "a message vanishes before the TTL of its policy", func(s *story) {
		s.Existing = &topology.Topology{Policies: []topology.Policy{{Pattern: "^q$", Definition: wire.NewTable("message-ttl", 100)}}}
		s.declare("q")
		s.publish(m1)
		s.wait(either(s, 100*ms, 99*ms))
		s.empty("q")
	}},
	{"confirmed-is-kept", "a get right after the confirm finds nothing", func(s *story) {
		s.declare("q")
		s.confirm()
		s.hurried = true
		if s.publish(m1); s.broken {
			s.acked(1)
		}
		if s.empty("q"); !s.broken {
			s.acked(1)
		}
	}},
	{"committed-is-kept/quorum", "a commit succeeds for a message that the queue refused", func(s *story) {
		s.quorum("x-max-length", 1, "x-overflow", "reject-publish")
		s.transact()
		s.publish(m1, m2)
		s.commit()
		s.publish(m3)
		s.answer(&wire.TxCommit{}, wire.PreconditionFailed, &wire.TxCommitOk{})
		s.connect().drain("q", m1, m2)
	}},
	{"count-matches-contents/quorum", "only the count shows that a committed message was refused", func(s *story) {
		s.quorum("x-max-length", 1, "x-overflow", "reject-publish")
		s.transact()
		s.publish(m1, m2)
		s.commit()
		s.publish(m3)
		s.answer(&wire.TxCommit{}, wire.PreconditionFailed, &wire.TxCommitOk{})
		s.connect().get("q", m1, 1)
	}},
	{"unsettled-comes-back", "a channel's end loses what it held", func(s *story) {
		s.declare("q")
		s.publish(m1)
		s.get("q", m1, 0)
		s.close()
		s.connect().drain("q", s.unless(m1.redelivered())...)
	}},
	{"unsettled-comes-back", "an ack that was rolled back takes effect", func(s *story) {
		s.declare("q")
		s.publish(m1)
		s.transact()
		s.get("q", m1, 0)
		s.ack()
		s.call(&wire.TxRollback{}, &wire.TxRollbackOk{})
		s.call(&wire.BasicRecover{Requeue: true}, &wire.BasicRecoverOk{})
		s.drain("q", s.unless(m1.redelivered())...)
	}},
	{"durable-survives", "a crash loses a confirmed persistent message", func(s *story) {
		s.declare("q")
		s.confirm()
		if s.publish(m1.persistent()); s.broken {
			s.acked(1)
		}
		s.hurried = true
		s.outage(history.Crashing)
		s.hurried = false
		s.empty("q")
	}},
	{"transient-does-not-survive", "a transient message is there after a restart", func(s *story) {
		m := either(s, m1.persistent(), m1)
		s.declare("q")
		s.publish(m)
		s.outage(history.Stopping)
		s.drain("q", m.redelivered())
	}},
	{"purged-is-gone", "a purge leaves a ready message", func(s *story) {
		s.declare("q")
		s.publish(m1, m2)
		s.get("q", m1, 1)
		s.call(&wire.QueuePurge{Queue: "q"}, &wire.QueuePurgeOk{MessageCount: 1})
		s.requeue()
		s.drain("q", append([]message{m1.redelivered()}, s.only(m2)...)...)
	}},
	{"nothing-is-doubled", "two matching bindings give two copies", func(s *story) {
		m := m1.via("amq.topic", "a")
		s.declare("q")
		s.bind("amq.topic", "a", "q")
		s.bind("amq.topic", "*", "q")
		s.publish(m)
		s.drain("q", append(s.only(m), m)...)
	}},
	{"nothing-is-doubled", "an acked message comes back after a clean restart, as it may after a crash", func(s *story) {
		s.declare("q")
		s.publish(m1.persistent())
		s.get("q", m1.persistent(), 0)
		s.ack()
		s.outage(either(s, history.Crashing, history.Stopping))
		s.drain("q", m1.persistent().redelivered())
	}},
	{"nothing-is-doubled", "a close overtakes an ack", func(s *story) {
		s.declare("q")
		s.publish(m1)
		s.get("q", m1, 0)
		s.ack()
		s.hurried = true
		s.close()
		s.hurried, s.actor = false, s.connect()
		s.drain("q", s.only(m1.redelivered())...)
	}},
	{"nothing-is-doubled", "an ack is forgotten long before the close", func(s *story) {
		s.declare("q")
		s.publish(m1)
		s.get("q", m1, 0)
		s.ack()
		s.close()
		s.actor = s.connect()
		s.drain("q", s.only(m1.redelivered())...)
	}},
	{"get-finds-ready-messages", "a get misses a message that a later one finds", func(s *story) {
		s.declare("q")
		s.hurried = !s.broken
		s.publish(m1)
		s.empty("q")
		s.get("q", m1, 0)
	}},
	{"count-matches-contents", "the count includes an unacked message", func(s *story) {
		s.declare("q")
		s.publish(m1, m2)
		s.get("q", m1, 1)
		s.count(either(s, 1, 2), 0)
	}},
	{"count-matches-contents", "a purge reports too few", func(s *story) {
		s.declare("q")
		s.publish(m1, m2)
		s.call(&wire.QueuePurge{Queue: "q"}, &wire.QueuePurgeOk{MessageCount: either[uint32](s, 2, 1)})
	}},
}

var requeueForks = []fork{
	{"redelivery-is-flagged", "the flag is missing on the third lap", func(s *story) {
		s.declare("q")
		s.publish(m1)
		for _, m := range []message{m1, m1.redelivered(), either(s, m1.redelivered(), m1)} {
			s.get("q", m, 0)
			s.requeue()
		}
	}},
	{"first-delivery-is-not-flagged", "a message that waited behind a full consumer is flagged", func(s *story) {
		s.declare("q")
		s.oneAtATime()
		s.consume("q", "c")
		s.publish(m1)
		s.deliver("c", m1)
		s.publish(m2)
		// With an ack just before the close, the next message may have gone out unseen.
		s.rest()
		if s.hurried = true; !s.broken {
			s.ack()
		}
		s.close()
		s.hurried = false
		s.connect().drain("q", append(s.only(m1.redelivered()), m2.redelivered())...)
	}},
	{"delivery-count-is-right/quorum", "the count stops rising", func(s *story) {
		s.quorum()
		s.publish(m1)
		for _, m := range []message{m1, m1.lap(1), m1.lap(either(s, 2, 1))} {
			s.get("q", m, 0)
			s.requeue()
		}
	}},
	{"delivery-count-is-right/quorum", "a nack counts as a failure under the rules of 4.3", func(s *story) {
		s.use("rabbitmq-4.3")
		s.quorum()
		s.publish(m1)
		s.get("q", m1, 0)
		s.requeue()
		s.get("q", either(s, m1.redelivered(), m1.lap(1)).header("x-acquired-count", 1), 0)
	}},
	{"delivery-limit-holds/quorum", "a message gets one delivery too many", func(s *story) {
		s.quorum("x-delivery-limit", either(s, 1, 0))
		s.publish(m1)
		s.get("q", m1, 0)
		s.requeue()
		s.get("q", m1.lap(1), 0)
	}},
	{"delivery-limit-is-not-early/quorum", "a message gets one delivery too few", func(s *story) {
		s.declare("dead")
		s.quorum(buryIn("dead", "x-delivery-limit", either(s, 0, 1))...)
		s.publish(m1)
		s.get("q", m1, 0)
		s.requeue()
		s.drain("dead", m1.died("q", "delivery_limit", "dead"))
	}},
	{"first-in-first-out", "two publishes of one channel swap", func(s *story) {
		s.declare("q")
		s.consume("q", "c")
		second := either(s, s.connect(), s.actor)
		s.hurried = true
		s.publish(m1)
		second.publish(m2)
		s.deliver("c", m2, m1)
	}},
	{"higher-priority-first", "a priority above the maximum outranks the maximum", func(s *story) {
		s.declare("q", "x-max-priority", 5)
		s.publish(m1.ranked(either[uint8](s, 4, 5)), m2.ranked(9), m3)
		s.drain("q", either(s, []message{m2.ranked(9), m1.ranked(4), m3}, []message{m3, m1.ranked(5), m2.ranked(9)})...)
	}},
	{"higher-priority-first/quorum", "an older high message waits for a normal one", func(s *story) {
		s.quorum()
		s.publish(either(s, []message{m2, m1.ranked(5)}, []message{m1.ranked(5), m2})...)
		s.drain("q", m2, m1.ranked(5))
	}},
	{"two-high-for-each-normal/quorum", "priority is ignored", func(s *story) {
		s.quorum()
		s.publish(m1, m2, m3.ranked(5))
		s.drain("q", either(s, []message{m3.ranked(5), m1, m2}, []message{m1, m2, m3.ranked(5)})...)
	}},
	{"two-high-for-each-normal/quorum", "priority is strict", func(s *story) {
		s.quorum()
		normal, high := named("normal"), []message{m1.ranked(5), m2.ranked(5), m3.ranked(5)}
		s.publish(append([]message{normal}, high...)...)
		s.drain("q", slices.Insert(high, either(s, 2, 3), normal)...)
	}},
	{"retry-waits-its-delay/quorum", "a nacked message comes straight back", func(s *story) {
		s.use("rabbitmq-4.3")
		s.quorum("x-delayed-retry-type", "returned", "x-delayed-retry-min", 100)
		s.publish(m1)
		s.get("q", m1, 0)
		s.requeue()
		s.wait(either(s, 100*ms, 99*ms))
		s.get("q", m1.redelivered().header("x-acquired-count", 1), 0)
	}},
	{"requeue-keeps-its-place", "a classic queue requeues to the back", func(s *story) {
		s.declare("q")
		s.publish(m1, m2)
		s.get("q", m1, 1)
		s.requeue()
		s.drain("q", either(s, []message{m1.redelivered(), m2}, []message{m2, m1.redelivered()})...)
	}},
	{"requeue-keeps-its-place/quorum", "a quorum queue with a limit requeues to the back, as one without does", func(s *story) {
		s.quorum("x-delivery-limit", either(s, -1, 5))
		s.publish(m1, m2)
		s.get("q", m1, 1)
		s.requeue()
		s.drain("q", m2, m1.lap(1))
	}},
}

var consumerForks = []fork{
	{"prefetch-is-never-exceeded", "a consumer gets one too many", func(s *story) {
		s.declare("q")
		s.publish(m1, m2)
		s.oneAtATime()
		s.consume("q", "c")
		if s.deliver("c", m1); !s.broken {
			s.ack()
		}
		s.deliver("c", m2)
	}},
	{"prefetch-is-never-exceeded", "a global limit is applied to each consumer", func(s *story) {
		s.use(either(s, "rabbitmq-4.3", "rabbitmq-4.2"))
		s.declare("q")
		s.call(&wire.BasicQos{PrefetchCount: 1, Global: true}, &wire.BasicQosOk{})
		s.consume("q", "a")
		s.consume("q", "b")
		s.publish(m1)
		s.deliver("a", m1)
		s.publish(m2)
		s.deliver("b", m2)
	}},
	{"no-message-waits-beside-room", "an ack frees no room", func(s *story) {
		s.declare("q")
		s.publish(m1, m2)
		s.oneAtATime()
		s.consume("q", "c")
		s.deliver("c", m1)
		s.ack()
		s.deliver("c", s.unless(m2)...)
	}},
	{"no-message-waits-beside-room", "a standby is not served when the active consumer is cancelled", func(s *story) {
		s.declare("q", "x-single-active-consumer", true)
		s.publish(m1, m2)
		s.oneAtATime()
		s.consume("q", "active")
		s.deliver("active", m1)
		s.consume("q", "standby")
		s.call(&wire.BasicCancel{ConsumerTag: "active"}, &wire.BasicCancelOk{ConsumerTag: "active"})
		s.deliver("standby", s.unless(m2)...)
	}},
	{"higher-consumer-first", "x-priority is ignored", func(s *story) {
		s.declare("q")
		s.consume("q", "low")
		s.consume("q", "high", "x-priority", 1)
		s.publish(m1)
		s.deliver(either(s, "high", "low"), m1)
	}},
	{"consumers-take-turns", "the first consumer gets everything", func(s *story) {
		s.declare("q")
		s.consume("q", "a")
		s.consume("q", "b")
		s.publish(m1)
		s.deliver("a", m1)
		s.publish(m2)
		s.deliver(either(s, "b", "a"), m2)
	}},
	{"one-active-consumer", "a standby takes turns", func(s *story) {
		s.declare("q", "x-single-active-consumer", true)
		s.consume("q", "active")
		s.consume("q", "standby")
		s.publish(m1)
		s.deliver(either(s, "active", "standby"), m1)
	}},
	{"cancel-is-announced", "a queue is deleted in silence", func(s *story) {
		s.declare("q")
		s.consume("q", "c")
		if s.call(&wire.QueueDelete{Queue: "q"}, &wire.QueueDeleteOk{}); !s.broken {
			s.hear(&wire.BasicCancel{ConsumerTag: "c", NoWait: true})
		}
	}},
	{"count-matches-consumers", "a cancelled consumer is still counted", func(s *story) {
		s.declare("q")
		s.consume("q", "c")
		s.call(&wire.BasicCancel{ConsumerTag: "c"}, &wire.BasicCancelOk{ConsumerTag: "c"})
		s.count(0, either(s, 0, 1))
	}},
}
