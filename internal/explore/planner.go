package explore

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/target/fault"
)

// Planner makes plans for a test, the most promising first, without end. It is for one goroutine at a time.
//
// A move is an action at a moment of a kind of event. Each plan takes the move that has been tried least, in proportion
// to how often it uncovers a bug, and a different event of that kind each time. Single faults at messages come first.
// Then they take turns with pairs, whose second fault strikes during the recovery from the first, and with single faults
// during the setup.
type Planner struct {
	actions  []fault.Action
	longest  time.Duration
	seed     uint64
	baseline *history.History
	points   []point
	// fickle holds the routing keys that differ from run to run, and so cannot name an event.
	fickle     map[string]bool
	recoveries []recovery
	// leads are pairs that aim at a weakness which a recovery has shown, and followed counts those that were planned.
	leads    []Plan
	followed int

	planned, learned int
	tried            map[tally]int
}

// recovery is what the test did after a fault that it survived.
type recovery struct {
	// run is the number of the run that showed it.
	run    int
	first  fault.Spec
	points []point
	// suspect means that it came back with less than it had, such as without confirms.
	suspect bool
}

type move struct {
	kind
	when   moment
	action fault.Action
}

// tally is something whose tries are counted. Its fields that are zero are not looked at.
type tally struct {
	move
	paired bool
	first  fault.Action
}

// NewPlanner returns a planner for the actions, in whose plans nothing lasts longer than longest.
func NewPlanner(baseline *history.History, actions []fault.Action, longest time.Duration, seed uint64) *Planner {
	p := &Planner{
		actions: actions, longest: longest, seed: seed, baseline: baseline,
		points: withoutTeardown(pointsOf(baseline, 0)), fickle: map[string]bool{}, tried: map[tally]int{},
	}
	// Many keys are one for each message, more than one for each flow of them.
	const mostKeys = 8
	if keys := keysOf(p.points); len(keys) > mostKeys {
		p.fickle = keys
	}
	return p
}

func keysOf(points []point) map[string]bool {
	keys := map[string]bool{}
	for _, p := range points {
		if p.key != "" {
			keys[p.key] = true
		}
	}
	return keys
}

// HasPlans reports whether any of the actions applies to the test.
func (p *Planner) HasPlans() bool {
	return len(p.moves(p.points, true))+len(p.moves(p.points, false)) > 0
}

// Learn takes in what a run has shown.
func (p *Planner) Learn(run *Run) {
	p.learned++
	if _, failed := run.TestFailure(); failed {
		return
	}
	seen := keysOf(pointsOf(run.History, 0))
	for key := range keysOf(p.points) {
		if !seen[key] {
			p.fickle[key] = true
		}
	}
	struck := slices.IndexFunc(run.History.Events, isFault)
	if len(run.Plan) != 1 || struck < 0 {
		return
	}
	r := recovery{run: p.learned, first: run.Plan[0], points: withoutTeardown(pointsOf(run.History, struck))}
	if r.first.Do.Disconnects() {
		older := 0
		for _, event := range run.History.Events[:struck] {
			older = max(older, event.Conn)
		}
		r.points = slices.DeleteFunc(r.points, func(at point) bool { return at.conn <= older })
		seen := read(run.History)
		r.suspect = len(seen.notRestored()) > 0
		p.addLead(r, seen)
	}
	const mostPoints, mostRecoveries = 200, 200
	if r.points = slices.Clone(r.points[:min(len(r.points), mostPoints)]); len(r.points) > 0 {
		p.recoveries = append(p.recoveries[max(len(p.recoveries)-mostRecoveries, 0):], r)
	}
}

// addLead aims at the first new message that a recovery published without the confirms which its key has at other times.
// One that is published again is no use, since its first copy may be safe.
func (p *Planner) addLead(r recovery, seen *traffic) {
	const mostLeads = 4
	cut := slices.IndexFunc(p.actions, fault.Action.Disconnects)
	if cut < 0 || len(p.leads) == mostLeads {
		return
	}
	for _, m := range seen.messages {
		if !m.wasPublished() || m.publishes[0].guarded {
			continue
		}
		at := slices.IndexFunc(r.points, func(at point) bool { return at.index+1 == m.publishes[0].index })
		if guarded, _ := seen.guards(m.key); guarded > 0 && at >= 0 {
			second := p.usable(r.points[at]).strike(p.actions[cut], before)
			if second.Then = true; second.Do.Lasts() {
				second.For = p.longest / 4
			}
			p.leads = append(p.leads, Plan{r.first, second})
		}
		if at >= 0 {
			return
		}
	}
}

