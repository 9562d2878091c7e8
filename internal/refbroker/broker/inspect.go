package broker

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/policy"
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
	// Owner is nil unless the queue is exclusive.
	Owner    *Conn
	Policies policy.Applied
}

// ExchangeInfo describes an exchange.
type ExchangeInfo struct {
	topology.Exchange
	Policies policy.Applied
}

// ConsumerInfo describes a consumer.
type ConsumerInfo struct {
	Conn              *Conn
	Channel           uint16
	Queue, Tag        string
	NoAck, Exclusive  bool
	Prefetch, Unacked int
	Arguments         wire.Table
	// SingleActive means that its queue serves one consumer at a time, and Waiting that this is not the one.
	SingleActive, Waiting bool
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
	Conn *Conn
	ID   int
	Peer
	User, Vhost, Mechanism string
	Opened                 time.Time
	// Tune is what was agreed.
	Tune     wire.ConnectionTuneOk
	Blocked  bool
	Channels []ChannelInfo
	// Consumers are in order of channel, and then of age.
	Consumers []ConsumerInfo
}

// ChannelInfo describes a channel that is open.
type ChannelInfo struct {
	Number                  uint16
	Confirms, Transactional bool
	// Prefetch is for each consumer yet to come, and SharedPrefetch for all together.
	Prefetch, SharedPrefetch        int
	Consumers, Unacked, Unconfirmed int
}

// Queues lists the queues by vhost and name.
func (b *Broker) Queues() (infos []QueueInfo) {
	for _, q := range b.allQueues() {
		infos = append(infos, q.info())
	}
	return infos
}

// QueuesIn lists one vhost's queues by name.
func (b *Broker) QueuesIn(vhost string) (infos []QueueInfo) {
	if v := b.vhosts[vhost]; v != nil {
		for _, q := range inKeyOrder(v.queues) {
			infos = append(infos, q.info())
		}
	}
	return infos
}

// Queue describes one queue.
func (b *Broker) Queue(vhost, name string) (_ QueueInfo, exists bool) {
	if v := b.vhosts[vhost]; v != nil && v.queues[name] != nil {
		return v.queues[name].info(), true
	}
	return QueueInfo{}, false
}

func (q *queue) info() QueueInfo {
	info := QueueInfo{
		Vhost: q.vhost.name, Name: q.name, Type: q.queueType.Name, Durable: q.durable, AutoDelete: q.autoDelete,
		Exclusive: q.owner != nil, Arguments: slices.Clone(q.arguments), Ready: q.ready.Len(), Unacked: q.unacked, Owner: q.owner,
		Policies: q.policies,
	}
	for _, c := range slices.SortedFunc(slices.Values(q.consumers.Items()), byAge) {
		info.Consumers = append(info.Consumers, c.info())
	}
	return info
}

func byAge(a, b *consumer) int { return cmp.Compare(a.serial, b.serial) }

func (c *consumer) info() ConsumerInfo {
	return ConsumerInfo{
		Conn: c.channel.conn, Channel: c.channel.number, Queue: c.queue.name, Tag: c.tag, NoAck: c.noAck,
		Exclusive: c.exclusive, Prefetch: c.prefetch, Unacked: c.held, Arguments: c.arguments,
		SingleActive: c.queue.settings.SingleActive, Waiting: c.state == standingBy,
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
	info := ConnInfo{
		Conn: c, ID: c.id, Peer: c.peer, User: c.user, Mechanism: c.mechanism, Opened: c.broker.config.Epoch.Add(c.openedAt), Blocked: c.blocked,
		Tune: wire.ConnectionTuneOk{ChannelMax: uint16(c.channelMax), FrameMax: uint32(c.frameMax), Heartbeat: uint16(c.heartbeat.interval / time.Second)},
	}
	if c.vhost != nil {
		info.Vhost = c.vhost.name
	}
	for _, ch := range c.channelsInOrder() {
		if ch.state == channelOpen {
			info.Channels = append(info.Channels, ChannelInfo{
				Number: ch.number, Confirms: ch.confirms.enabled, Transactional: ch.tx != nil, Prefetch: ch.prefetch, SharedPrefetch: ch.shared.limit,
				Consumers: len(ch.consumers), Unacked: ch.unacked.size, Unconfirmed: len(ch.confirms.unsynced),
			})
		}
		for _, consumer := range ch.consumersByAge() {
			info.Consumers = append(info.Consumers, consumer.info())
		}
	}
	return info
}

// Properties returns those that the client gave when it logged in.
func (c *Conn) Properties() wire.Table {
	// The broker encoded them itself.
	table, _ := wire.ParseTable(c.properties)
	return table
}

// Topology lists what has been declared, by vhost and name. It leaves out the predeclared exchanges, and access.
func (b *Broker) Topology() (t topology.Topology) {
	t.Plugins = slices.Clone(b.plugins)
	for _, v := range inKeyOrder(b.vhosts) {
		for _, x := range inKeyOrder(v.exchanges) {
			if !topology.Predeclared(x.name) {
				t.Exchanges = append(t.Exchanges, x.describe())
			}
			t.Bindings = append(t.Bindings, describeBindings(x.outbound.Items())...)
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

// Exchanges lists a vhost's exchanges by name, with the predeclared ones.
func (b *Broker) Exchanges(vhost string) (exchanges []ExchangeInfo) {
	v := b.vhosts[vhost]
	if v == nil {
		return nil
	}
	for _, name := range append(slices.Sorted(maps.Keys(topology.StandardExchanges)), "", topology.TraceExchange, topology.LogExchange) {
		v.exchange(name)
	}
	for _, x := range inKeyOrder(v.exchanges) {
		exchanges = append(exchanges, ExchangeInfo{x.describe(), x.policies})
	}
	return exchanges
}

// Exchange describes one exchange.
func (b *Broker) Exchange(vhost, name string) (_ ExchangeInfo, exists bool) {
	if v := b.vhosts[vhost]; v != nil && v.exchange(name) != nil {
		x := v.exchange(name)
		return ExchangeInfo{x.describe(), x.policies}, true
	}
	return ExchangeInfo{}, false
}

func (x *exchange) describe() topology.Exchange {
	return topology.Exchange{
		Vhost: x.vhost.name, Name: x.name, Type: x.exchangeType, Durable: x.durable, AutoDelete: x.autoDelete,
		Internal: x.internal, Arguments: slices.Clone(x.arguments),
	}
}

// BindingsFrom lists the bindings from an exchange. Those of the default exchange are implied, and not listed.
func (b *Broker) BindingsFrom(vhost, exchange string) []topology.Binding {
	if v := b.vhosts[vhost]; v != nil && v.exchanges[exchange] != nil {
		return describeBindings(v.exchanges[exchange].outbound.Items())
	}
	return nil
}

// BindingsTo lists the bindings to a queue, or else to an exchange.
func (b *Broker) BindingsTo(vhost, name string, toExchange bool) []topology.Binding {
	switch v := b.vhosts[vhost]; {
	case v != nil && toExchange && v.exchanges[name] != nil:
		return describeBindings(v.exchanges[name].inbound.Items())
	case v != nil && !toExchange && v.queues[name] != nil:
		return describeBindings(v.queues[name].inbound.Items())
	}
	return nil
}

func describeBindings(all []*binding) (bindings []topology.Binding) {
	for _, b := range all {
		described := topology.Binding{Vhost: b.source.vhost.name, Source: b.source.name, Key: b.key, Arguments: slices.Clone(b.arguments)}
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
