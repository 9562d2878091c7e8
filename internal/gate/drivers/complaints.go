package drivers

import (
	"regexp"
	"strings"

	"github.com/conform/conform/internal/text"
)

// complaints keeps the end of a driver's standard error.
type complaints struct{ tail []byte }

func (c *complaints) Write(data []byte) (int, error) {
	const kept = 64 << 10
	c.tail = append(c.tail, data...)
	c.tail = c.tail[max(0, len(c.tail)-kept):]
	return len(data), nil
}

// causeLine matches the line of a Go, JavaScript, Python or Java stack trace that says what went wrong.
var causeLine = regexp.MustCompile(`(?m)^(panic: |fatal error: |Exception in |[\w.]*(Error|Exception|error)\b[^\n]*: ).*$`)

// cause ends a sentence with the line most likely to explain why the driver ended.
func (c *complaints) cause() string {
	const longest = 300
	all := strings.TrimSpace(string(c.tail))
	line := all[strings.LastIndexByte(all, '\n')+1:]
	if causes := causeLine.FindAllString(all, -1); len(causes) > 0 {
		line = strings.TrimSpace(causes[len(causes)-1])
	}
	if line == "" {
		return ""
	}
	return ": " + text.Line(line[:min(len(line), longest)])
}
