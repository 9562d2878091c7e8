// Package routing follows the exchanges, queues and bindings of a history, and says where a message may go.
//
// A name can be declared, deleted and declared again. Each such life is an object of its own, with the actions
// that began and ended it, so a question about any span of the history has an answer of yes, no or maybe.
package routing

import (
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/requests"
)

// Rules are what a reading knows of the broker and its clock.
type Rules struct {
	Profile  profile.Profile
	SpecOnly bool
	// Exact assumes even what RabbitMQ does without promising it.
	Exact bool
	// Shared means that strangers may use the broker's predeclared exchanges.
	Shared bool
	// Early and Late are how far a timer may miss. Late is Unbounded if nothing may be concluded from time passing.
	Early, Late time.Duration
}

// Unbounded is a time that never passes.
const Unbounded = time.Duration(1<<63 - 1)

// Due bounds the firing of a timer of d that was set within the span.
func (r *Rules) Due(set bound.Span, d time.Duration) bound.Span {
	return bound.Span{From: set.From.Earliest(d - r.Early), By: set.By.Latest(d).Latest(r.Late)}
}

// Layout is the topology of one history.
type Layout struct {
	Rules
	// Queues lists every life of every queue, in the order declared.
	Queues []*Queue
	// Unclear is the first event that cannot be followed, or that of the log.
	Unclear int

	talk *requests.Log
	// policies are those in force after policiesRead events.
	policies     []policy
	policiesRead int
	queues       map[string]*lives[*Queue]
	exchanges    map[string]*lives[*Exchange]
	declared     []*Exchange
	sources      map[*requests.Request]*Queue
	search       search
}

// Life is the time between the creation of something and its deletion.
type Life struct{ Created, Deleted requests.Action }

func (l *Life) life() *Life { return l }

// During reports whether it was there when the action was handled.
func (l *Life) During(action *requests.Action) bound.Truth {
	switch {
	case action.Before(&l.Created) || l.Deleted.Before(action):
		return bound.No
	case l.Created.Before(action) && action.Before(&l.Deleted):
		return bound.Yes
	}
	return bound.Maybe
}

// endWithin adds one more cause of its end. The earliest of them takes effect.
func (l *Life) endWithin(span bound.Span) {
	if span.From.Before(l.Deleted.From) {
		l.Deleted.From, l.Deleted.Channel = span.From, nil
	}
	l.Deleted.By = bound.Min(l.Deleted.By, span.By)
}

func newLife(created requests.Action) Life {
	return Life{Created: created, Deleted: requests.Action{Span: bound.NotYet}}
}

// lives is all that one name has stood for, oldest first.
type lives[T interface{ life() *Life }] struct {
	all []T
	// used and declared are the requests of those kinds that were answered last.
	used, declared requests.Action
}

func livesOf[T interface{ life() *Life }](names map[string]*lives[T], name string) *lives[T] {
	found := names[name]
	if found == nil {
		found = &lives[T]{used: requests.Action{Span: bound.Always}, declared: requests.Action{Span: bound.Always}}
		names[name] = found
	}
	return found
}

// during returns the lives that may have been there for the action.
func (l *lives[T]) during(action *requests.Action) []T {
	if l == nil {
		return nil
	}
	end := len(l.all)
	if end > 1 {
		end, _ = slices.BinarySearchFunc(l.all, action.By, func(t T, by bound.Moment) int { return t.life().Created.From.Compare(by) })
	}
	for end > 0 && action.Before(&l.all[end-1].life().Created) {
		end--
	}
	start := end
	for start > 0 && !l.all[start-1].life().Deleted.Before(action) {
		start--
	}
	return l.all[start:end]
}

// at returns the one life that the action may have met, and whether it did. Of several, it returns none.
func (l *lives[T]) at(action *requests.Action) (found T, there bound.Truth) {
	switch candidates := l.during(action); len(candidates) {
	case 0:
		return found, bound.No
	case 1:
		return candidates[0], candidates[0].life().During(action)
	}
	return found, bound.Maybe
}

func keepLatest(latest, action *requests.Action) {
	if latest.By.NotAfter(action.By) {
		*latest = *action
	}
}

