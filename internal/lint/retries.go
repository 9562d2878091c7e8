package lint

import (
	"fmt"
	"slices"
	"time"

	"github.com/conform/conform/internal/scenario"
)

// A retry ladder takes a rejected message through queues with a TTL, and back. That is no loop, and this file only
// looks for copies that the way back makes.

// ladderWalk tries the ways from a queue back to it, within a budget that keeps the time for each queue bounded.
type ladderWalk struct {
	home   *stop
	way    []*stop
	budget int
	// returns are the ways that came back, each ending with home.
	returns [][]*stop
}

func findRetryCopies(v *vhost) {
	const budget = 200
	reported := map[*queue]bool{}
	for _, s := range v.paths.stops {
		if s.queue == nil || reported[s.queue] || s.queue.death() == byTTL {
			continue
		}
		w := ladderWalk{home: s, budget: budget}
		switch w.follow(s); {
		case len(w.returns) > 1:
			v.suspectDoubledRetry(w.returns[0], w.returns[1])
		case len(w.returns) == 0 || !v.suspectBystander(w.returns[0]):
			continue
		}
		reported[s.queue] = true
	}
}

func (w *ladderWalk) follow(from *stop) {
	w.way = append(w.way, from)
	defer func() { w.way = w.way[:len(w.way)-1] }()
	if w.leadsHome(from) {
		w.comeHome()
	}
	for _, next := range from.next {
		if w.budget--; w.budget <= 0 || len(w.returns) > 1 {
			return
		}
		if next.isCertain() && (next.queue == nil || next.queue.death() == byTTL) && !slices.Contains(w.way, next) {
			w.follow(next)
		}
	}
}

// leadsHome looks the queue up, since it may be one of thousands that the stop leads to.
func (w *ladderWalk) leadsHome(from *stop) bool {
	home := w.home.queue
	if from.bundle == nil {
		return from.isExchange() && from.exchange == "" && from.key.text == home.Name
	}
	_, bound := from.bundle.to[home.place()]
	return bound && !from.rekeying
}

// comeHome counts a way once for each queue that it leaves last, since one routing gives a queue one copy.
func (w *ladderWalk) comeHome() {
	way := append(slices.Clone(w.way), w.home)
	if !slices.ContainsFunc(w.returns, func(other []*stop) bool { return slices.Equal(queuesOf(other), queuesOf(way)) }) {
		w.returns = append(w.returns, way)
	}
}

// retry rejects one message, and gives it the time to come back.
func (s *script) retry(ways ...[]*stop) {
	home, longest := ways[0][0], 0
	s.addDeadLettering(home.queue, nil)
	for _, way := range ways {
		for _, q := range queuesOf(way) {
			s.addMortal(q)
		}
		longest = max(longest, len(queuesOf(way)))
	}
	for _, way := range ways {
		for i, to := range way[1:] {
			s.addStep(way[i], to)
		}
	}
	s.remark("Times are made short.")
	s.enter(home)
	s.send()
	s.answer(home.queue.Name, scenario.Reject)
	s.wait(time.Duration(longest)*shortTTL + settling)
}

func (v *vhost) suspectDoubledRetry(one, other []*stop) {
	home := one[0].queue
	through := queuesOf(slices.Concat(one, other))[1:]
	v.suspect(suspect{
		rule: lettersMultiply, name: home.Name, places: placesOf(slices.Concat(one, other)),
		headline: fmt.Sprintf("each retry doubles a message of %v: it comes back by more than one way", home.place()),
		detail: fmt.Sprintf("A rejected message is copied, and returns through %s.\n"+
			"Give each delay queue a binding key of its own, or keep only one.", several("queue", queueNames(through))),
		script: func(s *script) {
			s.retry(one, other)
			s.consume(home.Name)
			s.wait(settling)
			s.demandAtMost("copies after one retry", deliveredTo(home.Name), 1)
		},
	})
}

// suspectBystander reports whether the way back also leads to another queue, which has had the message before.
func (v *vhost) suspectBystander(way []*stop) bool {
	home, b := way[0].queue, way[len(way)-2].bundle
	if b == nil || len(b.queues) == 1 || len(queuesOf(way)) == 1 {
		return false
	}
	at := slices.IndexFunc(b.queues[:min(len(b.queues), mostRouted)], func(q *queue) bool { return !slices.Contains(queuesOf(way), q) })
	if at < 0 {
		return false
	}
	other := b.queues[at]
	v.suspect(suspect{
		rule: lettersMultiply, name: home.Name, warning: true, places: append(placesOf(way), other.place()),
		headline: fmt.Sprintf("each retry of %v gives %v another copy", home.place(), other.place()),
		detail: fmt.Sprintf("The retry comes back through %v, which routes it to both.\n"+
			"To bring it to one queue alone, dead-letter it to the default exchange with the key %q.", b.source.place(), home.Name),
		script: func(s *script) {
			s.addQueue(other.Name, other.kind, nil)
			s.retry(way)
			s.addBinding(b.bindings[b.to[other.place()]])
			s.consume(other.Name)
			s.wait(settling)
			s.demandAtMost("copies for the other queue", deliveredTo(other.Name), 0)
		},
	})
	return true
}
