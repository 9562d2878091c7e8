package generate

import (
	"math/rand/v2"
	"slices"
)

// Choices are all that decides a scenario. They come in parts, one for each queue, exchange, move and so on, so that
// changing one part leaves the choices of the others as they were. Any value is valid, and none is ever changed in place.
type Choices struct {
	// Seed gives the parts that are not listed.
	Seed uint64
	// Longer is the percentage by which stretches of moves may be longer than their recipe says.
	Longer int
	// Scene has the parts that a recipe asks for by name.
	Scene []Part
	// Plays has the moves of each stretch of them. A stretch that is not listed is drawn afresh.
	Plays [][]Part
}

// Part is a sequence of choices: those that its seed gives, apart from the ones that have been changed.
type Part struct {
	// Role is the name of a part of the scene, or picks the kind of a move.
	Role    Role
	Seed    uint64
	Changes []Change
	// Used is how many of its choices the scenario took. A move added the steps from First up to End.
	Used, First, End int
}

// Role tells the parts of a scene apart, and the kinds of move.
type Role uint32

// Change replaces one choice of a part. A value stands for a fraction of whatever range the choice has.
type Change struct {
	At    int
	Value uint32
}

// Mutate returns choices that differ in one way, which may be to take in some moves of a donor. Both must have come from [Replay].
func (c Choices) Mutate(random *rand.Rand, donor Choices) Choices {
	const scenePercent, growPercent = 18, 25
	if len(c.Plays) == 0 || random.IntN(100) < scenePercent {
		c.Scene = slices.Clone(c.Scene)
		c.Scene[random.IntN(len(c.Scene))].mutate(random)
		return c
	}
	c.Plays = slices.Clone(c.Plays)
	play := &c.Plays[random.IntN(len(c.Plays))]
	moves := append(make([]Part, 0, len(*play)+longestRun), *play...)
	at := random.IntN(len(moves) + 1)
	run := moves[at:min(at+1+random.IntN(longestRun), len(moves))]
	switch kind := random.IntN(100); {
	case random.IntN(100) < growPercent:
		// A move at the end cannot spoil what the others reach.
		for range 1 + random.IntN(longestRun-1) {
			moves = append(moves, freshMove(random))
		}
	case len(run) == 0 || kind < 25:
		moves = slices.Insert(moves, at, freshMove(random))
	case kind < 45:
		moves[at] = freshMove(random)
	case kind < 70:
		moves[at].mutate(random)
	case kind < 82:
		moves = slices.Delete(moves, at, at+1+random.IntN(len(run)))
	case kind < 88 || len(donor.Plays) == 0:
		moves = slices.Insert(moves, at+random.IntN(len(moves)-at+1), slices.Clone(run)...)
	case kind < 95:
		moved := moves[at]
		moves = slices.Insert(slices.Delete(moves, at, at+1), random.IntN(len(moves)), moved)
	default:
		given := donor.Plays[random.IntN(len(donor.Plays))]
		from := random.IntN(len(given) + 1)
		moves = slices.Insert(moves, at, given[from:min(from+longestRun, len(given))]...)
	}
	*play = moves
	return c
}

// Compact returns equal choices that hold no spare room, for keeping.
func (c Choices) Compact() Choices {
	c.Scene, c.Plays = slices.Clone(c.Scene), slices.Clone(c.Plays)
	for i, play := range c.Plays {
		c.Plays[i] = slices.Clone(play)
	}
	return c
}

// WithoutMoveOf leaves out the move that added a step, and reports whether a move did.
func (c Choices) WithoutMoveOf(step int) (_ Choices, found bool) {
	for i, play := range c.Plays {
		if at := slices.IndexFunc(play, func(move Part) bool { return move.First <= step && step < move.End }); at >= 0 {
			c.Plays = slices.Clone(c.Plays)
			c.Plays[i] = slices.Concat(play[:at], play[at+1:])
			return c, true
		}
	}
	return c, false
}

// longestRun is the most moves that one mutation deletes or copies.
const longestRun = 4

// freshMove is of any kind with the same chance, however rarely its family draws that.
func freshMove(random *rand.Rand) Part {
	return Part{Role: Role(random.Uint32()), Seed: random.Uint64()}
}

func (p *Part) mutate(random *rand.Rand) {
	if p.Used == 0 || random.IntN(3) == 0 {
		p.Seed, p.Changes = random.Uint64(), nil
		return
	}
	change := Change{At: random.IntN(p.Used), Value: random.Uint32()}
	// Rare things come up at the two ends of a range.
	switch random.IntN(4) {
	case 0:
		change.Value = 0
	case 1:
		change.Value = ^change.Value>>4 | 0xF<<28
	}
	p.Changes = append(slices.DeleteFunc(slices.Clone(p.Changes), func(old Change) bool { return old.At == change.At }), change)
}

// chooser hands out the choices of one part after another, and lists the parts that were used.
type chooser struct {
	given, used Choices
	current     *Part
	source      rand.PCG
	// roles counts the parts of the scene that have each name.
	roles [mostRoles]Role
}

// The names of the parts of a scene. Each is numbered in the order of asking.
const (
	roleOpening Role = iota
	roleChannel
	roleLayout
	roleName
	roleExchange
	roleQueue
	roleBinding
	rolePolicy
	roleInterlude
	mostRoles
)

// beginScene makes the next part with that name the source of choices.
func (c *chooser) beginScene(name Role) {
	role := name + mostRoles*c.roles[name]
	c.roles[name]++
	at := slices.IndexFunc(c.given.Scene, func(p Part) bool { return p.Role == role })
	if at < 0 {
		c.source.Seed(c.given.Seed, uint64(role))
		c.begin(&c.used.Scene, Part{Role: role, Seed: c.source.Uint64()})
	} else {
		c.begin(&c.used.Scene, c.given.Scene[at])
	}
}

func (c *chooser) begin(list *[]Part, part Part) {
	part.Used = 0
	*list = append(*list, part)
	c.current = &(*list)[len(*list)-1]
	c.source.Seed(part.Seed, part.Seed)
}

// Below draws evenly from 0 to n-1.
func (c *chooser) Below(n int) int {
	value, part := uint32(c.source.Uint64()>>32), c.current
	for _, change := range part.Changes {
		if change.At == part.Used {
			value = change.Value
		}
	}
	part.Used++
	return int(uint64(value) * uint64(n) >> 32)
}
