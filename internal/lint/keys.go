package lint

import (
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
)

// key is a routing key that messages may have.
type key struct {
	text string
	// pattern is the binding key with wildcards of which text is one instance. It is empty if text was not made up.
	pattern string
	// guessed means that the binding says nothing of the key, as on a fanout.
	guessed bool
}

// anyWord stands for a wildcard in a key that is made up.
const anyWord = "any"

func isWildcard(word string) bool { return word == "*" || word == "#" }

func hasWildcard(bindingKey string) bool {
	return slices.ContainsFunc(strings.Split(bindingKey, "."), isWildcard)
}

func instanceOf(pattern string) string {
	words := strings.Split(pattern, ".")
	for i, word := range words {
		if isWildcard(word) {
			words[i] = anyWord
		}
	}
	return strings.Join(words, ".")
}

// sample is a key that leads along the bundle.
func (b *bundle) sample() key {
	switch {
	case b.source.index == nil:
		return key{text: instanceOf(b.key), pattern: "#", guessed: true}
	case b.source.routesAs == topology.Topic && hasWildcard(b.key):
		return key{text: instanceOf(b.key), pattern: b.key}
	}
	return key{text: b.key}
}

// samples adds a key in which each # stands for two words, since a * further on takes only one. Where the broker
// itself sends, a wide wildcard is there for its messages, and says nothing of longer keys.
func (b *bundle) samples() []key {
	k, words := b.sample(), strings.Split(b.key, ".")
	if b.source.fed || k.guessed || k.pattern == "" || !slices.Contains(words, "#") {
		return []key{k}
	}
	for i, word := range words {
		if word == "#" {
			words[i] = "*.*"
		}
	}
	longer := key{text: instanceOf(strings.Join(words, ".")), pattern: k.pattern}
	if len(longer.text) > wire.MaxShortString {
		return []key{k}
	}
	return []key{k, longer}
}

// overlap reports whether some key matches both binding keys of a topic exchange.
func overlap(one, other string) bool {
	a, b := strings.Split(one, "."), strings.Split(other, ".")
	// row[j] says so of the words of a from i on, and those of b from j on. below is that row for i+1.
	row, below := make([]bool, len(b)+1), make([]bool, len(b)+1)
	for i := len(a); i >= 0; i-- {
		row, below = below, row
		for j := len(b); j >= 0; j-- {
			switch hasA, hasB := i < len(a), j < len(b); {
			case hasA && a[i] == "#" || hasB && b[j] == "#":
				row[j] = hasA && below[j] || hasB && row[j+1]
			case hasA && hasB:
				row[j] = below[j+1] && (a[i] == b[j] || a[i] == "*" || b[j] == "*")
			default:
				row[j] = !hasA && !hasB
			}
		}
	}
	return row[0]
}
