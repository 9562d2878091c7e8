package generate

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/defects"
	"github.com/conform/conform/internal/scenario"
)

var (
	queueNames    = []string{"q1", "q2", "q3", "q4", "q5"}
	exchangeNames = []string{"x1", "x2", "x3", "x4"}
	directKeys    = []string{"a", "a", "b", "b", "A", "a.b", "", "*", "#", "#.#.#"}
)

// setUp draws the actors, the exchanges and the queues.
func (w *world) setUp() {
	exchanges, queues := w.Between(w.exchangeCount[0], w.exchangeCount[1]), w.Between(w.queueCount[0], w.queueCount[1])
	w.setUpChannels()
	w.beginScene(roleName)
	for _, name := range exchangeNames[:exchanges] {
		w.exchanges = append(w.exchanges, &exchange{declare: scenario.DeclareExchange{Exchange: w.lastingName(name)}})
	}
	w.beginScene(roleName)
	for _, name := range queueNames[:queues] {
		w.queues = append(w.queues, &queue{declare: scenario.DeclareQueue{Queue: w.lastingName(name)}, kind: topology.Classic})
	}
	for _, x := range w.exchanges {
		w.beginScene(roleExchange)
		w.shapeExchange(x)
		w.declareExchange(x)
	}
	for _, q := range w.queues {
		w.beginScene(roleQueue)
		w.shapeQueue(q, QueueType(w.chance(feature.Quorum, w.quorum)))
		w.declareQueue(q)
	}
	for range len(w.exchanges) * w.bindingsEach {
		w.beginScene(roleBinding)
		w.bind()
	}
	w.beginScene(roleInterlude)
}

// lastingName is for what the case goes on using. The run itself asks after that once it is gone, which draws an error.
func (w *world) lastingName(base string) string {
	name := w.Name(base)
	breaksErrors := w.Avoids(defects.WideErrorText) || len(name) == LongestName && w.Avoids(defects.LongErrorText)
	if breaksErrors && utf8.RuneCountInString(name) < len(name) {
		return base + strings.Repeat("x", len(name)-len(base))
	}
	return name
}

func (w *world) setUpChannels() {
	w.beginScene(roleChannel)
	for i, actor := range []string{"", "other"}[:w.Weighted(3, 2)+1] {
		if w.Percent(50) {
			w.Add(Place{Actor: actor}, scenario.Step{Connect: &scenario.Connect{FrameMax: Pick[uint32](w.Builder, SmallFrameMax, SmallFrameMax, SmallFrameMax+1, 20000)}})
		}
		for range w.Between(2, 3) - i {
			place := Place{actor, w.Channel()}
			if !slices.ContainsFunc(w.channels, func(ch *channel) bool { return ch.Place == place }) {
				w.channels = append(w.channels, &channel{Place: place})
			}
		}
	}
	w.beginScene(roleChannel)
	for i, ch := range w.channels {
		switch {
		case i > 0 && w.chance(feature.Tx, w.transactions):
			w.selectTx(ch)
		case w.chance(feature.Confirms, w.confirms):
			w.selectConfirms(ch)
		}
	}
}

func (w *world) shapeExchange(x *exchange) {
	d := &x.declare
	*d = scenario.DeclareExchange{Exchange: d.Exchange, Type: "direct", Durable: w.Percent(50)}
	// Whether a transient exchange survives a restart depends on the version.
	d.Durable = d.Durable || w.Level == feature.LevelDocumented && w.Controls != 0
	switch kind := w.Weighted(3, 2, 4, 3); {
	case kind == 1:
		d.Type = "fanout"
	case kind == 2 && w.Has(feature.TopicExchange):
		d.Type = "topic"
	case kind == 3 && w.Has(feature.HeadersExchange):
		d.Type = "headers"
	}
	if w.chance(feature.AlternateExchange, w.alternates) {
		argument(&d.Args, "alternate-exchange", w.someExchangeName())
	}
	d.AutoDelete = !w.strict && w.chance(feature.AutoDelete, w.autoDelete)
	d.Internal = x != w.exchanges[0] && w.chance(feature.ExchangeBindings, w.alternates/3)
}

// someExchangeName is now and then that of an exchange that does not exist.
func (w *world) someExchangeName() string {
	if len(w.exchanges) == 0 || w.Percent(8) {
		return "nowhere"
	}
	return Pick(w.Builder, w.exchanges...).declare.Exchange
}

func (w *world) declareExchange(x *exchange) {
	declare := x.declare
	declare.NoWait = w.Maybe(feature.NoWait, 5)
	w.add(w.anyChannel(), scenario.Step{DeclareExchange: &declare})
	x.gone = false
}

