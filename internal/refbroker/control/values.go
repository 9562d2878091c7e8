package control

import (
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/conform/conform/internal/refbroker/server"
)

// message adds the body as text, if it is text.
type message struct {
	server.Message
	Text *string `json:"body,omitempty"`
}

func encodableMessages(messages []server.Message) []message {
	encodable := make([]message, len(messages))
	for i, m := range messages {
		makeEncodable(m.Headers)
		makeEncodable(m.Properties)
		if encodable[i].Message = m; utf8.Valid(m.Body) {
			encodable[i].Text = new(string(m.Body))
		}
	}
	return encodable
}

// makeEncodable turns what AMQP can hold and JSON cannot into strings: NaN, the infinities, and years of five digits.
func makeEncodable(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key, field := range v {
			v[key] = makeEncodable(field)
		}
	case []any:
		for i, item := range v {
			v[i] = makeEncodable(item)
		}
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return fmt.Sprint(v)
		}
	case time.Time:
		return v.Format(time.RFC3339)
	}
	return value
}
