package drivers

import (
	"regexp"
	"strings"
	"sync"

	"github.com/conform/conform/internal/text"
)

// complaints keeps the end of a driver's standard error.
type complaints struct {
	mu   sync.Mutex
	tail []byte
}

func (c *complaints) Write(data []byte) (int, error) {
	const kept = 256 << 10
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tail = append(c.tail, data...)
	c.tail = c.tail[max(0, len(c.tail)-kept):]
	return len(data), nil
}

func (c *complaints) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tail = nil
}

// causeLine matches the line of a Go, JavaScript, Python or Java stack trace that says what went wrong.
var causeLine = regexp.MustCompile(`^(panic: |fatal error: |Exception in |[\w.]*(Error|Exception|error)\b.*: )`)

// lines returns what was kept, and the index of the line most likely to explain why the driver ended.
func (c *complaints) lines() (lines []string, cause int) {
	const longest = 300
	c.mu.Lock()
	defer c.mu.Unlock()
	cause = -1
	for line := range strings.Lines(string(c.tail)) {
		if line = strings.TrimRight(line, " \t\r\n"); line == "" {
			continue
		}
		if causeLine.MatchString(line) {
			cause = len(lines)
		}
		lines = append(lines, text.Line(strings.ReplaceAll(line[:min(len(line), longest)], "\t", "    ")))
	}
	if cause < 0 {
		cause = len(lines) - 1
	}
	return lines, cause
}

// cause ends a sentence with that line.
func (c *complaints) cause() string {
	if lines, cause := c.lines(); cause >= 0 {
		return ": " + strings.TrimSpace(lines[cause])
	}
	return ""
}

// excerpt is the lines around the cause, since some languages print the stack before it and some after.
func (c *complaints) excerpt() string {
	const most, leastBefore = 24, 4
	lines, cause := c.lines()
	end := min(len(lines), max(most, cause-leastBefore+most))
	start := max(0, end-most)
	shown := lines[start:end]
	if start > 0 {
		shown = append([]string{"..."}, shown...)
	}
	if end < len(lines) {
		shown = append(shown, "...")
	}
	return strings.Join(shown, "\n")
}
