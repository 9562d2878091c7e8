package outage_test

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/run/outage"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/testkit"
	"github.com/conform/conform/internal/testkit/seeded"
)

func TestOutage(t *testing.T) { seeded.RunSpecs(t, "outage") }

var _ = It("sweeps the queues of a case, those that the broker named too, and no other", func(ctx context.Context) {
	on, broker := testkit.OnTCP()
	monitor := outage.NewMonitor(ctx, on)
	defer monitor.Close()
	trace := monitor.Watch(func() {})
	session := testkit.Must(trace.Open(ctx, target.Setup{}))
	conn := testkit.Must(client.New(session, new(history.History)).Connect("case", client.Options{}, testkit.Patience))
	testkit.Must(client.Call[*wire.ChannelOpenOk](conn, 1, &wire.ChannelOpen{}, testkit.Patience))
	for _, name := range []string{"", session.Prefix() + "q", "foreign"} {
		testkit.Must(client.Call[*wire.QueueDeclareOk](conn, 1, &wire.QueueDeclare{Queue: name, Durable: true}, testkit.Patience))
	}
	session.Close()
	Expect(monitor.Sweep(ctx, []*outage.Trace{trace})).To(Succeed())
	Expect(broker.Queues()).To(HaveExactElements(HaveField("Name", "foreign")))
})
