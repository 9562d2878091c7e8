package script_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/conformance/internal/script"
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/remote"
	"github.com/conform/conform/refbroker/brokertest"
)

// seeminglyLive is a simulated target that the case takes for a real one, so that retries need no wall time.
type seeminglyLive struct {
	target.Target
	network target.Network
}

func (s seeminglyLive) Info() target.Info {
	info := s.Target.Info()
	info.Traits = target.Traits{}
	return info
}

func (s seeminglyLive) Open(ctx context.Context, setup target.Setup) (target.Session, error) {
	setup.Network = s.network
	return s.Target.Open(ctx, setup)
}

var _ = Describe("on a real clock", func() {
	var scales []int
	BeforeEach(func() { scales = nil })

	// takes is a story whose steps last so many milliseconds, and must be over within a scaled 100.
	takes := func(ms int) func(*script.T) {
		return func(t *script.T) {
			scales = append(scales, t.Scaled(1))
			ch := t.Channel()
			t.Watch().Within(t.Scaled(100), func() {
				t.Sleep(ms)
				ch.Fence()
			})
		}
	}

	It("tries what came too late again at a larger scale, and warns of it", func(ctx SpecContext) {
		outcome := play(ctx, seeminglyLive{Target: reference}, feature.LevelRabbitMQ, takes(200))
		Expect(outcome.Failures).To(BeEmpty())
		Expect(outcome.Warnings).To(ConsistOf(And(HaveField("Once", true), HaveField("History.Events", Not(BeEmpty())))))
		Expect(scales).To(Equal([]int{1, 3, 3}))
	})

	It("fails what is late at every scale on a brisk broker", func(ctx SpecContext) {
		Expect(play(ctx, seeminglyLive{Target: reference}, feature.LevelRabbitMQ, takes(1100)).Failures).To(HaveLen(1))
		Expect(scales).To(Equal([]int{1, 3, 10}))
	})

	It("calls that inconclusive if even a handshake is slow", func(ctx SpecContext) {
		outcome := play(ctx, seeminglyLive{reference, target.Network{Latency: 300 * time.Millisecond}}, feature.LevelRabbitMQ, takes(4000))
		Expect(outcome.Failures).To(BeEmpty())
		Expect(outcome.Inconclusive).To(ContainSubstring("too slow"))
	})

	It("gives what came too early no more time", func(ctx SpecContext) {
		outcome := play(ctx, seeminglyLive{Target: reference}, feature.LevelRabbitMQ, func(t *script.T) {
			watch := t.Watch()
			takes(0)(t)
			watch.NotBefore(50)
		})
		Expect(outcome.Failures).To(HaveLen(1))
		Expect(scales).To(Equal([]int{1, 1}))
	})

	DescribeTable("every name is deleted", func(end func(t *script.T, ch *script.Channel, cancel func())) {
		broker, err := remote.New(brokertest.Start(GinkgoT()).URL, profile.Default())
		Expect(err).NotTo(HaveOccurred())
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		var queues []string
		var exchange string
		play(ctx, broker, feature.LevelRabbitMQ, func(t *script.T) {
			ch := t.Channel()
			exchange = ch.Exchange("x", "fanout")
			ch.Answers(&wire.ExchangeDeclare{Exchange: "amq." + exchange, Type: "fanout"}, wire.AccessRefused)
			ch.Exchange("later", "fanout")
			queues = []string{ch.BoundQueue("q", exchange, ""), ch.Declare(&wire.QueueDeclare{Durable: true}).Queue}
			end(t, ch, cancel)
		})
		Expect(queues).To(HaveLen(2))
		Expect(play(context.Background(), broker, feature.LevelRabbitMQ, func(t *script.T) {
			ch := t.Channel()
			for _, q := range queues {
				ch.Answers(&wire.QueueDeclare{Queue: q, Passive: true}, wire.NotFound)
			}
			for _, x := range []string{exchange, exchange[:target.PrefixLength] + "later"} {
				ch.Answers(&wire.ExchangeDeclare{Exchange: x, Passive: true}, wire.NotFound)
			}
		}).Failures).To(BeEmpty())
	},
		Entry("after a pass", func(*script.T, *script.Channel, func()) {}),
		Entry("after a connection error", func(_ *script.T, ch *script.Channel, _ func()) { ch.Call(&wire.ChannelOpen{}) }),
		Entry("after an interruption", func(t *script.T, _ *script.Channel, cancel func()) {
			cancel()
			t.Sleep(60_000)
		}),
	)
})
