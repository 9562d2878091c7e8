package lint

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
	"github.com/conform/conform/internal/refbroker/broker/route"
	"github.com/conform/conform/internal/scenario"
)

// death is how a queue dead-letters a message that no consumer has rejected.
type death int

const (
	onlyByReject death = iota
	byTTL
	byDeliveryLimit
	byLength
	// byOwnTTL serves only the first queue of a loop, since dead-lettering takes a message's expiration away.
	byOwnTTL
)

// death leaves out the delivery limit that a release has by default, which is in every quorum queue's retry ladder.
func (q *queue) death() death {
	_, setsLimit := q.inEffect.Int(limitArgument)
	switch {
	case !q.DeadLetters.HasExchange:
		return onlyByReject
	case q.MessageTTL != argument.Never:
		return byTTL
	case setsLimit && q.DeliveryLimit != argument.NoLimit:
		return byDeliveryLimit
	case q.Limited() && q.Overflow != argument.RejectPublish:
		return byLength
	case q.longestTTL > 0:
		return byOwnTTL
	}
	return onlyByReject
}

func (q *queue) deathInWords() string {
	switch q.death() {
	case byTTL:
		return "TTL " + duration(q.MessageTTL)
	case byDeliveryLimit:
		return fmt.Sprint("delivery limit ", q.DeliveryLimit)
	case byLength:
		return "length limit"
	}
	return "the message's own TTL"
}

// findLoops looks first for the loops that need no full queue, so that one which does cannot hide them.
func findLoops(v *vhost) {
	// Many keys may go round the same queues.
	reported := map[*queue]bool{}
	for _, spared := range []death{byLength, onlyByReject} {
		usable := func(s *stop) bool {
			return s.queue == nil || s.queue.death() != onlyByReject && s.queue.death() != spared
		}
		for _, part := range components(v.paths.stops, usable) {
			v.suspectComponent(part, reported)
		}
		// A message may also come back with another key than it had, which is no cycle of stops.
		const farthest = 200
		for _, s := range v.paths.stops {
			if s.queue == nil || v.paths.keysIn[s.queue] == 1 || reported[s.queue] || !usable(s) {
				continue
			}
			if cycle := wayBack(s, usable, farthest); cycle != nil && !slices.ContainsFunc(cycle, func(s *stop) bool { return reported[s.queue] }) {
				v.suspects, reported[s.queue] = append(v.suspects, v.droppingLoop(cycle)), true
			}
		}
	}
}

func (v *vhost) suspectComponent(part []*stop, reported map[*queue]bool) {
	start := firstToDie(part)
	if start == nil || reported[start.queue] {
		return
	}
	inPart := map[*stop]bool{}
	for _, s := range part {
		if inPart[s] = true; s.queue != nil {
			reported[s.queue] = true
		}
	}
	found := v.droppingLoop(wayBack(start, func(s *stop) bool { return inPart[s] }, math.MaxInt))
	if copied := v.multiplyingLoop(start, inPart); copied != nil {
		found, copied.otherwise = copied, found
	}
	v.suspects = append(v.suspects, found)
}

// firstToDie picks the queue at which a script starts, or gives nil if the stops hold none.
func firstToDie(part []*stop) (first *stop) {
	rank := func(s *stop) int {
		return []int{byOwnTTL: 0, byDeliveryLimit: 1, byLength: 2, byTTL: 3}[s.queue.death()]
	}
	for _, s := range part {
		if s.queue != nil && (first == nil || rank(s) < rank(first) || rank(s) == rank(first) && s.index < first.index) {
			first = s
		}
	}
	return first
}

