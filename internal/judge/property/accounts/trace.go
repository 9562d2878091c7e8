package accounts

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/requests"
	"github.com/conform/conform/internal/judge/property/routing"
)

// Misfit is a delivery that no copy of its message explains.
type Misfit struct {
	Delivery *requests.Delivery
	Queue    *routing.Queue
	// Earlier is set if it is one delivery too many: it is the one that should have been the copy's last, or still held.
	Earlier *requests.Delivery
	// Expected is a copy that may have been in the queue and was never seen, or nil.
	Expected *Copy
	// Died means that the message can have died as the latest entry of the delivery's x-death says.
	Died bool
}

// sighting is a delivery of the message being traced.
type sighting struct {
	lineage  uint64
	delivery *requests.Delivery
	claimed  bool
}

// tracing is the work on one message.
type tracing struct {
	*Book
	publish *requests.Publish
	// limit is the length of Copies at which the message has begotten too many to follow.
	limit  int
	failed bool
}

// trace enters the copies of a message, or none if they cannot be told apart.
func (l *Book) trace(publish *requests.Publish) {
	envelope, arrival, route := l.route(publish)
	start, misfits := len(l.Copies), len(l.Misfits)
	t := tracing{Book: l, publish: publish}
	t.gather()
	t.limit = start + 64 + 8*len(l.sightings)
	for _, target := range route.Targets {
		if t.failed || publish.Sent() == bound.No {
			break
		}
		cp := l.newCopy(publish, target, envelope)
		cp.Exists, cp.Arrival = min(publish.Sent(), target.Reached), arrival
		// A quorum queue may drop what a channel had in flight when it ended.
		inFlight := publish.Verdict != requests.Acked && publish.Commit == nil && !publish.Channel.Open(arrival.By)
		if cp.Queue.Type.Logged && inFlight || publish.Verdict == requests.Rejected && !refusedByAny(route) {
			cp.Exists = min(cp.Exists, bound.Maybe)
		}
		t.grow(cp, len(route.Targets) == 1 && !route.Elsewhere)
	}
	if t.failed {
		l.Misfits = l.Misfits[:misfits]
		l.Untraced++
	} else if len(l.Misfits) == misfits {
		t.findMisfits(l.Copies[start:])
	}
	if t.failed || len(l.Misfits) > misfits {
		l.Copies = l.Copies[:start]
		t.abandon(route)
		return
	}
	// What is known of a copy is complete only once its descendants have been looked for.
	for _, cp := range l.Copies[start:] {
		l.inherit(cp)
		l.assess(cp)
	}
}

func refusedByAny(route routing.Route) bool {
	return slices.ContainsFunc(route.Targets, func(target routing.Target) bool { return target.Queue.Refuses })
}

func (l *Book) route(publish *requests.Publish) (routing.Envelope, bound.Span, routing.Route) {
	headers := publish.Content.Headers
	envelope := routing.Envelope{Exchange: publish.Exchange, Keys: l.keys.New()[:], Headers: headers}
	envelope.Keys[0] = publish.RoutingKey
	if !l.layout.SpecOnly {
		envelope.Keys = append(append(envelope.Keys, senderKeys(headers, "CC")...), senderKeys(headers, "BCC")...)
	}
	routing, arrival := &publish.Action, l.talk.Effect(publish.Request)
	if commit := publish.Commit; commit != nil {
		// A broker may route at the publish or at the commit.
		routing, arrival = &requests.Action{Span: bound.Span{From: publish.From, By: commit.By}}, l.talk.Effect(commit)
		if commit.Done == bound.Yes && !l.layout.SpecOnly {
			arrival.By = commit.By
		}
	} else if publish.Verdict == requests.Acked {
		arrival.By = bound.Min(arrival.By, publish.Confirmed)
	}
	start := len(l.targets)
	route := l.layout.Route(l.targets, envelope, routing)
	if publish.Commit != nil {
		route.Targets = l.withSuccessors(route.Targets, start, routing)
	}
	l.targets, route.Targets = route.Targets, route.Targets[start:]
	l.Routes = append(l.Routes, route)
	return envelope, arrival, route
}

