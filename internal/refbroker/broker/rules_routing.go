package broker

import (
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/message"
	"github.com/conform/conform/internal/refbroker/broker/route"
)

// bindingTracing is what the trace needs of a binding, worked out once.
type bindingTracing struct {
	conditions states.Conditions
	// shape has a digit for each word of a topic pattern, or counts the headers of a headers binding.
	shape, words int
	// literal is the last word of a topic pattern that is no wildcard.
	literal string
}

func (x *exchange) noteRule(rule states.Rule, conditions states.Conditions, detail uint32) {
	b := x.vhost.broker
	conditions = conditions.If(!x.durable, states.Transient).If(x.autoDelete, states.AutoDelete).If(x.internal, states.Internal).
		If(x.hasAlternate, states.Alternate).If(x.policies.Policy != nil, states.ByPolicy).If(x.reusesName, states.NameReused)
	b.noteEvent(rule.In(states.SubjectNamed(x.matching)), conditions, detail)
}

func (x *exchange) noteDeletion() {
	if b := x.vhost.broker; b.traced() {
		x.noteRule(states.ExchangeDeleted, none, detail(min(x.outbound.Len(), 1), min(x.inbound.Len(), 1)))
		b.noteDeleted(x.name)
	}
}

func (b *binding) noteRule(rule states.Rule) {
	if !b.source.vhost.broker.traced() {
		return
	}
	t := &b.tracing
	t.conditions = none.If(b.toExchange != nil, states.ToExchange).If(len(b.arguments) > 0, states.BindingArguments).
		If(strings.ToLower(b.key) != b.key, states.UpperCase)
	switch b.source.matching {
	case topology.Topic:
		t.readPattern(b.key)
	case topology.Headers:
		t.readHeaders(b.arguments)
	}
	b.source.noteRule(rule, t.conditions, 0)
}

func (t *bindingTracing) readPattern(pattern string) {
	t.shape, t.words = 0, strings.Count(pattern, ".")+1
	at := 0
	for word := range strings.SplitSeq(pattern, ".") {
		kind := slices.Index([]string{"*", "#", ""}, word) + 1
		hash, last := word == "#", at == t.words-1
		t.conditions = t.conditions.If(word == "*", states.Star).If(word == "", states.EmptyWord).
			If(hash && at == 0, states.LeadingHash).If(hash && at > 0 && !last, states.InnerHash).If(hash && last, states.TrailingHash)
		if t.shape, at = t.shape*4+kind, at+1; kind == 0 {
			t.literal = word
		}
	}
}

func (t *bindingTracing) readHeaders(pattern wire.Table) {
	t.shape = 0
	for _, field := range pattern {
		if mode, _ := field.Value.(string); field.Key == route.MatchArgument {
			t.conditions = t.conditions.If(strings.HasPrefix(mode, "any"), states.MatchAny).If(strings.HasSuffix(mode, "with-x"), states.MatchExtended)
		} else {
			t.shape++
			t.conditions = t.conditions.If(field.Value == nil, states.VoidHeader).If(t.shape > 1, states.SeveralHeaders)
		}
	}
}

// noteLoss remembers a binding that has gone, since only a later message shows that it has.
func (b *binding) noteLoss() {
	x := b.source
	if broker := x.vhost.broker; broker.traced() {
		if broker.tracing.lost == nil {
			broker.tracing.lost = map[string]states.Conditions{}
		}
		broker.tracing.lost[x.name] = b.tracing.conditions.If(b.toQueue != nil && b.toQueue.deleted, states.LostWithQueue).
			If(x.vhost.exchanges[x.name] != x, states.LostWithExchange).If(x.outbound.Len() == 0, states.OnlyMatch)
	}
}

// noteRouting follows the matching of a message in one exchange.
func (x *exchange) noteRouting(m *message.Message, headers wire.Table, matches []*binding, secondHop bool) {
	broker := x.vhost.broker
	if !broker.traced() {
		return
	}
	past := m.Past()
	conditions := none.If(secondHop, states.SecondHop).If(past.Copied, states.CopyKeys).If(past.Blind, states.BlindKeys).If(past.Deaths > 0, states.Died)
	if lost, has := broker.tracing.lost[x.name]; has {
		delete(broker.tracing.lost, x.name)
		x.noteRule(states.RoutedAfterLoss, lost, detail(min(len(matches), 1), int(lost.Hash())))
	}
	if len(matches) == 0 && x.hasAlternate && x.vhost.exchange(x.alternate) != nil {
		x.noteRule(states.SentToAlternate, conditions, 0)
	}
	for _, b := range x.outbound.Items() {
		matched, rivals := slices.Contains(matches, b), 0
		for _, other := range matches {
			if other != b && other.destination == b.destination {
				rivals++
			}
		}
		// Where another binding leads the message to the same place, nothing shows what this one did.
		if met, shape := b.meets(m.Key, headers); rivals == 0 && matched {
			x.noteRule(states.Matched, conditions.And(met).If(len(matches) == 1, states.OnlyMatch), shape)
		} else if rivals == 0 && states.Of(states.NearMiss).Without(met).Empty() {
			x.noteRule(states.Missed, conditions.And(met), shape)
		} else if matched {
			x.noteRule(states.MatchedTwice, conditions.If(b.toExchange != nil, states.ToExchange).If(len(b.arguments) > 0, states.BindingArguments), 0)
		}
	}
}

// meets says how a message stands to the binding. It is a near miss if they have something in common.
func (b *binding) meets(key string, headers wire.Table) (states.Conditions, uint32) {
	t := &b.tracing
	switch b.source.matching {
	case topology.Topic:
		words := strings.Count(key, ".") + 1
		return t.conditions.If(words < t.words, states.KeyShorter).If(words > t.words, states.KeyLonger).If(strings.Contains(key, t.literal), states.NearMiss).
			If(key == "" || key[0] == '.' || key[len(key)-1] == '.' || strings.Contains(key, ".."), states.EmptyWord), detail(t.shape, t.words, min(words-t.words, 2))
	case topology.Headers:
		present, equal := 0, 0
		for _, wanted := range b.arguments {
			value, has := headers.Get(wanted.Key)
			if present, equal = present<<1, equal<<1; has {
				present++
			}
			if has && shapeOf(value) == shapeOf(wanted.Value) && (wire.Table{{Value: value}}).Equal(wire.Table{{Value: wanted.Value}}) {
				equal++
			}
		}
		return t.conditions.If(present != 0, states.NearMiss), detail(t.shape, equal, min(present&^equal, 1), int(t.conditions.Hash()))
	}
	return t.conditions.If(strings.EqualFold(key, b.key), states.NearMiss).If(key == "", states.EmptyWord), 0
}
