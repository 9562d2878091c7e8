package simulated_test

import (
	"bytes"
	"context"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/fault"
	"github.com/conform/conform/internal/target/host"
	"github.com/conform/conform/internal/target/simulated"
	"github.com/conform/conform/internal/testkit/seeded"
)

func TestSimulated(t *testing.T) {
	seeded.RunSpecs(t, "simulated")
}

const (
	ms    = time.Millisecond
	later = time.Hour
)

type opener func(context.Context, target.Setup) (target.Session, error)

var reference = simulated.New(simulated.Options{})

// behindShaping treats a plain simulated session as a real one, which tests package shaped on an exact clock.
func behindShaping(ctx context.Context, setup target.Setup) (target.Session, error) {
	inner, err := reference.Open(ctx, target.Setup{Notes: setup.Notes, DiskSync: setup.DiskSync})
	return host.Wrap(inner, setup, reference.Info().Controls), err
}

// publisher has a channel in confirm mode and the durable queue "q".
type publisher struct {
	*client.Client
	conn *client.Conn
}

func start(ctx context.Context, open opener, setup target.Setup, faults ...fault.Spec) publisher {
	GinkgoHelper()
	h := new(history.History)
	if setup.Notes = h; faults != nil {
		setup.Faults = new(fault.Injector)
		Expect(setup.Faults.Arm(faults...)).To(Succeed())
	}
	session, err := open(ctx, setup)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(session.Close)
	return publisher{Client: client.New(session, h)}.reconnect()
}

func (p publisher) reconnect() publisher {
	GinkgoHelper()
	var err error
	p.conn, err = p.Connect("publisher", client.Options{}, later)
	Expect(err).NotTo(HaveOccurred())
	Expect(client.Call[*wire.ChannelOpenOk](p.conn, 1, &wire.ChannelOpen{}, later)).Error().NotTo(HaveOccurred())
	Expect(client.Call[*wire.ConfirmSelectOk](p.conn, 1, &wire.ConfirmSelect{}, later)).Error().NotTo(HaveOccurred())
	p.count()
	return p
}

func (p publisher) count() uint32 {
	GinkgoHelper()
	ok, err := client.Call[*wire.QueueDeclareOk](p.conn, 1, &wire.QueueDeclare{Queue: "q", Durable: true}, later)
	Expect(err).NotTo(HaveOccurred())
	return ok.MessageCount
}

func (p publisher) send() {
	content := &wire.Content{Properties: wire.Properties{DeliveryMode: wire.Persistent}, Body: []byte("hello")}
	Expect(p.conn.SendCommand(wire.Command{Channel: 1, Method: &wire.BasicPublish{RoutingKey: "q"}, Content: content})).To(Succeed())
}

// publish returns how long the next command took to come.
func (p publisher) publish() (time.Duration, error) {
	sent := p.Now()
	p.send()
	_, err := p.conn.Next(later)
	return p.Now() - sent, err
}

var _ = DescribeTableSubtree("a session", func(open opener) {
	It("takes a round trip and a disk sync to confirm", func(ctx SpecContext) {
		p := start(ctx, open, target.Setup{Network: target.Network{Latency: 5 * ms}, DiskSync: 3 * ms})
		Expect(p.publish()).To(Equal(13 * ms))
	})

	It("repeats for a seed, and differs for another", func(ctx SpecContext) {
		hash := func(seed uint64) uint64 {
			p := start(ctx, open, target.Setup{Seed: seed, Network: target.Network{Jitter: ms, Split: true}})
			Expect(p.publish()).Error().NotTo(HaveOccurred())
			return p.History.Hash()
		}
		Expect(hash(1)).To(And(Equal(hash(1)), Not(Equal(hash(2)))))
	})

	It("resets between a publish and its confirm", func(ctx SpecContext) {
		p := start(ctx, open, target.Setup{}, fault.Spec{Do: fault.Reset, After: "basic.publish", Connection: "publisher"})
		_, err := p.publish()
		Expect(err).To(MatchError(syscall.ECONNRESET))
		Expect(p.reconnect().count()).To(BeEquivalentTo(1))
	})

	It("holds confirms", func(ctx SpecContext) {
		p := start(ctx, open, target.Setup{}, fault.Spec{Do: fault.HoldConfirms, For: 5 * time.Second})
		Expect(p.publish()).To(Equal(5 * time.Second))
		Expect(p.publish()).To(BeZero())
	})

	It("crashes before the disk syncs", func(ctx SpecContext) {
		p := start(ctx, open, target.Setup{DiskSync: 3 * ms}, fault.Spec{Do: fault.Crash, After: "basic.publish", Nth: 2, Delay: ms})
		Expect(p.publish()).To(Equal(3 * ms))
		_, err := p.publish()
		Expect(err).To(MatchError(syscall.ECONNRESET))
		Expect(p.reconnect().count()).To(BeEquivalentTo(1))
	})

	It("blocks a publisher for the time of an alarm", func(ctx SpecContext) {
		p := start(ctx, open, target.Setup{}, fault.Spec{Do: fault.Alarm, For: time.Minute})
		p.send()
		Expect(client.Await[*wire.ConnectionBlocked](p.conn, 0, later)).Error().NotTo(HaveOccurred())
		Expect(p.conn.Next(later, 1)).To(HaveField("At", time.Minute))
	})

	It("stops waiting when cancelled, until the clean-up", func() {
		ctx, cancel := context.WithCancel(context.Background())
		p := start(ctx, open, target.Setup{Network: target.Network{Latency: ms}})
		cancel()
		Expect(p.Sleep(ms)).To(MatchError(context.Canceled))
		p.Session.BeginCleanup()
		Expect(p.count()).To(BeZero())
	})
},
	Entry("in simulation", opener(reference.Open)),
	Entry("shaped as a real one is", opener(behindShaping)),
)

