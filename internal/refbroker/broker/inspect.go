package broker

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
)

// QueueInfo describes a queue.
type QueueInfo struct {
	Vhost, Name, Type              string
	Durable, AutoDelete, Exclusive bool
	Arguments                      wire.Table
	Ready, Unacked                 int
	// Consumers are in order of age.
	Consumers []ConsumerInfo
}

// ConsumerInfo describes a consumer.
type ConsumerInfo struct {
	Conn              *Conn
	Channel           uint16
	Queue, Tag        string
	NoAck             bool
	Prefetch, Unacked int
}

// MessageInfo is a copy of a ready message.
type MessageInfo struct {
	Exchange, RoutingKey string
	Redelivered          bool
	Properties           wire.Properties
	Body                 []byte
	// Due is when its TTL ends on the message clock, if Expires is set.
	Due     time.Duration
	Expires bool
}

// ConnInfo describes a connection that is open.
type ConnInfo struct {
	Conn              *Conn
	ID                int
	Addr, User, Vhost string
	Blocked           bool
	Channels          []uint16
	// Consumers are in order of channel, and then of age.
	Consumers []ConsumerInfo
}

// Queues lists the queues by vhost and name.
func (b *Broker) Queues() (infos []QueueInfo) {
	for _, q := range b.allQueues() {
		info := QueueInfo{
			Vhost: q.vhost.name, Name: q.name, Type: q.queueType.Name, Durable: q.durable, AutoDelete: q.autoDelete,
			Exclusive: q.owner != nil, Arguments: slices.Clone(q.arguments), Ready: q.ready.Len(), Unacked: q.unacked,
		}
		for _, c := range slices.SortedFunc(slices.Values(q.consumers.Items()), byAge) {
			info.Consumers = append(info.Consumers, c.info())
		}
		infos = append(infos, info)
	}
	return infos
}

func byAge(a, b *consumer) int { return cmp.Compare(a.serial, b.serial) }

func (c *consumer) info() ConsumerInfo {
	return ConsumerInfo{
		Conn: c.channel.conn, Channel: c.channel.number, Queue: c.queue.name, Tag: c.tag, NoAck: c.noAck,
		Prefetch: c.prefetch, Unacked: c.held,
	}
}

// Messages copies a queue's first ready messages in the order of delivery, and reports whether the queue exists.
// A limit of 0 or less copies all. An empty vhost means "/".
func (b *Broker) Messages(vhost, queue string, limit int) (infos []MessageInfo, exists bool) {
	v := b.vhosts[vhostName(vhost)]
	if v == nil || v.queues[queue] == nil {
		return nil, false
	}
	q := v.queues[queue]
	for entry := range q.ready.All {
		m := entry.Message
		info := MessageInfo{Exchange: m.Exchange, RoutingKey: m.Key, Redelivered: q.redelivers(entry), Body: bytes.Clone(m.Body)}
		_ = wire.ParseProperties(q.kind.properties(*entry), &info.Properties)
		if entry.Expiry != argument.Never {
			info.Due, info.Expires = entry.Expiry, true
		}
		if infos = append(infos, info); len(infos) == limit {
			break
		}
	}
	return infos, true
}

// Connections lists the open connections, oldest first.
func (b *Broker) Connections() (infos []ConnInfo) {
	for _, c := range b.conns.Items() {
		if c.state == running {
			infos = append(infos, c.Info())
		}
	}
	slices.SortFunc(infos, func(a, b ConnInfo) int { return cmp.Compare(a.ID, b.ID) })
	return infos
}

// Info describes the connection as far as it has got.
func (c *Conn) Info() ConnInfo {
	info := ConnInfo{Conn: c, ID: c.id, Addr: c.peer.Addr, User: c.user, Blocked: c.blocked}
	if c.vhost != nil {
		info.Vhost = c.vhost.name
	}
	for _, ch := range c.channelsInOrder() {
		if ch.state == channelOpen {
			info.Channels = append(info.Channels, ch.number)
		}
		for _, consumer := range ch.consumersByAge() {
			info.Consumers = append(info.Consumers, consumer.info())
		}
	}
	return info
}

// Topology lists what has been declared, by vhost and name. It leaves out the predeclared exchanges, and access.
func (b *Broker) Topology() (t topology.Topology) {
	t.Plugins = slices.Clone(b.plugins)
	for _, v := range inKeyOrder(b.vhosts) {
		for _, x := range inKeyOrder(v.exchanges) {
			if !topology.Predeclared(x.name) {
				t.Exchanges = append(t.Exchanges, topology.Exchange{
					Vhost: v.name, Name: x.name, Type: x.exchangeType, Durable: x.durable, AutoDelete: x.autoDelete,
					Internal: x.internal, Arguments: slices.Clone(x.arguments),
				})
			}
			t.Bindings = append(t.Bindings, x.describeBindings()...)
		}
		for _, q := range inKeyOrder(v.queues) {
			t.Queues = append(t.Queues, topology.Queue{
				Vhost: v.name, Name: q.name, Durable: q.durable, AutoDelete: q.autoDelete, Arguments: slices.Clone(q.arguments),
			})
		}
		t.Policies = append(t.Policies, v.policies.All()...)
	}
	return t
}

func (x *exchange) describeBindings() (bindings []topology.Binding) {
	for _, b := range x.outbound.Items() {
		described := topology.Binding{Vhost: x.vhost.name, Source: x.name, Key: b.key, Arguments: slices.Clone(b.arguments)}
		if b.toQueue != nil {
			described.Destination = b.toQueue.name
		} else {
			described.Destination, described.ToExchange = b.toExchange.name, true
		}
		bindings = append(bindings, described)
	}
	slices.SortStableFunc(bindings, func(a, b topology.Binding) int {
		return cmp.Or(strings.Compare(a.Destination, b.Destination), strings.Compare(a.Key, b.Key))
	})
	return bindings
}
