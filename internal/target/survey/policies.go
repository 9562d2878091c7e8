package survey

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
)

// absence is how long a message that is on its way from queue to queue is waited for.
const absence = time.Second

// watching leaves a message in one queue, and nobody near another, and sees whether they last.
func (s *Survey) watching(span time.Duration) experiment {
	return func(p *probe, t *topology.QueueType) (*Obstacle, error) {
		began := p.client.Now()
		idle, queue := p.queue(t, "idle"), p.queue(t, "waiting")
		p.must(&wire.ExchangeDeclare{Exchange: p.name("x"), Type: "direct"})
		sent := p.client.Now()
		acked := p.confirmed(queue, 0, 1, 1)
		// By then the message has surely waited for the whole span.
		end := p.client.Now() + span
		for stayed, lasted := time.Duration(0), time.Duration(0); p.err == nil; {
			asked := p.client.Now()
			// Unlike a declare, a bind is no use of the queue.
			if _, err := p.call(&wire.QueueBind{Queue: idle, Exchange: p.name("x")}); refusalOf(err).hasCode(wire.NotFound) {
				effect := fmt.Sprintf("an unused %s queue is deleted within %v", t.Name, rounded(p.client.Now()-began))
				found := policy(t, "expires", effect, func(u *usage) bool { return u.idle() >= lasted })
				found.overshadows = lasted < firstWatch
				return found, nil
			}
			count, err := p.count(queue)
			if err == nil && count == 0 {
				gone := p.client.Now() - sent
				found := vanishing(t, stayed, gone)
				if len(acked) > 0 && gone < span {
					// The count alone may lag.
					got, err := p.get(queue, true, firstWatch)
					found.certainLoss = err == nil && got.Content == nil
				}
				return found, nil
			}
			if stayed, lasted = max(asked-sent-s.info.RoundTrip, 0)*9/10, (asked-sent)*9/10; err != nil || asked >= end {
				if err == nil && s.configurable {
					s.plant(p, t, queue)
				}
				return nil, err
			}
			p.err = p.sleep(min(max(firstWatch/4, (asked-sent)/8), end-asked))
		}
		return nil, p.err
	}
}

// vanishing describes a message that was seen after one time, and gone after another.
func vanishing(t *topology.QueueType, seen, gone time.Duration) *Obstacle {
	keys := "message-ttl"
	if seen == 0 {
		keys += " or a max-length of 0"
	}
	effect := fmt.Sprintf("a message leaves a plain %s queue by itself within %v", t.Name, rounded(gone))
	found := policy(t, keys, effect, func(u *usage) bool { return u.messages > 0 && u.held() >= seen })
	found.overshadows = seen < 2*time.Second
	return found
}

func rounded(d time.Duration) time.Duration {
	const unit = 100 * time.Millisecond
	return (d + unit).Truncate(unit)
}

// filling publishes to a plain queue and sees what it keeps. If not all, bodies of one byte tell which limit it is.
// An earlier look may have shown that it keeps so many bytes.
func filling(messages, size, keptBefore int) experiment {
	return func(p *probe, t *topology.QueueType) (*Obstacle, error) {
		kept, safe, err := fill(p, t, "large", messages, size)
		if err != nil || kept == messages {
			return nil, err
		}
		keptSmall, safeSmall, err := fill(p, t, "small", messages, 1)
		if err != nil {
			return nil, err
		}
		if safeSmall == safe && keptSmall < messages && kept > 0 {
			effect := fmt.Sprintf("a plain %s queue keeps %d of %d messages", t.Name, kept, messages)
			found := policy(t, "max-length", effect, func(u *usage) bool { return u.messages > safe })
			found.overshadows = safe < 2
			return found, nil
		}
		effect := fmt.Sprintf("a plain %s queue keeps %d of %d messages of %d bytes", t.Name, kept, messages, size)
		return policy(t, "max-length-bytes", effect, func(u *usage) bool {
			return u.bytes > max(safe*size, safeSmall, keptBefore) || keptSmall < messages && u.messages > safeSmall
		}), nil
	}
}

// fill returns how many messages the queue kept, and how many it surely keeps. A limit keeps the last ones, or the
// first and refuses the rest; anything else is a mishap.
func fill(p *probe, t *topology.QueueType, name string, messages, size int) (kept, safe int, err error) {
	queue := p.queue(t, name)
	var acked []int
	// A logged queue overshoots by what is in flight, so the batches start small.
	for from, batch, before := 0, 1, 0; from < messages && len(acked) == from && p.err == nil; from, batch = from+batch, from+batch {
		safe, before = before, from
		acked = append(acked, p.confirmed(queue, from, min(batch, messages-from), size)...)
	}
	held := p.drain(queue)
	switch {
	case p.err != nil:
		return 0, 0, p.err
	case len(held) > len(acked) || !slices.Equal(held, acked[len(acked)-len(held):]):
		return 0, 0, mishap(fmt.Sprintf("a plain %s queue confirmed the messages %.200s and then gave %.200s", t.Name, fmt.Sprint(acked), fmt.Sprint(held)))
	case !t.Logged || len(held) < len(acked):
		safe = len(held)
	}
	return len(held), safe, nil
}

// findOverflow sees whether a queue that was declared with a length limit refuses messages.
func findOverflow(p *probe, t *topology.QueueType) (*Obstacle, error) {
	queue := p.queue(t, "limited", "x-max-length", 1)
	for id := range 4 {
		if acked := p.confirmed(queue, id, 1, 1); p.err == nil && len(acked) == 0 {
			effect := fmt.Sprintf("a full %s queue refuses messages, though it was declared to drop the oldest", t.Name)
			return policy(t, "overflow", effect, func(u *usage) bool { return u.queues[t].limited }), nil
		}
	}
	return nil, p.err
}

