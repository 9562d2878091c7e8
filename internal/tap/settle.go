package tap

import (
	"context"
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario/execute"
	"github.com/conform/conform/internal/target/simulated"
)

const (
	// reach is how many moves around a suspect one are tried against it.
	reach = 10
	// A revision is of so many swaps at most, and so many that get no further are built on.
	mostHolds, mostDetours = 3, 2
	// The search ends after this many moves, and a round of it after this many revisions in a row that get no further.
	mostMoves, mostVainRevisions = 5_000_000, 250
)

// Settle looks for the order in which the broker handled commands that raced, with each other or with its timers, and
// puts the script in that order as far as it finds one. It returns how a simulated replay then differs, or "".
//
// Only orders that the capture allows are tried: a channel keeps its own, and nothing overtakes what had been answered.
// No expectation is changed or dropped, so a broker that misbehaved still shows a difference.
func (s *Script) Settle() (difference string) {
	if s.replay() == "" {
		return ""
	}
	search := search{order: newOrder(s), subjects: subjectsOf(s.entries)}
	search.run()
	s.reorder(search.best.moves)
	return s.replay()
}

func (s *Script) replay() (difference string) {
	run := execute.Run(context.Background(), simulated.New(simulated.Options{Profile: s.Profile}), s.Scenario(), execute.Options{})
	switch {
	case run.Err != nil:
		return run.Err.Error()
	case run.Failure != nil:
		return run.Failure.Message
	}
	return ""
}

// reorder puts first the entries of the moves, each followed by what it brought about, and leaves the rest as captured.
func (s *Script) reorder(moves []move) {
	followers, placed := followersOf(s.entries), make([]bool, len(s.entries))
	var entries []*entry
	place := func(e *entry) {
		if !placed[e.serial] {
			entries, placed[e.serial] = append(entries, e), true
		}
	}
	for _, each := range moves {
		if each.action != nil {
			each.action.step.At = each.at
			place(each.action)
		}
		for _, a := range each.came {
			place(a.want)
		}
		for _, follower := range followers[each.action] {
			place(follower)
		}
	}
	for _, e := range s.entries {
		place(e)
	}
	s.entries = entries
}

// followersOf ties each expectation other than a delivery to the latest action that can have caused it.
func followersOf(entries []*entry) map[*entry][]*entry {
	followers, onLane := map[*entry][]*entry{}, map[lane]*entry{}
	var latest *entry
	for _, e := range entries {
		switch {
		case e.isAction():
			latest, onLane[e.lane], onLane[lane{conn: e.lane.conn}] = e, e, e
		case e.step.Expect.Method.ID() == wire.IDBasicCancel:
			followers[latest] = append(followers[latest], e)
		case !e.isDelivery():
			followers[onLane[e.lane]] = append(followers[onLane[e.lane]], e)
		}
	}
	return followers
}

// subjectsOf gives the body of the message that each action publishes or settles.
func subjectsOf(entries []*entry) map[*entry][]byte {
	subjects, delivered := map[*entry][]byte{}, map[tagOnLane][]byte{}
	for _, e := range entries {
		if want := e.expectation(); want != nil && want.Method.ID().HasContent() {
			tag, _ := deliveryTag(want.Method)
			delivered[tagOnLane{e.lane, tag}] = want.Body
		} else if send := e.step.Send; send != nil {
			subjects[e] = send.Body
			if tag, settles := deliveryTag(send.Method); settles {
				subjects[e] = delivered[tagOnLane{e.lane, tag}]
			}
		}
	}
	return subjects
}

// search revises an order until it is complete. Most races show at once, and [order.extend] decides them. The others
// show later: two messages that enter a long queue, or two idle consumers that take their turns.
type search struct {
	*order
	subjects map[*entry][]byte
	best     attempt
	vain     int
}

// attempt is an order as far as it got.
type attempt struct {
	moves    []move
	holds    []hold
	clashes  []clash
	progress int
	complete bool
	// upcoming has the moves that were still to be made.
	upcoming []*entry
}

// rounds are the ways to begin again when revisions have run dry: how many moves to take back, and how late to take
// the real broker's timers to have been.
var rounds = []struct {
	back     int
	lateness time.Duration
}{
	{0, time.Millisecond}, {30, 5 * time.Millisecond}, {100, 15 * time.Millisecond}, {100, 0},
	{300, 3 * time.Millisecond}, {300, 40 * time.Millisecond}, {1000, 10 * time.Millisecond},
}

