package cases

import (
	"fmt"

	"pgregory.net/rapid"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/gate/harness"
	"github.com/conform/conform/internal/gate/protocol"
	"github.com/conform/conform/internal/scenario"
)

// family draws scenarios from a mix of moves. A move that is listed twice is twice as likely.
type family struct {
	name, rule, source string
	// prepare draws the settings, and finish the moves that end each scenario.
	prepare  func(*drawing)
	moves    []move
	finish   []move
	recovers bool
}

type move func(*drawing) steps

// drawing is a scenario in the making.
type drawing struct {
	t        *rapid.T
	style    protocol.Style
	recovery recoveryOption
	settings scenario.Gate
	channels []string
	// fresh numbers the names that must differ from all before.
	fresh int
}

func families() []family {
	return []family{
		{
			name: "confirms", source: confirmSource, rule: "However confirms are grouped and ordered, each publish gets its own verdict once.",
			prepare: func(d *drawing) { d.settings.ManualConfirms = true },
			moves:   []move{publishBurst, publishBurst, publishOne, confirmSome, confirmSome, confirmSome, confirmSome, awaitConfirms, holdOrRelease},
		},
		{
			name: "disruption", source: closeSource, rule: "Wherever the socket ends or the server closes or blocks, every call settles once.",
			prepare: func(d *drawing) { d.settings = tuned(2047, smallFrames); d.settings.ManualConfirms = d.flip() },
			moves:   []move{request, request, consumeOrCancel, deliver, fetch, publishOne, settleOne, awaitConfirms, holdOrRelease, blockOrUnblock, openAnother},
			finish:  []move{func(*drawing) steps { return hold() }, lastCall, lastCall, disrupt, func(*drawing) steps { return release() }, request},
		},
		{
			name: "values", source: fieldSource, rule: "Any table of any field types keeps its values in both directions.",
			moves: []move{receiveTable, receiveTable, sendTable},
		},
		{
			name: "framing", source: frameSource, rule: "Results depend neither on frame_max, nor on how bytes are cut, nor on how channels interleave.",
			prepare: func(d *drawing) {
				d.settings = tuned(2047, pick[uint32](d, smallFrames, 8192, 5000, 131072))
				d.settings.Split = pick(d, 0, 0, 29, 64, 257, 1460)
			},
			moves: []move{deliver, deliver, fetch, publishOne, publishOne, request, holdOrRelease, overtake, overtake, heartbeat},
		},
		{
			name: "handles", source: channelSource, rule: "Overlapping calls get their own replies, and dead handles and reused numbers do no harm.",
			prepare: func(d *drawing) { d.settings = tuned(pick[uint16](d, 2, 3, 2047), 131072) },
			moves:   []move{request, request, publishOne, consumeOrCancel, deliver, fetch, settleOne, endChannel, endChannel, openAnother, openAnother, holdOrRelease, overtake},
			finish:  []move{func(*drawing) steps { return release() }, func(d *drawing) steps { return probe(d.channels[len(d.channels)-1]) }},
		},
		{
			name: "recovery", source: recoverySource, rule: "Whatever was declared, bound, consumed and undone, the state after a recovery is as before.", recovers: true,
			moves:  []move{changeTopology, changeTopology, changeTopology, consumeOrCancel, openAnother},
			finish: []move{outage, changeTopology, deliver, request},
		},
	}
}

func (f family) draw(d *drawing) *scenario.Scenario {
	if f.prepare != nil {
		f.prepare(d)
	}
	d.settings.Style, d.channels = d.style.Name, []string{ch, other}
	all := connect()
	if f.recovers {
		all = connect("recovery", d.recovery.name)
	}
	all = join(all, open(ch, "confirm", true), open(other, "confirm", d.flip()), declare(ch, queue), declare(ch, "idle"), consume(d.channel(), queue, "c"))
	for range d.between(4, 24) {
		all = join(all, pick(d, f.moves...)(d))
	}
	for _, move := range f.finish {
		all = join(all, move(d))
	}
	s := scriptWith(d.settings, all)
	s.About = f.rule
	return s
}

// between draws evenly, where rapid's own integers favour the small.
func (d *drawing) between(least, most int) int {
	const bits = 12
	n := 0
	for range bits {
		if n *= 2; d.flip() {
			n++
		}
	}
	return least + n*(most-least+1)>>bits
}

func (d *drawing) flip() bool { return rapid.Bool().Draw(d.t, "bit") }

func pick[T any](d *drawing, choices ...T) T { return choices[d.between(0, len(choices)-1)] }

// channel draws one of the latest channels, dead or alive.
func (d *drawing) channel() string { return pick(d, d.channels[max(0, len(d.channels)-4):]...) }

