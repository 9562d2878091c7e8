package generate

import (
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

// AtLeastOnce lets messages die in a quorum queue that must dead-letter them at least once, while their routes are
// missing, full, circular or mended.
func AtLeastOnce(b *Builder) {
	l := newLetters(b)
	l.play(18, 30)
	if l.Maybe(feature.DirectReplyTo, 15) {
		l.reply()
	}
	l.finish()
}

// AtLeastOnceRestart does the same, and takes the broker down while letters wait.
func AtLeastOnceRestart(b *Builder) {
	l := newLetters(b)
	l.play(12, 24)
	for range l.Between(1, 3) {
		l.mend()
	}
	for _, q := range l.queues {
		l.makeRoom(q)
	}
	l.goDown()
	l.play(6, 12)
	l.finish()
}

// letters is a world whose first queue is the source of dead letters. The others are their targets, and may be missing.
type letters struct {
	*world
	source       *queue
	graveyard    scenario.DeclareExchange
	hasGraveyard bool
	// routes are the bindings that the dead-letter exchange may have, and bound those that it has.
	routes []*scenario.Binding
	bound  map[*scenario.Binding]bool
	// byPolicy is what a policy gives the source, which a new policy can therefore change.
	byPolicy wire.Table
	nudges   int
	flooded  bool
}

// Messages reach the source through this fanout, so that they can have any routing key.
const entrance = "in"

var (
	letterKeys  = []string{"good", "good", "good", "other", "stray"}
	atLeastOnce = mix{
		core:  feature.DeadLetter | feature.MaxLength | feature.TTL | feature.Nack | feature.HeadersExchange,
		timed: 10, ticks: 2, confirms: 100, persistent: 60,
	}
)

func newLetters(b *Builder) *letters {
	l := &letters{world: atLeastOnce.newWorld(b), bound: map[*scenario.Binding]bool{}}
	for i, name := range queueNames[:l.Between(2, 3)] {
		l.queues = append(l.queues, &queue{declare: scenario.DeclareQueue{Queue: name}, kind: QueueType(i == 0 || l.Percent(35)), gone: true})
	}
	l.source = l.queues[0]
	l.beginScene(roleQueue)
	l.shapeSource()
	for _, q := range l.queues[1:] {
		l.beginScene(roleQueue)
		l.shapeTarget(q)
	}
	l.beginScene(rolePolicy)
	if l.SetsPolicies && l.Percent(50) {
		l.moveIntoPolicy()
	}
	l.picturePolicies()
	l.declareQueue(l.source)
	l.Add(Place{}, scenario.Step{DeclareExchange: &scenario.DeclareExchange{Exchange: entrance, Type: "fanout", Durable: true}},
		scenario.Step{Bind: &scenario.Binding{Exchange: entrance, Queue: l.source.name()}})
	l.beginScene(roleBinding)
	l.shapeRoutes()
	for range Pick(l.Builder, 0, 1, 2, 3, 4, 6) {
		l.mend()
	}
	l.moves = []move{
		{12, func(*world) { l.kill(1) }}, {4, func(*world) { l.kill(l.Between(2, 4)) }}, {1, func(*world) { l.flood() }},
		{4, func(*world) { l.enter(Pick(l.Builder, letterKeys...), 1) }}, {4, func(*world) { l.mend() }}, {1, func(*world) { l.cut() }},
		{3, func(*world) { l.makeRoom(Pick(l.Builder, l.queues...)) }}, {3, func(*world) { l.nudge() }}, {2, func(*world) { l.rejectLetter() }},
		{1, (*world).closeChannel}, {2, func(*world) { l.pause() }},
	}
	return l
}

func (l *letters) shapeSource() {
	args := wire.NewTable("x-queue-type", "quorum", "x-dead-letter-strategy", "at-least-once", "x-overflow", "reject-publish", "x-dead-letter-exchange", "dlx")
	switch l.Weighted(10, 3, 4, 2) {
	case 1:
		args = args.With("x-dead-letter-routing-key", "good")
	case 2:
		args = args.With("x-dead-letter-exchange", "").With("x-dead-letter-routing-key", l.queues[1].name())
	case 3:
		args = args.With("x-dead-letter-exchange", "").With("x-dead-letter-routing-key", l.source.name())
	}
	if l.Percent(55) {
		args = args.With("x-max-length", Pick(l.Builder, 1, 2, 2, 3, 5))
	} else if l.Percent(15) {
		args = args.With("x-max-length-bytes", 100)
	}
	if l.Percent(35) {
		args = args.With("x-delivery-limit", Pick(l.Builder, 0, 0, 1))
	}
	if l.ticksLeft > 0 {
		args = args.With("x-message-ttl", l.shortTTL())
	}
	// Without either of these, each letter is sent once and forgotten.
	if l.Percent(6) {
		args = args.Without(Pick(l.Builder, "x-overflow", "x-dead-letter-strategy"))
	}
	l.source.declare.Args = args
}

func (l *letters) shapeTarget(q *queue) {
	args := wire.NewTable("x-queue-type", q.kind.Name)
	if l.Percent(55) {
		overflow := Pick(l.Builder, "reject-publish", "reject-publish", "reject-publish", "reject-publish-dlx", "drop-head")
		args = args.With("x-max-length", Pick(l.Builder, 0, 1, 1, 2)).With("x-overflow", overflow)
	}
	if l.Percent(25) {
		args = args.With("x-dead-letter-exchange", "").With("x-dead-letter-routing-key", Pick(l.Builder, l.queues...).name())
		if q.kind == topology.Quorum && l.Percent(50) {
			args = args.With("x-dead-letter-strategy", "at-least-once")
		}
	}
	q.declare.Args = args
}

func (l *letters) moveIntoPolicy() {
	for _, key := range []string{"dead-letter-exchange", "dead-letter-routing-key", "dead-letter-strategy"} {
		if value, has := l.source.declare.Args.Get("x-" + key); has {
			l.byPolicy, l.source.declare.Args = l.byPolicy.With(key, value), l.source.declare.Args.Without("x-"+key)
		}
	}
	// The pattern is valid.
	_ = l.policies.Put(l.sourcePolicy())
	l.Scenario.Existing.Policies = l.policies.All()
}

func (l *letters) sourcePolicy() topology.Policy {
	p := topology.Policy{Name: "letters", Pattern: "^" + l.source.name() + "$", Priority: l.nudges, Definition: l.byPolicy}
	if len(p.Definition) == 0 {
		p.Definition = wire.NewTable("expires", hourMillis)
	}
	return p
}

func (l *letters) shapeRoutes() {
	l.graveyard = scenario.DeclareExchange{Exchange: "dlx", Type: Pick(l.Builder, "direct", "direct", "direct", "fanout", "headers"), Durable: true}
	if l.graveyard.Type == "headers" && !l.Has(feature.HeadersExchange) {
		l.graveyard.Type = "direct"
	}
	for _, q := range l.queues {
		if q == l.source && l.Percent(80) {
			continue
		}
		route := &scenario.Binding{Exchange: "dlx", Queue: q.name(), Key: Pick(l.Builder, "good", "good", "other")}
		if l.graveyard.Type == "headers" {
			asked := Pick(l.Builder, wire.NewTable("x-last-death-reason", "rejected"), wire.NewTable("x-first-death-reason", nil), wire.NewTable("x-death", nil))
			route.Args = asked.With("x-match", "all-with-x")
		}
		l.routes = append(l.routes, route)
	}
}

// mend adds one of the missing routes, with its queue and its exchange.
func (l *letters) mend() {
	route := pickWhere(l.world, l.routes, func(b *scenario.Binding) bool { return !l.bound[b] })
	if route == nil {
		return
	}
	if !l.hasGraveyard {
		l.Add(Place{}, scenario.Step{DeclareExchange: &l.graveyard})
	}
	if q := l.queueNamed(route.Queue); q.gone {
		l.declareQueue(q)
	}
	l.Add(Place{}, scenario.Step{Bind: route})
	l.hasGraveyard, l.bound[route] = true, true
}

// cut takes away a route, or the whole exchange.
func (l *letters) cut() {
	route := pickWhere(l.world, l.routes, func(b *scenario.Binding) bool { return l.bound[b] })
	switch {
	case route == nil:
	case l.Percent(25):
		l.Add(Place{}, scenario.Step{DeleteExchange: &scenario.DeleteExchange{Exchange: route.Exchange}})
		l.hasGraveyard, l.bound = false, map[*scenario.Binding]bool{}
	default:
		l.Add(Place{}, scenario.Step{Unbind: route})
		l.bound[route] = false
	}
}

// enter publishes to the source, one at a time if that may fill it.
func (l *letters) enter(key string, count int) {
	p := &scenario.Publish{Exchange: entrance, Key: key, Size: l.source.byteLimit / 3}
	if l.Percent(l.persistent) {
		p.Properties.DeliveryMode = wire.Persistent
	}
	if ch := l.publisher(l.source); l.source.bounded() {
		for range count {
			l.send(ch, p, 1)
		}
	} else {
		l.send(ch, p, count)
	}
	l.source.arrive(count)
}

// kill lets so many messages die in the source at once.
func (l *letters) kill(count int) {
	q, key := l.source, Pick(l.Builder, letterKeys...)
	if count == 1 && l.Maybe(feature.TTL, 15) {
		p := &scenario.Publish{Exchange: entrance, Key: key}
		p.Properties.Expiration = "0"
		l.send(l.publisher(q), p, 1)
		return
	}
	l.enter(key, count)
	l.reject(q, count)
}

// reject takes messages on a channel of its own, and refuses them together. That may be by using up their delivery limit.
func (l *letters) reject(q *queue, count int) {
	place, settle := Place{Actor: "worker"}, &scenario.Settle{Newest: true}
	_, limited := q.declare.Args.Get("x-delivery-limit")
	switch q.ready = max(q.ready-count, 0); {
	case count > 1 && l.Has(feature.Nack|feature.Prefetch):
		l.Add(place, scenario.Step{Qos: &scenario.Qos{Prefetch: uint16(count)}}, scenario.Step{Consume: &scenario.Consume{Queue: q.name()}},
			scenario.Step{Cancel: &scenario.Cancel{Consumer: q.name()}}, scenario.Step{Nack: &scenario.Settle{All: true}})
	default:
		settle.Requeue = limited && l.Percent(50)
		l.Add(place, scenario.Step{Get: &scenario.Get{Queue: q.name()}}, scenario.Step{Reject: settle})
	}
}

// flood kills about as many messages without a route as a queue tries at a time, and then one that may have a route.
func (l *letters) flood() {
	if count := l.Between(30, 33); !l.flooded && !l.source.bounded() && !l.source.expires {
		l.enter("stray", count)
		l.reject(l.source, l.source.ready)
		l.flooded = true
		l.kill(1)
	}
}

// rejectLetter lets a letter die again in its target.
func (l *letters) rejectLetter() {
	if q := Pick(l.Builder, l.queues[1:]...); !q.gone {
		l.reject(q, 1)
	}
}

func (l *letters) makeRoom(q *queue) {
	if !q.gone && l.Percent(50) {
		l.Add(Place{}, scenario.Step{Purge: &scenario.Purge{Queue: q.name()}})
		q.ready = 0
	} else if !q.gone {
		l.getFrom(q, true)
	}
}

// nudge changes the source's policy, which is the one way to have letters tried again within minutes. It may also send
// them elsewhere, or end the strategy.
func (l *letters) nudge() {
	const mostNudges = 4
	if !l.SetsPolicies || !l.Has(feature.QueueExpiry) || l.nudges >= mostNudges {
		return
	}
	l.nudges++
	switch choice := l.Weighted(6, 3, 1); {
	case len(l.byPolicy) == 0:
	case choice == 1:
		l.byPolicy = l.byPolicy.With("dead-letter-exchange", "").With("dead-letter-routing-key", Pick(l.Builder, l.queues...).name())
	case choice == 2:
		l.byPolicy = l.byPolicy.With("dead-letter-strategy", Pick(l.Builder, "at-most-once", "at-least-once"))
	}
	l.addPolicyStep(scenario.Step{SetPolicy: &scenario.SetPolicy{Policy: l.sourcePolicy()}})
}

func (l *letters) pause() {
	if l.ticksLeft > 0 {
		l.ticksLeft--
		l.Add(Place{}, scenario.Step{Wait: new(tick)})
		l.source.ready = 0
	}
}

// finish gives the letters that are kept a last chance to show: by arriving, or by the room that they take.
func (l *letters) finish() {
	l.pause()
	if l.mend(); l.Percent(60) {
		l.nudge()
	}
	if l.source.bounded() {
		l.enter("good", l.Between(2, 4))
	}
}

// reply has the answer to a request by direct reply-to die in a queue of its own, so that its letter goes to the caller.
func (l *letters) reply() {
	const requests, answers = "requests", "answers"
	caller, worker := Place{Actor: "caller"}, Place{Actor: "worker", Channel: 2}
	request := &scenario.Publish{Key: requests}
	request.Properties.ReplyTo = pseudoQueue
	l.Add(worker, scenario.Step{Confirm: plain}, scenario.Step{DeclareQueue: &scenario.DeclareQueue{Queue: requests}},
		scenario.Step{DeclareQueue: &scenario.DeclareQueue{Queue: answers, Args: wire.NewTable("x-queue-type", "quorum", "x-max-length", 1,
			"x-overflow", "reject-publish", "x-dead-letter-strategy", "at-least-once", "x-dead-letter-exchange", "")}},
		scenario.Step{DeclareExchange: &scenario.DeclareExchange{Exchange: answers, Type: "fanout"}},
		scenario.Step{Bind: &scenario.Binding{Exchange: answers, Queue: answers}})
	l.Add(caller, scenario.Step{Consume: &scenario.Consume{Queue: pseudoQueue, Consumer: "replies", NoAck: true}}, scenario.Step{Publish: request})
	l.Add(worker, scenario.Step{Get: &scenario.Get{Queue: requests, NoAck: true}},
		scenario.Step{Publish: &scenario.Publish{Exchange: answers, Key: scenario.LatestReplyAddress}})
	if l.Percent(25) {
		l.Add(caller, scenario.Step{Cancel: &scenario.Cancel{Consumer: "replies"}})
	}
	l.Add(worker, scenario.Step{Get: &scenario.Get{Queue: answers}}, scenario.Step{Reject: &scenario.Settle{}})
	for range 3 {
		l.Add(worker, scenario.Step{Publish: &scenario.Publish{Exchange: answers}})
	}
}