// Read replaces the layout with that of the log.
func (l *Layout) Read(talk *requests.Log, existing *topology.Topology, rules Rules) {
	if l.queues == nil {
		l.queues, l.exchanges = map[string]*lives[*Queue]{}, map[string]*lives[*Exchange]{}
		l.sources = map[*requests.Request]*Queue{}
	}
	clear(l.queues)
	clear(l.exchanges)
	clear(l.sources)
	l.Rules, l.talk, l.Unclear, l.Queues, l.declared, l.policies = rules, talk, talk.Unclear, l.Queues[:0], l.declared[:0], nil
	if l.policiesRead = 0; existing != nil {
		l.load(existing)
	}
	for _, request := range talk.Requests {
		if l.followPolicies(request.From.Event); request.From.Event >= l.Unclear {
			return
		}
		l.follow(request)
	}
	l.followPolicies(len(talk.Events))
	l.stopAtTimeouts()
	end := &requests.Action{Span: bound.NotYet}
	for _, queue := range l.Queues {
		l.reapQueue(queue, end)
	}
	for _, exchange := range l.declared {
		l.reapExchange(exchange, end)
	}
}

func (l *Layout) giveUp(action *requests.Action) {
	l.Unclear = min(l.Unclear, max(action.From.Event, 0))
}

func (l *Layout) load(existing *topology.Topology) {
	for i := range existing.Policies {
		l.addPolicy(&existing.Policies[i])
	}
	always := requests.Action{Span: bound.Always, Done: bound.Yes}
	for _, e := range existing.Exchanges {
		l.declareExchange(&always, &wire.ExchangeDeclare{
			Exchange: e.Name, Type: e.Type, Durable: e.Durable, AutoDelete: e.AutoDelete, Internal: e.Internal, Arguments: e.Arguments,
		})
	}
	for _, q := range existing.Queues {
		l.createQueue(&always, q.Name, &wire.QueueDeclare{Durable: q.Durable, AutoDelete: q.AutoDelete, Arguments: q.Arguments})
	}
	// The bindings come after what they join, and still before the first event.
	next := requests.Action{Span: bound.Span{From: bound.Moment{Event: -2}, By: bound.Moment{Event: -1}}, Done: bound.Yes}
	for _, b := range existing.Bindings {
		l.bind(&next, link{b.Source, b.Destination, b.ToExchange, b.Key, b.Arguments}, true)
	}
}

func (l *Layout) follow(request *requests.Request) {
	action := &request.Action
	if request.Done == bound.No {
		if request.Queue != "" {
			l.reapName(request.Queue, action, false)
		}
		return
	}
	switch m := request.Method.(type) {
	case *wire.ExchangeDeclare:
		l.declareExchange(action, m)
	case *wire.ExchangeDelete:
		l.deleteExchange(action, m.Exchange)
	case *wire.ExchangeBind:
		l.bind(action, link{m.Source, m.Destination, true, m.RoutingKey, m.Arguments}, true)
	case *wire.ExchangeUnbind:
		l.bind(action, link{m.Source, m.Destination, true, m.RoutingKey, m.Arguments}, false)
	case *wire.QueueBind:
		l.bind(action, queueLink(request, m.Exchange, m.Queue, m.RoutingKey, m.Arguments), true)
	case *wire.QueueUnbind:
		l.bind(action, queueLink(request, m.Exchange, m.Queue, m.RoutingKey, m.Arguments), false)
	case *wire.QueueDeclare:
		l.declareQueue(request, m)
	case *wire.QueueDelete:
		l.deleteQueue(request)
	case *wire.BasicConsume, *wire.BasicGet, *wire.QueuePurge:
		l.useQueue(request)
	}
}

// stopAtTimeouts ends the reading where a delivery has been held for so long that the broker may take it back.
func (l *Layout) stopAtTimeouts() {
	for _, delivery := range l.talk.Deliveries {
		queue := l.Source(delivery)
		if queue == nil || delivery.Outcome == requests.Taken {
			continue
		}
		timeout, until := queue.ConsumerTimeout, bound.Min(delivery.Source.Channel.End.By, l.talk.End())
		if consumer := delivery.Consumer; consumer != nil {
			if n, set := consumer.Arguments.Int("x-consumer-timeout"); set {
				timeout = min(timeout, Milliseconds(n))
			}
		}
		if settle := delivery.Settle; settle != nil && settle.Done == bound.Yes {
			until = bound.Min(until, settle.By)
		}
		if due := delivery.From.Earliest(timeout - l.Early); due.Before(until) {
			events := l.talk.Events
			l.Unclear = min(l.Unclear, sort.Search(len(events), func(i int) bool { return events[i].At >= due.At }))
		}
	}
}

// firstOutage returns the first crash or restart that ended after the moment.
func (l *Layout) firstOutage(after bound.Moment) bound.Span {
	for _, outage := range l.talk.Outages {
		if after.Before(outage.By) {
			return outage.Span
		}
	}
	return bound.NotYet
}

// renamed reports whether RabbitMQ would store the name otherwise than it is written.
func renamed(name string) bool { return strings.ContainsAny(name, "\r\n") }

// Reserved reports whether a name is one of those that the broker keeps for itself.
func Reserved(name string) bool { return strings.HasPrefix(name, "amq.") }
