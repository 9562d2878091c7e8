package file

import (
	"reflect"
	"strings"
	"sync"

	"github.com/conform/conform/internal/amqp/wire"
)

// field is one key of a mapping, and the way to its value within a struct.
type field struct {
	name  string
	index []int
	// always is set for a field that is written even when zero.
	always bool
	// flag is set for a message property, which can be present and zero.
	flag wire.PropertyFlags
}

// properties returns the Properties that hold a field with a flag.
func (f field) properties(parent reflect.Value) reflect.Value {
	if len(f.index) == 1 {
		return parent
	}
	return parent.FieldByIndex(f.index[:len(f.index)-1])
}

var fieldsByType sync.Map

// fieldsOf lists the keys of a struct of the model, of a method, or of Properties.
func fieldsOf(t reflect.Type) []field {
	fields, ok := fieldsByType.Load(t)
	if !ok {
		fields, _ = fieldsByType.LoadOrStore(t, listFields(t))
	}
	return fields.([]field)
}

func listFields(t reflect.Type) (fields []field) {
	switch zero := reflect.New(t).Interface().(type) {
	case *wire.Properties:
		for i, argument := range zero.Arguments() {
			fields = append(fields, field{name: argument.Name, index: []int{i}, flag: wire.FlagContentType >> i})
		}
		return fields
	case wire.Method:
		for i, argument := range wire.Arguments(zero) {
			if !argument.Secret {
				fields = append(fields, field{name: argument.Name, index: []int{i}})
			}
		}
		return fields
	}
	for member := range t.Fields() {
		switch name, option, _ := strings.Cut(member.Tag.Get("yaml"), ","); {
		case option == "inline":
			for _, inner := range fieldsOf(member.Type) {
				inner.index = append([]int{member.Index[0]}, inner.index...)
				fields = append(fields, inner)
			}
		case name != "" && name != "-":
			fields = append(fields, field{name: name, index: member.Index, always: option != "omitempty"})
		}
	}
	return fields
}
