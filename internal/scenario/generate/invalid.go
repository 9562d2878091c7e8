package generate

import (
	"slices"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

// mistake draws a request that the broker should refuse, or nothing if the case lacks what it needs.
type mistake func(w *world, ch *channel, q *queue) (scenario.Step, bool)

var mistakes = []mistake{
	missingName, missingName, missingName, reservedName, unequalQueue, unequalQueue, unequalExchange, badQueueArgument,
	badQueueArgument, badTag, badTag, badMessage, badMode, contestedQueue, contestedQueue, conditionalDelete, badBinding,
	badConsumer, noCurrentQueue, oddEnds,
}

// documentedMistakes are those for which the specification or RabbitMQ's documentation gives the reply code.
var documentedMistakes = []mistake{missingName, missingName, unequalQueue, badTag, conditionalDelete}

// invalid sends a wrong request on a channel that may have work outstanding, which the error then gives back.
func (w *world) invalid() {
	if w.strict {
		return
	}
	ch, choices := w.anyChannel(), mistakes
	if !w.Quirks() {
		choices = documentedMistakes
	}
	if w.Quirks() && w.Percent(6) {
		w.fatal(ch)
	} else if step, ok := Pick(w.Builder, choices...)(w, ch, w.liveQueue()); ok {
		w.add(ch, step)
		// Some mistakes turn out to be none. Closing the channel makes the picture true either way.
		confirming := ch.confirming
		if w.close(ch); confirming {
			w.selectConfirms(ch)
		}
	}
}

// probing makes a move of several mistakes of one kind. They come from a connection of their own, and so disturb nothing.
func probing(kinds ...mistake) func(*world) {
	return func(w *world) {
		if !w.Quirks() {
			return
		}
		ch := &channel{Place: Place{Actor: "prober"}}
		for range w.Between(2, 5) {
			if step, ok := Pick(w.Builder, kinds...)(w, ch, w.liveQueue()); ok {
				w.add(ch, step)
			}
		}
		w.close(ch)
	}
}

// fatal sends a request that ends the whole connection.
func (w *world) fatal(ch *channel) {
	for _, other := range w.channels {
		if other.Actor == ch.Actor && other != ch && len(other.consumers) > 0 {
			w.close(other)
		}
	}
	q := w.liveQueue()
	if c := pickWhere(w, ch.consumers, func(c *consumer) bool { return c.active }); c != nil && w.Percent(60) {
		w.add(ch, scenario.Step{Consume: &scenario.Consume{Queue: q.name(), Consumer: c.tag}})
	} else {
		// Not channel.flow or the like, which RabbitMQ refuses too: a broker is free to implement those.
		refused := []wire.Method{&wire.BasicPublish{RoutingKey: q.name(), Immediate: true}, &wire.ChannelOpen{}}
		w.add(ch, scenario.Step{Send: &scenario.Send{Method: Pick(w.Builder, refused...)}})
	}
	w.Add(Place{Actor: ch.Actor}, scenario.Step{Disconnect: &scenario.Disconnect{}})
	w.lose(ch.Actor)
}

func missingName(w *world, _ *channel, q *queue) (scenario.Step, bool) {
	// The name is all that varies here, and the broker has to quote it.
	name := w.name("absent", 50)
	return Pick(w.Builder,
		scenario.Step{DeclareQueue: &scenario.DeclareQueue{Queue: name, Passive: true}},
		scenario.Step{DeclareExchange: &scenario.DeclareExchange{Exchange: name, Passive: true}},
		scenario.Step{Get: &scenario.Get{Queue: name}},
		scenario.Step{Consume: &scenario.Consume{Queue: name, Consumer: "c9"}},
		scenario.Step{Purge: &scenario.Purge{Queue: name}},
		scenario.Step{Bind: &scenario.Binding{Exchange: name, Queue: q.name()}},
		scenario.Step{Bind: &scenario.Binding{Exchange: w.someExchangeName(), Queue: name}},
		scenario.Step{Publish: &scenario.Publish{Exchange: name}},
		scenario.Step{DeleteQueue: &scenario.DeleteQueue{Queue: name}},
		scenario.Step{DeleteExchange: &scenario.DeleteExchange{Exchange: name}},
	), true
}

func reservedName(w *world, _ *channel, q *queue) (scenario.Step, bool) {
	return Pick(w.Builder,
		scenario.Step{DeclareQueue: &scenario.DeclareQueue{Queue: "amq.mine"}},
		scenario.Step{DeclareExchange: &scenario.DeclareExchange{Exchange: "amq.mine"}},
		scenario.Step{DeleteExchange: &scenario.DeleteExchange{Exchange: "amq.mine"}},
		scenario.Step{DeclareExchange: &scenario.DeclareExchange{Passive: true}},
		scenario.Step{DeclareExchange: &scenario.DeclareExchange{}},
		scenario.Step{DeleteExchange: &scenario.DeleteExchange{}},
		scenario.Step{Bind: &scenario.Binding{Queue: q.name(), Key: "a"}},
		scenario.Step{Unbind: &scenario.Binding{Queue: q.name(), Key: q.name()}},
	), true
}

func unequalQueue(w *world, _ *channel, q *queue) (scenario.Step, bool) {
	declare := q.declare
	declare.ServerNamed = false
	switch other := Pick(w.Builder, otherArguments...); w.Weighted(2, 2, 5, 3, 4) {
	case 0:
		declare.Transient = !declare.Transient && w.Profile.TransientQueues
	case 1:
		declare.AutoDelete = !declare.AutoDelete && w.Has(feature.AutoDelete)
	case 2:
		if !w.Has(other.needs) || (other.needs == 0 || other.value == nil) && !w.Quirks() {
			return scenario.Step{}, false
		}
		declare.Args = declare.Args.With(other.key, other.value)
	case 3:
		// The same number is equal in any width, and the next is not.
		declare.Args = slices.Clone(declare.Args)
		for i, field := range declare.Args {
			if n, is := wire.AsInt(field.Value); is {
				declare.Args[i].Value = w.Integer(int(n) + w.Weighted(3, 1))
			}
		}
	default:
		if len(declare.Args) > 0 {
			declare.Args = declare.Args.Without(Pick(w.Builder, declare.Args...).Key)
		}
	}
	return scenario.Step{DeclareQueue: &declare}, !q.declare.ServerNamed
}

func unequalExchange(w *world, _ *channel, _ *queue) (scenario.Step, bool) {
	if len(w.exchanges) == 0 {
		return scenario.Step{DeclareExchange: &scenario.DeclareExchange{Exchange: "odd", Type: "sideways"}}, true
	}
	declare := w.liveExchange().declare
	switch w.Below(5) {
	case 0:
		declare.Type = Pick(w.Builder, "direct", "fanout", "sideways")
	case 1:
		declare.Durable = !declare.Durable
	case 2:
		declare.AutoDelete = !declare.AutoDelete
	case 3:
		declare.Internal = !declare.Internal
	default:
		declare.Args = declare.Args.With("alternate-exchange", "elsewhere")
	}
	return scenario.Step{DeclareExchange: &declare}, w.Has(feature.AutoDelete | feature.AlternateExchange)
}

// badQueueArgument declares a queue with an argument at or past the edge of what is allowed, or a flag that its type may lack.
func badQueueArgument(w *world, _ *channel, _ *queue) (scenario.Step, bool) {
	edge := Pick(w.Builder, edgeArguments...)
	declare := &scenario.DeclareQueue{Queue: Pick(w.Builder, "odd", "odder", "oddest"), Args: wire.Table{{Key: edge.key, Value: edge.value}}}
	if edge.key == "x-queue-type" || !w.Maybe(feature.Quorum, 40) {
		return scenario.Step{DeclareQueue: declare}, w.Has(edge.needs)
	}
	// The name is its own, since a change of type under one name is the business of replaceQueue.
	switch declare.Queue = "odd-quorum"; w.Below(8) {
	case 0:
		declare.Args, declare.Exclusive, edge.needs = nil, true, feature.ExclusiveQueue
	case 1:
		declare.Args, declare.AutoDelete, edge.needs = nil, true, feature.AutoDelete
	case 2:
		declare.Args, declare.Transient, edge.needs = nil, w.Profile.TransientQueues, 0
	}
	argument(&declare.Args, "x-queue-type", "quorum")
	return scenario.Step{DeclareQueue: declare}, w.Has(edge.needs)
}

func badConsumer(w *world, ch *channel, q *queue) (scenario.Step, bool) {
	if w.Maybe(feature.DirectReplyTo, 25) {
		return Pick(w.Builder,
			scenario.Step{Consume: &scenario.Consume{Queue: pseudoQueue, Consumer: "c9"}},
			scenario.Step{Publish: &scenario.Publish{Key: q.name(), Properties: wire.Properties{ReplyTo: pseudoQueue}}},
		), true
	}
	bad := Pick(w.Builder, badConsumerArguments...)
	consume := &scenario.Consume{Queue: q.name(), Consumer: "c9", Args: wire.Table{{Key: bad.key, Value: bad.value}}}
	return scenario.Step{Consume: consume}, w.Has(bad.needs) && !ch.sharedPrefetch
}

// noCurrentQueue leaves out the name of the queue on a channel that has declared none.
func noCurrentQueue(w *world, ch *channel, _ *queue) (scenario.Step, bool) {
	w.close(ch)
	return Pick(w.Builder,
		scenario.Step{Get: &scenario.Get{}}, scenario.Step{Purge: &scenario.Purge{}}, scenario.Step{DeleteQueue: &scenario.DeleteQueue{}},
		scenario.Step{Consume: &scenario.Consume{Consumer: "c9"}}, scenario.Step{Bind: &scenario.Binding{Exchange: w.someExchangeName()}},
	), true
}

func badTag(w *world, _ *channel, _ *queue) (scenario.Step, bool) {
	settle := Pick(w.Builder, scenario.Settle{Again: true}, scenario.Settle{Again: true}, scenario.Settle{Tag: 9999}, scenario.Settle{Tag: 1 << 32})
	switch {
	case w.Percent(25):
		return scenario.Step{Reject: &settle}, true
	case w.Maybe(feature.Nack, 33):
		settle.Multiple, settle.Requeue = !settle.Again && w.Percent(40), w.Percent(50)
		return scenario.Step{Nack: &settle}, true
	}
	settle.Multiple = !settle.Again && w.Percent(40)
	return scenario.Step{Ack: &settle}, true
}

func badMessage(w *world, _ *channel, q *queue) (scenario.Step, bool) {
	p := &scenario.Publish{Key: q.name(), Size: w.Size()}
	step := scenario.Step{Publish: p}
	switch w.Below(4) {
	case 0:
		p.Properties.Expiration = Pick(w.Builder, "soon", "-1", "1.5", " 1")
		return step, w.Has(feature.TTL)
	case 1:
		p.Properties.UserID = "somebody-else"
		return step, w.Has(feature.UserID)
	case 2:
		argument(&p.Properties.Headers, Pick(w.Builder, "CC", "BCC"), "not an array")
		return step, w.Has(feature.SenderRouting)
	}
	x := pickWhere(w, w.exchanges, func(x *exchange) bool { return x.declare.Internal })
	if x != nil {
		p.Exchange = x.declare.Exchange
	}
	return step, x != nil
}

func badMode(w *world, ch *channel, _ *queue) (scenario.Step, bool) {
	switch {
	case ch.transactional:
		return scenario.Step{Confirm: plain}, w.Has(feature.Confirms)
	case ch.confirming && w.Percent(60):
		return scenario.Step{Tx: plain}, w.Has(feature.Tx)
	}
	return Pick(w.Builder, scenario.Step{Commit: plain}, scenario.Step{Rollback: plain}), w.Has(feature.Tx)
}

// contestedQueue uses a queue that another connection or consumer has to itself, or wants one that is shared.
func contestedQueue(w *world, ch *channel, q *queue) (scenario.Step, bool) {
	if other := pickWhere(w, w.queues, func(q *queue) bool { return !q.gone && q.declare.Exclusive && q.owner != ch.Actor }); other != nil {
		return w.trespass(other), true
	}
	if q.kind.KeepsConsumers && q.singleActive {
		return scenario.Step{Get: &scenario.Get{Queue: q.name()}}, true
	}
	sole := slices.ContainsFunc(q.consumers, func(c *consumer) bool { return c.exclusive })
	consume := &scenario.Consume{Queue: q.name(), Consumer: "c9", Exclusive: !sole || w.Percent(30)}
	return scenario.Step{Consume: consume}, len(q.consumers) > 0 || q.singleActive
}

// trespass draws a request about an exclusive queue, for another connection to send. Not all of them are refused.
func (w *world) trespass(q *queue) scenario.Step {
	name, equal := q.name(), q.declare
	equal.ServerNamed = false
	shared := equal
	shared.Exclusive, shared.Transient = false, false
	steps := []scenario.Step{
		{DeclareQueue: &scenario.DeclareQueue{Queue: name, Passive: true, NoWait: w.Maybe(feature.NoWait, 30)}},
		{DeclareQueue: &equal}, {DeclareQueue: &shared},
		{Get: &scenario.Get{Queue: name}},
		{Purge: &scenario.Purge{Queue: name}},
		{DeleteQueue: &scenario.DeleteQueue{Queue: name, IfEmpty: w.Percent(30), IfUnused: w.Percent(30)}},
		{Consume: &scenario.Consume{Queue: name, Consumer: "c9"}},
		{Bind: &scenario.Binding{Exchange: w.someExchangeName(), Queue: name, Key: "theirs"}},
		{Unbind: &scenario.Binding{Exchange: w.someExchangeName(), Queue: name, Key: "never-bound"}},
		{Unbind: &scenario.Binding{Exchange: w.someExchangeName(), Queue: name, Key: "never-bound"}},
	}
	for _, x := range w.exchanges {
		if b := pickWhere(w, x.bindings, func(b *scenario.Binding) bool { return b.Queue == name }); b != nil {
			steps = append(steps, scenario.Step{Bind: b}, scenario.Step{Unbind: b})
		}
	}
	return Pick(w.Builder, steps...)
}

// intrude has an actor trespass on another's exclusive queue, and goes on with a new channel.
func (w *world) intrude() {
	if q := pickWhere(w, w.queues, func(q *queue) bool { return !q.gone && q.declare.Exclusive }); q != nil {
		place := Place{Actor: "intruder"}
		w.Add(place, w.trespass(q), scenario.Step{CloseChannel: plain})
	}
}

func conditionalDelete(w *world, _ *channel, q *queue) (scenario.Step, bool) {
	if x := pickWhere(w, w.exchanges, func(x *exchange) bool { return len(x.bindings) > 0 }); x != nil && w.Percent(30) {
		return scenario.Step{DeleteExchange: &scenario.DeleteExchange{Exchange: x.declare.Exchange, IfUnused: true}}, true
	}
	remove := &scenario.DeleteQueue{Queue: q.name(), IfEmpty: w.Percent(70), IfUnused: w.Percent(70)}
	if refused := remove.IfEmpty && q.ready > 0 || remove.IfUnused && len(q.consumers) > 0; !refused && q.kind.DeletesOnCondition {
		q.vanish()
	}
	return scenario.Step{DeleteQueue: remove}, q.kind.DeletesOnCondition
}

// oddEnds binds or unbinds two things of which one may be missing, or be the default exchange.
func oddEnds(w *world, _ *channel, q *queue) (scenario.Step, bool) {
	binding := &scenario.Binding{Exchange: Pick(w.Builder, "", "absent", w.someExchangeName()), Key: "never-bound"}
	if w.Maybe(feature.ExchangeBindings, 50) {
		binding.ToExchange = Pick(w.Builder, "absent", w.someExchangeName())
	} else {
		binding.Queue = Pick(w.Builder, "absent", q.name())
	}
	return Pick(w.Builder, scenario.Step{Bind: binding}, scenario.Step{Unbind: binding}), true
}

func badBinding(w *world, _ *channel, q *queue) (scenario.Step, bool) {
	x := pickWhere(w, w.exchanges, func(x *exchange) bool { return x.declare.Type == "headers" })
	if x == nil {
		return scenario.Step{}, false
	}
	return scenario.Step{Bind: &scenario.Binding{
		Exchange: x.declare.Exchange, Queue: q.name(), Args: wire.NewTable("x-match", Pick[any](w.Builder, "most", int64(1))),
	}}, true
}
