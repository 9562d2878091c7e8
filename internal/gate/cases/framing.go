package cases

import (
	"fmt"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

// conversation has the server send every shape of frame.
func conversation() steps {
	return join(ready("confirm", true), consume(ch, queue, "c"), enqueueWith(wire.Properties{Headers: around("é☃"), MessageID: "id"}), enqueue(queue, threeFrames),
		publish(ch, "nowhere", 20, "mandatory", true, "outcome", true), call("basic.get", ch, "queue", queue), refuse(ch, "queue.declare", wire.NotFound), probe(ch))
}

// boundarySizes lists the body sizes around those at which another frame is needed.
func boundarySizes(frameMax int) []int {
	room := frameMax - wire.FrameOverhead
	return []int{0, 1, room - 1, room, room + 1, frameMax, 2 * room, 2*room + 1}
}

// twoConsumers has a consumer on each of two channels.
func twoConsumers() steps {
	return join(ready(), open(other), declare(other, "r"), consume(ch, queue, "c"), consume(other, "r", "c"))
}

func framingCases() []fixed {
	bodies := func(carry func(size int) steps) []*scenario.Scenario {
		return each([]int{smallFrames, 8192, 10_001, 131072}, func(frameMax int) *scenario.Scenario {
			all := ready()
			for _, size := range boundarySizes(frameMax) {
				all = join(all, carry(size))
			}
			return scriptWith(tuned(2047, uint32(frameMax)), all)
		})
	}
	small := tuned(2047, smallFrames)
	split := func(size int) *scenario.Scenario {
		return scriptWith(scenario.Gate{Tune: small.Tune, Split: size}, conversation())
	}
	roundTrip := join(ready(), consume(ch, queue, "c"), publish(ch, queue, 300_000))
	manyChannels := connect()
	for i := range 260 {
		manyChannels = join(manyChannels, open(fmt.Sprint("ch", i)))
	}
	// Bodies that differ show a buffer that is used again too soon.
	var burst steps
	for i := range 50 {
		burst = join(burst, server(scenario.Server{Do: scenario.ServerPublish, Queue: queue, Body: fmt.Sprint("m", i), BodySize: 10}))
	}
	return []fixed{
		newCase("framing/single-bytes", frameSource, "Nothing changes when the server's bytes arrive one at a time.", split(1)),
		newCase("framing/odd-pieces", frameSource, "Nothing changes when reads end inside frames and begin the next.", each([]int{3, 7, 13, 61}, split)...),
		newCase("framing/one-segment", frameSource, "Nothing changes when many frames arrive in one read.",
			script(ready(), burst, hold(), consume(ch, queue, "c"), block(), unblock(), release())),
		newCase("framing/publish-sizes", contentSource, "A body of any size is cut to the agreed frame_max.", bodies(func(size int) steps { return publish(ch, queue, size) })...),
		newCase("framing/delivery-sizes", contentSource, "A body of any size is put together from its frames.", bodies(func(size int) steps {
			return join(server(scenario.Server{Do: scenario.ServerPublish, Queue: queue, BodySize: size}), call("basic.get", ch, "queue", queue))
		})...),
		newCase("framing/large-body", contentSource, "A body of two megabytes makes the round trip.", script(ready(), consume(ch, queue, "c"), publish(ch, queue, 2<<20))),
		newCase("framing/interleaved-channels", channelSource, "The frames of messages on two channels may alternate.",
			scriptWith(small, twoConsumers(), hold(), enqueue(queue, threeFrames), enqueue("r", threeFrames+1),
				releaseOnly(ch, 1), releaseOnly(other, 2), releaseOnly(ch, 2), releaseOnly(other, 2), releaseOnly(ch, 1), release())),
		newCase("framing/heartbeat-inside-content", heartbeatSource, "A heartbeat may come between the frames of a message.",
			scriptWith(small, ready(), consume(ch, queue, "c"), hold(), enqueue(queue, threeFrames),
				releaseOnly(ch, 1), do(scenario.ServerHeartbeat, conn), releaseOnly(ch, 2), do(scenario.ServerHeartbeat, conn), release())),
		newCase("framing/no-limits", "connection.tune", "An offer of 0 sets no limit on frames or channels.", scriptWith(scenario.Gate{Tune: &scenario.Tune{}}, roundTrip)),
		newCase("framing/high-limits", "connection.tune", "An offer of the most channels and of large frames is answered within it.", scriptWith(tuned(65535, 1<<20), roundTrip)),
		newCase("framing/channel-limit", "connection.tune", "No channel is opened beyond channel_max, and a closed one makes room.",
			scriptWith(tuned(2, 131072), ready(), open(other), open("third"), probe(other), call("channel.close", ch), open("fourth"), probe("fourth"))),
		newCase("framing/high-channel-number", frameSource, "A channel whose number needs both its bytes works.",
			script(manyChannels, declare("ch259", queue), consume("ch259", queue, "c"), publish("ch258", queue, 1))),
	}
}
