package causes

import (
	"math"
	"slices"

	"github.com/conform/conform/internal/run/result"
)

// byUse groups failures that say only that the broker has drifted from the right state. One defect shows in many such
// ways, and always after the same request. So it looks for a few rare uses that between them are in every failure.
//
// A scenario that was not shrunk has many uses by chance. It joins a group of small failures if one fits it, and only
// those that none fits are grouped by their own uses.
func byUse(members []result.Member) []*group {
	groups := cover(slices.DeleteFunc(slices.Clone(members), isLarge))
	profiles := profilesOf(groups)
	var rest []result.Member
	for _, m := range members {
		if !isLarge(m) {
			continue
		}
		// A loss must not hide among milder failures, nor make them look worse on so little evidence.
		at := likest(m, profiles, -1, func(p profile) bool {
			alike := p.symptoms[symptomOf(m)] > 0 || symptomOf(m) == "lost" && p.symptoms["missing"] > 0
			return alike && weight(p.subject) >= common && p.worst <= m.Failure.Observed.Severity.Rank()
		})
		if at >= 0 {
			groups[at].members = append(groups[at].members, m)
		} else {
			rest = append(rest, m)
		}
	}
	for _, g := range cover(rest) {
		if at := slices.IndexFunc(groups, func(other *group) bool { return other.subject == g.subject }); at >= 0 {
			groups[at].members = append(groups[at].members, g.members...)
		} else {
			groups = append(groups, g)
		}
	}
	return groups
}

func isLarge(m result.Member) bool {
	const smallSteps = 15
	return len(m.Failure.Steps) > smallSteps
}

func cover(members []result.Member) []*group {
	shares := blame(members)
	groups := byLikeliest(members, shares)
	for spare := redundant(groups); spare != nil; spare = redundant(groups) {
		kept := map[string]float64{}
		for _, g := range groups {
			if g != spare {
				kept[g.subject] = shares[g.subject]
			}
		}
		groups = byLikeliest(members, kept)
	}
	var parts []*group
	for _, g := range reassign(groups) {
		parts = append(parts, split(g)...)
	}
	return reassign(parts)
}

// subjects are what a failure could be put down to.
func subjects(m result.Member) []string {
	return append([]string{symptomOf(m)}, m.Failure.Observed.Uses...)
}

func weight(subject string) float64 {
	if k, isSymptom := kinds[kindName(subject)]; isSymptom {
		return k.weight
	}
	return useNamed(subject).weight
}

// mass adds up the weights of uses. One that is a kind of another counts for what it adds to that.
func mass(uses []string) (sum float64) {
	for _, name := range uses {
		u := useNamed(name)
		if sum += u.weight; u.kindOf != "" {
			sum -= useNamed(u.kindOf).weight
		}
	}
	return sum
}

// blame estimates how many of the failures each subject is behind. Each failure splits a vote among its subjects, by
// their rarity and their votes of the round before, and so the votes gather on a few (expectation maximisation).
func blame(members []result.Member) map[string]float64 {
	const rounds = 30
	shares, rarity := map[string]float64{}, map[string]float64{}
	for _, m := range members {
		for _, subject := range subjects(m) {
			shares[subject], rarity[subject] = 1, math.Exp(weight(subject))
		}
	}
	for range rounds {
		next := map[string]float64{}
		for _, m := range members {
			sum, own := 0.0, subjects(m)
			for _, subject := range own {
				sum += shares[subject] * rarity[subject]
			}
			for _, subject := range own {
				next[subject] += shares[subject] * rarity[subject] / sum
			}
		}
		shares = next
	}
	return shares
}

func byLikeliest(members []result.Member, shares map[string]float64) []*group {
	return groupBy(members, func(m result.Member) string {
		best, most := symptomOf(m), 0.0
		for _, subject := range subjects(m) {
			if odds := shares[subject] * math.Exp(weight(subject)); odds > most {
				best, most = subject, odds
			}
		}
		return best
	})
}

// redundant finds the smallest group whose members all have the subject of some other group too.
func redundant(groups []*group) (spare *group) {
	for _, g := range groups {
		needed := slices.ContainsFunc(g.members, func(m result.Member) bool {
			return !slices.ContainsFunc(groups, func(other *group) bool {
				return other != g && weight(other.subject) >= common && has(m, other.subject)
			})
		})
		if !needed && (spare == nil || len(g.members) < len(spare.members)) {
			spare = g
		}
	}
	return spare
}

// split parts a group in two if each part needs something that the other does without, as two defects would.
func split(g *group) []*group {
	const leastExtra, leastGain = 1.5, 5.0
	var uses []string
	for _, m := range g.members {
		uses = append(uses, m.Failure.Observed.Uses...)
	}
	slices.Sort(uses)
	best, most, shared := []*group{g}, leastGain, mass(g.core())
	for _, use := range slices.Compact(uses) {
		parts := groupBy(g.members, func(m result.Member) string { return map[bool]string{true: use}[has(m, use)] })
		gain, least := 0.0, math.Inf(1)
		for _, part := range parts {
			extra := mass(part.core()) - shared
			// A lone failure shares all its uses with itself, which proves nothing.
			gain, least = gain+extra*float64(len(part.members)-1), min(least, extra)
			part.subject, part.parted = g.subject, true
		}
		if least >= leastExtra && gain > most {
			best, most = parts, gain
		}
	}
	return best
}

// profile is what a group's failures are like.
type profile struct {
	subject  string
	core     []string
	symptoms map[string]float64
	size     float64
	// worst is the rank of the worst severity.
	worst int
}

func profilesOf(groups []*group) []profile {
	profiles := make([]profile, len(groups))
	for i, g := range groups {
		p := profile{subject: g.subject, core: g.core(), symptoms: map[string]float64{}, size: float64(len(g.members)), worst: math.MaxInt}
		for _, m := range g.members {
			p.symptoms[symptomOf(m)]++
			p.worst = min(p.worst, m.Failure.Observed.Severity.Rank())
		}
		profiles[i] = p
	}
	return profiles
}

// likest gives the index of the allowed profile that a failure fits and is most like, or else own, which is where it is.
func likest(m result.Member, profiles []profile, own int, allowed func(profile) bool) int {
	best, most := own, math.Inf(-1)
	for i, p := range profiles {
		if !has(m, p.subject) || !hasAll(m, p.core) || !allowed(p) {
			continue
		}
		alike := p.symptoms[symptomOf(m)]
		if i == own {
			alike--
		}
		// The core of a small group is partly chance, and a symptom that a group lacks is unlikely, not impossible.
		const unseen = 0.3
		if likeness := mass(p.core)*p.size/(p.size+1) + math.Log(alike+unseen); likeness > most {
			best, most = i, likeness
		}
	}
	return best
}

// reassign moves each failure that would fit several groups to the one that it is most like.
func reassign(groups []*group) []*group {
	profiles, next := profilesOf(groups), make([]*group, len(groups))
	for i, g := range groups {
		next[i] = &group{subject: g.subject}
	}
	for from, g := range groups {
		for _, m := range g.members {
			to := next[likest(m, profiles, from, func(profile) bool { return true })]
			to.members = append(to.members, m)
		}
	}
	return slices.DeleteFunc(next, func(g *group) bool { return len(g.members) == 0 })
}
