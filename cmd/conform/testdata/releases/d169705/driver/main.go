// This program is the gate's driver for amqp091-go 1.8.1 and later. The gate builds it inside the
// module of the current directory, so it keeps to Go 1.18 and to what every release offers.
package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// version is set by the linker.
var version = "unknown"

// misfit is what a conversion panics with to end its call.
const misfit = "a value does not fit its Go type"

type object = map[string]any

type call struct {
	ID           int
	Call, On, As string
	Args         args
}

var (
	output        sync.Mutex
	handles       sync.Map // connections and channels, by name
	messages      sync.Map // deliveries, by number
	numbering     sync.Mutex
	lastMessage   int
	recoveryModes = map[string]uint64{"all": 0, "only-transient": 1, "no-topology": 2}
)

func main() {
	send(hello())
	for input := json.NewDecoder(bufio.NewReader(os.Stdin)); ; {
		var c call
		if input.Decode(&c) != nil {
			return
		}
		go answer(c)
	}
}

func hello() object {
	recovery := object{}
	if field, ok := reflect.TypeOf(amqp.Config{}).FieldByName("Recovery"); ok {
		recovery["no-topology"] = []string{"channels"}
		if _, ok := field.Type.Elem().FieldByName("TopologyRecoveryMode"); ok {
			recovery["all"] = []string{"channels", "consumers", "transient-topology", "all-topology"}
			recovery["only-transient"] = []string{"channels", "consumers", "transient-topology"}
		}
	}
	return object{"protocol": 1, "library": "amqp091-go", "version": version, "styles": []object{{
		"name":     "default",
		"features": []string{"overlap-channels", "overlap-messages", "transactions", "update-secret"},
		"recovery": recovery,
		"listeners": map[string][]string{
			"basic.deliver": {"Consume"}, "consumer.ended": {"Consume"}, "basic.cancel": {"NotifyCancel"},
			"basic.return": {"NotifyReturn"}, "confirm": {"NotifyPublish", "NotifyConfirm"}, "outcome": {"DeferredConfirmation"},
			"connection.blocked": {"NotifyBlocked"}, "connection.unblocked": {"NotifyBlocked"},
			"channel.closed": {"NotifyClose"}, "connection.closed": {"NotifyClose"},
		},
	}}}
}

func send(message object) {
	output.Lock()
	defer output.Unlock()
	if err := json.NewEncoder(os.Stdout).Encode(message); err != nil {
		panic(err)
	}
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
	var reply *amqp.Error
	if errors.As(err, &reply) {
		return object{"code": reply.Code, "text": reply.Reason}
	}
	return object{"text": err.Error()}
}

func perform(c call) (object, error) {
	handle, _ := handles.Load(c.On)
	switch c.Call {
	case "ping":
		return object{}, nil
	case "connection.open":
		return object{}, connect(c)
	case "connection.close":
		return object{}, handle.(*amqp.Connection).Close()
	case "connection.update-secret":
		return object{}, handle.(*amqp.Connection).UpdateSecret(c.Args.NewSecret, c.Args.Reason)
	case "channel.open":
		return object{}, openChannel(handle.(*amqp.Connection), c)
	}
	return performOnChannel(handle.(*amqp.Channel), c)
}

func connect(c call) error {
	config := amqp.Config{Heartbeat: time.Duration(c.Args.Heartbeat) * time.Second, Locale: "en_US"}
	if c.Args.Recovery != "" {
		// Older releases lack these fields, so they cannot be named in source.
		recovery := allocate(reflect.ValueOf(&config).Elem().FieldByName("Recovery"))
		retry := allocate(recovery.FieldByName("ReconnectionConfig"))
		retry.FieldByName("MaxRetryCount").SetInt(10)
		retry.FieldByName("RetryInterval").SetInt(int64(10 * time.Millisecond))
		if mode := recovery.FieldByName("TopologyRecoveryMode"); mode.IsValid() {
			mode.SetUint(recoveryModes[c.Args.Recovery])
		}
	}
	conn, err := amqp.DialConfig(c.Args.URL, config)
	if err != nil {
		return err
	}
	handles.Store(c.As, conn)
	go watchClose("connection.closed", c.As, conn.NotifyClose(make(chan *amqp.Error, 1)))
	go each(conn.NotifyBlocked(make(chan amqp.Blocking, backlog)), func(b amqp.Blocking) {
		event := map[bool]string{true: "connection.blocked", false: "connection.unblocked"}[b.Active]
		emit(event, c.As, "NotifyBlocked", object{"reason": b.Reason})
	})
	if c.Args.Recovery != "" {
		notify := reflect.ValueOf(conn).MethodByName("NotifyStateChange")
		changes := reflect.MakeChan(notify.Type().In(0), backlog)
		notify.Call([]reflect.Value{changes})
		go watchRecovery(c.As, changes)
	}
	return nil
}

// backlog is the room in each listener, so that the driver never holds the library up.
const backlog = 256

func allocate(pointer reflect.Value) reflect.Value {
	pointer.Set(reflect.New(pointer.Type().Elem()))
	return pointer.Elem()
}

func each[T any](values <-chan T, report func(T)) {
	for value := range values {
		report(value)
	}
}

func watchClose(event, on string, errs chan *amqp.Error) {
	reported := false
	for err := range errs {
		emit(event, on, "NotifyClose", describe(err))
		reported = true
	}
	if !reported {
		emit(event, on, "NotifyClose", object{})
	}
}

func watchRecovery(on string, changes reflect.Value) {
	for change, ok := changes.Recv(); ok; change, ok = changes.Recv() {
		if fmt.Sprint(change.Elem().FieldByName("To")) == "open" {
			emit("connection.recovered", on, "NotifyStateChange", object{})
		}
	}
}
