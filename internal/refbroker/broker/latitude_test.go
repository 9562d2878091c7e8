package broker_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker"
)

var _ = Describe("latitude", func() {
	const publishes = 12
	// Every third publish is refused, and every second one waits for the disk. Two channels consume.
	run := func(config broker.Config) *client {
		config.DiskSync = time.Millisecond
		r := newRig(config)
		c := r.connect()
		c.declare("q")
		c.declare("full", "x-max-length", 0, "x-overflow", "reject-publish")
		c.do(&wire.ConfirmSelect{})
		c.consume("", 0)
		c.sibling(2).consume("", 0)
		var burst []byte
		for tag := 1; tag <= publishes; tag++ {
			queue := []string{"full", "q", "q"}[tag%3]
			burst = append(burst, publishing(1, "", queue, "m", wire.Properties{DeliveryMode: uint8(1 + tag%2)})...)
		}
		c.conn.Receive(burst)
		r.wait(time.Second)
		return c
	}

	It("gives each publish its one true verdict, in every shape that a client must handle", func() {
		shapes := map[string]bool{}
		for seed := range uint64(200) {
			verdicts := map[uint64]bool{}
			for _, command := range run(broker.Config{Seed: seed, Latitude: true}).taken() {
				ack, isAck := command.Method.(*wire.BasicAck)
				if nack, ok := command.Method.(*wire.BasicNack); ok {
					ack = &wire.BasicAck{DeliveryTag: nack.DeliveryTag, Multiple: nack.Multiple}
				} else if !isAck {
					continue
				}
				Expect(verdicts).NotTo(HaveKey(ack.DeliveryTag))
				verdicts[ack.DeliveryTag] = isAck
				for tag := uint64(1); tag < ack.DeliveryTag; tag++ {
					switch earlier, decided := verdicts[tag]; {
					case !decided && ack.Multiple:
						verdicts[tag], shapes["several at once"] = isAck, true
					case !decided:
						shapes["out of order"] = true
					case ack.Multiple && isAck && !earlier:
						shapes["multiple ack above a nack"] = true
					}
				}
			}
			for tag := uint64(1); tag <= publishes; tag++ {
				Expect(verdicts).To(HaveKeyWithValue(tag, tag%3 != 0))
			}
		}
		Expect(shapes).To(HaveLen(3))
	})

	It("puts a delivery before or after its confirm", func() {
		firsts := map[string]bool{}
		for seed := range uint64(30) {
			r := newRig(broker.Config{Seed: seed, Latitude: true})
			c := r.connect()
			c.declare("q")
			c.do(&wire.ConfirmSelect{})
			c.consume("c", 0)
			c.publish("q", "m")
			firsts[c.received()[0]] = true
		}
		Expect(firsts).To(Equal(map[string]bool{"m": true, "basic.ack": true}))
	})

	It("interleaves the frames of channels, which it otherwise never does", func() {
		interleaves := func(config broker.Config) bool {
			var frames wire.Splitter
			frames.Feed(run(config).stream)
			var previous wire.Frame
			for frame, ok, _ := frames.Next(); ok; frame, ok, _ = frames.Next() {
				if frame.Type != wire.FrameMethod && frame.Channel != previous.Channel {
					return true
				}
				previous = frame
			}
			return false
		}
		Expect(interleaves(broker.Config{Latitude: true})).To(BeTrue())
		Expect(interleaves(broker.Config{})).To(BeFalse())
	})

	It("draws all of it from the seed", func() {
		stream := func(seed uint64) []byte { return run(broker.Config{Seed: seed, Latitude: true}).stream }
		Expect(stream(1)).To(Equal(stream(1)))
		Expect(slices.Equal(stream(1), stream(2))).To(BeFalse())
	})
})
