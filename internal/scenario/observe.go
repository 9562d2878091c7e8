package scenario

import (
	"time"

	"github.com/conform/conform/internal/amqp/wire"
)

// Expect is what a script demands of the broker. It sets one of Method,
// Delivery, Queue, Confirmed, Closed and Nothing.
//
// What the broker sends on a channel forms separate streams, since it may
// interleave them freely: replies, returns, and each consumer's deliveries. An
// expectation takes the oldest command of its stream that none has taken yet.
// A request drops the replies that came before it.
type Expect struct {
	// Method is the next command of its stream. Only its non-zero fields are
	// compared, or all if Exact. What RabbitMQ leaves open never is: reply texts,
	// the counts inside replies, and the times in x-death. A name or tag
	// that the broker made up stands for the one it makes up in this run. A
	// basic.ack or basic.nack asks for the verdict on its publishes, however grouped.
	Method wire.Method `yaml:"method,omitempty"`
	// Delivery is the next message delivered on the channel, to a consumer or by a get.
	Delivery *Delivery `yaml:"delivery,omitempty"`

	// Body, Size and Properties describe the content of that command or delivery. A body may be followed by padding.
	Body       []byte          `yaml:"body,omitempty"`
	Size       int             `yaml:"size,omitempty"`
	Properties wire.Properties `yaml:"properties,omitempty"`
	Exact      bool            `yaml:"exact,omitempty"`
	// EmptyBody and ZeroArguments are the parts that a file spells out as empty or zero, which are compared too.
	EmptyBody     bool     `yaml:"-" shrink:"-"`
	ZeroArguments []string `yaml:"-" shrink:"-"`

	// Queue is the state that a queue reaches.
	Queue *QueueState `yaml:"queue,omitempty"`
	// Confirmed counts the verdicts on the channel once every publish has one.
	Confirmed *Confirmed `yaml:"confirmed,omitempty"`
	// Closed is that the connection ends, with or without a close.
	Closed bool `yaml:"closed,omitempty"`
	// Nothing is that for this long the channel has no delivery or return that no expectation took.
	Nothing time.Duration `yaml:"nothing,omitempty"`

	// NotBefore and NotAfter bound the arrival, counted from the latest mark step or else the start.
	NotBefore time.Duration `yaml:"not-before,omitempty"`
	NotAfter  time.Duration `yaml:"not-after,omitempty"`
}

// Delivery describes a delivered message. What is left out is not compared.
type Delivery struct {
	Consumer    string `yaml:"consumer,omitempty"`
	Redelivered *bool  `yaml:"redelivered,omitempty"`
}

// QueueState is what a passive declare reports. What is left out is not compared.
type QueueState struct {
	Name      string `yaml:"name"`
	Ready     *int   `yaml:"ready,omitempty"`
	Consumers *int   `yaml:"consumers,omitempty"`
	Missing   bool   `yaml:"missing,omitempty"`
}

// Confirmed counts a channel's publishes by verdict.
type Confirmed struct {
	Acked  int `yaml:"acked,omitempty"`
	Nacked int `yaml:"nacked,omitempty"`
}

// EventKind is a kind of thing that happens to a message.
type EventKind string

// The kinds of event that a script can count.
const (
	Deliveries   EventKind = "deliveries"
	Redeliveries EventKind = "redeliveries"
	Acks         EventKind = "acks"
	Publishes    EventKind = "publishes"
	Confirms     EventKind = "confirms"
	Returns      EventKind = "returns"
)

var eventKinds = []EventKind{Deliveries, Redeliveries, Acks, Publishes, Confirms, Returns}

// Events selects among the events since the latest mark step, or else the start.
type Events struct {
	// Of is deliveries if empty.
	Of       EventKind `yaml:"of,omitempty"`
	Actor    string    `yaml:"actor,omitempty"`
	Consumer string    `yaml:"consumer,omitempty"`
	// Body selects messages by their body, without its padding.
	Body string `yaml:"body,omitempty"`
}

// Await waits until Count of the events have happened.
type Await struct {
	// Count is 1 if zero.
	Count  int    `yaml:"count,omitempty"`
	Events Events `yaml:",inline"`
	// Within is how long to wait for each further event. Zero leaves that to the executor.
	Within time.Duration `yaml:"within,omitempty"`
}

// Quantity is what a figure measures.
type Quantity string

// The quantities.
const (
	// Count is the number of events. It is the default.
	Count Quantity = "count"
	// Rate is events per second, from the first event to the last.
	Rate Quantity = "rate"
	// Elapsed is the milliseconds from the mark to the last event.
	Elapsed Quantity = "elapsed"
	// Delay is the milliseconds from the publish of the message with Body to its first event.
	Delay Quantity = "delay"
	// Position is the place, from 1, of the message with Body among the events of all messages.
	Position Quantity = "position"
)

var quantities = []Quantity{Count, Rate, Elapsed, Delay, Position}

// Measure computes a figure, which a replay prints.
type Measure struct {
	Name   string   `yaml:"name"`
	What   Quantity `yaml:"what,omitempty"`
	Events Events   `yaml:",inline"`
	// AtLeast and AtMost make a figure outside them a failure.
	AtLeast *float64 `yaml:"at-least,omitempty"`
	AtMost  *float64 `yaml:"at-most,omitempty"`
}
