package tap

import (
	"bytes"
	"cmp"
	"time"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/execute"
)

// entry is a step of a script: an action of a client, with its reply if it is a request, or an expectation.
type entry struct {
	step  scenario.Step
	reply *scenario.Expect
	lane  lane
	// serial is the entry's place in the capture.
	serial int
	// seen is when the command passed the proxy, and done when the broker showed that it had handled it, or zero.
	seen, done time.Duration
	// refused marks a request that the broker refused, and notFound one that it refused with 404. reopens marks the
	// opening of a channel that it had closed.
	refused, notFound, reopens bool
	// dropped marks an entry that is no longer a step.
	dropped bool
}

// lane is a channel, in which the broker keeps the order of commands. Channel 0 is part of all its connection's lanes.
type lane struct {
	conn    int
	channel uint16
}

func (l lane) overlaps(other lane) bool {
	return l.conn == other.conn && (l.channel == other.channel || l.channel == 0 || other.channel == 0)
}

// binds reports whether the broker must handle this action before a later one. It keeps the order of a lane, except
// that a queue lets the ack of one delivery pass the refusal of another.
func (e *entry) binds(later *entry) bool {
	if !e.lane.overlaps(later.lane) {
		return false
	}
	ack, isAck := later.step.Method().(*wire.BasicAck)
	switch refusal := e.step.Method().(type) {
	case *wire.BasicReject:
		return !isAck || ack.Multiple || ack.DeliveryTag == refusal.DeliveryTag
	case *wire.BasicNack:
		return !isAck || ack.Multiple || ack.DeliveryTag == refusal.DeliveryTag || refusal.Multiple
	}
	return true
}

func (e *entry) isAction() bool { return e.step.Expect == nil }

func (e *entry) isDelivery() bool {
	return !e.isAction() && e.step.Expect.Method.ID() == wire.IDBasicDeliver
}

func (e *entry) stream() stream {
	return stream{e.lane, e.step.Expect.Method.(*wire.BasicDeliver).ConsumerTag}
}

// expectation is nil for an action without a reply.
func (e *entry) expectation() *scenario.Expect { return cmp.Or(e.step.Expect, e.reply) }

// describes reports whether a delivery is of the message that the entry expects.
func (e *entry) describes(got wire.Command) bool {
	want := e.expectation()
	return execute.Redelivered(want.Method) == execute.Redelivered(got.Method) && isBody(got.Content.Body, want.Body) &&
		want.Properties.MessageID == got.Content.MessageID && want.Properties.CorrelationID == got.Content.CorrelationID
}

// isBody reports whether a body on the wire is one that a script has, which may be a label.
func isBody(onWire, inScript []byte) bool {
	return bytes.Equal(onWire, inScript) || bytes.Equal(scenario.Unpadded(onWire), inScript)
}

func deliveryTag(method wire.Method) (uint64, bool) {
	for _, argument := range wire.Arguments(method) {
		if argument.Name == "delivery-tag" {
			return argument.Value.Uint(), true
		}
	}
	return 0, false
}
