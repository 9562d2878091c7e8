package appcheck_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/gate/appcheck"
	"github.com/conform/conform/internal/gate/protocol"
)

// story tells a judge what an imaginary library did.
type story struct {
	*appcheck.Judge
	socket *appcheck.Socket
	lastID int
	found  []string
}

func newStory(connectArgs ...any) *story {
	s := new(story)
	s.Judge = appcheck.New(protocol.Style{
		Features: []string{protocol.OverlapChannels, protocol.OverlapMessages, protocol.OverlapRequests},
		Listeners: map[string][]string{
			protocol.Deliver: {"cb"}, protocol.Confirm: {"all"}, protocol.Outcome: {"cb"}, protocol.Blocked: {"cb"}, protocol.ChannelClosed: {"cb"},
		},
		Recovery: map[string][]string{"on": {protocol.RestoresChannels}},
	}, func(f appcheck.Finding) {
		if f.Warning {
			f.Check = "warning " + f.Check
		}
		s.found = append(s.found, f.Check)
	})
	connect := s.open("connection.open", "", "conn", connectArgs...)
	s.dial()
	s.succeed(connect, "")
	s.channel("a")
	return s
}

func (s *story) dial() {
	s.socket = s.Accepted(s.Handle("conn"))
	s.exchange(0, &wire.ConnectionOpen{}, &wire.ConnectionOpenOk{})
}

func (s *story) open(name, on, as string, args ...any) int {
	s.lastID++
	s.Called(protocol.Request{ID: s.lastID, Call: name, On: on, As: as, Args: wire.NewTable(args...)}, appcheck.Delivery{})
	return s.lastID
}

func (s *story) call(name string, args ...any) int { return s.open(name, "a", "", args...) }

// channel opens number 1 in confirm mode.
func (s *story) channel(as string) {
	id := s.open("channel.open", "conn", as, "confirm", true)
	s.exchange(1, &wire.ChannelOpen{}, &wire.ChannelOpenOk{})
	s.exchange(1, &wire.ConfirmSelect{}, &wire.ConfirmSelectOk{})
	s.succeed(id, "")
}

func command(channel uint16, method wire.Method) wire.Command {
	if method.ID().HasContent() {
		return wire.Command{Channel: channel, Method: method, Content: &wire.Content{}}
	}
	return wire.Command{Channel: channel, Method: method}
}

func (s *story) client(method wire.Method) { s.socket.ClientSent(command(1, method)) }
func (s *story) server(method wire.Method) { s.socket.ServerSent(command(1, method)) }

func (s *story) exchange(channel uint16, request, reply wire.Method) {
	s.socket.ClientSent(command(channel, request))
	s.socket.ServerSent(command(channel, reply))
}

func parse(format string, args ...any) protocol.Message {
	GinkgoHelper()
	message, err := protocol.ParseMessage(fmt.Appendf(nil, format, args...))
	Expect(err).NotTo(HaveOccurred())
	return message
}

func (s *story) succeed(id int, members string) {
	s.Settled(parse(`{"id":%d,"result":{%s}}`, id, members))
}
func (s *story) fail(id int, members string) { s.Settled(parse(`{"id":%d,"error":{%s}}`, id, members)) }

func (s *story) event(name, via, members string) {
	s.Event(s.Handle("a"), parse(`{"event":%q,"on":"a","via":%q,"data":{%s}}`, name, via, members))
}

func (s *story) publish(outcome bool) int {
	id := s.call("basic.publish", "outcome", outcome)
	s.client(&wire.BasicPublish{})
	s.succeed(id, "")
	return id
}

func (s *story) acked(tag int) {
	s.event(protocol.Confirm, "all", fmt.Sprintf(`"delivery-tag":%d,"acked":true`, tag))
}

func (s *story) outcome(id int, acked bool) {
	s.event(protocol.Outcome, "cb", fmt.Sprintf(`"call":%d,"acked":%t`, id, acked))
}

