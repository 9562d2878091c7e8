package generate

import (
	"regexp"
	"slices"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/policy"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/defects"
	"github.com/conform/conform/internal/scenario"
)

// Policies draws policies and operator policies that overlap, clash with arguments, and change while messages wait.
func Policies(b *Builder) {
	w := policies.newWorld(b)
	for range w.Between(1, 3) {
		w.beginScene(rolePolicy)
		if p := w.policy(); policy.Check(&w.Profile, p) == nil && w.policies.Put(p) == nil {
			w.Scenario.Existing.Policies = w.policies.All()
		}
	}
	w.picturePolicies()
	w.beginScene(roleInterlude)
	w.probe(w.liveQueue())
	for range w.Between(1, 3) {
		w.play(4, 9)
		for _, q := range w.changePolicies() {
			w.probe(q)
		}
	}
	w.wait()
}

var policies = mix{
	core:       feature.DeadLetter | feature.MaxLength | feature.TTL | feature.AlternateExchange | feature.Mandatory,
	queueCount: [2]int{2, 3}, exchangeCount: [2]int{0, 2}, bindingsEach: 1, timed: 15, ticks: 2, setsLimits: true,
	quorum: 60, deadLetters: 35, queueTTLs: 10, limits: 35, refusals: 45, priorityQueues: 4, deliveryLimits: 45, exclusive: 14, transient: 15,
	alternates: 25, confirms: 85, routed: 25, mandatory: 40, messageTTLs: 4,
	moves: []move{
		{10, (*world).publish}, {8, (*world).burst}, {3, (*world).discard}, {3, (*world).laps}, {2, (*world).get},
		{1, (*world).consume}, {2, (*world).cancel}, {1, (*world).ack}, {3, (*world).wait}, {3, (*world).intrude},
		{1, func(w *world) { w.replaceQueue(); w.picturePolicies() }}, {1, (*world).replaceExchange},
	},
}

var policyPatterns = []string{"^q", "^q", ".*", ".*", "", "^q[12]", "^q(2|3)", "q1|x1", "^(?!q1)", "^[qx].(?<!2)", "^x", "^Q", "^1"}

// policy draws one whose priority no other of its kind has, since a tie would end the comparison.
func (w *world) policy() topology.Policy {
	p := topology.Policy{Name: Pick(w.Builder, "p1", "p2", "p3"), Operator: w.Percent(28), Pattern: Pick(w.Builder, policyPatterns...)}
	if w.Percent(30) {
		p.Pattern = "^" + regexp.QuoteMeta(Pick(w.Builder, w.queues...).name()) + "$"
	}
	p.ApplyTo = Pick(w.Builder, "", "", "all", "queues", "queues", "queues", "classic_queues", "quorum_queues", "exchanges")
	for p.Priority = w.Between(-1, 3); slices.ContainsFunc(w.policies.All(), func(other topology.Policy) bool {
		return other.Priority == p.Priority && other.Operator == p.Operator && other.Name != p.Name
	}); {
		p.Priority++
	}
	for range w.Between(1, 3) {
		w.define(&p)
	}
	// A limit shows best whether a policy applies, which a key for another type of queue decides.
	if w.Percent(18) {
		foreign := Pick(w.Builder, foreignKeys...)
		if p.Operator {
			foreign = wire.Field{Key: "max-in-memory-bytes", Value: 1000}
		}
		p.Definition = p.Definition.With(foreign.Key, foreign.Value).With("max-length", w.Between(1, 2))
	}
	return p
}

// Keys that do nothing but keep their policy from some type of queue.
var foreignKeys = wire.NewTable(
	"queue-mode", "lazy", "queue-mode", "default", "max-in-memory-length", 100, "target-group-size", 1, "max-age", "1h",
	"queue-leader-locator", "balanced", "queue-master-locator", "client-local", "stream-filter-size-bytes", 32,
)

// Keys and values that some or all releases refuse.
var doubtfulKeys = wire.NewTable(
	"max-length", -1, "max-length", "3", "message-ttl", 1.5, "expires", 0, "overflow", "sideways", "dead-letter-exchange", 1, "delivery-limit", -1,
	"max-priority", 3, "x-max-length", 1, "ha-sync-mode", "manual", "delayed-retry-type", "all", "consumer-timeout", hourMillis, "max-age", "1w",
)

// define adds a key or a few that belong together.
func (w *world) define(p *topology.Policy) {
	set := func(key string, value any) { p.Definition = p.Definition.With(key, value) }
	weights := []int{20, 6, 12, 8, 3, 10, 2, 20, 4, 8}
	if p.Operator {
		weights = weights[:7]
	}
	switch w.Weighted(weights...) {
	case 0:
		set("max-length", Pick(w.Builder, 0, 1, 1, 2, 2, 3, 4, 6))
	case 1:
		set("max-length-bytes", Pick(w.Builder, 100, 500, 1000, 2000))
	case 2:
		set("overflow", Pick(w.Builder, "drop-head", "reject-publish", "reject-publish", "reject-publish-dlx"))
	case 3:
		set("message-ttl", w.ttl())
	case 4:
		if set("expires", hourMillis); w.ticksLeft > 0 && p.ApplyTo == topology.Classic.PolicySubject {
			set("expires", 2*tickMillis-4*earlyMillis)
		}
	case 5:
		set("delivery-limit", Pick(w.Builder, 0, 1, 1, 2, 4, -1))
	case 6:
		field := Pick(w.Builder, doubtfulKeys...)
		set(field.Key, field.Value)
	case 7:
		w.defineDeadLetters(set)
	case 8:
		w.defineDeadLetters(set)
		set("dead-letter-strategy", Pick(w.Builder, "at-least-once", "at-least-once", "at-most-once"))
		set("overflow", "reject-publish")
	default:
		set("alternate-exchange", w.someExchangeName())
	}
}

