package property_test

import "github.com/conform/conform/internal/amqp/wire"

// withGrave declares q, whose dead letters go to a consumer of the queue dead.
func (s *story) withGrave(args ...any) {
	s.declare("dead")
	s.declare("q", buryIn("dead", args...)...)
	s.consume("dead", "grave")
}

func (s *story) buried(reason string, messages ...message) {
	for _, m := range messages {
		s.deliver("grave", m.died("q", reason, "dead"))
	}
}

var limitForks = []fork{
	{"length-limit-holds", "a queue holds one too many", func(s *story) {
		s.declare("q", "x-max-length", 2)
		s.publish(m1, m2, m3)
		s.drain("q", append(s.only(m1), m2, m3)...)
	}},
	{"length-limit-holds", "a limit in bytes is ignored", func(s *story) {
		s.declare("q", "x-max-length-bytes", either(s, 4, 3))
		s.publish(m1, m2)
		s.drain("q", m1, m2)
	}},
	{"drops-only-the-head-when-full", "an unacked message counts against the limit", func(s *story) {
		s.withGrave("x-max-length", 2)
		if s.publish(m3); s.broken {
			s.get("q", m3, 0)
		}
		s.publish(m1, m2)
		s.buried("maxlen", either(s, m3, m1))
	}},
	{"never-expires-early", "a message expires a millisecond early", func(s *story) {
		s.withGrave("x-message-ttl", 500)
		s.publish(m1.expiring("100"))
		s.wait(either(s, 100*ms, 99*ms))
		s.buried("expired", m1.expiring("100"))
	}},
	{"never-expires-early", "a message expires while a client holds it", func(s *story) {
		s.withGrave("x-message-ttl", 100)
		s.publish(m1)
		if s.get("q", m1, 0); !s.broken {
			s.requeue()
		}
		s.wait(100 * ms)
		s.buried("expired", m1)
	}},
	{"expires-only-at-the-head", "a short TTL does not wait behind a long one", func(s *story) {
		s.withGrave()
		s.publish(m1.expiring("3000"), m2.expiring("300"))
		s.wait(either(s, 3000*ms, 300*ms))
		s.buried("expired", append(s.unless(m1.expiring("3000")), m2.expiring("300"))...)
	}},
	{"never-delivered-late", "a requeue starts the TTL again", func(s *story) {
		s.declare("q", "x-message-ttl", 100)
		s.publish(m1)
		s.wait(60 * ms)
		s.get("q", m1, 0)
		s.requeue()
		s.wait(60 * ms)
		s.drain("q", s.only(m1.redelivered())...)
	}},
	{"count-matches-contents", "an expired message at the head is still counted", func(s *story) {
		s.declare("q")
		s.publish(either(s, []message{m2, m1.expiring("10")}, []message{m1.expiring("10"), m2})...)
		s.wait(20 * ms)
		s.count(2, 0)
	}},
}

// ladder sends m1 from q to a queue with a TTL and back, so many times, and returns its next delivery.
func (s *story) ladder(laps int) message {
	s.declare("q", buryIn("wait")...)
	s.declare("wait", buryIn("q", "x-message-ttl", 10)...)
	m := m1
	s.publish(m)
	for range laps {
		s.get("q", m, 0)
		s.reject()
		s.wait(20 * ms)
		m = m.died("q", "rejected", "wait").died("wait", "expired", "q")
	}
	return m
}

var deadLetterForks = []fork{
	{"dead-letters-arrive", "a retry ladder is taken for a loop", func(s *story) {
		s.drain("q", s.unless(s.ladder(3))...)
	}},
	{"x-death-is-exact", "a count does not rise", func(s *story) {
		m := s.ladder(2)
		entries, _ := wire.Lookup[wire.Array](m.Headers, "x-death")
		s.get("q", m.header("x-death", wire.Array{entries[0], entries[1].(wire.Table).With("count", either(s, 2, 1))}), 0)
	}},
	{"x-death-is-exact", "original-expiration is left out", func(s *story) {
		s.withGrave()
		s.publish(m1.expiring("0"))
		s.buried("expired", either(s, m1.expiring("0"), m1))
	}},
	{"x-death-is-exact", "the reason is wrong", func(s *story) {
		s.withGrave("x-max-length", 0)
		s.publish(m1)
		s.buried(either(s, "maxlen", "rejected"), m1)
	}},
	{"first-and-last-death-are-exact", "the first death is overwritten", func(s *story) {
		s.get("q", s.ladder(1).header("x-first-death-queue", either(s, "q", "wait")), 0)
	}},
	{"loops-are-dropped", "an expired message comes back to its queue", func(s *story) {
		s.declare("q", buryIn("q")...)
		s.publish(m1.expiring("10"))
		s.wait(20 * ms)
		s.drain("q", s.only(m1.expiring("10").died("q", "expired", "q"))...)
	}},
	{"dead-letters-only-for-cause", "an acked message is dead-lettered", func(s *story) {
		s.withGrave()
		s.publish(m1)
		s.get("q", m1, 0)
		s.send(either[wire.Method](s, &wire.BasicNack{DeliveryTag: 1}, &wire.BasicAck{DeliveryTag: 1}))
		s.buried("rejected", m1)
	}},
	{"dead-letters-keep-their-order", "one nack buries two messages in reverse", func(s *story) {
		s.withGrave()
		s.publish(m1, m2)
		s.get("q", m1, 1)
		s.get("q", m2, 0)
		s.send(&wire.BasicNack{DeliveryTag: 2, Multiple: true})
		s.buried("rejected", either(s, m1, m2), either(s, m2, m1))
	}},
	{"dead-letters-keep-their-order", "one large publish drops two messages in reverse", func(s *story) {
		s.withGrave("x-max-length-bytes", 5)
		s.publish(m1, m2, named("large"))
		s.buried("maxlen", either(s, m1, m2), either(s, m2, m1))
	}},
	{"drops-only-the-head-when-full", "the reversal shows in what the next queue drops", func(s *story) {
		s.declare("dead")
		s.declare("next", buryIn("dead", "x-max-length", 1)...)
		s.quorum(buryIn("next", "x-max-length-bytes", 5)...)
		s.consume("dead", "grave")
		s.publish(m1, m2, named("large"))
		s.deliver("grave", either(s, m1, m2).died("q", "maxlen", "next").died("next", "maxlen", "dead"))
	}},
}
