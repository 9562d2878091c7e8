package explore_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/conform/conform/internal/refbroker/bubble"
)

const orders, prefetch = 6, 2

// shop is a service and its test, on the virtual clock. An API publishes orders, a worker turns each into an invoice, and a
// ledger books the invoices. Its bug is the names of its mistakes.
type shop struct {
	bug   string
	world *bubble.World
	ctx   context.Context
	// suffix ends the names of the queues.
	suffix string

	mu     sync.Mutex
	booked map[string]int
}

func (s *shop) has(bug string) bool { return slices.Contains(strings.Fields(s.bug), bug) }

func (s *shop) test() {
	ctx, stop := context.WithCancel(context.Background())
	s.ctx, s.booked = ctx, map[string]int{}
	var parts sync.WaitGroup
	parts.Go(func() { s.keepUp("worker", s.work) })
	parts.Go(func() { s.keepUp("ledger", s.book) })
	if s.has("topology-not-restored") {
		parts.Go(func() { s.keepUp("cache", s.cachePrices()) })
	}
	next := 0
	parts.Go(func() { s.keepUp("api", func(ch *amqp.Channel, again bool) error { return s.order(ch, again, &next) }) })
	time.Sleep(5 * time.Second)
	stop()
	parts.Wait()
	if s.has("fails-by-itself") {
		s.world.Fail("the port is taken")
	}
	for n := range orders {
		if times := s.booked[fmt.Sprint("invoice-", n)]; times != 1 {
			s.world.Fail(fmt.Sprintf("invoice-%d was booked %d times", n, times))
		}
	}
}

// keepUp runs a part on one new connection after another, until it is done.
func (s *shop) keepUp(name string, part func(ch *amqp.Channel, again bool) error) {
	for ran := false; s.ctx.Err() == nil; time.Sleep(30 * time.Millisecond) {
		conn, ch, err := s.connect(name)
		if err == nil {
			err = part(ch, ran)
			ran = true
		} else if ran && s.has("never-reconnected") && name == "api" || !ran && s.has("gives-up-at-start") && name == "api" {
			return
		} else if ran && conn != nil && s.has("gives-up-in-a-reconnect") && name == "worker" {
			return
		}
		if conn != nil {
			_ = conn.Close()
		}
		if err == nil || ran && s.has("consumer-never-came-back") && name == "worker" {
			return
		}
	}
}

func (s *shop) connect(name string) (*amqp.Connection, *amqp.Channel, error) {
	conn, err := amqp.DialConfig("amqp://"+name, amqp.Config{Dial: func(_, _ string) (net.Conn, error) { return s.world.Dial(name) }})
	if err != nil {
		return nil, nil, err
	}
	ch, err := conn.Channel()
	for _, queue := range []string{"orders", "invoices"} {
		if err == nil {
			_, err = ch.QueueDeclare(queue+s.suffix, true, false, false, false, nil)
		}
	}
	return conn, ch, err
}

var errNacked = errors.New("nacked")

func (s *shop) send(ch *amqp.Channel, queue, body string) error {
	return s.sendTo(ch, "", queue+s.suffix, body)
}

func (s *shop) sendTo(ch *amqp.Channel, exchange, key, body string) error {
	message := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(body)}
	if s.has("not-persistent") {
		message.DeliveryMode = amqp.Transient
	}
	confirmation, err := ch.PublishWithDeferredConfirm(exchange, key, false, false, message)
	if err != nil || confirmation == nil || confirmation.Wait() || s.has("nack-ignored") && !ch.IsClosed() {
		return err
	}
	return errNacked
}

func (s *shop) order(ch *amqp.Channel, again bool, next *int) error {
	if forgets := s.has("published-without-confirms") || again && s.has("confirms-not-restored"); !forgets {
		if err := ch.Confirm(false); err != nil {
			return err
		}
	}
	for ; *next < orders; *next++ {
		err := s.send(ch, "orders", fmt.Sprint("order-", *next))
		if errors.Is(err, errNacked) && ch.IsClosed() && s.has("unconfirmed-not-retried") {
			*next++
		}
		if err != nil {
			return err
		}
		time.Sleep(5 * time.Millisecond)
	}
	return nil
}

func (s *shop) consume(ch *amqp.Channel, queue string, autoAck bool, handle func(d amqp.Delivery) error) error {
	deliveries, err := ch.Consume(queue+s.suffix, queue, autoAck, false, false, false, nil)
	for err == nil {
		select {
		case <-s.ctx.Done():
			return nil
		case delivery, open := <-deliveries:
			if !open {
				return amqp.ErrClosed
			}
			err = handle(delivery)
		}
	}
	return err
}

func (s *shop) work(ch *amqp.Channel, again bool) error {
	if again && s.has("prefetch-not-restored") {
		s.world.Fail("the worker is swamped")
	} else if err := ch.Qos(prefetch, 0, false); err != nil {
		return err
	}
	if err := ch.Confirm(false); err != nil {
		return err
	}
	return s.consume(ch, "orders", s.has("consumed-without-acks"), func(d amqp.Delivery) error {
		if s.has("acked-before-confirm") {
			_ = d.Ack(false)
		}
		time.Sleep(20 * time.Millisecond)
		err := s.send(ch, "invoices", strings.Replace(string(d.Body), "order", "invoice", 1))
		if err != nil || s.has("acked-before-confirm") || s.has("consumed-without-acks") {
			return err
		}
		return d.Ack(false)
	})
}

// cachePrices publishes each price to itself, through an auto-delete queue that it binds only once.
func (s *shop) cachePrices() func(ch *amqp.Channel, again bool) error {
	bound, next := false, 0
	return func(ch *amqp.Channel, _ bool) error {
		_, err := ch.QueueDeclare("cache", false, true, false, false, nil)
		if err == nil && !bound {
			err = ch.QueueBind("cache", "prices", "amq.direct", false, nil)
		}
		prices, consumeErr := ch.Consume("cache", "", true, false, false, false, nil)
		if err = errors.Join(err, consumeErr, ch.Confirm(false)); err != nil {
			return err
		}
		for bound = true; next < orders; next++ {
			if err := s.sendTo(ch, "amq.direct", "prices", fmt.Sprint("price-", next)); err != nil {
				return err
			}
			select {
			case _, open := <-prices:
				if !open {
					return amqp.ErrClosed
				}
			case <-s.ctx.Done():
				s.world.Fail("a price was not cached")
				return nil
			}
		}
		return nil
	}
}

func (s *shop) book(ch *amqp.Channel, again bool) error {
	if !again && s.has("harmless-prefetch-lapse") {
		if err := ch.Qos(prefetch, 0, false); err != nil {
			return err
		}
	}
	autoAck := s.has("books-without-acks")
	return s.consume(ch, "invoices", autoAck, func(d amqp.Delivery) error {
		if autoAck {
			// Like many libraries, it drops what it has read once the connection is gone.
			if time.Sleep(10 * time.Millisecond); ch.IsClosed() {
				return amqp.ErrClosed
			}
		}
		s.mu.Lock()
		if s.booked[string(d.Body)] == 0 || s.has("delivered-twice") {
			s.booked[string(d.Body)]++
		}
		s.mu.Unlock()
		if autoAck {
			return nil
		}
		return d.Ack(false)
	})
}
