package explore

import (
	"cmp"
	"slices"
)

// The wire does not show whether a second delivery or a missing prefetch harmed the application, and one run can have
// several such guesses. The other runs of a search decide between them.

// evidence says, for the name of each mistake, how many of the runs that showed it failed.
type evidence map[string]Rate

func (e evidence) add(mistakes []Mistake, failed bool) {
	for _, m := range mistakes {
		rate := e[m.Name]
		if rate.Of++; failed {
			rate.Failed++
		}
		e[m.Name] = rate
	}
}

// rank puts first the guess that explains the most failed runs, or else that the fewest passing runs share.
func (e evidence) rank(f *Finding) {
	if f.isGuess() && !f.excused {
		slices.SortStableFunc(f.Account.Mistakes, func(a, b Mistake) int {
			return cmp.Or(e[b.Name].Failed-e[a.Name].Failed, e[a.Name].Of-e[b.Name].Of)
		})
	}
}

func (f *Finding) isGuess() bool { return len(f.Account.Mistakes) > 0 && f.Account.Mistakes[0].guess }

// takeGuess names the finding by another of its guesses, if it then fits. So it is excused by whichever a search reported.
func (f *Finding) takeGuess(fits func(*Finding) bool) bool {
	guesses := f.Account.Mistakes
	for i := 1; f.isGuess() && i < len(guesses); i++ {
		if guesses[0], guesses[i] = guesses[i], guesses[0]; fits(f) {
			return true
		}
		guesses[0], guesses[i] = guesses[i], guesses[0]
	}
	return false
}
