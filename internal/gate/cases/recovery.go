package cases

import (
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/gate/protocol"
	"github.com/conform/conform/internal/scenario"
)

// recoveryOption is one way in which one style of a library recovers.
type recoveryOption struct {
	style, name string
	restores    []string
}

func recoveryOptions(hello protocol.Hello) (options []recoveryOption) {
	for _, style := range hello.Styles {
		for _, name := range style.RecoveryOptions() {
			options = append(options, recoveryOption{style.Name, name, style.Recovery[name]})
		}
	}
	return options
}

func (o recoveryOption) has(what string) bool { return slices.Contains(o.restores, what) }

func bind(on, name, exchange, key string) steps {
	return call("queue.bind", on, "queue", name, "exchange", exchange, "routing-key", key)
}

func exclusive(on, name string) steps {
	return call("queue.declare", on, "queue", name, "exclusive", true, "arguments", wire.NewTable("x-max-length", int32(9)))
}

func prefetch(on string, count int) steps { return call("basic.qos", on, "prefetch-count", count) }

// richState has one of everything that a recovery could lose.
func richState() steps {
	return join(prefetch(ch, 5), open(other),
		call("exchange.declare", ch, "exchange", "x", "type", "topic", "durable", true, "arguments", wire.NewTable("alternate-exchange", "amq.fanout")),
		call("exchange.declare", other, "exchange", "passing", "type", "fanout", "auto-delete", true),
		call("exchange.bind", other, "source", "passing", "destination", "x"), exclusive(other, "mine"),
		bind(ch, queue, "x", "a.#"), bind(ch, queue, "x", "b.#"), bind(other, "mine", "x", "#"),
		consume(ch, queue, "c", "arguments", wire.NewTable("x-priority", int32(3))), consume(other, "mine", "d", "no-ack", true, "exclusive", true))
}