func (w *world) defineDeadLetters(set func(string, any)) {
	switch w.Weighted(6, 2, 1) {
	case 0:
		set("dead-letter-exchange", "")
		set("dead-letter-routing-key", Pick(w.Builder, w.queues...).name())
	case 1:
		set("dead-letter-exchange", w.someExchangeName())
	default:
		set("dead-letter-routing-key", Pick(w.Builder, w.queues...).name())
	}
}

// changePolicies sets or clears one, and returns up to two of the queues that this has changed.
func (w *world) changePolicies() []*queue {
	var step scenario.Step
	switch all := w.policies.All(); {
	case len(all) > 0 && w.Percent(25):
		p := Pick(w.Builder, all...)
		step.ClearPolicy = &scenario.ClearPolicy{Name: p.Name, Operator: p.Operator}
	case len(all) > 0 && w.Percent(45):
		step.SetPolicy = &scenario.SetPolicy{Policy: Pick(w.Builder, all...)}
		if p := &step.SetPolicy.Policy; w.Percent(40) {
			p.Definition = p.Definition.Without(Pick(w.Builder, p.Definition...).Key)
		}
		w.define(&step.SetPolicy.Policy)
	default:
		step.SetPolicy = &scenario.SetPolicy{Policy: w.policy()}
	}
	changed := w.addPolicyStep(step)
	return changed[:min(len(changed), 2)]
}

// addPolicyStep returns the queues that the step changes. It first empties those in which it would meet a known defect.
func (w *world) addPolicyStep(step scenario.Step) (changed []*queue) {
	before, old := make([]queue, len(w.queues)), w.policies.All()
	for i, q := range w.queues {
		before[i] = *q
	}
	if step.ClearPolicy != nil {
		w.policies.Remove(step.ClearPolicy.Name, step.ClearPolicy.Operator)
	} else if policy.Check(&w.Profile, step.SetPolicy.Policy) == nil {
		// Check has compiled the pattern.
		_ = w.policies.Put(step.SetPolicy.Policy)
	}
	w.picturePolicies()
	for i, q := range w.queues {
		if q.gone || q.inEffect.Equal(before[i].inEffect) {
			continue
		}
		if changed = append(changed, q); !w.meetsDefect(&before[i], q) {
			continue
		}
		if _, keeps := before[i].inEffect.Get("x-dead-letter-strategy"); keeps {
			// No purge is sure to empty this one, so the step is left out.
			w.policies = policy.Set{}
			for _, p := range old {
				_ = w.policies.Put(p)
			}
			w.picturePolicies()
			return nil
		}
		w.add(w.channelFor(q), scenario.Step{Purge: &scenario.Purge{Queue: q.name()}})
		q.ready = 0
	}
	w.Add(Place{}, step)
	return changed
}

func (w *world) meetsDefect(before, after *queue) bool {
	switch {
	case !after.kind.Logged:
		return !before.refuses && after.refuses && after.bounded() && w.Avoids(defects.LimitBeforeOverflow) &&
			(after.limit != before.limit || after.byteLimit != before.byteLimit)
	case !before.refuses || !before.bounded():
		return false
	case after.bounded():
		return !after.refuses && w.Avoids(defects.RefusalOutlivesOverflow)
	}
	return w.Avoids(defects.RefusalOutlivesLimit)
}

func (q *queue) bounded() bool { return q.limit >= 0 || q.byteLimit > 0 }

// picturePolicies makes the picture of each queue that of its arguments and policies together.
func (w *world) picturePolicies() {
	for _, q := range w.queues {
		name := q.name()
		if q.declare.ServerNamed {
			name = topology.MadeUpName
		}
		arguments := policy.Arguments(&w.Profile, q.kind, q.declare.Args, w.policies.For(&w.Profile, name, q.kind).Definition())
		limit, limited := arguments.Int("x-max-length")
		byteLimit, _ := arguments.Int("x-max-length-bytes")
		if q.inEffect, q.limit, q.byteLimit = arguments, int(limit), int(byteLimit); !limited {
			q.limit = -1
		}
		overflow, _ := wire.Lookup[string](arguments, "x-overflow")
		q.refuses = overflow == "reject-publish" || overflow == "reject-publish-dlx" && q.kind.DeadLettersRefused
		_, q.expires = arguments.Get("x-message-ttl")
		key, _ := wire.Lookup[string](arguments, "x-dead-letter-routing-key")
		q.deadLettersTo = w.queueNamed(key)
	}
}

// probe does to a queue what shows its settings, and sends a message that only an alternate exchange could route.
func (w *world) probe(q *queue) {
	w.fill(q, min(max(q.limit+2-q.ready, 1), 5))
	for laps := Pick(w.Builder, 0, 1, 2, 3); laps > 0 && q.kind.CountsDeliveries; laps-- {
		if c := w.takeFrom(q); c != nil {
			w.refuseBy(c, true)
		}
	}
	if c := w.takeFrom(q); c != nil {
		w.refuseBy(c, false)
	}
	if x := pickWhere(w, w.exchanges, func(x *exchange) bool { return !x.gone && !x.declare.Internal }); x != nil {
		w.send(w.publisher(nil), &scenario.Publish{Exchange: x.declare.Exchange, Key: "unbound", Mandatory: w.Has(feature.Mandatory)}, 1)
	}
}
