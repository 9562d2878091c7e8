package harness

import (
	"fmt"
	"math"
	"time"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/target/fault"
)

const leastFrameMax = 4096

// server is the reference broker behind the fronts.
type server struct {
	*broker.Broker
	config broker.Config
	faults fault.Injector
}

func (s *server) boot(p profile.Profile, run *scenario.Scenario, stretch int) {
	// Old releases ask for the protocol's least frame_max. That newer brokers refuse it is no fault of theirs.
	p.FrameMaxLeast = leastFrameMax
	if tune := run.Gate.Tune; tune != nil {
		p.ChannelMax, p.FrameMax, p.Heartbeat = tune.ChannelMax, tune.FrameMax, tune.Heartbeat
	}
	p.Heartbeat = stretched(int64(p.Heartbeat), stretch)
	s.config = broker.Config{Profile: p, Seed: run.Seed, Latitude: run.Latitude, Epoch: time.Now()}
	s.forget()
}

func stretched(heartbeat int64, stretch int) uint16 {
	return uint16(min(heartbeat*int64(stretch), math.MaxUint16))
}

// forget replaces the broker with an empty one.
func (s *server) forget() {
	s.Broker = broker.New(s.config)
	s.faults.Controls = fault.ControlsOf(s.Broker)
}

// connect gives the broker a socket, behind the faults.
func (s *server) connect(socket fault.Socket) *fault.Link {
	link := s.faults.Accept("", socket)
	session := s.Accept(link, broker.Peer{Loopback: true})
	link.Attach(session, session)
	return link
}

// catchUp has the broker do all that is due. Its transport clock stands still, so that it never gives up on a client
// because the machine is slow or a step holds frames back. The fronts send the heartbeats.
func (s *server) catchUp(now time.Duration) {
	s.faults.Advance(now)
	for s.advance(broker.TransportClock, 0) || s.advance(broker.MessageClock, now) {
	}
}

// advance reports whether the clock had work left.
func (s *server) advance(clock broker.Clock, now time.Duration) bool {
	at, pending := s.NextTimer(clock)
	s.Advance(clock, now)
	return pending && at <= now
}

// outbox collects what the broker writes to one connection.
type outbox struct {
	wire.Splitter
	// closed means that the broker has ended the socket, after what is here.
	closed bool
}

func (o *outbox) Write(data []byte) {
	o.Feed(data)
	o.Keep()
}
func (o *outbox) Backlog() int   { return 0 }
func (o *outbox) Close()         { o.closed = true }
func (o *outbox) Abort()         { o.closed = true }
func (o *outbox) PauseReading()  {}
func (o *outbox) ResumeReading() {}

// publish has another client put a message in a queue.
func (s *server) publish(now time.Duration, queue string, content *wire.Content) error {
	offer := s.config.Profile
	replies := new(outbox)
	conn := s.Accept(replies, broker.Peer{Loopback: true})
	defer conn.Lost()
	conn.Receive([]byte(wire.ProtocolHeader))
	for _, command := range []wire.Command{
		{Method: &wire.ConnectionStartOk{Mechanism: "PLAIN", Response: "\x00guest\x00guest", Locale: "en_US"}},
		{Method: &wire.ConnectionTuneOk{ChannelMax: offer.ChannelMax, FrameMax: offer.FrameMax}},
		{Method: &wire.ConnectionOpen{VirtualHost: "/"}},
		{Channel: 1, Method: &wire.ChannelOpen{}},
		{Channel: 1, Method: &wire.BasicPublish{RoutingKey: queue}, Content: content},
	} {
		data, err := wire.AppendCommand(nil, command, int(offer.FrameMax))
		if err != nil {
			return err
		}
		conn.Receive(data)
		s.catchUp(now)
	}
	for frame, ok, _ := replies.Next(); ok; frame, ok, _ = replies.Next() {
		if id, _ := frame.MethodID(); id == wire.IDChannelClose || id == wire.IDConnectionClose {
			refusal, _ := wire.ParseMethod(frame.Payload)
			return fmt.Errorf("the broker refuses the message of a publish step: %s", wire.FormatMethod(refusal))
		}
	}
	return nil
}

// topology describes each exchange, queue and binding on one line.
func (s *server) topology() (lines []string) {
	add := func(name string, flags wire.Table, arguments wire.Table) {
		lines = append(lines, fmt.Sprintf("%s %v", name, append(flags, arguments.Sorted()...)))
	}
	all := s.Topology()
	for _, x := range all.Exchanges {
		add(fmt.Sprintf("%s exchange %q", x.Type, x.Name), wire.NewTable("durable", x.Durable, "auto-delete", x.AutoDelete, "internal", x.Internal), x.Arguments)
	}
	for _, q := range s.Queues() {
		add(fmt.Sprintf("queue %q", q.Name), wire.NewTable("durable", q.Durable, "auto-delete", q.AutoDelete, "exclusive", q.Exclusive), q.Arguments)
	}
	for _, b := range all.Bindings {
		add(fmt.Sprintf("binding from %q to %q", b.Source, b.Destination), wire.NewTable("key", b.Key, "to-exchange", b.ToExchange), b.Arguments)
	}
	return lines
}
