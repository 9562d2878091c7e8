package causes

import (
	"cmp"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/conform/conform/internal/run/result"
)

// A clue is something that a failure has or lacks: a use, or a place, which is the folder or the case that it is in.
type clue struct {
	name    string
	isPlace bool
	// share is how often a small case has it by chance, of those that could.
	share float64
}

// odds say how much likelier some failures are to have and lack a clue as they do if their defect needs it, or if it
// merely helps, than by chance. They are logarithms, so those of two groups add up.
type odds struct {
	seen            bool
	needed, helping float64
}

// The constants of this file and of score.go were fitted to planted bugs.
const (
	// A failure lacks what its defect needs once in so many. What merely helps raises the chance by that part of the rest.
	exceptions, help = 500, 0.2
	// Failures are in one folder or one case so often by chance, and in the favourite place of their defect so often.
	folderShare, caseShare, favouriteShare = 0.05, 0.02, 0.4
	// A small case has uses of usualMass. One with more has each use more often by chance, and a shrunk scenario less often.
	usualMass, leastExposure, shrunkExposure = 8, 0.5, 0.7
	// invitedChance is that of a use which another is [invitedBy].
	invitedChance, mostChance = 0.4, 0.9
)

// cluesOf lists the uses of the failures, and the places that several of them are in.
func cluesOf(members []result.Member) []clue {
	clues, visited := map[string]clue{}, map[string]bool{}
	for _, m := range members {
		for _, use := range m.Failure.Observed.Uses {
			// That two failures are races makes them no more likely to be the same one.
			if use != Intermittent {
				clues[use] = clue{use, false, math.Exp(-ownWeight(use))}
			}
		}
		for _, place := range placesOf(m) {
			if visited[place.name] {
				clues[place.name] = place
			}
			visited[place.name] = true
		}
	}
	return slices.SortedFunc(maps.Values(clues), func(a, b clue) int { return cmp.Compare(a.name, b.name) })
}

func placesOf(m result.Member) []clue {
	id := "/" + strings.TrimSuffix(m.Result.ID, "/quorum")
	places := []clue{{id + "#" + strconv.Itoa(m.Failure.Case), true, caseShare}}
	if !m.Result.Family {
		places = append(places, clue{path.Dir(id) + "/", true, folderShare})
	}
	return places
}

// oddsOf takes failures that are alike, with the uses that they all have, for so many observations.
func oddsOf(alike *group, observations float64, clues []clue) []odds {
	uses := alike.core()
	used := func(use string) bool { return slices.Contains(uses, use) }
	exposure := max(mass(uses)/usualMass, leastExposure)
	if first := alike.members[0]; first.Result.Family && !isLarge(first) {
		exposure *= shrunkExposure
	}
	places := map[clue]bool{}
	for _, m := range alike.members {
		for _, place := range placesOf(m) {
			places[place] = true
		}
	}
	all := make([]odds, len(clues))
	for i, c := range clues {
		switch wider := useNamed(c.name).kindOf; {
		// No defect is bound to a place, so only company counts.
		case places[c]:
			all[i] = odds{true, math.Inf(-1), math.Log(favouriteShare / c.share)}
		case c.isPlace:
			all[i].needed = math.Inf(-1)
		case wider == "" || used(wider):
			chance := min(1-math.Pow(1-c.share, exposure), mostChance)
			if slices.ContainsFunc(invitedBy[c.name], used) {
				chance = max(chance, invitedChance)
			}
			seen := used(c.name)
			against := func(share float64) float64 {
				if seen {
					return observations * math.Log(share/chance)
				}
				return observations * math.Log((1-share)/(1-chance))
			}
			all[i] = odds{seen, against(1 - 1.0/exceptions), against(chance + help*(1-chance))}
		}
	}
	return all
}