func (s *story) loseChannel() {
	s.server(&wire.ChannelClose{ReplyCode: 404, ReplyText: "gone"})
	s.event(protocol.ChannelClosed, "cb", `"code":404,"text":"gone"`)
}

func (s *story) due() (checks []string) {
	for _, debt := range s.Due() {
		checks = append(checks, debt.Check)
	}
	return checks
}

// verdict is what has been found, and what would be if the library did nothing more.
func (s *story) verdict() []string { return append(s.found, s.due()...) }

var _ = Describe("the judge", func() {
	var s *story
	BeforeEach(func() { s = newStory() })

	It("finds a listener whose capability the library does not announce", func() {
		s.socket.Announcing(protocol.Cancel)
		Expect(s.found).To(BeEmpty(), "it has no listener for that")
		s.socket.Announcing(protocol.Blocked)
		s.socket.ClientSent(command(0, &wire.ConnectionStartOk{ClientProperties: wire.NewTable("capabilities", wire.NewTable("connection.blocked", true))}))
		s.socket.Announcing(protocol.Blocked)
		Expect(s.found).To(ConsistOf("event-arrives/connection.blocked/cb"))
	})

	Describe("on calls", func() {
		It("owes a result only once the reply is no longer withheld", func() {
			id := s.call("queue.declare", "queue", "q")
			s.Handle("conn").Withholding = true
			Expect(s.due()).To(ConsistOf("call-settles/queue.declare"), "the request can still be sent")
			s.client(&wire.QueueDeclare{Queue: "q"})
			Expect(s.due()).To(BeEmpty())
			s.server(&wire.QueueDeclareOk{Queue: "q", MessageCount: 3})
			Expect(s.due()).To(ConsistOf("call-settles/queue.declare"))
			s.succeed(id, `"queue":"q","message-count":3`)
			Expect(s.verdict()).To(BeEmpty())
		})

		It("owes the end of a close whose socket is cut, and takes either outcome once", func() {
			id := s.call("channel.close")
			s.client(&wire.ChannelClose{})
			s.socket.Cut()
			Expect(s.due()).To(ConsistOf("call-settles/channel.close"))
			s.succeed(id, "")
			Expect(s.verdict()).To(BeEmpty())
			s.fail(id, "")
			Expect(s.verdict()).To(ConsistOf("call-settles-once/channel.close"))
		})

		It("judges a close that does not wait for its reply only where that is demanded", func() {
			s.succeed(s.call("channel.close"), "")
			s.DemandCloseOk = true
			s.succeed(s.open("connection.close", "conn", ""), "")
			Expect(s.found).To(ConsistOf("call-fails/connection.close"))
		})

		It("finds a vhost that is not the one in the URL", func() {
			for name, sent := range map[string]string{"decoded": "/a b", "as-written": "%2Fa%20b"} {
				s.open("connection.open", "", name, "url", "amqp://host/%2Fa%20b")
				s.Accepted(s.Handle(name)).ClientSent(command(0, &wire.ConnectionOpen{VirtualHost: sent}))
			}
			Expect(s.found).To(ConsistOf("request-as-asked/connection.open/virtual-host"))
		})

		It("finds replies that were swapped", func() {
			first, second := s.call("queue.declare", "queue", "1"), s.call("queue.declare", "queue", "2")
			s.exchange(1, &wire.QueueDeclare{Queue: "1"}, &wire.QueueDeclareOk{Queue: "1"})
			s.exchange(1, &wire.QueueDeclare{Queue: "2"}, &wire.QueueDeclareOk{Queue: "2"})
			s.succeed(first, `"queue":"2"`)
			s.succeed(second, `"queue":"2"`)
			Expect(s.verdict()).To(ConsistOf("result-as-sent/queue.declare/queue"))
		})

		It("finds a success without a reply, an error without a cause, and a publish that went nowhere", func() {
			s.succeed(s.call("tx.commit"), "")
			s.fail(s.call("basic.qos"), "")
			s.succeed(s.call("basic.publish"), "")
			Expect(s.verdict()).To(ConsistOf("call-fails/tx.commit", "call-succeeds/basic.qos", "request-sent/basic.publish"))
		})

		It("wants a value out of range refused, and only warns of an unusual one that is", func() {
			s.fail(s.call("basic.qos", "prefetch-count", 65536), "")
			s.fail(s.call("queue.declare", "arguments", wire.NewTable("k", 0.5)), "")
			id := s.call("basic.qos", "prefetch-count", 65537)
			s.exchange(1, &wire.BasicQos{PrefetchCount: 1}, &wire.BasicQosOk{})
			s.succeed(id, "")
			Expect(s.verdict()).To(ConsistOf("warning call-succeeds/queue.declare", "request-as-asked/basic.qos/prefetch-count"))
		})

		It("excuses an error that comes just ahead of the hang-up over such a value", func() {
			s.fail(s.call("basic.qos", "prefetch-count", -1), "")
			s.fail(s.call("basic.qos"), "")
			Expect(s.verdict()).To(ConsistOf("call-succeeds/basic.qos"))
			s.socket.HungUp()
			s.event(protocol.ChannelClosed, "cb", "")
			Expect(s.verdict()).To(ConsistOf("warning connection-survives"))
		})

		DescribeTable("wants the server's refusal in the call's error",
			func(members string, verdict ...string) {
				id := s.call("queue.purge")
				s.exchange(1, &wire.QueuePurge{}, &wire.ChannelClose{ReplyCode: 404, ReplyText: "no queue", ClassID: 50, MethodID: 30})
				s.fail(id, members)
				Expect(s.found).To(ConsistOf(verdict))
			},
			Entry("as code and text", `"code":404,"text":"no queue"`),
			Entry("as one message", `"text":"closed: 404 (no queue)"`),
			Entry("not with another code", `"code":403,"text":"404 no queue"`, "error-as-sent/queue.purge"),
			Entry("not with another text", `"code":404,"text":"closed"`, "error-as-sent/queue.purge"),
		)
	})

	Describe("on confirms", func() {
		It("keeps a nack that a later batch passes over", func() {
			s.publish(false)
			s.publish(false)
			s.server(&wire.BasicNack{DeliveryTag: 2})
			Expect(s.due()).To(BeEmpty(), "a library may report in order")
			s.publish(false)
			s.server(&wire.BasicAck{DeliveryTag: 3, Multiple: true})
			Expect(s.due()).To(HaveLen(3))
			s.acked(1)
			s.acked(2)
			s.acked(3)
			Expect(s.verdict()).To(ConsistOf("event-as-sent/confirm/all/acked"))
		})

		It("takes a batch as it came, and no confirm twice", func() {
			s.publish(false)
			s.publish(false)
			s.server(&wire.BasicAck{DeliveryTag: 2, Multiple: true})
			s.event(protocol.Confirm, "all", `"delivery-tag":2,"acked":true,"multiple":true`)
			Expect(s.verdict()).To(BeEmpty())
			s.acked(1)
			Expect(s.verdict()).To(ConsistOf("event-once/confirm/all"))
		})

		It("owes an outcome when the channel is lost, and it is no ack", func() {
			first, second := s.publish(true), s.publish(true)
			Expect(s.due()).To(BeEmpty())
			s.loseChannel()
			s.outcome(first, false)
			Expect(s.verdict()).To(ConsistOf("event-arrives/outcome/cb"))
			s.outcome(second, true)
			Expect(s.verdict()).To(ConsistOf("event-as-sent/outcome/cb"))
		})

		It("fails a wait that succeeds over a lost publish", func() {
			s.publish(false)
			s.loseChannel()
			s.succeed(s.call("confirm.wait"), "")
			Expect(s.verdict()).To(ConsistOf("call-fails/confirm.wait"))
		})
	})

	Describe("on events", func() {
		var consume int
		BeforeEach(func() {
			consume = s.call("basic.consume", "consumer-tag", "c")
			s.exchange(1, &wire.BasicConsume{ConsumerTag: "c"}, &wire.BasicConsumeOk{ConsumerTag: "c"})
			s.succeed(consume, "")
			s.server(&wire.BasicDeliver{ConsumerTag: "c", DeliveryTag: 1, Redelivered: true})
		})

		It("owes a delivery, as sent, to its own consumer", func() {
			Expect(s.due()).To(ConsistOf("event-arrives/basic.deliver/cb"))
			s.event(protocol.Deliver, "cb", fmt.Sprintf(`"call":%d,"consumer-tag":"c","delivery-tag":1,"redelivered":true`, consume+1))
			s.event(protocol.Deliver, "cb", fmt.Sprintf(`"call":%d,"consumer-tag":"c","delivery-tag":1`, consume))
			Expect(s.verdict()).To(ConsistOf("event-once/basic.deliver/cb", "event-as-sent/basic.deliver/cb/redelivered"))
		})

		It("says so if a missing event came under another name", func() {
			s.event(protocol.Deliver, "callback", fmt.Sprintf(`"call":%d,"consumer-tag":"c","delivery-tag":1,"redelivered":true`, consume))
			Expect(s.Due()).To(ConsistOf(HaveField("Message", ContainSubstring(`did come via "callback", but the hello promises each via "cb"`))))
		})

		It("lets a delivery lapse with its channel, and then owes the channel's end with its reason", func() {
			s.server(&wire.ChannelClose{ReplyCode: 406, ReplyText: "why"})
			Expect(s.due()).To(ConsistOf("event-arrives/channel.closed/cb"))
			s.event(protocol.ChannelClosed, "cb", "")
			Expect(s.due()).To(ConsistOf("error-as-sent/channel.closed"))
			s.event(protocol.ChannelClosed, "another", `"code":406,"text":"why"`)
			Expect(s.verdict()).To(BeEmpty())
		})
	})

	Describe("on what nobody asked for", func() {
		It("finds a dead handle's request on its number's heir", func() {
			s.loseChannel()
			s.channel("b")
			s.call("basic.get")
			s.client(&wire.BasicGet{})
			Expect(s.found).To(ConsistOf("dead-handle-silent/basic.get"))
		})

		It("finds a publish sent twice, and a connection given up", func() {
			s.publish(false)
			s.client(&wire.BasicPublish{})
			s.socket.HungUp()
			Expect(s.found).To(ConsistOf("request-asked-for/basic.publish", "connection-survives"))
		})
	})

	Describe("on what a maintainer could defend", func() {
		It("only warns of a publish that is refused while the connection is blocked", func() {
			s.fail(s.call("basic.publish"), `"text":"no"`)
			s.socket.ServerSent(command(0, &wire.ConnectionBlocked{}))
			s.fail(s.call("basic.publish"), `"text":"no"`)
			Expect(s.found).To(Equal([]string{"call-succeeds/basic.publish", "warning call-succeeds/basic.publish"}))
		})

		It("sees no refusal in a publish that is lost with a blocked connection", func() {
			s.socket.ServerSent(command(0, &wire.ConnectionBlocked{}))
			refused, lost := s.call("basic.publish", "outcome", true), s.call("basic.publish", "outcome", true)
			s.outcome(refused, false)
			s.socket.Cut()
			s.outcome(lost, false)
			Expect(s.found).To(ConsistOf("warning event-as-sent/outcome/cb"))
		})

		It("only warns of a refused name that the specification does not allow", func() {
			s.fail(s.call("queue.purge", "queue", "a.b-c_d:1"), `"text":"no"`)
			s.fail(s.call("queue.purge", "queue", "a b"), `"text":"no"`)
			Expect(s.found).To(Equal([]string{"call-succeeds/queue.purge", "warning call-succeeds/queue.purge"}))
		})

		DescribeTable("tells a number that is clamped from one that wraps",
			func(asked, sent int, check string) {
				s.call("basic.qos", "prefetch-count", asked)
				s.client(&wire.BasicQos{PrefetchCount: uint16(sent)})
				Expect(s.found).To(ConsistOf(check + "/basic.qos/prefetch-count"))
			},
			Entry(nil, 65536, 65535, "warning request-as-asked"),
			Entry(nil, -1, 0, "warning request-as-asked"),
			Entry(nil, 65536, 0, "request-as-asked"),
			Entry(nil, -1, 65535, "request-as-asked"),
		)

		It("lets a close wait for the handshake of a recovery, or fail in it", func() {
			s = newStory("recovery", "on")
			s.socket.Cut()
			s.socket, s.Handle("conn").Withholding = s.Accepted(s.Handle("conn")), true
			id := s.open("connection.close", "conn", "")
			Expect(s.verdict()).To(BeEmpty())
			s.fail(id, `"text":"already closed"`)
			Expect(s.verdict()).To(BeEmpty())
		})

		It("lets a library refuse to ack a delivery from before an outage", func() {
			s = newStory("recovery", "on")
			get := s.call("basic.get")
			s.exchange(1, &wire.BasicGet{}, &wire.BasicGetOk{DeliveryTag: 1})
			s.succeed(get, `"delivery-tag":1`)
			s.socket.Cut()
			s.dial()
			s.exchange(1, &wire.ChannelOpen{}, &wire.ChannelOpenOk{})
			s.Event(s.Handle("conn"), protocol.Message{Event: protocol.Recovered})
			s.Called(protocol.Request{ID: 99, Call: "basic.ack", On: "a"}, s.Handle("a").Unsettled()[0])
			s.fail(99, `"text":"stale"`)
			Expect(s.verdict()).To(BeEmpty())
		})
	})

	DescribeTable("finds a close that does not wait, in whichever order that shows",
		func(socketFirst bool) {
			s.DemandCloseOk = true
			id := s.open("connection.close", "conn", "")
			s.socket.ClientSent(command(0, &wire.ConnectionClose{}))
			if socketFirst {
				s.socket.HungUp()
			}
			s.succeed(id, "")
			Expect(s.found).To(ConsistOf("call-fails/connection.close"))
		},
		Entry(nil, true), Entry(nil, false),
	)

	DescribeTable("finds a close that fails because the library hung up on it, in whichever order that shows",
		func(socketFirst bool) {
			id := s.open("connection.close", "conn", "")
			s.socket.ClientSent(command(0, &wire.ConnectionClose{}))
			if socketFirst {
				s.socket.HungUp()
			}
			s.fail(id, `"text":"socket closed"`)
			Expect(s.found).To(ConsistOf("call-succeeds/connection.close"))
		},
		Entry(nil, true), Entry(nil, false),
	)

	It("owes the state from before an outage", func() {
		s = newStory("recovery", "on")
		id := s.call("basic.qos", "prefetch-count", 5)
		s.exchange(1, &wire.BasicQos{PrefetchCount: 5}, &wire.BasicQosOk{})
		s.succeed(id, "")
		s.Checkpoint(true)
		s.socket.Cut()
		Expect(s.due()).To(ConsistOf("recovery-restores/connection"))
		s.dial()
		s.exchange(7, &wire.ChannelOpen{}, &wire.ChannelOpenOk{})
		s.exchange(7, &wire.ConfirmSelect{}, &wire.ConfirmSelectOk{})
		s.Event(s.Handle("conn"), protocol.Message{Event: protocol.Recovered})
		Expect(s.due()).To(ConsistOf("recovery-restores/prefetch"))
		s.exchange(7, &wire.BasicQos{PrefetchCount: 5}, &wire.BasicQosOk{})
		Expect(s.verdict()).To(BeEmpty())
		Expect(s.Recovering()).To(BeFalse())
	})
})
