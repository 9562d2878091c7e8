package file

import (
	"encoding/hex"
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/text"
)

// A field value has the type that YAML gives it (int64, float64, bool, string, void, array or table),
// unless one of these tags names another.
var taggedTypes = map[string]reflect.Type{
	"!int8": reflect.TypeFor[int8](), "!uint8": reflect.TypeFor[uint8](),
	"!int16": reflect.TypeFor[int16](), "!uint16": reflect.TypeFor[uint16](),
	"!int32": reflect.TypeFor[int32](), "!uint32": reflect.TypeFor[uint32](),
	"!int64": reflect.TypeFor[int64](), "!longlong": reflect.TypeFor[wire.LongLong](),
	"!float32": reflect.TypeFor[float32](), "!float64": reflect.TypeFor[float64](),
	"!timestamp": reflect.TypeFor[wire.Timestamp](), "!decimal": reflect.TypeFor[wire.Decimal](),
	"!bytes": reflect.TypeFor[[]byte](),
}

var plainTypes = map[string]reflect.Type{
	intTag: reflect.TypeFor[int64](), floatTag: reflect.TypeFor[float64](), boolTag: reflect.TypeFor[bool](),
}

// nanPrefix comes before the bits of a NaN, which YAML's own .nan would lose.
const nanPrefix = "nan-"

func encodeFieldValue(value any) *yaml.Node {
	switch v := value.(type) {
	case nil:
		return scalar(nullTag, "null")
	case string:
		return stringNode(v)
	case bool, int64:
		return scalar("", v)
	case wire.Array:
		node := newList()
		for _, item := range v {
			node.Content = append(node.Content, encodeFieldValue(item))
		}
		return node
	case wire.Table:
		node := newMapping()
		for _, f := range v {
			put(node, f.Key, encodeFieldValue(f.Value))
		}
		return node
	}
	tag := fmt.Sprintf("!%T", value)
	for name, t := range taggedTypes {
		if t == reflect.TypeOf(value) {
			tag = name
		}
	}
	return scalar(tag, taggedText(value))
}

func taggedText(value any) any {
	switch v := value.(type) {
	case []byte:
		return "0x" + hex.EncodeToString(v)
	case wire.Decimal:
		return fmt.Sprintf("%de-%d", v.Value, v.Scale)
	case float32:
		if math.IsNaN(float64(v)) {
			return fmt.Sprintf("%s%x", nanPrefix, math.Float32bits(v))
		}
	case float64:
		if math.IsNaN(v) {
			return fmt.Sprintf("%s%x", nanPrefix, math.Float64bits(v))
		}
	}
	return value
}

func decodeTable(node *yaml.Node, name string, depth int) (table wire.Table, err error) {
	if node.Kind != yaml.MappingNode && !isNull(node) {
		return nil, mismatch(node, name, "a mapping")
	}
	for pair := range slices.Chunk(node.Content, 2) {
		var f wire.Field
		if f.Key, err = decodeString(resolved(pair[0]), "a key of "+name); err != nil {
			return nil, err
		}
		if isNull(pair[1]) && pair[1].Value == "" {
			return nil, errorAt(pair[0], `%q has no value; put a space after a colon, quote a #, and write "" or null if you mean that`, f.Key)
		}
		if f.Value, err = decodeFieldValue(pair[1], f.Key, depth+1); err != nil {
			return nil, err
		}
		table = append(table, f)
	}
	return table, nil
}

func decodeFieldValue(node *yaml.Node, name string, depth int) (any, error) {
	switch node = resolved(node); {
	case node.Kind == yaml.ScalarNode:
		return decodeFieldScalar(node, name)
	case depth > wire.MaxNesting:
		return nil, errorAt(node, "%v", wire.ErrTooDeep)
	case node.Kind == yaml.MappingNode:
		return decodeTable(node, name, depth)
	}
	var array wire.Array
	for _, item := range node.Content {
		value, err := decodeFieldValue(item, name, depth+1)
		if err != nil {
			return nil, err
		}
		array = append(array, value)
	}
	return array, nil
}

func decodeFieldScalar(node *yaml.Node, name string) (any, error) {
	tag := node.ShortTag()
	t, isTagged := taggedTypes[tag]
	switch {
	case tag == nullTag:
		return nil, nil
	case tag == "!bytes":
		return decodeBytes(node, name)
	case tag == "!decimal":
		return decodeDecimal(node, name)
	case tag == "!float32" || tag == "!float64":
		return decodeFloat(node, name, t.Bits())
	case plainTypes[tag] != nil:
		t = plainTypes[tag]
	case strings.HasPrefix(tag, "!!"):
		return decodeString(node, name)
	case !isTagged:
		return nil, errorAt(node, "%s has the unknown type %s%s", name, tag, text.Suggest(tag, slices.Sorted(maps.Keys(taggedTypes))))
	}
	value := reflect.New(t).Elem()
	err := decodeNumber(node, name, value)
	return value.Interface(), err
}

func decodeBytes(node *yaml.Node, name string) ([]byte, error) {
	data, err := hex.DecodeString(strings.TrimPrefix(node.Value, "0x"))
	if err != nil {
		return nil, mismatch(node, name, "pairs of hex digits after !bytes")
	}
	return data, nil
}

var decimalForm = regexp.MustCompile(`^(-?\d+)(?:\.(\d+)|e-(\d+))?$`)

func decodeDecimal(node *yaml.Node, name string) (wire.Decimal, error) {
	if parts := decimalForm.FindStringSubmatch(node.Value); parts != nil {
		if parts[3] == "" {
			parts[3] = strconv.Itoa(len(parts[2]))
		}
		value, valueErr := strconv.ParseInt(parts[1]+parts[2], 10, 32)
		scale, scaleErr := strconv.ParseUint(parts[3], 10, 8)
		if valueErr == nil && scaleErr == nil {
			return wire.Decimal{Scale: uint8(scale), Value: int32(value)}, nil
		}
	}
	return wire.Decimal{}, mismatch(node, name, "a decimal such as 12.50 or 1250e-2, whose digits fit 32 bits")
}

func decodeFloat(node *yaml.Node, name string, size int) (any, error) {
	if digits, isNaN := strings.CutPrefix(node.Value, nanPrefix); isNaN {
		if bits, err := strconv.ParseUint(digits, 16, size); err == nil && size == 32 {
			return math.Float32frombits(uint32(bits)), nil
		} else if err == nil {
			return math.Float64frombits(bits), nil
		}
	}
	value, err := strconv.ParseFloat(node.Value, size)
	switch {
	case err != nil:
		return nil, mismatch(node, name, fmt.Sprintf("a number that fits a float%d", size))
	case size == 32:
		return float32(value), nil
	}
	return value, nil
}