func (d *drawing) name(stem string) string {
	d.fresh++
	return fmt.Sprint(stem, d.fresh)
}

func (d *drawing) size() int {
	if d.settings.Tune == nil || d.flip() {
		return d.between(0, 40)
	}
	return pick(d, boundarySizes(int(d.settings.Tune.FrameMax))...)
}

func request(d *drawing) steps {
	on := d.channel()
	return pick(d, declare(on, d.name("q")), declare(on, "idle", "passive", true), prefetch(on, d.between(0, 9)), bind(on, queue, "amq.direct", d.name("k")))
}

func publishOne(d *drawing) steps {
	return publish(d.channel(), pick(d, queue, "idle", "nowhere"), d.size(), "body", d.name("m"), "mandatory", d.flip(), "outcome", d.flip())
}

func publishBurst(d *drawing) steps {
	return publish(pick(d, ch, ch, other), "idle", 0, "outcome", true).times(d.between(2, 6))
}

func confirmSome(d *drawing) steps {
	return confirm(pick(d, ack, ack, nack), pick(d, ch, ch, other), d.between(0, 4), d.flip())
}

func awaitConfirms(d *drawing) steps {
	if !d.style.Has(harness.FeatureFor("confirm.wait")) {
		return nil
	}
	return call("confirm.wait", d.channel())
}

func consumeOrCancel(d *drawing) steps {
	on, tag := d.channel(), pick(d, "c", "d")
	return pick(d, consume(on, queue, tag), consume(on, queue, tag, "no-ack", true), call("basic.cancel", on, "consumer-tag", tag), do(scenario.ServerCancel, on))
}

func deliver(d *drawing) steps { return enqueue(queue, d.size()) }

func fetch(d *drawing) steps {
	return join(enqueue("idle", d.size()), call("basic.get", d.channel(), "queue", "idle", "no-ack", d.flip()))
}

func settleOne(d *drawing) steps {
	on, at := d.channel(), d.between(0, 2)
	return pick(d, settle("basic.ack", on, at, "multiple", d.flip()), settle("basic.nack", on, at, "multiple", d.flip(), "requeue", d.flip()), settle("basic.reject", on, at))
}

func holdOrRelease(d *drawing) steps  { return pick(d, hold(), release()) }
func blockOrUnblock(d *drawing) steps { return pick(d, block(), unblock(), unblock()) }
func overtake(d *drawing) steps       { return releaseOnly(d.channel(), d.between(0, 3)) }
func heartbeat(*drawing) steps        { return do(scenario.ServerHeartbeat, conn) }

func openAnother(d *drawing) steps {
	name := d.name("ch")
	d.channels = append(d.channels, name)
	return open(name, "confirm", d.flip())
}

func endChannel(d *drawing) steps {
	on := d.channel()
	return pick(d, call("channel.close", on), call("channel.close", on), closeBy(on, wire.PreconditionFailed), declare(on, "missing", "passive", true))
}

func lastCall(d *drawing) steps {
	return pick(d, request, fetch, publishOne, consumeOrCancel, openAnother, endChannel, func(*drawing) steps { return call("connection.close", conn) })(d)
}

func disrupt(d *drawing) steps {
	return pick(d, cut(), do(scenario.ServerReset, conn), cutAfter(d.between(0, 5), pick(d, 0, 1, 7, 12, smallFrames)),
		closeBy(conn, wire.ConnectionForced), closeBy(d.channel(), wire.NotFound))
}

func outage(d *drawing) steps {
	outages := []steps{cut(), do(scenario.ServerReset, conn), closeBy(conn, wire.ConnectionForced)}
	if d.recovery.has(protocol.RestoresAllTopology) {
		outages = append(outages, do(scenario.ServerForget, conn))
	}
	return pick(d, outages...)
}

// changeTopology declares what it binds, so that the broker refuses nothing.
func changeTopology(d *drawing) steps {
	on, name, exchange, key := d.channel(), pick(d, "mine", "durable", "passing"), pick(d, "x", "y"), pick(d, "k", "l")
	makeQueue := map[string]steps{"mine": exclusive(on, name), "durable": declare(on, name), "passing": declare(on, name, "auto-delete", true)}[name]
	makeExchange := call("exchange.declare", d.channel(), "exchange", exchange, "type", "topic", "durable", exchange == "x", "auto-delete", exchange == "y")
	bound := join(makeQueue, makeExchange, bind(d.channel(), name, exchange, key))
	return pick(d, bound, bound, join(bound, consume(d.channel(), name, d.name("c"))),
		call("queue.unbind", on, "queue", name, "exchange", exchange, "routing-key", key),
		call("queue.delete", on, "queue", name), call("exchange.delete", on, "exchange", exchange))
}
