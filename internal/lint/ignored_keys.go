package lint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/scenario"
)

// findIgnoredKeys is for bindings that are written for another type of exchange.
func findIgnoredKeys(v *vhost) {
	blamed := map[place]bool{}
	for _, s := range v.suspects {
		if s.rule == letterUnroutable && !s.warning {
			blamed[s.places[len(s.places)-1]] = true
		}
	}
	for _, x := range v.exchanges {
		if x.routesAs == topology.Direct && !blamed[x.place()] {
			v.suspectWildcard(x)
		} else if x.routesAs == topology.Topic {
			v.suspectPartialWildcard(x)
		} else if len(x.bundles) > 0 && (x.routesAs == topology.Fanout || x.routesAs == topology.Headers) {
			v.suspectUnreadKeys(x)
		}
	}
}

// suspectWildcard spares a key that the broker or a captured client really sends, wildcard and all.
func (v *vhost) suspectWildcard(x *exchange) {
	for _, b := range x.bundles {
		if !hasWildcard(b.key) || len(b.queues) == 0 || v.paths.at[station{exchange: x.Name, key: key{text: b.key}}] != nil {
			continue
		}
		q := b.queues[0]
		v.suspect(suspect{
			rule: settingIgnored, name: x.Name + "/" + b.key, places: []place{x.place(), q.place()}, warning: x.fed,
			headline: fmt.Sprintf("%v gets nothing by the wildcard %q: %v is direct", q.place(), b.key, x.place()),
			detail:   "A direct exchange compares keys letter by letter. Make it a topic exchange, or bind each key.",
			script: func(s *script) {
				s.addPlainExchange(x.Name, x.routesAs, nil)
				s.addBinding(b.bindings[b.to[q.place()]])
				s.demandRoute(scenario.Publish{Exchange: x.Name, Key: instanceOf(b.key)})
			},
		})
		return
	}
}

// suspectPartialWildcard is a warning, since a key may really hold such a character.
func (v *vhost) suspectPartialWildcard(x *exchange) {
	isPartial := func(word string) bool { return !isWildcard(word) && strings.Trim(word, "*#") != word }
	at := slices.IndexFunc(x.bundles, func(b *bundle) bool {
		return len(b.queues) > 0 && slices.ContainsFunc(strings.Split(b.key, "."), isPartial)
	})
	if at < 0 {
		return
	}
	b, q := x.bundles[at], x.bundles[at].queues[0]
	v.suspect(suspect{
		rule: settingIgnored, name: x.Name + "/" + b.key, places: []place{x.place(), q.place()}, warning: true,
		headline: fmt.Sprintf("%v is bound with %q, in which %v takes a wildcard letter by letter", q.place(), b.key, x.place()),
		detail:   "A * or # is a wildcard only as a whole word between dots, as in order.*.",
		script: func(s *script) {
			s.addPlainExchange(x.Name, x.routesAs, nil)
			s.addBinding(b.bindings[b.to[q.place()]])
			s.demandRoute(scenario.Publish{Exchange: x.Name, Key: strings.NewReplacer("*", "a", "#", "a").Replace(b.key)})
		},
	})
}

// suspectUnreadKeys is a warning, since some libraries bind with the queue's name whatever the type.
func (v *vhost) suspectUnreadKeys(x *exchange) {
	keyed := slices.DeleteFunc(slices.Clone(x.bundles[0].bindings), func(b topology.Binding) bool {
		return x.routesAs == topology.Headers && len(b.Arguments) > 0 ||
			b.ToExchange || b.Key == "" || isWildcard(b.Key) || b.Key == b.Destination || v.opaque[destinationOf(b)]
	})
	at := slices.IndexFunc(keyed, func(b topology.Binding) bool { return b.Key != keyed[0].Key && b.Destination != keyed[0].Destination })
	if at < 0 {
		return
	}
	one, other := keyed[0], keyed[at]
	v.suspect(suspect{
		rule: settingIgnored, name: x.Name + "/keys", warning: true, places: []place{x.place(), destinationOf(one), destinationOf(other)},
		headline: fmt.Sprintf("%v is a %s exchange, and ignores its binding keys", x.place(), x.routesAs),
		detail: fmt.Sprintf("A message with the key %q also reaches %v, which is bound with %q. To route by key, make it direct or topic.",
			one.Key, destinationOf(other), other.Key),
		script: func(s *script) {
			s.addBinding(one)
			s.addBinding(other)
			s.consume(other.Destination)
			s.publish(scenario.Publish{Exchange: x.Name, Key: instanceOf(one.Key)}, 1)
			s.wait(settling)
			s.demandAtMost("copies for the other key", scenario.Events{}, 0)
		},
	})
}