// shapeQueue draws a queue's flags and arguments.
func (w *world) shapeQueue(q *queue, kind *topology.QueueType) {
	*q = queue{declare: scenario.DeclareQueue{Queue: q.name()}, limit: -1, gone: true, kind: kind}
	d := &q.declare
	if q.kind == topology.Quorum {
		argument(&d.Args, "x-queue-type", "quorum")
		if w.Percent(w.deliveryLimits) {
			argument(&d.Args, "x-delivery-limit", w.Integer(w.deliveryLimit()))
		}
	} else {
		w.shapeClassic(q)
	}
	if w.chance(feature.DeadLetter, w.deadLetters) {
		w.shapeDeadLetters(q)
	}
	if w.chance(feature.TTL, w.queueTTLs) {
		argument(&d.Args, "x-message-ttl", w.Integer(w.ttl()))
		q.expires = true
	}
	if w.chance(feature.MaxLength, w.limits) {
		w.shapeLimits(q)
	}
	if q.singleActive = w.chance(feature.SingleActiveConsumer, w.singleActive); q.singleActive {
		argument(&d.Args, "x-single-active-consumer", true)
	}
	if w.Quirks() && w.Percent(10) {
		w.addIdleArgument(q)
	}
	// No case outlasts the delay, since messages that were returned one by one would come back at one instant.
	canDelay := kind == topology.Quorum && w.Profile.Quorum.DelayedRetry && w.Quirks() && !w.setsLimits
	if canDelay && (!q.bounded() || !w.Avoids(defects.DelayedOverflow)) && w.Percent(w.deliveryLimits/3) {
		argument(&d.Args, "x-delayed-retry-type", Pick(w.Builder, "all", "failed", "returned"))
		argument(&d.Args, "x-delayed-retry-min", w.Integer(hourMillis))
	}
}

// deliveryLimit is now and then negative, which means none from RabbitMQ 4.0 on.
func (w *world) deliveryLimit() int {
	if w.Quirks() && w.Profile.Quorum.NegativeLimitIsNone && w.Percent(8) {
		return -1
	}
	return Pick(w.Builder, 0, 1, 1, 2, 2, 3, 5)
}

func (w *world) shapeClassic(q *queue) {
	d := &q.declare
	if d.Exclusive = w.chance(feature.ExclusiveQueue, w.exclusive); d.Exclusive {
		q.owner, d.ServerNamed = w.anyChannel().Actor, w.Percent(40)
	}
	d.Transient = (d.Exclusive || w.Profile.TransientQueues) && w.Percent(w.transient)
	d.AutoDelete = w.chance(feature.AutoDelete, w.autoDelete)
	if w.chance(feature.Priority, w.priorityQueues) {
		q.maxPriority = Pick(w.Builder, 1, 1, 2, 2, 3, 3, 3, 5, 5, 5, 9, 10, 10, 17, 33)
		argument(&d.Args, "x-max-priority", w.Integer(q.maxPriority))
	}
	if q.leased = w.ticksLeft > 0 && w.chance(feature.QueueExpiry, w.leases); q.leased {
		// It ends at another time than any TTL, so that the order of the two is clear.
		argument(&d.Args, "x-expires", w.Integer(2*tickMillis-4*earlyMillis))
	}
}

func (w *world) shapeDeadLetters(q *queue) {
	d := &q.declare
	if len(w.exchanges) > 0 && w.Percent(45) {
		argument(&d.Args, "x-dead-letter-exchange", w.someExchangeName())
		if w.Percent(45) {
			argument(&d.Args, "x-dead-letter-routing-key", Pick(w.Builder, directKeys...))
		}
		return
	}
	argument(&d.Args, "x-dead-letter-exchange", "")
	if w.Percent(6) {
		return
	}
	// Most queues lead on to the next, which makes chains and rings. The rest lead anywhere, even to themselves.
	q.deadLettersTo = w.queues[(slices.Index(w.queues, q)+1)%len(w.queues)]
	if w.Percent(25) {
		q.deadLettersTo = Pick(w.Builder, w.queues...)
	}
	argument(&d.Args, "x-dead-letter-routing-key", q.deadLettersTo.name())
}

