package lint

import (
	"slices"

	"github.com/conform/conform/internal/amqp/topology"
)

// station is where a message with some key is. It has a queue, or a bundle, or else is at the exchange of that name.
// The key is left out where it no longer matters: in a queue that dead-letters with its own, and on the way to those.
type station struct {
	queue    *queue
	bundle   *bundle
	exchange string
	key      key
	// rekeying is the part of a bundle that leads to such queues.
	rekeying bool
}

// stop is a station that some message can reach.
type stop struct {
	station
	// from is the stop by which it was first reached, or nil if a client publishes to it.
	from *stop
	next []*stop
	// routed means that a message here gets to some queue, or may.
	routed bool
	index  int
}

func (s *stop) isExchange() bool { return s.queue == nil && s.bundle == nil }

// paths is every way that a message can go by routing and by dead-lettering. Queues that do not dead-letter are left out.
type paths struct {
	v     *vhost
	stops []*stop
	at    map[station]*stop
	// expanded counts the stops whose next ones are known, and budget how many more steps may be followed.
	expanded, budget int
	cut              bool
	// keysIn counts the stops of each queue.
	keysIn map[*queue]int
}

// searchPaths starts from the keys that the bindings name, and from those of a capture.
func searchPaths(v *vhost) *paths {
	// Keys times queues can be the square of the file, so this keeps time in proportion to it.
	const stepsPerEntry, leastSteps = 40, 200_000
	p := &paths{v: v, at: map[station]*stop{}, keysIn: map[*queue]int{}}
	p.budget = leastSteps + stepsPerEntry*(len(v.queues)+len(v.written.Bindings))
	if v.capture != nil {
		p.budget += stepsPerEntry * len(v.capture.publishes)
		for _, publish := range v.capture.publishes {
			p.stop(station{exchange: publish.Exchange, key: key{text: publish.Key}}, nil)
		}
	}
	for _, q := range v.queues {
		if q.DeadLetters.HasKey || q.DeadLetters.HasExchange && len(q.inbound) == 0 {
			// A capture holds only the bindings that its own messages could pass.
			p.stop(stayIn(q, key{text: q.Name, guessed: v.capture != nil}), nil)
		}
	}
	for _, x := range v.exchanges {
		for _, b := range x.bundles {
			// What takes all that the broker sends it has the keys of those messages, if any come.
			// So has a wildcard of an exchange that no client may publish to.
			if !x.fed || !b.catchesAll() && (!x.Internal || !hasWildcard(b.key)) {
				for _, k := range b.samples() {
					p.stop(station{bundle: b, key: k}, nil)
				}
			}
		}
	}
	p.expand()
	for _, q := range v.queues {
		if q.DeadLetters.HasExchange && p.keysIn[q] == 0 {
			k := q.inbound[0].sample()
			k.guessed = true
			p.stop(station{bundle: q.inbound[0], key: k}, nil)
			p.expand()
		}
	}
	return p
}

func stayIn(q *queue, k key) station {
	if q.DeadLetters.HasKey {
		return station{queue: q}
	}
	return station{queue: q, key: k}
}

func (p *paths) stop(at station, from *stop) *stop {
	s := p.at[at]
	if s == nil {
		s = &stop{station: at, from: from, index: len(p.stops)}
		p.at[at], p.stops = s, append(p.stops, s)
		if at.queue != nil {
			p.keysIn[at.queue]++
		}
	}
	return s
}

// expand follows the new stops, nearest first, and then settles which of them are routed.
func (p *paths) expand() {
	first := p.expanded
	for ; p.expanded < len(p.stops); p.expanded++ {
		switch s := p.stops[p.expanded]; {
		case p.budget <= 0:
			p.cut, s.routed = true, true
		case s.queue != nil:
			p.link(s, station{exchange: s.queue.DeadLetters.Exchange, key: s.letterKey()})
		case s.bundle != nil:
			p.followBundle(s)
		default:
			p.followExchange(s)
		}
	}
	p.settleRouted(p.stops[first:])
}

func (p *paths) link(from *stop, to station) {
	p.budget--
	from.next = append(from.next, p.stop(to, from))
}

// letterKey is the key with which a message leaves the stop's queue.
func (s *stop) letterKey() key {
	if s.queue.DeadLetters.HasKey {
		return key{text: s.queue.DeadLetters.Key}
	}
	return s.key
}

func (p *paths) followBundle(s *stop) {
	b := s.bundle
	if s.routed = len(b.queues) > 0 || b.leadsToOpaque; s.rekeying {
		for _, q := range b.rekeying {
			p.link(s, station{queue: q})
		}
		return
	}
	if len(b.rekeying) > 0 {
		p.link(s, station{bundle: b, rekeying: true})
	}
	for _, q := range b.keeping {
		p.link(s, station{queue: q, key: s.key})
	}
	for _, x := range b.exchanges {
		p.link(s, station{exchange: x.Name, key: s.key})
	}
}

func (p *paths) followExchange(s *stop) {
	x := p.v.exchange(s.exchange)
	switch {
	case s.exchange == "":
		s.routed = !p.v.lacks(queueAt(s.key.text))
		if q := p.v.queueNamed[s.key.text]; q != nil && q.DeadLetters.HasExchange {
			p.link(s, stayIn(q, s.key))
		}
	case x == nil:
		s.routed = p.v.opaque[exchangeAt(s.exchange)]
	default:
		matches := x.matching(s.key.text)
		for _, b := range matches {
			p.link(s, station{bundle: b, key: s.key})
		}
		if x.hasAlternate && (len(matches) == 0 || x.routesAs == topology.Headers) {
			p.link(s, station{exchange: x.alternate, key: s.key})
		}
	}
}

// settleRouted passes being routed back from exchange to exchange. Older stops are settled already.
func (p *paths) settleRouted(fresh []*stop) {
	before := map[*stop][]*stop{}
	var pending []*stop
	for _, s := range fresh {
		for _, next := range s.next {
			if s.queue == nil && next.queue == nil && !s.routed {
				s.routed, before[next] = next.routed, append(before[next], s)
			}
		}
		if s.routed {
			pending = append(pending, s)
		}
	}
	for ; len(pending) > 0; pending = pending[1:] {
		for _, s := range before[pending[0]] {
			if !s.routed {
				s.routed, pending = true, append(pending, s)
			}
		}
	}
}

// from gives the stop of a message that is published to an exchange.
func (p *paths) from(exchange string, k key) *stop {
	s := p.stop(station{exchange: exchange, key: k}, nil)
	p.expand()
	return s
}

// routing lists the first stops that a message passes from an exchange on, up to the queues and without them.
func routing(start *stop, most int) []*stop {
	passed := []*stop{start}
	for i := 0; i < len(passed); i++ {
		for _, next := range passed[i].next[:min(len(passed[i].next), most)] {
			if next.queue == nil && len(passed) < most && !slices.Contains(passed, next) {
				passed = append(passed, next)
			}
		}
	}
	return passed
}

// sender is the queue whose dead letter first reached the stop, or nil if a published message did.
func (s *stop) sender() *queue {
	const farthest = 50
	for at, n := s.from, 0; at != nil && n < farthest; at, n = at.from, n+1 {
		if at.queue != nil {
			return at.queue
		}
	}
	return nil
}
