package cases

import (
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

func garbageCases() (all []fixed) {
	// Every library gives its first channel this number, and one that does not meets a stray frame instead.
	const first = 1
	deliver, _ := wire.AppendMethod(nil, first, &wire.BasicDeliver{ConsumerTag: "c", DeliveryTag: 1}) // it has no long string
	withHeaders := func(fields string) []byte {
		properties := append([]byte{byte(wire.FlagHeaders >> 8), 0, 0, 0, 0, byte(len(fields))}, fields...)
		return wire.AppendHeader(slices.Clone(deliver), first, wire.Header{Class: wire.ClassBasic, RawProperties: properties})
	}
	for _, garbage := range []struct {
		name, what string
		raw        []byte
	}{
		{"end-octet", "A frame with the wrong end octet", []byte{byte(wire.FrameHeartbeat), 0, 0, 0, 0, 0, 0, 0}},
		{"frame-type", "A frame of an unknown type", wire.AppendFrame(nil, 9, 0, nil)},
		{"frame-size", "A frame far larger than frame_max", []byte{byte(wire.FrameBody), 0, first, 0x08, 0, 0, 0, 'x'}},
		{"method", "An unknown method", wire.AppendFrame(nil, wire.FrameMethod, first, []byte{0, 60, 0, 255})},
		{"stray-body", "A body that follows no method", wire.AppendFrame(nil, wire.FrameBody, first, []byte("stray"))},
		{"field-type", "A header of an unknown field type", withHeaders("\x01k?")},
		{"field-length", "A header that claims to be four gigabytes long", withHeaders("\x01kx\xff\xff\xff\xff")},
	} {
		all = append(all, newCase("garbage/"+garbage.name, frameSource, garbage.what+" does not crash the application, and the call in progress settles.",
			script(ready(), consume(ch, queue, "c"), hold(), probe(ch), server(scenario.Server{Do: scenario.ServerCorrupt, On: conn, Raw: garbage.raw}))))
	}
	return all
}
