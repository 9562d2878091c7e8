package catalogue

import (
	"slices"

	"github.com/conform/conform/internal/run/check"
)

// All returns every check that judges a broker: the fixed cases and the scenario families.
func All() []check.Check { return slices.Concat(fixedCases(), families()) }
