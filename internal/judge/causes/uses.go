package causes

import (
	"maps"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/policy"
	"github.com/conform/conform/internal/amqp/wire"
)

// usage gathers what a client asked for. Requests that mean the same, such as a nack and a reject, get one name.
type usage struct {
	uses map[string]bool
	// exchanges has the type of each, and queues the request that declared each.
	exchanges map[string]string
	queues    map[string]*wire.QueueDeclare
	channels  map[channelID]*channel
	// consumed counts the consumers that each queue has had, and bound its bindings.
	consumed, bound map[string]int
	// deliveries counts those of each body.
	deliveries map[string]int
}

// Beyond these, a routing key is long and a prefetch limit large.
const longKey, fewPrefetched = 100, 5

type channelID struct {
	conn   int
	number uint16
}

type channel struct {
	// unacked are the tags of the deliveries that it holds.
	unacked []uint64
	// noAck says of each consumer, and under "" of the last basic.get, whether it needs no acks.
	noAck map[string]bool
	// limited means that it has set a prefetch limit.
	limited bool
}

// usesOf names what the events ask for, in order of name.
func usesOf(events []history.Event) []string {
	u := usage{
		uses: map[string]bool{}, queues: map[string]*wire.QueueDeclare{}, channels: map[channelID]*channel{},
		consumed: map[string]int{}, bound: map[string]int{}, deliveries: map[string]int{},
		exchanges: map[string]string{
			"amq.direct": "direct", "amq.fanout": "fanout", "amq.topic": "topic", "amq.headers": "headers", "amq.match": "headers",
		},
	}
	for _, event := range events {
		id := channelID{event.Conn, event.Channel}
		switch event.Kind {
		case history.Sent:
			u.declaration(event.Method)
			u.request(id, event.Command)
		case history.Received:
			u.reply(id, event.Method)
			u.delivery(event.Command)
		case history.Crashing, history.Stopping:
			u.add("restart")
			for id := range u.channels {
				u.end(id, "lost-with-unacked")
			}
		case history.Step:
			u.policy(event.Policy)
		case history.AlarmRaised:
			u.add("alarm")
		case history.Closed, history.Lost:
			u.end(id, "lost-with-unacked")
		}
	}
	return slices.Sorted(maps.Keys(u.uses))
}

// add also notes what the use is a kind of.
func (u *usage) add(name string) {
	for ; name != ""; name = useNamed(name).kindOf {
		u.uses[name] = true
	}
}

func (u *usage) addIf(used bool, name string) {
	if used {
		u.add(name)
	}
}

func (u *usage) channel(id channelID) *channel {
	if u.channels[id] == nil {
		u.channels[id] = &channel{noAck: map[string]bool{}}
	}
	return u.channels[id]
}

func (u *usage) declaration(method wire.Method) {
	switch m := method.(type) {
	case *wire.QueueDeclare:
		u.declareQueue(m)
	case *wire.ExchangeDeclare:
		if !m.Passive {
			u.exchanges[m.Exchange] = m.Type
			u.addIf(m.Internal, "internal-exchange")
			u.addIf(m.AutoDelete, "auto-delete-exchange")
			u.arguments(m.Arguments)
		}
	case *wire.QueueBind:
		u.bound[m.Queue]++
		u.addIf(u.bound[m.Queue] > 1, "several-bindings")
		u.bind(m.Exchange, m.RoutingKey, m.Arguments)
	case *wire.ExchangeBind:
		u.add("exchange.bind")
		u.bind(m.Source, m.RoutingKey, m.Arguments)
	case *wire.QueueDelete:
		delete(u.queues, m.Queue)
		u.add("queue.delete")
		u.addIf(u.consumed[m.Queue] > 0, "delete-with-consumer")
		u.addIf(m.IfEmpty || m.IfUnused, "conditional-delete")
	case *wire.QueuePurge, *wire.QueueUnbind, *wire.ExchangeUnbind, *wire.ExchangeDelete:
		u.add(m.ID().String())
	}
}

