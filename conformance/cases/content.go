package cases

import (
	"fmt"
	"math"
	"strings"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

// roundTrips expects each set of properties back unchanged, by get and by deliver.
func roundTrips(t *story, sets ...wire.Properties) {
	ch, q := queueWith(t)
	labels := series(1, len(sets))
	publish := func() {
		for i, set := range sets {
			ch.Put(q, labels[i], properties(set))
		}
	}
	publish()
	ch.TakeAll(q, labels...)
	publish()
	ch.Consume(q, "c1").Receives(labels...)
}

// textProperty tries a short string property alone, in each of these forms.
func textProperty(name string, flag wire.PropertyFlags, set func(p *wire.Properties, text string)) testCase {
	return testCase{
		Name: name, Rule: "The property " + name + " is passed on unchanged: short, 255 bytes of UTF-8, or present and empty.",
		Run: func(t *story) {
			sets := []wire.Properties{{}, {}, {Blank: flag}}
			set(&sets[0], "Text-1")
			set(&sets[1], strings.Repeat("€", 85))
			roundTrips(t, sets...)
		},
	}
}

var contentProperties = group{Path: "content/property", Source: section("3.1.1"), Cases: []testCase{
	textProperty("content-type", wire.FlagContentType, func(p *wire.Properties, s string) { p.ContentType = s }),
	textProperty("content-encoding", wire.FlagContentEncoding, func(p *wire.Properties, s string) { p.ContentEncoding = s }),
	textProperty("correlation-id", wire.FlagCorrelationID, func(p *wire.Properties, s string) { p.CorrelationID = s }),
	textProperty("reply-to", wire.FlagReplyTo, func(p *wire.Properties, s string) { p.ReplyTo = s }),
	textProperty("message-id", wire.FlagMessageID, func(p *wire.Properties, s string) { p.MessageID = s }),
	textProperty("type", wire.FlagType, func(p *wire.Properties, s string) { p.Type = s }),
	textProperty("app-id", wire.FlagAppID, func(p *wire.Properties, s string) { p.AppID = s }),
	citing(observed, textProperty("cluster-id", wire.FlagClusterID, func(p *wire.Properties, s string) { p.ClusterID = s })),
	{
		Name: "delivery-mode", On: both,
		Rule: "The delivery mode is passed on as published: transient, persistent or absent.",
		Run: func(t *story) {
			roundTrips(t, wire.Properties{DeliveryMode: 1}, wire.Properties{DeliveryMode: 2}, wire.Properties{})
		},
	}, {
		Name: "priority",
		Rule: "The priority is passed on as published, 0 included.",
		Run: func(t *story) {
			roundTrips(t, wire.Properties{Priority: 9}, wire.Properties{Priority: 5}, wire.Properties{Blank: wire.FlagPriority})
		},
	}, {
		Name: "expiration", On: both,
		Rule: "The expiration is passed on as published, not as the time that is left.",
		Run:  func(t *story) { roundTrips(t, wire.Properties{Expiration: "3600000"}) },
	}, {
		Name: "timestamp", Source: section("4.2.5.4"),
		Rule: "The timestamp is passed on in all its 64 bits, 0 included.",
		Run: func(t *story) {
			roundTrips(t, wire.Properties{Timestamp: 1_700_000_000}, wire.Properties{Timestamp: 1 << 33}, wire.Properties{Blank: wire.FlagTimestamp})
		},
	}, {
		Name: "user-id",
		Rule: "A user-id that names the connection's user is passed on.",
		Run:  func(t *story) { roundTrips(t, wire.Properties{UserID: passwordLogin(t, "").User}) },
	}, {
		Name: "foreign-user-id", Source: page("validated-user-id"), Needs: feature.UserID,
		Rule: "A user-id that names anyone else is a channel error 406, also after a valid one, and the message is dropped.",
		Run: func(t *story) {
			ch, q := queueWith(t)
			user := passwordLogin(t, "").User
			ch.Put(q, "m1", properties(wire.Properties{UserID: user}))
			ch.Put(q, "m2", properties(wire.Properties{UserID: user + "x"}))
			ch.Fails(wire.PreconditionFailed, anyChannelError)
			ch.Holds(q, "m1")
		},
	}, {
		Name: "all-at-once", On: both,
		Rule: "All properties together are passed on, and none sticks to the next message.",
		Run: func(t *story) {
			roundTrips(t, everyProperty, wire.Properties{Priority: 4}, everyProperty, wire.Properties{})
		},
	}, {
		Name: "on-redelivery", On: both,
		Rule: "The properties are still there on the second and third delivery.",
		Run: func(t *story) {
			ch, q := queueWith(t)
			ch.Put(q, "m1", properties(everyProperty), expiration(forever))
			for _, label := range keys("m1", "m1*", "m1*") {
				ch.Consume(q, "c1").Next(label)
				ch.Close()
			}
		},
	},
}}

// fieldType tries a field type at each of these values.
func fieldType(name string, tag byte, values ...any) testCase {
	return testCase{
		Name: name, About: feature.FieldTypes, Rule: fmt.Sprintf("A header of field type '%c' keeps its type and value, at the extremes too.", tag),
		Run: func(t *story) {
			var sets []wire.Properties
			for _, value := range values {
				sets = append(sets, wire.Properties{Headers: table("value", value, "next", "intact")})
			}
			roundTrips(t, sets...)
		},
	}
}

// everyField has one value of each field type that RabbitMQ reads and writes.
var everyField = table(
	"t", true, "b", int8(-1), "B", uint8(200), "s", int16(-300), "u", uint16(60_000), "I", int32(-70_000), "i", uint32(4e9),
	"l", int64(-1<<40), "f", float32(1.5), "d", -2.25, "D", wire.Decimal{Scale: 2, Value: 1999}, "S", "text", "x", []byte{0, 255},
	"A", wire.Array{"a", int8(1)}, "F", table("k", uint16(1)), "T", wire.Timestamp(1_700_000_000), "V", nil,
)

var contentFields = group{Path: "content/field", Source: section("4.2.5.5"), Cases: []testCase{
	fieldType("boolean", 't', true, false),
	fieldType("int8", 'b', int8(math.MinInt8), int8(-1), int8(math.MaxInt8)),
	fieldType("uint8", 'B', uint8(math.MaxUint8), uint8(0)),
	needing(feature.FieldTypes, citing(errata(3), fieldType("int16", 's', int16(math.MinInt16), int16(-1), int16(math.MaxInt16)))),
	fieldType("uint16", 'u', uint16(math.MaxUint16), uint16(0)),
	fieldType("int32", 'I', int32(math.MinInt32), int32(-1), int32(math.MaxInt32)),
	fieldType("uint32", 'i', uint32(math.MaxUint32), uint32(0)),
	fieldType("int64", 'l', int64(math.MinInt64), int64(-30_000), int64(1), int64(1<<53+1), int64(math.MaxInt64)),
	fieldType("float", 'f', float32(0.1), float32(-math.MaxFloat32), float32(math.SmallestNonzeroFloat32)),
	fieldType("double", 'd', 0.1, 1.0, -math.MaxFloat64, math.SmallestNonzeroFloat64),
	fieldType("decimal", 'D', wire.Decimal{Scale: 2, Value: 1500}, wire.Decimal{Scale: 255, Value: math.MaxInt32}, wire.Decimal{Value: -1}),
	fieldType("string", 'S', "größe", "", "\x00\xFF\xCE", strings.Repeat("long", 300)),
	needing(feature.FieldTypes, citing(errata(3), fieldType("bytes", 'x', []byte{0, 0xCE, 255}, []byte{}, []byte("text")))),
	fieldType("timestamp", 'T', wire.Timestamp(1_700_000_000), wire.Timestamp(0), wire.Timestamp(1<<33)),
	fieldType("void", 'V', nil),
	fieldType("array", 'A', wire.Array{"b", int32(1), true, nil, "a", "a"}, wire.Array{}, wire.Array{wire.Array{wire.Array{"deep"}}, table("k", "v")}),
	fieldType("table", 'F', table("z", "1", "a", int32(2)), wire.Table{}, table("a", table("b", table("c", table("d", table("e", "deep")))))),
	{
		Name: "nested", Source: errata(3), Needs: feature.FieldTypes,
		Rule: "Every field type also keeps its type and value inside an array and inside a table.",
		Run: func(t *story) {
			var values wire.Array
			for _, field := range everyField {
				values = append(values, field.Value)
			}
			roundTrips(t, wire.Properties{Headers: table("array", values, "table", everyField)})
		},
	}, {
		Name: "spec-int64", Source: unpromised(errata(3)),
		Rule: "A header of the specification's type 'L' is accepted, and keeps its value.",
		Run: func(t *story) {
			ch, q := queueWith(t)
			ch.Put(q, "m1", rewritten, headers("value", wire.LongLong(-1<<40)))
			m := ch.Take(q, "m1")
			value, _ := m.Headers.Int("value")
			m.Demand("value", value == -1<<40, fmt.Sprint("the header value=", int64(-1<<40)), "headers="+m.Headers.String())
		},
	}, {
		Name: "names",
		Rule: "Header names are case-sensitive, and may be 128 characters long.",
		Run: func(t *story) {
			roundTrips(t, wire.Properties{Headers: table("name", "1", "Name", "2", "$a_1", "3", strings.Repeat("n", 128), "4")})
		},
	}, {
		Name: "any-name", Source: observed,
		Rule: "A header name may be any short string, and a client's own x- headers are kept.",
		Run: func(t *story) {
			roundTrips(t, wire.Properties{Headers: table("", "1", "9 é.-", "2", "x-own", "3", strings.Repeat("n", 255), "4")})
		},
	}, {
		Name: "many",
		Rule: "Two hundred headers are all passed on.",
		Run: func(t *story) {
			var many wire.Table
			for i, name := range series(1, 200) {
				many = append(many, wire.Field{Key: name, Value: int32(i)})
			}
			roundTrips(t, wire.Properties{Headers: many})
		},
	}, {
		Name: "large", Source: observed, On: both,
		Rule: "A header of 100,000 bytes, which nearly fills its frame, is passed on.",
		Run: func(t *story) {
			roundTrips(t, wire.Properties{Headers: table("large", strings.Repeat("0123456789", 10_000))})
		},
	}, {
		Name: "through-dead-letter", Source: page("dlx#effects"), Needs: feature.DeadLetter | feature.FieldTypes, On: both,
		Rule: "Every field type survives when the broker rewrites the headers of a dead letter.",
		Run: func(t *story) {
			ch := t.Channel()
			q, dead := deadLettering(ch)
			ch.Put(q, "m1", properties(wire.Properties{Headers: everyField}), persistent)
			ch.Get(q, "m1").Discard()
			ch.Take(dead, "m1")
		},
	}, {
		Name: "unknown-type", Risky: true, Source: section("4.8"),
		Rule: "An argument of an unknown field type ends the connection, and declares nothing.",
		Run: func(t *story) {
			ch := t.Channel()
			frame := methodFrame(ch.Number, t.Declaration("q", "a", true))
			frame[len(frame)-3] = '?'
			ch.Conn().Raw(frame, "a queue.declare with a field of type '?'")
			ch.Conn().Ends()
			ch.Answers(passiveQueue(t.Name("q")), wire.NotFound)
		},
	},
}}
