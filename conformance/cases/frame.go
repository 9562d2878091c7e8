package cases

import (
	"fmt"
	"slices"

	"github.com/conform/conform/conformance/internal/script"
	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/wire"
)

// smallFrames is the least frame_max that every version of RabbitMQ takes.
const smallFrames = 8192

func join(frames ...[]byte) []byte { return slices.Concat(frames...) }

func mustEncode(encoded []byte, err error) []byte {
	if err != nil {
		panic(fmt.Errorf("the case sends what cannot be encoded: %w", err))
	}
	return encoded
}

func methodFrame(channel uint16, method wire.Method) []byte {
	return mustEncode(wire.AppendMethod(nil, channel, method))
}

func methodPayload(method wire.Method) []byte {
	frame := methodFrame(0, method)
	return frame[wire.FrameOverhead-1 : len(frame)-1]
}

// contentFrames encodes a publish, with the body cut into pieces of this size.
func contentFrames(ch *channel, p *script.Publication, piece int) (method, header []byte, body [][]byte) {
	header = wire.AppendHeader(nil, ch.Number, wire.Header{
		Class: wire.ClassBasic, BodySize: uint64(len(p.Body)), RawProperties: mustEncode(wire.AppendProperties(nil, &p.Properties)),
	})
	for part := range slices.Chunk(p.Body, piece) {
		body = append(body, wire.AppendFrame(nil, wire.FrameBody, ch.Number, part))
	}
	return methodFrame(ch.Number, &p.BasicPublish), header, body
}

// withSmallFrames opens a channel on a connection whose frame_max is smallFrames, or the offer if that is less.
func withSmallFrames(t *story) *channel {
	frameMax := uint32(smallFrames)
	if offer := t.Connect().Tune.FrameMax; offer != 0 {
		frameMax = min(frameMax, offer)
	}
	return t.ConnectWith(client.Options{FrameMax: frameMax}).Channel()
}

// keptFrameMax demands that no frame so far was larger than the connection agreed on.
func keptFrameMax(t *story, conn *script.Conn) {
	t.Between("frame-size", conn.LargestFrame, 0, conn.FrameMax)
}

// breaksContent sends frames of a two-piece publish in a wrong order, and expects 505 and no message.
func breaksContent(t *story, description string, arrange arrangement) {
	breaksContentWith(t, wire.UnexpectedFrame, wire.FrameError, description, arrange)
}

type arrangement = func(ch *channel, method, header []byte, body [][]byte) []byte

// breaksContentWith expects RabbitMQ's code, or the other one that the specification allows.
func breaksContentWith(t *story, code, other answer, description string, arrange arrangement) {
	ch, q := queueWith(t)
	method, header, body := contentFrames(ch, t.Compose("", q, "m1", sized(100)), 50)
	ch.Conn().Raw(arrange(ch, method, header, body), description)
	ch.Conn().Fails(code, other)
	ch.Holds(q)
}

