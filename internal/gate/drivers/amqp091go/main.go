// This program is the gate's driver for amqp091-go 1.8.1 and later. The gate builds it inside the
// module of the current directory, so it keeps to Go 1.18 and to what every release offers.
package main

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	backlog = 256                                // the room in each listener, so that the driver never holds the library up
	misfit  = "a value does not fit its Go type" // what a conversion panics with to end its call
)

type object = map[string]any

type call struct {
	ID           int
	Call, On, As string
	Args         object
}

var (
	version    = "unknown" // set by the linker
	handles    sync.Map    // connections and channels, by name
	lock       sync.Mutex  // guards the output and deliveries
	deliveries []amqp.Delivery
	properties = strings.Fields("content-type content-encoding delivery-mode priority correlation-id reply-to expiration message-id type user-id app-id")
)

func main() {
	recovery := object{}
	if field, ok := reflect.TypeOf(amqp.Config{}).FieldByName("Recovery"); ok {
		recovery["no-topology"] = []string{"channels"}
		if _, ok := field.Type.Elem().FieldByName("TopologyRecoveryMode"); ok {
			recovery["all"] = []string{"channels", "consumers", "transient-topology", "all-topology"}
			recovery["only-transient"] = []string{"channels", "consumers", "transient-topology"}
		}
	}
	send(object{"protocol": 1, "library": "amqp091-go", "version": version, "styles": []object{{
		"name": "default", "recovery": recovery, "features": []string{"overlap-channels", "overlap-messages", "transactions", "update-secret"},
		"listeners": map[string][]string{
			"basic.deliver": {"Consume"}, "consumer.ended": {"Consume"}, "basic.cancel": {"NotifyCancel"}, "basic.return": {"NotifyReturn"},
			"confirm": {"NotifyPublish", "NotifyConfirm"}, "outcome": {"DeferredConfirmation"}, "channel.closed": {"NotifyClose"},
			"connection.blocked": {"NotifyBlocked"}, "connection.unblocked": {"NotifyBlocked"}, "connection.closed": {"NotifyClose"},
		},
	}}})
	for input, c := json.NewDecoder(os.Stdin), (call{}); input.Decode(&c) == nil; c = (call{}) {
		go answer(c)
	}
}

func send(message object) {
	lock.Lock()
	defer lock.Unlock()
	_ = json.NewEncoder(os.Stdout).Encode(message) // it fails only once the gate has gone
}

func emit(event, on, via string, data object) {
	send(object{"event": event, "on": on, "via": via, "data": data})
}

func answer(c call) {
	defer func() {
		if problem := recover(); problem == misfit {
			send(object{"id": c.ID, "error": object{"text": misfit, "unsupported": true}})
		} else if problem != nil {
			panic(problem)
		}
	}()
	if result, err := perform(c); err != nil {
		send(object{"id": c.ID, "error": describe(err)})
	} else {
		send(object{"id": c.ID, "result": result})
	}
}

func describe(err error) object {
	if reply := (*amqp.Error)(nil); errors.As(err, &reply) {
		return object{"code": reply.Code, "text": reply.Reason}
	}
	return object{"text": err.Error()}
}

func (c call) text(name string) string { return c.Args[name].(string) }
func (c call) flag(name string) bool   { return c.Args[name] == true }
func (c call) number(name string) int  { return int(c.Args[name].(float64)) }

