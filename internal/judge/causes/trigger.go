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

// Matches reports whether a failure has all that the trigger names. A trigger without a symptom leaves out those that
// cannot be a side effect, such as a crash or a changed body.
func (t Trigger) Matches(o result.Observation) bool {
	namesSymptom := false
	for name := range strings.SplitSeq(string(t), "+") {
		is := func(other string) bool { return strings.EqualFold(other, strings.TrimSpace(name)) }
		if is(o.Symptom) {
			namesSymptom = true
		} else if !slices.ContainsFunc(o.Uses, is) {
			return false
		}
	}
	return namesSymptom || kindOf(o.Symptom).reach != own
}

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
	add := func(cause string, g *group) {
		for _, t := range g.triggers() {
			if !slices.Contains(all, t) {
				all, byCause[cause] = append(all, t), append(byCause[cause], t)
			}
		}
	}
	guessed := slices.DeleteFunc(assign(run), func(c found) bool { return c.declared })
	for _, c := range guessed {
		add(c.ID, c.group)
	}
	var missed []result.Member
	for _, m := range result.Members(run) {
		for _, o := range m.Failure.Variants {
			if !slices.ContainsFunc(all, func(t Trigger) bool { return t.Matches(o) }) {
				missed = append(missed, result.Member{Result: m.Result, Failure: &result.Failure{Cause: m.Failure.Cause, Observed: o}})
			}
		}
	}
	for _, g := range groupsOf(missed) {
		add(g.members[0].Failure.Cause, g)
	}
	return byCause
}

// triggers names as little as will do. Each further use would let a new defect show more often, and the old one too,
// as soon as it turns out not to need that use.
func (g *group) triggers() []Trigger {
	const enough = 4
	var need string
	if core := g.core(); len(core) > 0 && weight(core[0]) >= common {
		need = core[0]
	}
	_, isUse := vocabulary[g.subject]
	switch {
	case isUse && weight(g.subject) >= common:
		return []Trigger{Trigger(g.subject)}
	case kindOf(symptomOf(g.members[0])).reach == drift && weight(need) >= special && need != "":
		return []Trigger{Trigger(need)}
	}
	var triggers []Trigger
	for _, part := range groupBy(g.members, symptomOf) {
		t := part.subject
		if need != "" && (len(g.members) >= enough || kindOf(t).reach == drift) {
			t += "+" + need
		}
		triggers = append(triggers, Trigger(t))
	}
	return triggers
}
