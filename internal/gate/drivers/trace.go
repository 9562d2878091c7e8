package drivers

import (
	"bytes"
	"fmt"
	"io"
	"sync"

	"github.com/conform/conform/internal/text"
)

// Trace shows the lines that pass between the gate and its drivers. A nil Trace shows nothing.
type Trace struct {
	To io.Writer
	mu sync.Mutex
}

// The marks for a line to a driver, from it, and from its standard error, and for a remark of the gate's.
const (
	toDriver   = ">"
	fromDriver = "<"
	complaint  = "!"
	remark     = "#"
)

func (t *Trace) show(mark string, lines []byte) {
	if t == nil {
		return
	}
	const longest = 2000
	t.mu.Lock()
	defer t.mu.Unlock()
	for line := range bytes.Lines(lines) {
		line, rest := bytes.TrimRight(line, "\r\n"), ""
		if len(line) > longest {
			line, rest = line[:longest], fmt.Sprintf("... (%d bytes)", len(line))
		}
		_, _ = fmt.Fprintf(t.To, "%s %s%s\n", mark, text.Line(string(line)), rest) // a trace that cannot be shown must not end the run
	}
}

// Write takes a driver's standard error.
func (t *Trace) Write(data []byte) (int, error) {
	t.show(complaint, data)
	return len(data), nil
}
