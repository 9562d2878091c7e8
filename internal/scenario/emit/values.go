package emit

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/wire"
)

// fields gives the inside of a struct literal from alternating names and code, without the fields that are zero.
func fields(pairs ...any) string {
	var set []string
	for i := 0; i < len(pairs); i += 2 {
		if code := fmt.Sprint(pairs[i+1]); code != "0" && code != "false" && code != `""` && code != "nil" {
			set = append(set, fmt.Sprint(pairs[i], ": ", code))
		}
	}
	return strings.Join(set, ", ")
}

func list(names []string) string {
	if len(names) == 0 {
		return "nil"
	}
	return fmt.Sprintf("%#v", names)
}

func duration(d time.Duration) string {
	switch {
	case d == 0:
		return "0"
	case d%time.Second == 0:
		return fmt.Sprintf("%d*time.Second", d/time.Second)
	case d%time.Millisecond == 0:
		return fmt.Sprintf("%d*time.Millisecond", d/time.Millisecond)
	case d%time.Microsecond == 0:
		return fmt.Sprintf("%d*time.Microsecond", d/time.Microsecond)
	}
	return fmt.Sprintf("%d*time.Nanosecond", d)
}

// time gives one of the scenario's times at the program's scale.
func (p *program) time(d time.Duration) string { return duration(d * time.Duration(p.scale)) }

func float(f float64) string {
	switch {
	case math.IsNaN(f):
		return "math.NaN()"
	case math.IsInf(f, 0):
		return fmt.Sprintf("math.Inf(%d)", int(math.Copysign(1, f)))
	case f == 0 && math.Signbit(f):
		return "math.Copysign(0, -1)"
	}
	return strconv.FormatFloat(f, 'g', -1, 64)
}

func (p *program) values(values ...any) string {
	codes := make([]string, len(values))
	for i, value := range values {
		codes[i] = p.value(value)
	}
	return strings.Join(codes, ", ")
}

// value gives the code for an argument of a call.
func (p *program) value(value any) string {
	switch v := value.(type) {
	case int, uint64:
		return fmt.Sprint(v)
	case wire.Table:
		if len(v) == 0 {
			return "nil"
		}
	}
	return p.fieldValue(value)
}

// fieldValue gives the code for which amqp091-go writes the same field type.
func (p *program) fieldValue(value any) string {
	switch v := value.(type) {
	case nil:
		return "nil"
	case bool:
		return strconv.FormatBool(v)
	case string:
		return cmp.Or(p.madeUp[v], strconv.Quote(v))
	case []byte:
		return fmt.Sprintf("[]byte(%q)", v)
	case int8, uint8, int16, uint16, int32, uint32, int64:
		return fmt.Sprintf("%T(%d)", v, v)
	case wire.LongLong:
		p.approximate("it has no field type for longlong, and writes int64")
		return p.fieldValue(int64(v))
	case float32:
		return "float32(" + float(float64(v)) + ")"
	case float64:
		return "float64(" + float(v) + ")"
	case wire.Decimal:
		return fmt.Sprintf("amqp.Decimal{Scale: %d, Value: %d}", v.Scale, v.Value)
	case wire.Timestamp:
		return fmt.Sprintf("time.Unix(%d, 0)", int64(v))
	case wire.Array:
		items := make([]string, len(v))
		for i, item := range v {
			items[i] = p.fieldValue(item)
		}
		return "[]any{" + strings.Join(items, ", ") + "}"
	case wire.Table:
		return p.table(v)
	}
	p.refuse("it has no field type for %s", wire.FormatValue(value))
	return "nil"
}

func (p *program) table(table wire.Table) string {
	entries, seen := make([]string, len(table)), map[string]bool{}
	for i, field := range table {
		if seen[field.Key] {
			p.refuse("its tables cannot hold the key %q twice", field.Key)
		}
		seen[field.Key], entries[i] = true, fmt.Sprintf("%q: %s", field.Key, p.fieldValue(field.Value))
	}
	return "amqp.Table{" + strings.Join(entries, ", ") + "}"
}

func (p *program) properties(props *wire.Properties) string {
	if props.Has(wire.FlagClusterID) {
		p.approximate("it has no cluster-id property")
	}
	// No broker tells an empty table of headers from none.
	if blank := props.Blank &^ wire.FlagHeaders; blank != 0 {
		p.approximate("it leaves out a property that is zero or empty, as in " + wire.FormatProperties(&wire.Properties{Blank: blank}))
	}
	timestamp := "0"
	if props.Timestamp != 0 {
		timestamp = p.fieldValue(wire.Timestamp(props.Timestamp))
	}
	return fields(
		"ContentType", p.value(props.ContentType), "ContentEncoding", p.value(props.ContentEncoding), "Headers", p.value(props.Headers),
		"DeliveryMode", props.DeliveryMode, "Priority", props.Priority, "CorrelationId", p.value(props.CorrelationID),
		"ReplyTo", p.value(props.ReplyTo), "Expiration", p.value(props.Expiration), "MessageId", p.value(props.MessageID),
		"Timestamp", timestamp, "Type", p.value(props.Type), "UserId", p.value(props.UserID), "AppId", p.value(props.AppID),
	)
}
