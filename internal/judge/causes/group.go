package causes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/conform/conform/internal/run/result"
)

// group is the failures of one cause.
type group struct {
	// subject is what [groupBy] found them to share.
	subject string
	members []result.Member
}

func symptomOf(m result.Member) string { return m.Failure.Observed.Symptom }

func has(m result.Member, name string) bool {
	return symptomOf(m) == name || slices.Contains(m.Failure.Observed.Uses, name)
}

// core gives the uses that all members have, weightiest first.
func (g *group) core() []string {
	core := slices.Clone(g.members[0].Failure.Observed.Uses)
	for _, m := range g.members {
		core = slices.DeleteFunc(core, func(use string) bool { return !has(m, use) })
	}
	slices.SortStableFunc(core, func(a, b string) int { return cmp.Compare(weight(b), weight(a)) })
	return core
}

func groupBy(members []result.Member, subject func(result.Member) string) []*group {
	bySubject := map[string]*group{}
	for _, m := range members {
		name := subject(m)
		if bySubject[name] == nil {
			bySubject[name] = &group{subject: name}
		}
		bySubject[name].members = append(bySubject[name].members, m)
	}
	return slices.SortedFunc(maps.Values(bySubject), func(a, b *group) int { return cmp.Compare(a.subject, b.subject) })
}

// alike parts the members into those that differ in everyday uses at most.
func (g *group) alike() []*group {
	return groupBy(g.members, func(m result.Member) string {
		uses := slices.DeleteFunc(slices.Clone(m.Failure.Observed.Uses), func(use string) bool { return weight(use) <= everyday })
		return fmt.Sprint(symptomOf(m), uses)
	})
}

// isLarge reports whether a failure has most of its uses by chance: a scenario that was not shrunk, or a fixed case
// that combines many features.
func isLarge(m result.Member) bool {
	const smallSteps, fewUses = 15, 2 * usualMass
	return len(m.Failure.Steps) > smallSteps || !m.Result.Family && mass(m.Failure.Observed.Uses) > fewUses
}