func (w *world) shapeLimits(q *queue) {
	d := &q.declare
	kind := w.Weighted(5, 4, 1)
	if kind != 1 {
		q.limit = Pick(w.Builder, 0, 1, 1, 2, 2, 3, 3, 5)
		argument(&d.Args, "x-max-length", w.Integer(q.limit))
	}
	if kind != 0 {
		q.byteLimit = Pick(w.Builder, 100, 1000, 1000)
		argument(&d.Args, "x-max-length-bytes", w.Integer(q.byteLimit))
	}
	commits := slices.ContainsFunc(w.channels, func(ch *channel) bool { return ch.transactional })
	q.refuses = w.Percent(w.refusals) && (!q.kind.Logged || !commits || w.crossesFeatures || !w.Avoids(defects.RefusedCommit))
	if q.refuses && q.kind.DeadLettersRefused && w.Maybe(feature.DeadLetter, 40) {
		argument(&d.Args, "x-overflow", "reject-publish-dlx")
	} else if q.refuses {
		argument(&d.Args, "x-overflow", "reject-publish")
	} else if w.Percent(20) {
		argument(&d.Args, "x-overflow", "drop-head")
	}
}

// settleOrphans acks the deliveries of a queue that is gone, which must do no harm.
func (w *world) settleOrphans(q *queue) {
	for _, ch := range w.channels {
		if slices.ContainsFunc(ch.consumers, func(c *consumer) bool { return c.queue == q && !c.noAck }) {
			if w.add(ch, scenario.Step{Ack: &scenario.Settle{All: true}}); ch.transactional {
				w.add(ch, scenario.Step{Commit: plain})
			}
			for _, c := range ch.consumers {
				c.release(c.held, false, false)
			}
		}
	}
}

func (w *world) declareQueue(q *queue) {
	if q.gone && w.Avoids(defects.StaleAck) {
		w.settleOrphans(q)
	}
	declare := q.declare
	if !q.gone && declare.ServerNamed {
		declare = scenario.DeclareQueue{Queue: q.name(), Passive: true}
	}
	declare.NoWait = !declare.ServerNamed && !q.kind.Logged && w.Maybe(feature.NoWait, 4)
	w.add(w.channelFor(q), scenario.Step{DeclareQueue: &declare})
	q.gone = false
}

// liveExchange draws an exchange, and declares it again first if it is gone.
func (w *world) liveExchange() *exchange {
	x := Pick(w.Builder, w.exchanges...)
	if x.gone {
		w.declareExchange(x)
	}
	return x
}

func (w *world) bind() {
	if len(w.exchanges) == 0 {
		return
	}
	x, ch := w.liveExchange(), w.anyChannel()
	binding := &scenario.Binding{Exchange: x.declare.Exchange, NoWait: w.Maybe(feature.NoWait, 4)}
	if w.chance(feature.ExchangeBindings, w.exchangeBindings) {
		binding.ToExchange = w.liveExchange().declare.Exchange
	} else {
		q := w.liveQueue()
		binding.Queue, ch = q.name(), w.channelFor(q)
	}
	switch x.declare.Type {
	case "topic":
		binding.Key = w.TopicPattern()
	case "headers":
		binding.Args = w.headerPattern()
	default:
		binding.Key = Pick(w.Builder, directKeys...)
	}
	// A twin that differs only in its arguments, or not at all, must still yield one copy.
	if len(x.bindings) > 0 && w.Percent(12) {
		twin := Pick(w.Builder, x.bindings...)
		if binding.Key, binding.Args = twin.Key, twin.Args; x.declare.Type != "headers" && w.Percent(50) {
			binding.Args = wire.Table{{Key: "note", Value: "twin"}}
		}
	}
	x.bindings = append(x.bindings, binding)
	w.add(ch, scenario.Step{Bind: binding})
}

var (
	matchKeys     = []string{"h1", "h2", "h3", "x-h"}
	matchValues   = []any{"v", "v", "w", int32(1), int32(1), "1", true}
	oddMatchValue = []any{int64(1), int8(1), 1.0, nil, nil, "", float32(1), []byte("v"), false, wire.Array{"v"}, wire.Array{"w"}}
)

func (w *world) matchValue() any {
	if w.Quirks() && w.Has(feature.FieldTypes) && w.Percent(25) {
		return Pick(w.Builder, oddMatchValue...)
	}
	return Pick(w.Builder, matchValues...)
}

func (w *world) headerPattern() (pattern wire.Table) {
	if w.strict {
		argument(&pattern, "x-match", Pick(w.Builder, "all", "any"))
		argument(&pattern, "h1", w.matchValue())
	} else if !w.Quirks() {
		argument(&pattern, "x-match", Pick(w.Builder, "all", "any", "all-with-x", "any-with-x"))
		argument(&pattern, "h1", w.matchValue())
	} else if mode := Pick(w.Builder, "", "all", "all", "any", "any", "any", "all-with-x", "any-with-x"); mode != "" {
		argument(&pattern, "x-match", mode)
	}
	for _, key := range matchKeys {
		if _, has := pattern.Get(key); !has && w.Percent(40) {
			argument(&pattern, key, w.matchValue())
		}
	}
	return pattern
}

