package shrink

import (
	"reflect"
	"regexp"
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

// simplify moves each value within a struct towards zero, which the model makes its simplest.
func (s *search) simplify(parent reflect.Value) {
	for field, value := range parent.Fields() {
		if !field.IsExported() || field.Tag.Get("shrink") == "-" || value.IsZero() || s.spent() {
			continue
		}
		// An empty queue name means something else, and a step without its verb nothing at all.
		isVerb := isStep(parent.Type()) && value.Kind() == reflect.Pointer
		if field.Name == "Queue" || field.Name == "Name" || isVerb || !s.try(reflect.Zero(value.Type()), value) {
			s.simplifyWithin(value)
		}
	}
}

func isStep(t reflect.Type) bool {
	return t == reflect.TypeFor[scenario.Step]() || t == reflect.TypeFor[scenario.ClientStep]()
}

func (s *search) simplifyWithin(value reflect.Value) {
	switch value.Interface().(type) {
	case time.Duration, wire.PropertyFlags, wire.MethodID:
		return
	case []byte:
		for value.Len() > 1 && s.try(value.Slice(0, value.Len()/2), value) {
		}
		return
	case wire.Table:
		s.dropItems(value)
		s.lowerArguments(value)
		return
	}
	switch {
	case value.Kind() == reflect.Pointer || value.Kind() == reflect.Interface:
		if inner := value.Elem(); inner.CanSet() || inner.Kind() == reflect.Pointer {
			s.simplifyWithin(inner)
		}
	case value.Kind() == reflect.Struct:
		s.simplify(value)
	case value.Kind() == reflect.Slice:
		if !isStep(value.Type().Elem()) {
			s.dropItems(value)
		}
		for i := range value.Len() {
			s.simplifyWithin(value.Index(i))
		}
	case value.CanInt() || value.CanUint():
		lower(value.Convert(reflect.TypeFor[int64]()).Int(), func(n int64) bool {
			return s.try(reflect.ValueOf(n).Convert(value.Type()), value)
		})
	}
}

func (s *search) dropItems(list reflect.Value) {
	for i := list.Len() - 1; i >= 0 && list.Len() > 1 && !s.spent(); i-- {
		s.try(reflect.AppendSlice(list.Slice3(0, i, i), list.Slice(i+1, list.Len())), list)
	}
}

var timeArgument = regexp.MustCompile(`ttl|expires|timeout|retry`)

func (s *search) lowerArguments(place reflect.Value) {
	for i, field := range place.Interface().(wire.Table) {
		if n, isInt := wire.AsInt(field.Value); isInt && !timeArgument.MatchString(field.Key) {
			lower(n, func(n int64) bool {
				table := slices.Clone(place.Interface().(wire.Table))
				table[i].Value = reflect.ValueOf(n).Convert(reflect.TypeOf(field.Value)).Interface()
				return s.try(reflect.ValueOf(table), place)
			})
		}
	}
}

// lower looks for the least positive number below n that keeps the failure: 1, or else by bisection.
func lower(n int64, keeps func(int64) bool) {
	if n <= 1 || keeps(1) {
		return
	}
	// Most numbers are either idle or at their least already, and each try may cost a run on a real broker.
	if n == 2 || !keeps(n-1) {
		return
	}
	for lost, kept := int64(1), n-1; kept-lost > 1; {
		if middle := lost + (kept-lost)/2; keeps(middle) {
			kept = middle
		} else {
			lost = middle
		}
	}
}
