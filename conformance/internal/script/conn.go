package script

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

// Conn is a connection whose failures end the case.
type Conn struct {
	*client.Conn
	t        *T
	options  client.Options
	channels []*Channel
	last     uint16
	// ended says that the case has seen the connection end, or ended it.
	ended bool
}

// Dial opens a socket and sends nothing.
func (t *T) Dial() *Conn {
	socket, err := t.client.Dial(fmt.Sprintf("client%d", len(t.conns)+1))
	if err != nil {
		t.failWaiting("connect", "a socket", err)
	}
	// Channel numbers start at 2, since a broker that works on the first channel alone is a common kind of bug.
	conn := &Conn{Conn: socket, t: t, last: 1}
	if t.fromFirstChannel {
		conn.last = 0
	}
	t.conns = append(t.conns, conn)
	return conn
}

// Connect opens a connection.
func (t *T) Connect() *Conn { return t.ConnectWith(client.Options{}) }

// ConnectWith opens a connection with an adjusted handshake.
func (t *T) ConnectWith(options client.Options) *Conn {
	conn := t.Dial()
	conn.options = options
	if err := conn.Handshake(options, t.deadline()); err != nil {
		t.sent = words("the handshake")
		t.failWaiting("connect", "connection.open-ok", err)
	}
	return conn
}

// Channel opens a channel on a new connection.
func (t *T) Channel() *Channel { return t.Connect().Channel() }

// Channel opens a channel under a number not used before.
func (c *Conn) Channel() *Channel {
	c.last++
	return c.Open(c.last)
}

// Open opens the channel with this number.
func (c *Conn) Open(number uint16) *Channel {
	ch := c.On(number)
	ch.open()
	return ch
}

// On addresses a channel number without opening it. Number 0 is the connection's own.
func (c *Conn) On(number uint16) *Channel { return &Channel{Number: number, t: c.t, conn: c} }

// Raw writes any bytes. The description stands for them in reports.
func (c *Conn) Raw(data []byte, description string) {
	c.t.sent = words(description)
	c.SendRaw(data, description)
}

// Goodbye closes the connection with the closing handshake.
func (c *Conn) Goodbye() {
	c.On(0).Call(&wire.ConnectionClose{ReplyCode: wire.ReplySuccess})
	c.ended = true
	c.Close()
}

// Drop resets the socket, as a client that crashed would.
func (c *Conn) Drop() {
	c.t.sent, c.ended = words("a reset of the socket"), true
	c.Reset()
}

// Abandon exempts the connection from the final look for stray commands.
func (c *Conn) Abandon() { c.ended = true }

// Fails expects the connection to end with RabbitMQ's answer, or unless the run is strict with one of the others.
func (c *Conn) Fails(answer Answer, tolerated ...Answer) {
	c.On(0).judge(nil, c.t.allowed(answer, tolerated))
}

// Ends expects a connection error or a hang-up, at every level. It is for input that RabbitMQ has no answer to.
func (c *Conn) Ends() { c.On(0).judge(nil, []Answer{ConnectionException, Hangup}) }

// AwaitHeartbeat returns once another heartbeat has come.
func (c *Conn) AwaitHeartbeat() {
	before := c.Heartbeats
	err := c.t.client.WaitUntil(c.t.deadline(), func() bool { return c.Heartbeats > before || c.Err() != nil })
	if c.Heartbeats == before {
		c.t.failWaiting("heartbeat", "a heartbeat", errors.Join(err, c.Err()))
	}
	c.t.seen = history.Event{At: c.t.client.Now(), Kind: history.Received, Command: wire.Command{Method: &wire.Heartbeat{}}}
}

// HasUnread reports whether such a method has come and waits to be taken.
func (c *Conn) HasUnread(id wire.MethodID) bool {
	return slices.ContainsFunc(c.Unread(), func(event history.Event) bool { return event.Method.ID() == id })
}

// next takes the oldest command that matches. A timeout says how long it waited.
func (c *Conn) next(deadline time.Duration, match func(wire.Command) bool) (history.Event, error) {
	began := c.t.client.Now()
	event, err := c.NextMatching(deadline, match)
	switch {
	case err == nil:
		c.t.seen = event
	case errors.Is(err, client.ErrTimeout):
		err = fmt.Errorf("%w (%v)", err, max(0, deadline-began).Round(100*time.Millisecond))
	}
	return event, err
}

func (c *Conn) nothingUnread(on func(channel uint16) bool) {
	for _, event := range c.Unread() {
		if on(event.Channel) {
			c.t.seen = event
			c.t.fail("nothing-more", "nothing more", event.Command.String())
		}
	}
}
