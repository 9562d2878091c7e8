package tap_test

import (
	"context"
	"io"
	"net"
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/refbroker/definitions"
	"github.com/conform/conform/internal/refbroker/server"
	"github.com/conform/conform/internal/scenario/execute"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/tap"
	"github.com/conform/conform/internal/target/remote"
	st "github.com/conform/conform/internal/testkit"
	"github.com/conform/conform/internal/testkit/seeded"
)

func TestTap(t *testing.T) {
	SetDefaultEventuallyTimeout(st.Patience)
	seeded.RunSpecs(t, "tap")
}

// bench is a broker with a proxy in front.
type bench struct {
	broker          *server.Server
	direct, proxied string
	defined         topology.Topology
	recorder        *tap.Recorder
	stop            func()
}

func newBench(recorder *tap.Recorder, json string) *bench {
	b := &bench{recorder: recorder, defined: st.Must(definitions.Parse("file", []byte(json))).Topology}
	b.broker, b.direct = st.StartServer(server.Config{Topology: b.defined, Seed: 7})
	listener, ended := st.Listen(), make(chan error, 1)
	ctx, cancel := context.WithCancel(context.Background())
	DeferCleanup(cancel)
	proxy := tap.Proxy{Recorder: recorder, Dial: func(context.Context) (net.Conn, error) { return net.Dial("tcp", b.direct) }}
	go func() { ended <- proxy.Serve(ctx, listener) }()
	b.proxied, b.stop = listener.Addr().String(), func() {
		cancel()
		Expect(<-ended).To(Succeed())
	}
	return b
}

func (b *bench) script(defined topology.Topology) *tap.Script {
	b.stop()
	return tap.NewScript(b.recorder.Capture(), defined)
}

// replayed settles the capture, checks that its file replays, and returns the file.
func (b *bench) replayed() string {
	GinkgoHelper()
	script := b.script(b.defined)
	difference := script.Settle()
	data := st.Must(script.File())
	Expect(difference).To(BeEmpty(), string(data))
	Expect(replay(data)).To(BeNil())
	return string(data)
}

