package generate

import "github.com/conform/conform/internal/amqp/feature"

// mix is what sets one family's lockstep cases apart.
type mix struct {
	// core are the features that every case keeps. Each of the others is left out of some.
	core feature.Set
	// These give the least and the most of each.
	queueCount, exchangeCount, stepCount [2]int
	bindingsEach                         int
	// timed is the share of cases that wait, and ticks the most that one waits.
	timed, ticks int

	// crossesFeatures adds two meetings of features that are beside the point of the other families: transactions with quorum
	// queues that refuse publishes, and queues that change their type under one name.
	crossesFeatures bool
	// setsLimits means that a policy may give any queue a length limit later.
	setsLimits bool

	// The rest are percentages: of queues,
	quorum, deadLetters, queueTTLs, limits, refusals, priorityQueues, deliveryLimits int
	singleActive, exclusive, autoDelete, transient, leases                           int
	// of exchanges and bindings,
	alternates, exchangeBindings int
	// of channels and consumers,
	confirms, transactions, consumerPriorities int
	// and of messages.
	routed, mandatory, senderKeys, messageTTLs, priorities, persistent int

	moves []move
}

// move adds a step or a few.
type move struct {
	weight int
	make   func(*world)
}

// newWorld draws a case's features and sets the scene.
func (m mix) newWorld(b *Builder) *world {
	const keepPercent = 85
	b.Thin(b.Features&^(m.core|feature.Confirms|feature.Prefetch|feature.Quorum), keepPercent)
	b.beginScene(roleLayout)
	w := &world{Builder: b, mix: m, strict: b.Level == feature.LevelSpec}
	// Cases with one type of queue show its defects under its own name, and cost a real broker less.
	w.quorum = []int{0, 50, 100}[b.Weighted(100-m.quorum, m.quorum/2, m.quorum/2)]
	if b.Maybe(feature.TTL, m.timed) {
		w.ticksLeft, w.hasDeadlines = b.Between((m.ticks+1)/2, m.ticks), true
	}
	w.setUp()
	return w
}

// play adds a stretch of moves: those that the choices list, or else fresh ones up to a length between the two.
func (w *world) play(leastSteps, mostSteps int) {
	stretch := len(w.used.Plays)
	leastSteps, mostSteps = w.stretched(leastSteps), w.stretched(mostSteps)
	end, next := len(w.Scenario.Steps)+mostSteps, w.listedMoves(stretch)
	if stretch >= len(w.given.Plays) {
		end, next = w.freshMoves(stretch, leastSteps, mostSteps)
	}
	played := make([]Part, 0, mostSteps*2/3)
	for len(w.Scenario.Steps) < end && len(played) < 4*mostSteps {
		part, more := next()
		if !more {
			break
		}
		part.First = len(w.Scenario.Steps)
		w.begin(&played, part)
		w.moves[int(part.Role%Role(len(w.moves)))].make(w)
		w.current.End = len(w.Scenario.Steps)
	}
	w.used.Plays = append(w.used.Plays, played)
	w.beginScene(roleInterlude)
}

// stretched keeps a case with deadlines short, since a real broker has to get through all the steps between two of them in time.
func (w *world) stretched(steps int) int {
	const mostWithDeadlines = 70
	stretched := steps + steps*w.given.Longer/100
	if w.hasDeadlines {
		return min(stretched, max(steps, mostWithDeadlines))
	}
	return stretched
}

func (w *world) listedMoves(stretch int) func() (Part, bool) {
	at := -1
	return func() (Part, bool) {
		if at++; at >= len(w.given.Plays[stretch]) {
			return Part{}, false
		}
		return w.given.Plays[stretch][at], true
	}
}

// freshMoves stresses some moves and neglects others.
func (w *world) freshMoves(stretch, leastSteps, mostSteps int) (end int, next func() (Part, bool)) {
	var b Builder
	b.begin(&b.used.Scene, Part{Seed: w.given.Seed + uint64(stretch)})
	weights := make([]int, len(w.moves))
	for i, move := range w.moves {
		if weights[i] = move.weight; i > 0 {
			weights[i] *= Pick(&b, 0, 1, 1, 1, 1, 3)
		}
	}
	return len(w.Scenario.Steps) + b.Between(leastSteps, mostSteps), func() (Part, bool) {
		return Part{Role: Role(b.Weighted(weights...)), Seed: b.source.Uint64()}, true
	}
}

func (m mix) played(b *Builder) *world {
	w := m.newWorld(b)
	w.play(m.stepCount[0], m.stepCount[1])
	w.wait()
	return w
}

// Routing draws topologies and keys, and changes the topology while messages flow.
func Routing(b *Builder) { routing.played(b) }

