package tap

import (
	"iter"
	"slices"
	"time"
)

const (
	// raceWindow is how long a broker may take over a command, or a timer that is due, when the capture does not tell.
	raceWindow = 250 * time.Millisecond
	// mostOvertaken bounds how many waiting actions another can pass.
	mostOvertaken = 200
)

// order builds a sequence of moves that the capture allows, and in which each delivery is the one captured.
type order struct {
	model               *model
	actions, deliveries []*entry

	moves []move
	// past has, by serial, the actions made and the deliveries come.
	past []bool
	// nextAction and nextDelivery index the first of each that is not past.
	nextAction, nextDelivery int
	timersFired              int
	holds                    []hold
	// lateness is a guess at how late the real broker's timers were.
	lateness time.Duration
	// spent counts the moves made and repeated.
	spent int
}

// moveID is an action's serial, or -n for the nth timer to fire.
type moveID int

// hold keeps one move back until another has been made.
type hold struct{ held, until moveID }

func newOrder(script *Script) *order {
	o := &order{model: newModel(script), past: make([]bool, len(script.entries))}
	for _, e := range script.entries {
		if e.isAction() {
			o.actions = append(o.actions, e)
		} else if e.isDelivery() {
			o.deliveries = append(o.deliveries, e)
		}
	}
	return o
}

// restart goes back to the end of the moves.
func (o *order) restart(moves []move) {
	o.moves, o.nextAction, o.nextDelivery, o.timersFired = slices.Clip(moves), 0, 0, 0
	clear(o.past)
	o.model.repeat(moves)
	for _, each := range moves {
		o.note(each)
	}
	o.spent += len(moves)
}

func (o *order) note(made move) {
	if made.action != nil {
		o.past[made.action.serial] = true
	} else {
		o.timersFired++
	}
	for _, a := range made.came {
		o.past[a.want.serial] = true
	}
	for o.nextAction < len(o.actions) && o.past[o.actions[o.nextAction].serial] {
		o.nextAction++
	}
	for o.nextDelivery < len(o.deliveries) && o.past[o.deliveries[o.nextDelivery].serial] {
		o.nextDelivery++
	}
}

func (o *order) complete() bool {
	return o.nextAction == len(o.actions) && o.nextDelivery == len(o.deliveries)
}

// extend makes moves until all is past, no move fits or the budget is spent, and returns the clashes at that point.
// It prefers the order of the hint, where nil stands for a timer, and then that of the capture.
func (o *order) extend(hint []*entry, budget int) (clashes []clash) {
	for moved := true; moved && !o.complete() && o.spent < budget; {
		moved, clashes = false, nil
		for choice := range o.choices(hint) {
			made, wrong := o.model.try(choice)
			if o.spent++; wrong != nil {
				clashes = append(clashes, *wrong)
				o.restart(o.moves)
				continue
			}
			o.moves, moved = append(o.moves, made), true
			o.note(made)
			hint = without(hint, choice)
			break
		}
	}
	return clashes
}

func without(hint []*entry, choice *entry) []*entry {
	at := slices.Index(hint[:min(len(hint), mostOvertaken)], choice)
	if at < 0 {
		return hint
	}
	copy(hint[1:], hint[:at])
	return hint[1:]
}

// choices yields each move that could have come next, once.
func (o *order) choices(hint []*entry) iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		var offered []*entry
		offer := func(choice *entry) bool {
			if slices.Contains(offered, choice) || !o.allows(choice) || o.isHeld(choice) {
				return true
			}
			offered = append(offered, choice)
			return yield(choice)
		}
		for _, choice := range hint[:min(len(hint), mostOvertaken)] {
			if !offer(choice) {
				return
			}
		}
		due, pending := o.model.nextTimer()
		for _, action := range o.waiting() {
			if pending && due+o.lateness <= action.seen && !offer(nil) || !offer(action) {
				return
			}
		}
		offer(nil)
	}
}

// waiting returns the next actions in the order captured. Some may be past.
func (o *order) waiting() []*entry {
	return o.actions[o.nextAction:min(len(o.actions), o.nextAction+mostOvertaken)]
}

func (o *order) isHeld(choice *entry) bool {
	id := idOf(choice, o.timersFired)
	return slices.ContainsFunc(o.holds, func(h hold) bool {
		return h.held == id && (h.until < 0 && int(-h.until) > o.timersFired || h.until >= 0 && !o.past[h.until])
	})
}

func idOf(choice *entry, timersFired int) moveID {
	if choice == nil {
		return moveID(-timersFired - 1)
	}
	return moveID(choice.serial)
}

func (o *order) allows(choice *entry) bool {
	due, pending := o.model.nextTimer()
	if choice == nil {
		return pending && o.allowsTimer(due)
	}
	if o.past[choice.serial] || pending && choice.seen-due > raceWindow {
		return false
	}
	// What the client had seen before it acted must have come.
	if o.nextDelivery < len(o.deliveries) && o.deliveries[o.nextDelivery].serial < choice.serial {
		return false
	}
	for _, earlier := range o.waiting() {
		switch {
		case earlier == choice:
			return true
		case o.past[earlier.serial]:
		case earlier.binds(choice), earlier.handledBy() <= choice.seen:
			return false
		}
	}
	return false
}

// allowsTimer reports whether all that is still to come could have come after the time. A timer is never early.
func (o *order) allowsTimer(due time.Duration) bool {
	// A real broker counts whole milliseconds.
	due -= time.Millisecond
	if o.nextDelivery < len(o.deliveries) && o.deliveries[o.nextDelivery].seen < due {
		return false
	}
	return o.nextAction == len(o.actions) || due <= o.actions[o.nextAction].handledBy()
}

// handledBy is the time by which the broker had handled an action.
func (e *entry) handledBy() time.Duration {
	if e.done != 0 {
		return e.done
	}
	return max(e.seen, e.step.At) + raceWindow
}
