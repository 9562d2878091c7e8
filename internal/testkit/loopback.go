package testkit

import (
	"net"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/conform/conform/internal/refbroker/server"
)

// Patience is how long a spec waits for something that must happen, on a machine that may be very busy.
const Patience = time.Minute

// Must returns the value of a call that must not fail.
func Must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// Listen listens on a free loopback port.
func Listen() net.Listener { return Must(net.Listen("tcp", "127.0.0.1:0")) }

// StartServer serves a broker on a free port, and returns it with its address.
func StartServer(config server.Config) (*server.Server, string) {
	GinkgoHelper()
	listener := Listen()
	return StartServerOn(listener, config), listener.Addr().String()
}

// StartServerOn serves a broker on the listener.
func StartServerOn(listener net.Listener, config server.Config) *server.Server {
	GinkgoHelper()
	if config.OnError == nil {
		config.OnError = func(err error) {
			defer GinkgoRecover()
			Fail(err.Error())
		}
	}
	s, ended := Must(server.New(config)), make(chan error, 1)
	go func() { ended <- s.Serve(listener) }()
	DeferCleanup(func() {
		s.Close()
		Expect(<-ended).To(Succeed())
	})
	return s
}

// Client is an amqp091-go connection with one channel.
type Client struct {
	*amqp.Channel
	Conn *amqp.Connection
	// Ended gives the reason why the connection ended.
	Ended chan *amqp.Error
}

// Dial logs in at [USER:PASSWORD@]HOST:PORT[/VHOST], by default as guest.
func Dial(address string) *Client {
	GinkgoHelper()
	return Open(Must(amqp.DialConfig("amqp://"+address, amqp.Config{Heartbeat: Patience})))
}

// Open opens a channel on the connection.
func Open(conn *amqp.Connection) *Client {
	GinkgoHelper()
	DeferCleanup(func() { _ = conn.CloseDeadline(time.Now()) })
	return &Client{Must(conn.Channel()), conn, conn.NotifyClose(make(chan *amqp.Error, 1))}
}

// Declare declares a durable queue.
func (c *Client) Declare(queue string, arguments amqp.Table) {
	GinkgoHelper()
	Must(c.QueueDeclare(queue, true, false, false, false, arguments))
}

// Send publishes persistent messages to a queue, and does not wait for them to arrive.
func (c *Client) Send(queue string, bodies ...string) {
	GinkgoHelper()
	for _, body := range bodies {
		Expect(c.Publish("", queue, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(body)})).To(Succeed())
	}
}

// Subscribe consumes with acknowledgements.
func (c *Client) Subscribe(queue string) <-chan amqp.Delivery {
	GinkgoHelper()
	return Must(c.Consume(queue, "", false, false, false, false, nil))
}

// Next waits for a value.
func Next[T any](values <-chan T) (value T) {
	GinkgoHelper()
	select {
	case value = <-values:
	case <-time.After(Patience):
		Fail("nothing came in " + Patience.String())
	}
	return value
}

// DeadLetterTo gives the arguments of a queue whose dead letters go to another, and with a TTL expire.
func DeadLetterTo(queue string, ttl time.Duration) amqp.Table {
	arguments := amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}
	if ttl > 0 {
		arguments["x-message-ttl"] = ttl.Milliseconds()
	}
	return arguments
}
