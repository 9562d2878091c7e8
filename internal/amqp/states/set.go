package states

import (
	_ "embed"
	"fmt"
	"strings"
	"sync"
)

// itself is the member of a situation's conditions that stands for the situation alone.
const itself Condition = 127

// The conditions must fit below it.
const _ = itself - MostConditions

// Set is a set of states. The zero value is empty.
type Set struct{ conditions [Situations]Conditions }

// Take adds the states of a trace.
func (s *Set) Take(trace *Trace) {
	for i := range trace.Events {
		e := &trace.Events[i]
		s.conditions[e.Situation] = s.conditions[e.Situation].And(e.Conditions).And(Of(itself))
	}
}

// Count returns how many states it has.
func (s *Set) Count() (count int) {
	for _, conditions := range s.conditions {
		count += conditions.Count()
	}
	return count
}

// Without returns the states that another set lacks.
func (s *Set) Without(other *Set) *Set {
	rest := new(Set)
	for i, conditions := range s.conditions {
		rest.conditions[i] = conditions.Without(other.conditions[i])
	}
	return rest
}

// Names lists the states in order: a situation such as expired/quorum, and then such as "expired/quorum with byte-limit".
func (s *Set) Names() (names []string) {
	for i, conditions := range s.conditions {
		situation, rest := Situation(i).String(), conditions.Without(Of(itself))
		if rest != conditions {
			names = append(names, situation)
		}
		for c := range rest.All {
			names = append(names, situation+With+c.String())
		}
	}
	return names
}

// With joins a situation and a condition in the name of a state.
const With = " with "

//go:embed reachable.txt
var reachableTable string

// Reachable returns the states that a long search has reached under a profile, which is an empty set for one unknown.
func Reachable(profile string) *Set {
	if set := reachable()[profile]; set != nil {
		return set
	}
	return new(Set)
}

var reachable = sync.OnceValue(func() map[string]*Set {
	sets, situations := map[string]*Set{}, map[string]Situation{}
	for situation := range Situations {
		situations[situation.String()] = situation
	}
	for line := range strings.Lines(reachableTable) {
		var profile, situation string
		var c Conditions
		if _, err := fmt.Sscanf(line, tableLine, &profile, &situation, &c.high, &c.low); err != nil {
			continue
		}
		if sets[profile] == nil {
			sets[profile] = new(Set)
		}
		sets[profile].conditions[situations[situation]] = c
	}
	return sets
})

// tableLine has a bit for each condition.
const tableLine = "%s %s %x %x\n"

// Table returns the lines that reachable.txt has for a profile.
func (s *Set) Table(profile string) string {
	var lines strings.Builder
	for i, c := range s.conditions {
		if !c.Empty() {
			fmt.Fprintf(&lines, tableLine, profile, Situation(i), c.high, c.low)
		}
	}
	return lines.String()
}
