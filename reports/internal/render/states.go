package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/run/result"
)

// Gap is a situation in which some states were not reached. It has no conditions if the situation itself was not.
type Gap struct {
	Situation  string   `json:"situation"`
	Conditions []string `json:"conditions,omitempty"`
}

// Gaps groups the states that a run did not reach, with whole situations first.
func Gaps(run *result.Run) []Gap {
	if run.States == nil {
		return nil
	}
	var whole, partial []Gap
	for _, name := range run.States.Unreached {
		situation, condition, hasCondition := strings.Cut(name, states.With)
		switch last := len(partial) - 1; {
		case !hasCondition:
			whole = append(whole, Gap{Situation: situation})
		case len(whole) > 0 && whole[len(whole)-1].Situation == situation:
		case last >= 0 && partial[last].Situation == situation:
			partial[last].Conditions = append(partial[last].Conditions, condition)
		default:
			partial = append(partial, Gap{situation, []string{condition}})
		}
	}
	return slices.Concat(whole, partial)
}

// statesReached is one line on the share of the states that a run reached, with the first situations that it did not.
func statesReached(run *result.Run) []string {
	const mostNamed = 4
	s := run.States
	if s == nil || s.Reachable <= 0 {
		return nil
	}
	line := fmt.Sprintf("the scenarios reached %d%% of %s known states", 100*s.Reached()/s.Reachable, humanize.Comma(int64(s.Reachable)))
	var never []string
	for _, gap := range Gaps(run) {
		if len(gap.Conditions) == 0 {
			never = append(never, gap.Situation)
		}
	}
	if len(never) > 0 {
		line += ", and never " + strings.Join(never[:min(len(never), mostNamed)], ", ")
	}
	if len(never) > mostNamed {
		line += fmt.Sprintf(" or %d more", len(never)-mostNamed)
	}
	return []string{line}
}
