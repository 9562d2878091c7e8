package property_test

import (
	"strings"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

// answer ends a request with a close in the legal story, and with the reply in the broken one.
func (s *story) answer(request wire.Method, code uint16, reply wire.Method) {
	if s.send(request); !s.broken {
		s.refused(code, request.ID())
	} else if reply != nil {
		s.hear(reply)
	}
}

var channelForks = []fork{
	{"requests-are-answered", "a reply never comes", func(s *story) {
		if s.send(&wire.BasicQos{}); !s.broken {
			s.hear(&wire.BasicQosOk{})
		}
	}},
	{"replies-answer-requests", "a no-wait request is answered", func(s *story) {
		s.call(&wire.ConfirmSelect{NoWait: s.broken}, &wire.ConfirmSelectOk{})
	}},
	{"delivery-tags-count-up", "a tag is skipped", func(s *story) {
		s.declare("q")
		s.publish(m1)
		s.tag = either[uint64](s, 0, 1)
		s.get("q", m1, 0)
	}},
	{"delivers-only-to-consumers", "a delivery follows cancel-ok", func(s *story) {
		s.hurried = true
		s.declare("q")
		s.consume("q", "c")
		s.publish(m1)
		if s.send(&wire.BasicCancel{ConsumerTag: "c"}); s.broken {
			s.hear(&wire.BasicCancelOk{ConsumerTag: "c"})
		}
		if s.deliver("c", m1); !s.broken {
			s.hear(&wire.BasicCancelOk{ConsumerTag: "c"})
		}
	}},
	{"connections-stay-up", "a socket breaks without a fault", func(s *story) {
		s.note(either(s, history.Fault, history.Step), s.conn, wire.Command{})
		s.note(history.Lost, s.conn, wire.Command{})
	}},
	{"valid-requests-succeed/basic.get", "a get from a queue that exists is refused", func(s *story) {
		s.declare(either(s, "other", "q"))
		s.send(&wire.BasicGet{Queue: "q"})
		s.refused(wire.NotFound, wire.IDBasicGet)
	}},
	{"valid-requests-succeed/queue.declare", "a redeclare in another integer width is refused", func(s *story) {
		s.declare("q", "x-max-length", 5)
		s.send(&wire.QueueDeclare{Queue: "q", Durable: true, Arguments: wire.NewTable("x-max-length", either(s, 6, 5))})
		s.refused(wire.PreconditionFailed, wire.IDQueueDeclare)
	}},
	{"valid-requests-succeed/basic.get/quorum", "a get ends in an internal error", func(s *story) {
		s.quorum()
		if s.send(&wire.BasicGet{Queue: "q"}); s.broken {
			s.note(history.Received, s.conn, wire.Command{Method: &wire.ConnectionClose{ReplyCode: wire.InternalError}})
		} else {
			s.hear(&wire.BasicGetEmpty{})
		}
	}},
	{"valid-requests-succeed/basic.get", "an error about a long multi-byte name ends in an internal error", func(s *story) {
		if s.send(&wire.BasicGet{Queue: strings.Repeat("語", 80)}); s.broken {
			s.note(history.Received, s.conn, wire.Command{Method: &wire.ConnectionClose{ReplyCode: wire.InternalError}})
		} else {
			s.refused(wire.NotFound, wire.IDBasicGet)
		}
	}},
	{"invalid-requests-fail/basic.ack", "a delivery is acked twice", func(s *story) {
		s.declare("q")
		s.publish(m1)
		s.get("q", m1, 0)
		s.ack()
		s.answer(&wire.BasicAck{DeliveryTag: 1}, wire.PreconditionFailed, nil)
	}},
	{"invalid-requests-fail/basic.get", "an exclusive queue serves a stranger", func(s *story) {
		s.connect().call(&wire.QueueDeclare{Queue: "q", Exclusive: true}, &wire.QueueDeclareOk{Queue: "q"})
		s.answer(&wire.BasicGet{Queue: "q"}, wire.ResourceLocked, &wire.BasicGetEmpty{})
	}},
	{"invalid-requests-fail/basic.get", "an auto-delete queue outlives its last consumer", func(s *story) {
		s.call(&wire.QueueDeclare{Queue: "q", Durable: true, AutoDelete: true}, &wire.QueueDeclareOk{Queue: "q"})
		s.consume("q", "c")
		s.call(&wire.BasicCancel{ConsumerTag: "c"}, &wire.BasicCancelOk{ConsumerTag: "c"})
		s.answer(&wire.BasicGet{Queue: "q"}, wire.NotFound, &wire.BasicGetEmpty{})
	}},
	{"invalid-requests-fail/exchange.declare", "an auto-delete exchange outlives its last binding", func(s *story) {
		s.call(&wire.ExchangeDeclare{Exchange: "x", Type: "direct", AutoDelete: true}, &wire.ExchangeDeclareOk{})
		s.declare("q")
		s.bind("x", "", "q")
		s.call(&wire.QueueDelete{Queue: "q"}, &wire.QueueDeleteOk{})
		s.answer(&wire.ExchangeDeclare{Exchange: "x", Passive: true}, wire.NotFound, &wire.ExchangeDeclareOk{})
	}},
	{"invalid-requests-fail/queue.declare", "an unused queue outlives its x-expires", func(s *story) {
		s.declare("q", "x-expires", 100)
		s.wait(60 * ms)
		s.count(0, 0)
		s.wait(60 * ms)
		s.count(0, 0)
		s.wait(110 * ms)
		s.answer(&wire.QueueDeclare{Queue: "q", Passive: true}, wire.NotFound, &wire.QueueDeclareOk{Queue: "q"})
	}},
	{"refusals-have-the-right-code/basic.publish", "a missing exchange is called forbidden", func(s *story) {
		s.publish(m1.via("missing", ""))
		s.refused(either[uint16](s, wire.NotFound, wire.AccessRefused), wire.IDBasicPublish)
	}},
}

var routingForks = []fork{
	{"routes-only-where-bound", "a star matches no word", func(s *story) {
		s.exchange("x", "topic")
		s.declare("q")
		s.bind("x", either(s, "a.#", "a.*"), "q")
		s.publish(m1.via("x", "a"))
		s.drain("q", m1.via("x", "a"))
	}},
	{"routes-only-where-bound", "x-match all is treated as any", func(s *story) {
		s.exchange("x", "headers")
		s.declare("q")
		s.bind("x", "", "q", "x-match", either(s, "any", "all"), "a", int32(1), "b", 2)
		s.publish(m1.via("x", "").header("a", 1))
		s.drain("q", m1.via("x", "").header("a", 1))
	}},
	{"routes-only-where-bound", "the alternate exchange is used beside a binding that matched", func(s *story) {
		s.exchange("x", "direct", "alternate-exchange", "spare")
		s.exchange("spare", "fanout")
		s.exchange("dead-end", "fanout")
		s.declare("q")
		s.bind("spare", "", "q")
		s.call(&wire.ExchangeBind{Source: "x", Destination: "dead-end", RoutingKey: either(s, "other", "k")}, &wire.ExchangeBindOk{})
		s.publish(m1.via("x", "k"))
		s.drain("q", m1.via("x", "k"))
	}},
	{"routes-only-where-bound", "a binding works after its unbind-ok", func(s *story) {
		s.exchange("x", "fanout")
		s.declare("q")
		s.bind("x", "", "q")
		publisher := s.connect()
		s.hurried = true
		if s.send(&wire.QueueUnbind{Exchange: "x", Queue: "q"}); s.broken {
			s.hear(&wire.QueueUnbindOk{})
		}
		if publisher.publish(m1.via("x", "")); !s.broken {
			s.hear(&wire.QueueUnbindOk{})
		}
		s.get("q", m1.via("x", ""), 0)
	}},
	{"unsent-stays-unsent", "a rolled-back publish is delivered", func(s *story) {
		s.declare("q")
		s.transact()
		s.publish(m1)
		s.call(either[wire.Method](s, &wire.TxCommit{}, &wire.TxRollback{}), either[wire.Method](s, &wire.TxCommitOk{}, &wire.TxRollbackOk{}))
		s.drain("q", m1)
	}},
	{"unroutable-mandatory-returns", "a mandatory message vanishes", func(s *story) {
		if s.publish(m1.insisting()); !s.broken {
			s.returned(m1)
		}
	}},
	{"returns-only-unroutable", "a message that its CC header routes comes back", func(s *story) {
		s.declare("copy")
		m := m1.insisting().header("CC", wire.Array{either(s, "nowhere", "copy")})
		s.publish(m)
		s.returned(m)
	}},
	{"returns-once", "a message comes back twice", func(s *story) {
		s.publish(m1.insisting())
		for range either(s, 1, 2) {
			s.returned(m1)
		}
	}},
	{"returns-are-whole", "a return loses a property", func(s *story) {
		s.publish(m1.insisting().persistent())
		s.returned(either(s, m1.persistent(), m1))
	}},
	{"delivers-only-what-was-published", "a body is changed", func(s *story) {
		s.declare("q")
		s.publish(m1)
		s.get("q", either(s, m1, m2), 0)
	}},
	{"properties-are-kept", "BCC is not stripped", func(s *story) {
		s.declare("q")
		m := m1.header("BCC", wire.Array{"other"})
		s.publish(m)
		s.get("q", either(s, m1, m), 0)
	}},
	{"properties-are-kept", "a header changes its type", func(s *story) {
		s.declare("q")
		s.publish(m1.header("n", int16(1)))
		s.get("q", m1.header("n", either[any](s, int16(1), int32(1))), 0)
	}},
	{"envelope-is-kept", "a delivery shows the binding's key", func(s *story) {
		s.declare("q")
		s.bind("amq.topic", "#", "q")
		s.publish(m1.via("amq.topic", "k"))
		s.get("q", m1.via("amq.topic", either(s, "k", "#")), 0)
	}},
}

var confirmForks = []fork{
	{"each-publish-gets-a-verdict", "an ack of several lacks multiple", func(s *story) {
		s.confirm()
		s.hurried = true
		s.publish(m1, m2, m3)
		s.acked(2)
		s.hear(&wire.BasicAck{DeliveryTag: 3, Multiple: !s.broken})
	}},
	{"no-publish-gets-two-verdicts", "a batch covers a publish that is acked later", func(s *story) {
		s.confirm()
		s.hurried = true
		s.publish(m1, m2)
		s.hear(&wire.BasicAck{DeliveryTag: 2, Multiple: s.broken})
		s.acked(1)
	}},
	{"return-precedes-ack", "the ack comes first", func(s *story) {
		s.confirm()
		if s.publish(m1.insisting()); s.broken {
			s.acked(1)
		}
		if s.returned(m1); !s.broken {
			s.acked(1)
		}
	}},
	{"nacks-only-when-full", "a queue refuses one short of its limit", func(s *story) {
		s.declare("q", "x-max-length", either(s, 1, 2), "x-overflow", "reject-publish")
		s.confirm()
		s.publish(m1)
		s.acked(1)
		s.publish(m2)
		s.hear(&wire.BasicNack{DeliveryTag: 2})
		s.drain("q", m1)
	}},
	{"full-queue-refuses", "a classic queue takes one too many", func(s *story) {
		s.declare("q", "x-max-length", either(s, 2, 1), "x-overflow", "reject-publish")
		s.publish(m1, m2)
		s.drain("q", m1, m2)
	}},
	{"full-queue-refuses/quorum", "a quorum queue at rest takes two too many", func(s *story) {
		s.quorum("x-max-length", either(s, 2, 1), "x-overflow", "reject-publish")
		s.publish(m1, m2, m3)
		s.drain("q", m1, m2, m3)
	}},
}
