package lint

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/refbroker/broker/argument"
	"github.com/conform/conform/internal/refbroker/broker/route"
	"github.com/conform/conform/internal/scenario"
)

// This file finds dead letters and published messages that have nowhere to go.

// mostRouted bounds the exchanges and bundles of one routing that a script holds.
const mostRouted = 16

// sharedMistake gathers the places that one mistake affects, in the order of their first.
type sharedMistake[K comparable] struct {
	order  []K
	places map[K][]place
	seen   map[K]map[place]bool
}

// add reports whether the place is the first of its mistake.
func (m *sharedMistake[K]) add(mistake K, p place) bool {
	if m.seen == nil {
		m.places, m.seen = map[K][]place{}, map[K]map[place]bool{}
	}
	first := m.seen[mistake] == nil
	if first {
		m.order, m.seen[mistake] = append(m.order, mistake), map[place]bool{}
	}
	if !m.seen[mistake][p] {
		m.seen[mistake][p], m.places[mistake] = true, append(m.places[mistake], p)
	}
	return first
}

// deadEnd is an exchange that routes some dead letters nowhere. It has a key if that is the mistake.
type deadEnd struct {
	exchange, key   string
	hasKey, warning bool
}

func findLostLetters(v *vhost) {
	var ends sharedMistake[deadEnd]
	examples := map[deadEnd]*stop{}
	for _, s := range v.paths.stops {
		if s.queue == nil || len(s.next) == 0 || s.next[0].routed {
			continue
		}
		ways := v.waysAfterDelay(s)
		if ways > 1 {
			continue
		}
		to := s.queue.DeadLetters
		end := deadEnd{exchange: to.Exchange, warning: ways == 1 || v.mayYetRoute(s.next[0])}
		if x := v.exchange(to.Exchange); to.HasKey && (to.Exchange == "" || x != nil && len(x.bundles) > 0) {
			end.key, end.hasKey = to.Key, true
		}
		if ends.add(end, s.queue.place()) {
			examples[end] = s
		}
	}
	for _, end := range ends.order {
		if v.lacks(exchangeAt(end.exchange)) {
			v.suspectMissingLetterExchange(examples[end], ends.places[end])
		} else {
			v.suspectUnroutableLetter(end, examples[end], ends.places[end])
		}
	}
}

// waysAfterDelay counts the wildcard bindings that take some of the messages which expire under a wildcard. Who sends to
// a delay queue picks the key for where the message goes next, so it says little that a made-up key goes nowhere.
func (v *vhost) waysAfterDelay(s *stop) (ways int) {
	x, k := v.exchange(s.queue.DeadLetters.Exchange), s.letterKey()
	if x == nil || x.routesAs != topology.Topic || s.queue.death() != byTTL || k.pattern == "" || k.guessed {
		return 0
	}
	for _, b := range x.bundles[:min(len(x.bundles), mostCompared)] {
		if hasWildcard(b.key) && overlap(k.pattern, b.key) {
			ways++
		}
	}
	return ways
}

// mayYetRoute reports whether messages could be safe though this one has no route: the file may not show all, or its
// key is made up and the exchange lists the ones that are in use.
func (v *vhost) mayYetRoute(at *stop) bool {
	x := v.exchange(at.exchange)
	switch {
	case v.mayHaveMore() && (x == nil || len(x.bundles) == 0):
		return true
	case at.exchange == "":
		return at.key.guessed
	case x == nil || at.key.pattern == "" && !at.key.guessed:
		return false
	case at.key.guessed || len(x.bundles) > mostCompared:
		return len(x.bundles) > 0
	}
	admitted, index := 0, route.New[*bundle](topology.Topic)
	index.Add(&bundle{key: at.key.pattern})
	for _, b := range x.bundles {
		if x.routesAs == topology.Topic || !hasWildcard(b.key) {
			admitted += min(len(index.Match(nil, []string{b.sample().text}, nil)), 1)
		}
	}
	return admitted > 1
}

