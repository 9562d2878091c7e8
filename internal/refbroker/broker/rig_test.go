package broker_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker"
)

// rig is a broker with one clock, wired straight to its clients. It panics on surprises, so that benchmarks can use it too.
type rig struct {
	*broker.Broker
	now   time.Duration
	notes []history.Note
}

func newRig(config broker.Config) *rig {
	r := new(rig)
	config.Observe = func(n history.Note) { r.notes = append(r.notes, n) }
	r.Broker = broker.New(config)
	return r
}

func rigFor(profileName string) *rig {
	return newRig(broker.Config{Profile: must(profile.Named(profileName))})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) wait(d time.Duration) {
	r.now += d
	r.AdvanceBoth(r.now)
	for at, ok := r.NextOfBoth(); ok && at <= r.now; at, ok = r.NextOfBoth() {
		r.AdvanceBoth(r.now)
	}
}

func (r *rig) notesOf(kind history.NoteKind) []history.Note {
	return slices.DeleteFunc(slices.Clone(r.notes), func(n history.Note) bool { return n.Kind != kind })
}

// bodies lists the ready messages of a queue.
func (r *rig) bodies(queue string) (bodies []string) {
	messages, _ := r.Messages("", queue, 0)
	for _, m := range messages {
		bodies = append(bodies, string(m.Body))
	}
	return bodies
}

// socket is a transport that decodes what it is given.
type socket struct {
	frames    wire.Splitter
	assembler wire.Assembler
	inbox     []wire.Command
	stream    []byte
	backlog   int
	// clogged piles up a backlog, and deaf throws everything away.
	clogged, deaf           bool
	closed, aborted, paused bool
}

func (s *socket) Write(p []byte) {
	if s.clogged {
		s.backlog += len(p)
	}
	if s.deaf {
		return
	}
	s.stream = append(s.stream, p...)
	s.frames.Feed(p)
	for frame, ok, _ := s.frames.Next(); ok; frame, ok, _ = s.frames.Next() {
		command, complete, err := s.assembler.Add(frame)
		if must(complete, err) {
			s.inbox = append(s.inbox, command)
		}
	}
}

func (s *socket) Backlog() int   { return s.backlog }
func (s *socket) Close()         { s.closed = true }
func (s *socket) Abort()         { s.aborted = true }
func (s *socket) PauseReading()  { s.paused = true }
func (s *socket) ResumeReading() { s.paused = false }

// client uses channel 1 unless it is told otherwise.
type client struct {
	*socket
	conn    *broker.Conn
	channel uint16
}

type login struct {
	user, password, vhost  string
	heartbeat              uint16
	remote, noCapabilities bool
}

var guest = login{user: "guest", password: "guest", vhost: "/"}

func (l login) bytes() []byte {
	capabilities := wire.NewTable("consumer_cancel_notify", true, "connection.blocked", true, "authentication_failure_close", true)
	if l.noCapabilities {
		capabilities = nil
	}
	return slices.Concat([]byte(wire.ProtocolHeader), frames(0,
		&wire.ConnectionStartOk{
			Mechanism: "PLAIN", Response: "\x00" + l.user + "\x00" + l.password, ClientProperties: wire.NewTable("capabilities", capabilities),
		},
		&wire.ConnectionTuneOk{ChannelMax: 2047, FrameMax: 131072, Heartbeat: l.heartbeat},
		&wire.ConnectionOpen{VirtualHost: l.vhost},
	), frames(1, &wire.ChannelOpen{}))
}

func frames(channel uint16, methods ...wire.Method) (data []byte) {
	for _, method := range methods {
		data = must(wire.AppendMethod(data, channel, method))
	}
	return data
}

// logIn leaves the broker's last word unread.
func (r *rig) logIn(l login) *client {
	c := &client{socket: new(socket), channel: 1}
	c.conn = r.Accept(c.socket, broker.Peer{Loopback: !l.remote})
	c.conn.Receive(l.bytes())
	c.inbox = c.inbox[len(c.inbox)-1:]
	return c
}

func (r *rig) connect() *client { return r.connectAs(guest) }

func (r *rig) connectAs(l login) *client {
	c := r.logIn(l)
	next[*wire.ChannelOpenOk](c)
	return c
}