// components lists the sets of usable stops in which each leads to every other, by Tarjan's algorithm.
func components(stops []*stop, usable func(*stop) bool) (parts [][]*stop) {
	order, low, open := make([]int, len(stops)), make([]int, len(stops)), make([]bool, len(stops))
	var stack []*stop
	var visit func(s *stop)
	visited := 0
	visit = func(s *stop) {
		visited++
		order[s.index], low[s.index], open[s.index] = visited, visited, true
		base := len(stack)
		stack = append(stack, s)
		for _, next := range s.next {
			if usable(next) && order[next.index] == 0 {
				visit(next)
			}
			if open[next.index] {
				low[s.index] = min(low[s.index], low[next.index])
			}
		}
		if low[s.index] < order[s.index] {
			return
		}
		for _, member := range stack[base:] {
			open[member.index] = false
		}
		if len(stack)-base > 1 {
			parts = append(parts, slices.Clone(stack[base:]))
		}
		stack = stack[:base]
	}
	for _, s := range stops {
		if usable(s) && order[s.index] == 0 {
			visit(s)
		}
	}
	return parts
}

// wayBack lists the stops of the shortest way from start to its own queue, or gives nil if so many steps find none.
func wayBack(start *stop, usable func(*stop) bool, steps int) []*stop {
	before := map[*stop]*stop{}
	for pending := []*stop{start}; len(pending) > 0; pending = pending[1:] {
		for _, next := range pending[0].next {
			if steps--; steps < 0 {
				return nil
			}
			if next.queue == start.queue {
				way := []*stop{next}
				for at := pending[0]; at != nil; at = before[at] {
					way = append(way, at)
				}
				slices.Reverse(way)
				return way
			}
			if usable(next) && before[next] == nil {
				before[next], pending = pending[0], append(pending, next)
			}
		}
	}
	return nil
}

func queuesOf(stops []*stop) (queues []*queue) {
	seen := map[*queue]bool{}
	for _, s := range stops {
		if s.queue != nil && !seen[s.queue] {
			seen[s.queue], queues = true, append(queues, s.queue)
		}
	}
	return queues
}

func placesOf(stops []*stop) (places []place) {
	for _, s := range stops {
		if s.queue != nil {
			places = append(places, s.queue.place())
		} else if s.isExchange() {
			places = append(places, exchangeAt(s.exchange))
		}
	}
	return places
}

func queueNames(queues []*queue) []string {
	names := make([]string, len(queues))
	for i, q := range queues {
		names[i] = q.Name
	}
	return names
}

func (v *vhost) droppingLoop(cycle []*stop) *suspect {
	start, queues := cycle[0].queue, queuesOf(cycle)
	fate := "dropped"
	if queues[len(queues)-1].DeadLetters.AtLeastOnce {
		fate = "stuck"
	}
	s := &suspect{
		rule: letterLoop, name: slices.Min(queueNames(queues)), places: placesOf(cycle),
		headline: fmt.Sprintf("messages are %s in a dead-letter loop through %s", fate, several("queue", queueNames(queues))),
		detail: fmt.Sprintf("%s\nRabbitMQ does not let a message back into a queue in which it died, unless it was rejected on the way.%s\n"+
			"Have a consumer of %q reject what is to be retried, or dead-letter to a queue outside the loop.", describeWay(cycle), letterOrigin(start), start.Name),
		shows:  func(n history.Note) bool { return n.Reason == history.ReasonLoop },
		script: func(s *script) { s.goRound(cycle) },
	}
	switch {
	case isLadder(queues):
		s.warning, s.detail = true, s.detail+onlyWhenFull
	case len(queues) == 1 && letterOrigin(start) != "" && v.takesOthersLetters(start):
		s.warning, s.detail = true, s.detail+"\nThe queue holds the dead letters of others, so dropping them in the end may be meant."
	}
	return s
}

const onlyWhenFull = "\nThis takes a full queue. It does not happen to a message that a consumer rejects."

// isLadder reports whether the queues of a loop look like a retry ladder whose working queue has a length limit.
func isLadder(queues []*queue) bool {
	dies := func(d death) bool { return slices.ContainsFunc(queues, func(q *queue) bool { return q.death() == d }) }
	return dies(byLength) && dies(byTTL)
}

// takesOthersLetters reports whether the queue is bound to its own dead-letter exchange, and other queues share that.
func (v *vhost) takesOthersLetters(q *queue) bool {
	if q.DeadLetters.Exchange == "" {
		return v.letterSenders[""] > 1
	}
	return v.letterSenders[q.DeadLetters.Exchange] > 1 &&
		!slices.ContainsFunc(q.inbound, func(b *bundle) bool { return b.source.Name != q.DeadLetters.Exchange })
}