// findDeadLettering rejects a message in a queue with a dead-letter exchange, and one in a queue without.
func findDeadLettering(p *probe, t *topology.QueueType) (*Obstacle, error) {
	exchange := p.name("letters")
	p.must(&wire.ExchangeDeclare{Exchange: exchange, Type: "fanout"})
	source, letters := p.queue(t, "source", deadLetterExchange, exchange), p.queue(topology.Classic, "letters")
	p.must(&wire.QueueBind{Queue: letters, Exchange: exchange})
	p.reject(source)
	if p.err != nil {
		return nil, p.err
	}
	letter, err := p.get(letters, true, absence)
	if got, ok := letter.Method.(*wire.BasicGetOk); ok && got.RoutingKey != source {
		effect := fmt.Sprintf("the dead letters of a %s queue get the routing key %.100q", t.Name, got.RoutingKey)
		return policy(t, "dead-letter-routing-key", effect, func(u *usage) bool { return u.queues[t].deadLetters }), nil
	} else if err != nil || t != topology.Classic {
		return nil, err
	}
	p.reject(letters)
	if p.err != nil {
		return nil, p.err
	}
	if letter, err = p.get(letters, true, firstWatch/2); letter.Content != nil && has(letter.Content.Headers, "x-death") {
		return policy(nil, "dead-letter-exchange", "a rejected message comes back to its plain queue as a dead letter", func(u *usage) bool {
			return u.refused > 0
		}), nil
	}
	return nil, err
}

// findDeliveryLimit gives a message back until it stays away.
func (s *Survey) findDeliveryLimit(p *probe, t *topology.QueueType) (*Obstacle, error) {
	// A profile without a limit is tried as far as the usual one.
	const usual = 20
	limit := s.info.Profile.Quorum.DeliveryLimit
	queue, returns := p.queue(t, "returned"), 0
	if len(p.confirmed(queue, 0, 1, 1)) == 0 {
		return nil, p.err
	}
	p.must(&wire.BasicConsume{Queue: queue})
	for ; p.err == nil && returns <= max(limit, usual)+1; returns++ {
		// The message is expected to stay away in the end, which must not cost every run the whole wait.
		patience := absence
		if limit > 0 && returns > limit {
			patience = firstWatch / 3
		}
		event, err := p.await(patience+2*s.info.RoundTrip, wire.IDBasicDeliver)
		if errors.Is(err, client.ErrTimeout) {
			break
		} else if p.err = err; err == nil {
			p.err = p.send(&wire.BasicReject{DeliveryTag: event.Method.(*wire.BasicDeliver).DeliveryTag, Requeue: true}, nil)
		}
	}
	if p.err != nil || returns == 0 || limit > 0 && returns == limit+1 || limit == 0 && returns > usual {
		return nil, p.err
	}
	effect, threshold := fmt.Sprintf("a plain %s queue drops a message at return %d", t.Name, returns), returns-1
	if limit > 0 && returns > limit {
		effect, threshold = fmt.Sprintf("a plain %s queue keeps a message after %d returns", t.Name, returns-1), limit
	} else if count, err := p.count(queue); err != nil || count > 0 || len(p.conn.Unread()) > 0 {
		// The message was only slow.
		return nil, err
	}
	return policy(t, "delivery-limit", effect, func(u *usage) bool { return u.deliveries > 0 && u.redeliveries >= threshold }), nil
}

// findAlternateExchange publishes where nothing is bound. An exchange's own argument wins over a policy, and tells
// that from a broker which returns nothing.
func findAlternateExchange(p *probe, _ *topology.QueueType) (*Obstacle, error) {
	returns := func(name string, arguments ...any) bool {
		p.must(&wire.ExchangeDeclare{Exchange: p.name(name), Type: "direct", Arguments: wire.NewTable(arguments...)})
		p.must(&wire.ConfirmSelect{})
		if p.err == nil {
			p.err = p.send(&wire.BasicPublish{Exchange: p.name(name), Mandatory: true}, &wire.Content{Body: []byte{0}})
		}
		if p.err == nil {
			_, p.err = p.await(answerPatience, wire.IDBasicAck, wire.IDBasicNack)
		}
		_, err := p.await(0, wire.IDBasicReturn)
		return err == nil
	}
	if p.err = p.connect(); p.err != nil || returns("plain") || !returns("own", alternateExchange, p.name("nowhere")) || p.err != nil {
		return nil, p.err
	}
	return policy(nil, alternateExchange, "an exchange passes on what it cannot route, and does not return it", func(u *usage) bool { return u.mandatory }), nil
}

// findGlobalPrefetch sees whether a quorum queue, which cannot share a prefetch with other consumers, is asked to.
func (s *Survey) findGlobalPrefetch(p *probe, _ *topology.QueueType) (*Obstacle, error) {
	queue := p.queue(topology.Quorum, "shared")
	p.must(&wire.BasicQos{PrefetchCount: 1, Global: true})
	if p.err != nil {
		return nil, p.err
	}
	_, err := p.call(&wire.BasicConsume{Queue: queue})
	global := refusalOf(err).hasCode(wire.NotImplemented)
	if global == s.info.Profile.GlobalPrefetch || err != nil && !global {
		return nil, nil
	}
	return &Obstacle{
		Effect:  "a global prefetch works otherwise than in this release, as when the deprecated global_qos is " + map[bool]string{true: "permitted", false: "denied"}[global],
		Advice:  "leave that setting at its default, or --skip the cases",
		touches: func(u *usage) bool { return u.globalPrefetch },
	}, nil
}
