package result

import "slices"

// States says in how many of the reference broker's states the scenarios of a run tested the target.
type States struct {
	// Reachable counts those that generated scenarios are known to reach.
	Reachable int `json:"reachable"`
	// Unreached names the ones of those that this run did not.
	Unreached []string `json:"unreached"`
}

// Reached counts the others.
func (s *States) Reached() int { return max(s.Reachable-len(s.Unreached), 0) }

// joinStates gives what two shards reached together. One that ran no scenario has none.
func joinStates(a, b *States) *States {
	if a == nil {
		return b
	} else if b == nil {
		return a
	}
	unreached := map[string]bool{}
	for _, name := range b.Unreached {
		unreached[name] = true
	}
	return &States{a.Reachable, slices.DeleteFunc(slices.Clone(a.Unreached), func(name string) bool { return !unreached[name] })}
}
