package family

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/conform/conform/internal/judge/lockstep"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/generate"
	"github.com/conform/conform/internal/scenario/search"
	"github.com/conform/conform/internal/target"
)

// Candidates is the usual [check.Env.Candidates] for a real broker.
const Candidates = 16

const (
	// stormEvery makes the last of each so many cases a storm, in a family that has those.
	stormEvery = 3
	// casesPerSearch bounds a search's memory, and the time that it takes to get to a late case. Then the next begins.
	casesPerSearch = 512
)

// Case returns the scenario for a seed and index, or nil if ctx ends first.
//
// A storm is drawn blindly, since what it tests is how a real broker interleaves its actors, which no model predicts.
func (f Family) Case(ctx context.Context, env check.Env) *scenario.Scenario {
	options := optionsOf(env)
	model, canSearch := env.Reference.(target.Model)
	place := env.Index
	switch {
	case f.storm != nil && place%stormEvery == stormEvery-1:
		return generate.Case(options, scenario.Storm, f.storm, env.Seed)
	case env.Candidates < 2 || !canSearch:
		return generate.Case(options, scenario.Lockstep, f.lockstep, env.Seed)
	case f.storm != nil:
		place -= place / stormEvery
	}
	shared := searches.find(f, f.terms(env, place/casesPerSearch), model)
	choices, found := shared.reach(ctx, place%casesPerSearch)
	if !found {
		return nil
	}
	s, _ := generate.Replay(options, scenario.Lockstep, f.lockstep, choices, nil)
	return s
}

// terms gives those of the family's n'th search.
func (f Family) terms(env check.Env, n int) search.Terms {
	seed := xxhash.Sum64String(fmt.Sprint(f.ID, " ", env.RunSeed, " ", n))
	return search.Terms{Options: optionsOf(env), Seed: seed, Candidates: env.Candidates, Opens: f.opens && n == 0}
}

func optionsOf(env check.Env) generate.Options {
	info := env.Target.Info()
	return generate.Options{Profile: env.Profile, Level: env.Level, Features: env.Features, Controls: info.Controls, SetsPolicies: info.SetsPolicies}
}

// sharedSearch is one that all workers draw on.
type sharedSearch struct {
	family string
	terms  search.Terms
	mu     sync.Mutex
	search *search.Search
}

// searching leaves one core to the cases under way, whose timing is judged.
var searching = make(chan struct{}, max(runtime.GOMAXPROCS(0)-1, 1))

// reach goes on with the search until it has the case at that place.
func (s *sharedSearch) reach(ctx context.Context, place int) (_ generate.Choices, found bool) {
	for ctx.Err() == nil {
		s.mu.Lock()
		if place < len(s.search.Cases) {
			defer s.mu.Unlock()
			return s.search.Cases[place], true
		}
		searching <- struct{}{}
		s.search.Extend()
		<-searching
		s.mu.Unlock()
	}
	return generate.Choices{}, false
}

// recentSearches only saves work: one that it has forgotten gives the same cases when it is made again.
type recentSearches struct {
	mu sync.Mutex
	// list has the most recently used last.
	list []*sharedSearch
}

var searches recentSearches

func (r *recentSearches) find(f Family, terms search.Terms, model target.Model) (found *sharedSearch) {
	// Workers may be on both sides of the end of a search.
	const mostOfOneFamily = 2
	r.mu.Lock()
	defer r.mu.Unlock()
	oldest, count := -1, 0
	for i, s := range slices.Backward(r.list) {
		if s.family == f.ID && s.terms == terms {
			r.list = append(slices.Delete(r.list, i, i+1), s)
			return s
		} else if s.family == f.ID {
			oldest, count = i, count+1
		}
	}
	if count >= mostOfOneFamily {
		r.list = slices.Delete(r.list, oldest, oldest+1)
	}
	found = &sharedSearch{family: f.ID, terms: terms, search: search.New(terms, f.lockstep, lockstep.Rehearser{Model: model})}
	r.list = append(r.list, found)
	return found
}
