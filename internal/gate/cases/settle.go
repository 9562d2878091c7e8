package cases

import (
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

// operation is something that an application starts and then waits for.
type operation struct {
	name, what   string
	setup, start steps
	// method is the request that a server can refuse, and frames is how many the server answers with.
	method string
	frames int
	// manual leaves its publishes unconfirmed.
	manual bool
}

const threeFrames = 2*smallFrames + 100

func operations() []operation {
	confirming, consuming := ready("confirm", true), join(ready(), consume(ch, queue, "c"))
	mixed := join(publish(ch, queue, 0), tracked(ch), publish(ch, queue, 0), tracked(ch))
	return []operation{
		{"channel-open", "channel.open", connect(), open(other), "channel.open", 1, false},
		{"confirm-select", "The opening of a channel in confirm mode", connect(), open(other, "confirm", true), "confirm.select", 2, false},
		{"declare", "queue.declare", ready(), probe(ch), "queue.declare", 1, false},
		{"queued-requests", "Each of several requests in line on one channel", ready(),
			join(probe(ch), call("basic.qos", ch, "prefetch-count", 1), call("queue.purge", ch, "queue", queue)), "queue.declare", 3, false},
		{"consume", "basic.consume", join(ready(), enqueue(queue, threeFrames)), consume(ch, queue, "c"), "basic.consume", 6, false},
		{"cancel", "basic.cancel", consuming, call("basic.cancel", ch, "consumer-tag", "c"), "basic.cancel", 1, false},
		{"get", "basic.get", join(ready(), enqueue(queue, threeFrames)), call("basic.get", ch, "queue", queue), "basic.get", 5, false},
		{"publish", "A publish that awaits its confirm", confirming, tracked(ch), "basic.publish", 1, false},
		{"returned-publish", "A publish that is returned", confirming,
			publish(ch, "nowhere", threeFrames, "mandatory", true, "outcome", true), "basic.publish", 6, false},
		{"mixed-publishes", "Each publish with a callback, among some without,", confirming, mixed, "", 0, true},
		{"confirm-wait", "A wait for all confirms", confirming, join(mixed, call("confirm.wait", ch)), "", 0, true},
		{"commit", "tx.commit", join(ready(), call("tx.select", ch), publish(ch, queue, 0)), call("tx.commit", ch), "tx.commit", 1, false},
		{"update-secret", "connection.update-secret", connect(),
			call("connection.update-secret", conn, "new-secret", "guest", "reason", "renewal"), "connection.update-secret", 1, false},
		{"channel-close", "channel.close", consuming, call("channel.close", ch), "channel.close", 1, false},
		{"connection-close", "connection.close", consuming, call("connection.close", conn), "connection.close", 2, false},
	}
}

func (op operation) script(parts ...steps) *scenario.Scenario {
	settings := tuned(2047, smallFrames)
	settings.ManualConfirms = op.manual
	return scriptWith(settings, op.setup, join(parts...))
}

// cutPoints lists the ends of a stream of frames: at each boundary, inside each frame's prefix, and before its last byte.
func cutPoints(frames int) (points []steps) {
	const insidePrefix, allButLast = 3, smallFrames
	for sent := range frames {
		points = append(points, cutAfter(sent, 0), cutAfter(sent, insidePrefix), cutAfter(sent, allButLast))
	}
	return append(points, cutAfter(frames, 0))
}

func (op operation) socketEnds() []*scenario.Scenario {
	return each(append(cutPoints(op.frames), do(scenario.ServerReset, conn)), func(end steps) *scenario.Scenario {
		return op.script(hold(), op.start, end, release())
	})
}

// closes has the server's close cross the request, follow the reply at once, and take its place.
func (op operation) closes(on string, code uint16) []*scenario.Scenario {
	scenarios := []*scenario.Scenario{
		op.script(hold(), closeBy(on, code), op.start, release()),
		op.script(hold(), op.start, closeBy(on, code), release()),
	}
	if op.method != "" && !strings.HasSuffix(op.method, ".close") {
		scenarios = append(scenarios, op.script(refuse(on, op.method, code), op.start))
	}
	return scenarios
}

func (op operation) onChannel() bool {
	return !slices.ContainsFunc(op.start, func(step scenario.ClientStep) bool { return step.Call.On != ch })
}

func settleCases() (all []fixed) {
	all = append(all, newCase("settle/handshake/socket-ends", closeSource, "connection.open settles once, wherever in the handshake the socket ends.",
		each(append(cutPoints(3), do(scenario.ServerReset, conn),
			refuse(conn, "connection.start-ok", 0), refuse(conn, "connection.tune-ok", 0), refuse(conn, "connection.open", 0),
		), func(end steps) *scenario.Scenario { return script(end, connect()) })...))
	// Together these are more than the buffers of a socket hold.
	const large = 3 << 20
	clogged := join(ready("confirm", true), open(other), server(scenario.Server{Do: scenario.ServerClog, On: conn, Text: "low on memory"}),
		publish(ch, queue, large, "outcome", true), publish(other, queue, large), tracked(ch))
	all = append(all, newCase("settle/publish/not-read", closeSource, "Publishes that a blocked server does not read settle once it does, or once the socket ends.",
		script(clogged, unblock(), probe(ch)), script(clogged, do(scenario.ServerReset, conn))))
	for _, op := range operations() {
		add := func(ending, when string, scenarios ...*scenario.Scenario) {
			all = append(all, newCase("settle/"+op.name+"/"+ending, closeSource, op.what+" settles once "+when+".", scenarios...))
		}
		add("socket-ends", "wherever the socket ends", op.socketEnds()...)
		add("connection-closes", "when the server closes the connection", op.closes(conn, wire.ConnectionForced)...)
		if op.onChannel() {
			add("channel-closes", "when the server closes the channel", op.closes(ch, wire.PreconditionFailed)...)
		}
		add("blocked", "when the connection is blocked, and then unblocked or lost", op.script(block(), op.start, unblock()), op.script(block(), op.start, cut()))
		add("afterwards", "when it starts after the socket has ended", op.script(cut(), op.start))
	}
	return all
}
