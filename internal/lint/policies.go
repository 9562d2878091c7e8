package lint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/conform/conform/internal/amqp/policy"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
)

// target is a queue, or with a nil kind an exchange, as policies see it.
type target struct {
	place
	kind    *topology.QueueType
	applied policy.Applied
	// own are its arguments.
	own wire.Table
}

func (v *vhost) targets() (all []target) {
	for _, q := range v.queues {
		all = append(all, target{q.place(), q.kind, q.applied, q.Arguments})
	}
	for _, x := range v.exchanges {
		if !topology.Predeclared(x.Name) {
			all = append(all, target{x.place(), nil, x.applied, x.Arguments})
		}
	}
	return all
}

func (t target) winner(operator bool) *topology.Policy {
	if operator {
		return t.applied.Operator
	}
	return t.applied.Policy
}

// concerns reports whether a key of a definition is for this kind of target.
func (t target) concerns(key string) bool {
	return (key == alternateSetting) == t.isExchange || strings.HasPrefix(key, "federation-")
}

// misses lists the keys of a policy that would change the target, were they to hold.
func (t target) misses(p *topology.Policy) (keys []string) {
	for _, field := range p.Definition {
		held, _ := t.applied.Definition().Get(field.Key)
		own, isOwn := t.own.Get(policy.ArgumentFor(field.Key))
		_, isNumber := wire.AsInt(own)
		if t.concerns(field.Key) && !wire.EqualValues(held, field.Value) && (!isOwn || isNumber && !wire.EqualValues(own, field.Value)) {
			keys = append(keys, field.Key)
		}
	}
	return keys
}

// career is how one policy fares on all that it matches.
type career struct {
	*topology.Policy
	matches, wins bool
	// mayWinUnseen means that the file has only some of the queues.
	mayWinUnseen bool
	// shadowed, skipped and misdirected are the targets that miss some of its keys: for another policy, for a key that is
	// foreign to them, and for its apply-to.
	shadowed, skipped, misdirected []target
}

type policyID struct {
	name     string
	operator bool
}

func findIdlePolicies(v *vhost) {
	all := v.policies.All()
	careers := map[policyID]*career{}
	// byName finds a policy whose apply-to leaves out all that its keys are for.
	var byName policy.Set
	for i, p := range all {
		careers[policyID{p.Name, p.Operator}] = &career{Policy: &all[i], mayWinUnseen: v.capture != nil}
		if isMisdirected(p) {
			p.ApplyTo = ""
			_ = byName.Put(p)
		}
	}
	for _, t := range v.targets() {
		for _, p := range v.policies.Matching(t.name, t.kind) {
			careers[policyID{p.Name, p.Operator}].meet(v, t)
		}
		for _, p := range byName.Matching(t.name, t.kind) {
			if c := careers[policyID{p.Name, p.Operator}]; len(t.misses(p)) > 0 {
				c.matches, c.misdirected = true, append(c.misdirected, t)
			}
		}
	}
	for name := range topology.StandardExchanges {
		for _, p := range v.policies.Matching(name, nil) {
			careers[policyID{p.Name, p.Operator}].matches = true
		}
	}
	for _, p := range all {
		c := careers[policyID{p.Name, p.Operator}]
		if !c.matches && v.capture == nil && p.ApplyTo != topology.Stream.PolicySubject {
			v.note("%s matches nothing in the file with its pattern %q", c.title(), p.Pattern)
		}
		// One that is refused is a finding already.
		if policy.Check(v.release, p) == nil {
			v.suspectShadowed(c)
			v.suspectSkipped(c)
		}
	}
}

func isMisdirected(p topology.Policy) bool {
	if p.ApplyTo == "" || p.ApplyTo == "all" {
		return false
	}
	served := target{place: place{isExchange: p.ApplyTo == "exchanges"}}
	return !slices.ContainsFunc(p.Definition, func(f wire.Field) bool { return served.concerns(f.Key) || !policy.HasEffect(f.Key) })
}