// A passive declare is how every case looks at a queue, so it says nothing about this one.
func (u *usage) declareQueue(m *wire.QueueDeclare) {
	if m.Passive {
		return
	}
	u.addIf(m.Queue != "" && u.queues[m.Queue] != nil, "redeclare")
	u.queues[m.Queue] = m
	u.addIf(m.Exclusive, "exclusive-queue")
	u.addIf(m.AutoDelete, "auto-delete-queue")
	u.arguments(m.Arguments)
}

// policy takes a policy for the arguments that do the same, since one defect shows by either.
func (u *usage) policy(change *history.PolicyChange) {
	if change == nil {
		return
	}
	var arguments wire.Table
	for _, field := range change.Definition {
		arguments = arguments.With(policy.ArgumentFor(field.Key), field.Value)
	}
	u.add("policy")
	u.arguments(arguments)
}

// arguments passes over the keys that it does not know, which a scenario may make up.
func (u *usage) arguments(table wire.Table) {
	ttl, expires := table.Int("x-message-ttl")
	u.addIf(expires && ttl == 0, "zero-ttl")
	length, limited := table.Int("x-max-length")
	u.addIf(limited && length == 0, "zero-length")
	for _, field := range table {
		value, _ := field.Value.(string)
		u.addIf(field.Key == "x-dead-letter-routing-key" && len(value) > longKey, "long-key")
		for _, name := range []string{field.Key, field.Key + "=" + value} {
			_, known := vocabulary[name]
			u.addIf(known, name)
		}
	}
}

func (u *usage) bind(exchange, key string, arguments wire.Table) {
	kind := u.exchanges[exchange]
	if _, known := vocabulary[kind+"-exchange"]; known {
		u.add(kind + "-exchange")
	}
	u.addIf(len(arguments) > 0, "binding-arguments")
	u.addIf(key != strings.ToLower(key), "capitals-in-key")
	if match, _ := wire.Lookup[string](arguments, "x-match"); kind == "headers" {
		u.addIf(strings.HasPrefix(match, "any"), "x-match=any")
		u.addIf(strings.HasSuffix(match, "-with-x"), "x-match-with-x")
	}
	if kind == "topic" {
		words := strings.Split(key, ".")
		u.addIf(slices.Contains(words, "#"), "topic-hash")
		u.addIf(slices.Contains(words, "*"), "topic-star")
		u.addIf(len(words) > 1 && slices.Contains(words, ""), "empty-word")
	}
}

func (u *usage) request(id channelID, command wire.Command) {
	ch := u.channel(id)
	switch m := command.Method.(type) {
	case *wire.BasicPublish:
		u.addIf(m.Mandatory, "mandatory")
		u.addIf(m.Immediate, "immediate")
		u.addIf(len(m.RoutingKey) > longKey, "long-key")
		u.message(command.Content)
		if queue := u.queues[m.RoutingKey]; queue != nil && command.Content != nil {
			most, ranked := queue.Arguments.Int("x-max-priority")
			u.addIf(ranked && int64(command.Content.Priority) > most, "excess-priority")
		}
	case *wire.BasicConsume:
		ch.noAck[m.ConsumerTag] = m.NoAck
		u.add("basic.consume")
		u.consumed[m.Queue]++
		u.addIf(u.consumed[m.Queue] > 1, "several-consumers")
		u.addIf(m.Exclusive, "exclusive-consumer")
		u.arguments(m.Arguments)
	case *wire.BasicGet:
		ch.noAck[""] = m.NoAck
		u.add("basic.get")
		u.addIf(!m.NoAck, "get-with-ack")
	case *wire.BasicQos:
		u.add("prefetch")
		u.addIf(ch.limited, "second-prefetch")
		u.addIf(m.PrefetchCount > fewPrefetched, "large-prefetch")
		ch.limited = true
		u.addIf(m.Global, "global-prefetch")
	case *wire.BasicAck:
		u.add("basic.ack")
		u.settle(ch, m.DeliveryTag, m.Multiple)
	case *wire.BasicNack:
		u.reject(ch, m.DeliveryTag, m.Multiple, m.Requeue)
	case *wire.BasicReject:
		u.reject(ch, m.DeliveryTag, false, m.Requeue)
	case *wire.BasicRecover, *wire.BasicRecoverAsync:
		ch.unacked = nil
		u.add("basic.recover")
	case *wire.ChannelClose, *wire.ConnectionClose:
		u.end(id, "close-with-unacked")
	case *wire.BasicCancel:
		u.addIf(len(ch.unacked) > 0, "cancel-with-unacked")
	case *wire.ConfirmSelect, *wire.TxSelect, *wire.TxRollback, *wire.ChannelFlow:
		u.add(m.ID().String())
	}
}

