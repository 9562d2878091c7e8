package file

import (
	"reflect"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/target/fault"
)

// The model cannot tell a zero from a field that is left out. Where the two mean different things, a zero that is
// written gets its own meaning here, or is refused.

// refusedZeros has, by type and field, what to write instead.
var refusedZeros = map[reflect.Type]map[string]string{
	reflect.TypeFor[scenario.Expect](): {
		"not-after": "give a time such as 1ms, or leave it out for no bound",
		"nothing":   "say for how long nothing is to come",
	},
	reflect.TypeFor[scenario.Await](): {
		"count":  "to demand none, use measure with at-most: 0",
		"within": "give a time such as 1ms, or leave it out for the usual wait",
		"body":   "leave it out for any body",
	},
	reflect.TypeFor[scenario.Measure](): {"body": "leave it out for any body"},
	reflect.TypeFor[scenario.Consume](): {"limit": "a consumer without answers holds every delivery; leave it out for no limit"},
	reflect.TypeFor[scenario.Poison](): {
		"every": "leave it out to pick every message",
		"laps":  "leave it out for no bound",
	},
	reflect.TypeFor[scenario.Settle](): {"tag": "all: true sends tag 0 with multiple, and a send step any other"},
	reflect.TypeFor[scenario.Plan]():   {"timeout": "leave it out for the default"},
	reflect.TypeFor[fault.Spec](): {
		"nth":     "events count from 1",
		"channel": "leave it out for every channel",
		"code":    "leave it out for the usual one",
	},
}

// keepZeros gives their meaning to the fields of a decoded struct that were written as zero, each known by its key.
func keepZeros(node *yaml.Node, into reflect.Value, zeros []*yaml.Node) error {
	for _, key := range zeros {
		name := spelling(key.Value)
		instead := refusedZeros[into.Type()][name]
		switch v := into.Addr().Interface().(type) {
		case *scenario.Step:
			if name == "repeat" {
				*v = scenario.Step{Wait: new(time.Duration), By: v.By, At: v.At}
			} else if name == "channel" && !canUseChannelZero(v) {
				instead = "channels count from 1"
			}
		case *scenario.ClientStep:
			if name == "repeat" {
				*v = scenario.ClientStep{Wait: new(time.Duration)}
			}
		case *scenario.Publish:
			v.Empty = v.Empty || name == "body" && v.Size == 0
		case *scenario.Expect:
			if (name == "body" || name == "size") && len(v.Body)+v.Size == 0 {
				v.EmptyBody = true
			}
		case *fault.Spec:
			if name == "for" && v.Do != fault.Crash && v.Do != fault.Restart {
				instead = "give a time such as 1ms, or leave it out for ever"
			}
		}
		if instead != "" {
			return errorAt(key, "%s cannot be zero or empty; %s", name, instead)
		}
	}
	if expect, ok := into.Addr().Interface().(*scenario.Expect); ok && expect.Method != nil {
		expect.ZeroArguments = zeroArguments(member(node, "method"), expect.Method)
	}
	return nil
}

func canUseChannelZero(step *scenario.Step) bool {
	method := step.Method()
	if step.Expect != nil {
		method = step.Expect.Method
	}
	if method == nil {
		return step.Connect != nil || step.Disconnect != nil || step.Send != nil || step.Expect != nil && step.Expect.Closed
	}
	return method.ID() == wire.IDHeartbeat || method.ID().Class() == wire.IDConnectionClose.Class()
}

// zeroArguments names the arguments that the node of a method spells out as zero.
func zeroArguments(node *yaml.Node, method wire.Method) (names []string) {
	pair, _ := entries(node)
	for _, argument := range wire.Arguments(method) {
		if argument.Value.IsZero() && member(resolved(pair[1]), argument.Name) != nil {
			names = append(names, argument.Name)
		}
	}
	return names
}

// putZeros writes what [keepZeros] has read into an expectation.
func putZeros(node *yaml.Node, expect scenario.Expect) {
	if expect.EmptyBody {
		put(node, "body", stringNode(""))
	}
	if expect.Method == nil {
		return
	}
	for _, argument := range wire.Arguments(expect.Method) {
		if argument.Value.IsZero() && slices.Contains(expect.ZeroArguments, argument.Name) {
			put(member(node, "method").Content[1], argument.Name, encode(argument.Value))
		}
	}
}
