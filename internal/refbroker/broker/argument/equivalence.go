package argument

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
)

// Same compares one flag or the type of a redeclare with the original.
func Same[T comparable](owner Resource, name string, current, received T) error {
	if current == received {
		return nil
	}
	return inequivalent(owner, name, fmt.Sprintf("'%v'", current), fmt.Sprintf("'%v'", received))
}

// SameQueue compares the arguments that mean something to the queue's type.
func SameQueue(p *profile.Profile, queue Resource, queueType *topology.QueueType, current, received wire.Table) error {
	for _, key := range queueKeys(p, queueType) {
		if err := SameArgument(queue, key, current, received); err != nil {
			return err
		}
	}
	return nil
}

// SameArgument compares one argument of a redeclare with the original. The width of a number does not matter.
func SameArgument(owner Resource, key string, current, received wire.Table) error {
	old, hadOld := current.Get(key)
	value, hasValue := received.Get(key)
	switch {
	case hadOld && hasValue && equalValues(old, value):
		return nil
	case hadOld && hasValue:
		return inequivalent(owner, key, "'"+plainValue(old)+"'", "'"+plainValue(value)+"'")
	case !hadOld && !hasValue, key == QueueType && (old == topology.Classic.Name || value == topology.Classic.Name):
		return nil
	}
	return inequivalent(owner, key, typedValue(old, hadOld), typedValue(value, hasValue))
}

func equalValues(a, b any) bool { return wire.EqualValues(widest(a), widest(b)) }

func widest(value any) any {
	switch v := value.(type) {
	case []byte:
		return string(v)
	case float32:
		return float64(v)
	case wire.Timestamp:
		return int64(v)
	}
	if n, ok := wire.AsInt(value); ok {
		return n
	}
	return value
}

func inequivalent(owner Resource, name, current, received string) error {
	return fmt.Errorf("inequivalent arg '%s' for %s: received %s but current is %s", name, owner, received, current)
}

func typedValue(value any, present bool) string {
	if !present {
		return "none"
	}
	return "the value '" + plainValue(value) + "' of type '" + TypeName(value) + "'"
}

func plainValue(value any) string {
	if text, ok := widest(value).(string); ok {
		return text
	}
	return term(value)
}

// term writes a field value in Erlang's notation.
func term(value any) string {
	var items []string
	switch v := widest(value).(type) {
	case nil:
		return "undefined"
	case string:
		return "<<" + strings.TrimPrefix(strconv.Quote(v), `""`) + ">>"
	case wire.Decimal:
		return fmt.Sprintf("{%d,%d}", v.Scale, uint32(v.Value))
	case wire.Array:
		for _, item := range v {
			items = append(items, "{"+TypeName(item)+","+term(item)+"}")
		}
	case wire.Table:
		for _, field := range v {
			items = append(items, "{"+term(field.Key)+","+TypeName(field.Value)+","+term(field.Value)+"}")
		}
	default:
		return fmt.Sprint(v)
	}
	return "[" + strings.Join(items, ",") + "]"
}

// TypeName gives RabbitMQ's name for the type of a field value.
func TypeName(value any) string {
	switch value.(type) {
	case bool:
		return "bool"
	case int8:
		return "byte"
	case uint8:
		return "unsignedbyte"
	case int16:
		return "short"
	case uint16:
		return "unsignedshort"
	case int32:
		return "signedint"
	case uint32:
		return "unsignedint"
	case int64, wire.LongLong:
		return "long"
	case float32:
		return "float"
	case float64:
		return "double"
	case wire.Decimal:
		return "decimal"
	case wire.Timestamp:
		return "timestamp"
	case string:
		return "longstr"
	case []byte:
		return "binary"
	case wire.Array:
		return "array"
	case wire.Table:
		return "table"
	}
	return "void"
}
