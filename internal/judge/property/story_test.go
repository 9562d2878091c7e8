package property_test

import (
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property"
)

const ms = time.Millisecond

// story is a history written by hand, with both sides' words. Each action of a client starts from rest.
type story struct {
	*actor
	property.Run
	// broken is set when the story is to take its wrong turn.
	broken bool
	// hurried leaves out the quiet moments between actions.
	hurried bool
	now     time.Duration
	conns   int
}

func newStory(broken bool) *story {
	s := &story{broken: broken, Run: property.Run{Profile: profile.Default(), Level: feature.LevelRabbitMQ, Virtual: true}}
	s.actor = s.connect()
	return s
}

// either picks what a correct broker does, or what the broken one does.
func either[T any](s *story, right, wrong T) T {
	if s.broken {
		return wrong
	}
	return right
}

func (s *story) use(name string) {
	for _, p := range profile.All() {
		if p.Name == name {
			s.Profile = p
		}
	}
}

func (s *story) note(kind history.Kind, conn int, command wire.Command) {
	s.Events = append(s.Events, history.Event{At: s.now, Kind: kind, Conn: conn, Command: command})
}

func (s *story) mark(kind history.Kind) { s.note(kind, 0, wire.Command{}) }

func (s *story) rest() {
	if !s.hurried {
		s.mark(history.Quiet)
	}
}

func (s *story) wait(d time.Duration) {
	s.rest()
	s.now += d
}

// outage takes the broker down and connects again.
func (s *story) outage(kind history.Kind) {
	s.rest()
	s.mark(kind)
	s.note(history.Lost, s.conn, wire.Command{})
	s.mark(history.Started)
	s.actor = s.connect()
}

func (s *story) verdict() property.Verdict {
	s.mark(history.Quiet)
	return property.Judge(s.Run)
}

func (s *story) checks() (names []string) {
	for _, violation := range s.verdict().Violations {
		names = append(names, violation.Check)
	}
	return names
}

// actor is a connection with one channel.
type actor struct {
	story *story
	conn  int
	tag   uint64
}

func (s *story) connect() *actor {
	s.conns++
	a := &actor{story: s, conn: s.conns}
	capabilities := wire.NewTable("capabilities", wire.NewTable("consumer_cancel_notify", true))
	s.note(history.Sent, a.conn, wire.Command{Method: &wire.ConnectionStartOk{ClientProperties: capabilities}})
	s.note(history.Received, a.conn, wire.Command{Method: &wire.ConnectionOpenOk{}})
	a.call(&wire.ChannelOpen{}, &wire.ChannelOpenOk{})
	return a
}

func (a *actor) sendContent(method wire.Method, content *wire.Content) {
	a.story.rest()
	a.story.note(history.Sent, a.conn, wire.Command{Channel: 1, Method: method, Content: content})
}

func (a *actor) hearContent(method wire.Method, content *wire.Content) {
	a.story.note(history.Received, a.conn, wire.Command{Channel: 1, Method: method, Content: content})
}

func (a *actor) send(method wire.Method) { a.sendContent(method, nil) }
func (a *actor) hear(method wire.Method) { a.hearContent(method, nil) }

func (a *actor) call(request, reply wire.Method) {
	a.send(request)
	a.hear(reply)
}

// refused ends the channel over a request that was just sent.
func (a *actor) refused(code uint16, method wire.MethodID) {
	a.hear(&wire.ChannelClose{ReplyCode: code, ClassID: method.Class(), MethodID: method.Index()})
	a.story.note(history.Sent, a.conn, wire.Command{Channel: 1, Method: &wire.ChannelCloseOk{}})
}

func (a *actor) close() { a.call(&wire.ChannelClose{}, &wire.ChannelCloseOk{}) }

func (a *actor) declare(queue string, args ...any) {
	a.call(&wire.QueueDeclare{Queue: queue, Durable: true, Arguments: wire.NewTable(args...)}, &wire.QueueDeclareOk{Queue: queue})
}

// quorum declares q as a quorum queue.
func (a *actor) quorum(args ...any) {
	a.declare("q", append(args, "x-queue-type", "quorum")...)
}

// buryIn gives the arguments of a queue that dead-letters to another by name.
func buryIn(queue string, args ...any) []any {
	return append(args, "x-dead-letter-exchange", "", "x-dead-letter-routing-key", queue)
}

func (a *actor) exchange(name, kind string, args ...any) {
	a.call(&wire.ExchangeDeclare{Exchange: name, Type: kind, Arguments: wire.NewTable(args...)}, &wire.ExchangeDeclareOk{})
}

func (a *actor) bind(exchange, key, queue string, args ...any) {
	a.call(&wire.QueueBind{Exchange: exchange, RoutingKey: key, Queue: queue, Arguments: wire.NewTable(args...)}, &wire.QueueBindOk{})
}

// count asks what q has.
func (a *actor) count(messages, consumers int) {
	a.call(&wire.QueueDeclare{Queue: "q", Passive: true},
		&wire.QueueDeclareOk{Queue: "q", MessageCount: uint32(messages), ConsumerCount: uint32(consumers)})
}

