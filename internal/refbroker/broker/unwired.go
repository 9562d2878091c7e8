package broker

import (
	"cmp"
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
)

// Unwired is a connection that takes and gives methods as values, with no handshake, no frames and no bodies. It serves
// a search that only wants to know which rules fire, and wants that fast.
type Unwired struct{ conn *Conn }

// AcceptUnwired logs the default user in. What the broker sends goes to hear, which must not call the broker or keep
// the method.
func (b *Broker) AcceptUnwired(frameMax uint32, hear func(channel uint16, method wire.Method)) Unwired {
	b.accepted++
	c := &Conn{
		broker: b, transport: new(inbox), id: b.accepted, user: b.config.Logins.User, hearsCancel: true,
		channelMax: int(cmp.Or(b.profile.ChannelMax, 1<<16-1)), frameMax: int(cmp.Or(frameMax, b.profile.FrameMax)),
	}
	c.hear, c.deadline.Fire = hear, c.hangUp
	b.conns.Add(c)
	// The default user is let into the default vhost.
	_ = c.enter(b.config.Logins.Vhost)
	return Unwired{c}
}

// Send performs a method of a channel that has no content.
func (u Unwired) Send(channel uint16, method wire.Method) {
	if ch := u.begin(channel); ch != nil && ch.admits(method.ID()) {
		ch.fail(ch.perform(method), method.ID())
	}
	u.conn.broker.finish()
}

// Publish sends a message so many times in one burst. The broker keeps the body, and may change the properties.
func (u Unwired) Publish(channel uint16, method *wire.BasicPublish, properties *wire.Properties, body []byte, times int) {
	for range times {
		if ch := u.begin(channel); ch != nil && ch.admits(wire.IDBasicPublish) {
			own := &ch.broker.scratch.properties
			*own = *properties
			own.Headers = slices.Clone(own.Headers)
			x, why := ch.admitPublish(method, uint64(len(body)))
			if why == nil {
				why = ch.publishTo(x, method, own, body, true)
			}
			ch.fail(why, wire.IDBasicPublish)
			ch.broker.forwardLetters()
		}
	}
	u.conn.broker.finish()
}

// End closes the connection, or loses it.
func (u Unwired) End(abruptly bool) {
	if abruptly {
		u.conn.Lost()
		return
	}
	u.conn.broker.beginRound()
	u.conn.end()
	u.conn.broker.finish()
}

func (u Unwired) begin(number uint16) *channel {
	if u.conn.state != running {
		return nil
	}
	u.conn.broker.beginRound()
	return u.conn.channelFor(number)
}
