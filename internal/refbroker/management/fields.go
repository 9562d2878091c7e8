package management

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/conform/conform/internal/amqp/wire"
)

// fields is a JSON object in a request. It keeps the first mistake, and reading goes on with zero values.
type fields struct {
	values map[string]any
	err    error
}

var errNotJSON = badRequest("not_json")

func parseFields(content string) *fields {
	f := new(fields)
	if content == "" {
		return f
	}
	decoder := json.NewDecoder(strings.NewReader(content))
	decoder.UseNumber()
	if !utf8.ValidString(content) || decoder.Decode(&f.values) != nil || strings.TrimSpace(content[decoder.InputOffset():]) != "" {
		f.err = errNotJSON
	}
	return f
}

func (f *fields) fail(format string, args ...any) {
	if f.err == nil {
		f.err = badRequest(format, args...)
	}
}

func (f *fields) has(key string) bool {
	_, present := f.values[key]
	return present
}

// require words its refusal as RabbitMQ does.
func (f *fields) require(keys ...string) {
	var missing []string
	for _, key := range keys {
		if !f.has(key) {
			missing = append(missing, "{key_missing,"+key+"}")
		}
	}
	if missing != nil {
		f.fail("[%s]", strings.Join(missing, ","))
	}
}

// read gives the zero value for a field that is missing or null.
func read[T any](f *fields, key, kind string) T {
	value, fits := f.values[key].(T)
	if !fits && f.values[key] != nil {
		f.fail("%q must be %s", key, kind)
	}
	return value
}

func (f *fields) text(key string) string { return read[string](f, key, "a string") }

// name reads a string that the protocol can carry as one.
func (f *fields) name(key string) string {
	name := f.text(key)
	if name == "" || len(name) > wire.MaxShortString {
		f.fail("%q must have from 1 to %d bytes", key, wire.MaxShortString)
	}
	return name
}

// flag also takes "true" and "false", which is how rabbitmqadmin sends them.
func (f *fields) flag(key string) bool {
	if word := f.values[key]; word == "true" || word == "false" {
		return word == "true"
	}
	return read[bool](f, key, "true or false")
}

// integer also takes digits in a string.
func (f *fields) integer(key string, least, most int64) int64 {
	if f.values[key] == nil {
		return 0
	}
	n, err := strconv.ParseInt(fmt.Sprint(f.values[key]), 10, 64)
	if err != nil || n < least || n > most {
		f.fail("%q must be a whole number from %d to %d", key, least, most)
		return 0
	}
	return n
}

// words reads a list of strings, or one string with commas.
func (f *fields) words(key string) (words []string) {
	if joined, isText := f.values[key].(string); isText {
		words = strings.Split(joined, ",")
	} else {
		for _, item := range read[[]any](f, key, "a list, or a string with commas") {
			words = append(words, fmt.Sprint(item))
		}
	}
	for i := range words {
		words[i] = strings.TrimSpace(words[i])
	}
	return slices.DeleteFunc(words, func(word string) bool { return word == "" })
}

func (f *fields) base64(key string) []byte {
	decoded, err := base64.StdEncoding.DecodeString(f.text(key))
	if err != nil {
		f.fail("%q is not base64", key)
	}
	return decoded
}

// object takes [] for {}, since PHP and Lua cannot tell the two apart.
func (f *fields) object(key string) map[string]any {
	if list, isList := f.values[key].([]any); isList && len(list) == 0 {
		return nil
	}
	return read[map[string]any](f, key, "an object")
}

// within reads a nested object, whose mistakes are this one's.
func (f *fields) within(key string, use func(*fields)) {
	inner := &fields{values: f.object(key)}
	if use(inner); f.err == nil {
		f.err = inner.err
	}
}

func (f *fields) table(key string) wire.Table {
	table, _ := f.fieldValue(f.object(key)).(wire.Table)
	return table
}

func (f *fields) fieldValue(value any) any {
	switch v := value.(type) {
	case nil:
		f.fail("null_not_allowed")
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return n
		}
		n, err := v.Float64()
		if err != nil || !strings.ContainsAny(v.String(), ".eE") {
			f.fail("the number %.30s is out of range", v)
		}
		return n
	case []any:
		array := make(wire.Array, 0, len(v))
		for _, item := range v {
			array = append(array, f.fieldValue(item))
		}
		return array
	case map[string]any:
		var table wire.Table
		for _, key := range slices.Sorted(maps.Keys(v)) {
			table = append(table, wire.Field{Key: key, Value: f.fieldValue(v[key])})
		}
		return table
	}
	return value
}

// shownTable is no [object], since columns and sort do not reach into what a user wrote.
type shownTable map[string]any

// shown gives a field value as the API shows it. The result shares nothing that the broker can change.
func shown(value any) any {
	switch v := wire.Widened(value).(type) {
	case wire.Table:
		table := shownTable{}
		for _, field := range v {
			table[field.Key] = shown(field.Value)
		}
		return table
	case wire.Array:
		array := []any{}
		for _, item := range v {
			array = append(array, shown(item))
		}
		return array
	case nil:
		return "undefined"
	case []byte:
		return shown(string(v))
	case string:
		if !utf8.ValidString(v) {
			return "Not UTF-8, base64 is: " + base64.StdEncoding.EncodeToString([]byte(v))
		}
		return v
	case wire.Decimal:
		return float64(v.Value) / math.Pow10(int(v.Scale))
	case float32:
		return shown(float64(v))
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return fmt.Sprint(v)
		}
		return v
	default:
		return v
	}
}

// words is never null in JSON.
func words(list []string) []string { return append([]string{}, list...) }
