package broker

import (
	"cmp"
	"encoding/binary"
	"math"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

// Clients switch features on by this product name. The property "profile" tells the broker from the real one.
const product = "RabbitMQ"

var capabilities = wire.NewTable(
	"publisher_confirms", true, "exchange_exchange_bindings", true, "basic.nack", true, "consumer_cancel_notify", true,
	"connection.blocked", true, "consumer_priorities", true, "authentication_failure_close", true,
	"per_consumer_qos", true, "direct_reply_to", true,
)

// greet answers the protocol header.
func (c *Conn) greet(header string) {
	// Clients of 0-9 send this, and can speak 0-9-1.
	const olderHeader = "AMQP\x01\x01\x00\x09"
	p := c.broker.profile
	if header != wire.ProtocolHeader && header != olderHeader {
		reply := p.ForeignHeaderReply
		if strings.HasPrefix(header, "AMQP\x00\x00") && header[6] >= 9 {
			reply = wire.ProtocolHeader
		}
		c.out = append(c.buffer(), reply...)
		c.hangUp()
		return
	}
	mechanisms := "PLAIN AMQPLAIN"
	if p.AnonymousLogin {
		mechanisms += " ANONYMOUS"
	}
	c.state = starting
	c.send(0, &wire.ConnectionStart{VersionMinor: 9, Mechanisms: mechanisms, Locales: "en_US", ServerProperties: wire.Table{
		{Key: "capabilities", Value: capabilities}, {Key: "cluster_name", Value: c.broker.ClusterName()},
		{Key: "copyright", Value: "The conform authors"},
		{Key: "information", Value: "The reference broker of conform, not RabbitMQ itself. It keeps its data in memory."},
		{Key: "platform", Value: "Go"}, {Key: "product", Value: product}, {Key: "profile", Value: p.Name},
		{Key: "version", Value: p.Release.String()},
	}})
}

// handleMethod handles a method on channel 0.
func (c *Conn) handleMethod(id wire.MethodID, payload []byte) {
	method := c.parse(id, payload, nil)
	var why *refusal
	switch {
	case method == nil:
	case c.state == starting && id == wire.IDConnectionStartOk:
		c.logIn(method.(*wire.ConnectionStartOk))
	case c.state == tuning && id == wire.IDConnectionTuneOk:
		c.tune(method.(*wire.ConnectionTuneOk))
	case c.state == opening && id == wire.IDConnectionOpen:
		why = c.open(method.(*wire.ConnectionOpen).VirtualHost)
	case c.state == running && id == wire.IDConnectionUpdateSecret:
		c.send(0, &wire.ConnectionUpdateSecretOk{})
	case c.state == running && id == wire.IDConnectionClose:
		c.noteEnd(history.ClientClosedConnection)
		c.beginClosing()
		c.send(0, &wire.ConnectionCloseOk{})
	case c.state == closed && id == wire.IDConnectionClose:
		c.send(0, &wire.ConnectionCloseOk{})
	case c.state == closed && id == wire.IDConnectionCloseOk:
		c.hangUp()
	case c.state != closed:
		why = refuse(wire.ChannelError, "unexpected method in connection state %s", connStateNames[c.state])
	}
	if why != nil {
		c.fail(why, id)
	}
}

func (c *Conn) logIn(m *wire.ConnectionStartOk) {
	announced, _ := wire.Lookup[wire.Table](m.ClientProperties, "capabilities")
	c.hearsCancel, _ = wire.Lookup[bool](announced, "consumer_cancel_notify")
	c.hearsBlocked, _ = wire.Lookup[bool](announced, "connection.blocked")
	c.name, _ = wire.Lookup[string](m.ClientProperties, "connection_name")
	hearsRefusal, _ := wire.Lookup[bool](announced, "authentication_failure_close")

	user, password, understood := c.credentials(m.Mechanism, m.Response)
	_, welcome := c.broker.Admits(user, password, c.peer.Loopback)
	switch p := c.broker.profile; {
	case understood && welcome:
		// All of these share memory with the password.
		c.name, c.user, c.mechanism, c.state = strings.Clone(c.name), strings.Clone(user), strings.Clone(m.Mechanism), tuning
		c.properties, _ = wire.AppendTable(nil, m.ClientProperties)
		c.send(0, &wire.ConnectionTune{ChannelMax: p.ChannelMax, FrameMax: p.FrameMax, Heartbeat: p.Heartbeat})
	case understood && hearsRefusal:
		why := refuse(wire.AccessRefused,
			"Login was refused using authentication mechanism %s. For details see the broker logfile.", m.Mechanism)
		c.close(why.code, why.replyText(), 0)
	default:
		c.ignore()
	}
}

func (c *Conn) credentials(mechanism, response string) (user, password string, understood bool) {
	switch mechanism {
	case "PLAIN":
		rest, noIdentity := strings.CutPrefix(response, "\x00")
		user, password, understood = strings.Cut(rest, "\x00")
		return user, password, understood && noIdentity && !strings.Contains(password, "\x00")
	case "AMQPLAIN":
		table, err := wire.ParseTable(append(binary.BigEndian.AppendUint32(nil, uint32(len(response))), response...))
		user, hasUser := wire.Lookup[string](table, "LOGIN")
		password, hasPassword := wire.Lookup[string](table, "PASSWORD")
		return user, password, err == nil && hasUser && hasPassword
	}
	logins := c.broker.config.Logins
	return logins.AnonymousUser, logins.AnonymousPassword, mechanism == "ANONYMOUS" && c.broker.profile.AnonymousLogin
}

func (c *Conn) tune(m *wire.ConnectionTuneOk) {
	p := c.broker.profile
	if !within(m.FrameMax, p.FrameMaxLeast, p.FrameMax) || !within(m.ChannelMax, 1, p.ChannelMax) {
		c.ignore()
		return
	}
	c.frameMax, c.channelMax, c.state = int(m.FrameMax), int(cmp.Or(m.ChannelMax, math.MaxUint16)), opening
	// RabbitMQ tolerates a payload as large as the whole frame should be.
	c.frames.Limit = c.frameMax
	c.startHeartbeats(time.Duration(m.Heartbeat) * time.Second)
}

// within reports whether a client may answer an offered limit so. For both, 0 means no limit.
func within[T uint16 | uint32](answer, least, offered T) bool {
	if answer == 0 {
		return offered == 0
	}
	return answer >= least && (offered == 0 || answer <= offered)
}

func (c *Conn) open(name string) *refusal {
	why := c.enter(name)
	if why == nil {
		c.broker.transportClock.Stop(&c.deadline)
		c.send(0, &wire.ConnectionOpenOk{})
	}
	return why
}

func (c *Conn) enter(name string) *refusal {
	v := c.broker.vhosts[name]
	if v == nil {
		return refuse(wire.NotAllowed, "vhost %s not found", name)
	}
	granted := c.broker.accounts.grants[grantKey{c.user, name}]
	if granted == nil {
		return refuse(wire.NotAllowed, "access to vhost '%s' refused for user '%s'", name, c.user)
	}
	c.vhost, c.grant, c.channels, c.state = v, granted, map[uint16]*channel{}, running
	c.openedAt = c.broker.transportClock.Now()
	return nil
}
