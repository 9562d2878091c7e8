// Package confirms is an example of an application under simulation: a publisher that tracks its confirms
// asynchronously and reconnects. It is ordinary amqp091-go code, and its tests find a bug in it.
package confirms

import (
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	window     = 8
	retryDelay = time.Second
)

var errLost = errors.New("the connection ended")

// Publisher gets each message into a durable queue at least once.
type Publisher struct {
	URL, Queue string
	Config     amqp.Config
	// Tracker remembers the messages that await their confirm.
	Tracker Tracker
}

// Tracker matches confirms to messages. Sequence numbers start at 1 on each channel.
type Tracker interface {
	Sent(sequence uint64, body string)
	Confirmed(sequence uint64) (body string)
	// Reconnected returns the messages that need sending again.
	Reconnected() []string
	Pending() int
}

// Publish returns once the broker has confirmed every body.
func (p *Publisher) Publish(bodies []string) {
	for {
		unsent, err := p.attempt(bodies)
		if err == nil {
			return
		}
		time.Sleep(retryDelay)
		bodies = append(p.Tracker.Reconnected(), unsent...)
	}
}

// attempt publishes on one connection, and returns the bodies that it did not get to.
func (p *Publisher) attempt(bodies []string) ([]string, error) {
	conn, err := amqp.DialConfig(p.URL, p.Config)
	if err != nil {
		return bodies, err
	}
	defer func() { _ = conn.CloseDeadline(time.Now().Add(retryDelay)) }()
	channel, err := p.prepare(conn)
	if err != nil {
		return bodies, err
	}
	confirms := channel.NotifyPublish(make(chan amqp.Confirmation, window))
	for sequence := uint64(1); len(bodies) > 0 || p.Tracker.Pending() > 0; {
		if len(bodies) > 0 && p.Tracker.Pending() < window {
			message := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(bodies[0])}
			if err := channel.Publish("", p.Queue, false, false, message); err != nil {
				return bodies, err
			}
			p.Tracker.Sent(sequence, bodies[0])
			sequence, bodies = sequence+1, bodies[1:]
			continue
		}
		confirm, open := <-confirms
		if !open {
			return bodies, errLost
		}
		if body := p.Tracker.Confirmed(confirm.DeliveryTag); !confirm.Ack {
			bodies = append(bodies, body)
		}
	}
	return nil, nil
}

func (p *Publisher) prepare(conn *amqp.Connection) (*amqp.Channel, error) {
	channel, err := conn.Channel()
	if err != nil {
		return nil, err
	}
	if _, err := channel.QueueDeclare(p.Queue, true, false, false, false, nil); err != nil {
		return nil, err
	}
	return channel, channel.Confirm(false)
}
