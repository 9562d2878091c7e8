// Package storm draws the storm cases of every family.
//
// A storm is a set-up and then one or two phases. In a phase, several actors publish, consume and meddle with no
// regard to each other, on a network with latency and faults, and against a broker that uses its latitude. Only
// the properties can judge that. A family is a set of odds, and a way to draw its topology.
//
// Every storm ends by itself: a consumer turns one message down only a few times. Its times add up to about a
// tenth of a second, so that it is quick on a real broker too.
package storm

import (
	"time"

	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/generate"
)

// odds are the chances, in percent, of what a family may draw.
type odds struct {
	// Of a queue.
	quorum, ttl, limit, refuses, priority, deliveryLimit, singleActive int
	// Of a publisher, or one of its publishes.
	confirm, tx, mandatory, expiration, misses int
	// Of a consumer.
	noAck, rejects, requeues, consumerPriority int
	// Of an actor, between two of its steps: that it ends its channel, its consumer or its connection.
	leaves int
	// Of a case.
	faults int
}

// storm is a case in the making.
type storm struct {
	*generate.Builder
	odds
	queues []queue
	// priorities are those of messages. They lie around the highest of the last priority queue declared.
	priorities []uint8
	// addresses are where publishers send, and sources the queues that actors take from.
	addresses []address
	sources   []queue
	// publishers and consumers are the actors so far, which faults can hit.
	publishers, consumers []string
}

// address is an exchange and a key. If draw is set, each publish gets its key and headers from it.
type address struct {
	exchange, key string
	draw          func(*scenario.Publish)
}

func begin(b *generate.Builder, family odds) *storm {
	s := b.Scenario
	s.Latitude = true
	s.Network.Latency = generate.Pick(b, 0, 0, 0, 100*time.Microsecond, time.Millisecond)
	if s.Network.Latency > 0 && b.Percent(50) {
		s.Network.Jitter = s.Network.Latency
	}
	s.Network.Split = b.Percent(10)
	s.DiskSync = generate.Pick(b, 0, 0, 500*time.Microsecond, 3*time.Millisecond)
	return &storm{Builder: b, odds: family, priorities: []uint8{0, 1, 4, 5, 9, 200}}
}

// barrier adds steps that run after all before them, and before all after them.
func (s *storm) barrier(steps ...scenario.Step) { s.Add(generate.Place{}, steps...) }

func wait(d time.Duration) scenario.Step { return scenario.Step{Wait: &d} }

func (s *storm) milliseconds(choices ...int) time.Duration {
	return time.Duration(generate.Pick(s.Builder, choices...)) * time.Millisecond
}

// pause lets a little time pass for one actor, or none.
func (s *storm) pause(at generate.Place) {
	if d := s.milliseconds(0, 0, 1, 2, 5, 12); d > 0 {
		s.Add(at, wait(d))
	}
}

// cast gives the n'th actor of a kind its name and a channel, and remembers it.
func (s *storm) cast(actors *[]string, kind string, n int) generate.Place {
	name := kind + "-" + string(rune('1'+n))
	if n >= len(*actors) {
		*actors = append(*actors, name)
	}
	return generate.Place{Actor: name, Channel: s.Channel()}
}

// crowd adds one phase's publishers and consumers.
func (s *storm) crowd(publishers, consumers int) {
	for n := range consumers {
		s.consumer(s.cast(&s.consumers, "consumer", n))
	}
	for n := range publishers {
		s.publisher(s.cast(&s.publishers, "publisher", n))
	}
}

// phases draws one or two phases, and then the faults that may hit them.
func (s *storm) phases(phase func()) {
	for range 1 + s.Weighted(2, 1) {
		phase()
		s.barrier(wait(s.lull()))
	}
	s.drawFaults()
}

// lull is the time after a phase, in which consumers work on and TTLs run out.
func (s *storm) lull() time.Duration {
	if s.ttl+s.expiration > 0 {
		return s.milliseconds(5, 25, 45, 70)
	}
	return s.milliseconds(2, 5, 12)
}
