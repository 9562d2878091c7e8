package causes

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/conform/conform/internal/run/result"
)

// A Trigger is how a known-failures file lists a cause: a symptom, uses, or both, joined by "+". It means the same
// whatever the seed, the family and the step, since it looks at one failure alone.
type Trigger string

// Matches reports whether a failure has all that the trigger names. The first part of a symptom stands for all of its kind.
// A trigger without a symptom leaves out those that cannot be a side effect, such as a crash or a changed body,
// unless it is just [Intermittent].
func (t Trigger) Matches(o result.Observation) bool {
	namesSymptom := false
	for name := range strings.SplitSeq(string(t), "+") {
		is := func(other string) bool { return strings.EqualFold(other, strings.TrimSpace(name)) }
		if is(o.Symptom) || is(kindName(o.Symptom)) {
			namesSymptom = true
		} else if !slices.ContainsFunc(o.Uses, is) {
			return false
		}
	}
	return namesSymptom || t.IsRace() || kindOf(o.Symptom).reach != own
}

// IsRace reports whether the trigger stands for every failure that does not repeat.
func (t Trigger) IsRace() bool { return strings.EqualFold(string(t), Intermittent) }

// Foreseeable reports whether generated cases could come to match a trigger that so far only fixed ones have.
func (t Trigger) Foreseeable() bool { return kindName(string(t)) != "check" }

// Unknown returns a part of the trigger that is neither a use nor a symptom, with the names that are, or else "".
func (t Trigger) Unknown() (part string, names []string) {
	names = slices.Concat(slices.Sorted(maps.Keys(vocabulary)), slices.Sorted(maps.Keys(kinds)))
	for name := range strings.SplitSeq(strings.ToLower(string(t)), "+") {
		if name = strings.TrimSpace(name); !slices.Contains(names, kindName(name)) {
			return cmp.Or(name, "+"), names
		}
	}
	return "", nil
}

// Triggers does what [Assign] does, and returns by the id of each cause the triggers that list it. Between them they
// match every generated case that failed, also those that the results only count.
func Triggers(run *result.Run) map[string][]Trigger {
	byCause := map[string][]Trigger{}
	var all []Trigger
	whole := wholeKinds(run)
	add := func(cause string, t Trigger) {
		if kind := kindName(string(t)); slices.Contains(whole, kind) {
			t = Trigger(kind)
		}
		if !slices.Contains(all, t) {
			all, byCause[cause] = append(all, t), append(byCause[cause], t)
		}
	}
	guessed := slices.DeleteFunc(assign(run), func(c found) bool { return c.declared })
	for _, c := range guessed {
		for _, t := range c.triggers() {
			add(c.ID, t)
		}
	}
	var missed []result.Member
	for _, m := range result.Members(run) {
		for _, o := range m.Failure.Variants {
			missed = append(missed, result.Member{Result: m.Result, Failure: &result.Failure{Cause: m.Failure.Cause, Observed: o}})
		}
	}
	for {
		missed = slices.DeleteFunc(missed, func(m result.Member) bool {
			return slices.ContainsFunc(all, func(t Trigger) bool { return t.Matches(m.Failure.Observed) })
		})
		if len(missed) == 0 {
			return byCause
		}
		add(widest(guessed, missed))
	}
}

// wholeKinds gives the kinds of symptom for which no list of requests would hold with another seed: those that the run
// has shown for several requests, in generated cases too, and a hang, which is noticed so late that its request is a guess.
func wholeKinds(run *result.Run) []string {
	const several = 3
	symptoms, generated := map[string]bool{}, map[string]bool{}
	for _, m := range result.Members(run) {
		for _, o := range append([]result.Observation{m.Failure.Observed}, m.Failure.Variants...) {
			if kind := kindName(o.Symptom); !slices.Contains(o.Uses, Intermittent) && m.Failure.Defect.ID == "" {
				symptoms[o.Symptom], generated[kind] = true, generated[kind] || m.Result.Family
			}
		}
	}
	shown := map[string]int{}
	for symptom := range symptoms {
		shown[kindName(symptom)]++
	}
	aboutRequests := []string{"refused", "accepted", "wrong-code", "unanswered", "dropped", "died", "stray"}
	return append(slices.DeleteFunc(aboutRequests, func(kind string) bool { return !generated[kind] || shown[kind] < several }), "hung")
}

