package cases

import (
	"math"

	"pgregory.net/rapid"

	"github.com/conform/conform/internal/amqp/wire"
)

func receiveTable(d *drawing) steps {
	properties := pick(d, propertySets()...)
	properties.Headers = d.table(2)
	return enqueueWith(properties)
}

func sendTable(d *drawing) steps {
	if d.flip() {
		return declare(d.channel(), d.name("q"), "arguments", d.table(2))
	}
	properties := pick(d, propertySets()...)
	properties.Headers = d.table(2)
	return publish(d.channel(), "idle", d.size(), "properties", asArguments(properties))
}

func (d *drawing) table(depth int) wire.Table {
	var table wire.Table
	for range d.between(0, 4) {
		table = table.With(d.name("k")+rapid.StringN(0, 3, -1).Draw(d.t, "key"), d.value(depth))
	}
	return table
}

// value keeps to what every language can hold. The fixed cases go beyond.
func (d *drawing) value(depth int) any {
	scalars := []*rapid.Generator[any]{
		rapid.Bool().AsAny(), rapid.Int8().AsAny(), rapid.Uint8().AsAny(), rapid.Int16().AsAny(), rapid.Uint16().AsAny(),
		rapid.Int32().AsAny(), rapid.Uint32().AsAny(), rapid.Int64Range(-largestExact, largestExact).AsAny(),
		rapid.Float32Range(-math.MaxFloat32, math.MaxFloat32).AsAny(), rapid.Float64Range(-math.MaxFloat64, math.MaxFloat64).AsAny(),
		rapid.StringN(0, 20, -1).AsAny(), rapid.SliceOfN(rapid.Byte(), 0, 20).AsAny(), rapid.Just[any](nil),
		rapid.Map(rapid.Uint64Max(endOf9999), func(seconds uint64) any { return wire.Timestamp(seconds) }),
		rapid.Map(rapid.Int32Min(0), func(digits int32) any { return wire.Decimal{Scale: uint8(digits % 10), Value: digits} }),
	}
	switch kind := d.between(0, len(scalars)+2*depth-1); {
	case kind < len(scalars):
		return scalars[kind].Draw(d.t, "value")
	case kind%2 == 0:
		return d.table(depth - 1)
	}
	array := wire.Array{}
	for range d.between(0, 3) {
		array = append(array, d.value(depth-1))
	}
	return array
}
