package catalogue

import (
	"github.com/conform/conform/conformance/cases"
	"github.com/conform/conform/internal/run/check"
)

func fixedCases() []check.Check { return cases.All() }