// singlesFirst is how many plans of one fault come before the first pair.
const singlesFirst = 20

// draw returns a fraction for one choice of the present plan. It does not depend on what else was drawn, so a race that
// gives the test one more event leaves the other choices as they were.
func (p *Planner) draw(run int, m move) float64 {
	name := xxhash.Sum64String(m.event + " " + m.from + " " + string(m.action) + " " + m.key)
	return rand.New(rand.NewPCG(p.seed, name+uint64(p.planned)<<32+uint64(run)<<8+uint64(m.when))).Float64()
}

// Next returns the next plan, or nil if the planner has none.
func (p *Planner) Next() Plan {
	type round struct{ paired, messages bool }
	single, pair, pairInSetup, singleInSetup := round{false, true}, round{true, true}, round{true, false}, round{false, false}
	turns := []round{pair, pairInSetup, single, pair, pairInSetup, single, singleInSetup, single}
	turn := single
	if p.planned >= singlesFirst {
		turn = turns[(p.planned-singlesFirst)%len(turns)]
	}
	if p.planned++; turn == pair && p.followed < len(p.leads) {
		p.followed++
		return p.leads[p.followed-1]
	}
	for _, r := range []round{turn, single, singleInSetup} {
		if plan := p.best(p.starts(r.paired), r.messages); plan != nil {
			return plan
		}
	}
	return nil
}

// starts returns what a fault may follow: the undisturbed run, or else a few of the recoveries.
func (p *Planner) starts(paired bool) []recovery {
	const sampled = 8
	switch {
	case !paired:
		return []recovery{{points: p.points}}
	case len(p.recoveries) == 0:
		// Until one has been seen, a recovery is taken to look like the start.
		first := p.best(p.starts(false), true)
		if first == nil {
			return nil
		}
		return []recovery{{first: first[0], points: p.points}}
	}
	var starts []recovery
	shuffled := slices.SortedFunc(slices.Values(p.recoveries), func(a, b recovery) int { return cmp.Compare(p.draw(a.run, move{}), p.draw(b.run, move{})) })
	for i, r := range shuffled {
		if i < sampled || r.suspect && len(starts) < 2*sampled {
			starts = append(starts, r)
		}
	}
	return starts
}

// best returns the plan of the most promising move after any of the starts, or nil if there is none.
func (p *Planner) best(starts []recovery, messages bool) Plan {
	var chosen move
	var start *recovery
	least := 0.0
	for i := range starts {
		r := &starts[i]
		for _, m := range append(p.moves(r.points, messages), p.movesDuring(r.first, messages)...) {
			cost := p.wear(r.first.Do, m) / promise(m) * (1 + p.draw(r.run, m)/8)
			if r.suspect {
				cost /= 3
			}
			// A lone message after a fault is most often the one that was cut off, and now comes again.
			if r.first.Do != "" && m.isAboutMessage() && len(pointsFor(r.points, m)) == 1 {
				cost *= 2
			}
			if start == nil || cost < least {
				chosen, start, least = m, r, cost
			}
		}
	}
	if start == nil {
		return nil
	}
	spec := p.place(*start, chosen)
	for _, t := range talliesOf(start.first.Do, chosen) {
		p.tried[t.tally]++
	}
	if spec.Then {
		return Plan{start.first, spec}
	}
	return Plan{spec}
}

type weightedTally struct {
	tally
	weight float64
}

// talliesOf lists what a try of the move wears out, each with how much that discourages another.
func talliesOf(first fault.Action, m move) []weightedTally {
	paired := first != ""
	return []weightedTally{
		{tally{m, paired, first}, 4},
		{tally{m, paired, "any"}, 4},
		{tally{move{kind: m.kind, when: m.when}, paired, ""}, 0.5},
		{tally{move{action: m.action}, paired, ""}, 0.125},
	}
}

func (p *Planner) wear(first fault.Action, m move) float64 {
	wear := 1.0
	for _, t := range talliesOf(first, m) {
		wear += t.weight * float64(p.tried[t.tally])
	}
	return wear
}

