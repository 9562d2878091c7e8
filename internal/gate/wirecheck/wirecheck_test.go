package wirecheck_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/gate/wirecheck"
)

// socket plays both ends to a judge, one byte at a time.
type socket struct {
	*wirecheck.Judge
	now   time.Duration
	found []string
}

func (*socket) ClientSent(wire.Command) {}
func (*socket) ServerSent(wire.Command) {}
func (s *socket) Found(finding wirecheck.Finding) {
	if finding.Warning {
		finding.Check = "warning " + finding.Check
	}
	s.found = append(s.found, finding.Check)
}

type move func(*socket)

func encode(channel uint16, methods []wire.Method) (data []byte) {
	for _, method := range methods {
		command := wire.Command{Channel: channel, Method: method}
		if method.ID().HasContent() {
			command.Content = &wire.Content{Body: []byte("body")}
		}
		var err error
		data, err = wire.AppendCommand(data, command, 0)
		Expect(err).NotTo(HaveOccurred())
	}
	return data
}

func raw(parts ...[]byte) move {
	return func(s *socket) {
		for piece := range slices.Chunk(slices.Concat(parts...), 1) {
			s.FromClient(s.now, piece)
		}
	}
}

func client(channel uint16, methods ...wire.Method) move {
	return func(s *socket) { raw(encode(channel, methods))(s) }
}

func server(channel uint16, methods ...wire.Method) move {
	return func(s *socket) { s.FromServer(s.now, encode(channel, methods)) }
}

func all(moves ...move) move {
	return func(s *socket) {
		for _, move := range moves {
			move(s)
		}
	}
}

func pause(duration time.Duration) move { return func(s *socket) { s.now += duration } }
func hangUp(s *socket)                  { s.Ended(s.now, true) }

func tune(answer wire.ConnectionTuneOk) move {
	return all(raw([]byte(wire.ProtocolHeader)), server(0, &wire.ConnectionStart{}), client(0, &wire.ConnectionStartOk{}),
		server(0, &wire.ConnectionTune{ChannelMax: 10, FrameMax: 8192}), client(0, &answer))
}

func open(channel uint16) move {
	return all(client(channel, &wire.ChannelOpen{}), server(channel, &wire.ChannelOpenOk{}))
}

func deliver(tags ...uint64) move {
	return func(s *socket) {
		for _, tag := range tags {
			server(1, &wire.BasicDeliver{ConsumerTag: "c", DeliveryTag: tag})(s)
		}
	}
}

func ack(tag uint64) move     { return client(1, &wire.BasicAck{DeliveryTag: tag}) }
func ackUpTo(tag uint64) move { return client(1, &wire.BasicAck{DeliveryTag: tag, Multiple: true}) }

func header(size uint64) []byte {
	return wire.AppendHeader(nil, 1, wire.Header{Class: wire.ClassBasic, BodySize: size, RawProperties: []byte{0, 0}})
}

func body(size int) []byte {
	return wire.AppendFrame(nil, wire.FrameBody, 1, make([]byte, size))
}

func method(channel uint16, m wire.Method) []byte {
	data, _ := wire.AppendMethod(nil, channel, m)
	return data
}

func judge(moves ...move) []string {
	s := new(socket)
	s.Judge = wirecheck.New(s)
	all(moves...)(s)
	return s.found
}

var (
	tuned     = tune(wire.ConnectionTuneOk{ChannelMax: 10, FrameMax: 4096, Heartbeat: 2})
	connected = all(tuned, client(0, &wire.ConnectionOpen{}), server(0, &wire.ConnectionOpenOk{}), open(1))
	consuming = all(connected, client(1, &wire.BasicConsume{ConsumerTag: "c"}), server(1, &wire.BasicConsumeOk{ConsumerTag: "c"}))
	roundTrip = all(client(2, &wire.BasicQos{}), server(2, &wire.BasicQosOk{}))
	beat      = all(pause(time.Second), server(0, &wire.Heartbeat{}))
	goodbye   = all(client(0, &wire.ConnectionClose{}), server(0, &wire.ConnectionCloseOk{}), hangUp)
	publish   = method(1, &wire.BasicPublish{})

	serverCloses, clientCloses = server(1, &wire.ChannelClose{}), client(1, &wire.ChannelClose{})
	clientAgrees, serverAgrees = client(1, &wire.ChannelCloseOk{}), server(1, &wire.ChannelCloseOk{})
)