func (w *world) unbind() {
	x := pickWhere(w, w.exchanges, func(x *exchange) bool { return !x.gone && len(x.bindings) > 0 })
	if x == nil {
		return
	}
	at := w.Below(len(x.bindings))
	binding, ch := *x.bindings[at], w.anyChannel()
	if q := w.queueNamed(binding.Queue); q != nil {
		if ch = w.channelFor(q); q.gone && w.strict {
			return
		}
	}
	if w.strict || w.Percent(85) {
		x.bindings = slices.Delete(x.bindings, at, at+1)
	} else {
		binding.Key += ".other"
	}
	x.gone = x.declare.AutoDelete && len(x.bindings) == 0
	w.add(ch, scenario.Step{Unbind: &binding})
	// What the binding used to attract shows whether it is gone.
	if !x.gone && !x.declare.Internal {
		w.send(w.publisher(nil), w.messageFor(x, &binding), 1)
	}
}

func (w *world) queueNamed(name string) *queue {
	if at := slices.IndexFunc(w.queues, func(q *queue) bool { return q.name() == name }); at >= 0 {
		return w.queues[at]
	}
	return nil
}

// replaceExchange deletes an exchange, and mostly declares another under its name.
func (w *world) replaceExchange() {
	if len(w.exchanges) == 0 {
		return
	}
	x := w.liveExchange()
	ifUnused := w.Quirks() && len(x.bindings) == 0 && w.Percent(50)
	w.add(w.anyChannel(), scenario.Step{DeleteExchange: &scenario.DeleteExchange{Exchange: x.declare.Exchange, IfUnused: ifUnused, NoWait: w.Maybe(feature.NoWait, 8)}})
	old := x.bindings
	x.gone, x.bindings = true, nil
	for _, other := range w.exchanges {
		other.bindings = slices.DeleteFunc(other.bindings, func(b *scenario.Binding) bool { return b.ToExchange == x.declare.Exchange })
	}
	if w.Percent(50) {
		w.shapeExchange(x)
	}
	if w.declareExchange(x); len(old) > 0 && !x.declare.Internal {
		w.send(w.publisher(nil), w.messageFor(x, Pick(w.Builder, old...)), 1)
	}
}

// replaceQueue deletes a queue with whatever is outstanding on it, and declares another under its name.
func (w *world) replaceQueue() {
	q := w.liveQueue()
	if w.strict && slices.ContainsFunc(w.channels, func(ch *channel) bool {
		return slices.ContainsFunc(ch.consumers, func(c *consumer) bool { return c.queue == q && (c.active || c.held > 0) })
	}) {
		return
	}
	// What a transaction does is undefined if its queues change under it.
	for _, ch := range w.channels {
		if ch.transactional {
			w.add(ch, scenario.Step{Commit: plain})
		}
	}
	ch := w.channelFor(q)
	if w.Quirks() && q.kind.DeletesOnCondition && w.Percent(40) {
		// The plain delete follows whatever comes of this one.
		w.add(ch, scenario.Step{DeleteQueue: &scenario.DeleteQueue{Queue: q.name(), IfEmpty: q.ready == 0, IfUnused: len(q.consumers) == 0}})
	}
	w.add(ch, scenario.Step{DeleteQueue: &scenario.DeleteQueue{Queue: q.name(), NoWait: !q.kind.Logged && w.Maybe(feature.NoWait, 8)}})
	q.vanish()
	for _, x := range w.exchanges {
		if w.strict || w.Percent(50) {
			x.bindings = slices.DeleteFunc(x.bindings, func(b *scenario.Binding) bool { return b.Queue == q.name() })
		}
	}
	wasQuorum := q.kind == topology.Quorum
	if w.crossesFeatures && w.Percent(40) {
		w.shapeQueue(q, QueueType(w.chance(feature.Quorum, w.quorum)))
	} else if w.Percent(40) {
		w.shapeQueue(q, q.kind)
	}
	if wasQuorum && (q.kind != topology.Quorum || len(q.name()) > math.MaxInt8) && w.Avoids(defects.RememberedQuorumQueue) {
		w.closeRemembering(q)
	}
	w.declareQueue(q)
}

// closeRemembering closes each channel that has sent the queue a get or a cancel.
func (w *world) closeRemembering(q *queue) {
	for _, ch := range w.channels {
		if slices.Contains(ch.remembered, q) {
			w.add(ch, scenario.Step{CloseChannel: plain})
			ch.reset()
		}
	}
}
