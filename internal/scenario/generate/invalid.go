package generate

import (
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

// mistake draws a request that the broker should refuse, or nothing if the case lacks what it needs.
type mistake func(w *world, ch *channel, q *queue) (scenario.Step, bool)

var mistakes = []mistake{
	missingName, missingName, missingName, reservedName, unequalQueue, unequalQueue, unequalExchange, badQueueArgument,
	badQueueArgument, badTag, badTag, badMessage, badMode, contestedQueue, contestedQueue, conditionalDelete, badBinding,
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
	name := w.Name("absent")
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
		scenario.Step{Bind: &scenario.Binding{Queue: q.name(), Key: "a"}},
		scenario.Step{Unbind: &scenario.Binding{Queue: q.name(), Key: q.name()}},
	), true
}

// featured is an argument, and what a broker needs in order to know it.
type featured struct {
	needs feature.Set
	key   string
	value any
}

var otherArguments = []featured{
	{feature.TTL, "x-message-ttl", int64(hourMillis + 1)}, {feature.MaxLength, "x-max-length", int64(77)},
	{feature.MaxLength, "x-max-length-bytes", int64(77777)}, {feature.MaxLength, "x-overflow", "reject-publish"},
	{feature.DeadLetter, "x-dead-letter-exchange", "elsewhere"}, {feature.Priority, "x-max-priority", int64(7)},
	{feature.QueueExpiry, "x-expires", int64(hourMillis)}, {feature.SingleActiveConsumer, "x-single-active-consumer", true},
	{0, "x-unheard-of", "ignored"},
}

func unequalQueue(w *world, _ *channel, q *queue) (scenario.Step, bool) {
	declare := q.declare
	declare.ServerNamed = false
	switch other := Pick(w.Builder, otherArguments...); w.Weighted(2, 2, 5, 4) {
	case 0:
		declare.Transient = !declare.Transient && w.Profile.TransientQueues
	case 1:
		declare.AutoDelete = !declare.AutoDelete && w.Has(feature.AutoDelete)
	case 2:
		if !w.Has(other.needs) || other.needs == 0 && !w.Quirks() {
			return scenario.Step{}, false
		}
		declare.Args = declare.Args.With(other.key, other.value)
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

var badArguments = []featured{
	{feature.TTL, "x-message-ttl", int64(-1)}, {feature.TTL, "x-message-ttl", "1000"}, {feature.TTL, "x-message-ttl", 1.5},
	{feature.QueueExpiry, "x-expires", int64(0)}, {feature.MaxLength, "x-max-length", int64(-1)},
	{feature.MaxLength, "x-max-length-bytes", "many"}, {feature.MaxLength, "x-overflow", "sideways"},
	{feature.DeadLetter, "x-dead-letter-exchange", int64(1)}, {feature.DeadLetter, "x-dead-letter-routing-key", "alone"},
	{feature.Priority, "x-max-priority", int64(256)}, {feature.Priority, "x-max-priority", int64(-1)},
	{feature.SingleActiveConsumer, "x-single-active-consumer", "yes"}, {feature.Quorum, "x-queue-type", "sideways"},
	{feature.Quorum, "x-delivery-limit", "few"},
}

func badQueueArgument(w *world, _ *channel, _ *queue) (scenario.Step, bool) {
	bad := Pick(w.Builder, badArguments...)
	declare := &scenario.DeclareQueue{Queue: "odd", Args: wire.Table{{Key: bad.key, Value: bad.value}}}
	if bad.key == "x-queue-type" || !w.Maybe(feature.Quorum, 40) {
		return scenario.Step{DeclareQueue: declare}, w.Has(bad.needs)
	}
	switch w.Below(5) {
	case 0:
		declare.Args, declare.Exclusive, bad.needs = nil, true, feature.ExclusiveQueue
	case 1:
		declare.Args, declare.AutoDelete, bad.needs = nil, true, feature.AutoDelete
	case 2:
		declare.Args, bad.needs = wire.NewTable("x-max-priority", 5), feature.Priority
	}
	argument(&declare.Args, "x-queue-type", "quorum")
	return scenario.Step{DeclareQueue: declare}, w.Has(bad.needs)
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
	return scenario.Step{Consume: &scenario.Consume{Queue: q.name(), Consumer: "c9", Exclusive: true}}, len(q.consumers) > 0
}

// trespass draws a request about an exclusive queue, for another connection to send. Not all of them are refused.
func (w *world) trespass(q *queue) scenario.Step {
	name, equal := q.name(), q.declare
	equal.ServerNamed = false
	shared := equal
	shared.Exclusive, shared.Transient = false, false
	steps := []scenario.Step{
		{DeclareQueue: &scenario.DeclareQueue{Queue: name, Passive: true, NoWait: w.Percent(30)}},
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

func badBinding(w *world, _ *channel, q *queue) (scenario.Step, bool) {
	x := pickWhere(w, w.exchanges, func(x *exchange) bool { return x.declare.Type == "headers" })
	if x == nil {
		return scenario.Step{}, false
	}
	return scenario.Step{Bind: &scenario.Binding{
		Exchange: x.declare.Exchange, Queue: q.name(), Args: wire.NewTable("x-match", Pick[any](w.Builder, "most", int64(1))),
	}}, true
}
