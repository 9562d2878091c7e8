package protocol

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/conform/conform/internal/amqp/wire"
)

// TypeName gives the protocol's name for the type of a field value.
func TypeName(value any) string {
	switch v := value.(type) {
	case nil:
		return "void"
	case []byte:
		return "bytes"
	case wire.LongLong:
		return "int64"
	case wire.Decimal:
		return "decimal"
	case wire.Timestamp:
		return "timestamp"
	case wire.Array:
		return "array"
	case wire.Table:
		return "table"
	case Number:
		return v.Type
	}
	return fmt.Sprintf("%T", value)
}

// encodeFields writes arguments as plain JSON, apart from the field tables among them.
func encodeFields(fields wire.Table) map[string]any {
	plain := make(map[string]any, len(fields))
	for _, field := range fields {
		table, isTable := field.Value.(wire.Table)
		switch {
		case isTable && field.Key == "properties":
			plain[field.Key] = encodeFields(table)
		case isTable:
			plain[field.Key] = encodeTable(table)
		case field.Key == "timestamp":
			plain[field.Key] = fmt.Sprint(field.Value)
		default:
			plain[field.Key] = field.Value
		}
	}
	return plain
}

func encodeTable(table wire.Table) map[string]any {
	typed := make(map[string]any, len(table))
	for _, field := range table {
		typed[field.Key] = encodeValue(field.Value)
	}
	return typed
}

func encodeValue(value any) map[string]any {
	var content any
	switch v := value.(type) {
	case nil, bool, string:
		content = v
	case []byte:
		content = base64.StdEncoding.EncodeToString(v)
	case wire.Table:
		content = encodeTable(v)
	case wire.Array:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = encodeValue(item)
		}
		content = items
	default:
		content = numberText(v)
	}
	return map[string]any{TypeName(value): content}
}

func numberText(value any) string {
	switch v := value.(type) {
	case float32:
		return numberText(float64(v))
	case float64:
		if math.IsInf(v, 0) {
			return map[bool]string{false: "Infinity", true: "-Infinity"}[v < 0]
		}
		return strconv.FormatFloat(v, 'g', -1, 64)
	case wire.Decimal:
		return fmt.Sprintf("%de-%d", v.Value, v.Scale)
	}
	return fmt.Sprint(value)
}

// decodeFields is the reverse of encodeFields. It drops members that are null.
func decodeFields(plain map[string]any, depth int) (wire.Table, error) {
	var fields wire.Table
	for _, key := range slices.Sorted(maps.Keys(plain)) {
		if plain[key] == nil {
			continue
		}
		value, err := decodeField(key, plain[key], depth)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", wire.FormatBody([]byte(key)), err)
		}
		if value != nil {
			fields = append(fields, wire.Field{Key: key, Value: value})
		}
	}
	return fields, nil
}

func decodeField(key string, value any, depth int) (any, error) {
	switch key {
	case "headers":
		return decodeContent("table", value, 0)
	case "body":
		return decodeContent("bytes", value, 0)
	case "timestamp":
		return decodeContent("number", value, 0)
	}
	switch v := value.(type) {
	case json.Number:
		return ParseNumber("number", v.String())
	case string, bool:
		return v, nil
	case map[string]any:
		if key == "properties" && depth == 0 {
			return decodeFields(v, depth+1)
		}
	}
	return nil, nil // a member from a later version of the protocol
}

func decodeValue(value any, depth int) (any, error) {
	if typed, ok := value.(map[string]any); ok && len(typed) == 1 {
		for typeName, content := range typed {
			return decodeContent(typeName, content, depth)
		}
	}
	return nil, errors.New(`a field value is an object with one member, such as {"int32": "7"}`)
}

func decodeContent(typeName string, content any, depth int) (any, error) {
	if depth > wire.MaxNesting {
		return nil, wire.ErrTooDeep
	}
	switch v := content.(type) {
	case nil:
		if typeName == "void" {
			return nil, nil
		}
	case bool:
		if typeName == "bool" {
			return v, nil
		}
	case map[string]any:
		if typeName == "table" {
			return decodeTable(v, depth)
		}
	case []any:
		if typeName == "array" {
			return decodeArray(v, depth)
		}
	case json.Number:
		return ParseNumber(typeName, v.String())
	case string:
		return decodeText(typeName, v)
	}
	return nil, fmt.Errorf("the type %s cannot have this kind of JSON value", wire.FormatBody([]byte(typeName)))
}

func decodeText(typeName, content string) (any, error) {
	switch typeName {
	case "string":
		return content, nil
	case "bytes":
		return base64.StdEncoding.DecodeString(content)
	}
	return ParseNumber(typeName, content)
}

func decodeTable(typed map[string]any, depth int) (wire.Table, error) {
	table := wire.Table{}
	for _, key := range slices.Sorted(maps.Keys(typed)) {
		value, err := decodeValue(typed[key], depth+1)
		if err != nil {
			return nil, err
		}
		table = append(table, wire.Field{Key: key, Value: value})
	}
	return table, nil
}

func decodeArray(items []any, depth int) (array wire.Array, err error) {
	array = make(wire.Array, len(items))
	for i := 0; i < len(items) && err == nil; i++ {
		array[i], err = decodeValue(items[i], depth+1)
	}
	return array, err
}
