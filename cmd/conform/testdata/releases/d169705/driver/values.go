package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"
)

// args holds the arguments of every call.
type args struct {
	URL, Recovery, Queue, Exchange, Type, Source, Destination, Reason string
	Confirm, Passive, Durable, Exclusive, Internal, Global            bool
	Mandatory, Outcome, Multiple, Requeue                             bool
	Heartbeat, Message                                                int
	Body                                                              []byte
	Arguments, Properties                                             object

	AutoDelete    bool   `json:"auto-delete"`
	IfUnused      bool   `json:"if-unused"`
	IfEmpty       bool   `json:"if-empty"`
	NoAck         bool   `json:"no-ack"`
	RoutingKey    string `json:"routing-key"`
	ConsumerTag   string `json:"consumer-tag"`
	NewSecret     string `json:"new-secret"`
	PrefetchCount int    `json:"prefetch-count"`
}

// propertyFields names the field of Publishing, Delivery and Return for each plain property.
var propertyFields = map[string]string{
	"content-type": "ContentType", "content-encoding": "ContentEncoding", "delivery-mode": "DeliveryMode", "priority": "Priority",
	"correlation-id": "CorrelationId", "reply-to": "ReplyTo", "expiration": "Expiration", "message-id": "MessageId",
	"type": "Type", "user-id": "UserId", "app-id": "AppId",
}

// must gives up on a call whose value does not fit the library's Go type.
func must[T any](value T, err error) T {
	if err != nil {
		panic(misfit)
	}
	return value
}

func parse[T any](text string) T {
	var value T
	err := json.Unmarshal([]byte(text), &value)
	return must(value, err)
}

func publishing(a args) amqp.Publishing {
	plain := object{"Body": a.Body}
	for name, field := range propertyFields {
		plain[field] = a.Properties[name]
	}
	message := parse[amqp.Publishing](string(must(json.Marshal(plain))))
	headers, _ := a.Properties["headers"].(object)
	message.Headers = toTable(headers)
	if seconds, ok := a.Properties["timestamp"].(string); ok {
		message.Timestamp = time.Unix(parse[int64](seconds), 0)
	}
	return message
}

// content adds to data what a Delivery and a Return have in common.
func content(message any, data object) object {
	field := func(name string) any { return reflect.ValueOf(message).FieldByName(name).Interface() }
	properties := object{"headers": fromValue(field("Headers"))["table"]}
	for name, goName := range propertyFields {
		properties[name] = field(goName)
	}
	if at := field("Timestamp").(time.Time); !at.IsZero() {
		properties["timestamp"] = fmt.Sprint(at.Unix())
	}
	data["exchange"], data["routing-key"], data["properties"], data["body"] = field("Exchange"), field("RoutingKey"), properties, field("Body")
	return data
}

func toTable(typed object) amqp.Table {
	table := amqp.Table{}
	for key, value := range typed {
		table[key] = toValue(value)
	}
	return table
}

func toValue(typed any) any {
	for kind, value := range typed.(object) {
		switch value := value.(type) {
		case object:
			return toTable(value)
		case []any:
			for i := range value {
				value[i] = toValue(value[i])
			}
		case string:
			return toScalar(kind, value)
		}
		return value
	}
	panic(misfit)
}

func toScalar(kind, text string) any {
	switch kind {
	case "bytes":
		return must(base64.StdEncoding.DecodeString(text))
	case "float32":
		return float32(must(strconv.ParseFloat(text, 32)))
	case "float64":
		return must(strconv.ParseFloat(text, 64))
	case "timestamp":
		return time.Unix(parse[int64](text), 0)
	case "decimal":
		var d amqp.Decimal
		must(fmt.Sscanf(text, "%de-%d", &d.Value, &d.Scale))
		return d
	}
	for _, zero := range []any{int8(0), uint8(0), int16(0), uint16(0), int32(0), uint32(0), int64(0)} {
		if reflect.TypeOf(zero).Name() == kind {
			return reflect.ValueOf(parse[int64](text)).Convert(reflect.TypeOf(zero)).Interface()
		}
	}
	return text
}

func fromValue(value any) object {
	switch v := value.(type) {
	case nil:
		return object{"void": nil}
	case bool:
		return object{"bool": v}
	case string:
		if utf8.ValidString(v) {
			return object{"string": v}
		}
		return object{"bytes": []byte(v)}
	case []byte:
		return object{"bytes": base64.StdEncoding.EncodeToString(v)}
	case time.Time:
		return object{"timestamp": fmt.Sprint(v.Unix())}
	case amqp.Decimal:
		return object{"decimal": fmt.Sprintf("%de-%d", v.Value, v.Scale)}
	case []any:
		items := []object{}
		for _, item := range v {
			items = append(items, fromValue(item))
		}
		return object{"array": items}
	case amqp.Table:
		table := object{}
		for key, item := range v {
			table[key] = fromValue(item)
		}
		return object{"table": table}
	}
	return object{fmt.Sprintf("%T", value): fmt.Sprint(value)}
}
