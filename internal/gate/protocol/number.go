package protocol

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"

	"github.com/conform/conform/internal/amqp/wire"
)

// Number is a number as an application saw it. It may lie outside every type of the wire.
type Number struct {
	Type, Text string
	// exact is nil for NaN and the infinities, which are in beyond.
	exact  *big.Rat
	beyond float64
}

// numberFamilies groups the types whose values can stand for each other. A "number" is an integer or a float.
var numberFamilies = map[string]string{
	"int8": "integer", "uint8": "integer", "int16": "integer", "uint16": "integer",
	"int32": "integer", "uint32": "integer", "int64": "integer", "uint64": "integer",
	"float32": "float", "float64": "float", "number": "number", "decimal": "decimal", "timestamp": "timestamp",
}

// The bounds keep a short text from standing for a huge number.
var (
	integerText = regexp.MustCompile(`^-?[0-9]{1,400}$`)
	decimalText = regexp.MustCompile(`^-?[0-9]{1,400}(\.[0-9]{1,400})?([eE][-+]?[0-9]{1,3})?$`)
)

// ParseNumber reads the text of a number of the named type.
func ParseNumber(typeName, text string) (Number, error) {
	number := Number{Type: typeName, Text: text}
	switch family := numberFamilies[typeName]; {
	case family == "":
		return Number{}, fmt.Errorf("%s is not a type of number", wire.FormatBody([]byte(typeName)))
	case family != "float" && integerText.MatchString(text), family == "decimal" && decimalText.MatchString(text):
		number.exact, _ = new(big.Rat).SetString(text)
		return number, nil
	case family == "float" || family == "number":
		bits := 64
		if typeName == "float32" {
			bits = 32
		}
		if value, err := strconv.ParseFloat(text, bits); err == nil {
			number.exact, number.beyond = new(big.Rat).SetFloat64(value), value
			return number, nil
		}
	}
	return Number{}, fmt.Errorf("%s is not a valid %s", wire.FormatBody([]byte(text)), typeName)
}

// AsNumber converts any numeric value of a table.
func AsNumber(value any) (Number, bool) {
	if number, ok := value.(Number); ok {
		return number, true
	}
	if numberFamilies[TypeName(value)] == "" {
		return Number{}, false
	}
	number, err := ParseNumber(TypeName(value), numberText(value))
	return number, err == nil
}

// Int returns the whole number under key, or 0.
func Int(fields wire.Table, key string) int64 {
	value, _ := fields.Get(key)
	if number, ok := AsNumber(value); ok && number.exact != nil && number.exact.IsInt() {
		return number.exact.Num().Int64()
	}
	return 0
}

// Equal reports whether two numbers have one value, and types that differ at most in width.
func (n Number) Equal(other Number) bool {
	a, b := numberFamilies[n.Type], numberFamilies[other.Type]
	if b == "number" {
		a, b = b, a
	}
	if a != b && (a != "number" || b != "integer" && b != "float") {
		return false
	}
	if n.exact != nil && other.exact != nil {
		return n.exact.Cmp(other.exact) == 0
	}
	return n.exact == other.exact && (n.beyond == other.beyond || math.IsNaN(n.beyond) && math.IsNaN(other.beyond))
}

func (n Number) String() string {
	if n.Type == "number" {
		return n.Text
	}
	return n.Type + "(" + n.Text + ")"
}