func fateOfLetters(q *queue) string {
	if q.DeadLetters.AtLeastOnce {
		return "stuck"
	}
	return "lost"
}

func letterOrigin(q *queue) string {
	_, isOwn := q.Arguments.Get(argument.DeadLetterExchange)
	return origin(q.applied, "dead-letter-exchange", isOwn)
}

func isUnrouted(n history.Note) bool {
	return n.Death != "" && (n.Reason == history.ReasonUnroutable || n.Reason == history.ReasonMissingExchange)
}

func alsoIn(noun string, places []place) string {
	if len(places) == 1 {
		return ""
	}
	return fmt.Sprintf("\nThis holds for %s.", several(noun, namesOf(places)))
}

func (v *vhost) suspectMissingLetterExchange(at *stop, queues []place) {
	q, name := at.queue, at.queue.DeadLetters.Exchange
	s := suspect{
		rule: letterExchangeMissing, name: name, warning: v.mayHaveMore(), count: len(queues), shows: isUnrouted,
		places:   append([]place{exchangeAt(name)}, queues...),
		headline: fmt.Sprintf("dead letters of %s are %s: exchange %q does not exist", subject(queues), fateOfLetters(q), name),
		detail: fmt.Sprintf("RabbitMQ does not check the name when the queue is declared.%s%s\nDeclare the exchange and bind a queue to it, or correct the name%s",
			letterOrigin(q), alsoIn("queue", queues), perhaps(name, v.exchangeNames())),
		script: func(s *script) {
			s.addDeadLettering(q, nil)
			s.enter(at)
			s.send()
			s.answer(q.Name, scenario.Reject)
			s.wait(settling)
			s.awaitEmpty(q.Name)
			s.demandExchange(name)
		},
	}
	if s.warning {
		s.detail += unseen
	}
	v.suspect(s)
}

func (v *vhost) suspectUnroutableLetter(end deadEnd, at *stop, queues []place) {
	q, letter := at.queue, at.next[0]
	s := suspect{
		rule: letterUnroutable, name: cmp.Or(end.exchange, "amq.default"), warning: end.warning, count: len(queues), shows: isUnrouted,
		places: append(slices.Clip(queues), exchangeAt(end.exchange)),
		headline: fmt.Sprintf("dead letters of %s are %s: %v has no route for the key %q",
			subject(queues), fateOfLetters(q), exchangeAt(end.exchange), letter.key.text),
		detail: keyOrigin(at) + letterOrigin(q) + alsoIn("queue", queues) + "\n" + v.whyNoRoute(letter),
		script: func(s *script) {
			s.addDeadLettering(q, nil)
			bound := slices.DeleteFunc(s.addRouting(letter), func(name string) bool { return name == q.Name })
			s.enter(at)
			s.send()
			s.answer(q.Name, scenario.Reject)
			s.mark()
			for _, name := range bound {
				s.consume(name)
			}
			if s.wait(settling); len(bound) > 0 {
				s.demandSome("dead letters that reach a queue", scenario.Events{})
			} else {
				s.remark("The last message is published as the dead letter was, to show that it has no route.")
				s.demandRoute(scenario.Publish{Exchange: end.exchange, Key: letter.key.text})
			}
		},
	}
	if end.hasKey {
		s.name += "/" + end.key
	}
	if end.warning && v.mayHaveMore() {
		s.detail += unseen
	}
	v.suspect(s)
}

func keyOrigin(at *stop) string {
	const keeps = "The queue sets no dead-letter routing key, so a message keeps its own"
	switch sender := at.sender(); {
	case at.queue.DeadLetters.HasKey:
		return "That is the queue's dead-letter routing key."
	case sender != nil:
		return fmt.Sprintf("%s, and the dead letters of %v come with that one.", keeps, sender.place())
	case at.key.guessed:
		return keeps + ", which may be any."
	case at.key.pattern != "":
		return fmt.Sprintf("%s, which may be any that matches %q.", keeps, at.key.pattern)
	}
	return keeps + "."
}

