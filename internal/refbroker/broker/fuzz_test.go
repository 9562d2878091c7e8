package broker_test

import (
	"slices"
	"testing"
	"time"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker"
)

// FuzzConnectionInput feeds one connection any bytes, in pieces, while time passes. The broker must not panic, must
// send only well-formed frames, must go on serving another client, and must end up holding nothing, whether the
// connection is lost or the broker stops.
func FuzzConnectionInput(f *testing.F) {
	for i, input := range fuzzSeeds() {
		f.Add(input, uint8(i*37), uint8(7+i*20))
	}
	f.Fuzz(func(t *testing.T, input []byte, options, pieceSize uint8) {
		profiles := profile.All()
		r := newRig(broker.Config{
			Profile: profiles[int(options&3)%len(profiles)], Latitude: options&4 != 0, DiskSync: time.Duration(options & 8),
		})
		witness := r.connect()
		witness.do(&wire.QueueDeclare{Queue: "witness", Exclusive: true})
		c := &client{socket: new(socket)}
		if options&16 == 0 {
			c = r.connect()
		} else {
			c.conn = r.Accept(c.socket, broker.Peer{Loopback: true})
		}
		for piece := range slices.Chunk(input, int(pieceSize)+1) {
			c.conn.Receive(piece)
			r.wait(time.Duration(options>>5) * 10 * time.Millisecond)
		}
		r.wait(time.Second)
		witness.count("witness")
		endings := []func(){c.conn.Lost, r.Crash, r.Shutdown}
		endings[int(pieceSize)%len(endings)]()
		r.Start()
		witness.conn.Lost()

		witness = r.connect()
		for _, q := range r.Queues() {
			if q.Unacked != 0 || len(q.Consumers) != 0 {
				t.Errorf("queue %q still has %d unacked and %d consumers", q.Name, q.Unacked, len(q.Consumers))
			}
			witness.do(&wire.QueueDelete{Queue: q.Name})
		}
		if at, pending := r.NextOfBoth(); pending || r.Memory() != 0 {
			t.Errorf("left with %d bytes, and a timer (%v) at %v", r.Memory(), pending, at)
		}
	})
}

func fuzzSeeds() (seeds [][]byte) {
	rich := wire.Properties{
		DeliveryMode: wire.Persistent, Priority: 5, Expiration: "20",
		Headers: wire.NewTable("CC", wire.Array{"b"}, "BCC", wire.Array{"a"}, "k", 1, "x-death", wire.Array{wire.NewTable("queue", "a")}),
	}
	traffic := slices.Concat(
		frames(1, &wire.BasicQos{PrefetchCount: 1}, &wire.BasicConsume{Queue: "a", ConsumerTag: "c"}),
		publishing(1, "", "a", "m1", rich), publishing(1, "x", "a.b", "m2", rich), publishing(1, "", "a", "", wire.Properties{}),
		frames(1, &wire.BasicNack{Multiple: true, Requeue: true}, &wire.BasicGet{Queue: "b"}, &wire.BasicNack{Multiple: true},
			&wire.BasicCancel{ConsumerTag: "c"}, &wire.BasicConsume{Queue: "a", ConsumerTag: "c", Arguments: wire.NewTable("x-priority", 1)},
			&wire.BasicRecover{Requeue: true}),
	)
	for i, arguments := range [][]any{
		deadLettersTo("b", "x-max-priority", 9, "x-max-length", 1, "x-expires", 500),
		quorum(deadLettersTo("b", "x-delivery-limit", 1, "x-single-active-consumer", true)...),
		quorum("x-dead-letter-exchange", "x", "x-dead-letter-strategy", "at-least-once", "x-overflow", "reject-publish", "x-max-length", 1),
		quorum("x-consumer-timeout", 30, "x-delayed-retry-type", "all", "x-delayed-retry-min", 10),
	} {
		setUp := frames(1, queueDeclare("a", arguments...), queueDeclare("b", deadLettersTo("a", "x-message-ttl", 10)...),
			&wire.ExchangeDeclare{Exchange: "x", Type: []string{"topic", "headers", "direct", "fanout"}[i], AutoDelete: true},
			&wire.QueueBind{Queue: "a", Exchange: "x", RoutingKey: "#.b", Arguments: wire.NewTable("x-match", "any", "k", 1)},
			&wire.ExchangeBind{Source: "x", Destination: "amq.fanout"})
		seeds = append(seeds,
			slices.Concat(setUp, frames(1, &wire.ConfirmSelect{}), traffic, frames(1, &wire.QueueDelete{Queue: "a"}, &wire.BasicAck{Multiple: true})),
			slices.Concat(setUp, frames(1, &wire.TxSelect{}), traffic, frames(1, &wire.TxCommit{}, &wire.TxRollback{}, &wire.ChannelClose{})))
	}
	replies := slices.Concat(frames(1, &wire.BasicConsume{Queue: "amq.rabbitmq.reply-to", NoAck: true}),
		publishing(1, "", "witness", "m", wire.Properties{ReplyTo: "amq.rabbitmq.reply-to", UserID: "guest"}), frames(0, &wire.ConnectionClose{}))
	return append(seeds, replies, slices.Concat(guest.bytes(), replies), slices.Concat(guest.bytes(), seeds[0]))
}