var routing = mix{
	core:       feature.TopicExchange | feature.HeadersExchange | feature.Mandatory,
	queueCount: [2]int{2, 4}, exchangeCount: [2]int{1, 3}, stepCount: [2]int{30, 50}, bindingsEach: 3,
	quorum: 14, exclusive: 15, autoDelete: 6, transient: 40, alternates: 35, exchangeBindings: 22,
	confirms: 50, transactions: 8, routed: 88, mandatory: 55, senderKeys: 10,
	moves: []move{
		{40, (*world).publish}, {2, (*world).publishNowhere}, {7, (*world).bind}, {4, (*world).unbind}, {4, (*world).get},
		{2, (*world).consume}, {1, (*world).cancel}, {1, (*world).ack}, {1, (*world).replaceExchange}, {1, (*world).replaceQueue},
		{2, (*world).count}, {1, (*world).purge},
	},
}

// DeadLetter draws dead-letter graphs with loops, and lets messages die in them for every reason.
func DeadLetter(b *Builder) { deadLetter.played(b) }

var deadLetter = mix{
	core:       feature.DeadLetter,
	queueCount: [2]int{2, 4}, exchangeCount: [2]int{0, 2}, stepCount: [2]int{30, 50}, bindingsEach: 2, timed: 45, ticks: 3,
	quorum: 50, deadLetters: 85, queueTTLs: 25, limits: 36, refusals: 20, priorityQueues: 8, deliveryLimits: 65, transient: 20,
	alternates: 15, exchangeBindings: 8, confirms: 70, transactions: 6,
	routed: 25, mandatory: 10, senderKeys: 6, messageTTLs: 15, priorities: 8,
	moves: []move{
		{14, (*world).publish}, {3, (*world).burst}, {10, (*world).ladder}, {10, (*world).discard}, {4, (*world).laps},
		{4, (*world).wait}, {4, (*world).get}, {3, (*world).consume}, {2, (*world).cancel},
		{2, (*world).ack}, {2, (*world).count}, {1, (*world).closeChannel}, {1, (*world).purge}, {1, (*world).replaceQueue},
		{1, (*world).replaceExchange},
	},
}

// TTL mixes the TTLs of queues and of messages.
func TTL(b *Builder) { ttl.played(b) }

var ttl = mix{
	core:       feature.TTL | feature.DeadLetter,
	queueCount: [2]int{2, 3}, exchangeCount: [2]int{0, 1}, stepCount: [2]int{22, 36}, bindingsEach: 2, timed: 100, ticks: 5,
	quorum: 36, deadLetters: 60, queueTTLs: 45, limits: 8, refusals: 30, priorityQueues: 5, transient: 20, leases: 25,
	confirms: 70, routed: 15, mandatory: 10, senderKeys: 3, messageTTLs: 55,
	moves: []move{
		{20, (*world).publish}, {3, (*world).burst}, {8, (*world).wait}, {2, (*world).idle},
		{6, (*world).get}, {3, (*world).consume}, {3, (*world).cancel}, {2, (*world).ack}, {3, (*world).requeue},
		{1, (*world).discard}, {1, (*world).ladder}, {3, (*world).count}, {1, (*world).closeChannel},
	},
}

// Priority sends messages of mixed priorities past prefetch, limits, TTLs and requeues.
func Priority(b *Builder) { priority.played(b) }

var priority = mix{
	core:       feature.Priority,
	queueCount: [2]int{1, 2}, stepCount: [2]int{35, 60}, timed: 15, ticks: 2,
	quorum: 30, deadLetters: 25, queueTTLs: 12, limits: 20, refusals: 25, priorityQueues: 90, deliveryLimits: 15, transient: 20,
	confirms: 60, transactions: 6, consumerPriorities: 25, mandatory: 5, messageTTLs: 4, priorities: 75, persistent: 20,
	moves: []move{
		{16, (*world).publish}, {9, (*world).burst}, {8, (*world).get}, {3, (*world).consume},
		{4, (*world).cancel}, {9, (*world).ack}, {6, (*world).requeue}, {2, (*world).discard}, {1, (*world).laps},
		{2, (*world).wait}, {1, (*world).recover}, {2, (*world).closeChannel}, {2, (*world).count},
		{1, (*world).purge},
	},
}

// Requeue gives messages back in every way that there is, while consumers come and go.
func Requeue(b *Builder) { requeue.played(b) }

var requeue = mix{
	core:       feature.Nack,
	queueCount: [2]int{1, 2}, stepCount: [2]int{40, 70},
	quorum: 46, deadLetters: 15, limits: 5, priorityQueues: 8, deliveryLimits: 25, singleActive: 25, autoDelete: 4, transient: 20,
	confirms: 60, transactions: 10, consumerPriorities: 20, mandatory: 5, priorities: 8, persistent: 20,
	moves: []move{
		{8, (*world).publish}, {7, (*world).burst}, {7, (*world).consume}, {4, (*world).cancel}, {4, (*world).get},
		{9, (*world).ack}, {10, (*world).requeue}, {3, (*world).discard}, {4, (*world).laps},
		{2, (*world).deepPrefetch}, {1, (*world).sharePrefetch}, {3, (*world).recover}, {3, (*world).closeChannel},
		{1, (*world).disconnect}, {3, (*world).qos}, {2, (*world).count}, {1, (*world).purge}, {1, (*world).transact},
	},
}

