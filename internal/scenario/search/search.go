// Package search chooses the lockstep cases that a real broker is given, by trying many on the reference broker.
//
// A candidate is a scenario's choices. It is rehearsed, which shows the states that it reaches, and is worth what it
// reaches beyond the cases before it. Each case is the end of a climb: from the best of some fresh candidates and
// earlier cases, it takes every mutation that is worth more.
//
// So a case depends on those before it, and on nothing but the seed and the [Terms].
package search

import (
	"math/rand/v2"

	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/generate"
)

// Terms are what decides a search, besides its recipe.
type Terms struct {
	generate.Options
	Seed uint64
	// Candidates is how many are tried for a late case. The first cases get many more, since every run has those.
	Candidates int
	// Opens means that its first case is the first of a run. That one is long, to show the most that one case can.
	Opens bool
}

// Rehearser fills a trace with the rules that a scenario fires, up to the first fork if it is to mind those.
type Rehearser interface {
	Rehearse(s *scenario.Scenario, trace *states.Trace, mindForks bool) (forksAt int)
}

// Search gives one case after another. It is for one goroutine at a time.
type Search struct {
	terms     Terms
	recipe    generate.Recipe
	rehearser Rehearser
	random    *rand.Rand
	reached   *novelty
	// Cases are those chosen so far, and Tried counts the candidates.
	Cases []generate.Choices
	Tried int

	// The scenario and the trace of one candidate are written over by the next.
	room  []scenario.Step
	trace states.Trace
}

// New begins a search.
func New(terms Terms, recipe generate.Recipe, rehearser Rehearser) *Search {
	return &Search{terms: terms, recipe: recipe, rehearser: rehearser, random: rand.New(rand.NewPCG(terms.Seed, terms.Seed)), reached: new(novelty)}
}

type candidate struct {
	generate.Choices
	score int
}

// effort gives how many candidates the next case gets, and by what percentage it may be longer than usual.
func (s *Search) effort() (candidates, longer int) {
	const firstCases, firstTimes, firstLonger, openingTimes, openingLonger = 8, 60, 80, 240, 200
	place := len(s.Cases) + 1
	if candidates = s.terms.Candidates; place <= firstCases {
		candidates, longer = candidates*firstTimes/place, firstLonger
	}
	if !s.terms.Opens {
		return candidates, longer
	}
	return candidates + s.terms.Candidates*openingTimes/(place*place*place), longer + openingLonger/(place*place)
}

// Extend chooses one more case.
func (s *Search) Extend() {
	const startsOneIn, leastStarts = 24, 6
	budget, longer := s.effort()
	// A long case starts at a third of its length and grows, which makes its candidates cheaper.
	atFirst := 0
	if longer > 0 {
		atFirst = (100+longer)/3 - 100
	}
	best := candidate{score: -1}
	for start, tried := s.Tried, 0; tried < budget; tried = s.Tried - start {
		switch {
		case tried >= min(budget/startsOneIn+leastStarts, budget/2):
			best.Longer = longer
			s.try(s.mutate(best.Choices, 1+s.random.IntN(4)/3), &best)
		case len(s.Cases) == 0 || tried%2 == 0:
			s.try(generate.Choices{Seed: s.random.Uint64(), Longer: atFirst}, &best)
		default:
			earlier := s.earlierCase()
			earlier.Longer = atFirst
			s.try(s.mutate(earlier, 4+s.random.IntN(12)), &best)
		}
	}
	s.rehearser.Rehearse(s.build(&best.Choices), &s.trace, true)
	s.reached.worth(&s.trace, true)
	s.Cases = append(s.Cases, best.Compact())
}

func (s *Search) earlierCase() generate.Choices {
	if len(s.Cases) == 0 {
		return generate.Choices{}
	}
	return s.Cases[s.random.IntN(len(s.Cases))]
}

func (s *Search) mutate(choices generate.Choices, times int) generate.Choices {
	for range times {
		choices = choices.Mutate(s.random, s.earlierCase())
	}
	return choices
}

// build replaces the choices by those that the scenario used.
func (s *Search) build(choices *generate.Choices) (built *scenario.Scenario) {
	built, *choices = generate.Replay(s.terms.Options, scenario.Lockstep, s.recipe, *choices, s.room)
	s.room = built.Steps
	return built
}

// try makes the choices the best if they are better. Only then is it worth looking for forks, which can only lower the score.
func (s *Search) try(choices generate.Choices, best *candidate) {
	s.Tried++
	built := s.build(&choices)
	s.rehearser.Rehearse(built, &s.trace, false)
	score := s.score(built)
	if score <= best.score {
		return
	}
	forksAt := s.rehearser.Rehearse(built, &s.trace, true)
	if forksAt >= 0 {
		score = s.score(built)
	}
	if score > best.score {
		*best = candidate{choices, score}
	}
	// A fork hides all that comes after it, so the same without it is the next thing to try.
	if mended, found := choices.WithoutMoveOf(forksAt); found {
		s.try(mended, best)
	}
}

// score is the worth of the trace for what the scenario would cost a real broker. For the first cases, which have much to
// reach, the cost counts for little.
func (s *Search) score(built *scenario.Scenario) int {
	const precision, anyCase, firstCase = 1 << 10, 60, 1500
	return precision * s.reached.worth(&s.trace, false) / (anyCase + firstCase/(len(s.Cases)+1) + cost(built))
}
