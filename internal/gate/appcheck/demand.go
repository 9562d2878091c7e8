package appcheck

import (
	"reflect"
	"regexp"
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/gate/protocol"
)

// demand is how much a call's values ask of a library.
type demand int

const (
	// ordinary values must be accepted.
	ordinary demand = iota
	// unusual ones are legal, but a library may lack their field type or have no room for them.
	unusual
	// impossible ones have no wire form, and must be refused.
	impossible
)

// roomyHeader is the size of content header that every library should manage: the least frame_max.
const roomyHeader = 4096

func demandOf(request protocol.Request, socket *Socket) demand {
	id, known := wire.MethodNamed(request.Call)
	if !known {
		return ordinary
	}
	method, properties := id.New(), new(wire.Properties)
	given, _ := wire.Lookup[wire.Table](request.Args, "properties")
	if !assign(wire.Arguments(method), request.Args) || !assign(properties.Arguments(), given) {
		return impossible
	}
	methodFrame, methodErr := wire.AppendMethod(nil, 1, method)
	raw, propertiesErr := wire.AppendProperties(nil, properties)
	size := max(len(methodFrame), len(wire.AppendHeader(nil, 1, wire.Header{RawProperties: raw})))
	arguments, _ := request.Args.Get("arguments")
	switch {
	case methodErr != nil || propertiesErr != nil || socket != nil && socket.agreed.FrameMax != 0 && size > int(socket.agreed.FrameMax):
		return impossible
	case size > roomyHeader || isUnusual(properties.Headers) || isUnusual(arguments) || hasOddName(request.Args):
		return unusual
	}
	return ordinary
}

// plainName is what the specification allows a queue or exchange to be called. RabbitMQ takes any text.
var plainName = regexp.MustCompile(`^[\w.:-]{0,127}$`)

func hasOddName(args wire.Table) bool {
	return slices.ContainsFunc([]string{"queue", "exchange", "source", "destination"}, func(argument string) bool {
		name, _ := wire.Lookup[string](args, argument)
		return !plainName.MatchString(name)
	})
}

// clamps reports whether the command differs from the arguments only in numbers that were taken to the nearer end of their range.
func clamps(args wire.Table, command wire.Command) bool {
	asked := clamped(args.Without("outcome", "message"), wire.Arguments(command.Method))
	if properties, ok := wire.Lookup[wire.Table](args, "properties"); ok {
		asked = asked.With("properties", clamped(properties, new(wire.Properties).Arguments()))
	}
	return !protocol.CompareFields(asked, protocol.Fields(command)).Matters()
}

func clamped(given wire.Table, arguments []wire.Argument) wire.Table {
	for _, argument := range arguments {
		value, _ := given.Get(argument.Name)
		if n, isInt := wire.AsInt(value); isInt && argument.Value.CanUint() {
			given = given.With(argument.Name, min(max(n, 0), int64(1)<<min(argument.Value.Type().Bits(), 62)-1))
		}
	}
	return given
}

// assign reports whether each given value fits the argument of its name.
func assign(arguments []wire.Argument, given wire.Table) bool {
	for _, argument := range arguments {
		value, ok := given.Get(argument.Name)
		if n, isInt := wire.AsInt(value); isInt && argument.Value.CanUint() {
			if n < 0 || argument.Value.OverflowUint(uint64(n)) {
				return false
			}
			argument.Value.SetUint(uint64(n))
		} else if ok && reflect.TypeOf(value) == argument.Value.Type() {
			argument.Value.Set(reflect.ValueOf(value))
		}
	}
	return true
}

func isUnusual(value any) bool {
	switch v := value.(type) {
	case nil, bool, string, int32, int64:
		return false
	case wire.Array:
		return slices.ContainsFunc(v, isUnusual)
	case wire.Table:
		return slices.ContainsFunc(v, func(f wire.Field) bool { return isUnusual(f.Value) })
	}
	return true
}
