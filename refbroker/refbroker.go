// Package refbroker is an AMQP 0-9-1 broker that behaves as one RabbitMQ node does, for use in tests and tools.
// It keeps all data in memory. Tests are better served by package brokertest, which also listens and cleans up.
//
// The broker has two clocks. Heartbeats, handshakes and faults run on the wall clock. TTLs, queue expiry and consumer
// timeouts run on the message clock, which is the wall clock too unless [Config.ManualClock] is set.
//
// Every method that reads or changes the broker first handles all that clients have sent, so a test need not wait
// between a publish and a look at the queue.
package refbroker

import (
	"cmp"
	"context"
	"net"
	"time"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/refbroker/definitions"
	"github.com/conform/conform/internal/refbroker/explain"
	"github.com/conform/conform/internal/refbroker/server"
)

// Config describes a broker. The zero value has the vhost "/", and the user guest for clients on loopback.
type Config struct {
	// Profile is the version to behave as: "rabbitmq-4.2" (the default), "rabbitmq-3.13" to "rabbitmq-4.3",
	// or one release, such as "rabbitmq-4.2.7".
	Profile string
	// Definitions is a RabbitMQ definitions export, in JSON.
	Definitions []byte
	// Plugins enables types of exchange: "x-consistent-hash", "x-modulus-hash" or "x-delayed-message".
	Plugins []string
	// Latitude lets the broker draw from Seed each choice that RabbitMQ leaves open, such as how confirms are batched.
	Latitude bool
	Seed     uint64
	// ManualClock stops the message clock, except in [Broker.Advance].
	ManualClock bool
	// MemoryLimit is the bytes of messages at which the memory alarm blocks publishers. Zero means 2 GiB.
	MemoryLimit int64
	// DiskSync is how long the simulated disk takes to make a persistent message safe, and so to confirm it.
	DiskSync time.Duration
	// Record keeps the latest events for [Broker.Trace] and [Broker.Explanations], at a cost in speed.
	Record bool
	// DescribeDefect, if set, words a known defect of RabbitMQ for [Broker.Explanations] by its id, or gives "" to leave it
	// out. Package brokertest sets it for the profile's release.
	DescribeDefect func(id string) string
	// OnError, if set, is told of trouble that the broker outlives: a failed accept, or a bug of its own.
	OnError func(error)
}

// Broker is a running broker. It is safe for concurrent use.
type Broker struct {
	server   *server.Server
	warnings []string
}

// New starts a broker that listens nowhere yet. End it with [Broker.Close].
func New(config Config) (*Broker, error) {
	chosen, err := profile.Named(cmp.Or(config.Profile, profile.Default().Name))
	if err != nil {
		return nil, err
	}
	var defined definitions.Definitions
	if config.Definitions != nil {
		if defined, err = definitions.Parse("definitions", config.Definitions); err != nil {
			return nil, err
		}
	}
	if err := defined.Topology.Enable(config.Plugins...); err != nil {
		return nil, err
	}
	var journal *explain.Journal
	if config.Record {
		journal = explain.NewJournal(config.DescribeDefect, nil)
	}
	s, err := server.New(server.Config{
		Profile: chosen, Topology: defined.Topology, Latitude: config.Latitude, Seed: config.Seed, ManualClock: config.ManualClock,
		MemoryLimit: config.MemoryLimit, DiskSync: config.DiskSync, OnError: config.OnError, Journal: journal,
	})
	if err != nil {
		return nil, err
	}
	return &Broker{s, defined.WarningsFor(chosen)}, nil
}

// Warnings names whatever in [Config.Definitions] the broker does not honour.
func (b *Broker) Warnings() []string { return b.warnings }

// Serve accepts connections until the listener fails, or returns nil once the broker is closed. For TLS, pass a
// listener from package crypto/tls. Several listeners may be served at once.
func (b *Broker) Serve(listener net.Listener) error { return b.server.Serve(listener) }

// Close closes the listeners, sends every client connection.close 320, and waits for the broker's goroutines.
func (b *Broker) Close() { b.server.Close() }

// Advance moves a manual clock, and returns when all that fell due is done. It does not wait for consumers.
func (b *Broker) Advance(by time.Duration) error {
	_, err := b.server.Advance(context.Background(), by)
	return err
}

// Queue is the state of a queue.
type Queue struct {
	Vhost, Name string
	// Type is "classic" or "quorum".
	Type                           string
	Durable, AutoDelete, Exclusive bool
	// Arguments are those of the declare, with values as in [Message.Headers].
	Arguments map[string]any
	// Ready messages wait in the queue, and Unacked ones have been delivered.
	Ready, Unacked int
	Consumers      int
}

// Message is a copy of a message that waits in a queue.
type Message struct {
	Exchange, RoutingKey string
	Redelivered          bool
	// Properties has those that are set, by names such as "content-type" and "delivery-mode".
	Properties map[string]any
	// Headers, like Properties, has values of type string, []byte, bool, int64, float64, time.Time, []any,
	// map[string]any or nil.
	Headers map[string]any
	Body    []byte
}

// Queues lists the queues by vhost and name.
func (b *Broker) Queues() (queues []Queue) {
	for _, queue := range b.server.Queues() {
		queues = append(queues, Queue(queue))
	}
	return queues
}

// Queue returns the state of one queue, if it exists.
func (b *Broker) Queue(vhost, name string) (Queue, bool) {
	queue, exists := server.FindQueue(b.server.Queues(), vhost, name)
	return Queue(queue), exists
}

// Messages returns a queue's ready messages in the order of delivery, if it exists. They stay in the queue.
func (b *Broker) Messages(vhost, queue string) (messages []Message, exists bool) {
	found, exists := b.server.Messages(vhost, queue, 0)
	for _, message := range found {
		messages = append(messages, Message(message))
	}
	return messages, exists
}

// Trace gives a line for each of the latest 10,000 events: commands, faults, and what happened inside the broker. It
// needs [Config.Record]. The wording is for people, and can change.
func (b *Broker) Trace() (lines []string) {
	for _, event := range b.server.Events(0) {
		lines = append(lines, event.String())
	}
	return lines
}

// Explanations says, one on a line, why messages were late, lost or delivered again. It needs [Config.Record]. The
// wording is for people, and can change.
func (b *Broker) Explanations() []string {
	var findings []explain.Finding
	for _, each := range b.server.Findings(0) {
		findings = append(findings, each.Finding)
	}
	return explain.Lines(findings)
}

// Arm adds faults, all or none. They apply to open connections too.
func (b *Broker) Arm(faults ...Fault) error { return b.server.Arm(faults...) }

// Heal disarms every fault, and ends those in force.
func (b *Broker) Heal() { b.server.Heal(false) }

// Unfired describes each fault that has not acted, and why.
func (b *Broker) Unfired() (descriptions []string) {
	for _, status := range b.server.Faults() {
		if status.Fired == 0 {
			descriptions = append(descriptions, status.String())
		}
	}
	return descriptions
}

// SetMemoryAlarm raises or clears the memory alarm, which blocks each connection that publishes.
func (b *Broker) SetMemoryAlarm(raised bool) { b.server.SetAlarm(false, raised) }

// SetDiskAlarm is [Broker.SetMemoryAlarm] for the disk.
func (b *Broker) SetDiskAlarm(raised bool) { b.server.SetAlarm(true, raised) }

// Crash resets every socket, and starts the broker again with what had reached its simulated disk.
func (b *Broker) Crash() { b.server.Crash() }

// Restart closes every connection with code 320, and starts the broker again with all that is durable.
func (b *Broker) Restart() { b.server.Restart() }
