package causes

import (
	"cmp"
	"maps"
	"slices"

	"github.com/conform/conform/internal/run/result"
)

// group is the failures of one cause.
type group struct {
	// subject is the symptom or the use for which they were put together.
	subject string
	members []result.Member
	// parted means that another group has the same subject.
	parted bool
}

func symptomOf(m result.Member) string { return m.Failure.Observed.Symptom }

func has(m result.Member, name string) bool {
	return symptomOf(m) == name || slices.Contains(m.Failure.Observed.Uses, name)
}

func hasAll(m result.Member, names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !has(m, name) })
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

// groupsOf splits failures by cause. Those that only show a drift go by what was asked for, and the others by symptom.
func groupsOf(members []result.Member) []*group {
	var drifting, distinct []result.Member
	for _, m := range members {
		if kindOf(symptomOf(m)).reach == drift {
			drifting = append(drifting, m)
		} else {
			distinct = append(distinct, m)
		}
	}
	groups := byUse(drifting)
	for _, g := range joinProperties(groupBy(distinct, symptomOf)) {
		groups = append(groups, split(g)...)
	}
	// A group's core is that of its own failures, before it takes in any others.
	cores := map[*group][]string{}
	for _, g := range groups {
		cores[g] = g.core()
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return len(a.members) - len(b.members) })
	var kept []*group
	for i, g := range groups {
		if !dissolve(g, groups[i+1:], cores) {
			kept = append(kept, g)
		}
	}
	return kept
}

// dissolve hands a group's failures to the causes of which they are side effects, if that explains every one: each must
// have all that a group with many more failures needs.
func dissolve(g *group, larger []*group, cores map[*group][]string) bool {
	const manyMore = 3
	if at := slices.IndexFunc(larger, g.isTwin); at >= 0 {
		larger[at].members = append(larger[at].members, g.members...)
		return true
	}
	symptom := symptomOf(g.members[0])
	if kindOf(symptom).reach == own {
		return false
	}
	// A wrong count or refusal is how a wrong state shows most often, so for those any larger group will do.
	ratio := manyMore
	if slices.Contains([]string{"count", "refused", "accepted"}, kindName(symptom)) {
		ratio = 1
	}
	hosts := make([]*group, len(g.members))
	for _, host := range larger {
		core := cores[host]
		if mass(core) < special || len(host.members) < ratio*len(g.members) {
			continue
		}
		for i, m := range g.members {
			if hasAll(m, core) && (hosts[i] == nil || len(host.members) > len(hosts[i].members)) {
				hosts[i] = host
			}
		}
	}
	if slices.Contains(hosts, nil) {
		return false
	}
	for i, host := range hosts {
		host.members = append(host.members, g.members[i])
	}
	return true
}

// isTwin reports whether two groups are failures of the very same fixed cases, which is no accident.
func (g *group) isTwin(other *group) bool {
	const few = 3
	cases := func(g *group) (ids []string) {
		for _, m := range g.members {
			if !m.Result.Family {
				ids = append(ids, m.Result.ID)
			}
		}
		slices.Sort(ids)
		return slices.Compact(ids)
	}
	own := cases(g)
	return len(own) >= few && slices.Equal(own, cases(other))
}

// joinProperties makes one cause of a broker that spoils many properties, where each has a case or two of its own.
func joinProperties(groups []*group) []*group {
	const many, few = 4, 2
	isPart := func(g *group) bool { return kindName(g.subject) == "property" && len(g.members) <= few }
	joined, rest := &group{subject: "property/properties"}, slices.DeleteFunc(slices.Clone(groups), isPart)
	if len(groups)-len(rest) < many {
		return groups
	}
	for _, g := range groups {
		if isPart(g) {
			joined.members = append(joined.members, g.members...)
		}
	}
	return append(rest, joined)
}
