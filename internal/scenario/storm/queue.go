package storm

import (
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/defects"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/generate"
)

// queue is what actors need to know of a queue.
type queue struct {
	name         string
	kind         *topology.QueueType
	singleActive bool
	// unranked means that its consumers get no priority.
	unranked bool
}

// ttls are in milliseconds. They lie far enough apart for a real clock to tell them apart.
var ttls = []int{0, 5, 10, 10, 20, 20, 40, 60}

// declare adds a queue with arguments drawn by the odds, after those given.
func (s *storm) declare(name string, args wire.Table) queue {
	q := queue{name: name, kind: generate.QueueType(s.Maybe(feature.Quorum, s.quorum)), singleActive: s.Maybe(feature.SingleActiveConsumer, s.singleActive)}
	add := func(key string, value any) {
		if _, given := args.Get(key); !given {
			args = append(args, wire.Field{Key: key, Value: value})
		}
	}
	if q.kind == topology.Quorum {
		add("x-queue-type", "quorum")
	}
	if q.singleActive {
		add("x-single-active-consumer", true)
	}
	if s.Maybe(feature.TTL, s.ttl) {
		add("x-message-ttl", s.Integer(generate.Pick(s.Builder, ttls...)))
	}
	if s.Maybe(feature.MaxLength, s.limit) {
		s.drawLimit(q, add)
	}
	if q.kind.DeclaresPriorities && s.Maybe(feature.Priority, s.priority) {
		highest := generate.Pick[uint8](s.Builder, 1, 2, 3, 5, 5, 9, 20, 40)
		// RabbitMQ makes a folder for each level, so a queue with the most holds up all other cases for seconds.
		if highest == 40 && s.Percent(20) {
			highest = 254
		}
		s.priorities = []uint8{0, 1, highest / 2, highest - 1, highest, highest + 1}
		add("x-max-priority", s.Integer(int(highest)))
	}
	if q.kind.CountsDeliveries && s.Percent(s.deliveryLimit) {
		add("x-delivery-limit", s.Integer(generate.Pick(s.Builder, 0, 1, 2, 2, 3, -1)))
	}
	if q.kind == topology.Quorum && s.Profile.Quorum.DelayedRetry && !s.avoidsDelays(args) && s.Percent(s.requeues/4) {
		add("x-delayed-retry-type", generate.Pick(s.Builder, "all", "failed", "returned"))
		add("x-delayed-retry-min", s.Integer(generate.Pick(s.Builder, 2, 5)))
		add("x-delayed-retry-max", s.Integer(generate.Pick(s.Builder, 5, 12)))
	}
	q.unranked = s.AvoidsRanking(args)
	s.barrier(scenario.Step{DeclareQueue: &scenario.DeclareQueue{Queue: name, Args: args}})
	s.queues = append(s.queues, q)
	return q
}

// avoidsDelays reports whether a quorum queue with these arguments must do without delayed retries.
func (s *storm) avoidsDelays(args wire.Table) bool {
	_, counts := args.Get("x-max-length")
	_, weighs := args.Get("x-max-length-bytes")
	overflow, _ := wire.Lookup[string](args, "x-overflow")
	return (counts || weighs) && overflow != "reject-publish" && s.Avoids(defects.DelayedOverflow)
}

func (s *storm) drawLimit(q queue, add func(string, any)) {
	if s.Percent(80) {
		add("x-max-length", s.Integer(generate.Pick(s.Builder, 0, 1, 1, 2, 2, 3, 5, 8)))
	} else {
		add("x-max-length-bytes", s.Integer(generate.Pick(s.Builder, 5, 12, 256, 4096)))
	}
	switch {
	case !s.Percent(s.refuses):
	case q.kind.DeadLettersRefused && s.Maybe(feature.DeadLetter, 30):
		add("x-overflow", "reject-publish-dlx")
	default:
		add("x-overflow", "reject-publish")
	}
}

var queueNames = []string{"q1", "q2", "q3", "q4"}

// workQueues declares queues that actors publish to by name and take from. Their dead letters go to a queue of
// their own, if the odds allow, where a consumer shows when each arrived.
func (s *storm) workQueues(count, deadLetterPercent int) {
	const grave = "dead"
	buries := s.Maybe(feature.DeadLetter, deadLetterPercent)
	if buries {
		s.barrier(scenario.Step{DeclareQueue: &scenario.DeclareQueue{Queue: grave}})
	}
	for _, name := range queueNames[:count] {
		var args wire.Table
		if buries {
			args = wire.NewTable("x-dead-letter-exchange", "", "x-dead-letter-routing-key", grave)
		}
		s.sources = append(s.sources, s.declare(name, args))
		s.addresses = append(s.addresses, address{key: name})
	}
	if buries && s.Percent(75) {
		s.barrier(scenario.Step{Consume: &scenario.Consume{Queue: grave, NoAck: true}})
	}
}

// fanOut adds an address that leads to every queue so far.
func (s *storm) fanOut() {
	const exchange = "all"
	s.barrier(scenario.Step{DeclareExchange: &scenario.DeclareExchange{Exchange: exchange, Type: "fanout", Durable: true}})
	for _, q := range s.queues {
		s.barrier(scenario.Step{Bind: &scenario.Binding{Exchange: exchange, Queue: q.name}})
	}
	s.addresses = append(s.addresses, address{exchange: exchange})
}
