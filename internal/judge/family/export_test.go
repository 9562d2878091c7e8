package family

import (
	"github.com/conform/conform/internal/judge/lockstep"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario/search"
	"github.com/conform/conform/internal/target"
)

// Search begins one that no run shares.
func (f Family) Search(env check.Env) *search.Search {
	return search.New(f.terms(env, 0), f.lockstep, lockstep.Rehearser{Model: env.Reference.(target.Model)})
}
