package definitions

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/text"
)

// object is one JSON object. Reading a field removes it, so what remains at the end was not understood.
// The first mistake is kept in err, and reading goes on with zero values.
type object struct {
	fields map[string]any
	// title names the object in messages, as in `queue "q" in vhost "/"`.
	title string
	id    resource
	// entry is what it asks for, once that is read.
	entry any
	err   error
}

func newObject(title string, fields map[string]any) *object {
	o := &object{title: title, fields: make(map[string]any, len(fields))}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		o.fields[strings.ToLower(key)] = fields[key]
	}
	return o
}

func (o *object) fail(format string, args ...any) {
	if o.err == nil {
		o.err = fmt.Errorf(format, args...)
	}
}

// take removes a field, and gives nil if it is missing or null.
func (o *object) take(key string) any {
	value := o.fields[key]
	delete(o.fields, key)
	return value
}

// ignore removes fields that mean nothing to a client.
func (o *object) ignore(keys ...string) {
	for _, key := range keys {
		delete(o.fields, key)
	}
}

func field[T any](o *object, key, kind string, fallback T) T {
	value := o.take(key)
	if value == nil {
		return fallback
	}
	typed, ok := value.(T)
	if !ok {
		o.fail("%q must be %s", key, kind)
	}
	return typed
}

func (o *object) flag(key string, fallback bool) bool {
	return field(o, key, "true or false", fallback)
}

func (o *object) text(key, fallback string) string { return field(o, key, "a string", fallback) }

func (o *object) required(key string) string {
	if o.fields[key] == nil {
		o.fail("%q is missing", key)
	}
	return o.text(key, "")
}

// name reads a string that has to fit the protocol's short strings.
func (o *object) name(key string) string { return o.short(key, o.required(key)) }

func (o *object) short(key, value string) string {
	if len(value) > math.MaxUint8 {
		o.fail("%q is longer than %d bytes", key, math.MaxUint8)
		return ""
	}
	return value
}

func (o *object) choice(key string, choices ...string) string {
	value := strings.ToLower(o.short(key, o.text(key, choices[0])))
	if !slices.Contains(choices, value) {
		o.fail("%q is %q%s", key, value, text.Suggest(value, choices))
	}
	return value
}

func (o *object) integer(key string) int {
	n, err := field(o, key, "a whole number", json.Number("0")).Int64()
	if err != nil {
		o.fail("%q must be a whole number", key)
	}
	return int(n)
}

// mapping reads an object, which RabbitMQ sometimes writes as a list of pairs.
func (o *object) mapping(key string) map[string]any {
	pairs, isList := o.fields[key].([]any)
	if !isList {
		return field[map[string]any](o, key, "an object", nil)
	}
	o.ignore(key)
	fields := map[string]any{}
	for _, item := range pairs {
		if pair, _ := item.([]any); len(pair) == 2 {
			fields[fmt.Sprint(pair[0])] = pair[1]
		} else {
			o.fail("%q must be an object", key)
		}
	}
	return fields
}

// table reads an object with the field types that RabbitMQ gives to JSON values.
func (o *object) table(key string) wire.Table {
	table, _ := o.fieldValue(key, o.mapping(key)).(wire.Table)
	if _, err := wire.AppendMethod(nil, 1, &wire.QueueDeclare{Arguments: table}); err != nil {
		o.fail("%q do not fit a field table: %v", key, err)
	}
	return table
}

func (o *object) fieldValue(key string, value any) any {
	switch value := value.(type) {
	case map[string]any:
		var table wire.Table
		for _, name := range slices.Sorted(maps.Keys(value)) {
			table = append(table, wire.Field{Key: name, Value: o.fieldValue(key, value[name])})
		}
		return table
	case []any:
		array := make(wire.Array, len(value))
		for i, item := range value {
			array[i] = o.fieldValue(key, item)
		}
		return array
	case json.Number:
		return o.number(key, value)
	}
	return value
}

func (o *object) number(key string, number json.Number) any {
	if n, err := number.Int64(); err == nil {
		return n
	}
	f, err := number.Float64()
	if err != nil || !strings.ContainsAny(number.String(), ".eE") {
		o.fail("a number in %q is out of range", key)
	}
	return f
}

// words reads a list of strings, which older exports write as one string with commas.
func (o *object) words(key string) []string {
	if joined, ok := o.fields[key].(string); ok {
		o.ignore(key)
		return strings.Fields(strings.ReplaceAll(joined, ",", " "))
	}
	var words []string
	for _, item := range field[[]any](o, key, "a list", nil) {
		words = append(words, fmt.Sprint(item))
	}
	return words
}
