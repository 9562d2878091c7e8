package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/policy"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
	"github.com/conform/conform/internal/refbroker/broker/route"
	"github.com/conform/conform/internal/refbroker/definitions"
	"github.com/conform/conform/internal/scenario"
)

const defaultVhost = "/"

// vhost is the part of a file that messages can pass through, arranged for the searches.
type vhost struct {
	name    string
	release *profile.Profile
	// written is the vhost's part of the file, and the remarks are those of its reader.
	written                   topology.Topology
	omitted, ignored, refused []definitions.Remark
	refusedNext               []definitions.Remark
	capture                   *capture

	queues         []*queue
	exchanges      []*exchange
	queueNamed     map[string]*queue
	exchangeNamed  map[string]*exchange
	policies       policy.Set
	defaultQueueIs string
	// opaque has what exists, or is meant to, and cannot be followed. Any message may have a way on from there.
	opaque map[place]bool
	// letterSenders counts the queues that dead-letter to each exchange.
	letterSenders map[string]int
	paths         *paths
	// unrouted are the captured publishes that reach no queue.
	unrouted []scenario.Publish

	suspects []*suspect
	notes    []string
}

// place is a queue or an exchange, which need not exist.
type place struct {
	name       string
	isExchange bool
}

func queueAt(name string) place    { return place{name: name} }
func exchangeAt(name string) place { return place{name, true} }

func (p place) String() string {
	switch {
	case !p.isExchange:
		return fmt.Sprintf("queue %q", p.name)
	case p.name == "":
		return "the default exchange"
	}
	return fmt.Sprintf("exchange %q", p.name)
}

type queue struct {
	topology.Queue
	kind    *topology.QueueType
	applied policy.Applied
	// inEffect are its arguments with its policies folded in, and Settings what those come to.
	inEffect wire.Table
	argument.Settings
	inbound []*bundle
	traffic
}

func (q *queue) place() place { return queueAt(q.Name) }

type exchange struct {
	topology.Exchange
	// routesAs is the standard type that can stand in for it. One that picks a binding by a hash has none.
	routesAs     string
	applied      policy.Applied
	alternate    string
	hasAlternate bool
	bundles      []*bundle
	byKey        map[string]*bundle
	// index is nil unless the exchange routes by key.
	index route.Index[*bundle]
	// fed means that the broker itself sends to it: it takes dead letters, or messages from another exchange.
	fed bool
}

func (x *exchange) place() place { return exchangeAt(x.Name) }

// isInUse is false for a predeclared exchange that nothing is bound to.
func (x *exchange) isInUse() bool { return len(x.bundles) > 0 || !topology.Predeclared(x.Name) }

// bundle is the bindings of one exchange that match the same keys. An exchange that does not route by key has one.
// Following a bundle at once keeps a fanout to thousands of queues from costing thousands for each sender.
type bundle struct {
	source   *exchange
	key      string
	bindings []topology.Binding
	// to gives the index of a binding to each place.
	to        map[place]int
	queues    []*queue
	exchanges []*exchange
	// rekeying and keeping are the queues that dead-letter: with a key of their own, and with that of the message.
	rekeying, keeping []*queue
	leadsToOpaque     bool
}

func (b *bundle) Key() string           { return b.key }
func (b *bundle) Destination() string   { return b.key }
func (b *bundle) Arguments() wire.Table { return nil }

// catchesAll reports whether it takes any key.
func (b *bundle) catchesAll() bool {
	return b.source.index == nil || b.source.routesAs == topology.Topic && b.key == "#"
}

func destinationOf(b topology.Binding) place { return place{b.Destination, b.ToExchange} }

// vhostsOf splits a file by vhost.
func vhostsOf(in *Input, p *profile.Profile) (all []*vhost) {
	byName := map[string]*vhost{}
	named := func(name string) *vhost {
		if name = cmp.Or(name, defaultVhost); in.capture != nil {
			name = defaultVhost
		}
		if byName[name] == nil {
			byName[name] = &vhost{
				name: name, release: p, capture: in.capture,
				queueNamed: map[string]*queue{}, exchangeNamed: map[string]*exchange{}, opaque: map[place]bool{}, letterSenders: map[string]int{},
			}
			all = append(all, byName[name])
		}
		return byName[name]
	}
	d := &in.definitions
	for _, listed := range d.Topology.Access.Vhosts {
		named(listed.Name).defaultQueueIs = listed.DefaultQueueType
	}
	spread(d.Topology.Exchanges, func(x *topology.Exchange) *[]topology.Exchange { return &named(take(&x.Vhost)).written.Exchanges })
	spread(d.Topology.Queues, func(q *topology.Queue) *[]topology.Queue { return &named(take(&q.Vhost)).written.Queues })
	spread(d.Topology.Bindings, func(b *topology.Binding) *[]topology.Binding { return &named(take(&b.Vhost)).written.Bindings })
	spread(d.Topology.Policies, func(p *topology.Policy) *[]topology.Policy { return &named(take(&p.Vhost)).written.Policies })
	spread(d.Omitted, func(r *definitions.Remark) *[]definitions.Remark { return &named(r.Vhost).omitted })
	spread(d.Ignored, func(r *definitions.Remark) *[]definitions.Remark { return &named(r.Vhost).ignored })
	spread(d.Refusals(*p), func(r *definitions.Remark) *[]definitions.Remark { return &named(r.Vhost).refused })
	if next := nextRelease(p); next != nil {
		spread(d.Refusals(*next), func(r *definitions.Remark) *[]definitions.Remark { return &named(r.Vhost).refusedNext })
	}
	for _, v := range all {
		v.arrange()
	}
	return all
}

