package broker

import (
	"strings"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/message"
)

const (
	// replyQueue is the pseudo-queue of direct reply-to.
	replyQueue = "amq.rabbitmq.reply-to"
	// replyAddressPrefix begins the name under which one channel gets its replies.
	replyAddressPrefix = replyQueue + ".g1h2"
)

type replyConsumer struct{ tag, address string }

func (ch *channel) consumeReplies(m *wire.BasicConsume) *refusal {
	switch {
	case !m.NoAck:
		return refuse(wire.PreconditionFailed, "reply consumer cannot acknowledge")
	case ch.reply != nil:
		return refuse(wire.PreconditionFailed, "reply consumer already set")
	}
	b, v := ch.broker, ch.conn.vhost
	ch.reply = &replyConsumer{ch.consumerTag(m.ConsumerTag), b.generateName(b.generateName(replyAddressPrefix) + ".")}
	if v.replyChannels == nil {
		v.replyChannels = map[string]*channel{}
	}
	v.replyChannels[ch.reply.address] = ch
	ch.answer(m.NoWait, &wire.BasicConsumeOk{ConsumerTag: ch.reply.tag})
	return nil
}

func (ch *channel) cancelReplies() {
	if ch.reply != nil {
		delete(ch.conn.vhost.replyChannels, ch.reply.address)
		ch.reply = nil
	}
}

// addressReplies puts the channel's own address in place of the pseudo-queue.
func (ch *channel) addressReplies(p *wire.Properties) *refusal {
	switch {
	case p.ReplyTo != replyQueue:
	case ch.reply == nil:
		return refuse(wire.PreconditionFailed, "fast reply consumer does not exist")
	default:
		p.ReplyTo = ch.reply.address
	}
	return nil
}

// isReplyAddress is true of every address that was given out, even after its consumer has gone.
func isReplyAddress(key string) bool { return strings.HasPrefix(key, replyAddressPrefix) }

// deliverReplies drops a reply whose requester has gone, or is not reading.
func (v *vhost) deliverReplies(m *message.Message, addresses []string) {
	for _, address := range addresses {
		ch := v.replyChannels[address]
		if ch == nil || ch.conn.flooded() {
			v.broker.note(m, history.Note{Kind: history.Dropped, Reason: history.ReasonRequesterGone})
			continue
		}
		tag := ch.lastTag + 1
		if v.broker.profile.ReplyIsRouted {
			ch.lastTag = tag
		}
		before := len(ch.conn.out)
		ch.conn.sendMessage(ch.number,
			&wire.BasicDeliver{ConsumerTag: ch.reply.tag, DeliveryTag: tag, Exchange: m.Exchange, RoutingKey: m.Key}, m, m.Properties)
		ch.conn.countExcess(before)
	}
}