// sibling opens another channel on the connection.
func (c *client) sibling(channel uint16) *client {
	other := &client{c.socket, c.conn, channel}
	other.call(&wire.ChannelOpen{})
	return other
}

func (c *client) send(methods ...wire.Method) { c.conn.Receive(frames(c.channel, methods...)) }

// call takes the first thing that the method causes, and leaves all else unread.
func (c *client) call(method wire.Method) wire.Method {
	at := len(c.inbox)
	c.send(method)
	reply := c.inbox[at].Method
	c.inbox = slices.Delete(c.inbox, at, at+1)
	return reply
}

// do is call for a method that must succeed.
func (c *client) do(method wire.Method) wire.Method {
	reply := c.call(method)
	if !strings.HasSuffix(reply.ID().String(), "-ok") {
		panic(fmt.Sprintf("%s got %s", wire.FormatMethod(method), wire.FormatMethod(reply)))
	}
	return reply
}

func next[M wire.Method](c *client) M {
	method := c.inbox[0].Method.(M)
	c.inbox = c.inbox[1:]
	return method
}

// taken empties the inbox.
func (c *client) taken() []wire.Command {
	taken := c.inbox
	c.inbox = nil
	return taken
}

// received empties the inbox, and shows messages as their bodies and all else as method names.
func (c *client) received() (shown []string) {
	for _, command := range c.taken() {
		if command.Content != nil {
			shown = append(shown, string(command.Content.Body))
		} else {
			shown = append(shown, command.Method.ID().String())
		}
	}
	return shown
}

func queueDeclare(name string, arguments ...any) *wire.QueueDeclare {
	return &wire.QueueDeclare{Queue: name, Durable: true, Arguments: wire.NewTable(arguments...)}
}

func quorum(arguments ...any) []any { return append(arguments, "x-queue-type", "quorum") }

func deadLettersTo(queue string, arguments ...any) []any {
	return append(arguments, "x-dead-letter-exchange", "", "x-dead-letter-routing-key", queue)
}

func (c *client) declare(name string, arguments ...any) { c.do(queueDeclare(name, arguments...)) }

func (c *client) count(queue string) int {
	return int(c.do(&wire.QueueDeclare{Queue: queue, Passive: true}).(*wire.QueueDeclareOk).MessageCount)
}

// consume subscribes to the queue "q".
func (c *client) consume(tag string, prefetch uint16, arguments ...any) {
	c.do(&wire.BasicQos{PrefetchCount: prefetch})
	c.do(&wire.BasicConsume{Queue: "q", ConsumerTag: tag, Arguments: wire.NewTable(arguments...)})
}

func publishing(channel uint16, exchange, key, body string, p wire.Properties) []byte {
	return must(wire.AppendCommand(nil, wire.Command{
		Channel: channel, Method: &wire.BasicPublish{Exchange: exchange, RoutingKey: key},
		Content: &wire.Content{Properties: p, Body: []byte(body)},
	}, 131072))
}

func (c *client) publishWith(queue, body string, p wire.Properties) {
	c.conn.Receive(publishing(c.channel, "", queue, body, p))
}

// publish sends persistent messages, each in a call of its own.
func (c *client) publish(queue string, bodies ...string) {
	for _, body := range bodies {
		c.publishWith(queue, body, wire.Properties{DeliveryMode: wire.Persistent})
	}
}

// fetched is a message from basic.get.
type fetched struct {
	*wire.BasicGetOk
	*wire.Content
}

func (c *client) get(queue string) fetched {
	at := len(c.inbox)
	c.send(&wire.BasicGet{Queue: queue})
	command := c.inbox[at]
	c.inbox = slices.Delete(c.inbox, at, at+1)
	return fetched{command.Method.(*wire.BasicGetOk), command.Content}
}

// closeCode gives text such as "channel 406" for a close, and otherwise the method's name.
func closeCode(method wire.Method) string {
	switch m := method.(type) {
	case *wire.ChannelClose:
		return fmt.Sprint("channel ", m.ReplyCode)
	case *wire.ConnectionClose:
		return fmt.Sprint("connection ", m.ReplyCode)
	}
	return method.ID().String()
}
