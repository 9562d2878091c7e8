package simulated_test

import (
	"testing"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target"
)

// BenchmarkSession is a small case with no generator and no checks: three connections, and twenty confirmed messages.
func BenchmarkSession(b *testing.B) {
	must := func(_ any, err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	publish := wire.Command{Channel: 1, Method: &wire.BasicPublish{RoutingKey: "q"}, Content: &wire.Content{Body: []byte("m1")}}
	var h history.History
	frames := 0
	b.ReportAllocs()
	for b.Loop() {
		h.Reset()
		session, err := reference.Open(b.Context(), target.Setup{Network: target.Network{Latency: ms, Jitter: ms}})
		must(nil, err)
		c := client.New(session, &h)
		var conn *client.Conn
		for range 3 {
			conn, err = c.Connect("client", client.Options{}, later)
			must(nil, err)
			must(client.Call[*wire.ChannelOpenOk](conn, 1, &wire.ChannelOpen{}, later))
			must(client.Call[*wire.QueueDeclareOk](conn, 1, &wire.QueueDeclare{Queue: "q", Durable: true}, later))
		}
		must(client.Call[*wire.ConfirmSelectOk](conn, 1, &wire.ConfirmSelect{}, later))
		for range 20 {
			must(nil, conn.SendCommand(publish))
			must(client.Await[*wire.BasicAck](conn, 1, later))
		}
		session.Close()
		frames += h.Frames
	}
	b.ReportMetric(float64(frames)/b.Elapsed().Seconds(), "frames/s")
}