func (c *career) meet(v *vhost, t target) {
	c.matches = true
	winner := t.winner(c.Operator)
	switch {
	case winner != nil && winner.Name == c.Name:
		c.wins = c.wins || slices.ContainsFunc(c.Definition, func(f wire.Field) bool { return t.concerns(f.Key) })
	case len(t.misses(c.Policy)) == 0:
	case policy.ForeignKey(v.release, t.kind, c.Definition) == "":
		c.shadowed = append(c.shadowed, t)
	case winner == nil || winner.Priority <= c.Priority:
		c.skipped = append(c.skipped, t)
	}
}

func (c *career) title() string {
	if c.Operator {
		return fmt.Sprintf("operator policy %q", c.Name)
	}
	return fmt.Sprintf("policy %q", c.Name)
}

func placesOfTargets(targets []target) []place {
	places := make([]place, len(targets))
	for i, t := range targets {
		places[i] = t.place
	}
	return places
}

// isFallback reports whether the policy would hold for some other name, and so is there for queues that are yet to come.
func (v *vhost) isFallback(c *career, t target) bool {
	pattern, _ := topology.CompilePattern(c.Pattern)
	return slices.ContainsFunc([]string{anyWord, pattern.Start() + anyWord, anyWord + t.name, t.name + anyWord}, func(name string) bool {
		winner := target{applied: v.policies.For(v.release, name, t.kind)}.winner(c.Operator)
		return winner != nil && winner.Name == c.Name
	})
}

// suspectShadowed fails a policy that holds nowhere, or only by chance. One that gives way here and there is a default
// with exceptions, which is a finding only where an exception has no value of its own for some key, and then a warning.
func (v *vhost) suspectShadowed(c *career) {
	if len(c.shadowed) == 0 {
		return
	}
	tied := slices.DeleteFunc(slices.Clone(c.shadowed), func(t target) bool { return t.winner(c.Operator).Priority != c.Priority })
	targets, warning := c.shadowed, c.wins || v.isFallback(c, c.shadowed[0])
	missed := func(t target) []string { return t.misses(c.Policy) }
	if len(tied) > 0 {
		targets, warning = tied, false
	} else if warning {
		missed = func(t target) []string {
			return slices.DeleteFunc(t.misses(c.Policy), func(key string) bool {
				_, replaced := t.applied.Definition().Get(key)
				return replaced || !policy.HasEffect(key)
			})
		}
		if targets = slices.DeleteFunc(targets, func(t target) bool { return len(missed(t)) == 0 }); len(targets) == 0 {
			return
		}
		warning = c.wins || c.mayWinUnseen
	}
	t, places := targets[0], placesOfTargets(targets)
	winner := t.winner(c.Operator)
	s := suspect{
		rule: policyShadowed, name: c.Name, warning: warning, places: places, count: len(places),
		headline: fmt.Sprintf("%s does not apply to %s: policy %q shadows it", c.title(), subject(places), winner.Name),
		detail:   fmt.Sprintf("Policies are not merged. Only that of the highest priority applies, and %d beats %d.", winner.Priority, c.Priority),
		script:   func(s *script) { s.tryPolicy(*c.Policy, winner, t, missed(t)) },
	}
	if len(tied) > 0 {
		s.detail = fmt.Sprintf("Policies are not merged. Both have priority %d, so RabbitMQ picks either one, and ignores the other.", c.Priority)
	}
	s.detail += fmt.Sprintf("\nSo %v goes without %s. Put all that it needs into one policy.%s", t.place, english.WordSeries(missed(t), "and"), alsoIn("name", places))
	v.suspect(s)
}

