package storm

import (
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/scenario/generate"
)

// Routing publishes through a random topology while another actor binds and unbinds.
func Routing(b *generate.Builder) {
	s := begin(b, odds{quorum: 10, confirm: 70, tx: 10, mandatory: 60, noAck: 40, leaves: 10, faults: 20})
	graph := s.drawGraph()
	s.phases(func() {
		s.crowd(s.Between(1, 3), s.Between(0, 2))
		if s.Percent(60) {
			graph.rebind()
		}
	})
}

// DeadLetter sends messages round a random graph of dead-letter exchanges, for every reason.
func DeadLetter(b *generate.Builder) {
	s := begin(b, odds{
		quorum: 20, ttl: 45, limit: 25, refuses: 25, deliveryLimit: 70, confirm: 80, expiration: 20,
		noAck: 5, rejects: 70, requeues: 15, leaves: 15, faults: 15,
	})
	s.drawGraveyard()
	s.phases(func() {
		s.crowd(s.Between(1, 2), s.Between(1, 3))
		s.inspector(3)
	})
}

// TTL mixes queue and message TTLs with consumers that are slow, late or hand messages back.
func TTL(b *generate.Builder) {
	s := begin(b, odds{quorum: 20, ttl: 45, confirm: 85, expiration: 70, noAck: 15, requeues: 50, leaves: 35, faults: 15})
	s.workQueues(s.Between(1, 2), 85)
	s.phases(func() {
		s.crowd(s.Between(1, 2), s.Weighted(3, 4, 1))
		s.inspector(3)
	})
}

// Priority builds a backlog of mixed priorities, and then consumes it while more arrives.
func Priority(b *generate.Builder) {
	family := odds{quorum: 25, limit: 15, refuses: 25, priority: 92, confirm: 90, noAck: 10, requeues: 35, leaves: 25, faults: 15}
	if b.Percent(25) {
		family.ttl, family.expiration = 30, 40
	}
	s := begin(b, family)
	s.workQueues(1, 40)
	s.crowd(s.Between(1, 3), 0)
	s.barrier(wait(0))
	s.phases(func() { s.crowd(s.Between(1, 2), s.Between(1, 2)) })
}

// Requeue has consumers nack, reject, recover, cancel, close and lose their connections, with poison messages.
func Requeue(b *generate.Builder) {
	s := begin(b, odds{
		quorum: 30, deliveryLimit: 35, confirm: 80, noAck: 5, rejects: 10, requeues: 70, consumerPriority: 10, leaves: 65, faults: 45,
	})
	s.workQueues(s.Between(1, 2), 35)
	s.phases(func() {
		s.crowd(s.Between(1, 2), s.Between(2, 3))
		s.inspector(0)
	})
}

// Confirms has publishers wait for each confirm, for batches or for none, with queues that fill and keys that miss.
func Confirms(b *generate.Builder) {
	s := begin(b, odds{quorum: 25, limit: 60, refuses: 80, confirm: 100, mandatory: 50, misses: 20, noAck: 30, leaves: 15, faults: 30})
	s.workQueues(s.Between(1, 3), 20)
	if len(s.queues) > 1 {
		s.fanOut()
	}
	s.phases(func() {
		s.crowd(s.Between(1, 3), s.Weighted(3, 2))
		if s.Percent(40) {
			s.inspector(40)
		}
	})
}

// Mixed draws from all features at once, while another actor changes the topology and makes invalid requests.
func Mixed(b *generate.Builder) {
	b.Thin(feature.TTL|feature.MaxLength|feature.Priority|feature.DeadLetter|feature.Tx|feature.SingleActiveConsumer, 65)
	s := begin(b, odds{
		quorum: 30, ttl: 20, limit: 25, refuses: 35, priority: 35, deliveryLimit: 50, singleActive: 30,
		confirm: 70, tx: 25, mandatory: 30, expiration: 15, misses: 8,
		noAck: 15, rejects: 30, requeues: 40, consumerPriority: 20, leaves: 45, faults: 25,
	})
	if s.Percent(40) {
		s.drawGraveyard()
	} else {
		s.workQueues(s.Between(1, 3), 50)
	}
	s.fanOut()
	s.phases(func() {
		s.crowd(s.Between(1, 2), s.Between(1, 3))
		s.inspector(15)
		s.meddler()
	})
}

// Crash takes the broker down while publishers await their confirms and consumers hold deliveries.
func Crash(b *generate.Builder) {
	s := begin(b, odds{quorum: 35, priority: 15, confirm: 85, tx: 15, noAck: 20, requeues: 25, leaves: 10})
	s.workQueues(s.Between(1, 3), 0)
	if s.Percent(40) {
		s.fanOut()
	}
	s.crowd(s.Between(1, 2), s.Weighted(2, 2, 1))
	s.operator()
	s.crowd(s.Between(0, 1), s.Between(0, 2))
	s.inspector(0)
}
