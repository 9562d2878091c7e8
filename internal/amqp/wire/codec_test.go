package wire_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/testkit/seeded"
)

// decode feeds the pieces from one reused buffer, as a socket's reader would.
func decode(pieces ...[]byte) (commands []wire.Command, err error) {
	var splitter wire.Splitter
	var assembler wire.Assembler
	var buffer []byte
	for _, piece := range pieces {
		clear(buffer)
		buffer = append(buffer[:0], piece...)
		splitter.Feed(buffer)
		for {
			frame, ok, err := splitter.Next()
			if err != nil {
				return commands, err
			} else if !ok {
				break
			}
			command, complete, err := assembler.Add(frame)
			if err != nil {
				return commands, err
			} else if complete {
				commands = append(commands, command)
			}
		}
	}
	return commands, nil
}

func encode(frameMax int, commands ...wire.Command) (stream []byte) {
	for _, command := range commands {
		var err error
		stream, err = wire.AppendCommand(stream, command, frameMax)
		if err != nil {
			panic(err)
		}
	}
	return stream
}

func sized(content []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(content))), content...)
}

var _ = Describe("the codec", func() {
	It("keeps any commands exactly, wherever the stream is cut", func() {
		seeded.Check(GinkgoT(), func(t *rapid.T) {
			g := NewWithT(t)
			sent := rapid.SliceOfN(rapid.Custom(seeded.Command), 1, 10).Draw(t, "commands")
			frameMax := rapid.IntRange(9, 400).Draw(t, "frame_max")
			stream := encode(frameMax, sent...)
			got, err := decode(slices.Collect(slices.Chunk(stream, rapid.IntRange(1, 500).Draw(t, "piece")))...)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(encode(frameMax, got...)).To(Equal(stream))
			for i, command := range sent {
				g.Expect(got[i].String()).To(Equal(command.String()))
				if command.Content != nil {
					g.Expect(got[i].Content.BodyFrames).To(Equal(command.FrameCount(frameMax) - 2))
				}
			}
		})
	})

	It("writes a publish as the specification lays it out", func() {
		content := &wire.Content{Properties: wire.Properties{DeliveryMode: 2, Blank: wire.FlagPriority}, Body: []byte("abc")}
		stream := encode(10, wire.Command{Channel: 258, Method: &wire.BasicPublish{Exchange: "e", RoutingKey: "k", Immediate: true}, Content: content})
		Expect(string(stream)).To(Equal("" +
			"\x01\x01\x02\x00\x00\x00\x0b" + "\x00\x3c\x00\x28\x00\x00\x01e\x01k\x02" + "\xce" +
			"\x02\x01\x02\x00\x00\x00\x10" + "\x00\x3c\x00\x00\x00\x00\x00\x00\x00\x00\x00\x03\x18\x00\x02\x00" + "\xce" +
			"\x03\x01\x02\x00\x00\x00\x02ab\xce" + "\x03\x01\x02\x00\x00\x00\x01c\xce"))
	})

	DescribeTable("gives each field type its tag", func(value any, encoded string) {
		table, data := wire.NewTable("k", value), sized([]byte("\x01k"+encoded))
		Expect(wire.AppendTable(nil, table)).To(Equal(data))
		Expect(wire.ParseTable(data)).To(Equal(table))
	},
		Entry(nil, true, "t\x01"), Entry(nil, int8(-1), "b\xff"), Entry(nil, uint8(255), "B\xff"),
		Entry(nil, int16(-2), "s\xff\xfe"), Entry(nil, uint16(258), "u\x01\x02"),
		Entry(nil, int32(-2), "I\xff\xff\xff\xfe"), Entry(nil, uint32(1<<31), "i\x80\x00\x00\x00"),
		Entry(nil, int64(-2), "l\xff\xff\xff\xff\xff\xff\xff\xfe"), Entry(nil, wire.LongLong(1), "L\x00\x00\x00\x00\x00\x00\x00\x01"),
		Entry(nil, float32(1), "f\x3f\x80\x00\x00"), Entry(nil, 1.0, "d\x3f\xf0\x00\x00\x00\x00\x00\x00"),
		Entry(nil, wire.Decimal{Scale: 2, Value: 5}, "D\x02\x00\x00\x00\x05"), Entry(nil, wire.Timestamp(3), "T\x00\x00\x00\x00\x00\x00\x00\x03"),
		Entry(nil, "s", "S\x00\x00\x00\x01s"), Entry(nil, []byte{0}, "x\x00\x00\x00\x01\x00"), Entry(nil, nil, "V"),
		Entry(nil, wire.Array{nil}, "A\x00\x00\x00\x01V"), Entry(nil, wire.NewTable("", nil), "F\x00\x00\x00\x02\x00V"),
	)

	It("joins messages whose frames interleave across channels", func() {
		header := func(channel uint16) []byte {
			return wire.AppendHeader(nil, channel, wire.Header{Class: wire.ClassBasic, BodySize: 1, RawProperties: []byte{0, 0}})
		}
		publish := func(channel uint16) []byte {
			return encode(0, wire.Command{Channel: channel, Method: &wire.BasicPublish{}})
		}
		got, err := decode(publish(1), publish(2), header(2), header(1), wire.AppendBody(nil, 1, []byte("a"), 0), wire.AppendBody(nil, 2, []byte("b"), 0))
		Expect(err).NotTo(HaveOccurred())
		Expect(got).To(HaveExactElements(HaveField("Content.Body", []byte("a")), HaveField("Content.Body", []byte("b"))))
	})

	publish := encode(0, wire.Command{Channel: 1, Method: &wire.BasicPublish{}})
	header := func(size uint64) []byte {
		return wire.AppendHeader(nil, 1, wire.Header{Class: wire.ClassBasic, BodySize: size, RawProperties: []byte{0, 0}})
	}
	method := func(payload string) []byte { return wire.AppendFrame(nil, wire.FrameMethod, 1, []byte(payload)) }

	DescribeTable("refuses", func(want error, pieces ...[]byte) {
		Expect(decode(pieces...)).Error().To(MatchError(want))
	},
		Entry("a bad end octet", wire.ErrFrameEnd, []byte("\x08\x00\x00\x00\x00\x00\x00\x00")),
		Entry("a huge frame before it arrives", wire.ErrFrameTooLarge, []byte("\x01\x00\x00\xff\xff\xff\xff")),
		Entry("an unknown frame type", wire.ErrFrameType, wire.AppendFrame(nil, 4, 0, nil)),
		Entry("an unknown method", wire.ErrUnknownMethod, method("\x00\x3c\x00\x63")),
		Entry("a short method", wire.ErrTruncated, method("\x00\x3c\x00\x50\x00")),
		Entry("a long method", wire.ErrTrailing, method("\x00\x5a\x00\x0a\x00")),
		Entry("a header without a method", wire.ErrSequence, header(0)),
		Entry("a method inside content", wire.ErrSequence, publish, header(1), publish),
		Entry("an overlong body", wire.ErrSequence, publish, header(1), wire.AppendBody(nil, 1, []byte("ab"), 0)),
		Entry("a huge body before it arrives", wire.ErrBodyTooLarge, publish, header(1<<60)),
	)

	It("reads tables nested to the limit, and no deeper", func() {
		data := sized(nil)
		for range wire.MaxNesting - 1 {
			data = sized(append([]byte("\x00F"), data...))
		}
		Expect(wire.ParseTable(data)).To(HaveLen(1))
		Expect(wire.ParseTable(sized(append([]byte("\x00F"), data...)))).Error().To(MatchError(wire.ErrTooDeep))
	})

	It("refuses to cut a name that is too long, and leaves the buffer alone", func() {
		out, err := wire.AppendMethod([]byte("kept"), 1, &wire.QueueDeclare{Queue: strings.Repeat("q", 256)})
		Expect(err).To(MatchError(ContainSubstring("at most 255 bytes")))
		Expect(bytes.Equal(out, []byte("kept"))).To(BeTrue())
	})
})