// promise rates a move by the usual mistake that it uncovers.
func promise(m move) float64 {
	publish, confirm := m.event == publishEvent, m.event == fault.Confirm
	switch is := func(when moment, action fault.Action) bool { return m.when == when && m.action == action }; {
	case publish && is(before, fault.Reset): // loses what is published without confirms
		return 12
	case m.action == fault.NackPublish, // is ignored
		m.isAnswer() && is(before, fault.Reset), confirm && is(before, fault.Reset), // deliver and publish twice
		m.isAnswer() && is(after, fault.Reset),                                         // loses what was to follow an early ack
		m.isDelivery() && is(before, fault.Restart), confirm && is(after, fault.Crash), // lose what is not persistent
		m.isDelivery() && is(soonAfter, fault.Reset): // strikes while the handler works
		return 8
	case m.isDelivery() && (is(before, fault.Reset) || is(after, fault.CloseConnection)), // lose what needs no ack, and consumers
		m.action == fault.HoldConfirms, publish && is(before, fault.Stall), m.event == "": // make a publisher give up waiting
		return 5
	case !m.isAboutMessage() && is(before, fault.Reset) && !strings.HasSuffix(m.event, "-ok"): // breaks off each step of the setup
		return 8
	case m.when == inside:
		return 0.5
	case m.action == fault.Reset:
		return 2
	}
	return 1
}

// usable drops a key that cannot name an event in another run.
func (p *Planner) usable(at point) point {
	if at.key != "" && (p.fickle[at.key] || !slices.ContainsFunc(p.points, func(known point) bool { return known.key == at.key })) {
		return at.withoutKey()
	}
	return at
}

// moves lists those at the points about messages, or else at the others.
func (p *Planner) moves(points []point, messages bool) (moves []move) {
	raw, kinds := map[kind]bool{}, map[kind]bool{}
	for _, at := range points {
		if !raw[at.kind] {
			raw[at.kind], kinds[p.usable(at).kind] = true, true
		}
	}
	// The order in which they first came may depend on a race.
	byName := func(a, b kind) int {
		return cmp.Or(cmp.Compare(a.event, b.event), cmp.Compare(a.key, b.key), cmp.Compare(a.from, b.from))
	}
	for _, k := range slices.SortedFunc(maps.Keys(kinds), byName) {
		for _, action := range p.actions {
			if k.isAboutMessage() != messages || !applies(action, k, kinds) {
				continue
			}
			for _, when := range []moment{before, inside, after, soonAfter} {
				if when == before || action.Cue() == "" {
					moves = append(moves, move{k, when, action})
				}
			}
		}
	}
	return moves
}

func applies(action fault.Action, k kind, kinds map[kind]bool) bool {
	switch action {
	case fault.NackPublish:
		return k.event == publishEvent && kinds[kind{event: fault.Confirm, key: k.key}]
	case fault.CancelConsumer:
		return k.event == deliverEvent || k.event == "basic.consume-ok"
	case fault.CloseChannel:
		return !strings.HasPrefix(k.event, "connection.")
	}
	return action.Cue() == "" || action.Cue() == k.event
}

// movesDuring lists the moves that end connections while a first fault still holds things up. They name no event.
func (p *Planner) movesDuring(first fault.Spec, messages bool) (moves []move) {
	for _, action := range p.actions {
		if messages && first.For > 0 && !first.Do.Disconnects() && (action == fault.Reset || action == fault.Crash) {
			moves = append(moves, move{action: action})
		}
	}
	return moves
}

// place picks the event at which a move strikes this time, and how long it lasts.
func (p *Planner) place(start recovery, m move) fault.Spec {
	paired := start.first.Do != ""
	spec := fault.Spec{Do: m.action, At: start.first.For * 3 / 4}
	if m.event != "" {
		points := pointsFor(start.points, m)
		at := points[p.pick(len(points), m, paired)]
		if m.key == "" {
			at = at.withoutKey()
		}
		spec = at.strike(m.action, m.when)
		spec.Delay = min(spec.Delay, p.longest)
	}
	if spec.Then = paired; m.action.Lasts() {
		spec.For = p.longest
		// A hold is of use only if someone gives up waiting. The other faults are mostly brief.
		if tries := p.tried[tally{move{action: m.action}, paired, ""}]; paired || m.action != fault.HoldConfirms && tries%3 != 1 {
			spec.For /= 4
		}
	}
	return spec
}

func pointsFor(all []point, m move) (points []point) {
	for _, at := range all {
		if at.event == m.event && at.from == m.from && (m.key == "" || at.key == m.key) {
			points = append(points, at)
		}
	}
	return points
}

// pick chooses among n events of one kind: first those at which bugs like to hide, and later any.
func (p *Planner) pick(n int, m move, paired bool) int {
	likely := []int{1, n - 1, 0, n / 2}
	if paired {
		likely = []int{0, 1}
	}
	// The events of a setup are mostly one for each connection, and none is likelier than another.
	if tries := p.tried[tally{move{kind: m.kind, when: m.when}, paired, ""}]; tries < len(likely) && m.isAboutMessage() {
		return min(likely[tries], n-1)
	}
	return int(p.draw(-1, m) * float64(n))
}
