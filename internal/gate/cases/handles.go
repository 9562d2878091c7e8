package cases

import (
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

func overlapCases() []fixed {
	two, get := join(ready(), open(other)), call("basic.get", ch, "queue", queue)
	burst := func(first, second string) *scenario.Scenario {
		pair := join(publish(first, queue, 50_000).overlapping(), publish(second, queue, 50_001).overlapping())
		return scriptWith(tuned(2047, smallFrames), two, pair, pair, pair, pair, probe(other))
	}
	return []fixed{
		newCase("overlap/channels", channelSource, "Requests on two channels get their own replies, whichever comes first.",
			script(two, enqueue(queue, 0), hold(), declare(ch, "first"), declare(other, queue), releaseOnly(other, 0), release())),
		newCase("overlap/opens", channelSource, "Channels that are opened at once each get a number of their own.",
			script(connect(), hold(), open(ch), open(other, "confirm", true), open("third"), releaseOnly("third", 0), release(), declare(ch, queue), tracked(other), probe("third"))),
		newCase("overlap/requests", "AMQP 0-9-1, 4.4 Visibility Guarantee", "Requests in line on one channel get their own replies.",
			script(ready(), enqueue(queue, 0).times(3), hold(), declare(ch, "first"), declare(ch, queue), get, declare(ch, "second"), call("queue.purge", ch, "queue", queue), release())),
		newCase("overlap/refused-request", "channel.close", "When the first of several requests in line is refused, all of them fail.",
			script(ready(), hold(), declare(ch, "missing", "passive", true), probe(ch), call("basic.qos", ch), release(), open(other), probe(other))),
		newCase("overlap/events-before-reply", channelSource, "Deliveries, returns and confirms ahead of a reply are not taken for it.",
			script(ready("confirm", true), consume(ch, queue, "c"), hold(), enqueue(queue, 5), publish(ch, "nowhere", 5, "mandatory", true, "outcome", true), probe(ch), release()),
			script(ready(), declare(ch, "r"), consume(ch, "r", "c"), enqueue(queue, 7), hold(), enqueue("r", 5), get, release())),
		newCase("overlap/messages-during-request", channelSource, "Publishes and acks go out while a request awaits its reply.",
			script(ready(), consume(ch, queue, "c"), enqueue(queue, 0), hold(), probe(ch), settle("basic.ack", ch, 0), publish(ch, queue, 5), release())),
		newCase("overlap/publishes/two-channels", contentSource, "Large publishes on two channels at once arrive whole.", burst(ch, other)),
		newCase("overlap/publishes/one-channel", contentSource, "Large publishes on one channel at once do not mix their frames.", burst(ch, ch)),
		newCase("overlap/consumers", "basic.deliver", "Each delivery reaches its own consumer, also under one tag on two channels.",
			script(twoConsumers(), declare(ch, "s"), consume(ch, "s", "d"), hold(), enqueue("r", 2), enqueue("s", 3), enqueue(queue, 4), enqueue("s", 5), release())),
		newCase("overlap/close-channel", "channel.close", "A close behind a request on the same channel settles both.",
			script(ready(), hold(), probe(ch), call("channel.close", ch), release(), open(other), probe(other))),
		newCase("overlap/close-connection", "connection.close", "A close of the connection settles the calls on its channels.",
			script(two, hold(), probe(ch), call("channel.close", other), open("third"), call("connection.close", conn), release())),
	}
}

func handleCases() (all []fixed) {
	// With room for one channel, every library has to use the number again.
	oneChannel := tuned(1, 131072)
	holding := join(ready("confirm", true), consume(ch, queue, "c"), enqueue(queue, 0))
	heir := join(open(other, "confirm", true), consume(other, queue, "c"))
	check := join(probe(other), tracked(other), settle("basic.ack", other, 0), probe(other))
	closeChannel, closeConnection := call("channel.close", ch), call("connection.close", conn)
	for _, late := range []struct {
		name, what string
		call       steps
	}{
		{"close", "Closing", closeChannel}, {"request", "A request on", probe(ch)}, {"get", "A get on", call("basic.get", ch, "queue", queue)},
		{"consume", "A consume on", consume(ch, queue, "late")}, {"qos", "A change of prefetch on", prefetch(ch, 1)}, {"publish", "A publish on", tracked(ch)},
		{"ack", "An ack on", settle("basic.ack", ch, 0)}, {"cancel", "A cancel on", call("basic.cancel", ch, "consumer-tag", "c")},
	} {
		all = append(all, newCase("handles/reused-number/"+late.name, "channel.close", late.what+" a dead channel does nothing to the one that now has its number.",
			each([]steps{closeBy(ch, wire.NotFound), closeChannel}, func(end steps) *scenario.Scenario {
				return scriptWith(oneChannel, holding, end, heir, late.call, check)
			})...))
	}
	// A second close shows nothing on the wire, so only a wait makes sure that it has begun before the first one ends.
	aMoment := wait(50 * time.Millisecond)
	crossed := join(holding, hold(), closeBy(ch, wire.NotFound), closeChannel)
	return append(all,
		newCase("handles/crossed-closes", "channel.close", "After closes from both sides cross, the number can be used again.", scriptWith(oneChannel, crossed, release(), heir, check)),
		newCase("handles/late-close-ok", "channel.close", "The reply to a close that crossed the server's is not taken for a reply to the next channel.",
			scriptWith(oneChannel, crossed, releaseOnly(ch, 1), open(other), release(), probe(other))),
		newCase("handles/close-waits", closeSource, "A close of a channel or connection is sent, and does not succeed before its close-ok.",
			each([]steps{closeChannel, closeConnection}, func(end steps) *scenario.Scenario {
				return scriptWith(scenario.Gate{DemandCloseOk: true}, ready(), hold(), end, wait(200*time.Millisecond), release())
			})...),
		newCase("handles/close-twice", "channel.close", "A second close of a channel or connection settles, and sends nothing.",
			script(ready(), closeChannel, closeChannel, open(other), probe(other), closeConnection, closeConnection),
			script(ready(), hold(), closeChannel, closeChannel, aMoment, release(), open(other), probe(other), hold(), closeConnection, closeConnection, aMoment, release())),
		newCase("handles/after-connection-close", "connection.close", "Calls on a closed connection and its channels fail.",
			each([]steps{closeConnection, closeBy(conn, wire.ConnectionForced)}, func(end steps) *scenario.Scenario {
				return script(holding, end, open(other), probe(ch), tracked(ch), settle("basic.ack", ch, 0), closeChannel)
			})...),
		newCase("handles/deliveries-cross-close", "channel.close", "Deliveries that were on their way when a channel was closed do no harm.",
			scriptWith(oneChannel, holding, hold(), enqueue(queue, 5).times(2), closeChannel, release(), heir, check)),
		newCase("handles/deliveries-cross-cancel", "basic.cancel", "Deliveries that were on their way when a consumer was cancelled do no harm.",
			script(holding, hold(), enqueue(queue, 5).times(2), call("basic.cancel", ch, "consumer-tag", "c"), release(), probe(ch))),
		newCase("handles/reused-consumer-tag", "basic.consume", "After a cancel by either side, a tag can be used again and reaches the new consumer.",
			each([]steps{call("basic.cancel", ch, "consumer-tag", "c"), do(scenario.ServerCancel, ch)}, func(cancel steps) *scenario.Scenario {
				return script(holding, cancel, consume(ch, queue, "c"), enqueue(queue, 5), settle("basic.ack", ch, 0), probe(ch))
			})...),
	)
}

func noticeCases() []fixed {
	const cancelSource, blockedSource = "https://www.rabbitmq.com/docs/consumer-cancel", "https://www.rabbitmq.com/docs/connection-blocked"
	consuming := join(ready(), consume(ch, queue, "c"))
	return []fixed{
		newCase("notice/cancel", cancelSource, "The server's cancel reaches the application, and other consumers go on.",
			script(consuming, consume(ch, queue, "d"), do(scenario.ServerCancel, ch), enqueue(queue, 1), probe(ch)),
			script(consuming, open(other), call("queue.delete", other, "queue", queue), probe(ch))),
		newCase("notice/cancel-at-once", cancelSource, "A cancel right behind consume-ok reaches the application.",
			script(ready(), open(other), hold(), consume(ch, queue, "c"), call("queue.delete", other, "queue", queue), release(), probe(ch))),
		newCase("notice/crossed-cancels", cancelSource, "Cancels from both sides may cross.",
			script(consuming, hold(), do(scenario.ServerCancel, ch), call("basic.cancel", ch, "consumer-tag", "c"), release(), probe(ch))),
		newCase("notice/blocked", blockedSource, "Each connection.blocked, with its reason, and each connection.unblocked reach the application.",
			script(consuming, block(), publish(ch, queue, 1), unblock(), block(), enqueue(queue, 1), unblock(), probe(ch), publish(ch, queue, 1))),
	}
}

func heartbeatCases() []fixed {
	const silence = 2600 * time.Millisecond // two intervals and a half
	negotiated := func(offered uint16, asked int, parts ...steps) *scenario.Scenario {
		settings := scenario.Gate{Tune: &scenario.Tune{ChannelMax: 2047, FrameMax: 131072, Heartbeat: offered}}
		return scriptWith(settings, connect("heartbeat", asked), open(ch), declare(ch, queue), join(parts...))
	}
	beating := func(parts ...steps) *scenario.Scenario { return negotiated(1, 1, parts...) }
	idle := join(wait(silence+time.Second), probe(ch))
	// No step waits for the library, and the gaps are far below half an interval: on a busy machine too, the server
	// never has cause for a heartbeat that the client could echo.
	const gap = 80 * time.Millisecond
	trickle := slices.Repeat(join(enqueue(queue, 1).overlapping(), wait(gap).overlapping()), int((silence+time.Second)/gap))
	mute := do(scenario.ServerMute, conn)
	return []fixed{
		newCase("heartbeat/idle", heartbeatSource, "An idle connection sends heartbeats, and stays open while the server does.",
			beating(idle)).taking(silence + time.Second),
		newCase("heartbeat/negotiated", heartbeatSource, "Heartbeats keep to the interval in tune-ok, whichever side wanted a longer one.",
			negotiated(1, 30, idle), negotiated(30, 1, idle)).taking(silence + time.Second),
		newCase("heartbeat/receiving", heartbeatSource, "A connection that only receives still sends heartbeats.",
			beating(consume(ch, queue, "c", "no-ack", true), trickle, probe(ch))).taking(silence + time.Second),
		newCase("heartbeat/silent-server", heartbeatSource, "A server that has gone silent is noticed, also during a call.",
			beating(mute), beating(hold(), probe(ch), mute)).taking(12 * time.Second),
	}
}
