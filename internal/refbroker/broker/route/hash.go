package route

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/conform/conform/internal/amqp/wire"
)

// Modulus is the index of a modulus-hash exchange. It takes the hash of all routing keys, modulo the number of bindings.
type Modulus[B Binding] struct {
	// Sorted keeps the bindings in order of destination, and not of age.
	Sorted   bool
	bindings []B
}

// Add gives the binding its place.
func (m *Modulus[B]) Add(binding B) {
	at := len(m.bindings)
	if m.Sorted {
		at, _ = slices.BinarySearchFunc(m.bindings, binding, func(a, b B) int { return strings.Compare(a.Destination(), b.Destination()) })
	}
	m.bindings = slices.Insert(m.bindings, at, binding)
}

// Remove keeps the order of the others.
func (m *Modulus[B]) Remove(binding B) {
	m.bindings = slices.DeleteFunc(m.bindings, func(each B) bool { return each == binding })
}

// Match appends one binding, if there is any.
func (m *Modulus[B]) Match(found []B, keys []string, _ wire.Table) []B {
	if len(m.bindings) == 0 {
		return found
	}
	return append(found, m.bindings[hashOfList(keys)%uint32(len(m.bindings))])
}

// badKey has the wording of RabbitMQ's reply text.
type badKey string

func (k badKey) Error() string { return "The binding key " + string(k) }

// Weight reads the binding key of a consistent-hash exchange.
func Weight(key string) (int64, error) {
	weight, err := strconv.ParseInt(key, 10, 32)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return 0, badKey("must be an integer: <<" + strings.TrimPrefix(strconv.Quote(key), `""`) + ">>")
	case weight < 1:
		return 0, badKey("must be greater than 0")
	}
	return weight, nil
}

// Ring is the index of a consistent-hash exchange. Each destination has as many buckets as its weight, in the order of
// binding. As in RabbitMQ, a second binding to it adds none, and the removal of either takes them all.
type Ring[B Binding] struct {
	shares []share[B]
	bound  map[string]bool
}

// share has the buckets from the end of the one before up to its own.
type share[B Binding] struct {
	binding B
	end     int64
}

// Add takes a binding whose key has a [Weight].
func (r *Ring[B]) Add(binding B) {
	if r.bound[binding.Destination()] {
		return
	}
	if r.bound == nil {
		r.bound = map[string]bool{}
	}
	weight, _ := Weight(binding.Key())
	r.bound[binding.Destination()], r.shares = true, append(r.shares, share[B]{binding, r.buckets() + weight})
}

// Remove moves the buckets of later bindings down.
func (r *Ring[B]) Remove(binding B) {
	destination := binding.Destination()
	if !r.bound[destination] {
		return
	}
	delete(r.bound, destination)
	at := len(r.shares) - 1
	for r.shares[at].binding.Destination() != destination {
		at--
	}
	weight, _ := Weight(r.shares[at].binding.Key())
	r.shares = slices.Delete(r.shares, at, at+1)
	for i := at; i < len(r.shares); i++ {
		r.shares[i].end -= weight
	}
}

func (r *Ring[B]) buckets() int64 {
	if len(r.shares) == 0 {
		return 0
	}
	return r.shares[len(r.shares)-1].end
}

// Match goes by the first key.
func (r *Ring[B]) Match(found []B, keys []string, _ wire.Table) []B {
	return r.MatchValue(found, keys[0])
}

// MatchValue goes by a field value, or by nil for one that the message lacks.
func (r *Ring[B]) MatchValue(found []B, value any) []B {
	if len(r.shares) == 0 {
		return found
	}
	bucket := jump(seedOf(value), r.buckets())
	at, _ := slices.BinarySearchFunc(r.shares, bucket+1, func(s share[B], end int64) int { return cmp.Compare(s.end, end) })
	return append(found, r.shares[at].binding)
}

// jump is the jump consistent hash of Lamping and Veach, with the generator that RabbitMQ draws from.
func jump(seed uint64, buckets int64) (bucket int64) {
	random := newXorshift(seed)
	for next := 0.0; next < float64(buckets); next = math.Trunc(float64(bucket+1) / random.fraction()) {
		bucket = int64(next)
	}
	return bucket
}
