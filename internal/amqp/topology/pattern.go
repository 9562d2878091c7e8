package topology

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
)

// Pattern is the regular expression of a policy or permission. It matches anywhere in a name unless anchored.
//
// RabbitMQ's patterns are PCRE. These have Go's syntax, plus the extension that is common in practice: lookaheads and
// lookbehinds, as in `^(?!amq\.).*`. Unlike a backtracking engine, it takes no pattern long to match a name.
type Pattern struct {
	// Exactly one of these is set.
	plain  *regexp.Regexp
	around *program
	start  string
}

// compiled has recent short patterns by their source, since a simulation meets the same few in every case.
var compiled = struct {
	sync.Mutex
	bySource map[string]*Pattern
}{bySource: map[string]*Pattern{}}

// CompilePattern parses a pattern.
func CompilePattern(source string) (*Pattern, error) {
	const mostKept, longestKept = 512, 128
	compiled.Lock()
	p := compiled.bySource[source]
	compiled.Unlock()
	if p != nil {
		return p, nil
	}
	p, err := compilePattern(source)
	if err == nil && len(source) <= longestKept {
		compiled.Lock()
		defer compiled.Unlock()
		if len(compiled.bySource) >= mostKept {
			clear(compiled.bySource)
		}
		compiled.bySource[source] = p
	}
	return p, err
}

func compilePattern(source string) (*Pattern, error) {
	marked := markLookarounds(source)
	tree, err := syntax.Parse(marked, syntax.Perl)
	if bad, ok := errors.AsType[*syntax.Error](err); ok && marked != source {
		bad.Expr = source
	}
	if err != nil {
		return nil, err
	}
	p := &Pattern{start: literalStart(tree)}
	if marked == source {
		p.plain, err = regexp.Compile(source)
	} else {
		p.around, err = compileProgram(tree)
	}
	return p, err
}

// Malformed reports whether PCRE too would refuse a pattern for which [CompilePattern] gave this error.
func Malformed(source string, err error) bool {
	bad, ok := errors.AsType[*syntax.Error](err)
	return ok && !strings.Contains(source, "(*") && slices.Contains([]syntax.ErrorCode{
		syntax.ErrMissingParen, syntax.ErrUnexpectedParen, syntax.ErrMissingBracket, syntax.ErrMissingRepeatArgument, syntax.ErrTrailingBackslash,
	}, bad.Code)
}

// Start is a text with which every matching name begins. It may be empty.
func (p *Pattern) Start() string { return p.start }

func literalStart(tree *syntax.Regexp) string {
	if parts := tree.Sub; tree.Op == syntax.OpConcat && parts[0].Op == syntax.OpBeginText && parts[1].Op == syntax.OpLiteral && parts[1].Flags&syntax.FoldCase == 0 {
		return string(parts[1].Rune)
	}
	return ""
}

// MatchString reports whether the pattern picks the name.
func (p *Pattern) MatchString(name string) bool {
	if p.plain != nil {
		return p.plain.MatchString(name)
	}
	m := match{name: []rune(name), known: map[place]bool{}}
	return m.reaches(p.around, 0, len(m.name), -1)
}

// Go's parser has no lookarounds, so each is given to it as a group with one of these names and a number.
var lookaroundNames = map[string]string{"(?=": "ahead_", "(?!": "ahead_not_", "(?<=": "behind_", "(?<!": "behind_not_"}

const lookaroundMark = "look_"

// lookaroundOpening also matches quoted text, escapes and classes, so that it finds no opening inside those.
var lookaroundOpening = regexp.MustCompile(`(?s)\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\\.|\[:\^?\w+:\]|[^\]])*\]|\(\?<?[=!]`)

func markLookarounds(source string) string {
	if !strings.Contains(source, "(?") {
		return source
	}
	count := 0
	return lookaroundOpening.ReplaceAllStringFunc(source, func(found string) string {
		if name := lookaroundNames[found]; name != "" {
			count++
			return fmt.Sprintf("(?P<%s%s%d>", lookaroundMark, name, count)
		}
		return found
	})
}

// program is an expression in which an empty group stands for each lookaround.
type program struct {
	*syntax.Prog
	// lookarounds are found by the argument of the instruction that opens their group.
	lookarounds     map[uint32]*program
	behind, negated bool
}

func compileProgram(tree *syntax.Regexp) (*program, error) {
	p := &program{lookarounds: map[uint32]*program{}}
	err := p.takeLookarounds(tree)
	if err == nil {
		p.Prog, err = syntax.Compile(tree.Simplify())
	}
	return p, err
}

func (p *program) takeLookarounds(tree *syntax.Regexp) error {
	if kind, is := strings.CutPrefix(tree.Name, lookaroundMark); is {
		inner, err := compileProgram(tree.Sub[0])
		inner.behind, inner.negated = strings.HasPrefix(kind, "behind"), strings.Contains(kind, "_not_")
		p.lookarounds[uint32(2*tree.Cap)], tree.Sub[0] = inner, &syntax.Regexp{Op: syntax.OpEmptyMatch}
		return err
	}
	for _, part := range tree.Sub {
		if err := p.takeLookarounds(part); err != nil {
			return err
		}
	}
	return nil
}

// match is one name being matched. It works out each lookaround once for each place.
type match struct {
	name  []rune
	known map[place]bool
}

type place struct {
	lookaround *program
	at         int
}

// reaches reports whether the program matches from somewhere between first and last, up to end unless that is -1.
func (m *match) reaches(p *program, first, last, end int) bool {
	var threads []uint32
	for at, visited := first, make([]bool, len(p.Inst)); at <= len(m.name) && (at <= last || len(threads) > 0); at++ {
		if clear(visited); at <= last {
			threads = append(threads, uint32(p.Start))
		}
		var next []uint32
		for i := 0; i < len(threads); i++ {
			if visited[threads[i]] {
				continue
			}
			visited[threads[i]] = true
			switch inst := &p.Inst[threads[i]]; inst.Op {
			case syntax.InstFail:
			case syntax.InstMatch:
				if end < 0 || at == end {
					return true
				}
			case syntax.InstAlt, syntax.InstAltMatch:
				threads = append(threads, inst.Out, inst.Arg)
			case syntax.InstNop, syntax.InstCapture, syntax.InstEmptyWidth:
				if m.passes(p, inst, at) {
					threads = append(threads, inst.Out)
				}
			default:
				if at < len(m.name) && inst.MatchRune(m.name[at]) {
					next = append(next, inst.Out)
				}
			}
		}
		threads = next
	}
	return false
}

// passes judges an instruction that takes no character.
func (m *match) passes(p *program, inst *syntax.Inst, at int) bool {
	if inst.Op == syntax.InstEmptyWidth {
		return inst.MatchEmptyWidth(m.character(at-1), m.character(at))
	}
	inner := p.lookarounds[inst.Arg]
	if inst.Op != syntax.InstCapture || inner == nil {
		return true
	}
	found, known := m.known[place{inner, at}]
	if !known {
		if inner.behind {
			found = m.reaches(inner, 0, at, at)
		} else {
			found = m.reaches(inner, at, at, -1)
		}
		m.known[place{inner, at}] = found
	}
	return found != inner.negated
}

func (m *match) character(at int) rune {
	if at < 0 || at >= len(m.name) {
		return -1
	}
	return m.name[at]
}
