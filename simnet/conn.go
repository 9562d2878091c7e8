package simnet

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"time"
)

// readAhead is how much a connection takes off its link before anyone reads it.
const readAhead = 64 << 10

// Conn makes e a [net.Conn], and becomes its handler. Write blocks while the link's buffer is full.
// Unlike the rest of the network's methods it is called outside [Driver.Do].
func (d *Driver) Conn(e *End) net.Conn {
	c := &conn{
		driver: d, end: e, local: address(e.String()), remote: address(e.peer.String()),
		writing: make(chan struct{}, 1),
	}
	d.Do(func() { e.Handle(c) })
	return c
}

type address string

func (address) Network() string  { return "simnet" }
func (a address) String() string { return string(a) }

// conn only notes what its goroutines ask for; the driver passes that on to the link between events.
// It waits on channels alone, since a synctest bubble does not count a wait for a mutex as idle.
// The driver's mutex guards it.
type conn struct {
	driver        *Driver
	end           *End
	local, remote address
	writing       chan struct{} // held for the whole of a Write, so that writes do not interleave
	changed       chan struct{} // closed when a waiter should look again; nil without waiters

	inbox, outbox bytes.Buffer
	ended         error
	closed        bool
	touched       bool

	readDeadline, writeDeadline time.Time
}

func (c *conn) LocalAddr() net.Addr  { return c.local }
func (c *conn) RemoteAddr() net.Addr { return c.remote }

func (c *conn) Read(p []byte) (int, error) {
	c.driver.mu.Lock()
	defer c.driver.mu.Unlock()
	err := c.await(&c.readDeadline, func() bool { return c.inbox.Len() > 0 || c.ended != nil || len(p) == 0 })
	switch {
	case err != nil:
		return 0, c.failure("read", err)
	case c.inbox.Len() > 0 || len(p) == 0:
		if c.end.paused {
			c.touch()
		}
		return c.inbox.Read(p)
	case errors.Is(c.ended, io.EOF):
		return 0, io.EOF
	default:
		return 0, c.failure("read", c.ended)
	}
}

func (c *conn) Write(p []byte) (written int, err error) {
	c.writing <- struct{}{}
	defer func() { <-c.writing }()
	c.driver.mu.Lock()
	defer c.driver.mu.Unlock()
	for {
		err := c.await(&c.writeDeadline, func() bool { return c.unsent() <= 0 || c.end.state != open })
		if err == nil && c.end.state != open {
			err = syscall.EPIPE
		}
		if err != nil {
			return written, c.failure("write", err)
		}
		// One byte more than fits makes a backlog, so that Drained says when to go on.
		n, _ := c.outbox.Write(p[written:min(len(p), written-c.unsent()+1)])
		c.touch()
		if written += n; written == len(p) {
			return written, nil
		}
	}
}

// unsent is the number of bytes written that the link has no room for; below zero it is the room.
func (c *conn) unsent() int { return c.outbox.Len() - c.end.out.room() }

func (c *conn) Close() error {
	return c.update("close", func() {
		c.closed = true
		c.touch()
	})
}

func (c *conn) SetDeadline(t time.Time) error {
	return c.update("set", func() { c.readDeadline, c.writeDeadline = t, t })
}

func (c *conn) SetReadDeadline(t time.Time) error {
	return c.update("set", func() { c.readDeadline = t })
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	return c.update("set", func() { c.writeDeadline = t })
}

func (c *conn) update(op string, change func()) error {
	c.driver.mu.Lock()
	defer c.driver.mu.Unlock()
	if c.closed {
		return c.failure(op, net.ErrClosed)
	}
	change()
	c.notify()
	return nil
}

func (c *conn) failure(op string, err error) error {
	return &net.OpError{Op: op, Net: c.local.Network(), Source: c.local, Addr: c.remote, Err: err}
}

// await returns once done holds. It lets go of the driver's mutex while it waits.
func (c *conn) await(deadline *time.Time, done func() bool) error {
	for running := true; ; running = c.sleep(*deadline) {
		switch {
		case c.closed || !running:
			return net.ErrClosed
		case !deadline.IsZero() && !time.Now().Before(*deadline):
			return os.ErrDeadlineExceeded
		case done():
			return nil
		}
	}
}

// sleep waits for a change or the deadline, and reports whether the driver is still running.
func (c *conn) sleep(deadline time.Time) bool {
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	changed := c.changed
	c.driver.mu.Unlock()
	defer c.driver.mu.Lock()
	var expired <-chan time.Time
	if !deadline.IsZero() {
		timer := time.NewTimer(time.Until(deadline))
		defer timer.Stop()
		expired = timer.C
	}
	select {
	case <-changed:
	case <-expired:
	case <-c.driver.stop:
		return false
	}
	return true
}

func (c *conn) notify() {
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}

func (c *conn) touch() {
	if !c.touched {
		c.touched = true
		c.driver.touched = append(c.driver.touched, c)
		signal(c.driver.wake)
	}
}

func (c *conn) flush() {
	c.touched = false
	if c.outbox.Len() > 0 {
		if c.driver.Arrange != nil {
			c.driver.Arrange(c.outbox.Bytes())
		}
		// Like a kernel, this has accepted the bytes already; the next Write reports a dead link.
		_, _ = c.end.Write(c.outbox.Bytes())
		c.outbox.Reset()
		if c.end.Backlog() == 0 {
			c.Drained()
		}
	}
	switch {
	case c.closed && c.inbox.Len() > 0:
		c.end.Reset()
	case c.closed:
		c.end.Close()
	case c.end.paused && c.inbox.Len() < readAhead:
		c.end.ResumeReading()
	}
}

func (c *conn) Receive(data []byte) {
	if c.inbox.Write(data); c.inbox.Len() >= readAhead {
		c.end.PauseReading()
	}
	c.notify()
}

func (c *conn) Drained() { c.notify() }

func (c *conn) Ended(err error) {
	c.ended = err
	c.notify()
}