func recoveryCases() []fixed {
	// recovering makes a case of one scenario for each set of steps, under the options that restore what it needs.
	recovering := func(id, needs, rule string, variants ...steps) fixed {
		return fixed{id: "recovery/" + id, rule: rule, source: recoverySource, waits: 2 * time.Second, forRecovery: func(o recoveryOption) []*scenario.Scenario {
			if needs != "" && !o.has(needs) {
				return nil
			}
			return each(variants, func(variant steps) *scenario.Scenario {
				return scriptWith(scenario.Gate{ManualConfirms: true}, connect("recovery", o.name), open(ch, "confirm", true), declare(ch, queue), variant, open("new"), probe("new"))
			})
		}}
	}
	const channels, consumers, topology = protocol.RestoresChannels, protocol.RestoresConsumers, protocol.RestoresTransientTopology
	interrupted := func(frames int) steps { return join(richState(), cut().overlapping(), cutAfter(frames, 0)) }
	byHeader := func(method string, n int32) steps {
		return call(method, ch, "queue", queue, "exchange", "amq.match", "arguments", wire.NewTable("n", n))
	}
	return []fixed{
		recovering("socket-lost", "", "After the socket is lost, the state is as before, each time.", join(richState(), cut(), do(scenario.ServerReset, conn))),
		recovering("server-closes", "", "After the server closes the connection, the state is as before.", join(richState(), closeBy(conn, wire.ConnectionForced))),
		recovering("server-forgets", protocol.RestoresAllTopology, "A server that has lost everything gets it all back.", join(richState(), do(scenario.ServerForget, conn))),
		recovering("failed-attempts", "", "A recovery goes on after attempts that fail in the handshake.",
			join(richState(), refuse(conn, "connection.start-ok", 0), refuse(conn, "connection.open", wire.ConnectionForced), cut())),
		recovering("interrupted", channels, "A recovery that loses its socket half way starts again.", interrupted(4), interrupted(7), interrupted(10)),
		recovering("deliveries", consumers, "A consumer gets deliveries again, and can settle them.",
			join(consume(ch, queue, "c"), cut(), enqueue(queue, 5), settle("basic.ack", ch, 0), probe(ch))),
		recovering("stale-ack", channels, "A delivery from before the outage is not settled on the new channel, where its tag means another.",
			join(enqueue(queue, 5), call("basic.get", ch, "queue", queue), cut(), settle("basic.ack", ch, 0), probe(ch))),
		recovering("confirms", channels, "Publishes after a recovery get their own confirms.",
			join(tracked(ch), confirm(ack, ch, 0, false), cut(), tracked(ch).times(2), confirm(nack, ch, 0, false), confirm(ack, ch, 0, false))),
		recovering("unconfirmed", "", "A publish that was unconfirmed at the outage fails, and takes no later confirm for its own.",
			join(tracked(ch), cut(), tracked(ch), confirm(ack, ch, 0, false))),
		recovering("call-in-flight", "", "A call that was in flight at the outage settles.", join(hold(), probe(ch), cut().overlapping(), release())),
		recovering("transactions", channels, "A channel that used transactions still does.", join(open(other), call("tx.select", other), cut())),
		recovering("prefetch", channels, "A channel has its latest prefetch limits again.",
			join(prefetch(ch, 5), prefetch(ch, 7), cut()), join(call("basic.qos", ch, "prefetch-count", 9, "global", true), cut())),
		recovering("both-prefetch-limits", channels, "A channel that had a limit for each consumer and one for all has both again.",
			join(prefetch(ch, 5), call("basic.qos", ch, "prefetch-count", 9, "global", true), cut())),
		recovering("consumer-prefetch", consumers, "Each consumer has the prefetch limit that it began with.",
			join(prefetch(ch, 1), consume(ch, queue, "c"), prefetch(ch, 50), consume(ch, queue, "d"), cut())),
		recovering("server-named-queue", topology, "A server-named queue comes back under a new name, with its bindings and consumers.",
			join(exclusive(ch, ""), bind(ch, scenario.ServerNamedQueue, "amq.topic", "#"), consume(ch, scenario.ServerNamedQueue, "c"), cut(), cut())),
		recovering("binding-arguments", protocol.RestoresAllTopology, "Bindings that differ only in their arguments each come back, and so does an internal exchange.",
			join(call("exchange.declare", ch, "exchange", "inner", "type", "fanout", "durable", true, "internal", true),
				byHeader("queue.bind", 1), byHeader("queue.bind", 2), byHeader("queue.bind", 3), byHeader("queue.unbind", 2),
				call("exchange.bind", ch, "source", "amq.match", "destination", "inner", "routing-key", "k", "arguments", wire.NewTable("n", int32(4))),
				do(scenario.ServerForget, conn))),
		recovering("declared-on-closed-channel", topology, "A queue comes back although the channel that declared it has been closed.",
			join(open(other), exclusive(other, "mine"), call("channel.close", other), cut())),
		recovering("undone", channels, "What the application deleted, unbound, cancelled or closed does not come back.",
			join(richState(), call("basic.cancel", ch, "consumer-tag", "c"), call("queue.unbind", other, "queue", queue, "exchange", "x", "routing-key", "a.#"),
				exclusive(ch, "gone"), bind(ch, "gone", "x", "g"), call("queue.delete", other, "queue", "gone"), call("exchange.delete", ch, "exchange", "passing"),
				open("closed"), consume("closed", queue, "e"), call("channel.close", "closed"), cut())),
		recovering("cancelled-by-server", consumers, "A consumer that the server cancelled does not come back.", join(consume(ch, queue, "c"), do(scenario.ServerCancel, ch), cut())),
		recovering("auto-deleted", topology, "A queue that went with its last consumer does not come back.",
			join(declare(ch, "passing", "auto-delete", true), consume(ch, "passing", "c"), call("basic.cancel", ch, "consumer-tag", "c"), cut())),
		recovering("closed-in-outage", "", "A connection that the application closes during an outage stays closed.",
			// The hold keeps the library in its next handshake, so that the close comes at the same point in every run.
			join(hold(), cut(), call("connection.close", conn).overlapping(), wait(200*time.Millisecond), release().overlapping(), wait(time.Second))),
	}
}
