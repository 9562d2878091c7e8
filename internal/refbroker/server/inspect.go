package server

import (
	"cmp"
	"math"
	"time"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker"
)

// Queue is the state of a queue. Package refbroker exports it.
type Queue struct {
	Vhost      string         `json:"vhost"`
	Name       string         `json:"name"`
	Type       string         `json:"type"`
	Durable    bool           `json:"durable"`
	AutoDelete bool           `json:"auto_delete"`
	Exclusive  bool           `json:"exclusive"`
	Arguments  map[string]any `json:"arguments"`
	Ready      int            `json:"ready"`
	Unacked    int            `json:"unacked"`
	Consumers  int            `json:"consumers"`
}

// Message is a copy of a ready message. Package refbroker exports it.
type Message struct {
	Exchange    string         `json:"exchange"`
	RoutingKey  string         `json:"routing_key"`
	Redelivered bool           `json:"redelivered"`
	Properties  map[string]any `json:"properties"`
	Headers     map[string]any `json:"headers"`
	Body        []byte         `json:"body_base64"`
}

// Queues lists the queues by vhost and name.
func Queues(b *broker.Broker) []Queue {
	queues := []Queue{}
	for _, q := range b.Queues() {
		queues = append(queues, Queue{
			Vhost: q.Vhost, Name: q.Name, Type: q.Type, Durable: q.Durable, AutoDelete: q.AutoDelete, Exclusive: q.Exclusive,
			Arguments: plainTable(q.Arguments), Ready: q.Ready, Unacked: q.Unacked, Consumers: len(q.Consumers),
		})
	}
	return queues
}

// FindQueue picks one queue. An empty vhost means "/".
func FindQueue(queues []Queue, vhost, name string) (Queue, bool) {
	for _, q := range queues {
		if q.Name == name && q.Vhost == cmp.Or(vhost, "/") {
			return q, true
		}
	}
	return Queue{}, false
}

// Messages copies a queue's first ready messages, or with a limit of 0 all, and reports whether the queue exists.
func Messages(b *broker.Broker, vhost, queue string, limit int) ([]Message, bool) {
	infos, exists := b.Messages(vhost, queue, limit)
	messages := make([]Message, len(infos))
	for i, m := range infos {
		messages[i] = Message{
			Exchange: m.Exchange, RoutingKey: m.RoutingKey, Redelivered: m.Redelivered,
			Properties: plainProperties(&m.Properties), Headers: plainTable(m.Properties.Headers), Body: append([]byte{}, m.Body...),
		}
	}
	return messages, exists
}

func plainProperties(p *wire.Properties) map[string]any {
	properties := map[string]any{}
	for i, property := range p.Arguments() {
		switch flag := wire.FlagContentType >> i; {
		case !p.Has(flag) || flag == wire.FlagHeaders:
		case flag == wire.FlagTimestamp:
			properties[property.Name] = plain(wire.Timestamp(p.Timestamp))
		default:
			properties[property.Name] = plain(property.Value.Interface())
		}
	}
	return properties
}

func plainTable(table wire.Table) map[string]any {
	fields := make(map[string]any, len(table))
	for _, field := range table {
		fields[field.Key] = plain(field.Value)
	}
	return fields
}

// plain widens numbers, so that a test need not know which width a client library chose.
func plain(value any) any {
	if n, ok := wire.AsInt(value); ok {
		return n
	}
	switch v := value.(type) {
	case wire.Table:
		return plainTable(v)
	case wire.Array:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = plain(item)
		}
		return items
	case wire.Timestamp:
		return time.Unix(int64(v), 0).UTC()
	case wire.Decimal:
		return float64(v.Value) / math.Pow10(int(v.Scale))
	case float32:
		return float64(v)
	}
	return value
}
