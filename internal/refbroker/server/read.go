package server

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"
)

const (
	// A connection's buffer grows from the first size to the second as reads fill it, so idle ones stay small.
	leastReadSize, mostReadSize = 1 << 10, 64 << 10
	// catchUpBytes is more than both socket buffers hold, and bounds the wait for a client that never stops sending.
	catchUpBytes = 16 << 20
	// catchUpWait is how long a read waits for input that may be there.
	catchUpWait = 10 * time.Millisecond
)

var longAgo = time.Unix(1, 0)

// reader is the state of a connection's reading goroutine.
type reader struct {
	*conn
	buffer []byte
}

func (c *conn) read() {
	defer close(c.readerDone)
	r := reader{c, make([]byte, leastReadSize)}
	for r.awaitTurn() {
		_, err := r.readOnce()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = r.catchUp()
		}
		if err != nil {
			break
		}
	}
	c.server.do(c.lose)
	_, _ = io.Copy(io.Discard, c.socket)
}

// awaitTurn waits while reading is paused, and reports whether to read on.
func (r *reader) awaitTurn() bool {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	for r.paused && !r.broken {
		r.releaseWaiters()
		r.resumed.Wait()
	}
	return !r.ended && !r.paused
}

func (r *reader) readOnce() (int, error) {
	n, err := r.socket.Read(r.buffer)
	if n > 0 && !r.server.do(func() { r.receive(r.buffer[:n]) }) {
		return n, errors.New("the broker panicked")
	}
	if n == len(r.buffer) && n < mostReadSize {
		r.buffer = make([]byte, 4*n)
	}
	return n, err
}

func (c *conn) receive(data []byte) {
	if c.heard = true; !c.ended {
		c.observeBytes(c.wiretap.sent, data)
		c.link.Receive(data)
	}
}

// catchUp handles all input that has arrived, and then releases those who waited for that.
func (r *reader) catchUp() error {
	var served int
	r.server.locked(func() { served = len(r.waiters) })
	for budget := catchUpBytes; budget > 0; {
		waiting, known := hasInput(beneathTLS(r.socket))
		// With a deadline in the past, a read still gives what TLS has buffered.
		deadline := longAgo
		if waiting || !known {
			deadline = time.Now().Add(catchUpWait)
		}
		if !r.setDeadline(deadline) {
			break
		}
		n, err := r.readOnce()
		timedOut := errors.Is(err, os.ErrDeadlineExceeded)
		if err != nil && !timedOut {
			return err
		}
		if budget -= n; timedOut && !waiting {
			break
		}
	}
	r.server.locked(func() { r.finishCatchUp(served) })
	return nil
}

// setDeadline reports false if the connection is not to be read now.
func (r *reader) setDeadline(deadline time.Time) bool {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	return !r.ended && !r.paused && r.socket.SetReadDeadline(deadline) == nil
}

// finishCatchUp releases the first waiters. Any that came later get a round of their own.
func (c *conn) finishCatchUp(served int) {
	if c.ended {
		return
	}
	later := c.waiters[served:]
	c.waiters = c.waiters[:served]
	c.releaseWaiters()
	deadline := time.Time{}
	if c.waiters = later; len(later) > 0 {
		deadline = longAgo
	}
	_ = c.socket.SetReadDeadline(deadline)
}

func (c *conn) releaseWaiters() {
	for _, waiter := range c.waiters {
		waiter.Done()
	}
	c.waiters = nil
}

// control is do for a call from outside, which must come after all that clients have sent before it.
// A connection that the broker does not read, as during an alarm, is not waited for.
func (s *Server) control(work func()) {
	var caughtUp sync.WaitGroup
	s.locked(func() {
		for c := range s.conns {
			// A deadline in the past interrupts the reader.
			if c.heard && !c.ended && !c.paused && c.socket.SetReadDeadline(longAgo) == nil {
				caughtUp.Add(1)
				c.waiters = append(c.waiters, &caughtUp)
			}
		}
	})
	caughtUp.Wait()
	s.do(work)
}