func perform(c call) (object, error) {
	handle, _ := handles.Load(c.On)
	conn, _ := handle.(*amqp.Connection)
	ch, _ := handle.(*amqp.Channel)
	text, flag, table := c.text, c.flag, toTable(c.Args["arguments"])
	declareQueue, declareExchange := ch.QueueDeclare, ch.ExchangeDeclare
	if flag("passive") {
		declareQueue, declareExchange = ch.QueueDeclarePassive, ch.ExchangeDeclarePassive
	}
	switch c.Call {
	case "queue.declare":
		q, err := declareQueue(text("queue"), flag("durable"), flag("auto-delete"), flag("exclusive"), false, table)
		return object{"queue": q.Name, "message-count": q.Messages, "consumer-count": q.Consumers}, err
	case "queue.purge":
		count, err := ch.QueuePurge(text("queue"), false)
		return object{"message-count": count}, err
	case "queue.delete":
		count, err := ch.QueueDelete(text("queue"), flag("if-unused"), flag("if-empty"), false)
		return object{"message-count": count}, err
	case "basic.get":
		d, ok, err := ch.Get(text("queue"), flag("no-ack"))
		return delivery(d, object{"empty": !ok, "message-count": d.MessageCount}), err
	}
	key, _ := c.Args["routing-key"].(string)
	return object{}, map[string]func() error{
		"ping":                     func() error { return nil },
		"connection.open":          func() error { return connect(c) },
		"connection.update-secret": func() error { return conn.UpdateSecret(text("new-secret"), text("reason")) },
		"exchange.declare": func() error {
			return declareExchange(text("exchange"), text("type"), flag("durable"), flag("auto-delete"), flag("internal"), false, table)
		},
		"exchange.delete":  func() error { return ch.ExchangeDelete(text("exchange"), flag("if-unused"), false) },
		"exchange.bind":    func() error { return ch.ExchangeBind(text("destination"), key, text("source"), false, table) },
		"exchange.unbind":  func() error { return ch.ExchangeUnbind(text("destination"), key, text("source"), false, table) },
		"queue.bind":       func() error { return ch.QueueBind(text("queue"), key, text("exchange"), false, table) },
		"queue.unbind":     func() error { return ch.QueueUnbind(text("queue"), key, text("exchange"), table) },
		"basic.qos":        func() error { return ch.Qos(c.number("prefetch-count"), 0, flag("global")) },
		"basic.consume":    func() error { return consume(ch, c, table) },
		"basic.cancel":     func() error { return ch.Cancel(text("consumer-tag"), false) },
		"basic.publish":    func() error { return publish(ch, c) },
		"basic.ack":        func() error { return held(c).Ack(flag("multiple")) },
		"basic.nack":       func() error { return held(c).Nack(flag("multiple"), flag("requeue")) },
		"basic.reject":     func() error { return held(c).Reject(flag("requeue")) },
		"channel.open":     func() error { return openChannel(conn, c) },
		"connection.close": conn.Close, "channel.close": ch.Close, "tx.select": ch.Tx, "tx.commit": ch.TxCommit, "tx.rollback": ch.TxRollback,
	}[c.Call]()
}

// connect reaches recovery by reflection, since older releases lack it.
func connect(c call) error {
	config, option := amqp.Config{Heartbeat: time.Duration(c.number("heartbeat")) * time.Second, Locale: "en_US"}, c.text("recovery")
	if option != "" {
		mode := map[string]int{"all": 0, "only-transient": 1, "no-topology": 2}[option]
		fill(&config, object{"Recovery": object{"TopologyRecoveryMode": mode, "ReconnectionConfig": object{"MaxRetryCount": 10, "RetryInterval": 10 * time.Millisecond}}})
	}
	conn, err := amqp.DialConfig(c.text("url"), config)
	if err != nil {
		return err
	}
	handles.Store(c.As, conn)
	go watchClose("connection.closed", c.As, conn.NotifyClose(make(chan *amqp.Error, 1)))
	go each(conn.NotifyBlocked(make(chan amqp.Blocking, backlog)), func(b amqp.Blocking) {
		emit(map[bool]string{true: "connection.blocked", false: "connection.unblocked"}[b.Active], c.As, "NotifyBlocked", object{"reason": b.Reason})
	})
	if notify := reflect.ValueOf(conn).MethodByName("NotifyStateChange"); option != "" {
		changes := reflect.MakeChan(notify.Type().In(0), backlog)
		notify.Call([]reflect.Value{changes})
		go func() {
			for change, ok := changes.Recv(); ok; change, ok = changes.Recv() {
				if fmt.Sprint(change.Elem().FieldByName("To")) == "open" {
					emit("connection.recovered", c.As, "NotifyStateChange", nil)
				}
			}
		}()
	}
	return nil
}

func openChannel(conn *amqp.Connection, c call) error {
	ch, err := conn.Channel()
	if err == nil && c.flag("confirm") {
		err = ch.Confirm(false)
	}
	if err != nil {
		return err
	}
	handles.Store(c.As, ch)
	confirm := func(via string, tag uint64, ok bool) {
		emit("confirm", c.As, via, object{"delivery-tag": tag, "acked": ok})
	}
	acks, nacks := ch.NotifyConfirm(make(chan uint64, backlog), make(chan uint64, backlog))
	go each(acks, func(tag uint64) { confirm("NotifyConfirm", tag, true) })
	go each(nacks, func(tag uint64) { confirm("NotifyConfirm", tag, false) })
	go each(ch.NotifyPublish(make(chan amqp.Confirmation, backlog)), func(v amqp.Confirmation) { confirm("NotifyPublish", v.DeliveryTag, v.Ack) })
	go each(ch.NotifyCancel(make(chan string, backlog)), func(tag string) { emit("basic.cancel", c.As, "NotifyCancel", object{"consumer-tag": tag}) })
	go each(ch.NotifyReturn(make(chan amqp.Return, backlog)), func(r amqp.Return) {
		emit("basic.return", c.As, "NotifyReturn", content(r, object{"reply-code": r.ReplyCode, "reply-text": r.ReplyText}))
	})
	go watchClose("channel.closed", c.As, ch.NotifyClose(make(chan *amqp.Error, 1)))
	return nil
}

