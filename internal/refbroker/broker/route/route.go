// Package route finds the bindings of one exchange that match a message. The time that takes depends on the
// message and on the bindings that nearly match it, not on how many the exchange has.
package route

import (
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/collect"
)

// Binding is what an index reads of a binding.
type Binding interface {
	comparable
	Key() string
	Arguments() wire.Table
	// Destination tells those of one exchange apart, and orders them.
	Destination() string
}

// Index holds the bindings of one exchange.
type Index[B Binding] interface {
	Add(B)
	Remove(B)
	// Match appends the bindings that match any of the keys, or the headers. One may be listed twice.
	Match(found []B, keys []string, headers wire.Table) []B
}

// New returns an empty index for a type of exchange.
func New[B Binding](exchangeType string) Index[B] {
	switch exchangeType {
	case topology.Direct:
		return direct[B]{buckets[string, B]{}}
	case topology.Topic:
		return new(topic[B])
	case topology.ModulusHash:
		return new(Modulus[B])
	case topology.ConsistentHash:
		return new(Ring[B])
	case topology.Headers:
		return &headers[B]{byCondition: buckets[condition, B]{}, rules: map[B]rule{}}
	}
	return new(fanout[B])
}

type buckets[K, B comparable] map[K]*collect.Set[B]

func (m buckets[K, B]) add(key K, binding B) {
	if m[key] == nil {
		m[key] = new(collect.Set[B])
	}
	m[key].Add(binding)
}

func (m buckets[K, B]) remove(key K, binding B) {
	if bucket := m[key]; bucket != nil {
		if bucket.Remove(binding); bucket.Len() == 0 {
			delete(m, key)
		}
	}
}

func (m buckets[K, B]) get(key K) []B {
	if bucket := m[key]; bucket != nil {
		return bucket.Items()
	}
	return nil
}

type direct[B Binding] struct{ byKey buckets[string, B] }

func (d direct[B]) Add(binding B)    { d.byKey.add(binding.Key(), binding) }
func (d direct[B]) Remove(binding B) { d.byKey.remove(binding.Key(), binding) }

func (d direct[B]) Match(found []B, keys []string, _ wire.Table) []B {
	for _, key := range keys {
		found = append(found, d.byKey.get(key)...)
	}
	return found
}

type fanout[B Binding] struct{ collect.Set[B] }

func (f *fanout[B]) Match(found []B, _ []string, _ wire.Table) []B {
	return append(found, f.Items()...)
}
