package lint

import (
	"fmt"
	"slices"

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
		} else if x.routesAs == topology.Fanout && len(x.bundles) > 0 {
			v.suspectFanoutKeys(x)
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

// suspectFanoutKeys is a warning, since some libraries bind with the queue's name whatever the type.
func (v *vhost) suspectFanoutKeys(x *exchange) {
	keyed := slices.DeleteFunc(slices.Clone(x.bundles[0].bindings), func(b topology.Binding) bool {
		return b.ToExchange || b.Key == "" || isWildcard(b.Key) || b.Key == b.Destination || v.opaque[destinationOf(b)]
	})
	at := slices.IndexFunc(keyed, func(b topology.Binding) bool { return b.Key != keyed[0].Key && b.Destination != keyed[0].Destination })
	if at < 0 {
		return
	}
	one, other := keyed[0], keyed[at]
	v.suspect(suspect{
		rule: settingIgnored, name: x.Name + "/keys", warning: true, places: []place{x.place(), destinationOf(one), destinationOf(other)},
		headline: fmt.Sprintf("%v is a fanout, and ignores its binding keys", x.place()),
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