func (s *search) run() {
	for i := 0; i < len(rounds) && !s.best.complete && s.spent < mostMoves; i++ {
		before := s.best.progress
		s.vain, s.holds, s.lateness = 0, nil, rounds[i].lateness
		s.restart(s.best.moves[:max(len(s.best.moves)-rounds[i].back, 0)])
		first := s.attempt(nil)
		if s.revise(first, first.progress, nil); s.best.progress > before {
			i = 0
		}
	}
}

func (s *search) attempt(hint []*entry) attempt {
	clashes := s.extend(hint, mostMoves)
	a := attempt{moves: s.moves, holds: s.holds, clashes: clashes, progress: s.nextAction + s.nextDelivery, complete: s.complete()}
	a.upcoming = []*entry{nil}
	for _, action := range s.waiting() {
		if !s.past[action.serial] && len(a.upcoming) <= reach {
			a.upcoming = append(a.upcoming, action)
		}
	}
	if s.vain++; a.progress > s.best.progress {
		s.best, s.vain = a, 0
	}
	return a
}

func (s *search) over() bool {
	return s.best.complete || s.spent >= mostMoves || s.vain >= mostVainRevisions
}

// revise tries each swap, and goes on from those that get past the bar. The likeliest swaps may first need another that
// makes room for them, so those are then revised in turn.
func (s *search) revise(from attempt, bar int, holds []hold) {
	sequence := make([]*entry, len(from.moves))
	for i, each := range from.moves {
		sequence[i] = each.action
	}
	sequence = append(sequence, from.upcoming...)
	ids, timers := make([]moveID, len(sequence)), 0
	for i, choice := range sequence {
		if ids[i] = idOf(choice, timers); choice == nil {
			timers++
		}
	}
	var detours []attempt
	for _, pair := range s.swaps(from, sequence) {
		if s.over() {
			return
		}
		s.restart(from.moves[:pair[0]])
		s.holds = append(slices.Clip(holds), hold{ids[pair[0]], ids[pair[1]]})
		if next := s.attempt(slices.Clone(sequence[pair[0]:])); next.progress > bar {
			s.revise(next, next.progress, nil)
		} else if len(holds) < mostHolds-1 && len(detours) < mostDetours {
			detours = append(detours, next)
		}
	}
	for _, detour := range detours {
		s.revise(detour, bar, detour.holds)
	}
}

// swaps lists the pairs of places in the sequence whose moves may have come the other way round, likeliest first.
func (s *search) swaps(from attempt, sequence []*entry) (pairs [][2]int) {
	made := len(from.moves)
	add := func(earlier, later int) {
		if pair := [2]int{earlier, later}; earlier >= 0 && earlier < min(later, made) && later < len(sequence) &&
			!slices.Contains(pairs, pair) && couldRace(from.moves, sequence, earlier, later) {
			pairs = append(pairs, pair)
		}
	}
	for _, c := range from.clashes {
		wanted, got := s.lastMoveOf(c.wanted, sequence[:made]), s.lastMoveOf(c.got, sequence[:made])
		add(got, wanted)
		for distance := 1; distance <= reach; distance++ {
			add(wanted-distance, wanted)
			add(got, got+distance)
		}
	}
	for distance := 1; distance <= reach; distance++ {
		for earlier := made - 1; earlier >= made-reach; earlier-- {
			add(earlier, earlier+distance)
		}
	}
	return pairs
}

func (s *search) lastMoveOf(body []byte, sequence []*entry) int {
	for i, action := range slices.Backward(sequence) {
		if subject := s.subjects[action]; len(subject) > 0 && isBody(body, subject) {
			return i
		}
	}
	return -1
}

func couldRace(moves []move, sequence []*entry, earlier, later int) bool {
	first, second := sequence[earlier], sequence[later]
	switch {
	case first == nil:
		return second != nil && second.seen-moves[earlier].at <= raceWindow
	case second == nil:
		return later >= len(moves) || moves[later].at-time.Millisecond <= first.handledBy()
	}
	return (first.serial > second.serial || !first.binds(second)) && second.seen < first.handledBy()
}
