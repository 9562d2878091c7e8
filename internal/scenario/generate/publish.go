package generate

import (
	"slices"
	"strconv"
	"strings"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

func (w *world) selectConfirms(ch *channel) {
	if !ch.transactional && w.Has(feature.Confirms) {
		w.add(ch, scenario.Step{Confirm: plain})
		ch.confirming = true
	}
}

func (w *world) selectTx(ch *channel) {
	if !ch.confirming && w.Has(feature.Tx) {
		w.add(ch, scenario.Step{Tx: plain})
		ch.transactional = true
	}
}

// publisher draws a channel to publish on. Only a confirm shows when a quorum queue has a message, so those get one.
func (w *world) publisher(to *queue) *channel {
	needsFence := to != nil && to.kind.Logged || to == nil && slices.ContainsFunc(w.queues, func(q *queue) bool { return q.kind.Logged })
	if !needsFence || w.Percent(10) {
		return w.anyChannel()
	}
	if ch := pickWhere(w, w.channels, func(ch *channel) bool { return ch.confirming || ch.transactional }); ch != nil {
		return ch
	}
	ch := w.anyChannel()
	w.selectConfirms(ch)
	return ch
}

// message draws all but the route of a message.
func (w *world) message(to *queue) *scenario.Publish {
	p := &scenario.Publish{Size: w.Size(), Properties: w.Properties(), Mandatory: w.chance(feature.Mandatory, w.mandatory)}
	if to != nil && to.byteLimit > 0 {
		p.Size = Pick(w.Builder, 0, to.byteLimit/5, to.byteLimit/5, to.byteLimit/2, to.byteLimit/2, to.byteLimit-1, to.byteLimit, to.byteLimit+1)
	}
	if p.Empty = p.Size == 0 && w.Percent(4); p.Empty {
		p.Properties.MessageID = ""
	}
	if w.Percent(w.persistent) {
		p.Properties.DeliveryMode = wire.Persistent
	}
	if w.chance(feature.Priority, w.priorities) || to != nil && to.maxPriority > 0 && w.Percent(75) {
		w.prioritize(p, to)
	}
	// A priority queue expires lazily what jumps the queue, which would end the comparison.
	if (to == nil || to.maxPriority == 0 || w.Percent(10)) && w.chance(feature.TTL, w.messageTTLs) {
		p.Properties.Expiration = strconv.Itoa(w.ttl())
	}
	// The user's name stands in for guest, and may have another length than on the reference broker.
	weighed := w.Profile.Quorum.CountsPropertyBytes && slices.ContainsFunc(w.queues, func(q *queue) bool { return q.byteLimit > 0 })
	if w.Maybe(feature.UserID, 3) && !weighed {
		p.Properties.UserID = "guest"
	}
	return p
}

func (w *world) prioritize(p *scenario.Publish, to *queue) {
	priority := Pick(w.Builder, 0, 1, 2, 3, 4, 5, 5, 6, 9, 10, 31, 32, 128, 255)
	if to != nil && to.maxPriority > 0 && w.Percent(75) {
		priority = w.Between(0, to.maxPriority+1)
	}
	if p.Properties.Priority = uint8(priority); priority == 0 {
		p.Properties.Blank = wire.FlagPriority
	}
}

func (w *world) messageTo(q *queue) *scenario.Publish {
	p := w.message(q)
	p.Key = q.name()
	w.addSenderKeys(p, func() string { return Pick(w.Builder, w.queues...).name() })
	return p
}

// messageFor draws a message that is likely to match a binding, or just miss it.
func (w *world) messageFor(x *exchange, binding *scenario.Binding) *scenario.Publish {
	p := w.message(nil)
	p.Exchange, p.Key = x.declare.Exchange, w.keyFor(x, binding)
	for _, key := range matchKeys {
		value, wanted := binding.Args.Get(key)
		switch {
		case wanted && value != nil && w.Percent(75):
			argument(&p.Properties.Headers, key, value)
		case (x.declare.Type == "headers" || w.Percent(20)) && w.Percent(40):
			argument(&p.Properties.Headers, key, w.matchValue())
		}
	}
	w.addSenderKeys(p, func() string { return w.keyFor(x, w.someBinding(x)) })
	return p
}

var noBinding = &scenario.Binding{Key: "c"}

func (w *world) someBinding(x *exchange) *scenario.Binding {
	if len(x.bindings) == 0 {
		return noBinding
	}
	return Pick(w.Builder, x.bindings...)
}

func (w *world) keyFor(x *exchange, binding *scenario.Binding) string {
	switch {
	case w.Percent(25):
		return w.RoutingKey()
	case x.declare.Type != "topic" || !strings.ContainsAny(binding.Key, "*#"):
		return binding.Key
	}
	var words []string
	for word := range strings.SplitSeq(binding.Key, ".") {
		count := 1
		if word == "#" {
			count = w.Below(3)
		} else if word == "*" && w.Percent(20) {
			count = Pick(w.Builder, 0, 2)
		}
		for range count {
			if word == "#" || word == "*" {
				words = append(words, w.word(topicWords))
			} else {
				words = append(words, word)
			}
		}
	}
	return strings.Join(words, ".")
}

func (w *world) addSenderKeys(p *scenario.Publish, key func() string) {
	for _, header := range [...]string{"CC", "BCC"} {
		if w.chance(feature.SenderRouting, w.senderKeys) {
			keys := wire.Array{key()}
			if w.Percent(35) {
				keys = append(keys, key())
			}
			argument(&p.Properties.Headers, header, keys)
		}
	}
}

// send adds a publish, and mostly the commit that it needs on a transactional channel.
func (w *world) send(ch *channel, p *scenario.Publish, count int) {
	step := scenario.Step{Publish: p}
	if count > 1 {
		step.Repeat = count
	}
	w.add(ch, step)
	if ch.transactional && w.Percent(60) {
		w.add(ch, scenario.Step{Commit: plain})
	}
}

// fill sends messages to a queue, in one burst where the outcome of that is settled.
func (w *world) fill(q *queue, count int) {
	const mostSingly = 8
	ch := w.publisher(q)
	if q.kind.Logged && q.refuses || q.spills() || count <= mostSingly && (q.maxPriority > 0 || w.Percent(30)) {
		count = min(count, mostSingly)
		for range count {
			w.send(ch, w.messageTo(q), 1)
		}
	} else {
		p := w.message(q)
		if p.Key = q.name(); count > mostSingly {
			p.Size, p.Properties.Headers = min(p.Size, 256), nil
		}
		if ch.confirming {
			p.Window, p.Batch = Pick(w.Builder, 0, 0, 0, 0, 1, 3), Pick(w.Builder, 0, 0, 0, 2, 5)
		}
		w.send(ch, p, count)
	}
	q.arrive(count)
}

// spills reports whether a burst would make dead letters, which could come back round and race with it.
func (q *queue) spills() bool {
	_, deadLetters := q.declare.Args.Get("x-dead-letter-exchange")
	_, byPolicy := q.inEffect.Get("x-dead-letter-exchange")
	return (deadLetters || byPolicy) && (q.limit >= 0 || q.byteLimit > 0 || q.expires)
}

func (w *world) publish() {
	x := pickWhere(w, w.exchanges, func(x *exchange) bool { return !x.declare.Internal && !x.gone })
	if x == nil || !w.Percent(w.routed) {
		w.fill(w.liveQueue(), 1)
		return
	}
	binding := w.someBinding(x)
	w.send(w.publisher(nil), w.messageFor(x, binding), 1)
	w.queueNamed(binding.Queue).arrive(1)
}

func (w *world) burst() { w.fill(w.liveQueue(), w.Between(2, 7)) }

// publishNowhere sends messages that no queue takes.
func (w *world) publishNowhere() {
	p := w.message(nil)
	p.Key, p.Mandatory = "nowhere", w.Maybe(feature.Mandatory, 70)
	w.send(w.anyChannel(), p, Pick(w.Builder, 1, 1, 1, 3))
}

// wait lets a tick pass, and then looks at some queue.
func (w *world) wait() {
	if w.ticksLeft > 0 {
		w.passTick()
		w.count()
	}
}

func (w *world) passTick() {
	w.ticksLeft--
	w.Add(Place{}, scenario.Step{Wait: new(tick)})
	for _, q := range w.queues {
		if expired := q.ready; q.expires && q.deadLettersTo != q {
			q.ready = 0
			q.deadLettersTo.arrive(expired)
		}
	}
}

// count asks for a queue's counts, by a passive declare or by an equal one.
func (w *world) count() {
	q := Pick(w.Builder, w.queues...)
	if q.gone && !w.strict && w.Percent(30) {
		ch := w.channelFor(q)
		w.add(ch, scenario.Step{DeclareQueue: &scenario.DeclareQueue{Queue: q.name(), Passive: true}})
		ch.refused()
	} else if q.gone || w.Percent(30) {
		w.declareQueue(q)
	} else {
		w.add(w.channelFor(q), scenario.Step{DeclareQueue: &scenario.DeclareQueue{Queue: q.name(), Passive: true}})
	}
}

func (w *world) purge() {
	q := w.liveQueue()
	w.add(w.channelFor(q), scenario.Step{Purge: &scenario.Purge{Queue: q.name(), NoWait: !q.kind.Logged && w.Maybe(feature.NoWait, 10)}})
	q.ready = 0
}

// transact ends a transaction, or starts one on a channel that is free for it.
func (w *world) transact() {
	ch := pickWhere(w, w.channels, func(ch *channel) bool { return ch.transactional })
	switch {
	case ch == nil:
		w.selectTx(w.anyChannel())
	case w.Percent(60):
		w.add(ch, scenario.Step{Commit: plain})
	default:
		w.add(ch, scenario.Step{Rollback: plain})
	}
}

// confirmAgain selects confirms, often on a channel that has them or has published without.
func (w *world) confirmAgain() { w.selectConfirms(w.anyChannel()) }