var _ = Describe("the wire judge", func() {
	reached := map[string]bool{}
	Describe("reports", Ordered, func() {
		DescribeTable("each violation once",
			func(check string, moves ...move) {
				Expect(judge(moves...)).To(Equal([]string{check}))
				reached[check] = true
			},
			Entry("another protocol", wirecheck.ProtocolHeader, raw([]byte("GET / HTTP/1.1\r\n"))),
			Entry("a bad end octet", wirecheck.FrameSyntax, connected, raw([]byte{8, 0, 0, 0, 0, 0, 0, 0}, publish)),
			Entry("an unknown frame type", wirecheck.FrameSyntax, connected, raw(wire.AppendFrame(nil, 4, 0, nil))),
			Entry("a heartbeat on a channel", wirecheck.FrameSyntax, connected, client(1, &wire.Heartbeat{})),
			Entry("a frame that forgets its overhead", wirecheck.FrameSize, connected, raw(publish, header(4089), body(4089))),
			Entry("two publishes mixed", wirecheck.ContentOrder, connected, raw(publish, header(2), publish)),
			Entry("a body that is too long", wirecheck.ContentOrder, connected, raw(publish, header(2), body(3))),
			Entry("a channel before open-ok", wirecheck.HandshakeOrder, tuned, open(1)),
			Entry("a second connection.open", wirecheck.HandshakeOrder, connected, client(0, &wire.ConnectionOpen{})),
			Entry("more than was offered", wirecheck.TuneLimits, tune(wire.ConnectionTuneOk{ChannelMax: 10, FrameMax: 8193})),
			Entry("no limit where there is one", wirecheck.TuneLimits, tune(wire.ConnectionTuneOk{FrameMax: 8192})),
			Entry("a server's method", wirecheck.MethodAllowed, connected, client(1, &wire.QueueDeclareOk{})),
			Entry("a channel's method on channel 0", wirecheck.MethodAllowed, connected, client(0, &wire.BasicQos{})),
			Entry("a channel never opened", wirecheck.ChannelOpen, connected, roundTrip),
			Entry("a channel opened twice", wirecheck.ChannelOpen, connected, open(1)),
			Entry("a request after close-ok", wirecheck.ChannelOpen, connected, serverCloses, clientAgrees, clientCloses),
			Entry("a publish after its own close", wirecheck.ChannelOpen, connected, clientCloses, client(1, &wire.BasicPublish{})),
			Entry("a number above the limit", wirecheck.ChannelLimit, connected, open(11)),
			Entry("a number reused without close-ok", wirecheck.ChannelClose, connected, serverCloses, open(1)),
			Entry("a close-ok out of the blue", wirecheck.ChannelClose, connected, clientAgrees),
			Entry("a close ignored for seconds", wirecheck.ChannelClose, connected, serverCloses, pause(3*time.Second), goodbye),
			Entry("a close ignored through round trips", wirecheck.ChannelClose, connected, serverCloses, open(2), roundTrip, roundTrip, goodbye),
			Entry("a refusal answered by hanging up", wirecheck.ConnectionClose, connected, client(1, &wire.BasicQos{}), server(0, &wire.ConnectionClose{}), hangUp),
			Entry("a second ack", wirecheck.AckOnce, consuming, deliver(1), ack(1), ack(1)),
			Entry("an ack of what a batch covered", wirecheck.AckOnce, consuming, deliver(1, 2, 3), ackUpTo(2), ack(3), client(1, &wire.BasicReject{DeliveryTag: 1})),
			Entry("an ack of a tag to come", wirecheck.AckKnownTag, consuming, deliver(1), ack(2)),
			Entry("an ack from the channel's last life", wirecheck.AckKnownTag, consuming, deliver(1), clientCloses, serverAgrees, open(1), ack(1)),
			Entry("an ack under no-ack", wirecheck.AckKnownTag, connected,
				client(1, &wire.BasicConsume{NoAck: true}), server(1, &wire.BasicConsumeOk{ConsumerTag: "c"}), deliver(1), ack(1)),
			Entry("a consumer tag in use", wirecheck.ConsumerTagOnce, consuming, client(1, &wire.BasicConsume{ConsumerTag: "c"})),
			Entry("a long silence", wirecheck.HeartbeatsInTime, connected, beat, beat, beat, beat, beat, beat),
		)

		It("under every rule that it lists", func() {
			for _, rule := range wirecheck.Rules() {
				Expect(reached).To(HaveKey(rule.Check))
			}
		})
	})

	DescribeTable("accepts",
		func(moves ...move) { Expect(judge(all(moves...), goodbye)).To(BeEmpty()) },
		Entry("a frame of exactly frame_max", connected, raw(publish, header(4088), body(4088))),
		Entry("other channels and heartbeats inside content", connected, open(2), raw(publish, header(2), body(1)), roundTrip, client(0, &wire.Heartbeat{}), raw(body(1))),
		Entry("what crossed the server's close", consuming, deliver(1), serverCloses, ack(1), client(1, &wire.BasicPublish{}), clientAgrees, open(1)),
		Entry("closes that cross", connected, serverCloses, clientCloses, serverAgrees, clientAgrees, open(1)),
		Entry("a reopening before the close-ok that crossed", connected, clientCloses, serverCloses, clientAgrees, client(1, &wire.ChannelOpen{}), serverAgrees, client(1, &wire.BasicQos{})),
		Entry("a goodbye that crossed a channel's close", connected, serverCloses),
		Entry("acks in any order", consuming, deliver(1, 2, 3, 4), ack(2), ackUpTo(3), ackUpTo(0)),
		Entry("an ack again after a rollback", consuming, client(1, &wire.TxSelect{}), deliver(1, 2), ackUpTo(2), client(1, &wire.TxRollback{}), ack(1), ackUpTo(2)),
		Entry("an ack of a get among no-ack gets", connected, client(1, &wire.BasicGet{NoAck: true}, &wire.BasicGet{}),
			server(1, &wire.BasicGetEmpty{}, &wire.BasicGetOk{DeliveryTag: 1}), ack(1)),
		Entry("a tag again after its cancel", consuming, client(1, &wire.BasicCancel{ConsumerTag: "c"}, &wire.BasicConsume{ConsumerTag: "c"})),
		Entry("a heartbeat in every interval", connected, beat, beat, beat, client(0, &wire.Heartbeat{}), beat, beat, beat),
		Entry("a silence in which the server stood still too", connected, pause(time.Minute), beat),
		Entry("a silence while blocked", connected, server(0, &wire.ConnectionBlocked{}), beat, beat, beat, beat, beat, server(0, &wire.ConnectionUnblocked{})),
	)

	DescribeTable("only warns of",
		func(moves ...move) {
			Expect(judge(moves...)).To(Equal([]string{"warning " + wirecheck.ConnectionClose}))
		},
		Entry("an exit without connection.close", connected, hangUp),
		Entry("an exit that may have crossed the server's close", connected, server(0, &wire.ConnectionClose{}), hangUp),
		Entry("a publish behind the client's connection.close", connected, client(0, &wire.ConnectionClose{}), client(1, &wire.BasicPublish{})),
	)
})