// widest finds the trigger that lists most of the failures that are still missed. It tries the uses of the small
// failures, since those of a scenario that was not shrunk are mostly chance.
func widest(guessed []found, missed []result.Member) (cause string, best Trigger) {
	cause, best = missed[0].Failure.Cause, narrowest(missed[0])
	if !drifts(missed[0]) {
		return cause, best
	}
	most := 0.0
	for _, c := range guessed {
		for _, use := range c.telling() {
			var worth float64
			for _, m := range missed {
				if m.Failure.Cause == c.ID && Trigger(use).Matches(m.Failure.Observed) {
					worth += weight(use)
				}
			}
			if worth > most {
				cause, best, most = c.ID, Trigger(use), worth
			}
		}
	}
	return cause, best
}

// telling gives the uses of the group's small failures that are not everyday ones.
func (g *group) telling() (uses []string) {
	for _, m := range g.members {
		if !isLarge(m) {
			uses = append(uses, m.Failure.Observed.Uses...)
		}
	}
	slices.Sort(uses)
	return slices.DeleteFunc(slices.Compact(uses), isEveryday)
}

// triggers lists a cause by the use that it needs if its messages go astray, since that shows in many ways, and
// otherwise by its symptoms.
func (g *group) triggers() (triggers []Trigger) {
	needs, sure := g.likelyNeeds()
	byUse := len(needs) > 0 && slices.ContainsFunc(g.members, drifts)
	if byUse {
		for _, need := range needs {
			triggers = append(triggers, Trigger(need))
		}
	}
	for _, part := range groupBy(g.members, symptomOf) {
		switch symptom := part.subject; {
		case byUse && (drifts(part.members[0]) || 2*len(part.members) < len(g.members)):
		case drifts(part.members[0]):
			triggers = append(triggers, part.oneByOne()...)
		case sure && len(needs) > 0 && !byUse:
			triggers = append(triggers, Trigger(symptom+"+"+widened(needs[0])))
		default:
			triggers = append(triggers, Trigger(symptom))
		}
		if misleads(part.subject) {
			triggers = append(triggers, misread)
		}
	}
	return triggers
}

func drifts(m result.Member) bool { return kindOf(symptomOf(m)).reach == drift }

// widened is the widest use that one is a kind of, short of the everyday ones.
func widened(use string) string {
	if wider := useNamed(use).kindOf; wider != "" && weight(wider) >= common {
		return widened(wider)
	}
	return use
}

// likelyNeeds gives the rarest use that all members have. While they are too few to be sure that the defect needs that
// one, it gives each of the rare ones.
func (g *group) likelyNeeds() (needs []string, sure bool) {
	const enough = 6
	core := slices.DeleteFunc(g.core(), func(use string) bool { return isEveryday(use) || use == misread })
	if sure = len(g.alike()) >= enough; sure || len(core) == 0 {
		return core[:min(len(core), 1)], sure
	}
	least := min(weight(core[0]), special)
	return slices.DeleteFunc(core, func(use string) bool {
		wider := useNamed(use).kindOf
		return weight(use) < least || wider != "" && weight(wider) >= special
	}), false
}

// oneByOne lists failures that share no telling use. A small one is listed by its own, and any other by its symptom
// and its rarest use.
func (g *group) oneByOne() (triggers []Trigger) {
	for _, m := range g.members {
		alone := &group{members: []result.Member{m}}
		if needs, _ := alone.likelyNeeds(); len(needs) > 0 && !isLarge(m) {
			triggers = append(triggers, Trigger(needs[0]))
		} else {
			triggers = append(triggers, narrowest(m))
		}
	}
	return triggers
}

func narrowest(m result.Member) Trigger {
	uses := slices.DeleteFunc((&group{members: []result.Member{m}}).core(), func(use string) bool { return use == Intermittent })
	if drifts(m) && len(uses) > 0 {
		return Trigger(symptomOf(m) + "+" + uses[0])
	}
	return Trigger(symptomOf(m))
}