// withSuccessors adds the later lives of the targets from start on, since a transaction remembers queues by name.
func (l *Book) withSuccessors(targets []routing.Target, start int, during *requests.Action) []routing.Target {
	for _, target := range targets[start:] {
		for _, queue := range l.layout.Lives(target.Queue.Name, during) {
			if route := (routing.Route{Targets: targets[start:]}); route.Reaches(queue) == bound.No {
				targets = append(targets, routing.Target{Queue: queue, Reached: bound.Maybe})
			}
		}
	}
	return targets
}

// gather sorts the message's deliveries by the copy that each shows.
func (t *tracing) gather() {
	t.sightings = t.sightings[:0]
	t.failed = t.publish.Twin || slices.ContainsFunc(t.publish.Content.Headers, func(f wire.Field) bool { return routing.WrittenByBroker(f.Key) })
	var buffer [8]Death
	for delivery := t.publish.First; delivery != nil && !t.failed; delivery = delivery.Next {
		queue := t.layout.Source(delivery)
		if t.failed = queue == nil; !t.failed {
			t.sightings = append(t.sightings, sighting{lineage: lineage(queue, AppendDeaths(buffer[:0], delivery.Content.Headers)), delivery: delivery})
		}
	}
	if len(t.sightings) > 1 {
		slices.SortStableFunc(t.sightings, func(a, b sighting) int { return cmp.Compare(a.lineage, b.lineage) })
	}
}

// claim returns the deliveries of a copy.
func (t *tracing) claim(cp *Copy) []sighting {
	wanted := lineage(cp.Queue.Queue, cp.Deaths)
	start, _ := slices.BinarySearchFunc(t.sightings, wanted, func(s sighting, wanted uint64) int { return cmp.Compare(s.lineage, wanted) })
	end := start
	for ; end < len(t.sightings) && t.sightings[end].lineage == wanted; end++ {
		// Two ways can leave the same x-death.
		t.failed = t.failed || t.sightings[end].claimed
		t.sightings[end].claimed = true
	}
	return t.sightings[start:end]
}

func (l *Book) newCopy(publish *requests.Publish, target routing.Target, envelope routing.Envelope) *Copy {
	cp := l.copies.New()
	cp.Publish, cp.Queue, cp.Envelope, cp.routed = publish, l.Queues[target.Queue.Index], envelope, target.Reached
	l.Copies = append(l.Copies, cp)
	return cp
}

// grow gives a copy its stays, and enters every dead letter that may have come from it.
func (t *tracing) grow(cp *Copy, onlyTarget bool) {
	cp.TTL, cp.Size = cp.Queue.TTL, t.size(cp)
	if expiration := t.publish.Content.Expiration; expiration != "" && cp.Parent == nil {
		n, err := strconv.ParseInt(expiration, 10, 64)
		if ttl := routing.Milliseconds(n); cp.TTL == routing.None || ttl < cp.TTL {
			cp.TTL = ttl
		}
		t.failed = t.failed || err != nil || n < 0
	}
	t.addStays(cp, t.claim(cp), onlyTarget)
	if t.failed = t.failed || len(t.Copies) > t.limit; t.failed {
		return
	}
	t.assess(cp)
	if cp.Final == nil || cp.Queue.DeadLetter == nil {
		return
	}
	for cause := Expired; cause <= Exhausted && !t.failed; cause++ {
		refused := cause == Overflowed && cp.Queue.Refuses && !cp.Queue.BuriesRefused
		if cp.Exits[cause] != bound.Never && !refused {
			t.bury(cp, cause)
		}
	}
}

// bury enters the dead letters that the copy leaves if it dies of the cause.
func (t *tracing) bury(parent *Copy, cause Cause) {
	// Dead-lettering is not safe across an outage: it may happen twice, or by half.
	if outages := t.talk.Outages; len(outages) > 0 && parent.Exits[cause].Before(outages[len(outages)-1].By) {
		t.failed = true
		return
	}
	envelope, deaths := parent.deadLetterEnvelope(), parent.died(cause)
	// Nothing here may rest on when the copy had to be gone, or a dead letter that came late would look misrouted.
	action := requests.Action{Span: bound.Span{From: parent.Exits[cause], By: bound.Never}}
	var buffer [4]routing.Target
	for _, target := range t.layout.Route(buffer[:0], envelope, &action).Targets {
		if Loops(deaths, target.Queue.Name) {
			parent.Looped[cause] = true
			continue
		}
		child := t.newCopy(t.publish, target, envelope)
		child.Parent, child.Origin, child.Deaths, child.Exists, child.Arrival = parent, cause, deaths, bound.Maybe, action.Span
		child.Eldest = cmp.Or(parent.Eldest, child)
		child.Counted = parent.Counted || t.mayCount(parent)
		if t.grow(child, false); t.failed {
			return
		}
		if child.seen != nil {
			t.prove(parent, cause, child.seen)
		}
	}
}