func (a *actor) confirm()           { a.call(&wire.ConfirmSelect{}, &wire.ConfirmSelectOk{}) }
func (a *actor) transact()          { a.call(&wire.TxSelect{}, &wire.TxSelectOk{}) }
func (a *actor) commit()            { a.call(&wire.TxCommit{}, &wire.TxCommitOk{}) }
func (a *actor) oneAtATime()        { a.call(&wire.BasicQos{PrefetchCount: 1}, &wire.BasicQosOk{}) }
func (a *actor) acked(tag uint64)   { a.hear(&wire.BasicAck{DeliveryTag: tag}) }
func (a *actor) ack()               { a.send(&wire.BasicAck{DeliveryTag: a.tag}) }
func (a *actor) reject()            { a.send(&wire.BasicReject{DeliveryTag: a.tag}) }
func (a *actor) requeue()           { a.send(&wire.BasicNack{DeliveryTag: a.tag, Requeue: true}) }
func (a *actor) empty(queue string) { a.call(&wire.BasicGet{Queue: queue}, &wire.BasicGetEmpty{}) }

func (a *actor) consume(queue, tag string, args ...any) {
	a.call(&wire.BasicConsume{Queue: queue, ConsumerTag: tag, Arguments: wire.NewTable(args...)}, &wire.BasicConsumeOk{ConsumerTag: tag})
}

func (a *actor) publish(messages ...message) {
	for _, m := range messages {
		a.sendContent(&wire.BasicPublish{Exchange: m.exchange, RoutingKey: m.key, Mandatory: m.mandatory}, &m.Content)
	}
}

func (a *actor) returned(m message) {
	a.hearContent(&wire.BasicReturn{ReplyCode: wire.NoRoute, Exchange: m.exchange, RoutingKey: m.key}, &m.Content)
}

func (a *actor) deliver(consumer string, messages ...message) {
	for _, m := range messages {
		a.tag++
		a.hearContent(&wire.BasicDeliver{ConsumerTag: consumer, DeliveryTag: a.tag, Redelivered: m.again, Exchange: m.exchange, RoutingKey: m.key}, &m.Content)
	}
}

// get takes one message, and is told that so many are left.
func (a *actor) get(queue string, m message, left int) {
	a.send(&wire.BasicGet{Queue: queue})
	a.tag++
	a.hearContent(&wire.BasicGetOk{DeliveryTag: a.tag, Redelivered: m.again, Exchange: m.exchange, RoutingKey: m.key, MessageCount: uint32(left)}, &m.Content)
}

// drain takes the messages, which are all that the queue has.
func (a *actor) drain(queue string, messages ...message) {
	for i, m := range messages {
		a.get(queue, m, len(messages)-i-1)
	}
	a.empty(queue)
}

// message is a value, so that a story can derive one delivery from another.
type message struct {
	wire.Content
	exchange, key    string
	mandatory, again bool
}

// Three messages for the queue q.
var m1, m2, m3 = named("m1"), named("m2"), named("m3")

func named(body string) message { return message{Content: wire.Content{Body: []byte(body)}, key: "q"} }

func (m message) via(exchange, key string) message {
	m.exchange, m.key = exchange, key
	return m
}

func (m message) with(change func(*message)) message {
	change(&m)
	return m
}

func (m message) redelivered() message { return m.with(func(m *message) { m.again = true }) }
func (m message) insisting() message   { return m.with(func(m *message) { m.mandatory = true }) }
func (m message) persistent() message {
	return m.with(func(m *message) { m.DeliveryMode = wire.Persistent })
}

func (m message) expiring(after string) message {
	return m.with(func(m *message) { m.Expiration = after })
}
func (m message) ranked(priority uint8) message {
	return m.with(func(m *message) { m.Priority = priority })
}

func (m message) header(key string, value any) message {
	return m.with(func(m *message) { m.Headers = m.Headers.With(key, value) })
}

// lap is the message as a quorum queue delivers it after so many returns.
func (m message) lap(returns int) message { return m.redelivered().header("x-delivery-count", returns) }

// died is the dead letter that the message becomes in a queue that buries by name.
func (m message) died(in, reason, to string) message {
	entry := wire.NewTable("count", 1, "reason", reason, "queue", in, "time", wire.Timestamp(0), "exchange", m.exchange, "routing-keys", wire.Array{m.key})
	if m.Expiration != "" {
		entry = entry.With("original-expiration", m.Expiration)
	}
	earlier, _ := wire.Lookup[wire.Array](m.Headers, "x-death")
	others := slices.DeleteFunc(slices.Clone(earlier), func(value any) bool {
		old := value.(wire.Table)
		count, _ := old.Int("count")
		same := old[1].Value == reason && old[2].Value == in
		if same {
			entry = old.With("count", count+1)
		}
		return same
	})
	for _, which := range []string{"x-first-death-", "x-last-death-"}[min(len(earlier), 1):] {
		m = m.header(which+"queue", in).header(which+"reason", reason).header(which+"exchange", m.exchange)
	}
	return m.header("x-death", append(wire.Array{entry}, others...)).expiring("").via("", to)
}
