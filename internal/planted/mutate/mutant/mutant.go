// Package mutant is what an instrumented copy of the broker calls at each place that can be mutated.
// One build thus holds all mutants, and one at a time is switched on. While one is, it serves one goroutine.
package mutant

import "cmp"

// None is the id of no mutant.
const None = -1

var (
	// Active is the mutant that is switched on.
	Active = None
	// Touched, if not nil, marks the mutants that would have changed a value or skipped a statement.
	Touched []bool
	// Worked counts calls and turns of loops, unless MostWork is 0. Unlike a time, it does not depend on the machine.
	Worked, MostWork int
)

// Work panics once there has been too much of it, which ends a mutant that would never return.
func Work() {
	if MostWork == 0 {
		return
	}
	if Worked++; Worked > MostWork {
		panic("the broker hangs")
	}
}

// Skips reports whether the mutant leaves out its statement.
func Skips(id int) bool {
	if Touched != nil {
		Touched[id] = true
	}
	return Active == id
}

// Never returns the condition, or false for the mutant.
func Never(id int, condition bool) bool { return condition && !Skips(id) }

// Always returns the condition, or true for the mutant.
func Always(id int, condition bool) bool { return condition || Skips(id) }

// Less is a < b, or a <= b for the mutant.
func Less[T cmp.Ordered](id int, a, b T) bool { return a < b || a == b && Skips(id) }

// Greater is a > b, or a >= b for the mutant.
func Greater[T cmp.Ordered](id int, a, b T) bool { return Less(id, b, a) }

// AtMost is a <= b, or a < b for the mutant.
func AtMost[T cmp.Ordered](id int, a, b T) bool { return !Less(id, b, a) }

// AtLeast is a >= b, or a > b for the mutant.
func AtLeast[T cmp.Ordered](id int, a, b T) bool { return !Less(id, a, b) }