func each[T any](values <-chan T, report func(T)) (count int) {
	for value := range values {
		report(value)
		count++
	}
	return count
}

func watchClose(event, on string, errs chan *amqp.Error) {
	if each(errs, func(err *amqp.Error) { emit(event, on, "NotifyClose", describe(err)) }) == 0 {
		emit(event, on, "NotifyClose", nil)
	}
}

func consume(ch *amqp.Channel, c call, table amqp.Table) error {
	stream, err := ch.Consume(c.text("queue"), c.text("consumer-tag"), c.flag("no-ack"), c.flag("exclusive"), false, false, table)
	if err == nil {
		go func() {
			each(stream, func(d amqp.Delivery) { emit("basic.deliver", c.On, "Consume", delivery(d, object{"call": c.ID})) })
			emit("consumer.ended", c.On, "Consume", object{"call": c.ID})
		}()
	}
	return err
}

func publish(ch *amqp.Channel, c call) error {
	given, plain := c.Args["properties"].(object), object{"body": c.text("body")}
	for _, name := range properties {
		plain[strings.ReplaceAll(name, "-", "")] = given[name]
	}
	message := amqp.Publishing{Headers: toTable(given["headers"])}
	fill(&message, plain)
	if seconds, ok := given["timestamp"].(string); ok {
		message.Timestamp = toScalar("timestamp", seconds).(time.Time)
	}
	deferred, err := ch.PublishWithDeferredConfirmWithContext(context.Background(), c.text("exchange"), c.text("routing-key"), c.flag("mandatory"), false, message)
	if err == nil && c.flag("outcome") && deferred != nil {
		go func() { emit("outcome", c.On, "DeferredConfirmation", object{"call": c.ID, "acked": deferred.Wait()}) }()
	}
	return err
}

func delivery(d amqp.Delivery, data object) object {
	lock.Lock()
	defer lock.Unlock()
	data["message"], data["consumer-tag"], data["delivery-tag"], data["redelivered"] = len(deliveries), d.ConsumerTag, d.DeliveryTag, d.Redelivered
	deliveries = append(deliveries, d)
	return content(d, data)
}

func held(c call) amqp.Delivery {
	lock.Lock()
	defer lock.Unlock()
	return deliveries[c.number("message")]
}

// content adds to data what a Delivery and a Return have in common.
func content(message any, data object) object {
	field := func(name string) any {
		return reflect.ValueOf(message).FieldByNameFunc(func(f string) bool { return strings.EqualFold(f, strings.ReplaceAll(name, "-", "")) }).Interface()
	}
	plain := object{"headers": fromValue(field("headers"))["table"]}
	for _, name := range properties {
		plain[name] = field(name)
	}
	if at := field("timestamp").(time.Time); !at.IsZero() {
		plain["timestamp"] = fmt.Sprint(at.Unix())
	}
	data["exchange"], data["routing-key"], data["properties"], data["body"] = field("exchange"), field("routing-key"), plain, field("body")
	return data
}

// must gives up on a call whose value does not fit the library's Go type.
func must[T any](value T, err error) T {
	if err != nil {
		panic(misfit)
	}
	return value
}

// fill sets those fields of a struct that it has.
func fill(target any, fields object) { must(0, json.Unmarshal(must(json.Marshal(fields)), target)) }

func toTable(typed any) amqp.Table {
	fields, _ := typed.(object)
	table := amqp.Table{}
	for key, value := range fields {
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
	case "string":
		return text
	case "bytes":
		return must(base64.StdEncoding.DecodeString(text))
	case "timestamp":
		return time.Unix(must(strconv.ParseInt(text, 10, 64)), 0)
	case "decimal":
		var d amqp.Decimal
		must(fmt.Sscanf(text, "%de-%d", &d.Value, &d.Scale))
		return d
	}
	number := object{"int8": new(int8), "uint8": new(uint8), "int16": new(int16), "uint16": new(uint16), "int32": new(int32),
		"uint32": new(uint32), "int64": new(int64), "float32": new(float32), "float64": new(float64)}[kind]
	must(fmt.Sscan(text, number))
	return reflect.ValueOf(number).Elem().Interface()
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
		return fromValue([]byte(v))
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
