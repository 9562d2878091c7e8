package attempts

import (
	"fmt"
	"slices"

	"github.com/conform/conform/internal/run/check"
)

// outcome is that of the last attempt, with the findings of all.
func (s *series) outcome() check.Outcome {
	last := &s.made[len(s.made)-1]
	outcome := last.Outcome
	outcome.Failures, outcome.Warnings = withoutEchoes(s.failures()), nil
	for i := range s.made {
		a := &s.made[i]
		for _, warning := range a.Warnings {
			outcome.Warnings = appendDistinct(outcome.Warnings, warning)
		}
		for _, doubt := range a.Findings {
			reported := func(key check.Key) bool {
				return has(outcome.Failures, key) && (!s.cut || has(s.proven, key)) || has(outcome.Warnings, key)
			}
			if !doubt.Certain && !a.cut && !reported(doubt.Key()) && !reported(doubt.EchoOf) {
				s.warn(&outcome, a, doubt.Failure)
			}
		}
	}
	if len(outcome.Failures) > 0 {
		outcome.Inconclusive, outcome.Skipped = "", ""
	} else if outcome.Inconclusive == "" && outcome.Skipped == "" && last.TooSlow != "" {
		outcome.Inconclusive = last.TooSlow + ", at every time scale"
	}
	if len(s.made) > 1 {
		outcome.Marks = append(outcome.Marks, MarkRetried)
	}
	if slices.ContainsFunc(s.made, func(a Attempt) bool { return a.TooSlow != "" }) {
		outcome.Marks = append(outcome.Marks, MarkTooSlow)
	}
	return outcome
}

// failures are the certain findings, each from the first attempt that showed it, and the doubtful ones that were upheld.
func (s *series) failures() (failures []Finding) {
	whole := len(s.made)
	if s.made[whole-1].cut {
		whole--
	}
	for i := range s.made {
		for _, f := range s.made[i].Findings {
			// A proven sighting is better evidence than any other.
			if !f.Certain || !f.Proven && has(s.proven, f.Key()) {
				continue
			}
			if f.Once = whole > 1 && s.sightings(f.Key()) == 1; f.Once {
				f.Message += fmt.Sprintf("\nIt did not repeat: attempt %d of %d showed it. No delay could explain it, so that attempt is the evidence.", i+1, len(s.made))
			} else if f.Once = s.sightings(f.Key()) < whole && s.excusedIfRace(f); f.Once {
				f.Message += fmt.Sprintf("\nIt did not always repeat: %d of %d attempts showed it.", s.sightings(f.Key()), len(s.made))
			}
			f.cut = s.made[i].cut
			failures = append(failures, f)
		}
	}
	if s.upheld {
		for _, f := range s.made[len(s.made)-1].Findings {
			if !f.Certain {
				failures = append(failures, f)
			}
		}
	}
	for _, f := range failures {
		if s.sightings(f.Key()) > 1 && !f.Once {
			s.memory.settle(s.Case, f.Key(), s.excused(f.Failure))
		}
	}
	return failures
}

// sightings counts the attempts that showed a finding.
func (s *series) sightings(key check.Key) (count int) {
	for _, a := range s.made {
		if slices.ContainsFunc(a.Findings, func(f Finding) bool { return f.Key() == key }) {
			count++
		}
	}
	return count
}

// warn adds a doubtful finding that was not upheld.
func (s *series) warn(outcome *check.Outcome, a *Attempt, doubt check.Failure) {
	doubt.Once = !s.cut && s.sightings(doubt.Key()) < len(s.made)
	if a.TooSlow != "" {
		doubt.Message += "\nSlowness could explain it, since " + a.TooSlow + "."
		outcome.Warnings = append(outcome.Warnings, doubt)
		return
	}
	if s.cut {
		doubt.Message += "\nA delay could explain it, and the case was cut short before further attempts could decide."
		outcome.Warnings = append(outcome.Warnings, doubt)
		return
	}
	shown := fmt.Sprintf("%d of %d attempts showed it", s.sightings(doubt.Key()), len(s.made))
	if s.made[len(s.made)-1].TooSlow != "" {
		doubt.Message += "\n" + shown + ", and the last was too slow to decide."
	} else {
		doubt.Message += "\nIt did not repeat: " + shown + ", and not the last."
	}
	if cases := s.memory.recurs(s.Case, doubt.Key(), a); cases >= several {
		doubt.Message += fmt.Sprintf(" A delay could explain it once, but %d cases have shown it at different times.", cases)
		outcome.Failures = append(outcome.Failures, doubt)
	} else {
		doubt.Message += " A delay could explain it."
		outcome.Warnings = append(outcome.Warnings, doubt)
	}
}

// withoutEchoes keeps the first finding of each key, and leaves out those that another stands for.
func withoutEchoes(findings []Finding) (failures []check.Failure) {
	for _, f := range findings {
		if !slices.ContainsFunc(findings, func(other Finding) bool { return other.Key() == f.EchoOf && (!f.Proven || !other.cut) }) {
			failures = appendDistinct(failures, f.Failure)
		}
	}
	return failures
}

func has(list []check.Failure, key check.Key) bool {
	return slices.ContainsFunc(list, func(f check.Failure) bool { return f.Key() == key })
}

func appendDistinct(list []check.Failure, failure check.Failure) []check.Failure {
	if has(list, failure.Key()) {
		return list
	}
	return append(list, failure)
}
