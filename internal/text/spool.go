package text

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	// spoolSize is how many bytes wait for a slow reader.
	spoolSize = 4 << 20
	// spoolChunk is about how much is written at once. Close takes each such write as a sign that somebody reads.
	spoolChunk = 4 << 10
	// At the end, a reader has spoolPatience for each chunk, and spoolDeadline for all.
	spoolPatience, spoolDeadline = 500 * time.Millisecond, 3 * time.Second
)

// Spool passes lines on to a writer that may block, such as a pipe that nobody reads, and never blocks itself. When too
// many wait, it leaves out the oldest and says so in their place. It is safe for concurrent use.
type Spool struct {
	out io.Writer
	// wrote gets a signal after each write.
	wrote chan struct{}

	mu      sync.Mutex
	waiting []byte
	leftOut int
	writing bool
}

// NewSpool returns a spool to out. End it with [Spool.Close].
func NewSpool(out io.Writer) *Spool { return &Spool{out: out, wrote: make(chan struct{}, 1)} }

func (s *Spool) Write(lines []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting) > spoolSize {
		s.leftOut += bytes.Count(s.take(spoolSize/2), []byte("\n"))
	}
	if s.waiting = append(s.waiting, lines...); !s.writing {
		s.writing = true
		go s.drain()
	}
	return len(lines), nil
}

// take removes so many bytes, and the rest of their last line.
func (s *Spool) take(size int) (lines []byte) {
	end := len(s.waiting)
	if size < end {
		if rest := bytes.IndexByte(s.waiting[size:], '\n'); rest >= 0 {
			end = size + rest + 1
		}
	}
	lines, s.waiting = s.waiting[:end:end], s.waiting[end:]
	return lines
}

func (s *Spool) drain() {
	for more := true; more; {
		var lines []byte
		if lines, more = s.next(); more {
			// Output that has ended, as a closed pipe has, is no reason to stop the work that it tells of.
			_, _ = s.out.Write(lines)
		}
		select {
		case s.wrote <- struct{}{}:
		default:
		}
	}
}

func (s *Spool) next() (lines []byte, more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.leftOut > 0 {
		lines, s.leftOut = fmt.Appendf(nil, "(%d lines are left out here, as they were not read in time)\n", s.leftOut), 0
	} else {
		lines = s.take(spoolChunk)
	}
	s.writing = len(lines) > 0
	return lines, s.writing
}

// Close waits for the lines to be written, but not for long, and only while somebody reads them.
func (s *Spool) Close() {
	deadline := time.After(spoolDeadline)
	for s.busy() {
		select {
		case <-s.wrote:
		case <-time.After(spoolPatience):
			return
		case <-deadline:
			return
		}
	}
}

func (s *Spool) busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writing
}
