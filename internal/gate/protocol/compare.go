package protocol

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/conform/conform/internal/amqp/wire"
)

// Difference is the first of the worst places where a value did not survive its way through a library.
type Difference struct {
	// Field names the argument or property, and after a slash the type of the value inside a field table.
	// It holds none of the message's own words, so it can be part of a check's name.
	Field string
	// Want and Got give the place and the value there.
	Want, Got string
	Grade     Grade
}

// CompareFields compares each field of want with that of got. A missing field counts as its zero value,
// since many libraries cannot tell the two apart.
func CompareFields(want, got wire.Table) (worst *Difference) {
	for _, field := range want {
		worst = worse(worst, compareField(field, got))
	}
	return worst
}

func compareField(want wire.Field, fields wire.Table) *Difference {
	const transient = 1
	got, present := fields.Get(want.Key)
	inner, isTable := want.Value.(wire.Table)
	switch {
	case want.Key == "properties":
		gotInner, _ := got.(wire.Table)
		return CompareFields(inner, gotInner)
	case isZero(want.Value) && (!present || want.Key == "delivery-mode" && Int(fields, want.Key) == transient):
		return nil
	case !present:
		return &Difference{want.Key, want.Key + " = " + Format(want.Value), "no " + want.Key, Altered}
	}
	difference := compare(want.Key, want.Value, got)
	if difference == nil {
		return nil
	}
	if isTable {
		difference.Field = want.Key + "/" + difference.Field
		return difference
	}
	if difference.Field = want.Key; want.Key == "timestamp" {
		a, _ := AsNumber(want.Value)
		if b, _ := AsNumber(got); inMilliseconds(a, b) {
			difference.Grade = Tolerable
		} else if strings.HasPrefix(a.Text, "-") {
			difference.Grade = Limit
		}
	}
	return difference
}

func isZero(value any) bool {
	switch v := value.(type) {
	case wire.Table:
		return len(v) == 0
	case []byte:
		return len(v) == 0
	}
	number, _ := AsNumber(value)
	return value == "" || value == false || number.Text == "0"
}

func compare(path string, want, got any) (worst *Difference) {
	switch want := want.(type) {
	case wire.Table:
		if got, ok := got.(wire.Table); ok {
			return compareTables(path, want, got)
		}
	case wire.Array:
		if got, ok := got.(wire.Array); ok && len(got) == len(want) {
			for i := range want {
				worst = worse(worst, compare(fmt.Sprintf("%s[%d]", path, i), want[i], got[i]))
			}
			return worst
		}
	case []byte:
		if got, ok := got.([]byte); ok {
			return compareBytes(path, want, got)
		}
	default:
		if sameScalar(want, got) {
			return nil
		}
	}
	return &Difference{TypeName(want), path + " = " + Format(want), path + " = " + Format(got), grade(want, got)}
}

func compareTables(path string, want, got wire.Table) (worst *Difference) {
	for _, field := range want {
		place := path + "[" + wire.FormatValue(field.Key) + "]"
		value, present := got.Get(field.Key)
		if !present {
			return worse(worst, &Difference{"key", place + " = " + Format(field.Value), path + " = " + Format(got), Altered})
		}
		worst = worse(worst, compare(place, field.Value, value))
	}
	if len(got) != len(want) {
		return worse(worst, &Difference{"key", path + " = " + Format(want), path + " = " + Format(got), Altered})
	}
	return worst
}

func compareBytes(path string, want, got []byte) *Difference {
	if bytes.Equal(want, got) {
		return nil
	}
	same := 0
	for same < min(len(want), len(got)) && want[same] == got[same] {
		same++
	}
	describe := func(value []byte) string {
		return fmt.Sprintf("%s of %d bytes, from byte %d on %s", path, len(value), same, wire.FormatBody(value[same:]))
	}
	return &Difference{"bytes", describe(want), describe(got), Altered}
}

func sameScalar(want, got any) bool {
	if a, ok := AsNumber(want); ok {
		b, ok := AsNumber(got)
		return ok && a.Equal(b)
	}
	if raw, ok := got.([]byte); ok {
		// A long string that is not text can only be reported as bytes.
		return want == string(raw) && !utf8.Valid(raw)
	}
	return wire.EqualValues(want, got)
}

// Format gives a value from either side on one line.
func Format(value any) string {
	var items []string
	switch v := value.(type) {
	case Number:
		return v.String()
	case []byte:
		return "bytes(" + wire.FormatBody(v) + ")"
	case uint8, uint16, uint32, uint64:
		return fmt.Sprint(v)
	case wire.Array:
		for _, item := range v {
			items = append(items, Format(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case wire.Table:
		for _, field := range v {
			items = append(items, strings.Trim(strconv.Quote(field.Key), `"`)+": "+Format(field.Value))
		}
		return "{" + strings.Join(items, ", ") + "}"
	}
	return wire.FormatValue(value)
}

// Summary is [Format] for arguments and data, without the fields that are zero.
func Summary(fields wire.Table) string { return Format(withoutZeroes(fields)) }

func withoutZeroes(fields wire.Table) (kept wire.Table) {
	for _, field := range fields {
		if inner, ok := field.Value.(wire.Table); ok && field.Key == "properties" {
			field.Value = withoutZeroes(inner)
		}
		if !isZero(field.Value) {
			kept = append(kept, field)
		}
	}
	return kept
}

// Fields gives a command's arguments, properties and body under the names that the protocol uses.
func Fields(command wire.Command) wire.Table {
	fields := fieldsOf(wire.Arguments(command.Method)).Without("reserved")
	if content := command.Content; content != nil {
		fields = append(fields,
			wire.Field{Key: "properties", Value: fieldsOf(content.Arguments()).Without("cluster-id")},
			wire.Field{Key: "body", Value: content.Body})
	}
	return fields
}

func fieldsOf(arguments []wire.Argument) (fields wire.Table) {
	for _, argument := range arguments {
		fields = append(fields, wire.Field{Key: argument.Name, Value: argument.Value.Interface()})
	}
	return fields
}