// spread appends a copy of each item to the list that is chosen for it.
func spread[T any](items []T, listFor func(*T) *[]T) {
	for _, item := range items {
		list := listFor(&item)
		*list = append(*list, item)
	}
}

func take(field *string) (value string) {
	value, *field = *field, ""
	return value
}

// suffix names the vhost at the end of a line, unless it is the default one.
func (v *vhost) suffix() string {
	if v.name == defaultVhost {
		return ""
	}
	return fmt.Sprintf(" (vhost %q)", v.name)
}

func (v *vhost) suspect(s suspect) { v.suspects = append(v.suspects, &s) }

func (v *vhost) note(format string, args ...any) {
	v.notes = append(v.notes, fmt.Sprintf(format, args...))
}

// mayHaveMore reports whether the broker may have queues, exchanges and bindings that the file does not show.
func (v *vhost) mayHaveMore() bool { return v.capture != nil && !v.capture.whole }

func (v *vhost) arrange() {
	for i := range v.written.Queues {
		v.written.Queues[i] = v.typed(v.written.Queues[i])
	}
	v.setAsideUnmodelled()
	v.tryDeclares()
	for _, p := range v.written.Policies {
		if policy.CheckValues(p) == nil {
			// Put checks only the pattern, which CheckValues has done.
			_ = v.policies.Put(p)
		}
	}
	for _, x := range v.written.Exchanges {
		if !v.opaque[exchangeAt(x.Name)] {
			v.addExchange(x)
		}
	}
	for _, q := range v.written.Queues {
		if !v.opaque[queueAt(q.Name)] {
			v.addQueue(q)
		}
	}
	for _, b := range v.written.Bindings {
		v.addBinding(b)
	}
	for _, q := range v.queues {
		if q.DeadLetters.HasExchange {
			v.letterSenders[q.DeadLetters.Exchange]++
		}
		if x := v.exchange(q.DeadLetters.Exchange); x != nil {
			x.fed = true
		}
	}
	for i := 0; i < len(v.exchanges); i++ {
		if alternate := v.alternateOf(v.exchanges[i]); alternate != nil {
			alternate.fed = true
		}
	}
}

// typed spells out the type that the vhost gives a queue.
func (v *vhost) typed(q topology.Queue) topology.Queue {
	if _, given := q.Arguments.Get(argument.QueueType); !given && v.defaultQueueIs == topology.Quorum.Name && q.Durable && !q.AutoDelete {
		q.Arguments = q.Arguments.With(argument.QueueType, v.defaultQueueIs)
	}
	return q
}

// setAsideUnmodelled takes back what the file's reader left out. A type that is no plugin's stays, for the broker to refuse.
func (v *vhost) setAsideUnmodelled() {
	for _, remark := range v.omitted {
		switch entry := remark.Entry.(type) {
		case topology.Queue:
			v.written.Queues = append(v.written.Queues, entry)
		case topology.Exchange:
			v.written.Exchanges = append(v.written.Exchanges, entry)
		case topology.Binding:
			v.written.Bindings = append(v.written.Bindings, entry)
		default:
			v.note("not checked: %s %q: %s", remark.Kind, remark.Name, remark.Why)
		}
	}
	for _, remark := range v.refused {
		switch entry := remark.Entry.(type) {
		case topology.Queue:
			v.opaque[queueAt(entry.Name)] = true
		case topology.Binding:
			v.written.Bindings = append(v.written.Bindings, entry)
		}
	}
	setAside := func(at place, kind string) {
		v.opaque[at] = true
		v.note("not checked: %v, since its type is %.100q", at, kind)
	}
	for i, q := range v.written.Queues {
		v.written.Queues[i].Vhost = ""
		// RabbitMQ also takes the name of a type's module.
		if kind, _ := wire.Lookup[string](q.Arguments, argument.QueueType); kind == topology.Stream.Name || strings.HasPrefix(kind, "rabbit_") {
			setAside(queueAt(q.Name), kind)
		}
	}
	for i, x := range v.written.Exchanges {
		v.written.Exchanges[i].Vhost = ""
		if kind := matchingType(x); strings.HasPrefix(kind, "x-") && !slices.Contains(topology.PluginTypes, kind) {
			setAside(exchangeAt(x.Name), kind)
		}
	}
}

