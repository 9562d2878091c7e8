package causes

import (
	"math"
	"slices"

	"github.com/conform/conform/internal/run/result"
)

// groupsOf splits failures by cause.
func groupsOf(members []result.Member) []*group {
	// The more defects a broker has, the less it takes to believe in one more.
	const few = 6
	groups := groupsAt(members, defectCost)
	if len(groups) > few {
		groups = groupsAt(members, defectCost-math.Log(float64(len(groups))/few))
	}
	return groups
}

// groupsAt keeps a symptom that no other defect has as a side effect among those of its theme.
func groupsAt(members []result.Member, cost float64) (groups []*group) {
	for _, part := range groupBy(members, func(m result.Member) string {
		if kindOf(symptomOf(m)).reach == own {
			return themeOf(symptomOf(m))
		}
		return ""
	}) {
		groups = append(groups, clustering{cluesOf(part.members), cost}.gather(part)...)
	}
	return groups
}

// clustering has the clues of the failures at hand, and the cost of a defect.
type clustering struct {
	clues []clue
	cost  float64
}

// cluster is a group in the making.
type cluster struct {
	tally
	members []result.Member
	scored  float64
	// shared are the uses that all members have, short of the everyday ones.
	shared []string
}

func (c *cluster) shares(use string) bool { return slices.Contains(c.shared, use) }

// gather makes groups of the small failures. Each other one has many uses by chance, and joins the group that fits it
// best, if any does.
func (k clustering) gather(all *group) (groups []*group) {
	// Comparing each with each would take too long for more.
	const mostCompared = 300
	alike := all.alike()
	slices.SortStableFunc(alike, func(a, b *group) int {
		return len(a.members[0].Failure.Observed.Uses) - len(b.members[0].Failure.Observed.Uses)
	})
	var clusters, late []*cluster
	for _, g := range alike {
		c := &cluster{tally: tallyOf(g, k.clues), members: g.members, shared: slices.DeleteFunc(g.core(), isEveryday)}
		if c.scored = c.score(k.clues); len(clusters) < mostCompared && !isLarge(g.members[0]) {
			clusters = append(clusters, c)
		} else {
			late = append(late, c)
		}
	}
	clusters = k.joinBest(clusters)
	var unshrunk []result.Member
	for _, c := range late {
		best, most := c, 0.0
		for _, host := range clusters[:min(len(clusters), mostCompared)] {
			if gain := k.gain(host, c); gain > most && !overstates(c, host) {
				best, most = host, gain
			}
		}
		switch first := c.members[0]; {
		case best != c:
			k.join(best, c)
		case first.Result.Family && isLarge(first):
			unshrunk = append(unshrunk, c.members...)
		default:
			clusters = append(clusters, c)
		}
	}
	// Nothing but their symptom tells long scenarios apart.
	groups = groupBy(unshrunk, symptomOf)
	for _, c := range clusters {
		groups = append(groups, &group{members: c.members})
	}
	return groups
}

// overstates reports whether a scenario that was not shrunk would make a group look worse, on so little evidence.
func overstates(late, host *cluster) bool {
	rank := late.members[0].Failure.Observed.Severity.Rank()
	return late.members[0].Result.Family && !slices.ContainsFunc(host.members, func(m result.Member) bool { return m.Failure.Observed.Severity.Rank() <= rank })
}

func isEveryday(use string) bool { return weight(use) < common || use == Intermittent }

// gain is what speaks for joining two clusters. Nothing does if each needs something that the other can do without:
// a defect that needed neither would also show in a case with neither, and that can join them both.
func (k clustering) gain(a, b *cluster) float64 {
	if len(a.shared) > 0 && len(b.shared) > 0 && !slices.ContainsFunc(a.shared, b.shares) {
		return math.Inf(-1)
	}
	return a.plus(b.tally).score(k.clues) - a.scored - b.scored + k.cost
}

func (k clustering) join(into, from *cluster) {
	into.tally, into.members = into.plus(from.tally), slices.Concat(into.members, from.members)
	into.shared = slices.DeleteFunc(into.shared, func(use string) bool { return !from.shares(use) })
	into.scored = into.score(k.clues)
}

// joinBest joins the two clusters that gain most by it, until none do.
func (k clustering) joinBest(clusters []*cluster) []*cluster {
	gains := make([][]float64, len(clusters))
	for i, c := range clusters {
		for _, earlier := range clusters[:i] {
			gains[i] = append(gains[i], k.gain(c, earlier))
		}
	}
	for {
		into, from, most := 0, 0, 0.0
		for i := range clusters {
			for j, gain := range gains[i] {
				if gain > most && clusters[j] != nil {
					into, from, most = j, i, gain
				}
			}
		}
		if most == 0 {
			return slices.DeleteFunc(clusters, func(c *cluster) bool { return c == nil })
		}
		k.join(clusters[into], clusters[from])
		clusters[from], gains[from] = nil, nil
		for i, c := range clusters {
			if c != nil && i != into {
				gains[max(i, into)][min(i, into)] = k.gain(c, clusters[into])
			}
		}
	}
}
