package causes

import (
	"math"
	"slices"
)

// A group's score is the logarithm of how likely its failures are as the work of one defect. A defect needs a few uses,
// which its failures then have far more often than cases do anyway, and it keeps to a few symptoms.
const (
	// defectCost is what it takes to believe in one more defect, and pull favours a large group over a small one.
	defectCost, pull = 0.9, 0.62
	// Defects need a use, or are helped by it, as often as cases have it times these.
	neededOdds, helpingOdds = 0.5, 0.3
	// trust scales what the clues say, since they are not independent of each other.
	trust = 0.7
	// repetition is the power of their number for which failures that are alike count.
	repetition = 0.4
	// A defect shows by another theme, and by another symptom of a theme that is no drift, as readily as if it had done
	// so this often before.
	newTheme, newSymptom = 1.2, 0.05
	// These shares of all defects show by a given theme of drift, by any drift, by another theme, and by one of its symptoms.
	driftShare, anyDriftShare, themeShare, symptomShare = 0.25, 0.7, 0.03, 0.1
	// sideEffectCost is that of each time that a symptom which is no drift is taken for the side effect of others.
	sideEffectCost = 1.3
)

// tally is what a group's score follows from.
type tally struct {
	size float64
	// odds has an entry for each clue.
	odds     []odds
	symptoms []symptomCount
}

type symptomCount struct {
	name, theme string
	drifts      bool
	count       float64
}

func tallyOf(alike *group, clues []clue) tally {
	first, size := alike.members[0], math.Pow(float64(len(alike.members)), repetition)
	return tally{size, oddsOf(alike, size, clues), []symptomCount{{symptomOf(first), themeOf(symptomOf(first)), drifts(first), size}}}
}

func (t tally) plus(other tally) tally {
	sum := tally{size: t.size + other.size, odds: make([]odds, len(t.odds)), symptoms: slices.Clone(t.symptoms)}
	for i, own := range t.odds {
		sum.odds[i] = odds{own.seen || other.odds[i].seen, own.needed + other.odds[i].needed, own.helping + other.odds[i].helping}
	}
	for _, s := range other.symptoms {
		if at := slices.IndexFunc(sum.symptoms, func(own symptomCount) bool { return own.name == s.name }); at >= 0 {
			sum.symptoms[at].count += s.count
		} else {
			sum.symptoms = append(sum.symptoms, s)
		}
	}
	return sum
}

// score leaves out the cost of the defect itself.
func (t tally) score(clues []clue) float64 {
	score := t.symptomScore() + pull*logGamma(t.size)
	for i, o := range t.odds {
		if o.seen {
			needed, helping, most := neededOdds*clues[i].share, helpingOdds*clues[i].share, max(o.needed, o.helping, 0)
			mixed := math.Exp(-most) + needed*math.Exp(o.needed-most) + helping*math.Exp(o.helping-most)
			score += trust * (most + math.Log(mixed/(1+needed+helping)))
		}
	}
	return score
}

// symptomScore draws each failure's theme, and then its symptom, from those that the group has shown so far or else
// afresh (a Chinese restaurant process).
func (t tally) symptomScore() float64 {
	score, drifting, vague := -rising(newTheme, t.size), 0.0, 0.0
	for i, s := range t.symptoms {
		if slices.IndexFunc(t.symptoms, func(other symptomCount) bool { return other.theme == s.theme }) < i {
			continue
		}
		var count, within float64
		for _, other := range t.symptoms[i:] {
			if other.theme == s.theme {
				count, within = count+other.count, within+rising(newSymptom*symptomShare, other.count)
			}
		}
		switch {
		case s.theme == anyDrift:
			vague = count
		case s.drifts:
			score, drifting = score+rising(newTheme*driftShare, count), drifting+count
		default:
			score += rising(newTheme*themeShare, count) + within - rising(newSymptom, count) - sideEffectCost*min(count, t.size-count)
		}
	}
	return score + rising(newTheme*anyDriftShare+drifting, vague)
}

// rising is the logarithm of x(x+1)...(x+n-1).
func rising(x, n float64) float64 { return logGamma(x+n) - logGamma(x) }

func logGamma(x float64) float64 {
	value, _ := math.Lgamma(x)
	return value
}