// whyNoRoute describes the last exchange that a message gets to.
func (v *vhost) whyNoRoute(start *stop) string {
	last := start
	for _, s := range routing(start, mostRouted) {
		if s.isExchange() {
			last = s
		}
	}
	at, x := exchangeAt(last.exchange), v.exchange(last.exchange)
	lead := "The exchange"
	if last != start {
		lead = fmt.Sprintf("The exchange passes the message on to %v, which", at)
	}
	switch {
	case last.exchange == "":
		return fmt.Sprintf("%s routes to the queue that the key names, and there is none%s", lead,
			perhaps(last.key.text, firstNames(v.queues, func(q *queue) string { return q.Name })))
	case x == nil:
		return lead + " does not exist."
	case len(x.bundles) == 0:
		return lead + " has no bindings. Bind a queue to it."
	}
	keys := firstNames(x.bundles, (*bundle).Key)
	if x.routesAs == topology.Direct && slices.ContainsFunc(keys, hasWildcard) {
		return fmt.Sprintf("%s is bound with %s, but a direct exchange knows no wildcards. Make it a topic exchange.", lead, series(keys))
	}
	return fmt.Sprintf("%s is bound with %s. Bind a queue with the key, or correct it%s", lead, series(keys), perhaps(last.key.text, keys))
}

// addRouting adds the exchanges that a message passes, each with a few of its bindings. It returns the queues of those.
func (s *script) addRouting(start *stop) (queues []string) {
	const mostBundles = 4
	for _, at := range routing(start, mostRouted) {
		if at.bundle != nil {
			for _, b := range at.bundle.bindings[:min(len(at.bundle.bindings), mostRouted)] {
				// A queue stands in for an exchange that cannot be followed.
				b.ToExchange = b.ToExchange && !s.v.opaque[destinationOf(b)]
				s.addBinding(b)
			}
		} else if x := s.v.exchange(at.exchange); x != nil {
			s.addExchange(x)
			for _, b := range x.bundles[:min(len(x.bundles), mostBundles)] {
				if first := b.bindings[0]; !first.ToExchange && !s.v.opaque[destinationOf(first)] {
					s.addBinding(first)
					queues = append(queues, first.Destination)
				}
			}
		}
	}
	slices.Sort(queues)
	return slices.Compact(queues)
}

// strayKey is one that no binding is likely to name.
const strayKey = "no.such.key"

func findLostPublishes(v *vhost) {
	var missing, useless sharedMistake[string]
	examples := map[string]*stop{}
	var unbound []place
	for _, x := range slices.Clip(v.exchanges) {
		if !x.hasAlternate {
			if len(x.bundles) == 0 && !x.fed && v.capture == nil && !topology.Predeclared(x.Name) {
				unbound = append(unbound, x.place())
			}
			continue
		}
		start := v.paths.from(x.Name, key{text: strayKey})
		mistakes := &useless
		if v.lacks(exchangeAt(x.alternate)) {
			mistakes = &missing
		}
		strays := !start.routed || x.missesSomeHeaders() && !v.paths.from(x.alternate, start.key).routed
		if strays && x.isInUse() && x.alternate != x.Name && mistakes.add(x.alternate, x.place()) {
			examples[x.alternate] = start
		}
	}
	for _, name := range missing.order {
		v.suspectAlternate(alternateMissing, examples[name], missing.places[name])
	}
	for _, name := range useless.order {
		v.suspectAlternate(messageUnroutable, examples[name], useless.places[name])
	}
	v.suspectUnbound(unbound)
	v.suspectUnrouted()
}

