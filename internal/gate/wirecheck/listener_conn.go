package wirecheck

import (
	"bytes"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

// A finding comes with this many of its connection's last commands, and this much of each body.
const keptCommands, keptBodyBytes = 40, 256

// conn shows the judge each write before the client can see it, and each read before the server can.
type conn struct {
	net.Conn
	listener *Listener
	name     string

	// mu is taken before the listener's.
	mu             sync.Mutex
	judge          *Judge
	reading, ended bool
	recent         []history.Event
}

func (c *conn) now() time.Duration { return time.Since(c.listener.start) }

// judging runs work under the lock, unless the connection has ended.
func (c *conn) judging(work func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.ended {
		if !c.reading {
			c.judge.Deaf(c.now())
		}
		work()
	}
}

func (c *conn) Read(buffer []byte) (int, error) {
	c.judging(func() { c.reading = true })
	n, err := c.Conn.Read(buffer)
	c.judging(func() {
		if c.reading = false; n > 0 {
			c.judge.FromClient(c.now(), buffer[:n])
		}
	})
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		c.end(true)
	}
	return n, err
}

func (c *conn) Write(data []byte) (int, error) {
	c.judging(func() { c.judge.FromServer(c.now(), data) })
	return c.Conn.Write(data)
}

// CloseWrite is how the server ends a socket in order.
func (c *conn) CloseWrite() error {
	c.end(false)
	return c.Conn.(*net.TCPConn).CloseWrite()
}

// SetLinger is how the server turns a close into a reset.
func (c *conn) SetLinger(seconds int) error { return c.Conn.(*net.TCPConn).SetLinger(seconds) }

func (c *conn) Close() error {
	c.end(false)
	return c.Conn.Close()
}

func (c *conn) end(byClient bool) {
	c.judging(func() {
		c.ended = true
		c.judge.Ended(c.now(), byClient)
		l := c.listener
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.open, c)
		l.frames += c.judge.Frames()
	})
}

// ClientSent is for the wire judge.
func (c *conn) ClientSent(command wire.Command) { c.remember(history.Sent, command) }

// ServerSent is for the wire judge.
func (c *conn) ServerSent(command wire.Command) { c.remember(history.Received, command) }

// Found is for the wire judge.
func (c *conn) Found(finding Finding) { c.listener.record(c, finding) }

func (c *conn) remember(kind history.Kind, command wire.Command) {
	command.Method = wire.Redacted(command.Method)
	if content := command.Content; content != nil && len(content.Body) > keptBodyBytes {
		command.Content = &wire.Content{Properties: content.Properties, Body: append(bytes.Clone(content.Body[:keptBodyBytes]), "..."...)}
	}
	c.recent = append(c.recent[max(0, len(c.recent)+1-keptCommands):], history.Event{At: c.now(), Kind: kind, Conn: 1, Command: command})
}

func (c *conn) recentHistory() *history.History {
	recent, began := new(history.History), c.now()
	if len(c.recent) > 0 {
		began = c.recent[0].At
	}
	recent.AddConn(began, c.name)
	for _, event := range c.recent {
		recent.Add(event)
	}
	return recent
}
