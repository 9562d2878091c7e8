package brokertest_test

import (
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/conform/conform/refbroker/brokertest"
)

// An hour's TTL runs out in a millisecond.
func ExampleStart() {
	t := new(witness) // In a test, this is its *testing.T or GinkgoT().
	defer t.finish()

	broker := brokertest.Start(t, brokertest.WithManualClock())
	conn, err := amqp.Dial(broker.URL)
	if err != nil {
		t.Fatalf("%v", err)
	}
	defer conn.Close()
	ch, _ := conn.Channel()
	_, _ = ch.QueueDeclare("due", true, false, false, false, nil)
	_, _ = ch.QueueDeclare("delayed", true, false, false, false, amqp.Table{
		"x-message-ttl": 3_600_000, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "due",
	})
	_ = ch.Publish("", "delayed", false, false, amqp.Publishing{Body: []byte("reminder")})

	broker.Advance(59 * time.Minute)
	fmt.Println("due after 59 minutes:", broker.Queue("due").Ready)
	broker.Advance(time.Minute)
	fmt.Printf("due after an hour: %s\n", broker.Messages("due")[0].Body)
	// Output:
	// due after 59 minutes: 0
	// due after an hour: reminder
}