var _ = Describe("a capture", func() {
	It("replays confirms, a retry loop and two consumers, and shows a changed answer as the first difference", func() {
		b := newBench(&tap.Recorder{}, `{}`)
		producer := st.Dial(b.proxied)
		producer.Declare("work", st.DeadLetterTo("retry", 0))
		producer.Declare("retry", st.DeadLetterTo("work", 10*time.Millisecond))
		Expect(producer.Confirm(false)).To(Succeed())
		first, second := st.Dial(b.proxied).Subscribe("work"), st.Dial(b.proxied).Subscribe("work")
		producer.Send("work", "fails once")
		Expect(st.Next(first).Reject(false)).To(Succeed())
		Expect(st.Next(second).Ack(false)).To(Succeed())

		saved := b.replayed()
		Expect(saved).To(ContainSubstring("basic.ack"))
		changed := strings.Replace(saved, "x-first-death-reason: rejected", "x-first-death-reason: maxlen", 1)
		Expect(replay([]byte(changed))).To(HaveField("Check", "expect/x-first-death-reason"))
	})

	It("replays names that the broker made up, direct reply-to, gets, returns and transactions", func() {
		b := newBench(&tap.Recorder{}, `{}`)
		service, caller := st.Dial(b.proxied), st.Dial(b.proxied)
		queue := st.Must(service.QueueDeclare("", false, true, true, false, nil)).Name
		replies := st.Must(caller.Consume("amq.rabbitmq.reply-to", "", true, false, false, false, nil))
		returns := caller.NotifyReturn(make(chan amqp.Return, 1))
		Expect(caller.Publish("", queue, false, false, amqp.Publishing{ReplyTo: "amq.rabbitmq.reply-to", Body: []byte("ping")})).To(Succeed())
		Expect(caller.Publish("amq.topic", "nowhere", true, false, amqp.Publishing{})).To(Succeed())
		st.Next(returns)
		request, found, err := service.Get(queue, false)
		Expect(found, err).To(BeTrue())
		Expect(service.Tx()).To(Succeed())
		service.Send(request.ReplyTo, "pong")
		Expect(request.Ack(false)).To(Succeed())
		Expect(service.TxCommit()).To(Succeed())
		st.Next(replies)
		Expect(caller.Conn.Close()).To(Succeed())
		Expect(b.replayed()).To(ContainSubstring("pong"))
	})

	It("replays refusals, and redelivery after a dropped socket", func() {
		b := newBench(&tap.Recorder{}, `{}`)
		client := st.Dial(b.proxied)
		client.Declare("q", nil)
		client.Send("q", "held")
		socket := st.Must(net.Dial("tcp", b.proxied))
		dial := func(string, string) (net.Conn, error) { return socket, nil }
		st.Next(st.Open(st.Must(amqp.DialConfig("amqp://"+b.proxied, amqp.Config{Dial: dial}))).Subscribe("q"))
		Expect(socket.Close()).To(Succeed())
		Expect(st.Next(client.Subscribe("q")).Redelivered).To(BeTrue())

		Expect(st.Must(client.Conn.Channel()).QueueDeclarePassive("absent", false, false, false, false, nil)).Error().To(HaveOccurred())
		_ = st.Must(client.Conn.Channel()).Flow(false)
		Expect(st.Next(client.Ended).Code).To(Equal(amqp.NotImplemented))
		Expect(b.replayed()).To(And(ContainSubstring("reply-code: 404"), ContainSubstring("reply-code: 540"), Not(ContainSubstring("missing"))))
	})

	It("replays a backlog that its own messages queued behind, and tells equal bodies apart by their route", func() {
		b := newBench(&tap.Recorder{}, `{"queues": [{"name": "q"}, {"name": "r"}]}`)
		stranger, client := st.Dial(b.direct), st.Dial(b.proxied)
		stranger.Send("q", "old 1", "old 2")
		stranger.Send("r", "new")
		stranger.Declare("r", nil)
		client.Send("q", "new")
		deliveries := client.Subscribe("q")
		for range 3 {
			st.Next(deliveries)
		}
		st.Next(client.Subscribe("r"))
		Expect(b.replayed()).To(ContainSubstring("3 delivered messages were not published through the proxy"))
	})

	It("holds no password, and with bodies left out no body", func() {
		printed := gbytes.NewBuffer()
		b := newBench(&tap.Recorder{Out: printed, OmitBodies: true}, `{"users": [{"name": "app", "password": "hunter2"}],
			"permissions": [{"user": "app", "configure": ".*", "write": ".*", "read": ".*"}]}`)
		client := st.Dial("app:hunter2@" + b.proxied)
		Expect(client.Conn.UpdateSecret("hunter2", "renewed")).To(Succeed())
		client.Declare("q", amqp.Table{"x-max-length-bytes": 25})
		client.Send("q", "dropped, and private", "private, and kept", "7")
		Expect(client.Publish("", "q", false, false, amqp.Publishing{UserId: "app"})).To(Succeed())
		deliveries := client.Subscribe("q")
		for range 3 {
			st.Next(deliveries)
		}
		Expect(b.replayed() + string(printed.Contents())).NotTo(Or(ContainSubstring("hunter2"), ContainSubstring("private")))
		Expect(printed).To(gbytes.Say(`\d\.\d{6} c1 -> ch1 basic.publish routing-key="q" delivery-mode=2 size=20\n`))
	})

	It("passes on what is not AMQP, and keeps none of it", func() {
		printed := gbytes.NewBuffer()
		b := newBench(&tap.Recorder{Out: printed}, `{}`)
		socket := st.Must(net.Dial("tcp", b.proxied))
		defer socket.Close()
		st.Must(io.WriteString(socket, "PASS hunter2\r\n"))
		Expect(io.ReadAll(socket)).To(HavePrefix("AMQP"))
		Expect(b.script(b.defined).Empty()).To(BeTrue())
		Expect(string(printed.Contents())).To(And(ContainSubstring("not the protocol header"), Not(ContainSubstring("hunter2"))))
	})

	It("stays bounded while traffic goes on, and its start replays", func() {
		full := make(chan bool, 1)
		b := newBench(&tap.Recorder{OnFull: func() { full <- true }}, `{}`)
		client := st.Dial(b.proxied)
		message := amqp.Publishing{Headers: amqp.Table{"h": strings.Repeat("h", 100_000)}, Body: make([]byte, 100_000)}
		for i := range 400 {
			message.Body[0], message.Body[1] = byte(i), byte(i>>8)
			Expect(client.Publish("", "nowhere", false, false, message)).To(Succeed())
		}
		client.Declare("still-served", nil)
		Expect(full).To(Receive())
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		Expect(stats.HeapAlloc).To(BeNumerically("<", 30<<20))
		script := b.script(b.defined)
		Expect(script.Settle()).To(BeEmpty())
		Expect(script.Notes).To(ConsistOf(ContainSubstring("too large to keep"), ContainSubstring("only the start")))
	})
})

