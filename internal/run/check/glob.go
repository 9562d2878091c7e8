package check

import (
	"fmt"
	"path"
	"strings"
)

const special = `*?[\`

// Glob matches ids and check names, in any letter case. The syntax is that of [path.Match], but * and ? also match a
// slash.
type Glob struct{ folded string }

// CompileGlob checks a pattern.
func CompileGlob(pattern string) (Glob, error) {
	g := Glob{fold(pattern)}
	if _, err := path.Match(g.folded, ""); err != nil {
		return Glob{}, fmt.Errorf("%q is not a valid glob", pattern)
	}
	return g, nil
}

// Match reports whether the pattern matches all of a name.
func (g Glob) Match(name string) bool {
	matched, _ := path.Match(g.folded, fold(name))
	return matched
}

// Literal reports whether the pattern has no special characters.
func (g Glob) Literal() bool { return !strings.ContainsAny(g.folded, special) }

// QuoteGlob returns the pattern that matches just this name.
func QuoteGlob(name string) string {
	for _, c := range `\*?[` {
		name = strings.ReplaceAll(name, string(c), `\`+string(c))
	}
	return name
}

// fold hides slashes from path.Match, which unlike a backtracking matcher is never slower than quadratic.
func fold(s string) string { return strings.ReplaceAll(strings.ToLower(s), "/", "\x00") }
