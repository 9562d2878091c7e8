package topology

import (
	"regexp"
	"strings"
)

// Pattern is the regular expression of a policy or permission. It matches anywhere in a name unless anchored.
//
// RabbitMQ's patterns are PCRE. These have Go's syntax, plus the one extension that is common in practice: lookaheads
// straight after a leading ^, as in `^(?!amq\.).*`. Matching stays linear in the length of the name.
type Pattern struct {
	required, forbidden []*regexp.Regexp
}

// CompilePattern parses a pattern.
func CompilePattern(source string) (*Pattern, error) {
	var pattern Pattern
	rest, anchored := strings.CutPrefix(source, "^")
	if !anchored || !startsWithLookahead(rest) || indexOutsideGroups(rest, '|') >= 0 {
		return &pattern, addExpression(&pattern.required, source)
	}
	for startsWithLookahead(rest) {
		list, inner := &pattern.required, rest[len("(?!"):]
		if rest[2] == '!' {
			list = &pattern.forbidden
		}
		end := indexOutsideGroups(inner, ')')
		if end < 0 {
			break
		}
		if err := addExpression(list, "^(?:"+inner[:end]+")"); err != nil {
			return nil, err
		}
		rest = inner[end+1:]
	}
	return &pattern, addExpression(&pattern.required, "^(?:"+rest+")")
}

// MatchString reports whether the pattern picks the name.
func (p *Pattern) MatchString(name string) bool {
	for _, expression := range p.forbidden {
		if expression.MatchString(name) {
			return false
		}
	}
	for _, expression := range p.required {
		if !expression.MatchString(name) {
			return false
		}
	}
	return true
}

func addExpression(list *[]*regexp.Regexp, source string) error {
	expression, err := regexp.Compile(source)
	if err == nil {
		*list = append(*list, expression)
	}
	return err
}

func startsWithLookahead(s string) bool {
	return strings.HasPrefix(s, "(?!") || strings.HasPrefix(s, "(?=")
}

// indexOutsideGroups finds the first such character that is neither escaped nor inside brackets, or gives -1.
func indexOutsideGroups(s string, wanted byte) int {
	depth, inClass := 0, false
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\':
			i++
		case inClass:
			inClass = c != ']'
		case c == wanted && depth == 0:
			return i
		case c == '[':
			inClass = true
		case c == '(':
			depth++
		case c == ')':
			depth--
		}
	}
	return -1
}