// matchingType is the type by whose rules an exchange picks bindings.
func matchingType(x topology.Exchange) string {
	if delayed, is := wire.Lookup[string](x.Arguments, "x-delayed-type"); is && x.Type == topology.DelayedMessage {
		return delayed
	}
	return cmp.Or(x.Type, topology.Direct)
}

func routesAs(x topology.Exchange) string {
	if kind := matchingType(x); !strings.HasPrefix(kind, "x-") {
		return kind
	}
	return ""
}

func (v *vhost) addExchange(written topology.Exchange) *exchange {
	x := &exchange{Exchange: written, routesAs: routesAs(written), applied: v.policies.For(v.release, written.Name, nil), byKey: map[string]*bundle{}}
	x.alternate, x.hasAlternate = wire.Lookup[string](policy.Arguments(v.release, nil, x.Arguments, x.applied.Definition()), argument.AlternateExchange)
	if x.routesAs == topology.Direct || x.routesAs == topology.Topic {
		x.index = route.New[*bundle](x.routesAs)
	}
	v.exchanges, v.exchangeNamed[x.Name] = append(v.exchanges, x), x
	return x
}

// exchange returns nil for the default exchange, and for one that is opaque or missing.
func (v *vhost) exchange(name string) *exchange {
	if x := v.exchangeNamed[name]; x != nil || name == "" || !topology.Predeclared(name) {
		return x
	}
	return v.addExchange(topology.Exchange{Name: name, Type: cmp.Or(topology.StandardExchanges[name], topology.Topic), Durable: true})
}

func (v *vhost) alternateOf(x *exchange) *exchange {
	if !x.hasAlternate {
		return nil
	}
	return v.exchange(x.alternate)
}

// lacks reports whether nothing in the file has the name.
func (v *vhost) lacks(p place) bool {
	if p.isExchange {
		return p.name != "" && v.exchange(p.name) == nil && !v.opaque[p]
	}
	return v.queueNamed[p.name] == nil && !v.opaque[p]
}

func (v *vhost) addQueue(written topology.Queue) {
	q := &queue{Queue: written, kind: topology.QueueTypeOf(written.Arguments)}
	q.applied = v.policies.For(v.release, q.Name, q.kind)
	q.inEffect = policy.Arguments(v.release, q.kind, q.Arguments, q.applied.Definition())
	q.Settings = argument.Resolve(v.release, q.kind, q.inEffect)
	v.queues, v.queueNamed[q.Name] = append(v.queues, q), q
}

// addBinding takes a missing end to be opaque. That binding is a finding of its own, or its end is not in the capture.
func (v *vhost) addBinding(written topology.Binding) {
	written.Vhost = ""
	x, to := v.exchange(written.Source), destinationOf(written)
	if v.lacks(to) {
		v.opaque[to] = true
	}
	if x == nil {
		v.opaque[exchangeAt(written.Source)] = written.Source != ""
		return
	}
	b := x.bundleFor(written.Key)
	if _, has := b.to[to]; has && x.index != nil {
		return
	}
	_, again := b.to[to]
	b.to[to], b.bindings = len(b.bindings), append(b.bindings, written)
	switch q := v.queueNamed[to.name]; {
	case again || v.opaque[to]:
	case to.isExchange:
		if next := v.exchange(to.name); next != nil {
			next.fed, b.exchanges = true, append(b.exchanges, next)
		}
	default:
		q.inbound, b.queues = append(q.inbound, b), append(b.queues, q)
		if q.DeadLetters.HasKey {
			b.rekeying = append(b.rekeying, q)
		} else if q.DeadLetters.HasExchange {
			b.keeping = append(b.keeping, q)
		}
	}
	b.leadsToOpaque = b.leadsToOpaque || v.opaque[to]
}

func (x *exchange) bundleFor(key string) *bundle {
	id := key
	if x.index == nil {
		id = ""
	}
	if x.byKey[id] == nil {
		b := &bundle{source: x, key: key, to: map[place]int{}}
		if x.bundles, x.byKey[id] = append(x.bundles, b), b; x.index != nil {
			x.index.Add(b)
		}
	}
	return x.byKey[id]
}

// matching gives the bundles that a key may lead along.
func (x *exchange) matching(key string) []*bundle {
	if x.index == nil {
		return x.bundles
	}
	return x.index.Match(nil, []string{key}, nil)
}