var frameFormat = group{Path: "frame", Source: section("4.2.3"), Cases: []testCase{{
	Name: "unknown-type", Risky: true,
	Rule: "A frame of an unknown type ends the connection; RabbitMQ says 501.",
	Run: func(t *story) {
		ch := t.Channel()
		ch.Conn().Raw(wire.AppendFrame(nil, 9, ch.Number, []byte("x")), "a frame of type 9")
		ch.Conn().Fails(wire.FrameError, hangup)
	},
}, {
	Name: "type-4", Risky: true, Source: unpromised(errata(29)),
	Rule: "Frame type 4, which the specification's text calls heartbeat, is unknown: 501.",
	Run: func(t *story) {
		conn := t.Connect()
		conn.Raw(wire.AppendFrame(nil, 4, 0, nil), "an empty frame of type 4")
		conn.Fails(wire.FrameError)
	},
}, {
	Name: "bad-end", Risky: true,
	Rule: "A frame that does not end in 0xCE ends the connection and is not acted on; RabbitMQ says 501.",
	Run: func(t *story) {
		ch := t.Channel()
		frame := methodFrame(ch.Number, t.Declaration("q"))
		frame[len(frame)-1] = 0
		ch.Conn().Raw(frame, "a queue.declare that ends in 0x00")
		ch.Conn().Fails(wire.FrameError, hangup)
		ch.Answers(passiveQueue(t.Name("q")), wire.NotFound)
	},
}, {
	Name: "oversize", Risky: true,
	Rule: "A frame larger than the agreed frame_max is a connection error 501.",
	Run: func(t *story) {
		ch := withSmallFrames(t)
		size := ch.Conn().FrameMax + 1
		method, header, body := contentFrames(ch, t.Compose("", t.Name("nowhere"), "m1", sized(size)), size)
		ch.Conn().Raw(join(method, header, body[0]), "a publish whose body frame is too large")
		ch.Conn().Fails(wire.FrameError)
	},
}, {
	Name: "payload-of-frame-max", Source: observed,
	Rule: "A frame whose payload alone is frame_max, eight bytes too many, is tolerated.",
	Run: func(t *story) {
		ch := withSmallFrames(t)
		q, size := ch.Queue("q"), ch.Conn().FrameMax
		method, header, body := contentFrames(ch, t.Compose("", q, "m1", sized(size)), size)
		ch.Conn().Raw(join(method, header, body[0]), "a publish with a body frame of frame_max plus 8")
		ch.Holds(q, "m1")
	},
}, {
	Name: "unknown-method", Risky: true, Source: section("4.8"),
	Rule: "An unknown method id ends the connection; RabbitMQ just drops the socket.",
	Run: func(t *story) {
		ch := t.Channel()
		ch.Conn().Raw(wire.AppendFrame(nil, wire.FrameMethod, ch.Number, []byte{0, 60, 3, 231}), "method 999 of class basic")
		ch.Conn().Ends()
	},
}, {
	Name: "truncated-method", Risky: true, Source: section("4.8"),
	Rule: "A method frame that ends inside its arguments is a connection error; RabbitMQ says 501.",
	Run: func(t *story) {
		ch := t.Channel()
		ch.Conn().Raw(wire.AppendFrame(nil, wire.FrameMethod, ch.Number, methodPayload(passiveQueue(t.Name("q")))[:10]), "half a queue.declare")
		ch.Conn().Fails(wire.FrameError, wire.SyntaxError, hangup)
	},
}, {
	Name: "server-method", Risky: true, Source: section("4.8"),
	Rule: "A method that only servers send is a connection error; RabbitMQ says 503.",
	Run: func(t *story) {
		t.Channel().Answers(&wire.QueueDeclareOk{Queue: t.Name("q")}, wire.CommandInvalid, anyConnectionError)
	},
}, {
	Name: "connection-method-on-channel",
	Rule: "A method of class connection on a channel other than 0 is a connection error 503.",
	Run: func(t *story) {
		t.Channel().Answers(&wire.ConnectionOpen{VirtualHost: t.Login().Vhost}, wire.CommandInvalid)
	},
}, {
	Name: "channel-method-on-zero",
	Rule: "A method that needs a channel is a connection error on channel 0; RabbitMQ says 504.",
	Run: func(t *story) {
		t.Connect().On(0).Answers(t.Harmless(), wire.ChannelError, anyConnectionError)
	},
}, {
	Name: "byte-by-byte",
	Rule: "Frames are understood however TCP cuts them.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		method, header, body := contentFrames(ch, t.Compose("", q, "m1", priority(1)), 2)
		for _, b := range join(method, header, body[0]) {
			ch.Conn().Raw([]byte{b}, "one byte of a publish")
			t.Sleep(1)
		}
		ch.Holds(q, "m1")
	},
}, {
	Name: "many-in-one-write",
	Rule: "A hundred publishes in one write are all handled, in order.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		var batch []byte
		for _, label := range series(1, 100) {
			method, header, body := contentFrames(ch, t.Compose("", q, label), 10)
			batch = join(batch, method, header, body[0])
		}
		ch.Conn().Raw(batch, "100 publishes in one write")
		ch.Subscribe(noAckConsumer(q, "c1")).Receives(series(1, 100)...)
	},
}}}

