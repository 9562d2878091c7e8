package file

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/conform/conform/internal/amqp/wire"
)

// decode fills a part of the model from a node. Here and below, name is what an error calls the value.
func decode(node *yaml.Node, name string, into reflect.Value) (err error) {
	node = resolved(node)
	switch v := into.Addr().Interface().(type) {
	case *wire.Method:
		*v, err = decodeMethod(node, name)
	case *wire.Table:
		*v, err = decodeTable(node, name, 1)
	case *any:
		*v, err = decodeFieldValue(node, name, 1)
	case *time.Duration:
		*v, err = decodeDuration(node, name)
	case *[]byte:
		var s string
		s, err = decodeString(node, name)
		*v = append([]byte(nil), s...)
	case encoding.TextUnmarshaler:
		err = decodeWord(node, name, v)
	default:
		err = decodeKind(node, name, into)
	}
	return err
}

func decodeKind(node *yaml.Node, name string, into reflect.Value) error {
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return decode(node, name, into.Elem())
	case reflect.Struct:
		return decodeStruct(node, name, into)
	case reflect.Slice:
		return decodeList(node, name, into)
	case reflect.String:
		s, err := decodeString(node, name)
		into.SetString(s)
		return err
	default:
		return decodeNumber(node, name, into)
	}
}

func decodeList(node *yaml.Node, name string, into reflect.Value) error {
	if node.Kind != yaml.SequenceNode && !isNull(node) {
		return mismatch(node, name, "a list")
	}
	for i, item := range node.Content {
		into.Grow(1)
		into.SetLen(i + 1)
		if err := decode(item, "an item of "+name, into.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

// entries returns a mapping's keys and values. A bare word, as in `- confirm`, is a key without a value.
func entries(node *yaml.Node) ([]*yaml.Node, bool) {
	if node.Kind == yaml.ScalarNode && !isNull(node) {
		return []*yaml.Node{node, {Kind: yaml.ScalarNode, Tag: nullTag, Line: node.Line}}, true
	}
	return node.Content, node.Kind != yaml.SequenceNode
}

func decodeStruct(node *yaml.Node, name string, into reflect.Value) error {
	pairs, ok := entries(node)
	if !ok {
		return mismatch(node, name, "a mapping")
	}
	fields := fieldsOf(into.Type())
	var seen []int
	var zeros []*yaml.Node
	for pair := range slices.Chunk(pairs, 2) {
		key := resolved(pair[0])
		word := spelling(key.Value)
		at := slices.IndexFunc(fields, func(f field) bool { return f.name == word })
		if at < 0 {
			return unknownField(node, key, name, into)
		}
		if slices.Contains(seen, at) {
			return errorAt(key, "%s is given twice; a new item of a list starts with a dash", word)
		}
		seen = append(seen, at)
		member := into.FieldByIndex(fields[at].index)
		if err := decode(pair[1], word, member); err != nil {
			return err
		}
		if !member.IsZero() {
			continue
		}
		if zeros = append(zeros, key); fields[at].flag != 0 {
			fields[at].properties(into).Addr().Interface().(*wire.Properties).Blank |= fields[at].flag
		}
	}
	return keepZeros(node, into, zeros)
}

func decodeMethod(node *yaml.Node, name string) (wire.Method, error) {
	pair, ok := entries(node)
	if !ok || len(pair) != 2 {
		return nil, mismatch(node, name, "one method, such as {queue.declare: {queue: q}}")
	}
	var id wire.MethodID
	if err := decodeWord(resolved(pair[0]), name, &id); err != nil {
		return nil, err
	}
	method := id.New()
	return method, decode(pair[1], id.String(), reflect.ValueOf(method).Elem())
}

func decodeWord(node *yaml.Node, name string, into encoding.TextUnmarshaler) error {
	word, err := decodeString(node, name)
	if err != nil {
		return err
	}
	if err := into.UnmarshalText([]byte(word)); err != nil {
		return errorAt(node, "%s: %v", name, err)
	}
	return nil
}

// decodeString takes any scalar as it was typed, so that `expiration: 300` and `key: 1.10` need no quotes.
func decodeString(node *yaml.Node, name string) (s string, err error) {
	switch {
	case node.Kind != yaml.ScalarNode:
		return "", mismatch(node, name, "text")
	case isNull(node) && node.Value == "":
		return "", errorAt(node, `%s has no value; write "" for an empty one, and quote one that starts with #`, name)
	case node.ShortTag() != binaryTag:
		return node.Value, nil
	case node.Decode(&s) != nil:
		return "", mismatch(node, name, "base64 after !!binary")
	}
	return s, nil
}

func decodeDuration(node *yaml.Node, name string) (time.Duration, error) {
	duration, err := time.ParseDuration(strings.ReplaceAll(strings.ToLower(node.Value), " ", ""))
	if err != nil {
		return 0, mismatch(node, name, "a time with its unit, such as 300ms, 5s or 1h")
	}
	if duration < 0 {
		return 0, mismatch(node, name, "a time from 0")
	}
	return duration, nil
}

// decodeNumber decodes a flag, or a number that must fit its type.
func decodeNumber(node *yaml.Node, name string, into reflect.Value) error {
	untagged := yaml.Node{Kind: node.Kind, Value: strings.ToLower(node.Value)}
	wanted, fits := "true or false", node.Kind == yaml.ScalarNode && !isNull(&untagged)
	switch {
	case into.CanFloat():
		wanted = "a number"
	case into.CanUint():
		wanted = fmt.Sprintf("a whole number from 0 to %d", ^uint64(0)>>(64-into.Type().Bits()))
		fits = untagged.ShortTag() == intTag
	case into.CanInt():
		wanted = fmt.Sprintf("a whole number of at most %d bits", into.Type().Bits())
		fits = untagged.ShortTag() == intTag
	}
	if !fits || untagged.Decode(into.Addr().Interface()) != nil {
		return mismatch(node, name, wanted)
	}
	return nil
}
