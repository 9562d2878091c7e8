package harness

import (
	"reflect"

	"github.com/conform/conform/internal/amqp/wire"
)

// addOffsets raises the tags and counts in a method from the broker.
func (s *socket) addOffsets(method wire.Method) {
	settings := s.stage.scenario.Gate
	for _, argument := range wire.Arguments(method) {
		switch value := argument.Value; {
		case argument.Name == "delivery-tag" && method.ID().HasContent():
			value.SetUint(value.Uint() + settings.DeliveryTagOffset)
		case argument.Name == "message-count" || argument.Name == "consumer-count":
			value.SetUint(value.Uint() + uint64(settings.CountOffset))
		}
	}
}

// withoutOffsets returns a method from the client with the broker's own tag. The history keeps the original.
func (s *socket) withoutOffsets(method wire.Method) wire.Method {
	offset := s.stage.scenario.Gate.DeliveryTagOffset
	if offset == 0 {
		return method
	}
	lowered := method.ID().New()
	reflect.ValueOf(lowered).Elem().Set(reflect.ValueOf(method).Elem())
	for _, argument := range wire.Arguments(lowered) {
		if argument.Name == "delivery-tag" && argument.Value.Uint() > offset {
			argument.Value.SetUint(argument.Value.Uint() - offset)
		}
	}
	return lowered
}
