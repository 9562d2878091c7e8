package property

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property/accounts"
	"github.com/conform/conform/internal/judge/property/routing"
)

var content = []Property{
	{"delivers-only-what-was-published", spec, "Each delivery has the body and message-id of some publish.", deliversOnlyPublished},
	{"properties-are-kept", spec, "A message arrives with the properties and headers that it was published with.", propertiesAreKept},
	{"envelope-is-kept", spec, "A delivery names the exchange and key by which the message was routed.", envelopeIsKept},
	{"returns-are-whole", spec, "A returned message has its exchange, key and properties.", returnsAreWhole},
}

func deliversOnlyPublished(j *judge) {
	for _, delivery := range j.talk.Deliveries {
		if delivery.Publish != nil {
			continue
		}
		if queue := j.layout.Source(delivery); queue != nil && !j.mayHoldForeign(queue) {
			j.report(finding{event: delivery.At.Event, queue: queue, want: "a message as it was published"},
				"queue %q delivered a body of %d bytes that nobody published", queue.Name, len(delivery.Content.Body))
		}
	}
}

func (j *judge) mayHoldForeign(queue *routing.Queue) bool {
	return queue.Foreign || slices.ContainsFunc(j.layout.Queues, func(q *routing.Queue) bool { return q.Foreign && q.DeadLetter != nil })
}

func propertiesAreKept(j *judge) {
	j.eachDelivered(func(stay *accounts.Stay) {
		cp := stay.Copy
		if want, got, same := j.compare(&cp.Publish.Content.Properties, &stay.Until.Content.Properties, cp.Parent != nil); !same {
			j.report(delivered(stay, want, got), "%s arrived from queue %q with other properties", labelOf(cp), cp.Queue.Name)
		}
	})
}

// compare allows for what a broker does to properties on the way, and describes both sides if they differ.
func (j *judge) compare(published, arrived *wire.Properties, died bool) (want, got string, same bool) {
	a, b := *published, *arrived
	a.Blank, b.Blank = 0, 0
	if died {
		a.Expiration = ""
	} else if a.Expiration != b.Expiration && canonical(a.Expiration) == b.Expiration {
		a.Expiration = b.Expiration
	}
	if strings.HasPrefix(a.ReplyTo, "amq.rabbitmq.") {
		a.ReplyTo = b.ReplyTo
	}
	a.Headers, b.Headers = without(a.Headers, j.stripped), without(b.Headers, routing.WrittenByBroker)
	if !j.exact() {
		b.Headers = without(b.Headers, func(key string) bool { _, sent := published.Headers.Get(key); return !sent })
	}
	if died {
		// Versions differ on whether a dead letter with a new key keeps its CC header.
		isCC := func(key string) bool { return key == "CC" }
		a.Headers, b.Headers = without(a.Headers, isCC), without(b.Headers, isCC)
	}
	if scalars(&a) == scalars(&b) && sameHeaders(a.Headers, b.Headers) {
		return "", "", true
	}
	return formatProperties(a), formatProperties(b), false
}

// formatProperties takes a copy, so that its caller's properties stay off the heap.
func formatProperties(p wire.Properties) string { return "{" + wire.FormatProperties(&p) + "}" }

// canonical writes an expiration as RabbitMQ does, without a sign or leading zeros.
func canonical(expiration string) string {
	if n, err := strconv.ParseInt(expiration, 10, 64); err == nil {
		return strconv.FormatInt(n, 10)
	}
	return expiration
}

func (j *judge) stripped(key string) bool { return key == "BCC" && !j.layout.SpecOnly }

func without(table wire.Table, drop func(key string) bool) wire.Table {
	dropped := func(field wire.Field) bool { return drop(field.Key) }
	switch kept := func(field wire.Field) bool { return !drop(field.Key) }; {
	case !slices.ContainsFunc(table, dropped):
		return table
	case !slices.ContainsFunc(table, kept):
		return nil
	}
	return slices.DeleteFunc(slices.Clone(table), dropped)
}

type scalarProperties struct {
	texts          [10]string
	mode, priority uint8
	timestamp      uint64
}

func scalars(p *wire.Properties) scalarProperties {
	return scalarProperties{
		[...]string{p.ContentType, p.ContentEncoding, p.CorrelationID, p.ReplyTo, p.Expiration, p.MessageID, p.Type, p.UserID, p.AppID, p.ClusterID},
		p.DeliveryMode, p.Priority, p.Timestamp,
	}
}

// sameHeaders leaves out what RabbitMQ rewrites: all but one of the values under a repeated key, and the tag 'L'.
func sameHeaders(published, arrived wire.Table) bool {
	if published.Equal(arrived) {
		return true
	}
	sorted := published.Sorted()
	for i, field := range sorted {
		if i > 0 && sorted[i-1].Key == field.Key || holdsLongLong(field.Value) {
			return true
		}
	}
	return false
}

func holdsLongLong(value any) bool {
	switch value := value.(type) {
	case wire.LongLong:
		return true
	case wire.Array:
		return slices.ContainsFunc(value, holdsLongLong)
	case wire.Table:
		return slices.ContainsFunc(value, func(field wire.Field) bool { return holdsLongLong(field.Value) })
	}
	return false
}

func envelope(exchange, key string) string { return fmt.Sprintf("exchange %q, key %q", exchange, key) }

func envelopeIsKept(j *judge) {
	j.eachDelivered(func(stay *accounts.Stay) {
		cp, delivery := stay.Copy, stay.Until
		if want := &cp.Envelope; delivery.Exchange != want.Exchange || delivery.Key != want.Keys[0] {
			j.report(delivered(stay, envelope(want.Exchange, want.Keys[0]), envelope(delivery.Exchange, delivery.Key)),
				"%s arrived from queue %q with another exchange or key", labelOf(cp), cp.Queue.Name)
		}
	})
}

func returnsAreWhole(j *judge) {
	for _, publish := range j.talk.Publishes {
		if publish.Returned == 0 {
			continue
		}
		event := &j.Events[publish.Returned]
		back, arrived := event.Method.(*wire.BasicReturn), event.Content.Properties
		arrived.Headers = without(arrived.Headers, j.stripped)
		published := publish.Content.Properties
		published.Headers = without(published.Headers, routing.WrittenByBroker)
		want, got, same := j.compare(&published, &arrived, false)
		if back.Exchange != publish.Exchange || back.RoutingKey != publish.RoutingKey {
			want, got, same = envelope(publish.Exchange, publish.RoutingKey), envelope(back.Exchange, back.RoutingKey), false
		}
		if !same {
			j.report(finding{event: publish.Returned, want: want, got: got}, "%s came back changed", label{publish.Content})
		}
	}
}