func describeWay(stops []*stop) string {
	const mostParts = 9
	var parts []string
	for i, s := range stops {
		switch {
		case s.queue != nil && i < len(stops)-1:
			parts = append(parts, fmt.Sprintf("%q (%s)", s.queue.Name, s.queue.deathInWords()))
		case s.queue != nil:
			parts = append(parts, fmt.Sprintf("%q", s.queue.Name))
		case s.isExchange() && s.exchange != "":
			parts = append(parts, exchangeAt(s.exchange).String())
		}
	}
	if len(parts) > mostParts {
		parts = slices.Replace(parts, mostParts-2, len(parts)-1, "...")
	}
	return strings.Join(parts, " -> ")
}

// addMortal adds a queue in which a message soon dies as it would in the owner's.
func (s *script) addMortal(q *queue) {
	var limits wire.Table
	switch q.death() {
	case byTTL:
		limits = wire.NewTable(ttlArgument, shortTTL.Milliseconds())
	case byDeliveryLimit:
		limits = wire.NewTable(limitArgument, 1)
	case byLength:
		limits = wire.NewTable(lengthArgument, 0)
	}
	s.addDeadLettering(q, limits)
}

// bindingBetween gives the binding by which a message goes from one stop to the next, if it takes one.
func bindingBetween(from, to *stop) (topology.Binding, bool) {
	if from.bundle == nil || to.bundle != nil {
		return topology.Binding{}, false
	}
	at := exchangeAt(to.exchange)
	if to.queue != nil {
		at = to.queue.place()
	}
	return from.bundle.bindings[from.bundle.to[at]], true
}

// addStep adds what takes a message from one stop to the next, and gives it the headers that this needs.
func (s *script) addStep(from, to *stop) {
	if x := s.v.exchange(to.exchange); x != nil {
		s.addExchange(x)
	}
	b, has := bindingBetween(from, to)
	if !has {
		return
	}
	if s.addBinding(b); from.bundle.source.routesAs == topology.Headers {
		for _, field := range b.Arguments.Without(route.MatchArgument) {
			s.entry.Properties.Headers = s.entry.Properties.Headers.With(field.Key, field.Value)
		}
	}
}

// addWitnessOf gives the witness what a binding gives its queue.
func (s *script) addWitnessOf(from, to *stop) bool {
	b, has := bindingBetween(from, to)
	if has = has && !b.ToExchange; has {
		b.Destination = witness
		s.addBinding(b)
	}
	return has
}

// setOff sends a message that dies in the first of the queues, and in each further one that it gets to.
func (s *script) setOff(start *stop, queues []*queue) {
	s.remark("Limits and times are made small.")
	for _, q := range queues[1:] {
		if q.death() == byDeliveryLimit {
			s.add(scenario.Step{Consume: &scenario.Consume{Queue: q.Name, Answers: []scenario.Answer{scenario.RejectRequeue}}})
		}
	}
	q := start.queue
	if s.enter(start); q.death() == byOwnTTL {
		s.entry.Properties.Expiration = fmt.Sprint(shortTTL.Milliseconds())
	}
	if s.send(); q.death() == byDeliveryLimit {
		s.answer(q.Name, scenario.RejectRequeue)
		s.wait(settling)
		s.answer(q.Name, scenario.RejectRequeue)
	}
}

func (s *script) goRound(cycle []*stop) {
	cycle = s.shorten(cycle)
	start, queues := cycle[0], queuesOf(cycle)
	for _, q := range queues {
		s.addMortal(q)
	}
	for i, to := range cycle[1:] {
		s.addStep(cycle[i], to)
	}
	watched := s.addWitnessOf(cycle[len(cycle)-2], start)
	s.setOff(start, queues)
	s.awaitEmpty(start.queue.Name)
	s.consume(start.queue.Name)
	if watched {
		s.remark("The witness is bound as %q is, and gets the message that that queue does not.", start.queue.Name)
		s.consume(witness)
		s.add(scenario.Step{Await: &scenario.Await{Events: deliveredTo(witness)}})
	}
	s.wait(time.Duration(len(queues))*shortTTL + settling)
	s.demandSome("messages that come back", deliveredTo(start.queue.Name))
}

