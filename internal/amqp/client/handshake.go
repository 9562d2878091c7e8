package client

import (
	"cmp"
	"fmt"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target"
)

// Options adjust a handshake. The zero value takes the broker's limits, with heartbeats off.
type Options struct {
	// FrameMax and ChannelMax are sent as they are, unless 0.
	FrameMax   uint32
	ChannelMax uint16
	Heartbeat  uint16
	// Properties replace the default client properties, which announce every capability.
	Properties wire.Table
	// Login replaces the session's.
	Login *target.Login
}

var defaultProperties = wire.NewTable("product", "conform", "capabilities", wire.NewTable(
	"authentication_failure_close", true, "basic.nack", true, "connection.blocked", true,
	"consumer_cancel_notify", true, "exchange_exchange_bindings", true, "publisher_confirms", true,
))

// UnexpectedError reports a command other than the one awaited, which is often a close.
type UnexpectedError struct {
	Want wire.MethodID
	Got  history.Event
}

func (e *UnexpectedError) Error() string {
	return fmt.Sprintf("wanted %s, got %s", e.Want, e.Got.Command)
}

// Connect dials and does the handshake. If only the handshake fails, the connection is returned as well.
func (c *Client) Connect(name string, options Options, deadline time.Duration) (*Conn, error) {
	conn, err := c.Dial(name)
	if err != nil {
		return nil, err
	}
	return conn, conn.Handshake(options, deadline)
}

// Handshake goes from the protocol header to connection.open-ok.
func (c *Conn) Handshake(options Options, deadline time.Duration) (err error) {
	c.handshaking = true
	defer c.endHandshake()
	login := c.client.Session.Login()
	if options.Login != nil {
		login = *options.Login
	}
	if options.Properties == nil {
		options.Properties = defaultProperties
	}

	c.SendRaw([]byte(wire.ProtocolHeader), "protocol header")
	if c.Start, err = Await[*wire.ConnectionStart](c, 0, deadline); err != nil {
		return err
	}
	if c.Tune, err = Call[*wire.ConnectionTune](c, 0, StartOk(login, options.Properties), deadline); err != nil {
		return err
	}
	c.Tuned = &wire.ConnectionTuneOk{
		ChannelMax: cmp.Or(options.ChannelMax, c.Tune.ChannelMax),
		FrameMax:   cmp.Or(options.FrameMax, c.Tune.FrameMax),
		Heartbeat:  cmp.Or(options.Heartbeat, login.Heartbeat),
	}
	c.FrameMax = int(min(c.Tuned.FrameMax, wire.MaxPayload))
	if err = c.Send(0, c.Tuned); err != nil {
		return err
	}
	_, err = Call[*wire.ConnectionOpenOk](c, 0, &wire.ConnectionOpen{VirtualHost: login.Vhost}, deadline)
	return err
}

// endHandshake passes on whatever came right behind open-ok.
func (c *Conn) endHandshake() {
	c.handshaking = false
	if c.client.OnEvent != nil {
		for _, event := range c.inbox {
			c.client.OnEvent(c, event)
		}
		c.inbox = nil
	}
}

// StartOk builds the start-ok for a login.
func StartOk(login target.Login, properties wire.Table) *wire.ConnectionStartOk {
	startOk := &wire.ConnectionStartOk{ClientProperties: properties, Mechanism: cmp.Or(login.Mechanism, "PLAIN"), Locale: "en_US"}
	switch startOk.Mechanism {
	case "PLAIN":
		startOk.Response = "\x00" + login.User + "\x00" + login.Password
	case "AMQPLAIN":
		// A table of two strings always encodes. It goes without its length.
		table, _ := wire.AppendTable(nil, wire.NewTable("LOGIN", login.User, "PASSWORD", login.Password))
		startOk.Response = string(table[4:])
	}
	return startOk
}

// Goodbye builds the close of a connection that is no part of a case. It has a text, since some brokers ignore one without.
func Goodbye() *wire.ConnectionClose {
	return &wire.ConnectionClose{ReplyCode: wire.ReplySuccess, ReplyText: "Goodbye"}
}

// Await takes the next command on the channel or on channel 0. Unless that is an M, it gives an [*UnexpectedError].
func Await[M wire.Method](c *Conn, channel uint16, deadline time.Duration) (M, error) {
	var none M
	event, err := c.Next(deadline, channel, 0)
	if err != nil {
		return none, fmt.Errorf("waiting for %s: %w", none.ID(), err)
	}
	if method, ok := event.Method.(M); ok && event.Channel == channel {
		return method, nil
	}
	return none, &UnexpectedError{Want: none.ID(), Got: event}
}

// Call sends a request and then does [Await].
func Call[M wire.Method](c *Conn, channel uint16, request wire.Method, deadline time.Duration) (M, error) {
	if err := c.Send(channel, request); err != nil {
		var none M
		return none, err
	}
	return Await[M](c, channel, deadline)
}
