// Package client is a frame-level AMQP client that records what it sends and sees.
//
// It does nothing that it is not told to: it answers no close, sends no heartbeat, and checks no rule beyond
// what it takes to decode frames. A [Client] belongs to one session, and so to one goroutine.
package client

import (
	"errors"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/target"
)

// ErrTimeout reports a deadline that passed.
var ErrTimeout = errors.New("nothing came in time")

// Client is all the connections of one case.
type Client struct {
	Session target.Session
	History *history.History
	// OnEvent, if set, is given each Received, Garbage and Lost event in place of the connection's inbox.
	// It runs inside a wait, and may send but not wait.
	OnEvent func(conn *Conn, event history.Event)
	// ExtraEvents and ExtraBytes raise the limits on a flood for a case that asks for much.
	ExtraEvents int
	ExtraBytes  int64

	conns          []*Conn
	sent, received volume
}

// New returns a client that records into h.
func New(session target.Session, h *history.History) *Client {
	return &Client{Session: session, History: h}
}

// Now is the session's time.
func (c *Client) Now() time.Duration { return c.Session.Now() }

// Dial opens a socket and sends nothing.
func (c *Client) Dial(name string) (*Conn, error) {
	conn := &Conn{client: c, Name: name}
	link, err := c.Session.Dial((*receiver)(conn))
	if err != nil {
		return nil, err
	}
	conn.link, conn.ID = link, c.History.AddConn(c.Now(), name)
	c.conns = append(c.conns, conn)
	return conn, nil
}

// Conns lists the sockets in the order dialed, those that have ended too.
func (c *Client) Conns() []*Conn { return c.conns }

// WaitUntil reads all connections until done holds. Its error is [ErrTimeout], or else the session's.
func (c *Client) WaitUntil(deadline time.Duration, done func() bool) error {
	// What was read in time may still be queued at the deadline, but a broker that never stops sending must not hold us.
	const mostLateReads = 1024
	for late := 0; !done(); {
		if c.Now() > deadline {
			late++
		}
		progressed, err := c.Session.Wait(deadline)
		if err != nil {
			return err
		}
		if (!progressed || late > mostLateReads) && !done() {
			return ErrTimeout
		}
	}
	return nil
}

// Sleep lets time pass while reading all connections.
func (c *Client) Sleep(d time.Duration) error {
	if err := c.WaitUntil(c.Now()+d, func() bool { return false }); !errors.Is(err, ErrTimeout) {
		return err
	}
	return nil
}
