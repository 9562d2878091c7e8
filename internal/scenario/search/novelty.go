package search

import "github.com/conform/conform/internal/amqp/states"

// What each kind of thing is worth to the first case that reaches it. It is worth a quarter of that to the second case,
// and so on, since a bug often needs more than they tell apart.
const (
	situationWorth = 4096
	stateWorth     = 256
	detailWorth    = 768
	// A pair is two conditions that hold together in a situation, and a whole is all that do.
	pairWorth  = 4
	wholeWorth = 2
)

// hashBits is the size of the tables of details and wholes, of which there are too many to list.
const hashBits = 18

// novelty remembers what a family's cases have reached, and says what a further one would add.
type novelty struct {
	situations [states.Situations]hits
	rows       [states.Situations]*row
	details    [1 << hashBits]hits
	wholes     [1 << hashBits]hits
	// turn numbers the calls of worth, so that none counts a thing twice.
	turn uint16
}

// hits counts the cases that have reached a thing.
type hits struct {
	cases uint8
	turn  uint16
}

// row is what has been reached in one situation.
type row struct {
	states [states.MostConditions]hits
	// pairs gives for each condition those that have held with it. offered is the same for the trace of one turn.
	pairs, offered [states.MostConditions]states.Conditions
}

// take returns what the thing is still worth in this turn.
func (h *hits) take(turn uint16, worth int, keep bool) int {
	const mostCounted = 15
	if h.turn == turn {
		return 0
	}
	h.turn, worth = turn, worth>>(2*h.cases)
	if keep && h.cases < mostCounted {
		h.cases++
	}
	return worth
}

// worth says how much is new in a trace. If it is to keep the trace, that counts as reached from now on.
func (n *novelty) worth(trace *states.Trace, keep bool) (worth int) {
	n.nextTurn()
	for i := range trace.Events {
		e := &trace.Events[i]
		if e.Detail != 0 {
			worth += n.details[slot(e.Situation, uint64(e.Detail))].take(n.turn, detailWorth, keep)
		}
		whole := &n.wholes[slot(e.Situation, e.Conditions.Hash())]
		if whole.turn == n.turn {
			continue
		}
		worth += whole.take(n.turn, wholeWorth, keep) + n.situations[e.Situation].take(n.turn, situationWorth, keep)
		r := n.rows[e.Situation]
		if r == nil {
			r = new(row)
			n.rows[e.Situation] = r
		}
		worth += r.worth(e.Conditions, n.turn, keep)
	}
	return worth
}

func (r *row) worth(conditions states.Conditions, turn uint16, keep bool) (worth int) {
	for c := range conditions.All {
		if r.states[c].turn != turn {
			r.offered[c] = r.pairs[c]
			worth += r.states[c].take(turn, stateWorth, keep)
		}
		// Each pair comes up from both its sides.
		worth += pairWorth / 2 * conditions.Without(r.offered[c]).Count()
		if r.offered[c] = r.offered[c].And(conditions); keep {
			r.pairs[c] = r.offered[c]
		}
	}
	return worth
}

func (n *novelty) nextTurn() {
	if n.turn++; n.turn != 0 {
		return
	}
	n.turn = 1
	forget := func(all []hits) {
		for i := range all {
			all[i].turn = 0
		}
	}
	forget(n.situations[:])
	forget(n.details[:])
	forget(n.wholes[:])
	for _, r := range n.rows {
		if r != nil {
			forget(r.states[:])
		}
	}
}

func slot(situation states.Situation, hash uint64) uint64 {
	return (hash + uint64(situation)<<40) * 0x9E3779B97F4A7C15 >> (64 - hashBits)
}
