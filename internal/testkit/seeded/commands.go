package seeded

import (
	"math"
	"reflect"

	"pgregory.net/rapid"

	"github.com/conform/conform/internal/amqp/wire"
)

// Text draws a short string: any bytes, any characters, or a word that YAML would read as something else.
var Text = rapid.OneOf(
	rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, wire.MaxShortString), func(b []byte) string { return string(b) }),
	rapid.StringN(0, 20, wire.MaxShortString),
	rapid.SampledFrom([]string{"null", "~", "true", "no", "300", "1.10", "#", "*", "a: b", "<<", " a", "2020-01-01", "- a", "?", "a,b"}),
)

func drawValue(t *rapid.T, depth int) any {
	kinds := []*rapid.Generator[any]{
		rapid.Bool().AsAny(), rapid.Int8().AsAny(), rapid.Uint8().AsAny(), rapid.Int16().AsAny(), rapid.Uint16().AsAny(),
		rapid.Int32().AsAny(), rapid.Uint32().AsAny(), rapid.Int64().AsAny(), rapid.Make[wire.LongLong]().AsAny(),
		rapid.Map(rapid.Uint32(), math.Float32frombits).AsAny(), rapid.Map(rapid.Uint64(), math.Float64frombits).AsAny(),
		rapid.SampledFrom([]any{math.Inf(-1), math.NaN(), float32(1), 2.0}), rapid.Make[wire.Decimal]().AsAny(),
		rapid.Make[wire.Timestamp]().AsAny(), Text.AsAny(), rapid.SliceOf(rapid.Byte()).AsAny(), rapid.Just[any](nil),
	}
	switch pick := rapid.IntRange(-2, len(kinds)-1).Draw(t, "kind"); {
	case pick >= 0:
		return kinds[pick].Draw(t, "value")
	case pick == -1:
		return drawTable(t, depth+1)
	}
	var array wire.Array
	for _, field := range drawTable(t, depth+1) {
		array = append(array, field.Value)
	}
	return array
}

func drawTable(t *rapid.T, depth int) (table wire.Table) {
	for range rapid.IntRange(0, max(0, 4-depth)).Draw(t, "fields") {
		table = append(table, wire.Field{Key: Text.Draw(t, "key"), Value: drawValue(t, depth)})
	}
	return table
}

func fill(t *rapid.T, argument wire.Argument) {
	switch value := argument.Value; value.Interface().(type) {
	case bool:
		value.SetBool(rapid.Bool().Draw(t, argument.Name))
	case string:
		value.SetString(Text.Draw(t, argument.Name))
	case wire.Table:
		value.Set(reflect.ValueOf(drawTable(t, 0)))
	default:
		value.SetUint(rapid.Uint64Max(math.MaxUint64>>(64-value.Type().Bits())).Draw(t, argument.Name))
	}
}

// Command draws any method with any arguments, and with content if it takes that.
func Command(t *rapid.T) wire.Command {
	ids := append(wire.MethodIDs(), wire.IDBasicPublish, wire.IDBasicDeliver)
	id := rapid.OneOf(rapid.SampledFrom(ids), rapid.Just(wire.IDBasicPublish)).Draw(t, "method")
	command := wire.Command{Channel: rapid.Uint16().Draw(t, "channel"), Method: id.New()}
	for _, argument := range wire.Arguments(command.Method) {
		fill(t, argument)
	}
	if id.HasContent() {
		command.Content = &wire.Content{Body: rapid.SliceOfN(rapid.Byte(), 0, 300).Draw(t, "body")}
		for i, argument := range command.Content.Arguments() {
			if !rapid.Bool().Draw(t, "present") {
				continue
			}
			if fill(t, argument); argument.Value.IsZero() {
				command.Content.Blank |= wire.FlagContentType >> i
			}
		}
	}
	return command
}