var _ = Describe("tables", func() {
	It("are equal in any key order, but not with another integer width", func() {
		table := wire.NewTable("a", 1, "b", wire.NewTable("x", true, "y", nil))
		Expect(table.Equal(wire.NewTable("b", wire.NewTable("y", nil, "x", true), "a", 1))).To(BeTrue())
		Expect(table.Equal(table.With("a", int32(1)))).To(BeFalse())
		Expect(table.Equal(table.Without("b"))).To(BeFalse())
	})
})

var _ = Describe("text forms", func() {
	DescribeTable("read", func(method wire.Method, line string) {
		Expect(wire.FormatMethod(method)).To(Equal(line))
	},
		Entry("without zeroes", &wire.QueueDeclare{Queue: "q", Passive: true}, `queue.declare queue="q" passive`),
		Entry("with types", &wire.QueueBind{Arguments: wire.NewTable("a", int8(1), "b c", 2)}, `queue.bind arguments={a: int8(1), "b c": 2}`),
		Entry("with the cause of a close", &wire.ChannelClose{ReplyCode: 404, ClassID: 50, MethodID: 10}, "channel.close 404 on queue.declare"),
		Entry("without control characters", &wire.BasicGet{Queue: "\x1b[2J\xff"}, `basic.get queue="\x1b[2J\xff"`),
		Entry("without credentials", &wire.ConnectionStartOk{Mechanism: "PLAIN", Response: "\x00u\x00secret"}, `connection.start-ok mechanism="PLAIN"`),
	)
})
