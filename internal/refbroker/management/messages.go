package management

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker"
)

// missing refuses a post to a queue or exchange that is not there.
func (r *request) missing(kind string) error {
	if !r.vhostExists() {
		return errNoVhost
	}
	return failure(http.StatusNotFound, "not_found", kind+"_not_found")
}

func publish(r *request) (any, error) {
	if _, exists := r.exchange(); !exists {
		return nil, r.missing("exchange")
	}
	f, content := r.body, new(wire.Content)
	f.require("routing_key", "properties", "payload", "payload_encoding")
	f.within("properties", func(properties *fields) { readProperties(properties, &content.Properties) })
	switch _, isText := f.values["payload"].(string); {
	case !isText:
		f.fail("payload_not_string")
	case f.text("payload_encoding") == "string":
		content.Body = []byte(f.text("payload"))
	case f.text("payload_encoding") == "base64":
		content.Body = f.base64("payload")
	default:
		f.fail(`"payload_encoding" must be string or base64`)
	}
	key := f.text("routing_key")
	var answer wire.Method
	err := r.onChannel(func(channel *broker.Direct) (err error) {
		answer, err = channel.Publish(r.names["exchange"], key, content)
		return err
	})
	if refused, is := errors.AsType[broker.Refused](err); is {
		return nil, badRequest("%d %s", refused.Code, replyText(refused))
	}
	if _, nacked := answer.(*wire.BasicNack); nacked {
		return nil, badRequest("rejected Unable to publish message. Check queue limits.")
	}
	_, routed := answer.(*wire.BasicAck)
	return object{"routed": routed}, err
}

func replyText(refused broker.Refused) string {
	return wire.ReplyName(refused.Code) + " - " + refused.Text
}

func propertyKey(property wire.Argument) string { return strings.ReplaceAll(property.Name, "-", "_") }

func readProperties(f *fields, into *wire.Properties) {
	for i, property := range into.Arguments() {
		key := propertyKey(property)
		if !f.has(key) {
			continue
		}
		into.Blank |= wire.FlagContentType >> i
		switch _, isNumber := f.values[key].(json.Number); {
		case property.Value.Kind() == reflect.String:
			property.Value.SetString(f.text(key))
		case property.Value.Kind() == reflect.Slice:
			into.Headers = f.table(key)
		case !isNumber:
			f.fail("%q must be a number", key)
		case property.Value.Kind() == reflect.Uint8:
			property.Value.SetUint(uint64(f.integer(key, 0, math.MaxUint8)))
		default:
			property.Value.SetUint(uint64(f.integer(key, 0, math.MaxInt64)))
		}
	}
}

func describeProperties(p *wire.Properties) any {
	if p.Present() == 0 {
		// Clients have learnt to expect this of RabbitMQ.
		return []any{}
	}
	properties := object{}
	for i, property := range p.Arguments() {
		if p.Has(wire.FlagContentType >> i) {
			properties[propertyKey(property)] = shown(property.Value.Interface())
		}
	}
	return properties
}

var ackModes = []string{"ack_requeue_true", "ack_requeue_false", "reject_requeue_true", "reject_requeue_false"}

// getMessages takes all its messages before it gives any back, so that none is shown twice.
func getMessages(r *request) (any, error) {
	if _, exists := r.queue(); !exists {
		return nil, r.missing("queue")
	}
	f := r.body
	f.require("ackmode", "count", "encoding")
	mode, count, encoding, limit := f.text("ackmode"), f.integer("count", math.MinInt64, math.MaxInt64), f.text("encoding"), int64(math.MaxInt64)
	if f.has("truncate") {
		limit = f.integer("truncate", 0, math.MaxInt64)
	}
	if !slices.Contains(ackModes, mode) {
		f.fail("Invalid ackmode value: %.100s. Valid values are: %s", mode, strings.Join(ackModes, ", "))
	} else if encoding != "auto" && encoding != "base64" {
		f.fail("Unsupported encoding. Please use auto or base64.")
	}
	rows := []object{}
	err := r.onChannel(func(channel *broker.Direct) error {
		for int64(len(rows)) != count {
			got, err := channel.Call(&wire.BasicGet{Queue: r.names["queue"], NoAck: mode == "ack_requeue_false"})
			if err != nil {
				return err
			} else if got.Content == nil {
				break
			}
			rows = append(rows, describeMessage(got, encoding == "auto", limit))
		}
		return settle(channel, mode, len(rows))
	})
	switch refused, is := errors.AsType[broker.Refused](err); {
	case is && refused.Code == wire.AccessRefused:
		return nil, notAuthorised(replyText(refused))
	case is:
		return nil, fmt.Errorf("%d %s", refused.Code, replyText(refused))
	}
	return rows, err
}

func settle(channel *broker.Direct, mode string, count int) (err error) {
	for tag := uint64(1); tag <= uint64(count) && err == nil; tag++ {
		if mode == "ack_requeue_true" {
			_, err = channel.Call(&wire.BasicNack{DeliveryTag: tag, Requeue: true})
		} else if mode != "ack_requeue_false" {
			_, err = channel.Call(&wire.BasicReject{DeliveryTag: tag, Requeue: mode == "reject_requeue_true"})
		}
	}
	return err
}

func describeMessage(got wire.Command, asText bool, limit int64) object {
	method, body := got.Method.(*wire.BasicGetOk), got.Content.Body
	row := object{
		"exchange": method.Exchange, "routing_key": method.RoutingKey, "redelivered": method.Redelivered,
		"message_count": method.MessageCount, "payload_bytes": len(body), "properties": describeProperties(&got.Content.Properties),
	}
	if body = body[:min(int64(len(body)), limit)]; asText && utf8.Valid(body) {
		row["payload"], row["payload_encoding"] = string(body), "string"
	} else {
		row["payload"], row["payload_encoding"] = base64.StdEncoding.EncodeToString(body), "base64"
	}
	return row
}
