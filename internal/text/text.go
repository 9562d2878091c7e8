// Package text reads the files that people hand to conform, writes the ones that they keep, and keeps the words of
// users and peers inert wherever they are shown.
package text

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// Line escapes, as Go would, whatever is not printable: control characters, line breaks, direction
// overrides and invalid UTF-8. The result is one line that is safe in a terminal and valid in XML.
func Line(s string) string {
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if strconv.IsPrint(r) && (r != utf8.RuneError || size > 1) {
			out.WriteString(s[:size])
		} else {
			quoted := strconv.Quote(s[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return out.String()
}

// Block is [Line] for text whose line breaks are meant.
func Block(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = Line(line)
	}
	return strings.Join(lines, "\n")
}

// Suggest ends an error about an unknown word: it gives `; did you mean "x"?` if a choice is near,
// and otherwise lists the choices, if they are few.
func Suggest(word string, choices []string) string {
	const longestWord, mostListed = 100, 40
	word = strings.ToLower(word[:min(len(word), longestWord)])
	nearest, least := "", len(word)/3+2
	for _, choice := range choices {
		if distance := levenshtein.ComputeDistance(word, strings.ToLower(choice)); distance < least {
			nearest, least = choice, distance
		}
	}
	switch {
	case nearest != "":
		return "; did you mean " + strconv.Quote(nearest) + "?"
	case len(choices) > 0 && len(choices) <= mostListed:
		return "; choose from " + Line(strings.Join(choices, ", "))
	}
	return ""
}