var _ = Describe("a simulated session", func() {
	It("has a prefix as long as any other", func() { Expect(simulated.Prefix).To(HaveLen(target.PrefixLength)) })

	It("rests once the broker owes nothing, and no later", func(ctx SpecContext) {
		p := start(ctx, reference.Open, target.Setup{Network: target.Network{Latency: 5 * ms}, DiskSync: 3 * ms})
		session, sent := p.Session.(*simulated.Session), p.Now()
		p.send()
		Expect(session.Rest(sent + 12*ms)).To(BeFalse())
		Expect(session.Rest(later)).To(BeTrue())
		Expect(p.Now() - sent).To(Equal(13 * ms))
		session.Control(func(b *broker.Broker) { Expect(b.Queues()).To(HaveExactElements(HaveField("Ready", 1))) })
		Expect(p.History.Events).To(ContainElement(HaveField("String()", "hello enqueued in q")))
	})

	It("refuses connections while a fault keeps the broker down", func(ctx SpecContext) {
		p := start(ctx, reference.Open, target.Setup{}, fault.Spec{Do: fault.Restart, At: time.Second, For: time.Second})
		Expect(p.conn.Next(later)).To(HaveField("Method.ReplyCode", BeEquivalentTo(wire.ConnectionForced)))
		Expect(p.Dial("early")).Error().To(MatchError(syscall.ECONNREFUSED))
		Expect(p.Sleep(time.Second)).To(Succeed())
		p.reconnect()
	})

	It("lets a middleware rewrite bytes, delay them, and hear of crashes", func(ctx SpecContext) {
		middleware := new(shouter)
		wrapped := simulated.New(simulated.Options{Wrap: func() simulated.Middleware { return middleware }})
		Expect(wrapped.Info().Reference).To(BeFalse())
		p := start(ctx, wrapped.Open, target.Setup{})
		Expect(p.publish()).To(Equal(ms))
		Expect(p.History.Events).To(ContainElement(HaveField("String()", "HELLO enqueued in q")))
		Expect(p.Session.Crash()).To(Succeed())
		Expect(middleware.log).To(HaveExactElements("ended", "crashed"))
	})
})

// shouter capitalizes a body, and delays all that the broker sends. It serves one connection.
type shouter struct {
	pipe *simulated.Pipe
	log  []string
}

func (s *shouter) Connect(pipe *simulated.Pipe) simulated.Filter {
	s.pipe = pipe
	return s
}

func (s *shouter) FromClient(data []byte) {
	s.pipe.ToBroker(bytes.ReplaceAll(data, []byte("hello"), []byte("HELLO")))
}

func (s *shouter) FromBroker(data []byte) {
	data = bytes.Clone(data)
	s.pipe.After(ms, func() { s.pipe.ToClient(data) })
}

func (s *shouter) Ended() { s.log = append(s.log, "ended") }

func (s *shouter) Stopped(crashed bool) {
	s.log = append(s.log, map[bool]string{true: "crashed", false: "stopped"}[crashed])
}