var frameContent = group{Path: "frame/content", Source: section("4.2.6"), Cases: []testCase{{
	Name: "header-without-method", Risky: true,
	Rule: "A content header that follows no publish is a connection error 505.",
	Run: func(t *story) {
		breaksContent(t, "a content header alone", func(_ *channel, _, header []byte, _ [][]byte) []byte { return header })
	},
}, {
	Name: "body-without-method", Risky: true,
	Rule: "A body frame that follows no publish is a connection error 505.",
	Run: func(t *story) {
		breaksContent(t, "a body frame alone", func(_ *channel, _, _ []byte, body [][]byte) []byte { return body[0] })
	},
}, {
	Name: "body-without-header", Risky: true,
	Rule: "A body frame in place of the content header is a connection error 505.",
	Run: func(t *story) {
		breaksContent(t, "a publish and a body frame", func(_ *channel, method, _ []byte, body [][]byte) []byte { return join(method, body[0]) })
	},
}, {
	Name: "method-before-header", Risky: true,
	Rule: "A method in place of the content header is a connection error 505.",
	Run: func(t *story) {
		breaksContent(t, "two publish methods in a row", func(_ *channel, method, _ []byte, _ [][]byte) []byte { return join(method, method) })
	},
}, {
	Name: "method-inside-body", Risky: true,
	Rule: "A method in the middle of a body is a connection error 505, and the half message is dropped.",
	Run: func(t *story) {
		breaksContent(t, "half a message, then a method", func(ch *channel, method, header []byte, body [][]byte) []byte {
			return join(method, header, body[0], methodFrame(ch.Number, t.Harmless()))
		})
	},
}, {
	Name: "second-header", Risky: true,
	Rule: "A second content header for one publish is a connection error 505.",
	Run: func(t *story) {
		breaksContent(t, "a publish with two headers", func(_ *channel, method, header []byte, _ [][]byte) []byte { return join(method, header, header) })
	},
}, {
	Name: "wrong-class", Risky: true,
	Rule: "A content header of another class than its method is a connection error; RabbitMQ says 505.",
	Run: func(t *story) {
		breaksContent(t, "a publish with a header of class queue", func(ch *channel, method, _ []byte, _ [][]byte) []byte {
			return wire.AppendHeader(method, ch.Number, wire.Header{Class: 50, RawProperties: []byte{0, 0}})
		})
	},
}, {
	Name: "body-too-long", Risky: true,
	Rule: "A body longer than its header says is a connection error by the next frame at the latest; RabbitMQ says 505.",
	Run: func(t *story) {
		var code, other answer = wire.UnexpectedFrame, wire.FrameError
		if t.Profile.OverlongBodyIsFrameError {
			code, other = other, code
		}
		breaksContentWith(t, code, other, "150 bytes of a body of 100, then a method", func(ch *channel, method, header []byte, body [][]byte) []byte {
			excess := wire.AppendFrame(nil, wire.FrameBody, ch.Number, make([]byte, 100))
			return join(method, header, body[0], excess, methodFrame(ch.Number, t.Harmless()))
		})
	},
}, {
	Name: "on-channel-zero", Risky: true, Source: section("4.2.6.1"),
	Rule: "A content frame on channel 0 is a connection error; RabbitMQ says 505.",
	Run: func(t *story) {
		conn := t.Connect()
		conn.Raw(wire.AppendHeader(nil, 0, wire.Header{Class: wire.ClassBasic, RawProperties: []byte{0, 0}}), "a content header on channel 0")
		conn.Fails(wire.UnexpectedFrame, wire.ChannelError)
	},
}, {
	Name: "channels-interleave",
	Rule: "The frames of messages on different channels may interleave.",
	Run: func(t *story) {
		one, q1 := queueWith(t)
		two := one.Sibling()
		q2 := two.Queue("q2")
		method1, header1, body1 := contentFrames(one, t.Compose("", q1, "m1", sized(300), priority(1)), 100)
		method2, header2, body2 := contentFrames(two, t.Compose("", q2, "m2", sized(200), priority(2)), 100)
		one.Conn().Raw(join(method1, method2, header2, header1, body1[0], body2[0], body1[1], body2[1], body1[2]), "two publishes, interleaved")
		one.Holds(q1, "m1")
		two.Holds(q2, "m2")
	},
}, {
	Name: "half-message-holds-up-nothing",
	Rule: "A message that is half sent on one channel does not hold up another channel.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		other := ch.Sibling()
		method, header, body := contentFrames(ch, t.Compose("", q, "m1", sized(100)), 50)
		ch.Conn().Raw(join(method, header, body[0]), "half a message")
		other.Holds(q)
		ch.Conn().Raw(body[1], "the rest of the message")
		ch.Holds(q, "m1")
	},
}, {
	Name: "cut-off",
	Rule: "A message whose connection ends inside its body is never delivered.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		publisher := t.Channel()
		publisher.Put(q, "m1")
		method, header, body := contentFrames(publisher, t.Compose("", q, "m2", sized(100)), 50)
		publisher.Conn().Raw(join(method, header, body[0]), "half a message")
		ch.Take(q, "m1")
		publisher.Conn().Drop()
		ch.StaysEmpty(q)
	},
}, {
	Name: "tiny-pieces", Source: section("4.2.6.2"),
	Rule: "A body may be cut into any number of frames, down to one byte each.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		method, header, body := contentFrames(ch, t.Compose("", q, "m1", sized(300)), 1)
		ch.Conn().Raw(join(method, header, join(body...)), "a body in 300 frames")
		ch.Holds(q, "m1")
	},
}, {
	Name: "empty-body", Source: section("4.2.6.1"), On: both,
	Rule: "An empty message has no body frame in either direction.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Put(q, "empty", sized(0), priority(4))
		ch.Put(q, "m2")
		ch.Get(q, "empty")
		ch.Put(q, "empty too", sized(0))
		ch.Consume(q, "c1").Receives("m2", "empty too")
	},
}, {
	Name: "sizes-around-frame-max", Source: section("4.2.6.2"), On: both,
	Rule: "Bodies that just fit, or just overflow, one, two and three frames arrive intact.",
	Run: func(t *story) {
		ch := withSmallFrames(t)
		q, room := ch.Queue("q"), ch.Conn().FrameMax-wire.FrameOverhead
		consumer := ch.Consume(q, "c1")
		for _, size := range []int{room - 1, room, room + 1, room + 8, 2 * room, 2*room + 1, 3*room - 1, 3 * room, 3*room + 1} {
			label := fmt.Sprint("size", size)
			ch.Put(q, label, sized(size))
			consumer.Works(label)
		}
		keptFrameMax(t, ch.Conn())
	},
}, {
	Name: "recut-for-receiver", Source: section("4.2.3"), On: both,
	Rule: "A body is cut to the receiver's frame_max, not the publisher's, for get and deliver alike.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Put(q, "m1", sized(threeFrames))
		ch.Put(q, "m2", sized(threeFrames))
		small := withSmallFrames(t)
		small.Take(q, "m1")
		small.Consume(q, "c1").Next("m2")
		keptFrameMax(t, small.Conn())
	},
}, {
	Name: "deliveries-do-not-mix",
	Rule: "Large deliveries to several consumers, on one channel and on two, keep their frames in sequence.",
	Run: func(t *story) {
		ch := withSmallFrames(t)
		x, publisher := ch.Exchange("x", "fanout"), t.Channel()
		consumers := []*script.Consumer{
			ch.Consume(ch.BoundQueue("q1", x, ""), "c1"),
			ch.Consume(ch.BoundQueue("q2", x, ""), "c2"),
			ch.Sibling().Consume(ch.BoundQueue("q3", x, ""), "c3"),
		}
		for _, label := range series(1, 5) {
			publisher.Publish(x, "", label, sized(50_000))
			ch.Fence()
		}
		for _, consumer := range consumers {
			consumer.Receives(series(1, 5)...)
		}
	},
}, {
	Name: "header-with-weight", Risky: true, Source: observed,
	Rule: "A content header whose weight is not zero is a connection error 505.",
	Run: func(t *story) {
		breaksContent(t, "a publish with a header of weight 1", func(ch *channel, method, _ []byte, _ [][]byte) []byte {
			return wire.AppendHeader(method, ch.Number, wire.Header{Class: wire.ClassBasic, Weight: 1, RawProperties: []byte{0, 0}})
		})
	},
}, {
	Name: "header-in-body-frame", Risky: true,
	Rule: "A body frame in place of the header is a connection error, even if its bytes would make a header; RabbitMQ says 505.",
	Run: func(t *story) {
		breaksContent(t, "a publish with its header in a body frame", func(_ *channel, method, header []byte, body [][]byte) []byte {
			return join(method, []byte{byte(wire.FrameBody)}, header[1:], body[0], body[1])
		})
	},
}, {
	Name: "truncated-properties", Risky: true, Source: observed,
	Rule: "A content header that flags a property and lacks it ends the connection; RabbitMQ says 541.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		publish := methodFrame(ch.Number, &wire.BasicPublish{RoutingKey: q})
		ch.Conn().Raw(wire.AppendHeader(publish, ch.Number, wire.Header{Class: wire.ClassBasic, RawProperties: []byte{0x80, 0}}),
			"a publish whose header flags a content-type and has none")
		ch.AnswersEither(t.Harmless(), wire.InternalError, anyConnectionError, hangup)
		ch.Holds(q)
	},
}}}
