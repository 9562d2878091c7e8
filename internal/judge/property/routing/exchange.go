package routing

import (
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/requests"
)

// Exchange is one life of an exchange.
type Exchange struct {
	Life
	// Declared is the request that created it.
	Declared  *wire.ExchangeDeclare
	name      string
	policy    wire.Table
	alternate *string
	// shared means that strangers may bind to it and publish to it.
	shared   bool
	bindings []*binding
	byKey    map[string][]*binding
	reach    reach
	reaping  bool
}

// Exchange returns the exchange of the name that the action may have met, and whether it did.
// Of the broker's own exchanges, it knows those that every broker has.
func (l *Layout) Exchange(name string, action *requests.Action) (*Exchange, bound.Truth) {
	exchange, there := l.exchangeLives(name).at(action)
	if there == bound.No && Reserved(name) {
		there = bound.Maybe
	}
	return exchange, there
}

func (l *Layout) exchangeLives(name string) *lives[*Exchange] {
	all := livesOf(l.exchanges, name)
	if len(all.all) == 0 && Reserved(name) && topology.StandardExchanges[name] != "" {
		declare := &wire.ExchangeDeclare{Type: topology.StandardExchanges[name], Durable: true}
		l.createExchange(all, &requests.Action{Span: bound.Always}, name, declare).shared = l.Shared
	}
	return all
}

func (l *Layout) createExchange(all *lives[*Exchange], action *requests.Action, name string, declare *wire.ExchangeDeclare) *Exchange {
	policy, unclear := l.policyOf(name, nil)
	exchange := &Exchange{Life: newLife(*action), Declared: declare, name: name, policy: policy}
	value, set := declare.Arguments.Get("alternate-exchange")
	if !set {
		value, set = policy.Get("alternate-exchange")
	}
	alternate, _ := value.(string)
	if set {
		exchange.alternate = &alternate
	}
	if unclear || renamed(name) || set && alternate == "" || !slices.Contains(topology.ExchangeTypes, declare.Type) {
		l.giveUp(action)
	}
	if outage := l.firstOutage(action.From); !declare.Durable && !l.Exact {
		exchange.endWithin(bound.Span{From: outage.From, By: bound.Never})
	} else if !declare.Durable && !l.Profile.TransientExchangesSurvive {
		exchange.endWithin(outage)
	}
	all.all, l.declared = append(all.all, exchange), append(l.declared, exchange)
	return exchange
}

// reapExchangeName ends the name's latest life if it may have ended by itself before the action.
func (l *Layout) reapExchangeName(name string, action *requests.Action) *lives[*Exchange] {
	all := l.exchangeLives(name)
	if len(all.all) > 0 {
		l.reapExchange(all.all[len(all.all)-1], action)
	}
	return all
}

// reapExchange ends an auto-delete exchange if all its bindings may have gone before the action.
func (l *Layout) reapExchange(exchange *Exchange, action *requests.Action) {
	if !exchange.Declared.AutoDelete || len(exchange.bindings) == 0 || exchange.reaping {
		return
	}
	exchange.reaping = true
	defer func() { exchange.reaping = false }()
	end := bound.Always
	for _, b := range exchange.bindings {
		if b.queue != nil {
			l.autoDelete(b.queue, action)
		} else {
			l.reapExchange(b.exchange, action)
		}
		gone := b.destination().Deleted.Span
		if last := &b.changes[len(b.changes)-1]; !last.binds {
			gone = bound.Span{From: bound.Min(gone.From, last.From), By: bound.Min(gone.By, last.By)}
		}
		end = bound.Span{From: bound.Max(end.From, gone.From), By: bound.Max(end.By, gone.By)}
	}
	if l.firstOutage(exchange.Created.From).From.Before(end.By) {
		end.By = bound.Never
	}
	if end.From.Before(action.By) {
		exchange.endWithin(end)
	}
}

func (l *Layout) declareExchange(action *requests.Action, declare *wire.ExchangeDeclare) {
	name := l.reapExchangeName(declare.Exchange, action)
	exchange, there := name.at(action)
	switch {
	case declare.Passive || declare.Exchange == "" || Reserved(declare.Exchange):
		return
	case there == bound.No && action.Done == bound.Yes && name.used.Before(action):
		l.createExchange(name, action, declare.Exchange, declare)
	case exchange == nil || !action.Before(&exchange.Deleted):
		l.giveUp(action)
	case action.Done == bound.Yes:
		exchange.Created.By = bound.Min(exchange.Created.By, action.By)
	}
	keepLatest(&name.declared, action)
}

