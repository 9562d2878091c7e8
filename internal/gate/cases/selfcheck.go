package cases

import (
	"time"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/gate/harness"
	"github.com/conform/conform/internal/scenario"
)

// SelfCheck starts the ids of the cases about the driver. They run only when asked for.
const SelfCheck = "gate/driver/"

// selfCheckCases use each call and event in its plainest form, on a server that does nothing odd.
func selfCheckCases() []fixed {
	plain := func(id, rule string, scenarios ...*scenario.Scenario) fixed {
		f := newCase("driver/"+id, "docs/driver-protocol.md", rule, scenarios...)
		f.scrutiny = harness.Strict
		return f
	}
	table := wire.NewTable("text", "é\"\n", "yes", true, "n", int32(70_000), "list", wire.Array{"a", int32(70_001)}, "inner", wire.NewTable("k", "v"))
	properties := allProperties()
	properties.Headers, properties.Priority, properties.Timestamp = table, 5, 1_700_000_000
	get, consuming, confirming := call("basic.get", ch, "queue", queue), join(ready(), consume(ch, queue, "c")), ready("confirm", true)
	binding := []any{"queue", queue, "exchange", "x", "routing-key", "k"}
	exchangeBinding := []any{"source", "amq.topic", "destination", "x", "routing-key", "k"}
	exits := plain("exit", "The driver exits when its input ends, although a connection is open.", script(consuming))
	exits.scrutiny = harness.EndsInput
	return []fixed{
		plain("handles", "The driver keeps each connection and channel under its name, also once it is closed.",
			script(ready(), open(other), probe(other), call("channel.close", ch), probe(ch), probe(other))),
		plain("ping", "The driver answers pings during a call, and the call only once the library does.",
			script(ready(), hold(), probe(ch), wait(100*time.Millisecond), release())),
		plain("topology", "The driver passes on the calls on exchanges and queues, and reports their results.",
			script(ready(), call("exchange.declare", ch, "exchange", "x", "type", "topic", "durable", true), call("queue.bind", ch, binding...),
				call("exchange.bind", ch, exchangeBinding...), call("exchange.unbind", ch, exchangeBinding...), call("queue.unbind", ch, binding...),
				call("exchange.delete", ch, "exchange", "x"), exclusive(ch, ""), enqueue(queue, 0), declare(ch, queue, "passive", true),
				call("queue.purge", ch, "queue", queue), enqueue(queue, 0), call("queue.delete", ch, "queue", queue))),
		plain("publish", "The driver converts a body, properties and headers to the library's form.",
			script(ready(), publish(ch, queue, 300, "properties", asArguments(properties)))),
		plain("receive", "The driver reports deliveries and fetched messages in the protocol's form.",
			script(consuming, enqueue(queue, 300), enqueueWith(properties), call("basic.cancel", ch, "consumer-tag", "c")),
			script(ready(), get, enqueue(queue, 300), get, enqueueWith(properties), get)),
		plain("settle", "The driver acks, rejects and nacks the delivery that the call names.",
			script(ready(), prefetch(ch, 5), consume(ch, queue, "c"), enqueue(queue, 0).times(2), settle("basic.ack", ch, 1), settle("basic.reject", ch, 0, "requeue", true), probe(ch)),
			script(ready(), enqueue(queue, 0), get, settle("basic.nack", ch, 0, "requeue", true), get)),
		plain("confirms", "The driver reports an ack and a nack through each listener that its hello names.",
			manually(tracked(ch), confirm(ack, ch, 0, false), tracked(ch), confirm(nack, ch, 0, false)), script(confirming, tracked(ch), call("confirm.wait", ch))),
		plain("events", "The driver reports a return, a cancel and a block through each listener that its hello names.",
			script(confirming, publish(ch, "nowhere", 5, "mandatory", true)), script(consuming, do(scenario.ServerCancel, ch)), script(ready(), block(), unblock())),
		plain("errors", "The driver reports the server's code and text, for a channel and for a connection.",
			script(ready(), declare(ch, "missing", "passive", true)), script(ready(), closeBy(conn, wire.ConnectionForced))),
		plain("transactions", "The driver passes on the calls of a transaction.", script(ready(), call("tx.select", ch), call("tx.rollback", ch), call("tx.commit", ch))),
		exits,
	}
}
