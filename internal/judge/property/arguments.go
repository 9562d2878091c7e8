package property

import (
	"slices"
	"unicode/utf8"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/routing"
)

// longestTime is a number of milliseconds that every version accepts.
const longestTime = 1<<32 - 1

// comparedArguments are those that both types of queue compare on a redeclare.
var comparedArguments = []string{
	"x-message-ttl", "x-expires", "x-max-length", "x-max-length-bytes", "x-dead-letter-exchange", "x-dead-letter-routing-key",
	"x-overflow", "x-single-active-consumer",
}

func (o *objections) declareQueue(m *wire.QueueDeclare) {
	if m.Passive {
		o.needQueue(bound.Yes)
		return
	}
	there := o.needQueue(bound.No)
	if o.layout.SpecOnly {
		o.found = slices.DeleteFunc(o.found, func(found objection) bool { return found.code == missing })
	}
	queueType, created := topology.QueueTypeOf(m.Arguments), o.queue != nil && o.queue.Declared == m
	if routing.Reserved(m.Queue) {
		o.add(refused, max(bound.Maybe, there.Not(), bound.Known(created)), "names that start with amq. are reserved")
	}
	o.perhaps(wire.InternalError, !o.Profile.TransientQueues && !m.Durable && !m.Exclusive, "transient queues are not allowed")
	o.surely(unfit, queueType.AlwaysDurable && (m.Exclusive || m.AutoDelete || !m.Durable || m.Queue == ""), "a quorum queue must be durable, shared and named")
	o.perhaps(unfit, !utf8.ValidString(m.Queue), "the name is not text")
	for _, argument := range m.Arguments {
		wrong := wrongArgument(argument, m.Arguments, queueType)
		if o.request.Done == bound.Yes && !created {
			// A redeclare checks less.
			wrong = min(wrong, bound.Maybe)
		}
		o.add(unfit, wrong, "an argument has a wrong type or value")
		o.perhaps(wire.InternalError, wrong != bound.No && argument.Key == "x-queue-master-locator", "the argument is no longer allowed")
	}
	switch {
	case o.queue == nil:
		o.add(unfit, there, "the queue may exist in another form")
	case !created:
		was := o.queue.Declared
		// An exclusive queue is never durable, whatever was asked for.
		flags := was.AutoDelete != m.AutoDelete || was.Durable != m.Durable && !was.Exclusive
		differs := max(bound.Known(flags), argumentsDiffer(was.Arguments, m.Arguments, comparedArguments...))
		o.add(unfit, min(there, max(differs, min(bound.Known(was.Durable != m.Durable), bound.Maybe))), "the queue exists in another form")
		o.add(locked, min(there, bound.Known(was.Exclusive != m.Exclusive)), "the queue exists with another owner")
	}
}

// argumentsDiffer is sure only of the keys given.
func argumentsDiffer(a, b wire.Table, keys ...string) bound.Truth {
	if a.Equal(b) {
		return bound.No
	}
	for _, key := range keys {
		x, inA := a.Get(key)
		y, inB := b.Get(key)
		m, xIsNumber := wire.AsInt(x)
		n, yIsNumber := wire.AsInt(y)
		if inA != inB || xIsNumber != yIsNumber || m != n || !xIsNumber && !wire.EqualValues(x, y) {
			return bound.Yes
		}
	}
	return bound.Maybe
}

// wrongArgument knows the arguments that the properties follow, and is unsure of all others.
func wrongArgument(argument wire.Field, all wire.Table, queueType *topology.QueueType) bound.Truth {
	n, isNumber := wire.AsInt(argument.Value)
	text, isText := argument.Value.(string)
	within := func(least, most int64) bound.Truth {
		if isNumber && n > most {
			return bound.Maybe
		}
		return bound.Known(!isNumber || n < least)
	}
	switch argument.Key {
	case "x-message-ttl", "x-max-length", "x-max-length-bytes":
		return within(0, longestTime)
	case "x-expires":
		return within(1, longestTime)
	case "x-max-priority":
		return max(within(0, 255), bound.Known(!queueType.DeclaresPriorities || n > 255))
	case "x-delivery-limit":
		return max(min(within(0, longestTime), bound.Maybe), bound.Known(!queueType.CountsDeliveries))
	case "x-dead-letter-exchange":
		return bound.Known(!isText)
	case "x-dead-letter-routing-key":
		_, hasExchange := all.Get("x-dead-letter-exchange")
		return bound.Known(!isText || !hasExchange)
	case "x-overflow":
		return bound.Known(text != "drop-head" && text != "reject-publish" && text != "reject-publish-dlx")
	case "x-single-active-consumer":
		_, isFlag := argument.Value.(bool)
		return bound.Known(!isFlag)
	case "x-queue-type":
		return min(bound.Known(topology.QueueTypeNamed(text) == nil), bound.Maybe)
	}
	return bound.Maybe
}
