package file

import (
	"encoding"
	"reflect"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

// encode turns any value of the model into nodes in flow style.
func encode(value reflect.Value) *yaml.Node {
	if value.Type() == reflect.TypeFor[any]() {
		return encodeFieldValue(value.Interface())
	}
	switch v := value.Interface().(type) {
	case wire.Method:
		node := newMapping()
		put(node, v.ID().String(), encodeStruct(reflect.ValueOf(v).Elem()))
		return node
	case wire.Table, wire.Array:
		return encodeFieldValue(v)
	case scenario.Expect:
		node := encodeStruct(value)
		putZeros(node, v)
		return node
	case time.Duration:
		return stringNode(v.String())
	case []byte:
		return stringNode(string(v))
	case encoding.TextMarshaler:
		// The model's words always have a text form.
		word, _ := v.MarshalText()
		return stringNode(string(word))
	}
	switch value.Kind() {
	case reflect.Pointer:
		return encode(value.Elem())
	case reflect.Struct:
		return encodeStruct(value)
	case reflect.Slice:
		node := newList()
		for i := range value.Len() {
			node.Content = append(node.Content, encode(value.Index(i)))
		}
		return node
	case reflect.String:
		return stringNode(value.String())
	default:
		return encodeNumber(value)
	}
}

// encodeNumber goes by kind, since a named number may have a String method.
func encodeNumber(value reflect.Value) *yaml.Node {
	switch {
	case value.CanInt():
		return scalar("", value.Int())
	case value.CanUint():
		return scalar("", value.Uint())
	case value.CanFloat():
		return scalar("", value.Float())
	}
	return scalar("", value.Bool())
}

func encodeStruct(value reflect.Value) *yaml.Node {
	node := newMapping()
	for _, f := range fieldsOf(value.Type()) {
		member := value.FieldByIndex(f.index)
		shown := f.always || !isEmpty(member)
		if f.flag != 0 {
			properties := f.properties(value).Interface().(wire.Properties)
			shown = properties.Has(f.flag)
		}
		if shown && !isAbsent(member) {
			put(node, f.name, encode(member))
		}
	}
	return node
}

func isEmpty(value reflect.Value) bool {
	return value.IsZero() || value.Kind() == reflect.Slice && value.Len() == 0
}

func isAbsent(value reflect.Value) bool {
	return (value.Kind() == reflect.Pointer || value.Kind() == reflect.Interface) && value.IsNil()
}