func (l *Layout) deleteExchange(action *requests.Action, exchangeName string) {
	name := l.reapExchangeName(exchangeName, action)
	switch exchange, there := name.at(action); {
	case there == bound.No:
		keepLatest(&name.used, action)
	case exchange == nil || action.Done != bound.Yes || !name.declared.Before(action):
		l.giveUp(action)
	case there == bound.Yes:
		exchange.Deleted = *action
	default:
		exchange.endWithin(action.Span)
	}
}

// InUse reports whether the exchange had a binding from it when the action was handled.
func (e *Exchange) InUse(action *requests.Action) (used bound.Truth) {
	for _, b := range e.bindings {
		used = max(used, b.during(action))
	}
	return used
}

// link is what a bind or an unbind names.
type link struct {
	source, destination string
	toExchange          bool
	key                 string
	arguments           wire.Table
}

func queueLink(request *requests.Request, source, queue, key string, arguments wire.Table) link {
	if queue == "" && key == "" {
		key = request.Queue
	}
	return link{source, request.Queue, false, key, arguments}
}

// binding joins one life of an exchange to one life of a queue or an exchange.
type binding struct {
	queue     *Queue
	exchange  *Exchange
	key       string
	words     []string
	arguments wire.Table
	changes   []change
}

type change struct {
	requests.Action
	binds bool
}

func (b *binding) destination() *Life {
	if b.queue != nil {
		return &b.queue.Life
	}
	return &b.exchange.Life
}

func (l *Layout) needExchange(name string, action *requests.Action) *Exchange {
	all := l.reapExchangeName(name, action)
	keepLatest(&all.used, action)
	exchange, there := all.at(action)
	if exchange == nil && (there == bound.Maybe || Reserved(name)) {
		l.giveUp(action)
	}
	return exchange
}

func (l *Layout) bind(action *requests.Action, to link, binds bool) {
	wanted := binding{key: to.key, arguments: to.arguments}
	source := l.needExchange(to.source, action)
	switch {
	case to.toExchange:
		wanted.exchange = l.needExchange(to.destination, action)
	case binds:
		wanted.queue = l.needQueue(to.destination, action)
	default:
		// An unbind succeeds whether or not the queue is there.
		unproven := *action
		unproven.Done = bound.Maybe
		wanted.queue = l.needQueue(to.destination, &unproven)
	}
	if source == nil || wanted.queue == nil && wanted.exchange == nil {
		return
	}
	expires := wanted.queue != nil && wanted.queue.Expires != None
	if source.Declared.AutoDelete && (action.Done != bound.Yes || source.During(action) != bound.Yes || expires) ||
		source.shared && to.toExchange {
		l.giveUp(action)
	}
	if source.shared && wanted.queue != nil {
		wanted.queue.Foreign = true
	}
	// An unbind of nothing is kept, since a bind that was sent later may still come first. It deletes no exchange.
	if b := source.find(wanted, binds || !source.Declared.AutoDelete); b != nil {
		b.changes = append(b.changes, change{*action, binds})
	}
}

func (e *Exchange) find(wanted binding, create bool) *binding {
	for _, b := range e.byKey[wanted.key] {
		if b.queue == wanted.queue && b.exchange == wanted.exchange && b.arguments.Equal(wanted.arguments) {
			return b
		}
	}
	if !create {
		return nil
	}
	b := new(wanted)
	if e.Declared.Type == "topic" {
		b.words = appendWords(nil, b.key)
	}
	if e.byKey == nil {
		e.byKey = map[string][]*binding{}
	}
	e.bindings, e.byKey[b.key] = append(e.bindings, b), append(e.byKey[b.key], b)
	return b
}

// during reports whether the binding was there for the action.
func (b *binding) during(action *requests.Action) bound.Truth {
	end := len(b.changes)
	if end > 1 {
		end, _ = slices.BinarySearchFunc(b.changes, action.By, func(c change, by bound.Moment) int { return c.From.Compare(by) })
	}
	// The state is that of the last change that surely came first, or of any that may have come after that one.
	var settled *change
	var mayBe, mayNotBe bool
	const mostInFlight = 8
	for i, beyond := end-1, 0; i >= 0 && beyond < mostInFlight && (!mayBe || !mayNotBe); i-- {
		c := &b.changes[i]
		if settled != nil && c.Before(&settled.Action) {
			beyond++
		} else if !action.Before(&c.Action) {
			mayBe, mayNotBe = mayBe || c.binds, mayNotBe || !c.binds
			if settled == nil && c.Done == bound.Yes && c.Before(action) {
				settled = c
			}
		}
	}
	switch {
	case !mayBe:
		return bound.No
	case mayNotBe || settled == nil:
		return min(bound.Maybe, b.destination().During(action))
	}
	return b.destination().During(action)
}

// appendWords splits a topic key, of which the empty one has no words.
func appendWords(words []string, key string) []string {
	if key == "" {
		return words
	}
	return slices.AppendSeq(words, strings.SplitSeq(key, "."))
}
