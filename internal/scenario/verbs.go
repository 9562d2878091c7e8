package scenario

import (
	"time"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
)

// Connect opens the actor's connection, and sets how it reconnects later.
type Connect struct {
	// Heartbeat is rounded down to seconds. Zero turns heartbeats off.
	Heartbeat time.Duration `yaml:"heartbeat,omitempty"`
	// FrameMax is the largest frame that the client accepts. Zero takes the broker's offer.
	FrameMax uint32 `yaml:"frame-max,omitempty"`
	// Capabilities replaces the capabilities that the client announces.
	Capabilities wire.Table `yaml:"capabilities,omitempty"`
}

// Disconnect ends the actor's connection.
type Disconnect struct {
	// Abrupt drops the socket instead of sending connection.close.
	Abrupt bool `yaml:"abrupt,omitempty"`
}

// DeclareExchange is exchange.declare.
type DeclareExchange struct {
	Exchange string `yaml:"exchange,omitempty"`
	// Type is direct if empty.
	Type       string     `yaml:"type,omitempty"`
	Passive    bool       `yaml:"passive,omitempty"`
	Durable    bool       `yaml:"durable,omitempty"`
	AutoDelete bool       `yaml:"auto-delete,omitempty"`
	Internal   bool       `yaml:"internal,omitempty"`
	NoWait     bool       `yaml:"no-wait,omitempty"`
	Args       wire.Table `yaml:"args,omitempty"`
}

// DeleteExchange is exchange.delete.
type DeleteExchange struct {
	Exchange string `yaml:"exchange,omitempty"`
	IfUnused bool   `yaml:"if-unused,omitempty"`
	NoWait   bool   `yaml:"no-wait,omitempty"`
}

// DeclareQueue is queue.declare.
type DeclareQueue struct {
	Queue string `yaml:"queue,omitempty"`
	// ServerNamed lets the broker choose the name. Later steps call that queue Queue.
	ServerNamed bool `yaml:"server-named,omitempty"`
	Passive     bool `yaml:"passive,omitempty"`
	// Transient asks for a queue that is not durable. Durable is the default, since every profile accepts it.
	Transient  bool       `yaml:"transient,omitempty"`
	Exclusive  bool       `yaml:"exclusive,omitempty"`
	AutoDelete bool       `yaml:"auto-delete,omitempty"`
	NoWait     bool       `yaml:"no-wait,omitempty"`
	Args       wire.Table `yaml:"args,omitempty"`
}

// DeleteQueue is queue.delete.
type DeleteQueue struct {
	Queue    string `yaml:"queue,omitempty"`
	IfUnused bool   `yaml:"if-unused,omitempty"`
	IfEmpty  bool   `yaml:"if-empty,omitempty"`
	NoWait   bool   `yaml:"no-wait,omitempty"`
}

// Purge is queue.purge.
type Purge struct {
	Queue  string `yaml:"queue,omitempty"`
	NoWait bool   `yaml:"no-wait,omitempty"`
}

// Binding leads from Exchange to Queue or, if ToExchange is set, to that exchange.
type Binding struct {
	Exchange   string     `yaml:"exchange,omitempty"`
	Queue      string     `yaml:"queue,omitempty"`
	ToExchange string     `yaml:"to-exchange,omitempty"`
	Key        string     `yaml:"key,omitempty"`
	NoWait     bool       `yaml:"no-wait,omitempty"`
	Args       wire.Table `yaml:"args,omitempty"`
}

// Publish is basic.publish with its content.
//
// Messages are numbered from 1 in the order of the steps. That serial number
// identifies a message: the default body is "m" and the serial.
type Publish struct {
	Exchange  string `yaml:"exchange,omitempty"`
	Key       string `yaml:"key,omitempty"`
	Mandatory bool   `yaml:"mandatory,omitempty"`
	// Body replaces the default body. "{n}" in it becomes the number of the repeat, from 1.
	Body string `yaml:"body,omitempty"`
	// Size pads the body to this many bytes, with a space and then filler.
	Size int `yaml:"size,omitempty"`
	// Empty sends no body. Outside a script, message-id then carries the identity.
	Empty      bool            `yaml:"empty,omitempty"`
	Properties wire.Properties `yaml:",inline"`
	// Window holds each publish back while this many on the channel await their confirm.
	Window int `yaml:"window,omitempty"`
	// Batch waits for all confirms after this many repeats, and after the last.
	Batch int `yaml:"batch,omitempty"`
}

// Qos is basic.qos.
type Qos struct {
	Prefetch uint16 `yaml:"prefetch,omitempty"`
	Global   bool   `yaml:"global,omitempty"`
}