// suspectSkipped leaves alone a policy that holds for one type of queue, and has nothing to give to the other.
func (v *vhost) suspectSkipped(c *career) {
	if len(c.misdirected) > 0 {
		t, places := c.misdirected[0], placesOfTargets(c.misdirected)
		v.suspect(suspect{
			rule: policySkipped, name: c.Name, places: places, count: len(places),
			headline: fmt.Sprintf("%s does not apply to %s: its apply-to is %q", c.title(), subject(places), c.ApplyTo),
			detail:   fmt.Sprintf("Nothing that it applies to takes %s. Correct its apply-to.", english.WordSeries(t.misses(c.Policy), "or")),
			script:   func(s *script) { s.tryPolicy(*c.Policy, nil, t, t.misses(c.Policy)) },
		})
		return
	}
	missed := func(t target) []string {
		return slices.DeleteFunc(t.misses(c.Policy), func(key string) bool {
			_, replaced := t.applied.Definition().Get(key)
			isForeign := policy.ForeignKey(v.release, t.kind, wire.NewTable(key, nil)) != ""
			return !policy.HasEffect(key) || (c.wins || c.mayWinUnseen) && (replaced || isForeign)
		})
	}
	targets := slices.DeleteFunc(c.skipped, func(t target) bool { return len(missed(t)) == 0 })
	if len(targets) == 0 {
		return
	}
	t, places := targets[0], placesOfTargets(targets)
	foreign := policy.ForeignKey(v.release, t.kind, c.Definition)
	v.suspect(suspect{
		rule: policySkipped, name: c.Name, places: places, count: len(places),
		headline: fmt.Sprintf("%s does not apply to %s: a %s queue does not take %s", c.title(), subject(places), t.kind.Name, foreign),
		detail: fmt.Sprintf("One key for another type of queue makes RabbitMQ skip the whole policy. So %v goes without %s.%s\n"+
			"Write one policy for each type, with apply-to %s or %s.", t.place, english.WordSeries(missed(t), "and"), alsoIn("queue", places),
			topology.Classic.PolicySubject, topology.Quorum.PolicySubject),
		script: func(s *script) { s.tryPolicy(*c.Policy, nil, t, missed(t)) },
	})
}

// tryPolicy demands one of the keys of a policy, which the rival, if any, keeps from the target.
func (s *script) tryPolicy(p topology.Policy, rival *topology.Policy, t target, keys []string) {
	key := ttlSetting
	if t.isExchange {
		key = alternateSetting
	}
	// These two take more than the policy itself to show.
	if at := slices.IndexFunc(keys, func(k string) bool { return effects[k].demand != nil && k != strategySetting && k != letterKeySetting }); at >= 0 {
		key = keys[at]
	} else {
		s.remark("The policy is given %s, to show whether it applies.", key)
	}
	e := effects[key]
	p.Vhost, p.Definition = "", p.Definition.With(key, e.value)
	s.Existing.Policies = append(s.Existing.Policies, p)
	if rival != nil {
		s.addRival(*rival, p, key)
	}
	if t.isExchange {
		s.addPlainExchange(t.name, topology.Direct, nil)
	} else {
		s.addQueue(t.name, t.kind, e.beside)
	}
	s.tryEffect(e, t.name, t.kind)
}

// addRival leaves out the keys that could pass for the one which is tried.
func (s *script) addRival(rival, p topology.Policy, tried string) {
	const harmless = 10_000
	rival.Definition = slices.DeleteFunc(slices.Clone(rival.Definition), func(f wire.Field) bool {
		n, _ := wire.AsInt(f.Value)
		return policy.HasEffect(f.Key) && n < harmless && (f.Key == tried || f.Key != letterExchangeSetting)
	})
	if len(rival.Definition) == 0 {
		rival.Definition = wire.NewTable("max-length", harmless)
	}
	if rival.Priority == p.Priority && rival.Name != p.Name {
		rival.Priority++
		s.remark("A higher priority settles which of the two wins.")
	}
	s.Existing.Policies = append(s.Existing.Policies, rival)
}