func (u *usage) reply(id channelID, method wire.Method) {
	ch := u.channel(id)
	switch m := method.(type) {
	case *wire.BasicDeliver:
		ch.hold(m.ConsumerTag, m.DeliveryTag)
	case *wire.BasicCancelOk:
		// These were on their way when the client cancelled.
		u.addIf(len(ch.unacked) > 0, "cancel-with-unacked")
	case *wire.BasicGetOk:
		ch.hold("", m.DeliveryTag)
	case *wire.ChannelClose:
		// That is how a look at a queue finds it gone.
		u.addIf(m.ReplyCode != wire.NotFound || wire.NewMethodID(m.ClassID, m.MethodID) != wire.IDQueueDeclare, "refusal")
		u.end(id, "error-with-unacked")
	case *wire.ConnectionClose:
		u.addIf(m.ReplyCode != wire.ConnectionForced, "refusal")
		u.end(id, "error-with-unacked")
	}
}

// delivery notes what a message has been through, which the requests alone do not show.
func (u *usage) delivery(command wire.Command) {
	if command.Content == nil || command.Method.ID() == wire.IDBasicReturn {
		return
	}
	const identifyingBytes = 32
	name := command.Content.MessageID + string(command.Content.Body[:min(len(command.Content.Body), identifyingBytes)])
	u.deliveries[name]++
	u.addIf(u.uses["given-back"] && u.deliveries[name] > 1, "second-delivery")
	u.addIf(u.uses["given-back"] && u.deliveries[name] > 2, "third-delivery")
	deaths, _ := wire.Lookup[wire.Array](command.Content.Headers, "x-death")
	u.addIf(len(deaths) > 1, "several-deaths")
}

func (ch *channel) hold(consumer string, tag uint64) {
	if !ch.noAck[consumer] {
		ch.unacked = append(ch.unacked, tag)
	}
}

func (u *usage) reject(ch *channel, tag uint64, multiple, requeue bool) {
	u.addIf(requeue, "requeue")
	u.addIf(!requeue, "reject")
	u.settle(ch, tag, multiple)
}

func (u *usage) settle(ch *channel, tag uint64, multiple bool) {
	u.addIf(multiple, "multiple")
	u.addIf(multiple && tag == 0, "settle-all")
	// Tags count up, so those that a multiple covers are at the front.
	switch at, held := slices.BinarySearch(ch.unacked, tag); {
	case multiple && tag == 0:
		ch.unacked = nil
	case multiple && held:
		ch.unacked = ch.unacked[at+1:]
	case held:
		ch.unacked = slices.Delete(ch.unacked, at, at+1)
	}
}

// end closes a channel, or with number 0 all those of the connection. The use is noted if one holds messages.
func (u *usage) end(ended channelID, use string) {
	for id, ch := range u.channels {
		if id == ended || id.conn == ended.conn && ended.number == 0 {
			u.addIf(len(ch.unacked) > 0, use)
			delete(u.channels, id)
		}
	}
}

func (u *usage) message(content *wire.Content) {
	const smallestFrame = 4096
	if content == nil {
		return
	}
	u.addIf(content.Expiration != "", "expiration")
	u.addIf(content.Expiration == "0", "zero-ttl")
	u.addIf(content.DeliveryMode == wire.Persistent, "persistent")
	u.addIf(content.Has(wire.FlagPriority), "priority")
	u.addIf(len(content.Body) == 0, "empty-body")
	u.addIf(len(content.Body) > smallestFrame-wire.FrameOverhead, "long-body")
	for _, header := range content.Headers {
		u.addIf(header.Key == "CC" || header.Key == "BCC", "cc")
	}
}
