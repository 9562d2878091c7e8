package refbroker_test

import (
	"fmt"
	"log"
	"net"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/conform/conform/refbroker"
)

func Example() {
	broker, err := refbroker.New(refbroker.Config{Definitions: []byte(`{"queues": [{"name": "mail"}]}`)})
	if err != nil {
		log.Fatal(err)
	}
	defer broker.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	go func() { _ = broker.Serve(listener) }()

	conn, err := amqp.Dial("amqp://guest:guest@" + listener.Addr().String())
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	ch, _ := conn.Channel()
	notices := conn.NotifyBlocked(make(chan amqp.Blocking, 2))

	broker.SetMemoryAlarm(true)
	_ = ch.Publish("", "mail", false, false, amqp.Publishing{Body: []byte("hello")})
	fmt.Println("blocked:", (<-notices).Reason)
	broker.SetMemoryAlarm(false)
	queue, _ := broker.Queue("/", "mail")
	fmt.Println("ready:", queue.Ready)
	// Output:
	// blocked: low on memory
	// ready: 1
}
