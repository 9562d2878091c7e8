package cases

import (
	"math"
	"strings"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

// flagged makes the request once with no flag set, and once with each.
func flagged(request func(name string, flag ...any) steps, flags ...string) steps {
	all := request("plain")
	for _, flag := range flags {
		all = join(all, request(flag, flag, true))
	}
	return all
}

func withHeaders(headers wire.Table) steps {
	return publish(ch, queue, 1, "properties", wire.NewTable("headers", headers))
}

func sendCases() (all []fixed) {
	for _, kind := range valueKinds() {
		if !kind.receiveOnly {
			all = append(all, newCase("send/"+kind.name, fieldSource, kind.what+" in a header or an argument goes on the wire with its value, or is refused.",
				each(kind.values, func(value any) *scenario.Scenario {
					return script(ready(), withHeaders(around(value)), declare(ch, "with-arguments", "arguments", around(value)))
				})...))
		}
	}
	var published steps
	for _, properties := range propertySets() {
		published = join(published, publish(ch, queue, 5, "properties", asArguments(properties)))
	}
	return append(all, append(methodCases(),
		newCase("send/properties", contentSource, "Each property goes on the wire as given, alone and with all others.", script(ready(), published)))...)
}

func methodCases() []fixed {
	arguments := wire.NewTable("note", "text", "n", int32(7))
	on := func(name string, fixedArgs ...any) func(string, ...any) steps {
		return func(_ string, flag ...any) steps { return call(name, ch, append(flag, fixedArgs...)...) }
	}
	exchange := func(name string, flag ...any) steps {
		return call("exchange.declare", ch, append(flag, "exchange", name, "type", "topic", "arguments", arguments)...)
	}
	binding := []any{"queue", queue, "exchange", "amq.topic", "routing-key", "a.#", "arguments", arguments}
	exchangeBinding := []any{"source", "amq.topic", "destination", "amq.direct", "routing-key", "a.#", "arguments", arguments}
	return []fixed{
		newCase("send/exchange-methods", "exchange.declare", "Each argument of the exchange methods goes on the wire as given.",
			script(ready(), flagged(exchange, "durable", "auto-delete", "internal"), exchange("plain", "passive", true),
				call("exchange.bind", ch, exchangeBinding...), call("exchange.unbind", ch, exchangeBinding...),
				flagged(on("exchange.delete", "exchange", "plain"), "if-unused"))),
		newCase("send/queue-methods", "queue.declare", "Each argument of the queue methods goes on the wire as given.",
			script(ready(), flagged(func(name string, flag ...any) steps { return declare(ch, name, flag...) }, "exclusive", "auto-delete"),
				call("queue.declare", ch, "queue", "transient", "exclusive", true, "arguments", arguments), declare(ch, queue, "passive", true),
				call("queue.bind", ch, binding...), call("queue.unbind", ch, binding...), call("queue.purge", ch, "queue", queue),
				flagged(on("queue.delete", "queue", "plain"), "if-unused", "if-empty"))),
		newCase("send/consumer-methods", "basic.consume", "Each argument of qos, consume, cancel and get goes on the wire as given.",
			script(ready(), flagged(on("basic.qos", "prefetch-count", math.MaxUint16), "global"), call("basic.qos", ch), flagged(on("basic.get", "queue", queue), "no-ack"),
				flagged(func(tag string, flag ...any) steps {
					return join(consume(ch, queue, tag, append(flag, "arguments", arguments)...), call("basic.cancel", ch, "consumer-tag", tag))
				}, "no-ack", "exclusive"))),
		newCase("send/settlements", "basic.ack", "Each ack, nack and reject goes on the wire once, with its tag and flags.",
			script(ready(), consume(ch, queue, "c"), enqueue(queue, 0).times(10),
				settle("basic.ack", ch, 1), settle("basic.ack", ch, 1, "multiple", true), settle("basic.reject", ch, 2), settle("basic.reject", ch, 0, "requeue", true),
				settle("basic.nack", ch, 1), settle("basic.nack", ch, 1, "multiple", true), settle("basic.nack", ch, 0, "requeue", true), probe(ch))),
		newCase("send/transactions", "tx.commit", "Select, commit and rollback each get their own reply.",
			script(ready(), call("tx.select", ch), publish(ch, queue, 1), call("tx.rollback", ch), publish(ch, queue, 1), call("tx.commit", ch), declare(ch, queue))),
	}
}

func rangeCases() []fixed {
	// The second name has fewer than 256 characters, and the first keeps one byte if its length wraps.
	tooLong := []string{strings.Repeat("n", 257), strings.Repeat("é", 128)}
	outOfRange := func(id, what string, requests ...steps) fixed {
		return newCase("range/"+id, typeSource, what+" is refused, not cut or wrapped, and the channel stays usable.",
			each(requests, func(request steps) *scenario.Scenario {
				return scriptWith(tuned(2047, smallFrames), ready(), request, publish(ch, queue, 1), probe(ch))
			})...)
	}
	forLong := func(request func(string) steps) []steps { return []steps{request(tooLong[0]), request(tooLong[1])} }
	property := func(name string, value any) steps {
		return publish(ch, queue, 1, "properties", wire.NewTable(name, value))
	}
	return []fixed{
		outOfRange("prefetch-above", "A prefetch count above 65,535", call("basic.qos", ch, "prefetch-count", 1<<16), call("basic.qos", ch, "prefetch-count", 1<<32+1)),
		outOfRange("prefetch-negative", "A negative prefetch count", call("basic.qos", ch, "prefetch-count", -1)),
		outOfRange("priority", "A priority outside 0 to 255", property("priority", 256), property("priority", -1)),
		outOfRange("delivery-mode", "A delivery mode above 255", property("delivery-mode", 258)),
		outOfRange("timestamp", "A timestamp before 1970", property("timestamp", -1)),
		outOfRange("queue-name", "A queue name of over 255 bytes", forLong(func(name string) steps { return declare(ch, name) })...),
		outOfRange("consumer-tag", "A consumer tag of over 255 bytes", forLong(func(tag string) steps { return consume(ch, queue, tag) })...),
		outOfRange("routing-key", "A routing key of over 255 bytes", forLong(func(key string) steps { return publish(ch, key, 1) })...),
		outOfRange("property", "A property of over 255 bytes", forLong(func(id string) steps { return property("correlation-id", id) })...),
		outOfRange("table-key", "A table key of over 255 bytes", forLong(func(key string) steps { return withHeaders(wire.NewTable(key, "v")) })...),
		outOfRange("header-size", "A content header larger than frame_max", withHeaders(wire.NewTable("big", strings.Repeat("h", 2*smallFrames)))),
	}
}
