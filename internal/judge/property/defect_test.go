package property_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/defects"
)

// labels gives each violation of a story on a release as "check, defect, former check".
func labels(version string, tell func(*story)) (lines []string) {
	s := newStory(true)
	s.Broker = defects.Broker{Product: "RabbitMQ", Version: version}
	tell(s)
	for _, v := range s.verdict().Violations {
		lines = append(lines, strings.Join([]string{v.Check, v.Defect.ID, v.FormerCheck}, ", "))
	}
	return lines
}

func told(about string) func(*story) {
	for _, f := range forks {
		if f.about == about {
			return f.tell
		}
	}
	panic("no story is about " + about)
}

// acksAndCloses has a quorum queue forget the last of so many acks, which a close follows at once.
func acksAndCloses(count int) func(*story) {
	return func(s *story) {
		s.quorum()
		var all []message
		for i := range count {
			all = append(all, named(fmt.Sprint("m", i)))
		}
		s.publish(all...)
		s.consume("q", "c")
		s.deliver("c", all...)
		s.rest()
		s.hurried = true
		for tag := range uint64(count) {
			s.send(&wire.BasicAck{DeliveryTag: tag + 1})
		}
		s.close()
		s.hurried, s.actor = false, s.connect()
		s.drain("q", all[count-1].lap(1))
	}
}

// swaps has a queue deliver two messages in the wrong order.
func swaps(s *story, queue string) {
	first, second := named("first").via("", queue), named("second").via("", queue)
	s.publish(first, second)
	s.drain(queue, second, first)
}

func handsOver(s *story) {
	s.declare("q", "x-single-active-consumer", true)
	s.oneAtATime()
	s.consume("q", "active")
	s.consume("q", "standby")
	s.publish(m1)
	s.deliver("active", m1)
	s.publish(m2)
	s.call(&wire.BasicCancel{ConsumerTag: "active"}, &wire.BasicCancelOk{ConsumerTag: "active"})
	s.publish(m3)
	s.deliver("standby", m3)
	s.ack()
	s.deliver("standby", m2)
}

func refusesCommitted(s *story) {
	told("only the count shows that a committed message was refused")(s)
}

func bindCrashes(deleted bool) func(*story) {
	return func(s *story) {
		s.declare("q")
		other := s.connect()
		s.send(&wire.QueueBind{Queue: "q", Exchange: "amq.direct"})
		if s.hurried = true; deleted {
			other.call(&wire.QueueDelete{Queue: "q"}, &wire.QueueDeleteOk{})
		}
		s.note(history.Received, s.conn, wire.Command{Method: &wire.ConnectionClose{ReplyCode: wire.InternalError}})
	}
}

// publishFails has the broker miss q for a publish, while another connection deletes a queue.
func publishFails(deleted string) func(*story) {
	return func(s *story) {
		s.declare("q")
		s.declare("other")
		other := s.connect()
		s.hurried = true
		s.publish(m1)
		other.call(&wire.QueueDelete{Queue: deleted}, &wire.QueueDeleteOk{})
		s.note(history.Received, s.conn, wire.Command{Method: &wire.ConnectionClose{
			ReplyCode: wire.ResourceError, ReplyText: `failed to deliver message: {not_found,{resource,<<"/">>,queue,<<"q">>}}`, ClassID: 60, MethodID: 40,
		}})
	}
}

// reverses has a quorum queue with a limit drop two messages for those that follow, and bury them in reverse.
func reverses(limit string, most int, following ...message) func(*story) {
	return func(s *story) {
		s.declare("dead")
		s.quorum(buryIn("dead", limit, most)...)
		s.publish(m1, m2)
		s.publish(following...)
		s.drain("dead", m2.died("q", "maxlen", "dead"), m1.died("q", "maxlen", "dead"))
	}
}

func crashesOver(name string) func(*story) {
	return func(s *story) {
		s.send(&wire.BasicGet{Queue: name})
		s.note(history.Received, s.conn, wire.Command{Method: &wire.ConnectionClose{ReplyCode: wire.InternalError}})
	}
}

const (
	reversal = "dead-letters-keep-their-order/quorum"
	lostAck  = "nothing-is-doubled/settled-before-close/quorum"
	refused  = ", refused-commit, committed-is-kept/quorum"
	renamed  = ", , committed-is-kept/quorum"
)

