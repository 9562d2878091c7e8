package harness

import (
	"fmt"
	"reflect"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/gate/protocol"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/text"
)

// defaultArguments gives all that a step may pass to the call, with the values that a driver gets otherwise.
func defaultArguments(call string) wire.Table {
	switch call {
	case "connection.open":
		return wire.NewTable("vhost", "/", "heartbeat", 0, "recovery", "")
	case "channel.open":
		return wire.NewTable("confirm", false)
	case "connection.close", "channel.close", "confirm.wait":
		return nil
	}
	id, _ := wire.MethodNamed(call)
	defaults := protocol.Fields(wire.Command{Method: id.New()}).Without("no-wait", "no-local", "immediate", "prefetch-size", "delivery-tag")
	if id == wire.IDBasicPublish {
		return append(defaults, wire.NewTable("properties", wire.Table(nil), "body", "", "outcome", false)...)
	}
	return defaults
}

// completeArguments checks a step's arguments, and fills in the rest.
func completeArguments(call *scenario.Call) (wire.Table, error) {
	args := defaultArguments(call.Name)
	if err := conforms(call.Args, args); err != nil {
		return nil, err
	}
	for _, given := range call.Args {
		args = args.With(given.Key, given.Value)
	}
	if tag, named := args.Get("consumer-tag"); named && tag == "" {
		return nil, fmt.Errorf("%s needs a consumer-tag", call.Name)
	}
	if call.Name != "basic.publish" {
		return args, nil
	}
	body, _ := wire.Lookup[string](args, "body")
	given, _ := wire.Lookup[wire.Table](args, "properties")
	known, _ := wire.Lookup[wire.Table](protocol.Fields(wire.Command{Method: &wire.BasicPublish{}, Content: &wire.Content{}}), "properties")
	return args.With("body", fill(body, call.BodySize)), conforms(given, known)
}

// conforms lets an integer have any value, since one out of range is a fair thing to ask of a library.
func conforms(given, known wire.Table) error {
	for _, field := range given {
		like, ok := known.Get(field.Key)
		if !ok {
			var names []string
			for _, field := range known {
				names = append(names, field.Key)
			}
			return fmt.Errorf("unknown argument %q%s", field.Key, text.Suggest(field.Key, names))
		}
		_, isInt := wire.AsInt(field.Value)
		if _, wantsInt := protocol.AsNumber(like); wantsInt && !isInt {
			return fmt.Errorf("%s takes an integer", field.Key)
		} else if !wantsInt && reflect.TypeOf(like) != reflect.TypeOf(field.Value) {
			return fmt.Errorf("%s takes a %s", field.Key, protocol.TypeName(like))
		}
	}
	return nil
}

func recoveryOption(call *scenario.Call) string {
	option, _ := wire.Lookup[string](call.Args, "recovery")
	return option
}

// fill pads a body with every byte value, in an order that shows a frame out of place.
func fill(start string, size int) []byte {
	body := append(make([]byte, 0, max(size, len(start))), start...)
	for i := len(body); i < size; i++ {
		body = append(body, byte(i+i/251))
	}
	return body
}