// Confirms publishes singly, in batches and in bursts, to queues that take, refuse or miss the messages.
func Confirms(b *Builder) { confirms.played(b) }

var confirms = mix{
	core:       feature.Mandatory | feature.MaxLength,
	queueCount: [2]int{1, 3}, exchangeCount: [2]int{0, 2}, stepCount: [2]int{28, 48}, bindingsEach: 2,
	quorum: 36, deadLetters: 15, queueTTLs: 6, limits: 55, refusals: 75, priorityQueues: 6, exclusive: 8, transient: 30,
	alternates: 20, exchangeBindings: 10, confirms: 85, routed: 40, mandatory: 45, senderKeys: 6, messageTTLs: 3, persistent: 45,
	moves: []move{
		{22, (*world).publish}, {10, (*world).burst}, {7, (*world).publishNowhere}, {4, (*world).confirmAgain},
		{5, (*world).get}, {2, (*world).consume}, {2, (*world).cancel}, {3, (*world).ack}, {1, (*world).requeue}, {3, (*world).purge},
		{3, (*world).count}, {2, (*world).closeChannel}, {1, (*world).deepPrefetch}, {1, (*world).replaceQueue}, {1, (*world).unbind},
	},
}

// Mixed draws from all features at once, with invalid requests among them.
func Mixed(b *Builder) {
	// A call comes last, since the properties follow a history only up to a direct reply.
	if w := mixed.played(b); w.Percent(1) {
		w.call()
	}
}

var mixed = mix{
	queueCount: [2]int{2, 4}, exchangeCount: [2]int{0, 3}, stepCount: [2]int{40, 70}, bindingsEach: 2, timed: 25, ticks: 3,
	crossesFeatures: true,
	quorum:          50, deadLetters: 45, queueTTLs: 12, limits: 28, refusals: 40, priorityQueues: 25, deliveryLimits: 35,
	singleActive: 18, exclusive: 14, autoDelete: 10, transient: 30, leases: 10,
	alternates: 25, exchangeBindings: 15, confirms: 60, transactions: 22, consumerPriorities: 20,
	routed: 35, mandatory: 30, senderKeys: 6, messageTTLs: 8, priorities: 25, persistent: 25,
	moves: []move{
		{20, (*world).publish}, {6, (*world).burst}, {2, (*world).publishNowhere}, {7, (*world).consume},
		{3, (*world).cancel}, {5, (*world).get}, {6, (*world).ack}, {5, (*world).requeue}, {5, (*world).discard}, {2, (*world).laps},
		{2, (*world).ladder}, {1, (*world).deepPrefetch},
		{2, (*world).recover}, {2, (*world).closeChannel}, {1, (*world).disconnect}, {2, (*world).qos}, {3, (*world).count},
		{2, (*world).purge}, {3, (*world).transact}, {1, (*world).confirmAgain}, {2, (*world).bind}, {2, (*world).unbind},
		{2, (*world).replaceQueue}, {1, (*world).replaceExchange}, {3, (*world).wait},
		{1, (*world).useCurrentQueue}, {9, (*world).invalid},
		{1, probing(badQueueArgument)}, {1, probing(unequalQueue, unequalQueue, unequalExchange)},
		{1, probing(badConsumer, noCurrentQueue, oddEnds, missingName, reservedName, badMessage)},
	},
}

// Crash builds up durable and transient state, takes the broker down once, and goes on with what is left.
func Crash(b *Builder) {
	w := crash.newWorld(b)
	w.play(crash.stepCount[0], crash.stepCount[1])
	w.reboot()
	w.play(crash.stepCount[0], crash.stepCount[0])
}

var crash = mix{
	queueCount: [2]int{3, 5}, exchangeCount: [2]int{1, 2}, stepCount: [2]int{15, 35}, bindingsEach: 2,
	quorum: 60, deadLetters: 20, limits: 10, priorityQueues: 20, exclusive: 8, transient: 25, alternates: 15, exchangeBindings: 12,
	confirms: 90, transactions: 10, routed: 35, mandatory: 30, priorities: 15, persistent: 60,
	moves: []move{
		{20, (*world).publish}, {6, (*world).burst}, {4, (*world).consume}, {2, (*world).cancel}, {6, (*world).get}, {6, (*world).ack},
		{3, (*world).requeue}, {3, (*world).discard}, {4, (*world).count}, {1, (*world).purge}, {2, (*world).bind}, {1, (*world).unbind},
		{1, (*world).replaceQueue},
	},
}