var _ = DescribeTable("a known defect explains", func(version string, tell func(*story), want ...string) {
	Expect(labels(version, tell)).To(ConsistOf(want))
},
	Entry("an ack that a close overtook in a burst", "4.2.5", acksAndCloses(40), "nothing-is-doubled/quorum, acks-before-close, "+lostAck),
	Entry("no ack that was lost without a burst", "4.2.5", acksAndCloses(3), "nothing-is-doubled/quorum, , "+lostAck),
	Entry("nothing on another queue after a lost ack", "4.2.5", func(s *story) {
		acksAndCloses(40)(s)
		s.declare("other")
		swaps(s, "other")
	}, "nothing-is-doubled/quorum, acks-before-close, "+lostAck, "first-in-first-out, , "),

	Entry("a count that lacks a committed message", "4.3.5", refusesCommitted,
		"count-matches-contents/quorum"+refused, "full-queue-refuses/quorum"+refused),
	Entry("nothing on a broker that is not RabbitMQ, whose list keeps its names", "none", refusesCommitted,
		"count-matches-contents/quorum"+renamed, "full-queue-refuses/quorum"+renamed),
	Entry("no rule that a missing message cannot break", "4.2.5", func(s *story) {
		refusesCommitted(s)
		s.connect().get("q", m2.redelivered(), 0)
	}, "count-matches-contents/quorum"+refused, "full-queue-refuses/quorum"+refused, "first-delivery-is-not-flagged/quorum"+renamed),

	Entry("a backlog that waits after a handover", "3.13.7", handsOver,
		"no-message-waits-beside-room, stranded-backlog, ", "first-in-first-out, stranded-backlog, "),
	Entry("none on a release that has mended it", "4.1.3", handsOver, "no-message-waits-beside-room, , ", "first-in-first-out, , "),
	Entry("no swap on another queue, though it breaks the same rule", "3.13.7", func(s *story) {
		handsOver(s)
		s.declare("other")
		swaps(s, "other")
	}, "no-message-waits-beside-room, stranded-backlog, ", "first-in-first-out, stranded-backlog, ", "first-in-first-out, , "),

	Entry("a wrong drop after reversed dead letters", "4.1.3", func(s *story) { told("the reversal shows in what the next queue drops")(s) },
		"drops-only-the-head-when-full, reversed-dead-letters, dead-letters-keep-their-order/quorum"),
	Entry("a reversal of what was dropped together", "4.1.3", reverses("x-max-length-bytes", 5, named("large")),
		reversal+", reversed-dead-letters, "),
	Entry("no reversal of what was dropped one by one", "4.1.3", reverses("x-max-length", 2, m3, named("m4")), reversal+", , "),
	Entry("no reversal by a classic queue", "4.1.3", func(s *story) { told("one large publish drops two messages in reverse")(s) },
		"dead-letters-keep-their-order, , "),

	Entry("a crash over a bind that a delete overtakes", "4.3.5", bindCrashes(true), "valid-requests-succeed/queue.bind, bind-meets-deletion, "),
	Entry("no crash over a bind of a queue that stays", "4.3.5", bindCrashes(false), "valid-requests-succeed/queue.bind, , "),

	Entry("a close over a publish that a delete overtakes", "4.2.5", publishFails("q"), "valid-requests-succeed/basic.publish, publish-meets-deletion, "),
	Entry("no close over a publish to a queue that stays", "4.2.5", publishFails("other"), "valid-requests-succeed/basic.publish, , "),

	Entry("a crash over a long name", "4.2.5", crashesOver(strings.Repeat("é", 120)),
		"valid-requests-succeed/basic.get, long-error-text, error-text/multi-byte/connection-close-541"),
	Entry("a crash over a short name, on the release that has that", "3.13.7", crashesOver("語"),
		"valid-requests-succeed/basic.get, wide-error-text, error-text/short-multi-byte/connection-close-541"),
	Entry("no such crash on a later release", "4.2.5", crashesOver("語"),
		"valid-requests-succeed/basic.get, , error-text/short-multi-byte/connection-close-541"),
)
