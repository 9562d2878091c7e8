package tap_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario/execute"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/tap"
	"github.com/conform/conform/internal/target/simulated"
	st "github.com/conform/conform/internal/testkit"
)

func replay(data []byte) *execute.Failure {
	GinkgoHelper()
	reference := simulated.New(simulated.Options{Profile: profile.Default()})
	run := execute.Run(context.Background(), reference, st.Must(file.Parse("capture", data)), execute.Options{})
	Expect(run.Err).NotTo(HaveOccurred())
	return run.Failure
}

// transcript is a capture written out, as a broker with races of its own could have given it. Its events are 10 µs apart.
type transcript struct {
	tap.Capture
	now       time.Duration
	delivered map[int]uint64
}

const producer, left, right = 1, 2, 3

// newTranscript has three connections, the queue "q", and the queue "wait" whose messages go there after 100 ms.
func newTranscript() *transcript {
	t := &transcript{delivered: map[int]uint64{}}
	for conn := producer; conn <= right; conn++ {
		t.History.AddConn(t.now, fmt.Sprint(conn))
		t.History.Add(history.Event{Kind: history.Received, Conn: conn, Command: wire.Command{Method: &wire.ConnectionOpenOk{}}})
		t.call(conn, &wire.ChannelOpen{}, &wire.ChannelOpenOk{})
	}
	t.call(producer, &wire.QueueDeclare{Queue: "q", Durable: true}, &wire.QueueDeclareOk{Queue: "q"})
	t.call(producer, &wire.QueueDeclare{Queue: "wait", Durable: true, Arguments: wire.NewTable(
		"x-message-ttl", 100, "x-dead-letter-exchange", "", "x-dead-letter-routing-key", "q")}, &wire.QueueDeclareOk{Queue: "wait"})
	return t
}

func (t *transcript) add(kind history.Kind, conn int, method wire.Method, content *wire.Content) {
	t.now += 10 * time.Microsecond
	t.History.Add(history.Event{At: t.now, Kind: kind, Conn: conn, Command: wire.Command{Channel: 1, Method: method, Content: content}})
}

func (t *transcript) send(conn int, method wire.Method) { t.add(history.Sent, conn, method, nil) }

func (t *transcript) call(conn int, request, reply wire.Method) {
	t.send(conn, request)
	t.add(history.Received, conn, reply, nil)
}

func (t *transcript) publish(conn int, queue string, bodies ...string) {
	for _, body := range bodies {
		t.add(history.Sent, conn, &wire.BasicPublish{RoutingKey: queue}, &wire.Content{Body: []byte(body)})
	}
}

func (t *transcript) consume(conn int, prefetch uint16) {
	t.call(conn, &wire.BasicQos{PrefetchCount: prefetch}, &wire.BasicQosOk{})
	t.call(conn, &wire.BasicConsume{Queue: "q", ConsumerTag: "c"}, &wire.BasicConsumeOk{ConsumerTag: "c"})
}

func (t *transcript) deliver(conn int, body string, headers ...any) {
	t.delivered[conn]++
	t.add(history.Received, conn, &wire.BasicDeliver{ConsumerTag: "c", DeliveryTag: t.delivered[conn], RoutingKey: "q"},
		&wire.Content{Body: []byte(body), Properties: wire.Properties{Headers: wire.NewTable(headers...)}})
}

func (t *transcript) deliverExpired(conn int, body string) {
	death := wire.NewTable("count", 1, "reason", "expired", "queue", "wait", "exchange", "", "routing-keys", wire.Array{"wait"})
	t.deliver(conn, body, "x-death", wire.Array{death},
		"x-first-death-reason", "expired", "x-first-death-queue", "wait", "x-first-death-exchange", "",
		"x-last-death-reason", "expired", "x-last-death-queue", "wait", "x-last-death-exchange", "")
}

// settles reports whether the transcript replays once settled. As captured, it must not.
func (t *transcript) settles() bool {
	GinkgoHelper()
	script := tap.NewScript(&t.Capture, topology.Topology{})
	steps := len(script.Scenario().Steps)
	Expect(replay(st.Must(script.File()))).NotTo(BeNil())
	settled := script.Settle() == ""
	Expect(st.Must(file.Parse("capture", st.Must(script.File()))).Steps).To(HaveLen(steps))
	Expect(replay(st.Must(script.File())) == nil).To(Equal(settled))
	return settled
}

var _ = Describe("settling", func() {
	var t *transcript
	BeforeEach(func() { t = newTranscript() })

	DescribeTable("lets one ack overtake another", func(between time.Duration, settles bool) {
		t.publish(producer, "q", "1", "2", "3", "4")
		t.consume(left, 1)
		t.deliver(left, "1")
		t.consume(right, 1)
		t.deliver(right, "2")
		t.send(left, &wire.BasicAck{DeliveryTag: 1})
		t.now += between
		t.send(right, &wire.BasicAck{DeliveryTag: 1})
		t.deliver(left, "4")
		t.deliver(right, "3")
		Expect(t.settles()).To(Equal(settles))
	}, Entry("that it raced with", time.Millisecond, true), Entry("but not one of a second before", time.Second, false))

	DescribeTable("lets one publish overtake another, though that shows much later", func(confirmed, settles bool) {
		t.call(left, &wire.ConfirmSelect{}, &wire.ConfirmSelectOk{})
		t.publish(producer, "q", "0")
		t.now += time.Second
		t.publish(left, "q", "left")
		if confirmed {
			t.add(history.Received, left, &wire.BasicAck{DeliveryTag: 1}, nil)
		}
		t.publish(right, "q", "right")
		t.now += time.Second
		for range 500 {
			t.publish(producer, "nowhere", "filler")
		}
		t.consume(producer, 0)
		for _, body := range []string{"0", "right", "left"} {
			t.deliver(producer, body)
		}
		Expect(t.settles()).To(Equal(settles))
	}, Entry("while it is unconfirmed", false, true), Entry("but not once it is confirmed", true, false))

	It("lets a publish beat a timer that fired late", func() {
		t.consume(left, 0)
		t.publish(producer, "wait", "expired")
		t.now += 105 * time.Millisecond
		t.publish(producer, "q", "fresh")
		t.deliver(left, "fresh")
		t.deliverExpired(left, "expired")
		Expect(t.settles()).To(BeTrue())
	})

	It("does not excuse a broker that reorders one channel's messages", func() {
		t.consume(left, 0)
		t.publish(producer, "q", "1", "2")
		t.deliver(left, "2")
		t.deliver(left, "1")
		Expect(t.settles()).To(BeFalse())
	})
})

var _ = It("drops what a client sent on a channel that the broker had already closed", func() {
	t := newTranscript()
	t.consume(left, 0)
	t.add(history.Sent, producer, &wire.BasicPublish{Exchange: "absent"}, &wire.Content{})
	t.publish(producer, "q", "ignored")
	t.add(history.Received, producer, &wire.ChannelClose{
		ReplyCode: wire.NotFound, ReplyText: "NOT_FOUND - no exchange 'absent' in vhost '/'",
		ClassID: wire.ClassBasic, MethodID: wire.IDBasicPublish.Index(),
	}, nil)
	t.publish(right, "q", "taken")
	t.deliver(left, "taken")
	saved := st.Must(tap.NewScript(&t.Capture, topology.Topology{}).File())
	Expect(saved).NotTo(ContainSubstring("ignored"))
	Expect(replay(saved)).To(BeNil())
})
