package history

import (
	"bytes"
	"cmp"
	"fmt"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/conform/conform/internal/amqp/wire"
)

// Filler is repeated after a body and a space, where a scenario gives a message a size. It has a prime length, so that
// body frames which are swapped or repeated do not look alike.
const Filler = "abcdefghijklmnopqrstuvwxyz0123456789-"

// MessageName returns what people call a message: its message-id, or else its correlation-id, or else its body. A long
// body is cut short and ends in a hash, so that two which begin alike keep different names.
func MessageName(properties *wire.Properties, body []byte) string {
	if id := cmp.Or(properties.MessageID, properties.CorrelationID); id != "" {
		return id
	}
	const longest = 48
	if label, padding, _ := bytes.Cut(body[:min(len(body), longest)], []byte(" ")); len(padding) > 0 && isFiller(padding) {
		return string(label)
	}
	if len(body) <= longest {
		return string(body)
	}
	end := longest - len("...#0000")
	for back := 1; back < utf8.UTFMax && !utf8.RuneStart(body[end]); back++ {
		end--
	}
	return fmt.Sprintf("%s...#%04x", body[:end], uint16(xxhash.Sum64(body)))
}

func isFiller(padding []byte) bool {
	n := min(len(padding), len(Filler))
	return string(padding[:n]) == Filler[:n]
}