var _ = Describe("a capture on a broker that had queues before", func() {
	var b *bench
	BeforeEach(func() {
		b = newBench(&tap.Recorder{}, `{
			"exchanges": [{"name": "orders", "type": "topic"}, {"name": "dead", "type": "fanout"}],
			"queues": [{"name": "new"}, {"name": "late"}, {"name": "audit"}, {"name": "unrelated"}],
			"bindings": [{"source": "orders", "destination": "new", "routing_key": "order.*"}, {"source": "dead", "destination": "late"},
				{"source": "amq.fanout", "destination": "audit"}],
			"policies": [{"name": "ttl", "pattern": "^new$", "definition": {"message-ttl": 5, "dead-letter-exchange": "dead"}},
				{"name": "unrelated", "pattern": "^unrelated$", "definition": {"max-length": 1}}]}`)
		client := st.Dial(b.proxied)
		Expect(client.Publish("orders", "order.1", false, false, amqp.Publishing{Body: []byte("order")})).To(Succeed())
		Expect(client.Publish("amq.fanout", "", false, false, amqp.Publishing{Body: []byte("noted")})).To(Succeed())
		deliveries := client.Subscribe("late")
		Expect(st.Next(deliveries).Ack(false)).To(Succeed())
		st.Dial(b.direct).Send("late", "from another client")
		Expect(st.Next(deliveries).Ack(false)).To(Succeed())
		Expect(client.Conn.Close()).To(Succeed())
	})

	It("holds the definitions that its messages can reach, and publishes what others did", func() {
		Expect(b.replayed()).To(And(ContainSubstring("message-ttl: 5"), ContainSubstring("by: elsewhere"), Not(ContainSubstring("unrelated"))))
	})

	It("names what is missing without definitions", func() {
		script := b.script(topology.Topology{})
		Expect(script.Notes).To(ContainElement(ContainSubstring(`never declared them: exchange "orders", queue "late";`)))
		Expect(script.Settle()).NotTo(BeEmpty())
	})

	It("replays on that broker without touching them", func() {
		saved := st.Must(file.Parse("capture", []byte(b.replayed())))
		st.Dial(b.direct).Send("late", "not to be taken")
		before := b.broker.Queues()
		ctx := context.Background()
		run := execute.Run(ctx, st.Must(remote.Connect(ctx, "amqp://"+b.direct, remote.Options{})), saved, execute.Options{Patience: 10})
		Expect(run.Failure, run.Err).To(BeNil())
		Expect(b.broker.Queues()).To(Equal(before))
	})
})
