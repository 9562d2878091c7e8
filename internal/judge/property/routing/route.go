package routing

import (
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/requests"
)

// Envelope is what routing looks at.
type Envelope struct {
	Exchange string
	// Keys are the routing key and those of the CC and BCC headers.
	Keys    []string
	Headers wire.Table
}

// Route is where a message goes.
type Route struct {
	Targets []Target
	// Elsewhere means that it may also reach a queue that the history does not show.
	Elsewhere bool
}

// Target is a queue that a message may reach, or surely does.
type Target struct {
	Queue   *Queue
	Reached bound.Truth
}

// Reaches reports whether the message reaches the queue.
func (r *Route) Reaches(queue *Queue) bound.Truth {
	for _, target := range r.Targets {
		if target.Queue == queue {
			return target.Reached
		}
	}
	return bound.No
}

// reach is how surely one search has got to a queue or an exchange.
type reach struct {
	search int
	truth  bound.Truth
}

// search is the state of one call of Route.
type search struct {
	number    int
	envelope  Envelope
	action    *requests.Action
	found     []*Queue
	elsewhere bool
	words     []string
	matched   []bool
}

// raise reports whether the truth is news.
func (s *search) raise(r *reach, truth bound.Truth) bool {
	if r.search != s.number {
		*r = reach{search: s.number}
	}
	if truth <= r.truth {
		return false
	}
	r.truth = truth
	return true
}

// Route follows a message that the broker routed during the action. It appends the targets to dst.
func (l *Layout) Route(dst []Target, envelope Envelope, action *requests.Action) Route {
	s := &l.search
	s.number++
	s.envelope, s.action, s.found, s.elsewhere = envelope, action, s.found[:0], false
	if envelope.Exchange != "" {
		l.enterNamed(envelope.Exchange, bound.Yes)
	} else {
		for _, key := range envelope.Keys {
			s.elsewhere = s.elsewhere || strings.HasPrefix(key, "amq.rabbitmq.")
			for _, queue := range l.Lives(key, action) {
				s.arrive(queue, queue.During(action))
			}
		}
	}
	for _, queue := range s.found {
		dst = append(dst, Target{queue, queue.reach.truth})
	}
	return Route{dst, s.elsewhere}
}

func (s *search) arrive(queue *Queue, truth bound.Truth) {
	isNew := queue.reach.search != s.number || queue.reach.truth == bound.No
	if s.raise(&queue.reach, truth) && isNew {
		s.found = append(s.found, queue)
	}
}

func (l *Layout) enterNamed(name string, truth bound.Truth) {
	all := l.exchangeLives(name).during(l.search.action)
	l.search.elsewhere = l.search.elsewhere || len(all) == 0 && Reserved(name)
	for _, exchange := range all {
		l.enter(exchange, min(truth, exchange.During(l.search.action)))
	}
}

func (l *Layout) enter(exchange *Exchange, truth bound.Truth) {
	s := &l.search
	if !s.raise(&exchange.reach, truth) {
		return
	}
	matched := bound.No
	if exchange.shared {
		matched, s.elsewhere = bound.Maybe, true
	}
	if exchange.Declared.Type == "direct" {
		for _, key := range s.envelope.Keys {
			matched = max(matched, l.offer(exchange, exchange.byKey[key], truth))
		}
	} else {
		matched = max(matched, l.offer(exchange, exchange.bindings, truth))
	}
	if exchange.alternate != nil && matched != bound.Yes {
		l.enterNamed(*exchange.alternate, min(truth, matched.Not()))
	}
}

// offer passes the message along those of the bindings that match it, and reports whether any did.
func (l *Layout) offer(exchange *Exchange, bindings []*binding, truth bound.Truth) (matched bound.Truth) {
	s := &l.search
	for _, b := range bindings {
		match := b.during(s.action)
		if match != bound.No {
			match = min(match, s.matches(exchange.Declared.Type, b))
		}
		if matched = max(matched, match); b.queue != nil {
			s.arrive(b.queue, min(truth, match))
		} else {
			l.enter(b.exchange, min(truth, match))
		}
	}
	return matched
}

// matches allows either answer for a type of exchange that it has not been taught.
func (s *search) matches(exchangeType string, b *binding) bound.Truth {
	switch exchangeType {
	case topology.Direct, topology.Fanout:
		return bound.Yes
	case topology.Topic:
		return bound.Known(slices.ContainsFunc(s.envelope.Keys, func(key string) bool { return s.topicMatches(b.words, key) }))
	case topology.Headers:
		return headersMatch(b.arguments, s.envelope.Headers)
	}
	return bound.Maybe
}

// topicMatches keeps, for each start of the key, whether the pattern so far matches it. So many "#" cost no more.
func (s *search) topicMatches(pattern []string, key string) bool {
	s.words = appendWords(s.words[:0], key)
	s.matched = slices.Grow(s.matched[:0], len(s.words)+1)[:len(s.words)+1]
	matched := s.matched
	clear(matched)
	matched[0] = true
	for _, part := range pattern {
		if part == "#" {
			for n := 1; n < len(matched); n++ {
				matched[n] = matched[n] || matched[n-1]
			}
			continue
		}
		for n := len(matched) - 1; n > 0; n-- {
			matched[n] = matched[n-1] && (part == "*" || part == s.words[n-1])
		}
		matched[0] = false
	}
	return matched[len(s.words)]
}

func headersMatch(arguments, headers wire.Table) bound.Truth {
	mode, _ := wire.Lookup[string](arguments, "x-match")
	withX := strings.HasSuffix(mode, "-with-x")
	all, some := bound.Yes, bound.No
	for _, wanted := range arguments {
		if wanted.Key != "x-match" && (withX || !strings.HasPrefix(wanted.Key, "x-")) {
			match := headerMatches(wanted, headers)
			all, some = min(all, match), max(some, match)
		}
	}
	if strings.HasPrefix(mode, "any") {
		return some
	}
	return all
}

func headerMatches(wanted wire.Field, headers wire.Table) bound.Truth {
	if WrittenByBroker(wanted.Key) || wanted.Key == "CC" || wanted.Key == "BCC" {
		return bound.Maybe
	}
	value, present := headers.Get(wanted.Key)
	switch {
	case !present:
		return bound.No
	case !plain(value) || !plain(wanted.Value):
		return bound.Maybe
	case wanted.Value == nil:
		return bound.Yes
	}
	if a, isInteger := wire.AsInt(value); isInteger {
		b, isInteger := wire.AsInt(wanted.Value)
		return bound.Known(isInteger && a == b)
	}
	return bound.Known(value == wanted.Value)
}

// plain reports whether all versions of RabbitMQ compare the value alike.
func plain(value any) bool {
	switch value := value.(type) {
	case nil, string, bool:
		return true
	case float64:
		return value < 0 || value > 0
	}
	_, isInteger := wire.AsInt(value)
	return isInteger
}

// WrittenByBroker reports whether a header is one that the broker adds to messages.
func WrittenByBroker(key string) bool {
	return strings.HasPrefix(key, "x-") && (key == "x-death" || key == "x-delivery-count" || key == "x-acquired-count" ||
		strings.HasPrefix(key, "x-first-death-") || strings.HasPrefix(key, "x-last-death-"))
}