// shorten cuts the middle out of a long loop, since a broker's work grows with the square of its length.
func (s *script) shorten(cycle []*stop) []*stop {
	const mostQueues = 20
	var stays []int
	for i, at := range cycle[:len(cycle)-1] {
		if at.queue != nil {
			stays = append(stays, i)
		}
	}
	if len(stays) <= mostQueues {
		return cycle
	}
	cut, last := cycle[stays[mostQueues-2]], stays[len(stays)-1]
	bypass := *cut.queue
	bypass.inEffect = bypass.inEffect.With(argument.DeadLetterExchange, "conform-bypass").With(letterKeyArgument, cycle[last].key.text)
	s.addMortal(&bypass)
	s.addMortal(cycle[last].queue)
	s.addPlainExchange("conform-bypass", topology.Fanout, nil)
	s.addBinding(topology.Binding{Source: "conform-bypass", Destination: cycle[last].queue.Name})
	s.remark("%d queues in the middle of the loop are bypassed.", len(stays)-mostQueues)
	return slices.Concat(cycle[:stays[mostQueues-2]+1], cycle[last:])
}

// isCertain reports whether a message with the stop's key takes every way on from there.
func (s *stop) isCertain() bool {
	return s.bundle == nil || s.bundle.source.routesAs != "" && s.bundle.source.routesAs != topology.Headers
}

// multiplyingLoop gives nil unless the loop forks. Its script has the few queues that are nearest to the start.
func (v *vhost) multiplyingLoop(start *stop, within map[*stop]bool) *suspect {
	const mostQueues, mostStops = 4, 64
	stops, forks := []*stop{start}, false
	for i, queues := 0, 1; i < len(stops); i++ {
		ways := 0
		for _, next := range stops[i].next {
			if !within[next] || !next.isCertain() {
				continue
			}
			if ways++; slices.Contains(stops, next) || len(stops) == mostStops || next.queue != nil && queues == mostQueues {
				continue
			}
			if stops = append(stops, next); next.queue != nil {
				queues++
			}
		}
		forks = forks || ways > 1
	}
	queues := queuesOf(stops)
	if !forks || len(queues) == 1 {
		return nil
	}
	all := slices.SortedFunc(maps.Keys(within), func(a, b *stop) int { return a.index - b.index })
	names := queueNames(queuesOf(all))
	s := &suspect{
		rule: lettersMultiply, name: slices.Min(names), places: placesOf(all), count: len(names),
		headline: fmt.Sprintf("messages multiply in a dead-letter loop through %s", several("queue", names)),
		detail: "Each dead letter is copied to several of these queues, and each copy dies and is copied again, until it has been in them all.\n" +
			"Then it is dropped. With nine queues on one fanout, one message makes a million copies.\n" +
			"Dead-letter to an exchange that these queues are not bound to.",
		script: func(s *script) { s.multiply(stops, queues) },
	}
	if isLadder(queues) {
		s.warning, s.detail = true, s.detail+onlyWhenFull
	}
	return s
}

func (s *script) multiply(stops []*stop, queues []*queue) {
	for _, q := range queues {
		s.addMortal(q)
	}
	s.addQueue(witness, topology.Classic, nil)
	for _, from := range stops {
		for _, to := range stops {
			if slices.Contains(from.next, to) {
				s.addStep(from, to)
				s.addWitnessOf(from, to)
			}
		}
	}
	s.remark("The witness gets one copy of each dead letter.")
	s.consume(witness)
	s.setOff(stops[0], queues)
	s.wait(time.Duration(len(queues))*shortTTL + 2*settling)
	s.demandAtMost(fmt.Sprintf("deaths of one message in %d queues", len(queues)), deliveredTo(witness), len(queues))
}
