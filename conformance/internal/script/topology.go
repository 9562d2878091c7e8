package script

import (
	"fmt"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/defects"
)

// Declaration gives the request for a durable queue of the case's type. Arguments alternate keys and values.
func (t *T) Declaration(short string, arguments ...any) *wire.QueueDeclare {
	table := wire.NewTable(arguments...)
	if t.Quorum {
		table = table.With("x-queue-type", "quorum")
	}
	return &wire.QueueDeclare{Queue: t.Name(short), Durable: true, Arguments: table}
}

// Queue declares [T.Declaration] and returns the queue's name.
func (ch *Channel) Queue(short string, arguments ...any) string {
	return ch.Declare(ch.t.Declaration(short, arguments...)).Queue
}

// ClassicQueue is [Channel.Queue] for a helper queue, whose type is not the case's subject.
func (ch *Channel) ClassicQueue(short string, arguments ...any) string {
	return ch.Declare(&wire.QueueDeclare{Queue: ch.t.Name(short), Durable: true, Arguments: wire.NewTable(arguments...)}).Queue
}

// Declare sends any queue.declare and returns the reply.
func (ch *Channel) Declare(request *wire.QueueDeclare) *wire.QueueDeclareOk {
	reply := ch.Call(request).(*wire.QueueDeclareOk)
	if request.Queue != "" && reply.Queue != request.Queue {
		ch.t.fail("queue-name", "queue.declare-ok queue="+wire.FormatValue(request.Queue), ch.t.seen.Command.String())
	}
	return reply
}

// Exchange declares a transient exchange and returns its name.
func (ch *Channel) Exchange(short, kind string, arguments ...any) string {
	ch.Call(&wire.ExchangeDeclare{Exchange: ch.t.Name(short), Type: kind, Arguments: wire.NewTable(arguments...)})
	return ch.t.Name(short)
}

// Bind binds a queue.
func (ch *Channel) Bind(queue, exchange, key string, arguments ...any) {
	ch.Call(&wire.QueueBind{Queue: queue, Exchange: exchange, RoutingKey: key, Arguments: wire.NewTable(arguments...)})
}

// Unbind undoes [Channel.Bind].
func (ch *Channel) Unbind(queue, exchange, key string, arguments ...any) {
	ch.Call(&wire.QueueUnbind{Queue: queue, Exchange: exchange, RoutingKey: key, Arguments: wire.NewTable(arguments...)})
}

// BoundQueue declares a queue, binds it and returns its name.
func (ch *Channel) BoundQueue(short, exchange, key string, arguments ...any) string {
	queue := ch.Queue(short)
	ch.Bind(queue, exchange, key, arguments...)
	return queue
}

// Link binds the destination exchange to the source.
func (ch *Channel) Link(source, destination, key string, arguments ...any) {
	ch.Call(&wire.ExchangeBind{Source: source, Destination: destination, RoutingKey: key, Arguments: wire.NewTable(arguments...)})
}

// Count waits until the queue has this many ready messages.
func (ch *Channel) Count(queue string, want int) {
	ch.t.need(feature.QueueCounts)
	ch.pollDeclare(queue, "message-count", want, func(reply *wire.QueueDeclareOk) uint32 { return reply.MessageCount })
}

// Consumers waits until the queue has this many consumers.
func (ch *Channel) Consumers(queue string, want int) {
	ch.pollDeclare(queue, "consumer-count", want, func(reply *wire.QueueDeclareOk) uint32 { return reply.ConsumerCount })
}

func (ch *Channel) pollDeclare(queue, subject string, want int, count func(*wire.QueueDeclareOk) uint32) {
	ch.t.poll(subject, fmt.Sprintf("%s=%d on %q", subject, want, queue), func() (bool, string) {
		got := count(ch.call(&wire.QueueDeclare{Queue: queue, Passive: true}).(*wire.QueueDeclareOk))
		return int(got) == want, fmt.Sprintf("%s=%d", subject, got)
	})
}

// QueueGoes waits until the queue no longer exists.
func (ch *Channel) QueueGoes(queue string) {
	ch.pollUntilNotFound(queue, &wire.QueueDeclare{Queue: queue, Passive: true})
}

// ExchangeGoes waits until the exchange no longer exists.
func (ch *Channel) ExchangeGoes(exchange string) {
	ch.pollUntilNotFound(exchange, &wire.ExchangeDeclare{Exchange: exchange, Type: "direct", Passive: true})
}

// QueueGoesUntouched is [Channel.QueueGoes] by a bind, which unlike a declare is no use of the queue.
func (ch *Channel) QueueGoesUntouched(queue string) {
	// The fence makes the exchange, where that is not amq.direct.
	ch.Fence()
	bind := &wire.QueueBind{Queue: queue, Exchange: ch.t.Harmless().Exchange, RoutingKey: queue}
	if defects.BindMeetsDeletion.In(ch.t.Profile.Release) {
		// This one is refused with 406 while the queue is there, so it is never under way when the queue goes.
		bind.Exchange, bind.Arguments = ch.Exchange("untouched", "headers"), wire.NewTable("x-match", "neither")
	}
	ch.pollUntilNotFound(queue, bind)
}

// pollUntilNotFound asks on a channel of its own, since the answer closes it.
func (ch *Channel) pollUntilNotFound(name string, request wire.Method) {
	probe, want := ch.Sibling(), fmt.Sprintf("%q to be deleted", name)
	ch.t.poll("deleted", want, func() (bool, string) {
		probe.write(request, nil)
		event := probe.awaitDescribed("deleted", want, isReply, replyTo(request.ID()), wire.IDChannelClose)
		probe.acknowledge(event, nil)
		return Answer(wire.NotFound).matches(event.Method, nil), event.Command.String()
	})
}