// missesSomeHeaders reports whether it is a headers exchange whose every binding asks for some header.
func (x *exchange) missesSomeHeaders() bool {
	return x.routesAs == topology.Headers && !slices.ContainsFunc(x.bundles, func(all *bundle) bool {
		return slices.ContainsFunc(all.bindings, func(b topology.Binding) bool { return len(b.Arguments.Without(route.MatchArgument)) == 0 })
	})
}

func (v *vhost) suspectAlternate(r *rule, start *stop, exchanges []place) {
	x := v.exchange(start.exchange)
	alternate := v.alternateOf(x)
	_, isOwn := x.Arguments.Get(argument.AlternateExchange)
	s := suspect{
		rule: r, name: cmp.Or(x.alternate, "amq.default"), count: len(exchanges), places: append([]place{exchangeAt(x.alternate)}, exchanges...),
		// An alternate exchange with several keys is a second table of routes, and not meant to catch everything.
		warning:  v.mayHaveMore() || x.alternate == "" || alternate != nil && len(alternate.bundles) > 1,
		headline: fmt.Sprintf("unroutable messages of %s are lost: alternate exchange %q ", subject(exchanges), x.alternate),
		detail:   "A message that matches no binding goes to the alternate exchange with its own key." + origin(x.applied, argument.AlternateExchange, isOwn) + alsoIn("exchange", exchanges),
		script: func(s *script) {
			s.addRouting(start)
			s.demandRoute(scenario.Publish{Exchange: x.Name, Key: start.key.text})
		},
	}
	switch {
	case r == alternateMissing:
		s.headline += "does not exist"
		s.detail += "\nDeclare it as a fanout and bind a queue to it, or correct the name" + perhaps(x.alternate, v.exchangeNames())
	case alternate != nil && len(alternate.bundles) == 0:
		s.headline += "has no bindings"
		s.detail += "\nBind a queue to it."
	default:
		s.headline += "does not take every key"
		s.detail += "\nA fanout with a queue bound to it takes them all."
	}
	if v.mayHaveMore() {
		s.detail += unseen
	}
	v.suspect(s)
}

func (v *vhost) suspectUnbound(exchanges []place) {
	if len(exchanges) == 0 {
		return
	}
	v.suspect(suspect{
		rule: messageUnroutable, name: "unbound", warning: true, count: len(exchanges), places: exchanges,
		headline: fmt.Sprintf("messages to %s are dropped: there is no binding and no alternate exchange", subject(exchanges)),
		detail:   "That is fine if clients bind their own queues, and nothing is published before they do." + alsoIn("exchange", exchanges),
		script: func(s *script) {
			s.addExchange(v.exchange(exchanges[0].name))
			s.demandRoute(scenario.Publish{Exchange: exchanges[0].name, Key: anyWord})
		},
	})
}

// suspectUnrouted is for the publishes of a capture. Whoever makes a message persistent means to keep it.
func (v *vhost) suspectUnrouted() {
	const persistent = 2
	seen := map[deadEnd]bool{}
	for _, p := range v.unrouted {
		end := deadEnd{exchange: p.Exchange, warning: v.mayHaveMore() || p.Properties.DeliveryMode != persistent}
		if x := v.exchange(p.Exchange); seen[end] || x != nil && x.hasAlternate {
			continue
		}
		seen[end] = true
		start := v.paths.from(p.Exchange, key{text: p.Key})
		s := suspect{
			rule: messageUnroutable, name: cmp.Or(p.Exchange, "amq.default") + "/" + p.Key, warning: end.warning, places: []place{exchangeAt(p.Exchange)},
			headline: fmt.Sprintf("a published message is dropped: %v has no route for the key %q", exchangeAt(p.Exchange), p.Key),
			detail:   v.whyNoRoute(start) + "\nThe publish is not mandatory, so the client is not told.",
			script: func(s *script) {
				s.addRouting(start)
				s.demandRoute(p)
			},
		}
		if v.mayHaveMore() {
			s.detail += unseen
		}
		v.suspect(s)
	}
}
