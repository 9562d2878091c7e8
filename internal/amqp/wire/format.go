package wire

import (
	"fmt"
	"strconv"
	"strings"
)

// Longer values are cut in text forms.
const (
	shownBodyBytes   = 48
	shownStringBytes = 300
)

// String gives one line such as `ch1 basic.publish routing-key="q" mandatory priority=3 body="m1"`.
// Like all text forms here it escapes control characters and leaves out credentials.
func (c Command) String() string {
	line := fmt.Sprintf("ch%d %s", c.Channel, FormatMethod(c.Method))
	if c.Content != nil {
		line += " " + c.Content.String()
	}
	return line
}

// FormatMethod gives the method's name and those of its arguments that are not zero.
func FormatMethod(method Method) string {
	switch m := method.(type) {
	case nil:
		return "nothing"
	case *ChannelClose:
		return formatClose(m.ID(), ConnectionClose(*m))
	case *ConnectionClose:
		return formatClose(m.ID(), *m)
	}
	words := []string{method.ID().String()}
	for _, argument := range Arguments(method) {
		if !argument.Value.IsZero() && !argument.Secret {
			words = append(words, argument.String())
		}
	}
	return strings.Join(words, " ")
}

func formatClose(id MethodID, m ConnectionClose) string {
	line := fmt.Sprintf("%s %d", id, m.ReplyCode)
	if m.ReplyText != "" {
		line += " " + FormatValue(m.ReplyText)
	}
	if cause := NewMethodID(m.ClassID, m.MethodID); cause != 0 {
		line += " on " + cause.String()
	}
	return line
}

func (a Argument) String() string {
	switch value := a.Value.Interface().(type) {
	case bool:
		if value {
			return a.Name
		}
		return a.Name + "=false"
	case string, Table:
		return a.Name + "=" + FormatValue(value)
	default:
		return fmt.Sprintf("%s=%d", a.Name, value)
	}
}

// FormatProperties gives the properties that are present.
func FormatProperties(p *Properties) string {
	var words []string
	for i, argument := range p.Arguments() {
		if p.Has(FlagContentType >> i) {
			words = append(words, argument.String())
		}
	}
	return strings.Join(words, " ")
}

func (c *Content) String() string {
	return strings.TrimSpace(FormatProperties(&c.Properties) + " body=" + FormatBody(c.Body))
}

// FormatBody quotes the start of a body.
func FormatBody(body []byte) string { return quoteStart(body, shownBodyBytes) }

func quoteStart[T string | []byte](value T, limit int) string {
	if len(value) <= limit {
		return strconv.Quote(string(value))
	}
	return fmt.Sprintf("%q...(%d bytes)", value[:limit], len(value))
}

func (t Table) String() string {
	fields := make([]string, len(t))
	for i, field := range t {
		key := strconv.Quote(field.Key)
		if bare := key[1 : len(key)-1]; bare == field.Key && bare != "" && !strings.ContainsAny(bare, " ,:{}") {
			key = bare
		}
		fields[i] = key + ": " + FormatValue(field.Value)
	}
	return "{" + strings.Join(fields, ", ") + "}"
}

// FormatValue gives a field value. It names the type wherever the value alone would not tell.
func FormatValue(value any) string {
	switch v := value.(type) {
	case nil:
		return "void"
	case string:
		return quoteStart(v, shownStringBytes)
	case []byte:
		return "bytes(" + quoteStart(v, shownStringBytes) + ")"
	case bool, int64, Table:
		return fmt.Sprint(v)
	case Array:
		items := make([]string, len(v))
		for i, item := range v {
			items[i] = FormatValue(item)
		}
		return "[" + strings.Join(items, ", ") + "]"
	case Decimal:
		return fmt.Sprintf("decimal(%de-%d)", v.Value, v.Scale)
	case Timestamp:
		return fmt.Sprintf("timestamp(%d)", v)
	case LongLong:
		return fmt.Sprintf("longlong(%d)", v)
	default:
		return fmt.Sprintf("%T(%v)", v, v)
	}
}