// Consume is basic.consume. Without Answers, the consumer holds its deliveries until a step settles them.
type Consume struct {
	Queue string `yaml:"queue,omitempty"`
	// Consumer is the consumer tag. Empty means the queue's name.
	Consumer string `yaml:"consumer,omitempty"`
	// ServerNamed lets the broker choose the tag. Later steps call it Consumer.
	ServerNamed bool       `yaml:"server-named,omitempty"`
	NoAck       bool       `yaml:"no-ack,omitempty"`
	Exclusive   bool       `yaml:"exclusive,omitempty"`
	NoWait      bool       `yaml:"no-wait,omitempty"`
	Args        wire.Table `yaml:"args,omitempty"`

	// Answers are given to successive deliveries, round and round.
	Answers []Answer `yaml:"answers,omitempty"`
	// Work is how long each delivery takes before it is answered. Deliveries take turns unless Parallel.
	Work     time.Duration `yaml:"work,omitempty"`
	Parallel bool          `yaml:"parallel,omitempty"`
	// Poison overrides Answers for some messages.
	Poison *Poison `yaml:"poison,omitempty"`
	// Limit makes the consumer hold every delivery after this many.
	Limit int `yaml:"limit,omitempty"`
}

// Tag returns the name by which steps know the consumer.
func (c *Consume) Tag() string {
	if c.Consumer == "" {
		return c.Queue
	}
	return c.Consumer
}

// Poison picks messages that a consumer fails on each time it meets them.
type Poison struct {
	// Every picks the messages whose serial number it divides. Zero picks all.
	Every int `yaml:"every,omitempty"`
	// Answer is nack-requeue if empty.
	Answer Answer `yaml:"answer,omitempty"`
	// Laps is how often one message gets that answer from this consumer. Zero sets no bound.
	Laps int `yaml:"laps,omitempty"`
}

// Answer is what a consumer does with a delivery by itself.
type Answer string

// The answers. Those with multiple also settle what the channel held before.
const (
	Ack                 Answer = "ack"
	AckMultiple         Answer = "ack-multiple"
	Nack                Answer = "nack"
	NackMultiple        Answer = "nack-multiple"
	NackRequeue         Answer = "nack-requeue"
	NackRequeueMultiple Answer = "nack-requeue-multiple"
	Reject              Answer = "reject"
	RejectRequeue       Answer = "reject-requeue"
	Hold                Answer = "hold"
)

var answers = []Answer{
	Ack, AckMultiple, Nack, NackMultiple, NackRequeue, NackRequeueMultiple, Reject, RejectRequeue, Hold,
}

// Cancel is basic.cancel.
type Cancel struct {
	Consumer string `yaml:"consumer,omitempty"`
	NoWait   bool   `yaml:"no-wait,omitempty"`
}

// Get is basic.get. Without Answer, the message is held until a step settles it.
type Get struct {
	Queue  string `yaml:"queue,omitempty"`
	NoAck  bool   `yaml:"no-ack,omitempty"`
	Answer Answer `yaml:"answer,omitempty"`
}

// Settle picks one of the unsettled deliveries of the step's channel. If there is none, the step does nothing.
type Settle struct {
	// Consumer narrows the choice to the deliveries of one consumer.
	Consumer string `yaml:"consumer,omitempty"`
	// Skip passes over this many deliveries, counting from the oldest, or from the newest if Newest. It wraps round.
	Skip   int  `yaml:"skip,omitempty"`
	Newest bool `yaml:"newest,omitempty"`
	// All sends tag 0 with multiple, which means every unsettled delivery.
	All bool `yaml:"all,omitempty"`
	// Again repeats the tag that the channel settled last, which is an error.
	Again bool `yaml:"again,omitempty"`
	// Tag sends this delivery tag, valid or not.
	Tag      uint64 `yaml:"tag,omitempty"`
	Multiple bool   `yaml:"multiple,omitempty"`
	Requeue  bool   `yaml:"requeue,omitempty"`
}

// Send writes a literal method, or raw bytes, and waits for the reply if the method has one.
// Names in the method get the run's prefix like any others.
type Send struct {
	Method wire.Method `yaml:"method,omitempty"`
	// Properties and Body are the content of a basic.publish. Size stands in for a body that was left out.
	Properties wire.Properties `yaml:"properties,omitempty"`
	Body       []byte          `yaml:"body,omitempty"`
	Size       int             `yaml:"size,omitempty"`
	// Bytes go on the wire as they are.
	Bytes []byte `yaml:"bytes,omitempty"`
}

// SetPolicy adds a policy or an operator policy, or replaces the one of its name.
type SetPolicy struct {
	topology.Policy `yaml:",inline"`
	// Refused means that a script expects the broker to refuse it.
	Refused bool `yaml:"refused,omitempty"`
}

// ClearPolicy removes a policy or an operator policy, if the scenario has set it.
type ClearPolicy struct {
	Name     string `yaml:"name"`
	Operator bool   `yaml:"operator,omitempty"`
}

// LatestReplyAddress is the routing key by which a lockstep scenario answers the latest request that came by direct reply-to.
const LatestReplyAddress = "amq.rabbitmq.reply-to.latest"
