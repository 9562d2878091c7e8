package cases

import (
	"math"
	"strings"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

// valueKind is a field type at its extremes. Those that some languages cannot hold are kinds of their own, so that
// listing one as a known failure excuses no other.
type valueKind struct {
	name, what string
	values     []any
	// receiveOnly marks what an application has no way to ask for.
	receiveOnly bool
}

const (
	// largestExact is the end of the integers that a float64 holds exactly.
	largestExact = 1<<53 - 1
	endOf9999    = 253402300799
)

func valueKinds() []valueKind {
	everyByte := make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	nested := any(true)
	for range 8 {
		nested = wire.NewTable("in", wire.Array{nested})
	}
	return []valueKind{
		{name: "bool", what: "A boolean", values: []any{true, false}},
		{name: "int8", what: "A signed 8-bit integer", values: []any{int8(1), int8(-1), int8(math.MinInt8), int8(math.MaxInt8)}},
		{name: "uint8", what: "An unsigned 8-bit integer", values: []any{uint8(0), uint8(128), uint8(math.MaxUint8)}},
		{name: "int16", what: "A signed 16-bit integer", values: []any{int16(-129), int16(math.MinInt16), int16(math.MaxInt16)}},
		{name: "uint16", what: "An unsigned 16-bit integer", values: []any{uint16(1), uint16(1 << 15), uint16(math.MaxUint16)}},
		{name: "int32", what: "A signed 32-bit integer", values: []any{int32(0), int32(-32769), int32(math.MinInt32), int32(math.MaxInt32)}},
		{name: "uint32", what: "An unsigned 32-bit integer", values: []any{uint32(1), uint32(1 << 31), uint32(math.MaxUint32)}},
		{name: "int64", what: "A signed 64-bit integer", values: []any{int64(1 << 32), int64(-1), int64(math.MinInt32 - 1), int64(largestExact), int64(-largestExact)}},
		{name: "int64-beyond-53-bits", what: "An integer that a double cannot hold", values: []any{int64(largestExact + 2), int64(math.MaxInt64), int64(math.MinInt64)}},
		{name: "int64-tagged-l", what: "A 64-bit integer under the specification's tag L", values: []any{wire.LongLong(1 << 40), wire.LongLong(-2)}, receiveOnly: true},
		{name: "float32", what: "A single-precision float", values: []any{float32(1.5), float32(-0.1), float32(math.MaxFloat32), float32(math.SmallestNonzeroFloat32)}},
		{name: "float64", what: "A double-precision float", values: []any{0.1, 3.0, -math.MaxFloat64, math.SmallestNonzeroFloat64}},
		{name: "float-not-finite", what: "An infinity or a NaN", values: []any{math.Inf(1), math.Inf(-1), math.NaN()}},
		{name: "decimal", what: "A decimal", values: []any{wire.Decimal{Scale: 2, Value: 12345}, wire.Decimal{Value: math.MaxInt32}, wire.Decimal{Scale: 255, Value: 1}}},
		{name: "timestamp", what: "A timestamp", values: []any{wire.Timestamp(0), wire.Timestamp(1 << 31), wire.Timestamp(1 << 32), wire.Timestamp(endOf9999)}},
		{name: "timestamp-beyond-9999", what: "A timestamp after the year 9999, such as one in milliseconds", values: []any{wire.Timestamp(endOf9999 + 1), wire.Timestamp(1_700_000_000_000)}},
		{name: "string", what: "A long string", values: []any{"", "\x00", "é☃😀", strings.Repeat("é", 200)}},
		{name: "string-long", what: "A string of over 65,535 bytes", values: []any{strings.Repeat("long ", 14_000)}},
		{name: "string-not-utf8", what: "A long string that is not UTF-8", values: []any{"\xff\xfe\x00\xce"}, receiveOnly: true},
		{name: "bytes", what: "A byte array", values: []any{[]byte{}, []byte("text"), everyByte}},
		{name: "void", what: "A void", values: []any{nil}},
		{name: "array", what: "An array", values: []any{wire.Array{}, wire.Array{int32(1), "two", true, wire.Array{"inner"}, wire.NewTable("k", "v")}}},
		{name: "table", what: "A nested table", values: []any{wire.Table{}, nested}},
		{name: "table-keys", what: "A table key that is long or not ASCII", values: []any{wire.NewTable(strings.Repeat("k", 128), true), wire.NewTable("ключ a.b-c", true)}},
		{name: "table-reserved-keys", what: "A table key that means something in some language", values: []any{
			wire.NewTable("__proto__", "x"), wire.NewTable("constructor", "x", "length", int32(1), "__class__", "x"),
		}},
	}
}

// around puts fields on both sides of the value, which a wrong width would disturb.
func around(value any) wire.Table { return wire.NewTable("a", "before", "v", value, "z", "after") }

func allProperties() wire.Properties {
	return wire.Properties{
		ContentType: "text/plain", ContentEncoding: "gzip", Headers: wire.NewTable("k", "v"), DeliveryMode: 2, Priority: math.MaxUint8,
		CorrelationID: "correlation é", ReplyTo: "replies", Expiration: "600000", MessageID: strings.Repeat("m", wire.MaxShortString),
		Timestamp: 1 << 32, Type: "kind", UserID: "guest", AppID: "app",
	}
}

// propertySets lists all properties together, and then each alone.
func propertySets() []wire.Properties {
	all := allProperties()
	sets := []wire.Properties{all}
	for i, argument := range all.Arguments() {
		if !argument.Value.IsZero() {
			var alone wire.Properties
			alone.Arguments()[i].Value.Set(argument.Value)
			sets = append(sets, alone)
		}
	}
	return sets
}

// asArguments gives the properties as a publish call takes them.
func asArguments(properties wire.Properties) (table wire.Table) {
	for _, argument := range properties.Arguments() {
		switch value := argument.Value; {
		case value.IsZero():
		case value.CanUint():
			table = table.With(argument.Name, int64(value.Uint()))
		default:
			table = table.With(argument.Name, value.Interface())
		}
	}
	return table
}

func receiveCases() (all []fixed) {
	consuming := join(ready(), consume(ch, queue, "c"))
	for _, kind := range valueKinds() {
		all = append(all, newCase("receive/"+kind.name, fieldSource, kind.what+" in a header reaches the application as it was sent.",
			each(kind.values, func(value any) *scenario.Scenario {
				return script(consuming, enqueueWith(wire.Properties{Headers: around(value)}), probe(ch))
			})...))
	}
	var delivered, fetched, returned steps
	for _, properties := range propertySets() {
		delivered = join(delivered, enqueueWith(properties))
		fetched = join(fetched, enqueueWith(properties), call("basic.get", ch, "queue", queue, "no-ack", true))
		returned = join(returned, publish(ch, "nowhere", 5, "mandatory", true, "exchange", "amq.direct", "properties", asArguments(properties)))
	}
	get, longName := call("basic.get", ch, "queue", queue), strings.Repeat("é", 127)+"q"
	return append(all,
		newCase("receive/properties/delivery", contentSource, "Each property of a delivery reaches the application, alone and with all others.", script(consuming, delivered)),
		newCase("receive/properties/get", contentSource, "Each property of a fetched message reaches the application.", script(ready(), fetched)),
		newCase("receive/properties/return", contentSource, "A returned message reaches the application with its code, text, route, properties and body.", script(ready(), returned)),
		newCase("receive/properties/blank", contentSource, "Properties that are present with an empty value disturb no other.",
			script(consuming, enqueueWith(wire.Properties{AppID: "app", Blank: wire.FlagContentType | wire.FlagHeaders | wire.FlagPriority | wire.FlagTimestamp}))),
		newCase("receive/properties/cluster-id", contentSource, "The reserved property cluster-id is passed over.",
			script(consuming, enqueueWith(wire.Properties{AppID: "app", ClusterID: "cluster"}), probe(ch))),
		newCase("receive/redelivery", "basic.deliver", "The redelivered flag and each delivery's tag reach the application.",
			script(consuming, enqueue(queue, 0), settle("basic.reject", ch, 0, "requeue", true), settle("basic.ack", ch, 0)),
			script(ready(), enqueue(queue, 0).times(2), get, settle("basic.nack", ch, 0, "requeue", true), get, get, get)),
		newCase("receive/counts", "queue.declare-ok", "The names and counts in replies reach the application.",
			script(ready(), call("queue.declare", ch, "exclusive", true), call("basic.qos", ch, "prefetch-count", 1), consume(ch, queue, "c"), enqueue(queue, 0).times(4),
				declare(ch, queue, "passive", true), call("queue.purge", ch, "queue", queue), enqueue(queue, 0).times(2), call("queue.delete", ch, "queue", queue))),
		newCase("receive/large-counts", typeSource, "Counts that need all their 32 bits reach the application.",
			scriptWith(scenario.Gate{CountOffset: math.MaxUint32 - 2}, ready(), enqueue(queue, 0).times(2), get, call("queue.purge", ch, "queue", queue))),
		newCase("receive/large-delivery-tags", typeSource, "Delivery tags beyond 32 bits reach the application, and go back as they came.",
			each([]uint64{1<<31 - 2, 1<<32 - 2, 1 << 52}, func(offset uint64) *scenario.Scenario {
				return scriptWith(scenario.Gate{DeliveryTagOffset: offset}, ready(), enqueue(queue, 0).times(4), get, consume(ch, queue, "c"),
					settle("basic.reject", ch, 3), settle("basic.nack", ch, 2), settle("basic.ack", ch, 1, "multiple", true), probe(ch))
			})...),
		newCase("receive/long-names", typeSource, "Names and tags of 255 bytes that are not ASCII make the round trip.",
			script(connect(), open(ch), declare(ch, longName), consume(ch, longName, longName), publish(ch, longName, 1), call("basic.cancel", ch, "consumer-tag", longName))),
		newCase("receive/server-properties", "connection.start", "Server properties that the library does not know do no harm.",
			scriptWith(scenario.Gate{ServerProperties: wire.NewTable("x-limits", wire.NewTable("n", int32(-1), "big", int64(1<<40), "list", wire.Array{"a", true}), "x-none", nil)}, ready())),
	)
}