// prove notes a delivery that shows what the copy died of.
func (t *tracing) prove(cp *Copy, cause Cause, proof *requests.Delivery) {
	if cp.Proof != nil && cp.Fate != cause {
		t.Misfits = append(t.Misfits, Misfit{Delivery: proof, Queue: t.layout.Source(proof), Earlier: cp.Proof})
	}
	if cp.Proof == nil || proof.At.Before(cp.Proof.At) {
		cp.Fate, cp.Proof = cause, proof
	}
	if cp.seen == nil || proof.At.Before(cp.seen.At) {
		cp.seen = proof
	}
}

func (t *tracing) findMisfits(copies []*Copy) {
	var first *requests.Delivery
	for _, s := range t.sightings {
		if !s.claimed && (first == nil || s.delivery.At.Before(first.At)) {
			first = s.delivery
		}
	}
	if first == nil {
		return
	}
	misfit := Misfit{Delivery: first, Queue: t.layout.Source(first)}
	deaths := AppendDeaths(nil, first.Content.Headers)
	looped := Loops(deaths, misfit.Queue.Name)
	for _, cp := range copies {
		t.inherit(cp)
		t.assess(cp)
		likelier := misfit.Expected == nil || cp.Exists > misfit.Expected.Exists
		if cp.Queue.Queue == misfit.Queue && cp.Deliveries == 0 && cp.Arrival.From.Before(first.At) && likelier && !looped {
			misfit.Expected = cp
		}
		for cause := Expired; cause <= Exhausted && len(deaths) > 0 && cp.Final != nil; cause++ {
			misfit.Died = misfit.Died || cp.Queue.Name == deaths[0].Queue && cause.Reason() == deaths[0].Reason && cp.Exits[cause].Before(first.At)
		}
	}
	t.Misfits = append(t.Misfits, misfit)
}

// abandon notes where a message that has no copies in the book may be.
func (t *tracing) abandon(route routing.Route) {
	for _, target := range route.Targets {
		t.loseTrack(t.Queues[target.Queue.Index], t.publish.From)
	}
	for _, s := range t.sightings {
		t.loseTrack(t.Queues[t.layout.Source(s.delivery).Index], t.publish.From)
	}
}

// inherit narrows whether and when a copy arrived, from what is known of its parent and its deliveries.
func (l *Book) inherit(cp *Copy) {
	if parent := cp.Parent; parent != nil {
		was := cp.Arrival
		cp.Arrival = bound.Span{From: parent.Exits[cp.Origin], By: l.talk.Settled(parent.Final.Out.By)}
		if cp.Origin == Expired {
			// Timers fire between quiet moments too.
			cp.Arrival.By = bound.Min(cp.Arrival.By, parent.Final.Out.By.Latest(l.layout.Late))
		}
		died := bound.Maybe
		if parent.Fate != Unknown || !parent.Possible(cp.Origin) {
			died = bound.Known(parent.Fate == cp.Origin)
		}
		if cp.Exists = min(parent.Exists, died); cp.routed == bound.Maybe && cp.Exists != bound.No && cp.Arrival != was {
			route := l.layout.Route(l.scratch[:0], cp.Envelope, &requests.Action{Span: cp.Arrival})
			l.scratch, cp.routed = route.Targets, route.Reaches(cp.Queue.Queue)
		}
		cp.Exists = min(cp.Exists, cp.routed)
	}
	if cp.seen != nil {
		cp.Exists, cp.Arrival.By = bound.Yes, bound.Min(cp.Arrival.By, cp.seen.At)
		if cp.Parent != nil && !cp.Arrival.From.Before(cp.Arrival.By) {
			// The parent's death is at fault, and is reported. Its dead letter is judged no further on that.
			cp.Arrival.From = cp.Parent.Arrival.From
		}
	}
}
